"""How far an approximate search must reach, measured on a sample of exact searches."""

from collections.abc import Iterable

import numpy as np

from .._utils.arrays import Array
from ._cells import Cells

RECALL = 0.975  # the share of the sample's true neighbours that must be within reach
SAMPLE = 1000  # queries
_SHORTEST = 0.1  # a shorter reach would save next to nothing


def needed_reach(cells: Cells, answers: Iterable[tuple[Array, Array, Array]]) -> float:
    """From blocks of queries, each with the true nearest points and their distances, (queries, k).

    A search's radius is never less than the true k-th distance. So it is sure to find a neighbour
    whose cell is within `reach` times that distance.
    """
    shares = []
    for queries, points, distances in answers:
        lifted, lengths = cells.bounds.lift(queries)
        furthest = cells.bounds.lifted[points[:, -1], :-1] + lifted[:, :-1] / 2
        radii = np.square(furthest, dtype=np.float64).sum(axis=1) + cells.bounds.underflow
        to_cells = np.take_along_axis(cells.distances(lifted, lengths)[1], cells.cell_of[points], 1)
        # A query that is itself a point always finds that one, which would flatter the recall.
        shares.append(np.sqrt(to_cells / radii[:, None])[distances > 0])
    needed = np.concatenate(shares)
    if not len(needed):
        return 1.0
    return float(np.clip(np.quantile(needed, RECALL, method="higher"), _SHORTEST, 1))
