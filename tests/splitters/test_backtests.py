"""Windows in many series, named origins, cutoffs and gaps, against row-by-row references."""

import datetime as dt
import math
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidyresample as tr
from tests.catalogue import part_rows
from tests.splitters.marks import on_one_library
from tests.splitters.test_time import days, sizes, zoned
from tests.support import col, held, quiet, sides

DAYS = days("2024-01-01", 60)
FULL = 9  # a series with every day, so that some split always fits


@st.composite
def panels(draw):
    """Shuffled series and days. Series start late, end early, have holes and repeat days."""
    rows = [(FULL, day) for day in range(40)]
    for key in range(draw(st.integers(1, 5))):
        first = draw(st.integers(0, 30))
        own = st.integers(first, draw(st.integers(first, 39)))
        rows += [(key, day) for day in draw(st.lists(own, min_size=1, max_size=30))]
    return np.random.default_rng(len(rows)).permutation(rows).T


def each_series(panel, windows):
    """The splits for `windows(times)`, which lists the first and last day of both parts."""
    series, day = panel
    splits = []
    for key in np.unique(series):
        rows = sorted(np.flatnonzero(series == key).tolist(), key=day.__getitem__)
        for a, b, c, d in windows(sorted(set(day[rows].tolist()))):
            parts = tuple(
                [r for r in rows if low <= day[r] <= high] for low, high in [(a, b), (c, d)]
            )
            splits += [parts] * all(parts)
    return splits


def split_panel(make, panel, splitter, dated=True, **options):
    df = make({"s": panel[0], "t": DAYS[panel[1]] if dated else panel[1]})
    with quiet():
        return splitter(df, index="t", by="s", skip_small=True, **options)


def stepped(origins, step, anchor):
    return origins[::step] if anchor == "start" else origins[::-step][::-1]


BACK, STEP = st.sampled_from([0, 1, 3, 8, math.inf]), st.integers(1, 4)
ANCHOR = st.sampled_from(["start", "end"])


def in_days(count):
    return count if count == math.inf else f"{count}d"


def around(times, origins, back, start, stop):
    return [(t - back, t, t + start, t + stop) for t in origins]


def fitting(times, origins, back, stop, complete=True):
    whole = back == math.inf or not complete
    return [t for t in origins if (whole or t - back >= times[0]) and t + stop <= times[-1]]


@on_one_library
@given(panels(), BACK, STEP, STEP, st.booleans(), STEP, st.integers(0, 3), ANCHOR)
def test_sliding_windows(make, panel, back, start, length, complete, step, skip, anchor):
    stop = start + length - 1

    def along(times):
        origins = stepped(fitting(times, times, back, stop, complete)[skip:], step, anchor)
        return around(times, origins, back, start, stop)

    def counted(times):
        return [[times[max(k, 0)] for k in edges] for edges in along(range(len(times)))]

    split = partial(
        split_panel, make, panel, complete=complete, step=step, skip=skip, anchor=anchor
    )
    counts = {"lookback": back, "assess_start": start, "assess_stop": stop}
    durations = {name: in_days(count) for name, count in counts.items()}
    expected = each_series(panel, along)
    assert sides(split(tr.sliding_index, **durations)) == expected
    assert sides(split(tr.sliding_index, dated=False, **counts)) == expected
    assert sides(split(tr.sliding_period, period="day", **counts)) == expected
    assert sides(split(tr.sliding_window, **counts)) == each_series(panel, counted)


@on_one_library
@given(panels(), BACK, STEP, st.integers(2, 9), ANCHOR)
def test_steps_of_a_duration(make, panel, back, stop, step, anchor):
    def windows(times):
        origins = fitting(times, times, back, stop)
        if origins and step >= min(np.diff(times)):
            origins = stepped(range(origins[0], origins[-1] + 1), step, anchor)
        return around(times, origins, back, 1, stop)

    options = {"lookback": in_days(back), "assess_stop": f"{stop}d", "step": f"{step}d"}
    expected = each_series(panel, windows)
    expected = [split for k, split in enumerate(expected) if split not in expected[:k]]
    assert sides(split_panel(make, panel, tr.sliding_index, anchor=anchor, **options)) == expected


