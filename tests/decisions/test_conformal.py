"""Sets and intervals hold on new rows, however few the training rows."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import KNCA, DNetKNN, KNNClassifier, KNNRegressor, TabularKNNRegressor, load
from knntools._decisions.conformal import LEVELS, least_chances, place_of, quantile_shifts

from support import CLASSIFIERS, REGRESSORS, ROOT, blobs, each, may_not_learn, quick

pytestmark = pytest.mark.jit


def noisy_plane(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, 2 * X[:, 0] + rng.exponential(size=n)


def held(model, X, y, coverage=0.9):
    low, high = model.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2]).T
    return np.mean((low <= y) & (y <= high))


def test_a_shift_is_the_miss_of_the_right_rank():
    rng = np.random.default_rng(0)
    truth, quantiles = 9 * rng.normal(size=99), np.sort(rng.normal(size=(99, len(LEVELS))))
    shifts = quantile_shifts(quantiles, truth, np.ones(99), 99)
    for level in 0.05, 0.8, 0.95:
        misses = np.sort(truth - quantiles[:, place_of(level)])
        assert shifts[place_of(level)] == pytest.approx(misses[round(100 * level) - 1], rel=0.02)
    assert (np.diff(shifts) >= 0).all()


def test_the_least_chance_is_a_standard_error_beyond_the_right_rank():
    chances = np.linspace(0.01, 0.99, 99)
    least = least_chances(-np.log(chances), np.ones(99), 99)
    assert np.sum(chances >= least[place_of(0.9)]) == 90 + 3
    assert least[place_of(0.995)] == 0  # which 99 rows cannot show


@each(REGRESSORS)
@pytest.mark.parametrize(("n", "seeds"), [(12, 8), (400, 2)])
@may_not_learn
def test_intervals_hold(cls, n, seeds):
    models, test = [quick(cls).fit(*noisy_plane(n, s)) for s in range(seeds)], noisy_plane(2000, 99)
    assert 0.84 < np.mean([held(model, *test) for model in models]) < (0.99 if n < 50 else 0.95)
    half = np.mean([held(model, *test, 0.5) for model in models])
    assert 0.4 < half < (0.75 if n < 50 else 0.65)  # a few rows call for caution


@each(REGRESSORS)
def test_quantiles_never_cross_and_are_saved(cls, tmp_path):
    model, (X, _) = quick(cls).fit(*noisy_plane(60, 0)), noisy_plane(50, 1)
    found = model.predict_quantiles(X, np.linspace(0, 1, 78))
    assert (np.diff(found) >= 0).all()
    model.save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict_quantiles(X, 1), found[:, -1])


def test_intervals_follow_a_new_k_and_ignore_repeats():
    (X, y), test = noisy_plane(300, 0), noisy_plane(2000, 1)
    model = KNNRegressor().fit(X, y)
    for k in 1, 40:
        assert 0.85 < held(model.set_params(n_neighbors=k), *test) < 0.96
    assert 0.85 < held(KNNRegressor().fit(X.repeat(4, axis=0), y.repeat(4)), *test) < 0.96


@each([KNNRegressor, TabularKNNRegressor])
@may_not_learn
def test_quantiles_among_equal_rows_take_bounded_memory(cls):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(9000, 2)).astype(float)
    model = quick(cls).fit(X, X[:, 0] + rng.normal(size=9000))
    model.predict_quantiles(X[:1], 0.9)
    tracemalloc.start()
    model.predict_quantiles(X[:200], [0.05, 0.95])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@each([*CLASSIFIERS, DNetKNN.improved])
@may_not_learn
def test_sets_hold_and_are_no_larger_than_they_need_be(cls, tmp_path):
    train, (X, y) = (blobs(n, 8, classes=4, seed=n, apart=0.5) for n in (300, 2000))
    model = quick(cls).fit(*train)
    sets, rows = model.predict_set(X), np.arange(len(y))
    assert model.score(X, y) < 0.8
    assert 0.87 < sets[rows, y].mean() < 0.98
    assert sets.sum(axis=1).mean() < 3
    assert sets[rows, model.predict(X)].all()
    assert (model.predict_set(X, 0.8) <= sets).all()
    model.save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict_set(X), sets)


def test_sets_hold_for_a_class_that_was_added():
    (X, y), (new, truth) = (blobs(n, 8, classes=4, seed=n, apart=0.5) for n in (400, 2000))
    model = KNCA().fit(X[y < 3], y[y < 3]).add(X[y == 3], y[y == 3])
    assert model.predict_set(new)[truth == 3, 3].mean() > 0.85


def test_what_cannot_be_known_is_not_ruled_out():
    assert KNNClassifier(1).fit([[0], [9]], ["a", "b"]).predict_set([[0]]).all()
    assert_allclose(KNNRegressor(1).fit([[0]], [3.0]).predict_quantiles([[5]], [0.1, 0.9]), 3)
    with pytest.raises(ValueError, match="coverage must be"):
        KNNClassifier().fit(*blobs()).predict_set(blobs()[0], 90)
    old = pickle.loads((ROOT / "tests/io/release_4880590/KNCA.pickle").read_bytes())
    with pytest.raises(ValueError, match="Fit it again"):
        old.predict_set(np.zeros((1, old.n_features_in_)))
