"""Scores by a column or by horizon, against a group-by of the predictions."""

from functools import partial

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


@pytest.mark.parametrize(
    ("model", "within"),
    [([Ridge(), "y", "x"], "kind"), (["y ~ x"], "horizon"), (["y ~ x"], "origin")],
)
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


def test_rows_are_ranked_only_against_those_of_the_same_fit():
    rs = tr.vfold_cv(pd.DataFrame(COLUMNS | {"y": COLUMNS["y"] > 0}), 2, seed=1)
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


# A choice for each value

STORES = np.repeat(np.arange(6), [60, 30, 12, 4, 2, 1])[RNG.permutation(109)]
SLOPES = RNG.normal(size=109)
SALES = {
    "store": STORES.astype(np.int8),
    "t": np.arange(109),
    "x": SLOPES,
    "y": SLOPES * (STORES % 2) + RNG.normal(size=109),
}
CANDIDATES = {
    "flat": "y ~ 1",
    "line": "y ~ x",
    "local": tr.workflow("y ~ x", by="store", min_rows=5),
}


def rmse_of(rows):
    return np.sqrt(((rows.y - rows.prediction) ** 2).mean())


def best_on(rows):
    scores = rows.groupby("model", sort=False)[["y", "prediction"]].apply(rmse_of)
    return scores.index[np.isclose(scores, scores.min(), rtol=1e-12, atol=0)][0]


@pytest.mark.parametrize(
    ("splitter", "judges"),
    [
        (
            partial(tr.vfold_cv, v=3, repeats=2, seed=1),
            lambda rows, one: (rows["repeat"] == one["repeat"]) & (rows.fold != one.fold),
        ),
        (
            partial(tr.rolling_origin, initial=37, assess=18, skip=17, index="t"),
            lambda rows, one: rows.origin < one.origin,
        ),
    ],
    ids=["folds", "windows"],
)
def test_each_value_gets_its_own_winner_and_an_honest_score(splitter, judges):
    fits = tr.fit_resamples(splitter(pd.DataFrame(SALES)), CANDIDATES, metrics="rmse")
    expected = []
    for store, rows in tr.collect_predictions(fits, columns="store").groupby("store"):
        chosen = [
            piece[piece.model == best_on(rows[judges(rows, piece.iloc[0])])]
            for _, piece in rows.groupby("split_id")
            if judges(rows, piece.iloc[0]).any()
        ]
        corrected = pytest.approx(rmse_of(pd.concat(chosen))) if chosen else None
        won = rows[rows.model == best_on(rows)]
        expected.append((store, best_on(rows), pytest.approx(rmse_of(won)), len(won), corrected))
    best = tr.select_best(fits, within="store")
    assert lines(best, "store", "model", "estimate", "n", "corrected") == expected
    assert len(set(col(best, "model"))) > 1


def test_the_choices_have_the_keys_and_values_in_their_own_dtypes(make):
    df = make(SALES | {"half": SALES["t"] % 2 == 0, "kind": ["a", None, "b"] * 36 + ["a"]})
    fits = tr.tune_grid(
        tr.vfold_cv(df, 2, by="half", seed=1), Ridge(), {"alpha": [1, 99]}, "y", "x"
    )
    best = tr.select_best(fits, within=["store", "kind"])
    keys = ["half", "store", "kind"]
    ours = ["model", "alpha", "metric", "estimate", "std_error", "n", "corrected"]
    assert list(best.columns) == keys + ours
    assert [best[name].dtype for name in keys] == [df[name].dtype for name in keys]
    scores = tr.collect_metrics(fits, within=["store", "kind"], metrics="rmse")
    assert lines(best, *keys) == lines(scores, *keys)[::2]
    least = np.reshape(col(scores, "estimate"), (-1, 2)).min(axis=1)
    assert col(best, "estimate") == pytest.approx(least)


def test_a_values_standard_error_is_that_of_its_splits_scores():
    fits = tr.fit_resamples(tr.vfold_cv(pd.DataFrame(SALES), 4, seed=1), CANDIDATES, metrics="mae")
    by_split = tr.collect_metrics(fits, summarize=False, within="store")
    errors = by_split.groupby(["store", "model"])["estimate"].sem()
    best = tr.select_best(fits, within="store")
    expected = errors[lines(best, "store", "model")].to_numpy()
    assert best["std_error"].to_numpy() == pytest.approx(expected, nan_ok=True)
    scores = tr.collect_metrics(fits, within="store")["estimate"].to_numpy().reshape(6, 3)
    is_close = scores <= (scores.min(axis=1) + np.nan_to_num(expected))[:, None]
    simplest = tr.select_best(fits, within="store", one_std_error=True)
    assert col(simplest, "model") == [list(CANDIDATES)[i] for i in is_close.argmax(axis=1)]


def test_a_value_that_cannot_be_scored_has_no_winner(make):
    df = make(SALES | {"y": (SALES["y"] > 0) | (STORES > 1)})
    grid = {"C": [0.1, 1]}
    fits = tr.tune_grid(tr.vfold_cv(df, 2, seed=1), LogisticRegression(), grid, "y", "x")
    with pytest.warns(tr.ResampleWarning, match="No candidate.* for 'store' of 2, 3, 4, 5"):
        best = tr.select_best(fits, within="store")
    assert lines(best, "model", "estimate", "n")[2:] == [(None, None, 0)] * 4
    areas = col(tr.collect_metrics(fits, within="store", metrics="roc_auc"), "estimate")
    assert col(best, "estimate")[:2] == pytest.approx([max(areas[:2]), max(areas[2:4])])


def test_each_target_gets_its_own_winner(make):
    df = make({"x": SLOPES, "a": 3 * SLOPES, "b": RNG.normal(size=109)})
    fits = tr.tune_grid(tr.vfold_cv(df, 3, seed=1), Ridge(), {"alpha": [0.1, 1e4]}, ["a", "b"])
    scores = lines(tr.collect_metrics(fits, within="target", metrics="rmse"), "estimate", "alpha")
    best = tr.select_best(fits, within="target")
    assert lines(best, "target", "estimate", "alpha") == [
        ("a", *min(scores[:2])),
        ("b", *min(scores[2:])),
    ]
