"""How often each slot is drawn when every cell is resampled to its own size.

Small cells draw their slots one by one. A large cell gets Poisson counts, which are then topped up.

A cell is one combination of the strata, and its slots are its rows, or its groups. A `Stream` is a
seeded source of words, which are random 64-bit integers.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import accumulate
from math import factorial, isqrt

import numpy as np

from tidyresample.arrays import buffers
from tidyresample.arrays.rows import Array, ceil_div, joined, offsets_of, ranges, spread
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Stream, modulo

# Poisson counts touch memory in order, and so beat drawing positions. They are made one cell at a
# time, which pays for a large cell, or for a middling one that has few neighbours.
_LARGE_CELL = 2**15
_MIDDLING_CELL = 900
_FEW_CELLS = 16
# With a mean of 1 - 1/s, these s leave only 2 of the 256 bytes undecided.
_SHORTFALLS = (12, 25, 52)
_COUNTS_FROM_A_BYTE = 5
_COUNT_BOUND = 24  # the chance of so high a Poisson count is far below 2**-64


def multinomial_counts(cells: Cells, streams: Sequence[Stream], split_numbers: range) -> Array:
    """A (replicate, slot) table of counts: the first stream's replicates, then the next one's.

    A replicate's counts do not depend on which others are asked for.
    """
    n_small = _count_small(cells)
    tables = []
    if n_small:
        drawn = draw_slots(cells.sizes[:n_small], streams, split_numbers)
        tables.append(tally(drawn, np.uint8))
    for cell in range(n_small, len(cells.sizes)):
        size = int(cells.sizes[cell])
        cell_streams = [stream.child("cell", cell) for stream in streams]
        tables.append(joined([_by_poisson(size, stream, split_numbers) for stream in cell_streams]))
    return tables[0] if len(tables) == 1 else np.concatenate(tables, axis=1)


def _count_small(cells: Cells) -> int:
    """How many of the cells, which are sorted by size, are drawn slot by slot."""
    least_for_poisson = min(max(cells.n // _FEW_CELLS, _MIDDLING_CELL), _LARGE_CELL)
    return int(cells.sizes.searchsorted(least_for_poisson))


def tally(drawn: Array, dtype: type = np.intp) -> Array:
    """Turn each row of n draws from n slots into n counts. `drawn` is overwritten."""
    drawn += np.arange(0, drawn.size, drawn.shape[1])[:, None]  # places in the flattened counts
    counts: Array = np.zeros(drawn.shape, dtype)
    np.add.at(counts.ravel(), drawn.ravel(), dtype(1))
    return counts


def draw_slots(sizes: Array, streams: Sequence[Stream], split_numbers: range) -> Array:
    """A (replicate, slot) table of uniform draws, each from its own slot's cell of these `sizes`.

    The method is Lemire's (2019). Half a random word is multiplied by the cell's size. The high 32
    bits of the product are the draw, and the low 32 say whether it must be rejected as biased.
    """
    n_slots = int(sizes.sum())
    n_splits = len(split_numbers)
    products = buffers.empty((len(streams) * n_splits, n_slots), np.int64)
    for stream, of_stream in zip(streams, products.reshape(len(streams), -1, n_slots), strict=True):
        words = stream.words_by_split(split_numbers, ceil_div(n_slots, 2))
        of_stream[...] = words.astype("<u8", copy=False).view("<u4")[:, :n_slots]
    products *= spread(sizes, sizes)
    low_bits = buffers.cast(products, np.uint32)
    drawn = np.right_shift(products, 32, out=products)
    if low_bits.min() < sizes[-1]:  # a rejected draw has low bits below the largest size
        _redraw_biased(drawn, low_bits, sizes, streams, split_numbers)
    # Count each draw from its cell's first slot.
    if len(sizes) > 1:
        drawn += offsets_of(sizes)[:-1].repeat(sizes)
    return drawn


def _redraw_biased(
    drawn: Array, low_bits: Array, sizes: Array, streams: Sequence[Stream], split_numbers: range
) -> None:
    """Replace the few draws in a million that Lemire's method rejects, each from a new stream."""
    size_of_slot = sizes.repeat(sizes)
    suspects = np.flatnonzero(low_bits < int(sizes[-1]))
    for replicate, slot in zip(*np.divmod(suspects, drawn.shape[1]), strict=True):
        size = int(size_of_slot[slot])
        if low_bits[replicate, slot] < 2**32 % size:
            stream, split = divmod(replicate, len(split_numbers))
            bits = streams[stream].child("redraw", split_numbers[split], slot).open()
            drawn[replicate, slot] = bits.one_below(size)


