"""Backtests beside utilsforecast and timebasedcv.

Usage: python benchmarks/backtests.py [part of a job's name]
"""

import datetime as dt
import math
from functools import partial

import numpy as np
import pandas as pd
from sweeps import main, sweep
from timebasedcv import TimeBasedSplit
from timing import all_frames, drain, floats
from utilsforecast.processing import backtest_splits

import tidyresample as tr

WINDOWS, HORIZON = 5, 14
LAST_DAY = np.datetime64("2024-12-31", "us")
DAY = np.timedelta64(1, "D")
MILLION = 1_000_000


def panel(make, n_series, lengths, shuffled, text):
    """Daily series that end on the same day, with `lengths` as the least and most rows."""
    rng = np.random.default_rng(1)
    lengths = rng.integers(*lengths, n_series, endpoint=True)
    days_left = lengths.cumsum().repeat(lengths) - np.arange(lengths.sum()) - 1
    ids = np.array([f"item{i:06}" for i in range(n_series)]) if text else np.arange(n_series)
    keys = {"id": ids.repeat(lengths), "t": LAST_DAY - days_left * DAY}
    order = rng.permutation(len(days_left)) if shuffled else slice(None)
    return make({name: values[order] for name, values in keys.items()} | floats(len(days_left)))


def counted(df):
    return tr.rolling_origin(df, 24, HORIZON, skip=HORIZON - 1, anchor="end", index="t", by="id")


def named(df):
    origins = LAST_DAY - HORIZON * DAY * np.arange(1, WINDOWS + 1)
    return tr.sliding_index(
        df, "t", lookback=math.inf, assess_stop=f"{HORIZON}d", origins=origins, by="id"
    )


def backtest(splitter, lengths, shuffled, text, make, n_series):
    df = panel(make, n_series, lengths, shuffled, text)
    frequency = "D" if make is pd.DataFrame else "1d"

    def ours():
        windows = splitter(df)
        return windows.stack("analysis"), windows.stack("assessment")

    def peer():
        return backtest_splits(df, WINDOWS, HORIZON, "id", "t", frequency)

    their_rows = np.sum([[len(part) for part in parts[1:]] for parts in peer()], axis=0)
    assert [len(part) for part in ours()] == their_rows.tolist(), "The two jobs differ."
    return ours, lambda: drain(peer())


# `rolling_origin` makes as many windows as fit, which is five for 94 to 107 rows.
for origins, splitter, lengths in [("counted", counted, (94, 107)), ("named", named, (75, 125))]:
    for rows, shuffled, text in [
        ("sorted", False, False),
        ("shuffled", True, False),
        ("sorted, text ids", False, True),
    ]:
        sweep(
            f"5 windows a series, both parts stacked: {origins} origins, {rows}",
            "utilsforecast",
            (10, 100, 1000, 10_000) + (100_000,) * (not text),
            unit="series",
            targets={10_000: 0.8},
        )(partial(backtest, splitter, lengths, shuffled, text))


@sweep("300 calendar windows, all frames", "timebasedcv", (1000, 100_000), targets={MILLION: 50})
def _(make, n):
    start, days = dt.datetime(2020, 1, 1), 330
    offsets = np.sort(np.random.default_rng(1).integers(0, days * 86_400 * MILLION, n))
    df = make({**floats(n), "t": np.datetime64(start, "us") + offsets.astype("m8[us]")})
    peer = TimeBasedSplit(frequency="days", train_size=30, forecast_horizon=1, stride=1)
    return (
        lambda: all_frames(tr.sliding_period(df, "t", "day", lookback=29)),
        lambda: drain(
            peer.split(df, time_series=df["t"], start_dt=start, end_dt=start + dt.timedelta(days))
        ),
    )


if __name__ == "__main__":
    main()
