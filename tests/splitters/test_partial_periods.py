"""A last period that the data cuts short is kept, as in rsample, and is called partial."""

import math
from contextlib import nullcontext

import pandas as pd
import polars as pl
import pytest

import tidyresample as tr


def frame(make, start, end, freq="D"):
    return make({"t": pd.date_range(start, end, freq=freq).to_numpy()})


def test_one_day_of_a_month_is_kept_and_named(make):
    with pytest.warns(tr.ResampleWarning, match="partial, as the data ends at 2024-06-01"):
        rs = tr.sliding_period(frame(make, "2024-03-01", "2024-06-01"), "t", "month")
    assert [len(split.assessment_rows) for split in rs] == [30, 31, 1]
    assert "# partial last period: assessed by 1 split\n" in repr(rs)
    assert "partial" not in repr(rs[:-1]) + repr(tr.reverse_splits(rs))


@pytest.mark.parametrize(
    ("freq", "period", "whole", "cut_short"),
    [
        ("D", "month", "2024-06-30", "2024-06-29"),
        ("D", "month", "2024-02-29", "2024-02-20"),
        ("D", "week", "2024-06-30", "2024-06-29"),
        ("B", "month", "2024-06-28", "2024-06-26"),
        ("B", "week", "2024-06-28", "2024-06-27"),
        ("bh", "day", "2023-01-05 16:00", "2023-01-05 12:00"),
        ("W-TUE", "month", "2024-05-28", "2024-05-14"),
        ("MS", "quarter", "2024-06-01", "2024-05-01"),
        ("ME", "year", "2024-12-31", "2024-10-31"),
        ("15min", "hour", "2023-01-01 05:45", "2023-01-01 05:30"),
    ],
)
def test_a_period_is_partial_by_the_rhythm_of_its_series(freq, period, whole, cut_short):
    rs = tr.sliding_period(frame(pl.DataFrame, "2023-01-01", whole, freq), "t", period)
    assert "partial" not in repr(rs)
    with pytest.warns(tr.ResampleWarning, match="last period is partial"):
        tr.sliding_period(frame(pl.DataFrame, "2023-01-01", cut_short, freq), "t", period)


@pytest.mark.parametrize("freq", ["MS", "ME", "WOM-3FRI"])
@pytest.mark.parametrize("end", ["2024-03-31", "2024-04-30"])
def test_one_figure_a_month_fills_its_month(freq, end):
    rs = tr.sliding_period(frame(pl.DataFrame, "2024-01-01", end, freq), "t", "month")
    assert "partial" not in repr(rs)


@pytest.mark.filterwarnings("ignore:Dropped 1 of 4 splits")
@pytest.mark.parametrize(
    ("options", "is_partial"),
    [({"step": 3}, False), ({"assess_stop": math.inf}, False), ({"last": 1}, True)],
)
def test_only_a_split_that_it_shortens_is_named(options, is_partial):
    df = frame(pl.DataFrame, "2024-03-01", "2024-06-01")
    with pytest.warns(tr.ResampleWarning, match="partial") if is_partial else nullcontext():
        rs = tr.sliding_period(df, "t", "month", **options)
    assert ("partial" in repr(rs)) == is_partial


def test_each_series_has_its_own_end():
    ends = {"a": "2024-05-31", "b": "2024-05-03", "c": "2024-04-02"}
    df = pl.concat(
        frame(pl.DataFrame, "2024-03-01", end).with_columns(shop=pl.lit(shop))
        for shop, end in ends.items()
    )
    with pytest.warns(tr.ResampleWarning, match="'shop' is b.*2024-05-03.*in 1 other segment"):
        rs = tr.sliding_period(df.reverse(), "t", "month", by="shop")
    assert "assessed by 2 splits" in repr(rs)
    assert "partial" not in repr(rs.filter(shop="a"))


def test_another_series_warning_does_not_hide_it():
    holed = frame(pl.DataFrame, "2024-01-01", "2024-05-31").filter(pl.col("t").dt.month() != 3)
    short = frame(pl.DataFrame, "2024-01-01", "2024-05-03")
    df = pl.concat([holed.with_columns(shop=1), short.with_columns(shop=2)])
    with pytest.warns(tr.ResampleWarning, match="is 1: Dropped.*is 2: The last period is partial"):
        tr.sliding_period(df, "t", "month", by="shop")
