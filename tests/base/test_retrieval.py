"""Adding reference rows, scoring how familiar a row is, and cosine distance."""

import copy
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from knntools import KNCA, LMNN, DNetKNN, KNNClassifier, KNNRegressor, load

from support import CLASSIFIERS, REGRESSORS, VOTERS, blobs, each, hidden_classes, output, quick

pytestmark = pytest.mark.jit
PREDICTORS = [*CLASSIFIERS, DNetKNN.improved, *REGRESSORS]


@each([*VOTERS, DNetKNN.improved])
@pytest.mark.parametrize("decision", ["vote", "energy"])
def test_added_rows_count_as_if_given_at_once(cls, decision, tmp_path):
    (X, y), (queries, _) = blobs(120, classes=4, apart=2), blobs(30, classes=4, seed=1, apart=2)
    y, old = np.array(["b", "d", "c", "a long name"])[y], y < 3
    old[100:] = False
    model = quick(cls, decision=decision).fit(X[old], y[old].astype("U1"))
    model.predict(queries)  # which builds an index that must not be kept
    for rows in np.array_split(np.flatnonzero(~old), 3):
        assert model.add(X[rows], y[rows]) is model
    model.save(tmp_path / "model.npz")

    def encode(rows):
        return model._codes_of(rows, model._blend)

    order = np.argsort(~old, kind="stable")
    at_once = KNNClassifier(model.n_neighbors, decision=decision).fit(encode(X[order]), y[order])
    at_once._push_weight, at_once._margin = model._push_weight, model._margin
    for found in model, load(tmp_path / "model.npz"):
        assert_array_equal(found.classes_, ["a long name", "b", "c", "d"])
        assert_allclose(found.predict_proba(queries), at_once.predict_proba(encode(queries)), 1e-6)
        assert_array_equal(found.kneighbors(queries)[1], at_once.kneighbors(encode(queries))[1])


@each(PREDICTORS)
def test_a_new_class_is_recognised_and_a_failed_add_changes_nothing(cls, tmp_path):
    (X, y), (new, truth) = blobs(160, classes=4), blobs(80, classes=4, seed=1)
    model = quick(cls).fit(X[y < 3], y[y < 3])
    before, sibling = output(model, new), copy.copy(model)
    for rows, labels in (X[:, :2], y), (X, y[1:]), (X * np.inf, y), (X, np.full(160, "cat")):
        with pytest.raises(ValueError, match=r"features|shape|inf|cat"):
            model.add(rows, labels)
    assert_array_equal(output(model, new), before)
    assert model.predict(new).max() < 2.5

    model.add(X[y == 3], y[y == 3]).save(tmp_path / "model.npz")
    answers = load(tmp_path / "model.npz").predict(new)
    assert (answers[truth == 3] > 2.5).mean() > 0.7
    assert (np.rint(answers) == truth).mean() > 0.85
    assert (answers[truth < 3] > 2.5).mean() < 0.25
    assert (model.explain(new[truth == 3]).indices[:, 0] >= 120).mean() > 0.7
    assert_array_equal(output(sibling, new), before)


class Interrupting:
    """Rows that, while they are first being read, give another thread a chance to do its work."""

    def __init__(self, rows, work):
        self.rows, self.thread = rows, threading.Thread(target=work)

    def __array__(self, dtype=None, copy=None):
        if self.thread.ident is None:
            self.thread.start()
            self.thread.join(0.2)  # the model may make it wait
        return self.rows


@each([KNNClassifier, *CLASSIFIERS[-1:], KNNRegressor])
def test_a_call_does_not_see_half_of_an_add_in_another_thread(cls):
    X, y = blobs()
    model = quick(cls).fit(X, y)
    for new_class, answer in enumerate([model.predict, lambda X: model.explain(X).targets], 1):
        before = answer(X)
        rows = Interrupting(X, lambda c=-new_class: model.add(X, np.full(90, c)))
        assert_array_equal(answer(rows), before)
        rows.thread.join()
        assert not np.array_equal(answer(X), before)


def test_two_threads_that_add_at_once_lose_nothing():
    model = KNNClassifier(1).fit([[0], [10]], ["cat", "dog"])
    rows = Interrupting(np.array([[20]]), lambda: model.add([[30]], ["ant"]))
    model.add(rows, ["bee"])
    rows.thread.join()
    assert model.predict([[0], [10], [20], [30]]).tolist() == ["cat", "dog", "bee", "ant"]


