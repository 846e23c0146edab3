"""Sparse files, `add` and `predict --score`, through the commands in this process."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from knntools import KNNClassifier, load, read_table
from knntools.io import _sheet

pytestmark = pytest.mark.jit


def words(classes, seed, width=300):
    rng, y = np.random.default_rng(seed), np.repeat(classes, 20)
    X = np.zeros((len(y), width))
    X[np.arange(len(y))[:, None], 10 * y[:, None] + rng.integers(1, 7, (len(y), 4))] = 1
    X[:, 0], X[0, -1] = rng.uniform(0.1, 0.2, len(y)).round(3), 0.5
    return sparse.csr_matrix(X), y


@pytest.fixture(autouse=True)
def files(run):
    dump_svmlight_file(*words([0, 1, 2], 0), "train.svm", zero_based=False)
    dump_svmlight_file(*words([2, 3], 1, width=200), "more.svm", zero_based=False)
    dump_svmlight_file(*words([1, 3], 2), "test.svm", zero_based=False)
    sparse.save_npz("train.npz", words([0, 1, 2], 0)[0].tocsc())
    np.save("labels.npy", words([0, 1, 2], 0)[1])


@pytest.mark.parametrize(
    ("file", "options"), [("train.svm", {"drop": "x5"}), ("train.npz", {"label": 11})]
)
def test_a_sparse_table_equals_the_dense_one(run, file, options):
    plain, found = (read_table(file, sparse=flag, **options) for flag in (False, True))
    assert (type(plain.X), type(found.X)) == (np.ndarray, sparse.csr_array)
    assert_array_equal(found.X.toarray(), plain.X)
    assert_array_equal(found.y, plain.y)
    assert found.columns == plain.columns


def test_a_narrower_file_is_padded_and_categories_are_made_dense(run):
    columns = read_table("train.svm").columns
    plain, found = (read_table("more.svm", columns=columns, sparse=flag) for flag in (False, True))
    assert_array_equal(found.X.toarray(), plain.X)
    assert isinstance(read_table("train.svm", text="x2", sparse=True).X, np.ndarray)


@pytest.mark.parametrize("method", ["knn --set metric=cosine", "knca --dim 4", "dnet-improved"])
def test_a_class_is_turned_away_until_it_is_added(run, method, monkeypatch):
    def refuse(size, *_):
        assert size < 16 * 40 * 200

    monkeypatch.setattr(_sheet, "check_memory", refuse)
    run(f"fit train.svm --method {method} -o old.npz")
    score = pd.read_csv(io.StringIO(run("predict old.npz test.svm --score").out))["score"]
    assert score[:20].median() > score[20:].max()

    assert "40 rows, with 1 new class(es): '3'" in run("add old.npz more.svm -o new.npz").err
    answers = pd.read_csv(io.StringIO(run("predict new.npz test.svm").out))["prediction"]
    assert np.mean(answers == np.repeat([1, 3], 20)) > 0.85
    assert load("old.npz").classes_.tolist() == ["0", "1", "2"]


def test_the_other_commands_take_sparse_files(run):
    methods = "--method knn --method knn-standardised --method lmnn --folds 2"
    printed = run(f"compare train.npz --label-file labels.npy {methods}")
    assert pd.read_csv(io.StringIO(printed.out))["error"].max() < 0.2
    assert len(run("embed train.svm --set max_iter=20 --set perplexity=5").out.split()) == 61


def test_add_matches_labels_to_a_model_from_python(run, tmp_path):
    KNNClassifier(1).fit([[0], [1]], [1, 2]).save("m.npz")
    (tmp_path / "more.csv").write_text("5,1.0\n9,7\n")
    run("add m.npz more.csv --label 1 -o new.npz")
    assert_allclose(load("new.npz").predict([[5], [9]]), [1, 7])

    (tmp_path / "more.csv").write_text("5,cat\n9,7\n")
    assert "unlike 'cat'" in run("add m.npz more.csv --label 1 --header no -o bad.npz", 2).err
    assert "overwrite" in run("add m.npz more.csv --label 1 -o m.npz", 2).err
    (tmp_path / "more.csv").write_text("5\n9\n")
    assert "where the labels" in run("add m.npz more.csv -o bad.npz", 2).err
    assert not (tmp_path / "bad.npz").exists()
