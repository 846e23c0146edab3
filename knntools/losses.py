"""Losses. Each is a pure function from codes to (value, gradient with respect to the codes).

Values are sums over the rows, not means. Gradients have the shape and float type of the codes.
"""

from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _maps, kernels
from ._collapse import mcml_between
from ._margin import MarginLoss
from ._utils.arrays import Array, strips
from ._utils.checks import (
    as_labels,
    as_matrix,
    check_choice,
    check_integer,
    check_share,
    float_type,
)
from .subsets import _sort_by_class

__all__ = ["cross_entropy", "knca", "ktsne", "lmnn", "mcml", "triple_hinge"]


def triple_hinge(codes: ArrayLike, targets: ArrayLike, impostors: ArrayLike) -> tuple[float, Array]:
    """The large-margin loss of DNet-kNN (Min et al., 2009, Eq. 10).

    With d the squared distance between codes, it is the sum of

        max(0, 1 + d(i, l) - d(i, j))

    over every row i, each of its targets l and each of its impostors j. `codes` is (n, d);
    `targets` (n, k) and `impostors` (n, m) hold row indices, with -1 for none. Takes
    O(n (k + m) d) time, since a row's km triples share k + m distances.

    >>> triple_hinge([[0.0], [2.0], [1.0]], [[1], [-1], [-1]], [[2], [-1], [-1]])
    (4.0, array([[-2.],
           [ 4.],
           [-2.]]))
    """
    device, codes = kernels.active(), kernels.operand(codes, "codes")
    targets = _as_indices(targets, "targets", len(codes))
    impostors = _as_indices(impostors, "impostors", len(codes))
    starts = device.xp.arange(len(codes) + 1) * impostors.shape[1]
    codes = codes.astype(float_type(codes), copy=False)
    return device.triple_hinge(codes, targets, impostors.ravel(), starts, 0.0)


def lmnn(
    codes: ArrayLike, y: ArrayLike, targets: ArrayLike, push_weight: float = 0.5
) -> tuple[float, Array]:
    """The loss of LMNN (Weinberger and Saul, 2009): (1 - push_weight) pull + push_weight push.

    The pull is the sum of d(i, l) over every row i and each of its targets l. The push is
    `triple_hinge`, with every row of another class as an impostor. Takes O(n^2 d) time to find
    the impostors that count, in blocks of bounded size.

    >>> lmnn([[0.0], [2.0], [1.0]], ["a", "a", "b"], [[1], [-1], [-1]])[0]  # (4 + 4) / 2
    4.0
    """
    codes = kernels.operand(codes, "codes")
    labels = np.unique(as_labels(y, len(codes)), return_inverse=True)[1]
    check_share("push_weight", push_weight)
    loss = MarginLoss(labels, _as_indices(targets, "targets", len(codes)), push_weight)
    return loss(codes.astype(float_type(codes), copy=False))


def knca(codes: ArrayLike, y: ArrayLike, k: int, objective: str = "all") -> tuple[float, Array]:
    """The negative log-likelihood of k-NCA (Tarlow, Swersky, Charlin, Sutskever and Zemel, 2013).

    Each row i draws k other rows, as in `knntools.subsets`, with weights exp(-d(i, j)) for the
    squared distance d. Its loss is -log P(the draw is right). Under "all", a draw is right if all
    k are of i's class; under "majority", if i's class has more of them than any other class.
    With k = 1, both are NCA. A row whose class has k members or fewer draws that number less
    one, so a row that is alone in its class adds nothing. Takes O(n^2 (k + d)) time for codes
    (n, d), and O(nd) memory.

    >>> value, gradient = knca([[0.0], [0.0], [0.0]], ["a", "a", "b"], 1)
    >>> round(value, 4)  # each "a" has an even chance: 2 log 2
    1.3863
    """
    codes = kernels.operand(codes, "codes")
    order, bounds = _sort_by_class(as_labels(y, len(codes)))
    check_integer("k", k, 1)
    check_choice("objective", objective, "all", "majority")
    device = kernels.active()
    xp, n = device.xp, len(codes)
    points = xp.ascontiguousarray(codes[order], np.float64)

    def block(job: tuple[int, slice]) -> tuple[Array, Array]:
        c, rows = job
        draws = int(min(k, bounds[c + 1] - bounds[c] - 1))
        if objective == "majority" and draws > 2:
            groups, own, least = bounds, c, 2
        else:  # every vote is needed, so there is no call to tell the other classes apart
            groups, own, least = np.array([0, bounds[c], bounds[c + 1], n]), 1, draws
        polynomials = device.Polynomials(device.gaussian_log_weights(points, rows), groups, draws)
        total, total_gradient = device.log_total(polynomials.log_e)
        right, right_gradient = device.log_wins(polynomials.log_e, own, least)
        weights = polynomials.backward(total_gradient - right_gradient)
        return xp.maximum(total - right, 0).sum(), device.pair_gradient(points, rows, weights)

    most_draws = int(min(k, np.diff(bounds).max()))
    size = device.queries_per_block(n, most_draws, len(bounds) if objective == "majority" else 3)
    jobs = [
        (c, rows)
        for c, (first, last) in enumerate(pairwise(bounds))
        for rows in strips(first, last, size)
        if last - first > 1
    ]
    value, gradient = 0.0, xp.zeros_like(points)
    for block_value, block_gradient in device.in_order(block, jobs):
        value += float(block_value)
        gradient += block_gradient
    return value, gradient[np.argsort(order)].astype(float_type(codes), copy=False)


