"""Whatever the input, every estimator gives the right answer or a clear error."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import DNetKNN, KNNClassifier, KNNRegressor, TabularKNNClassifier, metrics

import support
from support import (
    assert_learned,
    blobs,
    brief,
    each,
    fitted,
    hidden_classes,
    may_not_learn,
    output,
    quick,
    untrained,
)

# The improved recipe shares a class with the paper's, but little of its training.
ESTIMATORS, CLASSIFIERS, LEARNERS, SUPERVISED_LEARNERS = (
    [*getattr(support, name), DNetKNN.improved]
    for name in ("ESTIMATORS", "CLASSIFIERS", "LEARNERS", "SUPERVISED_LEARNERS")
)


def but_tabular(classes):
    """It has no `scale`, `n_neighbors` or `decision`, and accepts more. See test_tabular.py."""
    return each([cls for cls in classes if cls is not TabularKNNClassifier])


UNITS = {
    "large": lambda X: X * 1e6,
    "small and positive": lambda X: (X + 20) * 1e-6,
    "shifted": lambda X: X + 1e8,
    "pixels": lambda X: np.clip(X * 12 + 128, 0, 255).astype(np.uint8),
}


def assert_copes(cls, change):
    """With changed rows, a fit to one half finds the classes in the other."""
    supervised = cls in SUPERVISED_LEARNERS
    # Without labels, only plain classes can be found. There, learning nothing gives a warning.
    X, y = hidden_classes(480) if supervised else blobs(240)
    train, test = zip(np.split(change(X), 2), np.split(y, 2), strict=True)
    model = quick(cls).fit(*train)
    if supervised:
        assert_learned(model, train, test)
    elif cls is KNNClassifier:
        assert model.score(*test) > 0.95
    else:
        voter = KNNClassifier().fit(model.transform(train[0]), train[1])
        assert voter.score(model.transform(test[0]), test[1]) > 0.95


@each(ESTIMATORS)
@pytest.mark.parametrize("units", UNITS)
@pytest.mark.jit
def test_units_and_offsets_do_not_matter(cls, units):
    assert_copes(cls, UNITS[units])


@each(SUPERVISED_LEARNERS)
@pytest.mark.jit
def test_columns_in_different_units(cls):
    assert_copes(cls, lambda X: X * [1e-4, 1, 1e4, 0.01, 100])


@but_tabular(SUPERVISED_LEARNERS)
@pytest.mark.jit
def test_automatic_scaling_does_not_magnify_quiet_columns(cls):
    X, y = blobs(columns=2, apart=1.5)
    quiet = 1e-3 * np.random.default_rng(1).normal(size=(len(X), 30))
    assert quick(cls).fit(np.hstack([X, quiet]), y).scale_ == "global"


def read_only(X, _):
    X = X.copy()
    X.flags.writeable = False
    return X


def memory_mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


CONTAINERS = {
    "list": lambda X, _: X.tolist(),
    "frame": lambda X, _: pd.DataFrame(X, columns=list("abcde")),
    "nullable frame": lambda X, _: pd.DataFrame(X).astype("Float64"),
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: X.repeat(2, axis=1)[:, ::2],
    "big-endian": lambda X, _: X.astype(">f8"),
    "long double": lambda X, _: X.astype(np.longdouble),
    "sparse": lambda X, _: sparse.csr_array(X),
    "read-only": read_only,
    "memory-mapped": memory_mapped,
}


@each([*ESTIMATORS, *support.REGRESSORS])
@may_not_learn
@pytest.mark.jit
def test_containers_do_not_matter(cls, tmp_path):
    X, y = blobs()
    expected = output(brief(cls).fit(X, y), X)
    for name, wrap in CONTAINERS.items():
        given = wrap(X, tmp_path)
        assert_allclose(output(brief(cls).fit(given, y), given), expected, err_msg=name)


@each(ESTIMATORS)
@pytest.mark.parametrize(("dtype", "n"), [(np.float32, 2100), (np.float64, 90)])
@may_not_learn
@pytest.mark.jit
def test_the_callers_arrays_are_never_written_and_batches_do_not_matter(cls, dtype, n):
    X, y = blobs(n)
    X = ((X - X.min()) / np.ptp(X)).astype(dtype)  # needs no scaling, so tempts a shortcut
    X_before, y_before = X.copy(), y.copy()
    model = brief(cls).fit(X, y)
    alone = np.vstack([output(model, X[[row]]) for row in (0, n - 1)])
    assert_allclose(output(model, X)[[0, -1]], alone, atol=1e4 * np.finfo(dtype).eps)
    assert_array_equal(X, X_before)
    assert_array_equal(y, y_before)
    assert cls is KNNClassifier or model.transform(X).dtype == dtype


@each(CLASSIFIERS)
@may_not_learn
@pytest.mark.jit
def test_renaming_classes_never_changes_a_prediction(cls):
    (X, y), (queries, _) = blobs(apart=0.7), blobs(seed=1, apart=0.7)
    k = {} if cls is TabularKNNClassifier else {"n_neighbors": 4}  # so that votes can tie
    plain = brief(cls, **k).fit(X, y).predict(queries)
    for names in map(np.array, [["z", "m", "a"], [7, -1, 0], [2.0, 0.0, 1.0]]):
        renamed = brief(cls, **k).fit(X, names[y])
        assert_array_equal(renamed.predict(queries), names[plain])
        assert_array_equal(renamed.classes_, np.sort(names))


@each([KNNClassifier, TabularKNNClassifier])
@pytest.mark.parametrize("wrap", [list, pd.Series, pd.Categorical])
@pytest.mark.parametrize("names", [("no", "yes"), (False, True)])
@pytest.mark.jit
def test_containers_of_labels(cls, wrap, names):
    X, y = blobs(classes=2)
    labels = [names[label] for label in y]
    assert quick(cls).fit(X, wrap(labels)).predict(X).tolist() == labels


@but_tabular(ESTIMATORS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.jit
def test_values_that_are_not_finite_are_located(cls, value):
    X, y = blobs()
    model = fitted(cls)
    X[7, 2] = value
    with pytest.raises(ValueError, match=r"(NaN|inf) at row 7, column 2"):
        output(model, X)
    with pytest.raises(ValueError, match=r"row 7, column 2"):
        model.fit(X, y)
    if np.isinf(value):  # in a frame, NaN is a gap to be filled
        with pytest.raises(ValueError, match="row 7, column 'c'"):
            model.fit(pd.DataFrame(X, columns=list("abcde")), y)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, "two"]], "'two' at row 0, column 1"),
        ([[1, None]], "at row 0, column 1"),
        (np.ma.masked_equal([[1, 2]], 2), "masked"),
        (np.zeros((1, 1), "M8[D]"), "must hold numbers"),
    ],
)
def test_cells_that_are_not_numbers_are_located(X, message):
    with pytest.raises(ValueError, match=message):
        KNNClassifier(1).fit(X, [0])


@each([*ESTIMATORS, *support.REGRESSORS])
@may_not_learn
@pytest.mark.jit
def test_other_columns_are_refused(cls):
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = brief(cls).fit(frame, y)
    with pytest.raises(ValueError, match=r"has 4 features.*expecting 5"):
        output(model, X[:, :4])
    with pytest.raises(ValueError, match="unseen at fit time:\n- z"):
        output(model, frame.rename(columns={"b": "z"}))
    with pytest.raises(ValueError, match="same order"):
        output(model, frame[list("bacde")])


@each(CLASSIFIERS)
@pytest.mark.parametrize(
    ("last", "message"),
    [(0.5, "continuous.*row 89"), (np.nan, "missing.*row 89"), (None, "missing"), ("a", "mixes")],
)
def test_bad_labels_are_located(cls, last, message):
    X, y = blobs()
    with pytest.raises(ValueError, match=message):
        quick(cls).fit(X, [*y[:-1].tolist(), last])


HIDDEN_GAPS = {
    "masked": lambda y: np.ma.masked_equal(y, 9),
    "masked column": lambda y: np.ma.masked_equal(y, 9)[:, None],
    "dictionary": lambda y: pa.chunked_array([pa.array(y, mask=y == 9).dictionary_encode()]),
    "dictionary in a table": lambda y: pa.table([HIDDEN_GAPS["dictionary"](y)], ["y"]),
}


@each([KNNClassifier, KNNRegressor])
@pytest.mark.parametrize("kind", HIDDEN_GAPS)
@pytest.mark.filterwarnings("ignore:A column-vector")
def test_a_masked_or_null_label_is_never_taken_for_a_real_one(cls, kind):
    X, y, wrap = np.arange(4.0)[:, None], np.array([1, 2, 1, 2]), HIDDEN_GAPS[kind]
    model, gappy = cls(1).fit(X, wrap(y)), wrap(np.array([1, 2, 9, 2]))
    assert_array_equal(model.predict(X), y)
    for method in model.fit, model.add, model.score, metrics.knn_accuracy:
        with pytest.raises(ValueError, match=r"y has a missing value.* row 2"):
            method(X, gappy)
    with pytest.raises(ValueError, match=r"sample_weight has a missing value.* row 2"):
        model.fit(X, y, gappy)


@each(SUPERVISED_LEARNERS)
def test_labels_with_nothing_to_learn_from_are_refused(cls):
    X, y = blobs()
    with pytest.raises(ValueError, match="only one class"):
        quick(cls).fit(X, 0 * y)
    with pytest.raises(ValueError, match="Every class has one row"):
        quick(cls).fit(X, np.arange(len(X)))


@but_tabular(SUPERVISED_LEARNERS)
@pytest.mark.jit
def test_small_classes_get_one_warning(cls):
    X, y = hidden_classes(240)
    y[:3] = 7, 7, 8
    X[:2], X[2] = X[:2] / 10 + 1, -1  # to either side of the other classes
    with pytest.warns(UserWarning, match=r"2 of the 5 classes \(7, 8\)") as warnings:
        model = quick(cls).fit(X, y)
    assert len(warnings) == 1
    assert warnings[0].filename == __file__
    test = hidden_classes(seed=1)
    assert model.score(*test) > 0.9
    assert model.set_params(decision="energy").score(*test) > 0.9
    with pytest.warns(UserWarning, match="2 of the 5 classes"):
        assert untrained(quick(cls)).fit(X, y).score(*test) < 0.7


ODD_DATA = {
    "constant columns": lambda X: np.hstack([X, np.full((len(X), 2), 0.1), 0 * X]),
    "duplicates": lambda X: X[np.arange(len(X)) // 6 * 6 + np.arange(len(X)) % 3],
}


@each(ESTIMATORS)
@pytest.mark.parametrize("kind", ODD_DATA)
@pytest.mark.jit
def test_odd_data_are_learned(cls, kind):
    assert_copes(cls, ODD_DATA[kind])


@each(ESTIMATORS)
@pytest.mark.parametrize(("distinct", "columns"), [(6, 5), (120, 200)])
@pytest.mark.jit
def test_few_distinct_rows_or_many_columns_do_not_spoil_plain_classes(cls, distinct, columns):
    X, y = (part[np.arange(120) % distinct] for part in blobs(120, columns))
    said = output(quick(cls).fit(X[:60], y[:60]), X)
    assert KNNClassifier().fit(said[:60], y[:60]).score(said[60:], y[60:]) > 0.95


@but_tabular(LEARNERS)
@pytest.mark.jit
def test_equal_rows_give_a_warning_and_finite_output(cls):
    X, y = blobs()
    with pytest.warns(UserWarning, match="learned nothing"):
        model = quick(cls).fit(np.tile([0, 3.3], (len(X), 1)), y)
    assert np.isfinite(output(model, X[:, :2])).all()


@each(ESTIMATORS)
@may_not_learn
@pytest.mark.jit
def test_one_column(cls):
    X, y = blobs(columns=1)
    assert np.isfinite(output(quick(cls).fit(X, y), X)).all()


@each([*ESTIMATORS, *support.REGRESSORS])
@pytest.mark.jit
def test_any_finite_query_gets_a_finite_answer_and_a_low_score(cls):
    X, y = blobs()
    model = quick(cls).fit(X / 1000, y)
    for far in np.full((1, 5), 3e38, np.float32), np.array([[0, 0, -1e140, 0, 0]]):
        assert np.isfinite(output(model, far)).all()
        if hasattr(model, "score_samples"):
            assert model.score_samples(far)[0] < 100 * model.score_samples(X / 1000).min()


def test_a_sparse_matrix_too_large_to_make_dense_is_refused():
    with pytest.raises(MemoryError, match=r"GB.*fewer columns"):
        quick(support.LMNN).fit(sparse.csr_array((10**6, 10**8)), np.arange(10**6) % 2)
