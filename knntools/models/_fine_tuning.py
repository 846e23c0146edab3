"""DNet-kNN's second stage: from its parameters to a loss for each batch, and an optimiser."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from .. import _penalties, kernels
from .._adam import WARM_UP, Adam
from .._penalties import Loss
from .._rows import Rows
from .._utils.arrays import Array, sample_rows
from ..losses import knca, mcml, triple_hinge
from ..neighbors import targets_and_impostors
from ..network import Network
from ..optimize import Objective
from ._early_stopping import EarlyStopping, held_out_accuracy, hold_out
from ._run import Run
from ._supervised import dealer
from ._training import Codes, Plan, descend, objective

if TYPE_CHECKING:
    from ._dnet import DNetKNN

_STAGE = "fine-tune"
_LINE_SEARCHES = 20  # for each batch in each epoch
_MAX_IMPOSTORS = 500  # for each row, however many classes there are


def fine_tune(model: "DNetKNN", run: Run, X: Rows, labels: Array, codes: Codes, warm: bool) -> None:
    """Move the model's parameters, which are on the device, in place."""
    network, held, watch = model._network(), np.zeros(len(labels), bool), None
    if model.early_stopping:
        held = hold_out(labels, model.validation_fraction, run.rng("validation"))
    train = np.flatnonzero(~held)
    deal = dealer(run, labels[train], model.batch_size, model.redraw_batches)
    n_batches = -(-len(train) // model.batch_size)
    epochs = _epochs(model, n_batches)
    batch = _objectives(model, network, X, labels, lambda v: train[deal(v)], n_batches, epochs)

    if model.early_stopping:
        watch = EarlyStopping(
            run,
            network.parameters,
            lambda: held_out_accuracy(codes(), labels, held, model.n_neighbors),
            model.n_iter_no_change,
            grace=math.ceil(WARM_UP * epochs) if model.optimizer == "adam" else 0,
        )
        if warm and not run.scores:  # the weights that it came with may prove the best
            watch.score(network.parameters)

    if model.optimizer == "cg":
        plan = Plan(epochs * n_batches * _LINE_SEARCHES, _LINE_SEARCHES, n_batches)
    else:
        rate = 0.002 if isinstance(model.learning_rate, str) else model.learning_rate
        rates = rate, model.weight_decay
        adam = Adam(network.parameters, *rates, n_batches, epochs, run.iterations(_STAGE))
        run.keep("adam", adam.state)
        batch, plan = partial(_each_in_turn, batch, n_batches), Plan(epochs, 1, 1, adam)
    descend(run, _STAGE, network, batch, plan, codes, watch)
    if watch and run.scores and not run.stopped:
        network.parameters[...] = watch.best


def _epochs(model: "DNetKNN", n_batches: int) -> int:
    if not isinstance(model.epochs, str):
        return model.epochs
    if model.optimizer == "cg":
        return max(5, 12 // n_batches)
    return math.ceil(min(max(150 * n_batches, 400), 15_000) / n_batches)


def _objectives(
    model: "DNetKNN",
    network: Network,
    X: Rows,
    labels: Array,
    rows_of: Callable[[int], Array],
    n_batches: int,
    epochs: int,
) -> Callable[[int], Objective]:
    """The objective of each visit to a batch."""
    device, twin, step = kernels.active(), model._network(), 0.0
    if model.adversarial:
        some = sample_rows(len(labels))
        gap = _penalties.distance_between_classes(device.to_host(X[some]), labels[some])
        step = float(model.adversarial) * gap

    def new_loss(inputs: Array, y: Array) -> Loss:
        loss: Loss
        if model.objective == "margin":
            space = network.forward(inputs) if model.mining == "code" else inputs
            k, m = model.n_neighbors, model.n_impostors
            lists = targets_and_impostors(space, y, k, m, max_impostors=_MAX_IMPOSTORS)
            targets, impostors = map(device.to_device, lists)
            loss = partial(triple_hinge, targets=targets, impostors=impostors)
        elif model.objective == "mcml":
            loss = partial(mcml, y=y)
        else:
            loss = partial(_knca_until_certain, y=y, k=model.n_neighbors, objective=model.objective)
        if model.tsne_weight:
            loss = _penalties.with_tsne(loss, inputs, y, model.tsne_weight)
        return loss

    @lru_cache(maxsize=8)
    def lasting_loss(number: int) -> Loss:
        return new_loss(X[rows_of(number)], labels[rows_of(number)])

    def batch(visit: int) -> Objective:
        rows = rows_of(visit)
        inputs, y = X[rows], labels[rows]
        lasts = model.mining == "input" and not model.redraw_batches
        loss = lasting_loss(visit % n_batches) if lasts else new_loss(inputs, y)
        if step:
            # At full strength from the start, it can crush narrow codes to a point.
            share = min(1, 2 * (visit + 1) / (epochs * n_batches))
            return _penalties.with_adversary(network, twin, inputs, y, loss, share * step)
        return objective(network, inputs, loss)

    return batch


def _each_in_turn(batch: Callable[[int], Objective], n_batches: int, epoch: int) -> Objective:
    """For Adam: an objective that moves on to the epoch's next batch at each call."""
    visits = count(epoch * n_batches)
    return lambda parameters: batch(next(visits))(parameters)


def _knca_until_certain(codes: Array, y: Array, k: int, objective: str) -> tuple[float, Array]:
    """This loss only tends to zero. Once it is as good as zero, a zero gradient ends the fit."""
    value, gradient = knca(codes, y, k, objective)
    if value <= 1e-9 * len(codes):
        gradient[...] = 0
    return value, gradient
