"""What every plan answers: how many splits, and which rows are in split k."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = slice | Array
Part: TypeAlias = Literal["analysis", "assessment"]

PARTS: tuple[Part, Part] = ("analysis", "assessment")


@dataclass(frozen=True, eq=False)
class RowSets:
    """Sets of positions, end to end. Set i is `rows[offsets[i] : offsets[i + 1]]`."""

    rows: Array
    offsets: Array

    @classmethod
    def sized(cls, rows: Array, sizes: Array) -> "RowSets":
        return cls(rows, offsets_of(sizes))

    @classmethod
    def of(cls, sets: Sequence[Rows]) -> "RowSets":
        rows = np.concatenate([np.empty(0, dtype=np.intp), *map(positions, sets)])
        return cls.sized(rows, np.array([size(each) for each in sets], dtype=np.intp))

    @property
    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, i: int) -> Array:
        return self.rows[self.offsets[i] : self.offsets[i + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self.rows[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def take(self, chosen: Array) -> "RowSets":
        sizes = self.offsets[chosen + 1] - self.offsets[chosen]
        return RowSets.sized(self.rows[ranges(self.offsets[chosen], sizes)], sizes)


class Plan(ABC):
    """The splits of one segment. Positions count from the segment's first row."""

    count: int
    repeats = 1

    @abstractmethod
    def rows(self, k: int, part: Part) -> Rows: ...

    def batch(self, ks: range, part: Part) -> list[Rows]:
        """The rows of consecutive splits. Override it where that is cheaper in bulk."""
        return [self.rows(k, part) for k in ks]

    def sizes(self, ks: range, part: Part) -> Array:
        """Row counts. Override it where they are known without the rows."""
        return np.array([size(self.rows(k, part)) for k in ks], dtype=np.intp)

    def number(self, k: int) -> int:
        """Split k's place in its stream, which differs from k only if splits were left out."""
        return k

    def ends(self, ks: Array) -> Array:
        """The first and last analysis position, then the same for assessment, of each split."""
        sides = (positions(self.rows(k, part)) for k in ks for part in PARTS)
        return np.array([(rows.min(), rows.max()) for rows in sides]).reshape(-1, 4).T


def size(rows: Rows) -> int:
    return int(rows.stop - rows.start) if isinstance(rows, slice) else len(rows)


def positions(rows: Rows) -> Array:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows


def within(outer: Rows, inner: Rows) -> Rows:
    """The members of `outer` at the places `inner`."""
    if not isinstance(outer, slice):
        return outer[inner]
    if isinstance(inner, slice):
        return slice(outer.start + inner.start, outer.start + inner.stop)
    return inner + outer.start if outer.start else inner


def compact(rows: Rows) -> Rows:
    """A slice if the rows are contiguous, so that taking them copies nothing."""
    if isinstance(rows, slice) or not len(rows):
        return rows
    first, n = int(rows[0]), len(rows)
    plausible = rows[-1] == first + n - 1 and rows[n // 2] == first + n // 2
    return slice(first, first + n) if plausible and (np.diff(rows) == 1).all() else rows


def offsets_of(sizes: Array) -> Array:
    """Where each of several runs starts, and then where the last one stops."""
    offsets = np.zeros(len(sizes) + 1, dtype=np.intp)
    sizes.cumsum(out=offsets[1:])
    return offsets


def complement(rows: Rows, n: int) -> Array:
    left = np.ones(n, dtype=bool)
    left[rows] = False
    return left.nonzero()[0]


def ranges(starts: Array, lengths: Array) -> Array:
    """`range(start, start + length)` for each pair, end to end."""
    if len(starts) == 1:
        return np.arange(starts[0], starts[0] + lengths[0])
    shifts = starts - (lengths.cumsum() - lengths)
    joined: Array = np.repeat(shifts, lengths) + np.arange(lengths.sum())
    return joined


def chunks(ks: range, length: int) -> list[range]:
    length = max(length, 1)
    return [ks[start : start + length] for start in range(0, len(ks), length)]
