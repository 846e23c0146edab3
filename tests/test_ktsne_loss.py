from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from knntools import KTSNE, datasets
from knntools.affinities import data_marginals
from knntools.kernels import cpu
from knntools.kernels.cpu import _tree
from knntools.losses import ktsne
from knntools.losses._ktsne import ANGLE, exact_ktsne, fast_ktsne
from knntools.optimize import check_gradient

import naive
from support import blobs


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_the_loss_matches_enumeration(k):
    rng = np.random.default_rng(k)
    data = naive.student_log_weights(rng.normal(size=(9, 4))) * 3
    codes, P = 3 * rng.normal(size=(9, 2)), np.array([naive.marginals(row, k) for row in data])
    expected, _ = naive.subset_divergence(data, codes, k)
    for given in (P, sparse.coo_array(P), sparse.csc_matrix(P)):
        assert ktsne(codes, given, k)[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("k", [1, 2, 7])
@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.jit
def test_the_gradient(k, width):
    P = data_marginals(blobs(30)[0], k, perplexity=4)
    assert check_gradient(lambda z: ktsne(z, P, k), blobs(30, width, seed=1)[0]) < 1e-7


@pytest.mark.jit
def test_one_neighbour_is_conditional_tsne():
    P, codes = data_marginals(blobs(300)[0], 1), blobs(300, 2, seed=1)[0]
    value, gradient = ktsne(codes, P, 1)
    expected_value, expected = naive.conditional_tsne(codes, P.toarray())
    assert value == pytest.approx(expected_value, rel=1e-12)
    assert_allclose(gradient, expected, atol=1e-12)


@pytest.mark.parametrize("P", [np.eye(3), np.ones((2, 2)), np.eye(3) - 1])
def test_bad_marginals_are_refused(P):
    with pytest.raises(ValueError, match="P must"):
        ktsne(np.zeros((3, 2)), P, 1)


@cache
def real_embeddings():
    maps = []
    model = KTSNE(random_state=0, callback=lambda step: maps.append(step.codes()))
    model.fit(datasets.load("digits").X)
    return maps


def isolated_pairs(codes, rng):
    places = 1e4 * rng.normal(size=(20, 2))
    return np.vstack([codes, places, places + 0.1])


MAPS = {
    "start": lambda rng: real_embeddings()[0],
    "early": lambda rng: real_embeddings()[100],
    "middle": lambda rng: real_embeddings()[265],
    "final": lambda rng: real_embeddings()[-1],
    "stretched": lambda rng: 1e3 * real_embeddings()[-1],
    "duplicates": lambda rng: real_embeddings()[-1][:400].repeat(5, axis=0),
    "a heap of duplicates": lambda rng: np.vstack([real_embeddings()[-1], np.ones((500, 2))]),
    "outliers": lambda rng: np.vstack([real_embeddings()[-1], [[1e3, 0], [0, -1e6], [1e12, 1e12]]]),
    "isolated pairs": lambda rng: isolated_pairs(real_embeddings()[-1], rng),
    "only pairs": lambda rng: isolated_pairs(np.zeros((0, 2)), rng),
    "one cloud": lambda rng: 3 * rng.normal(size=(3000, 2)),
    "a square": lambda rng: 30 * rng.random((3000, 2)),
    "a line": lambda rng: np.arange(1000.0)[:, None] * [0.1, 0],
    "a grid": lambda rng: np.argwhere(np.ones((40, 3))) * 1.0,
    "few": lambda rng: rng.normal(size=(17, 2)),
}


@pytest.mark.parametrize("kind", MAPS)
@pytest.mark.parametrize("k", [1, 5, 15])
@pytest.mark.jit
def test_the_tree_is_within_two_percent_of_the_exact_repulsion(kind, k):
    codes = MAPS[kind](np.random.default_rng(0))
    expected_value, expected = ktsne(codes, sparse.csr_array((len(codes),) * 2), k)
    value, gradient = cpu.repulsion(codes, k, ANGLE)
    assert np.linalg.norm(gradient - expected) < 0.02 * np.linalg.norm(expected)
    assert value == pytest.approx(expected_value, abs=0.02 * k * len(codes))


@pytest.mark.parametrize("k", [1, 4, 40])
@pytest.mark.parametrize("scale", [0.01, 1, 1e4])
@pytest.mark.jit
def test_with_no_cells_the_fast_loss_matches_the_exact_one(k, scale):
    P, codes = data_marginals(blobs(100)[0], k), scale * blobs(100, 2, seed=1)[0]
    value, gradient = fast_ktsne(P, k, angle=0)(codes, 3)
    expected_value, expected = exact_ktsne(P, k)(codes, 3)
    assert value == pytest.approx(expected_value, rel=1e-10)
    assert_allclose(gradient, expected, atol=1e-9 * np.abs(expected).max())


@pytest.mark.parametrize("x", [np.zeros(1000), 2.0 ** -np.arange(1000)])
def test_the_depth_of_the_tree_is_bounded(x):
    tree = _tree.build_tree(np.column_stack([x, x]))
    assert tree.links[:, _tree.DEPTH].max() <= 48 + 5
    assert sorted(tree.order) == list(range(1000))
