"""Time splits."""

import datetime as dt
import math
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidyresample as tr
from tests.catalogue import part_rows
from tests.splitters.marks import on_one_library
from tests.support import col, held, lines, numbered, quiet, sides, take

ends_part_way = pytest.mark.filterwarnings("ignore:.*The last period is partial")


def days(start, count):
    return np.datetime64(start, "us") + np.arange(count) * np.timedelta64(1, "D")


def zoned(make, start, count, minutes, zone="America/New_York"):
    times = np.datetime64(start, "us") + np.arange(count) * np.timedelta64(minutes, "m")
    if make is pd.DataFrame:
        return make({"t": pd.DatetimeIndex(times, tz="UTC").tz_convert(zone)})
    return make({"t": pl.Series(times).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)})


def sizes(rs):
    return lines(rs.to_frame(), "n_analysis", "n_assessment")


@on_one_library
@given(st.lists(st.integers(0, 40), min_size=5, max_size=60), st.integers(0, 5), st.integers(1, 4))
def test_analysis_precedes_assessment_and_no_time_is_cut(make, extra, back, ahead):
    offsets = np.random.default_rng(back).permutation([*extra, *range(0, 41, 2)])
    df = make({"t": days("2024-01-01", 41)[offsets]})
    with quiet():
        tables = [
            tr.rolling_origin(df, back + 1, ahead, gap=1, index="t"),
            tr.sliding_window(df, lookback=back, assess_stop=ahead, index="t"),
            tr.sliding_index(df, "t", lookback=f"{back}d", assess_stop=f"{ahead + 1}d"),
            tr.sliding_period(df, "t", "week", lookback=back % 3),
            [tr.initial_time_split(df, index="t"), tr.initial_validation_time_split(df, index="t")],
        ]
    for split in (split for table in tables for split in table):
        parts = [offsets[rows] for rows in part_rows(split)]
        assert all(earlier[-1] < later[0] for earlier, later in pairwise(parts))
        for part in parts:
            assert part.tolist() == sorted(offsets[(part[0] <= offsets) & (offsets <= part[-1])])


@on_one_library
@given(st.sets(st.integers(0, 400), min_size=30), st.integers(0, 3), st.integers(1, 2))
def test_months_agree_with_pandas_offsets(make, offsets, back, ahead):
    times = pd.DatetimeIndex(days("2023-12-25", 401)[sorted({0, 200, 210, 400, *offsets})])
    earlier, later = times - pd.DateOffset(months=back), times + pd.DateOffset(months=ahead)
    windows = [
        (
            np.flatnonzero((low <= times) & (times <= t)).tolist(),
            np.flatnonzero((t < times) & (times <= high)).tolist(),
        )
        for low, t, high in zip(earlier, times, later, strict=True)
        if times[0] <= low and high <= times[-1]
    ]
    with quiet():
        rs = tr.sliding_index(
            make({"t": times.to_numpy()}), "t", lookback=f"{back}mo", assess_stop=f"{ahead}mo"
        )
    assert sides(rs) == [window for window in windows if window[1]]


def test_a_panel_is_cut_between_days(make):
    df = make({"shop": list("aaaabbbbcccc"), "day": [1, 2, 3, 4] * 3})
    assert col(tr.initial_time_split(df, 0.7, index="day").testing(), "day") == [4] * 3
    assert held(tr.rolling_origin(df, 2, index="day")) == [[2, 6, 10], [3, 7, 11]]


def test_a_gap_is_counted_along_the_index(make):
    with quiet():
        rs = tr.sliding_index(
            make({"day": [1, 2, 3, 8, 9, 10]}), "day", assess_start=3, assess_stop=6
        )
    assert sides(rs) == [([1], [3]), ([2], [3, 4])]


def test_gaps_and_anchors(make):
    df = numbered(make, 10)
    assert sides(tr.rolling_origin(df, 2, 2, False, 2, gap=1)) == [
        ([0, 1], [3, 4]),
        ([3, 4], [6, 7]),
    ]
    assert held(tr.rolling_origin(df, 2, 2, skip=3, anchor="end")) == [[4, 5], [8, 9]]
    assert held(tr.sliding_window(df, step=5, anchor="end")) == [[4], [9]]
    assert tr.initial_time_split(df, 0.5, gap=2).assessment_rows.tolist() == [7, 8, 9]
    three_way = tr.initial_validation_time_split(df, (0.4, 0.3), gap=1)
    assert [rows.tolist() for rows in part_rows(three_way)] == [[0, 1, 2, 3], [5, 6], [8, 9]]


