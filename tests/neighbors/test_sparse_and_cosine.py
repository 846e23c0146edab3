import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools._utils.sparse import as_rows
from knntools.kernels import search_sizes
from knntools.kernels.cpu import _shortlist
from knntools.neighbors import kneighbors
from knntools.neighbors._duplicates import first_equal_rows, row_keys
from knntools.neighbors._index import FixedIndex

import naive
from support import run_python

DATA = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "float32": lambda rng, shape: rng.normal(size=shape).astype(np.float32),
    "counts": lambda rng, shape: rng.integers(1, 4, shape, dtype=np.uint8),
    "signs": lambda rng, shape: rng.integers(-1, 2, shape),
    "booleans": lambda rng, shape: np.ones(shape, bool),
    "zeros": lambda rng, shape: np.zeros(shape),
    "huge": lambda rng, shape: 1e140 * rng.normal(size=shape),
    "tiny": lambda rng, shape: 1e-140 * rng.normal(size=shape),
}
LAYOUTS = {"dense": np.asarray, "sparse": sparse.csr_array}
TWINS = {"euclidean": naive.kneighbors, "cosine": naive.cosine_kneighbors}
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
each_metric = pytest.mark.parametrize("metric", TWINS)


def with_gaps(kind, rng, n):
    return DATA[kind](rng, (n, 7)) * (rng.random((n, 7)) < 0.35)


@each_metric
@each_layout
@pytest.mark.parametrize("kind", DATA)
def test_search_matches_sorting(kind, layout, metric, monkeypatch):
    monkeypatch.setattr(_shortlist, "_TILE", 200)
    monkeypatch.setattr(search_sizes, "SPARSE_PAIRS", 200)
    rng = np.random.default_rng(0)
    X, queries = with_gaps(kind, rng, 40), with_gaps(kind, rng, 12)
    queries[3] = 0
    for given, plain in (None, None), (queries, queries), (sparse.coo_matrix(queries), queries):
        distances, indices = kneighbors(layout(X), 6, given, metric=metric)
        expected_distances, expected = TWINS[metric](X, 6, plain)
        assert_allclose(distances, expected_distances, rtol=1e-6)
        if metric == "euclidean" or X.dtype.kind != "f":  # other ties may differ by rounding
            assert_array_equal(indices, expected)


@each_metric
@each_layout
def test_close_rows_far_from_the_origin(layout, metric):
    X = 1e8 + np.random.default_rng(0).normal(size=(40, 5))
    distances, indices = kneighbors(layout(X), 4, metric=metric)
    expected_distances, expected = TWINS[metric](X, 4)
    assert_array_equal(indices, expected)
    assert_allclose(distances, expected_distances, rtol=1e-5)


@each_metric
@each_layout
def test_neighborhoods_hold_every_tie(layout, metric):
    rng = np.random.default_rng(1)
    X, queries = with_gaps("counts", rng, 60), with_gaps("counts", rng, 15)
    index = FixedIndex(as_rows(layout(X)), metric, rng)
    assert_array_equal(X[index.points][index.point_of], X)
    assert len(index.points) == len(np.unique(X, axis=0))
    distances, points = TWINS[metric](X[index.points], len(index.points), queries)
    ((_, found),) = index.neighborhoods(as_rows(layout(queries)), 3)
    assert_array_equal(found.point[found.nearest], points[:, :3])
    for i, nearest in enumerate(found.nearest):
        within = (found.query == i) & (found.distance <= found.distance[nearest[-1]])
        assert set(found.point[within]) == set(points[i, distances[i] <= distances[i, 2]])


@each_layout
def test_cosine_ties_are_exact(layout):
    rng = np.random.default_rng(0)
    row, X = rng.random(20), np.zeros((9, 40))
    X[:4, :20] = row * np.array([[1e-200], [0.1], [3], [1e100]])
    X[4:7, 20:], X[8] = rng.random((3, 20)), -X[2]
    distances, indices = kneighbors(layout(X), 9, layout(X[[1, 7]]), metric="cosine")
    assert distances.tolist() == [[0, 0, 0, 0, 1, 1, 1, 1, pytest.approx(2)], [1] * 9]
    assert indices.tolist() == [list(range(9))] * 2


def test_cosine_distances_are_those_of_scikit_learn():
    peer = pytest.importorskip("sklearn.neighbors").NearestNeighbors(metric="cosine")
    X = sparse.random_array((80, 30), density=0.3, random_state=0).tocsr()
    assert_allclose(kneighbors(X, 5, metric="cosine")[0], peer.fit(X).kneighbors()[0])


def test_a_sparse_index_serves_queries_of_any_size():
    rng = np.random.default_rng(0)
    X, queries = 1e-20 * with_gaps("gaussian", rng, 30), with_gaps("gaussian", rng, 5)
    index = FixedIndex(as_rows(sparse.csr_array(X)))
    for factor in 1e-20, 1e60, 1e-20:
        expected = naive.kneighbors(X, 4, queries * factor)[0]
        assert_allclose(index.query(queries * factor, 4)[0], expected)


def test_equal_sparse_rows_are_found():
    X = np.array([[1e20, 0], [1e20, 1], [1e20, 0], [1e20, 1], [0, 0], [0, 0]])
    assert first_equal_rows(sparse.csr_array(X)).tolist() == [0, 1, 0, 1, 4, 4]
    assert_allclose(row_keys(sparse.csr_array(X)), row_keys(X))


@pytest.mark.jit
def test_wide_rows_and_huge_ties_take_little_memory(monkeypatch):
    monkeypatch.setattr(search_sizes, "SPARSE_PAIRS", 2**15)
    X, empty = sparse.eye_array(4000, 200_000).tocsr(), sparse.csr_array((500, 200_000))
    kneighbors(X[:9], 3, empty, metric="cosine")  # compiles
    tracemalloc.start()
    try:
        distances, indices = kneighbors(X, 3, empty, metric="cosine")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10e6
    assert (distances == 1).all()
    assert (indices == [0, 1, 2]).all()


def test_a_small_dense_search_imports_neither_sparse_matrices_nor_trees():
    printed = run_python("""
        import sys
        from knntools.neighbors import kneighbors
        for metric in "euclidean", "cosine":
            kneighbors([[0, 1], [1, 1], [2, 1]], 1, metric=metric)
        print("scipy.sparse" in sys.modules, "scipy.spatial" in sys.modules)
    """)
    assert printed.split() == ["False", "False"]
