"""Moving along the distinct times of many series, and finding where a move lands.

Each series is a segment, and its keys are its distinct times as sorted numbers. An offset is a
distance along them: a number, or a calendar `Duration`.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from tidyresample.arrays.codes import factorize
from tidyresample.arrays.rows import (
    Array,
    Mask,
    Positions,
    lengths_of,
    ranges,
    runs_within,
    search_within,
    segment_at,
    segment_of,
    unique,
)
from tidyresample.plans.calendar import Clock, Duration

Offset: TypeAlias = float | Duration
Side: TypeAlias = Literal["left", "right"]

_SAMPLE_EVERY = 128
_MONTH = Duration(months=1)
_DAY = Duration(days=1)


def about(offset: Offset) -> float:
    """An offset's length as a number, which for a duration is its rough length in seconds."""
    return offset.about() if isinstance(offset, Duration) else offset


class Timeline:
    """The distinct times of each segment, as `keys` that ascend from its offset in `starts`.

    Only instants have a `clock`. `named` are other times to measure from, such as origins, in the
    keys' units. `slack` is how far a sum of floats may miss one of a segment's keys and still
    count as equal to it.
    """

    def __init__(
        self, keys: Array, starts: Positions, clock: Clock | None = None, named: Array | None = None
    ) -> None:
        self.keys = keys
        self.starts = starts
        self.clock = clock
        self.named = keys[:0] if named is None else named
        self.slack = np.zeros(len(starts) - 1, dtype=np.int64)
        if clock is not None:
            return
        if _are_whole(keys) and _are_whole(self.named):
            self.keys, self.named = _from_least_key(keys, self.named)
        else:
            self.keys = keys.astype(float, copy=False)
            self.slack = self._rounding_error()

    @property
    def first_keys(self) -> Array:
        return self.keys[self.starts[:-1]]

    @property
    def last_keys(self) -> Array:
        return self.keys[self.starts[1:] - 1]

    @cached_property
    def closest(self) -> Array:
        """The least distance between two of each segment's times."""
        gaps = np.append(self.keys[1:] - self.keys[:-1], 0).astype(float)
        gaps[self.starts[1:] - 1] = np.inf  # from one segment to the next
        return np.minimum.reduceat(gaps, self.starts[:-1])

    def moved(
        self,
        segments: Positions,
        origins: Array,
        offset: Offset,
        times: int | Array,
        to_whole: Callable[[float], int] = math.ceil,
    ) -> Array:
        """Each origin plus `times` the offset. `segments` has each origin's segment.

        If the keys are whole numbers, `to_whole` rounds the offset to one.
        """
        if isinstance(offset, Duration):
            assert self.clock is not None
            month_ends = self._month_ends[segments] if offset.months else False
            return replace(self.clock, month_ends=month_ends).shift(origins, offset, times)
        if self.keys.dtype.kind == "f":
            return origins + times * float(offset)
        # Adding a float would round large keys. A move past the whole span goes no further than
        # that, so that it cannot overflow.
        whole_offset = min(to_whole(round(offset, 9)), self._span + 1)
        return origins + times * whole_offset

    def place(
        self, segments: Positions, origins: Array, offset: Offset, sign: int, side: Side
    ) -> Positions:
        """Where each origin plus `sign` times the offset would go among its segment's keys.

        As in `searchsorted`, "left" gives a window's start and "right" gives its stop.
        """
        if offset == math.inf:
            return self.starts[segments + 1] if sign > 0 else self.starts[segments]
        # Between whole keys, a fractional offset is rounded towards the inside of the window.
        starts_after_origin = sign > 0 and side == "left"
        to_whole = math.ceil if starts_after_origin else math.floor
        times = self.moved(segments, origins, offset, sign, to_whole)
        slack = self.slack[segments]
        widened = times - slack if side == "left" else times + slack
        return search_within(self.keys, self.starts, segments, widened, side)

    def after(self, segments: Positions, times: Array) -> Positions:
        """The place of the first key of its segment that is later than each time."""
        widened = times + self.slack[segments]
        return search_within(self.keys, self.starts, segments, widened, "right")

    def step(self) -> Offset | None:
        """The spacing of the regular grid that the times lie on, if it has holes, or else None."""
        _, earlier, later = self._neighbours()
        gaps = later - earlier
        if not len(gaps) or gaps.max() < 1.5 * gaps.min():  # no gap is two steps long
            return None
        return self.grid_step()

    def grid_step(self) -> Offset | None:
        """The least distance between times, if every distance is a whole number of such steps.

        None if they are not, or if no segment has two times.
        """
        segments, earlier, later = self._neighbours()
        if not len(segments):
            return None
        for step in self._steps_like((later - earlier).min()):
            counts = self.count_steps(segments, earlier, step, later)
            misses = abs(self.moved(segments, earlier, step, counts) - later)
            if (misses <= self.slack[segments] * counts).all():
                return step
        return None

    def _neighbours(self) -> tuple[Positions, Array, Array]:
        """For each two neighbouring keys of a segment: that segment, the earlier and the later."""
        n_gaps = lengths_of(self.starts) - 1
        places = ranges(self.starts[:-1], n_gaps)
        return segment_of(n_gaps), self.keys[places], self.keys[places + 1]

    def _steps_like(self, gap: float) -> list[Offset]:
        """The steps that a gap between two keys may stand for: in months, in days, or exactly."""
        if self.clock is None:
            return [float(gap) if self.keys.dtype.kind == "f" else int(gap)]
        seconds = Fraction(int(gap), self.clock.per_second)
        steps = [
            Duration(months=round(seconds / _MONTH.about())),
            Duration(days=round(seconds / _DAY.about())),
            Duration(seconds=seconds),
        ]
        return [step for step in steps if step.about() > 0]

    def count_steps(self, segments: Positions, starts: Array, step: Offset, ends: Array) -> Array:
        """How many whole steps fit between each start and its end."""
        # Estimate by the step's average length, as months vary, and then check on the calendar.
        length = about(step) * (self.clock.per_second if self.clock else 1)
        nearest = np.round((ends - starts).astype(float) / length).astype(np.int64)
        reached = self.moved(segments, starts, step, nearest)
        overshoots = reached > ends + self.slack[segments] * nearest
        return np.asarray(np.where(overshoots, nearest - 1, nearest))

    @cached_property
    def _span(self) -> int:
        return int(self.keys.max()) - int(self.keys.min())

    @cached_property
    def _month_ends(self) -> Mask:
        """Which segments are stamped on month ends. A month after 30 April must reach 31 May."""
        assert self.clock is not None
        # The first keys rule out most segments, whose other keys need not be read.
        on_month_ends = self.clock.at_month_end(self.first_keys)
        if not on_month_ends.any() or not self.clock.at_month_end(self.named).all():
            return np.zeros_like(on_month_ends)
        places = ranges(self.starts[:-1], np.where(on_month_ends, lengths_of(self.starts), 0))
        exceptions = places[~self.clock.at_month_end(self.keys[places])]
        on_month_ends[segment_at(self.starts, exceptions)] = False
        return on_month_ends

    def _rounding_error(self) -> Array:
        """How far a sum may miss a key: 0.3 - 0.1 must reach 0.2, in single precision too.

        It grows with the size of a segment's keys, but stays well below the gap between two.
        """
        firsts = self.starts[:-1]
        largest = np.maximum.reduceat(np.abs(self.keys), firsts)
        with np.errstate(over="ignore"):
            fits_single = self.keys == self.keys.astype(np.float32)
        single_error = np.minimum(largest * 2.0**-22, self.closest / 4)
        double_error = np.minimum(largest * 2.0**-30, self.closest / 1000)
        return np.where(np.logical_and.reduceat(fits_single, firsts), single_error, double_error)


