import numpy as np
import pytest
from numpy.testing import assert_array_equal

from knntools.neighbors import kneighbors, targets_and_impostors

import naive
from support import blobs


@pytest.mark.jit
def test_kneighbors_across_blocks_and_tiles():
    X = np.random.default_rng(0).integers(0, 30, (2500, 3))
    squared = ((X[:, None] - X) ** 2).sum(axis=2) + 10**9 * np.eye(len(X), dtype=int)
    assert_array_equal(kneighbors(X, 4)[1], squared.argsort(axis=1, kind="stable")[:, :4])


def test_a_row_is_left_out_by_index_and_its_duplicates_stay():
    distances, indices = kneighbors(np.zeros((4, 2)), 2)
    assert indices.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]
    assert not distances.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.eye(3), 3), "2 rows to choose from"),
        ((np.eye(3), 0), "k must be"),
        ((np.eye(3), 1, np.eye(2)), "queries has 2 columns"),
        (([[0, 1], [np.nan, 2]], 1), "NaN at row 1, column 0"),
        (([[0, 1], [2]], 1), "same length"),
    ],
)
def test_kneighbors_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        kneighbors(*arguments)


@pytest.mark.parametrize("seed", range(4))
def test_mining_matches_sorting_and_pads_small_classes(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 5, (40, 3))
    y = rng.permutation(list("a" * 20 + "b" * 16 + "c" * 3 + "d"))
    found = targets_and_impostors(X, y, 4, 5)
    for ours, expected in zip(found, naive.targets_and_impostors(X, y, 4, 5), strict=True):
        assert_array_equal(ours, expected)


def test_capped_impostors_are_the_nearest_of_the_full_list():
    X, y = blobs(60, classes=12)
    _, full = naive.targets_and_impostors(X, y, 2, 3)
    _, capped = targets_and_impostors(X, y, 2, 3, max_impostors=7)
    assert capped.tolist() == [naive.ranked(X, X[i], full[i])[:7] for i in range(len(X))]


def test_too_many_neighbours_for_memory_are_refused():
    X = np.zeros((2_000_000, 1), dtype=np.uint8)
    with pytest.raises(MemoryError, match=r"GB.*fewer neighbours"):
        kneighbors(X, 1_000_000)
