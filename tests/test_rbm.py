import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from knntools._training.pretraining import train_epoch
from knntools.optimize import check_gradient
from knntools.rbm import RBMLayer, contrastive_divergence

import naive


def random_rbm(n_visible, n_hidden, binary_visible=True, binary_hidden=True):
    rng = np.random.default_rng(0)
    rbm = RBMLayer.random(n_visible, n_hidden, (binary_visible, binary_hidden), rng)
    rbm.state[0] = 0.6 * rng.normal(size=rbm.state.shape[1])
    return rbm


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("binary_visible", [True, False])
def test_updates_match_plain_contrastive_divergence(steps, binary_visible):
    X = np.random.default_rng(1).random((12, 5), dtype=np.float32)
    rbm = random_rbm(5, 4, binary_visible)
    values = [array.astype(float) for array in (rbm.W, rbm.b, rbm.c)]
    velocities = [0, 0, 0]
    rng = np.random.default_rng(2)
    for rows in rng.permutation(12).reshape(3, 4):
        keys = [rng.bit_generator.random_raw() for _ in range(steps)]
        gradients = naive.contrastive_divergence(X[rows], *values, keys, binary_visible)
        for i, decay in enumerate([0.01, 0, 0]):
            velocities[i] = 0.8 * velocities[i] + 0.1 * (gradients[i] - decay * values[i])
            values[i] = values[i] + velocities[i]

    train_epoch(rbm, X, 9, np.random.default_rng(2), 0.1, 0.8, 0.01, 4, steps)
    for ours, expected in zip((rbm.W, rbm.b, rbm.c), values, strict=True):
        assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize(("steps", "visible"), [(1, "binary"), (3, "gaussian")])
def test_the_public_update_matches_too_and_leaves_its_arguments(steps, visible):
    X, rbm = np.random.default_rng(1).random((12, 5)), random_rbm(5, 4)
    old, before = (rbm.W, rbm.b, rbm.c), rbm.state.copy()
    keys = np.random.default_rng(2).bit_generator.random_raw(steps).tolist()
    gradients = naive.contrastive_divergence(X, *old, keys, visible == "binary")
    options = {"learning_rate": 0.3, "cd_steps": steps, "visible": visible, "random_state": 2}
    new = contrastive_divergence(X, *old, **options)
    for ours, start, gradient in zip(new, old, gradients, strict=True):
        assert_allclose(ours, start + 0.3 * gradient, atol=1e-5)
    assert (rbm.state == before).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"W": np.ones((2, 3))}, "do not match W"),
        ({"c": [0, np.nan]}, "c contains NaN"),
        ({"X": [[0, 0, 255]]}, r"in \[0, 1\]"),
        ({"hidden": "relu"}, "hidden must be"),
    ],
)
def test_the_public_update_names_bad_input(change, message):
    good = {"X": [[0, 0, 1]], "W": np.ones((3, 2)), "b": np.zeros(3), "c": np.zeros(2)}
    with pytest.raises(ValueError, match=message):
        contrastive_divergence(**good | change)


@pytest.mark.parametrize("binary_visible", [True, False])
def test_free_energy_sums_out_binary_hidden_units(binary_visible):
    rbm, V = random_rbm(4, 3, binary_visible), naive.binary_states(4)
    expected = -naive.rbm_log_weights(V, rbm.W, rbm.b, rbm.c)
    expected += 0 if binary_visible else (V**2).sum(axis=1) / 2
    assert_allclose(rbm.free_energy(V), expected, atol=1e-6)


def test_free_energy_integrates_out_a_gaussian_hidden_unit():
    rbm, V = random_rbm(3, 1, binary_hidden=False), naive.binary_states(3)
    for v, energy in zip(V, rbm.free_energy(V), strict=True):
        drive = (v @ rbm.W + rbm.c)[0]
        total = quad(lambda h, drive=drive: np.exp(drive * h - h * h / 2), -20, 20)[0]
        assert energy == pytest.approx(-v @ rbm.b - np.log(total / np.sqrt(2 * np.pi)))


@pytest.mark.parametrize("binary_hidden", [True, False])
def test_the_statistics_are_the_gradient_of_the_free_energy(binary_hidden):
    rbm, V = random_rbm(4, 3, True, binary_hidden), naive.binary_states(4)

    def f(W):
        rbm.W = W
        return rbm.free_energy(V).sum(), -V.T @ rbm.hidden_means(V)

    assert check_gradient(f, rbm.W) < 1e-7


@pytest.mark.jit
def test_gibbs_samples_follow_the_exact_distribution():
    rbm = random_rbm(3, 2)
    samples = rbm.sample(40_000, 20, np.random.default_rng(0))
    shares = np.bincount((samples @ [4, 2, 1]).astype(int)) / len(samples)
    exact = naive.rbm_log_probabilities(naive.binary_states(3), rbm.W, rbm.b, rbm.c)
    assert_allclose(shares, np.exp(exact), atol=0.01)
