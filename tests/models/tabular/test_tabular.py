"""What the tabular estimators promise beyond the tests that all the estimators share."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import TabularKNNClassifier, TabularKNNRegressor, load

from support import assert_learned, each, may_not_learn, output, quick

both = each([TabularKNNClassifier, TabularKNNRegressor])
pytestmark = [pytest.mark.jit, pytest.mark.filterwarnings("ignore:.*(one-hot|turned the dates)")]


def shop(cls, n=400, seed=0):
    """The target depends on the colour, on the size, and on whether the size is known."""
    rng = np.random.default_rng(seed)
    size, colour = rng.normal(size=n), rng.choice(["red", "green", "blue"], n)
    gap = rng.random(n) < 0.15
    y = np.where(gap, 2, size) * np.where(colour == "red", -1, 1)
    X = pd.DataFrame(rng.normal(size=(n, 10)), columns=[f"noise{i}" for i in range(10)])
    X.insert(0, "size", np.where(gap, np.nan, 1000 * size))
    X.insert(1, "colour", colour)
    return X, y > 0 if cls is TabularKNNClassifier else y


@pytest.fixture(scope="module", params=[TabularKNNClassifier, TabularKNNRegressor])
def model(request):
    return quick(request.param, n_estimators=4, max_iter=10).fit(*shop(request.param))


def test_it_learns_and_says_from_which_columns(model):
    assert_learned(model, shop(type(model)), shop(type(model), seed=1))
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[:2].min() > 0.2
    assert model.feature_importances_[2:].sum() < 0.1


def test_the_weights_of_an_explanation_make_the_answer(model):
    X = shop(type(model), 20, seed=1)[0]
    why = model.explain(X, 400)
    answers = model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)
    assert_allclose((why.weights * why.targets).sum(axis=1), answers, atol=1e-8)
    assert_allclose(why.weights.sum(axis=1), 1)
    assert why.weights.min() >= 0


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.table])
def test_one_row_gets_the_answer_that_it_gets_among_many(model, convert, tmp_path):
    X = shop(type(model), 300, seed=1)[0]
    expected = output(model, X)
    model.save(tmp_path / "model.npz")
    for copy in model, load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        for row in 0, X["size"].isna().argmax():
            assert_allclose(output(copy, convert(X.iloc[[row]])), expected[[row]], atol=1e-6)


def test_an_unseen_category_or_a_huge_value_gets_a_finite_answer(model):
    X = shop(type(model), 3, seed=1)[0].assign(colour="mauve", noise0=[1e100, 0, 0])
    with pytest.warns(UserWarning, match="mauve"):
        assert np.isfinite(output(model, X)).all()
    with pytest.raises(ValueError, match=r"row 0.*noise1"):
        model.predict(X.assign(colour="red", noise1=np.inf))


@both
def test_nan_in_an_array_is_a_gap(cls):
    def as_array(X, y):
        return X.assign(colour=X["colour"] == "red").to_numpy(float), y

    train, test = as_array(*shop(cls)), as_array(*shop(cls, seed=1))
    assert_learned(quick(cls, max_iter=10).fit(*train), train, test)


@both
@pytest.mark.filterwarnings("ignore:.*(empty|left out)")
def test_columns_that_are_empty_constant_or_all_different_do_no_harm(cls):
    def padded(X, y):
        return X.assign(empty=np.nan, same=7, name=[f"{x:.9f} Ltd" for x in X["noise0"]]), y

    model = quick(cls, max_iter=10).fit(*padded(*shop(cls)))
    assert model.score(*padded(*shop(cls, seed=1))) > 0.9
    assert_array_equal(model.feature_importances_[-3:-1], 0)
    assert model.feature_importances_[-1] < 0.01


@both
def test_what_cannot_be_learned_from_is_refused(cls):
    X, y = shop(cls)
    with pytest.raises(ValueError, match="Every column of X is constant or empty"):
        quick(cls).fit(np.full(X.shape, 3.3), y)
    with pytest.raises(MemoryError, match="n_components"):
        quick(cls, n_components=10**9).fit(X, y)


def test_a_constant_target_is_predicted_with_a_warning():
    X = shop(TabularKNNRegressor)[0]
    with pytest.warns(UserWarning, match="learned nothing"):
        model = quick(TabularKNNRegressor).fit(X, np.full(len(X), 2.5))
    assert_array_equal(model.predict(X), 2.5)


@may_not_learn
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e8)])
def test_the_units_of_the_target_do_not_matter(scale, offset):
    (X, y), (new, truth) = (shop(TabularKNNRegressor, seed=seed) for seed in (0, 1))
    model = quick(TabularKNNRegressor, max_iter=10).fit(X, scale * y + offset)
    assert model.score(new, scale * truth + offset) > 0.9


def test_quantiles_follow_the_noise():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    y = 10 * X[:, 0] + rng.normal(size=3000)
    model = quick(TabularKNNRegressor).fit(X[:1000], y[:1000])
    low, high = model.predict_quantiles(X[1000:], [0.05, 0.95]).T
    assert 0.83 < np.mean((low <= y[1000:]) & (y[1000:] <= high)) < 0.96
    assert np.mean(high - low) < 4  # the noise alone spans 3.3


def test_class_weights_multiply_the_probabilities():
    X, y = shop(TabularKNNClassifier)
    model = quick(TabularKNNClassifier).fit(X, y)
    expected = model.predict_proba(X) * [1, 9]
    found = model.set_params(class_weight={True: 9}).predict_proba(X)
    assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-8)
