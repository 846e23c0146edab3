"""An approximate search for the index's own points: a neighbour's neighbour is often a neighbour.

1. Every point makes a short search of the cells, which finds most of its neighbours.
2. Each pair that this found across two cells becomes a link, in both directions.
3. A point's candidates are those that it found, and a bounded number of the links of each. It skips
   any in a cell where it found a neighbour, since it has searched that cell already.

Step 3 is one round of NN-descent (Dong, Charikar and Li, 2011). It finds the last tenth of the
neighbours for much less than a longer search of the cells would cost.
"""

from typing import Any

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, blocks
from ..kernels import Candidates, search_sizes
from ._bounds import as_queries
from ._cells import KMeansCells
from ._listing import Lister


class GraphSearch(Lister):
    """Step 3. Its queries must be the index's own rows."""

    block_size = search_sizes.GRAPH_PART
    leaves_threads_free = True  # it is so quick that the threads must share the other steps too

    def __init__(self, cells: KMeansCells, graph: Any) -> None:
        self.cells, self.scale, self._graph = cells, cells.bounds.scale, graph

    def order(self, queries: Matrix, own: Array | None) -> Array:
        return self.cells.order(queries, own)

    def candidates(self, queries: Array, own: Array | None, k: int, most: int) -> Candidates | None:
        # Step 1 and the number of links bound the pairs, so there are never too many.
        columns = self.cells.panels.column_of[own]
        return kernels.host().follow_links(self._graph, columns, self.cells.bounds.lifted)


def build_graph(cells: KMeansCells, width: int, reach: float) -> GraphSearch | None:
    """Steps 1 and 2, for `width` neighbours. None if some points find too few, or tie with many."""
    host, panels = kernels.host(), cells.panels
    columns = np.sort(panels.column_of)  # cell by cell
    counts, limits = np.zeros(len(panels.points), np.intp), np.zeros(len(panels.points), np.float32)

    def search(part: slice) -> Array | None:
        points = panels.points[columns[part]]
        among = cells.around(np.unique(cells.cell_of[points]))
        most = 4 * width * len(points)
        lifted = cells.bounds.lifted[points]
        lengths = lifted[:, -1].astype(np.float64)
        found = cells.search(as_queries(lifted), lengths, width, reach, most, among)
        if (lists := found.lists()) is None:
            return None
        n_listed, listed = lists
        counts[columns[part]], limits[columns[part]] = n_listed, found.limits
        if n_listed.min() < width or n_listed.max() > search_sizes.LONGEST_LIST:
            return None
        return listed

    listed, size = [], search_sizes.graph_part(*cells.bounds.lifted.shape)
    for found in host.in_order(search, list(blocks(len(columns), size))):
        if found is None:
            return None
        listed.append(found)
    return GraphSearch(cells, host.link(panels, counts, np.concatenate(listed), limits, width))
