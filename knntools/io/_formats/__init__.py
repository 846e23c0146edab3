"""From bytes to cells: each format is read into a `Sheet`."""
