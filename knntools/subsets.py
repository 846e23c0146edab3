"""Random subsets of size k, in which heavier entries are more likely.

Given weights w_j >= 0, a subset s of size k has probability prod(w_j, j in s) / e_k. The divisor
e_k, the sum of that product over all the subsets, is the k-th elementary symmetric polynomial.
Taking in the weights one at a time, the k-subset recurrence

    e_a <- e_a + w_j e_(a-1)        for a = k, ..., 1,

finds it in O(nk) steps, where listing the subsets would take n-choose-k. Running that recurrence
backwards gives d log e_k / d log w_j, which is the probability that j is in the subset.

Each function takes log weights of shape (rows, n), treats every row by itself, and computes in
float64. Log weights may span any range, and -inf excludes an entry.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import kernels
from ._utils.arrays import Array, strips
from ._utils.checks import as_labels, as_matrix, check_integer, float_type
from .kernels.rows import gather

__all__ = ["log_partition", "majority_probability", "marginals", "sample"]


def log_partition(log_weights: ArrayLike, k: int) -> Array:
    """Compute log e_k for each row of weights, by the k-subset recurrence.

    e_k, the k-th elementary symmetric polynomial, is the sum over all subsets of size k of the
    product of their weights. The recurrence finds it in O(nk) steps for a row of n entries.

    Parameters
    ----------
    log_weights : array-like of shape (n_rows, n_entries)
        The logs of the weights. They may span any range, and -inf excludes an entry.
    k : int
        The size of a subset.

    Returns
    -------
    ndarray of shape (n_rows,)
        The log of e_k. It is -inf for a row with fewer than k entries above -inf.

    References
    ----------
    Tarlow, Swersky, Charlin, Sutskever and Zemel (2013). Stochastic k-neighborhood selection for
    supervised and unsupervised learning.

    Examples
    --------
    >>> np.exp(log_partition(np.log([[1, 2, 3]]), 2)).round(9)  # 1 * 2 + 1 * 3 + 2 * 3
    array([11.])

    The k-subset recurrence in plain NumPy. e[a] is e_a of the weights so far. A subset of size a
    either leaves out the next weight, or adds it to a subset of size a - 1:

    >>> weights, k = np.array([0.5, 1, 2, 3, 4]), 3
    >>> e = np.append(1.0, np.zeros(k))
    >>> for w in weights:
    ...     e[1:] = e[1:] + w * e[:-1]
    >>> np.allclose(log_partition([np.log(weights)], k), np.log(e[k]))
    True
    """
    log_weights = _checked(log_weights, k, need_subsets=False)
    if k > log_weights.shape[1]:
        return np.full(len(log_weights), -np.inf, dtype=float_type(log_weights))

    def block(weights: Array, shift: Array, _: slice) -> Array:
        return _polynomial(weights, k).log_e[0, k] + k * shift

    return _by_blocks(block, log_weights, k, float_type(log_weights))


def marginals(log_weights: ArrayLike, k: int) -> Array:
    """Compute the probability that each entry is in a random subset of size k.

    A subset's probability is proportional to the product of its weights. The marginals are the
    gradient of `log_partition`, and come from running the k-subset recurrence backwards, in O(nk)
    steps for a row of n entries.

    Parameters
    ----------
    log_weights : array-like of shape (n_rows, n_entries)
        The logs of the weights. They may span any range, and -inf excludes an entry.
    k : int
        The size of a subset. Every row needs at least k entries above -inf.

    Returns
    -------
    ndarray of shape (n_rows, n_entries)
        The probabilities. Each row sums to k.

    References
    ----------
    Tarlow, Swersky, Charlin, Sutskever and Zemel (2013). Stochastic k-neighborhood selection for
    supervised and unsupervised learning.

    Examples
    --------
    >>> (11 * marginals(np.log([[1, 2, 3]]), 2)).round(9)
    array([[5., 8., 9.]])

    The same in plain NumPy, by listing all the subsets:

    >>> from itertools import combinations
    >>> weights, k = np.array([0.5, 1, 2, 3, 4]), 3
    >>> products = {s: weights[list(s)].prod() for s in combinations(range(5), k)}
    >>> containing = np.array([sum(p for s, p in products.items() if j in s) for j in range(5)])
    >>> np.allclose(marginals([np.log(weights)], k), containing / sum(products.values()))
    True
    """
    log_weights = _checked(log_weights, k)

    def block(weights: Array, *_: object) -> Array:
        return partition_and_marginals(weights, k)[1].clip(0, 1)

    return _by_blocks(block, log_weights, k, float_type(log_weights))


def sample(
    log_weights: ArrayLike, k: int, random_state: int | np.random.Generator | None = None
) -> Array:
    """Draw one random subset of size k for each row of weights.

    The draw is exact: a subset's probability is proportional to the product of its weights.

    Parameters
    ----------
    log_weights : array-like of shape (n_rows, n_entries)
        The logs of the weights. They may span any range, and -inf excludes an entry.
    k : int
        The size of a subset. Every row needs at least k entries above -inf.
    random_state : int or numpy.random.Generator, default=None
        The seed. None gives different draws on each call.

    Returns
    -------
    ndarray of int of shape (n_rows, k)
        The indices of the entries that were drawn, in increasing order.

    Examples
    --------
    >>> sample([[0, -np.inf, 0, -900]], 2)  # entry 1 is excluded, and entry 3 is far too light
    array([[0, 2]])
    """
    log_weights = _checked(log_weights, k)
    seed = np.random.default_rng(random_state).integers(2**63)

    def block(weights: Array, _: Array, rows: slice) -> Array:
        uniforms = np.random.default_rng([seed, rows.start]).random(weights.shape)
        return kernels.active().draw_subsets(weights, int(k), uniforms)

    return _by_blocks(block, log_weights, k, np.intp, whole_table=True)


def majority_probability(log_weights: ArrayLike, y: ArrayLike, k: int) -> Array:
    """Compute the probability that each class wins the vote of a random subset of size k.

    A subset's probability is proportional to the product of its weights. A class wins if it has
    more members in the subset than any other class. A row of n entries in c classes takes
    O(nk + c^2 k^3) steps.

    Parameters
    ----------
    log_weights : array-like of shape (n_rows, n_entries)
        The logs of the weights. They may span any range, and -inf excludes an entry.
    y : array-like of shape (n_entries,)
        The class of each entry.
    k : int
        The size of a subset. Every row needs at least k entries above -inf.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
        The probabilities, with the classes in sorted order. No class wins a tie, so a row can sum
        to less than 1.

    References
    ----------
    Tarlow, Swersky, Charlin, Sutskever and Zemel (2013). Stochastic k-neighborhood selection for
    supervised and unsupervised learning.

    Examples
    --------
    >>> (11 * majority_probability(np.log([[1, 2, 3]]), ["a", "b", "b"], 2)).round(9)
    array([[0., 6.]])
    """
    log_weights = _checked(log_weights, k)
    if np.shape(y) != log_weights.shape[1:]:
        raise ValueError(
            f"y needs a label for each of the {log_weights.shape[1]} columns of log_weights, but "
            f"has shape {np.shape(y)}."
        )
    order, bounds = sort_by_class(as_labels(y, log_weights.shape[1]))
    device = kernels.active()

    def block(weights: Array, *_: object) -> Array:
        log_e = device.Polynomials(weights[order], bounds, int(k)).log_e
        wins = device.xp.stack([device.log_wins(log_e, c, 1)[0] for c in range(len(log_e))])
        return device.xp.exp(device.xp.minimum(wins - device.log_total(log_e)[0], 0))

    return _by_blocks(block, log_weights, k, float_type(log_weights), len(bounds) - 1)


def partition_and_marginals(log_weights: Array, k: int) -> tuple[Array, Array]:
    """The forward and reverse pass, for one block on the device: (n, rows), which it overwrites."""
    polynomial = _polynomial(log_weights, k)
    gradient = kernels.active().xp.zeros_like(polynomial.log_e)
    gradient[0, k] = 1
    return polynomial.log_e[0, k], polynomial.backward(gradient)


def sort_by_class(labels: Array) -> tuple[Array, Array]:
    """The order that groups the entries by class, and where each group starts and ends."""
    _, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.argsort(numbers, kind="stable"), np.append(0, sizes.cumsum())


def _polynomial(log_weights: Array, k: int) -> Any:
    return kernels.active().Polynomials(log_weights, np.array([0, len(log_weights)]), int(k))


def _checked(log_weights: ArrayLike, k: int, need_subsets: bool = True) -> Array:
    log_weights = as_matrix(log_weights, "log_weights", minus_infinity=True)
    check_integer("k", k, 1)
    if need_subsets:
        available = np.count_nonzero(log_weights > -np.inf, axis=1)
        for row in np.flatnonzero(available < k)[:1]:
            raise ValueError(
                f"Row {row} of log_weights has {available[row]} entries above -inf, so it has no "
                f"subset of size k={k}."
            )
    return log_weights


def _by_blocks(
    function: Callable[[Array, Array, slice], Array],
    log_weights: Array,
    k: int,
    dtype: type,
    groups: int = 1,
    whole_table: bool = False,
) -> Array:
    """Call `function(weights, shift, rows)` on blocks of rows, and gather what it returns.

    It gets the log weights as the kernels want them: transposed, and less each row's largest.
    """
    device = kernels.active()
    size = device.queries_per_block(log_weights.shape[1], int(k), groups, whole_table)
    parts = strips(0, len(log_weights), size)

    def block(rows: slice) -> Array:
        weights = log_weights[rows].T.astype(np.float64, order="C")
        shift = np.nan_to_num(weights.max(axis=0), neginf=0)
        weights -= shift
        return function(device.to_device(weights), device.to_device(shift), rows).T

    return gather(parts, device.in_order(block, parts), dtype)
