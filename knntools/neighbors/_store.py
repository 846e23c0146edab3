"""The rows of an `Index`, which come and go.

A row lies in a slot. A new one takes the next slot, and a removed one is only marked with the time.
So a search that noted the number of slots and the time is not disturbed by later changes. When
many are marked, the rest move to a new store.
"""

from typing import Self

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.checks import check_memory, exact_float_type
from .._utils.growing import appended
from .._utils.sparse import is_sparse
from ._bounds import largest_value

_NEVER = 2**62
_ONE_IN = 8  # of the slots may be spare, and as many may be marked


class Store:
    """It takes X as its own. The slots are in the order of their `numbers`."""

    def __init__(self, X: Matrix, numbers: Array, next_number: int) -> None:
        self.X, self.numbers, self.next_number = X, numbers, next_number
        self.removed_at = np.full(len(numbers), _NEVER)
        self.n_slots = self.n_rows = len(numbers)
        self.time, self.largest, self.is_sparse = 0, largest_value(X), is_sparse(X)

    @classmethod
    def of(cls, rows: Matrix) -> Self:
        size = rows.data.nbytes + rows.indices.nbytes if is_sparse(rows) else rows.nbytes
        check_memory(size, "Keeping a copy of X", "Use fewer rows or columns.")
        dtype, n = exact_float_type(rows), rows.shape[0]
        return cls(
            rows.copy() if is_sparse(rows) else np.array(rows, dtype, order="C"), np.arange(n), n
        )

    def write(self, rows: Matrix) -> None:
        """Put rows in the next slots. They do not count until they are announced."""
        start, stop = self.n_slots, self.n_slots + rows.shape[0]
        if stop > len(self.numbers):
            spare = np.arange(stop + stop // _ONE_IN - start)
            self.removed_at = np.append(self.removed_at[:start], np.full(len(spare), _NEVER))
            self.numbers = np.append(self.numbers[:start], self.next_number + spare)
        if self.is_sparse:
            self.X = appended(self.X if self.X.shape[0] == start else self.X[:start], rows)
            return
        if stop > len(self.X) or rows.itemsize > self.X.itemsize:
            shape, dtype = (len(self.numbers), rows.shape[1]), np.result_type(self.X, rows)
            check_memory(shape[0] * shape[1] * dtype.itemsize, "Adding rows", "Add fewer.")
            larger = np.empty(shape, dtype)
            larger[:start], self.X = self.X[:start], larger
        self.X[start:stop] = rows

    def announce(self, count: int, largest: float) -> None:
        self.largest = max(self.largest, largest)
        self.n_slots, self.n_rows = self.n_slots + count, self.n_rows + count
        self.next_number += count

    def slots_of(self, numbers: Array) -> Array:
        """-1 for a row that is not here."""
        if not self.n_slots:
            return np.full(len(numbers), -1)
        slots = self.numbers[: self.n_slots].searchsorted(numbers).clip(max=self.n_slots - 1)
        is_here = (self.numbers[slots] == numbers) & (self.removed_at[slots] == _NEVER)
        return np.where(is_here, slots, -1)

    def mark(self, slots: Array) -> None:
        self.removed_at[slots] = self.time + 1
        self.time, self.n_rows = self.time + 1, self.n_rows - len(slots)

    @property
    def is_wasteful(self) -> bool:
        return (self.n_slots - self.n_rows) * _ONE_IN > self.n_slots

    @property
    def present(self) -> Array | slice:
        """The slots that are in use."""
        if self.n_rows == self.n_slots:
            return slice(self.n_slots)
        return np.flatnonzero(self.removed_at[: self.n_slots] == _NEVER)

    def rows(self) -> tuple[Matrix, Array]:
        """Those that are here, and their numbers. They may share this store's memory."""
        present = self.present
        is_whole = isinstance(present, slice) and self.X.shape[0] == self.n_slots
        return self.X if is_whole else self.X[present], self.numbers[present]
