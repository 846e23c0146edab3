"""The product of sparse queries and sparse points, through an inverted index."""

import numpy as np

from ..._utils.arrays import Array, Matrix
from ._distances import CsrArrays, csr_arrays
from ._launch import jit, launch


def sparse_bounds(queries: Matrix, query_lengths: Array, inverted: Matrix, lengths: Array) -> Array:
    """query_lengths[:, None] + lengths - 2 queries @ inverted, summed in float64, as float32.

    Both matrices are CSR. `inverted` has a row for each column, which lists the points that use it.
    """
    out = np.empty((queries.shape[0], len(lengths)), dtype=np.float32)
    products = int((inverted.indptr[queries.indices + 1] - inverted.indptr[queries.indices]).sum())
    factors = csr_arrays(queries), query_lengths, csr_arrays(inverted), lengths
    launch(_sparse_bounds, len(out), len(lengths) + 4 * products // len(out), *factors, out)
    return out


@jit()
def _sparse_bounds(
    start: int,
    stop: int,
    queries: CsrArrays,
    query_lengths: Array,
    inverted: CsrArrays,
    lengths: Array,
    out: Array,
) -> None:
    (query_starts, query_columns, query_values), (starts, points, values) = queries, inverted
    dots = np.zeros(len(lengths))
    for i in range(start, stop):
        for entry in range(query_starts[i], query_starts[i + 1]):
            column, value = query_columns[entry], query_values[entry]
            # Unsigned: no test for a negative index.
            for at in range(np.uintp(starts[column]), np.uintp(starts[column + 1])):
                dots[np.uintp(points[at])] += value * values[at]
        row, length = out[i], query_lengths[i]
        for j in range(len(dots)):
            row[j] = length + lengths[j] - 2 * dots[j]
            dots[j] = 0
