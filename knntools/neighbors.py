"""Exact nearest neighbours, and the targets and impostors of the large-margin loss.

Distances are Euclidean. Rows at equal distances come in order of index.
"""

import numpy as np
from numpy.typing import ArrayLike

from . import kernels
from ._search import nearest, nearest_others
from ._utils.arrays import Array, blocks
from ._utils.checks import as_labels, as_matrix, check_integer, check_memory, float_type

__all__ = ["kneighbors", "targets_and_impostors"]


def kneighbors(X: ArrayLike, k: int, queries: ArrayLike | None = None) -> tuple[Array, Array]:
    """The k nearest rows of X (n, d) to each of the queries (q, d), nearest first.

    Returns the distances and the indices, both (q, k). Without queries, each row of X is a query
    and is left out of its own list, though its duplicates are not. Takes O(nqd) time, and memory
    for one copy of X.

    >>> kneighbors([[0.0], [3.0], [4.0]], 1)
    (array([[3.],
           [1.],
           [1.]]), array([[1],
           [2],
           [1]]))
    """
    X = as_matrix(X)
    check_integer("k", k, 1)
    available = len(X) - (queries is None)
    if k > available:
        raise ValueError(f"Cannot find {k} neighbours: there are {available} rows to choose from.")
    if queries is None:
        distances, indices = nearest_others(X, int(k))
        return distances.astype(float_type(X), copy=False), indices

    queries = as_matrix(queries, "queries")
    if queries.shape[1] != X.shape[1]:
        raise ValueError(f"queries has {queries.shape[1]} columns, but X has {X.shape[1]}.")
    distances, indices = nearest(X, int(k), queries)
    return distances.astype(float_type(queries), copy=False), indices


def targets_and_impostors(
    X: ArrayLike, y: ArrayLike, k: int, m: int, *, max_impostors: int | None = None
) -> tuple[Array, Array]:
    """Each row's k nearest rows of its own class, and its m nearest of every other class.

    Returns indices of shapes (n, k) and (n, (c - 1) m), for c classes. Impostors come class by
    class, in sorted order of the labels, and nearest first within a class. -1 pads the lists
    where a class is too small. If (c - 1) m exceeds `max_impostors`, each row keeps only that
    many, the nearest, in order of distance. Takes O(n^2 d) time.

    >>> targets, impostors = targets_and_impostors([[0], [1], [5], [7]], list("aabb"), 1, 2)
    >>> targets.tolist(), impostors.tolist()
    ([[1], [0], [3], [2]], [[2, 3], [2, 3], [1, 0], [1, 0]])
    """
    X = kernels.operand(X)
    classes, labels = np.unique(as_labels(y, len(X)), return_inverse=True)
    check_integer("k", k, 1)
    check_integer("m", m, 1)
    check_integer("max_impostors", max_impostors, 1, None)
    k, m = int(k), int(m)
    members = [np.flatnonzero(labels == c) for c in range(len(classes))]
    width = (len(classes) - 1) * m
    kept = width if max_impostors is None else min(width, int(max_impostors))
    check_memory(
        len(X) * (k + kept) * (8 if kept == width else 80),
        f"Listing {k:,} targets and {kept:,} impostors for each of {len(X):,} rows",
        "Lower k or m, or set max_impostors.",
    )

    targets = find_targets(X, labels, k)
    if kept == width:
        return targets, _impostors_by_class(X, labels, members, m)
    return targets, _nearest_impostors(X, members, m, kept)


def find_targets(X: Array, labels: Array, k: int) -> Array:
    """The targets alone, for checked rows and class numbers."""
    targets = np.full((len(X), k), -1, dtype=np.intp)
    for c in range(int(labels.max()) + 1):
        rows = np.flatnonzero(labels == c)
        if found := min(k, len(rows) - 1):
            targets[rows, :found] = rows[nearest_others(X[rows], found)[1]]
    return targets


def _impostors_by_class(X: Array, labels: Array, members: list[Array], m: int) -> Array:
    impostors = np.full((len(X), len(members) - 1, m), -1, dtype=np.intp)
    for c, rows in enumerate(members):
        others, found = np.flatnonzero(labels != c), min(m, len(rows))
        if len(others):
            place = c - (labels[others] < c)  # a row's list skips its own class
            impostors[others, place, :found] = rows[nearest(X[rows], found, X[others])[1]]
    return impostors.reshape(len(X), -1)


def _nearest_impostors(X: Array, members: list[Array], m: int, kept: int) -> Array:
    distances = [np.full((len(X), kept), np.inf)]
    indices = [np.full((len(X), kept), -1, dtype=np.intp)]
    for rows in members:
        distance, found = nearest(X[rows], min(m, kept, len(rows)), X)
        found = rows[found]
        distance[rows], found[rows] = np.inf, -1
        distances.append(distance)
        indices.append(found)
        # Prune as the lists grow, so that memory does not depend on the number of classes.
        if rows is members[-1] or sum(part.shape[1] for part in indices) >= 2 * kept:
            distance, found = np.hstack(distances), np.hstack(indices)
            for block in blocks(len(X)):
                order = np.lexsort((found[block], distance[block]))
                distance[block] = np.take_along_axis(distance[block], order, axis=1)
                found[block] = np.take_along_axis(found[block], order, axis=1)
            distances, indices = [distance[:, :kept]], [found[:, :kept]]
    return np.ascontiguousarray(indices[0])
