"""Checking that the user's own predictions belong to the assessment rows, in their order."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from tidyresample.fitting.responses import one_a_row
from tidyresample.frames import collected, is_frame, is_series, wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.plans.arrays import Array, unique
from tidyresample.splitters.analysis_set import skipped_times, times_in
from tidyresample.table.split import Split

_REMEDY = "With a `gap`, forecast that many steps further."


class Aligned(NamedTuple):
    columns: dict[Hashable, Array]
    in_doubt: bool  # nothing shows whether they were forecast for the gap instead


def aligned(value: Any, split: Split[Any]) -> Aligned:
    """An array, Series, dict or frame, as named columns with one value for each assessment row."""
    if is_frame(value := collected(value)):
        value = {name: value[name] for name in value.columns}
    given = value if isinstance(value, dict) else {"prediction": value}
    gap, n = skipped_times(split), len(split.assessment_rows)
    # Steps can be counted off only if each time has one row.
    past = {name for name, each in given.items() if gap and np.shape(each)[:1] == (gap + n,)}
    past = past if past and _has_a_row_a_time(split) else set()
    columns = {name: _last(each, n) if name in past else each for name, each in given.items()}
    keys = {name: columns[name] for name in _keys(split) if name in columns}
    checked = {name: one_a_row(np.asarray(values), n) for name, values in columns.items()}
    if keys:
        listed = {name: list(each) for name, each in keys.items()}
        _check_keys(wrap(split._reader.source.build(listed)), split)
    placed = past | {name for name, each in columns.items() if _check_labels(each, split)}
    free = (checked[name] for name in checked if name not in placed and name not in keys)
    layout = split._reader.layout
    dated = bool(set(keys) - {*layout.keys.by, *layout.keys.group})
    return Aligned(checked, bool(gap) and not dated and any(map(_depends_on_the_row, free)))


def _has_a_row_a_time(split: Split[Any]) -> bool:
    times = times_in(split, split._located[0].own_rows(split._located[1], "assessment"))
    return len(unique(times)) == len(times)


def _last(values: Any, n: int) -> Any:
    return values.tail(n) if is_series(values) else values[-n:]


def _depends_on_the_row(values: Array) -> bool:
    """A flat forecast is the same wherever it starts."""
    return len(values) == 1 or bool((values != values[0]).any())


def _check_labels(values: Any, split: Split[Any]) -> bool:
    """Refuse labels that are those of other rows, and say whether they are the assessed rows'."""
    if not is_series(values) or (theirs := wrap(values.to_frame())).index_hash() is None:
        return False
    held = wrap(collected(split.assessment()))
    if theirs.index_hash() == held.index_hash():
        return True
    if theirs.reorders(held):
        raise ValueError(
            "The predictions carry the assessment rows' labels in another order, and they are "
            "matched by position. Return them in the order of `split.assessment()`."
        )
    if (dates := theirs.own_time_index()) is not None:
        return _check_dates(theirs, dates, held, split._reader.layout.keys.index)
    return split._reader.layout.design.forecasts and _check_steps(theirs, split)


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


def _check_steps(theirs: FrameAdapter, split: Split[Any]) -> bool:
    """A forecast without dates is numbered on from its fitted rows' count, or their labels."""
    gap, fitted = skipped_times(split), split.analysis_rows
    given = next(iter(theirs.labels().values()))

    def counts(first: int, step: int = 1) -> bool:
        return given == list(range(first, first + step * theirs.n, step))

    if not gap or counts(0):  # any new Series is numbered from 0, which says nothing
        return False
    if counts(len(fitted) + gap) or given == split.assessment_rows.tolist():
        return True
    labels = wrap(split._reader.source.take(fitted[-2:])).labels().values()
    numbered = [own for own in labels if all(isinstance(label, int) for label in own)]
    ends = [(own[-1], own[-1] - own[0] or 1) for own in (fitted[-2:].tolist(), *numbered)]
    if counts(len(fitted)) or any(counts(last + by, by) for last, by in ends):
        raise ValueError(
            f"The prediction labelled {given[0]} would be matched with assessment row "
            f"{split.assessment_rows[0]}. {_REMEDY}"
        )
    return False


def _check_dates(
    theirs: FrameAdapter, dates: Hashable, held: FrameAdapter, index: tuple[Hashable, ...]
) -> bool:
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
    return bool(names)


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
