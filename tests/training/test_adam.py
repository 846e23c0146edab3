import numpy as np
import pytest
from numpy.testing import assert_allclose

from knntools._training.adam import dense_steps, train_by_adam
from knntools._training.run import Run


def quartic(x):
    return float((x**4).sum()), 4 * x**3


def train(x, objective, *settings):
    run = Run(0, False, None, None)
    train_by_adam(run, "fit", x, dense_steps(run, x, lambda step: objective), *settings)


def test_it_matches_the_published_steps():
    x = start = np.linspace(-2, 3, 50, dtype=np.float32)
    m = v = 0
    for t in range(1, 41):
        g, rate = quartic(x)[1], 0.05 * min(t / 2, 1, (41 - t) / 38)
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        x = x - rate * (m / (1 - 0.9**t) / np.sqrt(v / (1 - 0.999**t)) + 0.1 * x)
    train(start, quartic, 10, 4, 0.05, 0.1)
    assert_allclose(start, x, atol=1e-3)


def test_divergence_is_an_error():
    x = np.ones(3, np.float32)
    with pytest.raises(ValueError, match="lower learning_rate"):
        train(x, lambda x: (np.inf, x), 1, 1, 1, 0)
