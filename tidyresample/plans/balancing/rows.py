"""Giving each row a part, at random within its cell.

A part is a fold, or one side of a holdout, and a row's label is the number of its part. A cell is
the rows of a segment that share all their strata. A row's slot is its position when the segment is
sorted by cell. A quota is how many rows a cell gives to a part, and `bits` are random generators.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import isqrt

import numpy as np

from tidyresample.arrays.rows import (
    Array,
    count_within,
    elements_of,
    lengths_of,
    offsets_of,
    places_within,
    runs_within,
    segment_of,
    spread,
)
from tidyresample.plans.balancing.quotas import Quotas, allot
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Bits, Streams, bit_length, shuffle_each, value_mask

# From this size, and up to this many parts, a cell is labelled from bytes instead of by a sort.
_LARGE_CELL = 2**13
_MOST_BYTE_PARTS = 24
# Small batches stay in the cache, and free their generators before the garbage collector runs.
_BATCH_ROWS = 2**16
_ROWS_A_GENERATOR = 64


def label_rows(
    cells: Cells, part_sizes: Array, streams: Streams, segments: Array, draws: Array
) -> Array:
    """The part of each row of each (segment, draw) pair, end to end.

    `part_sizes` is (segment, part), for every segment of `cells`. A segment's parts may be of at
    most three different sizes.
    """
    if len(segments) == 1:
        return _label_batch(cells, part_sizes, streams, segments, draws)
    # Cut the pairs into batches of about equal work. A generator costs as much as some rows.
    work = cells.offsets[segments + 1] - cells.offsets[segments] + _ROWS_A_GENERATOR
    batch_of_pair = work.cumsum() // _BATCH_ROWS
    batch_offsets = runs_within(batch_of_pair, np.array([0, len(work)]))
    labels = [np.empty(0, dtype=np.min_scalar_type(part_sizes.shape[1] - 1))]
    for start, stop in pairwise(batch_offsets.tolist()):
        batch = slice(start, stop)
        labels.append(_label_batch(cells, part_sizes, streams, segments[batch], draws[batch]))
    return np.concatenate(labels)


def _label_batch(
    cells: Cells, part_sizes: Array, streams: Streams, segments: Array, draws: Array
) -> Array:
    """Label some pairs' rows: fix each cell's quotas, and shuffle them among its slots.

    Below this function, each pair counts as a segment of its own.
    """
    bits = streams.open(segments, draws)
    part_sizes = part_sizes[segments]
    n_parts = part_sizes.shape[1]
    lengths = part_sizes.sum(axis=1)
    n_cells = cells.first_cell[segments + 1] - cells.first_cell[segments]
    chosen_cells = elements_of(cells.first_cell, segments)
    sizes = cells.sizes[chosen_cells]
    levels = cells.levels[:, chosen_cells]
    quotas = allot(sizes, levels, n_cells, cells.n_columns[segments], part_sizes, bits)

    if n_parts > _MOST_BYTE_PARTS or sizes.max() < _LARGE_CELL:
        by_slot = _label_by_sorting(quotas, places_within(n_cells), n_cells, lengths, n_parts, bits)
    else:
        by_slot = _label_with_large_cells(quotas, sizes, n_cells, n_parts, bits)

    if cells.slot_of_row is None:
        return by_slot
    slots = cells.slot_of_row[elements_of(cells.offsets, segments)]
    if len(segments) > 1:
        slots = slots + offsets_of(lengths)[:-1].repeat(lengths)
    return by_slot.take(slots)


def _label_by_sorting(
    quotas: Quotas, place: Array, n_cells: Array, lengths: Array, n_parts: int, bits: Sequence[Bits]
) -> Array:
    """Each slot's part. Each quota's part is written once for each row, and shuffled in its cell.

    `place` is each cell's position in its segment. `n_cells` and `lengths` count the cells and the
    rows that each segment has in `quotas`.
    """
    dtype = np.min_scalar_type(n_parts - 1)
    parts = quotas.part.astype(dtype).repeat(quotas.rows)
    blocks = block_bits = None
    if n_cells.max() > 1:  # each cell is a block, and the shuffle stays within blocks
        blocks = place[quotas.cell].repeat(quotas.rows)
        block_bits = spread(bit_length(n_cells - 1), lengths)
    return shuffle_each(bits, lengths, parts, value_mask(n_parts), blocks, block_bits).astype(dtype)


def _label_with_large_cells(
    quotas: Quotas, sizes: Array, n_cells: Array, n_parts: int, bits: Sequence[Bits]
) -> Array:
    """Each slot's part. Small cells are labelled by sorting, and large ones from random bytes."""
    first_cell = offsets_of(n_cells)
    is_small = sizes < _LARGE_CELL
    small_rows_before = offsets_of(np.where(is_small, sizes, 0))  # for each cell
    small_labels = _label_by_sorting(
        quotas.take(is_small[quotas.cell]),
        place=places_within(n_cells),
        n_cells=count_within(is_small, first_cell),
        lengths=lengths_of(small_rows_before[first_cell]),
        n_parts=n_parts,
        bits=bits,
    )

    large_cells = np.flatnonzero(~is_small)
    large_quotas = quotas.take(~is_small[quotas.cell])
    counts = np.zeros((len(large_cells), n_parts), dtype=np.intp)
    place_among_large = large_cells.searchsorted(large_quotas.cell)
    np.add.at(counts, (place_among_large, large_quotas.part), large_quotas.rows)

    # Each large cell's labels go between those of the small cells before and after it.
    small_pieces = np.split(small_labels, small_rows_before[large_cells])
    pieces = [small_pieces[0]]
    for i, segment in enumerate(segment_of(n_cells)[large_cells]):
        pieces.append(_label_from_bytes(counts[i], bits[segment]))
        pieces.append(small_pieces[i + 1])
    return np.concatenate(pieces)


def _label_from_bytes(counts: Array, bits: Bits) -> Array:
    """A uniform shuffle of `counts[p]` copies of each label `p`.

    One random byte labels most rows, aiming three standard deviations short of each count. The few
    rows left over make up the difference. If a label overshoots even so, it all starts again. No
    step tells one row from another, so every order is equally likely.
    """
    n_rows = int(counts.sum())
    n_labels = len(counts)
    aims = [max(count - 3 * isqrt(count) - 1, 0) for count in counts.tolist()]
    byte_edges = list(accumulate(aim * 256 // n_rows for aim in aims))
    while True:
        # A row's label is the number of edges that its byte reaches.
        octets = bits.pieces(n_rows, 1)  # a random byte for each row
        labels = np.zeros(n_rows, dtype=np.uint8)
        n_reaching = [n_rows]
        for edge in byte_edges:
            reaches = octets >= edge
            labels += reaches.view(np.uint8)
            n_reaching.append(int(np.count_nonzero(reaches)))
        n_labelled = -np.diff(n_reaching)
        n_lacking = counts - n_labelled
        if n_lacking.min() >= 0:
            left_over = reaches.nonzero()[0]  # the rows that reach even the last edge
            labels[left_over] = bits.shuffled(segment_of(n_lacking), n_labels)
            return labels