def test_copies_of_a_model_grow_apart():
    first = KNNClassifier(1).fit(np.arange(20)[:, None], np.arange(20) % 2).add([[30]], [2])
    second = copy.copy(first).add([[40]], [4])
    first.add([[-40]], [3])
    assert [model.predict([[41], [-41]]).tolist() for model in (first, second)] == [[2, 3], [4, 0]]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_adding_does_not_copy_the_rows_that_are_there(convert):
    X = convert(np.random.default_rng(0).random((20_000, 100)) * (np.arange(100) < 8))
    model = KNNClassifier().fit(X, np.arange(20_000) % 3).add(X[:1], [0])
    tracemalloc.start()
    model.add(X[:5], [0, 1, 2, 3, 3])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000  # one number for each row would take 160,000


def test_added_rows_keep_their_precision_weights_and_types():
    model = KNNClassifier(1).fit(np.float32([[0], [1], [2]]), [5, 6, 7], sample_weight=[1, 0, 1])
    model.add([[1e8], [1e8 + 1]], [1.0, 6.0])
    assert model.predict([[0.9], [1e8], [1e8 + 1]]).tolist() == [5, 1, 6]
    assert model.classes_.dtype.kind == "i"
    with pytest.raises(ValueError, match="of one type"):
        KNNClassifier(1).fit([[0], [1]], [False, True]).add([[2]], [2])


@pytest.mark.filterwarnings("ignore:.*one-hot")
def test_a_frame_can_be_added():
    frame = pd.DataFrame({"x": [0, 1, 2, 3], "colour": ["red", "blue"] * 2})
    model = KNNRegressor(1).fit(frame, [0, 1, 2, 3]).add(frame[:1].assign(x=6), [9.5])
    assert model.predict(frame[:1].assign(x=5)).tolist() == [9.5]


@each(PREDICTORS)
def test_the_score_is_minus_the_mean_distance_to_the_neighbours(cls):
    (X, y), (queries, _) = hidden_classes(), hidden_classes(20, seed=1)
    model = quick(cls).fit(X, y)
    squared = cdist(queries, X, "sqeuclidean")
    if hasattr(model, "transform"):  # its codes, and beside them the scaled columns
        factors = model._unlearned["factors"] / model._unlearned["span"]
        squared = cdist(factors * queries, factors * X, "sqeuclidean")
        squared += cdist(model.transform(queries), model.transform(X), "sqeuclidean")
    nearest = np.sort(np.sqrt(squared))[:, : model.n_neighbors]
    assert_allclose(model.score_samples(queries), -nearest.mean(axis=1), rtol=1e-4)


def test_a_learned_distance_turns_away_a_class_that_the_plain_one_cannot():
    (X, y), (new, truth) = hidden_classes(600), hidden_classes(300, seed=1)
    plain, learned = (m.fit(X[y < 2], y[y < 2]) for m in (KNNClassifier(), KNCA()))
    assert roc_auc_score(truth < 2, plain.score_samples(new)) < 0.85
    assert roc_auc_score(truth < 2, learned.score_samples(new)) > 0.95


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_cosine_agrees_with_scikit_learn(weights):
    (X, y), (queries, _) = blobs(apart=0.5), blobs(20, seed=1, apart=0.5)
    options = {"weights": weights, "metric": "cosine"}
    for ours, theirs in (KNNClassifier, KNeighborsClassifier), (KNNRegressor, KNeighborsRegressor):
        model, peer = ours(weights=weights).fit(X, y), theirs(**options).fit(X, y)
        model.predict(queries)
        model.set_params(metric="cosine")
        method = "predict" if ours is KNNRegressor else "predict_proba"
        assert_allclose(getattr(model, method)(queries), getattr(peer, method)(queries), atol=1e-8)
        assert_allclose(np.sort(model.explain(queries).distances), peer.kneighbors(queries)[0])
    with pytest.raises(ValueError, match="needs metric='euclidean'"):
        KNNClassifier(metric="cosine", decision="energy").fit(X, y)


@pytest.mark.filterwarnings("ignore:.* rows or fewer")
@each([KNCA, LMNN, DNetKNN.improved])
def test_a_few_rows_of_each_class_do_not_spoil_the_distance(cls):
    """The plain distance is already the best for these classes, so training can only lose."""
    train, test = (blobs(n, 120, classes=12, seed=n, apart=0.5) for n in (60, 1200))
    model = cls(random_state=0).fit(*train)
    assert model.score(*test) > KNNClassifier(decision="soft").fit(*train).score(*test) - 0.03


@pytest.mark.parametrize(("classes", "width"), [(30, 30), (31, 128)])
def test_many_classes_get_wider_codes_which_a_warm_start_keeps(classes, width):
    model = DNetKNN.improved(epochs=1, warm_start=True).fit(*blobs(300, classes=classes))
    assert model.n_components_ == model.fit(*blobs()).n_components_ == width
