"""Rows at equal distances, and equal rows, never make a result depend on their order."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import KNCA, KTSNE, LMNN, DNetKNN, KNNClassifier, kernels, metrics
from knntools._prepare.repeats import without_repeats
from knntools.kernels import search_sizes
from knntools.neighbors import kneighbors, targets_and_impostors
from knntools.neighbors._duplicates import first_equal_rows
from knntools.neighbors._index import FixedIndex

import naive
from support import SUPERVISED_LEARNERS, VOTERS, each, hidden_classes, output, quick

RULES = [{"weights": "uniform"}, {"weights": "distance"}, {"decision": "energy"}]


def grid(seed, n=60, classes=3):
    rng = np.random.default_rng(seed)
    return 2 * rng.integers(0, 4, (n, 2)), rng.integers(0, classes, n), rng.integers(0, 7, (50, 2))


def one_hot(n, columns, categories, seed=0):
    return np.eye(categories)[np.random.default_rng(seed).integers(0, categories, (n, columns))]


@pytest.mark.parametrize("k", [1, 4, 9])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("unit", [1, 0.1])  # tenths are not exact, so they tie only nearly
def test_tied_rows_share_the_last_votes(k, weights, unit):
    X, y, queries = grid(k)
    queries = queries[queries.sum(axis=1) % 2 == 1]  # none is at distance zero
    shares = KNNClassifier(k, weights=weights).fit(unit * X, y).predict_proba(unit * queries)
    expected = [naive.vote(X, y, query, k, weights == "distance") for query in queries]
    assert_allclose(shares, expected, atol=2e-9)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("k", [1, 2, 5])
@pytest.mark.parametrize("n", [12, 60])
def test_neither_the_order_of_rows_nor_the_names_of_classes_matter(rule, k, n):
    for seed in range(5):
        (X, y, queries), names = grid(seed, n), np.array(["z", "m", "a"])
        order = np.random.default_rng(seed).permutation(n)
        first = KNNClassifier(k, **rule).fit(X, y)
        second = KNNClassifier(k, **rule).fit(X[order], names[y][order])
        assert_array_equal(names[first.predict(queries)], second.predict(queries))
        assert_array_equal(names[first.predict()][order], second.predict())
        shares = first.predict_proba(queries)
        assert_array_equal(first.classes_[shares.argmax(axis=1)], first.predict(queries))
        assert 0 <= shares.min() <= shares.max() <= 1
        assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("rule", RULES)
def test_leave_one_out_among_duplicates_is_a_refit_without_the_row(rule):
    X, y, _ = grid(0, 40)
    weights = np.random.default_rng(0).choice([0.5, 1], len(X))
    model = KNNClassifier(3, **rule)

    def fit(weights):
        model.fit(X, y, weights)._margin = 1.0  # which would follow the rows
        return model

    expected = [fit(weights * (np.arange(40) != i)).predict_proba(X[[i]])[0] for i in range(40)]
    assert_allclose(fit(weights).predict_proba(), expected, atol=2e-9)


@each([*VOTERS, DNetKNN.improved])
@pytest.mark.parametrize("decision", ["vote", "energy"])
@pytest.mark.jit
def test_a_categorical_table_sorted_by_class(cls, decision):
    X = one_hot(900, 2, 3)
    truth = X[:, 0].argmax(axis=1)
    y = np.where(np.random.default_rng(1).random(900) < 0.2, (truth + 1) % 3, truth)
    X, order = X.reshape(900, -1), np.argsort(y)
    model = quick(cls, decision=decision).fit(X[order], y[order])
    assert model.score(X, truth) == 1
    assert metrics.knn_accuracy(X[order], y[order]) == np.mean(y == truth)


def test_no_probability_passes_one():
    X = np.arange(120.0)[:, None]
    for weights in "uniform", "distance":
        for k in range(1, 60):
            assert KNNClassifier(k, weights=weights).fit(X, X[:, 0] > 60).predict_proba().max() == 1


def test_mining_breaks_ties_by_the_seed():
    X, y = np.zeros((200, 1)), np.repeat(np.arange(4), 50)
    for cap in None, 4:
        first, again, other = (
            np.hstack(targets_and_impostors(X, y, 3, 5, max_impostors=cap, random_state=seed))
            for seed in (1, 1, 2)
        )
        assert_array_equal(first, again)
        assert (first != other).mean() > 0.5
        assert (y[first[:, :3]] == y[:, None]).all()
        assert (y[first[:, 3:]] != y[:, None]).all()
        assert 0.3 < (first % 50 >= 25).mean() < 0.7  # by index, it would be 0


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.jit
def test_an_embedding_of_tied_rows_does_not_follow_their_order(metric):
    X = np.eye(100) if metric == "euclidean" else 1 - np.eye(100)  # all equally far apart
    hubs = []
    for seed in range(4):
        model = KTSNE(n_neighbors=1, perplexity=2, metric=metric, init="random", random_state=seed)
        points = model.set_params(max_iter=100).fit_transform(X)
        hubs += np.linalg.norm(points - np.median(points, axis=0), axis=1).argsort()[:5].tolist()
    assert np.mean(np.array(hubs) < 10) < 0.5


@pytest.mark.parametrize("kind", ["one-hot", "duplicates"])
@pytest.mark.jit
def test_ties_do_not_make_a_search_measure_every_row(kind, monkeypatch):
    X = one_hot(5000, 10, 5).reshape(5000, -1)
    X = X if kind == "one-hot" else X[np.arange(5000) % 20]
    measured, measure = [], kernels.active().euclidean_distances

    def counting(queries, X, query, candidates, scale):
        measured.append(len(candidates))
        return measure(queries, X, query, candidates, scale)

    monkeypatch.setattr(kernels.active(), "euclidean_distances", counting)
    KNNClassifier().fit(X, np.arange(5000) % 2).predict(X[:500])
    assert 0 < sum(measured) < 500 * 50


def test_too_many_candidates_are_taken_a_few_queries_at_a_time(monkeypatch):
    monkeypatch.setattr(search_sizes, "MAX_CANDIDATES", 50)
    assert_array_equal(kneighbors(np.eye(30), 3)[1], naive.kneighbors(np.eye(30), 3, None)[1])


def test_an_index_serves_queries_of_any_size_one_after_another():
    X, _, queries = grid(0)
    index = FixedIndex(X * 1e-20)
    for factor in 1e-20, 1e-12, 1e60, 1e-20:
        distances, _ = index.query(queries * factor, 4)
        assert_allclose(distances, naive.kneighbors(X * 1e-20, 4, queries * factor)[0])


def test_rows_that_share_a_key_by_rounding_are_not_taken_as_equal():
    X = np.array([[1e20, 0], [1e20, 1], [1e20, 0], [1e20, 1], [0.0, 0], [-0.0, 0]])
    assert first_equal_rows(X).tolist() == [0, 1, 0, 1, 4, 4]


@each([*SUPERVISED_LEARNERS, DNetKNN.improved])
@pytest.mark.jit
def test_repeating_every_row_changes_no_training(cls):
    (X, y), (queries, truth) = hidden_classes(), hidden_classes(seed=1)
    once, often = (quick(cls).fit(np.tile(X, (n, 1)), np.tile(y, n)) for n in (1, 7))
    assert often.score(queries, truth) > max(0.9, once.score(queries, truth) - 0.03)
    if cls in (KNCA, LMNN):
        assert_allclose(often.transform(queries), once.transform(queries))
    assert len(often.predict()) == 7 * len(X)


def test_thinned_rows_keep_the_proportions_of_their_classes():
    X = np.repeat([0, 0, 1, 2, 3], [12, 4, 5, 5, 6])[:, None]
    labels = np.repeat([0, 1, 0, 1, 2], [12, 4, 5, 5, 6])
    kept = without_repeats(X, labels, 1)
    assert X[kept, 0].tolist() == [0, 0, 0, 0, 1, 2] + [3] * 3  # class 2 has no other neighbours
    assert labels[kept][:4].tolist() == [0, 0, 0, 1]


@each(VOTERS)
@pytest.mark.jit
def test_a_new_fit_does_not_use_the_index_of_the_last(cls):
    (X, y), (other, _) = hidden_classes(), hidden_classes(seed=1)
    model = quick(cls).fit(other, y)
    output(model, X)
    assert_array_equal(output(model.fit(X, y), other), output(quick(cls).fit(X, y), other))
