"""`knntools demo`."""

import sys
from pathlib import Path

import numpy as np

from .. import datasets, plot
from .._checks import check_choice, check_integer
from ..io._atomic import atomic_write, check_destination
from ..models._dnet import DNetKNN
from ..models._knn import KNNClassifier


def demo(name: str, picture: Path, seed: int) -> None:
    check_integer("--seed", seed, 0)
    check_choice("The picture's name ending", picture.suffix.lower(), ".png", ".pdf", ".svg")
    check_destination(picture)
    data = datasets.load(name)

    # The paper's split: 800 of each class's 1,100 rows are for training.
    rng, is_train = np.random.default_rng(seed), np.zeros(len(data.y), dtype=bool)
    for digit in np.unique(data.y):
        rows = rng.permutation(np.flatnonzero(data.y == digit))
        is_train[rows[: len(rows) * 8 // 11]] = True
    X, y = data.X[is_train], data.y[is_train]
    X_test, y_test = data.X[~is_train], data.y[~is_train]

    _say(f"Training DNet-kNN on {len(X):,} rows of {name}. A first run also compiles the kernels.")
    dnet = DNetKNN(random_state=seed, verbose=True).fit(X, y)
    _say("Training it again with 2-D codes, for the picture.")
    flat = DNetKNN(2, mining="code", random_state=seed, verbose=True).fit(X, y)

    errors = {
        "plain kNN": 1 - KNNClassifier().fit(X, y).score(X_test, y_test),
        "DNet-kNN": 1 - dnet.score(X_test, y_test),
        "DNet-kNN, 2-D codes": 1 - flat.score(X_test, y_test),
    }
    print(f"Test error on {len(X_test):,} rows of {name}, with 5 neighbours:")
    for method, error in errors.items():
        print(f"  {method:<20}{error:7.2%}")

    ax = plot.embedding(flat.transform(X_test), y_test)
    ax.set_title(f"DNet-kNN's 2-D codes of the test rows of {name}")
    figure = ax.get_figure(root=True)
    assert figure is not None
    with atomic_write(picture) as file:
        figure.savefig(file, format=picture.suffix[1:].lower(), dpi=150)
    print(f"Saved the picture as {picture}", flush=True)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
