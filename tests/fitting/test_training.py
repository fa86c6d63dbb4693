"""Weights, arguments for `fit`, and early stopping."""

import pickle
from functools import partial

import lightgbm
import numpy as np
import pytest
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostRegressor
from sklearn.feature_selection import RFECV
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tidyresample as tr
from tests.fitting.test_scores import scores
from tests.support import col
from tidyresample.fitting.learners.sklearn_parts import sklearn_version

pytestmark = pytest.mark.numerical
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


def test_weights_reach_every_step_that_takes_them(folds):
    model = make_pipeline(SimpleImputer(), make_pipeline(StandardScaler()), Ridge(300))
    assert scores(folds, model, "y", weights="w", metrics="rmse") == by_hand(folds, scaled_ridge)


def test_a_step_that_cannot_take_weights_is_fitted_as_scikit_learn_would(folds):
    for step in (make_column_transformer((StandardScaler(), [0, 1])), RFECV(Ridge(), cv=2)):
        model = make_pipeline(step, Ridge(300))
        assert scores(folds, model, "y", weights="w", metrics="rmse") == by_hand(
            folds, lambda x, y, w, model=model: clone(model).fit(x, y, ridge__sample_weight=w)
        )


def requesting(estimator):
    return estimator.set_fit_request(sample_weight=True)


@config_context(enable_metadata_routing=True)
def test_with_routing_on_the_users_requests_decide(folds):
    columns = make_column_transformer((requesting(StandardScaler()), [0, 1]))
    model = make_pipeline(SimpleImputer(), columns, requesting(Ridge(300)))
    found = scores(folds, model, "y", weights="w", metrics="rmse")
    with config_context(enable_metadata_routing=False):
        assert found == by_hand(folds, scaled_ridge)
    with pytest.raises(TypeError, match="would not reach Ridge.*set_fit_request"):
        scores(
            folds,
            make_pipeline(columns, Ridge().set_fit_request(sample_weight=None)),
            "y",
            weights="w",
        )


def test_weights_reach_a_last_step_that_has_no_routing(folds):
    boost = AdaBoostRegressor(n_estimators=3, random_state=1)
    found = scores(folds, make_pipeline(SimpleImputer(), boost), "y", weights="w", metrics="rmse")
    assert found == by_hand(folds, clone(boost).fit)


@pytest.mark.parametrize(
    ("scoring", "score"),
    [(None, metrics.r2_score), ("explained_variance", metrics.explained_variance_score)],
)
def test_weights_reach_the_fits_and_scores_of_a_search_or_it_is_refused(folds, scoring, score):
    search = GridSearchCV(Ridge(), {"alpha": [300]}, cv=2, scoring=scoring)
    fit = partial(tr.fit_resamples, folds[0], target="y", weights="w", keep_models=True)
    with pytest.raises(TypeError, match="Search with `tune_grid`"):
        fit(GridSearchCV(make_pipeline(Ridge()), {}, scoring=scoring))
    if sklearn_version() < (1, 7):
        with pytest.raises(TypeError, match="before scikit-learn 1.7"):
            fit(search)
        return
    split = fit(search)[0]
    x, y, w = (each[split.analysis_rows] for each in (X, Y, W))
    expected = [
        score(y[b], Ridge(300).fit(x[a], y[a], w[a]).predict(x[b]), sample_weight=w[b])
        for a, b in KFold(2).split(x)
    ]
    assert split["model"].best_score_ == pytest.approx(np.mean(expected))
    with pytest.raises(TypeError, match="its scorer has no `sample_weight`"):
        fit(GridSearchCV(Ridge(), {}, scoring=lambda model, x, y: 0))


@config_context(enable_metadata_routing=True)
def test_a_pipeline_transforms_the_arguments_that_it_names(folds):
    keeper = Keeper().set_fit_request(valid=True, x=False)
    model = make_pipeline(StandardScaler(), keeper, transform_input=["valid"])
    valid = folds.data[["a", "b"]][:3]
    fits = tr.fit_resamples(
        folds, model, "y", ["a", "b"], fit_params={"valid": valid}, keep_models=True
    )
    expected = StandardScaler().fit(X[fits[0].analysis_rows]).transform(X[:3])
    assert fits[0]["model"][-1].valid_ == pytest.approx(expected)


class Doubler(TransformerMixin, BaseEstimator):
    """It learns nothing, so scikit-learn never sees it as fitted."""

    def fit(self, x, y=None):
        return self

    def transform(self, x):
        return 2 * np.asarray(x)


def test_a_validation_set_passes_a_step_that_learns_nothing(folds):
    model, given = make_pipeline(Doubler(), "passthrough", Keeper()), lambda x, y: {"valid": x}
    fits = tr.fit_resamples(folds, model, "y", "a", fit_params=given, keep_models=True)
    assert set(fits[0]["model"][-1].valid_[:, 0]) < set(2 * X[:, 0])


def test_fits_and_final_models_pickle_with_lambdas(folds):
    options = {"fit_params": lambda x, y: {}, "metrics": lambda y, p: abs(y - p).mean()}
    fits = pickle.loads(pickle.dumps(tr.fit_resamples(folds, Ridge(), "y", **options)))
    final = tr.refit(fits)
    assert pickle.loads(pickle.dumps(final)).score(folds.data).equals(final.score(folds.data))


def test_set_params_decides_what_a_grid_may_name(folds):
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1, min_child_samples=3)
    fits = tr.tune_grid(folds, model, {"max_bin": [2, 50]}, "y", metrics="rmse")
    assert len(set(col(tr.collect_metrics(fits), "estimate"))) == 2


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
    assert (len(split["model"][-1].x_), y.to_list()) == (80, Y[aside].tolist())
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


@pytest.mark.parametrize("design", ["groups", "time"])
def test_lightgbm_stops_early(make, design):
    rs = DESIGNS[design](make(COLUMNS | {"g": GROUP, "t": TIME}))
    model = lightgbm.LGBMRegressor(n_estimators=300, min_child_samples=3, verbose=-1, n_jobs=1)

    def stop(x, y, w):
        callbacks = [lightgbm.early_stopping(3, verbose=False)]
        return {"eval_X": x, "eval_y": y, "eval_sample_weight": [w], "callbacks": callbacks}

    with pytest.raises(TypeError, match=r"must take \(X, y, weights\)"):
        tr.fit_resamples(rs, model, "y", weights="w", fit_params=lambda x, y: {})

    options = {"weights": "w", "fit_params": stop, "validation": 0.25, "keep_models": True}
    for split in tr.fit_resamples(rs, model, "y", ["a", "b"], **options):
        train, valid = tr.internal_calibration_split(split)
        given = stop(valid[["a", "b"]], valid["y"].to_numpy(), valid["w"].to_numpy())
        theirs = clone(model).fit(train[["a", "b"]], col(train, "y"), col(train, "w"), **given)
        assert 1 < split["model"].best_iteration_ == theirs.best_iteration_ < 200
        assert split["model"].best_score_ == theirs.best_score_
