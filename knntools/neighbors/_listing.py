"""What the ways of listing candidates have in common."""

from typing import Protocol

from .._utils.arrays import Array, Matrix

Pairs = tuple[Array, Array]  # queries and points, in order of query and then of point


class Lister(Protocol):
    block_size: int  # the most queries that it should be given at once
    scale: float  # a factor on differences that keeps their squares within range

    def candidates(self, queries: Matrix, k: int, most: int) -> Pairs | None:
        """The pairs whose point may be as near as the query's k-th nearest.

        None means that there are more than about `most`, so the queries must come in smaller
        blocks. A lone query always gets its pairs.
        """
