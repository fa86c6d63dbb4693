"""One estimator, its columns and its metrics: what is done in each split."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.fitting.responses import METHODS, Responses
from tidyresample.fitting.scoring import Scoring
from tidyresample.frames.source import Names
from tidyresample.plans.base import Array
from tidyresample.table.selection import Selection
from tidyresample.table.split import Split

_IGNORE_NAMES = tuple(
    f"sklearn.{family}"
    for family in ("discriminant", "linear_model", "naive_bayes", "neighbors", "svm", "tree")
)


@dataclass(frozen=True, eq=False)
class Problem:
    target: Hashable
    features: tuple[Hashable, ...]
    truth: Array
    numeric: bool  # the features make a plain matrix

    @classmethod
    def read(cls, splits: Selection, target: Names, features: Names) -> "Problem":
        source, layout = splits.source, splits.layout
        layout.design.require_assessment()
        name = source.name("target", target)
        source.column(name).require_complete("target", name)
        names = source.names("features", features, keys=False)
        if name in names:
            raise ValueError(
                f"`features` must not hold the target, {name!r}, which would leak it. Drop it."
            )
        if features is None:
            names = tuple(
                column for column in source.places if column not in (name, *layout.roles.keys)
            )
        if not names:
            raise ValueError("No column is left to be a feature. Name some in `features`.")
        return cls(name, names, source.array(name), source.is_matrix(names))


@dataclass(frozen=True, eq=False)
class Fit:
    """What one model left behind in one split. `scores` is None where they must be pooled."""

    responses: Responses
    scores: dict[str, float] | None
    model: Any = None


@dataclass(frozen=True, eq=False)
class Task:
    problem: Problem
    scoring: Scoring
    pooled: frozenset[str] = (
        frozenset()
    )  # the labels of the segments whose splits are scored together
    keep_model: bool = False
    cv_parameter: str | None = None

    def __call__(self, split: Split[Any]) -> Fit | None:
        from sklearn.base import clone

        features, held = self._features(split.assessment), split.assessment_rows
        if not len(held):
            return None
        model, truth = clone(self.scoring.estimator), self.problem.truth
        if self.cv_parameter:
            model.set_params(**{self.cv_parameter: split.inner.as_cv()})
        model.fit(self._features(split.analysis), truth[split.analysis_rows])
        responses = self._ask(model, features, len(held))
        if split._located[0].label in self.pooled:
            scores = None
        else:
            scores = self.scoring.scores(model, features, truth[held], responses)
            responses.outputs.pop("decision_function", None)  # only scores need it
        return Fit(responses, scores, model if self.keep_model else None)

    def _features(self, part: Callable[[Names], Any]) -> Any:
        frame = part(self.problem.features)
        return frame.to_numpy() if self._matrix_will_do else frame

    @cached_property
    def _matrix_will_do(self) -> bool:
        """Whether nothing could read a column name. A frame's checks can outweigh a cheap fit."""
        estimator, metrics = self.scoring.estimator, self.scoring.metrics
        plain = type(estimator).__module__.startswith(_IGNORE_NAMES)
        alone = not any(hasattr(value, "fit") for value in estimator.get_params().values())
        watched = self.keep_model or any(metric.sees_features for metric in metrics)
        return plain and alone and self.problem.numeric and not watched

    def _ask(self, model: Any, features: Any, n: int) -> Responses:
        from sklearn.base import is_classifier

        classifies = is_classifier(model)
        scored = any(metric.takes_model for metric in self.scoring.metrics)
        methods = METHODS[: (3 if scored else 2) if classifies else 1]
        outputs = {
            name: np.asarray(getattr(model, name)(features))
            for name in methods
            if hasattr(model, name)
        }
        outputs["predict"] = one_a_row(outputs["predict"], n)
        return Responses(outputs, np.asarray(model.classes_) if classifies else None)


def one_a_row(predictions: Array, n: int) -> Array:
    if predictions.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"There must be one prediction for each of the {checks.counted(n, 'assessment row')}, "
            f"not an array of shape {predictions.shape}. If the model drops rows with missing "
            "predictors, impute them or return NaN for those rows."
        )
    return predictions.reshape(n)


def cv_parameter(estimator: Any) -> str:
    """The outermost `cv` parameter, which in a pipeline belongs to the last step that has one."""
    names = [name for name in estimator.get_params() if name == "cv" or name.endswith("__cv")]
    if not names:
        raise ValueError(
            "A nested table needs an estimator with a `cv` parameter to give the inner splits "
            f"to, and {type(estimator).__name__} has none. Wrap it in GridSearchCV, or use a "
            "plain table."
        )
    return str(min(reversed(names), key=lambda name: name.count("__")))
