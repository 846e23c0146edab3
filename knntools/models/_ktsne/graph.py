"""KTSNE's graph of neighbours, which an index finds or the caller supplies.

A graph is a pair of arrays (rows, length): the distances to each row's nearest other rows, nearest
first, and the indices of those rows.
"""

from typing import Any

import numpy as np

from ..._utils import checks
from ..._utils.arrays import Array, blocks
from ...neighbors._index import METHODS, FixedIndex, PrecomputedIndex, without_self
from ...neighbors._linking import linked_groups

Graph = tuple[Array, Array]


def _get_supplied(model: Any) -> dict[str, Array]:
    if isinstance(model.neighbors, str):
        return {}
    distances, indices = (checks.as_matrix(part, "neighbors") for part in model.neighbors)
    return {"distances": distances, "indices": indices}


def _set_supplied(model: Any, arrays: dict[str, Array]) -> None:
    if arrays:
        model.neighbors = arrays["distances"], arrays["indices"]


SUPPLIED: Any = property(_get_supplied, _set_supplied)  # `neighbors`, as a model file holds it


def check_parameter(neighbors: Any) -> None:
    is_pair = isinstance(neighbors, tuple | list) and len(neighbors) == 2
    if not (is_pair or (isinstance(neighbors, str) and neighbors in METHODS)):
        given = repr(neighbors) if isinstance(neighbors, str) else f"a {type(neighbors).__name__}"
        raise ValueError(
            f"neighbors must be {', '.join(map(repr, METHODS))} or a pair (distances, indices), "
            f"not {given}. The number of neighbours is n_neighbors."
        )


def search(index: FixedIndex, length: int) -> Graph:
    if isinstance(index, PrecomputedIndex):
        return index.query(k=length)
    # The index could leave each row out of its own list, but would copy the whole graph to do it.
    return without_self(*index.query(index.X, length + 1), np.arange(len(index)))


def as_arrays(pair: Any, n: int) -> Graph:
    """Check the caller's graph of n rows. The result may share the caller's memory."""
    distances = checks.as_matrix(pair[0], "neighbors[0]")
    indices = checks.as_matrix(pair[1], "neighbors[1]")
    if distances.shape != indices.shape or len(indices) != n:
        raise ValueError(
            f"neighbors needs two arrays of one shape, with a row for each of the {n:,} rows of X. "
            f"They have shapes {distances.shape} and {indices.shape}."
        )
    if indices.dtype.kind not in "iu":
        raise ValueError(
            f"The indices in neighbors must be integers, not {indices.dtype}. The pair is "
            "(distances, indices), in that order."
        )
    largest = float(distances.max())
    rounding = 1e-6 * largest
    for rows in blocks(n):
        d, i = distances[rows].astype(np.float64), np.sort(indices[rows], axis=1)
        problems = {
            f"has an index outside 0 to {n - 1}.": (i < 0) | (i >= n),
            "lists one neighbour twice.": i[:, 1:] == i[:, :-1],
            "has a negative distance.": d < -rounding,
            "is not in order, nearest first. Are these similarities?": np.diff(d) < -rounding,
            "is not at distance 0 from itself. Are its rows those of X?": (
                (indices[rows] == np.arange(n)[rows, None]) & (d > 1e-2 * largest)
            ),
        }
        for problem, cells in problems.items():
            for row in np.flatnonzero(cells.any(axis=1))[:1]:
                raise ValueError(f"Row {rows.start + row} of neighbors {problem}")
    return distances, indices


def shortened(graph: Graph, metric: str, length: int, k: int, perplexity: float) -> Graph:
    """A copy of the caller's checked graph, with at most `length` other rows in each list."""
    distances = graph[0][:, : length + 1].astype(np.float64)
    indices = graph[1][:, : length + 1].astype(np.intp)
    np.maximum(distances, 0, out=distances)
    if metric == "cosine":  # to distances on the sphere, but for a factor
        np.sqrt(distances, out=distances)
    own = np.arange(len(indices))
    if indices.shape[1] > length or (indices == own[:, None]).any():
        distances, indices = without_self(distances, indices, own)

    if (found := indices.shape[1]) < length:
        problem = (
            f"neighbors lists {found} other rows for each row, but n_neighbors={k} and "
            f"perplexity={perplexity:g} call for {length}. Supply more, or lower those."
        )
        if found <= max(k, perplexity):  # every neighbour would get the same marginal
            raise ValueError(problem)
        checks.warn(problem)
    return distances, indices


def first_rows_at_zero(distances: Array, indices: Array) -> Array:
    """For each row, the first row that distances of zero join it to. That is often itself."""
    rows, ranks = np.nonzero(distances == 0)
    groups = linked_groups(rows, indices[rows, ranks], len(indices))
    return np.unique(groups, return_index=True)[1][groups]
