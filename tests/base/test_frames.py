"""Every estimator takes a pandas, polars or Arrow table as it comes."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import KNCA, KNNClassifier, TabularKNNClassifier, load, read_table
from knntools.cli import main

from support import ESTIMATORS, blobs, brief, each, may_not_learn, output

pytestmark = pytest.mark.filterwarnings("ignore:.*(one-hot|filled|turned the dates)")
LIBRARIES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.table}


def messy(seed=0):
    X, y = blobs(seed=seed, columns=2)
    frame = pd.DataFrame(X, columns=["size", "weight"]).assign(
        colour=np.array(["red", "green", "blue"])[y],
        grade=pd.Categorical(np.where(X[:, 0] > 0, "high", "low")),
        sold=y == 1,
        day=np.datetime64("2024-01-01", "s") + (30 * y + np.arange(90) % 7).astype("m8[D]"),
    )
    frame.loc[3, "size"] = frame.loc[4, "colour"] = None
    return frame, y


@each([cls for cls in ESTIMATORS if cls is not TabularKNNClassifier])  # which keeps its gaps
@pytest.mark.parametrize("library", LIBRARIES)
@may_not_learn
@pytest.mark.jit
def test_a_frame_is_encoded_as_read_table_would(cls, library, tmp_path):
    (frame, y), (new, _) = messy(), messy(1)
    table = read_table(frame)
    expected = output(brief(cls).fit(table.X, y), read_table(new, columns=table.columns).X)

    model = brief(cls).fit(LIBRARIES[library](frame), y)
    assert list(model.feature_names_in_) == list(frame.columns)
    assert model.n_features_in_ == 6 < len(model.columns_.feature_names)
    model.save(tmp_path / "model.npz")
    for copy in model, load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert_allclose(output(copy, LIBRARIES[library](new)), expected, atol=1e-9)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("columns", [["size", "colour"], ["weight", "sold"]])
def test_names_are_always_checked(library, columns):
    (frame, y), convert = messy(), LIBRARIES[library]
    model = KNNClassifier().fit(convert(frame[columns]), y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(convert(frame[columns[::-1]]))
    with pytest.raises(ValueError, match="unseen at fit time:\n- other"):
        model.predict(convert(frame[columns].rename(columns={columns[0]: "other"})))


def test_gaps_that_training_never_had_are_filled_with_its_medians():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcde"))
    model, filled = KNCA(2).fit(frame, y), X[:1].copy()
    filled[0, 2] = np.median(X[:, 2])
    assert_allclose(model.transform(frame[:1].assign(c=None)), model.transform(filled))


def test_an_array_of_the_frames_width_is_refused_with_a_hint():
    frame, y = messy()
    with pytest.raises(ValueError, match="Pass a frame"):
        KNNClassifier().fit(frame, y).predict(np.zeros((1, 6)))


def test_a_model_from_the_command_line_answers_a_frame(tmp_path):
    (frame, y), (new, truth) = messy(), messy(1)
    frame.assign(label=y).to_csv(tmp_path / "train.csv", index=False)
    files = str(tmp_path / "train.csv"), "-o", str(tmp_path / "model.npz")
    assert main(["fit", *files, "--label", "label", "--method", "knn"]) == 0
    model = load(tmp_path / "model.npz")
    assert_array_equal(model.predict(new[new.columns[::-1]].assign(extra=1)), truth.astype(str))
    table = read_table(new, columns=model.columns_)
    encoded = pd.DataFrame(table.X, columns=table.feature_names)
    assert_array_equal(model.predict(encoded), truth.astype(str))
    with pytest.raises(ValueError, match=r"lacks the column.*'weight'"):
        model.predict(new.drop(columns="weight"))
