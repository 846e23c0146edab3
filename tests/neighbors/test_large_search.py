"""The ways of listing candidates that large searches use. Most are forced here on small data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import kernels
from knntools.kernels import search_sizes
from knntools.kernels.cpu import _links, _scans, _shortlist
from knntools.neighbors import Index, kneighbors
from knntools.neighbors._bounds import LowerBounds
from knntools.neighbors._cells import CellSearch, KMeansCells
from knntools.neighbors._choice import Listers
from knntools.neighbors._graph import GraphSearch, build_graph
from knntools.neighbors._index import FixedIndex
from knntools.neighbors._sweep import SweepSearch
from knntools.neighbors._tree import TreeSearch

import naive
from support import HARD_DATA


@pytest.fixture(params=["plain", "product", "cells", "tree"])
def way(request, monkeypatch):
    """Force one way, in parts of a few queries."""
    for name in "PLAIN_PAIRS", "PLAIN_CELLS", "partition_pays":
        size = 10**9 * (request.param == "plain")
        monkeypatch.setattr(search_sizes, name, size if name.isupper() else lambda *_: False)
    monkeypatch.setattr(search_sizes, "cells_pay", lambda *_: request.param == "cells")
    monkeypatch.setattr(search_sizes, "tree_pays", lambda *_: request.param == "tree")
    monkeypatch.setattr(search_sizes, "queries_per_part", lambda *_: 16)
    monkeypatch.setattr(search_sizes, "TREE_PART", 16)
    monkeypatch.setattr(search_sizes, "CELL_PART", 16)
    monkeypatch.setattr(_shortlist, "_PART_WORK", 1)
    monkeypatch.setattr(_shortlist, "_PART", 16)
    monkeypatch.setattr(_shortlist, "_TILE", 200)


@pytest.fixture
def searched_by(monkeypatch):
    """The lister that each query chooses."""
    chosen, choose = [], Listers.fastest

    def record(*arguments):
        chosen.append(choose(*arguments))
        return chosen[-1]

    monkeypatch.setattr(Listers, "fastest", record)
    return chosen


def sorted_by_differences(X, queries, k):
    distances = np.array([np.sqrt(((np.float64(X) - query) ** 2).sum(axis=1)) for query in queries])
    return np.sort(distances, axis=1)[:, :k], distances.argsort(axis=1, kind="stable")[:, :k]


@pytest.mark.parametrize("kind", HARD_DATA)
@pytest.mark.parametrize(("n", "columns", "k"), [(70, 4, 5), (40, 1, 1), (9, 40, 8)])
def test_every_way_matches_sorting(way, kind, n, columns, k):
    rng = np.random.default_rng(0)
    X = HARD_DATA[kind](rng, (n, columns))
    for queries in None, HARD_DATA[kind](rng, (40, columns)):
        distances, indices = kneighbors(X, k, queries)
        expected_distances, expected = naive.kneighbors(X, k, queries)
        assert_array_equal(indices, expected)
        assert_allclose(distances, expected_distances, rtol=1e-6)


@pytest.mark.parametrize("kind", HARD_DATA)
@pytest.mark.parametrize(("n", "columns", "k"), [(400, 2, 4), (300, 1, 1), (12, 9, 12)])
def test_a_lone_query_sweeps_to_the_same_rows(searched_by, kind, n, columns, k):
    rng = np.random.default_rng(0)
    X = HARD_DATA[kind](rng, (n, columns))
    queries, index = np.vstack([HARD_DATA[kind](rng, (4, columns)), X[:2]]), FixedIndex(X)
    found = np.vstack([index.query(query[None], k)[1] for query in queries])
    assert SweepSearch in map(type, searched_by)
    assert_array_equal(found, naive.kneighbors(X, k, queries)[1])


@pytest.mark.jit
def test_a_sweep_keeps_a_long_list_in_a_heap():
    X, k = np.random.default_rng(0).normal(size=(900, 2)), _scans._SHORT + 1
    assert_array_equal(kneighbors(X[1:], k, X[:1])[1], sorted_by_differences(X[1:], X[:1], k)[1])


@pytest.fixture
def built_at_once(monkeypatch):
    """Or else an index's first lone queries would measure every point."""
    monkeypatch.setattr(search_sizes, "measuring_all_pays", lambda *sizes: False)


