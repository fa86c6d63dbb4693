"""Checking that the user's own predictions belong to the assessment rows, in their order."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from tidyresample.fitting.responses import one_a_row
from tidyresample.frames import is_frame, is_series, wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.plans.arrays import Array
from tidyresample.splitters.analysis_set import skipped_rows
from tidyresample.table.split import Split

_REMEDY = "With a `gap`, forecast that many steps further, and drop the first ones."


def aligned(value: Any, split: Split[Any]) -> dict[Hashable, Array]:
    """An array, Series, dict or frame, as named columns with one value for each assessment row."""
    if is_frame(value):
        _check_keys(wrap(value), split)
        value = {name: value[name] for name in value.columns}
    elif isinstance(value, dict) and (keys := set(value) & set(_keys(split))):
        given = {name: list(value[name]) for name in keys}
        _check_keys(wrap(split._reader.source.build(given)), split)
    columns = value if isinstance(value, dict) else {"prediction": value}
    n = len(split.assessment_rows)
    checked = {name: one_a_row(np.asarray(values), n) for name, values in columns.items()}
    for values in filter(is_series, columns.values()):
        theirs, held = wrap(values.to_frame()), wrap(split.assessment())
        if theirs.index_hash() == held.index_hash():
            continue
        if theirs.reorders(held):
            raise ValueError(
                "The predictions carry the assessment rows' labels in another order, and they are "
                "matched by position. Return them in the order of `split.assessment()`."
            )
        if (dates := theirs.own_time_index()) is not None:
            _check_dates(theirs, dates, held, split._reader.layout.keys.index)
        elif split._reader.layout.design.forecasts:
            _check_steps(theirs, split)
    return checked


def _keys(split: Split[Any]) -> list[Hashable]:
    """The columns that say which row is which. Without an `index`, a forecast's dates do."""
    source, layout = split._reader.source, split._reader.layout
    undated = layout.design.forecasts and not layout.keys.index
    first = wrap(source.take(slice(0, 1))).date_columns() if undated else ()
    return [*layout.keys.identifying, *(name for name, _ in first)]


def _check_keys(theirs: FrameAdapter, split: Split[Any]) -> None:
    """A returned column that is named as a key must hold that key."""
    source, rows = split._reader.source, split.assessment_rows
    for name in _keys(split) if theirs.n == len(rows) else ():
        if name not in theirs.places or not source.has_key(name):
            continue
        held = wrap(source.build({name: source.series(name, rows)}))
        given, wanted = (
            list(map(key_text, each.values(name, np.arange(each.n)))) for each in (theirs, held)
        )
        wrong = np.array(given) != np.array(wanted)
        if wrong.any() and all(_is_dated(each, name) for each in (theirs, held)):
            wrong = ~_coincide(theirs, name, held, name)
        if wrong.any():
            timed = name not in split._reader.layout.keys.by + split._reader.layout.keys.group
            raise ValueError(
                f"The prediction whose {name!r} is {given[wrong.argmax()]} would be matched with "
                f"the assessment row of {wanted[wrong.argmax()]}. Return them in the order of "
                f"`split.assessment()`.{f' {_REMEDY}' * timed}"
            )


def _is_dated(source: FrameAdapter, name: Hashable) -> bool:
    column = source.column(name)
    return column.kind == "time" and column.missing is None and source.times(name).dated


def _check_steps(theirs: FrameAdapter, split: Split[Any]) -> None:
    """A forecast without dates is numbered on from its fitted rows' count, or their labels."""
    skipped, fitted = skipped_rows(split), split.analysis_rows
    gap, (given, *_) = skipped.stop - skipped.start, [*theirs.labels().values(), None]
    if not gap or given is None:
        return

    def counts(first: int, step: int = 1) -> bool:
        return given == list(range(first, first + step * theirs.n, step))

    if counts(len(fitted) + gap) or given == split.assessment_rows.tolist():
        return
    labels = wrap(split._reader.source.take(fitted[-2:])).labels().values()
    numbered = [own for own in labels if all(isinstance(label, int) for label in own)]
    ends = [(own[-1], own[-1] - own[0] or 1) for own in (fitted[-2:].tolist(), *numbered)]
    # Any new Series is numbered from 0, which says nothing.
    if not counts(0) and (counts(len(fitted)) or any(counts(last + by, by) for last, by in ends)):
        raise ValueError(
            f"The prediction labelled {given[0]} would be matched with assessment row "
            f"{split.assessment_rows[0]}. {_REMEDY}"
        )


def _check_dates(
    theirs: FrameAdapter, dates: Hashable, held: FrameAdapter, index: tuple[Hashable, ...]
) -> None:
    """A forecast's dates must be those of the table's `index`, or else of some dated column."""
    dated = [name for name, column in held.date_columns() if column.missing is None]
    names = [name for name in dated if name in index] or dated
    if (own := held.own_time_index()) is not None:
        names = [*names, own]
    wrong = [np.flatnonzero(~_coincide(theirs, dates, held, name))[:1] for name in names]
    if wrong and all(map(len, wrong)):
        given, wanted = theirs.values(dates, wrong[0])[0], held.values(names[0], wrong[0])[0]
        raise ValueError(
            f"The prediction dated {key_text(given)} would be matched with the assessment row of "
            f"{key_text(wanted)}. {_REMEDY}"
        )


def _coincide(theirs: FrameAdapter, dates: Hashable, held: FrameAdapter, name: Hashable) -> Array:
    zoned = all(each.to_wall for each in (theirs.times(dates), held.times(name)))
    (start, end), (other_start, other_end) = _spans(theirs, dates, zoned), _spans(held, name, zoned)
    return np.asarray((start <= other_end) & (other_start <= end))


def _spans(source: FrameAdapter, name: Hashable, zoned: bool) -> tuple[Array, Array]:
    """Each row's first and last microsecond, which differ only for a pandas Period."""
    times, values = source.times(name), source.values(name, np.arange(source.n))
    ticks = times.keys if zoned or times.to_wall is None else times.to_wall(times.keys)
    starts = ticks // ((times.per_second or 1) // 10**6)
    if not hasattr(values[0], "end_time"):
        return starts, starts
    ends = np.array([period.end_time.to_datetime64() for period in values])
    return starts, ends.astype("datetime64[us]").view(np.int64)
