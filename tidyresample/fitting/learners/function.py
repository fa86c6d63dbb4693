"""A function of the training rows and the new rows as a learner. Its model is the training rows."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Positions, inverse
from tidyresample.core.selection import Selection
from tidyresample.fitting.alignment import Matcher
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.learners.steps_ahead import (
    StepsAhead,
    after_fit,
    in_backtest,
    unknown_steps,
)
from tidyresample.fitting.learners.training import Sample, Training
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import (
    Further,
    Responses,
    Wanted,
    labels_in,
    probability_names,
    take_responses,
    with_none_for_missing,
)
from tidyresample.fitting.task import Task
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.schema import Schema, described, labelled_as

Mode: TypeAlias = Literal["classification", "regression"]
Columns: TypeAlias = Mapping[Hashable, Array]


class _Returned(NamedTuple):
    responses: Responses
    by_position: bool  # nothing but their order says which rows they are for


@dataclass(eq=False)
class FunctionLearner(Learner):
    function: Callable[[Any, Any], Any]
    names: Any = None  # of the columns that it sees, apart from the keys and the target
    mode: Mode | None = None
    hidden: tuple[Hashable, ...] = ()  # from the new rows, as the target is
    identifying: tuple[Hashable, ...] = ()
    index: tuple[Hashable, ...] = ()
    forecasts: bool = False  # it was scored on times after those that it was given

    kind = "function"
    kept = ("function", "names", "identifying", "index", "forecasts")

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
        if self.mode is not None:
            return self.mode == "classification"
        return all(described(task.source, name).kind != "numbers" for name in task.targets)

    def columns(self, task: Task) -> tuple[Hashable, ...]:
        """The columns of the new rows."""
        names = list(task.source.places)
        if self.names is not None:
            named = {*task.source.names("features", self.names, keys=False), *self.reserved}
            names = [name for name in names if name in named]
        return tuple(name for name in names if name not in task.targets + self.hidden)

    def prepared(
        self, task: Task, splits: Selection, metrics: Sequence[Metric], shown: bool
    ) -> Self:
        task.source.names("target", list(task.targets), keys=False)  # an index cannot be hidden
        if not checks.takes(self.function, 2):
            raise TypeError(
                f"{self.name} needs more arguments than (train, new). Give the others defaults, "
                "or values in `tune_grid`'s grid. Pass a scorer of (model, X, y) in `metrics`."
            )
        names = self.columns(task)
        if not names:
            raise ValueError("The new rows would have no column. Add one beside the target.")
        layout = splits.layout
        return replace(
            super().prepared(task, splits, metrics, shown),
            names=names,
            identifying=layout.keys.identifying,
            index=layout.keys.index,
            forecasts=layout.design.forecasts,
        )

    def fit(self, training: Training) -> Any:
        task = training.task
        used = {*self.columns(task), *task.targets, *self.fit_weights}
        names = [name for name in task.source.places if name in used]
        return task.source.take(training.analysis.rows, names)

    def predict(self, model: Any, sample: Sample, wanted: Wanted = ()) -> Responses:
        past = wrap(model)
        if sample.training and self.forecasts:
            return self._backtest(past, sample, sample.training)
        if sample.training or not self.index:
            return self._call(past, self._new_rows(past, sample, sample.rows), sample).responses
        return self._forecast(past, sample)

    def _backtest(self, past: FrameAdapter, sample: Sample, training: Training) -> Responses:
        """A forecast with no labels that skips a gap is made again, with the gap's rows first."""
        ahead = in_backtest(sample, training, past)
        new = self._new_rows(past, sample, sample.rows)
        responses, by_position = self._call(past, new, sample, ahead.steps)
        if by_position:
            self._require_next_steps(ahead)
        if not (by_position and len(ahead.gap_rows)):
            return responses
        rows = np.concatenate([ahead.gap_rows, sample.rows])
        responses, _ = self._call(past, self._new_rows(past, sample, rows), sample)
        return take_responses(responses, np.arange(len(ahead.gap_rows), len(rows)))

    def _forecast(self, past: FrameAdapter, sample: Sample) -> Responses:
        """New rows are given in the order of time, which the rows had in every split."""
        source = sample.task.source
        time = self.index[0] if source.has_key(self.index[0]) else source.own_time_index()
        order = np.arange(len(sample.rows))
        if time is not None:
            times = sample.task.once(("times", time), lambda: source.times(time))
            order = times.keys[sample.rows].argsort(kind="stable")
        rows = sample.rows[order]
        new = self._new_rows(past, sample, rows)
        ahead = unknown_steps("Or give the new rows an index of times, as the fitted ones had.")
        if self.forecasts and time is not None:
            new_times = replace(times, keys=times.keys[rows])
            ahead = after_fit(past, past.times(self.index[0]), new, new_times)
        responses, by_position = self._call(past, new, sample, ahead.steps)
        if by_position and self.forecasts:
            self._require_next_steps(ahead)
        return take_responses(responses, inverse(order))

    def _require_next_steps(self, ahead: StepsAhead) -> None:
        if not ahead.are_next():
            raise ValueError(
                "The new rows are not known to be exactly the series' next steps, and nothing "
                f"shows which times the predictions of {self.name} are for. Return a frame or dict "
                f"with the time column beside `prediction`. {ahead.advice}".strip()
            )

    def _call(
        self, past: FrameAdapter, new: FrameAdapter, sample: Sample, steps: Positions | None = None
    ) -> _Returned:
        """What the function returns for some new rows, matched with them."""
        keys = tuple(name for name in self.identifying if new.has_key(name))
        matcher = Matcher(new, np.arange(new.n), keys, self.index, steps=steps, hides_target=True)
        value = self.function(past.in_order(), new.in_order())
        targets = sample.task.targets
        is_table = isinstance(value, np.ndarray | list) and np.shape(value)[1:] == (len(targets),)
        if is_table and len(targets) > 1:
            value = dict(zip(targets, np.transpose(value), strict=True))
        columns = matcher.align(value)

        predicted = [columns[name] for name in _prediction_names(columns, matcher, targets)]
        stacked = np.column_stack(predicted) if len(predicted) > 1 else predicted[0]
        responses: Responses = {"predict": self._checked(stacked)}
        if self.classes.labels and (chances := self._chances(columns, targets)) is not None:
            responses["predict_proba"] = chances
        for name in _further_names(columns, matcher, targets, self.classes.labels):
            responses[Further(name)] = with_none_for_missing(columns[name])
        return _Returned(responses, matcher.by_position)

    def _new_rows(self, past: FrameAdapter, sample: Sample, rows: Positions) -> FrameAdapter:
        source = sample.task.source
        names = source.names("frame", list(self.names or ()), keys=False)
        frame = source.take(rows, names)
        if self.index and not (sample.training or source.is_labelled()):
            # With shuffled row numbers, a new Series could not be told from one sorted by them.
            frame = source.renumbered(frame)
        if sample.training:
            return wrap(frame)
        if source.library != past.library:  # an earlier release kept no types to conform it by
            return Schema.of(past, names).conform(wrap(frame))
        return wrap(labelled_as(past, frame, source, rows))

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

    def _chances(self, columns: Columns, targets: Sequence[Hashable]) -> Array | None:
        """The probabilities. A lone missing class has what the others leave, and more have 0."""
        names = probability_names(self.classes.labels, targets)
        is_returned = np.array([name in columns for name in names])
        if not is_returned.any():
            return None
        returned = np.column_stack([columns[name] for name in compress(names, is_returned)])
        chances = np.zeros((len(returned), len(names)))
        chances[:, is_returned] = returned
        if len(targets) > 1:
            is_whole = bool(is_returned.all())
        else:
            if np.count_nonzero(~is_returned) == 1:
                chances[:, ~is_returned] = (1 - chances.sum(axis=1, keepdims=True)).clip(0)
            is_whole = np.allclose(chances.sum(axis=1), 1, atol=1e-4)
        if not (is_whole and (chances >= 0).all() and (chances <= 1).all()):
            raise ValueError(
                f"{self.name} must give {checks.listing(names)} between 0 and 1, and those of one "
                "target must add up to 1. Check those columns."
            )
        return chances


