import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import KNCA, KNNClassifier, KNNRegressor, load, plot

from support import CLASSIFIERS, REGRESSORS, blobs, each, fitted, peak_bytes, quick

X, y = blobs()
NEW = blobs(30, seed=1)[0]


def stored(model, tmp_path):
    """All the bytes of its file, unpacked, and of its pickle."""
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        return b"".join([pickle.dumps(model), *(file[name].tobytes() for name in file)])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("cls", [KNNClassifier, KNNRegressor])
def test_any_changes_give_the_model_of_the_rows_that_remain(cls, form, tmp_path):
    rng, rows = np.random.default_rng(0), blobs(300, columns=40)[0]
    rows *= rng.random(rows.shape) < 0.2
    labels, asked = rng.integers(40, size=300), form(rows[-9:])
    model, numbers, count = cls(3).fit(form(rows[:100]), labels[:100]), [*range(100)], 100
    for step in range(150):
        if rng.random() < 0.4:
            model.add(form(rows[[count]]), labels[[count]])
            numbers, count = [*numbers, count], count + 1
        else:
            model.remove(numbers.pop(rng.integers(len(numbers))))
        if cls is KNNClassifier:
            assert_array_equal(model.classes_, np.unique(labels[numbers]))
        if step % 60 == 0:
            model.save(tmp_path / "model.npz")
            model = load(tmp_path / "model.npz")
        if step % 29 == 0:
            fresh = cls(3).fit(form(rows[numbers]), labels[numbers])
            assert_allclose(model.predict(asked), fresh.predict(asked))
            assert_array_equal(
                model.kneighbors(asked)[1], np.take(numbers, fresh.kneighbors(asked)[1])
            )
            assert_array_equal(model.explain().indices, np.take(numbers, fresh.explain().indices))


@each(CLASSIFIERS + REGRESSORS)
def test_a_removed_row_is_in_no_answer_file_or_pickle(cls, tmp_path):
    secret = np.float32([[1.2345, -2.3456, 3.4567, 0.5678, 0.6789]]).astype(float)
    model = fitted(cls).add(secret, [1])
    traces = [secret.tobytes(), model._codes[90].tobytes(), model._codes[7].tobytes()]
    assert all(trace in stored(model, tmp_path) for trace in traces)
    twin, (distances, before) = copy.copy(model), model.kneighbors(NEW, 91)

    model.remove([7, 90])
    assert not any(trace in stored(model, tmp_path) for trace in traces)
    stays = ~np.isin(before, [7, 90])
    for each_model in model, load(tmp_path / "model.npz"):
        assert_array_equal(each_model.kneighbors(NEW, 89)[1].ravel(), before[stays])
        assert_allclose(each_model.kneighbors(NEW, 89)[0].ravel(), distances[stays], atol=1e-6)
        why = each_model.explain(X[7:9], 89)
        assert 7 not in why.indices
        assert_array_equal(why.targets, y[why.indices])
    assert_array_equal(twin.kneighbors(NEW, 91)[1], before)
    assert model.add(secret, [1]).kneighbors(secret, 1)[1] == 91
    assert model.explain().columns.shape == (90, 5)


@each(CLASSIFIERS + REGRESSORS)
def test_every_training_row_can_be_replaced(cls, tmp_path):
    model, test = fitted(cls).add(*blobs(seed=2)).remove(range(90)), blobs(seed=3)
    model.save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").score(*test) > fitted(cls).score(*test) - 0.05
    assert not model._are_new.any()


@each(CLASSIFIERS)
def test_a_class_goes_with_its_last_row(cls):
    model = fitted(cls).set_params(class_weight={0: 2}).remove(np.flatnonzero(y == 0))
    assert (model.classes_.tolist(), model.predict_proba(NEW).shape) == ([1, 2], (30, 2))
    assert model.score(X[y > 0], y[y > 0]) > 0.9
    assert model.predict_set(NEW).shape == (30, 2)
    model.add(X[:1] + 50, [5]).remove(np.flatnonzero(y))
    model.n_neighbors = 1
    assert model.predict(NEW).tolist() == [5] * 30


