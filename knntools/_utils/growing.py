"""Append rows to an array, in time that does not grow with the rows already there."""

import threading

import numpy as np

from .arrays import Array, Matrix
from .checks import check_memory
from .sparse import is_sparse


class _Buffer(np.ndarray):
    """Room for more rows. Only the array that ends at row `used` may grow into it."""

    used: int
    _claiming = threading.Lock()

    def claim(self, start: int, stop: int) -> bool:
        """Whether those rows were the next free ones. Copies of a model may both want them."""
        with self._claiming:
            if is_free := self.used == start and stop <= len(self):
                self.used = stop
        return is_free


def appended(old: Matrix, new: Matrix) -> Matrix:
    """The rows of both, sparse if `old` is. `old` keeps its values, but may share the memory."""
    if not is_sparse(old):
        if is_sparse(new):
            size = new.shape[0] * new.shape[1] * new.dtype.itemsize
            check_memory(size, "Making the new rows dense", "Fit on sparse rows.")
            new = new.toarray()
        return _appended(old, new)
    new = type(old)(new)
    index_type = old.indptr.dtype if old.nnz + new.nnz < 2**31 else np.int64
    starts = new.indptr[1:].astype(index_type) + old.nnz
    indices = _appended(old.indices, new.indices.astype(index_type))
    parts = _appended(old.data, new.data), indices, _appended(old.indptr, starts)
    joined = type(old)(parts, shape=(old.shape[0] + new.shape[0], old.shape[1]))
    joined.data, joined.indices, joined.indptr = parts  # SciPy made views, which hide the room
    return joined


def _appended(old: Array, new: Array) -> Array:
    buffer, n, dtype = old.base, len(old) + len(new), np.result_type(old, new)
    if not (isinstance(buffer, _Buffer) and buffer.dtype == dtype and buffer.claim(len(old), n)):
        shape = n + n // 4, *old.shape[1:]
        check_memory(dtype.itemsize * int(np.prod(shape)), "Adding rows", "Add fewer.")
        buffer = _Buffer(shape, dtype)
        buffer[: len(old)], buffer.used = old, n
    buffer[len(old) : n] = new
    return np.ndarray((n, *old.shape[1:]), dtype, buffer)
