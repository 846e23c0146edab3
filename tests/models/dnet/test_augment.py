"""Learning how rows vary within their classes, and training on varied rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import knntools
from knntools import DNetKNN
from knntools.models._dnet import tangents
from knntools.models._dnet.tangents import Tangents, learn_tangents

from support import blobs, may_not_learn, quick

pytestmark = pytest.mark.jit

TIMES = np.random.default_rng(0).permutation(80) / 80  # so that the columns are in no order


def waves(y, delays):
    """Each class is a smooth wave of its own. A delay of 1 is the time between two readings."""
    phases = np.random.default_rng(99).uniform(0, 2 * np.pi, (1000, 12))[y]
    times = TIMES - np.reshape(delays, (-1, 1)) / len(TIMES)
    angles = 2 * np.pi * times[:, :, None] * np.arange(1, 13) + phases[:, None]
    return np.sin(angles).sum(axis=2).astype(np.float32)


def late_or_early(n=1200, classes=400, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % classes
    noise = rng.normal(0, 0.05, (n, len(TIMES))).astype(np.float32)
    return waves(y, rng.normal(size=n)) + noise, y


def learned(X, y):
    return learn_tangents(X, y, np.arange(len(y)), np.random.default_rng(0))


def moves(found, X):
    return found.vary(X, np.random.default_rng(1)) - X


def test_the_rows_vary_as_in_a_plain_loop(monkeypatch):
    monkeypatch.setattr(tangents, "_BLOCK_CELLS", 40)  # so that there are several blocks
    rng = np.random.default_rng(0)
    X, sources = rng.normal(size=(7, 5)), rng.integers(6, size=(5, 3))
    weights = rng.normal(size=(5, tangents._TANGENTS, 3))
    amounts = np.random.default_rng(1).standard_normal((7, tangents._TANGENTS), np.float32)
    expected = np.zeros_like(X)
    for i, j, k in np.ndindex(*X.shape, tangents._TANGENTS):
        expected[i, j] += amounts[i, k] * (weights[j, k] @ np.append(X[i], 1)[sources[j]])
    assert_allclose(moves(Tangents(sources, weights), X), expected)


def test_waves_that_it_never_saw_move_in_time():
    found, new = learned(*late_or_early()), np.arange(500, 700)
    slopes, moved = waves(new, 0.05) - waves(new, -0.05), moves(found, waves(new, 0))
    along = (moved * slopes).sum(axis=1) / np.linalg.norm(slopes, axis=1)
    assert np.square(along).sum() > 0.8 * np.square(moved).sum()
    delays = 0.1 * along / np.linalg.norm(slopes, axis=1)
    assert 0.5 < delays.std() < 1.5  # the nearest of a class are about 1 apart


def test_neither_the_order_of_the_columns_nor_their_scale_matters():
    (X, y), order = late_or_early(), np.argsort(TIMES)
    sizes = np.square(moves(learned(X, y), X)).mean(axis=0)
    for factor in 1e-6, 1e6:
        changed = factor * X[:, order]
        found = np.square(moves(learned(changed, y), changed) / factor).mean(axis=0)
        assert_allclose(found, sizes[order], rtol=0.2)


WITHOUT_TANGENTS = {
    "noise": lambda X: X,
    "few factors": lambda X: X[:, :5] @ X[:5] + 0.01 * X,
    "many factors": lambda X: X[:, :25] @ X[:25] + 0.01 * X,
    "categories": lambda X: np.eye(10)[X.reshape(len(X), -1, 10).argmax(axis=2)].reshape(X.shape),
    "constant columns": lambda X: X * (np.arange(X.shape[1]) < 3),
    "all equal": np.ones_like,
}


@pytest.mark.parametrize("name", WITHOUT_TANGENTS)
def test_tables_have_no_tangents(name):
    X, y = blobs(1200, columns=80, apart=0.3)
    assert learned(WITHOUT_TANGENTS[name](X).astype(np.float32), y) is None


def test_flags_beside_a_signal_stay_as_they_are():
    X, y = late_or_early()
    X = np.column_stack([X, X[:, :5] > 0])
    assert_array_equal(moves(learned(X, y), X).any(axis=0), np.arange(85) < 80)


def test_too_few_different_rows_have_none():
    X, y = late_or_early(300, classes=100)
    assert learned(X, y) is None
    assert learned(np.tile(X, (4, 1)), np.tile(y, 4)) is None


def test_varied_rows_lower_the_error():
    train, test = late_or_early(1200, classes=600), late_or_early(3000, classes=600, seed=9)
    options = {"n_components": 30, "n_neighbors": 1, "hidden_layers": (128,), "adversarial": 0}
    options |= {"epochs": 40, "batch_size": 1200, "learning_rate": 0.02, "random_state": 0}
    plain, varied = (DNetKNN.improved(augment=a, **options).fit(*train) for a in (False, True))
    assert (plain.augmented_, varied.augmented_) == (False, True)
    assert 1 - varied.score(*test) < 0.85 * (1 - plain.score(*test))


@may_not_learn
def test_where_it_is_skipped_the_fit_is_as_without():
    X, y = blobs(480, columns=60)
    for rows in (X, sparse.csr_array(X)):
        models = [quick(DNetKNN.improved, epochs=1, augment=a).fit(rows, y) for a in (True, False)]
        assert not models[0].augmented_
        assert_array_equal(*(model.transform(X) for model in models))


@may_not_learn
def test_a_checkpoint_resumes_to_the_same_model(tmp_path, monkeypatch):
    monkeypatch.setattr(tangents, "_ROUNDS", 4)
    (X, y), path = late_or_early(), tmp_path / "checkpoint.npz"
    model = quick(DNetKNN.improved, n_neighbors=1, epochs=2)
    whole = model.fit(X, y).transform(X)
    model.set_params(callback=lambda step: step.stage == "fine-tune").fit(X, y, checkpoint=path)
    model.set_params(callback=None).fit(X, y, checkpoint=path).save(tmp_path / "model.npz")
    loaded = knntools.load(tmp_path / "model.npz")
    assert loaded.augmented_
    assert_array_equal(loaded.transform(X), whole)
