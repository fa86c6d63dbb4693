"""How held-out rows are divided up to be scored and summarised.

A *cell* gets one estimate, and a *piece* is one split's share of a cell. A *line* is one row in one
assessment set, numbered through all the splits, as `collect_predictions` lists them for one model.
A *segment* is the rows that share their `by` keys, or else all the data.

`cells` and `segments` are `Codes`: `of_row` has each member's code, `sizes` counts the members of
each code, and `examples()` picks one of them.
"""

from functools import cached_property

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes, factorize, sum_by
from tidyresample.arrays.rows import (
    Array,
    Mask,
    Positions,
    RowSets,
    count_within,
    positions,
    segment_of,
)
from tidyresample.core.selection import Selection
from tidyresample.reports.output import Columns, key_columns


class Pieces:
    """The plain division, in which a cell is a segment and a piece is a whole split."""

    def __init__(self, splits: Selection) -> None:
        self.splits = splits
        self.segments = factorize(splits.segment_places())  # a code for each split
        self.split_of_piece = np.arange(len(splits))
        self.cells = self.segments  # a code for each piece

    def __len__(self) -> int:
        return len(self.split_of_piece)

    @property
    def n_cells(self) -> int:
        return len(self.cells.sizes)

    @cached_property
    def held(self) -> RowSets:
        """The row of the data on each line, in a set for each split."""
        return self.splits.bulk("assessment")

    @cached_property
    def piece_of_line(self) -> Positions:
        return segment_of(self.held.sizes)

    @cached_property
    def cell_of_line(self) -> Positions:
        return np.asarray(self.cells.of_row[self.piece_of_line])

    @cached_property
    def segment_of_cell(self) -> Positions:
        """Each cell's code in `segments`."""
        return np.asarray(self.segments.of_row[self.split_of_piece[self.cells.examples()]])

    @cached_property
    def segment_places(self) -> Positions:
        """The place in the layout of each cell's segment."""
        return self.splits.segment_places()[self.split_of_piece[self.cells.examples()]]

    @cached_property
    def rows_held(self) -> Array:
        """For each cell, the total size of its whole segment's assessment sets."""
        sizes = self.splits.sizes("assessment")
        return np.bincount(self.segments.of_row, sizes)[self.segment_of_cell]

    @cached_property
    def distinct_rows_held(self) -> Array:
        """For each cell, how many distinct rows its whole segment's splits assess."""
        segments = self.splits.layout.segments
        is_assessed = self.splits.times_assessed()[segments.order] > 0
        return np.asarray(count_within(is_assessed, segments.offsets)[self.segment_places])

    def any_in_cell(self, by_piece: Mask) -> Mask:
        """From a (piece, column) table to a (cell, column) one."""
        return np.asarray(sum_by(self.cells.of_row, by_piece.astype(np.int64)) > 0)

    def time_order(self) -> Positions:
        """The pieces cell by cell, and in each from the earliest window to the latest."""
        _, _, first_assessed, _ = self.splits.layout.plan.ends(positions(self.splits.numbers))
        return np.lexsort((first_assessed[self.split_of_piece], self.cells.of_row))

    def repeats(self) -> Codes:
        """The repeat of each piece. Splits that are not folds are all of one repeat."""
        repeats = self.splits.folds().get("repeat", np.zeros(len(self.splits), dtype=np.intp))
        return factorize(repeats[self.split_of_piece])

    def units(self) -> Array:
        """The most independent scores that each cell can have, however often it is repeated."""
        return self.cells.sizes

    def cell_keys(self, times: int = 1) -> Columns:
        """The columns that identify the cells, with each cell so many times over."""
        return key_columns(self.splits, self.segment_places.repeat(times))

    def where(self, cells: Mask) -> str:
        """A phrase that names these cells in a message. It is empty if there is nothing to name."""
        if not self.splits.layout.keys.by:
            return ""
        labels = self.splits.layout.segments.labels  # each ends in the separator of a split's id
        return f" in {checks.listing(labels[place][:-1] for place in self.segment_places[cells])}"
