"""Each test runs the real command, installed from a wheel or from git, outside the checkout."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import image
from numpy.testing import assert_allclose

from knntools import KNCA, RBM, load

from support import ROOT, blobs, needs_posix, quick

pytestmark = needs_posix
NAMES = ["=1+1", "$a^$", "-1"]


def check(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr


def install(folder, source):
    """Returns the environment in which `knntools` is that copy."""
    project, pip = folder / "project", (sys.executable, "-m", "pip")
    shutil.copytree(
        ROOT / "knntools", project / "knntools", ignore=shutil.ignore_patterns("*.nb?", "*.pyc")
    )
    for name in ("README.md", "setup.cfg", "pyproject.toml"):
        shutil.copy(ROOT / name, project)
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    if source == "wheel":
        check(*pip, "wheel", *offline, "-w", folder, project)
        (package,) = folder.glob("*.whl")
    else:
        identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]):
            check("git", *identity, *step, cwd=project)
        package = f"git+{project.as_uri()}"
    check(*pip, "install", *offline, "--target", folder / "site", package)
    path = os.pathsep.join([str(folder / "site/bin"), os.environ["PATH"]])
    return os.environ | {"PATH": path, "PYTHONPATH": str(folder / "site")}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), "wheel")


@pytest.fixture
def shell(wheel, tmp_path):
    X, y = blobs(60, columns=3, apart=9)
    rows = [f"id{i},{a},{b},{c},{'uv'[i % 2]},{NAMES[y[i]]}" for i, (a, b, c) in enumerate(X)]
    (tmp_path / "t.csv").write_text("\n".join(["id,a,b,c,side,y", *rows, "new,1,,1,u,"]) + "\n")

    def shell(line, status=0, environment=wheel):
        result = subprocess.run(
            line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return shell


def table(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize("method", ["knn", "knca", "lmnn", "dnet --set pretrain_epochs=5"])
def test_fit_and_predict(shell, method):
    fitted = shell(f"knntools fit t.csv --label Y --method {method} -k 3 -o m.npz --json")
    report = json.loads(fitted.stdout)
    assert (report["rows"], report["parameters"]["n_neighbors"]) == (60, 3)
    assert report["features"] == ["a", "b", "c", "side=u", "side=v"]
    assert "1 row(s) have no label" in fitted.stderr

    result = shell("knntools predict m.npz t.csv --proba")
    header, *rows = table(result.stdout)
    assert header == ["prediction", "p($a^$)", "p(-1)", "p(=1+1)"]
    assert [row[0] for row in rows[:60]] == ["'=1+1", "$a^$", "-1"] * 20
    assert len(rows) == 61
    assert "accuracy 1.0000: 60 of 60" in result.stderr


def test_columns_may_come_in_any_order_and_without_the_label(shell, tmp_path):
    shell("knntools fit t.csv --label -1 --dim 2 -o m.npz")
    shuffled = 'awk -F, \'{print $5 ";" $4 ";" $2 ";" $3}\' t.csv | gzip'
    for command in ("predict", "transform"):
        expected = shell(f"knntools {command} m.npz t.csv").stdout
        result = shell(f"{shuffled} | knntools {command} m.npz - -o out.csv")
        assert (tmp_path / "out.csv").read_text() == expected
        assert result.stdout == ""
        assert "accuracy" not in result.stderr
    assert table(expected)[0] == ["knca0", "knca1"]
    report = json.loads(shell("knntools predict m.npz t.csv --json --set decision=energy").stdout)
    assert (report["accuracy"], report["results"][0]) == (1, {"prediction": "=1+1"})
    assert "label: y" in shell("knntools info m.npz").stdout


def test_embed(shell, tmp_path):
    result = shell("knntools embed t.csv --label y --plot map.png --set max_iter=90 --seed 3")
    header, *rows = table(result.stdout)
    assert (header, len(rows), rows[0][2]) == (["ktsne0", "ktsne1", "y"], 61, "'=1+1")
    assert image.imread(tmp_path / "map.png").std() > 0


def test_compare(shell):
    result = shell("knntools compare t.csv --label y --folds 2 --set pretrain_epochs=5 --dim 2")
    header, *rows = table(result.stdout)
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
def test_the_improved_recipe(shell, tmp_path):
    shell("knntools fit t.csv --label y --method dnet-improved --set epochs=20 -o better.npz")
    model = load(tmp_path / "better.npz")
    assert (model.optimizer, model.epochs) == ("adam", 20)
    assert model.score() > 0.9


def test_compare_learns_fill_values_inside_each_fold(shell, tmp_path):
    # The whole column's median is 5, and a row held out at 5 would find the filled-in "c" rows
    # there first. Without that row the median is 7, and its nearest row is the other "b".
    rows = ["?,c"] * 3 + ["0,a", "4,b", "5,b", "10,d", "11,d"]
    (tmp_path / "gaps.csv").write_text("\n".join(["x,y", *rows]))
    line = "knntools compare gaps.csv --label y --folds 8 -k 1 --method knn --json"
    error = json.loads(shell(line).stdout)["results"][0]["error"]
    assert error == pytest.approx(1 / 8, abs=1e-6)  # the lone "a"


def test_a_checkpoint_is_resumed(shell, tmp_path):
    line = "knntools fit t.csv --label y --checkpoint run.npz -o"
    assert "fit: " in shell(f"{line} first.npz").stderr
    assert "fit: " not in shell(f"{line} second.npz").stderr
    first, second = (load(tmp_path / name).components_ for name in ("first.npz", "second.npz"))
    assert_allclose(first, second, rtol=0)


def test_models_saved_from_python_work(shell, tmp_path):
    X, y = blobs()
    np.savetxt(tmp_path / "plain.txt", np.column_stack([X, y]))
    quick(KNCA).fit(X, y).save(tmp_path / "m.npz")
    assert "accuracy 1.0000" in shell("knntools predict m.npz plain.txt --label -1").stderr
    (rbm := quick(RBM).fit(X)).save(tmp_path / "rbm.npz")
    codes = table(shell("knntools transform rbm.npz plain.txt --drop 5").stdout)[1:]
    assert_allclose(np.array(codes, dtype=float), rbm.transform(X))
    assert "cannot predict" in shell("knntools predict rbm.npz plain.txt", status=2).stderr


@pytest.mark.jit
def test_a_closed_pipe_is_quiet(shell, tmp_path):
    X, y = blobs(20_000)
    np.save(tmp_path / "big.npy", X)
    quick(KNCA).fit(X[:90], y[:90]).save(tmp_path / "m.npz")
    result = shell("knntools transform m.npz big.npy | head -1")
    assert (result.stdout[:6], result.stderr) == ("knca0,", "")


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
        ("fit bad.csv --label y -o m.npz", "bad.csv, row 3, column 'a': '1..2'"),
        ("embed t.csv --plot map.doc", ".png"),
        ("info t.csv", "t.csv is not a knntools model"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(shell, tmp_path, line, message):
    (tmp_path / "bad.csv").write_text("a,y\n1,u\n1..2,v\n3,u\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = shell(f"knntools {line}", status=2)
    (error,) = result.stderr.splitlines()
    assert message in error
    assert result.stdout == ""
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_an_install_from_git(shell, tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    environment = install(folder, "git")
    code = "import knntools as k; print(k.__file__, k.datasets.load('iris').X.shape)"
    steps = [
        "knntools fit t.csv --label y --method knn -o m.npz",
        f"'{sys.executable}' -m knntools predict m.npz t.csv -o out.csv",
        f"'{sys.executable}' -c \"{code}\"",
    ]
    line = " && ".join(steps)
    result = shell(line, environment=environment)
    assert "accuracy 1.0000" in result.stderr
    assert result.stdout == f"{folder}/site/knntools/__init__.py (150, 4)\n"
    assert (folder / "site/knntools/py.typed").exists()
