"""Backtests beside utilsforecast and timebasedcv.

Usage: python benchmarks/backtests.py [part of a job's name]
"""

import datetime as dt
import math
from functools import partial

import numpy as np
from sweeps import main, sweep
from timebasedcv import TimeBasedSplit
from timing import all_frames, drain, floats
from utilsforecast.processing import backtest_splits

import tidyresample as tr

WINDOWS, HORIZON = 5, 7
LAST_DAY = np.datetime64("2024-12-31", "us")
DAY = np.timedelta64(1, "D")
MILLION = 1_000_000


def panel(make, n_series, shuffled):
    """Daily series of 50 to 150 rows, which end on the same day."""
    rng = np.random.default_rng(1)
    lengths = rng.integers(50, 151, n_series)
    days_left = lengths.cumsum().repeat(lengths) - np.arange(lengths.sum()) - 1
    keys = {"id": np.arange(n_series).repeat(lengths), "t": LAST_DAY - days_left * DAY}
    order = rng.permutation(len(days_left)) if shuffled else slice(None)
    return make({name: values[order] for name, values in keys.items()} | floats(len(days_left)))


def counted(df):
    """`rolling_origin` cannot count windows, so the series' lengths decide how many there are."""
    return tr.rolling_origin(
        df, 15, HORIZON, skip=HORIZON - 1, anchor="end", index="t", by="id"
    )
