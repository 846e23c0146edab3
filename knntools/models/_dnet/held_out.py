"""Calibrate a deep encoder on rows that it has not trained on. It has memorised all the others.

Each fold is scored by an encoder that has trained without it for 70% of the epochs, by when the
codes have nearly settled. In a short fit, those are encoders of their own. A long one keeps its one
fold out of the real encoder until then, which costs no time, and next to no accuracy.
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

    def trained_without(fold: int, epochs: int = settings.held_out_epochs) -> Network:
        side, parameters = Run(run.seed), zero_parameters(encoder.sizes)
        network = Network(encoder.sizes, activation="relu", parameters=parameters)
        improved.fit(side, network, without[fold], settings, False, lambda: has_done(side, epochs))
        return network

    def has_done(run: Run, epochs: int) -> bool:
        return run.iterations("fine-tune") >= epochs

    def judge_once() -> None:
        if "verdict" not in run.notes:
            has_seen_all = settings.folds_train_aside or run.notes.get("has seen every row")
            first = trained_without(0) if has_seen_all else encoder
            networks = [first, *map(trained_without, range(1, len(without)))]
            run.notes["verdict"] = verdict_on(run, networks, prepared, validation, settings)

    def after_each_epoch() -> bool:
        if has_done(run, settings.held_out_epochs):
            judge_once()
        return False

    rows = data if settings.folds_train_aside else without[0]
    augmented = improved.fit(run, encoder, rows, settings, warm, after_each_epoch)
    if run.stopped and "verdict" not in run.notes:  # by the callback
        if settings.folds_train_aside:
            encoder = trained_without(0, run.iterations("fine-tune"))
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
