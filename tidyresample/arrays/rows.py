"""Sets of rows, and arrays that hold many of them end to end.

Set or segment i runs from `offsets[i]` to `offsets[i + 1]`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Positions: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = slice | Positions  # a slice where taking the rows need copy nothing
Numbers: TypeAlias = range | Positions
Whole = TypeVar("Whole", int, Array)


def size(rows: Rows) -> int:
    return int(rows.stop - rows.start) if isinstance(rows, slice) else len(rows)


def positions(rows: Rows | range) -> Positions:
    if isinstance(rows, np.ndarray):
        return rows
    return np.arange(rows.start, rows.stop, rows.step, dtype=np.intp)


def take_rows(outer: Rows, inner: Rows) -> Rows:
    """`outer[inner]`, where either may be a slice."""
    if not isinstance(outer, slice):
        return outer[inner]
    return shifted(inner, outer.start)


def shifted(rows: Rows, by: int) -> Rows:
    """The rows that stand so many places later."""
    if isinstance(rows, slice):
        return slice(rows.start + by, rows.stop + by)
    return rows + by if by else rows


def compact(rows: Rows) -> Rows:
    """The rows as a slice if they are contiguous, and otherwise as they are."""
    if isinstance(rows, slice) or not len(rows):
        return rows
    first = int(rows[0])
    n = len(rows)
    # Two rows rule out most sets, without a pass over them all.
    if rows[-1] != first + n - 1 or rows[n // 2] != first + n // 2:
        return rows
    return slice(first, first + n) if (np.diff(rows) == 1).all() else rows


def complement(rows: Rows, n: int) -> Positions:
    """The positions below n that are not among `rows`."""
    is_left = np.ones(n, dtype=bool)
    is_left[rows] = False
    return is_left.nonzero()[0]


def inverse(permutation: Array) -> Positions:
    """The permutation that undoes this one."""
    inverted = np.empty(len(permutation), dtype=np.intp)
    inverted[permutation] = np.arange(len(permutation))
    return inverted


def ranges(starts: Array, lengths: Array) -> Positions:
    """`range(start, start + length)` for each pair, end to end."""
    if len(starts) == 1:
        return np.arange(starts[0], starts[0] + lengths[0], dtype=np.intp)
    # Each value is its own place in the result, plus a shift that is the same for its whole range.
    first_places = lengths.cumsum() - lengths
    rows: Positions = np.repeat(starts - first_places, lengths)
    rows += np.arange(len(rows))
    return rows


def joined(arrays: list[Array]) -> Array:
    """Concatenate any number of arrays, without copying a lone one."""
    if not arrays:
        return np.empty(0, np.intp)
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def unique(values: Array) -> Array:
    """The distinct values, sorted. `np.unique` hashes integers, which can be 100 times as slow."""
    ordered = np.sort(values, axis=None)
    is_new = ordered[1:] != ordered[:-1]
    return np.concatenate([ordered[:1], ordered[1:][is_new]])


def side_by_side(tables: list[Array]) -> Array:
    """Stack each segment's (split, place) table as (split, segment, place), padded with 0."""
    if len(tables) == 1:
        return tables[0][:, None]
    shape = len(tables[0]), len(tables), max(table.shape[1] for table in tables)
    stacked = np.zeros(shape, dtype=np.result_type(*tables))
    for segment, table in enumerate(tables):
        stacked[:, segment, : table.shape[1]] = table
    return stacked


def chunks(numbers: range, length: int) -> list[range]:
    """Cut a range into pieces of this length, or of 1 if it is 0. The last may be shorter."""
    length = max(length, 1)
    return [numbers[start : start + length] for start in range(0, len(numbers), length)]


def consecutive(numbers: Numbers) -> list[range]:
    """The numbers, in order, as stretches that rise by one."""
    if isinstance(numbers, range) and numbers.step == 1:
        return [numbers]
    numbers = positions(numbers)
    if not len(numbers):
        return []
    jumps = np.flatnonzero(numbers[1:] - numbers[:-1] != 1) + 1
    edges = [0, *jumps.tolist(), len(numbers)]
    return [range(numbers[start], numbers[stop - 1] + 1) for start, stop in pairwise(edges)]


