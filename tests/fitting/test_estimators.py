"""Whatever `cross_val_score` accepts gives its scores, and nothing can spoil the user's data."""

from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest, StackingClassifier, StackingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import mean_pinball_loss, pairwise_distances
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tidyresample as tr
from tests.fitting.test_scores import scores
from tests.support import col, lines

RNG = np.random.default_rng(1)
X = RNG.normal(50, 10, size=(60, 2))
Y = X.sum(axis=1) + RNG.normal(size=60, scale=5)
COLUMNS = {"a": X[:, 0], "b": X[:, 1], "y": Y, "high": (Y > 100).astype(int)}


@pytest.fixture
def df(make):
    return make({name: values.copy() for name, values in COLUMNS.items()})


@pytest.mark.parametrize(
    "splitter", [partial(tr.rolling_origin, initial=30, assess=10, skip=9), tr.vfold_cv]
)
@pytest.mark.parametrize(
    ("last", "target", "scoring"),
    [(Ridge(), "y", "neg_mean_squared_error"), (LogisticRegression(), "high", "neg_log_loss")],
)
def test_steps_that_work_in_place_spoil_nothing(make, df, splitter, last, target, scoring):
    rs = splitter(df)
    safe, unsafe = (make_pipeline(StandardScaler(copy=copy), last) for copy in (True, False))
    chosen = {"named": scoring, "own": lambda model, features, y: model.score(features, y)}
    for features in (["a", "b"], ["a"]):
        fit = partial(scores, rs, target=target, features=features, metrics=chosen)
        assert fit({1: unsafe, 2: unsafe}) == pytest.approx(fit({1: safe, 2: safe}))
    assert lines(df) == lines(rs.data) == lines(make(COLUMNS))


def test_error_632_with_steps_that_work_in_place(make, df):
    error = partial(tr.error_632, tr.bootstraps(df, 5, seed=1), target="y", loss="squared")
    for model in (
        lambda copy: make_pipeline(StandardScaler(copy=copy), Ridge()),
        lambda copy: LinearRegression(copy_X=copy),
    ):
        safe, unsafe = (error(model(copy), features=["a", "b"]) for copy in (True, False))
        assert col(unsafe, "estimate") == pytest.approx(col(safe, "estimate"))
    assert lines(df) == lines(make(COLUMNS))


def test_error_632_does_not_pass_classes_off_as_probabilities(df):
    error = partial(tr.error_632, tr.bootstraps(df, 5, seed=1), GaussianNB(), "high", "a")
    with pytest.raises(TypeError, match="would get predicted classes"):
        error(loss=lambda truth, chance: (truth - chance) ** 2)
    declared = error(loss=tr.metric(lambda truth, guess: truth != guess, response="class"))
    assert col(declared, "estimate") == pytest.approx(col(error(loss="zero_one"), "estimate"))


@pytest.mark.numerical
@pytest.mark.parametrize(
    ("model", "target", "scoring"),
    [
        (StackingRegressor([("ridge", Ridge())]), "y", "r2"),
        (StackingClassifier([("bayes", GaussianNB())]), "high", "roc_auc"),
        (make_pipeline(StandardScaler(), Ridge()), "y", lambda est, x, y: est[-1].coef_[0]),
        (Ridge(), "y", lambda est, x, y: est.score(x, y)),
        (GaussianNB(), "high", lambda est, x, y: est.score(x, y)),
        (IsolationForest(n_estimators=5, random_state=1), "high", "roc_auc"),
        (KernelDensity(bandwidth=5), "y", lambda est, x, y: est.score(x)),
    ],
)
def test_what_cross_val_score_accepts(df, model, target, scoring):
    rs = tr.vfold_cv(df, 3, seed=1)
    expected = cross_val_score(model, X, COLUMNS[target], cv=rs.as_cv(), scoring=scoring)
    assert scores(rs, model, target, ["a", "b"], metrics=scoring) == pytest.approx(expected)


def test_a_function_with_an_option_is_no_scorer(df):
    def pinball(est, x, y=0.9):
        return mean_pinball_loss(est, x, alpha=y)

    fit = partial(scores, tr.vfold_cv(df, 3, seed=1), Ridge(), "y", "a")
    assert fit(metrics=pinball) == fit(metrics=partial(mean_pinball_loss, alpha=0.9))


