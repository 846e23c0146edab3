"""LMNN's loss, exact at every call, without searching all the pairs at every call.

Only an impostor inside a row's perimeter (its furthest target, plus the margin) adds to the loss.
So list the impostors within a somewhat wider radius. By the triangle inequality, the list stays
complete for as long as no perimeter has grown, and no codes have moved, by enough to use up that
room. Late in a fit, that is many calls.
"""

from collections.abc import Iterator

import numpy as np

from . import kernels
from ._search import pairs_within
from ._utils.arrays import Array

_ROOM = 1.15  # the radius of the search, in perimeters
_MAX_PAIRS = 2**23  # in memory at once. Any more are found again at each call, a part at a time.


class MarginLoss:
    """`losses.lmnn` for one set of labels and targets, as a function of the codes."""

    def __init__(self, labels: Array, targets: Array, push_weight: float) -> None:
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
        for pairs in pairs_within(codes, radii, self._labels):
            if sum(len(i) for i, _ in found) > _MAX_PAIRS:
                yield _by_row(found, len(codes))
                found, whole = [], False
            found.append(pairs)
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
