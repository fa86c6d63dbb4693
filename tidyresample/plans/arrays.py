"""The kinds of array that plans work with, and the two ways of holding a set of rows."""

from typing import Any, TypeAlias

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
