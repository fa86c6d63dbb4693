"""Scores by a column or by horizon, against a group-by of the predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge

import tidyresample as tr
from tests.support import col, lines

RNG = np.random.default_rng(1)
X, ORDER = RNG.normal(size=80), RNG.permutation(80)
COLUMNS = {
    "shop": ORDER % 2,
    "t": ORDER // 2 * 7,
    "kind": RNG.choice(["a", "b", None], 80).tolist(),
    "w": RNG.integers(1, 4, 80),
    "x": X,
    "y": X + RNG.normal(size=80),
}


def grouped(table, keys, score):
    df = pd.DataFrame(lines(table), columns=list(table.columns))
    return [score(rows) for _, rows in df.groupby(keys, dropna=False)]


def windows(df):
    return tr.rolling_origin(df, 20, 3, skip=2, gap=1, index="t", by="shop")


@pytest.mark.parametrize("model", [[Ridge(), "y", "x"], ["y ~ x"]])
@pytest.mark.parametrize("within", ["kind", "horizon", "origin"])
def test_each_value_is_scored_on_its_own_predictions(make, model, within):
    chosen = ["rmse", metrics.mean_absolute_error]
    fits = tr.fit_resamples(windows(make(COLUMNS)), *model, metrics=chosen, weights="w")
    predictions = tr.collect_predictions(fits, columns=["kind", "w"])

    def scores(rows):
        both = (metrics.root_mean_squared_error, metrics.mean_absolute_error)
        return [score(rows.y, rows.prediction, sample_weight=rows.w) for score in both]

    for summarize, keys in ((True, ["shop", within]), (False, ["split_id", within])):
        table = tr.collect_metrics(fits, summarize=summarize, within=within)
        assert col(table, "estimate") == pytest.approx(np.ravel(grouped(predictions, keys, scores)))
    table = tr.collect_metrics(fits, within=within)
    assert list(table.columns) == ["shop", within, "metric", "estimate", "n", "n_failed"]
    assert col(table, "n")[::2] == grouped(predictions, ["shop", within], len)


def test_rows_are_ranked_only_against_those_of_the_same_fit(make):
    rs = tr.vfold_cv(make(COLUMNS | {"y": COLUMNS["y"] > 0}), 2, seed=1)
    fits = tr.fit_resamples(rs, LogisticRegression(), "y", "x", metrics="roc_auc")
    each = grouped(
        tr.collect_predictions(fits, columns="shop"),
        ["shop", "fold"],
        lambda rows: metrics.roc_auc_score(rows.y, rows.probability_True),
    )
    found = col(tr.collect_metrics(fits, within="shop"), "estimate")
    assert found == pytest.approx(np.reshape(each, (2, 2)).mean(axis=1))


def test_own_forecasts_get_an_origin_and_a_horizon(make):
    table = tr.collect_predictions(windows(make(COLUMNS)), lambda split: [0] * 3, columns="t")
    assert lines(table, "origin", "horizon", "t")[:2] == [(133, 2, 147), (133, 3, 154)]


def test_a_column_named_horizon_is_not_confused_with_ours(make):
    df = make(COLUMNS | {"horizon": COLUMNS["w"] + 10})
    fits = tr.fit_resamples(windows(df), "y ~ x")
    assert "horizon" not in tr.collect_predictions(fits).columns
    assert set(col(tr.collect_predictions(fits), "horizon_")) == {2, 3, 4}
    assert set(col(tr.collect_metrics(fits, within="horizon_"), "horizon_")) == {2, 3, 4}
    with pytest.raises(ValueError, match="could mean your column 'horizon'.*'horizon_'"):
        tr.collect_metrics(fits, within="horizon")
    plain = tr.collect_metrics(tr.fit_resamples(tr.vfold_cv(df, 2), "y ~ x"), within="horizon")
    assert set(col(plain, "horizon")) == {11, 12, 13}
