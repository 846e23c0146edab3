import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import entropy

from knntools.affinities import calibrate, data_marginals

import naive
from support import blobs

DISTANCES = {
    "far and alike": lambda rng: 100 + rng.normal(size=(50, 90)),
    "float32": lambda rng: (1e4 + rng.normal(size=(50, 90))).astype(np.float32),
    "tiny": lambda rng: 1e-100 * rng.random((50, 90)),
    "huge": lambda rng: 1e100 * rng.random((50, 90)),
    "wide": lambda rng: 10 ** rng.uniform(-30, 30, (50, 90)),
}


@pytest.mark.parametrize("kind", DISTANCES)
@pytest.mark.parametrize("perplexity", [2, 30, 89.5, 90])
def test_the_perplexity_is_the_one_asked_for(kind, perplexity):
    log_weights = calibrate(DISTANCES[kind](np.random.default_rng(0)), perplexity)
    assert_allclose(np.exp(entropy(softmax(log_weights, axis=1), axis=1)), perplexity, rtol=1e-7)


def test_ties_that_outnumber_the_perplexity_share_the_weight():
    weights = softmax(calibrate([[3, 3, 3, 4, 9], [1, 1, 1, 1, 1]], 2), axis=1)
    assert_allclose(weights, [[1 / 3] * 3 + [0, 0], [0.2] * 5], atol=1e-12)


@pytest.mark.parametrize("k", [1, 3])
def test_the_marginals_match_enumeration_over_the_nearest_rows(k):
    X = blobs(20)[0]
    distances, indices = naive.kneighbors(X, 9)
    expected = np.zeros((20, 20))
    for row, columns, log_weights in zip(
        expected, indices, calibrate(distances**2, 3), strict=True
    ):
        row[columns] = naive.marginals(log_weights, k)
    assert_allclose(data_marginals(X, k, perplexity=3).toarray(), expected, atol=1e-8)


def test_impossible_perplexities_are_refused():
    with pytest.raises(ValueError, match="more than the 2 entries"):
        calibrate([[0, 1]], 3)
    with pytest.raises(ValueError, match="less than the 5 rows"):
        data_marginals(np.eye(5), 1)
