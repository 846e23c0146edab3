"""Pictures. Each function draws on `ax`, or else on a new figure, and returns the axes.

matplotlib is imported only to draw. Labels are always plain text, never mathtext.
"""

from ._bars import explanation, importances
from ._curves import accuracy_by_k, history
from ._images import filters, neighbors
from ._scatter import embedding

__all__ = [
    "accuracy_by_k",
    "embedding",
    "explanation",
    "filters",
    "history",
    "importances",
    "neighbors",
]
