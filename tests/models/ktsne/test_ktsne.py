import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from knntools import KTSNE, KNNClassifier, datasets, load, metrics
from knntools.affinities import calibrate
from knntools.models import _ktsne

import naive
from support import blobs, quick

METHODS = ["exact", "fast"]


@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.jit
def test_both_methods_make_the_same_good_map(k):
    digits = datasets.load("digits")
    X, y = digits.X[:400], digits.y[:400]
    # Both go on from one layout of the groups, which is chaotic and moves the KL by a percent.
    start = KTSNE(n_neighbors=k, max_iter=60, random_state=0).fit_transform(X)
    options = {"n_neighbors": k, "init": start, "early_exaggeration": 1, "max_iter": 300}
    exact, fast = (KTSNE(method=method, **options).fit(X) for method in METHODS)
    assert fast.kl_divergence_ == pytest.approx(exact.kl_divergence_, rel=0.02)
    assert metrics.knn_accuracy(fast.embedding_, y) > 0.97
    assert metrics.trustworthiness(X, fast.embedding_) > 0.99


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("max_iter", [0, 2, 200])
def test_the_divergence_is_that_of_the_returned_map(method, max_iter):
    X = blobs(10)[0]
    model = KTSNE(n_neighbors=3, perplexity=3, method=method, max_iter=max_iter, random_state=0)
    model.set_params(init=X[:, :2]).fit(X)
    data, others = np.full((10, 10), -np.inf), ~np.eye(10, dtype=bool)
    data[others] = calibrate(cdist(X, X, "sqeuclidean")[others].reshape(10, 9), 3).ravel()
    _, expected = naive.subset_divergence(data, model.embedding_, 3)
    assert model.kl_divergence_ == pytest.approx(expected, rel=1e-7)


@pytest.mark.jit
def test_on_large_maps_the_divergence_comes_from_a_finer_tree(monkeypatch):
    X = blobs(1500)[0]
    exact = quick(KTSNE).fit(X).kl_divergence_
    monkeypatch.setattr(_ktsne, "_EXACT_KL_UP_TO", 0)
    assert quick(KTSNE).fit(X).kl_divergence_ == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize(("size", "method"), [(1, "exact"), (2, "fast"), (3, "fast"), (4, "exact")])
@pytest.mark.jit
def test_the_automatic_method(size, method):
    model = quick(KTSNE, n_components=size).fit(blobs()[0])
    assert (model.method_, model.embedding_.shape) == (method, (90, size))


@pytest.mark.jit
def test_new_rows_land_with_their_class_and_each_by_itself():
    digits = datasets.load("digits")
    model = KTSNE(max_iter=300, random_state=0).fit(digits.X[::2])
    before, places = model.embedding_.copy(), model.transform(digits.X[1::2])
    voter = KNNClassifier().fit(model.embedding_, digits.y[::2])
    assert voter.score(places, digits.y[1::2]) > 0.96
    assert_allclose(model.transform(digits.X[1::2][40:43]), places[40:43])
    assert_array_equal(model.embedding_, before)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("copies", [5, 50])