def offsets_of(lengths: Array) -> Array:
    """Where each segment starts, then the total: [2, 3] gives [0, 2, 5]."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.intp)
    lengths.cumsum(out=offsets[1:])
    return offsets


def lengths_of(offsets: Array) -> Array:
    """`np.diff`, without its overhead: [0, 2, 5] gives [2, 3]."""
    lengths: Array = offsets[1:] - offsets[:-1]
    return lengths


def spread(by_segment: Array, lengths: Array) -> Array:
    """Each segment's value for each of its elements. A lone segment's is left to broadcast."""
    return by_segment if len(by_segment) == 1 else by_segment.repeat(lengths)


def segment_of(lengths: Array) -> Array:
    """Each element's segment: [2, 3] gives [0, 0, 1, 1, 1]."""
    return np.arange(len(lengths)).repeat(lengths)


def places_within(lengths: Array) -> Array:
    """Each element's position in its segment: [2, 3] gives [0, 1, 0, 1, 2]."""
    return ranges(np.zeros(len(lengths), dtype=np.intp), lengths)


def elements_of(offsets: Array, segments: Array) -> Rows:
    """The positions of these segments' elements, end to end."""
    are_neighbours = len(segments) == 1 or (segments[1:] - segments[:-1] == 1).all()
    if are_neighbours:
        return slice(offsets[segments[0]], offsets[segments[-1] + 1])
    return ranges(offsets[segments], offsets[segments + 1] - offsets[segments])


def count_within(mask: Array, offsets: Array) -> Array:
    """How many of each segment's elements are true."""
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


def ceil_div(numerator: Whole, denominator: Whole | int) -> Whole:
    """Divide whole numbers and round up, with no detour through floats."""
    return -(-numerator // denominator)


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
    """`searchsorted` of each value within its entry of `segments`, as a position in `ordered`."""
    if len(offsets) == 2:  # one segment
        return np.asarray(ordered.searchsorted(values, side))
    places = offsets[segments]
    stops = offsets[segments + 1]
    comes_before = np.less if side == "left" else np.less_equal
    # One binary search for all values. Each tries a jump ahead, then one half as long, and so on.
    n_jumps = int(lengths_of(offsets).max()).bit_length()
    for power in reversed(range(n_jumps)):
        ahead = np.minimum(places + 2**power, stops)
        places = np.where(comes_before(ordered[ahead - 1], values), ahead, places)
    return np.asarray(places)


@dataclass(frozen=True, eq=False)
class RowSets:
    """Sets of positions, end to end. Set i is `rows[offsets[i] : offsets[i + 1]]`."""

    rows: Positions
    offsets: Positions

    @classmethod
    def sized(cls, rows: Positions, sizes: Positions) -> "RowSets":
        """The sets that take so many of `rows` each, in order."""
        return cls(rows, offsets_of(sizes))

    @classmethod
    def of(cls, sets: Sequence[Rows]) -> "RowSets":
        sizes = np.array([size(rows) for rows in sets], dtype=np.intp)
        return cls.sized(joined([positions(rows) for rows in sets]), sizes)

    @classmethod
    def chained(cls, parts: Sequence["RowSets"]) -> "RowSets":
        """The sets of the first part, then those of the second, and so on."""
        rows = joined([part.rows for part in parts])
        sizes = joined([part.sizes for part in parts])
        return cls.sized(rows, sizes)

    @property
    def sizes(self) -> Positions:
        return lengths_of(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, i: int) -> Positions:
        return self.rows[self.offsets[i] : self.offsets[i + 1]]

    def __iter__(self) -> Iterator[Positions]:
        return (self.rows[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def shifted(self, by: int) -> "RowSets":
        """The sets with every position so many places later."""
        return RowSets(self.rows + by, self.offsets) if by else self

    def take(self, chosen: Positions) -> "RowSets":
        """The sets with these numbers, in that order."""
        sizes = self.offsets[chosen + 1] - self.offsets[chosen]
        return RowSets.sized(self.rows[ranges(self.offsets[chosen], sizes)], sizes)