def test_a_lone_query_gets_one_answer_before_and_after_anything_is_built():
    X = np.random.default_rng(0).integers(0, 9, (3000, 8))
    index, expected = FixedIndex(X[1:].astype(float)), sorted_by_differences(X[1:], X[:1], 5)
    for _ in range(5):
        assert_array_equal(index.query(X[:1].astype(float), 5), expected)


@pytest.mark.usefixtures("built_at_once")
def test_a_sweep_lists_every_tie():
    X = np.argwhere(np.ones((150, 2, 2))) @ np.linalg.qr(np.arange(9).reshape(3, 3) ** 2)[0]
    for centre in 0, 62, 63, 148:  # each has 8 corners, which differ only by rounding
        query = X[4 * centre : 4 * centre + 8].mean(axis=0, keepdims=True)
        ((_, found),) = FixedIndex(X).neighborhoods(query, 1)
        assert_array_equal(found.point, 4 * centre + np.arange(8))


def test_every_way_takes_cosines_sparse_queries_and_far_ones(way):
    X, queries = np.split(np.random.default_rng(0).integers(-1, 3, (100, 3)), [60])
    found = kneighbors(X, 5, sparse.csr_array(queries), metric="cosine")
    assert_array_equal(found[1], naive.cosine_kneighbors(X, 5, queries)[1])
    for far in 1, 1e5, 1e30:
        found = kneighbors(X, 5, sparse.csr_array(far * queries))
        assert_allclose(found[0], naive.kneighbors(X, 5, far * queries)[0])


@pytest.mark.jit
@pytest.mark.parametrize("most", [100, 2**22])
def test_every_way_lists_every_tie(way, most, monkeypatch):
    monkeypatch.setattr(search_sizes, "MAX_CANDIDATES", most)
    X = np.argwhere(np.ones((4,) * 5))
    queries = np.random.default_rng(0).integers(0, 7, (1100, 5)) / 2  # many are between the rows
    squared, done = ((queries[:, None] - X) ** 2).sum(axis=2), 0
    for rows, found in FixedIndex(X).neighborhoods(queries, 2):
        assert rows.start == done
        assert rows.stop - rows.start == len(found.nearest) <= 1024
        within = found.distance <= found.distance[found.nearest[:, -1]][found.query]
        expected = np.nonzero(squared[rows] <= np.sort(squared[rows])[:, 1:2])
        assert_array_equal((found.query[within], found.point[within]), expected)
        done = rows.stop
    assert done == len(queries)


@pytest.mark.jit
@pytest.mark.parametrize("k", [_scans._SHORT, _scans._SHORT + 1, _scans._SHORT + 2])
def test_long_lists(way, k):
    X, queries = np.split(np.random.default_rng(0).normal(size=(940, 3)), [900])
    assert_array_equal(kneighbors(X, k, queries)[1], sorted_by_differences(X, queries, k)[1])


def test_rows_whose_squares_differ_only_by_rounding_come_in_order_of_index():
    X = np.unique(np.random.default_rng(0).integers(0, 9, (60, 3)), axis=0) / 10
    distances, indices = kneighbors(X, 30)
    assert (np.diff(indices)[np.diff(distances) == 0] > 0).all()


