"""Files that release a3facfa wrote. They stand for those that users hold: never rewrite them.

Each recipe has a pickle of the finished model, its output and losses, and a checkpoint from the
middle of the same fit. The `command` files came from `knntools fit`, `predict` and `transform`.
"""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from knntools import KNCA, LMNN, DNetKNN, load, read_table
from knntools.cli import main

from support import output

FOLDER = Path(__file__).parents[1] / "io/release_a3facfa"
RECIPES = sorted(path.name.partition(".")[0] for path in FOLDER.glob("*.expected.npz"))


def arrays(name):
    with np.load(FOLDER / f"{name}.npz") as file:
        return dict(file)


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", RECIPES)
def test_a_pickle_opens_whole_and_can_be_saved(name, tmp_path):
    model, X, expected = unpickled(name), arrays("data")["X_new"], arrays(f"{name}.expected")
    if name == "KTSNE":  # those rows are near copies, which that release misplaced
        expected |= arrays("KTSNE.far_rows")
        X = expected["X"]
    model.save(tmp_path / "model.npz")
    for copy in model, load(tmp_path / "model.npz"):
        assert_allclose(output(copy, X), expected["output"], atol=1e-5)
        assert [step["loss"] for step in getattr(copy, "history_", [])] == list(expected["losses"])


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "KNNClassifier"])
@pytest.mark.filterwarnings("ignore:Training learned nothing")  # these fits are very short
@pytest.mark.jit
def test_a_checkpoint_resumes_where_it_stopped(name, tmp_path):
    data, expected, steps = arrays("data"), arrays(f"{name}.expected")["losses"], []
    path = shutil.copy(FOLDER / f"{name}.checkpoint.npz", tmp_path)
    old = unpickled(name)
    model = type(old)(**old.get_params() | {"callback": steps.append})
    model.fit(data["X"], data["y"], checkpoint=path)

    losses = [step["loss"] for step in model.history_]
    done = len(losses) - len(steps)
    assert 10 * done > len(expected) > done
    assert losses[:done] == list(expected[:done])
    # Only the next two steps are compared, since training magnifies differences in rounding.
    assert_allclose(losses[done : done + 2], expected[done : done + 2], rtol=1e-3)


@pytest.mark.parametrize("command", [["predict", "--proba"], ["transform"]], ids=lambda c: c[0])
def test_a_model_from_the_command_line_gives_the_same_answers(command, tmp_path):
    files = [str(FOLDER / "command.npz"), str(FOLDER / "new.csv"), "-o", str(tmp_path / "out.csv")]
    assert main([*command, *files]) == 0
    expected = pd.read_csv(FOLDER / f"command.{command[0]}.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected, atol=1e-7)


@pytest.mark.filterwarnings("ignore::UserWarning")  # of the gaps, and of the new category
def test_a_pickle_keeps_the_encoding_of_its_columns():
    model = unpickled("command")
    codes = model.transform(read_table(FOLDER / "new.csv", columns=model.columns_).X)
    assert_allclose(codes, pd.read_csv(FOLDER / "command.transform.csv"), atol=1e-7)


@pytest.mark.parametrize("cls", [KNCA, LMNN, DNetKNN])
@pytest.mark.jit
def test_a_checkpoint_keeps_the_rules_of_its_release(cls, tmp_path):
    """These finished fits had default settings, on wide rows with repeats, ties and a wild cell."""
    data, name = arrays("odd_data"), f"odd_{cls.__name__}"
    path = shutil.copy(FOLDER / f"{name}.checkpoint.npz", tmp_path)
    options = {"hidden_layers": (6,), "n_components": 2, "epochs": 1} if cls is DNetKNN else {}
    for _ in range(2):  # the first resumption writes the file again
        model = cls(random_state=0, **options).fit(data["X"], data["y"], checkpoint=path)
        assert_allclose(model.transform(data["X"][1:]), data[name], atol=1e-5)
