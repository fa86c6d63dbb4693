"""Matching the user's own predictions with the assessment rows: by their keys, or else in order."""

import datetime as dt
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample.arrays.rows import Array, Positions
from tidyresample.fitting.metrics.responses import one_a_row
from tidyresample.frames import collected, is_frame, is_series, wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.frames.schema import described

_REMEDY = "With a `gap`, forecast that many steps further."
IN_DOUBT = (
    "The splits have a gap, and nothing shows which times these predictions are for. They were "
    "matched with the assessment rows in order, which is wrong for a forecast that starts at the "
    "origin. Return every step from the origin, and the gap's are dropped. Or label the "
    "predictions, in a dict with the `index` column or in a Series with the rows' index."
)


class _Key(NamedTuple):
    """A column that may say which row each prediction is for, as text."""

    of_predictions: list[str]
    of_rows: list[str]


_Keys: TypeAlias = Mapping[Hashable, _Key]


@dataclass(eq=False)
class Matcher:
    """The rows of a frame that predictions are wanted for."""

    source: FrameAdapter
    rows: Positions
    identifying: tuple[Hashable, ...]
    index: tuple[Hashable, ...]
    gap: int = 0  # the times between the last that was fitted and the first of these rows
    steps: Positions | None = None  # how far ahead each row is, if the gap alone does not say
    hides_target: bool = False  # so a returned column that the frame has is no prediction

    # What `align` finds
    unkeyed: list[Hashable] = field(default_factory=list)  # returned columns that are no keys
    sure_keys: set[Hashable] = field(default_factory=set)  # columns that cannot be predictions
    by_position: bool = False  # no key or time said which rows some predictions were for
    in_doubt: bool = False  # nothing showed whether some predictions were for the gap instead

    def align(self, value: Any) -> dict[Hashable, Array]:
        """An array, Series, dict or frame, as named columns with one value for each row."""
        returned = _as_columns(value)
        keys = self._returned_keys(returned)
        self._times = {*self.index, *filter(self._holds_dates, keys)}
        self.sure_keys = {*self.identifying, *self._times}
        self.unkeyed = [name for name in returned if name not in keys]
        columns = {}
        for name, values in returned.items():
            places = self._places(values, keys)
            array = np.asarray(values)
            columns[name] = one_a_row(array if places is None else array[places], self.n)
            if places is None and name not in keys:
                self._note_position(name, values, columns[name])
        return columns

    @property
    def n(self) -> int:
        return len(self.rows)

    # Which returned columns are keys

    def _returned_keys(self, returned: Mapping[Hashable, Any]) -> _Keys:
        has_new_column = not all(map(self.source.has_key, returned))
        # Otherwise a column of the data could be the prediction, under the target's name.
        prediction_is_apart = "prediction" in returned or (self.hides_target and has_new_column)
        keys = {}
        for name, values in returned.items():
            if not self.source.has_key(name) or np.ndim(values) != 1:
                continue
            is_beside_others = len(returned) > 1 and name != "prediction"
            if name in self.identifying or (
                is_beside_others and self._could_label(name, values, prediction_is_apart)
            ):
                keys[name] = self._key(name, list(values))
        return keys

    def _could_label(self, name: Hashable, values: Any, prediction_is_apart: bool) -> bool:
        """Floats may have been computed, so they name rows only if they are the rows' own."""
        values = np.asarray(values)
        if values.dtype.kind != "f":
            return True
        is_plain = name in self.source.places and self.source.is_matrix([name])
        return (
            prediction_is_apart
            and is_plain
            and _is_reordered(values, self.source.array(name)[self.rows])
        )

    def _holds_dates(self, name: Hashable) -> bool:
        one_column = wrap(self.source.build({"key": self.source.series(name, self.rows)}))
        return described(one_column, "key").kind == "dates"

    def _index_keys(self, values: Any) -> _Keys:
        """The levels of a Series' pandas index that are named as columns, or that hold the time."""
        labels = _labels_of(values)
        if labels is None:
            return {}
        levels = {name: name for name in labels.index_levels() if self.source.has_key(name)}
        dates = labels.own_time_index()
        if dates is not None and dates not in levels:
            levels |= dict.fromkeys(self.index, dates)
        rows = np.arange(labels.n)
        return {name: self._key(name, labels.values(level, rows)) for name, level in levels.items()}

    def _key(self, name: Hashable, values: list[Any]) -> _Key:
        of_rows = self.source.values(name, self.rows)
        if values and of_rows:
            example = values[0]
            values = _like(values, of_rows[0])
            of_rows = _like(of_rows, example)
        return _Key(list(map(key_text, values)), list(map(key_text, of_rows)))

    # Where each row's prediction is

    def _places(self, values: Any, returned_keys: _Keys) -> Positions | None:
        """The place among the values of each row's, or None if only their order says."""
        length = len(values) if np.ndim(values) else 0
        keys = {**self._index_keys(values)}
        keys.update(
            (n, key) for n, key in returned_keys.items() if len(key.of_predictions) == length
        )
        if (places := self._joined(keys)) is not None:
            return places
        if length != self.n:
            return self._from_origin(length)
        self._require_order(keys)
        return np.arange(self.n) if self._times & set(keys) else None

    def _from_origin(self, length: int) -> Positions | None:
        """The rows' places in a forecast of every step up to theirs, if it has that length."""
        steps = self.steps
        if self.gap and self._has_a_row_a_time():
            steps = self.gap + np.arange(1, self.n + 1)
        return steps - 1 if steps is not None and length == steps.max() else None

    def _has_a_row_a_time(self) -> bool:
        times = (self.source.values(name, self.rows) for name in self.index)
        return all(len(set(map(key_text, values))) == self.n for values in times)

    def _joined(self, keys: _Keys) -> Positions | None:
        """A join on the table's keys, and on as many other columns as tell the rows apart."""
        sure = [name for name in keys if name in self.sure_keys]
        others = [name for name in keys if name not in sure]
        is_prediction_known = sure or self.hides_target or "prediction" in self.unkeyed
        if not (self.unkeyed and is_prediction_known):
            others = others[:-1] if sure else []  # one of them must be the prediction
        for count in range(0 if sure else 1, len(others) + 1):
            names = sure + others[:count]
            of_predictions = list(zip(*(keys[name].of_predictions for name in names), strict=True))
            of_rows = list(zip(*(keys[name].of_rows for name in names), strict=True))
            is_last_try = count == len(others)
            if _are_distinct(of_rows) and (is_last_try or _are_distinct(of_predictions)):
                return _look_up(of_predictions, of_rows, names)
        return None

    # What contradicts a match by position

    def _require_order(self, keys: _Keys) -> None:
        for name, (of_predictions, of_rows) in keys.items():
            is_key = name in self.sure_keys or sorted(of_predictions) == sorted(of_rows)
            if is_key and of_predictions != of_rows:
                pairs = zip(of_predictions, of_rows, strict=True)
                predicted, wanted = next((a, b) for a, b in pairs if a != b)
                raise ValueError(
                    f"The prediction whose {name!r} is {predicted} would be matched with the "
                    f"assessment row of {wanted}. Return them in the order of "
                    "the assessment rows, or as `prediction` beside columns that identify rows."
                )

    def _note_position(self, name: Hashable, values: Any, aligned: Array) -> None:
        """Record that a column was matched by position, unless its labels forbid that."""
        self.by_position = True
        if name != "prediction" and len(self.unkeyed) > 1:
            self._require_no_old_labels(name, aligned)
        labels = _labels_of(values)
        has_row_labels = labels is not None and self._are_row_labels(labels)
        if self.gap and not has_row_labels and _varies(aligned):
            self.in_doubt = True

    def _require_no_old_labels(self, name: Hashable, values: Array) -> None:
        """Refuse rows that were reordered and then renumbered, as by `reset_index`."""
        texts = list(map(key_text, values.tolist()))
        for labels in (*self._row_labels().labels().values(), range(self.n)):
            if values.dtype.kind != "f" and _is_reordered(texts, list(map(key_text, labels))):
                raise ValueError(
                    f"The returned column {name!r} holds the assessment rows' labels in another "
                    "order, and the predictions are matched by position. Return them in the order "
                    "of those rows, or beside a column of the data that identifies rows."
                )

    def _row_labels(self) -> FrameAdapter:
        return wrap(self.source.take(self.rows, self.source.columns[:1]))

    def _are_row_labels(self, labels: FrameAdapter) -> bool:
        """Whether they are the assessed rows' labels. Those of other rows are an error."""
        row_labels = self._row_labels()
        if labels.index_hash() == row_labels.index_hash():
            return True
        if labels.reorders(row_labels):
            raise ValueError(
                "The predictions carry the assessment rows' labels in another order, and they are "
                "matched by position. Return them in the order of those rows, as an array or with "
                "their labels."
            )
        first_level = next(iter(labels.labels().values()))
        if self.gap and first_level not in (list(range(self.n)), self.rows.tolist()):
            raise ValueError(
                f"The prediction labelled {key_text(first_level[0])} would be matched with "
                f"assessment row {self.rows[0]}, which has no such label. {_REMEDY}"
            )
        return False


