"""Several segments as the rows of one padded array, so that one array operation serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from tidyresample.arrays.rows import (
    Array,
    Mask,
    Positions,
    Rows,
    RowSets,
    joined,
    offsets_of,
    positions,
    side_by_side,
    take_rows,
)
from tidyresample.plans.bootstraps import Draws
from tidyresample.plans.reweighting import Reweighting
from tidyresample.plans.shuffles import Rearrangements


def filled(sizes: Positions) -> Mask:
    """A (segment, row) mask of the places in a padded array that are not padding."""
    return np.asarray(np.arange(sizes.max()) < sizes[:, None])


def padded(values: Array, sizes: Positions, fill: float) -> Array:
    """Turn segments that stand end to end into a (segment, row) table, padded with `fill`."""
    if len(values) == len(sizes) * sizes.max():
        return values.reshape(len(sizes), -1)
    table = np.full((len(sizes), sizes.max()), fill, dtype=values.dtype)
    table[filled(sizes)] = values
    return table


class Stack(NamedTuple):
    """The data's rows in some segments, end to end, and how many each segment has."""

    rows: Rows
    sizes: Positions

    @classmethod
    def of(cls, rows: Rows, n: int) -> "Stack":
        """A stack of one segment, which has these n rows."""
        return cls(rows, np.array([n]))

    @property
    def cells(self) -> int:
        """The size of a padded (segment, row) array."""
        return len(self.sizes) * int(self.sizes.max())

    def column(self, values: Array) -> Array:
        """A float column of the data as (segment, row). The padding is missing."""
        return padded(values[self.rows], self.sizes, np.nan)

    def sets(self, times: int = 1) -> RowSets:
        """All rows of each segment, so many times over."""
        return RowSets.sized(np.tile(positions(self.rows), times), np.tile(self.sizes, times))


class Units(NamedTuple):
    """What a replicate counts: rows, groups or blocks. Each segment has room for `n` of them."""

    of_row: Array  # (segment, row). Segment i's units are numbered from i * n
    n: int
    are_rows: bool = False  # each is one unweighted row, so a standard error has a short formula
    sizes: Positions | None = None  # each segment's units, if every replicate draws that many
    weights: Array | None = None  # of the rows, with a mean of 1. The counts are then real numbers

    @classmethod
    def numbered(cls, within: Array, n: int) -> "Units":
        """The units in a (segment, row) table that numbers them from 0 in each segment."""
        first_units = np.arange(len(within)) * n
        return cls(within + first_units[:, None], n)

    @classmethod
    def rows(cls, shape: tuple[int, ...]) -> "Units":
        """A unit for each place of a (segment, row) array of this shape."""
        return cls(np.arange(shape[0] * shape[1]).reshape(shape), shape[1], are_rows=True)

    @classmethod
    def of(cls, lengths: Positions, plans: Sequence[Draws | Rearrangements]) -> "Units":
        """The units of these plans, one for each segment, whose numbers of rows are `lengths`."""
        n_units = np.array([plan.n_units for plan in plans])
        local_units = [plan.units_of(n) for plan, n in zip(plans, lengths.tolist(), strict=True)]
        units = cls.numbered(padded(joined(local_units), lengths, 0), int(n_units.max()))
        # Replicate weights multiply the rows' own weights, which are scaled to a mean of 1.
        if isinstance(plans[0], Reweighting):
            reweightings = cast(Sequence[Reweighting], plans)
            weights = [plan.weights / (plan.weights.mean() or 1) for plan in reweightings]
            return units._replace(weights=padded(joined(weights), lengths, 0))
        has_fixed_size = isinstance(plans[0], Draws) and plans[0].fixed_size
        return units._replace(
            are_rows=np.array_equal(n_units, lengths), sizes=n_units if has_fixed_size else None
        )

    @property
    def total(self) -> int:
        """The number of units in all segments, with the padding."""
        return len(self.of_row) * self.n

    def merged(self) -> "Units":
        """One unit for each segment, which holds all its rows."""
        return Units(self.of_row // self.n, 1, self.are_rows, weights=self.weights)

    def tiled(self, times: int) -> "Units":
        """The units of so many copies of the stack, one after another."""
        local_units = np.tile(self.of_row % self.n, (times, 1))
        return self.numbered(local_units, self.n)._replace(are_rows=self.are_rows)

    def drawn(self, counts: Array, occupied: Mask) -> Array:
        """How many draws each (split, segment) has of the units that hold a row.

        `counts` is (split, segment, unit), and `occupied` marks those units as (segment, unit).
        Replicate weights draw every unit once.
        """
        if self.weights is not None:
            return np.broadcast_to(occupied.sum(axis=1), counts.shape[:2])
        return np.asarray(np.einsum("bsu,su->bs", counts, occupied.astype(float)))


@dataclass(frozen=True, eq=False)
class StackedDraws:
    """The bootstrap or jackknife of each segment of a stack."""

    stack: Stack
    plans: Sequence[Draws]

    @property
    def count(self) -> int:
        return max(plan.count for plan in self.plans)

    @cached_property
    def units(self) -> Units:
        return Units.of(self.stack.sizes, self.plans)

    def counts(self, split_numbers: range) -> Array:
        """How often each unit is drawn, as (split, segment, unit)."""
        return self.plans[0].stacked_counts(self.plans, split_numbers)

    def sets(self, split_numbers: range) -> RowSets:
        """The data's rows in each analysis set: each segment's in the first split, and so on."""
        starts = offsets_of(self.stack.sizes)[:-1]
        by_segment = [
            plan.bulk(positions(split_numbers), "analysis").shifted(start)
            for plan, start in zip(self.plans, starts, strict=True)
        ]
        sets = by_segment[0]
        if len(by_segment) > 1:
            sets = RowSets.chained(by_segment)
            by_split = np.arange(len(sets)).reshape(len(by_segment), -1).T.ravel()
            sets = sets.take(by_split)
        data_rows = take_rows(self.stack.rows, sets.rows)
        return RowSets(positions(data_rows), sets.offsets)


class Rearranged(NamedTuple):
    """Some permutations or sign flips of a stack. `draws` is (split, segment, row)."""

    draws: Array  # signs, or the place in the padded stack from which each value comes
    flips: bool
    one_to_one: bool  # each value goes to exactly one row, which is not so when groups are shuffled
    units: Units

    @classmethod
    def of(
        cls, stack: Stack, plans: Sequence[Rearrangements], units: Units, split_numbers: range
    ) -> "Rearranged":
        """Stack the draws of these splits from each segment's plan."""
        flips = plans[0].flips
        draws = side_by_side([plan.draws(split_numbers) for plan in plans])
        if len(plans) > 1 and not flips:
            # Count donors from the start of the stack. The padding, which is 0, stays in place.
            places = np.arange(stack.cells).reshape(len(plans), -1)
            segment_starts = places[:, :1]
            draws += np.where(filled(stack.sizes), segment_starts, places)
        one_to_one = not flips and plans[0].groups is None
        return cls(draws, flips, one_to_one, units)

    def apply(self, column: Array) -> Array:
        """Shuffle or flip a (segment, row) column in each split, as (split, segment, row)."""
        return np.asarray(column * self.draws if self.flips else column.take(self.draws))
