"""The parts of a fit: batches, training loops, early stopping, progress and checkpoints."""
