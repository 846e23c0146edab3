"""Applying a function to every row, with memory that does not grow with the rows."""

import mmap
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from . import kernels
from ._utils.arrays import BLOCK_ROWS, Array, blocks
from ._utils.checks import check_memory, float_type

RowMap = Callable[[Array], Array]

_KEPT_BYTES = 2**29  # training keeps no larger table, but works its rows out again as it needs them


class LazyRows:
    """function(source), of which only the rows that are asked for are ever worked out."""

    def __init__(self, function: RowMap, source: "Rows") -> None:
        self._function, self._source = function, source

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._function(self._source[rows])


Rows: TypeAlias = Array | LazyRows


class Stacked:
    """One array under another, without a copy."""

    def __init__(self, top: Array, bottom: Array) -> None:
        self.top, self._bottom = top, bottom

    def __len__(self) -> int:
        return len(self.top) + len(self._bottom)

    def __getitem__(self, rows: slice | Array) -> Array:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        upper = rows < len(self.top)
        out = np.empty((len(rows), self.top.shape[1]), np.result_type(self.top, self._bottom))
        out[upper], out[~upper] = (
            self.top[rows[upper]],
            self._bottom[rows[~upper] - len(self.top)],
        )
        return out


def training_rows(function: RowMap, source: Any) -> Rows:
    """function(source), on the device: an array if that is small enough, or else `LazyRows`."""
    device = kernels.active()
    rows = LazyRows(lambda block: device.to_device(function(block)), source)
    first = rows[:1]
    if len(rows) * first.nbytes > room_for(source):
        return rows
    out = device.xp.empty((len(rows), first.shape[1]), first.dtype)
    for block in blocks(len(rows), BLOCK_ROWS * device.BLOCK_FACTOR):
        out[block] = rows[block]
    return out


def room_for(source: Any) -> int:
    """The bytes that a table made from `source` may take.

    There are fewer for a memory-mapped file, which is mapped so as not to be held in memory.
    """
    source = source.top if isinstance(source, Stacked) else source
    while isinstance(source, np.ndarray):
        source = source.base
    return (
        _KEPT_BYTES * kernels.active().BLOCK_FACTOR // (16 if isinstance(source, mmap.mmap) else 1)
    )


def shuffled_batches(X: Rows, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Every row once, in random batches of nearly equal size. Several are fetched at a time."""
    order, batches = rng.permutation(len(X)), list(blocks(len(X), size))
    for group in blocks(len(batches), 512 * kernels.active().BLOCK_FACTOR ** 2 // size):
        start = batches[group][0].start
        fetched = X[order[start : batches[group][-1].stop]]
        yield from (fetched[rows.start - start : rows.stop - start] for rows in batches[group])


def map_rows(function: RowMap, X: Array) -> Array:
    """function(X), on the host, and in X's float type. Only the result is ever held whole."""
    parts = list(blocks(len(X), BLOCK_ROWS * kernels.active().BLOCK_FACTOR))
    return gather(parts, (function(X[rows]) for rows in parts), float_type(X))


def gather(parts: list[slice], results: Iterable[Array], dtype: type) -> Array:
    """One array on the host, from the results for those blocks of rows, taken as they come."""
    out, n = None, parts[-1].stop
    for rows, result in zip(parts, map(kernels.active().to_host, results), strict=True):
        if out is None:
            check_memory(n * result[0].nbytes, "The result", "Pass the rows in parts.")
            out = np.empty((n, *result.shape[1:]), dtype)
        out[rows] = result
    assert out is not None
    return out
