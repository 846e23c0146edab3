"""Without labels, `scale="auto"` must tell columns in their own units from those that share one."""

import numpy as np
import pytest
from sklearn.decomposition import PCA, TruncatedSVD

from knntools import KTSNE, datasets, metrics

rng = np.random.default_rng


def normal(*spreads):
    return rng(0).normal(size=(300, len(spreads))) * spreads


OWN_UNITS = {
    "wine": lambda: datasets.load("wine").X,
    "two amounts first": lambda: normal(1e4, 1e4, 1, 1, 1, 1) + np.array([5e4, 4e4, 0, 0, 0, 0]),
    "all but one large": lambda: normal(900, 0.01, 900, 900, 900, 900),
    "an age among categories": lambda: np.c_[40 + normal(15), normal(1, 1, 1) > 0],
}
SHARED_UNITS = {
    "pixels": lambda: datasets.load("digits").X[:300],
    "iris": lambda: datasets.load("iris").X,
    "an embedding with dead columns": lambda: normal(*rng(0).uniform(1, 2, 60), 1e-30, 1e-9),
    "principal components": lambda: PCA().fit_transform(datasets.load("wine").X),
    "those of some of the rows": lambda: PCA().fit_transform(datasets.load("digits").X)[:300],
    "an SVD": lambda: TruncatedSVD(10, random_state=0).fit_transform(datasets.load("wine").X),
    "far clusters": lambda: normal(*[1] * 9) + 50 * np.eye(9)[4] * (np.arange(300) % 2)[:, None],
}


@pytest.mark.parametrize("kind", OWN_UNITS | SHARED_UNITS)
@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.jit
def test_only_columns_in_their_own_units_are_scaled(kind):
    model = KTSNE(max_iter=0).fit((OWN_UNITS | SHARED_UNITS)[kind]())
    assert model.scale_ == ("columns" if kind in OWN_UNITS else "global")


@pytest.mark.jit
def test_so_a_map_of_a_table_shows_its_classes():
    wine = datasets.load("wine")
    assert metrics.knn_accuracy(KTSNE(random_state=0).fit_transform(wine.X), wine.y) > 0.93
