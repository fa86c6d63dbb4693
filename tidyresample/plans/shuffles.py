"""Permutations and sign flips: every row stays, and the values of some columns change.

A cell is one combination of the strata. A unit's slot is its position when the units are sorted by
cell. A word is a random 64-bit integer.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import Array, Positions, Rows, ceil_div, positions
from tidyresample.plans.base import Part, Plan
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Stream, shuffle

# Up to so many units, sign patterns are dealt like cards, so that a test can be exact.
_MOST_UNITS_DEALT = 12


@dataclass(eq=False)
class Rearrangements(Plan):
    """The units that change are rows, or else whole `groups`. `cells` holds the units."""

    cells: Cells
    count: int
    stream: Stream
    groups: Codes | None = None
    flips: ClassVar[bool] = False

    @property
    def n_units(self) -> int:
        return self.cells.n

    def units_of(self, n: int) -> Array:
        """The unit of each of the segment's n rows."""
        return np.arange(n) if self.groups is None else self.groups.of_row

    def rows(self, k: int, part: Part) -> Rows:
        """Every split analyses all the rows, and assesses none."""
        n = self.cells.n if self.groups is None else len(self.groups.of_row)
        return slice(0, n if part == "analysis" else 0)

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        size_of_first = super().sizes(split_numbers[:1], part)
        return np.repeat(size_of_first, len(split_numbers))

    @abstractmethod
    def draws(self, split_numbers: range) -> Array:
        """A (split, row) table of what happens to each row."""

    def _by_row(self, by_unit: Array) -> Array:
        """Turn a (split, unit) table into (split, row), giving each row its unit's value."""
        return by_unit if self.groups is None else by_unit.take(self.groups.of_row, axis=1)


class Shuffles(Rearrangements):
    """Permutations of the units within each cell."""

    def draws(self, split_numbers: range) -> Array:
        """For each split, the row from which each row gets its permuted values."""
        donors = self._donors(split_numbers)
        if self.groups is None:
            return donors
        # The permuted values are the same throughout a group, so any of its rows can give them.
        return self._by_row(self.groups.examples()[donors])

    def _donors(self, split_numbers: range) -> Array:
        """For each split, the unit from which each unit gets its values."""
        cells = self.cells
        words = self.stream.words_by_split(split_numbers, cells.n)
        if cells.slot_of_row is None:  # no strata
            return shuffle(words, np.arange(cells.n), cells.n)
        # Shuffle the slots within each cell, and then turn slots back into units.
        cell = cells.cell_of_slot()
        cell_starts = cells.starts[cell]
        place_in_cell = np.arange(cells.n) - cell_starts
        donor_slots = cell_starts + shuffle(words, place_in_cell, cells.sizes[-1], blocks=cell)
        return cells.by_row(cells.row_of_slot[donor_slots])


class SignFlips(Rearrangements):
    """Random signs for the units. A split's pattern has a bit for each unit, and 1 flips it."""

    flips = True

    def draws(self, split_numbers: range) -> Array:
        """For each split, each row's sign: 1 or -1."""
        if self.n_units <= _MOST_UNITS_DEALT:  # no pattern repeats until all have been used
            patterns = self._deck.take(positions(split_numbers), mode="wrap")
        else:
            patterns = self.stream.words_by_split(split_numbers, ceil_div(self.n_units, 64))
        octets = patterns.astype("<u8").view(np.uint8).reshape(len(split_numbers), -1)
        is_flipped = np.unpackbits(octets, axis=1, count=self.n_units, bitorder="little")
        return self._by_row(1 - 2 * is_flipped.view(np.int8))

    @cached_property
    def _deck(self) -> Array:
        """Every pattern in random order. The last flips nothing, as the real data stands for it."""
        flipping_patterns = self.stream.open().permutation(2**self.n_units - 1) + 1
        return np.append(flipping_patterns, 0)
