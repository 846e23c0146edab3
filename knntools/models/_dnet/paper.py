"""The fit of the paper (Min, Stanley, Yuan, Bonner and Zhang, 2009).

1. Pretrain the encoder without labels, one RBM for each layer (Section 3).
       The stack: _training/pretraining.py. Eqs. 5 to 8: `ContrastiveDivergence.update` in rbm.py.
2. Split the rows into batches. Give each row k targets, its nearest rows of its own class, and
   m impostors, its nearest rows of every other class (Section 4).
       batch_losses.py
3. Ask that, in code space, each row's impostors be further off than its targets by a margin of 1.
       Eqs. 9 to 11: in plain Python in losses/_triple_hinge.py, and run by kernels/cpu/_hinge.py.
4. Fine-tune the encoder on that loss, by backpropagation and conjugate gradient.
       `Network.backward` in network.py, and `conjugate_gradient` in optimize.py.

Two small steps are ours: the codes are shrunk after step 1, and the weights averaged after step 4.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._prepare.scaling import Scaling
from ..._training.batches import StratifiedBatches
from ..._training.line_search import train_by_conjugate_gradient
from ..._training.pretraining import pretrain
from ..._training.rows import Rows, Stacked
from ..._training.run import Run
from ..._utils.arrays import Array, Matrix, sample_rows
from ...network import Network, backpropagation
from ...optimize import Objective
from .batch_losses import batch_losses
from .settings import Settings

_LINE_SEARCHES = 20  # for each batch in each epoch


class TrainingSet(NamedTuple):
    X: Matrix  # the labelled rows, not yet scaled
    labels: Array  # their class numbers
    train: Array  # the numbers of those to fine-tune on
    unlabeled: Matrix
    scaling: Scaling
    groups: Array | None  # of the labelled rows
    held: Array = np.empty(0, np.intp)  # those of `train` that join late, in held_out.py

    def groups_of(self, rows: Array) -> Array | None:
        return None if self.groups is None else self.groups[rows]

    @property
    def all_rows(self) -> Matrix:
        return Stacked(self.X, self.unlabeled) if self.unlabeled.shape[0] else self.X


def fit(
    run: Run,
    encoder: Network,
    data: TrainingSet,
    settings: Settings,
    warm: bool,
    should_stop: Callable[[], bool],
) -> None:
    """Train the encoder in place. `should_stop()` is asked after each epoch."""
    # Step 1.
    if not warm:
        pretrain_encoder(run, encoder, data, settings)

    # Steps 2 and 3. `loss_at` finds a batch's targets and impostors, and gives their hinge.
    X = data.scaling.training_rows(data.X)
    batches = StratifiedBatches(
        run, data.labels[data.train], settings.batch_size, settings.redraw_batches
    )
    loss_at = batch_losses(run, settings, len(batches))

    def objective_at(step: int) -> Objective:
        rows = data.train[batches[step]]
        batch = X[rows]
        loss = loss_at(step, encoder, batch, data.labels[rows], data.groups_of(rows))
        return backpropagation(encoder, batch, loss)

    # Step 4.
    fine_tune(run, encoder, objective_at, len(batches), settings, should_stop)


def pretrain_encoder(run: Run, encoder: Network, data: TrainingSet, settings: Settings) -> None:
    # Scaled rows are in [0, 1], as binary units need. Rows outside it get Gaussian units.
    parts = [part for part in (data.X, data.unlabeled) if len(part)]
    binary = data.scaling.name is not None or all(0 <= A.min() <= A.max() <= 1 for A in parts)
    rows = data.scaling.training_rows(data.all_rows, (0, 1) if binary else None)
    pretrain(run, encoder, rows, settings.pretrain_epochs, binary)
    if settings.objective == "margin" and settings.epochs:
        _shrink_codes(encoder, rows)


def fine_tune(
    run: Run,
    encoder: Network,
    objective_at: Callable[[int], Objective],
    n_batches: int,
    settings: Settings,
    should_stop: Callable[[], bool],
) -> None:
    """Minimise `objective_at(step)`, the loss of one batch after another."""
    train_by_conjugate_gradient(
        run,
        "fine-tune",
        encoder.parameters,
        objective_at,
        n_batches,
        searches_per_batch=_LINE_SEARCHES,
        max_iter=settings.epochs * n_batches * _LINE_SEARCHES,
        should_stop=should_stop,
        average=n_batches > 1 and not settings.early_stopping,
    )


def _shrink_codes(encoder: Network, X: Rows) -> None:
    """Scale the last layer down, until the codes have a total variance of 1.

    Pretrained codes are so wide that a margin of 1 means nothing. The first line searches would
    shrink them by bending the hidden layers, and undo much of the pretraining.
    """
    spread = math.sqrt(float(encoder.forward(X[sample_rows(len(X))]).var(axis=0).sum()))
    for part in encoder.layers[-1]:
        part /= max(spread, 1)
