import numpy as np
import pytest
import sklearn.datasets
from numpy.testing import assert_array_equal

from knntools import datasets

from support import needs_data


@pytest.mark.parametrize("name", ["digits", "wine", "iris"])
def test_bundled_sets_are_scikit_learns(name):
    ours, theirs = datasets.load(name), getattr(sklearn.datasets, f"load_{name}")()
    assert_array_equal(ours.X, theirs.data)
    assert_array_equal(ours.y, theirs.target)
    assert len(ours.feature_names) == ours.X.shape[1]


@needs_data
@pytest.mark.parametrize(
    ("name", "shape", "n_classes"),
    [
        ("usps", (11_000, 256), 10),
        ("mnist", (70_000, 784), 10),
        ("ionosphere", (351, 34), 2),
        ("balance", (625, 4), 3),
        ("letter", (20_000, 16), 26),
    ],
)
def test_published_sets_have_their_shapes(name, shape, n_classes):
    data = datasets.load(name)
    assert data.X.shape == (len(data.y), len(data.feature_names)) == shape
    assert len(np.unique(data.y)) == n_classes


@needs_data
def test_usps_is_upright_and_labelled_by_digit():
    usps = datasets.load("usps")
    zero, one, seven = (usps.X[usps.y == digit].mean(axis=0).reshape(16, 16) for digit in (0, 1, 7))
    assert zero[7:9, 7:9].mean() < 0.1 < 0.7 < one[7:9, 7:9].mean()
    assert seven[:4].sum() > 1.5 * seven[-4:].sum()


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match="'digits' or 'wine'"):
        datasets.load("cifar")


@needs_data
def test_banking77_is_text_with_a_balanced_test_set():
    data = datasets.load("banking77")
    assert data.X.shape == data.y.shape == (13_083,)
    assert (data.X[0], data.y[0]) == ("I am still waiting on my card?", "card_arrival")
    assert np.unique(data.y[-3080:], return_counts=True)[1].tolist() == [40] * 77
