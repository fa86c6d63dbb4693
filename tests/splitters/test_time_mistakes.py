"""Each mistake gets an error at the call, which names the cause and the remedy."""

import datetime as dt

import pytest

import tidyresample as tr
from tests.support import assert_refused


def named(*origins, **options):
    options = {"lookback": 0, "assess_stop": "2d"} | options
    return lambda df: tr.sliding_index(df, "t", origins=origins, **options)


def cut(**options):
    return lambda df: tr.initial_time_split(df, **{"index": "t", **options})


MISTAKES = [
    (named("2024-01-05", "2023-12-31"), "'2023-12-31', which is outside.*2024-01-01 to 2024-01-30"),
    (named(dt.date(9999, 1, 1)), "9999-01-01, which is outside the data"),
    (named("2024-01-30"), "'2024-01-30', which leaves no later time"),
    (named("2024-01-05", "2024-01-29"), "'2024-01-29', at which no split fits"),
    (named("2024-01-05", lookback="1w"), "'2024-01-05', at which no split fits"),
    (named("2024-01-05 00:00Z"), "'2024-01-05 00:00Z', but the index holds dates or times with no"),
    (named("5/1/2024"), "'5/1/2024', but the index holds dates"),
    (named(20240105), "20240105, but the index holds dates"),
    (named(None), "`origins` holds <missing>"),
    (named("2024-01-05", lookback=None), "`lookback` is required.*math.inf"),
    (lambda df: tr.initial_time_split(df, 0.75, index="t", cutoff="2024-01-05"), "only one"),
    (named(), "`origins` is empty"),
    (named("2024-01-05", step=2), "no effect with `origins`"),
    (cut(cutoff="2025-01-01"), "`cutoff` holds '2025-01-01', which is outside"),
    (cut(cutoff="2024-01-05", index="id"), "but the index holds numbers. Give a number"),
    (cut(cutoff=5, index=False), "`index` must name the column that holds"),
    (cut(cutoff="2024-01-05", prop=0.5), "Give only one"),
    (cut(cutoff="2024-01-25", gap="5d"), "`gap` of 5d after the `cutoff` '2024-01-25' leaves"),
    (cut(gap="9d"), "`gap` must be below the length.*not 9d"),
    (cut(gap="1d", index="id"), "`gap` does not fit the index"),
    (lambda df: tr.rolling_origin(df, gap="1mo", index="t"), "6 and 1mo, which is longer"),
    (
        lambda df: tr.rolling_origin(df, index="y"),
        "must hold numbers, dates or datetimes.*to_datetime",
    ),
    (lambda df: tr.rolling_origin(df, 30, index="t"), "longer than the data's 30 distinct times"),
    (
        lambda df: tr.sliding_window(df, lookback=60, index=False),
        "No split fits the data's 60 rows",
    ),
    (lambda df: tr.sliding_index(df, "t"), "`assess_stop` is required on an index of dates"),
    (lambda df: tr.sliding_index(df, "t", assess_stop=1), '`assess_stop` needs a unit.*"1d"'),
    (lambda df: tr.sliding_period(df, "t"), "`period` is required. Choose from 'year'"),
    (lambda df: tr.sliding_index(df, "t", lookback=7, assess_stop="1d"), "`lookback` needs a unit"),
    (lambda df: tr.sliding_index(df, "t", assess_stop="1M"), "`assess_stop` must be a duration"),
    (cut(gap="2M"), 'Write "mo" for months, or "m" for minutes'),
    (cut(gap="2MS"), 'or "ms" for milliseconds'),
    (cut(gap="2B"), "For business days"),
    (cut(gap="0.5mo"), "Months differ in length"),
    (cut(gap="-2D"), "not negative"),
    (cut(gap="2"), "The units are"),
    (cut(gap="2 fortnights"), "The units are"),
    (lambda df: tr.sliding_index(df, "t", assess_stop=dt.timedelta(-1)), "not negative"),
    (lambda df: tr.sliding_index(df, "t", assess_start="0d", assess_stop="1d"), "longer than zero"),
    (lambda df: tr.sliding_index(df, "id", assess_stop="1d"), "does not fit the index"),
    (lambda df: tr.sliding_period(df, period="day"), "`index` must name the column"),
    (lambda df: tr.initial_time_split(df, gap=15, index=False), "`gap` must be below 15"),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes(make, call, message):
    assert_refused(make, call, message)
