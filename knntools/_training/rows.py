"""Training rows that may be too many to hold, and are then computed a batch at a time."""

import mmap
from typing import Any, TypeAlias

import numpy as np

from .. import kernels
from .._utils.arrays import BLOCK_ROWS, Array, blocks
from ..kernels.rows import RowFunction

_KEPT_BYTES = 2**29  # a larger table is not kept


class LazyRows:
    """function(source), computed only for the rows that are asked for."""

    def __init__(self, function: RowFunction, source: "Rows") -> None:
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
        out[upper] = self.top[rows[upper]]
        out[~upper] = self._bottom[rows[~upper] - len(self.top)]
        return out


def training_rows(function: RowFunction, source: Any) -> Rows:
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
    room = _KEPT_BYTES * kernels.active().BLOCK_FACTOR
    return room // 16 if isinstance(source, mmap.mmap) else room
