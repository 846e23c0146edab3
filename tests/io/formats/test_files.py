import gzip
import io
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from knntools import KNCA, load, read_table

from support import quick

X, Y = np.arange(48).reshape(12, 4) % 7, np.arange(12) % 2


def written(save, *args, **arrays):
    save(file := io.BytesIO(), *args, **arrays)
    return file.getvalue()


def idx(array):
    shape = np.array(array.shape, ">u4").tobytes()
    return bytes([0, 0, 8, array.ndim]) + shape + array.astype("u1").tobytes()


def libsvm_line(row, label):
    return " ".join([str(label), *(f"{i}:{value}" for i, value in enumerate(row, 1) if value)])


CLUTTER = {
    "allow_pickle": [1],
    "graph": sparse.csc_array((500_000, 500_000)),
    "settings": {"depth": 3},
    "cells": np.array(["a", np.ones((2, 2))], dtype=object),
}
ARFF_HEAD = b"@relation r\n%b@attribute y {0,1}\n@data\n" % b"".join(
    b"@attribute %c numeric\n" % letter for letter in b"abcd"
)
FILES = {
    "npy": (written(np.save, np.column_stack([Y, X]).astype(float)), {"label": 0}),
    "npz": (written(np.savez_compressed, X=X, y=Y), {}),
    "named npz": (written(np.savez, a=X, b=X + 1, c=Y), {"variable": "a", "label": "c"}),
    "mat": (written(savemat, {"rows": sparse.csc_array(X * 1.0), "labels": Y * 1.0}), {}),
    "mat by columns": (written(savemat, {"X": X.T, "gnd": Y}), {"label": "gnd"}),
    "mat, version 4": (written(savemat, {"X": X * 1.0, "y": Y * 1.0}, format="4"), {}),
    "npz with other things": (written(np.savez, X=X, y=Y, notes=np.array({"by": "us"})), {}),
    "mat with other things": (written(savemat, {"X": X, "y": Y} | CLUTTER), {}),
    "sparse npz": (written(sparse.save_npz, sparse.csc_array(np.c_[X, Y])), {"label": -1}),
    "arff": (ARFF_HEAD + written(np.savetxt, np.c_[X, Y], "%d", ","), {"label": "y"}),
    "libsvm": ("\n".join(map(libsvm_line, X, Y)).encode() + b" # a comment\n", {}),
    "csv": (b"a,b,c,d,y\n" + written(np.savetxt, np.c_[X, Y], "%d", ","), {"label": "y"}),
}


@pytest.mark.parametrize(
    ("kind", "pack"),
    [(kind, bytes) for kind in FILES]
    + [(kind, gzip.compress) for kind in ("npy", "npz", "arff", "libsvm", "csv")],
)
def test_every_format_gives_the_same_table(read, kind, pack):
    content, options = FILES[kind]
    table = read(pack(content), **options)
    assert_array_equal(table.X, X)
    assert_array_equal(table.y.astype(int), Y)


@pytest.mark.parametrize(
    "labels",
    [idx(Y), written(np.save, Y[:, None]), b"0\n1\n" * 6, b"class\r\n" + b"0\r\n1\r\n" * 6],
)
def test_images_with_their_labels_in_a_second_file(labels, tmp_path):
    (tmp_path / "images").write_bytes(idx(X.reshape(12, 2, 2)))
    (tmp_path / "labels").write_bytes(labels)
    table = read_table(tmp_path / "images", label_file=tmp_path / "labels")
    assert_array_equal(table.X, X.astype(np.uint8), strict=True)
    assert_array_equal(table.y.astype(int), Y)
    (tmp_path / "images").write_bytes(idx(X[:9]))
    with pytest.raises(ValueError, match="labels, but the data have 9 rows"):
        read_table(tmp_path / "images", label_file=tmp_path / "labels")


def test_libsvm_labels_that_are_one_number_are_one_class(read):
    assert read("2 1:1\n-1 1:2\n2.0 2:1\n-1e0 1:1\n+2 1:5\n").y.tolist() == [*["2", "-1"] * 2, "2"]


@pytest.mark.parametrize("gap", [" ", "\t "])
def test_libsvm_lines_of_any_length(read, gap):
    line = gap.join(f"{index}:0.25" for index in range(1, 2001))
    assert read(f"1{gap}{line}\n" * 3).X.shape == (3, 2000)


def test_arff_as_weka_writes_it(read):
    content = "% A long introduction\n" * 1000 + (
        "@Relation 'a b'\n@attribute 'leaf size' REAL % in cm\n@attribute grade{1,2}\n"
        "@attribute seen date 'yyyy-MM-dd'\n@attribute note string\n"
        "@attribute kind {'oak, red','l\\'épi'}\n\n@DATA\n"
        "1.5, 1, 1970-01-03, '5% off', 'oak, red' % the first\n% a comment\n"
        "?,2,'1970-01-05',\"a 'b'\",'l\\'épi'\n"
    )
    with pytest.warns(UserWarning, match=r"t\.csv") as caught:
        table = read(content, "kind", drop="note")
    assert table.feature_names == ["leaf size", "grade=1", "grade=2", "seen"]
    assert table.X.tolist() == [[1.5, 1, 0, 2], [1.5, 0, 1, 4]]
    assert table.y.tolist() == ["oak, red", "l'épi"]
    assert "row 1010" in str(caught[0].message)