@pytest.mark.jit
@pytest.mark.parametrize(
    ("columns", "n_queries", "expected"),
    [
        (2, 12_000, TreeSearch),
        (2, 500, LowerBounds),
        (6, 3000, CellSearch),
        (6, 500, LowerBounds),
        (64, 1, SweepSearch),
        (65, 1, LowerBounds),
    ],
)
@pytest.mark.usefixtures("built_at_once")
def test_both_sides_of_the_real_switches_with_any_threads(
    searched_by, columns, n_queries, expected
):
    rng = np.random.default_rng(0)
    X, queries = rng.integers(0, 900, (13_000, columns)), rng.integers(0, 900, (n_queries, columns))
    for n_jobs in 1, 3:
        with kernels.using("cpu", n_jobs):
            distances, indices = kneighbors(X, 5, queries)
        assert_array_equal(
            (distances[::50], indices[::50]), sorted_by_differences(X, queries[::50], 5)
        )
    assert [type(lister) for lister in searched_by] == [expected] * 2


def uneven_clusters(rng, n):
    cluster = np.minimum(rng.geometric(0.4, n), 9)
    centres = 30 * np.random.default_rng(1).normal(size=(10, 12))
    return centres[cluster] + rng.normal(size=(n, 12)) * 0.01 * 2.0 ** cluster[:, None]


APPROXIMATE_DATA = {
    "no clusters": lambda rng, n: rng.normal(size=(n, 24)),
    "uneven clusters": uneven_clusters,
    "duplicates": lambda rng, n: rng.normal(size=(n, 8))[
        rng.integers(0, n, n) * (rng.random(n) < 0.9)
    ],
    "ties": lambda rng, n: rng.integers(0, 2, (n, 20)),
    "outliers": lambda rng, n: (
        rng.normal(size=(n, 8)) * np.where(rng.random((n, 1)) < 0.001, 1e9, 1)
    ),
}


def approximate_data(kind):
    X = APPROXIMATE_DATA[kind](np.random.default_rng(0), 9000 if kind == "duplicates" else 4500)
    assert search_sizes.approximation_pays(len(np.unique(X, axis=0)), *X.shape, asked=True)
    return X


def recall(found, exact):
    """Any row that is as near as the true k-th counts."""
    return np.mean(found[0] <= exact[0][:, -1:])


@pytest.mark.jit
@pytest.mark.parametrize(
    ("kind", "metric", "k"),
    [
        *((kind, "euclidean", 15) for kind in APPROXIMATE_DATA),
        ("uneven clusters", "cosine", 5),
        ("ties", "cosine", 5),
        ("duplicates", "euclidean", 1),
    ],
)
def test_an_approximate_search_finds_nearly_all(kind, metric, k):
    X = approximate_data(kind)
    found = Index(X, method="approximate", metric=metric, random_state=0).query(k=k)
    assert recall(found, kneighbors(X, k, metric=metric)) > 0.96
    distances, indices = found
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(np.sort(np.column_stack([indices, np.arange(len(X))]))) > 0).all()
    if metric == "euclidean":
        assert_allclose(distances, np.linalg.norm(X[indices] - X[:, None], axis=2))


@pytest.mark.jit
@pytest.mark.parametrize(("n_queries", "shift"), [(500, 0), (4000, 0), (4000, 3), (500, 1e30)])
def test_recall_holds_for_few_queries_and_for_unusual_ones(n_queries, shift):
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(6000, 16)), rng.normal(size=(n_queries, 16)) + shift
    found = Index(X, method="approximate", random_state=0).query(queries, 10)
    assert recall(found, kneighbors(X, 10, queries)) > 0.96


@pytest.mark.jit
def test_an_approximate_search_depends_on_the_seed_and_not_on_the_threads():
    X, found = np.random.default_rng(0).normal(size=(6000, 16)), []
    for seed, n_jobs in (0, 1), (0, 3), (1, 1):
        with kernels.using("cpu", n_jobs):
            found.append(Index(X, method="approximate", random_state=seed).query()[1])
    assert_array_equal(found[0], found[1])
    assert (found[0] != found[2]).any()


@pytest.mark.jit
def test_an_approximate_list_is_filled_even_from_far_cells():
    X = uneven_clusters(np.random.default_rng(0), 4500)
    found = Index(X, method="approximate", random_state=0).query(X[:3], len(X))
    assert_array_equal(found, kneighbors(X, len(X), X[:3]))


