"""The jackknife: leave out one unit at a time, or one random block of units when they are many."""

import numpy as np

from tidyresample.plans.arrays import Array
from tidyresample.plans.draws import Draws
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Stream

MOST_BLOCKS = 2000
_BLOCKS_A_CELL = 10  # fewer say little about skewness


class Jackknife(Draws):
    """Split k drops block k. A last block holds the rows that are never dropped.

    Blocks lie within a cell and are of one size there. When small cells are too many, a sample
    of them is used. `weight` scales each block up to the units that it stands for.
    """

    def __init__(self, cells: Cells, slot_of_row: Array | None, stream: Stream) -> None:
        bits, sizes = stream.child("jackknife").open(), cells.sizes
        usual = -(-cells.n // MOST_BLOCKS)
        length = np.clip(sizes // _BLOCKS_A_CELL, 1, usual)
        # A cell's chance of being used keeps the expected blocks to its share of the most.
        odds = np.minimum(length / usual, 1)
        used = bits.below(usual, len(sizes)) < length
        blocks = np.where(used & (sizes > 1), sizes // length, 0)

        self.count = int(blocks.sum())
        self.n_units = self.count + 1
        self.cell = np.arange(len(sizes)).repeat(blocks)
        self.weight = (sizes / (odds * length * np.maximum(blocks, 1)))[self.cell]

        cell = cells.cell_of_slot()
        place = np.arange(cells.n) - cells.starts[cell]
        if usual > 1:
            place = bits.shuffled(place, sizes[-1], cell)
        block = place // length[cell]
        first = (blocks.cumsum() - blocks)[cell]
        by_slot = np.where(block < blocks[cell], first + block, self.count)
        self.unit_of_row = by_slot if slot_of_row is None else by_slot[slot_of_row]

    def counts(self, ks: range) -> Array:
        kept: Array = np.arange(ks.start, ks.stop)[:, None] != np.arange(self.n_units)
        return kept.view(np.uint8)
