"""--coverage, --group, --weight and --time, and the method that `fit` takes by default."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from knntools import load

pytestmark = pytest.mark.jit


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


@pytest.fixture(autouse=True)
def visits(run):
    """Each person has five nearly equal rows, and a class and a number that are pure luck."""
    rng, person = np.random.default_rng(0), np.arange(300) // 5
    frame = pd.DataFrame(rng.normal(size=(60, 3))[person] + rng.normal(0, 0.01, (300, 3)))
    frame = frame.add_prefix("x").assign(who=[f"p{i}" for i in person], w=1 + person % 3)
    frame.assign(kind=rng.choice(["a|b", '=c, "d"'], 60)[person]).to_csv("kinds.csv", index=False)
    frame.assign(size=rng.normal(size=60)[person]).to_csv("sizes.csv", index=False)


def test_predict_gives_sets_and_intervals(run):
    run("fit kinds.csv --label kind --group who --weight w --method knn -o m.npz")
    model, X = load("m.npz"), pd.read_csv("kinds.csv").iloc[:, :3]
    assert (len(model.columns_.features), model._weights.sum()) == (3, 600)
    sets = [model.classes_[row].tolist() for row in model.predict_set(X, 0.8)]
    assert np.mean(list(map(len, sets))) > 1.5  # since the groups show that it knows nothing
    assert (
        table(run("predict m.npz kinds.csv --coverage 0.8"))["set"].map(json.loads).tolist() == sets
    )
    report = json.loads(run("predict m.npz kinds.csv --coverage 0.8 --json").out)
    assert [row["set"] for row in report["results"]] == sets

    run("fit sizes.csv --label size --group who --task regression --method knn -o m.npz")
    found = table(run("predict m.npz sizes.csv --coverage 0.8"))[["lower", "upper"]]
    assert_allclose(found, load("m.npz").predict_quantiles(pd.read_csv("sizes.csv"), [0.1, 0.9]))
    assert "between 0 and 1" in run("predict m.npz sizes.csv --coverage 90", 2).err


def test_compare_keeps_a_group_on_one_side(run):
    start = "compare kinds.csv --label kind --method knn --drop w"
    leaky, honest = (table(run(f"{start} {o} who"))["error"][0] for o in ("--drop", "--group"))
    assert leaky < 0.1 < 0.3 < honest


def test_compare_weighs_the_errors(run):
    frame = pd.DataFrame({"x": range(100), "y": np.arange(100) // 50, "w": 1.0})
    frame.loc[5::10, "y"], frame.loc[5::10, "w"] = 1 - frame["y"], 0.001
    frame.to_csv("light.csv", index=False)
    start = "compare light.csv --label y --method knn"
    assert (
        table(run(f"{start} --weight w"))["error"][0]
        < 0.04
        < table(run(f"{start} --drop w"))["error"][0]
    )


def test_compare_tests_on_later_rows(run):
    days = pd.date_range("2024-01-01", periods=120)
    frame = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "level": np.arange(120) + 0.5})
    frame.sample(frac=1, random_state=0).to_csv("trend.csv", index=False)
    start = "compare trend.csv --label level --task regression --method knn"
    assert table(run(start))["rmse"][0] < 2
    assert table(run(f"{start} --time day"))["rmse"][0] == pytest.approx(
        np.sqrt(np.mean(np.arange(3, 23) ** 2))
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit kinds.csv --label kind --group kind", "is the label"),
        ("fit kinds.csv --label kind --weight x0", "column 'x0': each labelled row needs a weight"),
        ("fit kinds.csv --label kind --weight who", "needs a weight"),
        ("fit kinds.csv --label kind --weight w --method lmnn", "takes no --weight"),
        ("fit kinds.csv --label kind --set depth=3", "has no parameter 'depth'"),
        ("compare kinds.csv --label kind --group w", "more than the 3 groups"),
        ("compare kinds.csv --label kind --time x0 --group w", "too few earlier rows"),
    ],
)
def test_mistakes_are_named(run, line, message):
    assert message in run(f"{line} -o out", 2).err


def test_the_default_method_suits_the_file(run):
    y = np.arange(60) % 3
    sparse.save_npz("words.npz", sparse.csr_array(np.eye(30)[10 * y + np.arange(60) % 2]))
    np.save("labels.npy", y)
    run("fit words.npz --label-file labels.npy --set epochs=20 -o sparse.npz")
    run("fit kinds.csv --label kind --drop who --set max_iter=1 -o table.npz")
    assert load("sparse.npz").settings_["recipe"] == "improved"
    assert type(load("table.npz")).__name__ == "TabularKNNClassifier"