def test_precomputed_distances_are_cut_both_ways(make):
    distances, model = pairwise_distances(X), KNeighborsClassifier(metric="precomputed")
    df = make({f"to{i}": column for i, column in enumerate(distances.T)} | {"y": COLUMNS["high"]})
    for rs in (tr.vfold_cv(df, 3, seed=1), tr.bootstraps(df, 2, seed=1)):
        expected = cross_val_score(model, distances, COLUMNS["high"], cv=rs.as_cv())
        assert scores(rs, model, "y", metrics="accuracy") == pytest.approx(expected)
    with pytest.raises(ValueError, match="a feature for each of the 60 rows"):
        scores(rs, model, "y", ["to1", "to2"])


def test_one_column_goes_to_what_takes_one(make):
    texts = [f"word{a:.0f} thing{b // 10:.0f}" for a, b in X]
    df, y = make({"text": texts, **COLUMNS}), COLUMNS["high"]
    rs, model = tr.vfold_cv(df, 3, seed=1), make_pipeline(TfidfVectorizer(), MultinomialNB())
    expected = pytest.approx(cross_val_score(model, texts, y, cv=rs.as_cv()))
    routed = make_pipeline(make_column_transformer((TfidfVectorizer(), "text")), MultinomialNB())
    for each in (model, routed, GridSearchCV(model, {}, cv=2)):
        assert scores(rs, each, "high", "text", metrics="accuracy") == expected
    with pytest.raises(ValueError, match="takes one column, not 2"):
        scores(rs, model, "high", ["text", "a"])
    isotonic = IsotonicRegression(out_of_bounds="clip")
    assert scores(rs, isotonic, "y", "a", metrics="r2") == pytest.approx(
        cross_val_score(isotonic, X[:, 0], Y, cv=rs.as_cv())
    )


def test_decimal_features_are_numbers(make):
    prices = [None, *(Decimal(f"{value:.2f}") for value in X[1:, 0])]
    floats = [np.nan, *map(float, prices[1:])]
    model = LGBMRegressor(n_estimators=3, min_child_samples=3, verbose=-1, n_jobs=1)
    odd, plain = (
        scores(tr.vfold_cv(make({"a": a, "b": X[:, 1], "y": Y}), 3, seed=1), model, "y")
        for a in (prices, floats)
    )
    assert odd == pytest.approx(plain)


DAYS = pd.date_range("2024-01-01", periods=12)


def forecast(dates):
    return lambda split: pd.Series(0.0, index=dates(split))


def test_a_forecast_for_other_dates_is_refused(make):
    rs = tr.rolling_origin(make({"day": DAYS.to_numpy(), "y": Y[:12]}), 6, 2, gap=3, index="day")
    with pytest.raises(ValueError, match="0 predictions .* 'day' is 2024-01-10"):
        tr.collect_predictions(rs, forecast(lambda split: DAYS[split.analysis_rows[-2:] + 2]))
    for days in (DAYS, DAYS.as_unit("s"), DAYS.to_period(), DAYS.tz_localize("Asia/Tokyo")):
        right = forecast(lambda split, days=days: days[split.assessment_rows])
        assert col(tr.collect_predictions(rs, right), "row") == [9, 10, 10, 11]


def test_a_forecast_by_month_matches_any_day_in_it():
    ends = pd.date_range("2024-01-31", periods=12, freq="ME")
    rs, months = tr.rolling_origin(pd.DataFrame({"y": Y[:12]}, ends), 10), ends.to_period()
    assert len(tr.collect_predictions(rs, forecast(lambda s: months[s.assessment_rows]))) == 2
    with pytest.raises(ValueError, match="0 predictions .* is 2024-11"):
        tr.collect_predictions(rs, forecast(lambda s: months[s.assessment_rows - 1]))


