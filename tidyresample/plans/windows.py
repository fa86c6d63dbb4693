"""Time splits: two ranges of rows that are in time order, found by binary search."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.plans.base import Array, Part, Plan, Rows, ranges
from tidyresample.plans.calendar import Clock, Duration
from tidyresample.plans.partitions import holdout_sizes

Offset: TypeAlias = float | Duration

_SAMPLE_EVERY = 128


class Windows(Plan):
    """`edges` has a column a split: analysis start and stop, then assessment start and stop."""

    def __init__(self, edges: Array) -> None:
        self.edges, self.count = edges, edges.shape[1]

    def rows(self, k: int, part: Part) -> Rows:
        start, stop = self._edges(part)[:, k].tolist()
        return slice(start, stop)

    def sizes(self, ks: range, part: Part) -> Array:
        start, stop = self._edges(part)[:, ks.start : ks.stop]
        sizes: Array = stop - start
        return sizes

    def ends(self, ks: Array) -> Array:
        ends: Array = self.edges[:, ks] - [[0], [1], [0], [1]]
        return ends

    def _edges(self, part: Part) -> Array:
        return self.edges[:2] if part == "analysis" else self.edges[2:]


def run_bounds(ordered: Array) -> Array:
    """Where each run of equal values starts, and then where the last one stops."""
    changes = np.nonzero(ordered[1:] != ordered[:-1])[0] + 1
    return np.concatenate([[0], changes, [len(ordered)]])


def numbered_runs(number: Callable[[Array], Array], ordered: Array) -> tuple[Array, Array]:
    """The bounds and numbers of the runs that a rising function cuts `ordered` into.

    It is worked out for a sample, and then only between samples that differ.
    """
    n = len(ordered)
    samples = np.append(np.arange(0, n, _SAMPLE_EVERY), n - 1)
    changing = np.flatnonzero(np.diff(number(ordered[samples])))
    places = np.append(0, ranges(samples[changing] + 1, np.diff(samples)[changing]))
    # A clock that is set back across midnight must not reopen a period.
    numbers = np.maximum.accumulate(number(ordered[places]))
    firsts = run_bounds(numbers)[:-1]
    return np.append(places[firsts], n), numbers[firsts]


def cut_between_times(bounds: Array, shares: Sequence[Fraction]) -> list[int]:
    """The first time of each later part: the nearest to its share of the rows, none empty."""
    cuts, n_times = [0], len(bounds) - 1
    for later, row in enumerate(holdout_sizes(int(bounds[-1]), shares).cumsum()[:-1]):
        after = int(bounds.searchsorted(row))
        nearest = after - bool(after and row - bounds[after - 1] <= bounds[after] - row)
        cuts.append(min(max(nearest, cuts[-1] + 1), n_times - len(shares) + later))
    return cuts[1:]


@dataclass(frozen=True)
class Slide:
    """For an origin t: analyse [t - lookback, t], and assess [t + start, t + stop]."""

    lookback: Offset
    start: Offset  # 0 is just after the origin
    stop: Offset
    complete: bool = True
    step: int | Duration = 1
    skip: int = 0
    from_end: bool = False

    def edges(self, keys: Array, clock: Clock | None = None) -> Array:
        """Window edges as places in the ascending `keys`. Either side may be empty."""
        axis = _Axis(keys, clock)
        origins = keys = axis.keys
        if self.stop != math.inf:
            origins = origins[axis.moved(origins, self.stop, 1, math.ceil) <= keys[-1] + axis.slack]
        if self.complete and self.lookback != math.inf:
            origins = origins[
                axis.moved(origins, self.lookback, -1, math.ceil) >= keys[0] - axis.slack
            ]
        origins = self._stepped(origins[self.skip :], axis)
        origin_stops = keys.searchsorted(origins, side="right")
        edges = np.array([
            axis.place(origins, self.lookback, -1, "left"),
            origin_stops,
            np.maximum(axis.place(origins, self.start, 1, "left"), origin_stops),
            axis.place(origins, self.stop, 1, "right"),
        ])  # fmt: skip
        if isinstance(self.step, Duration):  # steps finer than the data repeat a split
            edges = edges[:, np.diff(edges, prepend=-1).any(axis=0)]
        return edges

    def _stepped(self, origins: Array, axis: "_Axis") -> Array:
        if not len(origins):
            return origins
        if not isinstance(self.step, Duration):
            return origins[(len(origins) - 1) % self.step * self.from_end :: self.step]
        assert axis.clock is not None
        span = (int(origins[-1]) - int(origins[0])) / axis.clock.per_second
        count = int(span / self.step.about()) + 3
        checks.split_count(count)
        steps = np.arange(count, dtype=np.int64)
        if self.from_end:
            grid = axis.clock.shift(origins[-1:], self.step, -steps[::-1])
        else:
            grid = axis.clock.shift(origins[:1], self.step, steps)
        stepped: Array = grid[(origins[0] <= grid) & (grid <= origins[-1])]
        return stepped


class _Axis:
    def __init__(self, keys: Array, clock: Clock | None) -> None:
        self.keys, self.clock = keys, clock
        self.slack: float = 0
        if clock is not None:
            return
        if keys.dtype.kind != "f" or (np.abs(keys).max() < 2**62 and not (keys % 1).any()):
            self.keys = _from_first(keys)
        elif len(keys) > 1:
            self.slack = _rounding_error(keys)

    def moved(
        self, origins: Array, offset: Offset, sign: int, to_whole: Callable[[float], int]
    ) -> Array:
        if isinstance(offset, Duration):
            assert self.clock is not None
            return self.clock.shift(origins, offset, sign)
        if self.keys.dtype.kind == "f":
            return origins + sign * float(offset)
        # Adding a float would round large keys.
        span = int(self.keys[-1]) - int(self.keys[0])
        return origins + sign * min(to_whole(round(offset, 9)), span + 1)

    def place(self, origins: Array, offset: Offset, sign: int, side: str) -> Array:
        if offset == math.inf:
            return np.full(len(origins), len(self.keys) if sign > 0 else 0)
        opens_later = sign > 0 and side == "left"
        moved = self.moved(origins, offset, sign, math.ceil if opens_later else math.floor)
        if side == "left":
            return self.keys.searchsorted(moved - self.slack, side="left")
        return self.keys.searchsorted(moved + self.slack, side="right")


def _from_first(keys: Array) -> Array:
    """Whole keys as distances from the first, in a type with room for twice their span."""
    if int(keys[-1]) - int(keys[0]) >= 2**62:
        return np.array([int(key) - int(keys[0]) for key in keys], dtype=object)
    whole = keys.astype(np.int64, copy=False)
    distances: Array = whole - whole[0]
    return distances


def _rounding_error(keys: Array) -> float:
    """How far a sum may miss a key: 0.3 - 0.1 must reach 0.2, in single precision too."""
    size, closest = np.abs(keys).max(), np.diff(keys).min()
    if size < 2.0**127 and (keys == keys.astype(np.float32)).all():
        return float(min(size * 2.0**-22, closest / 4))
    return float(min(size * 2.0**-30, closest / 1000))
