"""`knntools compare`: cross-validate several methods on one table."""

import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np

from .._utils.arrays import Array, Matrix, group_by_class
from .._utils.checks import check_integer
from .._utils.sparse import is_sparse, with_values
from ..io._data import Data
from ..io._frames import Encoded
from . import _outputs
from ._inputs import METHODS, configure, new_estimator, parameters, read_input, training_targets


def compare(options: Namespace) -> None:
    check_integer("--folds", options.folds, 2)
    check_integer("--seed", options.seed, 0)
    models = _estimators(options)
    _outputs.check_outputs(options)
    data = read_input(options)
    y, classifies = training_targets(data, options.task), options.task == "classification"
    data.encode()  # for its notices, which each fold would only repeat

    rows = np.random.default_rng(options.seed).permutation(np.flatnonzero(data.labelled))
    if len(rows) < options.folds:
        raise ValueError(f"{options.folds} folds need more than the {len(rows)} labelled rows.")
    rows = group_by_class(rows, y)  # so that each fold has its share of each class or range
    folds = [rows[first :: options.folds] for first in range(options.folds)]
    errors, losses, seconds = np.zeros((3, len(models), len(folds)))
    for number, test in enumerate(folds):
        train = np.setdiff1d(rows, test)
        for i, (method, model) in enumerate(models.items()):
            X_train, X_test = _encode(data, train, test, method)
            start = time.perf_counter()
            model.fit(X_train, y[train])
            if classifies:
                errors[i, number], losses[i, number] = _error_and_log_loss(model, X_test, y[test])
                score = f"error {errors[i, number]:.2%}"
            else:
                errors[i, number] = np.sqrt(np.mean((model.predict(X_test) - y[test]) ** 2))
                score = f"RMSE {errors[i, number]:.4g}"
            seconds[i, number] = time.perf_counter() - start
            _outputs.say(f"fold {number + 1}/{len(folds)}: {method}, {score}")

    sizes = [len(test) for test in folds]
    mean, spread = np.average(errors, axis=1, weights=sizes), errors.std(axis=1, ddof=1)
    typical = np.median(seconds, axis=1).round(4)  # the first fold may also compile
    if classifies:
        scores = {"error": mean.round(6), "error_sd": spread.round(6), "seconds": typical}
        scores["log_loss"] = np.average(losses, axis=1, weights=sizes).round(6)
    else:
        scores = {"rmse": mean, "rmse_sd": spread, "seconds": typical}
    results = [("method", np.array(list(models))), *scores.items()]
    _outputs.write_results(options, results, {"rows": len(rows), "folds": len(folds)})


def _estimators(options: Namespace) -> dict[str, Any]:
    """Each parameter goes to the methods that have it."""
    methods = options.method or [m for m in METHODS[options.task] if m != "dnet-improved"]
    models, given = {m: new_estimator(options.task, m) for m in methods}, parameters(options)
    if unknown := given.keys() - {name for model in models.values() for name in model.get_params()}:
        raise ValueError(f"None of {', '.join(models)} has a parameter {min(unknown)!r}.")
    for model in models.values():
        configure(model, options, {n: given[n] for n in given.keys() & model.get_params()}, False)
    return models


def _encode(data: Data, train: Array, test: Array, method: str) -> tuple[Encoded, Matrix]:
    """The rows as that method wants them. Nothing is learned from the test rows."""
    with warnings.catch_warnings(action="ignore"):
        X, columns = data.encode(train, keep_gaps=method == "tabular")
    if method == "knn-standardised" and is_sparse(X):  # centring would change no distance
        spread = np.sqrt(np.maximum((X[train] ** 2).mean(axis=0) - X[train].mean(axis=0) ** 2, 0))
        X = with_values(X, X.data / np.where(spread > 0, spread, 1)[X.indices])
    elif method == "knn-standardised":
        X, spread = X - X[train].mean(axis=0), X[train].std(axis=0)
        X /= np.where(np.ptp(X[train], axis=0) > 0, spread, 1)
    return Encoded(X[train], columns), X[test]


def _error_and_log_loss(model: Any, X: Array, y: Array) -> tuple[float, float]:
    shares = model.predict_proba(X)
    right = (shares * (model.classes_ == y[:, None])).sum(axis=1)
    error = np.mean(model.classes_[shares.argmax(axis=1)] != y)
    return float(error), float(-np.log(np.maximum(right, 1e-6)).mean())
