"""Checking that the user's own predictions belong to the assessment rows, in their order."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from tidyresample.fitting.responses import one_a_row
from tidyresample.frames import is_frame, is_series, wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.plans.arrays import Array
from tidyresample.table.split import Split

_REMEDY = "With a `gap`, forecast that many steps further, and drop the first ones."


def aligned(value: Any, split: Split[Any]) -> dict[Hashable, Array]:
    """An array, Series, dict or frame, as named columns with one value for each assessment row."""
    if is_frame(value):
        value = {name: value[name] for name in value.columns}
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


def _check_steps(theirs: FrameAdapter, split: Split[Any]) -> None:
    """A forecast without dates is numbered on from the rows that it was fitted on."""
    fitted, first = split.analysis_rows, split.assessment_rows[0]
    steps = list(range(len(fitted), len(fitted) + theirs.n))
    if fitted.max() + 1 == len(fitted) < first and steps in theirs.labels().values():
        raise ValueError(
            f"The prediction labelled {steps[0]} would be matched with assessment row {first}. "
            f"{_REMEDY}"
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
