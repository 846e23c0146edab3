"""kt-SNE's attraction in 2-D or 3-D: the sum of P_ij log(1 + d(i, j)), and its gradient.

With S = P + P', the gradient at z_i is 2 sum over j of S_ij (z_i - z_j) / (1 + d(i, j)). So a
thread that holds some rows of S writes only to those rows. Fetching z_j takes much of the time, so
the rows are renumbered to bring neighbours close together in memory.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int32

from ..._utils.arrays import Array, blocks, ceil_div
from .._threads import in_order, sheltered
from ._launch import call, jit
from ._tree import Axes, build_tree, working_type

_PADDING = 8  # rows are a multiple of this long, so that vector loops leave no remainder
_ENTRIES = 2**19  # of P, in a block
_CACHED_ROWS = 20_000  # fewer points than this stay in the cache, in any order
_ROOT_HALF = int(float32(math.sqrt(0.5)).view(int32))


class _Block(NamedTuple):
    """Rows of S in CSR form, from row `first` on, in the new numbering."""

    first: int
    starts: Array
    columns: Array
    strengths: Array


class Attraction:
    """A function from the codes to the value and its gradient. P is a SciPy array in CSR form."""

    def __init__(self, P: Any) -> None:
        # Not P.astype, which would sort the rows of the caller's P.
        table = P.data.astype(float32, copy=False), P.indices, P.indptr
        n, P = P.shape[0], type(P)(table, shape=P.shape)
        self._order = _neighbours_together(P)
        transposed, new_number = sheltered(P.T.tocsr), np.argsort(self._order)

        def block(rows: slice) -> _Block:  # S is never held twice
            S = P[self._order[rows]] + transposed[self._order[rows]]
            padded = call(_pad, rows.start, S.indptr, new_number[S.indices], S.data)
            return _Block(rows.start, *padded)

        size = ceil_div(n, 2 * ceil_div(P.nnz + 1, 2 * _ENTRIES))
        self._blocks = list(in_order(block, list(blocks(n, size))))

    def __call__(self, codes: Array) -> tuple[float, Array]:
        axes, gradient = tuple(range(codes.shape[1])), np.empty_like(codes)
        points = np.empty(codes.shape, working_type(call(_width, axes, codes)))
        call(_renumber, axes, codes, self._order, points)

        def block(rows: _Block) -> float:
            return call(_attract, axes, rows, points, self._order, gradient)

        return sum(in_order(block, self._blocks)) / 2, gradient


def _neighbours_together(P: Any) -> Array:
    """An order of the rows in which neighbours are seldom far apart.

    Each row gets a random place, and then moves many times to the mean place of a few of its
    neighbours. That is a rough embedding, and the order is that of a tree over it.
    """
    n, few = P.shape[0], 6
    if n < _CACHED_ROWS or not P.nnz:
        return np.arange(n)
    entries = P.indptr[:-1, None] + np.diff(P.indptr)[:, None] * np.arange(few) // few
    neighbours = P.indices.take(entries.ravel(), mode="clip")
    table = np.full(n * few, 1 / few, float32), neighbours, few * np.arange(n + 1)
    means = type(P)(table, shape=P.shape)
    places = np.random.default_rng(0).standard_normal((n, 8), float32)
    for _ in range(30):
        places = means @ places
    return sheltered(build_tree, places).order


@jit()
def _pad(first: int, starts: Array, columns: Array, strengths: Array) -> tuple[Array, Array, Array]:
    """Lengthen each row with entries of no strength, which join it to itself."""
    new_starts = np.zeros(len(starts), np.intp)
    for i in range(len(starts) - 1):
        length = starts[i + 1] - starts[i]
        new_starts[i + 1] = new_starts[i] + length + -length % _PADDING
    new_columns = np.empty(new_starts[-1], np.uint32)
    new_strengths = np.empty(new_starts[-1], float32)
    for i in range(len(starts) - 1):
        for new in range(new_starts[i], new_starts[i + 1]):
            old = starts[i] + new - new_starts[i]
            new_columns[new] = columns[old] if old < starts[i + 1] else first + i
            strength = strengths[old] if old < starts[i + 1] else 0.0
            new_strengths[new] = strength if strength > 1e-20 else 0.0  # subnormals are slow
    return new_starts, new_columns, new_strengths


@jit()
def _width(axes: Axes, codes: Array) -> float:
    """The most that a coordinate differs from the first row's."""
    width = 0.0
    for i in range(len(codes)):
        for a in range(len(axes)):
            width = max(width, abs(codes[i, a] - codes[0, a]))
    return width


@jit()
def _renumber(axes: Axes, codes: Array, order: Array, points: Array) -> None:
    for i in range(len(codes)):
        for a in range(len(axes)):
            points[i, a] = codes[order[i], a] - codes[0, a]


@jit()
def _log(x: Any) -> Any:
    """log(x) for x >= 1. In float32 it vectorises, and is right to about 1e-6."""
    if isinstance(x, np.float64):
        return math.log(x)
    # x = 2^n m, where m is near 1, and log m = 2 (s + s^3 / 3 + ...), where s = (m - 1) / (m + 1).
    bits = float32(x).view(int32)
    n = int32(int32(bits - _ROOT_HALF) >> 23)
    m = int32(bits - (n << 23)).view(float32)
    s = (m - float32(1)) / (m + float32(1))
    series = float32(2) + s * s * (float32(2 / 3) + s * s * float32(2 / 5))
    return float32(n) * float32(math.log(2)) + s * series


@jit(reorder=True)
def _attract(axes: Axes, rows: _Block, points: Array, order: Array, gradient: Array) -> float:
    first, starts, columns, strengths = rows
    # In a flat array, the compiler knows how far apart the rows are.
    real, flat, width, value = points.dtype.type, points.ravel(), np.uintp(len(axes)), 0.0
    for i in range(first, first + len(starts) - 1):
        x, y, z = points[i, 0], points[i, 1], points[i, -1]
        gx = gy = gz = total = real(0)
        for s in range(np.uintp(starts[i - first]), np.uintp(starts[i - first + 1])):
            j = columns[s] * width
            dx, dy = x - flat[j], y - flat[j + np.uintp(1)]
            dz = z - flat[j + np.uintp(2)] if len(axes) == 3 else real(0)
            inverse_weight = real(1) + dx * dx + dy * dy + dz * dz
            pull = strengths[s] / inverse_weight
            gx, gy, gz = gx + pull * dx, gy + pull * dy, gz + pull * dz
            total += strengths[s] * _log(inverse_weight)
        for a in range(len(axes)):
            gradient[order[i], a] = 2 * (gx, gy, gz)[a]
        value += total
    return value
