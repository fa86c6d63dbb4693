"""`fit_resamples` and its summaries, against scikit-learn's own loops."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import curve_fit
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneOut,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import tidyresample as tr
from tests.support import col, lines, numbered, only, quiet

pytestmark = pytest.mark.numerical
approx = partial(pytest.approx, rel=1e-9, abs=1e-12)
FEATURES = ["a", "b"]


@pytest.fixture
def df(make):
    rng = np.random.default_rng(1)
    a, b, noise = rng.normal(size=(3, 90))
    y = a + b + noise
    df = make(
        {
            "a": a,
            "b": b,
            "gappy": np.where(noise > 1, np.nan, b),
            "y": y,
            "shop": np.arange(90) % 3,
            "status": np.where(y > 0.5, "bad", "good").tolist(),
        }
    )
    return df.set_axis(rng.permutation(90) // 2) if make is pd.DataFrame else df


def arrays(df, target, features=FEATURES):
    return df[features].to_numpy(), np.array(col(df, target))


def estimates(fits):
    return dict(lines(tr.collect_metrics(fits), "metric", "estimate"))


class Echo(RegressorMixin, BaseEstimator):
    def __init__(self, drop=0):
        self.drop = drop

    def fit(self, features, y):
        self.columns_ = list(features.columns)
        return self

    def predict(self, features):
        return features.to_numpy()[self.drop :, 0]


def test_regression_equals_scikit_learn(df):
    rs, model = tr.vfold_cv(df, 5, seed=1), make_pipeline(SimpleImputer(), Ridge())
    fits = tr.fit_resamples(
        rs, model, "y", ["a", "gappy"], metrics=["rmse", "mae", "r2", "neg_max_error"]
    )
    data, names = (
        arrays(df, "y", ["a", "gappy"]),
        ["neg_root_mean_squared_error", "neg_mean_absolute_error", "r2", "neg_max_error"],
    )
    theirs = cross_validate(model, *data, cv=rs.as_cv(), scoring=names)
    scores = np.column_stack([theirs[f"test_{name}"] for name in names]) * [-1, -1, 1, 1]
    assert col(tr.collect_metrics(fits, summarize=False), "estimate") == approx(scores.ravel())
    assert col(tr.collect_metrics(fits), "std_error") == approx(
        scores.std(axis=0, ddof=1) / np.sqrt(5)
    )
    predictions = tr.collect_predictions(fits, summarize=True)
    assert col(predictions, "prediction") == approx(cross_val_predict(model, *data, cv=rs.as_cv()))
    assert col(predictions, "y") == col(df, "y")


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
@pytest.mark.parametrize("event", ["bad", "good"])
def test_a_text_target_equals_scikit_learn_on_its_event(df, model, event):
    rs, names = (
        tr.vfold_cv(df, 3, strata="status", seed=1),
        ["roc_auc", "f1", "average_precision", "accuracy"],
    )
    features, y = arrays(df, "status")
    theirs = cross_validate(model, features, y == event, cv=rs.as_cv(), scoring=names)
    functions = {"auc": metrics.roc_auc_score, "f": metrics.f1_score}
    fits = tr.fit_resamples(
        rs, model, "status", FEATURES, metrics={n: n for n in names} | functions, pos_label=event
    )
    assert list(estimates(fits).values()) == pytest.approx(
        [theirs[f"test_{n}"].mean() for n in names + names[:2]]
    )


def test_functions_and_scorers_get_what_they_need(df):
    rs = tr.vfold_cv(df, 3, strata="status", seed=1)
    ours = {
        "loss": metrics.log_loss,
        "brier": partial(metrics.brier_score_loss, pos_label="bad"),
        "recall": metrics.make_scorer(metrics.recall_score, pos_label="bad"),
        "hits": tr.metric(lambda truth, predicted: np.mean(truth == predicted), response="class"),
        "slope": lambda model, features, y: model.coef_[0, 0],
    }
    theirs = {
        **ours,
        "loss": "neg_log_loss",
        "hits": "accuracy",
        "brier": metrics.make_scorer(
            metrics.brier_score_loss, response_method="predict_proba", pos_label="bad"
        ),
    }
    score = partial(cross_val_score, LogisticRegression(), *arrays(df, "status"), cv=rs.as_cv())
    expected = {name: score(scoring=scorer).mean() for name, scorer in theirs.items()}
    fits = tr.fit_resamples(
        rs, LogisticRegression(), "status", FEATURES, metrics=ours, pos_label="good"
    )
    assert estimates(fits) == pytest.approx(expected | {"loss": -expected["loss"]})


def test_probabilities_are_joined_to_their_rows_and_averaged(df):
    rs = tr.vfold_cv(df, 3, 2, strata="status", seed=1)
    fits = tr.fit_resamples(rs, LogisticRegression(), "status", FEATURES)
    repeats = [
        cross_val_predict(
            LogisticRegression(),
            *arrays(df, "status"),
            cv=rs.filter(repeat=r).as_cv(),
            method="predict_proba",
        )
        for r in (1, 2)
    ]
    chance, by_row = (
        np.mean(repeats, axis=0)[:, 0],
        tr.collect_predictions(fits, columns="a", summarize=True),
    )
    assert list(by_row.columns) == [
        "row",
        "status",
        "a",
        "prediction",
        "probability_bad",
        "probability_good",
    ]
    assert col(by_row, "probability_bad") == pytest.approx(chance)
    assert col(by_row, "prediction") == np.where(chance > 0.5, "bad", "good").tolist()
    assert list(estimates(fits)) == ["accuracy", "roc_auc"]


def test_a_class_that_a_fit_never_saw_has_no_probability(make):
    df = make({"x": np.arange(9.0), "y": list("abbbbcccc")})
    fits = tr.fit_resamples(tr.loo_cv(df), LogisticRegression(), "y")
    first = lines(tr.collect_predictions(fits), "probability_a", "probability_b", "probability_c")[
        0
    ]
    assert first[0] == 0
    assert first[1] > 0.9


def test_predictions_land_on_their_own_rows_from_one_fit(df):
    rs = tr.vfold_cv(df, 3, 2, by="shop", seed=1)
    fits = tr.fit_resamples(rs, Echo(), "y", ["a"], keep_models=True)
    predictions = tr.collect_predictions(fits, columns=["a", "shop"])
    assert len(predictions) == 180
    assert (
        col(predictions, "prediction")
        == col(predictions, "a")
        == [col(df, "a")[row] for row in col(predictions, "row")]
    )
    errors = np.subtract(col(predictions, "y"), col(predictions, "a")).reshape(18, 10)
    assert col(tr.collect_metrics(fits, summarize=False), "estimate")[::2] == approx(
        np.sqrt((errors**2).mean(axis=1))
    )


def test_default_features_leave_out_keys(df):
    rs = tr.group_bootstraps(df, "b", 1, by="shop", draw_id="draw", seed=1)
    model = tr.fit_resamples(rs, Echo(), "y", metrics=[], keep_models=True)[0]["model"]
    assert model.columns_ == ["a", "gappy", "status"]


def test_too_few_predictions_are_an_error_not_a_shift(df):
    rs = tr.vfold_cv(df, 3)
    with pytest.raises(ValueError, match="one prediction for each of the 30"):
        tr.fit_resamples(rs, Echo(drop=1), "y", ["a"])
    with pytest.raises(ValueError, match="one prediction for each of the 30"):
        tr.collect_predictions(rs, lambda split: split.assessment()["a"][1:])


def test_labelled_predictions_in_another_order_are_refused():
    rs = tr.vfold_cv(pd.DataFrame({"x": np.arange(9.0)}, index=list("abcdefghi")), 3)
    with pytest.raises(ValueError, match="another order"):
        tr.collect_predictions(
            rs, lambda split: split.assessment()["x"].sort_values(ascending=False)
        )
    with pytest.raises(ValueError, match="another order"):
        tr.collect_predictions(rs, lambda split: pd.concat({"key": split.assessment()["x"][::-1]}))


def test_models_are_compared_within_each_segment(df):
    rs, models = (
        tr.vfold_cv(df, 3, by="shop", seed=1),
        {"ridge": Ridge(30), "plain": LinearRegression()},
    )
    fits = tr.fit_resamples(rs, models, "y", FEATURES, metrics="r2", keep_models=True)
    summary = lines(tr.collect_metrics(fits), "shop", "model", "estimate")
    assert [line[:2] for line in summary] == [(shop, name) for shop in range(3) for name in models]
    for shop, name, estimate in summary:
        theirs = cross_validate(models[name], *arrays(df, "y"), cv=rs.filter(shop=shop).as_cv())
        assert estimate == approx(theirs["test_score"].mean())
    assert col(tr.collect_predictions(fits), "model") == ["ridge"] * 90 + ["plain"] * 90
    assert list(fits[0]["model"]) == list(models)


def test_one_failing_model_does_not_take_the_others_with_it(df):
    models = {"imputed": make_pipeline(SimpleImputer(), Ridge()), "bare": Ridge()}
    with pytest.warns(tr.ResampleWarning, match="^'bare' failed in 3 of 3 splits"):
        fits = tr.fit_resamples(
            tr.vfold_cv(df, 3), models, "y", ["gappy"], metrics="rmse", on_error="record"
        )
    assert lines(tr.collect_metrics(fits), "model", "n", "n_failed") == [
        ("imputed", 3, 0),
        ("bare", 0, 3),
    ]
    assert col(fits.notes(), "step") == ["bare"] * 3
    assert set(col(tr.collect_predictions(fits), "model")) == {"imputed"}


def test_failed_and_apparent_splits_stay_out_of_the_mean(make):
    scores = {"Bootstrap1": 0.9, "Bootstrap3": 0.5, "Apparent": 1.0}
    with quiet():
        rs = tr.bootstraps(numbered(make, 30), 3, True, seed=1).assign(
            auc=lambda split: scores[split.id], on_error="record"
        )
    assert lines(tr.collect_metrics(rs, "auc"), "metric", "estimate", "n", "n_failed") == [
        ("auc", 0.7, 2, 1)
    ]


def test_replicates_with_nothing_out_of_bag_are_counted_and_skipped(df):
    boots = tr.group_bootstraps(df, "shop", 90, apparent=True, seed=1)
    empty = col(boots.to_frame(), "n_assessment").count(0)
    with pytest.warns(tr.ResampleWarning, match="Nothing to assess"):
        fits = tr.fit_resamples(boots, Ridge(), "y", FEATURES, metrics="mae")
    for summary in (
        tr.collect_metrics(fits),
        tr.collect_metrics(boots, lambda split: 1 / len(split.assessment())),
    ):
        assert lines(summary, "n", "n_failed") == [(90 - empty, empty)]
    assert empty > 10
    assert "Apparent" not in col(tr.collect_predictions(fits), "split_id")


def held_mean(split):
    return split.assessment()["y"].mean()


def test_standard_errors_do_not_shrink_with_repeats(df):
    rs = tr.vfold_cv(df, 5, 40, seed=1)
    scores = np.reshape(rs.map(held_mean), (40, 5))
    assert only(tr.collect_metrics(rs, held_mean))["std_error"] == approx(
        np.sqrt(scores.var(axis=1, ddof=1).mean() / 5)
    )
    for rs in (tr.mc_cv(df, 0.8, 200, seed=1), tr.bootstraps(df, 200, seed=1)):
        held = np.mean(col(rs.to_frame(), "n_assessment"))
        ratio = held / (90 - held)  # a bootstrap's copies do not count
        expected = np.sqrt(np.var(rs.map(held_mean), ddof=1) * (1 / 200 + ratio))
        for table in (rs, tr.from_tidy(df, rs.tidy())):
            assert only(tr.collect_metrics(table, held_mean))["std_error"] == approx(expected)
    of_the_mean = np.std(col(df, "y"), ddof=1) / np.sqrt(90)
    assert only(tr.collect_metrics(tr.loo_cv(df), held_mean))["std_error"] == approx(of_the_mean)
    assert only(tr.collect_metrics(tr.lpo_cv(df, 2), held_mean))["std_error"] == pytest.approx(
        of_the_mean, rel=0.02
    )


def test_single_rows_are_scored_together(df):
    features, y = arrays(df, "y")
    pooled = cross_val_predict(Ridge(), features, y, cv=LeaveOneOut())
    for rs in (tr.loo_cv(df), tr.vfold_cv(df, 90)):
        summary = only(
            tr.collect_metrics(tr.fit_resamples(rs, Ridge(), "y", FEATURES, metrics="r2"))
        )
        assert (summary["estimate"], summary["std_error"]) == (
            approx(metrics.r2_score(y, pooled)),
            None,
        )


def test_pooled_probabilities_are_scored_but_not_ranked(df):
    rs, model = tr.rolling_origin(df, 70), LogisticRegression()
    fits = tr.fit_resamples(
        rs, model, "status", FEATURES, metrics="neg_brier_score", pos_label="bad"
    )
    status, chance = np.array(
        lines(tr.collect_predictions(fits), "status", "probability_bad"), dtype=object
    ).T
    assert estimates(fits)["neg_brier_score"] == approx(-np.mean(((status == "bad") - chance) ** 2))
    for ranking in ("roc_auc", metrics.roc_auc_score, metrics.get_scorer("average_precision")):
        with pytest.raises(ValueError, match="ranking rows across different fits"):
            tr.fit_resamples(rs, model, "status", FEATURES, metrics=[ranking])


@pytest.mark.parametrize(
    "wrap", [lambda search: search, lambda search: make_pipeline(SimpleImputer(), search)]
)
def test_a_nested_table_hands_its_inner_splits_to_the_search(df, wrap):
    nested = tr.nested_cv(df, partial(tr.bootstraps, times=2), partial(tr.vfold_cv, v=4), seed=1)
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 100]})
    for split in tr.fit_resamples(nested, wrap(search), "y", FEATURES, keep_models=True):
        fitted = split["model"] if isinstance(split["model"], GridSearchCV) else split["model"][-1]
        by_hand = GridSearchCV(Ridge(), search.param_grid, cv=split.inner.as_cv()).fit(
            *arrays(split.analysis(), "y")
        )
        assert (fitted.n_splits_, fitted.best_score_) == (4, approx(by_hand.best_score_))
    with pytest.raises(ValueError, match="Ridge has none"):
        tr.fit_resamples(nested, Ridge(), "y", FEATURES)


def test_the_users_own_functions(df):
    def with_statsmodels(split):
        train, test = (
            pd.DataFrame(frame[["a", "y"]].to_numpy(), columns=["a", "y"]) for frame in split
        )
        return smf.ols("y ~ a", train).fit().predict(test)

    def with_scipy(split):
        train, test = split
        (slope, level), _ = curve_fit(
            lambda a, slope, level: slope * a + level, train["a"], train["y"]
        )
        return {"prediction": slope * test["a"] + level}

    rs = tr.vfold_cv(df, 3, seed=1)
    expected = cross_val_predict(LinearRegression(), *arrays(df, "y", ["a"]), cv=rs.as_cv())
    for table in (
        tr.collect_predictions(rs, with_statsmodels, summarize=True),
        tr.collect_predictions(rs.assign(p=with_scipy), "p", summarize=True),
    ):
        assert col(table, "prediction") == pytest.approx(expected, abs=1e-6)


def test_pos_label_reaches_scorer_objects_or_is_refused(df):
    fit = partial(
        tr.fit_resamples, tr.vfold_cv(df, 3, seed=1), LogisticRegression(), "status", FEATURES
    )
    alike = {
        "name": "recall",
        "got": metrics.get_scorer("recall"),
        "made": metrics.make_scorer(metrics.recall_score),
    }
    assert len(set(estimates(fit(metrics=alike, pos_label="bad")).values())) == 1

    caught = tr.metric(lambda truth, chance: chance[truth == 1].mean(), response="probability")
    for event in ("good", "bad"):
        fits = fit(metrics={"caught": caught}, pos_label=event)
        rows = lines(tr.collect_predictions(fits), "fold", "status", f"probability_{event}")
        by_fold = [np.mean([p for *key, p in rows if key == [k, event]]) for k in (1, 2, 3)]
        assert estimates(fits)["caught"] == approx(np.mean(by_fold))


def test_each_segment_decides_its_own_pooling(make):
    df = make({"s": ["big"] * 20 + ["small"] * 5, "x": np.arange(25.0), "y": np.arange(25.0) ** 2})
    both, alone = (
        lines(tr.collect_metrics(tr.fit_resamples(tr.vfold_cv(d, 5, by="s", seed=1), Ridge(), "y")))
        for d in (df, df.tail(5))
    )
    assert both[2:] == alone
    assert [line[3] is None for line in both] == [False, False, True, True]


def test_what_pooled_predictions_can_and_cannot_be_scored_by(df):
    fit = partial(tr.fit_resamples, tr.loo_cv(df), LinearSVC(), "status", FEATURES)
    features, y = arrays(df, "status")
    margins = cross_val_predict(
        LinearSVC(), features, y, cv=LeaveOneOut(), method="decision_function"
    )
    assert estimates(fit(metrics=metrics.hinge_loss)) == pytest.approx(
        {"hinge_loss": metrics.hinge_loss(y, margins)}
    )
    for metric in (tr.metric(lambda y, p: 0, response="score"), lambda model, features, y: 0):
        with pytest.raises(ValueError, match="scored together"):
            fit(metrics=metric)


def test_a_new_fit_leaves_nothing_of_the_last(df):
    with quiet():
        first = tr.fit_resamples(
            tr.vfold_cv(df), {"bare": Ridge()}, "y", "gappy", keep_models=True, on_error="record"
        )
    second = tr.fit_resamples(first, Ridge(), "y", "a")
    assert "model" not in second.to_frame().columns
    assert (len(first.notes()), len(second.notes())) == (10, 0)


def test_own_class_predictions_are_put_to_a_vote(make):
    votes = {1: "b", 2: None, 3: "b"}
    rs = tr.vfold_cv(numbered(make, 4), 2, 3)
    table = tr.collect_predictions(
        rs, lambda split: pd.array([votes[int(split.id[6])]] * 2, "string"), summarize=True
    )
    assert col(table, "prediction") == ["b"] * 4
