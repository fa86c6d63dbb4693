"""Durations as pandas spells them, against pandas' own reading."""

import pandas as pd
import pytest

import tidyresample as tr
from tidyresample.plans.calendar import Duration


@pytest.mark.parametrize(
    "text",
    ["2D", "1W", "3 days", "1D 6h", "1 day 30 minutes", "90min", "1.5h", "1.5D", "2hr", "5 millis"],
)
def test_a_length_is_that_of_pandas(text):
    duration = Duration.parse("gap", text)
    assert duration.about() == pd.Timedelta(text).total_seconds()
    assert Duration.parse("gap", str(duration)) == duration


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("D", "1d"),
        ("3H", "3h"),
        ("15T", "15m"),
        ("10S", "10s"),
        ("5L", "5ms"),
        ("2Q", "6mo"),
        ("1Y", "12mo"),
        ("0.5 years", "6mo"),
        ("3 months", "3mo"),
    ],
)
def test_frequencies_and_words_are_our_units(theirs, ours):
    assert Duration.parse("gap", theirs) == Duration.parse("gap", ours)


def test_splitters_take_them(make):
    df = make({"t": pd.date_range("2024-01-01", periods=12).to_numpy()})
    rs = tr.sliding_index(df, "t", lookback="2D", assess_stop="48H", step="1W")
    assert [split.analysis_rows.tolist() for split in rs] == [[0, 1, 2], [7, 8, 9]]
    assert [split.assessment_rows.tolist() for split in rs] == [[3, 4], [10, 11]]
