"""The two training loops: contrastive divergence, and descent on any map and loss."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from .. import kernels
from .._boltzmann import Machine, Recipe
from .._penalties import Loss
from .._rows import Rows
from .._utils.arrays import Array
from ..optimize import Minimum, Objective, conjugate_gradient
from ._early_stopping import EarlyStopping
from ._run import Run

Codes = Callable[[], Array]


class Map(Protocol):
    parameters: Array

    def forward(self, X: Array) -> Array: ...
    def backward(self, gradient: Array) -> Array: ...


def train_machine(
    run: Run, stage: str, machine: Machine, X: Rows, epochs: range, recipe: Recipe, codes: Codes
) -> None:
    for step in run.steps(stage, len(epochs), machine.state, epochs.stop):
        epoch = epochs[step]
        with np.errstate(over="ignore", invalid="ignore"):
            error = machine.train_epoch(X, epoch, recipe, run.rng(stage, epoch))
        if not math.isfinite(error) or not float(abs(machine.W).max()) < 1e6:
            raise ValueError(
                f"Training of the RBM diverged in epoch {epoch + 1}. Use scale='auto' or, with "
                "RBM itself, a lower learning_rate."
            )
        run.report(stage, error, codes)


def objective(mapping: Map, X: Array, loss: Loss, weight_decay: float = 0) -> Objective:
    """The loss of the codes of X, as a function of the map's parameters.

    Each row adds weight_decay |parameters|^2 / 2, so that its strength does not depend on n.
    """

    def f(parameters: Array) -> tuple[float, Array]:
        mapping.parameters[...] = parameters
        value, slopes = loss(mapping.forward(X))
        gradient = mapping.backward(slopes)
        if weight_decay:
            value += len(X) * weight_decay * float(parameters @ parameters) / 2
            gradient += len(X) * weight_decay * parameters
        return value, gradient

    return f


class Plan(NamedTuple):
    """Iterations of `minimise` in all, and in each visit to a batch; and the batches in an epoch.

    A batch has converged if a visit to it ends after fewer than `least` iterations.
    """

    total: int
    per_visit: int
    n_batches: int
    minimise: Callable[..., Minimum] = conjugate_gradient
    least: int = 1


def descend(
    run: Run,
    stage: str,
    mapping: Map,
    batch: Callable[[int], Objective],
    plan: Plan,
    codes: Codes,
    watch: EarlyStopping | None = None,
) -> None:
    """Give each batch in turn a few iterations. `batch(visit)` is its objective.

    Ends early after an epoch in which every batch converged, as when the loss reaches zero, or
    when `watch` runs out of patience.
    """

    def report(parameters: Array, value: float) -> bool:
        mapping.parameters[...] = parameters  # the last trial was not always the best
        return run.report(stage, value, codes)

    visits = -(-plan.total // plan.per_visit)
    for visit in run.steps(stage, visits, mapping.parameters, plan.total):
        if run.streak == plan.n_batches or (watch and watch.is_exhausted()):
            break
        searches = min(plan.per_visit, plan.total - visit * plan.per_visit)
        result = plan.minimise(batch(visit), mapping.parameters, searches, callback=report)
        mapping.parameters[...] = result.x
        if not run.iterations(stage):
            report(result.x, result.value)  # a perfect start still gets its line in the history
        run.streak = run.streak + 1 if result.n_iter < plan.least else 0
        if watch and not run.stopped and (visit + 1) % plan.n_batches == 0:
            watch.score(mapping.parameters)


def join(layers: Iterable[tuple[Array, Array]]) -> Array:
    """Weights and biases, as the flat parameters of a `Network` on the device."""
    device = kernels.active()
    return device.xp.concatenate([device.to_device(a).ravel() for layer in layers for a in layer])
