"""How often each slot is drawn when every cell is resampled to its own size."""

from fractions import Fraction
from itertools import accumulate
from math import factorial

import numpy as np

from tidyresample.plans.base import Array
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Bits, Stream

# From this size Poisson counts, which touch memory in order, beat drawing positions.
_LARGE_CELL = 2**14


def _poisson_tables(mean: Fraction) -> tuple[list[int], Array]:
    """Byte thresholds for the counts 0 to 4, and word thresholds for the chance that they miss."""
    weights = [mean**k / factorial(k) for k in range(24)]
    in_bytes = [256 * weight / sum(weights) for weight in weights]
    edges = list(accumulate(int(width) for width in in_bytes[:5]))
    rest = accumulate(width % 1 / (256 - edges[-1]) for width in in_bytes[:-1])
    return edges, np.array([int(chance * 2**64) for chance in rest], dtype=np.uint64)


_BYTE_EDGES, _WORD_EDGES = _poisson_tables(Fraction(63, 64))


def multinomial_counts(cells: Cells, stream: Stream, ks: range) -> Array:
    """A row of counts for each replicate. Replicate k does not depend on the others asked for."""
    n_small = int(cells.sizes.searchsorted(_LARGE_CELL))
    counts = np.empty((len(ks), cells.n), dtype=np.uint8)
    if n_small:
        drawn = _draw_slots(cells.sizes[:n_small], cells.starts[:n_small], stream, ks)
        width = drawn.shape[1]
        drawn += np.arange(0, drawn.size, width)[:, None]
        counts[:, :width] = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    large = list(zip(cells.starts[n_small:].tolist(), cells.sizes[n_small:].tolist(), strict=True))
    for line, k in enumerate(ks if large else ()):
        bits = stream.child("large", k).open()
        for start, size in large:
            _fill_by_poisson(counts[line, start : start + size], bits)
    return counts


def _draw_slots(sizes: Array, starts: Array, stream: Stream, ks: range) -> Array:
    """Uniform draws within each cell, from half a word each (Lemire, 2019)."""
    n = int(sizes.sum())
    words = (n + 1) // 2
    halves = stream.open(skip=ks.start * words).pieces(2 * words * len(ks), 4)
    bounds = sizes.repeat(sizes) if len(sizes) > 1 else sizes
    scaled = halves.reshape(len(ks), -1)[:, :n] * bounds
    fractions = scaled.astype(np.uint32)
    scaled >>= 32
    if fractions.min() < sizes[-1]:  # a few in a million would favour some slots: redraw those
        bounds = np.broadcast_to(bounds, n)
        for line, slot in zip(
            *np.divmod(np.flatnonzero(fractions < int(sizes[-1])), n), strict=True
        ):
            if fractions[line, slot] < 2**32 % int(bounds[slot]):
                bits = stream.child("redraw", ks[line], slot).open()
                scaled[line, slot] = bits.one_below(bounds[slot])
    if len(sizes) > 1:
        scaled += starts.repeat(sizes)
    drawn: Array = scaled
    return drawn


def _fill_by_poisson(counts: Array, bits: Bits) -> None:
    """Poisson counts are multinomial given their total, so uniform draws can top them up to n."""
    n, total = len(counts), len(counts) + 1
    while total > n:
        draws = bits.pieces(n, 1)
        passed = np.greater_equal(draws, _BYTE_EDGES[0], out=counts.view(bool))
        total = int(np.count_nonzero(passed))
        for edge in _BYTE_EDGES[1:-1]:
            passed = draws >= edge
            counts += passed.view(np.uint8)
            total += int(np.count_nonzero(passed))
        undecided = (draws >= _BYTE_EDGES[-1]).nonzero()[0]
        decided = _WORD_EDGES.searchsorted(bits.words(len(undecided)), side="right")
        counts[undecided] = decided
        total += int(decided.sum()) - (len(_BYTE_EDGES) - 1) * len(undecided)
    np.add.at(counts, bits.below(n, n - total), np.uint8(1))