@pytest.mark.parametrize("kind", ["csv", "npz", "libsvm"])
def test_an_open_file_is_read_and_left_open(kind):
    content, options = FILES[kind]
    assert_array_equal(read_table(file := io.BytesIO(gzip.compress(content)), **options).X, X)
    assert not file.closed


def test_a_file_in_text_mode_is_not_decoded_again():
    table = read_table(io.StringIO("1.5\n2.5\n"), label_file=io.StringIO("°C\n€5\n"))
    assert (table.X.tolist(), table.y.tolist()) == ([[1.5], [2.5]], ["°C", "€5"])
    with pytest.raises(ValueError, match="not an object of type ndarray"):
        read_table(X)


def test_labels_in_an_array_keep_their_spelling(tmp_path):
    np.savez(tmp_path / "data.npz", X=X[:2], y=["v1.0", "v1"])
    assert read_table(tmp_path / "data.npz").y.tolist() == ["v1.0", "v1"]


def test_a_libsvm_test_file_may_have_fewer_or_more_columns(tmp_path):
    (path := tmp_path / "data").write_bytes(FILES["libsvm"][0])
    columns = read_table(path).columns
    path.write_text("+1 2:5\n-1\n")
    assert read_table(path, columns=columns).X.tolist() == [[0, 5, 0, 0], [0, 0, 0, 0]]
    path.write_text("+1 2:5 6:1\n")
    with pytest.warns(UserWarning, match="ignored 2 unknown"):
        assert read_table(path, columns=columns).y.tolist() == ["+1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (written(np.savez, a=X, b=X), "holds 'a', 'b'.*--variable"),
        (written(np.savez, X=X, y=Y[1:]), "12 rows, but 11 labels"),
        (written(np.save, np.array([[{}]])), "not a plain array"),
        (written(np.save, np.array([["a"]])), "Export them as CSV"),
        (written(np.save, np.array([[1, np.inf]])), "row 0, column 1: inf"),
        (written(savemat, {"cube": np.zeros((2, 3, 4))}), "Reshape"),
        (b"\0\0\x08\x02\xff\xff\xff\xff\xff\xff\xff\xff", "length"),
        (b"1 1:2 2:3\n1 1:2\n0 1:2 2:x\n", "row 3: '2:x'"),
        (b"1,3 1:2 2:3\n2, 4 1:2\n", "row 1: it has several labels. Multi-label"),
        (b"1 1:2 2:3\n1 1:2\n0,2 1:2\n", "row 3: it has several labels"),
        (written(np.savez, X=X, y=Y.astype(object)), "array 'y'.*not a plain array"),
        (ARFF_HEAD + b"{0 1, 4 1}\n", "row 8: sparse ARFF"),
        (ARFF_HEAD + b"1,2,inf,4,0\n", "row 8, column 'c': 'inf'"),
        (ARFF_HEAD.replace(b"numeric", b"relational"), "row 2: an ARFF attribute"),
        (ARFF_HEAD[:-6], "lacks its @attribute or @data"),
        (b"1 999999999:1\n", "over 1,000,000"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def mutations(content, count):
    rng = np.random.default_rng(len(content))
    for _ in range(count):
        changed = bytearray(content)
        for _ in range(rng.integers(1, 4)):
            start = rng.integers(len(changed) + 1)
            pool = b'\n\n,,;:\t "#-.e019\0\xff' if rng.random() < 0.7 else rng.bytes(9)
            new = bytes(rng.choice(list(pool), rng.integers(4)).tolist())
            changed[start : start + rng.choice([0, 1, len(new), len(new), 30, 9999])] = new
        yield bytes(changed)


FUZZED = {kind: FILES[kind] for kind in FILES if not kind.startswith("mat")} | {
    "idx": (idx(X), {}),
    "gzip": (gzip.compress(FILES["csv"][0], mtime=0), {"label": -1}),
    "messy": (b'Title\n\nn;c;y\n1,5;"a";x\n?;b;y\n2;a;\n3;b;x\n', {"label": -1}),
}


@pytest.mark.parametrize("kind", FUZZED)
def test_a_damaged_file_is_read_or_refused_in_our_own_words(kind, tmp_path):
    (content, options), path = FUZZED[kind], tmp_path / "fuzzed"
    path.write_bytes(content)
    messages = []
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        columns = read_table(path, **options).columns
        for damaged in mutations(content, 100):
            path.write_bytes(damaged)
            for known in (None, columns):
                try:
                    assert np.isfinite(read_table(path, columns=known, **options).X).all()
                except (ValueError, MemoryError) as error:
                    messages.append(str(error))
    assert messages
    assert [message for message in messages if "fuzzed" not in message] == []


@pytest.mark.parametrize("kind", ["mat", "mat, version 4"])
def test_a_damaged_mat_file_is_refused_in_our_own_words(read, kind):
    """Each takes a process to read, which is too slow for many."""
    with pytest.raises(ValueError, match=r"t\.csv is a damaged or unsuitable mat file"):
        read(FILES[kind][0][:-30])


def test_a_model_keeps_its_columns_until_it_is_fitted_again(tmp_path):
    (tmp_path / "data").write_bytes(FILES["csv"][0])
    table = read_table(tmp_path / "data", "y", drop="b")
    model = quick(KNCA).fit(table.X + table.y.astype(int)[:, None] * 9, table.y)
    model.columns_ = table.columns
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded.columns_ == table.columns
    assert loaded.fit(X + Y[:, None] * 9, Y).columns_ is None
