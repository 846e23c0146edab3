"""Both sides of the switch between keeping the training rows and working them out again."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import KNCA, RBM, DeepAutoencoder, DNetKNN
from knntools._training import rows

from support import assert_learned, blobs, hidden_classes, may_not_learn, output, quick


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (RBM, {}),
        (DeepAutoencoder, {"epochs": 0, "hidden_layers": (9, 8)}),
        (DNetKNN, {"pretrain_epochs": 0, "batch_size": 40}),
        (DNetKNN.improved, {}),
    ],
)
@pytest.mark.jit
def test_streaming_changes_nothing_but_rounding(cls, options, monkeypatch):
    X, y = hidden_classes(240)
    kept = output(quick(cls, **options).fit(X, y), X)
    monkeypatch.setattr(rows, "_KEPT_BYTES", 0)
    streamed = quick(cls, **options).fit(X, y)
    assert_allclose(output(streamed, X), kept, atol=1e-3)
    if hasattr(streamed, "score"):
        assert_learned(streamed, (X, y), hidden_classes(seed=1))


@pytest.mark.jit
def test_knca_can_start_from_a_sample(monkeypatch):
    monkeypatch.setattr(rows, "_KEPT_BYTES", 0)
    train = hidden_classes(2100, classes=9)
    model = quick(KNCA, n_components=2, max_iter=33, batch_size=200).fit(*train)
    assert_learned(model, train, hidden_classes(classes=9, seed=1))


@may_not_learn
@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (RBM, {"n_components": 4, "epochs": 1, "batch_size": 500}),
        (DeepAutoencoder, {"epochs": 0, "pretrain_epochs": 1}),
        (DNetKNN.improved, {"epochs": 1, "batch_size": 200, "adversarial": 0}),
        (KNCA, {"n_components": 2, "max_iter": 2, "batch_size": 500}),
    ],
)
@pytest.mark.filterwarnings("ignore:max_iter=2 reaches only")
@pytest.mark.jit
def test_a_mapped_file_is_never_copied(cls, options, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_KEPT_BYTES", 2**26)
    X, y = blobs(90_000, columns=200)
    np.save(tmp_path / "X.npy", X)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = quick(cls, **options).fit(X[:300], y[:300])  # so that Numba's memory is not counted
    tracemalloc.start()
    try:
        model.fit(X, y).transform(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2  # a copy in float32


@pytest.mark.jit
def test_peers_wait_on_many_rows():
    X, y = blobs(2**16 + 1, columns=2, classes=50)
    model = quick(KNCA, max_iter=0).fit(X, y).set_params(decision="energy")
    assert model._peers_k == 0
    eager = quick(KNCA, max_iter=0, decision="energy").fit(X, y)
    assert_array_equal(model.predict_proba(X[:3]), eager.predict_proba(X[:3]))
