"""Bootstrap and jackknife plans. They draw units: rows, groups, or the rows that share a time.

Units are drawn within cells, which are the combinations of the strata. A unit's slot is its
position when the units are sorted by cell. A `Stream` is a seeded source of words, which are random
64-bit integers.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from tidyresample.arrays import buffers
from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import (
    Array,
    Positions,
    Rows,
    RowSets,
    ceil_div,
    chunks,
    consecutive,
    joined,
    lengths_of,
    offsets_of,
    positions,
    ranges,
    segment_of,
    side_by_side,
)
from tidyresample.plans.base import Part, Plan
from tidyresample.plans.multinomial import multinomial_counts, tally
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Stream, modulo

_BATCH_ROWS = 2**20
_CACHED_DRAWS = 2**18
BlockMethod: TypeAlias = Literal["stationary", "circular", "moving"]
MOST_BLOCKS = 2000
_BLOCKS_A_CELL = 10  # fewer say little about skewness


class Draws(Plan):
    """A plan that analyses a unit's rows as often as it is drawn, and assesses the other rows."""

    n_units: int
    unit_of_row: Array | None  # None when units are rows, in order
    weights: Array | None = None  # of the rows, if the counts are real factors that multiply them
    fixed_size = True  # every split draws as many units from a cell as it has

    @abstractmethod
    def counts(self, split_numbers: range) -> Array:
        """How often each unit is drawn, as (split, unit)."""

    @classmethod
    def stacked_counts(cls, plans: Sequence[Self], split_numbers: range) -> Array:
        """The counts of several segments' plans, as (split, segment, unit), padded with 0."""
        return side_by_side([plan.counts(split_numbers) for plan in plans])

    def units_of(self, n: int) -> Array:
        """The unit of each of the segment's n rows."""
        return np.arange(n) if self.unit_of_row is None else self.unit_of_row

    def row_counts(self, split_numbers: range) -> Array:
        """How often each row is drawn, as (split, row)."""
        counts = self.counts(split_numbers)
        return counts if self.unit_of_row is None else buffers.take(counts, self.unit_of_row)

    def rows(self, k: int, part: Part) -> Rows:
        return self._sets(range(k, k + 1), part).rows

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        return RowSets.chained([self._sets(batch, part) for batch in self._batches(split_numbers)])

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        """The rows in one part of each split: every drawn copy, or each row that was not drawn."""
        sizes = []
        for batch in self._batches(split_numbers):
            counts = self.row_counts(batch)
            copies = counts if part == "analysis" else counts == 0
            sizes.append(copies.sum(axis=1, dtype=np.intp))
        return joined(sizes)

    def _batches(self, split_numbers: Positions) -> list[range]:
        """The splits as runs of consecutive numbers, each with a bounded number of rows."""
        n_rows = self.n_units if self.unit_of_row is None else len(self.unit_of_row)
        length = _BATCH_ROWS // n_rows
        return [batch for run in consecutive(split_numbers) for batch in chunks(run, length)]

    def _sets(self, split_numbers: range, part: Part) -> RowSets:
        """The rows in one part of each of these consecutive splits."""
        counts = self.row_counts(split_numbers)
        return _repeated(counts) if part == "analysis" else _out_of_bag(counts)


def _out_of_bag(counts: Array) -> RowSets:
    """For each row of a table of counts, the positions whose count is 0."""
    places = (counts == 0).ravel().nonzero()[0]
    row_starts = np.arange(0, counts.size + 1, counts.shape[1])
    offsets = places.searchsorted(row_starts)
    # Turn places in the flattened table into positions within their rows.
    if len(counts) > 1:
        places -= row_starts[:-1].repeat(lengths_of(offsets))
    return RowSets(places, offsets)


def _repeated(counts: Array) -> RowSets:
    """For each row of counts, `np.arange(n).repeat(counts)`, but three times as fast.

    The positions are a running total of steps: one up where a position's copies end, and n down
    where the next set begins.
    """
    n = counts.shape[1]
    ends = _running_total(buffers.cast(counts.ravel(), np.intp))
    offsets = np.append(0, ends[n - 1 :: n])
    steps = buffers.empty((offsets[-1] + 1,), np.intp)
    steps.fill(0)
    np.add.at(steps, ends, 1)
    np.subtract.at(steps, offsets[1:], n)
    return RowSets(_running_total(steps[:-1]), offsets)


