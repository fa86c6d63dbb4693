"""How many steps of its series each new row lies after the rows that a forecaster was given.

A forecast with no labels counts steps from 1, so it fits only rows that are the very next steps.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tidyresample.arrays.codes import cross, factorize
from tidyresample.arrays.rows import Array, Positions, positions, take_rows, unique
from tidyresample.core.dependence import Serial
from tidyresample.core.selection import OneSplit
from tidyresample.fitting.learners.training import Sample, Training
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import Times, key_text
from tidyresample.frames.schema import described
from tidyresample.plans.calendar import Clock
from tidyresample.plans.timeline import Offset, Timeline


class StepsAhead(NamedTuple):
    steps: Positions | None  # for each new row, if there is a row a time and they are on the grid
    # Whether the rows, after any `gap_rows`, are exactly the next steps. It can cost a pass.
    are_next: Callable[[], bool]
    gap_rows: Positions = np.empty(0, dtype=np.intp)  # rows of the data
    advice: str = ""  # what to ask for instead, where that is known


class _Rows(NamedTuple):
    """Some rows of a frame, and a number for the time of each."""

    frame: FrameAdapter
    rows: Positions | slice
    times: Array


def in_backtest(sample: Sample, training: Training, past: FrameAdapter) -> StepsAhead:
    """The steps of some assessed rows, as the table's `horizon` counts them."""
    task = sample.task
    split = training.analysis.split
    serial = split.layout.scheme.dependence
    assert isinstance(serial, Serial)
    absent = serial.absent_times  # a gap whose rows are not in the data at all
    gap_rows = _gap_rows(sample, training)
    rows = np.concatenate([gap_rows, sample.rows])
    if not split.layout.keys.index:
        steps = absent + np.arange(1, len(rows) + 1)
        return StepsAhead(steps[len(gap_rows) :], lambda: not absent, gap_rows)

    index = split.layout.keys.index[0]
    times = task.once(("times", index), partial(task.source.times, index))
    number = partial(_number_times, split, times, serial.counts_holes)
    distinct, numbers = task.once(("steps", split.segment), number)
    past_keys = _in_ticks_of(times, past.times(index))
    last = numbers[distinct.searchsorted(past_keys.max())]
    steps = absent + numbers[distinct.searchsorted(times.keys[rows])] - last
    if _are_distinct(past_keys) and _are_distinct(steps):
        return StepsAhead(steps[len(gap_rows) :], partial(_count_from_one, steps), gap_rows)

    def are_next() -> bool:
        """Rows that no column divides into series are events, which have no steps to miss."""
        fitted = _Rows(past, slice(None), past_keys)
        return not absent and _series_go_on(fitted, _Rows(task.source, rows, steps)) is not False

    return StepsAhead(None, are_next, gap_rows)


def after_fit(past: FrameAdapter, past_times: Times, new: FrameAdapter, times: Times) -> StepsAhead:
    """The steps of new rows, in ascending order of time, on the grid of the fitted times."""
    past_times, times = _in_common_ticks(past_times, times)
    line = _timeline(unique(past_times.keys), past_times, named=times.keys)
    step = line.grid_step()
    if step is None:
        return unknown_steps("The fitted times are uneven, so the next steps are not known.")
    advice = f"Or ask for each step from {_time_after(line, step, past_times)} on, in each series."
    if line.step() is not None:  # a forecaster of weekdays does not count Saturday
        advice = "The fitted times have holes, so the next steps are not certain."

    segments = np.zeros(new.n, dtype=np.intp)
    last = line.keys[-1:].repeat(new.n)
    steps = line.count_steps(segments, last, step, line.named)
    misses = abs(line.moved(segments, last, step, steps) - line.named)
    if (steps < 1).any() or (misses > line.slack[0] * steps).any():
        return unknown_steps(advice)
    if _are_distinct(past_times.keys):
        known_steps = steps if _are_distinct(steps) else None
        return StepsAhead(known_steps, partial(_count_from_one, steps), advice=advice)
    fitted = _Rows(past, slice(None), past_times.keys)
    asked = _Rows(new, slice(None), steps)
    return StepsAhead(None, lambda: bool(_series_go_on(fitted, asked)), advice=advice)


def unknown_steps(advice: str) -> StepsAhead:
    return StepsAhead(None, lambda: False, advice=advice)


