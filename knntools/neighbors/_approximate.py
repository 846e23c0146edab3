"""Choose an approximate search, by checking it on a sample of exact searches."""

from collections.abc import Callable

import numpy as np

from .._utils.arrays import Array
from ..kernels import search_sizes
from ._cells import Cells, CellSearch
from ._graph import build_graph
from ._listing import Lister

RECALL = 0.975  # the share of the sample's true neighbours that a search must find
SAMPLE = 1000  # queries
_FIRST_RECALL = 0.84  # the same, for the short search from which a graph is made
_SHORTEST = 0.1  # a shorter reach would save next to nothing

# Searches for the sample. It gives the distances and the nearest points, each (queries, k).
Search = Callable[[Lister], tuple[Array, Array]]


def choose_lister(cells: Cells, queries: Array, search: Search, may_link: bool) -> Lister:
    """The faster search that finds enough. `may_link` says that every point is to be a query."""
    distances, points = search(CellSearch(cells))
    # A query that is itself a point always finds that one, which would flatter the recall.
    counted, k = distances > 0, points.shape[1]
    if not counted.any():
        return CellSearch(cells)
    reaches = _reaches(cells, queries, points[:, -1])
    needed = np.take_along_axis(reaches, cells.cell_of[points], 1)[counted]
    quantiles = np.quantile(needed, [_FIRST_RECALL, RECALL], method="higher")
    short_reach, full_reach = quantiles.clip(_SHORTEST, 1)

    def scanned(reach: float) -> float:
        return float((reaches <= reach).mean(axis=0) @ cells.panels.sizes)

    sizes = len(cells.cell_of), queries.shape[1], k, scanned(short_reach), scanned(full_reach)
    if may_link and search_sizes.graph_pays(*sizes):
        graph = build_graph(cells, search_sizes.graph_width(k), short_reach)
        if graph is not None:
            missed = search(graph)[0] > distances[:, -1:]
            if missed.sum() <= (1 - RECALL) * counted.sum():
                return graph
    return CellSearch(cells, full_reach)


def _reaches(cells: Cells, queries: Array, furthest: Array) -> Array:
    """For each query and cell, a reach with which the query is sure to visit the cell.

    A search's radius is never less than the distance to the `furthest` true neighbour.
    """
    lifted, lengths = cells.bounds.lift(queries)
    to_furthest = cells.bounds.lifted[furthest, :-1] + lifted[:, :-1] / 2
    radii = np.square(to_furthest, dtype=np.float64).sum(axis=1) + cells.bounds.underflow
    return np.sqrt(cells.distances(lifted, lengths)[1] / radii[:, None])
