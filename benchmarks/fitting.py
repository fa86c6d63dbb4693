"""Fitting and tuning, beside what one would write with scikit-learn or polars-ds.

Usage: python benchmarks/fitting.py [part of a job's name]
"""

import sys
from functools import partial

import numpy as np
import polars as pl
import polars_ds
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sweeps import main, sweep
from timing import floats, heading, line, peak_megabytes

import tidyresample as tr

FEATURES = [f"x{i}" for i in range(7)]
FORMULA = f"y ~ {' + '.join(FEATURES)}"
SCORING = ["neg_root_mean_squared_error", "r2"]


def regression(n):
    """Seven features and an outcome."""
    columns = floats(n)
    return {"y": columns.pop("x7") + sum(columns.values()), **columns}


def segmented(count):
    """Segments of 20 to 180 rows, whose keys are in no order."""
    rng = np.random.default_rng(1)
    keys = rng.permutation(np.arange(count).repeat(rng.integers(20, 181, count)))
    return {"segment": keys, **regression(len(keys))}


def arrays(df):
    return df[FEATURES].to_numpy(), df["y"].to_numpy()


def folds(v):
    return KFold(v, shuffle=True, random_state=1)


def least_squares(df):
    splits = tr.vfold_cv(df, 5, by="segment", seed=1)
    return tr.collect_metrics(tr.fit_resamples(splits, FORMULA, metrics="rmse"))


@sweep(
    "`Ridge` in each segment, 5 folds, two metrics",
    "a `cross_validate` loop on arrays",
    (2, 20),
    unit="segments",
    targets={200: 2},
)
def _(make, count):
    df = make(segmented(count))

    def ours():
        splits = tr.vfold_cv(df, 5, by="segment", seed=1)
        return tr.collect_metrics(tr.fit_resamples(splits, Ridge(), "y"))

    def peer():
        (features, y), keys = arrays(df), df["segment"].to_numpy()
        for rows in np.split(keys.argsort(), np.bincount(keys).cumsum()[:-1]):
            cross_validate(Ridge(), features[rows], y[rows], cv=folds(5), scoring=SCORING)

    return ours, peer


@sweep(
    "least squares in each segment, 5 folds",
    "polars-ds `lin_reg` in a `group_by`",
    (10, 100, 1000),
    unit="segments",
    targets={10_000: 2},
)
def _(make, count):
    columns = segmented(count)
    df, theirs = make(columns), pl.DataFrame(columns)

    def peer():
        fold = pl.int_range(pl.len()).shuffle(seed=1).over("segment") % 5
        rows, slope = theirs.with_columns(fold=fold).lazy(), pl.col("slopes").list.get
        fit = polars_ds.lin_reg(*FEATURES, target="y", add_bias=True)
        predicted = sum(pl.col(name) * slope(i) for i, name in enumerate(FEATURES)) + slope(-1)
        scores = [
            rows.filter(fold=k)
            .join(rows.filter(pl.col("fold") != k).group_by("segment").agg(slopes=fit), "segment")
            .group_by("segment")
            .agg(rmse=(pl.col("y") - predicted).pow(2).mean().sqrt())
            for k in range(5)
        ]
        return pl.concat(scores).group_by("segment").agg(pl.col("rmse").mean()).collect()

    return partial(least_squares, df), peer


@sweep("leave-one-out least squares", "`RidgeCV`", (1000, 10_000), targets={100_000: 0.2})
def _(make, n):
    df = make(regression(n))
    return (
        lambda: tr.collect_metrics(tr.fit_resamples(tr.loo_cv(df), FORMULA)),
        lambda: RidgeCV(alphas=[1e-9]).fit(*arrays(df)).best_score_,
    )


@sweep(
    "`tune_grid`, 10 `Ridge` candidates, 5 folds",
    "`GridSearchCV` on arrays, without its refit",
    (1000, 100_000),
    targets={10_000: 2},
)
def _(make, n):
    df, grid = make(regression(n)), {"alpha": np.logspace(-2, 2, 10)}

    def ours():
        splits = tr.vfold_cv(df, 5, seed=1)
        return tr.select_best(tr.tune_grid(splits, Ridge(), grid, "y", metrics="rmse"))

    search = GridSearchCV(Ridge(), grid, cv=folds(5), scoring=SCORING[0], refit=False)
    return ours, lambda: search.fit(*arrays(df))


@sweep(
    "`Ridge`, 10 folds, scores and predictions",
    "`cross_validate` and `cross_val_predict`",
    (1000,),
    targets={10_000: 2, 200_000: 2},
)
def _(make, n):
    df = make(regression(n))
    features = df[FEATURES]

    def ours():
        fits = tr.fit_resamples(tr.vfold_cv(df, seed=1), Ridge(), "y", metrics=["r2"])
        return tr.collect_metrics(fits), tr.collect_predictions(fits)

    def peer():
        cross_validate(Ridge(), features, df["y"], cv=folds(10), scoring="r2")
        cross_val_predict(Ridge(), features, df["y"], cv=folds(10))

    return ours, peer


def memory():
    heading("Least squares in each segment, 5 folds", "Data (MB)", "Peak (MB)", "Ratio")
    for count in (1000, 10_000, 30_000):
        df = pl.DataFrame(segmented(count))
        size, peak = df.estimated_size() / 1e6, peak_megabytes(partial(least_squares, df))
        line(f"{count:,} segments", f"{size:,.0f}", f"{peak:,.0f}", f"{peak / size:.1f}")


if __name__ == "__main__":
    main()
    if not sys.argv[1:]:
        memory()
