"""The two training loops: contrastive divergence, and conjugate gradient on any map and loss."""

import math
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from .._arrays import Array
from .._boltzmann import Machine, Recipe
from ..optimize import Objective, conjugate_gradient
from ._run import Run

Loss = Callable[[Array], tuple[float, Array]]
Codes = Callable[[], Array]

FINE_TUNING = "fine-tune"


class Map(Protocol):
    parameters: Array

    def forward(self, X: Array) -> Array: ...
    def backward(self, gradient: Array) -> Array: ...


def train_machine(
    run: Run, stage: str, machine: Machine, X: Array, epochs: range, recipe: Recipe, codes: Codes
) -> None:
    for step in run.steps(stage, len(epochs), machine.state):
        epoch = epochs[step]
        with np.errstate(over="ignore", invalid="ignore"):
            error = machine.train_epoch(X, epoch, recipe, run.rng(stage, epoch))
        if not math.isfinite(error) or not np.abs(machine.W).max() < 1e6:
            raise ValueError(
                f"Training of the RBM diverged in epoch {epoch + 1}. Use scale='auto' or, with "
                "RBM itself, a lower learning_rate."
            )
        run.report(stage, error, codes)


def objective(mapping: Map, X: Array, loss: Loss) -> Objective:
    """The loss of the codes of X, as a function of the map's parameters."""

    def f(parameters: Array) -> tuple[float, Array]:
        mapping.parameters[...] = parameters
        value, gradient = loss(mapping.forward(X))
        return value, mapping.backward(gradient)

    return f


def fine_tune(
    run: Run,
    mapping: Map,
    batch: Callable[[int], tuple[Array, Loss]],
    n_batches: int,
    epochs: int,
    line_searches: int,
    codes: Codes,
) -> None:
    """Give each batch, in each epoch, a few line searches. `batch(step)` is its rows and loss.

    Ends early once no batch can be improved, as happens when the loss reaches zero.
    """

    def report(parameters: Array, value: float) -> bool:
        mapping.parameters[...] = parameters  # the last trial was not always the best
        return run.report(FINE_TUNING, value, codes)

    idle = 0
    for step in run.steps(FINE_TUNING, epochs * n_batches, mapping.parameters, line_searches):
        f = objective(mapping, *batch(step))
        result = conjugate_gradient(f, mapping.parameters, line_searches, callback=report)
        mapping.parameters[...] = result.x
        if not run.iterations(FINE_TUNING):
            report(result.x, result.value)  # a perfect start still gets its line in the history
        idle = 0 if result.n_iter else idle + 1
        if idle == n_batches:
            break


def join(layers: Iterable[tuple[Array, Array]]) -> Array:
    """Weights and biases, as the flat parameters of a `Network`."""
    return np.concatenate([array.ravel() for layer in layers for array in layer])
