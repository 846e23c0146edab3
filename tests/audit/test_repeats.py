import itertools

import numpy as np
import pandas as pd
import pytest

from knntools import audit
from knntools._audit.slips import _is_one_edit

pytestmark = pytest.mark.jit


def orders(n=300):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "name": ["".join(rng.choice(list("abcdefghij"), 9)) for _ in range(n)],
            "town": rng.choice(["Leeds", "York", "Hull"], n),
            "price": rng.uniform(10, 500, n).round(2),
            "weight": [f"{w:.2f} kg" for w in rng.uniform(1, 9, n)],
            "mass": rng.normal(size=n),
        }
    )


def test_each_kind_of_slip_is_found_and_a_real_difference_is_not():
    X = orders()
    copies = X[:9].copy()
    copies.loc[1, "name"] = X["name"][1][1:]
    copies.loc[2, "name"] = X["name"][2].upper()
    copies.loc[3, "town"] += "e"
    copies.loc[4, "price"] = X["price"][4].round()
    copies.loc[5, "weight"] = f"{float(X['weight'][5][:-3]):.1f} kg"
    copies.loc[6, ["price", "mass"]] = X["price"][6].round(1), X["mass"][6].round(3)
    copies.loc[7, "price"] += 31
    copies.loc[8, "name"] = "something else"
    table = pd.concat([X, copies]).assign(id=[f"A{i}" for i in range(309)])
    with pytest.warns(UserWarning, match="left out 'id'"):
        found = audit(table).duplicate_of
    assert found.tolist() == [-1] * 300 + list(range(7)) + [-1, -1]


def test_honest_rows_that_look_like_slips_are_left_alone():
    """A full design has every pair that differs by a digit, a letter, a gap or a round number."""
    levels = ["FIFA 14", "FIFA 15", "FIFA 16"], ["PS2", "PS3", "PSP"], list("MF"), ["x", None]
    levels += ([9.5, 10, 10.5, 11], [2009, 2010, 2011])
    X = pd.DataFrame(itertools.product(*levels)).add_prefix("c")
    assert (audit(X).duplicate_of < 0).all()
    letters = np.random.default_rng(0).choice(list("ACGT"), (400, 20))
    assert (audit(pd.DataFrame(letters).add_prefix("c")).duplicate_of < 0).all()


def test_another_number_to_predict_makes_another_row_but_another_class_does_not():
    X = orders(60)[["price", "mass"]].iloc[[*range(60), 0]]
    amounts = X["price"] + np.arange(61) / 10
    assert audit(X, amounts, random_state=0).duplicate_of[60] == -1
    assert (
        audit(X, (X["price"] > 200) ^ (np.arange(61) == 60), random_state=0).duplicate_of[60] == 0
    )


def test_one_edit_is_what_a_list_of_all_edits_gives():
    words = ["".join(w) for n in range(5) for w in itertools.product("abc", repeat=n)]
    for a in words:
        cuts = [(a[:i], a[i:]) for i in range(len(a) + 1)]
        edits = {
            left + c + right[skip:] for left, right in cuts for c in ["", *"abc"] for skip in (0, 1)
        }
        edits |= {left + right[1::-1] + right[2:] for left, right in cuts}
        assert {b for b in words if b != a and _is_one_edit(a, b)} == edits & set(words) - {a}
