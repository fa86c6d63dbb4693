"""Arrays that hold segments end to end. Segment i runs from `offsets[i]` to `offsets[i + 1]`."""

from fractions import Fraction
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from tidyresample.plans.arrays import Array, Positions, Rows, ranges


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, dtype=np.intp)
    lengths.cumsum(out=offsets[1:])
    return offsets


def lengths_of(offsets: Array) -> Array:
    lengths: Array = offsets[1:] - offsets[:-1]
    return lengths


def spread(by_segment: Array, lengths: Array) -> Array:
    """Each segment's value for each of its elements. A lone segment's is left to broadcast."""
    return by_segment if len(by_segment) == 1 else by_segment.repeat(lengths)


def segment_of(lengths: Array) -> Array:
    return np.arange(len(lengths)).repeat(lengths)


def places_within(lengths: Array) -> Array:
    """Each element's position, counted from the start of its segment."""
    return ranges(np.zeros(len(lengths), dtype=np.intp), lengths)


def elements_of(offsets: Array, segments: Array) -> Rows:
    """The positions of these segments' elements, end to end."""
    if len(segments) == 1 or (lengths_of(segments) == 1).all():
        return slice(offsets[segments[0]], offsets[segments[-1] + 1])
    return ranges(offsets[segments], offsets[segments + 1] - offsets[segments])


def count_within(mask: Array, offsets: Array) -> Array:
    return lengths_of(mask.nonzero()[0].searchsorted(offsets))


def sort_within(values: Array, offsets: Array) -> None:
    """Sort each segment in place, which is faster than one sort by segment and value."""
    for start, stop in pairwise(offsets.tolist()):
        values[start:stop].sort()


def runs_within(ordered: Array, offsets: Array) -> Array:
    """The offsets of the runs of equal values. No run crosses into the next segment."""
    is_edge = np.empty(len(ordered) + 1, dtype=bool)
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    is_edge[offsets] = True
    return is_edge.nonzero()[0]


def floor_share(lengths: Array | int, share: Fraction) -> Array:
    """`floor(length * share)`, in Python's integers because the product can pass 64 bits."""
    exact = np.asarray(lengths).astype(object) * share.numerator // share.denominator
    return np.asarray(exact, dtype=np.intp)


def segment_at(offsets: Array, places: Any) -> Positions:
    """The segment that holds each of these positions."""
    return np.asarray(offsets.searchsorted(places, side="right") - 1)


def search_within(
    ordered: Array, offsets: Array, segments: Array, values: Array, side: Literal["left", "right"]
) -> Positions:
    """`searchsorted` of each value within its own segment, by one binary search for them all."""
    if len(offsets) == 2:
        return np.asarray(ordered.searchsorted(values, side))
    found, stops = offsets[segments], offsets[segments + 1]
    comes_before = np.less if side == "left" else np.less_equal
    for power in reversed(range(int(lengths_of(offsets).max()).bit_length())):
        tried = np.minimum(found + (1 << power), stops)
        found = np.where(comes_before(ordered[tried - 1], values), tried, found)
    return np.asarray(found)
