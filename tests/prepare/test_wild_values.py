"""A few values such as 9999 cost no accuracy and get one warning. Ordinary data get none."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from knntools import KNCA, KTSNE, RBM, DeepAutoencoder, DNetKNN, KNNClassifier, datasets, metrics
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
        tamed = tame(X)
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
    assert tame(X) is X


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
