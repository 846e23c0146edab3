import signal
import subprocess

import pytest
from numpy.testing import assert_array_equal

from knntools import KNCA, KTSNE, LMNN, RBM, DeepAutoencoder, DNetKNN, TabularKNNClassifier, load
from knntools._training import line_search
from knntools._training.checkpoint import Checkpoint

from support import (
    assert_learned,
    blobs,
    hidden_classes,
    needs_posix,
    output,
    python_command,
    quick,
)

FITS = [
    (RBM, {}),
    (DeepAutoencoder, {"batch_size": 40}),
    (DNetKNN, {"batch_size": 50}),
    (DNetKNN, {"mining": "code", "epochs": 4}),
    (DNetKNN, {"objective": "majority", "batch_size": 50}),
    (DNetKNN, {"early_stopping": True, "redraw_batches": True, "batch_size": 50}),
    (DNetKNN.improved, {"early_stopping": True, "n_iter_no_change": 9}),
    (KNCA, {"batch_size": 50}),
    (KNCA, {}),
    (LMNN, {}),
    (LMNN, {"regularization": None}),
    (TabularKNNClassifier, {"n_components": 2}),
    (KTSNE, {"method": "fast"}),
]


def without_seconds(history):
    return [(step["stage"], step["iteration"], step["loss"]) for step in history]


@pytest.mark.parametrize(("cls", "options"), FITS)
@pytest.mark.jit
def test_a_resumed_fit_ends_as_an_unbroken_one(cls, options, tmp_path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "is_due", lambda self: True)
    monkeypatch.setattr(line_search, "_ROUND", 2)
    X, y = hidden_classes(spread=0.3)  # which overlap, so that training never runs out of work
    whole, path = quick(cls, **options).fit(X, y), tmp_path / "run.npz"
    for share in 0.25, 0.45, 0.95:  # each fit goes on from the last
        last = whole.history_[int(share * len(whole.history_))]

        def interrupt(step, last=last):
            if (step.stage, step.iteration) == (last["stage"], last["iteration"]):
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            quick(cls, callback=interrupt, **options).fit(X, y, checkpoint=path)
    for is_finished in False, True:
        resumed = quick(cls, callback=(steps := []).append, **options).fit(X, y, checkpoint=path)
        assert_array_equal(output(resumed, X), output(whole, X))
        assert without_seconds(resumed.history_) == without_seconds(whole.history_)
        assert steps == [] if is_finished else len(steps) < len(whole.history_)
    if hasattr(resumed, "score"):
        assert_learned(resumed, (X, y), hidden_classes(300, seed=1), least=0.8)


@needs_posix
@pytest.mark.jit
def test_a_killed_fit_resumes_even_without_a_seed(tmp_path):
    code = """
        import os, signal
        from support import *
        def kill(step):
            if step.stage == "fine-tune":
                os.kill(os.getpid(), signal.SIGKILL)
        X, y = hidden_classes()
        quick(DNetKNN, random_state=None, callback=kill).fit(X, y, checkpoint="run.npz")
    """
    assert subprocess.run(**python_command(code), cwd=tmp_path).returncode == -signal.SIGKILL
    X, y = hidden_classes()
    resumed = quick(DNetKNN, random_state=None).fit(X, y, checkpoint=tmp_path / "run.npz")
    whole = quick(DNetKNN, random_state=resumed._seed).fit(X, y)
    assert_array_equal(output(resumed, X), output(whole, X))


def test_a_file_from_another_fit_is_refused_and_kept(tmp_path):
    X, y = blobs()
    path, saved = tmp_path / "run.npz", tmp_path / "model.npz"
    quick(DNetKNN).fit(X, y, checkpoint=path).save(saved)
    contents = path.read_bytes(), saved.read_bytes()
    for model, rows, file, message in [
        (quick(DNetKNN), X + 1, path, "other data"),
        (quick(DNetKNN, n_impostors=3), X, path, "n_impostors=30, not 3"),
        (quick(RBM), X, path, "belongs to a DNetKNN"),
        (quick(DNetKNN), X, saved, "saved model"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(rows, y, checkpoint=file)
    with pytest.raises(ValueError, match="is a checkpoint"):
        load(path)
    assert (path.read_bytes(), saved.read_bytes()) == contents


def test_an_unwritable_checkpoint_fails_before_training(tmp_path):
    steps = []
    with pytest.raises(FileNotFoundError, match="no folder"):
        quick(RBM, callback=steps.append).fit(*blobs(), checkpoint=tmp_path / "missing/run.npz")
    assert steps == []
