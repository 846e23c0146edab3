"""`groups` and `sample_weight`, from the losses up."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from knntools import KNCA, DNetKNN, KNNClassifier, TabularKNNClassifier, TabularKNNRegressor
from knntools.losses._knca import knca_unchecked
from knntools.losses._lmnn import LMNNLoss
from knntools.losses._mcml import mcml_unchecked
from knntools.losses._soft_neighbors import soft_neighbors_unchecked
from knntools.neighbors._targets import find_targets
from knntools.optimize import check_gradient

from support import (
    CLASSIFIERS,
    REGRESSORS,
    SUPERVISED_LEARNERS,
    blobs,
    brief,
    each,
    hidden_classes,
    may_not_learn,
    output,
    quick,
)

pytestmark = pytest.mark.jit
WEIGHED = [KNCA, TabularKNNClassifier, TabularKNNRegressor]

rng = np.random.default_rng
CODES, LABELS, WEIGHTS = rng(0).normal(size=(12, 2)), np.arange(12) % 2, rng(0).random(12)
GROUPS = np.arange(12) // 3
SQUARED = ((CODES[:, None] - CODES) ** 2).sum(axis=2)
APART, ALIKE = GROUPS[:, None] != GROUPS, LABELS[:, None] == LABELS
TARGETS = np.where(APART & ALIKE, SQUARED, np.inf).argsort(axis=1)[:, :2]


def plain_knca():
    total = 0
    for i in range(12):
        draws = np.array(list(itertools.combinations(np.flatnonzero(APART[i]), 3)))
        chances = np.exp(-SQUARED[i, draws].sum(axis=1))
        total -= WEIGHTS[i] * np.log(chances[ALIKE[i, draws].sum(axis=1) > 1].sum() / chances.sum())
    return total


def plain_soft_neighbors():
    picks = np.exp(-np.sqrt(SQUARED + 0.001)) * APART
    return -WEIGHTS @ np.log((picks * ALIKE).sum(axis=1) / picks.sum(axis=1) + 0.001)


def plain_mcml():
    P, Q = (A / A.sum(axis=1, keepdims=True) for A in (APART & ALIKE, np.exp(-SQUARED) * APART))
    return P[P > 0] @ np.log(P[P > 0] / Q[P > 0])


def plain_lmnn():
    pull = np.take_along_axis(SQUARED, TARGETS, 1)
    push = np.maximum(1 + pull[:, :, None] - SQUARED[:, None], 0) * (APART & ~ALIKE)[:, None]
    return (pull.sum() + push.sum()) / 2


@pytest.mark.parametrize(
    ("loss", "plain"),
    [
        (lambda z: knca_unchecked(z, LABELS, 3, "majority", WEIGHTS, GROUPS), plain_knca),
        (lambda z: soft_neighbors_unchecked(z, LABELS, WEIGHTS, GROUPS), plain_soft_neighbors),
        (lambda z: mcml_unchecked(z, LABELS, GROUPS), plain_mcml),
        (lambda z: LMNNLoss(LABELS, TARGETS, 0.5, GROUPS)(z), plain_lmnn),
    ],
)
def test_each_loss_matches_its_plain_form_and_its_gradient(loss, plain):
    assert loss(CODES)[0] == pytest.approx(plain(), rel=1e-5)
    assert check_gradient(loss, CODES) < 1e-4


def test_targets_are_the_nearest_in_other_groups():
    members = [np.flatnonzero(c == LABELS) for c in (0, 1)]
    assert (find_targets(CODES, members, 2, GROUPS) == TARGETS).all()


def visits(n_people, n_visits, seed):
    """Nearly equal rows for each person. Two of ten columns set the odds, and the number."""
    Z = rng(seed).normal(size=(n_people, 10))
    number = Z[:, 0] + Z[:, 1] + rng(seed + 100).logistic(size=n_people)
    X = Z.repeat(n_visits, axis=0) + 0.02 * rng(seed).normal(size=(n_people * n_visits, 10))
    names = np.array([f"person {i}" for i in range(n_people)])
    return X, number.repeat(n_visits), names.repeat(n_visits)


@each([*CLASSIFIERS, DNetKNN.improved])
@may_not_learn
def test_probabilities_and_sets_hold_for_new_groups(cls):
    (new, truth, _), held = visits(2000, 1, 1), []
    truth = (truth > 0).astype(int)
    for X, y, groups in (visits(200, 4, seed) for seed in (0, 2, 4)):  # sets hold on average
        model = quick(cls).fit(X, y > 0, groups=groups)
        held.append(model.predict_set(new)[np.arange(2000), truth].mean())
    assert np.mean(held) > 0.86
    if cls is not DNetKNN:  # which holds no rows out
        model.decision = "soft"
        assert log_loss(truth, model.predict_proba(new)) < 0.75


def test_without_groups_they_would_not():
    (X, y, _), (new, truth, _) = visits(70, 6, 0), visits(2000, 1, 1)
    model = KNNClassifier(decision="soft").fit(X, y > 0)
    assert log_loss(truth > 0, model.predict_proba(new)) > 1.5


@each(REGRESSORS)
@may_not_learn
def test_intervals_hold_for_new_groups(cls):
    (X, y, groups), (new, truth, _) = visits(200, 4, 0), visits(2000, 1, 1)
    low, high = quick(cls).fit(X, y, groups=groups).predict_quantiles(new, [0.05, 0.95]).T
    assert 0.82 < np.mean((low <= truth) & (truth <= high)) < 0.98


@each([*SUPERVISED_LEARNERS, DNetKNN.improved])
def test_near_copies_do_not_hide_what_there_is_to_learn(cls):
    """Each row's own group would fill all its k places under any distance."""
    X, y = hidden_classes(90)
    X = X.repeat(7, axis=0) + 0.001 * rng(0).normal(size=(630, 5))
    model = quick(cls).fit(X, y.repeat(7), groups=np.arange(630) // 7)
    assert model.score(*hidden_classes(600, seed=1)) > 0.9


@each([*SUPERVISED_LEARNERS, DNetKNN.improved, TabularKNNRegressor])
@may_not_learn
def test_two_groups_are_enough(cls):
    X, y = blobs()
    assert np.isfinite(output(brief(cls).fit(X, y, groups=np.arange(90) < 30), X)).all()


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([0, 1], "one value for each of the 90 rows"),
        ([1] * 90, "in one group"),
        ([*range(89), None], "missing value at row 89"),
        (np.arange(90) % 3, "Each class lies within one group"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        KNCA().fit(*blobs(), groups=groups)


@each(WEIGHED)
def test_a_weight_is_a_count_of_copies_in_any_order(cls):
    (X, y), weights = blobs(apart=1), rng(0).integers(4, size=90)
    X[weights == 0] = 1e6  # which cannot matter
    order = rng(0).permutation(np.arange(90).repeat(weights))
    expected = output(quick(cls).fit(X[order], y[order]), X[weights > 0])
    for factor in 1, 1024:
        found = output(quick(cls).fit(X, y, factor * weights), X[weights > 0])
        assert_allclose(found, expected, atol=1e-6)


@each(WEIGHED)
def test_the_heavier_rows_decide_what_is_learned(cls):
    X, first = rng(0).normal(size=(900, 6)), np.arange(900) % 2 == 0
    y = np.where(first, X[:, 0] > 0, X[:, 1] > 0).astype(int)
    for column, weights in enumerate([np.where(first, 30, 1), np.where(first, 1, 30)]):
        model = quick(cls).fit(X[:400], y[:400], weights[:400])
        assert np.mean(np.rint(model.predict(X[400:])) == (X[400:, column] > 0)) > 0.9
        moves = np.linalg.norm(model.transform(np.eye(6)) - model.transform(-np.eye(6)), axis=1)
        assert moves[column] > 2 * moves[1 - column]


@each([KNCA, TabularKNNClassifier])
@may_not_learn
def test_a_checkpoint_knows_its_weights_and_groups(cls, tmp_path):
    (X, y), path = blobs(), tmp_path / "run.npz"
    brief(cls).fit(X, y, checkpoint=path)
    for other in {"sample_weight": 1 + y}, {"groups": np.arange(90) // 5}:
        with pytest.raises(ValueError, match="other data"):
            brief(cls).fit(X, y, checkpoint=path, **other)