@pytest.mark.parametrize(
    ("method", "n_rows", "n_queries", "expected"),
    [
        ("auto", 100_000, 100_000, "approximate"),
        ("auto", 100_000, 50_000, "exact"),
        ("auto", 99_999, 200_000, "exact"),
        ("exact", 100_000, 100_000, "exact"),
        ("approximate", 4096, 400, "approximate"),
        ("approximate", 4095, 100_000, "exact"),
    ],
)
def test_only_a_large_search_is_approximate_unless_asked(
    monkeypatch, method, n_rows, n_queries, expected
):
    monkeypatch.setattr(Listers, "exact", lambda *_: "exact")
    monkeypatch.setattr(Listers, "_checked", lambda *_, **__: "approximate")
    X = np.random.default_rng(0).normal(size=(200_000, 4))
    listers = FixedIndex(X[:n_rows], method=method)._listers
    assert listers.fastest(X[:n_queries], 5, None) == expected


@pytest.mark.parametrize("kind", ["random", "falling", "equal"])
@pytest.mark.parametrize("k", [1, 5, 300, 301])
def test_the_first_limit_is_never_below_the_kth_score(kind, k):
    row = np.random.default_rng(0).normal(size=300).astype(np.float32)
    row = {"random": row, "falling": -np.sort(row), "equal": row * 0}[kind]
    assert _scans._above_kth(row, k) >= np.append(np.sort(row), np.inf)[k - 1]


def sheet(rng, n):
    """Rows near a curved surface of four dimensions, which is what links suit."""
    return np.sin(rng.normal(size=(n, 4)) @ np.random.default_rng(1).normal(size=(4, 20)) / 2)


def linked(X, k):
    bounds = LowerBounds(X, np.arange(len(X)), 1)
    return build_graph(KMeansCells(bounds, np.random.default_rng(0)), k, 0.15)


@pytest.mark.jit
def test_links_give_the_nearest_of_the_candidates_that_the_method_describes(monkeypatch):
    X, k = sheet(np.random.default_rng(0), 3000), 8
    search, listed = linked(X, k), {}
    graph, cell_of = search._graph, search.cells.cell_of
    for point, column in enumerate(search.cells.panels.column_of):
        listed[point] = graph.points[graph.listed[graph.starts[column] : graph.starts[column + 1]]]
    links = {point: [] for point in listed}
    for a in listed:
        for b in listed[a][:k]:
            if cell_of[a] != cell_of[b]:
                links[a].insert(0, b)
                links[b].insert(0, a)

    monkeypatch.setattr(Listers, "fastest", lambda *_: search)
    found = np.column_stack([np.arange(len(X)), Index(X).query(k=k - 1)[1]])
    for a in listed:
        reached = {x for b in listed[a][:k] for x in links[b][: 2 * k]}
        candidates = {*listed[a], *(x for x in reached if cell_of[x] not in cell_of[listed[a]])}
        assert list(found[a]) == sorted(candidates, key=lambda x: np.linalg.norm(X[x] - X[a]))[:k]
    assert np.mean([set(found[a]) != set(listed[a]) for a in listed]) > 0.2


@pytest.fixture
def listers(monkeypatch, searched_by):
    """Like `searched_by`, but links are tried on any data."""
    monkeypatch.setattr(search_sizes, "graph_pays", lambda *_: True)
    return searched_by


@pytest.mark.jit
@pytest.mark.parametrize(("metric", "k"), [("euclidean", 1), ("euclidean", 25), ("cosine", 10)])
def test_links_find_nearly_all_among_duplicates_with_any_threads(listers, metric, k):
    X = sheet(np.random.default_rng(0), 9000)
    X, found = np.vstack([X, X[:500], X[:9]]), []
    for n_jobs in 1, 3:
        with kernels.using("cpu", n_jobs):
            found.append(Index(X, method="approximate", metric=metric, random_state=0).query(k=k))
    assert [type(lister) for lister in listers] == [GraphSearch] * 2
    assert_array_equal(found[0], found[1])
    assert recall(found[0], kneighbors(X, k, metric=metric)) > 0.97
    assert (np.diff(np.sort(np.column_stack([found[0][1], np.arange(len(X))]))) > 0).all()


