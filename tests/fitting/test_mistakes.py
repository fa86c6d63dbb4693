"""Each mistake gets an error at the call, which names the cause and the remedy."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import (
    accuracy_score,
    brier_score_loss,
    log_loss,
    make_scorer,
    recall_score,
    root_mean_squared_error,
)
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tidyresample as tr
from tests.support import assert_refused


def classify(df, **options):
    return tr.fit_resamples(tr.vfold_cv(df, 2), LogisticRegression(), "y", "x", **options)


def numbers(df, **columns):
    return tr.vfold_cv(
        type(df)({"x": np.arange(8.0), "y": np.arange(8) % 3, "w": [1] * 8, **columns}), 2
    )


def regress(df, model=None, **options):
    return tr.fit_resamples(numbers(df), Ridge() if model is None else model, "y", **options)


def tune(df, grid, model=None, **options):
    return tr.tune_grid(numbers(df), Ridge() if model is None else model, grid, "y", **options)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def cost(truth, prediction):
    return np.mean(truth != prediction)


GRID, DECLARED = {"alpha": [1, 2]}, tr.metric(cost, response="class")
MISTAKES = [
    (lambda df: classify(df, metrics=cost), "recodes the truth and a predicted class to 1"),
    (lambda df: classify(df, metrics=DECLARED), "'cost' depends on which class is the event"),
    (
        lambda df: tr.error_632(tr.bootstraps(df), LogisticRegression(), "y", "x", loss=DECLARED),
        "neither of 'a', 'b'",
    ),
    (
        lambda df: tr.fit_resamples(
            tr.group_vfold_cv(numbers(df, w=[0, 1] * 4).data, "w"), RidgeCV(), "y"
        ),
        "one group cannot be split again.*without `cv`",
    ),
    (lambda df: tr.fit_resamples(numbers(df), Ridge()), "`target` must name"),
    (lambda df: tr.fit_resamples(numbers(df, w=[-1] * 8), "y ~ x", weights="w"), "not negative"),
    (
        lambda df: tr.fit_resamples(numbers(df, w=[None, 1] * 4), "y ~ x", weights="w"),
        "missing in 4",
    ),
    (lambda df: regress(df, scaled(KNeighborsRegressor()), weights="w"), "Regressor cannot take"),
    (
        lambda df: regress(
            df, GridSearchCV(scaled(Ridge()), {"ridge": [KNeighborsRegressor()]}), weights="w"
        ),
        "has no `sample_weight`",
    ),
    (lambda df: regress(df, weights="w", metrics=cost), "'cost' cannot take `weights`"),
    (lambda df: regress(df, fit_params={"sample_weight": 1}), "Name a column in `weights`"),
    (lambda df: regress(df, fit_params={"alpha": 1}), "Ridge.fit does not take"),
    (lambda df: regress(df, fit_params=lambda x, y: None), "must return a dict"),
    (lambda df: regress(df, validation=0.3), "`validation` has no effect"),
    (
        lambda df: regress(df, GridSearchCV(scaled(Ridge()), {}), fit_params=lambda x, y: {}),
        "cannot pass the steps",
    ),
    (lambda df: regress(df, "y ~ xx", on_error="record"), "Did you mean 'x'"),
    (lambda df: regress(df, "x ~ w"), "must predict one outcome"),
    (lambda df: regress(df, "y ~ I(y + 1)"), "from itself"),
    (lambda df: regress(df, "y ~ x", features="x"), "names its own features"),
    (lambda df: regress(df, "y ~ x", metrics="roc_auc"), "only a number for each row"),
    (lambda df: tr.fit_resamples(numbers(df), "scale(y) ~ x"), "from its own row"),
    (lambda df: tr.fit_resamples(tr.vfold_cv(df), "y ~ x"), "must hold numbers"),
    (lambda df: tune(df, {"alfa": [1]}), "Did you mean 'alpha'"),
    (lambda df: tune(df, GRID, scaled(Ridge())), "Did you mean 'ridge__alpha'"),
    (lambda df: tune(df, {"alpha": 1}), "must list the values"),
    (lambda df: tune(df, GRID, "y ~ x"), "which the model does not take"),
    (lambda df: tr.select_best(tune(df, GRID, metrics=cost)), "which way is better"),
    (lambda df: tr.refit(tune(df, GRID), "mae"), "one that was scored"),
    (lambda df: tr.refit(numbers(df)), "`refit` needs a table from"),
    (lambda df: tr.compare_models(regress(df)), "two or more models"),
    (lambda df: tr.compare_models(tune(df, GRID), reference="alpha=3"), "a `model` label"),
    (
        lambda df: tr.compare_models(tr.tune_grid(tr.loo_cv(numbers(df).data), Ridge(), GRID, "y")),
        "no scores to pair",
    ),
    (lambda df: tr.collect_metrics(regress(df), within="horizon"), "Only time splits"),
    (lambda df: tr.collect_metrics(numbers(df), len, within="x"), "needs the predictions"),
    (lambda df: tr.internal_calibration_split(numbers(df)), "must be one split"),
    (lambda df: classify(df, metrics="recall"), "Name one of 'a', 'b' in `pos_label`"),
    (lambda df: classify(df, metrics=make_scorer(recall_score, pos_label="c")), "takes 'c' as"),
    (lambda df: tr.metric(log_loss, response="proba"), "`response` must be one of"),
    (lambda df: tr.metric(log_loss, better="less"), "`better` must be one of"),
    (lambda df: tr.metric(make_scorer(recall_score)), "Put a scorer in `metrics` as it is"),
    (lambda df: tr.metric("recall"), "`fn` must be a function"),
    (
        lambda df: tr.collect_predictions(
            tr.vfold_cv(df), lambda s: s.assessment(["x", "g"]).to_numpy()
        ),
        r"Return one column, such as `predict_proba\(X\)\[:, 1\]`",
    ),
    (
        lambda df: tr.error_632(
            tr.bootstraps(df), LogisticRegression(), "y", "x", loss=brier_score_loss
        ),
        "only what `predict` returns.*For a Brier score",
    ),
    (
        lambda df: tr.error_632(
            tr.bootstraps(df), LogisticRegression(), "y", "x", loss=accuracy_score
        ),
        "must be lower for a better model",
    ),
    (lambda df: tr.fit_resamples(tr.vfold_cv(df), Ridge, "x"), r"Call it: `Ridge\(\)`"),
    (
        lambda df: tr.fit_resamples(tr.vfold_cv(df), Ridge(), "x", ["x", "g"]),
        "must not hold the target",
    ),
    (
        lambda df: tr.fit_resamples(tr.vfold_cv(df), Ridge(), "x", metrics="RMSE"),
        'pass `"rmse"`',
    ),
    (
        lambda df: tr.fit_resamples(tr.vfold_cv(df), LogisticRegression(), "y", pos_label=1),
        "classes are 'a', 'b'",
    ),
    (lambda df: tr.fit_resamples(tr.initial_validation_split(df), Ridge(), "x"), "validation_set"),
    (lambda df: tr.collect_metrics(tr.vfold_cv(df)), "needs a table from `fit_resamples`"),
    (
        lambda df: tr.error_632(tr.bootstraps(df), Ridge(), "x", "g", loss=log_loss),
        "needs probabilities",
    ),
    (
        lambda df: tr.error_632(tr.bootstraps(df), Ridge(), "x", "g", loss=root_mean_squared_error),
        "a mean over rows",
    ),
    (
        lambda df: tr.collect_metrics(
            tr.bootstraps(df, seed=1), lambda split: split.assessment_rows
        ),
        "For predictions, use `collect_predictions`",
    ),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes(make, call, message):
    assert_refused(make, call, message)
