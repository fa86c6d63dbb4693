"""Candidates that share a fit give what separate fits give, and other candidates do not share."""

from functools import partial, wraps
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import tidyresample as tr
from tests.laws.support import assert_same
from tests.support import col

RNG = np.random.default_rng(0)
N = 120
X, Z = RNG.normal(size=(2, N))
Y = X + Z**2 + RNG.normal(size=N)
DATA = {
    "store": ["a", "b"] * 58 + ["tiny"] * 4,
    "x": X,
    "z": Z,
    "w": RNG.integers(1, 4, N),
    "y": Y,
    "up": np.where(Y > 1, "yes", "no").tolist(),
    "grade": np.digitize(Y, [0, 2]),
}
LIGHT = {"verbose": -1, "n_jobs": 1, "min_child_samples": 5, "random_state": 0}
SAMPLED = {"subsample": 0.7, "random_state": 0}
TREES = {"n_estimators": [2, 7, 4]}
ITERATIONS = {"max_iter": [2, 7, 4]}
THRESHOLDS = {"threshold": [0.2, 0.7, 0.4]}


def xgboost(name, **options):
    return getattr(import_module("xgboost"), name)(n_jobs=1, **SAMPLED, **options)


def peer(*values):
    return pytest.param(*values, marks=pytest.mark.peers)


NESTED = [
    (partial(LGBMRegressor, subsample=0.7, subsample_freq=1, **LIGHT), TREES, "y"),
    (partial(LGBMRegressor, reg_sqrt=True, **LIGHT), TREES, "y"),
    (partial(LGBMRegressor, objective="poisson", **LIGHT), TREES, "grade"),
    # It runs out of splits before it has all its trees.
    (partial(LGBMRegressor, learning_rate=1, min_split_gain=30, **LIGHT), TREES, "y"),
    (partial(LGBMClassifier, colsample_bytree=0.5, **LIGHT), TREES, "up"),
    (partial(LGBMClassifier, **LIGHT), TREES, "grade"),
    (partial(GradientBoostingRegressor, **SAMPLED), TREES, "y"),
    (partial(GradientBoostingClassifier, **SAMPLED), TREES, "up"),
    (partial(HistGradientBoostingRegressor, loss="absolute_error"), ITERATIONS, "y"),
    (partial(HistGradientBoostingClassifier, min_samples_leaf=5), ITERATIONS, "up"),
    (partial(HistGradientBoostingClassifier, min_samples_leaf=5), ITERATIONS, "grade"),
    (partial(FixedThresholdClassifier, LogisticRegression()), THRESHOLDS, "up"),
    (partial(FixedThresholdClassifier, LogisticRegression(), pos_label="no"), THRESHOLDS, "up"),
    (partial(FixedThresholdClassifier, LinearSVC(), pos_label="no"), THRESHOLDS, "up"),
    peer(partial(xgboost, "XGBRegressor"), TREES, "y"),
    peer(partial(xgboost, "XGBClassifier"), TREES, "grade"),
]


class Subclass(GradientBoostingRegressor):
    pass


SEPARATE = [
    (partial(LGBMRegressor, boosting_type="dart", **LIGHT), TREES),
    (partial(LGBMRegressor, num_trees=5, **LIGHT), TREES),
    (partial(GradientBoostingRegressor, n_iter_no_change=1, random_state=0), TREES),
    (partial(HistGradientBoostingRegressor, early_stopping=True, random_state=0), ITERATIONS),
    (partial(Subclass, random_state=0), TREES),
    peer(partial(xgboost, "XGBRegressor", booster="dart", rate_drop=0.5), TREES),
    peer(partial(xgboost, "XGBRegressor", booster="gblinear", updater="coord_descent"), TREES),
]


@pytest.fixture
def count_fits(monkeypatch):
    """A function that starts a list of the fits of an estimator's class."""

    def start(estimator):
        fitted = []
        fit = type(estimator).fit

        @wraps(fit)
        def counted(self, *args, **kwargs):
            fitted.append(self)
            return fit(self, *args, **kwargs)

        monkeypatch.setattr(type(estimator), "fit", counted)
        return fitted

    return start


def assert_as_separate_fits(tuned, folds, estimator, grid, target, wrap=lambda m: m, **options):
    """Each candidate is fitted in a call of its own, where it has nothing to share with."""
    ((name, values),) = grid.items()
    apart = {
        f"{name}={value}": tr.fit_resamples(
            folds, wrap(clone(estimator).set_params(**{name: value})), target, ["x", "z"], **options
        )
        for value in values
    }
    expected = tr.bind_fits(apart)
    for summary in (tr.collect_predictions, partial(tr.collect_predictions, summarize=True)):
        assert_same(summary(tuned), summary(expected))
    scores = (col(tr.collect_metrics(each), "estimate") for each in (tuned, expected))
    assert next(scores) == pytest.approx(next(scores), rel=1e-9)


