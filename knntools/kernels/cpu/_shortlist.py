"""List the points whose scores are near to each query's k least.

The scores are a matrix product. It is taken a tile at a time, and each tile is scanned by the thread
that computed it, while it is still in that thread's cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._utils.arrays import Array, blocks, ceil_div
from .._threads import in_order, thread_count
from ..search_sizes import queries_per_part
from ._launch import call, jit

_TILE = 2**16  # scores, if there are few columns
_PART = 256  # queries, likewise
_PART_WORK = 2**25  # multiplications that pay for waking a thread
_SHORT = 256  # up to this k, shifting a sorted list is faster than sifting a heap

Pairs = tuple[Array, Array]


def shortlist(
    queries: Array, points: Array, k: int, stretch: float, margins: Array, most: int
) -> Pairs | None:
    """The pairs (query, point), in order, whose score in queries @ points.T is within the limit.

    A query's limit is stretch x its k-th least score + its margin. None means that there are more
    than about `most` pairs. A lone query always gets its list.
    """

    def search(rows: slice, most: int) -> Pairs | None:
        found = Shortlist(k, stretch, margins[rows], most)
        found.scan(queries[rows], np.arange(rows.stop - rows.start), points, 0)
        return found.pairs()

    (n, d), m, threads = points.shape, len(queries), thread_count()
    rounds = ceil_div(m, threads * queries_per_part(n, d, _PART * (1 + (d > 128))))
    size = max(ceil_div(m, rounds * threads), 32, _PART_WORK // (n * (d + 32)))
    return in_parts(search, m, size, most)


def in_parts(
    search: Callable[[slice, int], Pairs | None], n: int, size: int, most: int
) -> Pairs | None:
    """Share n queries among the threads, `size` at a time, and join their pairs."""
    if len(parts := list(blocks(n, size))) == 1:
        return search(parts[0], most)  # BLAS may use its own threads
    queries, points = [], []
    results = in_order(lambda rows: search(rows, most // len(parts)), parts)
    for rows, pairs in zip(parts, results, strict=True):
        if pairs is None:
            return None
        queries.append(pairs[0] + rows.start)
        points.append(pairs[1])
    return np.concatenate(queries), np.concatenate(points)


class Shortlist:
    """The lists of some queries, as they grow on one thread. `limits` fall as scores are offered."""

    def __init__(self, k: int, stretch: float, margins: Array, most: int) -> None:
        self.limits = np.full(len(margins), np.inf, np.float32)
        least = np.full((len(margins), k + 1), np.inf, np.float32)
        least[:, k] = -np.inf
        self._state = least, stretch, margins, self.limits
        # A key holds a query in its high 32 bits, and a point in its low 32.
        self._keys, self._scores = np.empty(0, np.int64), np.empty(0, np.float32)
        self._count, self._most = 0, most if len(margins) > 1 else np.inf
        self._buffer, self._overflowed = np.empty(0, np.float32), False

    def scan(self, queries: Array, rows: Array, points: Array, first: int) -> None:
        """Offer queries @ points.T, which is for these rows and for the points from `first`."""
        size = _TILE * ceil_div(points.shape[1], 64)  # long rows need larger tiles to run at speed
        if len(self._buffer) < (needed := min(size + len(rows), len(rows) * len(points))):
            self._buffer = np.empty(needed, np.float32)
        for part in blocks(len(rows), max(size // len(points), 2 * _PART)):
            height = part.stop - part.start
            for tile in blocks(len(points), ceil_div(size, height)):
                if self._overflowed:
                    return
                scores = self._buffer[: height * (tile.stop - tile.start)].reshape(height, -1)
                np.matmul(queries[part], points[tile].T, scores)
                self.offer(scores, rows[part], first + tile.start)

    def offer(self, scores: Array, rows: Array, first: int) -> None:
        if self._count + scores.size > len(self._keys):
            self._make_room(scores.size)
        found = self._keys, self._scores, self._count
        self._count = call(_offer, scores, rows, first, *self._state, *found)

    def pairs(self, numbers: Array | None = None) -> Pairs | None:
        """The pairs within the limits, in order, or None. `numbers` renumbers the points."""
        self._drop_beyond_limits()
        if self._overflowed:
            return None
        keys = self._keys[: self._count]
        if numbers is not None:
            keys += numbers[keys & 0xFFFFFFFF] - (keys & 0xFFFFFFFF)
        keys.sort()
        return keys >> 32, keys & 0xFFFFFFFF

    def _drop_beyond_limits(self) -> None:
        self._count = call(_keep_within, self.limits, self._keys, self._scores, self._count)
        self._overflowed |= self._count > self._most

    def _make_room(self, more: int) -> None:
        self._drop_beyond_limits()
        if (size := 2 * (self._count + more)) > len(self._keys):
            kept = self._keys[: self._count], self._scores[: self._count]
            self._keys, self._scores = np.empty(size, np.int64), np.empty(size, np.float32)
            self._keys[: self._count], self._scores[: self._count] = kept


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
def _offer(
    scores: Array,
    rows: Array,
    first: int,
    least: Array,
    stretch: float,
    margins: Array,
    limits: Array,
    keys: Array,
    kept_scores: Array,
    count: int,
) -> int:
    # Few scores are within the limit. So flag them with vector code, and read 8 flags at a time.
    words = np.zeros(scores.shape[1] // 8 + 1, np.uint64)
    flags = words.view(np.uint8)
    for r in range(len(rows)):
        i = rows[r]
        limit = limits[i]
        if not _any_within(scores[r], limit):
            continue
        row, heap = scores[r], least[i]
        for j in range(len(row)):
            flags[j] = row[j] <= limit
        for word in range(len(words)):
            if words[word]:
                for j in range(np.uintp(8 * word), np.uintp(min(8 * word + 8, len(row)))):
                    if row[j] <= limit:
                        keys[count], kept_scores[count] = (i << 32) + first + np.intp(j), row[j]
                        count += 1
                        if row[j] < heap[0]:
                            _replace_largest(heap, row[j])
                            limit = np.float32(stretch * heap[0] + margins[i])
        limits[i] = limit
    return count


@jit()
def _keep_within(limits: Array, keys: Array, scores: Array, count: int) -> int:
    kept = 0
    for j in range(count):
        key, score = keys[j], scores[j]
        keys[kept], scores[kept] = key, score
        kept += score <= limits[key >> 32]
    return kept
