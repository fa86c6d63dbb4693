"""Calling `fit` with weights, further arguments and a validation set."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Positions
from tidyresample.fitting.learners.lightgbm_faults import fit_with_coded_labels
from tidyresample.fitting.learners.sklearn_parts import is_resampler, is_routing, parts_of, steps_of
from tidyresample.fitting.learners.weights import step_arguments, weight_arguments
from tidyresample.fitting.metrics.metric import WEIGHT
from tidyresample.frames import is_frame, is_series

Params: TypeAlias = Mapping[str, Any] | Callable[..., Mapping[str, Any]]

VALIDATION = Fraction(1, 10)


class Examples(NamedTuple):
    """Some rows, as an estimator takes them."""

    features: Any
    target: Any
    weights: Array | None = None

    def weights_for(
        self, estimator: Any, names_of: Callable[[Any], list[str]] = weight_arguments
    ) -> dict[str, Any]:
        """Any weights, under each of the names by which the estimator takes them."""
        if self.weights is None:
            return {}
        return {name: self.weights.copy() for name in names_of(estimator)}


class Stage(NamedTuple):
    """The rows to fit and any to validate on, as a pipeline's steps so far have left them."""

    fitted: Examples
    validation: Examples | None = None

    def with_plain_target(self) -> "Stage":
        return self._replace(fitted=self.fitted._replace(target=np.array(self.fitted.target)))

    def through(self, step: Any) -> "Stage":
        """Fit one more step. Only the fitted rows are resampled."""
        features, target, _ = self.fitted
        weights = self.fitted.weights_for(step, step_arguments)
        if is_resampler(step):
            return Stage(Examples(*step.fit_resample(features, target)), self.validation)
        if hasattr(step, "fit_transform"):
            features = step.fit_transform(features, target, **weights)
        else:
            features = step.fit(features, target, **weights).transform(features)
        validation = self.validation
        if validation is not None:
            validation = validation._replace(features=step.transform(validation.features))
        return Stage(self.fitted._replace(features=features), validation)


@dataclass(frozen=True, eq=False)
class FitParams:
    """The user's `fit_params`: a dict, or a function of the validation set that gives one."""

    arguments: Params = field(default_factory=dict)
    validation: Fraction = VALIDATION

    @classmethod
    def read(cls, arguments: Params | None, validation: float) -> "FitParams":
        share = checks.proportion("validation", validation)
        if callable(arguments):
            return cls(arguments, share)
        if not isinstance(arguments, Mapping | None):
            raise TypeError(
                "`fit_params` must be a dict, or a function such as "
                f'`lambda X, y: {{"X_val": X, "y_val": y}}`, not {type(arguments).__name__}.'
            )
        return cls(dict(arguments or {}), share)

    def __getstate__(self) -> bytes:
        import cloudpickle  # which can pickle a lambda

        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    @property
    def validates(self) -> bool:
        return callable(self.arguments)

    @property
    def names_steps(self) -> bool:
        """Whether an argument is addressed to a step of a pipeline."""
        return not callable(self.arguments) and any("__" in name for name in self.arguments)

    def check(self, estimator: Any, is_weighted: bool) -> None:
        """Refuse, before any fit, arguments that cannot reach this estimator."""
        _, last_step = _last_step(estimator)
        if callable(self.arguments):
            _check_function(self.arguments, last_step, is_weighted)
        else:
            _check_names(self.arguments, last_step)

    def fit(self, model: Any, stage: Stage, rows: Positions, n: int) -> None:
        """Fit the model to the stage, which holds these `rows` of the data's `n`."""
        if callable(self.arguments):
            _fit_with_validation(model, stage, self.arguments)
            return
        arguments = stage.fitted.weights_for(model)
        for name, value in self.arguments.items():
            arguments[_path_to(model, name)] = (
                np.asarray(value)[rows] if _has_rows(value, n) else value
            )
        model.fit(stage.fitted.features, stage.fitted.target, **arguments)


def _check_function(function: Callable[..., Any], last_step: Any, is_weighted: bool) -> None:
    if is_weighted and not checks.takes(function, 3):
        raise TypeError(
            "With `weights`, a `fit_params` function must take (X, y, weights) and pass all "
            "three on, or the model would stop on unweighted rows."
        )
    if not is_weighted and not checks.takes(function, 2):
        raise TypeError("Without `weights`, a `fit_params` function must take (X, y).")
    if _transforms(last_step):
        raise ValueError(
            f"The validation set cannot pass the steps inside {type(last_step).__name__}, "
            "so it would not match the rows that are fitted. Make the pipeline the outermost "
            "estimator, and search with `tune_grid`."
        )


def _check_names(arguments: Mapping[str, Any], last_step: Any) -> None:
    for name in arguments:
        if name.rpartition("__")[2] == WEIGHT:
            raise ValueError(f"`fit_params` cannot hold {name!r}. Name a column in `weights`.")
        if "__" not in name and not (is_routing() or checks.accepts(last_step.fit, name)):
            raise ValueError(
                f"`fit_params` holds {name!r}, which {type(last_step).__name__}.fit does not "
                "take. A model's settings go in its constructor."
            )


def _path_to(model: Any, name: str) -> str:
    """An argument that names no step is for a pipeline's last, unless scikit-learn routes it."""
    if "__" in name or is_routing():
        return name
    step_names, _ = _last_step(model)
    return "__".join([*step_names, name])


def _fit_with_validation(model: Any, stage: Stage, function: Callable[..., Any]) -> None:
    """`fit` cannot pass a validation set through a pipeline's steps, so each is fitted in turn."""
    from sklearn.pipeline import Pipeline

    while isinstance(model, Pipeline):
        *earlier_steps, model = steps_of(model).values()
        for step in earlier_steps:
            stage = stage.through(step)
    fitted, validation = stage
    assert validation is not None
    if validation.weights is None:
        returned = function(validation.features, validation.target)
    else:
        returned = function(*validation)
    if not isinstance(returned, Mapping):
        raise TypeError(
            f"`fit_params` must return a dict for `fit`, not {type(returned).__name__}."
        )
    arguments = {name.rpartition("__")[2]: value for name, value in returned.items()}
    arguments |= fitted.weights_for(model)
    fit_with_coded_labels(model, fitted.features, fitted.target, arguments)


def _last_step(estimator: Any) -> tuple[list[str], Any]:
    """The names that lead to the innermost last step, and that step."""
    from sklearn.pipeline import Pipeline

    names = []
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        names.append(name)
    return names, estimator


def _transforms(estimator: Any) -> bool:
    """Whether it changes the features or the target before it fits a part on them."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline | TransformedTargetRegressor):
        return True
    return any(map(_transforms, parts_of(estimator).values()))


def _has_rows(value: Any, n: int) -> bool:
    """Whether an argument has an entry for each of the data's rows, and so must be cut to fit."""
    is_array = isinstance(value, np.ndarray) and value.ndim > 0
    has_length = is_array or isinstance(value, list) or is_series(value) or is_frame(value)
    return has_length and len(value) == n
