"""No row of data is lost, and every line that is skipped is named."""

import re
import warnings

import pytest

from knntools.io._formats import delimited

TRAIN = "name,grade,a,b,y\n" + "n,1,1,2,u\nn,total,3,4,v\nn,top,5,6,u\n" * 3


@pytest.fixture
def noticed(read):
    """The table, and its notices as one text."""

    def noticed(*args, **options):
        with warnings.catch_warnings(record=True, action="always") as caught:
            return read(*args, **options), " ".join(str(each.message) for each in caught)

    return noticed


@pytest.fixture
def columns(noticed):
    return noticed(TRAIN, "y", drop="name")[0].columns


@pytest.mark.parametrize("header", ["name,grade,a,b\n", ""])
@pytest.mark.parametrize("place", [0, 3, 6])
@pytest.mark.parametrize("row", ["Ann,,,", "Ann,,-,--", "Total,1,9,9", "Mean,1,?,2", "# 7,1,1,1"])
def test_a_row_that_fits_the_model_is_data(noticed, columns, header, place, row):
    rows = [f"n{i},1,{10 + i},2" for i in range(6)]
    rows.insert(place, row)
    table, notices = noticed(header + "\n".join(rows), columns=columns)
    assert [a for i, a in enumerate(table.X[:, 3]) if i != place] == list(range(10, 16))
    assert "skipped" not in notices


def test_a_total_that_fits_the_model_gets_a_notice(noticed, columns):
    table, notices = noticed("name,grade,a,b\nn,1,1,2\nTotal,,1,2\n", columns=columns)
    assert len(table.X) == 2
    assert "row 3 may be a total" in notices


def test_single_quotes_may_hold_the_delimiter(read):
    table = read("'x','y'\n1,'oak, red'\n'2', 'fir'\n3,rock 'n' roll\n", "y")
    assert table.X.tolist() == [[1], [2], [3]]
    assert table.y.tolist() == ["oak, red", "fir", "rock 'n' roll"]


def test_words_in_columns_of_categories_are_not_units(noticed):
    columns = noticed("doors,seats\n" + "2,2\nmore,many\n" * 4, text=[0, 1])[0].columns
    assert len(noticed("doors,seats\nmore,many\n2,2\n2,2\n2,2\n", columns=columns)[0].X) == 4


@pytest.mark.parametrize("known", [False, True])
def test_every_skipped_line_is_named(noticed, columns, known):
    lines = ["Survey", "", "name,grade,a,b", ",,cm,kg", "n,1,1,2", "# checked", "", "n,1,3,4"]
    lines += ["n,1,5,6"] * 9 + ["Source: us", ",,,"]
    table, notices = noticed("\n".join(lines), columns=columns if known else None)
    assert len(table.X) == 11
    assert re.findall(r"row (\d+)", notices) == ["1", "4", "6", "18", "19"]


def test_a_row_of_empty_cells_keeps_its_place_for_a_model_and_is_named(noticed, columns):
    content = "grade,a,b\n,,\n1,1,2\n,,\n\n1,5,2\n" + ",,\n" * 50
    table, notices = noticed(content, columns=columns)
    assert table.X[:, 3].tolist() == [3, 1, 3, 5]
    assert "empty in row 2, row 4." in notices
    assert "rows 12 to 56" in notices
    table, notices = noticed(content)
    assert len(table.X) == 2
    assert "row 4 (',,')" in notices


def test_a_header_that_the_model_cannot_confirm_is_named(noticed):
    columns = noticed("1,2\n3,4\n")[0].columns
    assert "row 1 ('p,q')" in noticed("p,q\n1,2\n", columns=columns)[1]


def test_rows_keep_their_numbers_in_a_long_file(noticed):
    rows = [f'1.5,"two{" long" * 60}\nlines",u'] * 4000 + ["# a comment", "2.5,x,v", "Source: us"]
    table, notices = noticed("\n".join(["a,note,y", *rows]), "y", drop="note")
    assert len(table.X) == 4001
    assert re.findall(r"row (\d+)", notices) == ["8002", "8004"]


@pytest.mark.parametrize("cell", ['"a,b,c,d\ne"', '"\n\n,,,\n"', '"say ""a,b""\n,c"', '5" nail'])
def test_quotes_and_line_breaks_at_every_cut(read, cell, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", 50)
    rows = [f"{i},u,{cell if i % 7 == 0 else 'plain'}\n" for i in range(300)]
    table = read("x,y,note\n" + "".join(rows), "y", drop="note")
    assert table.X.ravel().tolist() == list(range(300))


@pytest.mark.parametrize("cell", ['5" pipe', 'pipe 5 "', 'a "long" pipe'])
def test_a_quote_within_a_cell_keeps_the_quick_parser_and_short_chunks(read, cell, monkeypatch):
    sizes, parse = [], delimited._parse_quickly
    monkeypatch.setattr(delimited, "_CHUNK", 2000)
    monkeypatch.setattr(
        delimited, "_parse_quickly", lambda lines, *a: sizes.append(len(lines)) or parse(lines, *a)
    )
    monkeypatch.delattr(delimited, "_parse_slowly")
    assert read(f"x,y\n1,{cell}\n" + "2.5,nail\n" * 20_000, "y").y[0] == cell
    assert max(sizes) < 300


def test_quotes_that_join_whole_rows_are_reported(read, noticed):
    rows = "x,note,y\n1,a,u\n2,{},u\n3,a,v\n4,{},v\n5,a,u\n"
    with pytest.raises(ValueError, match="row 3: a quote is left open"):
        read(rows.format('"b', '"c'), "y")
    assert "quotes join row 3, row 4, row 5" in noticed(rows.format('"', '"'), "y")[1]


@pytest.mark.parametrize("above", ["", "A title\n"])
def test_a_header_that_is_one_name_short(noticed, above):
    content = above + "p;q;r\n" + "".join(f"{i % 2};{i};1;2\n" for i in range(8))
    table, _ = noticed(content, 0, header=True)
    assert (len(table.X), table.feature_names) == (8, ["p", "q", "r"])


@pytest.mark.parametrize("header", [True, None])
def test_a_header_whose_first_name_is_empty(noticed, header):
    table, _ = noticed("A title\n,mass\n" + "u,1.5\nv,2.5\n" * 4, 0, header=header)
    assert (len(table.X), table.feature_names) == (8, ["mass"])
