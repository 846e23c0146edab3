import numpy as np
import pytest
from numpy.testing import assert_allclose

from knntools._training.adam import adam


def quartic(x):
    return float((x**4).sum()), 4 * x**3


def rate_at(step):
    return 0.05 * min((step + 1) / 2, 1)


def test_it_matches_the_published_steps():
    x, m, v, losses = np.linspace(-2, 3, 50, dtype=np.float32), 0, 0, []
    state = np.stack([x, 0 * x, 0 * x])
    for t in range(1, 41):
        (loss, g), rate = quartic(x), rate_at(t - 1)
        m, v, losses = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2, [*losses, loss]
        x = x - rate * (m / (1 - 0.9**t) / np.sqrt(v / (1 - 0.999**t)) + 0.1 * x)
    halves = [adam(state, lambda _, x: quartic(x), range(t, t + 20), rate_at, 0.1) for t in (0, 20)]
    assert_allclose([*halves[0], *halves[1]], losses, rtol=1e-3)
    assert_allclose(state[0], x, atol=1e-3)


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="lower learning_rate"):
        next(adam(np.ones((3, 3), np.float32), lambda _, x: (np.inf, x), range(1), rate_at))
