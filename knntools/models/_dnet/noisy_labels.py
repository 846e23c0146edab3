"""Notice noisy labels, which a deep encoder would memorise.

Its training loss cannot tell: that falls to zero either way. So two encoders have a short trial on
a sample. One is the usual one. The cautious one is small and has strong weight decay, so it cannot
memorise. The labels count as noisy if, on held-out rows, its soft vote leaves much unexplained and
yet is the better of the two.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ... import kernels
from ..._decisions.soft_vote import calibrate_on_held_out
from ..._training.adam import dense_steps, train_by_adam
from ..._training.batches import StratifiedBatches
from ..._training.deep import start_at_random
from ..._training.early_stopping import hold_out
from ..._training.rows import Rows
from ..._training.run import Run
from ..._utils.arrays import Array, sample_rows
from ...losses import mcml
from ...network import Network, zero_parameters
from .fine_tuning import batch_objectives

CAUTIOUS_LAYERS = (128,)
CAUTIOUS_MOVE = 0.5  # of the adversarial one, which in full can drown a weak signal
_TRIAL_ROWS = 3000
_MARGIN = 0.02  # of log loss. In a near tie, depth wins once it has trained for longer.
_STEPS, _BATCH_SIZE, _RATE = 400, 256, 0.002


def rate_and_decay(
    rate: float | str, decay: float | str, n_steps: int, noisy: bool
) -> tuple[float, float]:
    """Adam's settings, with numbers in place of "auto"."""
    rate = _RATE if isinstance(rate, str) else rate
    if isinstance(decay, str):
        decay = cautious_decay(n_steps, rate) if noisy else 1
    return rate, decay


def cautious_decay(n_steps: int, rate: float) -> float:
    """The weight decay that shrinks the weights by the same total, however long the training."""
    return 10 / (max(n_steps, _STEPS) * rate)


def labels_are_noisy(
    run: Run,
    scaled_rows: Callable[[Array], Rows],
    labels: Array,
    train: Array,
    sizes: tuple[int, ...],
    adversarial: float,
) -> bool:
    """Make the trial on a sample of the rows in `train`. `sizes` are the usual encoder's."""
    verdict = run.keep("noisy", kernels.active().xp.zeros(1))
    if not run.history:  # or else a checkpoint has the verdict
        rows = train[sample_rows(len(train), _TRIAL_ROWS)]
        X, y = scaled_rows(rows)[:], labels[rows]
        verdict[0] = _cautious_wins(run.seed, X, y, sizes, adversarial)
    return bool(verdict[0])


def _cautious_wins(
    seed: int, X: Array, y: Array, sizes: tuple[int, ...], adversarial: float
) -> bool:
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2 or len(labels) < max(500, 50 * len(classes)):  # too few to tell
        return False
    held = hold_out(labels, 0.25, np.random.default_rng(seed))
    log_loss = partial(_held_out_log_loss, seed, X, labels, held)
    small = sizes[0], *CAUTIOUS_LAYERS, sizes[-1]
    cautious = log_loss(small, cautious_decay(_STEPS, _RATE), CAUTIOUS_MOVE * adversarial)
    # A sample favours the small encoder even on clean data, but there it explains nearly all.
    shares = np.bincount(labels) / len(labels)
    is_unsure = cautious > -(shares @ np.log(shares)) / 3
    return bool(is_unsure and cautious + _MARGIN < log_loss(sizes, 1, adversarial))


def _held_out_log_loss(
    seed: int,
    X: Array,
    labels: Array,
    held: Array,
    sizes: tuple[int, ...],
    decay: float,
    adversarial: float,
) -> float:
    """Train an encoder of those sizes on the rows that are not `held`, and score it on the rest."""
    run, W, train = Run(seed, False, None, None), zero_parameters(sizes), np.flatnonzero(~held)
    encoder = partial(Network, sizes, activation="relu", parameters=W)
    start_at_random(encoder(), run.rng("weights"))
    batches = StratifiedBatches(run, labels[train], _BATCH_SIZE, redraw=True)
    epochs = _STEPS // len(batches)
    objective = batch_objectives(
        run,
        encoder,
        X,
        labels,
        lambda step: train[batches[step]],
        _STEPS,
        lambda _encoder, _batch, y, _rng: partial(mcml, y=y),
        adversarial,
    )
    train_by_adam(
        run, "trial", W, dense_steps(run, W, objective), len(batches), epochs, _RATE, decay
    )
    codes = kernels.active().to_host(encoder().forward(X))
    return calibrate_on_held_out(codes, labels, held).log_loss
