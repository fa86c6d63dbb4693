"""Weights, arguments for `fit`, and early stopping."""

from functools import partial

import lightgbm
import numpy as np
import pytest
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tidyresample as tr
from tests.fitting.test_scores import scores
from tests.support import col

RNG, N = np.random.default_rng(1), 200
X = RNG.normal(50, 10, size=(N, 2))
Y, W = X.sum(axis=1) + RNG.normal(size=N, scale=9), RNG.integers(0, 5, N) ** 2
GROUP, TIME = np.arange(N) % 40, RNG.permutation(N) // 2
COLUMNS = {"a": X[:, 0], "b": X[:, 1], "w": W, "y": Y}


def by_hand(rs, fit, score=metrics.root_mean_squared_error):
    return pytest.approx(
        [
            score(Y[held], fit(X[rows], Y[rows], W[rows]).predict(X[held]), sample_weight=W[held])
            for rows, held in rs.as_cv().split(X)
        ]
    )


def scaled_ridge(x, y, w, alpha=300):
    model = make_pipeline(SimpleImputer(), StandardScaler(), Ridge(alpha))
    return model.fit(x, y, standardscaler__sample_weight=w, ridge__sample_weight=w)


@pytest.fixture
def folds(make):
    return tr.vfold_cv(make(COLUMNS), 2, seed=1)


def test_weights_reach_the_fit_and_every_metric_and_are_no_feature(folds):
    fit = partial(scores, folds, Ridge(), "y", weights="w")

    def ridge(x, y, w):
        return Ridge().fit(x, y, w)

    def own(truth, prediction, sample_weight=None):
        return metrics.mean_absolute_error(truth, prediction, sample_weight=sample_weight)

    def scorer(model, x, y, sample_weight=None):
        return model.score(x, y, sample_weight)

    assert fit(metrics="rmse") == by_hand(folds, ridge)
    for metric in ("mae", own):
        assert fit(metrics=metric) == by_hand(folds, ridge, metrics.mean_absolute_error)
    for metric in ("r2", scorer):
        assert fit(metrics=metric) == by_hand(folds, ridge, metrics.r2_score)
    rmse, rsq = np.reshape(fit(), (2, 2)).T
    assert rsq == pytest.approx(1 - rmse**2 / np.repeat(Y, W).var())


def test_a_weighted_classifier(make):
    rs = tr.vfold_cv(make(COLUMNS | {"y": Y > 100}), 2, seed=1)
    expected = []
    for rows, held in rs.as_cv().split(X):
        chances = LogisticRegression().fit(X[rows], Y[rows] > 100, W[rows]).predict_proba(X[held])
        expected += [metrics.roc_auc_score(Y[held] > 100, chances[:, 1], sample_weight=W[held])]
    assert scores(rs, LogisticRegression(), "y", weights="w")[1::2] == pytest.approx(expected)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_every_step_that_takes_them(folds, routing):
    columns = make_column_transformer((StandardScaler(), [0, 1]))
    for scaler in (StandardScaler(), columns):
        model = make_pipeline(SimpleImputer(), scaler, Ridge(300))
        with config_context(enable_metadata_routing=routing):
            found = scores(folds, model, "y", weights="w", metrics="rmse")
        assert found == by_hand(folds, scaled_ridge)


def test_weights_reach_a_last_step_that_has_no_routing(folds):
    boost = AdaBoostRegressor(n_estimators=3, random_state=1)
    found = scores(folds, make_pipeline(SimpleImputer(), boost), "y", weights="w", metrics="rmse")
    assert found == by_hand(folds, clone(boost).fit)


@pytest.mark.parametrize(
    ("scoring", "score"),
    [(None, metrics.r2_score), ("explained_variance", metrics.explained_variance_score)],
)
def test_weights_reach_the_fits_and_scores_of_a_search(folds, scoring, score):
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), Ridge())
    search = GridSearchCV(pipeline, {"ridge": [Ridge(300)]}, cv=2, scoring=scoring)
    split = tr.fit_resamples(folds[0], search, "y", weights="w", keep_models=True)[0]
    x, y, w = (each[split.analysis_rows] for each in (X, Y, W))
    expected = [
        score(y[b], scaled_ridge(x[a], y[a], w[a]).predict(x[b]), sample_weight=w[b])
        for a, b in KFold(2).split(x)
    ]
    assert split["model"].best_score_ == pytest.approx(np.mean(expected))
    assert split["model"].best_estimator_[-1].coef_ == pytest.approx(
        scaled_ridge(x, y, w)[-1].coef_
    )


