"""Pictures. All but `interactive` draw on `ax`, or else on a new figure, and return the axes.

matplotlib is imported only to draw. Labels are always plain text, never mathtext.
"""

from ._curves import accuracy_by_k, history
from ._explanation import explanation
from ._images import filters, neighbors
from ._importances import importances
from ._page import interactive
from ._scatter import embedding

__all__ = [
    "accuracy_by_k",
    "embedding",
    "explanation",
    "filters",
    "history",
    "importances",
    "interactive",
    "neighbors",
]
