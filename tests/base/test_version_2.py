"""The first files of format version 2, which lack some of its fields. Never rewrite them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from knntools import load

FOLDER = Path(__file__).parents[1] / "io/version_2"
ROWS = pd.read_csv(FOLDER / "rows.csv")


def opened(name):
    path = FOLDER / name
    return load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("[KT]*")))
def test_a_model_answers_as_it_did_and_can_forget_rows(name):
    model = opened(name)
    with np.load(FOLDER / "expected.npz") as expected:
        found = getattr(model, "predict_proba", model.predict)(ROWS)
        assert_allclose(found, expected[type(model).__name__], atol=1e-5)
    assert model.remove(range(50)).kneighbors(ROWS)[1].min() == 50


def test_an_index_has_its_added_rows():
    assert opened("Index.pickle").query(ROWS[["a", "b"]], 1)[1].ravel().tolist() == [*range(60)]
