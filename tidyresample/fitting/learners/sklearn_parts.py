"""What an estimator declares about itself, through scikit-learn's tags, types and parameters."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from tidyresample.fitting.metrics.catalogue import scorer_parts


def parts_of(estimator: Any) -> dict[str, Any]:
    """The estimators directly inside this one, by the names that `set_params` takes."""
    parameters = estimator.get_params().items()
    return {name: each for name, each in parameters if "__" not in name and is_estimator(each)}


def searched_by(estimator: Any) -> list[tuple[str, Any]]:
    """Each parameter that a search lists values for, with each of those values."""
    parameters = estimator.get_params(deep=False)
    grids = parameters.get("param_grid") or parameters.get("param_distributions") or []
    if isinstance(grids, Mapping):
        grids = [grids]
    return [
        (name, value)
        for grid in grids
        for name, values in grid.items()
        if isinstance(values, list | tuple | np.ndarray)
        for value in values
    ]


def alternatives_of(estimator: Any) -> list[Any]:
    """The estimators that a search's grid puts in place of its own parts."""
    return [value for _, value in searched_by(estimator) if is_estimator(value)]


def steps_of(pipeline: Any) -> dict[str, Any]:
    """A pipeline's steps by name, less those that are turned off."""
    return {name: step for name, step in pipeline.steps if step not in (None, "passthrough")}


def final_step(estimator: Any) -> Any:
    """A pipeline's last step, or else the estimator itself."""
    from sklearn.pipeline import Pipeline

    return estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator


def require_room_for_resamplers(estimator: Any) -> None:
    """scikit-learn's own pipeline cannot fit a step that resamples, though shared steps could."""
    from sklearn.pipeline import Pipeline

    for part in parts_of(estimator).values():
        only_resamples = is_resampler(part) and not hasattr(part, "transform")
        if only_resamples and type(estimator) is Pipeline:
            raise TypeError(
                f"scikit-learn's `Pipeline` cannot hold {type(part).__name__}, which changes the "
                "rows. Use `imblearn.pipeline.Pipeline`."
            )
        require_room_for_resamplers(part)


def is_resampler(step: Any) -> bool:
    """Whether it changes the rows that are fitted, as imbalanced-learn's steps do."""
    return hasattr(step, "fit_resample")


def is_search(estimator: Any) -> bool:
    """Whether it has the parameters that all of scikit-learn's searches share."""
    return {"cv", "estimator", "refit", "scoring"} <= set(estimator.get_params(deep=False))


def is_routing() -> bool:
    """Whether the user has turned on scikit-learn's metadata routing."""
    from sklearn import get_config

    return bool(get_config()["enable_metadata_routing"])


def sklearn_version() -> tuple[int, ...]:
    from sklearn import __version__

    return tuple(map(int, __version__.split(".")[:2]))


def takes_one_column(estimator: Any) -> bool:
    """Whether it takes a plain sequence, as a text vectorizer does. Wrappers drop that tag."""
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import Pipeline
    from sklearn.utils import get_tags

    if isinstance(estimator, ColumnTransformer) or not hasattr(estimator, "__sklearn_tags__"):
        return False
    parts = list(parts_of(estimator).values())
    if isinstance(estimator, Pipeline):
        return any(map(takes_one_column, parts[:1]))
    return not get_tags(estimator).input_tags.two_d_array or any(map(takes_one_column, parts))


def gives_scores(classifier: Any) -> bool:
    # A stack with the default final step shows no method at all until it is fitted.
    scores = hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")
    return scores or not hasattr(classifier, "predict")


def ignores_names(estimator: Any) -> bool:
    """Whether it is known to treat a frame just as it treats a matrix."""
    return type(estimator) in _plain_types() and not parts_of(estimator)


def threshold_of(model: Any) -> float | None:
    """The probability from which a fitted model predicts the last of two classes, if it says."""
    from sklearn.metrics import get_scorer
    from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
    from sklearn.pipeline import Pipeline

    if isinstance(model, Pipeline):
        return threshold_of(model[-1])
    if hasattr(model, "best_estimator_"):
        return threshold_of(model.best_estimator_)
    if isinstance(model, FixedThresholdClassifier):
        label = model.pos_label
        threshold = 0.5 if model.threshold == "auto" else model.threshold
    elif isinstance(model, TunedThresholdClassifierCV):
        *_, label = scorer_parts(get_scorer(model.scoring))
        threshold = model.best_threshold_
    else:
        return None
    if model.response_method == "decision_function":
        return None
    if label is None or label == model.classes_[-1]:
        return float(threshold)
    return float(np.nextafter(1 - threshold, 1))  # a tie goes to the other class


def is_estimator(value: object) -> bool:
    return not isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "get_params")


@cache
def _plain_types() -> frozenset[type]:
    """scikit-learn's own estimators that turn a frame into a matrix before they do anything."""
    from sklearn import discriminant_analysis, linear_model, naive_bayes, neighbors, svm, tree

    families = (discriminant_analysis, linear_model, naive_bayes, neighbors, svm, tree)
    members = (getattr(family, name) for family in families for name in family.__all__)
    return frozenset(each for each in members if isinstance(each, type))
