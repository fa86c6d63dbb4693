"""Weights reach the model inside any composition of estimators, or the call is refused."""

from itertools import product

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, StackingRegressor, VotingRegressor
from sklearn.linear_model import RANSACRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tidyresample as tr
from tests.support import col
from tidyresample.fitting.learners.sklearn_parts import sklearn_version

pytestmark = pytest.mark.numerical
Y = np.arange(80) % 2 * 10
COLUMNS = {"x": np.random.default_rng(0).normal(size=80), "y": Y, "w": np.where(Y, 99, 1)}
WEIGHTED = []  # for each fit of a part, whether it was given its rows' weights


class Part(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        WEIGHTED.append(np.array_equal(sample_weight, np.where(y, 99, 1)))
        self.mean_, self.classes_ = np.average(y, weights=sample_weight), np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


class Foreign:
    """It has no `set_fit_request`, as CatBoost's models have none."""

    fit, predict = Part.fit, Part.predict

    def get_params(self, deep=True):
        return {}

    def set_params(self):
        return self

    def __sklearn_tags__(self):
        return Part().__sklearn_tags__()


WRAPPERS = {
    "alone": lambda part: part,
    "search": lambda part: GridSearchCV(part, {}, cv=2, scoring="r2"),
    "vote": lambda part: VotingRegressor([("part", part)]),
    "stack": lambda part: StackingRegressor([("part", part)], Ridge(), cv=2),
    "target": TransformedTargetRegressor,
    "pipeline": lambda part: make_pipeline(StandardScaler(), part),
}


def fit(make, model):
    WEIGHTED.clear()
    return tr.fit_resamples(tr.vfold_cv(make(COLUMNS), 2, seed=1), model, "y", weights="w")


@pytest.mark.parametrize("part", [Part, Foreign])
@pytest.mark.parametrize(("outer", "inner"), list(product(WRAPPERS, repeat=2)))
def test_every_fit_is_weighted_or_the_call_is_refused(make, outer, inner, part):
    hides_a_pipeline = inner == "pipeline" and outer in ("search", "vote", "stack")
    model = WRAPPERS[outer](WRAPPERS[inner](part()))
    if hides_a_pipeline or ("search" in (outer, inner) and sklearn_version() < (1, 7)):
        with pytest.raises(TypeError, match="cannot take `weights`"):
            fit(make, model)
    else:
        fit(make, model)
        assert set(WEIGHTED) == {True}


@pytest.mark.parametrize("outer", ["search", "vote", "stack", "target", "pipeline"])
@config_context(enable_metadata_routing=True)
def test_routing_cannot_lose_the_weights_of_a_part_that_has_none(make, outer):
    with pytest.raises(TypeError, match="would not reach"):
        fit(make, WRAPPERS[outer](Foreign()))


class Guesser(ClassifierMixin, BaseEstimator):
    fit = Part.fit

    def predict(self, X):
        return np.zeros(len(X))

    def decision_function(self, X):
        return np.asarray(X)[:, 0]


@pytest.mark.parametrize("inner", ["alone", "search", "pipeline"])
def test_calibration_weights_its_model_or_is_refused(make, inner):
    model = CalibratedClassifierCV(WRAPPERS[inner](Guesser()), cv=2)
    if inner == "alone":
        assert col(tr.collect_predictions(fit(make, model)), "probability_10")[0] > 0.9
        assert set(WEIGHTED) == {True}
    else:
        with pytest.raises(TypeError, match="cannot take `weights`"):
            fit(make, model)


@pytest.mark.skipif(sklearn_version() < (1, 7), reason="a search's scores ignore weights")
@pytest.mark.parametrize(
    "part",
    [AdaBoostRegressor(random_state=0), RANSACRegressor(residual_threshold=99, random_state=0)],
)
def test_models_without_routing_fit_in_a_search(make, part):
    model = WRAPPERS["search"](part)
    fits = fit(make, model)
    rows, x = fits[0].analysis_rows, COLUMNS["x"][:, None]
    theirs = model.fit(x[rows], Y[rows], sample_weight=COLUMNS["w"][rows])
    found = col(tr.collect_predictions(fits[:1]), "prediction")
    assert found == pytest.approx(theirs.predict(x[fits[0].assessment_rows]))
