"""The fit of `DNetKNN.improved()`.

1. Start rectified units from random weights. There is no pretraining.
2. Learn how rows vary within their classes, if they are like images or signals.
       tangents.py
3. Vary the rows of each small batch in those ways, and ask that each class collapse to a point.
       losses/_mcml.py, by way of batch_losses.py
4. Ask the same of each row when it is moved in the direction that harms it most.
       adversarial.py. Rows without labels are moved too, and must keep their votes: unlabeled.py.
5. Take one step of Adam on each batch. The rate rises over the first 5% of the steps, and then
   falls in a line to zero, so that the last steps average away the noise of the batches.
       _training/adam.py, with sparse_adam.py for sparse rows

Before it, noisy_labels.py may make the settings more cautious. During it, held_out.py calibrates
the answers. After it, unseen_classes.py may make room for classes that come later. Each step has a
parameter that gives the paper's in its place.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ... import kernels
from ..._training.adam import BatchGradient, adam
from ..._training.batches import StratifiedBatches
from ..._training.run import Run
from ..._utils.arrays import Array, Matrix, sample_rows
from ..._utils.sparse import is_sparse
from ...neighbors._targets import distance_between_classes
from ...network import Network, backpropagation, set_layer
from ...optimize import Objective
from . import paper
from .adversarial import adversarial_backpropagation
from .batch_losses import batch_losses
from .settings import Settings
from .sparse_adam import narrowed, with_first_layer_steps
from .tangents import learn_tangents
from .unlabeled import with_unlabeled

WARM_UP = 0.05


def fit(
    run: Run,
    encoder: Network,
    data: paper.TrainingSet,
    settings: Settings,
    warm: bool,
    should_stop: Callable[[], bool] = lambda: False,
) -> bool:
    """Train the encoder in place, as `paper.fit` does. Returns whether the rows were varied."""
    # Step 1.
    relu, sparse, labels = settings.activation == "relu", is_sparse(data.X), data.labels
    if relu and not warm:
        _start_at_random(encoder, run.rng("weights"), sparse)
    elif not warm:
        paper.pretrain_encoder(run, encoder, data, settings)
    # Rectified units never saturate, so outliers must be clipped.
    limits = data.scaling.tame_limits(data.X) if relu else None
    X = data.scaling.training_rows(data.X, limits)
    all_rows = data.scaling.training_rows(data.all_rows, limits) if settings.moves_unlabeled else X

    # Step 2.
    tangents = None
    if settings.augment and settings.epochs and not sparse:
        tangents = learn_tangents(X, labels, data.train, run.rng("tangents"), data.groups)

    batches = StratifiedBatches(
        run, labels[data.train], settings.batch_size, settings.redraw_batches
    )
    loss_at, n_steps = batch_losses(run, settings, len(batches)), settings.epochs * len(batches)
    full_move, some = float(settings.adversarial), sample_rows(len(labels))
    if full_move:
        full_move *= distance_between_classes(X[some], labels[some])
    # The twin shares the encoder's weights, and holds the activations of the moved rows.
    weights = encoder.parameters
    twins = encoder, Network(encoder.sizes, activation=settings.activation, parameters=weights)

    is_held = np.isin(np.arange(len(labels)), data.held)

    def rows_at(step: int) -> Array:
        rows = data.train[batches[step]]
        is_early = step < settings.held_out_epochs * len(batches)
        return rows[~is_held[rows]] if is_early and not is_held[rows].all() else rows

    def objective_at(step: int) -> Objective:
        # Step 3.
        rows = rows_at(step)
        batch, (network, twin) = narrowed(X[rows], encoder.sizes) if sparse else (X[rows], twins)
        y, groups = labels[rows], data.groups_of(rows)
        loss = loss_at(step, network, batch, y, groups)
        if tangents:
            batch = tangents.vary(batch, run.rng("amounts", step))
        if not full_move:
            return backpropagation(network, batch, loss)

        # Step 4. At full strength from the start, the move can crush narrow codes to a point.
        move = min(1, 2 * (step + 1) / n_steps) * full_move
        labeled = adversarial_backpropagation(network, twin, batch, y, loss, move, groups)
        if not settings.moves_unlabeled:
            return labeled
        rng = run.rng("unlabeled", step)
        drawn = all_rows[rng.integers(len(all_rows), size=len(rows))]
        return with_unlabeled(labeled, twin, drawn, batch, y, move, rng)

    # Step 5.
    if settings.optimizer == "adam":
        sparse_batch = (lambda step: X[rows_at(step)]) if sparse else None
        _fine_tune(run, encoder, objective_at, len(batches), settings, should_stop, sparse_batch)
    else:
        paper.fine_tune(run, encoder, objective_at, len(batches), settings, should_stop)
    return tangents is not None


def _start_at_random(encoder: Network, rng: np.random.Generator, sparse: bool) -> None:
    """Each ReLU layer keeps the spread of its input (He et al., 2015), but codes start small."""
    for i, shape in enumerate(pairwise(encoder.sizes)):
        inputs = 50 if sparse and i == 0 else shape[0]  # a sparse row has a length of about 1
        set_layer(encoder, i, rng.standard_normal(shape, np.float32) * math.sqrt(2 / inputs))
    encoder.layers[-1][0][...] *= 0.1


def _fine_tune(
    run: Run,
    encoder: Network,
    objective_at: Callable[[int], Objective],
    n_batches: int,
    settings: Settings,
    should_stop: Callable[[], bool],
    sparse_batch: Callable[[int], Matrix] | None,
) -> None:
    """As `paper.fine_tune`, but by Adam. `sparse_batch(step)` gives any sparse rows."""
    top, decay, n_steps = settings.learning_rate, settings.weight_decay, settings.epochs * n_batches
    if top * decay >= 1:
        raise ValueError(
            f"learning_rate x weight_decay must be below 1, not {top * decay:g}, or each step "
            "would wipe out the weights."
        )

    def rate_at(step: int) -> float:
        return top * min(1, (step + 1) / n_steps / WARM_UP, (1 - step / n_steps) / (1 - WARM_UP))

    def dense_gradient_at(step: int, x: Array) -> tuple[float, Array]:
        encoder.parameters[...] = x  # making the objective may already use them
        return objective_at(step)(x)

    gradient_at: BatchGradient = dense_gradient_at
    weights = encoder.parameters  # that Adam moves
    if sparse_batch:
        gradient_at = with_first_layer_steps(run, encoder, sparse_batch, objective_at, rate_at)
        weights = weights[encoder.layers[0][0].size :]

    state = run.keep("adam", kernels.active().xp.zeros((3, len(weights)), weights.dtype))
    for epoch in run.steps("fine-tune", settings.epochs, encoder.parameters):
        state[0], steps = weights, range(epoch * n_batches, (epoch + 1) * n_batches)
        loss = sum(adam(state, gradient_at, steps, rate_at, decay))
        weights[...] = state[0]
        if not run.report("fine-tune", loss) and should_stop():
            run.finish_stage()
