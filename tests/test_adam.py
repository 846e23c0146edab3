import numpy as np
import pytest
from numpy.testing import assert_allclose

from knntools._adam import Adam


def quartic(x):
    return float((x**4).sum()), 4 * x**3


def test_it_matches_the_published_steps():
    x = start = np.linspace(-2, 3, 50, dtype=np.float32)
    m = v = 0
    for t in range(1, 41):
        g, rate = quartic(x)[1], 0.05 * min(t / 2, 1, (41 - t) / 38)
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        x = x - rate * (m / (1 - 0.9**t) / np.sqrt(v / (1 - 0.999**t)) + 0.1 * x)
    result = Adam(start, 0.05, 0.1, steps=10, epochs=4)(quartic, start, 4, callback=lambda *_: 0)
    assert_allclose(result.x, x, atol=1e-3)


def test_divergence_is_an_error():
    x = np.ones(3, np.float32)
    with pytest.raises(ValueError, match="lower learning_rate"):
        Adam(x, 1, 0, 1, 1)(lambda x: (np.inf, x), x, 1, callback=print)
