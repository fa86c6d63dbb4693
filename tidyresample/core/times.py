"""Reading the lengths and times that a user gives, and fitting them to the index.

The index is the column that orders the rows. Its values are held as `keys`: plain numbers, or for
dates and durations whole ticks, of which there are `per_second` in a second.
"""

import datetime as dt
import math
from collections.abc import Hashable, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Positions, positions, take_rows
from tidyresample.core.segment_data import SegmentData
from tidyresample.frames.columns import Times, is_missing, key_text
from tidyresample.plans.calendar import Clock, Duration
from tidyresample.plans.timeline import Offset, Side, Timeline

Length: TypeAlias = float | str | dt.timedelta | np.timedelta64
Time: TypeAlias = Length | dt.date | np.datetime64

EPOCH = dt.datetime(1970, 1, 1)

_NUMBERS, _ELAPSED = "numbers", "elapsed times"
_NAIVE, _ZONED = "dates or times with no time zone", "times with a time zone"
_REMEDIES = {
    _NUMBERS: "Give a number.",
    _ELAPSED: 'Give a timedelta, or text such as "36h".',
    _NAIVE: 'Give a date or time with no zone, such as "2024-01-31".',
    _ZONED: 'Give its zone, as in "2024-01-31 00:00+01:00", or with `tzinfo`.',
}


def read_duration(name: str, value: object, *, zero: bool = False) -> Duration:
    duration = Duration.parse(name, value)
    if not zero and not duration.about():
        raise ValueError(f"`{name}` must be longer than zero, not {checks.shown(value)}.")
    return duration


def read_length(name: str, value: Any, *, zero: bool = False) -> Offset:
    """A distance along an index: a duration, or a number, which stays exact if it is whole."""
    if not checks.is_number(value):
        return read_duration(name, value, zero=zero)
    if not (value > 0 or (zero and value == 0)):
        allowed = "zero or positive" if zero else "positive"
        raise ValueError(f"`{name}` must be {allowed}, not {checks.shown(value)}.")
    return _exact(value)


def _exact(number: Any) -> float:
    """An int if the number is whole, as a float cannot hold every large one."""
    is_whole = abs(number) < math.inf and number == int(number)
    return int(number) if is_whole else float(number)


def require_unit(name: str, length: Offset, data: SegmentData) -> None:
    """Refuse a duration on an index of numbers, and a bare number on an index of times."""
    times = data.times
    if isinstance(length, Duration):
        times = times_of(data)
        if not times.per_second or (length.months and not times.dated):
            held = "elapsed times, which have no months" if times.per_second else "numbers"
            raise ValueError(
                f"`{name}` does not fit the index, which holds {held}. Use the index's units."
            )
    elif times and times.per_second and length not in (0, math.inf):
        raise ValueError(
            f'`{name}` needs a unit on an index of dates or times: write "{length}d" for '
            f'days, "{length}h" for hours or "{length}mo" for months, not {length}.'
        )


def times_of(data: SegmentData) -> Times:
    if data.times is None:
        raise ValueError(
            "`index` must name the column that holds the time, as the frame has no time index."
        )
    return data.times


def timeline(data: SegmentData, named: Array | None = None) -> Timeline:
    """Each segment's distinct times, or without an index its rows. `named` is as in `Timeline`."""
    times = data.times
    first_rows = data.time_bounds[:-1]
    if times is None:
        return Timeline(first_rows.astype(np.int64), data.first_times, None, named)
    clock = Clock(times.per_second, times.to_wall) if times.per_second else None
    has_ties = len(first_rows) < len(times.keys)
    keys = times.keys[first_rows] if has_ties else times.keys
    return Timeline(keys, data.first_times, clock, named)


def kind_of(times: Times) -> str:
    """What a column holds, in a message's words. Only times of one kind can be compared."""
    if times.dated:
        return _ZONED if times.to_wall else _NAIVE
    return _ELAPSED if times.per_second else _NUMBERS


def read_times(name: str, values: Sequence[Any], data: SegmentData) -> Array:
    """The values as keys of the index. Each must have data up to it, and data after it."""
    times = times_of(data)
    require_floats(data, *data.keys.index)
    extremes = _earliest_and_latest(data)
    earliest, latest = times.keys[extremes].tolist()
    # A float may miss the time that it means by rounding error, which `slack` allows for.
    slack = timeline(data).slack.max().item() if times.keys.dtype.kind == "f" else 0
    keys = []
    for value in values:
        key = _as_key(name, value, times)
        if not earliest - slack <= key < latest - slack:
            start_row, end_row = positions(take_rows(data.segments.order, extremes))
            where = "leaves no later time to assess in" if key == latest else "is outside"
            raise ValueError(
                f"`{name}` holds {quoted(value)}, which {where} the data, whose times run from "
                f"{text_at(data, start_row)} to {text_at(data, end_row)}. Choose a time from the "
                "first to before the last."
            )
        keys.append(key)
    return np.array(keys)


