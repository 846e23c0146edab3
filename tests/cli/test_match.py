import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.jit


@pytest.fixture(autouse=True)
def files(run):
    """Left record i is right record 29 - i, for i from 5 on."""
    rng = np.random.default_rng(0)
    names = [
        " ".join("".join(rng.choice(list("abcdefghij"), 6)) for _ in range(3)) for _ in range(30)
    ]
    left = pd.DataFrame(
        {
            "sku": [f"{i:03}" for i in range(30)],
            "name": names,
            "price": rng.uniform(1, 900, 30).round(2),
        }
    )
    right = pd.DataFrame({"Price": left["price"], "title": left["name"].str[1:].str.upper()})
    right = right.assign(ref=[f"=r{i}" for i in range(30)])[:4:-1]
    left.to_csv("left.csv", index=False)
    right.to_csv("right.csv", index=False, sep=";", decimal=",")
    Path("pairs.csv").write_text("ours,theirs\n" + "".join(f"{i:03},=r{i}\n" for i in range(5, 15)))


COMMAND = "match left.csv right.csv --id sku=ref --on name=title"


def read(text):
    return pd.read_csv(io.StringIO(text), dtype={"left": str, "id": str})


def test_two_files_are_matched_with_pairs_without_them_and_by_a_saved_model(run):
    printed = [
        run(f"{COMMAND} {more}").out
        for more in ("--pairs pairs.csv --save m.npz", "--model m.npz", "")
    ]
    assert printed[0] == printed[1] != printed[2]
    for found in map(read, printed):
        assert found["left"].tolist() == [f"{i:03}" for i in range(30)]
        assert found["right"][5:].tolist() == [f"'=r{i}" for i in range(5, 30)]
        assert found["probability"][5:].min() > 0.9
        assert found["probability"][:5].max() < 0.3
    assert len(read(run(f"{COMMAND} -k 3").out)) == 90
    assert "match --model" in run("predict m.npz left.csv", 2).err


def test_columns_of_other_names_get_advice(run):
    assert "--on 'name=title'" in run("match left.csv right.csv --id sku=ref").err
    assert "no column in common" in run("match left.csv right.csv --id sku=ref --drop price", 2).err


def test_duplicates_in_one_file_share_a_group(run):
    table = pd.read_csv("left.csv", dtype=str)
    copies = table.iloc[[3, 3, 8]].assign(
        sku=list("abc"), name=lambda t: t["name"] + ["s", " x", "."]
    )
    pd.concat([table, copies]).to_csv("one.csv", index=False)
    assert read(run("match one.csv --id sku").out)["group"].tolist() == [*range(30), 3, 3, 8]
    Path("pairs.csv").write_text("003,a\n008,008\n")
    assert (
        "row 2: '008' is paired with itself"
        in run("match one.csv --id sku --pairs pairs.csv", 2).err
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a,b\n005,=r5\n006,=r99\n", "row 3: '=r99' is not an id in right.csv"),
        ("a,b\n", "has no pairs"),
        ("777,888\n005,=r5\n", "row 1: '777' is not an id in left.csv"),
        ("005,=r5,1\n006,=r6,0\n", "row 1: a pair has two cells"),
        ("005,=r5\n006,=r6\n007,=r7,x\n008,=r8\n", "row 3"),
        ("005,=r5\n006,=r6\n007\n008,=r8\n", "row 3"),
        ("005,=r5\n006,=r6\n007,=r7\n008\n", "row 4"),
    ],
)
def test_a_bad_pair_is_named_by_its_line(run, lines, message):
    Path("pairs.csv").write_text(lines)
    assert message in run(f"{COMMAND} --pairs pairs.csv", 2).err


def test_a_key_that_on_names_is_compared(run):
    Path("a.csv").write_text("id,town\n" + "".join(f"{i},York\n" for i in range(100, 130)))
    Path("b.csv").write_text("ref,town\n" + "".join(f"{i},York\n" for i in range(129, 99, -1)))
    assert read(run("match a.csv b.csv --on id=ref").out)["right"].tolist() == [*range(29, -1, -1)]


def test_an_id_must_name_one_record(run):
    pd.read_csv("left.csv").iloc[[0, 1, 2, 1]].to_csv("one.csv", index=False)
    assert "row 5, column 'sku': the id '1' comes twice" in run("match one.csv --id sku", 2).err
