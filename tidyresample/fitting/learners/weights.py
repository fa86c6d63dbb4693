"""The arguments by which case weights reach an estimator, as they would in scikit-learn."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

from tidyresample import checks
from tidyresample.fitting.learners.sklearn_parts import (
    alternatives_of,
    is_resampler,
    is_routing,
    is_search,
    parts_of,
    sklearn_version,
    steps_of,
)
from tidyresample.fitting.metrics.metric import WEIGHT
from tidyresample.fitting.metrics.reading import read_metrics


def weight_arguments(estimator: Any) -> list[str]:
    """The names under which `fit` takes the weights. It is an error if a model would miss them."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    parts = [*parts_of(estimator).values(), *alternatives_of(estimator)]
    models = [part for part in parts if _is_model(part)]
    if isinstance(estimator, FrozenEstimator):
        return [WEIGHT]
    if isinstance(estimator, Pipeline):
        return _of_pipeline(estimator)
    if _draws_rows_by_weight(estimator) and not is_routing():
        return [WEIGHT]
    names_weights = has_fit_parameter(estimator, WEIGHT)
    if not (names_weights or models):
        raise TypeError(
            f"{type(estimator).__name__} cannot take `weights`, as its `fit` has no "
            f"`{WEIGHT}`. Choose an estimator that has, or leave `weights` out."
        )
    inner = list(map(weight_arguments, models))
    if is_routing():
        _require_requests(models)
    elif isinstance(estimator, TransformedTargetRegressor):
        return inner[0]
    elif not names_weights and not _forwards(estimator):
        _refuse(estimator, "it does not pass them on")
    else:
        for model, arguments in zip(models, inner, strict=True):
            _require_passed_on(estimator, model, arguments)
        if is_search(estimator):
            _require_weighted_scores(estimator)
    return [WEIGHT]


def step_arguments(step: Any) -> list[str]:
    """A step that only transforms gets the weights if it can, and is fitted without them if not."""
    if is_resampler(step):
        raise TypeError(
            f"`weights` cannot follow the rows that {_name(step)} adds or drops. Leave out the "
            "step, and balance the classes in the weights."
        )
    if is_routing():
        return [WEIGHT] if _has_requested(step) else []
    with suppress(TypeError):
        return weight_arguments(step)
    return []


def _require_passed_on(estimator: Any, model: Any, arguments: list[str]) -> None:
    """Refuse a wrapper that would not give the weights to a model, which takes these arguments."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.utils.validation import has_fit_parameter

    # Wrappers that do not forward, such as calibration, look for the name in the signature.
    is_found = has_fit_parameter(model, WEIGHT) or isinstance(model, FrozenEstimator)
    if arguments != [WEIGHT] or not (is_found or _forwards(estimator)):
        _refuse(estimator, f"it cannot both use them and give them to the {_name(model)}")


def _draws_rows_by_weight(estimator: Any) -> bool:
    """Whether it uses the weights to draw each part's rows, so that no part needs to take them."""
    from sklearn.ensemble import BaggingClassifier, BaggingRegressor

    is_bagging = type(estimator) in (BaggingClassifier, BaggingRegressor)
    return is_bagging and estimator.bootstrap and sklearn_version() >= (1, 8)


def _of_pipeline(pipeline: Any) -> list[str]:
    steps = steps_of(pipeline)
    arguments = {name: step_arguments(step) for name, step in steps.items()}
    last_name = next(reversed(steps), None)
    if last_name is not None and _is_model(last := steps[last_name]):
        arguments[last_name] = weight_arguments(last)
        if is_routing():
            _require_requests([last])
    if is_routing():
        return [WEIGHT]
    return [f"{name}__{each}" for name in steps for each in arguments[name]]


def _is_model(part: Any) -> bool:
    # A stack with the default final step has no `predict` until it is fitted.
    return hasattr(part, "predict") or not (hasattr(part, "transform") or is_resampler(part))


def _forwards(estimator: Any) -> bool:
    """Whether it gives its `fit` arguments to its parts, with no metadata routing."""
    from sklearn import ensemble, feature_selection

    return is_search(estimator) or type(estimator) in (
        ensemble.StackingClassifier,
        ensemble.StackingRegressor,
        ensemble.VotingClassifier,
        ensemble.VotingRegressor,
        feature_selection.RFE,
        feature_selection.SelectFromModel,
    )


def _require_weighted_scores(search: Any) -> None:
    scoring = search.scoring
    if sklearn_version() < (1, 7):
        _refuse(search, "its scores ignore them before scikit-learn 1.7")
    if scoring is None:
        functions = [search.estimator.score]
    else:
        several = list(scoring.values()) if isinstance(scoring, Mapping) else scoring
        functions = [each.function for each in read_metrics(several)]
    if not all(checks.accepts(function, WEIGHT) for function in functions):
        raise TypeError(
            f"`weights` cannot reach the scores of {_name(search)}, as its scorer has no "
            f'`{WEIGHT}`. Give it a `scoring` that has, such as "r2" or "accuracy".'
        )


def _require_requests(models: list[Any]) -> None:
    for model in models:
        if not _has_requested(model):
            raise TypeError(
                f"Metadata routing is on, so `weights` would not reach {_name(model)}, which has "
                f"not asked for them. Call its `set_fit_request({WEIGHT}=True)`. If it has no such "
                "method, turn routing off."
            )


def _has_requested(estimator: Any) -> bool:
    from sklearn.frozen import FrozenEstimator
    from sklearn.utils.metadata_routing import get_routing_for_object

    requested = get_routing_for_object(estimator).consumes("fit", [WEIGHT])
    return bool(requested) or isinstance(estimator, FrozenEstimator)


def _refuse(estimator: Any, reason: str) -> NoReturn:
    search = "Search with `tune_grid`, which weights every fit and score. Or turn"
    raise TypeError(
        f"{_name(estimator)} cannot take `weights`, as {reason}. "
        f"{search if is_search(estimator) else 'Turn'} on scikit-learn's metadata routing, and "
        f"call `set_fit_request({WEIGHT}=True)` on each part."
    )


def _name(estimator: Any) -> str:
    return type(estimator).__name__
