"""What learners work on: a frame's columns, a target and any weights."""

from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias, TypeVar, cast

import numpy as np

from tidyresample.arrays.codes import cross, factorize
from tidyresample.arrays.rows import Array, Mask, Positions, RowSets, compact, segment_of
from tidyresample.core.layout import Layout
from tidyresample.core.segments import Segments
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.reading import checked_metrics
from tidyresample.fitting.metrics.responses import Classes, Predictions, Responses, without_further
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.formulas import Formula
from tidyresample.frames.schema import decimals_as_floats, require_columns
from tidyresample.plans.streams import Stream

# How an estimator takes its features. "pandas" is a pandas frame, whatever the data's library.
Form: TypeAlias = Literal["frame", "pandas", "matrix", "column", "pairwise"]
# Each call gives a new copy, since an estimator may overwrite what it is given.
Fresh: TypeAlias = Callable[[], Any]
T = TypeVar("T")


class Features:
    """The feature columns of the whole data, cached as a frame, a matrix or a single column."""

    def __init__(self, source: FrameAdapter, names: tuple[Hashable, ...]) -> None:
        self._source = source
        self._names = names

    def gather(self, form: Form, rows: Array, fitted_rows: Array) -> Fresh:
        """The features of some rows. A pairwise form has a column for each of `fitted_rows`."""
        return _Copies(partial(self._take, form, rows, fitted_rows))

    def _take(self, form: Form, rows: Array, fitted_rows: Array) -> Any:
        if form == "frame":
            return self._frame.take(compact(rows))
        if form == "pandas":
            return self._pandas_frame.take(compact(rows))
        if form == "pairwise":
            return self._matrix[np.ix_(rows, fitted_rows)]
        if form == "column":
            return self._column[rows]
        return self._matrix.T.take(rows, axis=1).T

    @cached_property
    def are_finite(self) -> bool:
        return bool(np.isfinite(self._matrix).all())

    @cached_property
    def are_numeric(self) -> bool:
        return self._source.is_matrix(self._names)

    @cached_property
    def _frame(self) -> FrameAdapter:
        source = self._source
        columns = wrap(source.take(slice(0, source.n), self._names))
        return decimals_as_floats(columns)

    @cached_property
    def _pandas_frame(self) -> FrameAdapter:
        return wrap(self._frame.frame.to_pandas())

    @cached_property
    def _matrix(self) -> Array:
        """Stored by column, as a frame is. Linear models are faster on it."""
        return np.asfortranarray(self._frame.frame.to_numpy())

    @cached_property
    def _column(self) -> Array:
        return self._source.array(self._names[0])


class _Copies:
    """Gives the same rows anew on each call: gathered the first time, and then copied."""

    def __init__(self, gather: Fresh) -> None:
        self._gather = gather
        self._was_called = False

    def __call__(self) -> Any:
        if not self._was_called:
            self._was_called = True
            return self._gather()
        original = self._original
        return original.copy("K") if isinstance(original, np.ndarray) else deepcopy(original)

    @cached_property
    def _original(self) -> Any:
        return self._gather()


class Remembering:
    """Work that several learners ask for is done once."""

    @cached_property
    def _done(self) -> dict[Hashable, Any]:
        return {}

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        if key not in self._done:
            self._done[key] = work()
        return cast(T, self._done[key])


@dataclass(eq=False)
class Task(Remembering):
    """A frame that models are fitted to, or that they predict, which then needs no `truth`."""

    source: FrameAdapter
    targets: tuple[Hashable, ...] = ()  # columns, or the code of a formula's outcome
    weighted_by: tuple[Hashable, ...] = ()
    truth: Array = field(default_factory=partial(np.empty, 0))  # with several targets, a matrix

    @cached_property
    def weights(self) -> Array | None:
        columns = [self.source.weights(name) for name in self.weighted_by]
        return np.prod(columns, axis=0) if columns else None

    def also_weighted_by(self, names: tuple[Hashable, ...]) -> "Task":
        if not names:
            return self
        reweighted = partial(replace, self, weighted_by=self.weighted_by + names)
        return self.once(("weights", names), reweighted)

    def features(self, names: tuple[Hashable, ...]) -> Features:
        return self.once(("features", names), partial(Features, self.source, names))

    def formula(self, text: str, reserved: tuple[Hashable, ...]) -> Formula:
        return self.once((text, reserved), partial(Formula, text, self.source, reserved))

    def segments(self, by: tuple[Hashable, ...]) -> tuple[Segments, Positions]:
        """The segments of the whole frame, and the one that each row is in."""

        def read() -> tuple[Segments, Positions]:
            require_columns(self.source, by, "to choose each row's model")
            segments = Segments.read(self.source, by, Stream())
            return segments, segments.of_rows(self.source.n)

        return self.once(("segments", by), read)

    def series(self, metric: Metric, by: tuple[Hashable, ...]) -> tuple[Segments, Positions]:
        """The series that a scaled error is scaled in, as `segments` gives them."""
        assert metric.naive is not None
        named = self.source.names("series", metric.naive["series"])
        return self.segments(tuple(dict.fromkeys(by + named)))

    def checked(
        self, metrics: Sequence[Metric], classes: Classes, scored_together: Mask, layout: Layout
    ) -> list[Metric]:
        """The metrics, ready for this task and these splits, or else an error."""
        for metric in metrics:
            if metric.naive:
                self._require_series(metric, classes, layout)
        is_weighted = bool(self.weighted_by)
        n_targets = len(self.targets)
        return checked_metrics(metrics, classes, n_targets, is_weighted, scored_together.any())

    def predictions(self, sets: RowSets, responses: Responses, classes: Classes) -> Predictions:
        """A model's responses for these sets of rows, beside their truth and weights."""
        weights = None if self.weights is None else self.weights[sets.rows]
        return Predictions(
            truth=self.truth[sets.rows],
            responses=without_further(responses),
            classes=classes,
            weights=weights,
            sets=segment_of(sets.sizes),
            places=np.arange(len(sets.rows)),
        )

    def _require_series(self, metric: Metric, classes: Classes, layout: Layout) -> None:
        """A scaled error needs forecasts of numbers, and one row for each time in a series."""
        if classes.labels or not layout.design.forecasts:
            raise ValueError(
                f"{metric.name!r} is for forecasts of numbers, on splits such as `rolling_origin` "
                'makes. Otherwise use "mae" or "rmse".'
            )
        _, series_of_row = self.series(metric, layout.keys.by)
        for name in layout.keys.index:
            cells = cross([factorize(series_of_row), factorize(self.source.times(name).keys)])
            if cells.sizes.max() > 1:
                raise ValueError(
                    f"{metric.name!r} needs one row for each time in a series, and some times have "
                    "several. Name the series, as in `scaled_error(series=...)`."
                )