@on_one_library
@given(panels(), STEP, STEP, st.booleans(), STEP, st.integers(0, 5), st.booleans(), ANCHOR)
def test_rolling_origins(make, panel, initial, assess, cumulative, step, gap, timed, anchor):
    def windows(times):
        found = []
        for k in range(initial - 1, len(times)):
            later = [t for t in times if t > times[k] + gap] if timed else times[k + 1 + gap :]
            if len(later) >= assess:
                first = times[0 if cumulative else k + 1 - initial]
                found.append((first, times[k], later[0], later[assess - 1]))
        return stepped(found, step, anchor)

    options = {"initial": initial, "assess": assess, "cumulative": cumulative, "skip": step - 1}
    gap_given = f"{gap}d" if timed else gap
    rs = split_panel(make, panel, tr.rolling_origin, gap=gap_given, anchor=anchor, **options)
    assert sides(rs) == each_series(panel, windows)


@on_one_library
@settings(max_examples=80)
@given(panels(), st.lists(st.integers(8, 32), min_size=1), BACK, STEP, STEP, st.booleans())
def test_named_origins(make, panel, origins, back, start, length, complete):
    stop, distinct = start + length - 1, sorted(set(origins))

    def windows(times, named=distinct):
        named = fitting(times, named, back, stop) if complete else named
        return around(times, named, back, start, stop)

    counts = {"lookback": back, "assess_start": start, "assess_stop": stop}
    durations = {name: in_days(count) for name, count in counts.items()}
    split = partial(split_panel, make, panel, tr.sliding_index, complete=complete)
    rs, expected = split(origins=DAYS[origins], **durations), each_series(panel, windows)
    assert sides(rs) == sides(split(dated=False, origins=origins, **counts)) == expected
    assert col(rs.to_frame(), "split_id") == [each.id for each in rs]
    for each in rs:  # an id names the same origin in every series
        origin = distinct[int(each.id.partition("Slice")[2]) - 1]
        assert sides([rs[each.id]])[0] in each_series(panel, partial(windows, named=[origin]))


@pytest.fixture
def shops(make):
    """One shop opens after the first origin, one shuts before the last, and one is too new."""
    spans = {"all": range(20), "late": range(8, 20), "new": range(18, 20), "shut": range(14)}
    rows = [(shop, day) for shop, span in spans.items() for day in span]
    return make({"shop": [shop for shop, _ in rows], "t": DAYS[[day for _, day in rows]]})


def test_a_series_has_the_origins_that_it_spans(shops):
    backtest = partial(
        tr.sliding_index, shops, "t", lookback=math.inf, assess_stop="3d", origins=DAYS[[5, 12]]
    )
    with pytest.raises(ValueError, match="'shop' is new: No split fits.*`skip_small=True`"):
        backtest(by="shop")
    with pytest.warns(
        tr.ResampleWarning, match="late: .* 1 of 2 origins, such as 2024-01-06.* 1 other"
    ):
        rs = backtest(by="shop", skip_small=True)
    ids = ["all/Slice1", "all/Slice2", "late/Slice2", "shut/Slice1"]
    for table in (rs, tr.from_tidy(shops, rs.tidy())):
        assert [(split.id, split.seed) for split in table] == [(i, rs[i].seed) for i in ids]
        assert col(table.notes(), "shop") == ["new"]
    with pytest.raises(KeyError):
        rs["late/Slice1"]
    with quiet():
        short = backtest(by="shop", skip_small=True, complete=False)["shut/Slice2"]
    assert len(short.assessment_rows) == 1


