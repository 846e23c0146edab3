"""Small data and quick estimators, shared by the tests."""

import functools
import os
import pickle
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from knntools import (
    KNCA,
    KTSNE,
    LMNN,
    RBM,
    DeepAutoencoder,
    DNetKNN,
    KNNClassifier,
    KNNRegressor,
    TabularKNNClassifier,
    TabularKNNRegressor,
    kernels,
)

ROOT = Path(__file__).parent.parent

_DEEP = {"n_components": 3, "hidden_layers": (12,), "pretrain_epochs": 20, "random_state": 0}
_QUICK = {
    KNNClassifier: {},
    DNetKNN: _DEEP | {"epochs": 2},
    DeepAutoencoder: _DEEP | {"hidden_layers": (40,), "pretrain_epochs": 60, "epochs": 15},
    KNCA: {"max_iter": 20, "random_state": 0},
    KTSNE: {"perplexity": 10, "max_iter": 90, "random_state": 0},
    LMNN: {"max_iter": 20, "random_state": 0},
    RBM: {"n_components": 12, "epochs": 40, "batch_size": 10, "random_state": 0},
    TabularKNNClassifier: {"n_components": 4, "n_estimators": 2, "max_iter": 4, "random_state": 0},
}
ESTIMATORS = list(_QUICK)
_QUICK[DNetKNN.improved] = {
    "n_components": 3,
    "hidden_layers": (32,),
    "epochs": 15,
    "random_state": 0,
}
_QUICK[DNetKNN.improved] |= {"batch_size": 45, "learning_rate": 0.02}
_QUICK[TabularKNNRegressor] = _QUICK[TabularKNNClassifier]
_QUICK[KNNRegressor] = {}
# Every step of a fit, but too few of each to learn. LMNN runs the folds that KNCA shares.
_BRIEF = {
    DNetKNN: {"pretrain_epochs": 2, "epochs": 1},
    DeepAutoencoder: {"pretrain_epochs": 2, "epochs": 1},
    KNCA: {"max_iter": 3, "regularization": None, "decision": "vote"},
    KTSNE: {"max_iter": 9},
    LMNN: {"max_iter": 3},
    RBM: {"epochs": 2},
    TabularKNNClassifier: {"max_iter": 1},
    TabularKNNRegressor: {"max_iter": 1},
    DNetKNN.improved: {"epochs": 2},
}
LEARNERS = [cls for cls in ESTIMATORS if cls is not KNNClassifier]
CLASSIFIERS = [cls for cls in ESTIMATORS if hasattr(cls, "predict")]
SUPERVISED_LEARNERS = [cls for cls in LEARNERS if cls in CLASSIFIERS]
REGRESSORS = [KNNRegressor, TabularKNNRegressor]
VOTERS = [cls for cls in CLASSIFIERS if cls is not TabularKNNClassifier]  # they have a `decision`

needs_data = pytest.mark.skipif("KNNTOOLS_DATA" not in os.environ, reason="needs KNNTOOLS_DATA")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or fork")
# For tests whose data are too few or too odd to learn from.
may_not_learn = pytest.mark.filterwarnings("ignore:Training learned nothing")

# Rows that a search could get wrong.
HARD_DATA = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "float32": lambda rng, shape: rng.normal(size=shape).astype(np.float32),
    "ties": lambda rng, shape: rng.integers(0, 3, shape),
    "uint8": lambda rng, shape: rng.integers(0, 256, shape, dtype=np.uint8),
    "booleans": lambda rng, shape: rng.random(shape) < 0.5,
    "all equal": lambda rng, shape: np.full(shape, 7.0),
    "far from the origin": lambda rng, shape: 1e8 + 1e-3 * rng.normal(size=shape),
    "tight clusters": lambda rng, shape: rng.choice([0, 1e7], (shape[0], 1)) + rng.random(shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape) ** 5,
    "huge": lambda rng, shape: 1e120 * rng.normal(size=shape),
    "tiny": lambda rng, shape: 1e-120 * rng.normal(size=shape),
}


def has_gpu():
    with kernels.using("auto"):
        return kernels.active().__name__.endswith("cuda")


def each(classes):
    return pytest.mark.parametrize("cls", classes)


def quick(cls, **parameters):
    return cls(**_QUICK[cls] | parameters)


def brief(cls, **parameters):
    """For a test of what does not depend on learning. It needs `may_not_learn`."""
    return quick(cls, **_BRIEF.get(cls, {}) | parameters)


@functools.cache
def _fitted(cls):
    return pickle.dumps(quick(cls).fit(*blobs()))


def fitted(cls):
    """A copy of `quick(cls).fit(*blobs())`, which is made once."""
    return pickle.loads(_fitted(cls))


def blobs(n=90, columns=5, classes=3, seed=0, apart=3.0):
    """Gaussian classes of unit spread. Their centres do not depend on the seed."""
    y = np.arange(n) % classes
    centres = apart * np.random.default_rng(99).normal(size=(classes, columns))
    return centres[y] + np.random.default_rng(seed).normal(size=(n, columns)), y


def hidden_classes(n=120, classes=3, seed=0, spread=0.05):
    """Classes that only training finds: a fine grid, beside four directions of loud noise.

    The grid lies aslant, so that no scaling of the columns brings it out. `spread` is that of a
    class, as a share of the grid's step.
    """
    rng, y = np.random.default_rng(seed), np.arange(n) % classes
    grid = (y[:, None] // 3 ** np.arange(len(np.base_repr(classes - 1, 3)))) % 3 - 1
    signal = 0.75 * (grid + spread * rng.normal(size=grid.shape))
    X = np.hstack([signal, rng.uniform(-3, 3, (n, 4))])
    return X @ np.linalg.qr(np.vander(np.linspace(-1, 1, X.shape[1]), increasing=True))[0].T, y


def untrained(model):
    """A new estimator like this one, whose fit stops at the weights that training starts from."""
    parameters = model.get_params()
    return type(model)(**parameters | {"max_iter" if "max_iter" in parameters else "epochs": 0})


def assert_learned(model, train, test, least=0.9):
    """The model, fitted to `train`, gets `test` right, and would not have without training."""
    before, after = untrained(model).fit(*train).score(*test), model.score(*test)
    # Even untrained, a tabular model whitens its features, which brings out much of a hidden grid.
    margin = 0.02 if isinstance(model, TabularKNNClassifier) else 0.2
    assert before < least - margin, f"The data are too easy: {before:.2f} without training."
    assert after > least, f"Training took the accuracy from {before:.2f} only to {after:.2f}."


def output(model, X):
    """All that a model says about some rows, as one array."""
    methods = [name for name in ("transform", "predict_proba") if hasattr(model, name)]
    methods += ["predict"] * hasattr(model, "predict_quantiles")
    return np.column_stack([getattr(model, name)(X) for name in methods])


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def python_command(code, **environment):
    """Arguments for `subprocess` to run code in a new interpreter that can import this module."""
    path = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    return {
        "args": [sys.executable, "-c", textwrap.dedent(code)],
        "env": os.environ | {"PYTHONPATH": path} | environment,
        "text": True,
    }


def run_python(code, cwd=None, **environment):
    """What the code prints. It must succeed."""
    command = python_command(code, **environment)
    result = subprocess.run(**command, cwd=cwd, capture_output=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
