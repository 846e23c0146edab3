import io
import itertools
import json
import os
import pickle
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import RBM, DNetKNN, KNNClassifier, load

from support import ESTIMATORS, REGRESSORS, blobs, each, output, quick

VERSION_1 = Path(__file__).parents[1] / "io/version_1"


@pytest.fixture
def saved(tmp_path):
    quick(DNetKNN, pretrain_epochs=1, epochs=0).fit(*blobs()).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, change):
    """Let `change(header, arrays)` edit a model file."""
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


@each([*ESTIMATORS, DNetKNN.improved])
@pytest.mark.jit
def test_a_loaded_model_is_the_same_model(cls, tmp_path):
    X, y = blobs(apart=1)
    frame = pd.DataFrame(X, columns=list("abcdé"))
    model = quick(cls).fit(frame, pd.Series(["x", "ÿ", "z"])[y])
    model.save(tmp_path / "any name")
    loaded = load(tmp_path / "any name")
    assert type(loaded) is type(model)
    assert_array_equal(output(loaded, frame), output(model, frame))
    np.testing.assert_equal(vars(loaded), vars(model))


class Subclass(RBM):
    pass


def test_a_pickle_holds_the_versioned_state_and_whatever_a_user_attached():
    X = blobs()[0]
    model = Subclass(4, batch_size=10, callback=callable, random_state=np.random.default_rng(0))
    model.fit(X).note_ = {"mine"}
    state = model.__getstate__()
    assert not [name for name in [*state["parameters"], *state["fitted"]] if name.startswith("_")]
    twin = pickle.loads(pickle.dumps(model))
    assert (type(twin), twin.note_, twin.callback) == (Subclass, {"mine"}, callable)
    assert_array_equal(twin.transform(X), model.transform(X))
    with pytest.raises(ValueError, match="newer"):
        twin.__setstate__(state | {"format_version": state["format_version"] + 1})


@each([*ESTIMATORS, *REGRESSORS])
def test_version_1_files_keep_opening(cls):
    """These files are a promise to users. Never write them again."""
    model = load(VERSION_1 / f"{cls.__name__}.npz")
    with np.load(VERSION_1 / f"{cls.__name__}.expected.npz") as expected:
        assert_allclose(output(model, expected["X"]), expected["output"], atol=1e-7)


@pytest.mark.parametrize(
    "names", [[False, True], [-1, 2**40], [1.0, 2.0], ["1", "01"], [b"a", b"b"]]
)
def test_labels_keep_their_type(names, tmp_path):
    model = KNNClassifier(1).fit([[0], [1]], names)
    model.save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict([[0], [1]]), names, strict=True)


def test_a_loaded_rbm_trains_on_as_the_original_does(tmp_path):
    X = blobs()[0]
    model = quick(RBM).fit(X)
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert_array_equal(loaded.partial_fit(X).components_, model.partial_fit(X).components_)


def test_callbacks_and_generators_are_left_out_and_set_output_is_kept(tmp_path):
    model = quick(RBM, callback=lambda step: False, random_state=np.random.default_rng(0))
    model.set_output(transform="pandas").fit(*blobs()).save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert (loaded.callback, loaded.random_state) == (None, None)
    assert isinstance(loaded.transform(blobs()[0]), pd.DataFrame)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def fail(descriptor):
        raise OSError("disk full")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        KNNClassifier().fit(*blobs()).save(saved)
    with pytest.raises(ValueError, match="not fitted"):
        KNNClassifier().save(saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.read_bytes() == before


def test_damaged_bytes_are_refused_or_harmless(saved):
    content, X, rng = saved.read_bytes(), blobs()[0], np.random.default_rng(0)
    expected = output(load(saved), X)
    for length in (0, 3, len(content) // 2, len(content) - 1):
        saved.write_bytes(content[:length])
        with pytest.raises(ValueError, match="damaged"):
            load(saved)
    for position in rng.integers(len(content), size=300):
        damaged = bytearray(content)
        damaged[position] ^= 1 << rng.integers(8)
        saved.write_bytes(damaged)
        try:
            model = load(saved)
        except ValueError:
            continue
        assert_array_equal(output(model, X), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, a: h.update(format_version=3), "version 3.*Upgrade"),
        (lambda h, a: h.update(format="other"), "not a knntools model"),
        (lambda h, a: h.update(estimator="os.system"), "os.system"),
        (lambda h, a: h["parameters"].update(n_neighbors=-1), "n_neighbors"),
        (lambda h, a: h["fitted"].update(hidden_layers=[13]), "parameters must have shape"),
        (lambda h, a: a.pop("codes"), "'codes' is missing"),
        (lambda h, a: a.update(labels=a["labels"][1:]), "wrong type or shape"),
        (lambda h, a: a.update(labels=a["labels"] + 1), "labels do not match"),
        (lambda h, a: a.update(peers=a["peers"] + 1000), "peers do not match"),
        (lambda h, a: a.update(span=a["span"] * np.nan), "not finite"),
    ],
)
def test_a_file_that_makes_no_sense_is_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(ValueError, match=message):
        load(saved)


def test_a_pickle_in_the_file_is_never_run(saved, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    rewrite(saved, lambda header, arrays: arrays.update(classes=np.array([Payload()])))
    with pytest.raises(ValueError, match="not a plain array"):
        load(saved)
    assert not (tmp_path / "ran").exists()


def test_an_array_that_overstates_its_size_is_not_allocated(saved):
    member = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(member, claim)
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("extra.npy", member.getvalue())
    with pytest.raises(ValueError, match="size that it declares"):
        load(saved)


def test_a_foreign_archive_is_refused(tmp_path):
    np.savez(tmp_path / "other.npz", X=np.eye(2))
    with pytest.raises(ValueError, match="not a knntools model"):
        load(tmp_path / "other.npz")


def test_a_file_that_unpacks_past_the_limit_is_refused(saved):
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("extra.npy", bytes(2**26))
    with pytest.raises(ValueError, match="limit is 20 times"):
        load(saved)


INHERITED = {"callback", "class_weight", "column_names", "decision", "device", "history", "n_iter"}
INHERITED |= {"n_jobs", "random_state", "verbose"}


@each([*ESTIMATORS, *REGRESSORS])
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.jit
def test_any_value_in_the_header_gives_a_working_model_or_our_own_error(cls, tmp_path):
    path, X = tmp_path / "fuzzed.npz", blobs(5)[0]
    with np.load(VERSION_1 / f"{cls.__name__}.npz") as file:
        header = json.loads(file["header"].tobytes())
    places = [(part, name) for part in ("parameters", "fitted") for name in header[part]]
    if cls not in (DNetKNN, KNNClassifier):  # which cover what the others inherit
        places = [(part, name) for part, name in places if name not in INHERITED]
    messages = []
    for (part, name), value in itertools.product(
        places, [None, -1, 10**30, 0.5, "x", [], [[1]], {}]
    ):
        shutil.copy(VERSION_1 / f"{cls.__name__}.npz", path)
        rewrite(path, lambda h, _, part=part, new={name: value}: h[part].update(new))
        try:
            assert np.isfinite(output(load(path), X)).all()
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > 20
    assert [message for message in messages if not re.search("fuzzed|Lower n_n", message)] == []
