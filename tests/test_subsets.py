import math
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import subsets

import naive


def random_log_weights(rows, n, spread, seed=0):
    """With ties and an excluded entry."""
    rng = np.random.default_rng(seed)
    log_weights = spread * rng.normal(size=(rows, n))
    log_weights[:, 1] = log_weights[:, 0]
    log_weights[np.arange(rows), rng.integers(n, size=rows)] = -np.inf
    return log_weights


@pytest.mark.parametrize("k", [1, 2, 3, 4, 9])
@pytest.mark.parametrize("spread", [0, 1, 30, 1000])
def test_partition_and_marginals_match_enumeration(k, spread):
    log_weights = random_log_weights(5, 10, spread)
    expected = [naive.subset_probabilities(row, k)[0] for row in log_weights]
    assert_allclose(subsets.log_partition(log_weights, k), expected, rtol=1e-13, atol=1e-13)
    expected = [naive.marginals(row, k) for row in log_weights]
    assert_allclose(subsets.marginals(log_weights, k), expected, atol=1e-11)


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("spread", [1, 300])
def test_majority_matches_enumeration(classes, k, spread):
    log_weights = random_log_weights(3, 11, spread, seed=k)
    y = np.random.default_rng(k).permutation([*range(classes)] + [0, 0, 1] * 3)[:11]
    expected = np.zeros((3, classes))
    for row, weights in zip(expected, log_weights, strict=True):
        for subset, log_probability in naive.subset_probabilities(weights, k)[1].items():
            if (c := naive.winner(y[list(subset)])) is not None:
                row[c] += np.exp(log_probability)
    found = subsets.majority_probability(log_weights, y, k)
    assert_allclose(found, expected[:, np.unique(y)], atol=1e-11)


@pytest.mark.parametrize(("n", "k"), [(101, 50), (102, 50), (200, 50), (200, 7)])
@pytest.mark.parametrize("spread", [1e-6, 1, 20, 1e6])
def test_large_k_and_wide_ranges_agree_with_log_space(n, k, spread):
    log_weights = random_log_weights(1, n, spread)
    expected = naive.log_polynomial(log_weights[0], k)[k]
    assert subsets.log_partition(log_weights, k)[0] == pytest.approx(expected, rel=1e-13)
    found = subsets.marginals(log_weights, k)[0]
    tolerance = 1e-12 * max(1, spread)
    assert_allclose(found, naive.log_space_marginals(log_weights[0], k), atol=tolerance)
    assert found.sum() == pytest.approx(k, abs=1e-10)


@pytest.mark.parametrize(("n", "k"), [(50_000, 50), (3000, 160), (3000, 180), (2000, 1000)])
@pytest.mark.jit
def test_counts_beyond_the_range_of_floats(n, k):
    assert subsets.log_partition(np.zeros((1, n)), k)[0] == pytest.approx(math.log(math.comb(n, k)))
    assert_allclose(subsets.marginals(np.zeros((1, n)), k), k / n, rtol=1e-9)


@pytest.mark.parametrize("mask", [-1e30, np.finfo(float).min])
def test_a_huge_negative_number_excludes_an_entry_too(mask):
    found = subsets.marginals([[mask, 0, np.log(2), np.log(3), mask, mask]], 2)
    assert_allclose(11 * found, [[0, 5, 8, 9, 0, 0]])


def test_rows_do_not_affect_each_other_and_the_input_is_untouched():
    log_weights = random_log_weights(150, 40, 3).astype(np.float32)
    before = log_weights.copy()
    together = subsets.marginals(log_weights, 3)
    assert together.dtype == np.float32
    assert_allclose(together, np.vstack([subsets.marginals([row], 3) for row in log_weights]), 1e-6)
    assert_array_equal(log_weights, before)


@pytest.mark.jit
def test_samples_follow_the_exact_distribution():
    log_weights = np.tile([0.5, -np.inf, -1, 0, 1, -0.3], (20_000, 1))
    draws = subsets.sample(log_weights, 3, random_state=0)
    counts = Counter(map(tuple, draws))
    exact = naive.subset_probabilities(log_weights[0], 3)[1]
    assert counts.keys() == exact.keys()
    assert_allclose([counts[s] / len(draws) for s in exact], np.exp([*exact.values()]), atol=0.01)
    assert_array_equal(draws, subsets.sample(log_weights, 3, random_state=0))


def test_a_row_without_a_subset():
    log_weights = [[0, 0, 0], [0, -np.inf, -np.inf], [-np.inf] * 3]
    assert_allclose(subsets.log_partition(log_weights, 2), [np.log(3), -np.inf, -np.inf])
    assert_array_equal(subsets.log_partition(log_weights, 4), -np.inf)
    for function in (subsets.marginals, subsets.sample):
        with pytest.raises(ValueError, match=r"Row 1 .* no subset of size k=2"):
            function(log_weights, 2)


def test_bad_input_is_named():
    for value in (np.nan, np.inf):
        with pytest.raises(ValueError, match="row 0, column 1"):
            subsets.marginals([[-np.inf, value]], 1)
    with pytest.raises(ValueError, match="k must be"):
        subsets.log_partition([[0, 0]], 1.5)
    with pytest.raises(ValueError, match="each of the 2 columns"):
        subsets.majority_probability([[0, 0]], [1], 1)
