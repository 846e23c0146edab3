"""The compiled loops of a `Shortlist`, which explains their arrays."""

from typing import Any

import numpy as np

from ..._utils.arrays import Array
from ._launch import jit

_SHORT = 256  # up to this k, shifting a sorted list is faster than sifting a heap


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
    limit = np.float32(stretch * heap[0] + margin)
    # Few are within it. So flag them with vector code, and read the flags 8 at a time.
    flags = words.view(np.uint8)
    for j in range(len(row)):
        flags[j] = row[j] <= limit
    for word in range((len(row) + 7) // 8):
        if words[word]:
            # Unsigned: no test for a negative index.
            for at in range(np.uintp(8 * word), np.uintp(min(8 * word + 8, len(row)))):
                if row[at] <= limit:
                    keys[count], scores[count] = first_key + np.intp(at), row[at]
                    count += 1
                    if row[at] < heap[0]:
                        _replace_largest(heap, row[at])
                        limit = np.float32(stretch * heap[0] + margin)
    return limit, count


@jit()
def offer_tile(
    tile: Array,
    first_query: int,
    first_point: int,
    least: Array,
    stretch: float,
    margins: Array,
    limits: Array,
    keys: Array,
    scores: Array,
    count: int,
) -> int:
    words = np.zeros(tile.shape[1] // 8 + 1, np.uint64)
    for r in range(len(tile)):
        i = first_query + r
        if _any_within(tile[r], limits[i]):
            key = (i << 32) + first_point
            limits[i], count = _offer_row(
                tile[r], key, least[i], stretch, margins[i], words, keys, scores, count
            )
    return count


@jit()
def _plus_dot(total: Any, a: Any, x: Any) -> Any:
    return total + a[0] * x[0] + a[1] * x[1] + a[2] * x[2] + a[3] * x[3]


@jit()
def _four(A: Array, i: int, c: int) -> Any:
    return A[i, c], A[i, c + 1], A[i, c + 2], A[i, c + 3]


@jit()
def _three_products(queries: Array, i: int, j: int, k: int, panel: Array, out: Array) -> None:
    """out = queries[[i, j, k]] @ panel. Twelve of the queries' values stay in registers.

    A cell has few visitors at a time, and calling BLAS for so few would cost more than the product.
    """
    for r in range(3):
        for p in range(panel.shape[1]):
            out[r, p] = 0
    for c in range(0, len(panel), 4):
        first, second, third = _four(queries, i, c), _four(queries, j, c), _four(queries, k, c)
        for p in range(panel.shape[1]):
            x = panel[c, p], panel[c + 1, p], panel[c + 2, p], panel[c + 3, p]
            out[0, p] = _plus_dot(out[0, p], first, x)
            out[1, p] = _plus_dot(out[1, p], second, x)
            out[2, p] = _plus_dot(out[2, p], third, x)


@jit()
def visit_cells(
    done: int,
    cells: Array,
    visitors: Array,
    queries: Array,
    panels: Array,
    starts: Array,
    sizes: Array,
    least: Array,
    stretch: float,
    margins: Array,
    limits: Array,
    keys: Array,
    scores: Array,
    count: int,
) -> tuple[int, int]:
    """Make the visits from number `done`, while `keys` has room. Return `done` and the count."""
    d, widest = queries.shape[1], sizes.max() + 16 & ~15
    products, words = np.empty((3, widest), np.float32), np.zeros(widest // 8, np.uint64)
    while done < len(cells) and count + 3 * widest <= len(keys):
        cell, n = cells[done], 1
        while n < 3 and done + n < len(cells) and cells[done + n] == cell:
            n += 1
        first, last = starts[cell], starts[cell + 1]
        panel = panels[d * first : d * last].reshape(d, last - first)
        three = visitors[done], visitors[done + n // 2], visitors[done + n - 1]
        _three_products(queries, *three, panel, products)
        for r in range(n):
            i, row = three[r], products[r, : sizes[cell]]
            if _any_within(row, limits[i]):
                limits[i], count = _offer_row(
                    row,
                    (i << 32) + first,
                    least[i],
                    stretch,
                    margins[i],
                    words,
                    keys,
                    scores,
                    count,
                )
        done += n
    return done, count


@jit()
def keep_within(limits: Array, keys: Array, scores: Array, count: int) -> int:
    kept = 0
    for j in range(count):
        key, score = keys[j], scores[j]
        keys[kept], scores[kept] = key, score
        kept += score <= limits[key >> 32]
    return kept
