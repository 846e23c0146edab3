"""LMNN's loss: pull the targets in, and push the rows of other classes out beyond them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._utils.arrays import Array
from .._utils.checks import as_class_numbers, check_share, float_type
from ..neighbors._index import FixedIndex
from ._triple_hinge import as_indices

_ROOM = 1.15  # the radius of the search, in perimeters
_MAX_PAIRS = 2**23  # in memory at once. Any more are found again at each call, a part at a time.


def lmnn(
    codes: ArrayLike, y: ArrayLike, targets: ArrayLike, push_weight: float = 0.5
) -> tuple[float, Array]:
    """Compute the loss of LMNN: (1 - push_weight) pull + push_weight push.

    The pull is the sum of the squared distances from each row to its targets. The push is
    `triple_hinge`, with every row of another class as an impostor. Finding the impostors that
    count takes O(n_samples^2 n_components) time, in blocks of bounded size.

    Parameters
    ----------
    codes : array-like of shape (n_samples, n_components)
        The encoded rows.
    y : array-like of shape (n_samples,)
        Their classes.
    targets : array-like of int, of shape (n_samples, k)
        The rows that each row should be near, with -1 for none.
    push_weight : float, default=0.5
        The share of the loss that goes to the push: above 0, and at most 1.

    Returns
    -------
    value : float
        The loss, summed over the rows.
    gradient : ndarray of shape (n_samples, n_components)
        Its gradient with respect to the codes.

    References
    ----------
    Weinberger and Saul (2009). Distance metric learning for large margin nearest neighbor
    classification.

    Examples
    --------
    >>> z, y = np.random.default_rng(0).normal(size=(12, 2)), np.arange(12) % 3
    >>> targets = (np.arange(12)[:, None] + 3) % 12
    >>> value, gradient = lmnn(z, y, targets)

    The same in plain NumPy:

    >>> d = ((z[:, None] - z) ** 2).sum(axis=2)
    >>> pull = np.take_along_axis(d, targets, axis=1)
    >>> push = np.maximum(1 + pull - d, 0)[y[:, None] != y]
    >>> np.allclose(value, 0.5 * pull.sum() + 0.5 * push.sum())
    True
    """
    codes = kernels.operand(codes, "codes")
    labels = as_class_numbers(y, len(codes))
    check_share("push_weight", push_weight)
    loss = LMNNLoss(labels, as_indices(targets, "targets", len(codes)), push_weight)
    return loss(codes.astype(float_type(codes), copy=False))


class LMNNLoss:
    """`lmnn` for fixed labels and targets. It is exact, but seldom has to search all the pairs.

    Only an impostor inside a row's perimeter (its furthest target, plus the margin) adds to the
    loss. So this lists the impostors within a somewhat wider radius. By the triangle inequality,
    the list stays complete until the codes have moved, or a perimeter has grown, by enough to use
    up that room. Late in a fit, that takes many calls.
    """

    def __init__(
        self, labels: Array, targets: Array, push_weight: float, groups: Array | None = None
    ) -> None:
        self._groups = None if groups is None else kernels.active().to_device(groups)
        self._labels, self._push_weight = labels, push_weight
        self._targets = kernels.active().to_device(targets)
        self._kept: tuple[Array, Array, tuple[Array, Array]] | None = None

    def __call__(self, codes: Array) -> tuple[float, Array]:
        device = kernels.active()
        value, gradient = 0.0, device.xp.zeros_like(codes)
        pull = (1 - self._push_weight) / self._push_weight
        for impostors, starts in self._impostors(codes):
            part, part_gradient = device.triple_hinge(codes, self._targets, impostors, starts, pull)
            value, pull = value + part, 0.0
            gradient += part_gradient
        gradient *= self._push_weight
        return self._push_weight * value, gradient

    def _impostors(self, codes: Array) -> Iterator[tuple[Array, Array]]:
        xp = kernels.active().xp
        codes = codes.astype(np.float64)
        distances = xp.hstack([xp.zeros((len(codes), 1)), target_distances(codes, self._targets)])
        perimeters = xp.sqrt(1 + distances.max(axis=1))
        if self._kept is not None:
            old_codes, radii, lists = self._kept
            moves = xp.linalg.norm(codes - old_codes, axis=1)
            if (perimeters + moves + moves.max() < radii).all():
                yield lists
                return

        self._kept, radii, whole = None, _ROOM * perimeters, True
        found: list[tuple[Array, Array]] = []
        for i, j in FixedIndex(codes).pairs_within(radii, self._labels):
            if self._groups is not None:  # a row of its own group is no evidence against a row
                apart = self._groups[i] != self._groups[j]
                i, j = i[apart], j[apart]
            if sum(len(rows) for rows, _ in found) > _MAX_PAIRS:
                yield _by_row(found, len(codes))
                found, whole = [], False
            found.append((i, j))
        lists = _by_row(found, len(codes))
        if whole:
            self._kept = codes, radii, lists
        yield lists


def _by_row(pairs: list[tuple[Array, Array]], n: int) -> tuple[Array, Array]:
    """Pairs (row, impostor), as the hinge wants them: the impostors, and where each row's start."""
    xp = kernels.active().xp
    keys = xp.sort(xp.concatenate([i * n + j for i, j in pairs]))
    return keys % n, xp.searchsorted(keys, xp.arange(n + 1) * n)


def target_distances(codes: Array, targets: Array) -> Array:
    """Squared, in the shape of `targets`, and 0 where there is none."""
    xp = kernels.active().xp
    distances = xp.zeros(targets.shape)
    for t in range(targets.shape[1]):
        differences = codes - codes[targets[:, t]]
        distances[:, t] = xp.einsum("ij,ij->i", differences, differences)
    return xp.where(targets >= 0, distances, 0)
