import numpy as np
import pytest
from numpy.testing import assert_allclose

from knntools.losses import knca
from knntools.optimize import check_gradient
from knntools.subsets import log_partition, majority_probability

import naive
from support import blobs

each_objective = pytest.mark.parametrize("objective", ["all", "majority"])


@each_objective
@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("sizes", [(7, 4), (6, 3, 2), (5, 3, 2, 1), (4, 3, 2, 1, 1)])
def test_the_value_matches_enumeration(objective, k, sizes):
    rng = np.random.default_rng(k)
    y = rng.permutation(np.repeat(range(len(sizes)), sizes))
    codes = rng.normal(size=(len(y), 2))
    expected = naive.knca(codes, y, k, objective)
    assert knca(codes, y, k, objective)[0] == pytest.approx(expected, abs=1e-11)


@each_objective
@pytest.mark.parametrize(("k", "width"), [(1, 3), (2, 1), (3, 3), (6, 1)])
@pytest.mark.jit
def test_the_gradient(objective, k, width):
    rng = np.random.default_rng(k)
    y = rng.permutation(np.repeat(list("abcde"), [20, 14, 4, 2, 1]))
    codes = rng.normal(size=(len(y), width))
    assert check_gradient(lambda z: knca(z, y, k, objective), codes) < 1e-7


@each_objective
@pytest.mark.parametrize(
    ("k", "scale"), [(1, 1), (1, 1e3), (10, 1), (10, 1e3), (50, 1e-3), (50, 30)]
)
@pytest.mark.jit
def test_any_scale_agrees_with_log_space(objective, k, scale):
    codes, y = blobs(210, columns=2, classes=2 if k == 50 else 3, apart=1)
    codes *= scale
    value, gradient = knca(codes, y, k, objective)
    assert value == pytest.approx(naive.log_space_knca(codes, y, k, objective), rel=1e-11)

    step = 1e-7 * max(scale, 1) * np.random.default_rng(0).normal(size=codes.shape)
    rise = knca(codes + step, y, k, objective)[0] - knca(codes - step, y, k, objective)[0]
    assert rise / 2 == pytest.approx(np.sum(gradient * step), rel=1e-3)


def test_one_neighbour_is_nca():
    codes, y = blobs(200, apart=0.5)
    weights = np.exp(-((codes[:, None] - codes) ** 2).sum(axis=2)) * (1 - np.eye(len(y)))
    expected = -np.log((weights * (y[:, None] == y)).sum(axis=1) / weights.sum(axis=1)).sum()
    assert knca(codes, y, 1)[0] == pytest.approx(expected, rel=1e-12)


def test_offsets_and_float32():
    codes, y = blobs(apart=0.5)
    value, gradient = knca(codes, y, 3)
    assert knca(codes + 1e8, y, 3)[0] == pytest.approx(value, rel=1e-7)
    narrow = knca(codes.astype(np.float32), y, 3)[1]
    assert narrow.dtype == np.float32
    assert_allclose(narrow, gradient, atol=1e-4)


@each_objective
@pytest.mark.parametrize("y", [[0, 1, 2, 3, 4], [0] * 5])
def test_nothing_to_get_wrong_gives_zero(objective, y):
    value, gradient = knca(blobs(5)[0], y, 3, objective)
    assert value == 0
    assert not gradient.any()


@each_objective
# Distances come from matrix products only for wide codes that are near the origin.
@pytest.mark.parametrize(("width", "offset"), [(2, 0), (9, 0), (9, 1e5)])
@pytest.mark.jit
def test_blocks_that_span_many_small_classes(objective, width, offset):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(range(61), [150, *rng.integers(4, 7, 60)]))
    codes = rng.normal(size=(len(y), width)) + offset
    value, gradient = knca(codes, y, 3, objective)
    log_weights = -((codes[:, None] - codes) ** 2).sum(axis=2) - np.diag([np.inf] * len(y))
    own = np.where(y[:, None] == y, log_weights, -np.inf)
    right = np.exp(log_partition(own, 3) - log_partition(log_weights, 3))
    if objective == "majority":
        right = majority_probability(log_weights, y, 3)[np.arange(len(y)), y]
    assert value == pytest.approx(-np.log(right).sum(), rel=1e-10)

    step = 1e-4 * rng.normal(size=codes.shape)
    rise = knca(codes + step, y, 3, objective)[0] - knca(codes - step, y, 3, objective)[0]
    assert rise / 2 == pytest.approx(np.sum(gradient * step), rel=1e-4)
