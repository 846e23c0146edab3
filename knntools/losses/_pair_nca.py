"""NCA's loss (Goldberger et al., 2004), where each row has one known partner among a few rivals.

With d_j the squared distance from a row to the j-th on its list, and the partner first,

    loss = -log softmax(-d)_0,    dloss / dd_j = [j = 0] - softmax(-d)_j.

With one rival it is the logistic loss of a triplet (van der Maaten and Weinberger, 2012).
"""

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import Array, blocks
from .._utils.checks import as_matrix


def pair_nca(codes: ArrayLike, lists: ArrayLike) -> tuple[float, Array]:
    """Score how likely each row is to pick its partner, and not one of its rivals.

    Parameters
    ----------
    codes : array-like of shape (n_samples, n_components)
        The code of each row.
    lists : array-like of int, of shape (n_lists, 2 + n_rivals)
        Row numbers: a row, its partner, and then rivals, which should be further from it.

    Returns
    -------
    value : float
        Minus the log probability of the partner, summed over the lists.
    gradient : ndarray of shape (n_samples, n_components)
        With respect to the codes.

    Examples
    --------
    >>> value, gradient = pair_nca([[0], [1], [-1]], [[0, 1, 2]])
    >>> round(value, 3), gradient.ravel().tolist()
    (0.693, [-2.0, 1.0, 1.0])
    """
    codes, lists = as_matrix(codes, "codes").astype(np.float64), as_matrix(lists, "lists")
    are_rows = lists.dtype.kind in "iu" and 0 <= lists.min() <= lists.max() < len(codes)
    if not are_rows or lists.shape[1] < 3:
        raise ValueError(f"lists must have 3 columns or more, of row numbers below {len(codes)}.")
    losses, slopes = picking_losses(squared_distances(codes, lists))
    return float(losses.sum()), code_gradient(codes, lists, slopes)


def squared_distances(codes: Array, lists: Array) -> Array:
    """From the first row of each list to the others."""
    squared = np.empty((len(lists), lists.shape[1] - 1))
    for part in blocks(len(lists), 2**16 // (lists.shape[1] * codes.shape[1] + 1)):
        differences = codes[lists[part, 1:]]
        differences -= codes[lists[part, :1]]
        squared[part] = np.einsum("ijk,ijk->ij", differences, differences)
    return squared


def picking_losses(squared: Array) -> tuple[Array, Array]:
    """Each list's loss, and its slopes in the squared distances. A rival at infinity is absent."""
    least = squared.min(axis=1, keepdims=True)
    weights = np.exp(least - squared)
    totals = weights.sum(axis=1, keepdims=True)
    slopes = -weights / totals
    slopes[:, 0] += 1
    return (squared[:, :1] - least + np.log(totals))[:, 0], slopes


def code_gradient(codes: Array, lists: Array, slopes: Array) -> Array:
    """Each squared distance pulls on both its rows, by twice its slope times their difference."""
    from scipy.sparse import coo_array

    ends = lists[:, 0].repeat(slopes.shape[1]), lists[:, 1:].ravel()
    pulls = coo_array((slopes.ravel(), ends), shape=(len(codes),) * 2)
    totals = sum(np.bincount(end, slopes.ravel(), len(codes)) for end in ends)
    return 2 * (np.reshape(totals, (-1, 1)) * codes - pulls @ codes - pulls.T @ codes)
