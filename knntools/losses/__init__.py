"""Losses. Each is a pure function from codes to (value, gradient with respect to the codes).

Values are sums over the rows, not means. Gradients have the shape and float type of the codes.
Throughout, d(i, j) is the squared Euclidean distance between codes i and j.
"""

from ._cross_entropy import cross_entropy
from ._knca import knca
from ._ktsne import ktsne
from ._lmnn import lmnn
from ._mcml import mcml
from ._pair_nca import pair_nca
from ._soft_neighbors import soft_neighbors
from ._triple_hinge import triple_hinge

__all__ = [
    "cross_entropy",
    "knca",
    "ktsne",
    "lmnn",
    "mcml",
    "pair_nca",
    "soft_neighbors",
    "triple_hinge",
]