def _by_poisson(n: int, stream: Stream, split_numbers: range) -> Array:
    """A (replicate, slot) table of multinomial counts, for n draws from one cell of n slots.

    Poisson counts are multinomial given their total, so uniform draws can top them up to n. Their
    mean is a little under 1, so that few replicates overshoot and have to start again.
    """
    # The total falls short by n / shortfall on average, which is at least 2.5 standard deviations.
    shortfall = max(s for s in _SHORTFALLS if 2.5 * s <= isqrt(n))

    # Each replicate has a fixed stretch of the stream, in three sections.
    words_for_bytes = ceil_div(n, 8)
    words_to_decide = n // 128 + isqrt(n)
    words_to_top_up = n // shortfall + 3 * isqrt(n)
    width = words_for_bytes + words_to_decide + words_to_top_up
    words = stream.words_by_split(split_numbers, width).astype("<u8", copy=False)
    counts = _poisson_counts(words, n, shortfall)

    n_lacking = n - _totals(counts)
    failed = (n_lacking < 0) | (n_lacking > words_to_top_up)
    n_lacking[failed] = 0
    # Top up each replicate with as many uniform draws as it lacks.
    replicates = np.arange(len(split_numbers))
    first_top_up_words = replicates * width + words_for_bytes + words_to_decide
    slots = modulo(words.ravel()[ranges(first_top_up_words, n_lacking)], n)
    np.add.at(counts.ravel(), (replicates * n).repeat(n_lacking) + slots, np.uint8(1))

    for replicate in failed.nonzero()[0]:
        new_stream = stream.child("again", split_numbers[replicate])
        counts[replicate] = _by_poisson(n, new_stream, range(1))
    return counts


def _poisson_counts(words: Array, n: int, shortfall: int) -> Array:
    """Turn each row of random words into n Poisson counts of mean `1 - 1 / shortfall`.

    The row's first n bytes each give one count, by inversion: it is the number of edges that the
    byte reaches. A byte that reaches the last edge is undecided, and uses the next spare word.
    """
    byte_edges, word_edges = _poisson_tables(shortfall)
    octets = words.view(np.uint8)[:, :n]
    counts: Array = (octets >= byte_edges[0]).view(np.uint8)
    reached = buffers.empty(octets.shape, bool)
    for edge in byte_edges[1:-1]:
        counts += np.greater_equal(octets, edge, out=reached).view(np.uint8)

    undecided = np.greater_equal(octets, byte_edges[-1], out=reached).ravel().nonzero()[0]
    # Each replicate's spare words follow its n bytes, and go to its undecided bytes in turn.
    n_replicates, width = words.shape
    n_undecided = np.diff(undecided.searchsorted(np.arange(n_replicates + 1) * n))
    first_spare_words = np.arange(n_replicates) * width + ceil_div(n, 8)
    spare_words = words.ravel()[ranges(first_spare_words, n_undecided)]
    counts.ravel()[undecided] = (spare_words >= word_edges[:, None]).sum(axis=0, dtype=np.uint8)
    return counts


def _totals(counts: Array) -> Array:
    """Each row's sum. A count is below 24, so ten slices add up in bytes, which is fast."""
    tenth = counts.shape[1] // 10
    slices = counts[:, : 10 * tenth].reshape(len(counts), 10, tenth)
    rest = counts[:, 10 * tenth :]
    folded = slices.sum(axis=1, dtype=np.uint8)
    return np.asarray(folded.sum(axis=1, dtype=np.intp) + rest.sum(axis=1, dtype=np.intp))


@cache
def _poisson_tables(shortfall: int) -> tuple[list[int], Array]:
    """The edges that turn a random byte, and failing that a random word, into a Poisson count.

    Each count from 0 to 4 gets as many of the 256 bytes as its chance covers in full. What is left
    of every count's chance goes to the other bytes, and the words' edges share that out.
    """
    mean = 1 - Fraction(1, shortfall)
    weights = [mean**count / factorial(count) for count in range(_COUNT_BOUND)]
    total = sum(weights)
    chances_in_bytes = [256 * weight / total for weight in weights]
    byte_edges = list(accumulate(map(int, chances_in_bytes[:_COUNTS_FROM_A_BYTE])))
    n_undecided = 256 - byte_edges[-1]
    chances_if_undecided = [(chance % 1) / n_undecided for chance in chances_in_bytes[:-1]]
    word_edges = [int(chance * 2**64) for chance in accumulate(chances_if_undecided)]
    return byte_edges, np.array(word_edges, dtype=np.uint64)
