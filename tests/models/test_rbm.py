import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import RBM

import naive
from support import blobs, quick

UNITS = ["binary", "gaussian"]
PATTERNS = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 1, 0]])


def two_patterns():
    flips = np.random.default_rng(0).random((200, 6)) < 0.03
    return (np.tile(PATTERNS, (100, 1)) ^ flips).astype(float)


@pytest.mark.parametrize("cd_steps", [1, 4])
@pytest.mark.jit
def test_the_exact_log_likelihood_rises(cd_steps):
    X, likelihoods = two_patterns(), []
    for epochs in (1, 10, 100):
        rbm = RBM(3, epochs=epochs, cd_steps=cd_steps, random_state=0)
        for _ in range(epochs):
            rbm.partial_fit(X)
        parameters = rbm.components_.T, rbm.intercept_visible_, rbm.intercept_hidden_
        likelihoods.append(naive.rbm_log_probabilities(X, *parameters).mean())
    assert likelihoods == sorted(likelihoods)
    assert likelihoods[-1] > -2  # independent columns reach -3.0, and the true model -1.5


@pytest.mark.parametrize("visible", UNITS)
@pytest.mark.parametrize("hidden", UNITS)
@pytest.mark.jit
def test_every_kind_of_unit_learns_by_default(visible, hidden):
    X = 50 + 20 * blobs(150 if visible == hidden else 1500, columns=8)[0]
    rbm = RBM(visible=visible, hidden=hidden, random_state=0).fit(X)
    assert (rbm.inverse_transform(rbm.transform(X)) - X).var() < 0.5 * X.var(axis=0).mean()
    samples = rbm.sample(50, steps=50)
    assert samples.shape == (50, 8)
    assert np.isfinite(samples).all()


@pytest.mark.jit
def test_the_data_have_lower_free_energy_than_noise_and_samples_resemble_them():
    X = two_patterns()
    rbm = RBM(4, epochs=150, random_state=0).fit(X)
    assert rbm.free_energy(X).mean() < rbm.free_energy(naive.binary_states(6)).mean() - 2
    samples = rbm.sample(300, steps=50)
    assert np.abs(samples[:, None] - PATTERNS).sum(axis=2).min(axis=1).mean() < 0.5
    assert_array_equal(samples, rbm.sample(300, steps=50))


def test_transform_is_the_hidden_mean():
    X = two_patterns()
    rbm = quick(RBM).fit(X)
    assert rbm.scale_ is None
    expected = naive.logistic(X @ rbm.components_.T + rbm.intercept_hidden_)
    assert_allclose(rbm.transform(X), expected, atol=1e-12)


def test_partial_fit_repeated_is_fit():
    X, stepwise = two_patterns(), quick(RBM)
    for _ in range(8):
        stepwise.partial_fit(X)
    assert stepwise.n_iter_ == 8
    assert_array_equal(stepwise.components_, quick(RBM, epochs=8).fit(X).components_)


def test_partial_fit_warns_of_rows_beyond_the_first_range():
    X = blobs()[0]
    with pytest.warns(UserWarning, match="outside the range"):
        quick(RBM).partial_fit(X).partial_fit(X * 10)


def test_binary_units_refuse_unscaled_data():
    with pytest.raises(ValueError, match=r"need data in \[0, 1\], but row"):
        RBM(scale=None).fit(blobs()[0])


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        quick(RBM, visible="gaussian", hidden="gaussian", learning_rate=5).fit(blobs()[0])


def test_learning_nothing_gives_a_warning():
    with pytest.warns(UserWarning, match="learned nothing"):
        quick(RBM, learning_rate=0).fit(blobs()[0])
