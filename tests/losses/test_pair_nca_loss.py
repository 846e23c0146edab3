import numpy as np
import pytest

from knntools.losses import pair_nca
from knntools.optimize import check_gradient


@pytest.mark.parametrize("n_rivals", [1, 6])
def test_the_value_is_the_plain_sum_and_the_gradient_is_its_slope(n_rivals):
    rng = np.random.default_rng(0)
    codes, lists = rng.normal(size=(9, 3)), rng.integers(9, size=(20, 2 + n_rivals))
    expected = 0
    for row, *others in lists:
        weights = [np.exp(-np.sum((codes[row] - codes[other]) ** 2)) for other in others]
        expected -= np.log(weights[0] / sum(weights))
    assert pair_nca(codes, lists)[0] == pytest.approx(expected)
    assert check_gradient(lambda z: pair_nca(z, lists), codes) < 1e-6


@pytest.mark.parametrize("lists", [[[0, 1]], [[0, 1, 3]], [[0, 1, -1]], [[0, 1, 1.5]]])
def test_lists_must_be_of_row_numbers(lists):
    with pytest.raises(ValueError, match="row numbers"):
        pair_nca(np.eye(3), lists)
