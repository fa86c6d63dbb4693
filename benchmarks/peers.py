"""Time tidyresample beside the fastest peer for each job.

Usage: python benchmarks/peers.py [part of a job's name]
"""

import datetime as dt
import sys
import warnings

import numpy as np
import pandas as pd
import rapidstats
import resources
import scipy.stats
import statsmodels.api as sm
from foostrap.interface import foostrap
from sklearn import model_selection as sk
from sklearn.linear_model import Ridge
from timebasedcv import TimeBasedSplit
from timing import LIBRARIES, all_frames, all_positions, best, drain, floats, heading, line, ms

import tidyresample as tr

MILLION = 1_000_000
JOBS = []


def job(name, peer, target):
    """A job takes a frame constructor, and returns our work and the peer's."""
    return lambda build: JOBS.append((name, peer, target, build))


def classes(n):
    return np.random.default_rng(1).choice(5, n, p=[0.4, 0.3, 0.2, 0.07, 0.03])


def labelled(make, text):
    y = classes(MILLION)
    y = np.array(["north", "south", "east", "west", "other"])[y] if text else y
    return make({**floats(MILLION), "y": y})


def take(frame, rows):
    return frame.iloc[rows] if isinstance(frame, pd.DataFrame) else frame[rows]


def sample(frame):
    if isinstance(frame, pd.DataFrame):
        return frame.sample(frac=1, replace=True)
    return frame.sample(fraction=1, with_replacement=True)


def frames_of(frame, splits):
    drain((take(frame, train), take(frame, test)) for train, test in splits)


def shuffled(splitter, v):
    return splitter(v, shuffle=True, random_state=1)


for kind, target in (("text", 10), ("integer", 2)):

    @job(f"10-fold, 1M rows, {kind} strata, all positions", "`StratifiedKFold`", target)
    def _(make, text=kind == "text"):
        df = labelled(make, text)
        column = pd.Series(df["y"].to_numpy()) if text else df["y"]
        return (
            lambda: all_positions(tr.vfold_cv(df, strata="y", seed=1)),
            lambda: drain(shuffled(sk.StratifiedKFold, 10).split(df, column)),
        )


@job("10-fold, 1M rows, all positions", "`KFold`", 1.5)
def _(make):
    df = make(floats(MILLION))
    return lambda: all_positions(tr.vfold_cv(df, seed=1)), lambda: drain(
        shuffled(sk.KFold, 10).split(df)
    )


@job("10-fold, 1M rows, text strata, all frames", "`StratifiedKFold` and indexing", 2)
def _(make):
    df = labelled(make, text=True)
    return (
        lambda: all_frames(tr.vfold_cv(df, strata="y", seed=1)),
        lambda: frames_of(df, shuffled(sk.StratifiedKFold, 10).split(df, df["y"])),
    )


@job("25 holdouts, 1M rows, all positions", "`ShuffleSplit`", 3)
def _(make):
    df, peer = make(floats(MILLION)), sk.ShuffleSplit(25, train_size=0.75, random_state=1)
    return lambda: all_positions(tr.mc_cv(df, seed=1)), lambda: drain(peer.split(df))


@job("25 stratified holdouts, 1M rows, all positions", "`StratifiedShuffleSplit`", 10)
def _(make):
    df = labelled(make, text=False)
    peer = sk.StratifiedShuffleSplit(25, train_size=0.75, random_state=1)
    return lambda: all_positions(tr.mc_cv(df, strata="y", seed=1)), lambda: drain(
        peer.split(df, df["y"])
    )


for n, times, target in ((32, 2000, "2 and 1"), (MILLION, 100, 1)):

    @job(f"{times:,} bootstraps of {n:,} rows, each frame", "a `sample` loop", target)
    def _(make, n=n, times=times):
        df = make(floats(n))
        return (
            lambda: drain(split.analysis() for split in tr.bootstraps(df, times, seed=1)),
            lambda: drain(sample(df) for _ in range(times)),
        )


@job("5-fold in 2,000 segments of 100 rows, all frames", "a group-by loop with `KFold`", 2)
def _(make):
    df = make({**floats(200_000), "shop": np.random.default_rng(1).permutation(200_000) % 2000})

    def loop():
        for _, part in df.groupby("shop") if isinstance(df, pd.DataFrame) else df.group_by("shop"):
            frames_of(part, shuffled(sk.KFold, 5).split(part))

    return lambda: all_frames(tr.vfold_cv(df, v=5, by="shop", seed=1)), loop


def grouped(make):
    groups = np.random.default_rng(2).integers(0, 20_000, MILLION)
    return make({**floats(MILLION), "y": classes(MILLION), "g": groups})


@job("grouped, stratified 10-fold, 1M rows, 20,000 groups", "`StratifiedGroupKFold`", 20)
def _(make):
    df = grouped(make)
    return (
        lambda: all_positions(tr.group_vfold_cv(df, "g", v=10, strata="y", seed=1)),
        lambda: drain(sk.StratifiedGroupKFold(10).split(df, df["y"], df["g"])),
    )


@job("grouped 10-fold, the same data", "`GroupKFold`", 2)
def _(make):
    df = grouped(make)
    return (
        lambda: all_positions(tr.group_vfold_cv(df, "g", v=10, seed=1)),
        lambda: drain(sk.GroupKFold(10).split(df, groups=df["g"])),
    )


