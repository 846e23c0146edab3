"""Regression, explanations and the tabular method, through the commands in this process."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import load

pytestmark = pytest.mark.jit
QUICK = "--set n_estimators=2 --set max_iter=5"


def houses(n, seed):
    rng = np.random.default_rng(seed)
    area, town = rng.uniform(30, 200, n), rng.choice(["=north", "south"], n)
    ids = [f"{i:04}" for i in range(n)]
    price = (area * np.where(town == "south", 3.1, 1.7)).round(2)
    return pd.DataFrame({"ref": ids, "area": area, "town": town, "price": price})


@pytest.fixture(autouse=True)
def files(run):
    houses(200, 0).to_csv("train.csv", index=False)
    houses(30, 1).to_csv("new.csv", index=False)


def test_a_number_is_predicted_and_explained(run):
    run(f"fit train.csv --label price --drop ref --task regression {QUICK} -o m.npz")
    printed = run("predict m.npz new.csv --neighbors 2 --id ref")
    found, new = pd.read_csv(io.StringIO(printed.out), dtype={"ref": str}), houses(30, 1)
    assert list(found)[:4] == ["ref", "prediction", "neighbor1_row", "neighbor1_label"]
    assert_array_equal(found["ref"], new["ref"])
    assert np.std(found["prediction"] - new["price"]) < 0.1 * new["price"].std()
    assert_allclose(found["neighbor2_label"], houses(200, 0)["price"][found["neighbor2_row"]])
    assert "RMSE" in printed.err
    assert_allclose(load("m.npz").predict(new), found["prediction"])
    assert "no --proba" in run("predict m.npz new.csv --proba", 2).err


def test_an_id_column_may_also_be_a_feature(run):
    run("fit train.csv --label price --drop ref --task regression --method knn -o m.npz")
    plain, with_id = (run(f"predict m.npz new.csv{o}").out.split() for o in ("", " --id town"))
    assert [line.split(",")[1] for line in with_id] == plain
    assert {line.split(",")[0] for line in with_id} == {"town", "'=north", "south"}


def test_a_continuous_label_is_named(run):
    assert "--task regression" in run("fit train.csv --label price -o m.npz", 2).err
    line = "fit train.csv --label price --task regression --method knca -o m.npz"
    assert "only classifies" in run(line, 2).err


def test_the_tabular_method_classifies(run):
    run(f"fit train.csv --label town --drop ref --method tabular {QUICK} -o m.npz")
    assert "30 of 30" in run("predict m.npz new.csv --proba").err


def test_regressors_are_compared(run):
    printed = run(f"compare train.csv --label price --drop ref --task regression --folds 2 {QUICK}")
    rmse = pd.read_csv(io.StringIO(printed.out), index_col="method")["rmse"]
    assert rmse["tabular"] < rmse["knn-standardised"] < rmse["knn"]


def test_a_saved_embedding_places_its_own_rows_where_they_were(run):
    options = "--set max_iter=50 --set scale=columns --plot map.png --save m.npz"
    made = run(f"embed train.csv --label price --drop ref {options}").out
    placed = run("transform m.npz train.csv").out
    first, second = (pd.read_csv(io.StringIO(text)).iloc[:, :2] for text in (made, placed))
    assert_allclose(first, second, atol=1e-5)


def test_ids_are_copied_exactly_from_any_format_to_any(run):
    ids = ["NA", "007", "1e5", "null", "e\u0301", "12345678901234567890"]
    frame = pd.DataFrame({"ref": ids, "x": range(6), "y": list("aaabbb")})
    frame.to_csv("t.csv", index=False), frame.to_parquet("t.parquet"), frame.to_json("t.json")
    run("fit t.csv --label y --drop ref --method knn -k 1 -o m.npz")
    for name in "t.csv", "t.parquet", "t.json":
        printed = run(f"predict m.npz {name} --id ref").out
        assert [line.split(",")[0] for line in printed.splitlines()[1:]] == ids
        run(f"predict m.npz {name} --id ref --coverage 0.5 -o out.parquet")
        result = pd.read_parquet("out.parquet")
        assert (result["ref"].tolist(), result["prediction"].tolist()) == (ids, list("aaabbb"))
        assert "a" in result["set"][0]


def test_a_raw_table_is_fitted_without_a_notice_and_info_says_how(run):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    notes = [f"{'late' if c else 'fine'} {''.join(rng.choice(list('abcdef'), 6))}" for c in y]
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(9000, size=120), "h")
    power = [f"{n} bhp" if n > 55 else None for n in rng.integers(50, 99, 120)]
    pd.DataFrame({"note": notes, "when": when, "power": power, "y": y}).to_csv("t.csv", index=False)
    assert "t.csv" not in run("fit t.csv --label y --set n_estimators=2 -o m.npz").err
    assert "accuracy 1.0000" in run("predict m.npz t.csv").err
    lines = [" ".join(line.split()) for line in run("info m.npz").out.splitlines()]
    assert "'when' date days since 1970; hour; weekday" in lines
    assert "'power' mixed the number that starts each cell" in lines
    errors = pd.read_csv(io.StringIO(run("compare t.csv --label y --folds 2 --method knca").out))
    assert errors["error"][0] < 0.1


def test_an_id_is_copied_exactly_even_if_the_model_uses_it(run, tmp_path):
    (tmp_path / "t.csv").write_text("ref,y\n" + "".join(f"{i:05},{i // 5}\n" for i in range(10)))
    run("fit t.csv --label y --method knn -k 1 -o m.npz")
    assert run("predict m.npz t.csv --id ref").out.split()[-1] == "00009,1"
    assert "will hold CSV" in run("predict m.npz t.csv -o out.xlsx").err
