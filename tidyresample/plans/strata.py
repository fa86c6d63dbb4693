"""The rule that reads a column as strata, and the cells where several columns cross."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import ceil

import numpy as np

from tidyresample.plans.base import Array
from tidyresample.plans.codes import Codes, cross, factorize, is_countable, with_missing

QUARTILES = 4


@dataclass(frozen=True, eq=False)
class Levels:
    """One column's strata: its classes or bins in sorted order, then any missing or pooled."""

    codes: Codes
    binned: bool
    missing: bool = False
    pooled: bool = False


def read_levels(
    values: Array, missing: Array | None, kind: str, breaks: int | None, pool: Fraction
) -> Levels:
    """`kind` is "class", "number" or "time". `values` sort as the column does."""
    present = values if missing is None else values[~missing]
    if kind == "class" or not len(present):
        codes, binned = factorize(present), False
    else:
        codes, binned = _read_ordered(present, kind, breaks)
    of_row, sizes = with_missing(codes, missing)
    narrow = Codes(of_row.astype(np.min_scalar_type(len(sizes))), sizes)
    levels = Levels(narrow, binned, missing=len(present) < len(values))
    return _pooled(levels, pool) if pool and not binned else levels


def _read_ordered(values: Array, kind: str, breaks: int | None) -> tuple[Codes, bool]:
    codes = factorize(values) if is_countable(values) else None
    if codes is None:
        distinct, sizes = np.unique(values, return_counts=True)
    else:
        distinct, sizes = np.arange(len(codes.sizes)), codes.sizes
    binned = kind == "time" or len(sizes) > (breaks or np.inf) or not _are_labels(distinct, sizes)
    tops = _bin_tops(sizes, breaks or QUARTILES) if binned else np.arange(len(sizes))
    level_sizes = np.diff(sizes.cumsum()[tops], prepend=0)
    if codes is None:
        return Codes(np.searchsorted(distinct[tops], values), level_sizes), binned
    if binned:
        codes = Codes(np.searchsorted(tops, distinct)[codes.of_row], level_sizes)
    return codes, binned


def _are_labels(distinct: Array, sizes: Array) -> bool:
    if len(sizes) <= 5:
        return True
    few = len(sizes) <= 20 and sizes.sum() >= 5 * len(sizes)
    common = len(sizes) <= 1000 and sizes.min() >= 5
    return bool(
        (few or common) and (np.isfinite(distinct) & (distinct == np.floor(distinct))).all()
    )


def _bin_tops(sizes: Array, bins: int) -> Array:
    """The last distinct value of each bin. Ranks, not interpolation, so nothing is rounded."""
    ends = sizes.cumsum()
    bins = min(bins, int(ends[-1]))
    edges = np.searchsorted(ends, np.arange(bins + 1) * (ends[-1] - 1) // bins, side="right")
    tied = edges[1:][edges[1:] == edges[:-1]]
    return np.union1d(edges[1:], tied[tied > 0] - 1)


def _pooled(levels: Levels, pool: Fraction) -> Levels:
    of_row, sizes = levels.codes
    rare = sizes < ceil(pool * len(of_row))
    if rare.sum() < 2:
        return levels
    renumbered = np.where(rare, (~rare).sum(), (~rare).cumsum() - 1).astype(of_row.dtype)
    codes = Codes(renumbered[of_row], np.append(sizes[~rare], sizes[rare].sum()))
    return Levels(codes, binned=False, missing=levels.missing and not rare[-1], pooled=True)


@dataclass(frozen=True, eq=False)
class Cells:
    """Crossed strata, smallest first. Laid end to end they give each row a slot."""

    n: int
    sizes: Array
    levels: Array  # a row for each column, with each cell's level in it
    slot_of_row: Array | None  # None when there is one cell, and slots are rows

    @classmethod
    def crossing(cls, n: int, columns: Sequence[Codes] = ()) -> "Cells":
        varying = [column for column in columns if len(column.sizes) > 1]
        if not varying:
            return cls(n, np.array([n]), np.zeros((1, 1), dtype=np.intp), None)
        varying.sort(key=lambda column: -len(column.sizes))
        joint = cross(varying)
        by_size = np.argsort(joint.sizes, kind="stable")
        rank = inverse(by_size).astype(np.min_scalar_type(len(by_size)))
        order = Codes(rank[joint.of_row], joint.sizes[by_size]).order()
        sizes = joint.sizes[by_size]
        examples = order[sizes.cumsum() - 1]
        levels = np.array([column.of_row[examples] for column in varying], dtype=np.intp)
        return cls(n, sizes, levels, inverse(order))

    @cached_property
    def starts(self) -> Array:
        starts: Array = self.sizes.cumsum() - self.sizes
        return starts

    def cell_of_slot(self) -> Array:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def by_row(self, by_slot: Array) -> Array:
        return by_slot if self.slot_of_row is None else by_slot.take(self.slot_of_row, axis=-1)


def inverse(permutation: Array) -> Array:
    inverted = np.empty(len(permutation), dtype=np.intp)
    inverted[permutation] = np.arange(len(permutation))
    return inverted
