"""Fine-tuning on rows without labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import DNetKNN
from knntools.losses._vote_divergence import class_chances
from knntools.models._dnet.unlabeled import with_unlabeled
from knntools.network import Network, backpropagation
from knntools.optimize import check_gradient

from support import blobs, quick


def bars(n, seed):
    """Two long bars, side by side. A nearest labelled row is often on the wrong one."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    return np.column_stack([rng.uniform(-3, 3, n), 2 * y + rng.normal(0, 0.1, n)]), y


def test_the_chances_are_those_of_a_plain_loop():
    (codes, labels), queries = blobs(12, apart=0.5), blobs(5, apart=0.5, seed=1)[0]
    for query, found in zip(queries, class_chances(queries, codes, 2 * labels), strict=True):
        weights = np.exp(-((codes - query) ** 2).sum(axis=1))
        assert_allclose(found, np.bincount(labels, weights) / weights.sum())


def test_the_gradient():
    (X, y), unlabeled = blobs(12, apart=0.5), blobs(9, apart=0.5, seed=1)[0]
    network, rng = Network([5, 6, 3], random_state=0), np.random.default_rng(0)
    plain = backpropagation(network, X, lambda codes: ((codes**2).sum(), 2 * codes))
    both, start = with_unlabeled(plain, network, unlabeled, X, y, 3, rng), network.parameters.copy()
    assert both(start)[0] > plain(start)[0] + 1e-3
    assert check_gradient(both, start) < 1e-6


@pytest.mark.jit
def test_labels_spread_along_the_unlabelled_rows():
    (X, y), (unlabeled, truth) = bars(100, 0), bars(400, 1)
    at_ends = (X[:, 0] * (2 * y - 1)) > 1  # each bar is labelled only at one end
    X, y = X[at_ends], y[at_ends]
    options = {"hidden_layers": (64, 64), "epochs": 600, "adversarial": 0.15, "scale": "global"}
    models = [DNetKNN.improved(**options, random_state=seed) for seed in range(2)]
    alone = np.mean([model.fit(X, y).score(unlabeled, truth) for model in models])
    helped = np.mean([model.fit(X, y, unlabeled).score(unlabeled, truth) for model in models])
    assert 1 - helped < (1 - alone) / 2


def test_a_checkpoint_resumes_to_the_same_model(tmp_path):
    (X, y), unlabeled, path = blobs(), blobs(200, seed=1)[0], tmp_path / "checkpoint.npz"
    model = quick(DNetKNN.improved, epochs=4)
    whole = model.fit(X, y, unlabeled).transform(X)
    assert not np.allclose(model.fit(X, y).transform(X), whole)
    model.set_params(callback=lambda step: step.iteration == 3).fit(
        X, y, unlabeled, checkpoint=path
    )
    model.set_params(callback=None).fit(X, y, unlabeled, checkpoint=path)
    assert_array_equal(model.transform(X), whole)


def test_sparse_rows_say_that_they_cannot_use_them():
    X, y = sparse.csr_array(np.eye(30)[np.arange(90) % 30]), np.arange(90) % 3
    with pytest.warns(UserWarning, match="X_unlabeled is ignored"):
        quick(DNetKNN.improved).fit(X, y, X)