def mcml(codes: ArrayLike, y: ArrayLike) -> tuple[float, Array]:
    """The loss that collapses each class to a point (Globerson and Roweis, 2005).

    Each row picks another with weights exp(-d(i, j)), as in NCA. Its loss is the KL divergence
    from an even pick among the rest of its class, and nothing if it is alone there. Takes
    O(n^2 d) time, and O(nd) memory.

    >>> round(mcml([[0.0], [0.0], [0.0]], ["a", "a", "b"])[0], 4)  # 2 log 2, as for `knca`
    1.3863
    """
    codes = kernels.operand(codes, "codes")
    labels = np.unique(as_labels(y, len(codes)), return_inverse=True)[1]
    codes = codes.astype(float_type(codes), copy=False)
    value, as_queries, as_neighbours = mcml_between(codes, codes, labels)
    return value, as_queries + as_neighbours


def ktsne(codes: ArrayLike, P: Any, k: int) -> tuple[float, Array]:
    """kt-SNE's cross-entropy between the k-subsets of the data and those of the map.

    With w_ij = 1 / (1 + d(i, j)), it is the sum over rows i of log e_k(w_i) - sum_j P_ij log w_ij.
    P (n, n), dense or sparse, holds the data's marginals, as from `affinities.data_marginals`: its
    rows sum to k, and its diagonal is zero. Takes O(n^2 (k + d)) time, and O(nd) memory.

    >>> value, gradient = ktsne(np.zeros((3, 2)), (1 - np.eye(3)) / 2, 1)
    >>> round(value, 4)  # each row has an even choice of two: 3 log 2
    2.0794
    """
    codes, sparse = kernels.operand(codes, "codes"), kernels.import_slow("scipy.sparse")
    check_integer("k", k, 1)
    if k >= len(codes):
        raise ValueError(f"k={k} must be less than the {len(codes)} codes.")
    P = sparse.csr_array(P if sparse.issparse(P) else as_matrix(P, "P"), dtype=float, copy=True)
    P.sum_duplicates()
    P.eliminate_zeros()
    if P.shape != (len(codes),) * 2:
        raise ValueError(f"P must have shape {(len(codes),) * 2}, not {P.shape}.")
    if P.diagonal().any() or not np.all((P.data > 0) & np.isfinite(P.data)):
        raise ValueError("P must be finite and not negative, with zeros on its diagonal.")
    value, gradient = _maps.exact_loss(P, int(k))(codes, 1)
    return value, gradient.astype(float_type(codes), copy=False)


def cross_entropy(logits: ArrayLike, X: ArrayLike) -> tuple[float, Array]:
    """The autoencoder's loss: how badly p = logistic(logits) reconstructs X, which lies in [0, 1].

    It is the sum of -x log p - (1 - x) log(1 - p) over all the cells.

    >>> value, gradient = cross_entropy([[0.0, 0.0]], [[1.0, 0.0]])
    >>> round(value, 4), gradient
    (1.3863, array([[-0.5,  0.5]]))
    """
    device = kernels.active()
    xp = device.xp
    logits, X = kernels.operand(logits, "logits"), kernels.operand(X)
    if logits.shape != X.shape:
        raise ValueError(f"logits has shape {logits.shape}, but X has shape {X.shape}.")
    z: Array = logits.astype(float_type(logits), order="C")
    # The same as log(1 + e^z) - xz, but it cannot overflow.
    value = (xp.log1p(xp.exp(-xp.abs(z))) + xp.maximum(z, 0) - X * z).sum(dtype=np.float64)
    device.activate(z, xp.zeros(z.shape[1], dtype=z.dtype), True)
    z -= X
    return float(value), z


def _as_indices(indices: ArrayLike, name: str, n: int) -> Array:
    """Kernels do not check bounds, so this does."""
    device = kernels.active()
    if device.holds(indices):  # then they came from this package
        return cast(Array, indices)
    indices = np.asarray(indices)
    if indices.ndim != 2 or len(indices) != n or (indices.size and indices.dtype.kind not in "iu"):
        raise ValueError(
            f"{name} must be a 2-D array of integers with a row for each of the {n} codes, but is "
            f"{indices.dtype} of shape {indices.shape}."
        )
    if indices.size and not -1 <= indices.min() <= indices.max() < n:
        raise ValueError(
            f"{name} must hold row indices from 0 to {n - 1}, or -1 for none, but runs from "
            f"{indices.min()} to {indices.max()}."
        )
    return device.to_device(indices, np.intp)
