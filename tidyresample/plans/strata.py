"""The rule that reads a column as strata, and the cells where several columns cross."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np

from tidyresample.arrays.codes import (
    Codes,
    combinations,
    factorize,
    factorize_within,
    is_countable,
    stable_order,
    with_missing,
)
from tidyresample.arrays.rows import (
    Array,
    count_within,
    floor_share,
    inverse,
    lengths_of,
    offsets_of,
    places_within,
    runs_within,
    segment_of,
    sort_within,
    spread,
)

QUARTILES = 4


@dataclass(frozen=True, eq=False)
class Levels:
    """One column's strata: in each segment, classes or bins in order, then any missing or pooled.

    Each flag has an entry for each segment.
    """

    codes: Codes
    binned: Array
    missing: Array
    pooled: Array


def read_levels(
    values: Array,
    missing: Array | None,
    kind: Literal["class", "number", "time"],
    breaks: int | None,
    pool: Fraction,
    offsets: Array,
) -> Levels:
    """Read each segment as if it were the whole column. `values` sort as the column does."""
    present, bounds = values, offsets
    if missing is not None:
        present, bounds = values[~missing], offsets - offsets_of(count_within(missing, offsets))
    nowhere = np.zeros(len(offsets) - 1, dtype=bool)
    if kind == "class" or not len(present):
        codes, binned = factorize_within(factorize(present), bounds), nowhere
    else:
        codes, binned = _read_ordered(present, bounds, kind == "time", breaks)
    codes = with_missing(codes, missing, offsets)
    narrow = codes.of_row.astype(np.min_scalar_type(len(codes.sizes)), copy=False)
    has_missing = lengths_of(bounds) < lengths_of(offsets)
    levels = Levels(Codes(narrow, codes.sizes, codes.starts), binned, has_missing, nowhere)
    return _pooled(levels, pool) if pool else levels


def _read_ordered(
    values: Array, offsets: Array, is_time: bool, breaks: int | None
) -> tuple[Codes, Array]:
    """The codes, and which segments are binned. A run is a segment's rows of one value."""
    codes = factorize_within(factorize(values), offsets) if is_countable(values) else None
    if codes is None:
        ordered = values.copy()
        sort_within(ordered, offsets)
        runs = runs_within(ordered, offsets)
    else:
        runs = offsets_of(codes.sizes)
    starts = runs.searchsorted(offsets)
    counts = lengths_of(starts)
    binned = counts > (0 if is_time else breaks or np.inf)
    binned |= ~_are_labels(runs, starts, ordered if codes is None else None)
    if codes is not None and not binned.any():
        return codes, binned
    tops = _level_tops(runs, starts, binned, min(breaks or QUARTILES, len(values)))
    sizes, firsts = lengths_of(np.append(0, runs[tops + 1])), tops.searchsorted(starts)
    if codes is not None:
        level = tops.searchsorted(np.arange(len(codes.sizes)))
        return Codes(level[codes.of_row], sizes, firsts), binned
    highest, of_row = ordered[runs[tops]], np.empty(len(values), np.min_scalar_type(len(tops)))
    for (a, b), (c, d) in zip(pairwise(offsets.tolist()), pairwise(firsts.tolist()), strict=True):
        of_row[a:b] = highest[c:d].searchsorted(values[a:b])
    of_row += spread(firsts[:-1].astype(of_row.dtype), lengths_of(offsets))
    return Codes(of_row, sizes, firsts), binned


def _are_labels(runs: Array, starts: Array, values: Array | None) -> Array:
    """Whether each segment's numbers look like class labels. Pass no `values` if all are whole."""
    counts, offsets = lengths_of(starts), runs[starts]
    labels: Array = counts <= 5
    if (labels | (counts > 1000)).all():
        return labels
    repeated = (counts <= 20) & (lengths_of(offsets) >= 5 * counts)
    repeated |= (counts <= 1000) & (count_within(lengths_of(runs) < 5, starts) == 0)
    if values is not None and repeated.any():
        repeated &= count_within(np.isinf(values) | (values != np.floor(values)), offsets) == 0
    labels |= repeated
    return labels


def _level_tops(runs: Array, starts: Array, binned: Array, bins: int) -> Array:
    """The last run of each level. Bins are cut at ranks, so that nothing is rounded."""
    offsets = runs[starts]
    n = lengths_of(offsets)
    n_bins = np.minimum(bins, n)
    n_edges = (n_bins + 1) * binned
    segment, step = segment_of(n_edges), places_within(n_edges)
    ranks = offsets[segment] + step * (n[segment] - 1) // n_bins[segment]
    edges = runs.searchsorted(ranks, side="right") - 1
    is_top = (~binned).repeat(lengths_of(starts))
    is_top[edges[step > 0]] = True
    # A value that is tied across two edges is a level of its own.
    tied = edges[1:][(lengths_of(edges) == 0) & (edges > starts[segment])[1:]]
    is_top[tied - 1] = True
    return is_top.nonzero()[0]


