import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from knntools import affinities, losses
from knntools.kernels import cpu
from knntools.losses._mcml import mcml_between
from knntools.models._dnet.adversarial import adversarial_backpropagation
from knntools.models._dnet.batch_losses import with_tsne
from knntools.neighbors._targets import distance_between_classes
from knntools.network import Network
from knntools.optimize import check_gradient

import naive
from support import blobs


def no_loss(codes):
    return 0.0, np.zeros_like(codes)


def labelled(n=20):
    X, y = blobs(n, columns=3, apart=0.5)
    y[:3] = 3, 4, 4
    return X, y


@pytest.mark.parametrize("spread", [1, 1000])
def test_mcml_matches_a_loop(spread):
    codes, y = labelled()
    codes, queries = spread * codes + 1e4, spread * blobs(20, columns=3, seed=1)[0] + 1e4
    assert losses.mcml(codes, y)[0] == pytest.approx(naive.mcml(codes, codes, y))
    assert mcml_between(queries, codes, y)[0] == pytest.approx(naive.mcml(queries, codes, y))
    assert losses.mcml(codes, np.arange(20))[0] == 0


def test_the_gradient_of_mcml():
    codes, y = labelled()
    assert check_gradient(lambda codes: losses.mcml(codes, y), codes) < 1e-6


def test_blocks_of_queries_add_up(monkeypatch):
    codes, y = blobs(1500, apart=0.5)
    value, gradient = losses.mcml(codes, y)
    monkeypatch.setattr(cpu, "BLOCK_FACTOR", 8)  # so that one block holds them all
    assert value == pytest.approx(losses.mcml(codes, y)[0])
    assert_allclose(gradient, losses.mcml(codes, y)[1], atol=1e-8)


@pytest.mark.parametrize("activation", ["logistic", "relu"])
def test_the_adversarial_gradient(activation):
    (X, y), network = labelled(), Network([3, 6, 2], activation=activation, random_state=0)
    copy = Network(network.sizes, activation=activation, parameters=network.parameters)
    f = adversarial_backpropagation(network, copy, X, y, lambda c: losses.knca(c, y, 2), 0.5)
    assert check_gradient(f, network.parameters) < 1e-6


def test_rows_move_by_the_step_and_uphill():
    (X, y), network = blobs(30, columns=3, apart=0.5), Network([3, 6, 2], random_state=0)
    copy = Network(network.sizes, parameters=network.parameters)
    value, _ = adversarial_backpropagation(network, copy, X, y, no_loss, 0.1)(network.parameters)
    assert_allclose(np.linalg.norm(copy._activations[0] - X, axis=1), 0.1)
    assert value > losses.mcml(network.forward(X), y)[0]


def test_the_tsne_penalty_is_the_divergence_within_each_class():
    (X, y), codes = labelled(33), blobs(33, columns=2, seed=1)[0]
    expected = 0
    for rows in (y == c for c in range(3)):
        P = affinities.data_marginals(X[rows], 1, perplexity=3).toarray()
        w = 1 / (1 + cdist(codes[rows], codes[rows], "sqeuclidean")) - np.eye(10)
        Q = w / w.sum(axis=1, keepdims=True)
        expected += np.sum(P[P > 0] * np.log(P[P > 0] / Q[P > 0]))
    loss = with_tsne(no_loss, X, y, 0.5, np.random.default_rng(0))
    assert loss(codes)[0] == pytest.approx(0.5 * expected)
    assert check_gradient(loss, codes) < 1e-6


def test_the_distance_between_classes():
    X = 1e8 + np.array([[0.0], [1], [4], [10], [12]])
    assert distance_between_classes(X, np.array([0, 0, 1, 1, 1])) == pytest.approx(4)
    assert distance_between_classes(X, np.zeros(5, int)) == 0
    X, y = blobs(200, classes=11, apart=1)
    nearest = np.where(y[:, None] == y, np.inf, cdist(X, X, "sqeuclidean")).min(axis=1)
    assert distance_between_classes(X, y) ** 2 == pytest.approx(np.median(nearest))
