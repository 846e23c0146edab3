"""Permutation importance (Breiman, 2001): how much shuffling a column raises the held-out loss.

The gates are a poor measure, since an encoder that stops early has not yet shut the idle ones.
"""

import numpy as np

from ... import kernels
from ..._training.run import Run
from ..._training.validation import Validation
from ..._utils.arrays import Array, are_classes, blocks, group_by_class
from ...losses._soft_neighbors import query_losses
from .encoder import GatedEncoder
from .scorers import Scored
from .scoring import Rows, Sources, row_losses

_QUERIES, _REFERENCES = 128, 384  # every column costs a distance for each pair of these


def encoder_gains(
    run: Run, encoders: list[GatedEncoder], features: Array, validation: Validation, inputs: Sources
) -> Array:
    """How much each input lowers the encoders' loss."""
    device, targets, sources = kernels.active(), validation.targets, inputs.of_features
    order, sizes = group_by_class(np.arange(len(sources)), sources), np.bincount(sources)
    used, ends = np.flatnonzero(sizes), sizes.cumsum()

    def increases(m: int) -> Array:
        encoder, rng, queries = (
            encoders[m],
            run.rng("importances", m),
            validation.folds[m][:_QUERIES],
        )
        references = rng.permutation(validation.training_rows(m))[:_REFERENCES]
        codes, W = encoder.forward(features[references]), encoder.first_layer()[0]
        sums = device.matmul(features[queries], W)
        # Each query takes the input from another row. Only that input's part of the sums changes.
        changes = (features[rng.choice(references, len(queries))] - features[queries])[:, order]

        def losses(moves: list[Array]) -> Array:
            moved = encoder.codes_from_sums(device.xp.concatenate([sums + each for each in moves]))
            own = np.tile(targets[queries], len(moves))
            found = query_losses(moved, own, codes, targets[references])
            return found.reshape(len(moves), -1).mean(axis=1)

        found, before, W = np.zeros(inputs.n_inputs), losses([0 * sums]), W[order]
        for some in (used[part] for part in blocks(len(used), 1024 // len(queries))):
            parts = map(slice, ends[some] - sizes[some], ends[some])
            found[some] = losses([device.matmul(changes[:, p], W[p]) for p in parts]) - before
        return found

    return sure_gains(np.array(list(device.in_order(increases, range(len(encoders))))))


def scorer_gains(run: Run, scored: Scored, rows: Rows, targets: Array, sources: Sources) -> Array:
    """The same for a scorer."""
    _, scorer, _, fold_of = scored

    def increases(fit: int) -> Array:
        rng = run.rng("scorers' importances", fit)
        held = rng.permutation(np.flatnonzero(fold_of == fit))[:_QUERIES]
        queries, others = rows.take(held), rows.take(rng.integers(len(targets), size=len(held)))
        scores, Y = scorer.scores(queries, slice(fit, fit + 1)), targets[held, None]
        Y = np.arange(scores.shape[1]) == Y if are_classes(targets) else Y
        moved = scores + scorer.changes(fit, queries, others, sources)
        return (row_losses(moved, Y) - row_losses(scores, Y)).mean(axis=1)

    fits = np.unique(fold_of[fold_of >= 0]).tolist()
    return sure_gains(np.array(list(kernels.host().in_order(increases, fits))))


def sure_gains(increases: Array) -> Array:
    """From the increases that several fits found, (fits, inputs)."""
    means = increases.mean(axis=0)
    errors = increases.std(axis=0) / np.sqrt(max(len(increases) - 1, 1))
    # Less two standard errors, or the luck of many idle columns would add up to a large share.
    # But a large gain is not luck just because the fits disagree about its size.
    return np.max([means - 2 * errors, increases.min(axis=0), means / 20], axis=0).clip(0)


def as_shares(gains: Array) -> Array:
    """Equal, if no column helps."""
    return gains / gains.sum() if gains.any() else np.full(len(gains), 1 / len(gains))
