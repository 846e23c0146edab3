"""`early_stopping=True`: hold some rows out, and keep the weights under which they vote best."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..._prepare import Prepared
from ..._training.run import Run
from ..._training.validation import EarlyStopping, Validation
from ...network import Network
from .improved import WARM_UP
from .settings import Settings


def hold_out(run: Run, data: Prepared, share: float) -> Validation:
    n_rows, validation = len(data.train), None
    if share * n_rows >= 1:
        validation = data.validation(1, 1 / share, run.rng("validation"))
    if validation is None or not validation.folds:
        raise ValueError(
            f"validation_fraction={share} holds out no rows, since there are {n_rows}. Raise it, "
            "or set early_stopping=False."
        )
    return validation


@contextmanager
def keeping_the_best(
    run: Run,
    encoder: Network,
    data: Prepared,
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
        stopping.record(-validation.accuracy(run.codes()[data.train], k), W)
        return stopping.is_out_of_patience(settings.n_iter_no_change, grace)

    if warm and not stopping.losses:  # the weights that it came with may prove the best
        should_stop()
    yield should_stop
    if stopping.losses and not run.stopped:
        W[...] = stopping.best