@pytest.mark.parametrize(
    "origins",
    [
        "2024-01-05",
        ["2024-01-05 00:00"],
        [dt.date(2024, 1, 5)],
        (dt.datetime(2024, 1, 5),),
        np.array(["2024-01-05"], "datetime64[D]"),
        np.array(["2024-01-05"], "datetime64[ns]"),
        pd.date_range("2024-01-05", periods=1),
        pd.period_range("2024-01-05", periods=1, freq="D"),
        pd.Series(DAYS[[4, 4]], index=[7, 8]),
        pl.Series([dt.date(2024, 1, 5)]),
    ],
    ids=repr,
)
def test_every_way_of_writing_an_origin(make, origins):
    rs = tr.sliding_index(make({"t": DAYS}), "t", lookback="1d", assess_stop="1d", origins=origins)
    assert sides(rs) == [([3, 4], [5])]


NANOSECONDS = np.datetime64("2024", "ns") + np.arange(6).astype("m8[ns]")


@pytest.mark.parametrize(
    ("times", "cutoff"),
    [
        (np.arange(6) + 2**62, 2**62 + 2),
        (np.arange(6), 2.5),
        (np.arange(6), np.int8(2)),
        ((np.arange(1, 7) / 10).astype(np.float32), 0.3),
        (
            np.arange(-3, 3).astype("timedelta64[h]").astype("timedelta64[us]"),
            dt.timedelta(hours=-1),
        ),
        (np.arange(6).astype("timedelta64[h]").astype("timedelta64[us]"), "2h"),
        (NANOSECONDS, pd.Timestamp("2024") + pd.Timedelta(2)),
        (NANOSECONDS, NANOSECONDS[2]),
        ([dt.date(1500 + k, 1, 1) for k in range(6)], "1502-06-01 12:00"),
    ],
)
def test_a_cutoff_is_included_on_every_kind_of_index(make, times, cutoff):
    split = tr.initial_time_split(make({"t": times}), index="t", cutoff=cutoff)
    assert sides([split]) == [([0, 1, 2], [3, 4, 5])]


def test_origins_and_gaps_across_clock_changes(make):
    spring, zone = zoned(make, "2021-03-13T17:00", 30, 60), ZoneInfo("America/New_York")
    for noon in ("2021-03-13 12:00-05:00", dt.datetime(2021, 3, 13, 17, tzinfo=dt.UTC)):
        assert sizes(
            tr.sliding_index(spring, "t", lookback=0, assess_stop="1d", origins=[noon])
        ) == [(1, 23)]
    firsts = [held(tr.rolling_origin(spring, 1, gap=gap, index="t"))[0] for gap in ("1d", "24h")]
    assert firsts == [[24], [25]]
    twice = [dt.datetime(2021, 11, 7, 1, 30, tzinfo=zone, fold=fold) for fold in (0, 1)]
    autumn = zoned(make, "2021-11-07T04:00", 8, 30)
    assert held(tr.sliding_index(autumn, "t", lookback=0, assess_stop="30m", origins=twice)) == [
        [4],
        [6],
    ]


def test_months_run_between_month_ends_only_from_a_month_end(make):
    df = make({"t": pd.date_range("2023-01-31", periods=12, freq="ME").to_numpy()})
    for origin in ("2023-04-30", "2023-05-15"):
        rs = tr.sliding_index(df, "t", lookback=math.inf, assess_stop="1mo", origins=origin)
        assert held(rs) == [[4]]


def test_a_gap_as_a_duration_counts_the_holes_in_the_data(make):
    df = make({"t": DAYS[[0, 1, 2, 3, 7, 8, 9, 10, 11, 12]]})
    first = partial(tr.initial_time_split, df, index="t")
    assert held([first(0.4, gap="4d"), first(0.4, gap=4)]) == [[5, 6, 7, 8, 9], [8, 9]]
    assert held([first(cutoff="2024-01-06", gap=g) for g in ("4d", 4)]) == [[7, 8, 9], [8, 9]]
    three_way = tr.initial_validation_time_split(df, (0.4, 0.3), index="t", gap="2d")
    assert [rows.tolist() for rows in part_rows(three_way)] == [[0, 1, 2, 3], [4, 5, 6], [9]]


def test_an_origin_and_the_index_must_agree_about_zones(make):
    with pytest.raises(ValueError, match="holds '2021-03-14', but the index holds times with a"):
        tr.initial_time_split(zoned(make, "2021-03-13", 60, 60), index="t", cutoff="2021-03-14")