def _running_total(values: Array) -> Array:
    """`cumsum` into a work array. In place, it would hold the GIL."""
    return np.cumsum(values, out=buffers.empty(values.shape, np.intp))


class Bootstraps(Draws):
    """Draws that can be made again from one of their own replicates."""

    cells: Cells  # units are drawn within these

    @abstractmethod
    def units(self, split_numbers: range) -> Array:
        """The units drawn, as (split, place). A place's draw is from the cell of that unit."""

    @abstractmethod
    def inner_plan(self, k: int) -> "Bootstraps":
        """The plan for bootstraps of replicate k: the same design, on a stream of its own."""

    def counts(self, split_numbers: range) -> Array:
        return tally(self.units(split_numbers))

    def in_order(self, drawn: Array) -> Array:
        """Put units that were read from a split's rows in the order that `units` would give."""
        return drawn


@dataclass(eq=False)
class Multinomial(Bootstraps):
    """The ordinary bootstrap, within each cell. Its units are the cells' slots.

    With `groups`, which is each row's group, the cells hold groups in place of rows.
    """

    cells: Cells
    count: int
    stream: Stream
    groups: Array | None = None

    def __post_init__(self) -> None:
        self.n_units = self.cells.n
        slots = self.cells.slot_of_row
        if self.groups is None:
            self.unit_of_row = slots
        else:
            self.unit_of_row = self.groups if slots is None else slots[self.groups]

    def counts(self, split_numbers: range) -> Array:
        return multinomial_counts(self.cells, [self.stream], split_numbers)

    @classmethod
    def stacked_counts(cls, plans: Sequence[Self], split_numbers: range) -> Array:
        """Counts as (split, segment, unit). Segments with cells of equal sizes share a call."""
        if len(plans) == 1:
            return plans[0].counts(split_numbers)[:, None]
        segments_by_sizes = defaultdict(list)
        for segment, plan in enumerate(plans):
            segments_by_sizes[plan.cells.sizes.tobytes()].append(segment)
        n_splits = len(split_numbers)
        most_units = max(plan.n_units for plan in plans)
        counts = np.zeros((len(plans), n_splits, most_units), np.uint8)
        for segments in segments_by_sizes.values():
            cells = plans[segments[0]].cells
            for chunk in chunks(range(len(segments)), _CACHED_DRAWS // (n_splits * cells.n)):
                batch = segments[chunk.start : chunk.stop]
                drawn = multinomial_counts(cells, [plans[i].stream for i in batch], split_numbers)
                counts[batch, :, : cells.n] = drawn.reshape(len(batch), n_splits, -1)
        return counts.swapaxes(0, 1)

    def units(self, split_numbers: range) -> Array:
        """Each split's slots in ascending order, each as often as it is drawn."""
        return _repeated(self.counts(split_numbers)).rows.reshape(len(split_numbers), -1)

    def in_order(self, drawn: Array) -> Array:
        """Sort the slots. If slots are rows, they were read in ascending order already."""
        return drawn if self.unit_of_row is None else np.sort(drawn)

    def inner_plan(self, k: int) -> Self:
        return replace(self, stream=self.stream.child("inner", k))

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        """The rows in one part of each split. A bootstrap of rows always analyses n of them."""
        if part == "analysis" and self.groups is None:
            return np.full(len(split_numbers), self.n_units)
        return super().sizes(split_numbers, part)


@dataclass(eq=False)
class ListedBootstrap(Bootstraps):
    """Replicates whose rows are given. `design` is the bootstrap that could have drawn them."""

    listed: Plan
    numbers: Positions  # the number that each had in `design`
    design: Bootstraps

    def __post_init__(self) -> None:
        self.count = self.listed.count
        self.cells = self.design.cells
        self.n_units = self.design.n_units
        self.unit_of_row = self.design.unit_of_row
        self.fixed_size = self.design.fixed_size

    def rows(self, k: int, part: Part) -> Rows:
        return self.listed.rows(k, part)

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        return self.listed.bulk(split_numbers, part)

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        return self.listed.sizes(split_numbers, part)

    def counts(self, split_numbers: range) -> Array:
        replicates = self._drawn(split_numbers)
        return np.array([np.bincount(drawn, minlength=self.n_units) for drawn in replicates])

    def units(self, split_numbers: range) -> Array:
        return self.design.in_order(np.array(self._drawn(split_numbers)))

    def inner_plan(self, k: int) -> Bootstraps:
        return self.design.inner_plan(int(self.numbers[k]))

    def _drawn(self, split_numbers: range) -> list[Array]:
        """Each split's units, as often as their first rows are in its analysis set."""
        sets = self.bulk(positions(split_numbers), "analysis")
        if self.unit_of_row is None:
            return list(sets)
        return [self.unit_of_row[rows[self._is_first_of_unit[rows]]] for rows in sets]

    @cached_property
    def _is_first_of_unit(self) -> Array:
        """A mask of one row of each unit, so that a unit of many rows counts once for a draw."""
        assert self.unit_of_row is not None
        _, first_rows = np.unique(self.unit_of_row, return_index=True)
        is_first = np.zeros(len(self.unit_of_row), dtype=bool)
        is_first[first_rows] = True
        return is_first


@dataclass(eq=False)
class InnerBootstrap(Draws):
    """`times` bootstraps of each of some replicates of `outer`, one replicate after another."""

    outer: Bootstraps
    outer_numbers: Array
    times: int

    def __post_init__(self) -> None:
        self.count = len(self.outer_numbers) * self.times
        self.n_units = self.outer.n_units
        self.unit_of_row = self.outer.unit_of_row

    def counts(self, split_numbers: range) -> Array:
        """How often each of the data's units is drawn, as (inner split, unit)."""
        drawn = []
        for replicate in range(split_numbers[0] // self.times, split_numbers[-1] // self.times + 1):
            k = int(self.outer_numbers[replicate])
            # The wanted splits, numbered among this replicate's own.
            start = max(split_numbers.start - replicate * self.times, 0)
            stop = min(split_numbers.stop - replicate * self.times, self.times)
            # An inner bootstrap draws places in the outer replicate's list of units.
            places = self.outer.inner_plan(k).units(range(start, stop))
            outer_units = self.outer.units(range(k, k + 1))[0]
            drawn.append(outer_units[places])
        return tally(np.concatenate(drawn))


@dataclass(eq=False)
class Blocks(Bootstraps):
    """Moving (Künsch, 1989), circular or stationary (Politis and Romano, 1992, 1994) blocks.

    The units are times. Rows are in time order, and those of time t run from `bounds[t]` to
    `bounds[t + 1]`.
    """

    bounds: Array
    length: int
    method: BlockMethod
    count: int
    stream: Stream

    def __post_init__(self) -> None:
        self.n_units = len(self.bounds) - 1
        self.cells = Cells.crossing(self.n_units)
        has_tied_times = self.bounds[-1] > self.n_units
        self.unit_of_row = segment_of(lengths_of(self.bounds)) if has_tied_times else None

    def units(self, split_numbers: range) -> Array:
        """The times of each replicate, as (split, place): runs of consecutive times, end to end."""
        n_times = self.n_units
        if self.method == "stationary":
            places, first_times = self._geometric_blocks(split_numbers)
        else:
            places, first_times = self._fixed_blocks(split_numbers)
        lengths = np.diff(places, append=len(split_numbers) * n_times)
        drawn = ranges(first_times, lengths)
        drawn[drawn >= n_times] -= n_times  # a block that passes the last time wraps around
        return drawn.reshape(len(split_numbers), n_times)

    def _geometric_blocks(self, split_numbers: range) -> tuple[Array, Array]:
        """Where each block begins, in the replicates laid end to end, and its first time.

        Each place begins a new block with a chance of `1 / length`.
        """
        words = self.stream.words_by_split(split_numbers, self.n_units)
        begins_block = words <= np.uint64((2**64 - 1) // self.length)
        begins_block[:, 0] = True
        places = begins_block.ravel().nonzero()[0]
        # A word that passed the test is still uniform in its low bits.
        return places, modulo(words.ravel()[places], self.n_units)

    def _fixed_blocks(self, split_numbers: range) -> tuple[Array, Array]:
        """Where each block begins, in the replicates laid end to end, and its first time.

        A block begins every `length` places. Only a circular one may run past the last time.
        """
        n_times = self.n_units
        block_starts = np.arange(0, n_times, self.length)
        replicate_starts = np.arange(len(split_numbers)) * n_times
        places = (replicate_starts[:, None] + block_starts).ravel()
        n_choices = n_times if self.method == "circular" else n_times - self.length + 1
        words = self.stream.words_by_split(split_numbers, len(block_starts))
        return places, modulo(words.ravel(), n_choices)

    def inner_plan(self, k: int) -> Self:
        if not self.length:
            raise ValueError(
                "These blocks cannot be drawn again, as their table does not record their length. "
                "Call `block_bootstraps` with the same seed."
            )
        return replace(self, stream=self.stream.child("inner", k))

    def _sets(self, split_numbers: range, part: Part) -> RowSets:
        """The rows of each split. Analysis rows come in the order drawn, so blocks stay whole."""
        if part == "assessment":
            return super()._sets(split_numbers, part)
        times = self.units(split_numbers)
        if self.unit_of_row is None:
            return RowSets.sized(times.ravel(), np.full(len(times), self.n_units))
        n_rows = lengths_of(self.bounds)[times]
        rows = ranges(self.bounds[times.ravel()], n_rows.ravel())
        return RowSets.sized(rows, n_rows.sum(axis=1))


class Jackknife(Draws):
    """Split k drops block k. A last block holds the rows that are never dropped.

    A block is one of the bootstrap's units, or several if there are over `MOST_BLOCKS`. Blocks lie
    within a cell and are of one size there. When small cells are too many, a sample of them is
    used. `cell` is each block's cell, and `weight` scales it up to the units that it stands for.
    """

    fixed_size = False

    def __init__(self, cells: Cells, slot_of_row: Array | None, stream: Stream) -> None:
        if cells.n <= MOST_BLOCKS:
            self.cell, self.weight, block_of_slot = _single_units(cells)
        else:
            self.cell, self.weight, block_of_slot = _random_blocks(cells, stream)
        self.count = len(self.cell)
        self.n_units = self.count + 1
        self.unit_of_row = block_of_slot if slot_of_row is None else block_of_slot[slot_of_row]

    def counts(self, split_numbers: range) -> Array:
        """A (split, block) table of ones, with a 0 for the block that each split drops."""
        is_kept: Array = positions(split_numbers)[:, None] != np.arange(self.n_units)
        return is_kept.view(np.uint8)


def _single_units(cells: Cells) -> tuple[Array, Array, Array]:
    """Make a block of each unit. Returns each block's cell and weight, and each slot's block.

    A unit that is alone in its cell is never dropped. Such units have the first slots.
    """
    n_alone = int(cells.sizes.searchsorted(2))
    n_blocks = cells.n - n_alone
    block_of_slot = np.append(np.full(n_alone, n_blocks), np.arange(n_blocks))
    return cells.cell_of_slot()[n_alone:], np.ones(n_blocks), block_of_slot


def _random_blocks(cells: Cells, stream: Stream) -> tuple[Array, Array, Array]:
    """Deal the units into blocks. Returns each block's cell and weight, and each slot's block."""
    bits = stream.child("jackknife").open()
    sizes = cells.sizes
    usual_length = ceil_div(cells.n, MOST_BLOCKS)
    lengths = np.clip(sizes // _BLOCKS_A_CELL, 1, usual_length)  # of each cell's blocks

    # A small cell has shorter blocks, and so more than its share of them. To make up for that it
    # is only used by chance, and its weight is divided by that chance, as Horvitz and Thompson do.
    chances = lengths / usual_length
    is_used = bits.below(usual_length, len(sizes)) < lengths  # true with those chances
    n_blocks = np.where(is_used & (sizes > 1), sizes // lengths, 0)
    weights = sizes / (chances * lengths * np.maximum(n_blocks, 1))

    # Shuffle each cell, and cut it into blocks. The units that are left over are never dropped.
    cell = cells.cell_of_slot()
    place_in_cell = bits.shuffled(np.arange(cells.n) - cells.starts[cell], sizes[-1], blocks=cell)
    block_in_cell = place_in_cell // lengths[cell]
    first_block = offsets_of(n_blocks)
    is_in_block = block_in_cell < n_blocks[cell]
    block_of_slot = np.where(is_in_block, first_block[cell] + block_in_cell, first_block[-1])
    return segment_of(n_blocks), weights.repeat(n_blocks), block_of_slot


def number_draws(rows: Positions, groups: Codes) -> Array:
    """For each row of a group bootstrap's replicate, the number of its group's draw, from 1.

    A group that is drawn twice has two numbers. `rows` ascend, so a row's copies are side by side.
    """
    group = groups.of_row[rows]
    times_drawn = np.bincount(group, minlength=len(groups.sizes)) // groups.sizes
    earlier_copies = np.arange(len(rows)) - np.searchsorted(rows, rows)
    numbers: Array = offsets_of(times_drawn)[group] + earlier_copies + 1
    return numbers
