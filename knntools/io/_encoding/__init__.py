"""From cells to numbers: `Columns` are learned from a `Sheet`, and then applied to any."""
