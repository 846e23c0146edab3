"""Candidates from SciPy's k-d tree, which is the fastest way in a few dimensions."""

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix
from .._utils.sparse import dense
from ..kernels import Candidates, search_sizes
from ._listing import Lister


class TreeSearch(Lister):
    """A tree of points on the host. `scale` keeps their squared distances within range."""

    block_size = search_sizes.PARTS * search_sizes.TREE_PART

    def __init__(self, points: Array, scale: float) -> None:
        self.scale, build = scale, kernels.import_slow("scipy.spatial").KDTree
        scaled = np.multiply(points, scale, dtype=np.float64)
        self._tree = kernels.sheltered(lambda: build(scaled, 16, balanced_tree=False))

    def order(self, queries: Matrix, own: Array | None) -> Array:
        return np.argsort(dense(queries[:, :1])[:, 0])

    def candidates(self, queries: Array, own: Array | None, k: int, most: int) -> Candidates | None:
        def search(rows: slice, most: int) -> Candidates | None:
            return self._search(np.multiply(queries[rows], self.scale, dtype=np.float64), k, most)

        return kernels.host().in_parts(search, len(queries), search_sizes.TREE_PART, most)

    def _search(self, queries: Array, k: int, most: int) -> Candidates | None:
        """The tree breaks ties as it likes, so ask for more points until one is too far."""
        n, left, width = self._tree.n, np.arange(len(queries)), k + 1
        keys: list[Array] = []
        while len(left):
            if len(queries) > 1 and len(left) * width + sum(map(len, keys)) > most:
                return None
            distances, points = self._tree.query(queries[left], width)  # inf where there are none
            near = distances <= distances[:, k - 1, None] * (1 + 2.0**-30) + 2.0**-500
            unsure = near[:, -1]
            keys.append((left[:, None] * n + points)[near & ~unsure[:, None]])
            left, width = left[unsure], min(4 * width, n + 1)
        query, point = np.divmod(np.sort(np.concatenate(keys)), n)
        return query, point
