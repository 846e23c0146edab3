"""The inner loops of a search by cells. `neighbors/_cells.py` explains the quantities."""

import numpy as np

from ..._utils.arrays import Array, blocks, ceil_div, ragged_range
from ._launch import block_kernel
from ._scans import PANEL


class Panels:
    """The points, cell by cell, in panels: matrices with a column for each of `PANEL` points.

    Cell j has sizes[j] points, in the panels from starts[j]. `points` names the one in each column,
    and `column_of` gives each point's column.
    """

    def __init__(self, points: Array, cell_of: Array, n_cells: int) -> None:
        self.sizes = np.bincount(cell_of, minlength=n_cells)
        self.starts = np.append(0, np.cumsum(ceil_div(self.sizes, PANEL)))
        cell, place = ragged_range(self.sizes)
        self.points = np.zeros(self.starts[-1] * PANEL, np.intp)
        order = np.argsort(cell_of.astype(np.min_scalar_type(n_cells)), kind="stable")
        columns, self.column_of = self.starts[cell] * PANEL + place, np.empty_like(order)
        self.points[columns], self.column_of[order] = order, columns

        size = len(self.points) * points.shape[1]
        memory = np.empty(size + 16, np.float32)
        aligned = memory[-memory.ctypes.data % 64 // 4 :]  # so that no load spans two cache lines
        self.values = aligned[:size].reshape(-1, points.shape[1], PANEL)
        by_panel = self.points.reshape(-1, PANEL)
        for part in blocks(len(by_panel), 2**16 // self.values[0].size):
            self.values[part] = points.take(by_panel[part], axis=0).transpose(0, 2, 1)


@block_kernel
def narrow_gaps(gaps: Array, scores: Array, homes: Array) -> None:
    """In place: gaps[j] = min(gaps[j], scores[x] - scores[x, j]), for each row x with home j."""
    for x in range(len(scores)):
        row, gap, own = scores[x], gaps[homes[x]], scores[x, homes[x]]
        for i in range(len(row)):
            gap[i] = min(gap[i], row[i] - own)


@block_kernel
def to_cell_distances(
    scores: Array, homes: Array, errors: Array, rows: Array, gaps: Array, factors: Array
) -> None:
    """In place: for query q, with home i and r = rows[q], scores[q, j] becomes the square of

    max(0, scores[q, j] - scores[q, i] + gaps[r, j] - errors[q]) x factors[r, j].
    """
    for q in range(len(scores)):
        row, gap, factor = scores[q], gaps[rows[q]], factors[rows[q]]
        own = row[homes[q]] + errors[q]
        for j in range(len(row)):
            distance = max(row[j] - own + gap[j], np.float32(0)) * factor[j]
            row[j] = distance * distance


@block_kernel
def take_visits(distances: Array, radii: Array) -> tuple[Array, Array]:
    """Each cell's number of visitors, and the visitors, cell by cell.

    Query q visits cell j if distances[q, j] <= radii[q]. That distance becomes NaN.
    """
    n_cells = distances.shape[1]
    counts = np.zeros(n_cells, np.int32)
    for q in range(len(distances)):
        row, radius = distances[q], radii[q]
        for j in range(n_cells):
            counts[j] += row[j] <= radius
    starts = np.zeros(n_cells + 1, np.intp)
    for j in range(n_cells):
        starts[j + 1] = starts[j] + counts[j]
    # Queries that come together visit the same few cells, so look at no others.
    rows, ends, visited = np.empty(starts[-1], np.intp), starts.copy(), np.nonzero(counts)[0]
    for q in range(len(distances)):
        row, radius = distances[q], radii[q]
        for cell in visited:
            if row[cell] <= radius:
                rows[ends[cell]], row[cell] = q, np.nan
                ends[cell] += 1
    return counts, rows
