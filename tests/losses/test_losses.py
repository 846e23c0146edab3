import numpy as np
import pytest
from numpy.testing import assert_allclose

from knntools.losses import cross_entropy, triple_hinge
from knntools.optimize import check_gradient

import naive


def random_triples(seed, width):
    """Any indices at all: with repeats, padding, and rows that name themselves."""
    rng = np.random.default_rng(seed)
    codes = rng.normal(size=(25, width)) / width**0.5
    return codes, rng.integers(-1, 25, (25, 3)), rng.integers(-1, 25, (25, 9))


@pytest.mark.parametrize("width", [1, 2, 30, 33])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_hinge_matches_a_loop_over_triples(width, dtype, tolerance):
    codes, targets, impostors = random_triples(width, width)
    value, gradient = triple_hinge(codes.astype(dtype), targets, impostors)
    expected_value, expected = naive.triple_hinge(codes, targets, impostors)
    assert gradient.dtype == dtype
    assert value == pytest.approx(expected_value, rel=tolerance)
    assert_allclose(gradient, expected, atol=10 * tolerance)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.jit
def test_hinge_gradient(seed):
    codes, targets, impostors = random_triples(seed, 3)
    assert check_gradient(lambda z: triple_hinge(z, targets, impostors), codes) < 1e-7


def test_no_violated_triple_gives_zero():
    value, gradient = triple_hinge([[0], [0.1], [9]], [[1], [0], [-1]], [[2], [2], [0]])
    assert value == 0
    assert not gradient.any()


def test_codes_that_overflow_do_not_give_a_loss_of_zero():
    codes = np.array([[0], [1e30], [-1e30]], dtype=np.float32)
    assert triple_hinge(codes, [[1], [-1], [-1]], [[2], [-1], [-1]])[0] == np.inf


@pytest.mark.parametrize("targets", [[[2], [0]], [[-2], [0]], [[0.0], [1.0]], [[1]], [1, 0]])
def test_hinge_refuses_bad_indices(targets):
    with pytest.raises(ValueError, match="targets must"):
        triple_hinge([[0.0], [1.0]], targets, [[1], [0]])


def test_cross_entropy_and_its_gradient():
    rng = np.random.default_rng(0)
    logits, X = 3 * rng.normal(size=(6, 4)), rng.random((6, 4))
    p = naive.logistic(logits)
    expected = -np.sum(X * np.log(p) + (1 - X) * np.log(1 - p))
    assert cross_entropy(logits, X)[0] == pytest.approx(expected, rel=1e-12)
    assert check_gradient(lambda z: cross_entropy(z, X), logits) < 1e-7


def test_cross_entropy_does_not_overflow():
    value, gradient = cross_entropy([[1e4, -1e4]], [[0.0, 0.0]])
    assert value == 1e4
    assert_allclose(gradient, [[1, 0]], atol=1e-12)
