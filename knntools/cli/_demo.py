"""`knntools demo`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .. import datasets
from .._utils.arrays import Array, random_ranks
from .._utils.checks import check_integer
from ..models import DNetKNN, KNNClassifier, TabularKNNClassifier
from ._outputs import check_picture, save_embedding, say


def demo(options: Namespace) -> None:
    name, seed = options.data, options.seed
    picture = options.output or Path(f"knntools-{name}.png")
    check_integer("--seed", seed, 0)
    check_picture(picture)
    data = datasets.load(name)
    X, y = data.X, data.y

    splits = _test_sets(name, y, np.random.default_rng(seed))
    models: dict[str, Any] = {
        "plain kNN": KNNClassifier(),
        "DNet-kNN": DNetKNN(random_state=seed),
        "tabular kNN": TabularKNNClassifier(random_state=seed),
    }
    mistakes = dict.fromkeys(models, 0)
    say("A first run is slower, because it compiles the kernels.")
    for number, test in enumerate(splits, 1):
        say(f"Split {number} of {len(splits)}: training on {np.sum(~test):,} rows of {name}.")
        for method, model in models.items():
            mistakes[method] += np.sum(model.fit(X[~test], y[~test]).predict(X[test]) != y[test])
    tested = np.sum(splits)

    say("Now to pretrain and fine-tune 2-D codes, for the picture.")
    flat = DNetKNN(2, mining="code", random_state=seed).fit(X[~test], y[~test])
    print(f"Test error on {tested:,} held-out rows of {name}:")
    for method, count in mistakes.items():
        print(f"  {method:<12}{count / tested:7.2%}")

    title = f"DNet-kNN's 2-D codes of held-out rows of {name}"
    save_embedding(picture, flat.transform(X[test]), y[test], title)
    print(f"Saved the picture as {picture}", flush=True)


def _test_sets(name: str, y: Array, rng: np.random.Generator) -> list[Array]:
    ranks = random_ranks(y, rng)
    if name == "usps":
        return [ranks >= 800]  # the paper's split
    # One split of so few rows would show mostly luck, so every row gets a turn as a test row.
    return [ranks % 4 == fold for fold in range(4)]
