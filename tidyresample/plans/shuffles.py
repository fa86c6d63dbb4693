"""Permutations: every row stays, and some columns move."""

from dataclasses import dataclass

import numpy as np

from tidyresample.plans.arrays import Array, Positions, Rows
from tidyresample.plans.base import Part, Plan
from tidyresample.plans.strata import Cells, inverse
from tidyresample.plans.streams import Stream, shuffle


@dataclass(eq=False)
class Shuffles(Plan):
    cells: Cells
    count: int
    stream: Stream

    def rows(self, k: int, part: Part) -> Rows:
        return slice(0, self.cells.n if part == "analysis" else 0)

    def sizes(self, ks: Positions, part: Part) -> Positions:
        return np.full(len(ks), self.cells.n if part == "analysis" else 0)

    def permutation(self, ks: range) -> Array:
        """For each split, the row from which each row gets its permuted values."""
        cells, n = self.cells, self.cells.n
        words = self.stream.open(skip=ks.start * n).words(len(ks) * n).reshape(len(ks), n)
        if cells.slot_of_row is None:
            return shuffle(words, np.arange(n), n)
        cell = cells.cell_of_slot()
        starts = cells.starts[cell]
        slots = starts + shuffle(words, np.arange(n) - starts, cells.sizes[-1], cell)
        return cells.by_row(inverse(cells.slot_of_row)[slots])
