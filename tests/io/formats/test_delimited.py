import gzip
import os
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from knntools import read_table
from knntools.io._formats import delimited

from support import needs_data

pytestmark = pytest.mark.filterwarnings(r"ignore:.*t\.csv")  # the reader's notices

NAMES = ["größe", "weight", "count", "kind"]
X = np.array([[1.5 + i, -0.25 * i, 1000 + 7 * i] for i in range(12)])
Y = ["café", "b", "c"] * 4
ROWS = [[f"{a}", f"{b}", f"{c:.0f}", label] for (a, b, c), label in zip(X, Y, strict=True)]


def joined(delimiter=",", rows=(NAMES, *ROWS), cell=str, end="\n"):
    return "".join(delimiter.join(map(cell, row)) + end for row in rows)


SAVED = {
    "clean": joined(),
    "semicolons": joined(";"),
    "tabs": joined("\t"),
    "doubled tabs": joined("\t").replace("2.5\t", "2.5\t\t"),
    "single quotes": joined(cell=lambda cell: f"'{cell}'"),
    "bars": joined("|"),
    "aligned": joined(" ", cell=lambda cell: cell.rjust(9)),
    "decimal commas": joined(";").replace(".", ","),
    "quoted decimal commas": joined(cell=lambda cell: f'"{cell}"').replace(".", ","),
    "thousands": joined(";").replace(";10", ";1,0"),
    "European thousands": joined(";").replace(".", ",").replace(";10", ";1.0"),
    "quotes": joined(cell=lambda cell: f'"{cell}"'),
    "spaces and quotes": joined(" , ", cell=lambda cell: f'"{cell}"'),
    "trailing commas": joined(end=",\n"),
    "blank rows": "\n" + joined(end="\n\n,,,\n"),
    "title": "Survey of 2020\nmade by us, for you\n\n" + joined(),
    "padded title": "Survey,,,\nDate:,2020-01-01,,\n,,,\n" + joined(),
    "units": joined(rows=[NAMES, ["cm", "kg", "-", ""], *ROWS]),
    "decomposed accents": joined().replace("é", "e\u0301", 2),
    "separator line": "sep=;\n" + joined(";"),
    "notes": joined() + "\nTotal,1,2,\nSource: a survey,,,\n",
    "savetxt": "# " + joined(" "),
    "row numbers": joined(rows=[["", *NAMES], *([str(i), *r] for i, r in enumerate(ROWS))]),
    "row numbers twice": joined(
        rows=[["", "Unnamed: 0", *NAMES], *([str(i), str(i % 5), *r] for i, r in enumerate(ROWS))]
    ),
    "windows": joined(end="\r\n").encode("cp1252"),
    "old mac": joined(end="\r"),
    "no last newline": joined()[:-1],
    "bom": joined().encode("utf-8-sig"),
    "utf-16": joined("\t").encode("utf-16"),
    "utf-16 without a mark": joined().encode("utf-16-be"),
    "gzip": gzip.compress(joined().encode()),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("label", [" KIND", None])
def test_text_as_people_save_it(read, form, label):
    table = read(SAVED[form], label)
    assert_array_equal(table.X[:, :3], X)
    if label:
        assert (table.y.tolist(), table.feature_names) == (Y, NAMES[:3])
    else:
        assert table.feature_names[3:] == ["kind=b", "kind=c", "kind=café"]


@pytest.mark.parametrize("title", ["", "A title\n"])
@pytest.mark.parametrize("end", ["\n", ",\n"])
@pytest.mark.parametrize("label", [3, -1, "-1"])
def test_no_header(read, title, end, label):
    table = read(title + joined(rows=ROWS, end=end), label)
    assert_array_equal(table.X, X)
    assert table.y.tolist() == Y


@pytest.mark.parametrize("form", ["clean", "decimal commas", "quotes", "aligned"])
def test_the_quick_parser_matches_the_slow_one_across_chunks(read, form, monkeypatch):
    header, body = SAVED[form].split("\n", 1)
    content = header + "\n" + body * 20
    for name in ("_SAMPLE", "_CHUNK"):
        monkeypatch.setattr(delimited, name, 300)
    with monkeypatch.context() as patch:
        patch.delattr(delimited, "_parse_slowly")
        quick = read(content, "kind")
    monkeypatch.setattr(delimited, "_parse_quickly", lambda *_: None)
    for table in (quick, read(content, "kind")):
        assert_array_equal(table.X, np.tile(X, (20, 1)))
        assert table.y.tolist() == Y * 20


@pytest.mark.parametrize("row", [2, 7, 13, 5000])  # the last is past the rows that show the layout
@pytest.mark.parametrize("slip", ["1.5.2", "l.5", "inf", "1_0", '"1,234"'])
def test_a_mistyped_number_is_named(read, row, slip):
    rows = [NAMES, *(ROWS * (1 if row < 14 else 420))]
    rows[row - 1] = ["1.5", slip, "3", "b"]
    where, is_refused = f"t.csv, row {row}, column 'weight'", slip in ("inf", '"1,234"')
    with pytest.raises(ValueError, match=where) if is_refused else pytest.warns(match=where):
        read(joined(rows=rows), "kind")


@pytest.mark.parametrize(
    ("content", "message", "settled"),
    [
        ("a;b\n1,234;x\n2,345;y\n", "--decimal", {"decimal": ","}),
        ("a;b\n1.234;x\n2.345;y\n", "--decimal", {"decimal": "."}),
        (joined(rows=[["0", "1", "2", "3"], *ROWS]), "--header", {"header": True}),
        (joined(rows=[["1", "2019", "2020", "kind"], *ROWS]), "--header", {"header": True}),
        (joined(rows=[["l.5", *ROWS[0][1:]], *ROWS]), "--header", {"header": True}),
        ("a,b,c\n" + joined(rows=ROWS), "3 cells and the rows below have 4", {"header": False}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, message, settled):
    with pytest.raises(ValueError, match=message):
        read(content, -1)
    assert len(read(content, -1, **settled).X) in (2, 4, 12)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("kind,b\n", "no rows"),
        (joined().replace("3.5,", "", 1), "row 4: it has 3 cell"),
        (joined().replace("3.5,", "3,5,", 1), "row 4: it has 5 cell"),
        (joined().replace(",b\n", ',"b\n', 1), "row 3: a quote is left open"),
        (joined().replace("kind", "sort"), "no column 'kind'. Its columns are 'größe'"),
        (b"PK\x03\x04[Content_Types].xml", "damaged workbook"),
        (b"\xd0\xcf\x11\xe0", "damaged workbook"),
        (b"PAR1\x15\x04", "damaged Parquet"),
        (bytes(range(1, 200)), "Export"),
        (joined().replace(",b\n", ",b\0\n", 1), "Row 3 has the control code"),
        ("<?xml ?>", "XML.*Export"),
        (gzip.compress(joined().encode())[:-9], "damaged gzip"),
        (b"kind,b\n\x81,1\n", "--encoding"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, "kind")


def test_a_rare_class_in_the_first_row_is_data_and_near_twins_get_a_notice(read):
    with pytest.warns(UserWarning, match="labels look alike.*'B', 'b'"):
        assert len(read(joined(rows=[[*ROWS[3][:3], "B"], *ROWS]), -1).y) == 13


def test_an_empty_last_column_gets_a_notice_since_it_moves_position_minus_one(read):
    with pytest.warns(UserWarning, match="ignored 1 empty column"):
        assert read(joined(rows=ROWS, end=",\n"), -1).y.tolist() == Y


def test_a_quoted_cell_may_hold_delimiters_and_lines(read):
    table = read(joined().replace(",b\n", ',"a, ""b""\nc"\n'), "kind")
    assert table.y.tolist()[:3] == ["café", 'a, "b"\nc', "c"]


MESSY = """id,size,colour,y
ann,1,red,a
bob,NA,blue,b
cy,3,red,a
di,?,,b
ed,8,Red ,
flo,8,red,01
"""


def test_gaps_categories_identifiers_and_unlabelled_rows(read):
    with pytest.warns(UserWarning, match="t.csv") as caught:
        table = read(MESSY, "y")
    assert table.feature_names == ["size", "colour=blue", "colour=red"]
    assert table.X.tolist() == [[1, 0, 1], [3, 1, 0], [3, 0, 1], [3, 0, 1], [8, 0, 1]]
    assert (table.y.tolist(), table.X_unlabeled.tolist()) == ([*"abab", "01"], [[8, 0, 1]])
    notices = " ".join(str(warning.message) for warning in caught)
    for counts in ("left out 'id'", "1 row(s) have no"):
        assert counts in notices
    assert len(caught) == 2


def test_a_test_file_is_read_as_the_training_file_was(read):
    columns = read(MESSY, "y").columns
    table = read("Colour;note;SIZE\ngreen;x;\n;y;2,5\nBLUE;z;4\n", columns=columns)
    assert (table.X.round(2).tolist(), table.y) == ([[3, 0, 0], [2.5, 0, 1], [4, 1, 0]], None)
    assert read("y,size,colour\n,1,red\nb,2,red\n", columns=columns).y.tolist() == ["", "b"]
    with pytest.raises(ValueError, match=r"lacks the column.*'colour'"):
        read("size,y\n1,a\n", columns=columns)
    with pytest.warns(UserWarning, match="row 2, column 'size': 'big'"):
        read("size,colour\nbig,red\n", columns=columns)


def test_without_names_columns_match_by_position(read):
    columns = read(joined(rows=ROWS), -1, drop=0).columns
    for keep in (slice(0, 4), slice(0, 3), slice(1, 3)):
        assert_array_equal(read(joined(rows=[r[keep] for r in ROWS]), None, columns).X, X[:, 1:])
    assert read(joined(rows=[r[1:] for r in ROWS]), -1, columns).y.tolist() == Y
    assert_array_equal(read(joined(rows=ROWS[:1]), None, columns).X, X[:1, 1:])
    with pytest.raises(ValueError, match="has 1 columns, but the model expects 2 or 3 or 4"):
        read("1\n2\n", None, columns)
    with pytest.warns(UserWarning, match="far outside"):
        read(joined(rows=[r[2:0:-1] for r in ROWS]), None, columns)


@needs_data
@pytest.mark.parametrize(
    ("name", "label", "shape", "n_classes"),
    [
        ("wild/penguins.csv", "species", (344, 10), 3),
        ("wild/winequality-red.csv", "quality", (1599, 11), 6),
        ("wild/seeds_dataset.txt", -1, (210, 7), 3),
        ("wild/breast-cancer-wisconsin.data", -1, (699, 10), 2),
        ("wild/heart_scale", 0, (270, 13), 2),
        ("uci/ionosphere.data", -1, (351, 34), 2),
        ("uci/wine.data", 0, (178, 13), 3),
        ("uci/iris.data", -1, (150, 4), 3),
        ("uci/balance-scale.data", 0, (625, 4), 3),
        ("uci/letter-recognition.data", 0, (20_000, 16), 26),
    ],
)
def test_published_files(name, label, shape, n_classes):
    with warnings.catch_warnings(action="ignore"):
        table = read_table(Path(os.environ["KNNTOOLS_DATA"], name), label)
    assert (table.X.shape, len(set(table.y))) == (shape, n_classes)
    assert np.isfinite(table.X).all()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("filler", ["tea", "thé"])
def test_an_accent_far_down_a_long_file(read, encoding, filler):
    content = "x,y\n" + f"1.{5:0100},{filler}\n" * 12_000 + "2.5,café\n"
    assert read(content.encode(encoding), "y").y[-2:].tolist() == [filler, "café"]


@pytest.mark.parametrize("name", ["PAR1", "BMI", "MZ", "ID3"])
def test_a_header_may_start_like_a_binary_format(read, name):
    assert read(f"{name},y\n1,a\n2,b\n", "y").feature_names == [name]


def test_a_named_encoding_is_used(read):
    assert read("x,y\n1,кот\n2,пёс\n".encode("cp1251"), "y", encoding="cp1251").y[0] == "кот"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("word", ["°C", "µg/m³", "€", "½±¼"])
def test_a_small_file_whose_only_odd_letters_are_symbols(read, encoding, word):
    assert read(f"x,unit\n1,{word}\n2,g\n".encode(encoding), "unit").y.tolist() == [word, "g"]


@pytest.mark.parametrize("header", ["price;name;town\n", ""])
def test_decimal_commas_in_the_first_column_are_no_delimiters(header, tmp_path):
    (path := tmp_path / "table.csv").write_text(header + "12,5;ann;York\n3,25;bob;Hull\n" * 9)
    assert read_table(path).X[:2, 0].tolist() == [12.5, 3.25]
