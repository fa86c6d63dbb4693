"""Each mistake gets an error at the call, which names the cause and the remedy."""

import datetime as dt

import pytest

import tidyresample as tr
from tests.support import assert_refused

MISTAKES = [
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
    (lambda df: tr.sliding_index(df, "t", assess_stop=dt.timedelta(-1)), "not negative"),
    (lambda df: tr.sliding_index(df, "t", assess_start="0d", assess_stop="1d"), "longer than zero"),
    (lambda df: tr.sliding_index(df, "id", assess_stop="1d"), "does not fit the index"),
    (lambda df: tr.sliding_period(df, period="day"), "`index` must name the column"),
    (lambda df: tr.initial_time_split(df, gap=15, index=False), "`gap` must be below 15"),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes(make, call, message):
    assert_refused(make, call, message)