def test_a_numbered_forecast_that_ignores_the_gap_is_refused(make):
    rs = tr.rolling_origin(make({"y": Y[:12]}), 6, 2, gap=3)
    with pytest.raises(ValueError, match=r"labelled 6 .* assessment row 9"):
        tr.collect_predictions(rs, forecast(lambda split: split.analysis_rows[-2:] + 2))
    for labels in (lambda split: split.assessment_rows, lambda split: range(2)):
        assert len(tr.collect_predictions(rs, forecast(labels))) == 4


@pytest.mark.parametrize("place", [1, 3])
def test_a_numbered_forecast_is_checked_wherever_its_window_starts(make, place):
    df = make({"y": Y[:20]})
    frames = [df, *([df.set_axis(range(100, 140, 2))] if make is pd.DataFrame else [])]
    for frame in frames:
        rs = tr.rolling_origin(frame, 6, 2, gap=2, cumulative=False)[place : place + 1]
        labels = np.array(getattr(frame, "index", range(20)))
        for wrong in ([6, 7], labels[place + 6 : place + 8]):
            with pytest.raises(ValueError, match=f"labelled {wrong[0]} .* row {place + 8}"):
                tr.collect_predictions(rs, forecast(lambda split, wrong=wrong: wrong))
        for right in (labels[place + 8 : place + 10], [0, 1], range(6, 10)):
            assert len(tr.collect_predictions(rs, forecast(lambda split, right=right: right))) == 2


@pytest.mark.parametrize("index", ["day", None])
def test_a_returned_date_column_must_be_the_assessment_sets(make, index):
    rs = tr.rolling_origin(make({"day": DAYS.to_numpy(), "y": Y[:12]}), 6, 2, gap=3, index=index)
    for kind in (make, dict):

        def returned(early, split, kind=kind):
            return kind({"day": DAYS.to_numpy()[split.assessment_rows - early], "mean": [0, 0]})

        with pytest.raises(ValueError, match="0 predictions .* 'day' is 2024-01-10"):
            tr.collect_predictions(rs, partial(returned, 3))
        assert len(tr.collect_predictions(rs, partial(returned, 0))) == 4


@pytest.mark.parametrize("gap", [3, "3d"])
def test_a_forecast_from_the_origin_loses_the_steps_of_the_gap(make, gap):
    df = make({"day": DAYS.to_numpy()[::-1], "y": np.arange(12)[::-1]})
    rs = tr.rolling_origin(df, 6, 2, gap=gap, index="day")

    def steps(split, count=5):
        return max(col(split.analysis(), "y")) + np.arange(1, count + 1)

    for kind in (
        np.asarray,
        list,
        lambda y: pd.Series(y, DAYS[y]),
        lambda y: make({"day": DAYS.to_numpy()[y], "prediction": y}),
        lambda y: {"day": DAYS.to_numpy()[y[3:]], "prediction": y[3:]},
    ):
        table = tr.collect_predictions(rs, lambda split, kind=kind: kind(steps(split)), "y")
        assert col(table, "prediction") == col(table, "y") == [9, 10, 10, 11]
    with pytest.raises(ValueError, match="'day' is 2024-01-11"):
        tr.collect_predictions(rs, lambda split: pd.Series(0, DAYS[steps(split) - 1]))
    for kind in (np.asarray, lambda y: make({"a": y}), pd.Series):
        # The last window's labels are 1 and 0, which default labels would seem to reorder.
        own = rs if kind is np.asarray else rs[:1]
        with pytest.warns(tr.ResampleWarning, match="have a gap") as heard:
            tr.collect_predictions(own, lambda split, kind=kind: kind(steps(split, 2)))
        assert len(heard) == 1


