"""Targets, which a row should be near, and impostors, which it should be far from."""

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._utils.arrays import Array, blocks, class_members
from .._utils.checks import as_class_numbers, check_integer, check_memory
from ._index import FixedIndex


def targets_and_impostors(
    X: ArrayLike,
    y: ArrayLike,
    k: int,
    m: int,
    *,
    max_impostors: int | None = None,
    random_state: int | np.random.Generator | None = None,
) -> tuple[Array, Array]:
    """Find each row's nearest rows of its own class, and of every other class.

    Distances are Euclidean. The search takes O(n_samples^2 n_features) time.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their classes.
    k : int
        The number of targets for each row.
    m : int
        The number of impostors for each row, from each other class.
    max_impostors : int, default=None
        If a row has more impostors than this, it keeps only the nearest, in order of distance.
    random_state : int or Generator, default=None
        The seed that orders rows at equal distances. If None, they come in order of index, which
        favours the early rows of a sorted table.

    Returns
    -------
    targets : ndarray of shape (n_samples, k)
        Row indices, nearest first. -1 pads the list where a class is too small.
    impostors : ndarray of shape (n_samples, (n_classes - 1) * m)
        Row indices, padded in the same way. They come class by class, in sorted order of the
        labels, and nearest first within a class.

    References
    ----------
    Min, Stanley, Yuan, Bonner and Zhang (2009). Large-margin kNN classification using a deep
    encoder network. Section 4, where eta marks the targets and gamma the impostors.

    Examples
    --------
    >>> targets, impostors = targets_and_impostors([[0], [1], [5], [7]], list("aabb"), 1, 2)
    >>> targets.tolist(), impostors.tolist()
    ([[1], [0], [3], [2]], [[2, 3], [2, 3], [1, 0], [1, 0]])
    """
    X = kernels.operand(X)
    labels = as_class_numbers(y, len(X))
    check_integer("k", k, 1)
    check_integer("m", m, 1)
    check_integer("max_impostors", max_impostors, 1, None)
    order = np.arange(len(X))
    if random_state is not None:
        np.random.default_rng(random_state).shuffle(order)
    k, m, members = int(k), int(m), class_members(labels, order)
    width = (len(members) - 1) * m
    kept = width if max_impostors is None else min(width, int(max_impostors))
    check_memory(
        len(X) * (k + kept) * (8 if kept == width else 80),
        f"Listing {k:,} targets and {kept:,} impostors for each of {len(X):,} rows",
        "Lower k or m, or set max_impostors.",
    )

    targets = find_targets(X, members, k)
    if kept == width:
        return targets, _impostors_by_class(X, labels, members, m)
    return targets, _nearest_impostors(X, members, m, kept, order.argsort())


def find_targets(X: Array, members: list[Array], k: int, groups: Array | None = None) -> Array:
    """The targets alone, given the rows of each class in the order that breaks ties.

    No target is of its row's group. To save a search for each group, a class's groups are dealt
    into eight parts, and each part finds its targets in the rest.
    """
    targets = np.full((len(X), k), -1, dtype=np.intp)
    for rows in members:
        if groups is None:
            if found := min(k, len(rows) - 1):
                targets[rows, :found] = rows[FixedIndex(X[rows]).query(k=found)[1]]
            continue
        parts = np.unique(groups[rows], return_inverse=True)[1] % 8
        for part in np.unique(parts):
            own, rest = rows[parts == part], rows[parts != part]
            if found := min(k, len(rest)):
                targets[own, :found] = rest[FixedIndex(X[rest]).query(X[own], found)[1]]
    return targets


def distance_between_classes(X: Array, labels: Array) -> float:
    """The median distance from a row to the nearest row of another class, or 0 if there is none."""
    nearest = np.full(len(labels), np.inf)
    # Two class numbers differ in some bit, so a few two-way splits cover every pair of classes.
    for bit in range(int(labels.max()).bit_length()):
        odd = (labels >> bit) % 2 == 1
        for side in (odd, ~odd) if 0 < odd.sum() < len(odd) else ():
            distances = FixedIndex(X[~side]).query(X[side], 1)[0]
            nearest[side] = np.minimum(nearest[side], distances[:, 0])
    return float(np.sqrt(np.median(nearest**2))) if np.isfinite(nearest).all() else 0.0


def _impostors_by_class(X: Array, labels: Array, members: list[Array], m: int) -> Array:
    impostors = np.full((len(X), len(members) - 1, m), -1, dtype=np.intp)
    for c, rows in enumerate(members):
        others, found = np.flatnonzero(labels != c), min(m, len(rows))
        if len(others):
            place = c - (labels[others] < c)  # a row's list skips its own class
            impostors[others, place, :found] = rows[FixedIndex(X[rows]).query(X[others], found)[1]]
    return impostors.reshape(len(X), -1)


def _nearest_impostors(X: Array, members: list[Array], m: int, kept: int, rank: Array) -> Array:
    distances = [np.full((len(X), kept), np.inf)]
    indices = [np.full((len(X), kept), -1, dtype=np.intp)]
    for rows in members:
        distance, found = FixedIndex(X[rows]).query(X, min(m, kept, len(rows)))
        found = rows[found]
        distance[rows], found[rows] = np.inf, -1
        distances.append(distance)
        indices.append(found)
        # Prune as the lists grow, so that memory does not depend on the number of classes.
        if rows is members[-1] or sum(part.shape[1] for part in indices) >= 2 * kept:
            distance, found = np.hstack(distances), np.hstack(indices)
            for block in blocks(len(X)):
                order = np.lexsort((rank[found[block]], distance[block]))
                distance[block] = np.take_along_axis(distance[block], order, axis=1)
                found[block] = np.take_along_axis(found[block], order, axis=1)
            distances, indices = [distance[:, :kept]], [found[:, :kept]]
    return np.ascontiguousarray(indices[0])
