from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import KTSNE, datasets, kernels
from knntools.affinities import data_marginals
from knntools.kernels import cpu
from knntools.kernels.cpu import _attraction, _far_field, _repulsion, _tree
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


@pytest.mark.parametrize(("k", "width"), [(1, 2), (2, 3), (7, 1), (7, 2)])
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
def real_embeddings(width):
    maps = []
    model = KTSNE(
        width, max_iter=500, random_state=0, callback=lambda step: maps.append(step.codes())
    )
    model.fit(datasets.load("digits").X[:1200])
    return maps


def final(width):
    return real_embeddings(width)[-1]


def isolated_pairs(codes, rng):
    places = 1e4 * rng.normal(size=(20, codes.shape[1]))
    return np.vstack([codes, places, places + 0.1])


def clumps(rng, width, size, spread):
    centres = 20 * rng.normal(size=(1200 // size, width)).repeat(size, axis=0)
    return centres + spread * rng.normal(size=centres.shape)


MAPS = {
    "start": lambda rng, d: real_embeddings(d)[0],
    "early": lambda rng, d: real_embeddings(d)[100],
    "middle": lambda rng, d: real_embeddings(d)[265],
    "final": lambda rng, d: final(d),
    "stretched": lambda rng, d: 1e3 * final(d),
    "huge": lambda rng, d: 1e20 * final(d),
    "tiny": lambda rng, d: 1e-40 * final(d),
    "far from the origin": lambda rng, d: final(d) + 1e9,
    "duplicates": lambda rng, d: final(d)[:400].repeat(5, axis=0),
    "a heap of duplicates": lambda rng, d: np.vstack([final(d), np.ones((500, d))]),
    "a near outlier": lambda rng, d: np.vstack([final(d), np.full(d, 1.5e3)]),
    "outliers": lambda rng, d: np.vstack([final(d), np.outer([1e3, -1e6, 1e12], np.ones(d))]),
    "isolated pairs": lambda rng, d: isolated_pairs(final(d), rng),
    "only pairs": lambda rng, d: isolated_pairs(np.zeros((0, d)), rng),
    "small clumps": lambda rng, d: clumps(rng, d, 4, 0.01),
    "large clumps": lambda rng, d: clumps(rng, d, 60, 0.01),
    "one small clump": lambda rng, d: 0.01 * rng.normal(size=(100, d)),
    "one cloud": lambda rng, d: 3 * rng.normal(size=(2000, d)),
    "a cube": lambda rng, d: 30 * rng.random((2000, d)),
    "a line": lambda rng, d: 0.1 * np.arange(1000.0)[:, None] * np.eye(d)[0],
    "a grid": lambda rng, d: np.argwhere(np.ones((40, 3, 3)[:d])) * 1.0,
    "ever wider gaps": lambda rng, d: 1.5 ** np.arange(100.0)[:, None] * np.ones(d),
    "few": lambda rng, d: rng.normal(size=(17, d)),
}


def no_marginals(n):
    return sparse.csr_array((n, n))


@pytest.mark.parametrize("kind", MAPS)
@pytest.mark.parametrize(("k", "width"), [(1, 2), (5, 3), (15, 2)])
@pytest.mark.jit
def test_the_tree_is_within_two_percent_of_the_exact_repulsion(kind, k, width):
    codes = MAPS[kind](np.random.default_rng(0), width)
    expected_value, expected = ktsne(codes, no_marginals(len(codes)), k)
    value, gradient = cpu.repulsion(codes, k, ANGLE)
    assert np.linalg.norm(gradient - expected) < 0.02 * np.linalg.norm(expected)
    assert value == pytest.approx(expected_value, abs=0.02 * k * len(codes))


@pytest.mark.parametrize(("k", "tolerance"), [(1, 1e-5), (4, 1e-5), (5, 1e-4), (40, 3e-3)])
@pytest.mark.parametrize(("scale", "width"), [(0.01, 2), (1, 2), (1, 3), (1e4, 3)])
@pytest.mark.jit
def test_with_no_cells_the_fast_loss_matches_the_exact_one(k, tolerance, scale, width):
    """Beyond k = 4, the light weights' series is cut short."""
    P, codes = data_marginals(blobs(100)[0], k), scale * blobs(100, width, seed=1)[0]
    value, gradient = fast_ktsne(P, k)(codes, 3, angle=0)
    expected_value, expected = exact_ktsne(P, k)(codes, 3)
    assert value == pytest.approx(expected_value, rel=tolerance)
    assert_allclose(gradient, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(("k", "width"), [(1, 3), (4, 2)])
@pytest.mark.jit
def test_the_gradient_of_the_fast_loss(k, width, monkeypatch):
    for module in _attraction, _repulsion:  # float32 is too rough for finite differences
        monkeypatch.setattr(module, "working_type", lambda _: np.float64)
    loss = fast_ktsne(data_marginals(blobs(60)[0], k, perplexity=4), k)
    assert check_gradient(lambda z: loss(z, 1, angle=0), blobs(60, width, seed=1)[0]) < 1e-6


@pytest.mark.parametrize("kind", ["final", "tiny", "huge", "far from the origin", "outliers"])
@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.jit
def test_the_attraction_matches_a_plain_sum(kind, width, monkeypatch):
    monkeypatch.setattr(_attraction, "_ENTRIES", 500)
    monkeypatch.setattr(_attraction, "_CACHED_ROWS", 0)
    codes = MAPS[kind](None, width)[-300:]
    P = sparse.random_array((300, 300), density=0.01, format="csr", rng=0)  # some rows are empty
    differences = codes[:, None] - codes
    squared = (differences**2).sum(axis=2)
    expected = 2 * np.einsum("ij,ijc->ic", (P + P.T).toarray() / (1 + squared), differences)
    value, gradient = cpu.Attraction(P)(codes)
    assert value == pytest.approx((P * np.log1p(squared)).sum(), rel=1e-5, abs=1e-9)
    assert_allclose(gradient, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("width", [2, 3])
def test_the_field_of_cells_matches_a_plain_sum_over_their_points(width):
    rng = np.random.default_rng(0)
    tree = _tree.build_tree(rng.normal(size=(800, width)) * [100, 3, 1][:width])
    points, charges, field = tree.points, rng.lognormal(size=800), np.zeros((1 + width, 800))
    held = [np.arange(*link[:2]) for link in tree.links]
    moments, light = _far_field.cell_moments(tree, charges), np.full(len(held), np.inf)
    radii2 = _far_field.squared_radii(tree, moments)
    lists = _tree.list_sources(tree, _tree.leaves_in_order(tree), 0.3, radii2, light)
    _far_field.far_field(tree, lists, moments, field)

    expected, cells = np.zeros_like(field), np.split(lists.cells, lists.bounds[1:])
    assert all(sum(map(len, cells[kind::3])) for kind in range(3))
    for i, leaf in enumerate(lists.leaves):
        near, middle, far = ([p for c in cells[3 * i + kind] for p in held[c]] for kind in range(3))
        assert sorted(near + middle + far) == list(range(800))
        r = points[held[leaf], None] - points[middle + far]
        w = 1 / (1 + (r**2).sum(axis=2))
        expected[0, held[leaf]] = w @ charges[middle + far]
        expected[1:, held[leaf]] = -2 * np.einsum("ij,ijc->ci", w**2 * charges[middle + far], r)
    for rows in 0, slice(1, None):
        assert np.linalg.norm((field - expected)[rows]) < 0.02 * np.linalg.norm(expected[rows])


@pytest.mark.jit
def test_the_fast_loss_does_not_depend_on_the_threads():
    X, results = blobs(6000, 3)[0], []
    for n_jobs in 1, 3:
        with kernels.using("cpu", n_jobs):
            results.append(fast_ktsne(data_marginals(X, 5), 5)(10 * X, 2))
    assert results[0][0] == results[1][0]
    assert_array_equal(results[0][1], results[1][1])


@pytest.mark.parametrize("x", [np.zeros(1000), 2.0 ** -np.arange(1000)])
def test_the_depth_of_the_tree_is_bounded(x):
    tree = _tree.build_tree(np.column_stack([x, x]))
    assert tree.links[:, _tree.DEPTH].max() <= 48 + 5
    assert sorted(tree.order) == list(range(1000))
