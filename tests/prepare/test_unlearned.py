"""The unlearned distance: as a fallback, for strange rows, and for classes that come later."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import roc_auc_score

from knntools import (
    KNCA,
    LMNN,
    DNetKNN,
    KNNClassifier,
    TabularKNNClassifier,
    TabularKNNRegressor,
    load,
)
from knntools._prepare.unlearned import Unlearned

from support import SUPERVISED_LEARNERS, assert_learned, each, hidden_classes, output, quick

pytestmark = pytest.mark.jit
VALIDATED = [KNCA, LMNN, TabularKNNClassifier, DNetKNN.improved]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_sketch_matches_a_loop(layout):
    rng = np.random.default_rng(0)
    X, span, factors = rng.normal(size=(9, 7)), rng.uniform(1, 2, 7), rng.normal(size=7)
    X[2], expected = 0, np.zeros((9, 3))
    for i, j in np.ndindex(X.shape):
        expected[i, j % 3] += factors[j] * X[i, j] / span[j] / (np.linalg.norm(X[i] / span) or 1)
    unlearned = Unlearned(np.zeros(7), span, np.array(True), factors, np.empty((0, 3)))
    assert_allclose(unlearned.sketch(layout(X)), expected, atol=1e-6)


def chessboard(n, seed):
    """No line tells these classes apart, and a short fit cannot. Their neighbours do."""
    X = np.random.default_rng(seed).uniform(0, 6, (n, 2))
    return X * [1, 1000], X.astype(int).sum(axis=1) % 2


@each([*VALIDATED, TabularKNNRegressor])
def test_a_learner_that_validates_worse_answers_by_the_unlearned_distance(
    cls, tmp_path, monkeypatch
):
    monkeypatch.setattr("knntools.models._tabular.fit_scorers", lambda *_: [])  # trees would win
    (X, y), (new, truth) = chessboard(800, 0), chessboard(1000, 1)
    brevity = {"max_iter": 1} if cls in (TabularKNNClassifier, TabularKNNRegressor) else {}
    model = quick(cls, n_components=1, **brevity).fit(X, y)
    assert model.settings_["distance"] == "unlearned"
    assert np.mean(np.rint(model.predict(new)) == truth) > 0.8
    assert model.transform(new).shape == (1000, 1)
    assert_array_equal(model.explain(new).indices[:, 0], model.kneighbors(new)[1][:, 0])
    model.add(new, truth).save(tmp_path / "model.npz")
    assert_array_equal(output(load(tmp_path / "model.npz"), new), output(model, new))
    assert_array_equal(model.kneighbors(new, 1)[1][:, 0], 800 + np.arange(1000))


@each(VALIDATED)
def test_one_that_validates_better_keeps_its_own(cls):
    train, test = hidden_classes(240), hidden_classes(seed=1)
    model = quick(cls).fit(*train)
    assert model.settings_["distance"] == "learned"
    assert_learned(model, train, test)


def test_the_papers_methods_never_fall_back():
    for model in KNCA(1, regularization=None, max_iter=5), quick(DNetKNN, n_components=1):
        with warnings.catch_warnings(action="ignore"):  # they may learn nothing
            assert model.fit(*chessboard(400, 0)).settings_["distance"] == "learned"


def names(copies, seed):
    """Each of 150 things has ten words of its own, of which a name shows six."""
    rng, y = np.random.default_rng(seed), np.arange(150).repeat(copies)
    words = 10 * y[:, None] + rng.random((len(y), 10)).argsort(axis=1)[:, :6]
    counts = rng.integers(1, 4, len(y)).repeat(6)  # some are written out several times
    return sparse.csr_array((counts, (np.arange(len(y)).repeat(6), words.ravel()))), y


@each([KNCA, DNetKNN.improved])
@pytest.mark.filterwarnings("ignore:.* rows or fewer")
def test_sparse_rows_fall_back_on_the_cosine(cls):
    train, (X, y) = names(3, 0), names(1, 1)
    X.resize((150, train[0].shape[1]))
    model = quick(cls, n_components=2).fit(*train)
    assert model.score(X, y) == model.score(X.toarray(), y) == 1
    expected = KNNClassifier(metric="cosine").fit(*train).kneighbors(X)[0]
    assert_allclose(model.kneighbors(X)[0], expected, atol=1e-6)


def one_column_decides(n, seed):
    """The first column parts classes 0 and 1. Only the second tells class 2 from class 1."""
    y = np.arange(n) % 3
    return np.random.default_rng(seed).normal(size=(n, 6)) + np.c_[
        5 * (y > 0), 6 * (y > 1), np.zeros((n, 4))
    ], y


@each([*SUPERVISED_LEARNERS, DNetKNN.improved, TabularKNNRegressor])
def test_a_row_that_is_strange_in_a_dropped_column_scores_low(cls):
    (X, y), (new, truth) = one_column_decides(300, 0), one_column_decides(300, 1)
    model = quick(cls).fit(X[y < 2], y[y < 2])
    assert roc_auc_score(truth < 2, model.score_samples(new)) > 0.95
    known = new[truth < 2]
    wrong = known + 1000 * np.eye(6)[np.arange(len(known)) % 6]
    assert model.score_samples(wrong).max() < model.score_samples(known).min()


@each(VALIDATED)
def test_a_new_class_is_found_in_a_dropped_column(cls):
    (X, y), (new, truth) = one_column_decides(300, 0), one_column_decides(300, 1)
    model = quick(cls).fit(X[y < 2], y[y < 2]).add(X[y == 2][:8], y[y == 2][:8])
    right = model.predict(new) == truth
    assert min(right[truth == c].mean() for c in range(3)) > 0.9


@each(VALIDATED)
def test_a_new_class_does_not_undo_what_was_learned(cls):
    train, test = hidden_classes(240), hidden_classes(600, seed=1)
    model = quick(cls).fit(*train).add(train[0][:8] + 30, [7] * 8)
    assert model.score(*test) > 0.93
    assert (model.predict(test[0] + 30) == 7).mean() > 0.9
