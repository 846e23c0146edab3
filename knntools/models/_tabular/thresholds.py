"""The values of one column at which the targets change sharply: the splits of a small tree.

Cutting n rows into the first i and the rest lowers the targets' sum of squares by

    gain = |s_i - (i / n) s_n|^2 n / (i (n - i)),

where s_i is the sum of the first i targets. The best cut is made first.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from ..._utils.arrays import Array, are_classes

_LEAST_GAIN = 8.0  # for targets of variance 1. Noise seldom gains more.
_LEAST_ROWS = 8  # on each side of a cut
_MOST_CLASSES = 32


def standardised_targets(targets: Array) -> Array:
    """Centred columns of total variance 1: the numbers, or indicators of the largest classes."""
    Y = targets[:, None]
    if are_classes(targets):
        Y = np.argsort(-np.bincount(targets), kind="stable")[:_MOST_CLASSES] == Y
    Y = Y - Y.mean(axis=0, dtype=np.float64)
    return Y / (np.sqrt(Y.var(axis=0).sum()) or 1)


def thresholds(x: Array, Y: Array, most: int) -> list[tuple[float, float]]:
    """For each of at most `most` cuts, the values of x just below it and just above it."""
    order = np.argsort(x)
    x, sums = x[order], np.vstack([np.zeros(Y.shape[1]), Y[order].cumsum(axis=0)])
    places = np.flatnonzero(x[1:] > x[:-1]) + 1

    @cache
    def best_cut(start: int, stop: int) -> tuple[float, int]:
        cuts = places[(places >= start + _LEAST_ROWS) & (places <= stop - _LEAST_ROWS)]
        i, n = cuts - start, stop - start
        excess = sums[cuts] - sums[start] - np.outer(i / n, sums[stop] - sums[start])
        gains = np.einsum("ij,ij->i", excess, excess) * n / (i * (n - i))
        return (gains.max(), cuts[gains.argmax()]) if len(cuts) else (0.0, start)

    edges = [0, len(x)]
    for _ in range(most):
        gain, cut = max(best_cut(*part) for part in pairwise(edges))
        if gain < _LEAST_GAIN:
            break
        edges = sorted([*edges, cut])
    return [(x[cut - 1], x[cut]) for cut in edges[1:-1]]