@job("300 calendar windows, 1M rows, all frames", "timebasedcv", 50)
def _(make):
    start, days = dt.datetime(2020, 1, 1), 330
    offsets = np.sort(np.random.default_rng(1).integers(0, days * 86_400 * MILLION, MILLION))
    df = make({**floats(MILLION), "t": np.datetime64(start, "us") + offsets})
    peer = TimeBasedSplit(frequency="days", train_size=30, forecast_horizon=1, stride=1)
    return (
        lambda: all_frames(tr.sliding_period(df, "t", "day", lookback=29)),
        lambda: drain(
            peer.split(df, time_series=df["t"], start_dt=start, end_dt=start + dt.timedelta(days))
        ),
    )


@job(
    "ridge, 10 folds of 10,000 rows, scores and predictions",
    "`cross_validate` and `cross_val_predict`",
    2,
)
def _(make):
    df = make(floats(10_000, 9))
    features, cv = df[[f"x{i}" for i in range(8)]], shuffled(sk.KFold, 10)

    def ours():
        fits = tr.fit_resamples(tr.vfold_cv(df, seed=1), Ridge(), "x8", metrics=["r2"])
        return tr.collect_metrics(fits), tr.collect_predictions(fits)

    def peer():
        sk.cross_validate(Ridge(), features, df["x8"], cv=cv, scoring="r2")
        sk.cross_val_predict(Ridge(), features, df["x8"], cv=cv)

    return ours, peer


def bca(df, times, statistic):
    return lambda: tr.int_bca(tr.bootstraps(df, times, seed=1), statistic)


for name, n, times, target in (
    ("mean", MILLION, 2000, 2),
    ("mean", 100_000, 2000, 1),
    ("mean", 1000, 2000, ""),
    ("median", 100_000, 2000, 2),
):

    @job(f"BCa of a {name}, {n:,} rows, {times:,} replicates", "foostrap, 2 threads", target)
    def _(make, name=name, n=n, times=times):
        df = make(floats(n))
        values, statistic = np.array(df["x0"]), "quantile" if name == "median" else name
        return (
            bca(df, times, getattr(tr.stats, name)("x0")),
            lambda: foostrap(values, statistic=statistic, boot_samples=times, random_state=1),
        )


@job("BCa of a mean, 30,000 rows, 2,000 replicates", "`scipy.stats.bootstrap`", 10)
def _(make):
    df = make(floats(30_000))
    values = (np.array(df["x0"]),)
    return (
        bca(df, 2000, tr.stats.mean("x0")),
        lambda: scipy.stats.bootstrap(values, np.mean, n_resamples=2000, batch=100, rng=1),
    )


@job("percentile interval of AUC, 100,000 rows, 1,000 replicates", "rapidstats", 5)
def _(make):
    columns = floats(100_000)
    df = make({**columns, "y": columns["x0"] + columns["x1"] > 1})
    truth, score = np.array(df["y"]), np.array(df["x0"])
    return (
        lambda: tr.int_pctl(tr.bootstraps(df, 1000, seed=1), tr.stats.roc_auc("y", "x0")),
        lambda: rapidstats.Bootstrap(1000, seed=1).roc_auc(truth, score),
    )


@job("OLS t intervals, 10,000 x 10, 1,000 replicates", "a statsmodels loop", 10)
def _(make):
    df = make(floats(10_000, 11))
    formula, matrix = "x10 ~ " + " + ".join(df.columns[:10]), sm.add_constant(df.to_numpy())

    def loop():
        for rows in np.random.default_rng(1).integers(0, 10_000, (1000, 10_000)):
            fit = sm.OLS(matrix[rows, -1], matrix[rows, :-1]).fit()
            drain((fit.params, fit.bse))

    return lambda: tr.reg_intervals(df, formula, times=1000, seed=1), loop


@job(
    "permutation test of two means, 1,000 rows, 10,000 shuffles",
    "`scipy.stats.permutation_test`",
    "",
)
def _(make):
    df = make({**floats(1000), "arm": np.arange(1000) % 2})
    arms, gap = np.array(df["x0"]).reshape(-1, 2).T, tr.stats.difference(tr.stats.mean("x0"), "arm")

    def difference(first, second, axis):
        return second.mean(axis) - first.mean(axis)

    return (
        lambda: tr.p_value(tr.permutations(df, "arm", 10_000, seed=1), gap),
        lambda: scipy.stats.permutation_test(arms, difference, n_resamples=10_000, rng=1),
    )


def main(wanted=""):
    warnings.simplefilter("ignore")
    heading(
        "Work",
        "Peer",
        *(f"{name}: ours / peer (ms)" for name in LIBRARIES),
        "Times faster",
        "Target",
    )
    for name, peer, target, build in JOBS:
        if wanted in name:
            times = [best(*build(make)) for make in LIBRARIES.values()]
            ratios = " and ".join(f"{theirs / ours:.1f}" for ours, theirs in times)
            line(
                name,
                peer,
                *(f"{ms(ours)} / {ms(theirs)}" for ours, theirs in times),
                ratios,
                target,
            )
    if not wanted:
        resources.main()


if __name__ == "__main__":
    main(*sys.argv[1:])
