"""A learner that fits another to each segment of the training rows."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from tidyresample.arrays.codes import Codes, factorize
from tidyresample.arrays.rows import Array, Mask, RowSets
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.learners.estimator import EstimatorLearner
from tidyresample.fitting.learners.routing import Fitted, Known, Leaf, Route, Router
from tidyresample.fitting.learners.training import Sample, Training
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import Responses, Wanted, is_unpredicted
from tidyresample.fitting.task import Task

NO_MODEL = "A segment that is new, too small or of one class has no model, and `fallback` is off."


@dataclass(eq=False)
class SegmentedLearner(Learner):
    """Its model is a `Router` of the inner learner's models."""

    inner: Learner
    by: tuple[Hashable, ...]
    min_rows: int = 1
    has_fallback: bool = True

    @property
    def name(self) -> str:
        return f"{self.inner.name} by {', '.join(map(str, self.by))}"

    @property
    def leaf(self) -> Learner:
        return self.inner

    def with_leaf(self, leaf: Learner) -> Self:
        return replace(self, inner=leaf)

    @property
    def abstains(self) -> str:
        if self.has_fallback:
            return self.inner.abstains
        return f"{NO_MODEL} {self.inner.abstains}".strip()

    @property
    def ranks_rows(self) -> bool:
        return self.inner.ranks_rows

    def columns(self, task: Task) -> tuple[Hashable, ...]:
        if targets := set(self.by) & set(self.target_columns(task)):
            raise ValueError(
                f"`by` holds the target {targets.pop()!r}, which would leak it. Drop it."
            )
        return (*self.inner.columns(task), *self.by)

    def target(self, task: Task) -> Hashable:
        return self.inner.target(task)

    def target_columns(self, task: Task) -> tuple[Hashable, ...]:
        return self.inner.target_columns(task)

    def with_classes(self, task: Task, pos_label: Any = None) -> Self:
        inner = self.inner.with_classes(task, pos_label)
        return replace(self, inner=inner, classes=inner.classes)

    def prepared(
        self, task: Task, splits: Selection, metrics: Sequence[Metric], shown: bool
    ) -> Self:
        inner = self.inner.prepared(task, splits, metrics, shown)
        if isinstance(inner, EstimatorLearner) and inner.form == "pairwise":
            raise ValueError(
                "A precomputed kernel cannot be cut by `by`. Let the estimator compute it."
            )
        return super().prepared(task, splits, metrics, shown).with_leaf(inner)

    def require_response(self, model: Any, responses: Responses, metric: Metric) -> None:
        if not is_unpredicted(responses).all():  # or else no model was asked
            super().require_response(model, responses, metric)

    def fit(self, training: Training) -> Router:
        segments, segment_of_row = training.task.segments(self.by)
        segment_of_training_row = segment_of_row[training.analysis.rows]
        codes = factorize(segment_of_training_row)
        occurring = segment_of_training_row[codes.examples()]  # the segment behind each code
        is_fitted = self._can_fit(training, codes)
        if training.assessed is not None:  # only the models that will be asked
            is_fitted &= np.isin(occurring, segment_of_row[training.assessed])
        places_by_segment = RowSets.sized(codes.order(), codes.sizes)  # among the training rows
        parts = places_by_segment.take(np.flatnonzero(is_fitted))
        routes = [Fitted(self.inner, model) for model in self.inner.fit_each(training, parts)]
        keys = [segments.key(i) for i in occurring[is_fitted].tolist()]
        return Router(self.by, keys, routes, self._fallback(training))

    def predict(self, model: Router, sample: Sample, wanted: Wanted = ()) -> Responses:
        return model.predict(sample, wanted)

    def _fallback(self, training: Training) -> Route | None:
        if not self.has_fallback:
            return None
        if training.keeps_model:
            return Fitted(self.inner, self.inner.fit(training))
        return _OnDemand(self.inner, training)

    def _can_fit(self, training: Training, segments: Codes) -> Mask:
        """For each segment of the training rows, whether it has enough rows, and two classes."""
        task = training.task
        rows = training.analysis.rows
        segment_of_row = segments.of_row
        weights = task.also_weighted_by(self.fit_weights).weights
        if weights is not None:
            has_weight = weights[rows] > 0
            rows = rows[has_weight]
            segment_of_row = segment_of_row[has_weight]
        count = len(segments.sizes)
        can_fit = np.bincount(segment_of_row, minlength=count) >= self.min_rows
        if self.classes.labels:
            can_fit &= _has_two_classes(task.truth[rows], segment_of_row, count)
        return can_fit


class _OnDemand(NamedTuple):
    """A model that is not kept, and so is fitted only if a row needs it."""

    learner: Learner
    training: Training

    @property
    def model(self) -> Any:
        return self.learner.fit(self.training)

    def predict(self, sample: Sample, wanted: Wanted = ()) -> Responses:
        return self.learner.predict(self.model, sample, wanted)

    def leaves(self, keys: Known) -> Iterator[Leaf]:
        return Fitted(self.learner, self.model).leaves(keys)


def _has_two_classes(truth: Array, segment_of_row: Array, count: int) -> Mask:
    """For each of `count` segments, whether every target differs somewhere from one of its rows."""
    examples = np.zeros(count, dtype=np.intp)
    examples[segment_of_row] = np.arange(len(truth))
    differs = truth != truth[examples[segment_of_row]]
    by_target = differs.T if differs.ndim > 1 else [differs]
    varies = np.array([np.bincount(segment_of_row, each, count) > 0 for each in by_target])
    return np.asarray(varies.all(axis=0))
