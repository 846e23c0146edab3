"""Make an index from a caller's choice of metric and method."""

import numpy as np

from .._utils.arrays import Matrix
from .._utils.checks import check_choice
from ._index import FixedIndex

METHODS = "auto", "exact", "approximate"
METRICS = "euclidean", "cosine"


def make_index(
    X: Matrix,
    metric: str = "euclidean",
    rng: np.random.Generator | None = None,
    method: str = "exact",
    seed: int = 0,
) -> FixedIndex:
    """An index of rows that `as_rows` has checked. `rng` orders the rows at equal distances.

    `method` applies to `query` among dense rows on the CPU, and `seed` to an approximate one.
    """
    check_choice("metric", metric, *METRICS)
    check_choice("method", method, *METHODS)
    return FixedIndex(X, rng, method, seed, metric)