@pytest.mark.parametrize("cls", [KNNClassifier, KNCA])
def test_a_frame_keeps_no_range_category_or_class_of_removed_rows(cls, tmp_path):
    table = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(ward=["north", "south"] * 45)
    table.loc[4, ["a", "ward"]] = 9.87654321, "leprosy"
    later = table[:1].assign(ward="asylum")
    model = quick(cls).fit(table, y.astype(str))
    with pytest.warns(UserWarning, match="asylum"):
        model.predict(later)
    model.add(later, ["Zebedee"])
    traces = [b"9.87654321", b"leprosy", b"asylum", "Zebedee".encode("utf-32-le")]
    found = stored(model, tmp_path).replace(b"\0", b"")
    assert all(trace.replace(b"\0", b"") in found for trace in traces)
    found = stored(model.remove([4, 90]), tmp_path).replace(b"\0", b"")
    assert not any(trace.replace(b"\0", b"") in found for trace in traces)
    assert b"north" in found
    assert load(tmp_path / "model.npz").score(table[5:], y[5:].astype(str)) > 0.8


def test_an_added_category_still_counts_after_another_added_row_goes(tmp_path):
    table = pd.DataFrame({"x": X[:, 0] / 9, "c": ["u", "v"] * 45})
    new = table[:21].assign(c=["new"] * 10 + ["newer"] * 10 + ["u"])
    KNNClassifier().fit(table, table["c"]).add(new, new["c"]).remove(110).save(tmp_path / "m.npz")
    model = load(tmp_path / "m.npz")
    assert not {"new", "newer"} & set(model.columns_.features[1].added)
    assert model.score(new, new["c"]) == model.add(new, new["c"]).score(new, new["c"]) == 1
    assert len(model.columns_.features[1].added) == 2


def test_groups_and_weights_stay_with_their_rows():
    weights, groups, kept = np.arange(90) % 4, np.arange(90) // 3, np.arange(20, 90)
    model = KNNRegressor().fit(X, X[:, 0], weights, groups=groups).remove(range(20))
    fresh = KNNRegressor().fit(X[kept], X[kept, 0], weights[kept], groups=groups[kept])
    assert_allclose(model.predict_quantiles(NEW, 0.9), fresh.predict_quantiles(NEW, 0.9))


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([1, 90], "no row 90.*0 to 89"),
        ([1, -1], "no row -1"),
        ([1, 3], "Row 3 has already"),
        ([1, 4], "Row 4 has already"),
        ([1.0], "row numbers"),
        (y == 0, "flatnonzero"),
        ([0, 1, 2, *range(5, 90)], "every row"),
    ],
)
def test_after_an_error_no_row_is_removed(indices, message):
    model = pickle.loads(pickle.dumps(fitted(KNNClassifier).remove(3))).remove(4)
    with pytest.raises(ValueError, match=message):
        model.remove(indices)
    assert len(model.predict()) == 88


def test_a_removal_does_not_move_the_other_rows():
    model = KNNClassifier().fit(*blobs(20_000, columns=20)).remove(0)
    assert peak_bytes(lambda: model.remove(1)) < 20_000
    assert len(model.fit(X, y).predict()) == 90


def test_threads_that_add_remove_and_predict_lose_nothing():
    model = fitted(KNNClassifier)

    def work(row):
        model.add(X[[row]] + 100, y[[row]]).remove(row)
        assert row not in model.kneighbors(X[[row]])[1]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(60)))
    assert sorted(model.kneighbors(X[:1], 90)[1][0]) == [*range(60, 150)]


def test_plots_take_the_whole_training_table():
    rows = X[:, :4]
    model = KNNClassifier().fit(rows, y).remove([0, 1])
    ax = plot.explanation(model, rows[8], X=rows, ax=Figure().subplots())
    assert "row 8: 2" in [label.get_text() for label in ax.get_yticklabels()]
    ax = plot.neighbors(model, rows, rows[8], ax=Figure().subplots())
    assert ax.get_xticklabels()[1].get_text() == "2\nat 0"