def _as_columns(value: Any) -> dict[Hashable, Any]:
    value = collected(value)
    if is_frame(value):
        return {name: value[name] for name in value.columns}
    return value if isinstance(value, dict) else {"prediction": value}


def _labels_of(values: Any) -> FrameAdapter | None:
    """A pandas Series as a frame, by which to read its index. None for anything else."""
    frame = wrap(values.to_frame("")) if is_series(values) else None
    return frame if frame and frame.library == "pandas" else None


def _is_reordered(values: Any, originals: Any) -> bool:
    """Whether they are the same values, in another order."""
    has_nan = np.asarray(values).dtype.kind == "f"
    if np.array_equal(values, originals, equal_nan=has_nan):
        return False
    return np.array_equal(np.sort(values), np.sort(originals), equal_nan=has_nan)


def _are_distinct(keys: list[Any]) -> bool:
    return len(set(keys)) == len(keys)


def _look_up(of_predictions: list[Any], of_rows: list[Any], names: list[Hashable]) -> Positions:
    """The place of each row's key among the predictions', where it must be exactly once."""
    counts = Counter(of_predictions)
    for key in of_rows:
        if counts[key] != 1:
            row = " and ".join(f"{name!r} is {text}" for name, text in zip(names, key, strict=True))
            remedy = "Return one." if counts[key] else f"Return one for each row. {_REMEDY}"
            raise ValueError(
                f"There are {counts[key]} predictions for the assessment row where {row}. {remedy}"
            )
    places = {key: place for place, key in enumerate(of_predictions)}
    return np.array([places[key] for key in of_rows], dtype=np.intp)


def _varies(values: Array) -> bool:
    """Whether a forecast may depend on where it starts, as a flat one does not."""
    return len(values) == 1 or len(set(map(key_text, values))) > 1


def _like(values: list[Any], other: Any) -> list[Any]:
    """Dates, made as coarse as the other side's: its pandas Periods, or times with no zone."""
    is_date = isinstance(other, dt.date | np.datetime64)
    is_period = hasattr(other, "end_time")
    if not isinstance(values[0], dt.date | np.datetime64) or not (is_date or is_period):
        return values
    if getattr(other, "tzinfo", None):
        return values
    naive = [v.replace(tzinfo=None) if getattr(v, "tzinfo", None) else v for v in values]
    return [type(other)(key_text(value), other.freq) for value in naive] if is_period else naive
