"""The parts of a fit that several methods use: batches, optimisers, validation and checkpoints."""
