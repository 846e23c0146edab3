import io
from pathlib import Path

import pandas as pd
import pytest

from knntools import KTSNE, load
from knntools.neighbors import Index

from support import fitted


@pytest.fixture(autouse=True)
def files(run):
    """Row 1 has no label."""
    labels = ["a", "", *"aaabbbbb"]
    lines = [f"patient-{i:02},{i * i},{label}\n" for i, label in enumerate(labels)]
    Path("rows.csv").write_text("who,x,kind\n" + "".join(lines))


def nearest(run, model):
    printed = run(f"predict {model} rows.csv --neighbors 1").out
    return pd.read_csv(io.StringIO(printed))["neighbor1_row"].tolist()


FIT = "fit rows.csv --label kind --method knn -k 1 -o m.npz"


def test_rows_are_named_as_predict_names_them(run):
    run(f"{FIT} --drop who")
    assert "7 remain" in run("remove m.npz 3 9 -o less.npz").err
    assert nearest(run, "m.npz") == [0, 0, *range(2, 10)]
    assert nearest(run, "less.npz") == [0, 0, 2, 2, 4, 5, 6, 7, 8, 8]
    for row, message in (
        (1, "had no label"),
        (9, "Row 9 has already"),
        (10, "0 to 9"),
        ("x", "number"),
    ):
        assert message in run(f"remove less.npz 4 {row}", 2).err
    run("add less.npz rows.csv -o more.npz")
    assert nearest(run, "more.npz")[3] == 13


def test_a_model_is_replaced_and_loses_the_id(run):
    run(f"{FIT} --id who")
    run("remove m.npz patient-03")
    assert "patient-03" not in load("m.npz")._row_names
    assert nearest(run, "m.npz")[3:5] == ["patient-02", "patient-04"]
    assert "no row with the id 'patient-03'" in run("remove m.npz patient-03", 2).err


def test_other_files(run):
    Index([[0], [1], [2]]).save("index.npz")
    run("remove index.npz 1")
    assert load("index.npz").indices.tolist() == [0, 2]
    assert "rows: 2" in run("info index.npz").out
    assert "holds an Index" in run("predict index.npz rows.csv", 2).err
    fitted(KTSNE).save("map.npz")
    assert "no rows to remove" in run("remove map.npz 1", 2).err