@pytest.mark.parametrize(("build", "grid", "target"), NESTED)
def test_one_fit_scores_every_value(build, grid, target, count_fits):
    folds = tr.vfold_cv(pd.DataFrame(DATA), 2, repeats=2, seed=1)[:3]
    estimator = build()
    options = {"metrics": ["accuracy", "roc_auc"] if target == "up" else None}
    if not isinstance(estimator, FixedThresholdClassifier):
        options["weights"] = "w"
    fitted = count_fits(estimator)
    tuned = tr.tune_grid(folds, estimator, grid, target, ["x", "z"], **options)
    assert len(fitted) == len(folds)
    assert_as_separate_fits(tuned, folds, estimator, grid, target, **options)


@pytest.mark.filterwarnings("ignore::UserWarning")  # of the alias, and of unused parameters
@pytest.mark.parametrize(("build", "grid"), SEPARATE)
def test_a_fit_that_does_not_nest_is_not_shared(build, grid, count_fits):
    folds = tr.vfold_cv(pd.DataFrame(DATA), 2, seed=1)[:1]
    fitted = count_fits(build())
    tuned = tr.tune_grid(folds, build(), grid, "y", ["x", "z"])
    assert len(fitted) == 3
    assert_as_separate_fits(tuned, folds, build(), grid, "y")


@pytest.mark.parametrize(
    ("last", "grid", "fits_of_last"),
    [(LGBMRegressor(**LIGHT), TREES, 3), (Ridge(), {"alpha": [1, 9]}, 6)],
)
def test_a_pipeline_in_a_workflow_shares_its_work(make, last, grid, fits_of_last, count_fits):
    folds = tr.vfold_cv(make(DATA), 2, strata="store", seed=1)[:1]
    pipeline = make_pipeline(StandardScaler(), last)
    grid = {f"{pipeline.steps[-1][0]}__{name}": values for name, values in grid.items()}
    local = partial(tr.workflow, by="store", min_rows=9)
    scalers = count_fits(pipeline[0])
    models = count_fits(last)
    tuned = tr.tune_grid(folds, local(pipeline), grid, "y", ["x", "z"])
    assert (len(scalers), len(models)) == (3, fits_of_last)  # two stores and the fallback
    assert_as_separate_fits(tuned, folds, pipeline, grid, "y", local)


def test_kept_and_final_models_have_their_own_number_of_trees(make):
    folds = tr.vfold_cv(make(DATA), 2, seed=1)
    estimator = LGBMRegressor(**LIGHT)
    kept = tr.tune_grid(folds, estimator, TREES, "y", ["x", "z"], keep_models=True)
    assert [model.booster_.num_trees() for model in kept[0]["model"].values()] == [2, 7, 4]
    shared = tr.tune_grid(folds, estimator, TREES, "y", ["x", "z"])
    assert_same(tr.collect_predictions(shared), tr.collect_predictions(kept))
    assert tr.refit(shared, model="n_estimators=4").models[None].booster_.num_trees() == 4


def test_a_race_fits_only_the_trees_that_are_still_needed(count_fits):
    folds = tr.vfold_cv(pd.DataFrame(DATA), 8, seed=1)
    estimator = GradientBoostingRegressor(learning_rate=0.9, max_depth=2, random_state=0)
    tune = partial(tr.tune_grid, folds, estimator, {"n_estimators": [1, 2, 40]}, "y", "z")
    separate = tune(race=True, keep_models=True)
    fitted = count_fits(estimator)
    raced = tune(race=True)
    assert len(fitted) == 8
    assert {model.n_estimators for model in fitted} > {40}
    assert_same(tr.collect_metrics(raced), tr.collect_metrics(separate))


def test_workers_and_checkpoints_change_no_submodel(tmp_path):
    folds = tr.vfold_cv(pd.DataFrame(DATA), 2, seed=1)
    grid = TREES | {"learning_rate": [0.1, 0.5]}
    tune = partial(tr.tune_grid, folds, LGBMRegressor(**LIGHT), grid, "y", ["x", "z"])
    expected = tr.collect_predictions(tune(keep_models=True))
    with parallel_config("threading"):
        assert_same(tr.collect_predictions(tune(checkpoint=tmp_path, n_jobs=2)), expected)
    for lost in sorted(tmp_path.iterdir())[::3]:
        lost.unlink()
    assert_same(tr.collect_predictions(tune(checkpoint=tmp_path)), expected)
