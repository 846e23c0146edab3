"""Files that release 4880590 wrote. They stand for those that users hold: never rewrite them.

Each recipe has a model file, a pickle, and the output and losses of that model. Most also have a
checkpoint from 70% of the way through the same fit. Some models had rows added before they were
saved. The `command` files came from `knntools fit`, `predict` and `transform`.
"""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import DNetKNN, TabularKNNRegressor, load, read_table
from knntools.cli import main
from knntools.neighbors import kneighbors

from support import output

FRAME_FIT = "TabularKNNClassifier-frame"  # its timestamps now give their hours and weekdays
FOLDER = Path(__file__).parents[1] / "io/release_4880590"
pytestmark = pytest.mark.filterwarnings("ignore:.*(filled|one-hot|turned the|left out|far outside)")


def recipes(kind):
    return sorted(path.name.partition(".")[0] for path in FOLDER.glob(f"*.{kind}.npz"))


def arrays(name):
    with np.load(FOLDER / f"{name}.npz") as file:
        return dict(file)


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def data_of(recipe):
    """The training rows, their labels, and new rows."""
    kind, data = recipe.partition("-")[2], arrays("data")
    if kind == "frame":
        train, new = (
            pd.read_csv(FOLDER / f"{n}.csv", parse_dates=["day"]) for n in ("train", "new")
        )
        return train.iloc[:, :-2], train["kind"], new.iloc[:, :-2]
    if kind == "sparse":
        return sparse.csr_array(data["words"]), data["topics"], sparse.csr_array(data["words_new"])
    return data["X_wild" if kind == "wild" else "X"], data["y"], data["X_new"]


def losses_of(model):
    return [step["loss"] for step in getattr(model, "history_", [])]


@pytest.mark.parametrize("name", recipes("expected"))
def test_a_model_opens_whole_and_can_be_stored_again(name, tmp_path):
    new, expected = data_of(name)[2], arrays(f"{name}.expected")
    from_file, from_pickle = load(FOLDER / f"{name}.npz"), unpickled(name)
    from_pickle.save(tmp_path / "model.npz")
    again = load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(from_file))
    for model in from_file, from_pickle, *again:
        assert_allclose(output(model, new), expected["output"], atol=1e-4)
        assert losses_of(model) == list(expected["losses"])
        np.testing.assert_equal(model.get_params(), from_pickle.get_params())


@pytest.mark.jit
def test_a_checkpoint_of_a_frame_that_now_has_more_features_is_kept_and_starts_again(tmp_path):
    (X, y, _), old = data_of(FRAME_FIT), unpickled(FRAME_FIT)
    path = tmp_path / "run.npz"
    path.write_bytes(saved := (FOLDER / f"{FRAME_FIT}.checkpoint.npz").read_bytes())
    with pytest.warns(UserWarning, match="starts again"):
        model = type(old)(**old.get_params()).fit(X, y, checkpoint=path)
    assert path.read_bytes() == saved
    assert losses_of(model) == losses_of(type(old)(**old.get_params()).fit(X, y))


@pytest.mark.parametrize("name", [name for name in recipes("checkpoint") if name != FRAME_FIT])
@pytest.mark.filterwarnings("ignore:Training learned nothing")  # short fits
@pytest.mark.jit
def test_training_goes_on_from_a_checkpoint(name, tmp_path):
    (X, y, _), old, steps = data_of(name), unpickled(name), []
    path, expected = shutil.copy(FOLDER / f"{name}.checkpoint.npz", tmp_path), losses_of(old)
    model = type(old)(**old.get_params() | {"callback": steps.append}).fit(X, y, checkpoint=path)
    assert 0 < len(steps) < len(model.history_)
    assert losses_of(model)[0] == expected[0]
    assert losses_of(model)[-1] < 1.2 * expected[-1]


@pytest.mark.jit
def test_a_tabular_checkpoint_goes_on_with_the_sizes_that_it_began_with(tmp_path):
    X, steps = np.random.default_rng(0).integers(100, size=(300, 3)) / 100, []
    path = shutil.copy(FOLDER / "TabularKNNRegressor.unfinished.npz", tmp_path)
    model = TabularKNNRegressor(
        2, n_estimators=2, max_iter=6, random_state=0, callback=steps.append
    )
    model.fit(X, X[:, 0] * X[:, 1], checkpoint=path)
    assert [step.iteration for step in steps] == [5, 6]
    assert model.settings_["n_hidden"] == 128
    assert steps[-1].loss <= model.history_[3]["loss"] * 1.01 < 0.05
    new = 0.9 * X[::-1]
    assert model.score(new, new[:, 0] * new[:, 1]) > 0.98


@pytest.mark.parametrize("command", [["predict", "--proba"], ["transform"]], ids=lambda c: c[0])
def test_a_model_from_the_command_line_gives_the_same_answers(command, tmp_path):
    files = [str(FOLDER / "command.npz"), str(FOLDER / "new.csv"), "-o", str(tmp_path / "out.csv")]
    assert main([*command, *files]) == 0
    expected = pd.read_csv(FOLDER / f"command.{command[0]}.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected, atol=1e-6)


@pytest.mark.parametrize(("name", "metric"), [("Index", "euclidean"), ("Index-sparse", "cosine")])
def test_an_index_answers_and_grows(name, metric):
    index, (X, _, new) = unpickled(name), data_of(name)
    assert_allclose(index.query(new, 3), kneighbors(X, 3, new, metric=metric))
    assert len(index.add(new)) == X.shape[0] + new.shape[0]
    assert_allclose(index.query(new, 1)[0], 0, atol=1e-7)


def test_an_unfitted_model_keeps_its_settings():
    model = unpickled("unfitted")
    assert model.random_state.random() == np.random.default_rng(0).random()
    expected = DNetKNN.improved(epochs=3, decision="auto", random_state=model.random_state)
    assert model.get_params() == expected.get_params()
    assert isinstance(model.fit_transform(*data_of("")[:2]), pd.DataFrame)


def test_pickled_results_open():
    why, expected = unpickled("Explanation"), unpickled("KNCA").explain(data_of("")[2][:2], 3)
    assert_array_equal(why.indices, expected.indices)
    table = unpickled("Table")
    assert_array_equal(read_table(FOLDER / "train.csv", columns=table.columns).X, table.X)
