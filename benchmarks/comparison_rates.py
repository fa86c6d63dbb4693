"""How often `compare_models` calls two models different, when they are and when they are not.

Usage: python benchmarks/comparison_rates.py

Each sample is a segment of one frame. Its outcome is `y = first * a + second * b + noise`, and the
models are `y ~ a` and `y ~ b`, scored by RMSE. The three inputs are independent and standard
normal, so the models are equally good exactly when the two slopes are equal. In the grouped
samples, half of each input's variance is shared by the five rows of a group.

In a backtest, each sample is a series in time order, and all three inputs are autocorrelated.
"""

from functools import partial

import numpy as np
import polars as pl
from scipy import signal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.tree import DecisionTreeRegressor
from timing import heading, line

import tidyresample as tr

SAMPLES, ROWS, GROUP_SIZE = 2000, 200, 5
MODELS = {"a": "y ~ a", "b": "y ~ b"}
SLOPES = {
    "Equal, both useful": (1, 1),
    "Equal, both weak": (0.2, 0.2),
    "Equal, both useless": (0, 0),
    "RMSE 12% lower": (1, 0.75),
    "RMSE 21% lower": (1, 0.5),
}
# Each splitter, and the share of the variance that lies between groups.
DESIGNS = {
    "5 folds": (partial(tr.vfold_cv, v=5), 0),
    "10 folds": (partial(tr.vfold_cv, v=10), 0),
    "10 folds, 10 repeats": (partial(tr.vfold_cv, v=10, repeats=10), 0),
    "Monte Carlo, 25 splits": (partial(tr.mc_cv, times=25), 0),
    "10 grouped folds": (partial(tr.group_vfold_cv, group="group", v=10), 0.5),
    "grouped Monte Carlo, 25 splits": (partial(tr.group_mc_cv, group="group", times=25), 0.5),
}
# Each backtest's number of windows, their length, and the steps from one origin to the next.
BACKTESTS = {
    "3 windows of 3 steps": (3, 3, 3),
    "10 windows of 3 steps": (10, 3, 3),
    "40 windows of 3 steps": (40, 3, 3),
    "30 windows of 1 step": (30, 1, 1),
    "100 windows of 1 step": (100, 1, 1),
    "6 overlapping windows of 12 steps": (6, 12, 1),
    "60 overlapping windows of 12 steps": (60, 12, 1),
}
# The inputs' autocorrelation, and the slopes.
SERIES = {
    "Equal, independent": (0, (1, 1)),
    "Equal, autocorrelation 0.5": (0.5, (1, 1)),
    "Equal, autocorrelation 0.9": (0.9, (1, 1)),
    "RMSE 21% lower, independent": (0, (1, 0.5)),
}
FIRST_WINDOW = 100


def samples(slopes, shared):
    rng, row = np.random.default_rng(2024), np.arange(SAMPLES * ROWS)
    group = row // GROUP_SIZE
    own, common = rng.normal(size=(2, 3, len(row)))
    a, b, noise = (1 - shared) ** 0.5 * own + shared**0.5 * common[:, group]
    y = slopes[0] * a + slopes[1] * b + noise
    return pl.DataFrame({"sample": row // ROWS, "group": group, "a": a, "b": b, "y": y})


class Tree(RegressorMixin, BaseEstimator):
    """A fully grown tree on one column, whose fit changes much more with its rows."""

    def __init__(self, column):
        self.column = column

    def fit(self, features, y):
        self.tree_ = DecisionTreeRegressor().fit(features[self.column].to_numpy()[:, None], y)
        return self

    def predict(self, features):
        return self.tree_.predict(features[self.column].to_numpy()[:, None])


def rate(splitter, data, models=MODELS):
    fits = tr.fit_resamples(splitter(data, by="sample", seed=1), models, "y", metrics="rmse")
    return (tr.compare_models(fits)["p_value"] <= 0.05).mean()


def rates_within(splitter, sizes=(2, 3, 5, 10, 30, 150)):
    """For values of so many rows, how often the interval leaves out the true difference of 0."""
    value = np.tile(np.repeat(sizes, sizes), SAMPLES)
    data = samples((1, 1), 0).with_columns(value=value)
    fits = tr.fit_resamples(splitter(data, by="sample", seed=1), MODELS, metrics="rmse")
    table = tr.compare_models(fits, within="value").fill_nan(None).sort("value")
    missed = ((pl.col("lower") > 0) | (pl.col("upper") < 0)).mean()
    return dict(table.group_by("value", maintain_order=True).agg(missed).rows())


def backtest_rate(windows, length, step, correlation, slopes):
    n, burn_in = FIRST_WINDOW + (windows - 1) * step + length, 100
    shocks = np.random.default_rng(2024).normal(size=(3, SAMPLES, burn_in + n))
    series = signal.lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], shocks)
    a, b, noise = series[..., burn_in:].reshape(3, -1)
    y = slopes[0] * a + slopes[1] * b + noise
    data = pl.DataFrame({"sample": np.arange(len(y)) // n, "a": a, "b": b, "y": y})
    splits = tr.rolling_origin(data, FIRST_WINDOW, length, skip=step - 1, by="sample")
    fits = tr.fit_resamples(splits, MODELS, metrics="rmse")
    return (tr.compare_models(fits)["p_value"] <= 0.05).mean()


def backtests():
    heading("Backtest", *SERIES)
    for name, windows in BACKTESTS.items():
        line(name, *(f"{backtest_rate(*windows, *each):.1%}" for each in SERIES.values()))


if __name__ == "__main__":
    print(f"{SAMPLES:,} samples of {ROWS} rows, so a rate of 5% has a standard error of", end=" ")
    print(f"{(0.05 * 0.95 / SAMPLES) ** 0.5:.1%}.")
    heading("Splits", *SLOPES)
    for name, (splitter, shared) in DESIGNS.items():
        line(name, *(f"{rate(splitter, samples(each, shared)):.1%}" for each in SLOPES.values()))
    trees = rate(DESIGNS["10 folds"][0], samples((1, 1), 0), {"a": Tree("a"), "b": Tree("b")})
    print(f"\nWith fully grown trees, equal and both useful, on 10 folds: {trees:.1%}.")

    for name in list(DESIGNS)[1:4]:
        rates = rates_within(DESIGNS[name][0]).items()
        print(f"`within`, {name}:", ", ".join(f"{each:.1%} of {n} rows" for n, each in rates))
    backtests()
