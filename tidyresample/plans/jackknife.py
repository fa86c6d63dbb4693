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

    fixed_size = False

    def __init__(self, cells: Cells, slot_of_row: Array | None, stream: Stream) -> None:
        self.cell, self.weight, by_slot = (
            _single_units(cells) if cells.n <= MOST_BLOCKS else _blocks(cells, stream)
        )
        self.count = len(self.cell)
        self.n_units = self.count + 1
        self.unit_of_row = by_slot if slot_of_row is None else by_slot[slot_of_row]

    def counts(self, ks: range) -> Array:
        kept: Array = np.arange(ks.start, ks.stop)[:, None] != np.arange(self.n_units)
        return kept.view(np.uint8)


def _single_units(cells: Cells) -> tuple[Array, Array, Array]:
    """Each block's cell and weight, and each slot's block. Cells of one unit come first."""
    alone = int(cells.sizes.searchsorted(2))
    by_slot = np.arange(-alone, cells.n - alone)
    by_slot[:alone] = cells.n - alone
    return cells.cell_of_slot()[alone:], np.ones(cells.n - alone), by_slot


def _blocks(cells: Cells, stream: Stream) -> tuple[Array, Array, Array]:
    bits, sizes = stream.child("jackknife").open(), cells.sizes
    usual = -(-cells.n // MOST_BLOCKS)
    length = np.clip(sizes // _BLOCKS_A_CELL, 1, usual)
    # A cell's chance of being used keeps the expected blocks to its share of the most.
    odds = np.minimum(length / usual, 1)
    used = bits.below(usual, len(sizes)) < length
    blocks = np.where(used & (sizes > 1), sizes // length, 0)
    weight = sizes / (odds * length * np.maximum(blocks, 1))

    cell = cells.cell_of_slot()
    place = bits.shuffled(np.arange(cells.n) - cells.starts[cell], sizes[-1], cell)
    block, first = place // length[cell], (blocks.cumsum() - blocks)[cell]
    by_slot = np.where(block < blocks[cell], first + block, blocks.sum())
    return np.arange(len(sizes)).repeat(blocks), weight.repeat(blocks), by_slot
