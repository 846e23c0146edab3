"""`knntools demo`: digits on which the plain distance fails, and a learned one does not."""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .. import datasets, plot
from .._utils.arrays import Array, random_ranks
from .._utils.checks import check_integer
from ..io._atomic import check_destination
from ..models import DNetKNN, KNNClassifier
from ._outputs import check_picture, save_embedding, say

# A small encoder and a short fit, so that the demo is quick.
_QUICK = {"hidden_layers": (128, 128), "epochs": 80, "batch_size": 128, "learning_rate": 0.01}
_QUICK |= {"adversarial": 0, "augment": False}


def demo(options: Namespace) -> None:
    name, seed = options.data, options.seed
    picture = options.output or Path(f"knntools-{name}.png")
    check_integer("--seed", seed, 0)
    check_picture(picture)
    check_destination(page := picture.with_suffix(".html"))
    data, rng = datasets.load(name), np.random.default_rng(seed)
    X, y, side = data.X, data.y, math.isqrt(data.X.shape[1])

    if name == "usps":  # the paper's split and recipe
        test, kind = random_ranks(y, rng) >= 800, "USPS digits"
        deep, flat = DNetKNN(random_state=seed), DNetKNN(2, mining="code", random_state=seed)
    else:
        test, kind = random_ranks(y, rng) % 3 == 0, "digits under uneven light"
        X = _unevenly_lit(X, side, rng)
        deep, flat = (
            DNetKNN.improved(n_components=width, random_state=seed, **_QUICK) for width in (16, 2)
        )

    say(f"Training on {np.sum(~test):,} {kind}.")
    models: dict[str, Any] = {
        "plain kNN": KNNClassifier(),
        "DNet-kNN": deep,
        "DNet-kNN, in 2-D": flat,
    }
    errors = [
        1 - model.fit(X[~test], y[~test]).score(X[test], y[test]) for model in models.values()
    ]
    print(f"Test error on {test.sum():,} held-out {kind}:")
    for method, error in zip(models, errors, strict=True):
        print(f"  {method:<18}{error:7.2%}")
    if name == "digits":
        print("Plain kNN finds digits that are lit alike. DNet-kNN learns to ignore the light.")

    codes = flat.transform(X[test])
    save_embedding(picture, codes, y[test], f"DNet-kNN's 2-D codes of held-out {kind}")
    images = X[test] - X[test].min(axis=1, keepdims=True)
    images = images / images.max(axis=1, keepdims=True)  # each from black to white
    plot.interactive(codes, y[test], images, shape=(side, side)).save(page)
    print(f"Saved the picture as {picture}, and a page to explore as {page}", flush=True)


def _unevenly_lit(X: Array, side: int, rng: np.random.Generator) -> Array:
    """Each image gets its own brightness, and its own slope of light across and down."""
    across, down = np.meshgrid(*[np.linspace(-1, 1, side)] * 2)
    patterns = np.array([np.ones(side**2), across.ravel(), down.ravel()])
    return X + np.ptp(X) / 2 * rng.normal(size=(len(X), 3)) @ patterns
