"""k-NCA's loss: how unlikely it is that k neighbours, drawn at random, vote for the right class."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._utils.arrays import Array, strips
from .._utils.checks import as_class_numbers, check_choice, check_integer, float_type
from ..subsets import sort_by_class


def knca(codes: ArrayLike, y: ArrayLike, k: int, objective: str = "all") -> tuple[float, Array]:
    """Compute the negative log-likelihood of k-NCA.

    Row i gives each other row j the weight exp(-d(i, j)), where d is the squared distance. It draws
    a subset of k rows, with a probability in proportion to the product of their weights. Its loss
    is -log P(the draw is right), which the recurrence in `knntools.subsets` finds without listing
    the subsets. That takes O(n_samples^2 (k + n_components)) time, and memory for the codes.

    A row whose class has k members or fewer draws one row fewer than that, so a row that is alone
    in its class adds nothing.

    Parameters
    ----------
    codes : array-like of shape (n_samples, n_components)
        The encoded rows.
    y : array-like of shape (n_samples,)
        Their classes.
    k : int
        The number of neighbours drawn. With 1, both objectives are NCA.
    objective : {"all", "majority"}, default="all"
        When a draw is right: if all k rows are of the row's class, or if that class has more of
        them than any other.

    Returns
    -------
    value : float
        The loss, summed over the rows.
    gradient : ndarray of shape (n_samples, n_components)
        Its gradient with respect to the codes.

    References
    ----------
    Tarlow, Swersky, Charlin, Sutskever and Zemel (2013). Stochastic k-neighborhood selection for
    supervised and unsupervised learning.

    Examples
    --------
    >>> z, y = np.random.default_rng(0).normal(size=(8, 2)), np.arange(8) % 2
    >>> value, gradient = knca(z, y, k=3, objective="majority")

    The same in plain Python, by listing the subsets:

    >>> from itertools import combinations
    >>> total = 0
    >>> for i in range(8):
    ...     w = np.exp(-((z - z[i]) ** 2).sum(axis=1))
    ...     draws = np.array(list(combinations(set(range(8)) - {i}, 3)))
    ...     p = w[draws].prod(axis=1)
    ...     right = (y[draws] == y[i]).sum(axis=1) >= 2  # for "all", it would be 3
    ...     total -= np.log(p[right].sum() / p.sum())
    >>> np.allclose(value, total)
    True
    """
    codes = kernels.operand(codes, "codes")
    labels = as_class_numbers(y, len(codes))
    check_integer("k", k, 1)
    check_choice("objective", objective, "all", "majority")
    return knca_unchecked(codes, labels, k, objective)


def knca_unchecked(
    codes: Array,
    labels: Array,
    k: int,
    objective: str,
    sample_weight: Array | None = None,
    groups: Array | None = None,
) -> tuple[float, Array]:
    """The same for class numbers. Each row's loss has its weight. No row draws from its group."""
    device = kernels.active()
    xp, n = device.xp, len(codes)
    # Sort the rows by how many they draw, and then by class. A block of rows must draw alike.
    draws = np.minimum(_fewest_peers(labels, groups), min(k, n))
    order, bounds = sort_by_class(draws * n + labels)
    draws, points = draws[order], xp.ascontiguousarray(codes[order], np.float64)
    factors = device.to_device(np.ones(n) if sample_weight is None else sample_weight[order])
    group_of = None if groups is None else device.to_device(groups[order])

    def block(rows: slice) -> tuple[Array, Array]:
        """The loss of some rows, and its gradient with respect to all the codes."""
        count = int(draws[rows.start])
        # A draw is right if the row's class has `least` votes or more, and more than any other.
        if objective == "majority" and count > 2:
            edges, least = bounds, 2  # a polynomial for each class; one vote cannot win
        else:  # every vote is needed, so the classes on each side of the block can count as one
            first, last = bounds.searchsorted([rows.start + 1, rows.stop])
            edges, least = np.array([0, *bounds[first - 1 : last + 1], n]), count
        own = edges.searchsorted(np.arange(rows.start, rows.stop), "right") - 1
        # The recurrence (kernels/cpu/_subsets.py): a class's e_a sums its draws of a rows.
        log_weights = device.gaussian_log_weights(points, rows)
        if group_of is not None:
            log_weights = xp.where(group_of[:, None] == group_of[rows], -math.inf, log_weights)
        polynomials = device.Polynomials(log_weights, edges, count)
        # Combine the classes: the log weight of all the draws, and that of the right ones.
        log_e = _swap_with_first(polynomials.log_e, own)
        total, total_gradient = device.log_total(log_e)
        right, right_gradient = device.log_wins(log_e, 0, least)
        # Run the recurrence backwards, for the gradient with respect to each log weight.
        slopes = (total_gradient - right_gradient) * factors[rows]
        weights = polynomials.backward(_swap_with_first(slopes, own))
        # The chain rule from there to the codes is in kernels/cpu/_pairs.py.
        value = (xp.maximum(total - right, 0) * factors[rows]).sum()
        return value, device.pair_gradient(points, rows, weights)

    most_classes = len(bounds) if objective == "majority" else min(len(bounds) + 1, 66)
    size = device.queries_per_block(n, int(draws[-1]), most_classes)
    runs = pairwise([*np.flatnonzero(np.diff(draws, prepend=0)), n])
    jobs = [rows for first, last in runs for rows in strips(int(first), int(last), size)]
    value, gradient = 0.0, xp.zeros_like(points)
    for block_value, block_gradient in device.in_order(block, jobs):
        value += float(block_value)
        gradient += block_gradient
    return value, gradient[np.argsort(order)].astype(float_type(codes), copy=False)


def _fewest_peers(labels: Array, groups: Array | None) -> Array:
    """For each row, the fewest others of its class that any row of that class can draw."""
    barred = np.ones(labels.max() + 1, np.intp)  # a row itself, or all that share its group
    if groups is not None:
        (classes, _), sizes = np.unique([labels, groups], axis=1, return_counts=True)
        np.maximum.at(barred, classes, sizes)
    return (np.bincount(labels) - barred)[labels]


def _swap_with_first(table: Array, own: Array) -> Array:
    """A copy of a table (classes, k + 1, rows), with each row's own class and class 0 exchanged."""
    swapped, rows = table.copy(), np.arange(len(own))
    swapped[own, :, rows], swapped[0] = table[0].T, table[own, :, rows].T
    return swapped
