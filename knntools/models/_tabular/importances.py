"""Permutation importance (Breiman, 2001): how much shuffling a column raises the held-out loss.

The gates are a poor measure, since a member that stops early has not yet shut the idle ones.
"""

import numpy as np

from ... import kernels
from ..._training.run import Run
from ..._utils.arrays import Array
from ...losses._soft_neighbors import query_loss
from .encoder import GatedEncoder

_QUERIES, _REFERENCES = 256, 512  # every column costs a distance for each pair of these


def permutation_importances(
    run: Run,
    members: list[GatedEncoder],
    features: Array,
    targets: Array,
    folds: list[Array],
    n_columns: int,
) -> Array:
    def of_member(m: int) -> dict[int, float]:
        return _loss_increases(members[m], features, targets, folds[m], run.rng("importances", m))

    return as_shares(list(kernels.active().in_order(of_member, range(len(members)))), n_columns)


def _loss_increases(
    encoder: GatedEncoder, features: Array, targets: Array, held: Array, rng: np.random.Generator
) -> dict[int, float]:
    """The increase for one member, for each input column. `held` is in random order."""
    device, queries = kernels.active(), held[:_QUERIES]
    references = rng.permutation(np.setdiff1d(np.arange(len(targets)), held))[:_REFERENCES]
    codes, (W, b) = encoder.forward(features[references]), encoder.first_layer()
    sums = device.matmul(features[queries], W) + b
    # Each query takes the column from another row. Only that column's part of the sums changes.
    changes = features[rng.choice(references, len(queries))] - features[queries]

    def loss(sums: Array) -> float:
        moved = encoder.codes_from_sums(sums)
        return query_loss(moved, targets[queries], codes, targets[references])

    before, increases = loss(sums), {}
    for column in np.unique(encoder.sources):
        own = np.flatnonzero(encoder.sources == column)
        increases[int(column)] = loss(sums + device.matmul(changes[:, own], W[own])) - before
    return increases


def as_shares(members: list[dict[int, float]], n_columns: int) -> Array:
    """Shares that sum to 1, from each member's increases. Equal, if no column helps."""
    increases = np.array([[member.get(j, 0.0) for j in range(n_columns)] for member in members])
    means = increases.mean(axis=0)
    errors = increases.std(axis=0) / np.sqrt(max(len(members) - 1, 1))
    # Less two standard errors, or the luck of many idle columns would add up to a large share.
    # But a large gain is not luck just because the members disagree about its size.
    gains = np.max([means - 2 * errors, increases.min(axis=0), means / 20], axis=0).clip(0)
    return gains / gains.sum() if gains.any() else np.full(n_columns, 1 / n_columns)