def _series_go_on(past: _Rows, new: _Rows) -> bool | None:
    """Whether each fitted series among the new rows ran to the last time, and goes on from step 1.

    The times of the new rows are their steps. None if no column tells series apart.
    """
    names = [name for name in _series_columns(past) if new.frame.has_key(name)]
    is_latest = past.times == past.times.max()
    for name in names:
        fitted = set(_keys(past.frame, name, np.arange(past.frame.n)))
        running = set(_keys(past.frame, name, np.flatnonzero(is_latest)))
        steps_of_series = defaultdict(list)
        keys = _keys(new.frame, name, np.arange(new.frame.n)[new.rows])
        for key, step in zip(keys, new.times.tolist(), strict=True):
            steps_of_series[key].append(step)
        for key in fitted & steps_of_series.keys():
            if key not in running or not _count_from_one(np.sort(steps_of_series[key])):
                return False
    return True if names else None


def _series_columns(past: _Rows) -> list[Hashable]:
    """The columns that could name series: those with the fewest values, once each at any time."""
    frame = past.frame
    times = factorize(past.times)
    n_values = {}
    for name in [*frame.places, *frame.index_levels()]:
        if described(frame, name).kind in ("numbers", "text"):
            column = frame.column(name)
            values = factorize(column.values, column.missing)
            repeats = len(values.sizes) <= frame.n // 2
            if repeats and cross([values, times]).sizes.max() == 1:
                n_values[name] = len(values.sizes)
    return [name for name, count in n_values.items() if count == min(n_values.values())]


def _keys(frame: FrameAdapter, name: Hashable, rows: Positions) -> Iterator[str]:
    return map(key_text, frame.values(name, rows))


def _gap_rows(sample: Sample, training: Training) -> Positions:
    """The rows of the sample's series that lie between the split's two parts."""

    def of_all_series() -> Positions:
        split = training.analysis.split
        _, last, first, _ = split.layout.plan.ends(np.array([split.number]))[:, 0].tolist()
        between = slice(last + 1, max(first, last + 1))
        return positions(take_rows(split.layout.segments.order, between))

    rows = training.once("gap rows", of_all_series)
    _, series_of_row = sample.task.segments(sample.by)
    return np.asarray(rows[series_of_row[rows] == series_of_row[sample.rows[0]]])


def _number_times(split: OneSplit, times: Times, counts_holes: bool) -> tuple[Array, Array]:
    """The distinct times of the split's segment, and the number of each one's step."""
    distinct = unique(times.keys[split.layout.segments.rows(split.segment)])
    line = _timeline(distinct, times)
    step = line.step() if counts_holes else None
    if step is None:
        return distinct, np.arange(len(distinct))
    segments = np.zeros(len(distinct), dtype=np.intp)
    return distinct, line.count_steps(segments, line.keys[segments], step, line.keys)


def _timeline(distinct: Array, times: Times, named: Array | None = None) -> Timeline:
    clock = Clock(times.per_second, times.to_wall) if times.per_second else None
    return Timeline(distinct, np.array([0, len(distinct)]), clock, named)


def _in_ticks_of(times: Times, other: Times) -> Array:
    """The other's keys, in the ticks of `times`, which are at least as fine."""
    if times.per_second and other.per_second:
        return other.keys * (times.per_second // other.per_second)
    return other.keys


def _in_common_ticks(past: Times, new: Times) -> tuple[Times, Times]:
    finer = max(past, new, key=lambda times: times.per_second or 0)
    past, new = (
        Times(_in_ticks_of(finer, times), finer.per_second, finer.dated, finer.to_wall)
        for times in (past, new)
    )
    return past, new


def _time_after(line: Timeline, step: Offset, past: Times) -> str:
    """The time one step after the line's last, as text."""
    last = line.keys[-1:]
    key = past.keys.max() + (line.moved(np.zeros(1, np.intp), last, step, 1) - last)
    if not past.per_second:
        return key_text(key.tolist()[0])
    ticks = past.to_wall(key) if past.to_wall else key
    microseconds = int(ticks[0]) * 10**6 // past.per_second
    elapsed = np.timedelta64(microseconds, "us")
    return key_text(np.datetime64("1970-01-01") + elapsed if past.dated else elapsed.item())


def _are_distinct(values: Array) -> bool:
    return len(unique(values)) == len(values)


def _count_from_one(steps: Array) -> bool:
    return np.array_equal(steps, np.arange(1, len(steps) + 1))
