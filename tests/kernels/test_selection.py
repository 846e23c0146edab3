"""The selection of each run's least values, beside a stable sort."""

import numpy as np
import pytest

from knntools import kernels


@pytest.mark.parametrize("k", [1, 5, 16, 40])
def test_least_positions_are_those_of_a_stable_sort(k):
    rng = np.random.default_rng(k)
    lengths = np.arange(k, 3 * k + 5).repeat(5)  # short runs are counted, and long ones use a heap
    starts = np.append(0, lengths.cumsum())
    distances = rng.integers(0, 8, starts[-1]).astype(float)  # many ties
    runs = np.split(distances, starts[1:-1])
    expected = [run.argsort(kind="stable")[:k] for run in runs] + starts[:-1, None]
    assert np.array_equal(kernels.host().least_positions(distances, starts, k), expected)
