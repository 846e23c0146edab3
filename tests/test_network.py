from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from knntools.losses import cross_entropy, triple_hinge
from knntools.neighbors import targets_and_impostors
from knntools.network import Network, backpropagation
from knntools.optimize import check_gradient

import naive
from support import blobs


@pytest.mark.parametrize("n", [1, 7, 1500])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_forward_matches_the_formula(n, dtype, tolerance):
    network = Network([5, 9, 4, 6, 2], linear=[1], random_state=0)
    network.parameters = np.random.default_rng(0).normal(size=len(network.parameters)).astype(dtype)
    X = blobs(n)[0].astype(dtype)
    codes = network.forward(X)
    assert codes.dtype == dtype
    assert_allclose(codes, naive.forward(network.layers, X.astype(float), [1]), atol=10 * tolerance)


@pytest.mark.parametrize("sizes", [[5, 2], [5, 6, 4, 2]])
@pytest.mark.jit
def test_gradient_of_the_encoder_under_the_hinge(sizes):
    X, y = blobs(30, apart=0.5)
    targets, impostors = targets_and_impostors(X, y, 2, 3)
    network = Network(sizes, random_state=0)
    f = backpropagation(network, X, partial(triple_hinge, targets=targets, impostors=impostors))
    assert check_gradient(f, network.parameters) < 1e-6


def test_gradient_of_an_autoencoder():
    X = np.random.default_rng(0).random((8, 4))
    network = Network([4, 5, 2, 5, 4], linear=[1], random_state=0)
    f = backpropagation(network, X, partial(cross_entropy, X=X))
    assert check_gradient(f, network.parameters) < 1e-6


@pytest.mark.parametrize("share", [0.01, 0.9, 1])
def test_gradient_over_several_blocks_with_idle_rows(share):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(2100, 2)) * (rng.random((2100, 1)) < share)
    network = Network([5, 4, 2], random_state=0)
    f = backpropagation(network, blobs(2100)[0], lambda codes: ((codes * weights).sum(), weights))
    assert check_gradient(f, network.parameters) < 1e-6


def test_codes_are_not_overwritten_by_the_next_call():
    network = Network([2, 3, 1], random_state=0)
    first = network.forward([[0, 1]])
    kept = first.copy()
    assert network.forward([[5, -5]]) != kept
    assert first == kept


def test_misuse_is_named():
    network = Network([2, 3, 1])
    with pytest.raises(ValueError, match="forward before backward"):
        network.backward([[1.0]])
    with pytest.raises(ValueError, match="3 columns"):
        network.forward(np.eye(3))
    network.forward(np.eye(2))
    with pytest.raises(ValueError, match="gradient has shape"):
        network.backward([[1.0]])
    with pytest.raises(ValueError, match="parameters must have shape"):
        Network([2, 1], parameters=np.zeros(4))
    with pytest.raises(ValueError, match="sizes"):
        Network([2])


@pytest.mark.parametrize("activation", ["logistic", "relu"])
def test_both_gradients_under_each_activation(activation):
    network = Network([3, 5, 4, 4, 2], activation=activation, linear=[1], random_state=0)
    rng = np.random.default_rng(0)
    X, parameters = rng.normal(size=(6, 3)), rng.normal(size=len(network.parameters))

    def loss(parameters, X, gradient):
        network.parameters = parameters
        codes = network.forward(X)
        return (codes**2).sum(), gradient(2 * codes)

    assert check_gradient(lambda p: loss(p, X, network.backward), parameters) < 1e-6
    assert check_gradient(lambda X: loss(parameters, X, network.input_gradient), X) < 1e-6