def takes_two_frames(function: Callable[..., Any]) -> bool:
    """Whether it takes `(train, new)`. It may need further arguments, which a grid can give."""
    try:
        inspect.signature(function).bind_partial("train", "new")
    except (TypeError, ValueError):  # compiled code may show no signature
        return False
    return True


def _prediction_names(
    columns: Columns, matcher: Matcher, targets: Sequence[Hashable]
) -> Sequence[Hashable]:
    """The returned column that holds the prediction, or one for each of several targets."""
    if len(targets) > 1:
        for names in ([f"prediction_{name}" for name in targets], targets):
            if set(names) <= set(columns):
                return names
    if "prediction" in columns:
        return ["prediction"]
    others = matcher.unkeyed or [name for name in columns if name not in matcher.sure_keys]
    if len(others) != 1 or str(others[0]).startswith("probability_"):
        raise ValueError(
            f"The function returned {checks.listing(columns, 10)}, so its prediction is not clear. "
            "Name that column `prediction`, or with several targets `prediction_<target>`."
        )
    return others


def _further_names(
    columns: Columns, matcher: Matcher, targets: Sequence[Hashable], labels: Sequence[Any]
) -> list[Hashable]:
    """The returned columns that are neither predictions nor columns of the data."""
    taken = {
        *_prediction_names(columns, matcher, targets),
        *probability_names(labels, targets),
        *targets,
    }
    return [name for name in columns if name not in taken and not matcher.source.has_key(name)]
