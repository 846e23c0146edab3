"""Fit the scorers that suit a table, on folds of their own."""

import numpy as np

from ..._training.folds import held_out_folds
from ..._training.run import Run
from ..._training.validation import Validation
from .linear import Linear, fit_linear
from .scoring import N_FOLDS, Rows, Scorer, make_task
from .trees import Trees, fit_trees
from ..._utils.arrays import Array

KINDS = {"linear": Linear, "trees": Trees}


def scorer_folds(run: Run, validation: Validation) -> Array:
    """The fold of each training row, or -1. The encoders' folds may not cover them all."""
    _, targets, _, groups, _ = validation
    fold_of, rng = np.full(len(targets), -1), run.rng("scorers' folds")
    for fold, held in enumerate(held_out_folds(targets, N_FOLDS, N_FOLDS, rng, groups)):
        fold_of[held] = fold
    return fold_of


def fit_scorers(
    run: Run, names: tuple[str, ...], rows: Rows, validation: Validation, fold_of: Array
) -> dict[str, Scorer]:
    """Those of the named kinds that learn anything."""
    if not names:
        return {}
    task = make_task(validation.targets, validation.weights, fold_of, run.rng("scorers' rows"))
    fits = {"linear": lambda: fit_linear(rows.features, task), "trees": lambda: fit_trees(run, rows.X, task)}
    return {name: scorer for name in names if (scorer := fits[name]())}
