"""Notice noisy labels, which a deep encoder would memorise.

Its training loss cannot tell: that falls to zero either way. So two encoders have a short trial on
a sample. One has the usual settings. The other has the cautious ones that settings.py gives to
noisy labels, under which it cannot memorise. The labels count as noisy if, on held-out rows, the
cautious encoder's soft vote leaves much unexplained, and yet is the better of the two.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ... import kernels
from ..._training.run import Run
from ..._training.validation import Validation
from ..._utils.arrays import ceil_div, sample_rows
from ...network import Network, zero_parameters
from . import improved
from .paper import TrainingSet
from .settings import TRIAL_ROWS, Facts, choose_settings

_STEPS, _BATCH_SIZE = 400, 256
_MARGIN = 0.02  # of log loss. In a near tie, depth wins once it has trained for longer.
# These are fixed, so that the verdict is about the labels. The width of the codes and the
# adversarial move stay as the user has them.
_TRIAL = {
    "hidden_layers": "auto",
    "learning_rate": "auto",
    "weight_decay": "auto",
    "objective": "mcml",
    "batch_size": _BATCH_SIZE,
    "redraw_batches": True,
    "augment": False,
    "tsne_weight": 0,
}


def labels_are_noisy(run: Run, data: TrainingSet, given: dict[str, Any], facts: Facts) -> bool:
    """`given` are the estimator's parameters. A checkpoint remembers the verdict."""
    if "noisy labels" not in run.notes:
        run.notes["noisy labels"] = _cautious_wins(run.seed, data, given, facts)
    return run.notes["noisy labels"]


def _cautious_wins(seed: int, data: TrainingSet, given: dict[str, Any], facts: Facts) -> bool:
    rows = data.train[sample_rows(len(data.train), TRIAL_ROWS)]
    classes, labels = np.unique(data.labels[rows], return_inverse=True)
    if len(classes) < 2:
        return False
    groups, rng = data.groups_of(rows), np.random.default_rng(seed)
    if not (validation := Validation.of(labels, np.ones(len(rows)), groups, 1, 4, rng)).folds:
        return False
    train = validation.training_rows()
    sample = data._replace(X=data.X[rows], labels=labels, groups=groups, train=train)
    given = given | _TRIAL | {"epochs": _STEPS // ceil_div(len(sample.train), _BATCH_SIZE)}
    facts = replace(facts, n_fine_tuning_rows=len(sample.train))

    def held_out_log_loss(cautious: bool) -> float:
        settings = choose_settings(given, replace(facts, noisy_labels=cautious))
        sizes = facts.n_columns, *settings.hidden_layers, settings.n_components
        encoder = Network(sizes, activation="relu", parameters=zero_parameters(sizes))
        improved.fit(Run(seed), encoder, sample, settings, warm=False)
        scaled = data.scaling.training_rows(sample.X, data.scaling.tame_limits(sample.X))
        return validation.calibration([kernels.active().to_host(encoder.forward(scaled[:]))]).loss

    # A sample favours the small encoder even on clean data, but there it explains nearly all.
    loss, shares = held_out_log_loss(cautious=True), np.bincount(labels) / len(labels)
    is_unsure = loss > -(shares @ np.log(shares)) / 3
    return bool(is_unsure and loss + _MARGIN < held_out_log_loss(cautious=False))
