"""What each kind of column becomes: times, amounts, numbers among words, and identifiers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import KNNRegressor, read_table


def column(cells, name="c"):
    return f"{name},n\n" + "".join(f'"{cell}",{i % 7}.5\n' for i, cell in enumerate(cells))


def days(dates):
    return ((pd.DatetimeIndex(dates) - pd.Timestamp(0)) / pd.Timedelta(days=1)).tolist()


RUN = pd.date_range("2023-11-20", periods=120)
SHUFFLED = pd.Timestamp("2019-01-01") + pd.to_timedelta(
    np.random.default_rng(0).integers(1500, size=150), "D"
)


@pytest.mark.parametrize("form", ["%y/%m/%d", "%y-%m-%d", "%d-%m-%y", "%m-%d-%y", "%d/%m/%y"])
@pytest.mark.parametrize("dates", [RUN, SHUFFLED], ids=["in order", "shuffled"])
def test_the_column_settles_where_a_short_year_is(read, form, dates):
    table = read(column(dates.strftime(form)))
    assert table.X[:, 0].tolist() == days(dates)
    later = pd.DatetimeIndex(["2024-02-03"])
    assert read(column(later.strftime(form)), columns=table.columns).X[0, 0] == days(later)[0]


def test_the_ends_of_months_are_not_taken_for_years(read):
    dates = pd.date_range("2005-01-01", periods=200, freq="ME")
    assert read(column(dates.strftime("%d/%m/%y"))).X[:, 0].tolist() == days(dates)


def test_one_day_of_many_years_or_many_days_of_one_month_is_a_doubt(read):
    with pytest.raises(ValueError, match="day or the year first"):
        read(column(f"15/06/{i:02}" for i in range(1, 25)))


@pytest.mark.parametrize(
    "cells",
    [
        ("2021-01", "2021-04"),
        ("2021/01", "2021/04"),
        ("1/2021", "04/2021"),
        ("Jan 2021", "April 2021"),
        ("2021M01", "2021M04"),
        ("Jan-21", "Apr-21"),
        ("2021Q1", "2021-Q2"),
        ("Q1 2021", "Q2 2021"),
    ],
)
def test_a_period_is_its_first_day(read, cells):
    assert read(column(cells)).X[:, 0].tolist() == days(["2021-01-01", "2021-04-01"])


@pytest.mark.parametrize(
    "cell",
    [
        "1970-01-02 06:00:00 EST",
        "1970/01/02 07:00:00 AM GMT+1",
        "19700102T060000Z",
        "Fri Jan  2 06:00:00 1970",
        "Fri Jan 02 08:00:00 +0200 1970",
        "02/Jan/1970:06:00:00 +0000",
        "January 2, 1970 at 6:00 AM",
    ],
)
def test_timestamps_as_logs_and_forms_write_them(read, cell):
    assert read(column([cell])).X[0, 0] == 1.25


def test_seasons_are_no_months(read):
    table = read(column(f"{year}-{(year + 1) % 100:02}" for year in range(2002, 2020)))
    assert table.X[:, 0].tolist() == list(range(2002, 2020))


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (("08:30", "23:15:36", "0:00"), (8.5, 23.26, 0)),
        (("12:30 AM", "1 pm", "12:00 p.m."), (0.5, 13, 12)),
        (("59:24", "1:03:00", "30:00"), (0.99, 1.05, 0.5)),
        (("1h 30m", "45 min", "2 days 3 hours"), (1.5, 0.75, 51)),
        (("PT1H30M", "P1DT2H", "PT36S"), (1.5, 26, 0.01)),
        (("1 days 02:00:00", "-1 days +23:30:00", "1 day, 0:30:00"), (26, -0.5, 24.5)),
    ],
)
def test_times_and_durations_are_hours(read, cells, hours):
    assert_allclose(read(column(cells)).X[:, 0], hours)


def test_metres_are_no_minutes(read):
    assert read(column(["5 m", "7 m"])).X[:, 0].tolist() == [5, 7]


@pytest.mark.parametrize(
    ("cell", "amount"),
    [
        *[(f"{sign}7.50", 7.5) for sign in ("₹", "₩", "₺", "₽", "฿", "R$ ", "USD ", "Rs. ")],
        *[(cell, -3.25) for cell in ("(3.25)", "($3.25)", "$(3.25)", "$-3.25", "-$3.25", "3.25-")],
        ("7.50 zł", 7.5),
        ("\uff17\uff0e\uff15", 7.5),
        ("₹12,34,567.00", 1234567),
    ],
)
def test_amounts(read, cell, amount):
    table = read(column(["1,200.00", "8,000.00", cell]))
    assert (table.feature_names, table.X[2, 0]) == (["c", "n"], amount)


@pytest.mark.parametrize(
    ("cells", "names", "rows"),
    [
        (["1", "3", "more"], ["c", "c=more"], [[1, 0], [3, 0], [2, 1]]),
        (["74 bhp", "1,200.5BHP"], ["c"], [[74], [1200.5]]),
        (["1,5 kg", "2,25 kg"], ["c"], [[1.5], [2.25]]),
        (
            ["<0.1", "-4", "-2 (est.)"],
            ["c", "c=#(est.)", "c=<#"],
            [[0.1, 0, 1], [-4, 0, 0], [-2, 1, 0]],
        ),
        (
            ["16-18", "9", "2-4"],
            ["c", "c (second number)", "c=#-#"],
            [[16, 18, 1], [9, 11, 0], [2, 4, 1]],
        ),
        (["pH 7.4", "pH 6.25"], ["c"], [[7.4], [6.25]]),
        (["From $12", "From $7"], ["c"], [[12], [7]]),
        (["(51.9, -8.5)", "(-3.5, 2.5)"], ["c", "c (second number)"], [[51.9, -8.5], [-3.5, 2.5]]),
        (["5.5", "6.5", "5,3", "tall"], ["c", "c=tall"], [[5.5, 0], [6.5, 0], [5.3, 0], [5.5, 1]]),
        (["5", "7", "#DIV/0!"], ["c", "c=#div/0!"], [[5, 0], [7, 0], [6, 1]]),
    ],
)
def test_a_number_and_its_word_are_both_kept(read, cells, names, rows):
    table = read(column(cells * 4))
    assert table.feature_names[:-1] == names
    assert table.X[:, :-1].tolist() == rows * 4
    assert_array_equal(read_table(pd.DataFrame({"c": cells * 4})).X, table.X[:, :-1])


def test_a_word_far_down_a_column_of_numbers_reads_as_one_at_the_top(read):
    cells = [f"{i % 89},25" for i in range(20_000)]
    with pytest.warns(UserWarning, match=r"row 20002, column 'c': 'N.V.' stands among plain"):
        late = read(column([*cells, "N.V."]).replace(".5", ""))
    with pytest.warns(UserWarning, match="row 2, column 'c'"):
        early = read(column(["N.V.", *cells]).replace(".5", ""))
    assert_array_equal(late.X[:-1, :2], early.X[1:, :2])
    assert late.X[[1, -1], 1].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("trained", "new"),
    [("{}", "soon"), ("{}", "5 kg"), ("{} bhp", "90 kW"), ("{} bhp", "electric")],
)
def test_a_new_word_among_numbers_is_a_gap_with_a_notice(read, trained, new):
    columns = read(column(map(trained.format, [1, 2, 9]))).columns
    with pytest.warns(UserWarning, match=f"row 3, column 'c': '{new}' is not a number"):
        assert read(column(["4", new]), columns=columns).X[:, 0].tolist() == [4, 2]


@pytest.mark.parametrize("cell", ["inf", "1e999", "2,5"])
def test_a_bad_number_is_not_taken_for_a_word(read, cell):
    with pytest.raises(ValueError, match=f"row 5, column 'c': '{cell}' is not a finite number"):
        read(column(["1.5", "2.5", "3.5", cell]))


def test_an_estimator_is_not_advised_to_set_options():
    with pytest.raises(ValueError, match="day or the month first") as error:
        KNNRegressor(1).fit(pd.DataFrame({"d": ["01/02/2024", "01/03/2024"]}), [0, 1])
    assert "--" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        *[(name, "{}") for name in ("id", "Row", "PassengerId", "user_id", "ID no", "Unnamed: 0")],
        ("RespondentID", "{}.0"),
        ("order id", "A{0}-{0}x"),
        ("invoice", "INV-{:04}"),
        ("hash", "{0:02x}f3a9c2e17b4d8a60{0:x}"),
    ],
)
def test_an_identifier_is_left_out(read, name, form):
    with pytest.warns(UserWarning, match=f"left out '{name}', which only identifies"):
        assert read(column(map(form.format, range(30)), name)).feature_names == ["n"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *[(name, range(30)) for name in ("year", "instant", "lipid", "price_index", "rows sown")],
        ("store_id", list(range(10)) * 3),
        ("id", np.arange(30) / 7),
        ("result", [f"Score: {37 * i}" for i in range(30)]),
        ("power", [f"{i} bhp" for i in range(30)]),
        ("email", [f"{'abc'[i % 3] * (i + 1)}@{'xy'[i % 2]}.org" for i in range(30)]),
    ],
)
def test_what_only_looks_like_an_identifier_stays(read, name, cells):
    assert read(column(cells, name)).columns.features[0].name == name


def test_later_rows_serve_with_or_without_an_identifier():
    frame = pd.DataFrame({"id": range(20), "x": np.arange(20.0)[::-1]})
    with pytest.warns(UserWarning, match="left out 'id'"):
        model = KNNRegressor(1).fit(frame, frame["x"])
    for rows in frame.to_numpy(), frame[["x"]], frame.assign(__index_level_0__=1):
        assert_array_equal(model.predict(rows), frame["x"])


@pytest.mark.parametrize(("others", "width"), [(("NZ", "NL"), 3), (("red", "blue"), 2)])
def test_in_a_file_na_is_missing_except_among_two_letter_codes(read, others, width):
    assert len(read(column([*others, "NA"] * 3)).feature_names) == width + 1


def test_booleans_are_one_number_however_they_are_written(read):
    table = read(column(["TRUE", "false", "True"]))
    assert table.X[:, 0].tolist() == [1, 0, 1]
    assert read(column([0, 1]), columns=table.columns).X[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("form", "first"), [("{}.500", 200_500), ("{},5", 200.5), ("{}0", 2000), ("{} €", 200)]
)
def test_a_measured_target_is_a_number(read, form, first):
    text = "area;price\n" + "".join(f"{i},5;{form.format(200 + i)}\n" for i in range(30))
    table = read(text, label="price")
    assert table.y[0] == first
    later = read(f"area;price\n1,5;{form.format(200)}\n2,5;-\n", columns=table.columns)
    assert_array_equal(later.y, [first, np.nan])


def test_numbered_classes_stay_text(read):
    text = "x,y\n" + "".join(f"{i},{10 * (i % 30)}\n" for i in range(600))
    assert read(text, label="y").y[:2].tolist() == ["0", "10"]


def test_printing_the_columns_says_what_each_became(read):
    columns = read("a,b,c,y\n1,u,2024-01-01,p\n2,v,2024-01-02,q\n", "y", drop="a").columns
    assert [" ".join(line.split()) for line in str(columns).splitlines()] == [
        "'a' unused left out: it was dropped",
        "'b' text a flag for each of 'u', 'v' (2)",
        "'c' date days since 1970",
        "'y' label the target",
    ]


class TestDrift:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"mass": rng.normal(70, 9, 90), "share": 100 * rng.random(90)})
    frame = frame.assign(site=["a", "b", "c"] * 30, day=pd.date_range("2024-01-01", periods=90))

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"mass": 1000 * frame["mass"].mask(frame.index == 3)}, "'mass' lie far outside"),
            ({"mass": frame["mass"] / 1000}, "'mass' lie far outside"),
            ({"share": frame["share"] / 100}, "'share' lie far outside"),
            ({"mass": np.nan}, "'mass' had values in training"),
            ({"site": None}, "'site' had values in training"),
            ({"site": [1, 2, 3] * 30}, "'site' were not seen"),
        ],
    )
    def test_is_noticed(self, change, message):
        with pytest.warns(UserWarning, match=message):
            read_table(self.frame.assign(**change), columns=read_table(self.frame).columns)

    def test_is_not_seen_in_gaps_a_new_value_or_a_later_year(self):
        later = self.frame.assign(day=self.frame["day"] + pd.Timedelta(days=900))
        later.loc[::2, "mass"], later.loc[::9, "site"] = np.nan, "d"
        assert np.isfinite(read_table(later, columns=read_table(self.frame).columns).X).all()


def test_commas_beside_whole_hundreds_or_dollars_are_thousands_but_not_alone(read):
    amounts = [1250, 3400, 12_000, 1001, 7125]
    for cells in [f"{n:,}" for n in [*amounts, 980]], [f"${n:,}" for n in amounts]:
        assert read_table(pd.DataFrame({"c": cells})).X[:5, 0].tolist() == amounts
        assert read(column(cells).replace(".5", "")).X[:5, 0].tolist() == amounts
    with pytest.raises(ValueError, match="--decimal"):
        read_table(pd.DataFrame({"c": [f"{n:,}" for n in [*amounts, 4]]}))
