"""`improved()` notices labels that it would memorise."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from knntools import DNetKNN, KNNClassifier, load
from knntools._training.checkpoint import Checkpoint
from knntools.models._dnet import noisy_labels, settings

from support import blobs

pytestmark = pytest.mark.jit


@pytest.fixture(autouse=True)
def small_encoder(monkeypatch):
    usual = settings._auto_layers
    monkeypatch.setattr(settings, "_auto_layers", lambda *a: (128,) * len(usual(*a)))


def coin_flips(n, seed):
    """The first of 20 columns sets the odds. No classifier can get much over 0.78."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 20))
    return X, 2 * X[:, 0] + rng.logistic(size=n) > 0


def chessboard():
    X = np.random.default_rng(0).uniform(0, 4, (1000, 2))
    return X, X.astype(int).sum(axis=1) % 2


def test_noisy_labels_get_a_small_encoder_and_the_soft_vote(tmp_path, monkeypatch):
    train, (X, y) = coin_flips(700, 0), coin_flips(4000, 1)
    model = DNetKNN.improved(random_state=0).fit(*train)
    assert model.noisy_labels_
    assert model.hidden_layers_ == (128,)
    monkeypatch.setattr(noisy_labels, "_cautious_wins", lambda *_: True)
    assert DNetKNN.improved(epochs=1, hidden_layers=(9,), random_state=0).fit(*train).noisy_labels_
    monkeypatch.setattr(noisy_labels, "_cautious_wins", lambda *_: False)
    usual = DNetKNN.improved(random_state=0).fit(*train)
    assert model.score(X, y) > 0.02 + usual.score(X, y)
    assert model.score(X, y) > 0.02 + KNNClassifier().fit(*train).score(X, y)

    model.save(tmp_path / "model.npz")
    chances = load(tmp_path / "model.npz").predict_proba(X)
    assert_array_equal(chances, model.set_params(decision="soft").predict_proba(X))


def few_wide_rows():
    """So few that the small encoder does better, although the labels are clean."""
    return blobs(600, 200, classes=10, apart=0.35)


@pytest.mark.parametrize("make", [chessboard, few_wide_rows])
def test_clean_labels_are_not_taken_for_noisy(make):
    stop_at_once = DNetKNN.improved(random_state=0, callback=lambda step: True)
    assert not stop_at_once.fit(*make()).noisy_labels_


def test_a_checkpoint_keeps_the_verdict(tmp_path, monkeypatch):
    (X, y), path = coin_flips(500, 0), tmp_path / "run.npz"
    monkeypatch.setattr(noisy_labels, "_cautious_wins", lambda *_: True)
    monkeypatch.setattr(Checkpoint, "is_due", lambda self: True)
    whole = DNetKNN.improved(epochs=6, random_state=0).fit(X, y).transform(X)
    stopped = DNetKNN.improved(epochs=6, random_state=0, callback=lambda step: step.iteration == 3)
    stopped.fit(X, y, checkpoint=path)

    monkeypatch.undo()
    monkeypatch.setattr(noisy_labels, "_cautious_wins", lambda *_: False)
    resumed = DNetKNN.improved(epochs=6, random_state=0).fit(X, y, checkpoint=path)
    assert_array_equal(resumed.transform(X), whole)
