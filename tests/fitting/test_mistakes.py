"""Each mistake gets an error at the call, which names the cause and the remedy."""

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error

import tidyresample as tr
from tests.support import assert_refused

MISTAKES = [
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
    (lambda df: tr.fit_resamples(tr.initial_split(df), Ridge(), "x"), "manual_rset"),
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
