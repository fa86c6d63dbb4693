"""Sharing out whole groups so that the parts get their share of the rows and of each stratum.

The search runs in whole numbers, so that a seed gives the same groups on every machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np

from tidyresample.plans.base import Array
from tidyresample.plans.codes import Codes, cross, sum_by
from tidyresample.plans.streams import Bits, Stream

MAX_GROUP_LEVELS = 100_000_000

_FEW_CELLS = 32
_PLACED_SINGLY = 200
_ROUNDS_MIXED = 4
_CANDIDATES = 48
_FEW_GROUPS = 20
_MOST_SWEEPS = 60
_ROWS_WEIGHT = 2


@dataclass(frozen=True, eq=False)
class Loads:
    """What each group brings to a part: its size, then its rows in each stratum."""

    groups: Codes
    amounts: Array
    weights: Array  # make the same share of any total count for the same
    by_count: bool

    @classmethod
    def of(cls, groups: Codes, strata: Sequence[Codes], *, by_count: bool = False) -> "Loads":
        n_groups, columns = len(groups.sizes), list(strata)
        if len(columns) > 1 and len((cells := cross(columns)).sizes) <= _FEW_CELLS:
            columns.append(cells)
        n_levels = sum(len(column.sizes) for column in columns)
        if n_groups * n_levels > MAX_GROUP_LEVELS:
            raise ValueError(
                f"Groups times strata levels can be at most {MAX_GROUP_LEVELS:,}, not "
                f"{n_groups:,} x {n_levels:,}. Use fewer `strata`, or `pool` the rare levels."
            )
        tables = [(np.ones_like(groups.sizes) if by_count else groups.sizes)[:, None]]
        for of_row, sizes in columns:
            pairs = np.bincount(groups.of_row * len(sizes) + of_row, None, n_groups * len(sizes))
            tables.append(pairs.reshape(n_groups, -1))
        amounts = np.hstack(tables)
        scales = np.full(1 + n_levels, 2**28 // isqrt(1 + n_levels))
        scales[0] = _ROWS_WEIGHT * 2**28
        return cls(groups, amounts, np.maximum(scales // amounts.sum(axis=0), 1), by_count)


def label_groups(loads: Loads, shares: Array, stream: Stream, draw: int) -> Array:
    """Each row's part. `shares` are whole numbers in the parts' proportions. No part is empty."""
    bits, n_groups = stream.child(draw).open(), len(loads.amounts)
    aims = _aims(loads, shares, bits)
    best = _Sharing(loads, shares, aims, bits)
    for _ in range(min(400 // n_groups, 12 if np.ptp(shares) else min(n_groups // 2, 7))):
        if best.is_even():
            break
        best = min(best, _Sharing(loads, shares, aims, bits), key=_Sharing.cost)
    labels: Array = best.part.astype(np.min_scalar_type(len(shares))).take(loads.groups.of_row)
    return labels


def _aims(loads: Loads, shares: Array, bits: Bits) -> Array:
    """Each part's share of each weighted total."""
    amounts, totals = loads.amounts, loads.amounts.sum(axis=0)
    aims: Array = np.outer(shares, totals * loads.weights) // shares.sum()
    if np.ptp(shares):
        # A holdout whose share of a level is under one group's worth would always round it to
        # nothing. It aims at one group with that chance instead.
        lumps = (amounts[:, 1:] ** 2).sum(axis=0) // totals[1:] * loads.weights[1:]
        for part, level in zip(*np.nonzero(aims[1:, 1:] < lumps), strict=True):
            share = aims[1 + part, 1 + level]
            change = lumps[level] * (bits.one_below(lumps[level]) < share) - share
            aims[[0, 1 + part], 1 + level] += [-change, change]
    return aims


