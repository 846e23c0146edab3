"""Each command on a small table, in this process."""

import csv
import io
import json

import numpy as np
import pytest
from matplotlib import image
from numpy.testing import assert_allclose

from knntools import KNCA, RBM, load

from support import ROOT, blobs, quick

NAMES = ["=1+1", "$a^$", "-1"]


@pytest.fixture(autouse=True)
def file(tmp_path):
    X, y = blobs(60, columns=3, apart=9)
    rows = [f"id{i},{a},{b},{c},{'uv'[i % 2]},{NAMES[y[i]]}" for i, (a, b, c) in enumerate(X)]
    (tmp_path / "t.csv").write_text("\n".join(["id,a,b,c,side,y", *rows, "new,1,,1,u,"]) + "\n")


def table(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize("method", ["knn", "knca", "lmnn", "dnet --set pretrain_epochs=5"])
def test_fit_and_predict(run, method):
    fitted = run(f"fit t.csv --label Y --method {method} -k 3 -o m.npz --json")
    report = json.loads(fitted.out)
    assert (report["rows"], report["parameters"]["n_neighbors"]) == (60, 3)
    assert report["features"] == ["a", "b", "c", "side=u", "side=v"]
    assert "1 row(s) have no label" in fitted.err

    result = run("predict m.npz t.csv --proba")
    header, *rows = table(result.out)
    assert header == ["prediction", "p($a^$)", "p(-1)", "p(=1+1)"]
    assert [row[0] for row in rows[:60]] == ["'=1+1", "$a^$", "-1"] * 20
    assert len(rows) == 61
    assert "accuracy 1.0000: 60 of 60" in result.err


def test_columns_may_come_in_any_order_and_without_the_label(run, tmp_path):
    run("fit t.csv --label -1 --method knca --dim 2 -o m.npz")
    rows = table((tmp_path / "t.csv").read_text())
    (tmp_path / "new.csv").write_text("".join(f"{r[4]};{r[3]};{r[1]};{r[2]}\n" for r in rows))
    for command in ("predict", "transform"):
        expected = run(f"{command} m.npz t.csv").out
        result = run(f"{command} m.npz new.csv -o out.csv")
        assert (tmp_path / "out.csv").read_text() == expected
        assert result.out == ""
        assert "accuracy" not in result.err
    assert table(expected)[0] == ["knca0", "knca1"]
    report = json.loads(run("predict m.npz t.csv --json --set decision=energy").out)
    assert (report["accuracy"], report["results"][0]) == (1, {"prediction": "=1+1"})
    assert "label: y" in run("info m.npz").out


def test_info_shows_what_each_auto_became(run):
    run("fit t.csv --label y --method knca -o m.npz")
    settings = load("m.npz").settings_
    assert json.loads(run("info m.npz --json").out)["settings"] == settings
    assert f"settings: max_iter={settings['max_iter']}, penalty=" in run("info m.npz").out
    assert "settings" not in run(f"info '{ROOT}/tests/io/release_4880590/KNCA.npz'").out


def test_embed(run, tmp_path):
    result = run("embed t.csv --label y --plot map.png --set max_iter=90 --seed 3")
    header, *rows = table(result.out)
    assert (header, len(rows), rows[0][2]) == (["ktsne0", "ktsne1", "y"], 61, "'=1+1")
    assert image.imread(tmp_path / "map.png").std() > 0


def test_compare(run):
    result = run("compare t.csv --label y --folds 2 --set pretrain_epochs=5 --dim 2")
    header, *rows = table(result.out)
    assert header == ["method", "error", "error_sd", "seconds", "log_loss"]
    assert [row[0] for row in rows] == [
        "knn",
        "knca",
        "lmnn",
        "dnet",
        "knn-standardised",
        "tabular",
    ]
    assert all(0 <= float(row[4]) < 0.3 for row in rows)
    assert all(float(row[1]) < 0.1 < 1000 * float(row[3]) for row in rows)


@pytest.mark.jit
def test_the_improved_recipe(run, tmp_path):
    run("fit t.csv --label y --method dnet-improved --set epochs=20 -o better.npz")
    model = load(tmp_path / "better.npz")
    assert (model.optimizer, model.epochs) == ("adam", 20)
    assert model.score() > 0.9


def test_compare_learns_fill_values_inside_each_fold(run, tmp_path):
    # The whole column's median is 5, and a row held out at 5 would find the filled-in "c" rows
    # there first. Without that row the median is 7, and its nearest row is the other "b".
    rows = ["?,c"] * 3 + ["0,a", "4,b", "5,b", "10,d", "11,d"]
    (tmp_path / "gaps.csv").write_text("\n".join(["x,y", *rows]))
    line = "compare gaps.csv --label y --folds 8 -k 1 --method knn --json"
    error = json.loads(run(line).out)["results"][0]["error"]
    assert error == pytest.approx(1 / 8, abs=1e-6)  # the lone "a"


def test_a_checkpoint_is_resumed(run, tmp_path):
    line = "fit t.csv --label y --method knca --checkpoint run.npz -o"
    assert "fit: " in run(f"{line} first.npz").err
    assert "fit: " not in run(f"{line} second.npz").err
    first, second = (load(tmp_path / name).components_ for name in ("first.npz", "second.npz"))
    assert_allclose(first, second, rtol=0)


def test_models_saved_from_python_work(run, tmp_path):
    X, y = blobs()
    np.savetxt(tmp_path / "plain.txt", np.column_stack([X, y]))
    quick(KNCA).fit(X, y).save(tmp_path / "m.npz")
    assert "accuracy 1.0000" in run("predict m.npz plain.txt --label -1").err
    (rbm := quick(RBM).fit(X)).save(tmp_path / "rbm.npz")
    codes = table(run("transform rbm.npz plain.txt --drop 5").out)[1:]
    assert_allclose(np.array(codes, dtype=float), rbm.transform(X))
    assert "cannot predict" in run("predict rbm.npz plain.txt", status=2).err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit none.csv --label y -o m.npz", "none.csv: No such file"),
        ("fit t.csv --label z -o m.npz", "t.csv has no column 'z'"),
        ("fit t.csv --label y", "-o/--output"),
        ("fit t.csv -o m.npz", "--label"),
        ("fit t.csv --label a -o m.npz", "continuous"),
        ("fit t.csv --label y -o t.csv", "would overwrite t.csv"),
        ("fit t.csv --label y -o no/m.npz", "no folder"),
        ("fit t.csv --label y -o m.npz --set speed=9", "no parameter 'speed'"),
        ("fit t.csv --label y -o m.npz -k 0", "n_neighbors must be"),
        ("fit bad.csv --label y -o m.npz", "bad.csv, row 3, column 'a': 'inf'"),
        ("embed t.csv --plot map.doc", ".png"),
        ("info t.csv", "t.csv is not a knntools model"),
        ("demo -o no/a.png", "no folder"),
        ("demo -o a.doc", ".png"),
        ("demo --seed=-1", "--seed"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(run, tmp_path, line, message):
    (tmp_path / "bad.csv").write_text("a,y\n1,u\ninf,v\n3,u\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(line, status=2)
    (error,) = result.err.splitlines()
    assert message in error
    assert result.out == ""
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