@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"scale": "columns"}])
@pytest.mark.jit
def test_equal_rows_share_a_place_and_transform_gives_it(method, copies, options):
    X = np.tile(blobs(300 // copies)[0], (copies, 1))
    model = quick(KTSNE, method=method, init="random", **options).fit(X)
    assert_array_equal(model.embedding_, np.tile(model.embedding_[: 300 // copies], (copies, 1)))
    assert len(np.unique(model.embedding_, axis=0)) == 300 // copies
    assert_array_equal(model.transform(X[::-1]), model.embedding_[::-1])
    assert 0 < model.kl_divergence_ < np.inf


@pytest.mark.parametrize("n", [3, 4, 10])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.jit
def test_few_rows_lower_the_settings_with_one_warning(n, method):
    with pytest.warns(
        UserWarning, match="lowers perplexity=30 to .* and n_neighbors=5 to"
    ) as caught:
        model = KTSNE(method=method, random_state=0).fit(blobs(n)[0])
    assert len(caught) == 1
    assert np.isfinite(model.transform(blobs(5, seed=1)[0])).all()


@pytest.mark.jit
def test_cosine_ignores_the_lengths_of_rows():
    X = blobs()[0]
    lengths = 2.0 ** np.random.default_rng(0).integers(-9, 9, (len(X), 1))
    plain, stretched = (quick(KTSNE, metric="cosine", scale=None).fit(A) for A in (X, X * lengths))
    assert_array_equal(plain.embedding_, stretched.embedding_)
    X[4] = 0
    with pytest.raises(ValueError, match="Row 4 is all zeros"):
        plain.transform(X)


@pytest.mark.jit
def test_precomputed_distances_give_the_euclidean_map(tmp_path):
    (X, y), (new, _) = blobs(), blobs(9, seed=1)
    options = {"init": X[:, :2], "max_iter": 10}
    plain = quick(KTSNE, **options).fit(X)
    quick(KTSNE, metric="precomputed", **options).fit(cdist(X, X)).save(tmp_path / "map.npz")
    given = load(tmp_path / "map.npz")
    assert_allclose(given.embedding_, plain.embedding_, atol=1e-6)
    assert_allclose(given.transform(cdist(new, X)), plain.transform(new), atol=1e-5)
    from_pca = quick(KTSNE, metric="precomputed", max_iter=0).fit_transform(cdist(X, X))
    assert metrics.knn_accuracy(from_pca, y) > 0.95  # the start alone has the classes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda D: D[:, 1:], "square"),
        (lambda D: -D, "Negative"),
        (lambda D: np.exp(-D), "similarities"),
        (sparse.csr_array, "dense"),
    ],
)
def test_bad_precomputed_distances_are_refused(change, message):
    X = blobs()[0]
    with pytest.raises(ValueError, match=message):
        quick(KTSNE, metric="precomputed").fit(change(cdist(X, X)))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "fast", "n_components": 4}, "2 or 3"), ({"init": np.eye(2)}, r"\(90, 2\)")],
)
def test_settings_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        quick(KTSNE, **options).fit(blobs()[0])


@pytest.mark.jit
def test_a_map_that_never_opens_gives_a_warning():
    with pytest.warns(UserWarning, match="still a point"):
        quick(KTSNE, learning_rate=0).fit(blobs()[0])


@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.jit
def test_data_without_groups_do_not_collapse(k):
    X = np.random.default_rng(0).normal(size=(300, 10))
    places = KTSNE(n_neighbors=k, random_state=0).fit_transform(X)
    assert places.std(axis=0).min() > 1
    assert metrics.neighbor_recall(X, places) > 0.3


@pytest.mark.jit
def test_a_row_that_nears_a_training_row_nears_its_place():
    X = datasets.load("digits").X[:200].astype(float)
    X[1] = X[0] + 1e-9  # a near copy among the training rows must not matter
    model = KTSNE(max_iter=250, random_state=0).fit(X)
    direction, width = np.random.default_rng(0).normal(size=X.shape), np.ptp(model.embedding_)
    for step in 1e-6, 0.1:
        moved = np.linalg.norm(model.transform(X + step * direction) - model.embedding_, axis=1)
        assert moved.max() < 0.01 * width
    assert np.abs(model.transform(X + 1e-6)[2:] - model.embedding_[2:]).max() < 1e-6


@pytest.mark.jit
def test_rows_of_zeros_are_as_far_as_can_be_under_cosine(tmp_path):
    X = np.abs(blobs(31)[0])  # so few that every row is a neighbour of every other
    X[[4, 9]] = 0
    distances = np.nan_to_num(cdist(X, X, "cosine"), nan=1)
    distances[np.ix_([4, 9], [4, 9])] = 0
    options = {"init": X[:, :2], "max_iter": 10, "scale": None}
    quick(KTSNE, metric="cosine", **options).fit(X).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    given = quick(KTSNE, metric="precomputed", **options).fit(np.sqrt(distances.clip(0)))
    assert_allclose(model.embedding_, given.embedding_, atol=1e-5)
    assert_array_equal(model.transform(X[:10]), model.embedding_[:10])


@pytest.mark.jit
def test_distances_that_round_to_below_zero_are_zero():
    X = blobs()[0][np.arange(90) % 80]
    exact = cdist(X, X)
    plain, rounded = (
        quick(KTSNE, metric="precomputed", init="random").fit_transform(distances)
        for distances in (exact, np.where(exact == 0, -1e-15, exact))
    )
    assert_array_equal(plain, rounded)
