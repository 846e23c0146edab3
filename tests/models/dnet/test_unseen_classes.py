"""With many classes, `improved()` keeps what may tell apart classes that come later."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import DNetKNN, KNNClassifier, load
from knntools._training.checkpoint import Checkpoint
from knntools.models._dnet.unseen_classes import SKETCH_WIDTH, sketch, whiten_partly
from knntools.network import Network

pytestmark = pytest.mark.jit


def texts(classes, each, seed):
    """Each has two of the three words of its class, and two of 100 that any class may use."""
    rng, y = np.random.default_rng(seed), np.tile(classes, each)
    own = 3 * y[:, None] + (rng.integers(3, size=(len(y), 1)) + np.arange(2)) % 3
    words = np.column_stack([100 + own, rng.integers(100, size=(len(y), 2))])
    cells = np.arange(len(y)).repeat(4), words.ravel()
    return sparse.csr_array((np.ones(words.size), cells), shape=(len(y), 300)), y


def model(**options):
    return DNetKNN.improved(hidden_layers=(32,), epochs=20, random_state=0, **options)


KNOWN, LATER = texts(range(32), 12, 0), np.arange(32, 52)


def test_the_sketch_is_that_of_a_plain_loop():
    X, rng = KNOWN[0][:9], np.random.default_rng(0)
    slots, factors = rng.integers(SKETCH_WIDTH, size=300), rng.normal(size=300)
    expected = np.zeros((9, SKETCH_WIDTH))
    for column, values in enumerate(X.toarray().T):
        expected[:, slots[column]] += factors[column] * values
    for rows in X, X.toarray():
        assert_allclose(sketch(rows, slots, factors), expected)


def test_whitening_narrows_the_gap_between_axes_and_keeps_the_total():
    network, X = Network([3, 3], random_state=0), np.random.default_rng(0).normal(size=(50, 3))
    before = network.forward(X * [1, 10, 100])
    whiten_partly(network, before)
    old, new = (
        np.linalg.eigvalsh(np.cov(A.T)) for A in (before, network.forward(X * [1, 10, 100]))
    )
    assert_allclose(new / new[0], (old / old[0]) ** 0.65)
    assert_allclose(new.sum(), old.sum())


def test_the_codes_tell_later_classes_apart_better():
    (X, y), (queries, truth), scores = texts(LATER, 6, 1), texts(LATER, 40, 2), []
    for width in 128, "auto":
        encode = model(n_components=width).fit(*KNOWN).transform
        scores.append(KNNClassifier().fit(encode(X), y).score(encode(queries), truth))
    assert scores[1] > scores[0] + 0.1


@pytest.mark.parametrize("early_stopping", [False, True])
def test_the_codes_survive_every_way_of_coming_back(early_stopping, tmp_path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "is_due", lambda self: True)
    fitted, path = model(early_stopping=early_stopping), tmp_path / "run.npz"
    fitted.set_params(callback=lambda step: step.iteration == 2).fit(*KNOWN, checkpoint=path)
    fitted.set_params(callback=None).fit(*KNOWN, checkpoint=path).save(tmp_path / "model.npz")
    codes = model(early_stopping=early_stopping).fit(*KNOWN).transform(KNOWN[0])
    assert codes.shape[1] == fitted.n_components_ == len(fitted.get_feature_names_out()) == 512
    for again in (
        load(tmp_path / "model.npz"),
        pickle.loads(pickle.dumps(fitted)),
        model(early_stopping=early_stopping).fit(*KNOWN, checkpoint=path),
        fitted.set_params(warm_start=True, epochs=0).fit(*KNOWN),
    ):
        assert_array_equal(again.transform(KNOWN[0]), codes)
    assert_allclose(fitted.transform(KNOWN[0].toarray()), codes, atol=1e-4)


def test_a_new_fit_forgets_the_sketch():
    assert model().fit(*KNOWN).fit(*texts(range(3), 12, 0)).transform(KNOWN[0]).shape[1] == 30


def test_a_file_whose_sketch_is_damaged_is_refused(tmp_path):
    fitted = model().fit(*KNOWN)
    fitted._sketch_slots[0] = SKETCH_WIDTH
    fitted.save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="sketch"):
        load(tmp_path / "model.npz")
