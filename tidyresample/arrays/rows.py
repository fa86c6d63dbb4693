"""Sets of rows, and arrays that hold many of them end to end.

Set or segment i runs from `offsets[i]` to `offsets[i + 1]`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Positions: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = slice | Positions  # a slice where taking the rows need copy nothing
Numbers: TypeAlias = range | Positions


def size(rows: Rows) -> int:
    return int(rows.stop - rows.start) if isinstance(rows, slice) else len(rows)


def positions(rows: Rows | range) -> Positions:
    if isinstance(rows, np.ndarray):
        return rows
    return np.arange(rows.start, rows.stop, rows.step, dtype=np.intp)


def within(outer: Rows, inner: Rows) -> Rows:
    """The members of `outer` at the places `inner`."""
    if not isinstance(outer, slice):
        return outer[inner]
    if isinstance(inner, slice):
        return slice(outer.start + inner.start, outer.start + inner.stop)
    return inner + outer.start if outer.start else inner


def compact(rows: Rows) -> Rows:
    """A slice if the rows are contiguous."""
    if isinstance(rows, slice) or not len(rows):
        return rows
    first, n = int(rows[0]), len(rows)
    plausible = rows[-1] == first + n - 1 and rows[n // 2] == first + n // 2
    return slice(first, first + n) if plausible and (np.diff(rows) == 1).all() else rows


def complement(rows: Rows, n: int) -> Positions:
    left = np.ones(n, dtype=bool)
    left[rows] = False
    return left.nonzero()[0]


def inverse(permutation: Array) -> Positions:
    """The permutation that undoes this one."""
    inverted = np.empty(len(permutation), dtype=np.intp)
    inverted[permutation] = np.arange(len(permutation))
    return inverted


def ranges(starts: Array, lengths: Array) -> Positions:
    """`range(start, start + length)` for each pair, end to end."""
    if len(starts) == 1:
        return np.arange(starts[0], starts[0] + lengths[0], dtype=np.intp)
    rows: Positions = np.repeat(starts - (lengths.cumsum() - lengths), lengths)
    rows += np.arange(len(rows))
    return rows


def joined(arrays: list[Array]) -> Array:
    """End to end, without copying a lone array."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays or [np.empty(0, np.intp)])


def unique(values: Array) -> Array:
    """`np.unique` hashes integers, which takes up to 100 times as long as this sort."""
    ordered = np.sort(values, axis=None)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def side_by_side(tables: list[Array]) -> Array:
    """From a (split, place) table for each segment to (split, segment, place), padded with 0."""
    if len(tables) == 1:
        return tables[0][:, None]
    shape = len(tables[0]), len(tables), max(table.shape[1] for table in tables)
    stacked = np.zeros(shape, dtype=np.result_type(*tables))
    for segment, table in enumerate(tables):
        stacked[:, segment, : table.shape[1]] = table
    return stacked


def chunks(ks: range, length: int) -> list[range]:
    length = max(length, 1)
    return [ks[start : start + length] for start in range(0, len(ks), length)]


def consecutive(numbers: Numbers) -> list[range]:
    """The numbers, in order, as stretches that rise by one."""
    if isinstance(numbers, range) and numbers.step == 1:
        return [numbers]
    numbers = positions(numbers)
    if not len(numbers):
        return []
    breaks = np.flatnonzero(numbers[1:] - numbers[:-1] != 1).tolist()
    edges = zip([0, *(i + 1 for i in breaks)], [*breaks, -1], strict=True)
    return [range(numbers[first], numbers[last] + 1) for first, last in edges]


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


@dataclass(frozen=True, eq=False)
class RowSets:
    """Sets of positions, end to end. Set i is `rows[offsets[i] : offsets[i + 1]]`."""

    rows: Positions
    offsets: Positions

    @classmethod
    def sized(cls, rows: Positions, sizes: Positions) -> "RowSets":
        return cls(rows, offsets_of(sizes))

    @classmethod
    def of(cls, sets: Sequence[Rows]) -> "RowSets":
        sizes = np.array([size(rows) for rows in sets], dtype=np.intp)
        return cls.sized(joined([positions(rows) for rows in sets]), sizes)

    @classmethod
    def chained(cls, parts: Sequence["RowSets"]) -> "RowSets":
        return cls.sized(joined([p.rows for p in parts]), joined([p.sizes for p in parts]))

    @property
    def sizes(self) -> Positions:
        return lengths_of(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, i: int) -> Positions:
        return self.rows[self.offsets[i] : self.offsets[i + 1]]

    def __iter__(self) -> Iterator[Positions]:
        return (self.rows[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def take(self, chosen: Positions) -> "RowSets":
        sizes = self.offsets[chosen + 1] - self.offsets[chosen]
        return RowSets.sized(self.rows[ranges(self.offsets[chosen], sizes)], sizes)
