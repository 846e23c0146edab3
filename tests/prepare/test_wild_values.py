"""A few values such as 9999 cost no accuracy and get one warning, but a rare signal is kept."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from knntools import (
    KNCA,
    KTSNE,
    RBM,
    DeepAutoencoder,
    DNetKNN,
    KNNClassifier,
    TabularKNNRegressor,
    datasets,
    metrics,
)
from knntools._prepare.wild_values import tame

from support import SUPERVISED_LEARNERS, blobs, each, hidden_classes, quick

PLACES = {"a cell": (7, 2), "a row": 7, "scattered cells": ([7, 20, 33, 90], [4, 0, 4, 1])}
rng = np.random.default_rng


@each([*SUPERVISED_LEARNERS, DNetKNN.improved])
@pytest.mark.parametrize(("place", "value"), list(zip(PLACES, [-99, 1e30, -99], strict=True)))
@pytest.mark.jit
def test_a_classifier_learns_as_from_clean_data(cls, place, value):
    (X, y), test = hidden_classes(240), hidden_classes(600, seed=1)
    X[PLACES[place]] = value
    before = X.copy()
    with pytest.warns(UserWarning, match="at row 7, column") as caught:
        model = quick(cls).fit(X, y)
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert_array_equal(X, before)
    assert model.score(*test) > 0.95
    if "decision" in model.get_params():
        assert model.set_params(decision="energy").score(*test) > 0.9


@each([RBM, DeepAutoencoder, KTSNE])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.jit
def test_so_does_an_unsupervised_model(cls, place):
    (X, y), (clean, _) = blobs(), blobs(seed=1)
    X = np.vstack([X, X[:9] + 0.1])
    X[PLACES[place]] = 9999
    with pytest.warns(UserWarning, match="9999, at row 7, column") as caught:
        codes = quick(cls).fit(X).transform(clean)
    assert len(caught) == 1
    assert metrics.knn_accuracy(codes, y) > 0.97


@pytest.mark.parametrize("n", [300, 5000])  # on both sides of the size of the sample
@pytest.mark.parametrize("column", [0, 1, 2, 3], ids=["tiny", "large", "binary", "constant"])
def test_a_wild_cell_is_found_in_any_kind_of_column(n, column):
    X = rng(0).random((n, 4)) * [1e-3, 1e3, 1, 0]
    X[:, 2] = X[:, 2] < 0.15
    X[[41, n - 1], column] = 99_999
    with pytest.warns(UserWarning, match=f"2 value.*row 41, column {column}"):
        tamed = tame(X)[0]
    assert np.argwhere(tamed != X).tolist() == [[41, column], [n - 1, column]]


def standardised(X):
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)


def rare_categories():
    return np.column_stack([0.01 * rng(0).random(3000), np.eye(3000, 4), np.arange(3000) % 2 / 99])


ORDINARY = {
    "pixels": lambda: datasets.load("digits").X,
    "standardised pixels": lambda: standardised(datasets.load("digits").X),
    "long tails": lambda: rng(0).exponential(size=(3000, 30)),
    "mostly zero amounts": lambda: np.c_[rng(0).random(900), np.r_[np.zeros(880), 500:2500:100]],
    "rare categories": rare_categories,
    "standardised rare categories": lambda: standardised(rare_categories()),
    "word counts": lambda: rng(0).poisson(0.02, (400, 500)),
    "a far cluster": lambda: rng(0).random((100, 3)) + 1000 * (np.arange(100) < 10)[:, None],
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_data_are_left_alone(kind):
    X = ORDINARY[kind]()
    assert tame(X)[0] is X


@pytest.mark.jit
def test_far_values_that_mark_out_a_rare_class_are_kept():
    X, y = blobs(300, classes=2)
    y[:9] = 2
    X[:9, 0] += 1000
    assert quick(KNCA).fit(X, y).predict(X[:9]).tolist() == [2] * 9


def test_plain_knn_needs_no_help():
    X, y = blobs()
    X[7] = 9999
    assert KNNClassifier().fit(X, y).score(*blobs(seed=1)) == 1


@each([*SUPERVISED_LEARNERS, DNetKNN.improved])
@pytest.mark.jit
def test_large_amounts_that_mark_a_part_of_a_rare_class_are_learned(cls):
    X, y = rng(0).normal(size=(1800, 4)), np.arange(1800) % 10 == 0
    large = np.arange(1800) % 30 == 0
    X[large, 0] = rng(1).uniform(100, 300, large.sum())
    with pytest.warns(UserWarning, match="20 value.*row 0, column 0"):
        model = quick(cls).fit(X[:600], y[:600])
    assert model.predict(X[600:][large[600:]]).mean() > 0.95
    assert model.predict(X[600:][~y[600:]]).mean() < 0.05


@pytest.mark.jit
def test_a_map_keeps_two_small_far_clusters_apart():
    X, y = rng(0).normal(size=(400, 6)), np.repeat([1, 2, 0], [9, 9, 382])
    X[:, 0] += 50 * y
    with pytest.warns(UserWarning, match="18 value"):
        places = KTSNE(perplexity=5, max_iter=300, random_state=0).fit_transform(X)
    assert_array_equal(KNNClassifier().fit(places, y).predict(), y)


@pytest.mark.parametrize("value", [-9999, 1e30])
@pytest.mark.jit
def test_a_wild_target_spoils_no_answer(value):
    X = rng(0).normal(size=(600, 3))
    y = 20 + 3 * X[:, 0]
    with pytest.warns(UserWarning, match="y has 1 value.*at row 7"):
        model = quick(TabularKNNRegressor).fit(
            X[:200], np.where(np.arange(200) == 7, value, y[:200])
        )
    assert model.score(X[200:], y[200:]) > 0.9


@pytest.mark.jit
def test_rare_large_targets_that_the_columns_predict_are_answered_in_full():
    X = rng(0).normal(size=(900, 3))
    X[:, 1] = is_rare = np.arange(900) % 25 == 0
    y = X[:, 0] + 1000 * is_rare
    with pytest.warns(UserWarning, match="y has 16 value"):
        model = quick(TabularKNNRegressor).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.95
