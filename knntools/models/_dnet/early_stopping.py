"""`early_stopping=True`: hold some rows out, and keep the weights under which they vote best."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..._training.run import Run
from ..._training.validation import EarlyStopping, Validation
from ..._utils.arrays import Array
from ...network import Network
from .improved import WARM_UP
from .paper import TrainingSet
from .settings import Settings


def hold_out(run: Run, train: Array, labels: Array, share: float) -> Validation:
    if share * len(train) < 1:
        raise ValueError(
            f"validation_fraction={share} holds out no rows, since there are {len(train)}. Raise "
            "it, or set early_stopping=False."
        )
    return Validation.of(train, labels, 1, 1 / share, run.rng("validation"))


@contextmanager
def keeping_the_best(
    run: Run,
    encoder: Network,
    data: TrainingSet,
    validation: Validation | None,
    settings: Settings,
    warm: bool,
) -> Iterator[Callable[[], bool]]:
    """Gives the `should_stop` of a fit, and restores the best weights when that ends."""
    if validation is None:
        yield lambda: False
        return
    W, k = encoder.parameters, settings.n_neighbors
    stopping = EarlyStopping(run.notes.setdefault("losses", []), run.keep("best", W.copy()))
    grace = math.ceil(WARM_UP * settings.epochs) if settings.optimizer == "adam" else 0

    def should_stop() -> bool:
        stopping.record(-validation.accuracy([run.codes()[validation.rows]], k), W)
        return stopping.is_out_of_patience(settings.n_iter_no_change, grace)

    if warm and not stopping.losses:  # the weights that it came with may prove the best
        should_stop()
    yield should_stop
    if stopping.losses and not run.stopped:
        W[...] = stopping.best
        codes, X = run.codes()[validation.rows], data.scaling.training_rows(data.X)
        advice = "Try more epochs, DNetKNN.improved(), KNCA or KNNClassifier."
        validation.warn_if_worse_than_plain([codes], X, k, advice)
