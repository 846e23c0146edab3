import numpy as np
import pytest
from numpy.testing import assert_allclose

from knntools import kernels
from knntools.losses import _lmnn, lmnn
from knntools.neighbors import targets_and_impostors
from knntools.neighbors._index import FixedIndex
from knntools.optimize import check_gradient

import naive
from support import blobs


def problem(n=36):
    X, y = blobs(n, columns=2, apart=1)
    y[:3] = 7, 7, 8
    return X, y, targets_and_impostors(X, y, 3, 1)[0]


@pytest.mark.parametrize("push_weight", [0.1, 0.5, 1])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-30, 0), (1e4, 0), (1, 1e7)])
def test_the_loss_matches_a_loop_over_all_triples(push_weight, scale, offset):
    X, y, targets = problem()
    codes = scale * X + offset
    value, gradient = lmnn(codes, y, targets, push_weight)
    expected_value, expected = naive.lmnn(codes, y, targets, push_weight)
    assert value == pytest.approx(expected_value, rel=1e-12)
    assert_allclose(gradient, expected, atol=1e-10 * scale)


@pytest.mark.jit
def test_the_gradient():
    X, y, targets = problem()
    assert check_gradient(lambda z: lmnn(z, y, targets, 0.3), X) < 1e-7


@pytest.mark.jit
def test_kept_impostors_never_change_the_loss(monkeypatch):
    searches, search = [], FixedIndex.pairs_within
    X, y, targets = problem(300)
    path = X + np.random.default_rng(0).normal(scale=0.006, size=(80, *X.shape)).cumsum(axis=0)
    path[60:, 5] += 2  # one row jumps into the perimeters of rows that have not moved
    fresh = [lmnn(codes, y, targets)[0] for codes in path]

    monkeypatch.setattr(FixedIndex, "pairs_within", lambda *a: searches.append(a) or search(*a))
    loss = _lmnn.LMNNLoss(y, targets, 0.5)
    assert_allclose([loss(codes)[0] for codes in path], fresh, rtol=1e-12)
    assert 2 < len(searches) < 40


@pytest.mark.jit
def test_too_many_impostors_to_keep_are_taken_in_parts(monkeypatch):
    X, y, targets = problem(2500)
    value, gradient = lmnn(X, y, targets)
    monkeypatch.setattr(_lmnn, "_MAX_PAIRS", 100)
    loss = _lmnn.LMNNLoss(y, targets, 0.5)
    for _ in range(2):
        assert loss(X)[0] == pytest.approx(value, rel=1e-12)
        assert_allclose(loss(X)[1], gradient, atol=1e-8)


@pytest.mark.jit
def test_harmless_impostors_do_not_change_the_rounding():
    """Row 0 has one target, and 200 impostors, of which about half are far away."""
    targets, starts = np.full((202, 1), -1), np.arange(203).clip(0, 1)
    targets[0] = 1
    for seed in range(20):
        rng = np.random.default_rng(seed)
        codes, is_far = rng.uniform(0, 0.5, (202, 3)), rng.random(200) < 0.5
        codes[2:][is_far] += 100
        values = [
            kernels.host().triple_hinge(codes, targets, rows, starts * len(rows), 0.0)[0]
            for rows in (np.arange(2, 202), 2 + np.flatnonzero(~is_far))
        ]
        assert values[0] == values[1] > 0
