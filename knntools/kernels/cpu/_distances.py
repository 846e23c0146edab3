"""Distances between listed pairs of rows, without cancellation, and bounds for sparse rows."""

import math
from typing import Any

import numpy as np

from ..._utils.arrays import Array, Matrix, blocks
from .. import search_sizes
from ._launch import jit, launch
from ._prefetch import prefetch

_AHEAD = 8  # pairs
_CLOSE = 2.0**-7  # below this, 1 - cos has lost too many digits
_PARALLEL = 1e-26  # a cosine distance below this is only rounding

CsrArrays = tuple[Array, Array, Array]  # where each row starts, the columns, and the values
_SparsePairs = tuple[CsrArrays, CsrArrays, Array, Array]  # A, B, i and j


def euclidean_distances(A: Array, B: Array, i: Array, j: Array, scale: float) -> Array:
    """|A[i] - B[j]| for each pair of indices. `scale` keeps the squared differences in range."""
    out = np.empty(len(i))
    # By B alone, so that a query's distances do not round otherwise among other queries.
    if B.size > search_sizes.PLAIN_CELLS:
        launch(_euclidean_pairs, len(i), A.shape[1] + 30, A, B, i, j, scale, out)
        return out
    for part in blocks(len(i), 2**15 // A.shape[1]):
        differences = np.subtract(A.take(i[part], 0), B.take(j[part], 0), dtype=np.float64) * scale
        out[part] = np.sqrt(np.einsum("ij,ij->i", differences, differences)) * (1 / scale)
    return out


def cosine_distances(A: Array, B: Array, i: Array, j: Array) -> Array:
    """1 - cos(A[i], B[j]) for each pair of indices. It is 1 if either row is all zeros."""
    out = np.empty(len(i))
    launch(_cosine_pairs, len(i), A.shape[1] + 30, A, B, i, j, out)
    return out


def sparse_distances(A: Matrix, B: Matrix, i: Array, j: Array, cosine: bool, scale: float) -> Array:
    """Either of those, for CSR rows."""
    out, width = np.empty(len(i)), _longest_row(A, i) + _longest_row(B, j)
    pairs = _csr(A), _csr(B), i, j
    launch(_sparse_pairs, len(i), 4 * width + 30, pairs, width, cosine, scale, out)
    return out


def sparse_bounds(queries: Matrix, query_lengths: Array, inverted: Matrix, lengths: Array) -> Array:
    """query_lengths[:, None] + lengths - 2 queries @ inverted, summed in float64, as float32.

    Both matrices are CSR. `inverted` has a row for each column, which lists the points that use it.
    """
    out = np.empty((queries.shape[0], len(lengths)), dtype=np.float32)
    products = int((inverted.indptr[queries.indices + 1] - inverted.indptr[queries.indices]).sum())
    factors = _csr(queries), query_lengths, _csr(inverted), lengths
    launch(_sparse_bounds, len(out), len(lengths) + 4 * products // len(out), factors, out)
    return out


def _csr(X: Matrix) -> CsrArrays:
    return X.indptr, X.indices, X.data


def _longest_row(X: Matrix, rows: Array) -> int:
    return int((X.indptr[rows + 1] - X.indptr[rows]).max())


@jit()
def _scaled(value: Any, scale: float) -> Any:
    # Apart from the sums, so that the compiler may not move `scale` outside them.
    return np.float64(value) * scale


@jit(reorder=True)
def _products(a: Array, b: Array, scale_a: float, scale_b: float) -> tuple[float, float, float]:
    aa = bb = ab = 0.0
    for c in range(len(a)):
        x, y = _scaled(a[c], scale_a), _scaled(b[c], scale_b)
        aa, bb, ab = aa + x * x, bb + y * y, ab + x * y
    return aa, bb, ab


@jit()
def _power_of_two(row: Array) -> float:
    """A factor that brings the row's largest value near to 1, without rounding."""
    largest = 0.0
    for value in row:
        largest = max(largest, abs(np.float64(value)))
    return 2.0 ** -max(math.frexp(largest)[1], -1000)


@jit()
def _cosine(a: Array, b: Array) -> float:
    scale_a = scale_b = 1.0
    aa, bb, ab = _products(a, b, scale_a, scale_b)
    if not (1e-70 < aa < 1e70 and 1e-70 < bb < 1e70):
        scale_a, scale_b = _power_of_two(a), _power_of_two(b)
        aa, bb, ab = _products(a, b, scale_a, scale_b)
    if ab == 0:
        return 1.0
    # For counts, nothing rounds before the one division. So equal angles give equal distances.
    distance = 1 - math.copysign(math.sqrt(min(ab * ab / (aa * bb), 1.0)), ab)
    if distance > _CLOSE:
        return distance
    # Between unit vectors, 1 - cos is half the squared distance.
    scale_a, scale_b, total = scale_a / math.sqrt(aa), scale_b / math.sqrt(bb), 0.0
    for c in range(len(a)):
        total += (_scaled(a[c], scale_a) - _scaled(b[c], scale_b)) ** 2
    return total / 2 if total > 2 * _PARALLEL else 0.0


@jit()
def _euclidean(a: Array, b: Array, scale: float) -> float:
    total = 0.0
    for c in range(len(a)):
        total += ((a[c] - b[c]) * scale) ** 2
    return math.sqrt(total) / scale


@jit(reorder=True)
def _squared_distance(a: Array, b: Array, scale: float) -> float:
    total = 0.0
    for c in range(len(a)):
        total += _scaled(np.float64(a[c]) - np.float64(b[c]), scale) ** 2
    return total


@jit()
def _euclidean_pairs(
    start: int, stop: int, A: Array, B: Array, i: Array, j: Array, scale: float, out: Array
) -> None:
    for pair in range(start, stop):
        prefetch(B, j[min(pair + _AHEAD, len(j) - 1)])
        # Not the square: two squares that differ can have one root, and that is a tie.
        out[pair] = np.sqrt(_squared_distance(A[i[pair]], B[j[pair]], scale)) * (1 / scale)


@jit()
def _cosine_pairs(
    start: int, stop: int, A: Array, B: Array, i: Array, j: Array, out: Array
) -> None:
    for pair in range(start, stop):
        out[pair] = _cosine(A[i[pair]], B[j[pair]])


@jit()
def _sparse_pairs(
    start: int, stop: int, pairs: _SparsePairs, width: int, cosine: bool, scale: float, out: Array
) -> None:
    (a_starts, a_columns, a_values), (b_starts, b_columns, b_values), i, j = pairs
    a, b = np.empty(width), np.empty(width)
    for pair in range(start, stop):
        # Write both rows out in full, over the columns that either one uses.
        p, p_end = np.intp(a_starts[i[pair]]), a_starts[i[pair] + 1]
        q, q_end = np.intp(b_starts[j[pair]]), b_starts[j[pair] + 1]
        n = 0
        while p < p_end or q < q_end:
            in_a = q == q_end or (p < p_end and a_columns[p] <= b_columns[q])
            in_b = p == p_end or (q < q_end and b_columns[q] <= a_columns[p])
            a[n], b[n] = a_values[p] if in_a else 0, b_values[q] if in_b else 0
            p, q, n = p + in_a, q + in_b, n + 1
        out[pair] = _cosine(a[:n], b[:n]) if cosine else _euclidean(a[:n], b[:n], scale)


@jit()
def _sparse_bounds(
    start: int, stop: int, factors: tuple[CsrArrays, Array, CsrArrays, Array], out: Array
) -> None:
    queries, query_lengths, inverted, lengths = factors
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


@jit()
def largest_in(row: Array) -> float:
    """NaN if any value is."""
    largest = 0.0
    for value in row:
        if not abs(value) <= largest and largest == largest:
            largest = abs(value)
    return largest


@jit()
def nearest_among(
    query: Array, X: Array, rows: Array, numbers: Array, k: int, cosine: bool, largest: float
) -> tuple[Array, Array]:
    """The distances and the `numbers` of the k nearest of those rows of X, as arrays (1, k).

    No value of X is above `largest`. Ties go to the lower number.
    """
    scale = 2.0 ** -max(math.frexp(max(largest, largest_in(query)))[1], -1000)
    distances, found = np.full((1, k), np.inf), np.full((1, k), -1, np.intp)
    for place, row in enumerate(rows):
        prefetch(X, rows[min(place + 2, len(rows) - 1)])
        if cosine:
            distance = _cosine(query, X[row])
        else:
            distance = np.sqrt(_squared_distance(query, X[row], scale)) * (1 / scale)
        i, entry = k, (distance, numbers[row])
        while i and entry < (distances[0, i - 1], found[0, i - 1]):
            i -= 1
            if i + 1 < k:
                distances[0, i + 1], found[0, i + 1] = distances[0, i], found[0, i]
            distances[0, i], found[0, i] = entry
    return distances, found