def _earliest_and_latest(data: SegmentData) -> Positions:
    """The places of the first and the last time of all the segments."""
    keys = times_of(data).keys
    firsts = data.offsets[:-1]
    lasts = data.offsets[1:] - 1
    return np.array([firsts[keys[firsts].argmin()], lasts[keys[lasts].argmax()]])


def _as_key(name: str, value: Any, times: Times) -> Any:
    """A user's time in the units of the index, whose kind it must have."""
    wanted = kind_of(times)
    kind, key = _read_time(name, value, wanted)  # in nanoseconds, unless it is a number
    if kind != wanted:
        raise ValueError(
            f"`{name}` holds {quoted(value)}, but the index holds {wanted}. {_REMEDIES[wanted]}"
        )
    return key // (10**9 // times.per_second) if times.per_second else key


def require_floats(data: SegmentData, *names: Hashable) -> None:
    """Refuse numbers too long for a float, which are read only as distances from their least."""
    if times_of(data).per_second:
        return
    for name in names:
        # `ranked` is set only for a column whose numbers do not fit in 64 bits.
        if data.source.column(name).ranked is not None:
            raise ValueError(f"Column {name!r} has more digits than a float holds. Round it.")


def text_at(data: SegmentData, row: int, column: Hashable = None) -> str:
    """A row's time, as the frame shows it."""
    (value,) = data.source.values(data.keys.index[0] if column is None else column, np.array([row]))
    return quoted(value)


def quoted(value: Any) -> str:
    """A time, or whatever was given for one, as a message shows it."""
    if isinstance(value, dt.datetime) and value.tzinfo:
        return str(value)
    if np.ndim(value) or not isinstance(value, Hashable):
        return checks.shown(value)
    return repr(str(value)) if isinstance(value, str) else key_text(value)


def since_epoch(moment: dt.datetime) -> int:
    """The nanoseconds since 1970 began, in UTC if the moment has a zone."""
    epoch = EPOCH.replace(tzinfo=dt.UTC) if moment.tzinfo else EPOCH
    microseconds = (moment - epoch) // dt.timedelta(microseconds=1)
    return microseconds * 1000 + getattr(moment, "nanosecond", 0)


def _read_time(name: str, value: Any, wanted: str) -> tuple[str | None, Any]:
    """A value's kind, or None if it is no time, and the value as a number or in nanoseconds.

    Text is read as the kind that is `wanted`.
    """
    if is_missing(value):
        return None, None
    if checks.is_number(value) or isinstance(value, Decimal):
        return _NUMBERS, _exact(value)
    if isinstance(value, dt.timedelta | np.timedelta64) and value < value * 0:
        _, nanoseconds = _read_time(name, -value, wanted)  # a `Duration` is never negative
        return _ELAPSED, -nanoseconds
    if isinstance(value, dt.timedelta | np.timedelta64 | str) and wanted == _ELAPSED:
        duration = Duration.parse(name, value)
        if duration.months:
            return None, None
        seconds = duration.days * 86400 + duration.seconds
        return _ELAPSED, int(seconds * 10**9)
    if isinstance(value, np.datetime64):
        whole = value.astype("datetime64[us]")
        rest = int((value - whole) // np.timedelta64(1, "ns")) if value != whole else 0
        return _NAIVE, int(whole.astype(np.int64)) * 1000 + rest
    moment = getattr(value, "start_time", value)  # of a pandas Period
    try:
        if not isinstance(moment, dt.datetime):
            moment = dt.datetime.fromisoformat(str(moment))
    except ValueError:
        return None, None
    kind = _ZONED if moment.tzinfo else _NAIVE
    return kind, since_epoch(moment)


def stops_before(data: SegmentData, distance: Offset, side: Side) -> Positions:
    """For each distinct time of a lone segment, how many lie at least `distance` before it.

    With `side="right"`, they must lie more than `distance` before it.
    """
    line = timeline(data)
    n_times = len(line.keys)
    first_far_enough = line.place(np.zeros(n_times, np.intp), line.keys, distance, 1, side)
    # Months of different lengths, and clock changes, can make those places step back.
    return np.maximum.accumulate(first_far_enough).searchsorted(np.arange(n_times), "right")
