"""What every plan answers: how many splits, and which rows are in split k."""

from abc import ABC, abstractmethod
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = slice | Array
Part: TypeAlias = Literal["analysis", "assessment"]

PARTS: tuple[Part, Part] = ("analysis", "assessment")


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
