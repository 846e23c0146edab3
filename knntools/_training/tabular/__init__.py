"""The parts of the tabular method: features, encoders, their training, and the ensemble."""