class Keeper(RegressorMixin, BaseEstimator):
    def __init__(self, cv=None):
        self.cv = cv

    def fit(self, x, y, valid=None, offset=None):
        self.x_, self.valid_, self.offset_ = np.asarray(x), valid, offset
        return self

    def predict(self, x):
        return np.zeros(len(x))


def test_an_array_with_a_value_for_each_row_is_cut_to_the_fitted_rows(make):
    rs, given = tr.bootstraps(make(COLUMNS), 2, seed=1), {"offset": X[:, 0], "valid": [1, 2]}
    for split in tr.fit_resamples(rs, Keeper(), "y", fit_params=given, keep_models=True):
        assert split["model"].offset_.tolist() == split["model"].x_[:, 0].tolist()
        assert split["model"].valid_ == [1, 2]


@pytest.mark.parametrize("name", ["valid", "keeper__valid"])
def test_the_validation_set_goes_through_the_earlier_steps(folds, name):
    model = make_pipeline(StandardScaler(), Keeper())
    options = {"fit_params": lambda x, y: {name: (x, y)}, "validation": 0.2, "keep_models": True}
    split = tr.fit_resamples(folds, model, "y", ["a", "b"], **options)[0]
    inner = tr.internal_calibration_split(split, 0.8)
    fitted, aside = (
        split.analysis_rows[each] for each in (inner.analysis_rows, inner.assessment_rows)
    )
    x, y = split["model"][-1].valid_
    assert (len(split["model"][-1].x_), y.tolist()) == (80, Y[aside].tolist())
    assert x == pytest.approx(StandardScaler().fit(X[fitted]).transform(X[aside]))


DESIGNS = {
    "groups": partial(tr.group_vfold_cv, group="g", v=2, seed=1),
    "copies": partial(tr.bootstraps, times=2, seed=1),
    "time": partial(tr.rolling_origin, initial=60, assess=10, skip=19, gap=3, index="t"),
    "purged": partial(tr.purged_cv, index="t", v=2, label_end="end"),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_the_validation_set_and_inner_folds_follow_the_design(make, design):
    df = make({"row": np.arange(N), "g": GROUP, "t": TIME, "end": TIME + 3, "y": Y})
    given = {"fit_params": lambda x, y: {"valid": np.asarray(x)[:, 0]}, "keep_models": True}
    fits = tr.fit_resamples(DESIGNS[design](df), Keeper(cv=2), "y", "row", **given)
    for model in (*fits.map(lambda split: split["model"]), tr.refit(fits).models[None]):
        rows = model.x_[:, 0]
        inner = [(rows[a], rows[b]) for a, b in model.cv.split(rows)] if model.cv != 2 else []
        for fitted, aside in [(rows, model.valid_), *inner]:
            if design in ("time", "purged"):
                assert abs(TIME[fitted][:, None] - TIME[aside]).min() == 4
            else:
                units = GROUP if design == "groups" else np.arange(N)
                assert not set(units[fitted]) & set(units[aside])
    for split in fits:
        used = [*split["model"].x_[:, 0], *split["model"].valid_]
        assert set(used) <= set(split.analysis_rows)


@pytest.mark.filterwarnings("ignore:.*eval_set.*")
@pytest.mark.parametrize("design", ["groups", "time"])
def test_lightgbm_stops_early(make, design):
    rs = DESIGNS[design](make(COLUMNS | {"g": GROUP, "t": TIME}))
    model = lightgbm.LGBMRegressor(n_estimators=300, min_child_samples=3, verbose=-1, n_jobs=1)

    def stop(x, y):
        return {"eval_set": [(x, y)], "callbacks": [lightgbm.early_stopping(3, verbose=False)]}

    options = {"weights": "w", "fit_params": stop, "validation": 0.25, "keep_models": True}
    for split in tr.fit_resamples(rs, model, "y", ["a", "b"], **options):
        train, valid = tr.internal_calibration_split(split)
        given = stop(valid[["a", "b"]], col(valid, "y"))
        theirs = clone(model).fit(train[["a", "b"]], col(train, "y"), col(train, "w"), **given)
        assert 1 < split["model"].best_iteration_ == theirs.best_iteration_ < 200
        assert split["model"].best_score_ == theirs.best_score_
