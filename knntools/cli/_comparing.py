"""`knntools compare`: cross-validate several methods on one table."""

import re
import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np

from .._prepare.scaling import shared_in_blocks
from .._training.folds import folds_in_time, held_out_folds
from .._utils.arrays import Array, Matrix
from .._utils.checks import check_integer
from .._utils.sparse import is_sparse, with_values
from ..io._data import Data
from . import _outputs
from ._inputs import (
    METHODS,
    configure,
    for_task,
    new_estimator,
    parameters,
    read_input,
    row_facts,
    row_times,
    takes_weights,
)


def compare(options: Namespace) -> None:
    check_integer("--folds", options.folds, 2)
    check_integer("--seed", options.seed, 0)
    models = _estimators(options)
    _outputs.check_outputs(options)
    data = for_task(read_input(options), options.task)
    y, classifies = np.asarray(data.y), options.task == "classification"
    data.learn(np.flatnonzero(data.labelled))  # for its notices, which each fold would only repeat

    facts, rows = row_facts(data, options), np.flatnonzero(data.labelled)
    weights, folds = facts.get("sample_weight", np.ones(len(y))), _folds(data, y, facts, options)
    errors, losses, seconds = np.zeros((3, len(models), len(folds)))
    for number, (train, test) in enumerate(folds):
        for i, (method, model) in enumerate(models.items()):
            start = time.perf_counter()
            X_test = _fit(model, method, data, train, test, facts)
            if classifies:
                errors[i, number], losses[i, number] = _error_and_log_loss(
                    model, X_test, y[test], weights[test]
                )
                score = f"error {errors[i, number]:.2%}"
            else:
                errors[i, number] = np.sqrt(
                    np.average((model.predict(X_test) - y[test]) ** 2, 0, weights[test])
                )
                score = f"RMSE {errors[i, number]:.4g}"
            seconds[i, number] = time.perf_counter() - start
            _outputs.say(f"fold {number + 1}/{len(folds)}: {method}, {score}")

    sizes = [weights[test].sum() for _, test in folds]
    mean, spread = np.average(errors, axis=1, weights=sizes), errors.std(axis=1, ddof=1)
    typical = np.median(seconds, axis=1).round(4)  # the first fold may also compile
    if classifies:
        scores = {"error": mean.round(6), "error_sd": spread.round(6), "seconds": typical}
        scores["log_loss"] = np.average(losses, axis=1, weights=sizes).round(6)
    else:
        scores = {"rmse": mean, "rmse_sd": spread, "seconds": typical}
    results = [("method", np.array(list(models))), *scores.items()]
    _outputs.write_results(options, results, {"rows": len(rows), "folds": len(folds)})


def _folds(
    data: Data, y: Array, facts: dict[str, Array], options: Namespace
) -> list[tuple[Array, Array]]:
    """The training rows and the test rows of each fold. No group is on both sides."""
    rows, count = np.flatnonzero(data.labelled & (facts.get("sample_weight", 1) > 0)), options.folds
    groups = facts.get("groups", np.arange(len(y)))[rows]
    if options.time:
        times = row_times(data, options.time)[rows]
        tests = folds_in_time(times, count)
        may_train = [times < times[test].min() for test in tests]
    elif (n := len(np.unique(groups))) < count:
        what = "groups" if options.group else "labelled rows"
        raise ValueError(f"{count} folds need more than the {n} {what}.")
    else:
        # As numbers, so that a class of one row has its turn too, and counts as a mistake.
        targets = np.unique(y[rows], return_inverse=True)[1].astype(float)
        rng = np.random.default_rng(options.seed)
        tests = held_out_folds(targets, count, count, rng, groups if options.group else None)
        may_train = [np.ones(len(rows), bool)] * count
    folds = [
        (rows[allowed & ~np.isin(groups, groups[test])], rows[test])
        for allowed, test in zip(may_train, tests, strict=True)
    ]
    if len(folds) < 2 or not all(len(train) for train, _ in folds):
        raise ValueError(
            f"{options.time!r} leaves too few earlier rows to fit to. It needs several different "
            "times, and with --group, groups that end before others begin."
        )
    return folds


def _estimators(options: Namespace) -> dict[str, Any]:
    """Each parameter goes to the methods that have it."""
    methods = options.method or [m for m in METHODS[options.task] if m != "dnet-improved"]
    models = {m: new_estimator(options.task, m) for m in methods}
    if options.weight and not options.method:
        models = {m: model for m, model in models.items() if takes_weights(model)}
    known = {name for model in models.values() for name in model.get_params()}
    if unknown := parameters(options).keys() - known:
        raise ValueError(f"None of {', '.join(models)} has a parameter {min(unknown)!r}.")
    return {m: configure(model, options, among_others=True) for m, model in models.items()}


def _fit(
    model: Any, method: str, data: Data, train: Array, test: Array, facts: dict[str, Array]
) -> Matrix:
    """Returns the test rows, as that model takes them. Nothing is learned from those."""
    given = {name: each[train] for name, each in facts.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", re.escape(data.sheet.source))
        if method != "knn-standardised":
            model.fit(data.take(train), np.asarray(data.y)[train], **given)
            return data.take(test).encode(model.columns_)
        X, columns = data.learn(train)
    if is_sparse(X):  # centring would change no distance
        spread = np.sqrt(np.maximum((X[train] ** 2).mean(axis=0) - X[train].mean(axis=0) ** 2, 0))
        X = with_values(X, X.data / np.where(spread > 0, spread, 1)[X.indices])
    else:
        X, spread = X - X[train].mean(axis=0), shared_in_blocks(X[train].std(axis=0), columns)
        X /= np.where(np.ptp(X[train], axis=0) > 0, spread, 1)
    model.fit(X[train], np.asarray(data.y)[train], **given)
    return X[test]


def _error_and_log_loss(model: Any, X: Array, y: Array, weights: Array) -> tuple[float, float]:
    shares = model.predict_proba(X)
    right = (shares * (model.classes_ == y[:, None])).sum(axis=1)
    error = np.average(model.classes_[shares.argmax(axis=1)] != y, 0, weights)
    return float(error), float(np.average(-np.log(np.maximum(right, 1e-6)), 0, weights))
