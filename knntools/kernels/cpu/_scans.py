"""The compiled loops of a `Shortlist`, which explains their arrays, and that of a sweep."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from ..._utils.arrays import Array
from ._launch import block_kernel, jit

PANEL = 16  # points whose scores are summed side by side
VISITORS = 6  # queries that share each reading of a panel
_CHUNK = 512  # scores that are flagged at once. The limit falls from one chunk to the next.
_SHORT = 256  # up to this k, shifting a sorted list is faster than sifting a heap
_RUN = 64  # rows that are measured before a sweep may change sides

State = tuple[Array, float, Array, Array]  # the heaps, the stretch, the margins and the limits
Kept = tuple[Array, Array, int]  # the keys, their scores, and how many of those are in use


@jit()
def _replace_largest(least: Array, value: Any) -> None:
    """`least` is a max-heap of k values, followed by -inf. A list in falling order is one such."""
    k = len(least) - 1
    if k <= _SHORT:
        for j in range(k):  # no branch, so it vectorises
            least[j] = max(least[j + 1], min(least[j], value))
        return
    hole = 0
    while 2 * hole + 1 < k:
        child = 2 * hole + 1 + (least[2 * hole + 2] > least[2 * hole + 1])
        if least[child] <= value:
            break
        least[hole], hole = least[child], child
    least[hole] = value


@jit()
def _any_within(row: Array, limit: Any) -> bool:
    found = False
    for j in range(len(row)):
        found |= row[j] <= limit
    return found


@jit()
def _above_kth(row: Array, k: int) -> Any:
    """A value that k of the row do not exceed, and not many more: a few steps of quickselect."""
    low, high, tries = np.float32(-np.inf), np.float32(np.inf), 0
    for value in row:
        if (low < value) & (value < high):
            count = np.int32(0)
            for j in range(len(row)):
                count = np.int32(count + (row[j] <= value))
            low, high, tries = (value, high, tries + 1) if count < k else (low, value, tries + 1)
            if k <= count <= 2 * k or tries == 12:
                break
    return high


@jit()
def _offer_row(
    row: Array,
    first_key: int,
    heap: Array,
    stretch: float,
    margin: float,
    words: Array,
    keys: Array,
    scores: Array,
    count: int,
) -> tuple[Any, int]:
    """Keep the scores that are within one query's limit. Return the new limit and count."""
    # A query's first row would otherwise pass through the heap one value at a time.
    kth = heap[0] if heap[0] < np.inf else _above_kth(row, len(heap) - 1)
    limit = np.float32(stretch * kth + margin)
    # Few are within it. So flag them with vector code, and read the flags 8 at a time.
    flags = words.view(np.uint8)
    for j in range(len(row)):
        flags[j] = row[j] <= limit
    for word in range((len(row) + 7) // 8):
        if words[word]:
            before = count
            # No branch, since it could not be predicted. Unsigned: no test for a negative index.
            for at in range(np.uintp(8 * word), np.uintp(min(8 * word + 8, len(row)))):
                keys[np.uintp(count)], scores[np.uintp(count)] = first_key + np.intp(at), row[at]
                count += row[at] <= limit
            for kept in range(np.uintp(before), np.uintp(count)):
                if scores[kept] < heap[0]:
                    _replace_largest(heap, scores[kept])
            limit = np.float32(stretch * min(heap[0], kth) + margin)
    return limit, count


@block_kernel
def offer_tile(tile: Array, first_query: int, first_point: int, state: State, kept: Kept) -> int:
    (least, stretch, margins, limits), (keys, scores, count) = state, kept
    words = np.zeros(_CHUNK // 8, np.uint64)
    for r in range(len(tile)):
        i = first_query + r
        for start in range(0, tile.shape[1], _CHUNK):
            row = tile[r, start : start + _CHUNK]
            if _any_within(row, limits[i]):
                key = (i << 32) + first_point + start
                limits[i], count = _offer_row(
                    row, key, least[i], stretch, margins[i], words, keys, scores, count
                )
    return count


def _panel_product(queries: Array, panels: Array, p: int, out: Array, at: int) -> None:
    """A cell has few visitors at a time, and calling BLAS would cost more than the product."""
    out[:, at : at + PANEL] = queries @ panels[p]


@overload(_panel_product)
def _compile_panel_product(queries, panels, p, out, at):  # type: ignore[no-untyped-def]
    return lambda queries, panels, p, out, at: _product_in_registers(queries, panels, p, out, at)


@intrinsic  # type: ignore[untyped-decorator]
def _product_in_registers(_: Any, queries: Any, panels: Any, p: Any, out: Any, at: Any) -> Any:
    """`_panel_product` in LLVM's vectors, for float32 arrays in C order.

    Numba vectorises only an innermost loop, so its version would keep the sums in memory.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), PANEL)
        zeros, first_lane = vector(None), ir.VectorType(ir.IntType(32), PANEL)(None)

        def address(argument: int, *indices: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, args[argument])
            return cgutils.get_item_pointer(context, builder, kind, array, indices)

        rows = [cgutils.intp_t(r) for r in range(VISITORS)]
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in rows]
        shape = context.make_array(queries)(context, builder, args[0]).shape
        with cgutils.for_range(builder, builder.extract_value(shape, 1)) as column:
            source = address(1, args[2], column.index, rows[0])
            x = builder.load(builder.bitcast(source, vector.as_pointer()), align=4)
            for r, total in zip(rows, sums, strict=True):  # total += queries[r, column] * x
                q = builder.insert_element(
                    zeros, builder.load(address(0, r, column.index)), rows[0]
                )
                q = builder.shuffle_vector(q, zeros, first_lane)
                product = builder.fmul(q, x, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for r, total in zip(rows, sums, strict=True):
            target = builder.bitcast(address(3, r, args[4]), vector.as_pointer())
            builder.store(builder.load(total), target, align=4)

    return types.void(queries, panels, types.intp, out, types.intp), generate


@block_kernel
def visit_cells(done: int, visits: tuple[Array, ...], state: State, kept: Kept) -> tuple[int, int]:
    """Make the visits from number `done`, while `keys` has room. Return `done` and the count."""
    cells, visitors, queries, panels, starts, sizes = visits
    (least, stretch, margins, limits), (keys, scores, count) = state, kept
    width = (sizes.max() // PANEL + 1) * PANEL
    group = np.zeros((VISITORS, queries.shape[1]), np.float32)
    products, words = np.empty((VISITORS, width), np.float32), np.zeros(width // 8, np.uint64)
    while done < len(cells) and count + VISITORS * sizes[cells[done]] <= len(keys):
        cell, n = cells[done], 0
        while n < VISITORS and done + n < len(cells) and cells[done + n] == cell:
            for c in range(queries.shape[1]):
                group[n, c] = queries[np.uintp(visitors[done + n]), c]
            n += 1
        for p in range(starts[cell], starts[cell + 1]):
            _panel_product(group, panels, p, products, (p - starts[cell]) * PANEL)
        for r in range(n):
            i, row = visitors[done + r], products[r, : sizes[cell]]
            if _any_within(row, limits[i]):
                key = (i << 32) + starts[cell] * PANEL
                limits[i], count = _offer_row(
                    row, key, least[i], stretch, margins[i], words, keys, scores, count
                )
        done += n
    return done, count


@block_kernel
def keep_within(limits: Array, keys: Array, scores: Array, count: int) -> int:
    kept = 0
    for j in range(count):
        key, score = keys[j], scores[j]
        keys[kept], scores[kept] = key, score
        kept += score <= limits[key >> 32]
    return kept


@block_kernel
def by_query(keys: Array, n_queries: int) -> tuple[Array, Array]:
    counts, points = np.zeros(n_queries, np.intp), np.empty(len(keys), np.uint32)
    for key in keys:
        counts[key >> 32] += 1
    at = counts.cumsum() - counts
    for key in keys:
        points[at[key >> 32]] = key & (2**32 - 1)
        at[key >> 32] += 1
    return counts, points


@jit(reorder=True)
def _squared_distance(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += (a[j] - b[j]) ** 2
    return total


@block_kernel
def sweep(
    query: Array, rows: Array, places: Array, start: int, place: float, k: int, slack: float
) -> Array:
    """The positions of the rows that may be as near to the query as its k-th nearest.

    `places` gives each row's place along an axis, in rising order. The query's is `place`, which
    would go before position `start`. `slack` covers their rounding.
    """
    squares, least = np.empty(len(rows)), np.full(k + 1, np.inf)
    least[k] = -np.inf  # before it is a heap of the k least squares so far
    low, high, radius = start, start, np.inf
    while True:
        below = place - places[low - 1] if low > 0 else np.inf
        above = places[high] - place if high < len(rows) else np.inf
        if high - low == len(rows) or min(below, above) > radius:
            return low + np.flatnonzero(squares[low:high] <= radius**2)
        if below < above:
            first, last = max(low - _RUN, 0), low
        else:
            first, last = high, min(high + _RUN, len(rows))
        for i in range(first, last):
            squares[i] = _squared_distance(query, rows[i])
            if squares[i] < least[0]:
                _replace_largest(least, squares[i])
        low, high, radius = min(low, first), max(high, last), np.sqrt(least[0]) + slack
