"""A pandas, polars or Arrow table is encoded as the same table in a CSV file is."""

import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import read_table
from knntools.io._formats.frames import column_names

from support import run_python

pytestmark = pytest.mark.filterwarnings(r"ignore:X|The table|queries|.*t\.csv")  # its notices

MAKERS = [pd.DataFrame, pl.DataFrame, pa.table]
each_library = pytest.mark.parametrize("make", MAKERS, ids=["pandas", "polars", "arrow"])
CELLS = {
    "id": [f"row {i}" for i in range(8)],
    "size": [1.5, None, 2.5, float("nan"), 4.0, 8.25, 1.0, 3.0],
    "count": [1, 2, None, 4, 5, 6, 7, 8],
    "price": [Decimal("1.25"), Decimal("2.50")] * 4,
    "written": ["1", "2.5", "NA", "4"] * 2,
    "colour": ["red", " blue", None, "red"] * 2,
    "ripe": [True, False, None, True] * 2,
    "day": [date(2024, 1, 30) + timedelta(i) for i in range(7)] + [None],
    "time": [datetime(2024, 3, 1) + timedelta(hours=7.5 * i) for i in range(8)],
    "y": [0, 1] * 4,
}


def encode_frame(frame, columns):
    table = read_table(frame, columns=columns)
    return table.X, table.columns


def frames():
    pandas, polars = pd.DataFrame(CELLS), pl.DataFrame(CELLS)
    zoned = pandas["time"].dt.as_unit("ns").dt.tz_localize("Asia/Kolkata")
    yield pandas
    yield pandas.convert_dtypes().astype({"colour": "category", "y": "category"}).assign(time=zoned)
    yield pandas.convert_dtypes(dtype_backend="pyarrow").set_axis(list("hgfedcba"))
    yield polars
    yield (
        typed := polars.with_columns(
            pl.col("colour").cast(pl.Categorical),
            pl.col("time").cast(pl.Datetime("ns")).dt.replace_time_zone("America/Lima"),
        )
    )
    yield pa.table(CELLS)
    yield pa.concat_tables([typed[:3].to_arrow(), typed[3:].to_arrow()])
    yield pa.record_batch(CELLS)


@pytest.mark.parametrize("frame", list(frames()))
def test_a_frame_is_read_as_its_csv_file_is(frame, tmp_path):
    path = tmp_path / "t.csv"
    if isinstance(frame, pd.DataFrame):
        frame.to_csv(path, index=False)
    else:
        pl.DataFrame(frame).write_csv(path)
    ours, saved = read_table(frame, "y"), read_table(path, "y")
    assert ours.X.shape == (8, 9)
    assert_array_equal(ours.X, saved.X)
    assert_array_equal(ours.y, saved.y)
    assert ours.columns == saved.columns
    assert_array_equal(encode_frame(frame, saved.columns)[0], saved.X)


@each_library
def test_columns_learned_from_one_library_serve_the_others(make):
    X, columns = encode_frame(make(CELLS), None)
    for other in MAKERS:
        assert_array_equal(encode_frame(other(dict(reversed(CELLS.items()))), columns)[0], X)
    with pytest.raises(ValueError, match=r"lacks the column.*'ripe'"):
        encode_frame(make({k: v for k, v in CELLS.items() if k != "ripe"}), columns)


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_a_moment_is_the_same_in_any_unit_and_zone(unit, zone):
    times = pd.to_datetime(["1970-01-02 12:00", "1970-01-05 00:00"], utc=True)
    frame = pd.DataFrame({"t": times.as_unit(unit).tz_convert(zone)})
    for table in frame, pl.from_pandas(frame), pa.table(frame):
        assert_allclose(encode_frame(table, None)[0], [[1.5], [4]])


@each_library
def test_no_row_is_dropped(make):
    columns = read_table(make({"a": [1.0, 3.0], "b": ["u", "u"], "y": [0, 1]}), "y").columns
    rows = make({"y": [None, None], "b": [None, "Total"], "a": [None, None], "more": [[1], [2]]})
    assert encode_frame(rows, columns)[0].tolist() == [[2, 1], [2, 0]]


@each_library
def test_a_numeric_frame_keeps_one_feature_for_each_column(make):
    frame = make({"a": [1, 2, 9], "b": [0.5, 0.25, 1.0], "c": [True, True, False]})
    columns = read_table(frame).columns
    later = make({"c": [None, False], "a": [None, 4], "b": [0.75, None]})
    assert encode_frame(later, columns)[0].tolist() == [[2, 0.75, 1], [4, 0.5, 0]]


def test_names():
    assert [column_names(make({"a": [1], "b": [2]})) for make in MAKERS] == [["a", "b"]] * 3
    numbered = pd.DataFrame([[1.0, "u"], [None, "u"]])
    assert column_names(numbered) == []
    assert column_names(np.ones((2, 2))) is column_names([[1]]) is column_names(numbered[0]) is None
    X, columns = encode_frame(numbered, None)
    assert (X.tolist(), columns.named) == ([[1, 1], [1, 1]], False)


@each_library
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[1.0], [np.inf]], "row 1, column 'odd': it must hold 1 finite"),
        ([1.0, np.inf], "row 1, column 'odd': inf"),
        ([], "is empty"),
    ],
)
def test_a_bad_column_is_named(make, cells, message):
    with pytest.raises(ValueError, match=message):
        encode_frame(make({"odd": cells}), None)


