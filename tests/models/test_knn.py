import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import KNNClassifier
from knntools._decisions import energy

import naive
from support import blobs

RULES = [{"weights": "uniform"}, {"weights": "distance"}, {"decision": "energy"}]


@pytest.mark.parametrize("k", [1, 4, 7])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_the_vote_matches_a_loop(k, weights):
    (X, y), (queries, _) = blobs(40, apart=0.5), blobs(10, seed=1, apart=0.5)
    shares = KNNClassifier(k, weights=weights).fit(X, y).predict_proba(queries)
    expected = [naive.vote(X, y, query, k, weights == "distance") for query in queries]
    assert_allclose(shares, expected, atol=2e-9)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_the_energy_matches_a_loop_over_triples(k, seed):
    rng = np.random.default_rng(seed)
    X, queries = rng.normal(size=(20, 2)) * 0.7, rng.normal(size=(6, 2)) * 0.7
    y = rng.permutation([0] * 10 + [1] * 7 + [2] * 2 + [3])
    shares = KNNClassifier(k, decision="energy").fit(X, y).predict_proba(queries)
    nearest = [min(naive.squared(a, b) for b in X if (a != b).any()) for a in X]
    unit = np.sqrt(np.median(nearest) / 2)  # in which the margin is 1
    expected = [naive.softmax(-naive.energies(X / unit, y, query / unit, k)) for query in queries]
    assert_allclose(shares, expected, rtol=1e-7, atol=1e-100)


@pytest.mark.parametrize("rule", RULES)
def test_leave_one_out_is_a_refit_without_the_row(rule, monkeypatch):
    X, y = blobs(24, apart=0.4)
    X[1] = X[0]
    monkeypatch.setattr(energy, "usual_margin", lambda _: 1.0)  # or each refit would have its own
    model = KNNClassifier(3, **rule).fit(X, y)
    expected = np.vstack(
        [
            KNNClassifier(3, **rule).fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])
            for i in range(len(X))
        ]
    )
    assert_allclose(model.predict_proba(), expected, rtol=1e-8)
    assert model.score() == pytest.approx(np.mean(expected.argmax(axis=1) == y))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", range(3))
def test_sample_weights_are_copies_of_rows(rule, seed):
    (X, y), (queries, _) = blobs(30, apart=0.4, seed=seed), blobs(20, seed=9, apart=0.4)
    copies = np.random.default_rng(seed).integers(0, 4, len(X))
    weighted = KNNClassifier(**rule).fit(X, y, sample_weight=copies)
    repeated = KNNClassifier(**rule).fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert_allclose(weighted.predict_proba(queries), repeated.predict_proba(queries), rtol=1e-8)
    assert weighted.score() == pytest.approx(repeated.score())


def test_a_fractional_weight_fills_part_of_a_place():
    model = KNNClassifier(1).fit([[0], [1], [2]], list("abc"), sample_weight=[0.25, 0.5, 1])
    assert_allclose(model.predict_proba([[0]]), [[0.25, 0.5, 0.25]])


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [0, 0], [1]])
def test_bad_sample_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        KNNClassifier(1).fit([[0], [1]], [0, 1], sample_weight=weights)


@pytest.mark.parametrize("labels", ["ab", "ba"])
def test_a_tied_vote_goes_to_the_nearer_neighbour(labels):
    model = KNNClassifier(2).fit([[0], [10]], list(labels))
    assert model.predict([[9], [1], [5]]).tolist() == [labels[1], labels[0], labels[0]]
    assert 0 < model.predict_proba([[9]]).max() - 0.5 <= 1e-9


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("k", [1, 2, 4])
def test_renaming_classes_changes_nothing_even_among_exact_ties(rule, k):
    rng = np.random.default_rng(0)
    X, y = 3 * rng.integers(0, 4, (12, 2)), rng.permutation(12) % 3
    queries, names = rng.integers(0, 7, (200, 2)) * 1.5, np.array(["z", "m", "a"])
    plain, renamed = (KNNClassifier(k, **rule).fit(X, labels) for labels in (y, names[y]))
    assert_array_equal(names[plain.predict(queries)], renamed.predict(queries))


def test_a_row_at_distance_zero_takes_the_whole_weighted_vote():
    model = KNNClassifier(3, weights="distance").fit([[0], [1], [1.1]], [0, 1, 1])
    assert model.predict_proba([[0]]).tolist() == [[1, 0]]


def test_the_rule_can_change_without_a_new_fit():
    X, y = blobs(apart=0.5)
    for first in RULES:
        model = KNNClassifier(**first).fit(X, y).set_params(n_neighbors=2, decision="energy")
        fresh = KNNClassifier(2, decision="energy").fit(X, y)
        assert_array_equal(model.predict_proba(X), fresh.predict_proba(X))


def test_the_model_keeps_its_own_copy():
    X, y = blobs()
    model, queries = KNNClassifier().fit(X, y), X.copy()
    X[:] = 0
    assert model.score(queries, y) == 1


def test_more_neighbours_than_rows_are_refused():
    with pytest.raises(ValueError, match="n_neighbors=5 is more than the 3"):
        KNNClassifier().fit(np.eye(3), [0, 1, 0])
    with pytest.raises(ValueError, match="more than the 2"):
        KNNClassifier(3).fit(np.eye(3), [0, 1, 0]).score()


def test_the_energy_is_the_same_in_any_units():
    X, y = blobs()
    small, large = (KNNClassifier(decision="energy").fit(X * s, y) for s in (1e-6, 1e6))
    assert_allclose(small.predict_proba(), large.predict_proba(), atol=1e-6)


def test_scoring_strings_against_numbers_is_an_error_and_not_zero():
    X, y = blobs()
    with pytest.raises(ValueError, match="strings cannot be compared"):
        KNNClassifier().fit(X, y).score(X, y.astype(str))
