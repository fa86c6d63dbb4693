"""A model for each segment, functions as models, and joining, rescoring and refitting results."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

import tidyresample as tr
from tests.support import col, lines, only, quiet, take

RNG = np.random.default_rng(0)
N = 130
STORE = np.array(["a", "b", "c"] * 42 + ["tiny"] * 4)
X = RNG.normal(size=N)
Y = X * np.where(STORE == "a", 4, 1) + RNG.normal(size=N)
DATA = {"store": STORE.tolist(), "x": X, "y": Y, "up": np.where(Y > 0, "yes", "no").tolist()}
MODELS = {"pooled": "y ~ x", "each": tr.workflow("y ~ x", by="store", min_rows=10)}
DAYS = np.datetime64("2024-01-01", "us") + np.arange(20) * np.timedelta64(1, "D")
PANEL = {"id": ["p"] * 20 + ["q"] * 20, "day": np.tile(DAYS, 2), "y": np.arange(40.0) ** 2}


@pytest.fixture
def folds(make):
    return tr.vfold_cv(make(DATA), 4, strata="store", seed=1)


def test_notes_count_the_rows_that_the_pooled_model_predicted(folds):
    fits = tr.fit_resamples(folds, MODELS)
    assert [m[:41] for m in col(fits.notes(), "message")] == [
        "The model of all rows predicted 1 of 33 a"
    ] * 2 + ["The model of all rows predicted 1 of 32 a"] * 2
    found = np.reshape(lines(tr.collect_predictions(fits), "row", "prediction"), (2, N, 2))
    same = np.isclose(found[0, :, 1], found[1, :, 1])
    assert sorted(found[0, same, 0]) == [126, 127, 128, 129]


@pytest.mark.parametrize("name", ["a", "<pooled>"])
def test_a_pooled_model_that_is_fitted_on_demand_predicts_as_a_kept_one_does(make, name):
    df = make(DATA | {"store": np.where(STORE == "a", name, STORE).tolist()})
    folds = tr.vfold_cv(df, 4, strata="store", seed=1)
    kept, on_demand = (
        col(tr.collect_predictions(tr.fit_resamples(folds, MODELS, keep_models=keep)), "prediction")
        for keep in (True, False)
    )
    assert on_demand == pytest.approx(kept)


def test_a_segment_of_one_class_is_predicted_by_the_pooled_model(make):
    df = make(DATA | {"up": np.where((Y > 0) & (STORE != "b"), "yes", "no").tolist()})
    flow = tr.workflow(LogisticRegression(), features="x", by="store", min_rows=5)
    final = tr.refit(tr.fit_resamples(tr.vfold_cv(df, 3, seed=1), flow, "up"))
    assert list(final.models) == ["a", "c"]
    assert final.fallback.classes_.tolist() == ["no", "yes"]
    found = np.array(col(final.predict(df), "probability_yes"))[STORE == "b"]
    pooled = LogisticRegression().fit(X[:, None], col(df, "up"))
    assert found == pytest.approx(pooled.predict_proba(X[STORE == "b", None])[:, 1])


def test_a_segment_that_fails_fails_its_split(folds):
    def fussy(train, new):
        assert set(train["store"]) != {"b"}, "not b"
        return np.zeros(len(new))

    with pytest.raises(AssertionError, match="not b"):
        tr.fit_resamples(folds, tr.workflow(fussy, by="store"), "y")


def test_a_segments_inner_splits_keep_groups_whole(make):
    seen = []

    def scorer(model, features, y):
        seen.append(set(np.asarray(features)[:, 0]))
        return 0.0

    df = make(DATA | {"g": np.arange(N) // 13})
    search = GridSearchCV(Ridge(), {}, cv=2, scoring=scorer)
    flow = tr.workflow(search, features=["g", "x"], by="store", min_rows=10)
    tr.fit_resamples(tr.group_vfold_cv(df, "g", 2, seed=1), flow, "y")
    assert len(seen) >= 12
    assert all(a.isdisjoint(b) for a, b in zip(seen[::2], seen[1::2], strict=True))


def test_a_kept_workflow_maps_keys_to_models(folds):
    kept = tr.fit_resamples(folds[:1], MODELS, keep_models=True)[0]["model"]
    rows = folds[0].analysis_rows
    of_a = rows[STORE[rows] == "a"]
    assert list(kept["each"]) == ["a", "b", "c"]
    assert kept["each"]["a"].coefficients["x"] == pytest.approx(np.polyfit(X[of_a], Y[of_a], 1)[0])
    assert kept["each"].fallback.coefficients == pytest.approx(kept["pooled"].coefficients)


def test_a_segment_may_have_any_name(make):
    df = make(DATA | {"store": np.where(STORE == "a", "<pooled>", STORE).tolist()})
    final = tr.refit(fit(df, by="store"), fallback=True)
    slope = np.polyfit(X[STORE == "a"], Y[STORE == "a"], 1)[0]
    assert final.models["<pooled>"].coefficients["x"] == pytest.approx(slope)


@pytest.mark.parametrize("classes", [["no", "yes"], [False, True], [3, 7]])
def test_without_a_fallback_a_row_with_no_model_has_no_class(make, classes):
    df = make(DATA | {"up": np.array(classes)[(Y > 0) * 1].tolist()})
    flow = tr.workflow(LogisticRegression(), features="x", by="store", min_rows=9, fallback=False)
    with pytest.warns(tr.ResampleWarning, match="No prediction for"):
        fits = fit(df, flow, "up", metrics=["accuracy", "matthews_corrcoef"])
    with quiet():
        final = tr.refit(fits)
        tables = [tr.collect_predictions(fits, summarize=True), final.predict(df)]
        alone = final.predict(take(df, [N - 1]))
        accuracy = only(final.score(df, metrics="accuracy"))["estimate"]
    for table in tables:
        assert set(col(table, "prediction")[:126]) == set(classes)
        assert col(table, "prediction")[126:] == [None] * 4
    assert lines(alone) == [(None, None, None)]
    is_right = np.equal(col(tables[1], "prediction"), col(df, "up"))
    assert accuracy == pytest.approx(is_right[:126].mean())


def test_a_final_models_fallback_predicts_what_a_segments_model_cannot(make):
    kind = np.where((STORE == "b") & (X > 0), "rare", "usual")
    df = take(make(DATA | {"kind": kind.tolist()}), range(126))
    final = tr.refit(fit(df, "y ~ kind", by="store"), fallback=True)
    new = make({"store": ["a"], "kind": ["rare"]})
    assert col(final.predict(new), "prediction") == pytest.approx([Y[kind == "rare"].mean()])


def test_further_columns_are_kept(make):
    def limits(train, new):
        x = new["x"].to_numpy()
        return {"x": x, "prediction": x, "lower": x - 1, "how": ["guess"] * len(x)}

    df = make(DATA)
    fits = fit(df, tr.workflow(limits, by="store"))
    for table in (tr.collect_predictions(fits, summarize=True), tr.refit(fits).predict(df)):
        assert list(table.columns)[-3:] == ["prediction", "lower", "how"]
        assert col(table, "lower") == pytest.approx(X - 1)
        assert set(col(table, "how")) == {"guess"}
    with pytest.warns(tr.ResampleWarning, match="No model was fitted"):
        table = tr.refit(fits).predict(
            make({"store": ["new", "a"], "x": [1.0] * 2, "up": ["no"] * 2})
        )
    assert lines(table) == [(None, None, None), (1, 0, "guess")]


def test_rows_that_were_sorted_and_renumbered_are_refused():
    def model(train, new):
        return new["x"].rename("prediction").sort_values().reset_index()

    with pytest.raises(ValueError, match="'index' holds the assessment rows' labels in another"):
        fit(pd.DataFrame(DATA), model)


def test_some_splits_score_as_if_only_they_were_fitted(folds):
    sliced = tr.fit_resamples(folds, "y ~ x")[:2]
    alone = tr.fit_resamples(folds[:2], "y ~ x")
    scores = col(tr.collect_metrics(tr.bind_fits({"a": sliced, "b": alone})), "estimate")
    assert scores[:2] == pytest.approx(scores[2:])


def test_fits_are_bound_after_a_column_is_added(make):
    before = fit(make({"x": X, "y": Y}), "y ~ .")
    after = fit(make({"x": X, "y": Y, "square": X**2}), "y ~ x + square")
    bound = tr.bind_fits({"before": before, "after": after})
    assert col(tr.refit(bound, model="before").tidy(), "term") == ["Intercept", "x"]
    assert col(tr.refit(bound, model="after").tidy(), "term") == ["Intercept", "x", "square"]
    assert "square" in tr.collect_predictions(bound, columns="square").columns


def test_a_formula_makes_an_estimators_features_from_the_analysis_rows(folds):
    flow = tr.workflow(Ridge(alpha=5), formula="np.exp(y / 9) ~ scale(x) + C(store)")
    found, (fitted, held) = (
        tr.fit_resamples(folds[:1], flow),
        (folds[0].analysis_rows, folds[0].assessment_rows),
    )
    scaled = (X - X[fitted].mean()) / X[fitted].std(ddof=1)
    features = np.column_stack([scaled, STORE[:, None] == ["b", "c", "tiny"]])
    expected = Ridge(alpha=5).fit(features[fitted], np.exp(Y / 9)[fitted]).predict(features[held])
    assert col(tr.collect_predictions(found), "prediction") == pytest.approx(expected)


def test_a_new_level_is_missing_to_an_encoded_estimator(make):
    rs = tr.group_vfold_cv(make(DATA), "store", seed=1)
    with pytest.raises(ValueError, match="a level that the fitted rows lack"):
        tr.fit_resamples(rs, tr.workflow(Ridge(), formula="y ~ x + store"))
    boosted = tr.workflow(HistGradientBoostingRegressor(max_iter=2), formula="y ~ x + store")
    assert len(tr.collect_predictions(tr.fit_resamples(rs, boosted))) == N


def test_compare_within_is_the_corrected_test_of_each_value(make):
    rs = tr.vfold_cv(take(make(DATA), range(126)), 3, repeats=2, strata="store", seed=1)
    fits = tr.fit_resamples(rs, MODELS, metrics="mae")
    held = pd.DataFrame(
        lines(
            tr.collect_predictions(fits, columns="store"),
            "store",
            "model",
            "split_id",
            "y",
            "prediction",
        )
    )
    scores = (held[3] - held[4]).abs().groupby([held[0], held[2], held[1]]).mean().unstack()
    by_store = (scores["each"] - scores["pooled"]).groupby(level=0)
    p = 2 * stats.t.sf(abs(by_store.mean()) / np.sqrt(by_store.var() * (1 / 6 + 1 / 2)), 5)
    holm = np.maximum.accumulate(np.sort(p) * [3, 2, 1]).clip(max=1)[p.argsort().argsort()]
    table = tr.compare_models(fits, reference="pooled", within="store")
    assert lines(table, "store", "model", "n") == [(store, "each", 6) for store in "abc"]
    assert col(table, "difference") == pytest.approx(by_store.mean().tolist())
    assert col(table, "p_value") == pytest.approx(holm)


def test_one_row_or_rounding_is_no_evidence(make):
    df = make(DATA | {"store": [*DATA["store"][:-1], "one"]})
    fits = tr.fit_resamples(tr.vfold_cv(df, 5, repeats=9, seed=1), MODELS | {"flat": "y ~ 1"})
    table = tr.compare_models(fits, reference="pooled", within="store")
    found = {
        (store, model): rest
        for store, model, *rest in lines(table, "store", "model", "difference", "p_value")
    }
    assert found["tiny", "each"] == [0, 1]
    assert found["one", "flat"][1] is None


def test_a_function_never_sees_the_target_or_the_fit_weights(make):
    def look(train, new):
        assert list(train.columns) == ["store", "x", "y", "w"]
        assert list(new.columns) == ["store", "x"]
        return new["x"]

    df = make({"store": DATA["store"], "x": X, "y": Y, "w": np.ones(N)})
    fits = tr.fit_resamples(tr.vfold_cv(df, 2, seed=1), tr.workflow(look, fit_weights="w"), "y")
    assert col(tr.collect_predictions(fits, summarize=True), "prediction") == pytest.approx(X)


def drift(train, new, steps=5):
    """More steps than are assessed, in another order, as a forecasting library might give them."""
    last = (
        pd.DataFrame({name: train[name].to_list() for name in ("id", "day", "y")})
        .groupby("id")
        .last()
    )
    rows = [
        (key, own.day + pd.Timedelta(days=h), own.y + h)
        for h in range(steps, 0, -1)
        for key, own in last.iterrows()
    ]
    return pd.DataFrame(rows, columns=["id", "day", "Drift"])


@pytest.mark.parametrize("by", [None, "id"])
def test_a_forecast_is_joined_on_its_series_and_date(make, by):
    rs = tr.sliding_index(
        make(PANEL), "day", lookback="9d", assess_start="2d", assess_stop="3d", step=4, by=by
    )
    fits = tr.fit_resamples(rs, drift, "y")
    rows, horizons, found = np.array(
        lines(tr.collect_predictions(fits), "row", "horizon", "prediction")
    ).T
    assert found == pytest.approx((rows - horizons) ** 2 + horizons)
    future = make({"id": ["q", "p"], "day": DAYS[-1] + np.array([2, 1], "m8[D]")})
    assert col(tr.refit(fits).predict(future), "prediction") == [39**2 + 2, 19**2 + 1]


def test_a_functions_keywords_are_tuned(folds):
    fits = tr.tune_grid(
        folds, lambda train, new, slope: new["x"] * slope, {"slope": [0, 2, 9]}, "y"
    )
    assert only(tr.select_best(fits))["slope"] == 2


def test_a_function_classifies(folds):
    def chances(train, new):
        p = 1 / (1 + np.exp(-new["x"].to_numpy()))
        return {"prediction": np.where(p > 0.5, "yes", "no"), "probability_yes": p}

    models = {"chances": chances, "labels": lambda train, new: ["no"] * len(new)}
    fits = tr.fit_resamples(folds, models, "up", "x")
    table = tr.collect_metrics(fits)
    assert lines(table, "model", "metric") == [
        ("chances", "accuracy"),
        ("chances", "roc_auc"),
        ("labels", "accuracy"),
    ]
    areas = [roc_auc_score(Y[s.assessment_rows] > 0, X[s.assessment_rows]) for s in folds]
    assert col(table, "estimate")[1] == pytest.approx(np.mean(areas))
    assert only(tr.select_best(fits))["metric"] == "accuracy"


def test_stored_predictions_are_scored_again(folds):
    metrics, models = (
        ["neg_log_loss", "f1_macro", "matthews_corrcoef"],
        {"a": LogisticRegression(), "b": DummyClassifier()},
    )
    again = tr.collect_metrics(tr.fit_resamples(folds, models, "up", "x"), metrics=metrics)
    assert lines(again) == lines(
        tr.collect_metrics(tr.fit_resamples(folds, models, "up", "x", metrics=metrics))
    )


def test_bound_fits_equal_one_run(folds):
    apart = {name: tr.fit_resamples(folds, model) for name, model in MODELS.items()}
    together, bound = tr.fit_resamples(folds, MODELS), tr.bind_fits(apart)
    for summary in (
        tr.collect_metrics,
        tr.compare_models,
        tr.collect_predictions,
        tr.Resamples.notes,
    ):
        assert lines(summary(bound)) == lines(summary(together))
    tuned = tr.tune_grid(folds, Ridge(), {"alpha": [1, 2]}, "y", "x")
    table = tr.collect_metrics(tr.bind_fits(bound, {"ridge": tuned}))
    assert lines(table, "model", "alpha")[::2] == [
        ("pooled", None),
        ("each", None),
        ("ridge: alpha=1", 1),
        ("ridge: alpha=2", 2),
    ]


def test_refit_takes_a_frame_of_choices(make):
    rs = tr.vfold_cv(make(DATA), 5, by="store", skip_small=True, seed=1)
    fits = tr.fit_resamples(rs, {"flat": "y ~ 1", "line": "y ~ x"})
    assert "best: line in 3 segments; median held-out rmse" in repr(fits)
    final = tr.refit(
        fits,
        model=make({"model": ["flat", "line", "flat"], "store": ["c", "a", "b"]}),
        fallback=True,
    )
    assert {key: len(each.coefficients) for key, each in final.models.items()} == {
        "a": 2,
        "b": 1,
        "c": 1,
    }
    assert len(final.fallback.coefficients) == 1
    found = final.predict(make({"store": ["tiny", "b", "new"], "x": [0.0] * 3}))
    assert col(found, "prediction") == pytest.approx([Y.mean(), Y[STORE == "b"].mean(), Y.mean()])
    assert lines(tr.refit(fits, model=tr.select_best(fits)).score(rs[0].analysis())) == lines(
        tr.refit(fits).score(rs[0].analysis())
    )


@pytest.mark.numerical
def test_refit_on_the_same_rows_makes_the_same_inner_splits(make):
    df = make(PANEL | {"x": np.sin(np.arange(40.0))})
    rs = tr.sliding_window(
        df, lookback=9, assess_start=3, assess_stop=5, step=4, index="day", by="id"
    )
    fits = tr.fit_resamples(rs, RidgeCV(np.logspace(-3, 3, 7), cv=2), "y")
    plain, given = tr.refit(fits), tr.refit(fits, data=take(df, np.arange(40)[::-1]))
    assert [each.best_score_ for each in given.models.values()] == pytest.approx(
        [each.best_score_ for each in plain.models.values()]
    )


def test_an_initial_split_is_refitted_on_the_rows_that_are_named(make):
    split = tr.initial_split(make(DATA), seed=1)
    final = tr.refit(tr.fit_resamples(split, LinearRegression(), "y", "x"), data=make(DATA))
    assert final.models[None].coef_ == pytest.approx(
        clone(LinearRegression()).fit(X[:, None], Y).coef_
    )


def fit(df, model="y ~ x", target="y", seed=1, by=None, **options):
    rs = tr.vfold_cv(df, 2, seed=seed, by=by)
    return tr.fit_resamples(rs, model, target, **options)


MISTAKES = {
    "one prediction for each of the 65": lambda df: fit(df, lambda train, new: [0.0] * 64),
    "not clear": lambda df: fit(df, lambda train, new: {"a": new["x"], "b": new["x"]}),
    "must predict numbers": lambda df: fit(df, lambda train, new: new["store"]),
    "one of the classes": lambda df: fit(df, lambda train, new: new["x"], "up"),
    "needs probabilities": lambda df: fit(
        df, lambda train, new: ["no"] * 65, "up", metrics="roc_auc"
    ),
    "function of a split": lambda df: fit(df, lambda split: 0),
    "one outcome": lambda df: fit(df, {"a": Ridge(), "b": tr.workflow(Ridge(), formula="x ~ y")}),
    "`by` holds the target": lambda df: fit(df, tr.workflow(DummyClassifier(), by="up"), "up"),
    "`by` holds the target 'x'": lambda df: fit(df, tr.workflow("I(2 * x) ~ y", by="x"), None),
    "`by` holds the target 'y'": lambda df: fit(
        df, tr.workflow(Ridge(), formula="I(2 * y) ~ x", by="y"), None
    ),
    "Only a formula can compute": lambda df: fit(df, {"a": "I(2 * y) ~ x", "b": Ridge()}, None),
    "scored by different metrics": lambda df: tr.select_best(
        tr.bind_fits(fit(df), fit(df, "y ~ 1", metrics="mae"))
    ),
    "different things by 'recall'": lambda df: tr.bind_fits(
        {
            each: fit(df[["x", "up"]], DummyClassifier(), "up", metrics="recall", pos_label=each)
            for each in ("yes", "no")
        }
    ),
    "different things by 'cost'": lambda df: tr.bind_fits(
        fit(df, metrics={"cost": lambda y, p: max(y - p)}),
        fit(df, "y ~ 1", metrics={"cost": lambda y, p: min(y - p)}),
    ),
    "could be one value, or several": lambda df: tr.tune_grid(
        tr.vfold_cv(df), Ridge(), [{"alpha": (1, 2)}, {"alpha": (3, 4)}], "y"
    ),
    "integers and None": lambda df: tr.tune_grid(
        tr.vfold_cv(df), Ridge(), pd.DataFrame({"max_iter": [5, None]}), "y"
    ),
    "`min_rows` has no effect": lambda df: tr.workflow(Ridge(), min_rows=5),
    "`features` has no effect": lambda df: tr.workflow("y ~ x", features="x"),
    "different splits": lambda df: tr.bind_fits(fit(df), fit(df, "y ~ 1", seed=2)),
    "different data": lambda df: tr.bind_fits(fit(df), fit(take(df, np.arange(N)[::-1]), "y ~ 1")),
    "different targets": lambda df: tr.bind_fits(fit(df), fit(df, "x ~ y", "x")),
    "Two models have the label": lambda df: tr.bind_fits(fit(df), fit(df)),
    "was not kept": lambda df: tr.collect_metrics(
        fit(df, lambda t, new: ["no"] * 65, "up"), metrics="roc_auc"
    ),
    "needs the model": lambda df: tr.collect_metrics(fit(df), metrics=lambda model, x, y: 0),
    "Did you mean 'pooled'": lambda df: tr.refit(fit(df, MODELS), model="poled"),
    "one row for each segment": lambda df: tr.refit(
        fit(df, MODELS), model=tr.collect_metrics(fit(df, MODELS))
    ),
    "`fallback` has no effect": lambda df: tr.refit(fit(df), fallback=True),
    "`data` names 'x'": lambda df: tr.refit(fit(df), data=df[["y"]]),
    "`fallback` has no effect without `by`. Name": lambda df: tr.workflow(Ridge(), fallback=False),
    "needs more arguments": lambda df: fit(df, lambda train, new, slope: new["x"]),
    "chooses by the target": lambda df: tr.refit(
        fit(df, MODELS), model=type(df)({"y": [1.0], "model": ["each"]})
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        MISTAKES[message](make(DATA))


def test_models_are_ranked_by_a_metric_that_all_have(make):
    df = make(DATA)
    flat, line = fit(df, "y ~ 1", metrics=["rmse", "mae"]), fit(df, "y ~ x", metrics="mae")
    assert lines(tr.select_best(tr.bind_fits(flat, line)), "model", "metric") == [("y ~ x", "mae")]


@pytest.mark.parametrize("by", [None, "id"])
def test_a_final_forecaster_gets_the_new_rows_in_the_order_of_time(make, by):
    def line(train, new):
        return col(train, "y")[-1] + np.arange(1, len(new) + 1)

    df = make({"id": ["p"] * 20, "day": DAYS, "y": np.arange(20.0)})
    rs = tr.rolling_origin(take(df, range(15)), initial=9, assess=3, index="day", by=by)
    final = tr.refit(tr.fit_resamples(rs, line, "y"))
    assert col(final.predict(take(df, [17, 19, 15, 16, 18])), "prediction") == [17, 19, 15, 16, 18]


def test_a_final_forecaster_reads_an_unnamed_index_of_dates():
    df = pd.DataFrame({"x": 0, "y": np.arange(20.0)}, index=DAYS)
    rs = tr.rolling_origin(df[:17], initial=9, assess=3)
    final = tr.refit(tr.fit_resamples(rs, lambda train, new: len(train) + np.arange(len(new)), "y"))
    assert col(final.predict(df[:16:-1]), "prediction") == [19, 18, 17]


@pytest.mark.parametrize("finish", [pd.Series.sort_index, lambda x: x.reset_index(drop=True)])
def test_a_series_is_never_put_on_other_rows_by_its_labels(finish):
    def model(train, new):
        return finish(new["x"])

    df = pd.DataFrame(PANEL | {"x": PANEL["y"]})
    rs = tr.rolling_origin(df.sort_values("day", ignore_index=True), initial=18, index="day")
    later = df.assign(day=df["day"] + pd.Timedelta(days=20))
    final = tr.refit(tr.fit_resamples(rs, model, "y"))
    assert col(final.predict(later), "prediction") == col(df, "x")
    assert col(final.predict(later[20:]), "prediction") == col(df[20:], "x")
    newest_first = df[19::-1].reset_index(drop=True)
    with pytest.raises(ValueError, match="labels in another order"):
        tr.fit_resamples(tr.initial_time_split(newest_first, index="day"), model, "y")


@pytest.mark.parametrize("name", ["prediction", "guess"])
def test_a_reordered_frame_of_floats_is_joined(make, name):
    def copy_x(train, new):
        x = np.sort(col(new, "x"))
        return make({"x": x, name: x})

    assert (
        only(tr.collect_metrics(fit(make({"x": X, "y": X}), copy_x, metrics="mae")))["estimate"]
        == 0
    )


def test_a_key_is_not_taken_for_the_prediction(make):
    df = make(
        {"day": PANEL["day"], "lag": np.arange(40), "id": np.arange(40) // 20, "y": PANEL["y"]}
    )
    with pytest.raises(ValueError, match="not clear"):
        tr.fit_resamples(
            tr.rolling_origin(df, initial=18, index="day"), lambda train, new: new, "y"
        )


def test_a_forecast_that_stops_short_is_refused(make):
    rs = tr.sliding_index(make(PANEL), "day", lookback="9d", assess_stop="6d")
    with pytest.raises(ValueError, match="0 predictions for the assessment row where"):
        tr.fit_resamples(rs, drift, "y")
