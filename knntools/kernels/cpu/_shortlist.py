"""List the points whose scores are near to each query's k least.

The scores are a matrix product. A thread computes one tile of it at a time, and scans the tile
while it is still in the cache.
"""

from collections.abc import Callable

import numpy as np

from ..._utils.arrays import Array, blocks, ceil_div
from .. import Candidates, search_sizes
from .._blas import serial_blas
from .._threads import in_order, thread_count
from ._cells import Panels
from ._scans import VISITORS, by_query, keep_within, offer_tile, visit_cells

_TILE = 2**17  # scores, if there are few columns
_PART = 256  # queries, likewise
_PART_WORK = 2**25  # multiplications that pay for waking a thread
_POINT = 2**32 - 1


def shortlist(
    queries: Array, points: Array, k: int, stretch: float, margins: Array, most: int
) -> Candidates | None:
    """The pairs (query, point), in order, whose score in queries @ points.T is within the limit.

    A query's limit is stretch x its k-th least score + its margin. None means that there are more
    than about `most` pairs. A lone query always gets its list.
    """

    def scan(rows: slice, most: int) -> Candidates | None:
        found, part = Shortlist(k, stretch, margins[rows], most), queries[rows]
        # Long rows need larger tiles for the product to run at full speed.
        width = min(ceil_div(_TILE * ceil_div(d, 64), len(part)), n)
        buffer = np.empty(len(part) * width, np.float32)
        for tile in blocks(n, width):
            scores = buffer[: len(part) * (tile.stop - tile.start)].reshape(len(part), -1)
            found.offer(np.matmul(part, points[tile].T, scores), 0, tile.start)
            if found.overflowed:
                break
        return found.pairs()

    def partition(rows: slice, most: int) -> Candidates | None:
        cells, part, room = [], queries[rows], most
        for some in blocks(len(part), _TILE // n):
            scores = part[some] @ points.T
            limits = stretch * np.partition(scores, k - 1)[:, k - 1].astype(np.float64)
            limits = (limits + margins[rows][some]).astype(np.float32)
            cells.append(some.start * n + np.flatnonzero(scores <= limits[:, None]))
            if (room := room - len(cells[-1])) < 0 and len(part) > 1:
                return None
        return np.divmod(np.concatenate(cells), n)

    (n, d), m, threads = points.shape, len(queries), thread_count()
    is_plain = m * n <= search_sizes.PLAIN_PAIRS or search_sizes.partition_pays(n, d, k)
    search = partition if is_plain else scan
    if m * n * d < _PART_WORK:  # BLAS would wake its threads even for this
        with serial_blas():
            return search(slice(0, m), most)
    rounds = ceil_div(
        m, threads * search_sizes.queries_per_part(n, d, _PART * (4 if d > 128 else 1))
    )
    size = max(ceil_div(m, rounds * threads), 32, _PART_WORK // (n * (d + 32)))
    return in_parts(search, m, size, most)


def in_parts(
    search: Callable[[slice, int], Candidates | None], n: int, size: int, most: int
) -> Candidates | None:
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
    """The lists of some queries, as they grow on one thread.

    Each query has a heap of its k least scores so far, which gives its limit. A score within the
    limit is kept beside a key, with the query in its high 32 bits and the point in its low 32.
    """

    def __init__(self, k: int, stretch: float, margins: Array, most: int) -> None:
        self.limits = np.full(len(margins), np.inf, np.float32)
        least = np.full((len(margins), k + 1), np.inf, np.float32)
        least[:, k] = -np.inf
        self._state = least, stretch, margins, self.limits
        self._keys, self._scores = np.empty(0, np.int64), np.empty(0, np.float32)
        self._count, self._most = 0, most if len(margins) > 1 else np.inf
        self.overflowed = False

    def offer(self, tile: Array, first_query: int, first_point: int) -> None:
        """Offer a tile of the scores, (queries, points)."""
        if self._make_room(tile.size):
            kept = self._keys, self._scores, self._count
            self._count = offer_tile(tile, first_query, first_point, self._state, kept)

    def visit(self, queries: Array, panels: Panels, cells: Array, visitors: Array) -> None:
        """Offer the scores of query visitors[i] with the points of cells[i]. `cells` is sorted.

        Those points are numbered by their columns in the panels.
        """
        given = cells, visitors, queries, panels.values, panels.starts, panels.sizes
        done, room = 0, _TILE + VISITORS * int(panels.sizes.max())
        while done < len(cells) and self._make_room(room):
            kept = self._keys, self._scores, self._count
            done, self._count = visit_cells(done, given, self._state, kept)

    def pairs(self, numbers: Array | None = None) -> Candidates | None:
        """The pairs within the limits, in order, or None. `numbers` renumbers the points."""
        self._drop_beyond_limits()
        if self.overflowed:
            return None
        keys = self._keys[: self._count]
        if numbers is not None:
            keys += numbers[keys & _POINT] - (keys & _POINT)
        keys.sort()
        return keys >> 32, keys & _POINT

    def lists(self) -> tuple[Array, Array] | None:
        """How many points each query has, and those points: grouped by query, but not sorted."""
        self._drop_beyond_limits()
        return None if self.overflowed else by_query(self._keys[: self._count], len(self.limits))

    def _drop_beyond_limits(self) -> None:
        if self._count:
            self._count = keep_within(self.limits, self._keys, self._scores, self._count)
            self.overflowed |= self._count > self._most

    def _make_room(self, more: int) -> bool:
        """False if too much is kept already."""
        if self._count + more > len(self._keys):
            self._drop_beyond_limits()
            if (size := 2 * (self._count + more)) > len(self._keys):
                kept = self._keys[: self._count], self._scores[: self._count]
                self._keys, self._scores = np.empty(size, np.int64), np.empty(size, np.float32)
                self._keys[: self._count], self._scores[: self._count] = kept
        return not self.overflowed
