"""Numbering the distinct values of a column, in sorted order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tidyresample.plans.base import Array


class Codes(NamedTuple):
    """Each row's code, from 0 with none unused, and the number of rows with each code."""

    of_row: Array
    sizes: Array

    def examples(self) -> Array:
        """One row for each code."""
        rows = np.empty(len(self.sizes), dtype=np.intp)
        rows[self.of_row] = np.arange(len(self.of_row))
        return rows

    def order(self) -> Array:
        """The rows sorted by code, ascending within each."""
        return stable_order(self.of_row, len(self.sizes))

    def members(self) -> list[Array]:
        """The rows of each code, ascending."""
        return np.split(self.order(), self.sizes.cumsum()[:-1])


def stable_order(codes: Array, bound: int) -> Array:
    if bound <= 2**16:  # NumPy sorts 8-bit and 16-bit integers by radix
        return np.argsort(codes.astype(np.min_scalar_type(bound - 1)), kind="stable")
    width = len(codes).bit_length()
    packed: Array = codes.astype(np.int64) << width | np.arange(len(codes))
    packed.sort()
    packed &= (1 << width) - 1
    return packed


def factorize(values: Array, missing: Array | None = None) -> Codes:
    """Missing rows share the last code."""
    present = values if missing is None else values[~missing]
    offsets = _small_offsets(present)
    if offsets is None:
        _, of_row, sizes = np.unique(present, return_inverse=True, return_counts=True)
        return with_missing(Codes(of_row, sizes), missing)
    sizes = np.bincount(offsets)
    if not sizes.all():
        offsets, sizes = ((sizes > 0).cumsum() - 1)[offsets], sizes[sizes > 0]
    return with_missing(Codes(offsets, sizes), missing)


def with_missing(present: Codes, missing: Array | None) -> Codes:
    """Extend the codes of the rows that have a value to all rows."""
    if missing is None or not missing.any():
        return present
    of_row = np.full(len(missing), len(present.sizes))
    of_row[~missing] = present.of_row
    return Codes(of_row, np.append(present.sizes, np.count_nonzero(missing)))


def cross(columns: Sequence[Codes]) -> Codes:
    """One code for each combination that occurs, sorted by the first column, then the next."""
    if len(columns) == 1:
        return columns[0]
    joint, bound = np.zeros(len(columns[0].of_row), dtype=np.int64), 1
    for column in columns:
        if bound * len(column.sizes) >= 2**62:
            joint, sizes = factorize(joint)
            bound = len(sizes)
        joint = joint * len(column.sizes) + column.of_row
        bound *= len(column.sizes)
    return factorize(joint)


def sum_by(codes: Array, table: Array) -> Array:
    """Add up the lines of `table` that share a code, exactly."""
    sums = np.zeros((table.shape[1], codes.max() + 1), dtype=table.dtype)
    for total, column in zip(sums, table.T, strict=True):
        np.add.at(total, codes, column)
    return sums.T


def is_countable(values: Array) -> bool:
    """Whether the values are whole and close enough together to count instead of sorting."""
    if not len(values) or (
        values.dtype.kind == "f" and (values[:64] != np.floor(values[:64])).any()
    ):
        return False
    close = values.max().item() - values.min().item() <= 4 * len(values) + 256
    return bool(close and (values.dtype.kind != "f" or (values == np.floor(values)).all()))


def _small_offsets(values: Array) -> Array | None:
    if not is_countable(values):
        return None
    low = values.min()
    return (values - low if low else values).astype(np.intp, copy=False)
