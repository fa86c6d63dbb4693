"""Parameters that change only how a fit is read, so that one fit scores all of their values.

A booster of 500 trees holds the booster of 100, and a classifier holds every threshold. R's tune
calls these submodels.
"""

import sys
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array
from tidyresample.fitting.learners.sklearn_parts import final_step
from tidyresample.fitting.learners.training import Sample
from tidyresample.fitting.task import Fresh

# From a fitted estimator, a method's name, features and some values, to the output for each value.
Respond: TypeAlias = Callable[[Any, str, Fresh, Sequence[Any]], list[Array]]

# LightGBM's other names for the number of trees, the booster, the objective and early stopping.
_LIGHTGBM_ALIASES = {
    *("num_iterations", "num_iteration", "n_iter", "max_iter", "num_tree", "num_trees"),
    *("num_round", "num_rounds", "nrounds", "num_boost_round", "boost", "boosting"),
    *("objective_type", "app", "application", "loss"),
    *("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"),
}
_XGBOOST_OPTIONS = ("early_stopping_rounds", "callbacks", "rate_drop", "one_drop", "process_type")


class Nesting(NamedTuple):
    """How the models of one class nest."""

    parameter: str
    is_valid: Callable[[Any], bool]  # of a value. Any other is left for the estimator to refuse
    is_exact: Callable[[Any], bool]  # of a fit: whether separate fits would give the same
    respond: Respond


def nesting_of(estimator: Any) -> Nesting | None:
    """Its line of the table, if it is exactly one of these classes. A subclass may differ."""
    for (module, name), nesting in _NESTINGS.items():
        if type(estimator) is getattr(sys.modules.get(module), name, None):
            return nesting if nesting.is_valid(getattr(estimator, nesting.parameter)) else None
    return None


@dataclass(eq=False)
class SharedFit:
    """A fit with the largest of some `values`, and what it has said so far for each of them."""

    model: Any
    nesting: Nesting
    values: Sequence[Any]
    _outputs: dict[tuple[Sample, str], list[Array]] = field(default_factory=dict)

    def holds(self, value: Any) -> bool:
        return value in self.values and self.nesting.is_exact(final_step(self.model))

    def output(self, value: Any, method: str, features: Fresh, sample: Sample) -> Array:
        if (sample, method) not in self._outputs:
            outputs = self.nesting.respond(final_step(self.model), method, features, self.values)
            self._outputs[sample, method] = outputs
        return self._outputs[sample, method][self.values.index(value)]


class Submodel(NamedTuple):
    """A shared fit, as read for one value. It stands in for a model that users never see."""

    fit: SharedFit
    value: Any

    @property
    def final_step(self) -> Any:
        """A shallow copy of the fitted estimator, which declares this value."""
        step = copy(final_step(self.fit.model))
        setattr(step, self.fit.nesting.parameter, self.value)
        return step


def _is_count(value: Any) -> bool:
    return isinstance(value, int | np.integer) and value is not True and bool(value > 0)


def _lightgbm_is_exact(model: Any) -> bool:
    """DART rescales its earlier trees as it goes."""
    has_alias = bool(_LIGHTGBM_ALIASES & model.get_params().keys())
    return model.boosting_type in ("gbdt", "gbrt", "goss") and not has_alias


def _lightgbm(model: Any, method: str, features: Fresh, counts: Sequence[int]) -> list[Array]:
    """A least squares prediction is a plain sum of trees, so each tree is then run only once."""
    if model.objective_ != "regression" or "reg_sqrt" in model.get_params():
        return [getattr(model, method)(features(), num_iteration=count) for count in counts]
    stretches = [
        model.predict(features(), start_iteration=start, num_iteration=stop - start)
        for start, stop in pairwise([0, *counts])
    ]
    return list(np.cumsum(stretches, axis=0))


def _xgboost_is_exact(model: Any) -> bool:
    parameters = model.get_params()
    has_option = any(parameters.get(name) for name in _XGBOOST_OPTIONS)
    return model.booster in (None, "gbtree") and not has_option


def _xgboost(model: Any, method: str, features: Fresh, counts: Sequence[int]) -> list[Array]:
    return [getattr(model, method)(features(), iteration_range=(0, int(n))) for n in counts]


def _stages(model: Any, method: str, features: Fresh, counts: Sequence[int]) -> list[Array]:
    """One pass over scikit-learn's stages, which keeps those at these ascending counts."""
    stages = islice(getattr(model, f"staged_{method}")(features()), counts[-1])
    # A stage may be a view of the array that the next one adds to.
    kept = [stage.copy() for count, stage in enumerate(stages, 1) if count in counts]
    is_column = method == "decision_function" and kept[0].shape[1:] == (1,)
    return [stage.ravel() for stage in kept] if is_column else kept


def _thresholds(model: Any, method: str, features: Fresh, cuts: Sequence[float]) -> list[Array]:
    """A threshold changes only the class, which is the event from that score upwards."""
    if method != "predict":
        return [getattr(model, method)(features())] * len(cuts)
    classes = model.classes_
    event = 1 if model.pos_label is None else list(classes).index(model.pos_label)
    if model.response_method != "decision_function" and hasattr(model, "predict_proba"):
        scores = np.asarray(model.predict_proba(features()))[:, event]
    else:
        of_last_class = model.decision_function(features())
        scores = of_last_class if event == 1 else -of_last_class
    return [classes[np.where(scores >= cut, event, 1 - event)] for cut in cuts]


def _threshold_is_exact(model: Any) -> bool:
    """Any other settings are mistakes, which are left for scikit-learn to explain."""
    has_event = model.pos_label is None or model.pos_label in list(model.classes_)
    has_method = model.response_method == "auto" or hasattr(model, model.response_method)
    return len(model.classes_) == 2 and has_event and has_method


_LIGHTGBM = Nesting("n_estimators", _is_count, _lightgbm_is_exact, _lightgbm)
_XGBOOST = Nesting("n_estimators", _is_count, _xgboost_is_exact, _xgboost)
_BOOSTING = Nesting("n_estimators", _is_count, lambda fit: fit.n_iter_no_change is None, _stages)
_HISTOGRAMS = Nesting("max_iter", _is_count, lambda fit: not fit.do_early_stopping_, _stages)
_THRESHOLD = Nesting("threshold", checks.is_number, _threshold_is_exact, _thresholds)
_NESTINGS = {
    ("lightgbm", "LGBMClassifier"): _LIGHTGBM,
    ("lightgbm", "LGBMRegressor"): _LIGHTGBM,
    ("xgboost", "XGBClassifier"): _XGBOOST,
    ("xgboost", "XGBRegressor"): _XGBOOST,
    ("sklearn.ensemble", "GradientBoostingClassifier"): _BOOSTING,
    ("sklearn.ensemble", "GradientBoostingRegressor"): _BOOSTING,
    ("sklearn.ensemble", "HistGradientBoostingClassifier"): _HISTOGRAMS,
    ("sklearn.ensemble", "HistGradientBoostingRegressor"): _HISTOGRAMS,
    ("sklearn.model_selection", "FixedThresholdClassifier"): _THRESHOLD,
}
