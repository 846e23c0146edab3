"""Parquet, Arrow, workbooks and JSON read as the same table in a CSV file does. And the limits."""

import gzip
import io
import json
import sys
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools.io._formats import source

from support import peak_bytes

FRAME = pd.DataFrame(
    {
        "size": [1.234, None, 2.5, 4.125] * 2,
        "count": [1, 2, 3, 9] * 2,
        "colour": ["red", "blue, dark", None, "red"] * 2,
        "ripe": [True, False] * 4,
        "picked": pd.date_range("2024-03-01", periods=8, freq="450min"),
        "y": ["é", "b"] * 4,
    }
)


def stream(file):
    with pa.ipc.new_stream(file, (table := pa.table(FRAME)).schema) as writer:
        writer.write(table)


WRITERS = {
    "Parquet": FRAME.to_parquet,
    "Parquet with an index": FRAME.set_axis([5, 1, 2, 9, 3, 4, 8, 7]).to_parquet,
    "Arrow": FRAME.to_feather,
    "Arrow stream": stream,
    "xlsx": lambda file: FRAME.to_excel(file, index=False),
    "xlsx, away from the corner": lambda f: FRAME.to_excel(f, index=False, startrow=3, startcol=2),
    "JSON Lines": lambda file: FRAME.to_json(file, orient="records", lines=True, date_format="iso"),
    **{
        f"JSON {how}": lambda file, how=how: FRAME.to_json(file, orient=how, date_format="iso")
        for how in ("records", "columns", "index", "split", "table")
    },
}


def written(kind):
    WRITERS[kind](file := io.BytesIO())
    return file.getvalue()


@pytest.mark.filterwarnings("ignore:.*left out '(index|__index_level_0__)'")
@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_each_format_reads_as_csv_does(read, kind, pack):
    expected, found = read(FRAME.to_csv(index=False), "y"), read(pack(written(kind)), "y")
    assert found.feature_names == expected.feature_names
    assert_allclose(found.X, expected.X, rtol=1e-12)
    assert_array_equal(found.y, expected.y)
    assert_allclose(read(written(kind), columns=expected.columns).X, expected.X, rtol=1e-12)


@pytest.mark.parametrize("kind", ["Parquet", "Arrow", "xlsx", "JSON Lines", "JSON records"])
def test_a_file_cut_short_is_refused(read, kind):
    with pytest.raises(ValueError, match=r"damaged|not valid JSON"):
        read(written(kind)[:-30])


@pytest.mark.parametrize(("kind", "module"), [("Arrow", "pyarrow"), ("xlsx", "python_calamine")])
def test_a_missing_library_is_named(read, kind, module, monkeypatch):
    content = written(kind)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=rf"needs {module}.*knntools\[files\]"):
        read(content)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_sheet_may_have_a_title_and_a_total(read):
    rows = [["Sales, 2024"], [], ["day", "sum"], [date(1970, 1, 2), 1.5], [date(1970, 1, 4), 2]]
    with pytest.warns(UserWarning, match=r"row 1 .*Sales.*row 6 .*Total"):
        assert read(workbook(a=[*rows, ["Total", 3.5]])).X.tolist() == [[1, 1.5], [3, 2]]


def test_variable_names_the_sheet(read):
    content = workbook(north=[["a", "b"], [1, 2]], south=[["a", "b"], [3, 4]])
    assert read(content, variable="South").X.tolist() == [[3, 4]]
    for variable in None, "east":
        with pytest.raises(ValueError, match=r"'north', 'south'.*--variable"):
            read(content, variable=variable)


def test_a_sheets_numbers_are_not_read_by_the_decimal_comma_of_training(read):
    columns = read("a;b\n2,5;1\n0,5;2\n").columns
    assert read(workbook(s=[["a", "b"], [1.234, 1]]), columns=columns).X[0, 0] == 1.234


