"""The estimators, one to a file, and what they share. Import them from `knntools`."""

__all__: list[str] = []