def test_months_have_their_own_lengths(make):
    assert sizes(tr.sliding_period(make({"t": days("2024-01-01", 91)}), "t", "month")) == [
        (31, 29),
        (29, 31),
    ]


@ends_part_way
def test_weeks_start_on_monday(make):
    rs = tr.sliding_period(make({"t": days("2024-05-01", 30)}), "t", "week")
    assert {time.weekday() for time in col(rs.to_frame(), "assessment_start")} == {0}


@pytest.mark.parametrize(
    ("anchor", "origins"), [("start", [31, 29, 31, 30]), ("end", [29, 30, 30, 30])]
)
def test_calendar_steps_do_not_stick_on_a_short_month(make, anchor, origins):
    rs = tr.sliding_index(
        make({"t": days("2024-01-31", 122)}), "t", assess_stop="1d", step="1mo", anchor=anchor
    )
    assert [time.day for time in col(rs.to_frame(), "analysis_end")] == origins


def test_steps_of_a_duration_tile_irregular_data(make):
    df = make({"t": np.delete(days("2024-01-01", 29), [7, 8, 14])})
    rs = tr.sliding_index(df, "t", lookback=math.inf, assess_stop="1w", step="1w")
    assert np.concatenate(held(rs)).tolist() == list(range(1, 26))


def test_days_follow_the_clock_and_hours_do_not(make):
    spring = zoned(make, "2021-03-13T17:00", 30, 60)
    assert sizes(tr.sliding_index(spring, "t", assess_stop="1d"))[0] == (1, 23)
    for elapsed in ("24h", dt.timedelta(days=1), np.timedelta64(1, "D"), pd.Timedelta("1D")):
        assert sizes(tr.sliding_index(spring, "t", assess_stop=elapsed))[0] == (1, 24)
    autumn = zoned(make, "2021-11-07T04:00", 8, 30)
    assert sizes(tr.sliding_period(autumn, "t", "hour")) == [(2, 2)] * 3
    assert sizes(tr.sliding_index(zoned(make, "2021-11-07T06:30", 30, 60), "t", assess_stop="1d"))[
        0
    ] == (1, 24)


def test_an_origin_in_the_repeated_hour_is_analysed(make):
    rs = tr.sliding_index(
        zoned(make, "2021-11-07T04:00", 8, 30), "t", lookback="0d", assess_stop="30m"
    )
    assert sides(rs) == [([k], [k + 1]) for k in range(7)]


def test_series_are_never_mixed(make):
    df = make({"series": list("aaaaabbbb"), "t": [*range(5), *range(4)]})
    rs = tr.sliding_window(df, lookback=2, index="t", by="series")
    assert sides(rs) == [([0, 1, 2], [3]), ([1, 2, 3], [4]), ([5, 6, 7], [8])]


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024", periods=8),
        pd.period_range("2024", periods=8, freq="M"),
        pd.timedelta_range(0, periods=8),
    ],
)
def test_a_pandas_time_index_is_used_and_named(index):
    df = pd.DataFrame({"x": range(8)}, index=index[::-1])
    assert col(tr.initial_time_split(df).training(), "x") == [7, 6, 5, 4, 3, 2]
    assert "ordered by: the frame's index" in repr(tr.rolling_origin(df))
    assert "ordered by: row order" in repr(tr.rolling_origin(df, index=False))


BASE = pd.Series(days("2024-01-20", 50)[::-1])
DATES = [time.date() for time in BASE]


