import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from knntools import audit, datasets, metrics

from support import blobs, hidden_classes

pytestmark = pytest.mark.jit


def test_flipped_labels_are_found_in_classes_that_only_training_finds():
    X, y = hidden_classes(400)
    given = np.array(["a", "b", "c"], object)[np.where(np.arange(400) < 12, (y + 1) % 3, y)]
    given[12:20] = None
    found = audit(X, given, random_state=0)
    assert len(set(found.suspects) ^ set(range(12))) <= 2
    assert np.mean(found.suggested[:20] == np.array(list("abc"))[y[:20]]) >= 0.9
    assert np.mean(y[found.label_evidence[:12]] == y[:12, None]) > 0.9
    assert not found.label_scores[12:20].any()
    assert metrics.knn_accuracy(found.embedding, y) > 0.9
    assert "suspect labels" in repr(found)


def test_a_wrong_number_is_found_but_a_noisy_region_is_not_accused():
    rng = np.random.default_rng(0)
    X = rng.random((600, 3))
    y = 100 * X[:, 0] + rng.normal(size=600) * np.where(X[:, 1] > 0.8, 12, 1)
    wrong = np.flatnonzero((X[:, 1] < 0.5) & (abs(X[:, 0] - 0.5) < 0.2))[:3]
    truth, y[wrong] = y[wrong], y[wrong] * [10, 0.1, -1]
    found = audit(X, y, random_state=0)
    assert set(found.suspects[:3]) == set(wrong)
    assert len(found.suspects) <= 5
    assert abs(found.suggested[wrong] - truth).max() < 6


@pytest.mark.parametrize("shape", [(60, 3), (2000, 2), (500, 30), (100, 300)])
def test_honest_data_look_clean(shape):
    X, y = blobs(*shape, apart=6)
    assert "look clean" in repr(audit(X, y, random_state=0))
    assert "look clean" in repr(audit(X))


def test_labels_that_nothing_predicts_are_not_passed_as_checked():
    X = blobs(150, apart=0)[0]
    found = audit(X, np.arange(150) % 12 == 0, random_state=0)
    assert "could not be checked" in repr(found)
    assert not len(found.suspects)


def test_the_label_among_the_columns_does_not_vouch_for_itself():
    X, y = blobs()
    y[4] = 0
    table = pd.DataFrame(X).add_prefix("x").assign(kind=np.array(list("abc"))[y])
    with pytest.warns(UserWarning, match="left out 'kind'"):
        assert audit(table, table["kind"], random_state=0).suspects.tolist() == [4]


def test_one_wrong_cell_is_named_in_a_spectrum_a_date_or_a_category():
    rng = np.random.default_rng(0)
    spectra = 3 + rng.random((200, 1)) + 0.01 * rng.normal(size=(200, 100))
    spectra[50, 10] /= 1000
    assert "Outliers: row 50 (column 10)" in repr(audit(spectra))
    X = people()[["height", "weight", "town"]]
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=500), "D")
    X.loc[7, "day"], X.loc[8, "town"] = pd.Timestamp("1970-01-01"), "Paris"
    assert "Outliers: row 7 (day), row 8 (town)" in repr(audit(X))


def test_neither_a_copy_nor_a_row_of_the_same_group_vouches_for_a_label():
    X, y = blobs(60)
    y[0] = 1
    groups, noise = np.arange(60).repeat(5), np.random.default_rng(0).normal(0, 0.01, (300, 5))
    for found in (
        audit(X[groups], y[groups], random_state=0),
        audit(X[groups] + noise, y[groups], groups=groups, random_state=0),
    ):
        assert set(np.argsort(-found.label_scores)[:5]) == set(range(5))
        assert (groups[found.label_evidence] != groups[:, None]).all()


def people(n=500):
    rng = np.random.default_rng(0)
    height = rng.normal(170, 10, n)
    return pd.DataFrame(
        {
            "height": height,
            "weight": height - 100 + rng.normal(0, 2, n),
            "income": rng.lognormal(10, 0.5, n),
            "bonus": rng.lognormal(7, 1, n) * (rng.random(n) < 0.2),
            "town": rng.choice(["Leeds", "York", "Hull"], n),
        }
    )


def test_a_cell_in_the_wrong_unit_is_named_and_its_evidence_ignores_it():
    X = people()
    X.loc[0, "income"] /= 1000
    X.loc[1, "height"] /= 2.54
    X.loc[2, ["height", "weight"]] = 150, 90  # each usual, but not together
    found = audit(X)
    assert {0, 1, 2} <= set(found.outliers)
    assert len(found.outliers) < 7
    assert "row 1 (height)" in repr(found)
    assert abs(X["weight"][found.neighbors[1]] - X["weight"][1]).max() < 8


def test_gaps_and_columns_that_move_together_make_no_outliers():
    X = people()[["height", "weight"]]
    X["inches"] = X["height"] / 2.54
    X.loc[np.argsort(X["height"])[-10:], "weight"] = np.nan
    assert not len(audit(X).outliers)


def test_images_find_their_noisy_copy_and_an_inverted_one():
    images = datasets.load("digits").X[:600].reshape(-1, 8, 8)
    noise = np.random.default_rng(0).normal(0, 0.1, (8, 8))
    found = audit(np.concatenate([images, [images[5] + noise, 16 - images[6]]]))
    assert found.duplicate_of[600] == 5
    assert (found.duplicate_of >= 0).sum() == 1
    assert found.outliers.tolist() == [601]


def test_any_form_of_one_table_gives_the_same_findings():
    X = people(100).drop(columns="town")
    X = pd.concat([X, X[3:4]], ignore_index=True)
    expected = audit(X)
    for form in X.to_numpy(), X.to_numpy().tolist(), pl.from_pandas(X), X * 2.0**-40:
        found = audit(form)
        assert_array_equal(found.duplicate_of, expected.duplicate_of)
        assert found.outlier_scores == pytest.approx(expected.outlier_scores, abs=1e-3)


def test_sparse_rows_are_audited():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    words = rng.integers(30, size=(200, 12)) + 30 * y[:, None]
    words[199], y[7] = words[1], 0
    X = sparse.csr_array((np.ones(2400), (np.arange(200).repeat(12), words.ravel())), (200, 900))
    found = audit(X, y, random_state=0)
    assert (found.suspects.tolist(), found.duplicate_of[199]) == ([7], 1)


def test_rows_that_are_all_equal_are_all_repeats():
    found = audit(np.ones((8, 3)))
    assert found.duplicate_of.tolist() == [-1] + [0] * 7
    assert not found.outlier_scores.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.eye(3),), "5 rows"),
        ((np.eye(9), [1, 2]), "each of the 9"),
        ((np.eye(9), [None] * 9), "have a label"),
        ((np.eye(9), ["a"] * 9), "one class"),
        ((np.full((9, 2), np.inf),), "row 0"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        audit(*arguments)