@pytest.mark.jit
@pytest.mark.parametrize("kind", APPROXIMATE_DATA)
def test_recall_holds_where_links_do_not_suit(listers, kind):
    X = approximate_data(kind)
    found = Index(X, method="approximate", random_state=0).query(k=15)
    assert recall(found, kneighbors(X, 15)) > 0.96
    assert_allclose(found[0], np.linalg.norm(X[found[1]] - X[:, None], axis=2))


@pytest.mark.jit
def test_links_that_find_too_little_are_given_up(listers):
    X = np.random.default_rng(0).normal(size=(4500, 100))
    found = Index(X, method="approximate", random_state=0).query(k=15)
    assert type(listers[0]) is CellSearch
    assert recall(found, kneighbors(X, 15)) > 0.96


@pytest.mark.jit
def test_links_keep_apart_near_copies_that_float32_cannot(listers):
    rng = np.random.default_rng(0)
    X = sheet(rng, 9000)
    X[:60] = X[0] + 1e-9 * rng.normal(size=(60, 20))  # too few for the sample to notice
    found = Index(X, method="approximate", random_state=0).query(k=15)
    assert type(listers[0]) is GraphSearch
    assert_array_equal(found[1][:60], kneighbors(X, 15)[1][:60])


@pytest.mark.jit
def test_links_are_given_up_if_a_row_ties_with_most_others(listers):
    X = sheet(np.random.default_rng(0), 6000)
    X[:3] = 0
    found = Index(X, method="approximate", metric="cosine", random_state=0).query(k=15)
    assert type(listers[0]) is CellSearch
    assert recall(found, kneighbors(X, 15, metric="cosine")) > 0.96


@pytest.mark.parametrize(
    ("k", "short", "full", "expected"),
    [
        (16, 3000, 9000, True),
        (90, 3000, 90_000, False),  # too many links
        (16, 500, 1500, False),  # little to save
        (16, 5000, 9000, False),  # hardly shorter
        (16, 30_000, 90_000, False),  # many dimensions
    ],
)
def test_links_are_tried_only_where_they_pay(k, short, full, expected):
    assert search_sizes.graph_pays(1_000_000, 50, k, short, full) is expected


@pytest.mark.jit
def test_following_links_stays_within_its_arrays(monkeypatch):
    """Compiled code would not notice, so this runs the kernel's Python."""
    X = sheet(np.random.default_rng(0), 1000)
    search, points = linked(X, 8), np.arange(len(X))
    compiled = search.candidates(X, points, 8, 2**22)
    for name in "_follow", "_gather", "_score", "_write_sorted":
        monkeypatch.setattr(_links, name, getattr(_links, name).py_func)
    assert_array_equal(search.candidates(X, points, 8, 2**22), compiled)


@pytest.mark.parametrize("spread", [0.5, 2.2])
@pytest.mark.parametrize("count", [1, 399, 400, 1500])  # on both sides of the least sample
@pytest.mark.jit
def test_recall_holds_in_a_call_of_any_size_for_queries_unlike_the_rows(count, spread):
    rng = np.random.default_rng(0)
    centres = 2 * rng.normal(size=(100, 24))
    X = centres[rng.integers(100, size=8000)] + rng.normal(size=(8000, 24))
    queries, index = (
        spread * rng.normal(size=(max(count, 200), 24)),
        Index(X, method="approximate", random_state=0),
    )
    found = np.vstack(
        [index.query(queries[i : i + count], 10)[1] for i in range(0, len(queries), count)]
    )
    exact = kneighbors(X, 10, queries)[1]
    assert (found[:, :, None] == exact[:, None]).any(axis=2).mean() > 0.95
