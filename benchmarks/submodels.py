"""Tuning numbers of trees and thresholds, and pipelines in a workflow, beside scikit-learn.

Usage: python benchmarks/submodels.py [part of a job's name]
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sweeps import main, sweep
from tuning import HOUSES, LOANS, booster, coded_loans, prepared, sized
from xgboost import XGBRegressor

import tidyresample as tr

COUNTS = [100, 200, 300, 400, 500]
RMSE = "neg_root_mean_squared_error"
BOOSTERS = {
    "LightGBM": (LGBMRegressor(n_jobs=1, verbose=-1), "n_estimators"),
    "XGBoost": (XGBRegressor(n_jobs=1, max_depth=4), "n_estimators"),
    "`HistGradientBoostingRegressor`": (
        HistGradientBoostingRegressor(early_stopping=False, max_leaf_nodes=15),
        "max_iter",
    ),
}


def trees(model, parameter):
    def build(make, n):
        data = pd.get_dummies(sized(pd.DataFrame, HOUSES, n), dtype=float)
        df = make({name: data[name].to_numpy() for name in data})
        splits = tr.vfold_cv(df, 3, seed=1)
        grid = {parameter: COUNTS}
        search = GridSearchCV(model, grid, cv=splits.as_cv(), scoring=RMSE, refit=False)
        features = data.drop(columns="Sale_Price").to_numpy()
        return (
            lambda: tr.select_best(tr.tune_grid(splits, model, grid, "Sale_Price", metrics=RMSE)),
            lambda: search.fit(features, data["Sale_Price"].to_numpy()),
        )

    return build


for name, (model, parameter) in BOOSTERS.items():
    work = f"`tune_grid` over 100 to 500 trees on houses, 3 folds: {name}"
    peer = "`GridSearchCV` on arrays, without its refit"
    sweep(work, peer, (500,), targets={len(HOUSES): 2.5})(trees(model, parameter))


@sweep(
    "`race=True`, five tree counts by eight other settings on loans, 10 folds twice",
    "`GridSearchCV` on arrays, without its refit",
    (),
    targets={len(LOANS): 7},
)
def _(make, n):
    data = coded_loans()
    df = make({name: data[name].to_numpy() for name in data})
    grid = {
        "n_estimators": [20, 40, 60, 80, 100],
        "learning_rate": [0.01, 0.03, 0.1, 0.3],
        "num_leaves": [8, 31],
    }
    splits = tr.vfold_cv(df, 10, repeats=2, strata="y", seed=1)
    search = GridSearchCV(booster(), grid, cv=splits.as_cv(), scoring="roc_auc", refit=False)
    return (
        lambda: tr.select_best(tr.tune_grid(splits, booster(), grid, "y", race=True)),
        lambda: search.fit(data.drop(columns="y").to_numpy(), data["y"].to_numpy()),
    )


@sweep(
    "20 thresholds of a `LogisticRegression` pipeline on loans, 10 folds and a refit",
    "`TunedThresholdClassifierCV`",
    (500, 30_000),
    targets={len(LOANS): 0.9},
)
def _(make, n):
    df = sized(make, LOANS, n)
    splits = tr.vfold_cv(df, 10, strata="Status", seed=1)
    pipeline = prepared(LOANS, "Status", LogisticRegression())
    thresholds = np.linspace(0.05, 0.95, 20)
    model = FixedThresholdClassifier(pipeline)
    grid = {"threshold": thresholds}
    features = df[[name for name in df.columns if name != "Status"]]
    search = TunedThresholdClassifierCV(pipeline, thresholds=thresholds, cv=splits.as_cv())

    def ours():
        return tr.refit(tr.tune_grid(splits, model, grid, "Status", metrics="balanced_accuracy"))

    return ours, lambda: search.fit(features, df["Status"].to_numpy())


@sweep(
    "`tune_grid`, 20 `Ridge` values in a pipeline in `workflow(by=)` on houses, 5 folds",
    "the same search on a table with `by`",
    (30_000,),
    targets={len(HOUSES): 0.9},
)
def _(make, n):
    df = sized(make, HOUSES, n)
    model = prepared(HOUSES.drop(columns="Bldg_Type"), "Sale_Price", Ridge())
    grid = {"ridge__alpha": np.logspace(-2, 3, 20)}

    def search(model, **design):
        splits = tr.vfold_cv(df, 5, seed=1, **design)
        return tr.select_best(tr.tune_grid(splits, model, grid, "Sale_Price", metrics=RMSE))

    return (
        lambda: search(tr.workflow(model, by="Bldg_Type"), strata="Bldg_Type"),
        lambda: search(model, by="Bldg_Type"),
    )


if __name__ == "__main__":
    main()