def test_json_records_may_be_nested_and_uneven(read):
    records = [{"a": 1, "b": {"c": 5}}, {"b": {"c": 7}, "a": 2}, {"a": "more", "b": None}]
    with pytest.warns(UserWarning, match="stands among"):
        table = read(json.dumps({"count": 3, "results": records}))
    assert table.feature_names == ["a", "a=more", "b.c"]
    assert table.X.tolist() == [[1, 0, 5], [2, 0, 7], [1.5, 1, 6]]


ARFF = "@relation r\n@attribute x numeric\n@attribute c {}\n@data\n"


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [
        ('"yy/MM/dd"', "70/01/03"),
        ("yyyyMMdd", "19700103"),
        ('"MM-dd-yyyy"', "01-03-1970"),
        ("\"d MMM yyyy 'at' h a\"", "'3 Jan 1970 at 12 AM'"),
    ],
)
def test_arff_dates_follow_their_declared_format(read, pattern, cell):
    assert read(ARFF.format(f"date {pattern}") + f"1,{cell}\n2,?\n").X[0].tolist() == [1, 2]
    with pytest.raises(ValueError, match="row 5, column 'c': 'soon' is not a date like"):
        read(ARFF.format(f"date {pattern}") + "1,soon\n")


@pytest.mark.parametrize("row", ["1,NA% a note", "1\tNA", "1  'NA'"])
def test_arff_rows_as_weka_reads_them(read, row):
    assert read(ARFF.format("{NA,b}") + f"{row}\n2,b\n", "c").y.tolist() == ["NA", "b"]


def test_arff_weights_get_a_notice(read):
    with pytest.warns(UserWarning, match="weights of 2 row"):
        assert read(ARFF.format("{a,b}") + "1,a {5}\n2,b,{2}\n", "c").y.tolist() == ["a", "b"]


def test_a_line_past_the_limit_is_refused_before_it_is_held(read):
    def refused():
        with pytest.raises(ValueError, match="line of over 33,554,432 bytes"):
            read(content)

    content = gzip.compress(b"1," * 20_000_000, 1)
    assert peak_bytes(refused) < 10e6


@pytest.mark.parametrize("rows_before", [1, 30_000])
def test_a_cell_past_the_limit_is_refused_wherever_it_is(read, rows_before):
    with pytest.raises(ValueError, match=f"row {rows_before + 2}.*over 131,072 characters"):
        read("a,b\n" + "1,u\n" * rows_before + "2," + "x" * 140_000 + "\n", header=True)


def test_a_file_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(source, "_MOST_UNPACKED", 10**6)
    text = "a,b\n" + "1,2\n" * 10**6
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", text)
    for content in gzip.compress(text.encode()), file.getvalue():
        with pytest.raises(ValueError, match="unpacks to more than"):
            read(content)
    honest = "a,b\n" + "".join(
        f"{a},{b}\n" for a, b in np.random.default_rng(0).random((40_000, 2))
    )
    assert len(read(gzip.compress(honest.encode(), 1)).X) == 40_000


def test_one_long_label_takes_only_its_own_room(read):
    text = "x,y\n" + "1,a\n2,b\n" * 5000 + "3," + "z" * 10_000 + "\n"
    assert peak_bytes(lambda: read(text, "y")) < 20e6
    assert read(text, "y").y[-1] == "z" * 10_000


def test_a_sheet_of_notes_is_passed_over_if_the_label_shows_which_is_the_table(read):
    content = workbook(notes=[["From the survey"]], data=[["a", "y"], [1, "p"], [2, "q"]])
    assert read(content, "y").X.tolist() == [[1], [2]]


@pytest.mark.parametrize("start", ["// exported\n", "```json\n"])
def test_json_behind_a_comment_is_not_read_as_csv(read, start):
    with pytest.raises(ValueError, match="not valid JSON"):
        read(start + '{"a": 1, "b": 2}\n' * 3)


def test_milliseconds_in_json_are_dates_but_large_sums_are_not(read):
    numbers = [10**12 + 10**9 * i for i in range(6)]
    days = [86_400_000 * (20_000 + i) for i in range(6)]
    columns = read(json.dumps({"gdp": numbers, "created_at": numbers, "picked": days})).columns
    assert [column.kind for column in columns.columns] == ["number", "date", "date"]
