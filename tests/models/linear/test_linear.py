from functools import partial
from threading import current_thread, main_thread

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from knntools import KNCA, LMNN, losses
from knntools.models import _knca
from knntools.models._linear import standardized as linear
from knntools.models._linear.starts import discriminant_axes
from knntools.neighbors import targets_and_impostors
from knntools.network import Network, backpropagation
from knntools.optimize import check_gradient

import naive
from support import assert_learned, blobs, each, hidden_classes, quick

both = each([KNCA, LMNN])


@both
@pytest.mark.parametrize("init", ["pca", "identity", "random"])
@pytest.mark.parametrize("size", [None, 2])
@pytest.mark.jit
def test_the_direction_that_matters_is_found(cls, init, size):
    train, test = hidden_classes(), hidden_classes(300, seed=1)
    assert_learned(cls(size, init=init, random_state=0).fit(*train), train, test)


@both
@pytest.mark.parametrize(("size", "max_iter"), [(1, 0), (2, 100), (None, 100)])
@pytest.mark.jit
def test_lda_starts_in_that_direction_and_training_keeps_it(cls, size, max_iter):
    model = cls(size, init="lda", max_iter=max_iter).fit(*hidden_classes())
    assert model.score(*hidden_classes(seed=1)) > 0.9


@pytest.mark.parametrize("options", [{"batch_size": 50}, {"objective": "majority"}])
@pytest.mark.jit
def test_other_recipes_of_knca(options):
    train, test = hidden_classes(), hidden_classes(300, seed=1)
    model = KNCA(random_state=0, **options).fit(*train)
    assert_learned(model, train, test, least=0.97)
    assert model.n_iter_ <= 100


@both
@pytest.mark.jit
def test_components_are_in_the_units_of_the_input(cls):
    X, y = blobs(apart=1)
    X = X * [1, 1000, 0.01, 1, 1] + 50
    model = cls(3, n_neighbors=5).fit(X, y)
    codes = model.transform(X)
    assert_allclose(codes, X @ model.components_.T)
    difference = X[0] - X[1]
    distance = difference @ model.get_mahalanobis_matrix() @ difference
    assert distance == pytest.approx(naive.squared(codes[0], codes[1]))


@both
@pytest.mark.jit
def test_a_given_start_is_used_as_it_is(cls):
    X, y = blobs(apart=1)
    start = np.random.default_rng(0).normal(size=(2, 5))
    before = start.copy()
    assert_allclose(cls(init=start, max_iter=0).fit(X * [1, 9, 1, 1, 1], y).components_, start)
    assert cls(init=start).fit(X, y).components_.shape == (2, 5)
    assert_array_equal(start, before)
    with pytest.raises(ValueError, match=r"init must be of shape \(3, 5\)"):
        cls(3, init=start).fit(X, y)


@pytest.mark.parametrize(("init", "peer"), [("pca", PCA), ("lda", LinearDiscriminantAnalysis)])
def test_the_starts_are_scikit_learns(init, peer):
    X, y = blobs(300, apart=1)
    X = X @ (np.eye(5) + 0.3)
    ours = KNCA(2, init=init, max_iter=0, scale=None).fit_transform(X, y)
    correlations = np.corrcoef(ours.T, peer(n_components=2).fit_transform(X, y).T)[:2, 2:]
    assert_allclose(np.abs(np.diag(correlations)), 1, atol=5e-3)
    assert ours.var(axis=0).sum() == pytest.approx(1)


@both
@pytest.mark.parametrize("init", ["pca", "lda", "identity", "random"])
@pytest.mark.jit
def test_every_start_copes_with_wide_data_and_constant_columns(cls, init):
    X, y = blobs(24, columns=40)
    X[:, :2] = 1e17, 0
    model = cls(init=init, random_state=0).fit(X, y)
    assert model.score() == 1
    assert not model.components_[:, :2].any()


@pytest.mark.parametrize("max_iter", [1, 4, 300])
@pytest.mark.jit
def test_the_reported_loss_is_the_full_loss_of_the_model(max_iter):
    X, y = blobs(60, apart=0.7)
    model = LMNN(2, push_weight=0.3, regularization=None, max_iter=max_iter, scale="global").fit(
        X, y
    )
    expected = naive.lmnn(model.transform(X), y, targets_and_impostors(X, y, 3, 1)[0], 0.3)[0]
    assert model.history_[-1]["loss"] == pytest.approx(expected, rel=1e-9)
    assert model.n_iter_ <= max_iter

    model = KNCA(2, objective="majority", regularization=None, max_iter=max_iter).fit(X, y)
    expected = losses.knca(model.transform(X), y, 5, "majority")[0]
    assert model.history_[-1]["loss"] == pytest.approx(expected, rel=1e-9)


