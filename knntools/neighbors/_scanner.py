"""Search a store for one query at a time, by a scan that takes each new row at once.

An exact scan reads every row as bytes (kernels/cpu/_bytes.py), and measures the few that are left
in doubt. An approximate one has k-means cells, and reads a cell only if

    its squared distance from the query - that of the nearest cell  <=  reach x r^2,

where r is the distance to the k-th row so far. The reach is the least that finds enough of the
neighbours of some of the store's own rows, and of queries that are unlike them. Added rows may suit
no cell, so they go in one more, which is always read.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import kernels
from .._utils.arrays import Array, blocks, sample_rows
from .._utils.checks import check_memory
from ..kernels import search_sizes
from ._bounds import scale_for
from ._cells import assign, k_means
from ._store import Store

_EVERY_CELL, _FIRST_CELL = np.zeros(2), np.zeros(1, np.int64)


class CellPlan(NamedTuple):
    """All that takes long to make. It is arrays, so that a file can hold it."""

    frame: Array  # as the kernels have it
    centres: Array  # each ends in its squared length
    homes: Array  # of each slot
    reach: Array


class Scanner:
    """Without a `plan`, it is exact. Given `rng`, it makes one."""

    def __init__(
        self,
        store: Store,
        cosine: bool,
        rng: np.random.Generator | None,
        plan: CellPlan | None = None,
    ) -> None:
        self._host, self._cosine, n = kernels.host(), cosine, store.n_slots
        check_memory(2 * n * store.X.shape[1], f"Indexing {n:,} rows", "Use fewer rows or columns.")
        self._frame = plan.frame if plan else _frame_of(store.X[:n], cosine)
        self._centres: Any = plan.centres if plan else None
        self._reach = float(plan.reach) if plan else math.inf
        if rng is not None and not plan:
            self._centres = self._learn_centres(store, rng)
        self.changes_left = n // 2  # after which the frame and the cells may no longer suit
        self._most_loose = n // 8

        n_cells = 1 if self._centres is None else len(self._centres) + 1
        self._n_loose = 0  # rows in the last cell
        self._panels = self._host.BytePanels.empty(store.X.shape[1], n_cells).with_room(n)
        self._host.compile_for(store.X, self._frame, self._panels)
        query = np.zeros(store.X.shape[1])  # these two calls only compile, as the last did
        self._host.call(
            self._host.nearest_among, query, store.X, _FIRST_CELL[:0], store.numbers, 1, cosine, 1.0
        )
        self._host.call(self._host.largest_in, store.X[0])
        for part in blocks(n, 2**22 // store.X.shape[1]):
            homes = plan.homes[part] if plan else self._homes(store.X[part])
            self.put(store.X, part.start, part.stop, homes)
        if rng is not None and not plan:
            self._reach = self._learn_reach(store, rng)

    def can_take(self, count: int) -> bool:
        """Or else it is time for a new scanner."""
        has_room = self._centres is None or self._n_loose + count <= self._most_loose
        return has_room and count <= self.changes_left

    def put(self, X: Array, start: int, stop: int, homes: Array | None = None) -> None:
        """Those rows of X. Without `homes`, they go in the last cell."""
        last = len(self._panels.ends) - 2
        if homes is None:
            homes = np.full(stop - start, last) if last or stop - start > 1 else _FIRST_CELL
        if last:
            self._n_loose += int(np.count_nonzero(homes == last))
        self._panels = self._panels.with_room(stop - start)
        self._host.put_rows(X, start, stop, homes, self._frame, *self._panels)

    def view(self, store: Store) -> tuple[Any, ...]:
        """What `search` needs, as it is now. No change may be under way."""
        panels = self._panels
        scanned = self._frame, *panels[:4], int(panels.ends[-1]), store.removed_at
        return scanned, store.n_slots, store.time, store.X, store.numbers, store.largest

    def search(self, view: tuple[Any, ...], query: Array, k: int) -> tuple[Array, Array]:
        """The distances and the numbers of the k nearest rows to one float64 query, as (1, k)."""
        scanned, n_slots, time, X, numbers, largest = view
        excess, listed = _EVERY_CELL, k
        if self._centres is not None:
            scores = self._scores(query[None])[0].astype(np.float64)
            excess = np.append((scores - scores.min()) / self._reach, 0)
            listed = max(k, search_sizes.SCAN_K)
        slots = self._host.scan_bytes(query, listed, *scanned, excess, n_slots, time)
        return self._host.nearest_among(query, X, slots, numbers, k, self._cosine, largest)

    def plan(self, store: Store) -> CellPlan | None:
        """For the rows that are in the store now."""
        if self._centres is None:
            return None
        homes, (_, _, slots, cells, _) = np.empty(store.n_slots, np.int64), self._panels
        panel, lane = np.nonzero(slots < store.n_slots)
        homes[slots[panel, lane]] = cells[panel]
        return CellPlan(self._frame, self._centres, homes[store.present], np.array(self._reach))

    def _lifted(self, rows: Array) -> Array:
        """As the kernels place them, with a last column for their squared lengths."""
        lifted = np.empty((len(rows), rows.shape[1] + 1), np.float32)
        with np.errstate(over="ignore"):
            placed = (
                (_directions(rows) if self._cosine else rows) - self._frame[:-2]
            ) * self._frame[-2]
        lifted[:, :-1] = placed.clip(-1e12, 1e12)
        lifted[:, -1] = np.einsum("ij,ij->i", lifted[:, :-1], lifted[:, :-1])
        return lifted

    def _scores(self, rows: Array) -> Array:
        """The squared distances to the centres, but for a constant."""
        return assign(self._lifted(rows), self._centres)[0]

    def _learn_centres(self, store: Store, rng: np.random.Generator) -> Array:
        count = search_sizes.cell_count(store.n_slots) // 2
        chosen = rng.permutation(store.n_slots)[: count * search_sizes.SAMPLE_PER_CELL]
        sample = np.vstack([self._lifted(store.X[chosen[part]]) for part in blocks(len(chosen))])
        centres = k_means(sample, count, rng)
        # The centre of one row is that row, and would outlive its removal.
        distinct = np.unique(sample @ rng.random(sample.shape[1]), return_index=True)[1]
        parts = (assign(sample[distinct[part]], centres)[1] for part in blocks(len(distinct)))
        centres = centres[np.bincount(np.concatenate(list(parts)), minlength=len(centres)) >= 3]
        return centres if len(centres) else np.zeros((1, sample.shape[1]), np.float32)

    def _homes(self, rows: Array) -> Array | None:
        if self._centres is None:
            return None
        parts = list(blocks(len(rows), 2**19 // len(self._centres)))
        found = self._host.in_order(lambda part: self._scores(rows[part]).argmin(axis=1), parts)
        return np.concatenate(list(found))

    def _learn_reach(self, store: Store, rng: np.random.Generator) -> float:
        """While the reach is still infinite, the search is exact."""
        view, k = self.view(store), min(search_sizes.SCAN_K + 1, store.n_rows)
        slots = rng.choice(np.arange(store.n_slots)[store.present], search_sizes.SCAN_SAMPLE)

        def needed(query: Array) -> Array:
            """For each of its neighbours but the first, which may be itself."""
            rows = np.vstack([query, store.X[store.slots_of(self.search(view, query, k)[1][0])]])
            scores, placed = self._scores(rows), self._lifted(rows)[:, :-1].astype(np.float64)
            excess = scores[0, scores[2:].argmin(axis=1)] - scores[0].min()
            return excess / (np.square(placed[-1] - placed[0]).sum() + 1e-300)

        reach = 0.05
        for queries in _trial_queries(store.X[slots].astype(np.float64), rng):
            found = np.concatenate(list(self._host.in_order(needed, list(queries))))
            reach = max(reach, np.quantile(found, search_sizes.SCAN_RECALL) if len(found) else 1e30)
        return float(reach)


def _trial_queries(rows: Array, rng: np.random.Generator) -> list[Array]:
    """The rows; points halfway between two; rows with much noise; and points near the middle."""
    first, second, third, _ = np.split(rows, 4)
    noise = rng.permuted(second - third, axis=0) / 2
    return [rows, (first + second) / 2, first + noise, rows.mean(axis=0) + noise / 2]


def _directions(rows: Array) -> Array:
    rows = rows / (np.abs(rows).max(axis=1, keepdims=True) + np.float64(5e-324))
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)


def _frame_of(X: Array, cosine: bool) -> Array:
    """A few far rows cannot move it, and it holds no one row's values."""
    sample = X[sample_rows(len(X), 256)].astype(np.float64)
    sample = _directions(sample) if cosine else sample
    centre = sample.clip(*np.quantile(sample, [0.1, 0.9], axis=0)).mean(axis=0)
    extents = np.abs(sample - centre).max(axis=1)
    scale = 1.0 if cosine else scale_for(np.median(extents) or extents.max())
    return np.append(centre, [scale, cosine])
