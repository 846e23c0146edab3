"""Which columns moved an answer, explanations of the training rows, and how they print."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import KNCA, KNNClassifier, KNNRegressor, TabularKNNClassifier, load
from knntools._decisions import columns

from support import CLASSIFIERS, ROOT, blobs, each, fitted, quick


def plain_effects(answer, X, training):
    """Each column takes eight of its quantiles in turn."""
    ranked = np.sort(training, axis=0)[((np.arange(8) + 0.5) * len(training) / 8).astype(int)]
    effects = np.zeros(X.shape)
    for j in range(X.shape[1]):
        for value in ranked[:, j]:
            changed = X.copy()
            changed[:, j] = value
            effects[:, j] += (answer(X) - answer(changed)) / 8
    return effects


def test_the_effects_on_a_number_are_those_of_the_plain_loop():
    X = np.random.default_rng(0).integers(4, size=(200, 3)).astype(float)
    model, queries = KNNRegressor().fit(X, X[:, 0] * X[:, 1]), X[:20] + np.array([0.1, 0, 0.2])
    expected = plain_effects(model.predict, queries, X)
    assert abs(expected).max() > 1
    assert_allclose(model.explain(queries).columns, expected, atol=1e-9)


@pytest.mark.parametrize("cls", [KNCA, TabularKNNClassifier])
@pytest.mark.jit
def test_the_effects_on_a_class_are_those_on_its_probability(cls):
    model, queries = fitted(cls), blobs(12, seed=1)[0] / 2
    own = np.arange(12), model.predict_proba(queries).argmax(axis=1)
    expected = plain_effects(lambda X: model.predict_proba(X)[own], queries, blobs()[0])
    assert abs(expected).max() > 0.1
    assert_allclose(model.explain(queries).columns, expected, atol=1e-6)


@pytest.mark.jit
def test_each_row_gets_its_own_cause_and_a_category_is_one_column():
    rng = np.random.default_rng(0)
    X, cause = (
        pd.DataFrame(rng.normal(size=(700, 3)), columns=list("abc")),
        rng.integers(6, size=700),
    )
    for j in range(3):
        X.iloc[cause == j, j] = 6
    X.insert(0, "id", [f"R{i}" for i in range(700)])
    X["flag"] = np.where(cause == 3, "red", rng.choice(["green", "blue", None], 700))
    with pytest.warns(UserWarning, match="left out 'id'"):
        model = TabularKNNClassifier(n_estimators=2, random_state=0).fit(X[:600], cause[:600] < 4)
    for why, causes in (model.explain(X[600:]), cause[600:]), (model.explain(), cause[:600]):
        assert why.columns.shape == (len(causes), 5)
        assert not why.columns[:, 0].any()
        assert np.mean(why.columns[causes < 4].argmax(axis=1) == causes[causes < 4] + 1) > 0.95


def test_in_a_sparse_row_each_word_is_taken_out():
    X = sparse.csr_array(np.kron(np.eye(3), np.ones((10, 1))) @ np.eye(3, 40))
    query = np.zeros((1, 40))
    query[0, [1, 30]] = 1
    model = KNNRegressor().fit(X, np.repeat([0.0, 9, 0], 10))
    for given in query, sparse.csr_array(query):
        assert_allclose(model.explain(given).columns[0], 6 * np.eye(40)[1])


@each(CLASSIFIERS)
@pytest.mark.jit
def test_without_rows_each_training_row_is_left_out(cls):
    model = fitted(cls)
    why, own = model.explain(n_neighbors=89), np.arange(90)
    assert not (why.indices == own[:, None]).any()
    shares = [(why.weights * (why.targets == c)).sum(axis=1) for c in model.classes_]
    assert_allclose(np.transpose(shares), model.predict_proba(), atol=2e-3)
    assert (model.score_samples() < model.score_samples(blobs()[0])).all()
    with pytest.raises(ValueError, match="89 rows"):
        model.explain(n_neighbors=90)


def test_a_left_out_row_is_as_if_it_had_never_been_there():
    X, y = np.array([[0.0], [0], [1], [3], [7]]), np.array([1.0, 2, 3, 4, 5])
    model = KNNRegressor(2, weights="uniform").fit(X, y)
    why = model.explain(n_neighbors=2)
    for row in range(5):
        others = np.delete(np.arange(5), row)
        without = KNNRegressor(2).fit(X[others], y[others])
        assert_array_equal(why.indices[row], others[without.explain(X[[row]], 2).indices[0]])
        assert_allclose(why.weights[row], without.explain(X[[row]], 2).weights[0])
        assert_allclose(model.score_samples()[row], without.score_samples(X[[row]])[0])


@pytest.mark.jit
def test_the_columns_survive_saving_pickling_and_later_changes(tmp_path):
    model, (X, y) = fitted(KNCA).set_params(callback=lambda _: None), blobs(6, seed=1)
    expected, why = model.explain(X).columns, model.explain(X)
    model.save(tmp_path / "model.npz")
    assert_allclose(load(tmp_path / "model.npz").explain(X).columns, expected)
    assert model.add(X, y).explain().columns.shape == (96, 5)
    X[:] = 0
    assert_allclose(pickle.loads(pickle.dumps(why)).columns, expected)


@pytest.mark.jit
def test_a_model_that_lacks_the_values_says_so_and_still_prints(monkeypatch):
    monkeypatch.setattr(columns, "_KEPT_CELLS", 100)
    large, old = quick(KNCA).fit(*blobs()), load(ROOT / "tests/io/version_1/KNCA.npz")
    assert large.explain(blobs(3)[0]).columns.any()
    for why, advice in (
        (large.explain(), "as X"),
        (old.explain(np.ones((1, old.n_features_in_))), "again"),
    ):
        assert "weight" in repr(why)
        with pytest.raises(ValueError, match=advice):
            _ = why.columns


def test_an_explanation_prints_as_a_small_table_of_plain_text():
    X = pd.DataFrame({"<b>\x1b": [0, 1, 2, 9, 10, 11], "idle": 0})
    why = KNNClassifier(2).fit(X, ["<i>"] * 3 + ["z"] * 3).explain(X, 2)
    title, header, first, *_, last = repr(why).splitlines()
    assert title == "Query 0: <i> (100%)"
    assert header.split()[:4] == ["row", "target", "distance", "weight"]
    assert first.split()[:6] == ["0", "<i>", "0", "50.0%", "|", r"<b>\x1b"]
    assert last == "... and 3 more"
    assert "<i>" not in why._repr_html_()
    assert "<td>&lt;i&gt;</td>" in why._repr_html_()
