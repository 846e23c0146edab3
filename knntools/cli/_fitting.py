"""The commands that learn: `fit`, `embed` and `compare`."""

import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np

from .. import plot
from .._utils.arrays import Array, group_by_class, sample_rows
from .._utils.checks import check_integer, warn
from ..io._request import Data
from ..io._sheet import value_key
from ..models import KNCA, KTSNE, LMNN, DNetKNN, KNNClassifier
from . import _outputs
from ._applying import describe
from ._arguments import METHODS
from ._inputs import parameters, read_data

_MAKERS: dict[str, Any] = dict(
    zip(METHODS, (KNNClassifier, KNCA, LMNN, DNetKNN, DNetKNN.improved), strict=True)
)


def fit(options: Namespace) -> None:
    model = _estimator(_MAKERS[options.method], options, parameters(options))
    _outputs.check_outputs(options)
    data = read_data(options)
    y, (X, columns), labelled = _labels(data), data.encode(), data.labelled

    extras: dict[str, Any] = {}
    if options.checkpoint and options.method != "knn":  # which has no progress to keep
        extras["checkpoint"] = options.checkpoint
    if isinstance(model, DNetKNN) and model.activation == "logistic":  # which pretrains
        extras["X_unlabeled"] = X[~labelled]
    start = time.perf_counter()
    model.fit(X if labelled.all() else X[labelled], y[labelled], **extras)
    seconds = time.perf_counter() - start

    model.columns_ = columns
    if hasattr(model, "verbose"):
        model.verbose = False
    model.save(options.output)
    _outputs.say(
        f"Saved {options.output}: {type(model).__name__} on {labelled.sum():,} rows, "
        f"{X.shape[1]:,} features and {len(model.classes_):,} classes."
    )
    if options.json:
        _outputs.print_json(describe(model) | {"seconds": seconds})


def embed(options: Namespace) -> None:
    model = _estimator(KTSNE, options, parameters(options))
    _outputs.check_outputs(options)
    if options.plot:
        _outputs.check_picture(options.plot)
        if model.n_components != 2:
            raise ValueError("--plot draws only 2-D maps. Leave out --dim.")
    data = read_data(options)
    X, columns = data.encode(np.arange(len(data.labelled)))
    variances = X[sample_rows(len(X))].var(axis=0, dtype=np.float64)
    if model.scale == "auto" and len(variances) > 1 and variances.max() > 0.95 * variances.sum():
        warn(
            f"The column {columns.feature_names[variances.argmax()]!r} has over 95% of the "
            "variance, and will decide the map. If the units differ, add --set scale=columns."
        )
    places = model.fit_transform(X, checkpoint=options.checkpoint)

    if options.plot:
        y = None if data.y is None else np.where(data.labelled, data.y.astype(str), "(no label)")
        _outputs.save_picture(plot.embedding(places, y, ax=_outputs.new_axes()), options.plot)
    results = list(zip(model.get_feature_names_out(), places.T, strict=True))
    if data.y is not None:
        names = [c.name for c in columns.columns if c.kind == "label" and columns.named]
        results.append((names[0] if names else "label", data.y))
    report = {"rows": len(X), "kl_divergence": model.kl_divergence_}
    _outputs.write_results(options, results, report)


def compare(options: Namespace) -> None:
    check_integer("--folds", options.folds, 2)
    check_integer("--seed", options.seed, 0)
    # Each parameter goes to the methods that have it.
    given, methods = parameters(options), options.method or METHODS[:-1]
    own = {m: {n: v for n, v in given.items() if n in _MAKERS[m]().get_params()} for m in methods}
    if unknown := given.keys() - {name for names in own.values() for name in names}:
        raise ValueError(f"None of {', '.join(own)} has a parameter {min(unknown)!r}.")
    models = {m: _estimator(_MAKERS[m], options, own[m], quiet=True) for m in own}
    _outputs.check_outputs(options)
    data = read_data(options)
    y = _labels(data)
    data.encode()  # for its notices, which each fold would only repeat

    rows = np.random.default_rng(options.seed).permutation(np.flatnonzero(data.labelled))
    if len(rows) < options.folds:
        raise ValueError(f"{options.folds} folds need more than the {len(rows)} labelled rows.")
    rows = group_by_class(rows, y)  # so that each fold has its share of each class
    folds = [rows[first :: options.folds] for first in range(options.folds)]
    errors, seconds = np.zeros((2, len(models), len(folds)))
    for number, test in enumerate(folds):
        train = np.setdiff1d(rows, test)
        with warnings.catch_warnings(action="ignore"):
            X, _ = data.encode(train)  # no fill value or category comes from the test rows
        for i, (method, model) in enumerate(models.items()):
            start = time.perf_counter()
            errors[i, number] = 1 - model.fit(X[train], y[train]).score(X[test], y[test])
            seconds[i, number] = time.perf_counter() - start
            _outputs.say(f"fold {number + 1}/{len(folds)}: {method}, error {errors[i, number]:.2%}")

    results = {
        "method": np.array(list(models)),
        "error": np.average(errors, axis=1, weights=[len(test) for test in folds]).round(6),
        "error_sd": errors.std(axis=1, ddof=1).round(6),
        "seconds": np.median(seconds, axis=1).round(4),  # the first fold may also compile
    }
    _outputs.write_results(options, list(results.items()), {"rows": len(rows), "folds": len(folds)})


def _estimator(make: Any, options: Namespace, given: dict[str, Any], quiet: bool = False) -> Any:
    model = make()
    if make is not KNNClassifier:
        model.set_params(random_state=options.seed, verbose=not quiet)
    model.set_params(**given)._check_parameters()
    return model


def _labels(data: Data) -> Array:
    source = data.sheet.source
    if data.y is None:
        raise ValueError(f"Say where the labels of {source} are, with --label or --label-file.")
    values = [value_key(label) for label in np.unique(data.y[data.labelled])]
    numbers = [value for value in values if isinstance(value, float)]
    if len(numbers) == len(values) > 20 and not all(number.is_integer() for number in numbers):
        raise ValueError(
            f"{source}: the labels are {len(numbers):,} different numbers with fractions, so they "
            "look like a continuous value and not classes. Is --label right?"
        )
    data.warn_of_unlabelled()
    return data.y
