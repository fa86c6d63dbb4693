"""A model for each segment of the training rows, and the routing of new rows to such models."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes, factorize
from tidyresample.arrays.rows import Array, Mask, Positions, RowSets, complement, inverse
from tidyresample.core.segments import Segments
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.learners.estimator import EstimatorLearner
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import (
    Responses,
    Wanted,
    is_unpredicted,
    joined_responses,
)
from tidyresample.fitting.task import Sample, Task, Training
from tidyresample.frames.columns import key_text

POOLED = "<pooled>"  # the key of the model of all rows


class Routes:
    """Models by key: a value, or a tuple of several. Keys match as text, whatever their dtype."""

    def __init__(self, by: tuple[Hashable, ...], keys: Iterable[Any]) -> None:
        self.by, self.places, self.pooled = by, dict[tuple[str, ...], int](), -1
        for place, key in enumerate(keys):
            if by and key == POOLED:
                self.pooled = place
            else:
                self.places[tuple(map(key_text, key if len(by) > 1 else [key] * len(by)))] = place

    def find(self, sample: Sample) -> tuple[Positions, Positions, RowSets]:
        """The segments that occur, the place of each one's model or -1, and its rows' places."""
        segments, of_row = sample.task.segments(self.by)
        codes = factorize(of_row[sample.rows])
        occurring = of_row[sample.rows[codes.examples()]]
        texts = segments.texts or [()]
        places = np.array([self.places.get(texts[i], -1) for i in occurring.tolist()], np.intp)
        return occurring, places, RowSets.sized(codes.order(), codes.sizes)


def key_of(segments: Segments, i: int) -> Any:
    key = segments.key(i)
    return key if len(key) > 1 else next(iter(key), None)


@dataclass(eq=False)
class SegmentedLearner(Learner):
    """Its model is a dict of the inner learner's, by key."""

    inner: Learner
    by: tuple[Hashable, ...]
    min_rows: int = 1

    kind, kept = "segmented", ("by",)

    @property
    def name(self) -> str:
        return f"{self.inner.name} by {', '.join(map(str, self.by))}"

    @property
    def abstains(self) -> str:
        return self.inner.abstains

    @property
    def predicts_in_batches(self) -> bool:
        return self.inner.predicts_in_batches

    @property
    def ranks_rows(self) -> bool:
        return self.inner.ranks_rows

    @property
    def state(self) -> dict[str, Any]:
        return super().state | {"inner": self.inner.state}

    def columns(self, task: Task) -> tuple[Hashable, ...]:
        if targets := set(self.by) & set(self.inner.target_columns(task)):
            raise ValueError(
                f"`by` holds the target {targets.pop()!r}, which would leak it. Drop it."
            )
        return (*self.inner.columns(task), *self.by)

    def target(self, task: Task) -> Hashable:
        return self.inner.target(task)

    def truth(self, task: Task) -> Array:
        return self.inner.truth(task)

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
        return replace(super().prepared(task, splits, metrics, shown), inner=inner)

    def fit(self, training: Training) -> dict[Any, Any]:
        (segments, of_row), rows = training.task.segments(self.by), training.analysis.rows
        codes = factorize(of_row[rows])
        occurring, sets = of_row[rows[codes.examples()]], RowSets.sized(codes.order(), codes.sizes)
        fitted = self._can_fit(training, codes)
        if training.assessed is not None:  # only the models that will be asked
            fitted &= np.isin(occurring, of_row[training.assessed])
        keys = [key_of(segments, i) for i in occurring[fitted].tolist()]
        models = self.inner.fit_each(training, sets.take(np.flatnonzero(fitted)))
        pooled = {POOLED: self.inner.fit(training)} if training.assessed is None else {}
        return dict(zip(keys, models, strict=True)) | pooled

    def predict(self, model: Any, sample: Sample, wanted: Wanted = ()) -> Responses:
        models, (_, places, sets) = list(model.values()), Routes(self.by, model).find(sample)
        sets, parts = sets.take(known := np.flatnonzero(places >= 0)), []
        answered, apart = sets.rows, replace(sample, remarks=[])
        if len(known):
            rows = RowSets(sample.rows[sets.rows], sets.offsets)
            own = self.inner.predict_each([models[i] for i in places[known]], apart, rows, wanted)
            given = ~is_unpredicted(own) if self.abstains else slice(None)
            answered, parts = answered[given], [{name: each[given] for name, each in own.items()}]
        if len(rest := complement(answered, len(sample.rows))):
            pooled = self._pooled(model, sample.training)
            parts.append(self.inner.predict(pooled, replace(apart, rows=sample.rows[rest]), wanted))
            sample.remarks.append(
                f"The model of all rows predicted {len(rest):,} of "
                f"{checks.counted(len(sample.rows), 'assessment row')}, whose segments were new, "
                "too small or of one class, or whose own model could not."
            )
        order = inverse(np.concatenate([answered, rest]))
        return {name: each[order] for name, each in joined_responses(parts).items()}

    def _pooled(self, model: Any, training: Training | None) -> Any:
        """The model of all rows. Unless it is kept, it is fitted only when a row needs it."""
        if training is None or training.assessed is None:
            return model[POOLED]
        return self.inner.fit(training)

    def _can_fit(self, training: Training, codes: Codes) -> Mask:
        task, rows = training.task, training.analysis.rows
        weights = task.also_weighted_by(self.fit_weights).weights
        used = np.ones(len(rows), dtype=bool) if weights is None else weights[rows] > 0
        segment, count = codes.of_row[used], len(codes.sizes)
        enough = np.bincount(segment, minlength=count) >= self.min_rows
        if self.classes.labels:
            truth, examples = (
                task.truth[rows[used]].reshape(len(segment), -1),
                np.zeros(count, np.intp),
            )
            examples[segment] = np.arange(len(segment))
            for differs in (truth != truth[examples[segment]]).T:
                enough &= np.bincount(segment, differs, count) > 0
        return enough
