"""A function of the training rows and the new rows as a learner. Its model is the training rows."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, inverse
from tidyresample.core.selection import Selection
from tidyresample.fitting.alignment import IN_DOUBT, Matcher
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import Responses, Wanted, labels_in, probability_names
from tidyresample.fitting.task import Sample, Task, Training
from tidyresample.frames import wrap
from tidyresample.frames.schema import in_library, kind_of_value

Mode: TypeAlias = Literal["classification", "regression"]


@dataclass(eq=False)
class FunctionLearner(Learner):
    function: Callable[[Any, Any], Any]
    names: Any = None  # of the columns that it sees, apart from the keys and the target
    mode: Mode | None = None
    hidden: tuple[Hashable, ...] = ()  # from the new rows, as the target is
    identifying: tuple[Hashable, ...] = ()
    index: tuple[Hashable, ...] = ()

    kind, kept = "function", ("function", "names", "identifying", "index")

    @property
    def name(self) -> str:
        return checks.name_of(self.function, "function")

    @property
    def abstains(self) -> str:
        return "" if self.classes.labels else "The function gave NaN for them."

    @property
    def predicts_in_batches(self) -> bool:
        return False

    @property
    def ranks_rows(self) -> bool:
        return True  # it may, and a default metric that finds no probabilities is left out

    def classifies(self, task: Task) -> bool:
        by_type = all(kind_of_value(task.source.first_value(n)) != "numbers" for n in task.targets)
        return by_type if self.mode is None else self.mode == "classification"

    def columns(self, task: Task) -> tuple[Hashable, ...]:
        """Those of the new rows."""
        named = {*task.source.names("features", self.names, keys=False), *self.reserved}
        seen = (name for name in task.source.places if self.names is None or name in named)
        return tuple(name for name in seen if name not in task.targets + self.hidden)

    def prepared(
        self, task: Task, splits: Selection, metrics: Sequence[Metric], shown: bool
    ) -> Self:
        task.source.names("target", list(task.targets), keys=False)  # an index cannot be hidden
        keys, ready = splits.layout.keys, super().prepared(task, splits, metrics, shown)
        if not (names := self.columns(task)):
            raise ValueError("The new rows would have no column. Add one beside the target.")
        return replace(ready, names=names, identifying=keys.identifying, index=keys.index)

    def fit(self, training: Training) -> Any:
        task = training.task
        used = {*self.columns(task), *task.targets, *self.fit_weights}
        return task.source.take(
            training.analysis.rows, [n for n in task.source.places if n in used]
        )

    def predict(self, model: Any, sample: Sample, wanted: Wanted = ()) -> Responses:
        source = sample.task.source
        if sample.training or not self.index:
            return self._predict(model, sample)
        time = self.index[0] if source.has_key(self.index[0]) else source.own_time_index()
        if time is None:
            return self._predict(model, sample)
        # A forecaster counts on the order of time, which the rows had in every split.
        order = source.times(time).keys[sample.rows].argsort(kind="stable")
        responses = self._predict(model, replace(sample, rows=sample.rows[order]))
        return {name: values[inverse(order)] for name, values in responses.items()}

    def _predict(self, model: Any, sample: Sample) -> Responses:
        source, training = sample.task.source, sample.training
        frame = source.take(sample.rows, source.names("frame", list(self.names or ()), keys=False))
        if self.index and not (training or source.is_labelled()):
            # With shuffled row numbers, a new Series could not be told from one sorted by them.
            frame = source.renumbered(frame)
        new = in_library(wrap(frame), wrap(model).library)
        gap = training.analysis.skipped_times if training else 0
        keys = tuple(name for name in self.identifying if new.has_key(name))
        matcher = Matcher(
            new, np.arange(len(sample.rows)), keys, self.index, gap, hides_target=True
        )
        value = self.function(wrap(model).in_order(), new.in_order())
        targets = sample.task.targets
        is_table = isinstance(value, np.ndarray | list) and np.shape(value)[1:] == (len(targets),)
        if is_table and len(targets) > 1:
            value = dict(zip(targets, np.transpose(value), strict=True))
        columns = matcher.align(value)
        if training and matcher.in_doubt:
            training.cautions.append(IN_DOUBT)
        responses: Responses = {"predict": self._checked(_predicted(columns, matcher, targets))}
        if self.classes.labels and (chances := self._chances(columns, targets)) is not None:
            responses["predict_proba"] = chances
        return responses

    def _checked(self, predicted: Array) -> Array:
        labels = self.classes.labels
        if labels and (strange := set(labels_in(predicted.ravel())) - set(labels)):
            raise ValueError(
                f"{self.name} must predict one of the classes {checks.listing(labels)}, not "
                f"{checks.listing(list(strange)[:1])}. Return the classes as `prediction`, and any "
                "probabilities as `probability_<class>`."
            )
        try:
            return predicted if labels else predicted.astype(float)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"{self.name} must predict numbers: {error}. If the target's numbers are classes, "
                'use tr.workflow(function, mode="classification").'
            ) from None

    def _chances(
        self, columns: Mapping[Hashable, Array], targets: Sequence[Hashable]
    ) -> Array | None:
        """A lone missing class has what the others leave, and any more have 0."""
        names = probability_names(self.classes.labels, targets)
        given = np.array([name in columns for name in names])
        if not given.any():
            return None
        chances = np.zeros((len(next(iter(columns.values()))), len(names)))
        chances[:, given] = np.column_stack([columns[name] for name in compress(names, given)])
        if len(targets) == 1 and np.count_nonzero(~given) == 1:
            chances[:, ~given] = (1 - chances.sum(axis=1, keepdims=True)).clip(0)
        whole = given.all() if len(targets) > 1 else np.allclose(chances.sum(axis=1), 1, atol=1e-4)
        if not (whole and (chances >= 0).all() and (chances <= 1).all()):
            raise ValueError(
                f"{self.name} must give {checks.listing(names)} between 0 and 1, and those of one "
                "target must add up to 1. Check those columns."
            )
        return chances


def _predicted(
    columns: Mapping[Hashable, Array], matcher: Matcher, targets: Sequence[Hashable]
) -> Array:
    for names in ([f"prediction_{name}" for name in targets], targets) if len(targets) > 1 else ():
        if set(names) <= set(columns):
            return np.column_stack([columns[name] for name in names])
    if "prediction" in columns:
        return columns["prediction"]
    others = matcher.predictions or [n for n in columns if n not in matcher.sure_keys]
    if len(others) != 1 or str(others[0]).startswith("probability_"):
        raise ValueError(
            f"The function returned {checks.listing(columns, 10)}, so its prediction is not clear. "
            "Name that column `prediction`, or with several targets `prediction_<target>`."
        )
    return columns[others[0]]