def test_steps_are_not_counted_off_where_rows_share_a_time(make):
    rs = tr.rolling_origin(make({"t": np.arange(12) // 2}), 3, 1, gap=1, index="t")
    with pytest.raises(ValueError, match="one prediction for each of the 2 assessment rows"):
        tr.collect_predictions(rs, lambda split: [1, 2, 3])


def test_a_key_that_does_not_tell_rows_apart_must_be_in_their_order(make):
    rs = tr.group_vfold_cv(make({"g": list("ddccbbaa"), "y": Y[:8]}), "g", 2, seed=1)
    with pytest.raises(ValueError, match="whose 'g' is"):
        tr.collect_predictions(rs, lambda split: {"g": col(split.assessment(), "g")[::-1]})


@pytest.mark.parametrize("series", [["b", "a"], [2, 1]])
@pytest.mark.parametrize("steps", [1, 3])
def test_forecasts_are_joined_on_the_columns_that_identify_rows(make, series, steps):
    columns = {"unique_id": series * 12, "ds": DAYS.to_numpy().repeat(2), "y": np.arange(24)}
    rs = tr.rolling_origin(make(columns), 6, steps, index="ds")

    def sorted_by_series(split, name):
        rows = np.arange(len(split.analysis_rows), 24)
        rows = rows[: 2 * steps] if name == "mean" else rows  # the others are dropped
        rows = rows[np.argsort(np.array(columns["unique_id"])[rows], kind="stable")]
        keys = {key: np.array(columns[key])[rows] for key in ("unique_id", "ds")}
        return make(keys | {name: rows})

    for name, heading in (("mean", "mean"), ("prediction", "prediction"), ("y", "y_")):
        table = tr.collect_predictions(rs, partial(sorted_by_series, name=name), "y")
        assert col(table, heading) == col(table, "y")


def test_a_prediction_under_the_targets_name_is_no_key(make):
    rs = tr.vfold_cv(make({"y": list("abab")}), 2, strata="y", seed=1)
    table = tr.collect_predictions(rs, lambda split: {"y": ["a", "a"], "chance": [0.5, 0.6]})
    assert lines(table, "y", "chance") == [("a", 0.5), ("a", 0.6)] * 2


def test_ids_in_another_order_are_joined_or_refused(make):
    rs = tr.vfold_cv(make({"id": range(6)}), 2, seed=1)

    def backwards(name, split):
        ids = col(split.assessment(), "id")[::-1]
        return {"id": ids, name: np.multiply(ids, 1.5)}

    table = tr.collect_predictions(rs, partial(backwards, "prediction"))
    assert col(table, "prediction") == [1.5 * row for row in col(table, "row")]
    with pytest.raises(ValueError, match="or as `prediction`"):
        tr.collect_predictions(rs, partial(backwards, "guess"))


def test_a_function_that_could_be_a_metric_or_a_scorer_must_say_which(df):
    fit = partial(scores, tr.vfold_cv(df, 2, seed=1), Ridge(), "y", "a")
    for function in (
        lambda y, p, w=None: abs(y - p)[np.argpartition(p, 29)[:30]].mean(),
        lambda *a: abs(a[0] - a[1]).mean(),
    ):
        with pytest.raises(TypeError, match="two or three arguments.*tr.metric"):
            fit(metrics=function)
        assert fit(metrics=tr.metric(function)) == pytest.approx(fit(metrics="mae"))


@pytest.mark.parametrize("other", [0, -1, 2])
def test_a_metric_of_ones_own_does_not_guess_the_event(make, other):
    y = np.where(Y > 90, 1, other)
    fit = partial(scores, tr.vfold_cv(make(COLUMNS | {"y": y}), 2, seed=1), GaussianNB(), "y", "a")
    share = tr.metric(lambda truth, chance: truth.mean(), response="probability")
    assert np.mean(fit(metrics=share, pos_label=other)) == pytest.approx(np.mean(y == other))
    if other == 2:
        with pytest.raises(ValueError, match="Name one of 1, 2 in `pos_label`"):
            fit(metrics=share)
    else:
        assert np.mean(fit(metrics=share)) == pytest.approx(np.mean(y == 1))
    assert fit(metrics="recall") == fit(metrics="recall", pos_label=1)


def test_a_metric_is_called_only_on_real_predictions(df):
    sizes = []

    def top(y, p, k=10):
        sizes.append(len(y))
        return y[np.argpartition(-p, k)[:k]].mean()

    fit = partial(scores, tr.vfold_cv(df, 2, seed=1), features="a")
    assert fit(Ridge(), "y", metrics=top) == fit(Ridge(), "y", metrics=tr.metric(top))
    assert min(fit(GaussianNB(), "high", metrics=tr.metric(top, response="probability"))) > 0.5
    assert sizes == [30] * 6
