"""The origin and horizon of each prediction."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

import tidyresample as tr
from tests.splitters.test_backtests import DAYS, panels
from tests.support import col, lines, quiet, take


def zeros(split):
    return np.zeros(len(split.assessment_rows))


def horizons(rs):
    return lines(tr.collect_predictions(rs, zeros), "row", "origin", "horizon")


@pytest.mark.numerical
@given(panels(), st.integers(1, 3), st.booleans())
def test_horizons_count_time_from_the_named_origin(make, panel, start, by):
    series, day = panel
    df = make({"s": series, "t": day})
    with quiet():
        rs = tr.sliding_index(
            df,
            "t",
            lookback=5,
            assess_start=start,
            assess_stop=6,
            origins=[10, 13, 30],
            **({"by": "s", "skip_small": True} if by else {}),
        )
    origins = {
        (tuple(split.key.values()), tuple(split.assessment_rows), len(split.analysis_rows)): [
            10,
            13,
            30,
        ][int(split.id[-1]) - 1]
        for split in rs
    }
    for table in (rs, rs[::-2], tr.from_tidy(df, rs.tidy()), tr.manual_rset(list(rs)[::-1])):
        expected = []
        for split in table:
            origin = origins[
                tuple(split.key.values()), tuple(split.assessment_rows), len(split.analysis_rows)
            ]
            expected += [(row, origin, day[row] - origin) for row in split.assessment_rows]
        assert horizons(table) == expected


def test_without_an_index_the_origin_is_a_row(make):
    df = make({"id": range(6)})
    rs = tr.rolling_origin(df, 3, 2, gap=1)
    assert horizons(rs) == [(4, 2, 2), (5, 2, 3)]
    moved = tr.from_tidy(df[::-1], rs.tidy(row_id="id"), "id")
    assert horizons(moved) == horizons(tr.manual_rset(list(moved))) == [(1, 3, 2), (0, 3, 3)]


def test_gaps_in_row_order_survive_a_shuffle_of_the_series(make):
    df = make({"id": range(24), "s": [1, 2] * 12})
    rs = tr.rolling_origin(df, 2, 2, False, 5, gap=2, by="s")
    moved = tr.from_tidy(take(df, np.random.default_rng(0).permutation(24)), rs.tidy("id"), "id")
    assert [horizon for *_, horizon in horizons(moved)] == [3, 4] * 4


@pytest.mark.parametrize("gap", [2, "2d"])
def test_a_validation_set_remembers_its_gap(make, gap):
    split = tr.initial_validation_time_split(
        make({"t": DAYS[:12]}), (1 / 3, 1 / 3), index="t", gap=gap
    )
    rs = tr.validation_set(split)
    for table in (rs, tr.from_tidy(rs.data, rs.tidy()), tr.manual_rset(list(rs))):
        assert [horizon for *_, horizon in horizons(table)] == [3, 4]


def test_only_forecasts_have_horizons(make):
    df = make({"t": DAYS})
    windows = tr.rolling_origin(df, index="t")
    for rs in (tr.purged_cv(df, "t"), tr.reverse_splits(windows), tr.vfold_cv(df)):
        assert "horizon" not in tr.collect_predictions(rs, zeros).columns


def test_the_error_by_horizon_for_each_series(make):
    slopes = np.repeat([1, 10], 20)
    df = make(
        {
            "s": slopes,
            "t": np.tile(DAYS[:20], 2),
            "x": 0 * slopes,
            "y": slopes * np.tile(range(20), 2),
        }
    )
    rs = tr.sliding_index(
        df[::-1], "t", lookback=0, assess_stop="3d", origins=DAYS[[4, 9, 14]], by="s"
    )
    fits = tr.fit_resamples(rs, DummyRegressor(), "y", metrics="mae")
    assert lines(tr.collect_metrics(fits, within="horizon"), "s", "horizon", "estimate") == [
        (slope, horizon, slope * horizon) for slope in (1, 10) for horizon in (1, 2, 3)
    ]


@pytest.mark.filterwarnings("ignore:Passing several requirements")  # statsmodels, on NumPy 2.6
def test_ones_own_forecasts_land_on_their_horizons(make):
    y = np.random.default_rng(0).normal(1, 1, len(DAYS)).cumsum()
    order = np.random.default_rng(1).permutation(len(DAYS))

    def forecast(history, steps):
        return ETSModel(pd.Series(history), trend="add").fit(disp=False).forecast(steps).to_numpy()

    rs = tr.rolling_origin(
        make({"t": DAYS[order], "y": y[order]}), 40, 3, skip=9, gap="2d", index="t"
    )
    found = tr.collect_predictions(rs, lambda split: forecast(col(split.analysis(), "y"), 5))
    assert lines(found, "origin", "horizon", "prediction") == [
        (DAYS[n - 1].item(), horizon, forecast(y[:n], 5)[horizon - 1])
        for n in (40, 50)
        for horizon in (3, 4, 5)
    ]


HOLED = np.delete(DAYS[:20], [8, 9])  # without 9 and 10 January


@pytest.mark.parametrize("unit", ["D", "ms", "ns"])
def test_holes_count_as_time_and_a_dated_forecast_is_joined(make, unit):
    df = make({"t": HOLED.astype(f"datetime64[{unit}]")})
    window = partial(tr.sliding_index, df, "t", lookback=math.inf, assess_stop="5d")
    forecast = {"t": DAYS[8:13], "prediction": [1, 2, 3, 4, 5]}
    for rs in (window(origins="2024-01-08"), tr.sliding_period(df, "t", "day", assess_stop=5)[7:8]):
        table = tr.collect_predictions(rs, lambda split: forecast)
        assert lines(table, "horizon", "prediction") == [(3, 3), (4, 4), (5, 5)]
    table = tr.collect_predictions(window(origins="2024-01-09"), zeros, "t")
    assert col(table, "horizon") == [2, 3, 4, 5]
    assert {str(origin)[:10] for origin in col(table, "origin")} == {"2024-01-09"}
    assert table["origin"].dtype == table["t"].dtype


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024-01-31", periods=8, freq="ME"),
        pd.date_range("2024-01-01", periods=8, freq="QS"),
        pd.date_range("2024-03-26", periods=8, tz="Europe/Berlin"),
        pd.date_range("2024-03-31", periods=8, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-01-01", periods=8, freq="4W"),
        pd.Index(np.arange(8) / 10),
    ],
    ids=["month ends", "quarters", "zoned days", "zoned hours", "four weeks", "tenths"],
)
def test_a_horizon_is_in_the_steps_of_the_series(make, times):
    df = make({"t": times.delete([3, 6]).tolist()})
    options = {"assess_start": 0.01} if times.dtype == float else {}
    rs = tr.sliding_index(
        df, "t", lookback=math.inf, assess_stop=math.inf, origins=times[[2, 3]], **options
    )
    found = tr.collect_predictions(rs, zeros)
    assert col(found, "horizon") == [2, 3, 5, 1, 2, 4]
    assert list(map(str, col(found, "origin"))) == list(map(str, times[[2, 3]].repeat(3)))


def test_irregular_times_are_counted(make):
    rs = tr.sliding_index(make({"t": [0, 3, 8, 15]}), "t", assess_stop=15)
    assert [horizon for *_, horizon in horizons(rs)] == [1, 2, 3]


def test_an_origin_between_pandas_periods_or_date_objects():
    for times in (pd.DatetimeIndex(HOLED).to_period("D"), pd.DatetimeIndex(HOLED).date):
        df = pd.DataFrame({"t": times})
        rs = tr.sliding_index(df, "t", lookback="2d", assess_stop="2d", origins="2024-01-09")
        assert [(str(origin), n) for _, origin, n in horizons(rs)] == [("2024-01-09", 2)]


def test_inner_splits_keep_the_lead_of_a_window_that_starts_at_a_weekend(make):
    days = pd.bdate_range("2024-01-01", periods=60).to_numpy()
    df = make({"t": days})
    rs = tr.sliding_index(
        df, "t", lookback=math.inf, assess_start="3d", assess_stop="7d", origins=days[44]
    )
    periods = tr.sliding_period(df, "t", "day", lookback=math.inf, assess_start=3, assess_stop=7)
    for split in (rs[0], tr.from_tidy(df, rs.tidy())[0], tr.manual_rset([rs[0]])[0], periods[44]):
        for prop in (0.5, 0.6, 0.7, 0.75):
            inner = tr.internal_calibration_split(split, prop)
            gap = days[inner.assessment_rows[0]] - days[inner.analysis_rows[-1]]
            assert np.timedelta64(3, "D") <= gap <= np.timedelta64(5, "D")
