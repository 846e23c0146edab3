"""The real command in a shell, installed from a wheel or from git, outside the checkout."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from knntools import RBM

from support import ROOT, blobs, needs_posix, quick

pytestmark = needs_posix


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


def shell(line, folder, environment):
    result = subprocess.run(
        line, shell=True, cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result


def test_an_install_from_a_wheel(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,a\n2,a\n8,b\n9,b\n")
    steps = [
        "knntools fit t.csv --label y --method knn -k 1 -o m.npz",
        "gzip < t.csv | knntools predict m.npz -",
        "{ knntools info t.csv; echo status $?; }",
    ]
    result = shell(" && ".join(steps), tmp_path, install(tmp_path, "wheel"))
    assert result.stdout == "prediction\na\na\nb\nb\nstatus 2\n"
    assert "accuracy 1.0000" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_an_install_from_git(tmp_path):
    code = "import knntools as k; print(k.__file__, k.datasets.load('iris').X.shape)"
    line = f"knntools --version && '{sys.executable}' -c \"{code}\""
    version, found = shell(line, tmp_path, install(tmp_path, "git")).stdout.splitlines()
    assert version.startswith("knntools ")
    assert found == f"{tmp_path}/site/knntools/__init__.py (150, 4)"
    assert (tmp_path / "site/knntools/py.typed").exists()


@pytest.mark.jit
def test_a_closed_pipe_is_quiet(tmp_path):
    X, _ = blobs(20_000)
    np.save(tmp_path / "big.npy", X)
    model = quick(RBM).fit(X[:90])
    model.transform(X)  # so that the command has no compiling to announce
    model.save(tmp_path / "m.npz")
    line = f"'{sys.executable}' -m knntools transform m.npz big.npy | head -1"
    result = shell(line, tmp_path, os.environ | {"PYTHONPATH": str(ROOT)})
    assert (result.stdout[:5], result.stderr) == ("rbm0,", "")
