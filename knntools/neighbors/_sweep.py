"""Candidates for a lone query, from a sweep along one axis (Friedman, Baskett and Shustek, 1975).

Two points are at least as far apart as their places on any axis. So sort the points along the axis
in which they vary most, start at the query's place, and move outwards until the gap along the axis
alone exceeds the k-th distance. On learned codes, that skips most of the points.
"""

import numpy as np

from .. import kernels
from .._utils.arrays import Array, blocks, sample_rows
from ..kernels import Candidates
from ._listing import Lister


class SweepSearch(Lister):
    """Sorted points, on the host. `scale` brings their values within [-1, 1]."""

    block_size = 1

    def __init__(self, X: Array, points: Array, scale: float) -> None:
        def scaled(chosen: Array | slice) -> Array:
            return np.multiply(X[points[chosen]], scale, dtype=np.float64)

        sample = scaled(sample_rows(len(points), 1000))
        sample -= sample.mean(axis=0)
        self.scale, self._axis = scale, np.linalg.eigh(sample.T @ sample)[1][:, -1]
        places = np.concatenate([scaled(part) @ self._axis for part in blocks(len(points))])
        self._order = np.argsort(places)
        self._places = places[self._order]
        self._rows = np.empty((len(points), X.shape[1]), X.dtype)
        for part in blocks(len(points)):
            self._rows[part] = scaled(self._order[part])

    def candidates(self, queries: Array, own: Array | None, k: int, most: int) -> Candidates | None:
        query = np.multiply(queries[0], self.scale, dtype=np.float64)
        # Many times the rounding of any place or distance.
        slack = 2.0**-48 * len(query) ** 2 * (1 + float(np.abs(query).max()))
        place = float(query @ self._axis)
        start = int(self._places.searchsorted(place))
        found = kernels.host().sweep(query, self._rows, self._places, start, place, k, slack)
        return np.zeros(len(found), np.intp), np.sort(self._order[found])
