"""The commands that make a model: `fit`, `add` and `embed`."""

import re
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.checks import listed
from .._utils.sparse import is_mostly_zeros
from ..io._encoding.cells import places_among
from ..io._model_file import to_json
from ..models import KTSNE, DNetKNN
from ..plot._cells import cells_of
from ..plot._page import as_target, is_page, map_of
from . import _outputs
from ._applying import describe, encoded, prepare
from ._inputs import (
    configure,
    continuous_labels,
    for_task,
    label_name,
    new_estimator,
    parameters,
    read_input,
    row_facts,
    row_ids,
)
from ._row_names import keep_names, names_after_adding


def fit(options: Namespace) -> None:
    # A mistake in the options is found before the file is read, unless the file decides the method.
    if options.method:
        configure(new_estimator(options.task, options.method), options)
    _outputs.check_outputs(options)
    data = read_input(options)
    method = options.method or _best_method(data.sheet.numbers, options)
    model = configure(new_estimator(options.task, method), options)
    data = for_task(data, options.task)
    labelled = data.labelled
    train = data.take(np.flatnonzero(labelled))

    extras: dict[str, Any] = {name: a[labelled] for name, a in row_facts(data, options).items()}
    if options.checkpoint and method != "knn":  # which has no progress to keep
        extras["checkpoint"] = options.checkpoint
    if (
        isinstance(model, DNetKNN)
        and model._uses_unlabeled(data.sheet.numbers)
        and not labelled.all()
    ):
        extras["X_unlabeled"] = data.take(np.flatnonzero(~labelled))
    start = time.perf_counter()
    model.fit(train, train.y, **extras)
    seconds = time.perf_counter() - start

    keep_names(model, data, options.id)
    _save(model, options.output)
    sizes = f"{train.n_rows:,} rows of {len(model.columns_.features):,} columns"
    if options.task == "classification":
        sizes += f", in {len(model.classes_):,} classes"
    _outputs.say(f"Saved {options.output}: {type(model).__name__} on {sizes}.")
    if options.json:
        print(to_json(describe(model) | {"seconds": seconds}))


def _best_method(X: Matrix, options: Namespace) -> str:
    """Of those that have the parameters that the user has set, such as -k.

    The tabular method makes sparse rows dense, but the deep one takes no numbers or weights.
    """
    methods = ["tabular", "knca" if options.task == "classification" else "knn"]
    if options.task == "classification" and not options.weight and is_mostly_zeros(X):
        methods[0] = "dnet-improved"
    wanted = parameters(options).keys()
    fits = (m for m in methods if wanted <= new_estimator(options.task, m).get_params().keys())
    return next(fits, methods[0])


def add(options: Namespace) -> None:
    model, data = prepare(options)
    old = getattr(model, "classes_", None)
    data = for_task(data, "regression" if old is None else "classification")
    names = names_after_adding(model, data)
    data = data.take(np.flatnonzero(data.labelled))
    y = np.asarray(data.y)
    rows = data if model.columns_ else encoded(data)
    model.add(rows, y if old is None else _spelt_like(old, y))
    model._row_names = names
    model.save(options.output)

    report = f"Saved {options.output}: added {len(y):,} rows"
    if old is not None and len(new := np.setdiff1d(model.classes_, old)):
        report += f", with {len(new):,} new class(es): {listed(new.tolist())}"
    _outputs.say(f"{report}.")
    if options.json:
        print(to_json(describe(model)))


def _spelt_like(classes: Array, labels: Array) -> Array:
    """A file's labels are text, or else numbers, whatever the model's are. "1.0" may mean 1."""
    values, inverse = np.unique(labels, return_inverse=True)
    known, spelt = classes.tolist(), []
    for value, place in zip(values.tolist(), places_among(known, values.tolist()), strict=True):
        if place >= 0 or isinstance(known[0], str):
            spelt.append(known[place] if place >= 0 else str(value))
        elif re.fullmatch(r"[+-]?[0-9]+", str(value)):
            spelt.append(int(value))
        else:
            raise ValueError(f"The model's classes are such as {known[0]!r}, unlike {value!r}.")
    return np.array(
        spelt, labels.dtype if labels.dtype == object and isinstance(known[0], str) else None
    )[inverse]


def embed(options: Namespace) -> None:
    model = configure(KTSNE(), options)
    _outputs.check_outputs(options)
    if options.plot:
        _outputs.check_picture(options.plot, ".html")
        if model.n_components != 2:
            raise ValueError("--plot draws only 2-D embeddings. Leave out --dim.")
    data = read_input(options)
    ids, wants_page = row_ids(data, options.id), options.plot and is_page(options.plot)
    cells = cells_of(data, options.shape) if wants_page else None  # a wrong shape is found now
    places = model.fit_transform(data, checkpoint=options.checkpoint)

    if options.save:
        _save(model, options.save)
    y = None if data.y is None else continuous_labels(data)
    if cells:
        target = None if data.y is None else as_target(label_name(data), data.y if y is None else y)
        map_of(places, cells, target, ids).save(options.plot)
    elif options.plot:
        if y is None and data.y is not None:
            y = np.array([str(label)[:100] or "(no label)" for label in data.y.tolist()], object)
        _outputs.save_embedding(options.plot, places, y)
    results = list(zip(model.get_feature_names_out(), places.T, strict=True))
    if data.y is not None:
        results.append((label_name(data), data.y))
    results = _outputs.beside(ids, results)
    report = {"rows": len(places), "kl_divergence": model.kl_divergence_}
    _outputs.write_results(options, results, report)


def _save(model: Any, path: Path) -> None:
    if hasattr(model, "verbose"):
        model.verbose = False
    model.save(path)