def _pooled(levels: Levels, pool: Fraction) -> Levels:
    """Merge each segment's rare classes, if it has several, into a last level."""
    codes = levels.codes
    segment = segment_of(lengths_of(codes.starts))
    least = -floor_share(-lengths_of(codes.offsets), pool) * ~levels.binned
    rare = codes.sizes < least[segment]
    pooled = count_within(rare, codes.starts) > 1
    if not pooled.any():
        return levels
    rare &= pooled[segment]
    kept, added = offsets_of(~rare), offsets_of(pooled)
    starts = kept[codes.starts] + added
    renumbered = np.where(rare, starts[segment + 1] - 1, kept[:-1] + added[segment])
    sizes = np.bincount(renumbered, codes.sizes).astype(np.intp)
    merged = Codes(renumbered.astype(codes.of_row.dtype)[codes.of_row], sizes, starts)
    return Levels(merged, levels.binned, levels.missing & ~rare[codes.starts[1:] - 1], pooled)


@dataclass(frozen=True, eq=False)
class Cells:
    """Each segment's crossed strata, smallest first.

    A row's slot is its position when its segment is sorted by cell. `levels` has a row for each
    column, with each cell's level in it. Every segment has its own order of columns, from most
    levels to fewest, and only the first `n_columns` of them vary there.
    """

    offsets: Array
    first_cell: Array  # of each segment, then the total
    n_columns: Array
    sizes: Array
    levels: Array
    slot_of_row: Array | None  # None when every segment is one cell, and slots are rows

    @classmethod
    def crossing(cls, offsets: Array | int, columns: Sequence[Codes] = ()) -> "Cells":
        """A number in place of `offsets` stands for one segment of that many rows."""
        bounds = offsets if isinstance(offsets, np.ndarray) else np.array([0, offsets])
        lengths = lengths_of(bounds)
        varying = [column for column in columns if len(column.sizes) > len(lengths)]
        if not varying:
            zeros = np.zeros(len(lengths), dtype=np.intp)
            return cls(bounds, np.arange(len(bounds)), zeros, lengths, zeros[None], None)
        n_levels = np.array([lengths_of(column.starts) for column in varying])
        local = _most_levels_first([column.local() for column in varying], n_levels, lengths)
        joint = varying[0] if len(varying) == 1 else combinations(local, bounds)
        by_size = np.lexsort((joint.sizes, segment_of(lengths_of(joint.starts))))
        rank = inverse(by_size).astype(np.min_scalar_type(len(by_size)))
        order, sizes = stable_order(rank[joint.of_row], len(rank)), joint.sizes[by_size]
        examples = order[sizes.cumsum() - 1]
        levels = np.array([column[examples] for column in local], dtype=np.intp)
        slots = inverse(order)
        if len(lengths) > 1:
            slots -= bounds[:-1].repeat(lengths)
        return cls(bounds, joint.starts, (n_levels > 1).sum(axis=0), sizes, levels, slots)

    def segment(self, i: int) -> "Cells":
        if len(self.offsets) == 2:
            return self
        if self.slot_of_row is None or not self.n_columns[i]:
            return _one_cell(int(self.offsets[i + 1] - self.offsets[i]))
        rows, cells = self.offsets[i : i + 2], self.first_cell[i : i + 2]
        own, slots = slice(*cells), self.slot_of_row[slice(*rows)]
        n_columns, levels = self.n_columns[i : i + 1], self.levels[: self.n_columns[i], own]
        return Cells(rows - rows[0], cells - cells[0], n_columns, self.sizes[own], levels, slots)

    @cached_property
    def n(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def starts(self) -> Array:
        return offsets_of(self.sizes)[:-1]

    @cached_property
    def row_of_slot(self) -> Array:
        """For one segment whose slots are not its rows."""
        assert self.slot_of_row is not None
        return inverse(self.slot_of_row)

    def cell_of_slot(self) -> Array:
        return segment_of(self.sizes)

    def by_row(self, by_slot: Array) -> Array:
        """Put the values of one segment's slots in the order of its rows."""
        return by_slot if self.slot_of_row is None else by_slot.take(self.slot_of_row, axis=-1)


@lru_cache(maxsize=1024)
def _one_cell(n: int) -> Cells:
    """Thousands of small segments have few sizes between them."""
    return Cells.crossing(n)


def _most_levels_first(columns: list[Array], n_levels: Array, lengths: Array) -> list[Array]:
    """Reorder the columns within each segment. `n_levels` is a column-by-segment table."""
    order = np.argsort(-n_levels, axis=0, kind="stable")
    if (order == order[:, :1]).all():
        return [columns[place] for place in order[:, 0]]
    return list(np.take_along_axis(np.array(columns), order.repeat(lengths, axis=1), axis=0))
