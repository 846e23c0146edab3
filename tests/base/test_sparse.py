"""Sparse rows stay sparse, and give the answers that dense ones would."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import KNCA, DNetKNN, KNNClassifier, KNNRegressor, load, losses
from knntools._training.checkpoint import Checkpoint
from knntools._training.projections import principal_axes
from knntools.models._dnet.sparse_adam import narrowed
from knntools.models._linear.starts import sparse_start
from knntools.network import Network, backpropagation
from knntools.optimize import check_gradient

from support import ESTIMATORS, assert_learned, brief, each, may_not_learn, output, quick

pytestmark = pytest.mark.jit
LEARNERS = [(KNCA, {"n_components": 3}), (DNetKNN.improved, {"hidden_layers": (16,)})]
each_learner = pytest.mark.parametrize(("cls", "options"), LEARNERS)


def texts(n=300, width=400, seed=0):
    """Each has one quiet word of the five that mark its class, and four loud ones of no use."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    words = np.column_stack([5 * y + rng.integers(5, size=n), rng.integers(15, 45, (n, 4))])
    values = rng.uniform(0.8, 1.2, (n, 5)) * [1, 2, 2, 2, 2]
    cells = np.arange(n).repeat(5), words.ravel() * (width // 45)
    return sparse.csr_array((values.ravel(), cells), shape=(n, width)), y


@pytest.mark.parametrize(
    "model",
    [
        KNNClassifier(),
        KNNClassifier(decision="soft", metric="cosine"),
        KNNClassifier(decision="energy"),
        KNNRegressor(weights="distance"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.coo_matrix, lambda X: X.toarray()])
def test_plain_knn_answers_as_for_dense_rows(model, convert, tmp_path):
    (X, y), (new, _), weights = texts(), texts(20, seed=1), np.arange(200) % 4
    expected = model.fit(X[:200].toarray(), y[:200], weights).add(X[200:], y[200:])
    answers, why = output(expected, new.toarray()), getattr(model, "decision", "") != "energy"
    distances = why and expected.explain(new).distances

    model.fit(X[:200], y[:200], weights).add(convert(X[200:]), y[200:]).save(tmp_path / "model.npz")
    for copy in model, load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert sparse.issparse(copy._codes)
        assert_allclose(output(copy, convert(new)), answers, atol=1e-9)
        assert_allclose(why and copy.explain(convert(new)).distances, distances)


@each_learner
def test_a_learner_finds_the_words_that_matter(cls, options, tmp_path):
    (X, y), test = texts(), texts(seed=1)
    before = X.copy()
    model = quick(cls, **options).fit(X, y)
    assert_learned(model, (X, y), test)
    assert (before != X).nnz == 0
    model.save(tmp_path / "model.npz")
    assert_allclose(
        load(tmp_path / "model.npz").transform(X.toarray()), model.transform(X), 0, 1e-9
    )


@pytest.mark.parametrize(("cls", "options"), [*LEARNERS, (KNNClassifier, {}), (KNNRegressor, {})])
@may_not_learn
def test_nothing_is_made_dense(cls, options):
    X, y = texts(3000, width=20_000)
    model = brief(cls, **options).fit(X[:300], y[:300])  # so that Numba's memory is not counted
    output(model, X[:300])
    tracemalloc.start()
    output(model.fit(X, y), X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 20_000 * 4 / 2


@each_learner
@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_units_and_wild_values_do_not_matter(cls, options, factor):
    (X, y), (new, truth) = texts(), texts(seed=1)
    X.data[[40, 900]] = 9999
    with pytest.warns(UserWarning, match="2 value.*row 8"):
        model = quick(cls, **options).fit(X * factor, y)
    assert model.score(new * factor, truth) > 0.9
    assert np.isfinite(model.predict_proba(new * 1e120)).all()


@each_learner
def test_a_checkpoint_resumes(cls, options, tmp_path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "is_due", lambda self: True)
    (X, y), path = texts(), tmp_path / "run.npz"
    stop = lambda step: step.stage != "validation" and step.iteration == 2  # noqa: E731
    quick(cls, callback=stop, **options).fit(X, y, checkpoint=path)
    resumed = quick(cls, **options).fit(X, y, checkpoint=path)
    assert_array_equal(output(resumed, X), output(quick(cls, **options).fit(X, y), X))
    with pytest.raises(ValueError, match="other data"):
        quick(cls, **options).fit(2 * X, y, checkpoint=path)


@pytest.mark.parametrize(
    "options",
    [{"objective": "margin"}, {"tsne_weight": 0.1}, {"early_stopping": True}, {"warm_start": True}],
)
def test_other_recipes_on_sparse_rows(options):
    (X, y), test = texts(), texts(seed=1)
    model = quick(DNetKNN.improved, hidden_layers=(16,), **options).fit(X, y)
    if model.warm_start:
        model.fit(X, y)
    assert model.score(*test) > 0.9


@each(ESTIMATORS)
@may_not_learn
@pytest.mark.filterwarnings("ignore:On held-out rows")
def test_a_model_of_dense_rows_takes_sparse_ones(cls):
    (X, y), (new, _) = texts(90, width=90), texts(9, width=90, seed=1)
    model = quick(cls).fit(X.toarray() + 0.1 * (np.arange(90) == 0), y)
    assert_allclose(output(model, new), output(model, new.toarray()), atol=1e-6)


def test_the_gradients_of_a_network_on_sparse_rows():
    (X, y), network = texts(9, width=45), Network([45, 4, 2], activation="relu", random_state=0)
    f = backpropagation(network, X, lambda codes: losses.mcml(codes, y))
    assert check_gradient(f, network.parameters) < 1e-6
    expected = network.input_gradient(network.forward(X.toarray())) * (X.toarray() != 0)
    assert_allclose(network.input_gradient(network.forward(X)).toarray(), expected)


def test_the_narrower_network_is_the_same_function():
    X, whole = texts(4)[0].astype(np.float32), Network([400, 5, 2], activation="relu")
    (rows, (narrow, _)), (W, _) = narrowed(X, whole.sizes), whole.layers[0]
    used = np.union1d(X.indices, 0)
    narrow.parameters[...] = np.append(W[used], whole.parameters[W.size :])
    codes = narrow.forward(rows)
    assert_allclose(codes, whole.forward(X.toarray()), atol=1e-5)
    dW, rest = np.split(whole.backward(codes), [W.size])
    assert_allclose(narrow.backward(codes), np.append(dW.reshape(W.shape)[used], rest), atol=1e-5)


def test_the_sparse_start_finds_the_principal_axes():
    X, y = texts(width=45)
    X = sparse.csr_array(X * np.append(np.ones(43), [5, 9]))
    found = sparse_start("pca", X, y, 2, np.random.default_rng(0))
    assert_allclose(
        abs(found.T @ principal_axes(X.toarray() - X.mean(axis=0), 2)), np.eye(2), 0, 1e-4
    )
