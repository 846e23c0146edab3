"""The soft vote, class weights, and explanations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import log_loss

from knntools import KNCA, LMNN, DNetKNN, KNNClassifier, load

from support import VOTERS, blobs, each, may_not_learn, quick


def test_the_soft_vote_matches_a_loop():
    (X, y), (queries, _) = blobs(200, apart=0.5), blobs(10, seed=1, apart=0.5)
    model = KNNClassifier(decision="soft").fit(X, y)
    temperature, share = model._calibrated(0)
    for distances, found in zip(cdist(queries, X), model.predict_proba(queries), strict=True):
        near = distances.argsort()[:128]
        votes = np.bincount(y[near], np.exp(-distances[near] / temperature))
        assert_allclose(found, (1 - share) * votes / votes.sum() + share * np.bincount(y) / 200)


@each([*VOTERS, DNetKNN.improved])
@pytest.mark.jit
def test_soft_probabilities_beat_the_votes_and_need_no_new_fit(cls, tmp_path):
    train, (X, y) = blobs(200, apart=0.6), blobs(1000, seed=1, apart=0.6)
    model = quick(cls, decision="vote").fit(*train)
    votes, soft = model.predict_proba(X), model.set_params(decision="soft").predict_proba(X)
    assert log_loss(y, soft) < min(0.7 * log_loss(y, votes), 0.8 * np.log(3))
    assert 0 < soft.min() < soft.max() < 1
    quick(cls, decision="soft").fit(*train).save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict_proba(X), soft)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_soft_vote_has_no_units(unit):
    X, y = blobs(apart=0.5)
    plain, scaled = (KNNClassifier(decision="soft").fit(u * X, y) for u in (1, unit))
    assert_allclose(plain.predict_proba(), scaled.predict_proba())


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (DNetKNN.improved, {"epochs": 40}),
        (DNetKNN.improved, {"warm_start": True}),
        (DNetKNN, {"early_stopping": True, "validation_fraction": 0.3, "decision": "soft"}),
        (KNCA, {"regularization": None}),
        (LMNN, {}),
    ],
)
@may_not_learn
@pytest.mark.jit
def test_an_encoder_that_has_memorised_noise_is_calibrated_on_held_out_rows(cls, options):
    (X, y), (new, truth) = blobs(200, columns=30, apart=0.1), blobs(900, 30, seed=1, apart=0.1)
    model = quick(cls, **options).fit(X, y)
    assert log_loss(truth, model.predict_proba(new)) < 1.1 * np.log(3)


@pytest.mark.parametrize("decision", ["soft", "energy"])
@pytest.mark.parametrize("class_weight", [{0: 0.5, 2: 7}, "balanced"])
def test_class_weights_multiply_the_probabilities(decision, class_weight, tmp_path):
    X, y = blobs(apart=0.3)
    X, y[:40] = X / 2, 0
    model = KNNClassifier(decision=decision).fit(X, y)
    factors = 1 / np.bincount(y) if class_weight == "balanced" else [0.5, 1, 7]
    expected, before = model.predict_proba(X + 0.1) * factors, model.predict(X + 0.1)
    model.set_params(class_weight=class_weight).save(tmp_path / "model.npz")
    for copy in model, load(tmp_path / "model.npz"):
        found = copy.predict_proba(X + 0.1)
        assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-7)
        assert_array_equal(copy.predict(X + 0.1), found.argmax(axis=1))
    assert decision == "energy" or (model.predict(X + 0.1) != before).any()


def test_under_class_weights_the_vote_gains_a_soft_voter():
    (X, y), (queries, _) = blobs(apart=0.3), blobs(20, seed=1)
    model, factors = KNNClassifier(4).fit(X, y), np.array([1, 4, 2])
    votes = model.predict_proba(queries)
    assert_array_equal(model.set_params(class_weight={0: 1}).predict_proba(queries), votes)
    found = model.set_params(class_weight=dict(enumerate(factors))).predict_proba(queries)
    soft, share = KNNClassifier(decision="soft").fit(X, y).predict_proba(queries), 0.75 / 5
    expected = ((1 - share) * votes + share * soft) * factors
    assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-7)


@each([KNNClassifier, KNCA])
@pytest.mark.jit
def test_each_rise_in_a_rare_classs_weight_finds_more_of_it(cls):
    def rare(n, seed):
        y = np.arange(n) % 100 == 0
        return np.random.default_rng(seed).normal(size=(n, 3)) + 1.2 * y[:, None], y

    model, (X, y) = quick(cls).fit(*rare(2000, 0)), rare(20_000, 1)
    weights = 1, 10, 100, 1000, 1e9
    found = [model.set_params(class_weight={True: w}).predict(X[y]).mean() for w in weights]
    assert (np.diff(found) > 0).all()
    assert found[-1] == 1
    balanced = model.set_params(class_weight="balanced").predict(X)
    assert balanced[y].mean() - balanced[~y].mean() > 0.35


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_energy_has_no_units(unit):
    X, y = blobs(apart=0.5)
    plain, scaled = (KNNClassifier(decision="energy").fit(u * X, y) for u in (1, unit))
    assert_allclose(plain.predict_proba(), scaled.predict_proba(), atol=1e-9)


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [({"0": 2}, "has '0', but the classes are 0, 1, 2"), ({1: 0}, r"class_weight\[1\] must be")],
)
def test_bad_class_weights_are_refused_before_training(class_weight, message):
    with pytest.raises(ValueError, match=message):
        KNCA(class_weight=class_weight, callback=lambda step: 1 / 0).fit(*blobs())


@each(VOTERS)
@pytest.mark.parametrize("decision", ["vote", "soft"])
@pytest.mark.parametrize("class_weight", [None, {"b": 3}])
@pytest.mark.jit
def test_the_weights_of_an_explanation_make_the_answer(cls, decision, class_weight):
    (X, y), (queries, _) = blobs(150, apart=0.7), blobs(20, seed=1, apart=0.7)
    X[:9], y = X[9], np.array(list("abc"))[y]
    model = quick(cls, decision=decision, class_weight=class_weight).fit(X, y)
    whole, short = model.explain(queries, 150), model.explain(queries)
    shares = [(whole.weights * (whole.targets == c)).sum(axis=1) for c in model.classes_]
    assert_allclose(np.transpose(shares), model.predict_proba(queries), atol=1e-8)
    assert_array_equal(np.sort(whole.indices), np.tile(np.arange(150), (20, 1)))
    assert_array_equal(whole.targets, y[whole.indices])
    assert (np.diff(whole.weights) <= 0).all()
    assert_allclose(short.weights, whole.weights[:, :5])

    table = cdist(model._codes_of(queries, 0), model._codes_of(X, 0))
    distances = np.take_along_axis(table, short.indices, axis=1)
    assert_allclose(short.distances, distances, atol=1e-5)


def test_an_explanation_counts_sample_weights_and_ties():
    X, y = [[0], [1], [1], [1], [5], [9]], list("abbcaa")
    why = KNNClassifier(3).fit(X, y, sample_weight=[1, 0, 1, 3, 1, 1]).explain([[0]], 5)
    assert why.indices.tolist() == [[3, 0, 2, 4, 5]]
    assert_allclose(why.weights, [[1 / 2, 1 / 3, 1 / 6, 0, 0]])


def test_what_cannot_be_explained_is_refused():
    model = KNNClassifier().fit(*blobs())
    with pytest.raises(ValueError, match="91 neighbours: there are 90"):
        model.explain([[0] * 5], 91)
    with pytest.raises(ValueError, match="decision='vote' or 'soft'"):
        model.set_params(decision="energy").explain([[0] * 5])
