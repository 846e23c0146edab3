"""Step 2 of a search: what the ways of listing candidates have in common."""

from abc import ABC, abstractmethod

import numpy as np

from .._utils.arrays import Array, Matrix
from ..kernels import Candidates


class Lister(ABC):
    """A way of listing candidates. Making one builds whatever it needs.

    If the queries are rows of the index itself, `own` gives their points. Otherwise it is None.
    """

    block_size: int  # the most queries that it should be given at once
    scale: float  # a factor on differences that keeps their squares within range
    leaves_threads_free = False  # whether the caller should share out the blocks among threads

    def order(self, queries: Matrix, own: Array | None) -> Array | None:
        """An order in which queries that read the same memory come together, if that helps."""
        return None

    @abstractmethod
    def candidates(
        self, queries: Matrix, own: Array | None, k: int, most: int
    ) -> Candidates | None:
        """The pairs whose point may be as near as the query's k-th nearest.

        None means that there are more than about `most`, so the queries must come in smaller
        blocks. A lone query always gets its pairs.
        """


class EveryPoint(Lister):
    """It builds nothing, which suits a lone query of rows that may soon change again."""

    block_size = 1

    def __init__(self, n_points: int, scale: float) -> None:
        self._n_points, self.scale = n_points, scale

    def candidates(self, queries: Matrix, own: Array | None, k: int, most: int) -> Candidates:
        return np.zeros(self._n_points, np.intp), np.arange(self._n_points)
