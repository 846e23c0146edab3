import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from knntools._boltzmann import Machine, Recipe
from knntools.optimize import check_gradient

import naive


def random_machine(n_visible, n_hidden, binary_visible=True, binary_hidden=True):
    rng = np.random.default_rng(0)
    machine = Machine.untrained(n_visible, n_hidden, binary_visible, binary_hidden, rng)
    machine.state[0] = 0.6 * rng.normal(size=machine.state.shape[1])
    return machine


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("binary_visible", [True, False])
def test_updates_match_plain_contrastive_divergence(steps, binary_visible):
    X = np.random.default_rng(1).random((12, 5), dtype=np.float32)
    machine = random_machine(5, 4, binary_visible)
    values = [array.astype(float) for array in (machine.W, machine.b, machine.c)]
    velocities = [0, 0, 0]
    rng = np.random.default_rng(2)
    for rows in rng.permutation(12).reshape(3, 4):
        keys = [rng.bit_generator.random_raw() for _ in range(steps)]
        gradients = naive.contrastive_divergence(X[rows], *values, keys, binary_visible)
        for i, decay in enumerate([0.01, 0, 0]):
            velocities[i] = 0.8 * velocities[i] + 0.1 * (gradients[i] - decay * values[i])
            values[i] = values[i] + velocities[i]

    machine.train_epoch(X, 9, Recipe(0.1, 0.8, 0.01, 4, steps), np.random.default_rng(2))
    for ours, expected in zip((machine.W, machine.b, machine.c), values, strict=True):
        assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize("binary_visible", [True, False])
def test_free_energy_sums_out_binary_hidden_units(binary_visible):
    machine, V = random_machine(4, 3, binary_visible), naive.binary_states(4)
    expected = -naive.rbm_log_weights(V, machine.W, machine.b, machine.c)
    expected += 0 if binary_visible else (V**2).sum(axis=1) / 2
    assert_allclose(machine.free_energy(V), expected, atol=1e-6)


def test_free_energy_integrates_out_a_gaussian_hidden_unit():
    machine, V = random_machine(3, 1, binary_hidden=False), naive.binary_states(3)
    for v, energy in zip(V, machine.free_energy(V), strict=True):
        drive = (v @ machine.W + machine.c)[0]
        total = quad(lambda h, drive=drive: np.exp(drive * h - h * h / 2), -20, 20)[0]
        assert energy == pytest.approx(-v @ machine.b - np.log(total / np.sqrt(2 * np.pi)))


@pytest.mark.parametrize("binary_hidden", [True, False])
def test_the_statistics_are_the_gradient_of_the_free_energy(binary_hidden):
    machine, V = random_machine(4, 3, True, binary_hidden), naive.binary_states(4)

    def f(W):
        machine.W = W
        return machine.free_energy(V).sum(), -V.T @ machine.hidden_means(V)

    assert check_gradient(f, machine.W) < 1e-7


@pytest.mark.jit
def test_gibbs_samples_follow_the_exact_distribution():
    machine = random_machine(3, 2)
    samples = machine.sample(40_000, 20, np.random.default_rng(0))
    shares = np.bincount((samples @ [4, 2, 1]).astype(int)) / len(samples)
    exact = naive.rbm_log_probabilities(naive.binary_states(3), machine.W, machine.b, machine.c)
    assert_allclose(shares, np.exp(exact), atol=0.01)
