"""Time every public function as rows grow and on awkward shapes, beside the least possible work.

Usage: python benchmarks/scaling.py [rows|shapes] [part of a job's name]
"""

import io
import pickle
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from timing import (
    LIBRARIES,
    all_frames,
    all_positions,
    drain,
    floats,
    heading,
    line,
    ms,
    peak_megabytes,
    seconds,
)

import tidyresample as tr
from tidyresample import stats

ROWS = (100, 10_000, 1_000_000, 10_000_000)
WORDS = np.array(["north", "south", "east", "west", "other"], dtype=object)


def frame(make, n, width=4, **more):
    rng = np.random.default_rng(n)
    minutes = np.arange(n) * (1000 * 1440 / n)
    keys = {
        "id": np.arange(n),
        "y": WORDS[rng.integers(0, 5, n)].tolist(),
        "arm": rng.integers(0, 2, n),
        "g": rng.integers(0, n // 5, n) * 1_000_003,
        "t": np.datetime64("2020-01-01", "us") + (minutes * 6e7).astype("m8[us]"),
    }
    return make(floats(n, width) | keys | more)


def folds(df, **options):
    return tr.vfold_cv(df, 5, seed=1, **options)


def boots(df, **options):
    return tr.bootstraps(df, 50, seed=1, **options)


def fitted(rs):
    return tr.fit_resamples(rs, Ridge(), "x0", ["x1", "x2"])


def drawn(plot, table):
    ax = plot(table, ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO())


def gather_five_folds(df):
    """The least work that five folds' frames can be."""
    rows = np.arange(len(df))
    for mask in (side for fold in range(5) for side in (rows % 5 != fold, rows % 5 == fold)):
        df[mask] if isinstance(df, pd.DataFrame) else df.filter(mask)


def size(split):
    return len(split.assessment_rows)


def interval(function, statistic, **options):
    return lambda df: function(boots(df, **options), statistic)


BY_ROWS = {
    "floor: the library's own ten gathers": gather_five_folds,
    "floor: 50 raw draws of n positions": lambda df: drain(
        np.random.default_rng(k).integers(0, len(df), len(df)) for k in range(50)
    ),
    "vfold_cv, frames": lambda df: all_frames(folds(df)),
    "vfold_cv, three strata": lambda df: all_positions(folds(df, strata=["y", "arm", "x0"])),
    "mc_cv": lambda df: all_positions(tr.mc_cv(df, times=5)),
    "initial_split": lambda df: list(tr.initial_split(df, strata="y")),
    "initial_validation_split, validation_set": lambda df: tr.validation_set(
        tr.initial_validation_split(df, strata="y")
    ),
    "bootstraps": lambda df: all_positions(boots(df)[:5]),
    "block_bootstraps": lambda df: all_positions(tr.block_bootstraps(df, 10, 5, index="t")),
    "permutations": lambda df: drain(
        split.analysis() for split in tr.permutations(df, "x0", 5, strata="arm")
    ),
    "loo_cv, lpo_cv, apparent": lambda df: [
        all_frames(rs[:2]) for rs in (tr.loo_cv(df), tr.lpo_cv(df, 1), tr.apparent(df))
    ],
    "make_strata": lambda df: tr.make_strata(df["x0"]),
    "group_vfold_cv": lambda df: all_positions(tr.group_vfold_cv(df, "g", 5, strata="y")),
    "group_mc_cv, group_initial_split": lambda df: (
        all_positions(tr.group_mc_cv(df, "g", times=4)),
        list(tr.group_initial_split(df, "g")),
    ),
    "group_initial_validation_split": lambda df: list(tr.group_initial_validation_split(df, "g")),
    "group_bootstraps": lambda df: all_frames(tr.group_bootstraps(df, "g", 5, draw_id="draw")),
    "clustering_cv": lambda df: all_positions(tr.clustering_cv(df, ["x0", "x1"], 5, seed=1)),
    "nested_cv": lambda df: all_positions(tr.nested_cv(df, boots, folds)[0].inner),
    "initial time splits": lambda df: [
        list(f(df, index="t")) for f in (tr.initial_time_split, tr.initial_validation_time_split)
    ],
    "rolling_origin, unsorted": lambda df: all_frames(
        tr.rolling_origin(df, len(df) // 2, skip=len(df) // 10, index="x0")
    ),
    "sliding_window": lambda df: repr(tr.sliding_window(df, lookback=9)),
    "sliding_index": lambda df: repr(tr.sliding_index(df, "t", lookback="3mo", assess_stop="30d")),
    "sliding_period": lambda df: all_frames(tr.sliding_period(df, "t", "month")),
    "purged_cv": lambda df: all_positions(tr.purged_cv(df, "t", embargo="5d")),
    "hash_initial_split, hash_vfold_cv": lambda df: (
        list(tr.hash_initial_split(df, "y")),
        all_positions(tr.hash_vfold_cv(df, "g", 5)),
    ),
    "hash_mc_cv, hash_bootstraps": lambda df: [
        all_positions(f(df, "g", times=5)) for f in (tr.hash_mc_cv, tr.hash_bootstraps)
    ],
    "internal_calibration_split": lambda df: list(tr.internal_calibration_split(folds(df)[0])),
    "make_splits, manual_rset": lambda df: tr.manual_rset(
        [tr.make_splits(df, df["arm"] == arm) for arm in (0, 1)]
    ),
    "reverse_splits, reshuffle_rset": lambda df: all_positions(
        tr.reverse_splits(tr.reshuffle_rset(folds(df)))
    ),
    "tidy": lambda df: folds(df).tidy(),
    "tidy, from_tidy": lambda df: tr.from_tidy(df, folds(df).tidy()),
    "tidy, from_tidy with row_id": lambda df: tr.from_tidy(df, folds(df).tidy("id"), "id"),
    "stack": lambda df: folds(df).stack("assessment"),
    "balance": lambda df: folds(df, strata="x0").balance(),
    "fold_column, fingerprint": lambda df: (folds(df).fold_column(), folds(df).fingerprint),
    "map, assign, filter, collect, to_frame, notes": lambda df: [
        (rs := folds(df).assign(n=size)).filter(size).map(size),
        rs.collect("n"),
        rs.to_frame(),
        rs.notes(),
    ],
    "as_cv": lambda df: drain(folds(df).as_cv().split(df)),
    "printing, pickling": lambda df: (boots(df)._repr_html_(), pickle.dumps(boots(df))),
    "fit_resamples, collect_metrics": lambda df: tr.collect_metrics(fitted(folds(df))),
    "fit_resamples, collect_predictions": lambda df: tr.collect_predictions(
        fitted(folds(df)), summarize=True
    ),
    "a formula, collect_metrics": lambda df: tr.collect_metrics(
        tr.fit_resamples(folds(df), "x0 ~ x1 + C(y)")
    ),
    "tune_grid, select_best, compare_models, refit": lambda df: [
        tr.select_best(fits := tr.tune_grid(folds(df), Ridge(), {"alpha": [1, 9]}, "x0", "x1")),
        tr.compare_models(fits),
        tr.refit(fits).predict(df),
    ],
    "error_632": lambda df: tr.error_632(boots(df)[:5], Ridge(), "x0", "x1", loss="squared"),
    "int_pctl, mean": interval(tr.int_pctl, stats.mean("x0")),
    "int_t, std": interval(tr.int_t, stats.std("x0")),
    "int_t, ratio": interval(tr.int_t, stats.ratio("x0", "id")),
    "int_bca, corr, strata": interval(tr.int_bca, stats.corr("x0", "x1"), strata="y"),
    "int_bca, quantile": interval(tr.int_bca, stats.quantile("x0", 0.9)),
    "int_bca, roc_auc": interval(tr.int_bca, stats.roc_auc("arm", "x0")),
    "int_bca, difference of medians": interval(
        tr.int_bca, stats.difference(stats.median("x0"), "arm")
    ),
    "int_bca, ols": interval(tr.int_bca, stats.ols("x0 ~ x1 + x2")),
    "int_pctl, vectorized": interval(tr.int_pctl, stats.vectorized(np.mean, "x0")),
    "reg_intervals, logit": lambda df: tr.reg_intervals(df, "arm ~ x1", "logit", times=50),
    "p_value, corr": lambda df: tr.p_value(tr.permutations(df, "x0", 50), stats.corr("x0", "x1")),
    "p_value, sign_flips of groups": lambda df: tr.p_value(
        tr.sign_flips(df, "x0", 50, "g"), stats.mean("x0")
    ),
    "plot_splits, plot_balance": lambda df: [
        drawn(plot, folds(df, strata="y")) for plot in (tr.plot_splits, tr.plot_balance)
    ],
}


def keyed(each):
    """Frames with `count` values in the column `k`, and `each` rows for each."""
    return lambda make, count: frame(
        make, count * each, k=np.random.default_rng(1).permutation(count * each) % count
    )


def wide(make, count):
    return frame(make, 10_000, count)


def sparse(make, count):
    rng = np.random.default_rng(1)
    return make({f"s{i}": rng.integers(0, 13, count) for i in range(5)})


def typed(make, count):
    words = WORDS[np.arange(count) % 5].tolist()
    df = frame(make, count, category=words, nullable=np.arange(count) % 7)
    if make is pd.DataFrame:
        return df.astype({"category": "category", "nullable": "Int64"})
    return df.cast({"category": pl.Categorical})


def in_chunks(make, count):
    df = keyed(50)(make, 4000)
    pieces = [df[start : start + 200_000 // count] for start in range(0, 200_000, 200_000 // count)]
    return pd.concat(pieces) if make is pd.DataFrame else pl.concat(pieces, rechunk=False)


def text_groups(make, count):
    return frame(make, 5 * count, k=[f"user{row % count}" for row in range(5 * count)])


def with_floor(name, build, count, work):
    return {name: (build, count, work), f"{name}: floor": (build, count, gather_five_folds)}


def stratified_frames(*strata):
    return lambda df: all_frames(folds(df, strata=list(strata)))


SEGMENTS = keyed(50), 100_000
# A name, then what makes a frame from a count, the larger count, and the work.
BY_SHAPE = {
    **with_floor("columns, five folds' frames", wide, 1000, stratified_frames("y")),
    **with_floor(
        "rows of text, categorical and nullable strata",
        typed,
        1_000_000,
        stratified_frames("y", "category", "nullable"),
    ),
    **with_floor("chunks, five folds' frames", in_chunks, 1000, stratified_frames("y")),
    "chunks, frames of 4,000 small segments": (
        in_chunks,
        1000,
        lambda df: all_frames(tr.mc_cv(df, times=1, by="k")),
    ),
    "rows in five sparse strata, folds": (
        sparse,
        1_000_000,
        lambda df: all_positions(folds(df, strata=list(df.columns))),
    ),
    "rows in five sparse strata, three-way": (
        sparse,
        1_000_000,
        lambda df: tr.initial_validation_split(df, (0.5, 0.3), strata=list(df.columns)),
    ),
    "rows in five sparse strata, bootstraps": (
        sparse,
        1_000_000,
        lambda df: all_positions(boots(df, strata=list(df.columns))[:5]),
    ),
    "segments, frames": (*SEGMENTS, lambda df: all_frames(folds(df, by="k"))),
    "segments, stratified positions": (
        *SEGMENTS,
        lambda df: all_positions(folds(df, by="k", strata="arm")),
    ),
    "segments, grouped positions": (
        *SEGMENTS,
        lambda df: all_positions(tr.group_vfold_cv(df, "y", 2, by="k")),
    ),
    "segments, calendar windows": (
        *SEGMENTS,
        lambda df: tr.sliding_period(df, "t", "year", by="k").to_frame(),
    ),
    "segments, tidy, from_tidy": (*SEGMENTS, lambda df: tr.from_tidy(df, folds(df, by="k").tidy())),
    "segments, balance": (*SEGMENTS, lambda df: folds(df, by="k").balance("arm")),
    "segments, collect_metrics": (
        *SEGMENTS,
        lambda df: tr.collect_metrics(folds(df, by="k"), size),
    ),
    "segments, fold_column": (*SEGMENTS, lambda df: folds(df, by="k").fold_column()),
    "segments, a formula": (
        *SEGMENTS,
        lambda df: tr.collect_metrics(tr.fit_resamples(folds(df, by="k"), "x0 ~ x1")),
    ),
    "segments, int_bca": (*SEGMENTS, interval(tr.int_bca, stats.mean("x0"), by="k")),
    "text groups, stratified folds": (
        text_groups,
        200_000,
        lambda df: all_positions(tr.group_vfold_cv(df, "k", 10, strata="y")),
    ),
    "groups, left out in turn": (
        keyed(5),
        200_000,
        lambda df: tr.group_vfold_cv(df, "k").map(size),
    ),
    "groups, int_bca": (
        keyed(5),
        200_000,
        lambda df: tr.int_bca(tr.group_bootstraps(df, "k", 200), stats.mean("x0")),
    ),
    "splits, to_frame": (frame, 1_000_000, lambda df: tr.loo_cv(df).to_frame()),
    "splits, collect_metrics": (
        frame,
        1_000_000,
        lambda df: tr.collect_metrics(tr.loo_cv(df), size),
    ),
    "splits, tidy": (frame, 1_000_000, lambda df: tr.sliding_window(df, lookback=2).tidy()),
    "splits, int_pctl of 30 rows": (
        frame,
        1_000_000,
        lambda df: tr.int_pctl(tr.bootstraps(df[:30], len(df)), stats.mean("x0")),
    ),
}


def timed(work, df):
    """Every size gets a warm-up, so that sizes can be compared."""
    warm_up = seconds(partial(work, df))
    return ms(min(seconds(partial(work, df)) for _ in range(1 if warm_up > 1 else 2)))


def by_rows(wanted):
    jobs = {name: work for name, work in BY_ROWS.items() if wanted in name}
    times, memory = {name: [] for name in jobs}, {}
    for n in ROWS:
        frames = [frame(make, n) for make in LIBRARIES.values()]
        for name, work in jobs.items():
            times[name].append(" / ".join(timed(work, df) for df in frames))
            if n == 1_000_000:
                memory[name] = f"{peak_megabytes(partial(work, frames[0])):.0f}"
    heading("Work (ms, pandas / polars)", *(f"{n:,} rows" for n in ROWS), "Peak MB at 1M")
    for name in jobs:
        line(name, *times[name], memory[name])


def by_shape(wanted):
    heading("Shape and work (ms, pandas / polars)", "Count", "A tenth of the count", "The count")
    for name, (build, count, work) in BY_SHAPE.items():
        if wanted in name:
            cells = (
                " / ".join(timed(work, build(make, k)) for make in LIBRARIES.values())
                for k in (count // 10, count)
            )
            line(name, f"{count:,}", *cells)


def main(table=None, wanted=""):
    warnings.simplefilter("ignore")
    for name, run in {"rows": by_rows, "shapes": by_shape}.items():
        if table in (None, name):
            run(wanted)


if __name__ == "__main__":
    main(*sys.argv[1:])