@ends_part_way
@pytest.mark.parametrize(
    "column",
    [
        *(BASE.astype(f"datetime64[{unit}]") for unit in ("s", "ms", "ns")),
        BASE.astype("datetime64[ns]") + pd.Timedelta(1, "ns"),
        BASE.dt.tz_localize("Asia/Tokyo"),
        BASE.dt.tz_localize("Asia/Tokyo").astype(object),
        BASE.dt.tz_localize("Asia/Tokyo").astype("timestamp[us, tz=Asia/Tokyo][pyarrow]"),
        BASE.dt.to_period("D"),
        BASE.dt.to_period("D").astype(object),
        pd.Series(list(BASE.to_numpy()), dtype=object),
        BASE.astype("category"),
        pd.Series(DATES),
        pd.Series(DATES, dtype="date32[pyarrow]"),
        pl.Series(DATES),
        *(pl.Series(DATES).cast(pl.Datetime(unit)) for unit in ("ms", "ns")),
        pl.Series(DATES).cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo"),
    ],
    ids=lambda column: str(column.dtype),
)
def test_every_kind_of_date_gives_the_same_rows(column):
    for call in (
        partial(tr.sliding_period, index="t", period="month"),
        partial(tr.sliding_index, index="t", lookback="1mo", assess_stop="36h"),
    ):
        assert sides(call(column.to_frame("t"))) == sides(call(BASE.to_frame("t")))


