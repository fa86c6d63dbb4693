"""Arithmetic on instants: elapsed time for short units, the wall clock for days and longer.

An instant is a count of ticks since 1970 in UTC, and a tick is the time column's unit, such as a
microsecond. `_FAR` is a count near the 64-bit limit, at which sums stop so as not to overflow.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction
from typing import Literal, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Mask

_SECONDS = {
    "ns": Fraction(1, 10**9),
    "us": Fraction(1, 10**6),
    "ms": Fraction(1, 1000),
    "s": Fraction(1),
    "m": Fraction(60),
    "h": Fraction(3600),
}
_DAYS = {"d": 1, "w": 7}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
# pandas' spellings of each unit. "M" and "MS" are not here, as they could mean two things.
_SPELLINGS = {
    "ns": "N nano nanos nanosecond nanoseconds",
    "us": "U micro micros microsecond microseconds",
    "ms": "L milli millis millisecond milliseconds",
    "s": "S sec second seconds",
    "m": "T min Min minute minutes",
    "h": "H hr hour hours",
    "d": "D day days",
    "w": "W week weeks",
    "mo": "month months",
    "q": "Q quarter quarters",
    "y": "Y year years",
}
_UNITS = {name: unit for unit, names in _SPELLINGS.items() for name in (unit, *names.split())}
_TERM = r"(\d+(?:\.\d+)?) ?([A-Za-z]+) ?"  # a count and its unit
# What to write for pandas' frequencies that are not plain lengths.
_ADVICE = {
    "M": 'Write "mo" for months, or "m" for minutes.',
    "MS": 'Write "mo" for months, or "ms" for milliseconds.',
    "ME": 'Write "mo" for months.',
    "QS": 'Write "q" for quarters.',
    "QE": 'Write "q" for quarters.',
    "YS": 'Write "y" for years.',
    "YE": 'Write "y" for years.',
    "B": "For business days, count the data's own times, with `sliding_window`.",
}
_FAR = 2**63 - 2**50  # ticks saturate here, with room for a zone's offset

Period: TypeAlias = Literal[
    "year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond"
]


@dataclass(frozen=True)
class Duration:
    """A length of time. Months and days follow the calendar, and seconds are elapsed time."""

    months: int = 0
    days: int = 0
    seconds: Fraction = Fraction(0)

    @classmethod
    def parse(cls, name: str, value: object) -> "Duration":
        """Read text or a timedelta, which the user gave as the argument `name`."""
        if isinstance(value, np.timedelta64) and value.astype(np.int64) >= 0:
            unit, _ = np.datetime_data(value.dtype)
            if unit in ("Y", "M"):
                return cls(months=int(value // np.timedelta64(1, "M")))
            whole, rest = divmod(value, np.timedelta64(1, "s"))
            return cls(seconds=int(whole) + Fraction(int(rest // np.timedelta64(1, "ns")), 10**9))
        if isinstance(value, timedelta) and value >= timedelta(0):
            microseconds = value // timedelta(microseconds=1)
            nanoseconds = microseconds * 1000 + getattr(value, "nanoseconds", 0)  # pandas has them
            return cls(seconds=Fraction(nanoseconds, 10**9))
        if isinstance(value, str):
            return cls._from_text(name, value)
        raise _not_a_duration(name, value)

    @classmethod
    def _from_text(cls, name: str, text: str) -> "Duration":
        terms = f"1{text}" if text.isalpha() else text  # pandas writes "D" for "1D"
        if not re.fullmatch(f"({_TERM})+", terms):
            raise _not_a_duration(name, text)
        months = days = seconds = Fraction(0)
        for count, spelling in re.findall(_TERM, terms):
            if spelling not in _UNITS:
                raise _not_a_duration(name, text, _ADVICE.get(spelling))
            unit = _UNITS[spelling]
            months += Fraction(count) * _MONTHS.get(unit, 0)
            days += Fraction(count) * _DAYS.get(unit, 0)
            seconds += Fraction(count) * _SECONDS.get(unit, 0)
        if months % 1:
            raise _not_a_duration(name, text, "Months differ in length, so give a whole number.")
        whole_days, part_of_a_day = divmod(days, 1)
        return cls(int(months), whole_days, seconds + part_of_a_day * 86400)

    def __str__(self) -> str:
        """The text that `parse` reads back."""
        counts = {"y": self.months // 12, "mo": self.months % 12, "d": self.days}
        rest = self.seconds
        for unit in ("h", "m", "s", "ms", "us", "ns"):
            counts[unit], rest = divmod(rest, _SECONDS[unit])
        return "".join(f"{count}{unit}" for unit, count in counts.items() if count) or "0d"

    def __mul__(self, times: int) -> "Duration":
        return Duration(self.months * times, self.days * times, self.seconds * times)

    def about(self) -> float:
        """Its length in seconds, with months of average length."""
        days_a_month = Fraction(146097, 4800)  # the calendar repeats every 400 years
        return float((self.months * days_a_month + self.days) * 86400 + self.seconds)


PERIODS = {
    "year": Duration(months=12),
    "quarter": Duration(months=3),
    "month": Duration(months=1),
    "week": Duration(days=7),
    "day": Duration(days=1),
    "hour": Duration(seconds=_SECONDS["h"]),
    "minute": Duration(seconds=_SECONDS["m"]),
    "second": Duration(seconds=_SECONDS["s"]),
    "millisecond": Duration(seconds=_SECONDS["ms"]),
}


@dataclass(frozen=True)
class Clock:
    """Reads instants, which are ticks since 1970 in UTC."""

    per_second: int
    to_wall: Callable[[Array], Array] | None = None  # None without a time zone
    month_ends: Mask | bool = False  # for each instant: its series is stamped on month ends

    @property
    def per_day(self) -> int:
        return 86400 * self.per_second

    def wall(self, instants: Array) -> Array:
        """What the wall clock shows at each instant, as ticks since 1970."""
        return instants if self.to_wall is None else self.to_wall(instants)

    def instant(self, wall: Array) -> Array:
        """Undo `wall`. A repeated time is its first occurrence, and a skipped one moves forward."""
        if self.to_wall is None:
            return wall
        # The zone's offsets a day before and a day after differ only near a clock change.
        by_old_offset: Array = wall - self._zone_offset(wall - self.per_day)
        by_new_offset = wall - self._zone_offset(wall + self.per_day)
        unsure = np.flatnonzero(by_old_offset != by_new_offset)
        old_fits = self.wall(by_old_offset[unsure]) == wall[unsure]
        new_fits = self.wall(by_new_offset[unsure]) == wall[unsure]
        after_change = unsure[new_fits & ~old_fits]
        by_old_offset[after_change] = by_new_offset[after_change]
        return by_old_offset

    def at_month_end(self, instants: Array) -> Mask:
        days = self._day(instants)
        return np.asarray(_month(days) != _month(days + 1))

    def on_the_hour(self, origin: Array, instant: Array) -> Array:
        """The origin, less any part of an hour by which the zone has moved by `instant`.

        Hours that count from it then start on the hour of the wall clock at `instant`.
        """
        moved = self._zone_offset(instant) - self._zone_offset(origin)
        return np.asarray(origin - moved % (3600 * self.per_second))

    def shift(self, instants: Array, duration: Duration, times: int | Array) -> Array:
        """Add `times` durations. A day that the month lacks becomes its last day."""
        if duration.about() * self.per_second > _FAR / 2:  # past the end of any data
            return np.where(times == 0, instants, np.sign(times) * _FAR)
        if duration.months or duration.days:
            # No move at all must keep an instant in the hour that a clock change repeats.
            instants = np.where(times == 0, instants, self._shift_date(instants, duration, times))
        elapsed = int(duration.seconds * self.per_second) * times
        lowest = -_FAR - np.minimum(elapsed, 0)
        highest = _FAR - np.maximum(elapsed, 0)
        return np.asarray(instants.clip(lowest, highest) + elapsed)

    def _shift_date(self, instants: Array, duration: Duration, times: int | Array) -> Array:
        """Add the months and days of `times` durations, and keep the time of day."""
        days, time_of_day = np.divmod(self.wall(instants), self.per_day)
        if duration.months:
            days = _add_months(days, duration.months * times, self.month_ends)
        days = (days + duration.days * times).clip(-_FAR // self.per_day, _FAR // self.per_day)
        return self.instant(days * self.per_day + time_of_day)

    def periods(self, instants: Array, period: Period, n_units: int, origin: Array) -> Array:
        """Number periods of so many units, from 0 for the one that starts at `origin`."""
        length = PERIODS[period] * n_units
        if length.seconds:
            return np.asarray((instants - origin) // int(length.seconds * self.per_second))
        days = self._day(instants)
        if length.days:
            return np.asarray((days - self._day(origin)) // length.days)
        return np.asarray((_month(days) - self._first_month(origin, period)) // length.months)

    def time_left(self, instants: Array, period: Period, n_units: int, origin: Array) -> Array:
        """The ticks from each instant to the end of the period that `periods` puts it in."""
        length = PERIODS[period] * n_units
        following = self.periods(instants, period, n_units, origin) + 1
        if length.seconds:
            return np.asarray(origin + following * int(length.seconds * self.per_second) - instants)
        if length.days:
            end_day = self._day(origin) + following * length.days
        else:
            end_day = _first_day(self._first_month(origin, period) + following * length.months)
        return np.asarray(end_day * self.per_day - self.wall(instants))

    def _zone_offset(self, instants: Array) -> Array:
        return np.asarray(self.wall(instants) - instants)

    def _day(self, instants: Array) -> Array:
        """The days since 1970 on the wall clock."""
        return self.wall(instants) // self.per_day

    def _first_month(self, origin: Array, period: Period) -> Array:
        """The month, since 1970, from which periods count. Years count from a January."""
        month = _month(self._day(origin))
        return month - month % 12 if period == "year" else month


def _not_a_duration(name: str, value: object, advice: str | None = None) -> ValueError:
    advice = advice or "The units are ns, us, ms, s, m, h, d, w, mo, q and y."
    return ValueError(
        f'`{name}` must be a duration that is not negative, such as "14d", "3mo", "36h" or a '
        f"timedelta, not {checks.shown(value)}. {advice}"
    )


def _month(days: Array) -> Array:
    """The month that each day is in. Both count from January 1970."""
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _first_day(months: Array) -> Array:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _add_months(days: Array, count: int | Array, to_month_end: Mask | bool) -> Array:
    """Move days on by `count` months. One that the month lacks becomes its last day."""
    month = _month(days)
    day_of_month = days - _first_day(month)
    same_day = _first_day(month + count) + day_of_month
    last_day = _first_day(month + count + 1) - 1
    return np.where(to_month_end, last_day, np.minimum(same_day, last_day))
