"""Lists of neighbours as sparse matrices: within a radius, or the k nearest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, blocks
from .._utils.checks import check_memory

_BYTES = 48  # for each pair, while the result is put together

# (queries, k) -> distances, indices
Search = Callable[[Matrix, int], tuple[Array, Array]]


def within(
    search: Search, queries: Matrix, radius: float, n_rows: int
) -> tuple[Array, Array, Array]:
    """The query, distance and row of each pair. A query asks for more until one is too far."""
    left, k, total = np.arange(queries.shape[0]), min(32, n_rows), 0
    parts = [(left[:0], np.empty(0), left[:0])]
    while len(left) and k:
        unsure = []
        for some in (left[part] for part in blocks(len(left), 2**22 // k)):
            distances, indices = search(queries[some], k)
            is_near = distances <= radius
            goes_on = is_near[:, -1] & (k < n_rows)
            is_near[goes_on] = False
            parts.append((some.repeat(is_near.sum(axis=1)), distances[is_near], indices[is_near]))
            unsure.append(some[goes_on])
            total += len(parts[-1][0])
            check_pairs(total + k * sum(map(len, unsure)), radius, "at least")
        left, k = np.concatenate(unsure), min(8 * k, n_rows)
    query, distance, index = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(query, kind="stable")
    return query[order], distance[order], index[order]


def check_pairs(count: float, radius: float, how: str) -> None:
    job = f"A radius of {radius:g} gives {how} {count:,.0f} pairs, which"
    check_memory(int(_BYTES * count), job, "Use a smaller radius, or pass the queries in parts.")


def as_graph(query: Array, distance: Array, index: Array, shape: tuple[int, int]) -> Any:
    """As scikit-learn wants it: each row nearest first, and with its zeros stored."""
    starts = np.searchsorted(query, np.arange(shape[0] + 1))
    return kernels.import_slow("scipy.sparse").csr_matrix((distance, index, starts), shape=shape)
