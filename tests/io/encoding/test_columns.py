"""Dates, decimal marks and names: what training settles, and what a model remembers of it."""

import json
from datetime import datetime, timedelta

import pytest
from numpy.testing import assert_allclose

from knntools.io._columns import Columns

pytestmark = pytest.mark.filterwarnings(r"ignore:.*t\.csv")  # the reader's notices

MOMENTS = [datetime(2023, 12, 2, 0, 30) + timedelta(days=4 * i, hours=2 * i) for i in range(10)]


def dates(*cells):
    return "when,x\n" + "".join(f'"{cell}",1\n' for cell in cells)


def days(moment):
    return (moment - datetime(1970, 1, 1)) / timedelta(days=1)


def stored(columns):
    return Columns.from_json(json.loads(json.dumps(columns.to_json())), columns.arrays)


@pytest.mark.parametrize(
    "date",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%A, %B %d, %Y"],
)
@pytest.mark.parametrize("time", ["", " %H:%M", "T%H:%M:%S.%fZ", " %I:%M:%S %p"])
def test_a_date_is_one_number_however_it_is_written(read, date, time):
    table = read(dates(*(moment.strftime(date + time) for moment in MOMENTS)))
    expected = [days(moment) if time else int(days(moment)) for moment in MOMENTS]
    assert table.feature_names == ["when", "x"]
    assert_allclose(table.X[:, 0], expected, rtol=1e-14)


def test_a_lone_column_of_timestamps_is_not_split_at_its_spaces(read):
    assert read("t\n1970-01-02 12:00\n1970-01-03 06:00\n", header=True).X.tolist() == [
        [1.5],
        [2.25],
    ]


def test_zones_and_gaps(read):
    cells = "1970-01-02 06:00+06:00", "1970/01/02 18:00 -0600", "", "1970-01-09"
    assert read(dates(*cells)).X[:, 0].tolist() == [1, 2, 2, 8]


@pytest.mark.parametrize("cells", [("01/02/1970", "01/01/1970"), ("01-02-70", "02-03-70")])
def test_an_order_that_the_column_cannot_settle_is_refused(read, cells):
    with pytest.raises(ValueError, match=r"row 2, column 'when'.*--day-first"):
        read(dates(*cells))
    assert read(dates(*cells), day_first=True).X[0, 0] == 31
    assert read(dates(cells[0]), day_first=False).X[0, 0] == 1


def test_the_order_is_remembered(read):
    columns = stored(read(dates("13/01/1970", "05/03/1970")).columns)
    assert read(dates("01/02/1970", "1970-01-02"), columns=columns).X[:, 0].tolist() == [31, 1]
    with pytest.warns(UserWarning, match="month first, unlike"):
        assert read(dates("01/02/1970", "01/13/1970"), columns=columns).X[0, 0] == 1
    with pytest.raises(ValueError, match="--day-first"):
        read(dates("01/02/1970"), columns=read(dates("1970-01-13")).columns)


@pytest.mark.parametrize("slip", ["31/02/2024", "soon"])
def test_a_bad_date_is_a_gap_with_a_notice(read, slip):
    with pytest.warns(UserWarning, match=f"row 4, column 'when': '{slip}' is not a date"):
        X = read(dates("13/01/1970", "15/01/1970", slip)).X
    assert X[:, 0].tolist() == [12, 14, 13]


def test_dates_in_two_orders_are_refused(read):
    with pytest.raises(ValueError, match="row 4, column 'when': '01/25/2024' is not a date with"):
        read(dates("13/01/2024", "14/01/2024", "01/25/2024"))


def test_what_is_not_a_date_stays_text(read):
    assert read(dates("1.2.10", "1.3.11")).columns.columns[0].kind == "mixed"
    assert len(read(dates("2024-01-01", "2024-01-02"), text="when").feature_names) == 3


def test_a_category_that_a_model_holds_in_quotes_is_matched(read):
    column = {"name": "when", "kind": "text", "fill": "'x'", "categories": ["'x'", "2024-01-01"]}
    columns = Columns.from_json({"columns": [column], "named": True}, {})
    assert read("when\n2024-01-01\n'x'\n", columns=columns).X.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("trained", "cell", "value"),
    [
        ("2,5", "1.234", 1234),
        ("2,5", "1,234", 1.234),
        ("2,5", "1.5", 1.5),
        ("1,000.5", "1,234", 1234),
    ],
)
@pytest.mark.parametrize("delimiter", ";\t")
def test_the_decimal_mark_of_training_settles_a_later_file(read, trained, cell, value, delimiter):
    columns = stored(read(f"a;b\n{trained};1\n{trained};2\n").columns)
    assert read(f"a{delimiter}b\n{cell}{delimiter}1\n", columns=columns).X[0, 0] == value


def test_a_point_between_commas_is_doubtful_after_decimal_commas(read):
    columns = read("a;b\n2,5;1\n").columns
    with pytest.raises(ValueError, match="--decimal"):
        read("a,b\n1.234,1\n", columns=columns)


@pytest.mark.parametrize("first", ["7", ""])
def test_the_first_mark_may_come_far_down(read, first):
    rows = "a;b\n" + f"{first};{10**60}\n" * 1500
    assert read(rows + "2,5;1\n").X[-1, 0] == 2.5
    for cell in ("2.500", "2,500"):
        with pytest.raises(ValueError, match=r"row 1502.*--decimal"):
            read(rows + f"{cell};1\n")


@pytest.mark.parametrize(
    ("trained", "given"),
    [("Sepal.Width", "sepal-width"), ("mass (g)", "mass_g"), ("CD8+", "cd8 +"), ("'a'", "a")],
)
def test_names_match_whatever_their_punctuation(read, trained, given):
    columns = read(f"{trained},z\n1,2\n").columns
    assert read(f"z,{given}\n2,1\n", columns=columns).X.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("trained", "given"),
    [("t+1", "t-1"), ("age<5", "age>5"), ("x1_1", "x11"), ("n%", "n"), ("Z", "q")],
)
def test_other_names_do_not_match(read, trained, given):
    columns = read(f"{trained},z\n1,2\n").columns
    with pytest.raises(ValueError, match="lacks the column"):
        read(f"z,{given}\n2,1\n", columns=columns)


def test_letter_case_counts_where_it_tells_columns_apart(read):
    table = read("r,R,age\n1,2,3\n")
    assert table.feature_names == ["r", "R", "age"]
    assert read("AGE,R,r\n3,2,1\n", columns=table.columns).X.tolist() == [[1, 2, 3]]
    with pytest.raises(ValueError, match="too alike"):
        read("AGE,Age,R,r\n3,4,2,1\n", columns=table.columns)
