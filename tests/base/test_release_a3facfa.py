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
from knntools.io import _model_file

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
def test_training_goes_on_from_a_checkpoint(name, tmp_path):
    data, expected, steps = arrays("data"), arrays(f"{name}.expected")["losses"], []
    path = shutil.copy(FOLDER / f"{name}.checkpoint.npz", tmp_path)
    old = unpickled(name)
    model = type(old)(**old.get_params() | {"callback": steps.append})
    model.fit(data["X"], data["y"], checkpoint=path)

    losses = [step["loss"] for step in model.history_]
    done = len(losses) - len(steps)
    assert 10 * done > len(expected) > done
    assert losses[:done] == list(expected[:done])
    if model.scale_ != old.scale_:  # today's scaling gives another loss
        expected = [step["loss"] for step in model.fit(data["X"], data["y"]).history_]
        assert losses[-1] < 1.5 * expected[-1]
        return
    assert losses[done] < 1.1 * expected[done - 1]  # so it did not start from new weights
    assert losses[-1] < 1.1 * expected[-1]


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


# These finished fits had default settings, on wide rows with repeats, ties and a wild cell.
@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.jit
def test_weights_from_rows_that_were_prepared_otherwise_are_trained_further(tmp_path):
    data, steps = arrays("odd_data"), []
    path = shutil.copy(FOLDER / "odd_DNetKNN.checkpoint.npz", tmp_path)
    model = DNetKNN(2, hidden_layers=(6,), epochs=1, random_state=0, callback=steps.append)
    with pytest.raises(ValueError, match="other data"):
        model.fit(data["X"] + 1, data["y"], checkpoint=path)
    model.fit(data["X"], data["y"], checkpoint=path)
    assert {step.stage for step in steps} == {"fine-tune"}


@pytest.mark.parametrize("cls", [KNCA, LMNN])
@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.jit
def test_weights_of_another_shape_are_kept_and_the_fit_starts_again(cls, tmp_path):
    """Wide rows are now trained on in their span, which has fewer columns."""
    data, original = arrays("odd_data"), FOLDER / f"odd_{cls.__name__}.checkpoint.npz"
    path, fresh = shutil.copy(original, tmp_path), cls(random_state=0).fit(data["X"], data["y"])
    first, second = [], []
    for steps in first, second:
        model = cls(random_state=0, callback=steps.append)
        with pytest.warns(UserWarning, match="starts again.*checkpoint.again.npz"):
            model.fit(data["X"], data["y"], checkpoint=path)
        assert_allclose(model.components_, fresh.components_)
    assert len(first) - len(second) == len(fresh.history_)  # the second goes on from the new file
    assert Path(path).read_bytes() == original.read_bytes()


def test_parameters_that_came_later_keep_the_old_behaviour():
    assert unpickled("KNCA").regularization is load(FOLDER / "command.npz").class_weight is None


def test_columns_that_differed_only_in_case_get_their_names_back(tmp_path):
    model = unpickled("command")
    first, second = (column.name for column in model.columns_.features[:2])
    header, stored = _model_file.read(FOLDER / "command.npz")
    for column in header["columns"]["columns"]:
        column["name"] = {first: "t", second: "T (2)"}.get(column["name"], column["name"])
    _model_file.write(tmp_path / "model.npz", header, stored)
    assert [c.name for c in load(tmp_path / "model.npz").columns_.features[:2]] == ["t", "T"]
