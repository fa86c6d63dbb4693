"""Final models: routing new rows, scoring a test set, and pickling."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import tidyresample as tr
from tests.support import col, lines


def sample(n, seed):
    rng = np.random.default_rng(seed)
    shop, x = rng.choice(["east", "west", None], n), rng.normal(size=n)
    y = np.where(shop == "east", 5 * (x > 0), x) + rng.normal(size=n) / 9
    kind, w = rng.choice(list("ab"), n).tolist(), rng.integers(1, 4, n)
    return {"shop": shop.tolist(), "x": x, "kind": kind, "w": w, "y": y}


TRAIN, TEST = sample(150, 1), sample(40, 2)
MODELS = {"line": "y ~ x + kind", "tree": DecisionTreeRegressor(max_depth=1)}


def fitted(make, models=MODELS, **options):
    rs = tr.vfold_cv(make(TRAIN), 3, by="shop", seed=1)
    return tr.refit(tr.fit_resamples(rs, models, "y", "x", weights="w", **options))


@pytest.mark.parametrize("other", [pd.DataFrame, pl.DataFrame])
def test_rows_go_to_their_own_segments_winner(make, other):
    final = pickle.loads(pickle.dumps(fitted(make, metrics=["rmse", "r2"])))
    train, test, expected, scores = pd.DataFrame(TRAIN), pd.DataFrame(TEST), np.empty(40), []
    for shop in ("east", "west", None):
        old, new = (df[df.shop.fillna("") == (shop or "")] for df in (train, test))
        expected[new.index] = (
            DecisionTreeRegressor(max_depth=1).fit(old[["x"]], old.y, old.w).predict(new[["x"]])
            if shop == "east"
            else smf.wls(MODELS["line"], old, weights=old.w).fit().predict(new)
        )
        for name, score in (("rmse", metrics.root_mean_squared_error), ("r2", metrics.r2_score)):
            value = score(new.y, expected[new.index], sample_weight=new.w)
            scores.append((shop, name, pytest.approx(value)))
    predicted = final.predict(other({name: TEST[name] for name in ("kind", "x", "shop")}))
    assert (type(predicted), list(predicted.columns)) == (other, ["prediction"])
    assert col(predicted, "prediction") == pytest.approx(expected)
    assert lines(final.score(other(TEST))) == scores
    assert list(final.models) == ["east", "west", None]


def test_a_pandas_index_is_kept():
    test = pd.DataFrame(TEST, index=np.arange(40)[::-1] // 2)
    final = fitted(pd.DataFrame)
    assert final.predict(test).index.equals(test.index)
    assert lines(final.predict(test)) == lines(final.predict(pd.DataFrame(TEST)))


def test_probabilities_cover_classes_that_a_segment_lacks(make):
    y = np.where(TRAIN["x"] > 0, "up", np.where(np.array(TRAIN["shop"]) == "east", "down", "flat"))
    df = make(TRAIN | {"y": y.tolist()})
    rs = tr.vfold_cv(df, 2, by="shop", seed=1)
    chosen = {"own": lambda model, x, y: model.score(x, y), "named": "accuracy"}
    final = tr.refit(tr.fit_resamples(rs, LogisticRegression(), "y", "x", metrics=chosen))
    table, east = final.predict(df), np.array(TRAIN["shop"]) == "east"
    theirs = LogisticRegression().fit(TRAIN["x"][east, None], y[east])
    found = np.array(lines(table, "probability_down", "probability_up", "probability_flat"))[east]
    assert found[:, :2] == pytest.approx(theirs.predict_proba(TRAIN["x"][east, None]))
    assert not found[:, 2].any()
    accuracy = np.mean(np.array(col(table, "prediction"))[east] == y[east])
    assert col(final.score(df), "estimate")[:2] == pytest.approx([accuracy] * 2)
    with pytest.raises(ValueError, match="holds 'sideways', but the classes"):
        final.score(make(TRAIN | {"y": ["sideways"] * 150}))


def test_keys_match_across_dtypes():
    days = [dt.date(2024, 1, 1), dt.date(2024, 1, 2)] * 4
    train = pl.DataFrame({"day": days, "n": [1, 2] * 4, "y": [3.0, 5.0] * 4})
    final = tr.refit(tr.fit_resamples(tr.loo_cv(train, by=["day", "n"]), "y ~ 1", metrics="mae"))
    new = pd.DataFrame({"day": pd.to_datetime(days[1:3]), "n": [2.0, 1.0]})
    assert col(final.predict(new), "prediction") == [5, 3]
    assert list(final.models) == [(days[0], 1), (days[1], 2)]


def test_new_frames_that_cannot_be_served(make):
    final = fitted(make)
    for column in ("shop", "x", "kind"):
        with pytest.raises(ValueError, match=f"lacks '{column}'"):
            final.predict(make({name: TEST[name] for name in TEST if name != column}))
    with pytest.raises(ValueError, match="lacks 'w'.*weights"):
        final.score(make({name: TEST[name] for name in TEST if name != "w"}))
    new = make({"shop": ["west"] * 3, "x": [0.0, np.nan, 0.0], "kind": ["a", "a", "new"]})
    with pytest.warns(tr.ResampleWarning, match="No prediction for 2 rows"):
        assert [p is None for p in col(final.predict(new), "prediction")] == [False, True, True]


def test_a_skipped_segment_is_an_unknown_key(make):
    df = make(TRAIN | {"shop": ["tiny", *TRAIN["shop"][1:]]})
    rs = tr.vfold_cv(df, 3, by="shop", skip_small=True, seed=1)
    for final in (
        tr.refit(tr.fit_resamples(rs, *model)) for model in (["y ~ x"], [Ridge(), "y", "x"])
    ):
        for method in (final.predict, final.score):
            with pytest.warns(tr.ResampleWarning, match="No model was fitted for 'shop' of 'tiny'"):
                values = col(method(df), "prediction" if method == final.predict else "estimate")
            assert values.count(None) == (1 if method == final.predict else 2)


@pytest.mark.parametrize(
    "model",
    [["y ~ x + kind"], ["y ~ bs(x, df=4)"], [make_pipeline(StandardScaler(), Ridge()), "y", "x"]],
)
def test_a_pickle_does_not_grow_with_the_training_data(make, model):
    def size(n):
        rs = tr.vfold_cv(make(sample(n, 1) | {"x": np.arange(n) % 9}), 2, seed=1)
        return len(pickle.dumps(tr.refit(tr.fit_resamples(rs, *model))))

    assert size(3000) < size(100) + 100


@pytest.mark.slow
def test_workers_give_the_serial_models(make):
    fits = tr.fit_resamples(tr.vfold_cv(make(TRAIN), 3, by="shop", seed=1), MODELS, "y", "x")
    serial, parallel = (tr.refit(fits, n_jobs=n).predict(make(TEST)) for n in (1, 2))
    assert lines(serial) == lines(parallel)


def test_a_test_set_never_reaches_the_final_model(make):
    df = make(sample(100, 1))
    with pytest.raises(ValueError, match="would train on its testing rows"):
        tr.refit(tr.fit_resamples(tr.initial_split(df, seed=1), Ridge(), "y", "x"))
    validation = tr.validation_set(tr.initial_validation_split(df, seed=1))
    final = tr.refit(tr.fit_resamples(validation, DecisionTreeRegressor(), "y", "x"))
    assert final.models[None].tree_.n_node_samples[0] == 80
