"""Case weights: reading them, and making sure that they reach every fit and every score."""

import inspect
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

import numpy as np

from tidyresample.fitting.estimators import alternatives_of, parts_of
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.arrays import Array

WEIGHT = "sample_weight"


def read_weights(source: FrameAdapter, name: Hashable) -> Array:
    source.column(name).require_complete("weights", name)
    weights = source.floats(name)
    if len(wrong := weights[(weights < 0) | np.isinf(weights)]):
        raise ValueError(
            f"`weights` column {name!r} must be finite and not negative, but it holds "
            f"{wrong[0]:g}. Drop or correct those rows."
        )
    if not weights.any():
        raise ValueError(f"`weights` column {name!r} is 0 in every row. Give some rows weight.")
    return weights


def accepts(function: Callable[..., Any], name: str) -> bool:
    """Whether it takes an argument of that name, if only through its `**kwargs`."""
    try:
        inspect.signature(function).bind_partial(**{name: None})
    except (TypeError, ValueError):
        return False
    return True


def names_weights(estimator: Any) -> bool:
    """Whether its own `fit` takes weights, so that they need no routing."""
    from sklearn.utils.validation import has_fit_parameter

    return bool(has_fit_parameter(estimator, WEIGHT))


def require_weighted_fit(estimator: Any) -> None:
    """Whatever predicts must take weights. A step that only transforms gets them if it can."""
    from sklearn.pipeline import Pipeline

    parts = [*parts_of(estimator).values(), *alternatives_of(estimator)]
    if isinstance(estimator, Pipeline):
        parts = parts[-1:]
    models = [part for part in parts if hasattr(part, "predict")]
    if not (names_weights(estimator) or (models and accepts(estimator.fit, WEIGHT))):
        raise TypeError(
            f"{type(estimator).__name__} cannot take `weights`, as its `fit` has no "
            f"`{WEIGHT}`. Choose an estimator that has, or leave `weights` out."
        )
    for model in () if names_weights(estimator) else models:
        require_weighted_fit(model)


def request(estimator: Any, names: Collection[str]) -> None:
    """Have scikit-learn route these to each part that takes them, and weights to inner scores."""
    from sklearn.utils.metadata_routing import MetadataRouter

    for method, wanted in (("fit", names), ("score", [WEIGHT])):
        if setter := getattr(estimator, f"set_{method}_request", None):
            setter(
                **{name: True for name in wanted if name in inspect.signature(setter).parameters}
            )
    scoring = estimator.get_params(deep=False).get("scoring")
    if scoring is not None and isinstance(estimator.get_metadata_routing(), MetadataRouter):
        estimator.set_params(scoring=_weighted(scoring))
    for part in (*parts_of(estimator).values(), *alternatives_of(estimator)):
        request(part, names)


def _weighted(scoring: Any) -> Any:
    from sklearn.metrics import get_scorer

    if isinstance(scoring, Mapping):
        return {name: _weighted(each) for name, each in scoring.items()}
    if isinstance(scoring, list | tuple | set):
        return {name: _weighted(name) for name in scoring}
    scorer = get_scorer(scoring)
    if not hasattr(scorer, "set_score_request"):
        raise TypeError(
            "`weights` cannot reach a `scoring` that is a plain function. Make it with "
            f"`make_scorer`, from a function that takes `{WEIGHT}`."
        )
    return scorer.set_score_request(sample_weight=True)
