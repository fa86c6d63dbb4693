"""How many steps of its series each new row lies after the rows that a forecaster was given.

A forecast with no labels counts steps from 1, so it fits only rows that are the very next steps.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from tidyresample.arrays.codes import factorize
from tidyresample.arrays.rows import Array, Positions, positions, unique, within
from tidyresample.core.dependence import Serial
from tidyresample.core.selection import OneSplit
from tidyresample.fitting.learners.training import Sample, Training
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import Times, key_text
from tidyresample.plans.calendar import Clock
from tidyresample.plans.timeline import Offset, Timeline


class StepsAhead(NamedTuple):
    steps: Positions | None  # for each new row, if there is a row a time and they are on the grid
    are_next: bool  # the rows are exactly the next steps
    gap_rows: Positions | None = None  # rows of the data that would make them so
    first_time: str = ""  # the time of the next step, where it is known


def in_backtest(sample: Sample, training: Training, past: FrameAdapter) -> StepsAhead:
    """The steps of some assessed rows, as the table's `horizon` counts them."""
    split = training.analysis.split
    serial = split.layout.scheme.dependence
    assert isinstance(serial, Serial)
    gap_rows = _gap_rows(sample, training)
    rows = np.concatenate([gap_rows, sample.rows])
    steps = np.arange(1, len(rows) + 1)
    has_a_row_a_time = True
    for index in split.layout.keys.index:
        times = sample.task.once(("times", index), partial(sample.task.source.times, index))
        number = partial(_number_times, split, times, serial.counts_holes)
        distinct, numbers = sample.task.once(("steps", split.segment), number)
        past_keys = _in_ticks_of(times, past.times(index))
        last = numbers[distinct.searchsorted(past_keys.max())]
        steps = numbers[distinct.searchsorted(times.keys[rows])] - last
        has_a_row_a_time = _are_distinct(past_keys) and _are_distinct(steps)
    steps = steps + serial.absent_times  # a gap whose rows are not in the data at all
    # Among several series, or events, a time with no rows says nothing of any one series.
    is_whole = _count_from_one(steps) if has_a_row_a_time else not serial.absent_times
    return StepsAhead(
        steps=steps[len(gap_rows) :] if has_a_row_a_time else None,
        are_next=is_whole and not len(gap_rows),
        gap_rows=gap_rows if is_whole else None,
    )


def after_fit(past: FrameAdapter, past_times: Times, new: FrameAdapter, times: Times) -> StepsAhead:
    """The steps of new rows, in ascending order of time, on the grid of the fitted times."""
    past_times, times = _in_common_ticks(past_times, times)
    distinct = unique(past_times.keys)
    line = _timeline(distinct, past_times, named=times.keys)
    step = line.grid_step()
    if step is None:
        return StepsAhead(None, are_next=False)
    first_time = _time_after(line, step, past_times)
    segments = np.zeros(new.n, dtype=np.intp)
    last = line.keys[-1:].repeat(new.n)
    steps = line.count_steps(segments, last, step, line.named)
    misses = abs(line.moved(segments, last, step, steps) - line.named)
    if (steps < 1).any() or (misses > line.slack[0] * steps).any():
        return StepsAhead(None, are_next=False, first_time=first_time)
    if _are_distinct(past_times.keys):
        are_next = _count_from_one(steps)
        return StepsAhead(steps if _are_distinct(steps) else None, are_next, None, first_time)
    latest = np.flatnonzero(past_times.keys == distinct[-1])
    are_next = _count_from_one(unique(steps)) and _are_whole_series(past, latest, new, steps)
    return StepsAhead(None, are_next, None, first_time)


def _are_whole_series(
    past: FrameAdapter, latest: Positions, new: FrameAdapter, steps: Positions
) -> bool:
    """Whether each of several series that is among the new rows is there at every step.

    The `latest` rows of the past are one for each series.
    """
    rows_by_step = factorize(steps).members()
    if len(rows_by_step) == 1 or all(len(rows) == len(latest) for rows in rows_by_step):
        return True
    for name in new.places:
        names_series = len(set(map(key_text, past.values(name, latest)))) == len(latest) > 1
        at_each_step = {tuple(sorted(map(key_text, new.values(name, r)))) for r in rows_by_step}
        if names_series and len(at_each_step) == 1:
            return True
    return False


def _gap_rows(sample: Sample, training: Training) -> Positions:
    """The rows of the sample's series that lie between the split's two parts."""

    def of_all_series() -> Positions:
        split = training.analysis.split
        _, last, first, _ = split.layout.plan.ends(np.array([split.number]))[:, 0].tolist()
        return positions(within(split.layout.segments.order, slice(last + 1, max(first, last + 1))))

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