def test_far_dates_and_long_durations_do_not_overflow(make):
    df = make({"t": [dt.date(1500, 1, 1), dt.date(2000, 1, 1), dt.date(9999, 12, 31)]})
    with quiet():
        assert sides(tr.sliding_index(df, "t", lookback="500y", assess_stop=math.inf)) == [
            ([0, 1], [2])
        ]
    fine = make({"t": days("2024-01-01", 3).astype("datetime64[ns]") + np.timedelta64(1, "ns")})
    for lookback in ("140y", "999999999y"):
        assert sizes(
            tr.sliding_index(fine, "t", lookback=lookback, assess_stop="1d", complete=False)
        ) == [(1, 1), (2, 1)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tenths_make_windows_of_one_size(make, dtype):
    df = make({"t": (np.arange(50) / 10).astype(dtype)})
    assert (
        sizes(tr.sliding_index(df, "t", lookback=0.1, assess_start=0.1, assess_stop=0.2))
        == [(2, 2)] * 47
    )


def test_an_index_of_elapsed_times(make):
    df = make({"t": np.arange(5).astype("timedelta64[h]").astype("timedelta64[us]")})
    assert held(tr.sliding_index(df, "t", lookback="2h", assess_stop="90m")) == [[3]]


def test_the_time_level_of_a_panels_index_is_used():
    index = pd.MultiIndex.from_product([list("abc"), pd.date_range("2024", periods=4)])
    split = tr.initial_time_split(pd.DataFrame({"x": range(12)}, index=index))
    assert split.assessment_rows.tolist() == [3, 7, 11]
    assert repr(split) == "<Split: 9 training, 3 testing>\n# ordered by: the frame's index"


@ends_part_way
@pytest.mark.parametrize("zone", ["Asia/Singapore", "Asia/Kathmandu", "America/New_York"])
def test_hours_start_on_the_hour_in_every_zone(make, zone):
    rs = tr.sliding_period(zoned(make, "2024-05-01", 20, 15, zone), "t", "hour")
    assert {time.minute for time in col(rs.to_frame(), "assessment_start")} == {0}


def test_monthly_data_stamped_at_month_ends_loses_no_month(make):
    df = make({"t": pd.date_range("2023-01-31", periods=24, freq="ME").to_numpy()})
    assert sizes(tr.sliding_index(df, "t", lookback="5mo", assess_stop="3mo")) == [(6, 3)] * 16


def test_a_step_finer_than_the_data_gives_one_split_a_time(make):
    rs = tr.sliding_index(
        make({"t": days("2024-01-01", 9)}), "t", lookback="2d", assess_stop="1d", step="12h"
    )
    assert held(rs) == [[k] for k in range(3, 9)]


@pytest.mark.parametrize(
    "split",
    [tr.initial_time_split, tr.rolling_origin, partial(tr.block_bootstraps, block_length=2)],
)
@pytest.mark.parametrize("order", [[7, 6, 5, 4, 3, 2, 1, 0], [0, 1, 2, 3] * 2])
def test_row_order_is_refused_when_no_date_ascends(make, split, order):
    dates = [DATES[::-1][k] for k in order]
    texts = [None, *(f"{date} 09:00" for date in dates[1:])]
    for t in (dates, [None, *dates[1:]], texts, days("2024-01-01", 8)[order]):
        df = make({"loaded": DATES[:1] * 8, "t": t})
        with pytest.raises(ValueError, match="`index='t'`, or `index=False`"):
            split(df)
        assert "ordered by: row order" in repr(split(df, index=False))


def test_row_order_stands_when_a_date_ascends(make):
    df = make({"born": DATES[:7], "seen": [*DATES[:3:-1][:3], None, *DATES[2::-1]]})
    assert held(tr.rolling_origin(df)) == [[5], [6]]
    assert held(tr.rolling_origin(make({"loaded": DATES[:1] * 7}))) == [[5], [6]]


def test_dates_need_only_ascend_within_each_series(make):
    t = days("2024-01-01", 9)[[5, 0, 6, 1, 7, 2]]
    df = make({"shop": [1.0, None] * 3, "t": t})
    assert held(tr.rolling_origin(df, 2, by="shop")) == [[4], [5]]
    with pytest.raises(ValueError, match="not in ascending order of 't'"):
        tr.rolling_origin(df[::-1], 2, by="shop")


def test_an_index_level_of_date_objects_is_the_time_index():
    sales = pd.DataFrame({"store": list("aaaabbbb"), "ts": np.tile(days("2024", 4), 2), "x": 1})
    daily = sales.groupby(["store", sales["ts"].dt.date])[["x"]].sum()
    assert tr.initial_time_split(daily).assessment_rows.tolist() == [3, 7]


def exact_windows(times, back, start, stop):
    windows = [
        (
            [row for row, time in enumerate(times) if t - back <= time <= t],
            [row for row, time in enumerate(times) if t < time and t + start <= time <= t + stop],
        )
        for t in times
        if times[0] <= t - back and t + stop <= times[-1]
    ]
    return [window for window in windows if window[1]]


HALVES = st.integers(0, 9).map(lambda count: Fraction(count, 2))
NUMBERS = {
    "large": lambda k: np.int64(17 * 10**17 + k),
    "greatest": lambda k: np.int64(2**63 - 31 + k),
    "least": lambda k: np.int64(k - 2**63),
    "unsigned": lambda k: np.uint64(2**63 - 15 + k),
    "whole floats": lambda k: np.float64(2**40 + k),
    "single precision": lambda k: np.float32(k + 0.25),
    "large decimals": lambda k: Decimal(17 * 10**17 + k),
    "long decimals": lambda k: Decimal(10**20 + k) + Decimal("0.5"),
}


@pytest.mark.numerical
@pytest.mark.parametrize("kind", NUMBERS)
@given(st.sets(st.integers(0, 30)), HALVES, HALVES, HALVES)
def test_numeric_windows_agree_with_exact_arithmetic(make, kind, extra, back, start, length):
    times = np.array([NUMBERS[kind](k) for k in sorted({0, *range(10, 21), 30, *extra})])
    back, start, stop = back / 2, start / 2, (start + length) / 2 + 1
    with quiet():
        rs = tr.sliding_index(
            make({"t": times.tolist() if times.dtype == object else times}),
            "t",
            lookback=float(back),
            assess_start=float(start) or None,
            assess_stop=float(stop),
        )
    assert sides(rs) == exact_windows(list(map(Fraction, times.tolist())), back, start, stop)


def test_keys_may_span_every_integer(make):
    df = make({"t": [-(2**63), 0, 2**63 - 1]})
    assert sides(tr.sliding_index(df, "t", lookback=2**63, assess_stop=2**63 - 1)) == [
        ([0, 1], [2])
    ]


def test_rounding_is_forgiven_but_a_shorter_length_is_not(make):
    years = make({"t": (2020 + np.arange(50) / 10).astype(np.float32)})
    assert sizes(tr.sliding_index(years, "t", lookback=0.3, assess_stop=0.2)) == [(4, 2)] * 45
    tenths = make({"t": 1000 + np.arange(50) / 10})
    assert set(
        sizes(tr.sliding_index(tenths, "t", lookback=0.99999, assess_start=0.1, assess_stop=2))
    ) == {(10, 20)}


def test_zoned_objects_in_the_repeated_hour_stay_apart(make):
    start, zone = dt.datetime(2021, 11, 7, 4, tzinfo=dt.UTC), ZoneInfo("America/New_York")
    times = [(start + k * dt.timedelta(minutes=30)).astimezone(zone) for k in range(8)]
    df = make({"t": pd.Series(times, dtype=object) if make is pd.DataFrame else times})
    assert sides(tr.sliding_index(df, "t", assess_stop="30m")) == [([k], [k + 1]) for k in range(7)]
    assert len(tr.group_vfold_cv(df, "t")) == len(tr.apparent(df, by="t")) == 8
    assert held(tr.rolling_origin(df)) == [[5], [6], [7]]


def test_windows_do_not_depend_on_numpys_default_integer(make, monkeypatch):
    df = make({"t": days("2024-01-01", 20)})
    calls = [
        partial(
            tr.sliding_index, df, "t", lookback="1d", assess_stop="1d", step="36h", anchor=anchor
        )
        for anchor in ("start", "end")
    ] + [partial(tr.sliding_window, df, lookback=2**31 - 1, complete=False)]
    expected, arange = [sides(call()) for call in calls], np.arange
    monkeypatch.setattr(np, "arange", lambda *args, dtype=np.int32: arange(*args, dtype=dtype))
    assert [sides(call()) for call in calls] == expected


def test_lengths_keep_their_nanoseconds_and_months(make):
    times = np.datetime64("2024-01-01", "ns") + np.arange(4) * np.timedelta64(500, "ns")
    frames = [make({"t": times}), pd.DataFrame({"t": times}).astype(object)]
    for df, length in zip(frames, (np.timedelta64(1500, "ns"), pd.Timedelta(1500)), strict=True):
        assert held(tr.sliding_index(df, "t", assess_stop=length)) == [[1, 2, 3]]
    df = make({"t": days("2023-01-31", 30)})
    assert sizes(tr.sliding_index(df, "t", assess_stop=np.timedelta64(1, "M"))) == [(1, 28)] * 2


@ends_part_way
def test_half_hours_start_on_the_half_hour(make):
    rs = tr.sliding_period(
        zoned(make, "2024-05-01", 20, 15, "Asia/Kathmandu"), "t", "minute", every=30
    )
    assert {time.minute for time in col(rs.to_frame(), "assessment_start")} == {0, 30}


def test_ids_that_could_be_read_as_dates_are_not(make):
    assert held(tr.rolling_origin(make({"id": [f"2024010{9 - k}" for k in range(6)]}))) == [[5]]


def test_an_index_of_unparsed_dates_must_ascend():
    df = pd.DataFrame({"x": range(6)}, index=pd.Index(map(str, DATES[:6]), name="t"))
    assert held(tr.rolling_origin(df[::-1])) == [[5]]
    with pytest.raises(ValueError, match="not in ascending order of 't'"):
        tr.rolling_origin(df)


def test_years_may_be_categories():
    df = pd.DataFrame({"year": pd.Categorical([2024, 2020, 2021])})
    assert sides(tr.sliding_index(df, "year", assess_stop=3)) == [([1], [2]), ([2], [0])]


@given(st.sets(st.integers(0, 300), min_size=5), st.sampled_from(["h", "D", "W", "M"]))
def test_periods_agree_with_the_wall_clock(make, extra, unit):
    df = zoned(make, "2021-10-29", 301, 50, "Europe/Berlin")
    df = take(df, np.random.default_rng(0).permutation(sorted({*range(0, 301, 20), *extra})))
    times = pd.DatetimeIndex(col(df, "t"))
    numbers = times.tz_convert(None) if unit == "h" else times.tz_localize(None)
    numbers = numbers.to_period(unit).asi8
    period = {"h": "hour", "D": "day", "W": "week", "M": "month"}[unit]
    with quiet():
        rs = tr.sliding_period(df, "t", period, assess_stop=math.inf)
    assert [tuple(map(sorted, split)) for split in sides(rs)] == [
        (np.flatnonzero(numbers == k).tolist(), np.flatnonzero(numbers > k).tolist())
        for k in np.unique(numbers)[:-1]
    ]
