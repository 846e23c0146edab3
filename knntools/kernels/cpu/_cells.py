"""The inner loops of a search by cells. `neighbors/_cells.py` explains the quantities."""

import numpy as np

from ..._utils.arrays import Array, ceil_div, ragged_range
from ._launch import call, jit, launch
from ._prefetch import prefetch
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
        launch(
            _fill_panels,
            len(self.values),
            4 * self.values[0].size,
            points,
            self.points,
            self.values,
        )


def narrow_gaps(gaps: Array, scores: Array, homes: Array) -> None:
    """In place: gaps[j] = min(gaps[j], scores[x] - scores[x, j]), for each row x with home j."""
    call(_narrow_gaps, gaps, scores, homes)


def to_cell_distances(
    scores: Array, homes: Array, errors: Array, rows: Array, gaps: Array, factors: Array
) -> None:
    """In place: for query q, with home i and r = rows[q], scores[q, j] becomes the square of

    max(0, scores[q, j] - scores[q, i] + gaps[r, j] - errors[q]) x factors[r, j].
    """
    call(_to_cell_distances, scores, homes, errors, rows, gaps, factors)


def take_visits(distances: Array, radii: Array) -> tuple[Array, Array]:
    """The pairs (j, q), in order, with distances[q, j] <= radii[q]. Their distances become NaN."""
    counts, visitors = call(_take_visits, distances, radii)
    return np.repeat(np.arange(len(counts)), counts), visitors


@jit()
def _fill_panels(start: int, stop: int, points: Array, numbers: Array, out: Array) -> None:
    for p in range(start, stop):
        for column in range(out.shape[2]):
            at = p * out.shape[2] + column
            prefetch(points, numbers[min(at + out.shape[2], len(numbers) - 1)])
            point = points[numbers[at]]
            for c in range(len(point)):
                out[p, c, column] = point[c]


@jit()
def _narrow_gaps(gaps: Array, scores: Array, homes: Array) -> None:
    for x in range(len(scores)):
        row, gap, own = scores[x], gaps[homes[x]], scores[x, homes[x]]
        for i in range(len(row)):
            gap[i] = min(gap[i], row[i] - own)


@jit()
def _to_cell_distances(
    scores: Array, homes: Array, errors: Array, rows: Array, gaps: Array, factors: Array
) -> None:
    for q in range(len(scores)):
        row, gap, factor = scores[q], gaps[rows[q]], factors[rows[q]]
        own = row[homes[q]] + errors[q]
        for j in range(len(row)):
            distance = max(row[j] - own + gap[j], np.float32(0)) * factor[j]
            row[j] = distance * distance


@jit()
def _take_visits(distances: Array, radii: Array) -> tuple[Array, Array]:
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
