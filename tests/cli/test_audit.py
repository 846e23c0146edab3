import base64
import gzip
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import blobs

pytestmark = pytest.mark.jit


@pytest.fixture
def table(run):
    X, y = blobs(60)
    table = pd.DataFrame(X).add_prefix("x").assign(kind=np.array(["=a", "b", "c"], object)[y])
    table.insert(0, "ref", [f"{i:03}" for i in range(60)])
    table.loc[[0, 2], "kind"] = None
    table.to_csv("train.csv", index=False)
    return table


def read(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def data_in(path):
    block = re.search(r'octet-stream">(.*?)<', Path(path).read_text(encoding="utf-8"))[1]
    return gzip.decompress(base64.b64decode(block))


def test_findings_are_a_summary_a_table_or_a_report(run, table):
    command = "audit train.csv --label kind --id ref"
    assert "look clean" in run(command).out
    assert run(f"{command} -o -").out.startswith("finding,row,id,")
    table.loc[3, "kind"], table.loc[10, "x2"] = "b", 5000
    table.loc[60] = ["060", *table.iloc[20, 1:]]
    table.to_csv("train.csv", index=False)
    found = read(run(f"{command} -o -").out).set_index("finding")
    assert found.loc["label", ["row", "id", "label", "suggested"]].tolist() == [
        "3",
        "003",
        "b",
        "'=a",
    ]
    assert found.loc["outlier", ["id", "column"]].tolist() == ["010", "x2"]
    assert json.loads(found.loc["repeat", "evidence"]) == ["020"]
    assert json.loads(run(f"{command} --json").out)["repeats"] == 1


@pytest.mark.parametrize(
    "command", ["audit train.csv -o", "embed train.csv --set max_iter=50 --plot"]
)
def test_a_page_has_the_ids_but_no_dropped_column(run, table, command):
    table.assign(secret="hush").to_csv("train.csv", index=False)
    run(f"{command} page.html --label kind --id ref --drop secret")
    assert b'"059"' in data_in("page.html")
    assert not re.search(b"hush|secret", data_in("page.html"))
    assert "have 4 numbers" in run(f"{command} page.html --label kind --id ref --shape 2x2", 2).err


def test_neighbours_are_numbered_as_in_the_training_file_or_named_by_its_id(run, table):
    table.iloc[[0, 7]].assign(ref=["new", "newer"], x0=50).to_csv("more.csv", index=False)
    for option, names, added in ("--drop", table.index, "61"), ("--id", table["ref"], "newer"):
        run(f"fit train.csv --label kind {option} ref --method knn -o model.npz")
        run("add model.npz more.csv -o bigger.npz")
        found = read(run("predict bigger.npz train.csv --neighbors 1").out)["neighbor1_row"]
        assert found[3:].tolist() == list(map(str, names[3:]))
        assert (
            read(run("predict bigger.npz more.csv --neighbors 1").out)["neighbor1_row"][1] == added
        )
