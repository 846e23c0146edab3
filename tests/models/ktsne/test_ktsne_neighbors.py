"""KTSNE's `neighbors`: the index's method, a graph that the caller supplies, and sparse rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

from knntools import KTSNE, load
from knntools.kernels import search_sizes
from knntools.neighbors._choice import Listers

from support import blobs

pytestmark = pytest.mark.jit

X = blobs()[0]


def model(**options):
    settings = {"perplexity": 5, "max_iter": 10, "init": X[:, :2], "random_state": 0}
    return KTSNE(**settings | options)


def graph(columns=slice(1, 16), metric="euclidean", rows=X):
    """Column 0 is the row itself."""
    distances = cdist(rows, rows, metric)
    indices = distances.argsort(axis=1)[:, columns]
    return np.take_along_axis(distances, indices, axis=1), indices


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("columns", [slice(1, 16), slice(16), slice(1, 40), slice(None)])
def test_the_true_graph_gives_the_same_embedding_as_a_search(metric, columns):
    pair = graph(columns, metric)
    for array in pair:
        array.flags.writeable = False
    given, found = (model(metric=metric, neighbors=n).fit(X) for n in (pair, "exact"))
    assert_allclose(given.embedding_, found.embedding_, atol=1e-3)
    assert given.kl_divergence_ == pytest.approx(found.kl_divergence_, rel=1e-4)


def test_it_is_the_graph_that_is_embedded():
    other = blobs(seed=1)[0]
    distances, indices = graph(rows=other)
    given = model(neighbors=[distances.tolist(), indices.astype(np.uint8)]).fit_transform(X)
    assert_allclose(given, model().fit_transform(other), atol=1e-3)


def test_equal_rows_share_a_place_in_whatever_order_they_are_listed():
    rows = X[np.arange(90) % 15]
    distances, indices = graph(slice(16), rows=rows)
    indices[:, :6] = np.random.default_rng(0).permuted(indices[:, :6], axis=1)
    places = model(neighbors=(distances, indices)).fit_transform(rows)
    assert_array_equal(places, places[np.arange(90) % 15])


def test_a_short_graph_gives_a_warning():
    with pytest.warns(UserWarning, match="lists 9 other rows .* call for 15"):
        model(neighbors=graph(slice(10))).fit(X)


def changed(array, value):
    array = array.copy()
    array[7, 3] = value
    return array


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, i: "fast", "must be 'auto', 'exact', 'approximate' or a pair"),
        (lambda d, i: 15, "n_neighbors"),
        (lambda d, i: i, "not a ndarray"),
        (lambda d, i: (d, i, i), "or a pair"),
        (lambda d, i: (i, d), "in that order"),
        (lambda d, i: (d[0], i[0]), "must be 2-D"),
        (lambda d, i: (d[1:], i[1:]), "each of the 90 rows"),
        (lambda d, i: (d[:, 1:], i), "one shape"),
        (lambda d, i: (d[:, :6], i[:, :6]), "lists 5 other rows"),
        (lambda d, i: (d[:, :1], i[:, :1]), "lists 0 other rows"),
        (lambda d, i: (changed(d, np.nan), i), "NaN at row 7"),
        (lambda d, i: (changed(d, np.inf), i), "inf at row 7"),
        (lambda d, i: (changed(d, -1), i), "Row 7 .* negative"),
        (lambda d, i: (np.exp(-d), i), "similarities"),
        (lambda d, i: (d, changed(i, -1)), "Row 7 .* outside 0 to 89"),
        (lambda d, i: (d, changed(i, 90)), "Row 7 .* outside 0 to 89"),
        (lambda d, i: (d, changed(i, i[7, 9])), "Row 7 .* twice"),
        (lambda d, i: (d[::-1], i[::-1]), "from itself"),
    ],
)
def test_a_bad_graph_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        model(neighbors=change(*graph(slice(16)))).fit(X)


def test_a_graph_survives_saving_pickling_and_cloning(tmp_path):
    fitted = model(neighbors=graph(rows=blobs(seed=1)[0])).fit(X)
    fitted.save(tmp_path / "model.npz")
    for copy in load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted)):
        assert_array_equal(copy.neighbors, fitted.neighbors)
        assert_array_equal(copy.transform(X + 0.1), fitted.transform(X + 0.1))
        assert_array_equal(clone(copy).fit_transform(X), fitted.embedding_)


def test_a_checkpoint_resumes_only_with_its_own_graph(tmp_path):
    def interrupt(step):
        if step.iteration == 5:
            raise KeyboardInterrupt

    path = tmp_path / "checkpoint.npz"
    with pytest.raises(KeyboardInterrupt):
        model(neighbors=graph(), callback=interrupt).fit(X, checkpoint=path)
    for other, message in [("auto", "neighbors='supplied'"), (graph(rows=-(X**3)), "other data")]:
        with pytest.raises(ValueError, match=message):
            model(neighbors=other).fit(X, checkpoint=path)
    resumed = model(neighbors=graph()).fit(X, checkpoint=path)
    assert_array_equal(resumed.embedding_, model(neighbors=graph()).fit_transform(X))


def test_the_method_reaches_the_index(monkeypatch):
    rows, calls, checked = blobs(4500, 8)[0], [], Listers._checked
    monkeypatch.setattr(Listers, "_checked", lambda *a, **k: calls.append(1) or checked(*a, **k))

    def is_approximate(method):
        calls.clear()
        fitted = model(neighbors=method, init=rows[:, :2], max_iter=0).fit(rows)
        divergences.append(fitted.kl_divergence_)
        return bool(calls)

    divergences = []
    assert [is_approximate(m) for m in ("exact", "auto", "approximate")] == [False, False, True]
    monkeypatch.setattr(search_sizes, "approximation_pays", lambda *_: True)
    assert [is_approximate(m) for m in ("exact", "auto")] == [False, True]
    assert_allclose(divergences, divergences[0], rtol=0.01)


def sparse_rows(width):
    """Three groups with their own columns, and some equal rows."""
    rng, y = np.random.default_rng(0), np.arange(80) % 3
    columns = 5 * y[:, None] + np.arange(5)
    cells = np.arange(80).repeat(5), columns.ravel() * (width // 15)
    rows = sparse.csr_array((rng.uniform(1, 2, 400), cells), shape=(80, width))
    return rows[np.arange(90) % 80]


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"scale": "columns"}])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_rows_are_embedded_as_dense_ones_are(options, dtype, tmp_path):
    rows = sparse_rows(150).astype(dtype)
    new = rows[:20] * 1.1 + rows[21:41] * 0.7
    dense = model(**options).fit(rows.toarray())
    model(**options).fit(rows).save(tmp_path / "model.npz")
    fitted = load(tmp_path / "model.npz")
    assert sparse.issparse(fitted._rows)
    assert_allclose(fitted.embedding_, dense.embedding_, atol=1e-2)
    for convert in sparse.coo_matrix, lambda A: A.toarray():
        assert_array_equal(fitted.transform(convert(rows)), fitted.embedding_)
        assert_allclose(fitted.transform(convert(new)), dense.transform(convert(new)), atol=1e-2)


def test_sparse_rows_of_zeros_under_cosine(tmp_path):
    rows = sparse_rows(150)
    with_zeros = sparse.csr_array(rows * (np.arange(90) > 1)[:, None])
    with pytest.raises(ValueError, match="Row 0 is all zeros"):
        model(metric="cosine").fit(rows).transform(with_zeros)
    model(metric="cosine").fit(with_zeros).save(tmp_path / "model.npz")
    fitted = load(tmp_path / "model.npz")
    assert_array_equal(fitted.embedding_[0], fitted.embedding_[1])
    assert_array_equal(fitted.transform(with_zeros), fitted.embedding_)


def test_wide_sparse_rows_start_from_their_principal_components():
    starts = [
        model(init="pca", max_iter=0).fit_transform(rows)
        for rows in (sparse_rows(150_000), sparse_rows(15).toarray())
    ]
    assert_allclose(*np.abs(starts), atol=1e-5)  # the signs are arbitrary, and there is noise