def test_the_energy_of_lmnn_has_the_pull():
    (X, y), (queries, _) = blobs(30, apart=0.7), blobs(5, seed=1, apart=0.7)
    model = LMNN(push_weight=0.3, decision="energy").fit(X, y)
    codes = model.transform(X)
    energies = [naive.energies(codes, y, query, 3, 0.3) for query in model.transform(queries)]
    assert_allclose(model.predict_proba(queries), [naive.softmax(-e) for e in energies], rtol=1e-8)


@pytest.mark.jit
def test_weight_decay_shrinks_the_map_and_has_the_right_gradient():
    X, y = blobs(30, apart=1)
    free, held = (
        KNCA(regularization=None, weight_decay=decay).fit(X, y).components_ for decay in (0, 0.5)
    )
    assert np.linalg.norm(held) < 0.7 * np.linalg.norm(free)
    network = Network([5, 2], random_state=0)
    f = backpropagation(network, X, partial(losses.knca, y=y, k=3), weight_decay=0.1)
    assert check_gradient(f, network.parameters) < 1e-7


@both
def test_impossible_sizes_are_refused(cls):
    with pytest.raises(ValueError, match="n_components=6 is more than the 5"):
        cls(6).fit(*blobs())
    with pytest.raises(MemoryError, match=r"GB.*n_components"):
        cls(n_neighbors=3, init="random").fit(np.zeros((11, 200_000), np.uint8), np.arange(11) % 2)


@pytest.mark.parametrize("cls", [KNCA, LMNN])
@pytest.mark.parametrize("size", [None, 4])
@pytest.mark.jit
def test_training_in_the_span_of_the_rows_learns_the_same_distance(cls, size, monkeypatch):
    (X, y), (queries, _) = blobs(30, columns=50, apart=0.2), blobs(9, columns=50, seed=1)
    X[:, 7] = 3
    in_span = quick(cls, n_components=size, regularization=None, max_iter=5).fit(X, y)
    in_columns = linear.Standardized
    monkeypatch.setattr(linear, "Standardized", lambda *a: in_columns(*a[:-1], in_span=False))
    plain = quick(cls, n_components=size, regularization=None, max_iter=5).fit(X, y)
    assert in_span.components_.shape == plain.components_.shape
    assert not in_span.components_[:, 7].any()
    assert_allclose(in_span.kneighbors()[0], plain.kneighbors()[0], rtol=1e-6)
    assert_array_equal(in_span.kneighbors(queries)[1], plain.kneighbors(queries)[1])


@pytest.mark.jit
def test_mini_batches_reach_every_row_unless_max_iter_is_set(monkeypatch):
    (X, y), seen = hidden_classes(1200, spread=0.5), []
    monkeypatch.setattr(
        _knca, "backpropagation", lambda *a: seen.append(a[1]) or backpropagation(*a)
    )
    KNCA(batch_size=30, random_state=0).fit(X, y)
    assert len(np.unique(np.vstack(seen), axis=0)) == 1200
    with pytest.warns(UserWarning, match="max_iter=100 reaches only 34 of the 40 batches"):
        KNCA(batch_size=30, max_iter=100).fit(X, y)


@pytest.mark.parametrize("present", [[0, 2], [2]])
def test_the_discriminant_start_survives_a_sample_that_lacks_classes(present):
    X, y = blobs()
    rows = np.isin(y, present)
    axes = discriminant_axes(X[rows] - X[rows].mean(axis=0), y[rows], 3)
    assert np.linalg.matrix_rank(axes) == 3


@pytest.mark.parametrize("columns", [5, 200])
@pytest.mark.jit
def test_decompositions_leave_the_main_thread_free_for_ctrl_c(columns, monkeypatch):
    threads, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda A: threads.append(current_thread()) or eigh(A))
    quick(KNCA, init="lda", max_iter=0).fit(*blobs(columns=columns))
    assert threads
    assert main_thread() not in threads


@pytest.mark.jit
def test_two_dimensional_lmnn_follows_the_classes_and_not_the_main_directions():
    def rows(seed):
        """Two loud columns decide which rows are near. The classes lie in two quiet ones."""
        rng, y = np.random.default_rng(seed), np.arange(800) % 4
        quiet = np.c_[y % 2, y // 2] + 0.25 * rng.normal(size=(800, 2))
        return np.hstack([quiet, rng.uniform(0, 12, (800, 2))]), y

    model = LMNN(2, regularization=None, scale="global", random_state=0).fit(*rows(0))
    assert model.score(*rows(1)) > 0.9
