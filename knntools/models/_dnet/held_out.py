"""Calibrate a deep encoder on rows that it has not trained on. It has memorised all the others.

`improved()` keeps a fold out of its first 70% of the epochs. By then the codes have nearly settled,
so the fold is scored, and then joins in. That costs no time, and next to no accuracy. A small table
needs more held-out rows than it can spare at once, so its other folds get encoders of their own.
"""

import numpy as np

from ..._prepare import Prepared
from ..._prepare.unlearned import judge
from ..._training.run import Run
from ..._training.validation import Validation, Verdict
from ..._utils.arrays import Array
from ...network import Network, zero_parameters
from . import improved, unseen_classes
from .paper import TrainingSet
from .settings import Settings


def fit_and_judge(
    run: Run,
    encoder: Network,
    data: TrainingSet,
    prepared: Prepared,
    settings: Settings,
    warm: bool,
) -> tuple[bool, Verdict]:
    """Run `improved.fit`. Returns what that does, and the verdict, which a checkpoint remembers."""
    # The folds are always the same, so that a warm start on the same rows holds out the same.
    rng = np.random.default_rng(0)
    validation = prepared.validation(settings.n_folds, settings.held_out_one_in, rng)
    if not validation.folds:
        return improved.fit(run, encoder, data, settings, warm), Verdict()
    without = [data._replace(held=data.train[held]) for held in validation.folds]

    def trained_without(fold: int) -> Network:
        side, parameters = Run(run.seed), zero_parameters(encoder.sizes)
        network = Network(encoder.sizes, activation="relu", parameters=parameters)
        improved.fit(side, network, without[fold], settings, False, lambda: is_due(side))
        return network

    def is_due(run: Run) -> bool:
        return run.iterations("fine-tune") >= settings.held_out_epochs

    def judge_once() -> None:
        if "verdict" not in run.notes:
            first = trained_without(0) if run.notes.get("has seen every row") else encoder
            networks = [first, *map(trained_without, range(1, len(without)))]
            run.notes["verdict"] = verdict_on(run, networks, prepared, validation, settings)

    def after_each_epoch() -> bool:
        if is_due(run):
            judge_once()
        return False

    augmented = improved.fit(run, encoder, without[0], settings, warm, after_each_epoch)
    if run.stopped and "verdict" not in run.notes:  # by the callback, so the fold is still unseen
        first_fold = validation._replace(folds=validation.folds[:1])
        verdict = verdict_on(run, [encoder], prepared, first_fold, settings)
        return augmented, verdict._replace(prefers_unlearned=False)
    judge_once()
    return augmented, Verdict(*run.notes["verdict"])


def verdict_on(
    run: Run, networks: list[Network], data: Prepared, validation: Validation, settings: Settings
) -> Verdict:
    """There is a network for each fold, which has not trained on it."""

    def final_codes(network: Network) -> Array:
        weights = network.parameters.copy()
        twin = Network(network.sizes, activation=settings.activation, parameters=weights)
        sketch = unseen_classes.allow_for_them(twin, data, settings, run.rng("sketch"))
        codes = data.scaling.encode(twin.forward, data.X)
        return unseen_classes.with_sketch(codes, data.X, *sketch)[data.train]

    return judge(data, validation, validation.calibration(list(map(final_codes, networks))))
