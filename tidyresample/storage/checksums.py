"""The checksums by which a saved table notices that it, or its data, has changed."""

from collections.abc import Hashable
from itertools import islice
from zlib import crc32

import numpy as np

from tidyresample.arrays.codes import factorize
from tidyresample.arrays.rows import Array, inverse
from tidyresample.core.segment_data import KeyColumns
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text

_COLUMNS_CHECKED = 12


def checksum(numbers: Array) -> int:
    return crc32(np.ascontiguousarray(numbers, dtype="<i8").data)


def listed_rows(rows: Array, n: int) -> Array:
    """The distinct `rows`, ascending, of a frame that has `n`."""
    listed = np.zeros(n, dtype=bool)
    listed[rows] = True
    return np.flatnonzero(listed)


def key_checks(source: FrameAdapter, keys: KeyColumns, rows: Array) -> dict[str, int]:
    """For each key column, a checksum of how it sorts or groups `rows`, in whatever dtype."""
    names = dict.fromkeys(keys.index + keys.label_end + keys.by + keys.group + keys.strata)
    return {str(name): _key_check(source, keys, name, rows) for name in names}


def _key_check(source: FrameAdapter, keys: KeyColumns, name: Hashable, rows: Array) -> int:
    """A checksum of which `rows` share a value of this column, and for times of their order."""
    column = source.column(name)[rows]
    codes = factorize(column.values, column.missing)
    examples = codes.examples()
    is_time = name in keys.index + keys.label_end
    # Text and numbers sort differently, so all but times are numbered as they first appear.
    ranks = np.arange(len(examples)) if is_time else inverse(examples.argsort())
    check = checksum(ranks[codes.of_row])

    # Segments are also known by their keys, and a stretch of time by its ends.
    if name in keys.by:
        landmarks = np.sort(examples)
    elif is_time:
        landmarks = examples[[0, -1]]
    else:
        return check
    texts = [key_text(value) for value in source.values(name, rows[landmarks])]
    return crc32(ascii(texts).encode(), check)


def column_checks(source: FrameAdapter, n: int) -> dict[str, list[int]]:
    """Two checksums of some columns' first `n` rows: without regard to their order, and with.

    If only the second one changes, then rows have moved. If both do, the column was edited.
    """
    sums = {}
    for name in islice(source.columns_at_hand, _COLUMNS_CHECKED):
        try:
            column = source.column(name)[:n]
        except TypeError:  # lists and the like
            continue
        values = column.values if column.missing is None else column.values * ~column.missing
        if values.min() == values.max():  # a constant cannot show that rows have moved
            continue
        if column.kind == "number":
            values = _single_precision_bits(values)
        sums[str(name)] = [_unordered_checksum(values), checksum(values)]
    return sums


def _single_precision_bits(numbers: Array) -> Array:
    """Integers that survive a trip through CSV, which may change a float's last digit."""
    with np.errstate(over="ignore"):
        singles = numbers.astype(np.float32) + 0  # the sum turns -0.0 into 0.0
        return np.asarray(np.nan_to_num(singles).view(np.int32))


def _unordered_checksum(numbers: Array) -> int:
    """The sum of a hash of each number."""
    # Multiplying by a large odd number, and folding the high bits down, scrambles each number.
    mixed = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return int((mixed ^ (mixed >> np.uint64(29))).sum())
