"""Rows that may change while they are searched, and the choice of a way to search them.

A few queries go to the `Scanner`, which is kept up to date. A batch goes to a `FixedIndex`, which
is built again after any change, at a cost that the batch outweighs.
"""

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix
from .._utils.checks import LARGEST, check_rows_remain
from .._utils.sparse import dense
from .._utils.system import ProcessLock
from ..kernels import search_sizes
from ._bounds import largest_value
from ._index import FixedIndex, check_request
from ._radius import Search
from ._scanner import CellPlan, Scanner
from ._store import Store

_LARGEST = float(LARGEST)


class LiveIndex:
    """All input is already checked, unless a method says otherwise. Threads may share one."""

    def __init__(self, store: Store, method: str, metric: str, seed: int) -> None:
        self.store, self.method, self.metric, self.seed = store, method, metric, seed
        self.lock = ProcessLock()
        self._scanner: Scanner | None = None
        self._fixed: tuple[FixedIndex, Array] | None = None

    def add(self, rows: Matrix, largest: float | None = None) -> None:
        """The rows are floats, and sparse if the store's are."""
        largest, count = largest_value(rows) if largest is None else largest, rows.shape[0]
        with self.lock():
            store, scanner, self._scanner = self.store, self._scanner, None  # in case of Ctrl-C
            dtype = store.X.dtype
            store.write(rows)
            if scanner and scanner.can_take(count) and store.X.dtype == dtype:
                scanner.put(store.X, store.n_slots, store.n_slots + count)
                scanner.changes_left -= count
            else:
                scanner = None
            self._fixed = None
            store.announce(count, largest)
            self._scanner = scanner

    def remove(self, numbers: Array) -> None:
        with self.lock():
            store = self.store
            if (slots := store.slots_of(numbers)).min() < 0:
                check_rows_remain(numbers[slots < 0], store.next_number)
            self._fixed = None
            store.mark(slots)
            scanner = self._scanner
            if scanner:
                scanner.changes_left -= len(slots)
            if store.is_wasteful:
                plan = scanner.plan(store) if scanner and scanner.changes_left > 0 else None
                self.store, self._scanner = Store(*store.rows(), store.next_number), None
                if scanner and plan and self.store.n_rows:
                    self.build(plan).changes_left = scanner.changes_left

    def build(self, plan: CellPlan | None = None) -> Scanner:
        """The scanner, which is made if there is none. The caller holds the lock."""
        if self._scanner is None:
            rng = np.random.default_rng(self.seed) if self.is_approximate else None
            self._scanner = Scanner(self.store, self.metric == "cosine", rng, plan)
        return self._scanner

    @property
    def is_approximate(self) -> bool:
        """For a few queries."""
        asked, (n, d) = self.method == "approximate", (self.store.n_rows, self.store.X.shape[1])
        return asked and not self.store.is_sparse and search_sizes.approximation_pays(n, 1, d, True)

    @property
    def can_scan(self) -> bool:
        return self._scans(1, 1)

    def largest_of(self, row: Array) -> float | None:
        """A quick check of one row of floats. None if it has to be checked in full."""
        if self._scanner is None or row.dtype != self.store.X.dtype or not row.flags.c_contiguous:
            return None
        largest = kernels.host().largest_in(row)
        return largest if largest <= _LARGEST else None

    def query_one(self, row: Array, k: int) -> tuple[Array, Array] | None:
        """The short way, for one row of floats that is not checked. None if it does not apply."""
        with self.lock():
            scanner, store = self._scanner, self.store
            if scanner is None or not 0 < k <= min(store.n_rows, search_sizes.SCAN_MOST_K):
                return None
            view = scanner.view(store)
        query = row.astype(np.float64)
        return (
            scanner.search(view, query, k) if kernels.host().largest_in(query) <= _LARGEST else None
        )

    def searcher(self, n_queries: int, k: int) -> tuple[Search, int, int]:
        """A search of the rows as they are now, with their count and the next row's number."""
        with self.lock():
            store = self.store
            if not self._scans(n_queries, k):
                return renumbered(*self.fixed()), store.n_rows, store.next_number
            scanner = self.build()
            view, n_rows, next_number = scanner.view(store), store.n_rows, store.next_number

        def search(queries: Matrix, k: int) -> tuple[Array, Array]:
            check_request(n_rows, queries.shape[0], k)

            def one(row: int) -> tuple[Array, Array]:
                query = np.array(dense(queries[row : row + 1])[0], np.float64)
                return scanner.search(view, query, k)

            found = kernels.host().in_order(one, range(queries.shape[0]))
            distances, indices = map(np.vstack, zip(*found, strict=True))
            return distances, indices

        return search, n_rows, next_number

    def fixed(self) -> tuple[FixedIndex, Array]:
        """An index of the rows as they are now, and their numbers."""
        with self.lock():
            if self._fixed is None:
                X, numbers = self.store.rows()
                self._fixed = (
                    FixedIndex(X, self.metric, method=self.method, seed=self.seed),
                    numbers,
                )
            return self._fixed

    def _scans(self, n_queries: int, k: int) -> bool:
        store = self.store
        sizes = (
            store.n_rows,
            n_queries,
            store.X.shape[1],
            self.is_approximate,
            self._fixed is not None,
        )
        return (
            not store.is_sparse and k <= search_sizes.SCAN_MOST_K and search_sizes.scan_pays(*sizes)
        )


def renumbered(index: FixedIndex, numbers: Array) -> Search:
    """Its search, but with the rows' numbers in place of their positions."""

    def search(queries: Matrix | None, k: int) -> tuple[Array, Array]:
        distances, found = index.query(queries, k)
        return distances, found if numbers[-1] < len(numbers) else numbers[found]

    return search
