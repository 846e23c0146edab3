"""The tabular models learn from the parts of a timestamp, and not from what the future lacks."""

import numpy as np
import pandas as pd
import pytest

from knntools import TabularKNNRegressor

pytestmark = pytest.mark.jit
START = pd.Timestamp("2021-01-01")


def fitted(X, y):
    return TabularKNNRegressor(n_estimators=2, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    "signal",
    [
        lambda t: (t.hour >= 8) & (t.hour < 18),
        lambda t: t.day_of_week >= 5,
        lambda t: t.quarter == 3,
    ],
    ids=["hour", "weekday", "season"],
)
def test_a_cycle_is_learned_for_a_later_year(signal):
    hours = np.sort(np.random.default_rng(0).integers(4 * 8760, size=800))
    times = START + pd.to_timedelta(hours, "h")
    X, y = pd.DataFrame({"time": times}), 1.0 * signal(times)
    assert fitted(X[:600], y[:600]).score(X[600:], y[600:]) > 0.75


def test_the_time_between_two_stamps_is_learned():
    rng = np.random.default_rng(0)
    start, minutes = (
        START + pd.to_timedelta(rng.integers(10**6, size=400), "min"),
        rng.integers(60, size=400),
    )
    X = pd.DataFrame({"from": start, "to": start + pd.to_timedelta(minutes, "min")})
    model = fitted(X[:300], minutes[:300])
    assert model.score(X[300:], minutes[300:]) > 0.95
    assert len(model.feature_importances_) == 2


def log(seed):
    """Each day has a level of its own, which tells nothing of the next day's."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"day": pd.date_range(START, periods=150).repeat(8), "x": rng.normal(size=1200)}
    )
    return X.assign(row_count=np.arange(1200)), X["x"].to_numpy() + rng.normal(size=150).repeat(8)


def test_rows_in_order_of_time_do_not_lean_on_their_own_day():
    X, y = log(0)
    model = fitted(X[:800], y[:800])
    low, high = model.predict_quantiles(X[800:], [0.05, 0.95]).T
    assert np.mean((low <= y[800:]) & (y[800:] <= high)) > 0.8
    assert np.mean(high - low) < 4.5  # 3.3 would do
    assert model.score(X[800:], y[800:]) > 0.3


def test_shuffled_rows_do_use_their_own_day():
    (X, y), order = log(0), np.random.default_rng(0).permutation(1200)
    X, y = X.iloc[order], y[order]
    assert fitted(X[:900], y[:900]).score(X[900:], y[900:]) > 0.6


def test_a_trend_is_still_followed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range(START, periods=520), "x": rng.normal(size=520)})
    y = X["x"].to_numpy() + np.arange(520) / 50
    assert abs(fitted(X[:500], y[:500]).predict(X[500:]) - y[500:]).mean() < 1
