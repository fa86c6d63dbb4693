"""How often each slot is drawn when every cell is resampled to its own size."""

from fractions import Fraction
from functools import cache
from itertools import accumulate
from math import factorial, isqrt

import numpy as np

from tidyresample.plans.arrays import Array, ranges
from tidyresample.plans.buffers import Buffers
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Stream

# Poisson counts touch memory in order, and so beat drawing positions. They are made one cell at a
# time, which pays for a large cell, or for a middling one that has few neighbours.
_LARGE_CELL = 2**15
_MIDDLING_CELL = 900
_FEW_CELLS = 16
# With a mean of 1 - 1/s, these s leave only 2 of the 256 bytes undecided.
_SHORTFALLS = (12, 25, 52)
_BUFFERS = Buffers()


def multinomial_counts(cells: Cells, stream: Stream, ks: range) -> Array:
    """A row of counts for each replicate. Replicate k does not depend on the others asked for."""
    least = min(max(cells.n // _FEW_CELLS, _MIDDLING_CELL), _LARGE_CELL)
    n_small = int(cells.sizes.searchsorted(least))
    pieces = [
        _by_poisson(int(cells.sizes[cell]), stream.child("cell", cell), ks)
        for cell in range(n_small, len(cells.sizes))
    ]
    if n_small:
        drawn = _draw_slots(cells.sizes[:n_small], cells.starts[:n_small], stream, ks)
        pieces.insert(0, tally(drawn).astype(np.uint8))
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)


def tally(drawn: Array) -> Array:
    """Turn each row of n draws from n slots into n counts. `drawn` is overwritten."""
    drawn += np.arange(0, drawn.size, drawn.shape[1])[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)


def _draw_slots(sizes: Array, starts: Array, stream: Stream, ks: range) -> Array:
    """Uniform draws within each cell, from half a word each (Lemire, 2019)."""
    n = int(sizes.sum())
    words = (n + 1) // 2
    halves = stream.open(skip=ks.start * words).pieces(2 * words * len(ks), 4)
    bounds = sizes.repeat(sizes) if len(sizes) > 1 else sizes
    scaled = _BUFFERS.cast("scaled", halves.reshape(len(ks), -1)[:, :n], np.int64)
    scaled *= bounds
    fractions = _BUFFERS.cast("fractions", scaled, np.uint32)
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


def _by_poisson(n: int, stream: Stream, ks: range) -> Array:
    """Poisson counts are multinomial given their total, so uniform draws can top them up to n.

    A replicate has a fixed stretch of the stream: a byte for each slot, then spare words for the
    slots that a byte leaves undecided and for the top-up. The mean is a little under 1, so that
    few replicates overshoot and start again.
    """
    shortfall = max(s for s in _SHORTFALLS if 2.5 * s <= isqrt(n))
    byte_edges, word_edges = _poisson_tables(1 - Fraction(1, shortfall))
    head, deciding, topping = -(-n // 8), n // 128 + isqrt(n), n // shortfall + 3 * isqrt(n)
    width = head + deciding + topping
    words = stream.open(skip=ks.start * width).words(len(ks) * width).astype("<u8", copy=False)
    draws = words.view(np.uint8).reshape(len(ks), -1)[:, :n]

    counts, passed = (
        (draws >= byte_edges[0]).view(np.uint8),
        _BUFFERS.empty("passed", draws.shape, bool),
    )
    for edge in byte_edges[1:-1]:
        counts += np.greater_equal(draws, edge, out=passed).view(np.uint8)
    undecided = np.greater_equal(draws, byte_edges[-1], out=passed).ravel().nonzero()[0]
    lines = np.arange(len(ks) + 1)
    used, spare = np.diff(undecided.searchsorted(lines * n)), lines[:-1] * width + head
    resolving = words[ranges(spare, used)]
    counts.ravel()[undecided] = word_edges.searchsorted(resolving, side="right")

    short = n - _totals(counts)
    failed = (short < 0) | (short > topping)
    short[failed] = 0
    slots = (words[ranges(spare + deciding, short)] % np.uint64(n)).view(np.int64)
    np.add.at(counts.ravel(), slots + (lines[:-1] * n).repeat(short), np.uint8(1))
    for line in failed.nonzero()[0]:
        counts[line] = _by_poisson(n, stream.child("again", ks[line]), range(1))
    return np.asarray(counts)


def _totals(counts: Array) -> Array:
    """Each row's sum. A count is below 24, so ten slices add up in bytes, which is fast."""
    tenth = counts.shape[1] // 10
    folded = counts[:, : 10 * tenth].reshape(len(counts), 10, tenth).sum(axis=1, dtype=np.uint8)
    totals: Array = folded.sum(axis=1, dtype=np.intp) + counts[:, 10 * tenth :].sum(
        axis=1, dtype=np.intp
    )
    return totals


@cache
def _poisson_tables(mean: Fraction) -> tuple[list[int], Array]:
    """Byte thresholds for the counts 0 to 4, and word thresholds for the chance that they miss."""
    weights = [mean**k / factorial(k) for k in range(24)]
    total = sum(weights)
    in_bytes = [256 * weight / total for weight in weights]
    edges = list(accumulate(int(width) for width in in_bytes[:5]))
    rest = accumulate(width % 1 / (256 - edges[-1]) for width in in_bytes[:-1])
    return edges, np.array([int(chance * 2**64) for chance in rest], dtype=np.uint64)