@pytest.mark.parametrize("repeats", [1, 5], ids=["few rows", "many rows"])
@pytest.mark.parametrize(
    ("frame", "names"),
    [
        (pd.DataFrame({"b": [True, False]}, dtype="bool[pyarrow]"), ["b"]),
        (pl.DataFrame({"b": [True, False]}), ["b"]),
        (pd.DataFrame({"n": [0.0, 2.0]}, dtype="Sparse[float]"), ["n"]),
        (pl.DataFrame({"n": [1, 2]}).cast(pl.Int128), ["n"]),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), ["a", "a (2)"]),
        (pa.table([[1, 2], [3, 4]], names=["a", "a"]), ["a", "a (2)"]),
    ],
)
def test_each_librarys_own_types_and_spellings(frame, names, repeats):
    rows = [0, 1] * repeats
    table = read_table(frame[rows] if isinstance(frame, pl.DataFrame) else frame.take(rows))
    assert table.feature_names == names


def test_a_nan_that_is_not_a_null_is_a_missing_label():
    table = pa.table({"x": range(3), "y": [1.5, float("nan"), None]})
    found = read_table(table.to_pandas(types_mapper=pd.ArrowDtype), "y")
    assert (found.y.tolist(), len(found.X_unlabeled)) == (["1.5"], 2)


@each_library
def test_one_row_is_encoded_as_it_is_among_many(make):
    frame = make({name: cells * 2 for name, cells in CELLS.items()})
    X, columns = encode_frame(frame, None)
    for row in range(8):
        assert_array_equal(encode_frame(frame[row : row + 1], columns)[0], X[[row]])


def test_mixed_types_are_read_as_they_would_be_written():
    frame = pd.DataFrame({"a": [1, "2.5", None, 4.0], "b": ["u", 1, "u", "v"]})
    X, columns = encode_frame(frame, None)
    assert X[:, 0].tolist() == [1, 2.5, 2.5, 4]
    assert columns.feature_names == ["a", "b=1", "b=u", "b=v"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_needs_no_other_library(library):
    blocked = {"pandas", "polars", "pyarrow"} - {library}
    code = f"""
import sys, datetime
sys.modules.update(dict.fromkeys({blocked}))
from knntools import read_table
assert {library!r} not in sys.modules
from {library} import DataFrame
cells = dict(a=[1, None], b=["u", "v"], c=[datetime.datetime(2024, 1, 1)] * 2)
assert read_table(DataFrame(cells)).X.shape == (2, 4)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_an_array_needs_none_of_the_readers_libraries():
    run_python("""
        import sys
        sys.modules.update(dict.fromkeys(["chardet", "narwhals", "tqdm"]))
        from knntools import KNNRegressor
        KNNRegressor(1).fit([[0], [1]], [0, 1])
    """)


@each_library
@pytest.mark.parametrize("repeats", [1, 5], ids=["few rows", "many rows"])
@pytest.mark.parametrize(
    ("cells", "rows"),
    [
        ([timedelta(hours=36), timedelta(minutes=-90), None], [[36], [-1.5], [17.25]]),
        ([time(6, 30), time(18), None], [[6.5], [18], [12.25]]),
        ([[1.0, 2], [3.0, 6], None], [[1, 2], [3, 6], [2, 4]]),
        ([["red", "big"], ["red"], ["red"]], [[0, 1], [1, 0], [1, 0]]),
        ([{"k": "u"}, {"k": "v"}, {"k": "v"}], [[1, 0], [0, 1], [0, 1]]),
        ([b"u", b"v", b"v"], [[1, 0], [0, 1], [0, 1]]),
        (["EU", "NA", "n/a"], [[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
    ],
    ids=["durations", "times", "vectors", "tags", "records", "bytes", "NA"],
)
def test_any_type_of_cell_is_kept(make, cells, rows, repeats):
    assert_allclose(read_table(make({"c": cells * repeats})).X, rows * repeats)


@pytest.mark.parametrize(
    "values", [[7, 500, 8], ["02134", "2134", "3+"], ["2024-01-01", "1", "NA"]]
)
def test_a_declared_category_is_one_whatever_it_holds(values):
    frame = pd.DataFrame({"c": pd.Categorical(values * 4)})
    typed = pl.DataFrame({"c": list(map(str, values * 4))}).cast(pl.Categorical)
    for table in frame, pa.table(frame), typed, pa.table(typed):
        assert read_table(table).feature_names == sorted(f"c={value}" for value in values)


@pytest.mark.parametrize("period", ["M", "Q", "W", "D", "h"])
def test_a_period_stands_for_its_start(period):
    periods = pd.period_range("2020-01-06", periods=9, freq=period)
    days = (periods.start_time - pd.Timestamp(0)) / pd.Timedelta(days=1)
    assert_allclose(read_table(pd.DataFrame({"p": periods})).X[:, 0], days)


@each_library
def test_float32_stays_float32_and_large_whole_numbers_are_read(make):
    assert read_table(make({"a": np.ones(9, "f4"), "b": np.ones(9, bool)})).X.dtype == np.float32
    assert read_table(make({"a": [2**60 + 1] * 9, "b": [0.5] * 9})).X[0, 0] == 2.0**60


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(ValueError, match="collect"):
        read_table(pl.LazyFrame({"a": [1]}))
