"""The calendar periods, such as weeks or months, that each segment's times fall in."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

from tidyresample.arrays.rows import (
    Array,
    Mask,
    Positions,
    count_within,
    elements_of,
    lengths_of,
    offsets_of,
    segment_at,
)
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.times import EPOCH, since_epoch, times_of
from tidyresample.plans.calendar import Clock, Period
from tidyresample.plans.timeline import Timeline, numbered_runs


@dataclass(frozen=True, eq=False)
class Periods:
    """Only the periods that hold rows are listed, segment by segment."""

    line: Timeline  # its keys are the periods' numbers
    bounds: Positions  # the row at which each period starts, and the last one stops
    instants: Array  # each row's time
    clock: Clock
    unit: Period
    n_units: int
    origins: Array  # for each segment, the instant at which its period 0 starts

    @classmethod
    def read(cls, data: SegmentData, unit: Period, n_units: int, origin: dt.datetime) -> "Periods":
        """Periods of `n_units` units, counted from `origin`."""
        times = times_of(data)
        if not times.dated or times.per_second is None:
            raise ValueError(
                "`sliding_period` needs an `index` of dates or datetimes, and "
                f"{data.keys.index[0]!r} is not one. Convert it, or use `sliding_index`."
            )
        clock = Clock(times.per_second, times.to_wall)
        origins = np.repeat(_as_instant(origin, clock), len(data.segments))
        # By default, hours start on the local hour, even in a zone that is half an hour off UTC.
        if origin == EPOCH and unit in ("hour", "minute"):
            origins = clock.on_the_hour(origins, times.keys[data.offsets[:-1]])

        def period_of(rows: Positions) -> Array:
            segments = segment_at(data.offsets, rows)
            return clock.periods(times.keys[rows], unit, n_units, origins[segments])

        bounds, numbers = numbered_runs(period_of, data.offsets)
        line = Timeline(numbers, bounds.searchsorted(data.offsets))
        return cls(line, bounds, times.keys, clock, unit, n_units, origins)

    def ends_part_way(self, among: Mask) -> Mask:
        """Which of the marked segments, of two periods or more, stop early in their last period.

        The period before it is the yardstick, so that weekends, nights and figures that are stamped
        on the 1st do not count. The last period is partial if it has fewer times than that one, and
        leaves more time unused than that one left, either at its end or between two of its times.
        """
        if not among.any():
            return among
        segments = np.flatnonzero(among)
        last = self.line.starts[segments + 1] - 1
        previous = last - 1
        unused = self._unused_time(last, segments)
        n_times, _ = self._spacing(last)
        usual_n_times, usual_gap = self._spacing(previous)
        usual_unused = np.maximum(self._unused_time(previous, segments), usual_gap)
        is_partial = np.zeros(len(among), dtype=bool)
        is_partial[segments] = (n_times < usual_n_times) & (unused > usual_unused)
        return is_partial

    def _unused_time(self, periods: Positions, segments: Positions) -> Array:
        """The ticks from each of these periods' last time to its end."""
        last_times = self.instants[self.bounds[periods + 1] - 1]
        return self.clock.time_left(last_times, self.unit, self.n_units, self.origins[segments])

    def _spacing(self, periods: Positions) -> tuple[Array, Array]:
        """For each of these periods: its distinct times, and the longest gap between two."""
        n_rows = lengths_of(self.bounds)[periods]
        offsets = offsets_of(n_rows)
        times = self.instants[elements_of(self.bounds, periods)]
        gaps = np.diff(times, prepend=0)
        gaps[offsets[:-1]] = 0  # before a period's first time
        return count_within(gaps > 0, offsets) + 1, np.maximum.reduceat(gaps, offsets[:-1])


def _as_instant(origin: dt.datetime, clock: Clock) -> Array:
    """An array of one instant. An origin with no zone is read on the index's wall clock."""
    if origin.tzinfo and clock.to_wall is None:
        raise ValueError("`origin` has a time zone, but the index has none. Leave the zone out.")
    ticks = np.array([since_epoch(origin) // (10**9 // clock.per_second)], dtype=np.int64)
    return ticks if origin.tzinfo else clock.instant(ticks)
