"""Fit the scorers that suit a table. They have folds of their own, which cover all its rows."""

from typing import NamedTuple

import numpy as np

from ..._training.folds import held_out_folds
from ..._training.run import Run
from ..._training.validation import Validation
from ..._utils.arrays import Array
from .linear import Linear
from .scoring import N_FOLDS, Rows, Scorer, held_out_codes, make_task
from .trees import Trees

KINDS: dict[str, type[Linear | Trees]] = {"linear": Linear, "trees": Trees}


class Scored(NamedTuple):
    """A scorer, and what it made of the training rows."""

    name: str
    scorer: Scorer
    codes: Array  # each row's, from the fit that held it out
    fold_of: Array  # -1 for a row that cannot be held out


def fit_scorers(
    run: Run, names: tuple[str, ...], rows: Rows, validation: Validation
) -> list[Scored]:
    """Those of the named kinds that learn anything."""
    _, targets, weights, groups, _ = validation
    if run.stopped or not names:
        return []
    fold_of, rng = np.full(len(targets), -1), run.rng("scorers")
    for fold, held in enumerate(held_out_folds(targets, N_FOLDS, N_FOLDS, rng, groups)):
        fold_of[held] = fold
    task = make_task(targets, weights, fold_of, rng)
    return [
        Scored(name, scorer, held_out_codes(scorer, rows, fold_of), fold_of)
        for name in names
        if (scorer := KINDS[name].fit(rows, task, rng))
    ]