class _Sharing:
    """One random start, improved by moving and swapping groups."""

    def __init__(self, loads: Loads, shares: Array, aims: Array, bits: Bits) -> None:
        self.loads, self.shares, self.bits = loads, shares, bits
        self.part = self._start()
        self.totals = loads.amounts.sum(axis=0) * loads.weights
        self.excess = sum_by(self.part, loads.amounts) * loads.weights - aims
        self._improve()

    def cost(self) -> int:
        return int((self.excess**2).sum())

    def is_even(self) -> bool:
        """Within a row. Few groups may be 1% off, or every seed would find the same best split."""
        leeway = self.totals // (100 * len(self.shares)) * (len(self.part) <= _FEW_GROUPS)
        return bool((np.abs(self.excess) < np.maximum(leeway, self.loads.weights)).all())

    def _start(self) -> Array:
        """Place the largest groups one by one where there is room, and deal out the rest."""
        amounts, v = self.loads.amounts, len(self.shares)
        sizes, n_groups = amounts[:, 0], len(amounts)
        order = self.bits.shuffled(np.arange(n_groups), n_groups, blocks=sizes.max() - sizes)
        room = self.shares * sizes.sum() // self.shares.sum()
        part = np.empty(n_groups, dtype=np.intp)
        n_single = 0 if self.loads.by_count else min(max(_PLACED_SINGLY, v), n_groups)
        stretch = 2 if np.ptp(self.shares) else 1  # a holdout may be best off a little overfull
        for group in order[:n_single].tolist():
            odds = (room * (room * stretch >= sizes[group])).cumsum()
            if odds[-1]:
                part[group] = odds.searchsorted(self.bits.one_below(odds[-1]), side="right")
            else:
                part[group] = room.argmax()
            room[part[group]] -= sizes[group]
        rest = order[n_single:]
        if amounts.shape[1] > 1:
            leaning = (amounts[rest, 1:] * self.loads.weights[1:]).argmax(axis=1)
            rest = rest[np.argsort(leaning, kind="stable")]
        if self.loads.by_count:
            part[rest] = self.bits.permutation(v)[np.arange(n_groups) % v]
        else:
            # Dealt in strict order of size, the same groups would meet under every seed.
            rest = self.bits.shuffled(rest, n_groups, np.arange(len(rest)) // (_ROUNDS_MIXED * v))
            part[rest] = _interleaved(room.clip(0) + (room == room.max()), len(rest), self.bits)
        members = np.bincount(part, minlength=v)
        spare = iter(order[::-1].tolist())
        for empty in np.flatnonzero(members == 0):
            group = next(group for group in spare if members[part[group]] > 1)
            members[part[group]] -= 1
            part[group] = empty
        return part

    def _improve(self) -> None:
        v, weights = len(self.shares), self.loads.weights
        members = Codes(self.part, np.bincount(self.part)).members()
        idle = 0
        for _ in range(_MOST_SWEEPS):
            if idle > min(v // 2, 5) or (np.abs(self.excess) < weights).all():
                break
            idle += 1
            for p, q in self._pairs(idle):
                if self._trade(members, p, q):
                    idle = 0
        for label, groups in enumerate(members):
            self.part[groups] = label

    def _pairs(self, idle: int) -> list[list[int]]:
        """Heavy parts meet light ones while that helps, and then every part meets others."""
        v = len(self.shares)
        if v <= 10 and idle > 1:
            return [[p, (p + idle - 1) % v] for p in range(v)]
        worst = np.abs(self.excess).sum(axis=0).argmax()
        order = np.argsort(self.excess[:, worst], kind="stable")
        order = order if idle == 1 else self.bits.permutation(v)
        pairs: list[list[int]] = np.column_stack([order, order[::-1]])[: v // 2].tolist()
        return pairs

    def _trade(self, members: list[Array], p: int, q: int) -> bool:
        """Make the best swap or move between two parts, again and again, while it helps."""
        gap = self.excess[p] - self.excess[q]
        if (np.abs(gap) <= self.loads.weights).all():
            return False
        places = [self._sample(len(members[side])) for side in (p, q)]
        mine, theirs = members[p][places[0]], members[q][places[1]]
        nothing = np.zeros((0 if self.loads.by_count else 1, len(gap)), dtype=np.int64)
        out, back = (
            np.vstack([self.loads.amounts[groups] * self.loads.weights, nothing])
            for groups in (mine, theirs)
        )
        distances = (out**2).sum(axis=1)[:, None] + (back**2).sum(axis=1) - 2 * out @ back.T
        leaving: list[int] = []
        coming: list[int] = []
        while True:
            gains = (out @ gap)[:, None] - back @ gap - distances
            i, j = divmod(int(gains.argmax()), len(back))
            if gains[i, j] <= 0:
                break
            change = (j < len(theirs)) - (i < len(mine)) + len(coming) - len(leaving)
            distances[i, j] = 2**62
            if not -len(members[p]) < change < len(members[q]):
                continue
            gap = gap - 2 * (out[i] - back[j])
            self.excess[p] -= out[i] - back[j]
            self.excess[q] += out[i] - back[j]
            if i < len(mine):
                leaving.append(places[0][i])
                distances[i] = 2**62
            if j < len(theirs):
                coming.append(places[1][j])
                distances[:, j] = 2**62
        if leaving or coming:
            members[p], members[q] = (
                np.append(np.delete(members[p], leaving), members[q][coming]),
                np.append(np.delete(members[q], coming), members[p][leaving]),
            )
        return bool(leaving or coming)

    def _sample(self, n: int) -> Array:
        if n <= _CANDIDATES:
            return self.bits.permutation(n)
        return np.unique(self.bits.below(n, _CANDIDATES))


def _interleaved(shares: Array, n: int, bits: Bits) -> Array:
    """`n` labels in proportion to `shares`, each spread evenly along the sequence."""
    counts = np.diff(shares.cumsum() * n // shares.sum(), prepend=0)
    labels = np.arange(len(shares)).repeat(counts)
    turns = np.arange(n) - (counts.cumsum() - counts)[labels]
    places = (turns * 2**20 + bits.below(2**20, len(shares))[labels]) * 2**10 // counts[labels]
    return labels[np.argsort(places, kind="stable")]
