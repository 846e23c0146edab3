"""The selection of each run's least values, beside a stable sort."""

import numpy as np
import pytest

from knntools import kernels
from knntools.kernels import search_sizes


@pytest.mark.parametrize("k", [1, 5, 16, 40])
@pytest.mark.parametrize("plain_pairs", [0, 10**6])
@pytest.mark.parametrize("values", [range(8), [3], [0, 1e-300, 1, 2, 1e300], np.r_[:99] ** 9])
def test_least_positions_are_those_of_a_stable_sort(k, plain_pairs, values, monkeypatch):
    monkeypatch.setattr(search_sizes, "PLAIN_PAIRS", plain_pairs)
    rng = np.random.default_rng(k)
    lengths = np.arange(k, 3 * k + 5).repeat(5)  # short runs go in buckets, and long ones in a heap
    starts = np.append(0, lengths.cumsum())
    distances = rng.choice(values, starts[-1]).astype(float)  # many ties
    runs = np.split(distances, starts[1:-1])
    expected = [run.argsort(kind="stable")[:k] for run in runs] + starts[:-1, None]
    assert np.array_equal(kernels.host().least_positions(distances, starts, k), expected)
