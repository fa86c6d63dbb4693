"""Each mistake gets an error at the call, which names the cause and the remedy."""

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    accuracy_score,
    brier_score_loss,
    log_loss,
    make_scorer,
    recall_score,
    root_mean_squared_error,
)

import tidyresample as tr
from tests.support import assert_refused


def classify(df, **options):
    return tr.fit_resamples(tr.vfold_cv(df, 2), LogisticRegression(), "y", "x", **options)


MISTAKES = [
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
    (lambda df: tr.fit_resamples(tr.vfold_cv(df), Ridge, "x"), r"such as Ridge\(\)"),
    (
        lambda df: tr.fit_resamples(tr.vfold_cv(df), Ridge(), "x", ["x", "g"]),
        "must not hold the target",
    ),
    (
        lambda df: tr.fit_resamples(tr.vfold_cv(df), Ridge(), "x", metrics="RMSE"),
        "Did you mean 'rmse'",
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
        "different lengths",
    ),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes(make, call, message):
    assert_refused(make, call, message)
