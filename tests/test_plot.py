import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

from knntools import plot

from support import blobs


def test_each_class_is_drawn_and_named_as_plain_text():
    X, y = blobs(columns=2)
    names = np.array(["$a^$", "b", "c"])
    ax = Figure().subplots()
    assert plot.embedding(X, names[y], ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == names.tolist()
    for label, points in enumerate(ax.collections):
        assert_array_equal(points.get_offsets(), X[y == label])


def test_codes_must_be_two_dimensional():
    with pytest.raises(ValueError, match="n_components=2"):
        plot.embedding(np.eye(3))
