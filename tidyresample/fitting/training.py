"""Calling `fit` with weights, further arguments and a validation set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.fitting.estimators import alternatives_of, parts_of
from tidyresample.fitting.weights import WEIGHT, accepts, names_weights, request
from tidyresample.frames import is_frame, is_series
from tidyresample.plans.arrays import Array, Positions

Params: TypeAlias = Mapping[str, Any] | Callable[[Any, Array], Mapping[str, Any]]

_VALIDATION = Fraction(1, 10)


@dataclass(frozen=True, eq=False)
class FitParams:
    given: Params = field(default_factory=dict)
    validation: Fraction = _VALIDATION

    @classmethod
    def read(cls, given: Params | None, validation: float) -> "FitParams":
        share = checks.proportion("validation", validation)
        if not (given is None or isinstance(given, Mapping) or callable(given)):
            raise TypeError(
                "`fit_params` must be a dict, or a function such as "
                f'`lambda X, y: {{"X_val": X, "y_val": y}}`, not {type(given).__name__}.'
            )
        if share != _VALIDATION and not callable(given):
            raise ValueError(
                "`validation` has no effect unless `fit_params` is a function of the validation "
                "set, (X_valid, y_valid). Pass one, or drop `validation`."
            )
        return cls(given if callable(given) else dict(given or {}), share)

    @property
    def validates(self) -> bool:
        return callable(self.given)

    def check(self, estimator: Any) -> None:
        from sklearn.pipeline import Pipeline

        if isinstance(estimator, str):
            if self.given:
                raise ValueError("A formula takes no `fit_params`. Fit it in a call of its own.")
            return
        while type(estimator) is Pipeline:
            estimator = estimator[-1]
        if self.validates and _transforms(estimator):
            raise ValueError(
                f"The validation set cannot pass the steps inside {type(estimator).__name__}, "
                "so it would not match the rows that are fitted. Make the pipeline the outermost "
                "estimator, and search with `tune_grid`."
            )
        for name in () if callable(self.given) else self.given:
            if name.rpartition("__")[2] == WEIGHT:
                raise ValueError(f"`fit_params` cannot hold {name!r}. Name a column in `weights`.")
            if "__" not in name and not accepts(estimator.fit, name):
                raise ValueError(
                    f"`fit_params` holds {name!r}, which {type(estimator).__name__}.fit does not "
                    "take. A model's settings go in its constructor."
                )

    def for_rows(self, rows: Positions, n: int) -> dict[str, Any]:
        """As in scikit-learn, an array with a value for each of the data's rows is cut to these."""
        assert not callable(self.given)
        return {
            name: np.asarray(value)[rows] if _has_rows(value, n) else value
            for name, value in self.given.items()
        }


def train(
    model: Any,
    features: Any,
    target: Array,
    weights: Array | None,
    params: Params,
    validation: tuple[Any, Array] | None = None,
) -> None:
    """A pipeline's last step gets the validation set as the earlier steps have transformed it."""
    from sklearn.pipeline import Pipeline

    if type(model) is not Pipeline or (weights is None and not params):
        given = _called(params, validation)
        _weighted(model, "fit", features, target, weights, given)
        return
    head, last = model[:-1], model.steps[-1][0]
    earlier = {} if callable(params) else _of_steps(params, head.named_steps)
    if len(head):
        features = _weighted(head, "fit_transform", features, target, weights, earlier)
        model.steps[:-1] = head.steps  # a pipeline with `memory` fits clones of its steps
        validation = validation and (head.transform(validation[0]), validation[1])

    def own(*valid: Any) -> dict[str, Any]:
        given = _called(params, valid).items()
        return {name.removeprefix(f"{last}__"): each for name, each in given if name not in earlier}

    train(model[-1], features, target, weights, own if validation else own(), validation)


def _weighted(
    model: Any, method: str, features: Any, target: Array, weights: Array | None, params: Any
) -> Any:
    from sklearn import config_context, get_config

    if weights is None:
        return getattr(model, method)(features, target, **params)
    params = {WEIGHT: weights.copy(), **params}
    if names_weights(model) and not get_config()["enable_metadata_routing"]:
        return getattr(model, method)(features, target, **params)
    if not _uses_weights(model):  # routing refuses what no part takes
        del params[WEIGHT]
        return getattr(model, method)(features, target, **params)
    # Only routing carries weights into a search's scores, or the parts of a ColumnTransformer.
    with config_context(enable_metadata_routing=True):
        request(model, params)
        return getattr(model, method)(features, target, **params)


def _uses_weights(model: Any) -> bool:
    parts = [*parts_of(model).values(), *alternatives_of(model)]
    return names_weights(model) or any(map(_uses_weights, parts))


def _called(params: Params, validation: Any) -> Mapping[str, Any]:
    given = params(*validation) if callable(params) else params
    if not isinstance(given, Mapping):
        raise TypeError(f"`fit_params` must return a dict for `fit`, not {type(given).__name__}.")
    return given


def _of_steps(params: Mapping[str, Any], steps: Mapping[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in params.items() if name.partition("__")[0] in steps}


def _transforms(estimator: Any) -> bool:
    """Whether it changes the features or the target before it fits a part on them."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.pipeline import Pipeline

    changes = isinstance(estimator, Pipeline | TransformedTargetRegressor)
    return changes or any(map(_transforms, parts_of(estimator).values()))


def _has_rows(value: Any, n: int) -> bool:
    listed = isinstance(value, list) or is_series(value) or is_frame(value)
    return (listed or (isinstance(value, np.ndarray) and value.ndim > 0)) and len(value) == n
