"""Rows rounded to one byte a value, which one query can scan in a quarter of the time.

A row x is kept as a step s and whole numbers b, with the error e = |x - s b|. So its distance from
a query q lies within e of |q - s b|, and only the few rows that this leaves in doubt are measured.

The bytes lie in panels of 128 rows, column by column, so that a vector register holds one column of
many rows. All the rows of a panel are of one cell. Lanes are only ever added, each before its row
is announced, so a scan needs no lock.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array, ceil_div
from ._launch import call, jit

LANES = 128
_NO_ROW = 2**62


class BytePanels(NamedTuple):
    values: Array  # (panels, columns, lanes)
    facts: Array  # (panels, 3, lanes): each row's step, squared length and error
    slots: Array  # (panels, lanes): each row's place in the store
    cells: Array  # of each panel
    ends: Array  # for each cell, its next free lane; and last, the number of panels in use

    @classmethod
    def empty(cls, width: int, n_cells: int) -> "BytePanels":
        parts = np.empty((0, 4 * ceil_div(width, 4), LANES), np.int8), np.empty((0, 3, LANES), "f")
        slots, cells = np.empty((0, LANES), np.int64), np.empty(0, np.int64)
        return cls(*parts, slots, cells, np.zeros(n_cells + 1, np.int64))

    def with_room(self, n_rows: int) -> "BytePanels":
        """For that many more, in any cells."""
        used = int(self.ends[-1])
        needed = used + n_rows // LANES + min(n_rows, len(self.ends) - 1)
        if needed <= len(self.cells):
            return self
        larger = [np.zeros((needed + used // 8, *a.shape[1:]), a.dtype) for a in self[:4]]
        larger[1][:, 1], larger[2][:] = np.inf, _NO_ROW
        for new, old in zip(larger, self, strict=False):
            new[:used] = old[:used]
        return BytePanels._make([*larger, self.ends.copy()])


def compile_for(X: Array, frame: Array, panels: BytePanels) -> None:
    """The two kernels are then called directly, since `call` would take as long as they do."""
    call(put_rows, X, 0, 0, panels.ends, frame, *panels)
    none = np.zeros(1, np.int64), np.zeros(len(panels.ends))
    call(scan_bytes, np.zeros(X.shape[1]), 1, frame, *panels[:4], 0, *none, 0, 0)


@jit()
def _placed(row: Array, frame: Array, out: Array) -> bool:
    """Into `out`: the row, centred and scaled. False if it has no place that float32 can hold.

    `frame` is the centre, then the scale, and then 1 for the cosine, which places unit vectors.
    """
    factor = 1.0
    if frame[-1]:
        largest = total = 0.0
        for value in row:
            largest = max(largest, abs(np.float64(value)))
        for value in row:
            total += (value / largest) ** 2
        factor = 1 / largest / math.sqrt(total)
    is_fine = True
    for j in range(len(row)):
        out[j] = (row[j] * factor - frame[j]) * frame[-2]
        is_fine &= abs(out[j]) < 1e12
    return is_fine


@jit(reorder=True)
def _round(row: Array, values: Array, facts: Array, panel: int, lane: int) -> None:
    largest = length = error = 0.0
    for value in row:
        largest = max(largest, abs(value))
    step = np.float64(np.float32(largest / 127 + 1e-15))
    for j in range(len(row)):
        whole = np.rint(row[j] / step)
        values[panel, j, lane] = whole
        length, error = length + (whole * step) ** 2, error + (row[j] - whole * step) ** 2
    facts[panel, 0, lane], facts[panel, 1, lane] = step, length
    facts[panel, 2, lane] = 1.001 * math.sqrt(error) + 1e-6 * math.sqrt(length) + 1e-11


@jit()
def put_rows(
    X: Array,
    start: int,
    stop: int,
    homes: Array,
    frame: Array,
    values: Array,
    facts: Array,
    slots: Array,
    cells: Array,
    ends: Array,
) -> None:
    """Those rows of X, each in the cell that `homes` gives, counting from `start`."""
    placed = np.empty(X.shape[1])
    for slot in range(start, stop):
        cell = homes[slot - start]
        if ends[cell] % LANES == 0:
            cells[ends[-1]], ends[cell] = cell, ends[-1] * LANES
            ends[-1] += 1
        panel, lane = divmod(ends[cell], LANES)
        if _placed(X[slot], frame, placed):
            _round(placed, values, facts, panel, lane)
        else:  # so it is always in doubt
            facts[panel, 1, lane], facts[panel, 2, lane] = 0, np.inf
        slots[panel, lane] = slot
        ends[cell] += 1


@jit()
def _dots(query: Array, values: Array, out: Array) -> None:
    for lane in range(LANES):
        out[lane] = 0
    for j in range(0, len(query), 4):
        a, b, c, d = query[j], query[j + 1], query[j + 2], query[j + 3]
        w, x, y, z = values[j], values[j + 1], values[j + 2], values[j + 3]
        for lane in range(LANES):
            total = out[lane] + a * np.float32(w[lane]) + b * np.float32(x[lane])
            out[lane] = total + c * np.float32(y[lane]) + d * np.float32(z[lane])


@jit()
def scan_bytes(
    row: Array,
    k: int,
    frame: Array,
    values: Array,
    facts: Array,
    slots: Array,
    cells: Array,
    n_panels: int,
    removed_at: Array,
    excess: Array,
    n_slots: int,
    time: int,
) -> Array:
    """The slots that may be among the k nearest, of the first `n_slots`, as they were at `time`.

    A cell is skipped if its `excess` is more than the squared distance of the k-th so far.
    """
    placed, query = np.zeros(values.shape[1]), np.zeros(values.shape[1], np.float32)
    is_placed, length = _placed(row, frame, placed), np.float32(0)
    for j in range(len(row) if is_placed else 0):
        query[j] = placed[j]
        length += query[j] ** 2
    # Rounding moves |q|^2 + |x|^2 - 2 q.x by less than this share of |q|^2 + |x|^2.
    slack = np.float32((len(query) + 8) * 2.0**-22)
    uppers, lowest = np.full(k, np.inf), np.empty(LANES, np.float32)
    found, lowers, count = np.empty(n_slots, np.int64), np.empty(n_slots, np.float32), 0
    is_seen = np.zeros(n_panels, np.bool_)

    for share in 0.0, 0.25, 1.0:  # the nearer cells come first, since they shrink the radius
        for panel in range(n_panels):
            if is_seen[panel] or excess[cells[panel]] > (share and share * uppers[-1] ** 2):
                continue
            is_seen[panel], radius, n_near = True, np.float32(uppers[-1] * 1.00001), 0
            steps, lengths, errors = facts[panel, 0], facts[panel, 1], facts[panel, 2]
            _dots(query, values[panel], lowest)
            for lane in range(LANES):
                both = (np.float32(1) - slack) * (length + lengths[lane])
                lowest[lane] = both - np.float32(2) * steps[lane] * lowest[lane]
                n_near += lowest[lane] <= (radius + errors[lane]) ** 2
            for lane in range(LANES if n_near else 0):
                slot = slots[panel, lane]
                if lowest[lane] > (radius + errors[lane]) ** 2 or slot >= n_slots:
                    continue
                if removed_at[slot] <= time:
                    continue
                lower = math.sqrt(max(lowest[lane], 0.0)) - errors[lane]
                found[count], lowers[count], count = slot, lower, count + 1
                highest = lowest[lane] + 2.0 * slack * (length + lengths[lane])
                upper, i = math.sqrt(max(highest, 0.0)) + errors[lane], k - 1
                if is_placed and upper < uppers[i]:
                    while i and uppers[i - 1] > upper:
                        uppers[i], i = uppers[i - 1], i - 1
                    uppers[i] = upper
                    radius = np.float32(uppers[-1] * 1.00001)

    kept = 0
    for i in range(count):
        found[kept] = found[i]
        kept += lowers[i] <= uppers[-1] * 1.00001
    return found[:kept]
