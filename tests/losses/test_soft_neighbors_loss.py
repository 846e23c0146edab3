import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import kernels
from knntools.losses import soft_neighbors
from knntools.losses._soft_neighbors import soft_neighbors_unchecked
from knntools.optimize import check_gradient

both_tasks = pytest.mark.parametrize("classes", [True, False])


def slow_soft_neighbors(codes, targets):
    value, gradient = 0.0, np.zeros_like(codes)
    for i, target in enumerate(targets):
        others = np.delete(np.arange(len(codes)), i)
        differences = codes[i] - codes[others]
        distances = np.sqrt((differences**2).sum(axis=1) + 0.001)
        weights = np.exp(distances.min() - distances)
        weights /= weights.sum()
        if isinstance(target, float):
            values = targets[others]
            mean = weights @ values
            loss, slope = (mean - target) ** 2, 2 * (mean - target)
        else:
            values = targets[others] == target
            mean = weights @ values
            loss, slope = -math.log(mean + 0.001), -1 / (mean + 0.001)
        forces = (slope * weights * (mean - values) / distances)[:, None] * differences
        value += loss
        gradient[i] += forces.sum(axis=0)
        gradient[others] -= forces
    return value, gradient


def problem(classes, n=30, width=3):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, width)), rng.integers(3, size=n) if classes else rng.normal(size=n)


@both_tasks
@pytest.mark.parametrize(("spread", "offset"), [(1, 0), (0, 0), (300, 0), (1, 1e8)])
def test_it_matches_a_loop_over_rows(classes, spread, offset):
    codes, targets = problem(classes)
    codes = spread * codes + offset
    codes[1] = codes[0]
    value, gradient = soft_neighbors(codes, targets)
    expected_value, expected = slow_soft_neighbors(codes, targets)
    assert value == pytest.approx(expected_value, rel=1e-6)
    assert_allclose(gradient, expected, atol=1e-5, rtol=1e-4)


@both_tasks
@pytest.mark.jit
def test_many_blocks_in_float32_on_any_number_of_threads(classes):
    codes, targets = problem(classes, n=1100, width=8)
    results = []
    for n_jobs in 1, 3:
        with kernels.using("cpu", n_jobs):
            results.append(soft_neighbors_unchecked(codes.astype(np.float32), targets)[1])
    assert_array_equal(*results)
    assert results[0].dtype == np.float32
    assert_allclose(results[0], slow_soft_neighbors(codes, targets)[1], atol=1e-4)


@both_tasks
@pytest.mark.jit
def test_gradient(classes):
    codes, targets = problem(classes)
    assert check_gradient(lambda z: soft_neighbors(z, targets), codes) < 1e-6


def test_the_type_of_the_targets_chooses_the_loss():
    codes, y = problem(classes=True)
    assert soft_neighbors(codes, np.array(list("abc"))[y])[0] == soft_neighbors(codes, y)[0]
    as_numbers = slow_soft_neighbors(codes, y.astype(float))[0]
    assert soft_neighbors(codes, y + 1e8)[0] == pytest.approx(as_numbers)
    assert soft_neighbors(codes.astype(np.float32), y)[1].dtype == np.float32


@pytest.mark.parametrize(
    ("codes", "targets", "message"),
    [
        ([[0.0]], [0], "at least two rows"),
        ([[0.0], [1.0]], [0, 1, 1], "targets must have shape"),
        ([[0.0], [1.0]], [0.5, np.nan], "targets contains NaN"),
        ([[0.0], [np.inf]], [0, 1], "codes contains inf"),
    ],
)
def test_bad_input_is_refused(codes, targets, message):
    with pytest.raises(ValueError, match=message):
        soft_neighbors(codes, targets)