def _are_whole(keys: Array) -> bool:
    """Whether the keys are integers, or floats that convert to integers exactly."""
    if keys.dtype.kind != "f":
        return True
    return bool(np.abs(keys).max(initial=0) < 2**62 and not (keys % 1).any())


def _from_least_key(keys: Array, named: Array) -> tuple[Array, Array]:
    """Whole keys and named times less the least key, in a type with room for twice their span."""
    least = keys[[keys.argmin()]]  # as an array, which wraps to int64 just as the keys do
    greatest = max(int(times.max()) for times in (keys, named) if len(times))
    span = greatest - int(least[0])

    def distances(times: Array) -> Array:
        if span < 2**62:
            return times.astype(np.int64, copy=False) - least.astype(np.int64)
        return np.array([int(time) - int(least[0]) for time in times], dtype=object)

    return distances(keys), distances(named)


def numbered_runs(
    number: Callable[[Positions], Array], offsets: Positions
) -> tuple[Positions, Array]:
    """The offsets and the numbers of the runs of rows to which `number` gives the same value.

    `number` gives each row's period, say, and so rises within each segment. It is costly, so it is
    worked out for a sample of rows, and then only between samples that differ.
    """
    n_rows = offsets[-1]
    evenly_spaced = np.arange(0, n_rows, _SAMPLE_EVERY)
    samples = unique(np.concatenate([evenly_spaced, offsets[:-1], offsets[1:] - 1]))
    before_change = np.flatnonzero(np.diff(number(samples)))
    between = ranges(samples[before_change] + 1, np.diff(samples)[before_change])
    rows = unique(np.append(offsets[:-1], between))  # every row at which a run can start
    numbers = number(rows)

    # Ranks rise from one segment to the next. A run starts only at a new highest rank, because a
    # clock that is set back across midnight must not reopen a period.
    ranks = factorize(numbers).of_row + segment_at(offsets, rows) * len(rows)
    firsts = runs_within(np.maximum.accumulate(ranks), np.array([0, len(rows)]))[:-1]
    return np.append(rows[firsts], n_rows), numbers[firsts]
