"""The rule that reads a column as strata, and the cells where several columns cross.

A level is one stratum of one column. Each segment, which is the rows from `offsets[i]` to
`offsets[i + 1]`, has levels of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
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
    Mask,
    count_within,
    floor_share,
    inverse,
    lengths_of,
    offsets_of,
    places_within,
    runs_within,
    segment_at,
    segment_of,
    sort_within,
    spread,
)

QUARTILES = 4

# The limits by which `_are_labels` tells class labels from amounts.
_FEW_VALUES = 5
_SOME_VALUES = 20
_MANY_VALUES = 1000
_ROWS_A_CLASS = 5


@dataclass(frozen=True, eq=False)
class Levels:
    """One column's strata: in each segment, classes or bins in order, then any missing or pooled.

    Each flag has an entry for each segment.
    """

    codes: Codes
    binned: Array  # the levels are bins of numbers or times, and not classes
    missing: Array  # the missing values have a level of their own
    pooled: Array  # the last level holds several rare classes


def read_levels(
    values: Array,
    missing: Array | None,
    kind: Literal["class", "number", "time"],
    breaks: int | None,
    pool: Fraction,
    offsets: Array,
) -> Levels:
    """Read each segment as if it were the whole column. `values` sort as the column does."""
    present, present_offsets = values, offsets
    if missing is not None:
        present = values[~missing]
        present_offsets = offsets - offsets_of(count_within(missing, offsets))
    in_no_segment = np.zeros(len(offsets) - 1, dtype=bool)
    if kind == "class" or not len(present):
        codes = factorize_within(factorize(present), present_offsets)
        binned = in_no_segment
    else:
        codes, binned = _read_ordered(present, present_offsets, kind == "time", breaks)
    codes = with_missing(codes, missing, offsets)
    narrow = codes.of_row.astype(np.min_scalar_type(len(codes.sizes)), copy=False)
    has_missing = lengths_of(present_offsets) < lengths_of(offsets)
    levels = Levels(Codes(narrow, codes.sizes, codes.starts), binned, has_missing, in_no_segment)
    return _merge_rare_classes(levels, pool) if pool else levels


def _read_ordered(
    values: Array, offsets: Array, is_time: bool, breaks: int | None
) -> tuple[Codes, Mask]:
    """The levels of numbers or times, and which segments are cut into bins.

    Think of each segment as sorted. A run is then its rows of one value, and a level is one run or
    several neighbours. `runs` holds the runs' offsets, and `first_run` each segment's first run.
    """
    if is_countable(values):  # whole numbers in a narrow range need no sort
        run_codes = factorize_within(factorize(values), offsets)
        ordered = None
        runs = run_codes.bounds()
    else:
        ordered = values.copy()
        sort_within(ordered, offsets)
        runs = runs_within(ordered, offsets)
    first_run = runs.searchsorted(offsets)

    # Times are always binned. Numbers are if they pass `breaks`, or do not look like labels.
    most_classes = 0 if is_time else (breaks or np.inf)
    binned = (lengths_of(first_run) > most_classes) | ~_are_labels(runs, first_run, ordered)
    if ordered is None and not binned.any():
        return run_codes, binned

    n_bins = min(breaks or QUARTILES, len(values))
    top_runs = _top_runs(runs, first_run, binned, n_bins)
    sizes = np.diff(runs[top_runs + 1], prepend=0)
    first_level = top_runs.searchsorted(first_run)
    if ordered is None:
        level_of_run = top_runs.searchsorted(np.arange(len(run_codes.sizes)))
        of_row = level_of_run[run_codes.of_row]
    else:
        of_row = _level_of_value(values, offsets, ordered[runs[top_runs]], first_level)
    return Codes(of_row, sizes, first_level), binned


def _level_of_value(values: Array, offsets: Array, highest: Array, first_level: Array) -> Array:
    """Each value's level: the first of its segment whose `highest` value is at least as high."""
    of_row = np.empty(len(values), np.min_scalar_type(len(highest)))
    row_bounds = offsets.tolist()
    level_bounds = first_level.tolist()
    for i in range(len(offsets) - 1):
        rows = slice(row_bounds[i], row_bounds[i + 1])
        levels = slice(level_bounds[i], level_bounds[i + 1])
        of_row[rows] = highest[levels].searchsorted(values[rows])
    of_row += spread(first_level[:-1].astype(of_row.dtype), lengths_of(offsets))
    return of_row


def _are_labels(runs: Array, first_run: Array, ordered: Array | None) -> Mask:
    """Whether each segment's numbers look like class labels. `ordered` is None if all are whole.

    Up to 5 distinct values always do. So do up to 20 whole numbers with 5 rows each on average,
    and up to 1,000 whole numbers that all have at least 5 rows.
    """
    n_values = lengths_of(first_run)
    are_few: Mask = n_values <= _FEW_VALUES
    if (are_few | (n_values > _MANY_VALUES)).all():
        return are_few
    offsets = runs[first_run]
    repeat_on_average = lengths_of(offsets) >= _ROWS_A_CLASS * n_values
    all_repeat = count_within(lengths_of(runs) < _ROWS_A_CLASS, first_run) == 0
    are_classes = (n_values <= _SOME_VALUES) & repeat_on_average
    are_classes |= (n_values <= _MANY_VALUES) & all_repeat
    if ordered is not None and are_classes.any():
        is_not_whole = np.isinf(ordered) | (ordered != np.floor(ordered))
        are_classes &= count_within(is_not_whole, offsets) == 0
    return np.asarray(are_few | are_classes)


def _top_runs(runs: Array, first_run: Array, binned: Mask, most_bins: int) -> Array:
    """The last run of each level. Where a segment is not binned, every run is a level.

    Bins are cut at quantiles. Those are found by rank, so that no value is rounded.
    """
    offsets = runs[first_run]
    lengths = lengths_of(offsets)
    n_bins = np.minimum(most_bins, lengths)
    n_edges = np.where(binned, n_bins + 1, 0)  # from the least value to the greatest

    # For each edge: its segment, its number there, the rank of its quantile, and that rank's run.
    segment = segment_of(n_edges)
    edge_number = places_within(n_edges)
    rank = offsets[segment] + edge_number * (lengths[segment] - 1) // n_bins[segment]
    edge_run = segment_at(runs, rank)

    is_top = (~binned).repeat(lengths_of(first_run))
    is_top[edge_run[edge_number > 0]] = True
    # A value that is tied across two edges is a level of its own, so the run below ends a level.
    is_tied = edge_run[1:] == edge_run[:-1]
    has_run_below = (edge_run > first_run[segment])[1:]
    is_top[edge_run[1:][is_tied & has_run_below] - 1] = True
    return is_top.nonzero()[0]


def _merge_rare_classes(levels: Levels, pool: Fraction) -> Levels:
    """Merge a segment's classes with under `pool` of its rows, if several, into a last level."""
    codes = levels.codes
    segment = segment_of(lengths_of(codes.starts))  # of each level
    least_rows = -floor_share(-lengths_of(codes.offsets), pool)  # the share, rounded up
    is_rare = (codes.sizes < least_rows[segment]) & ~levels.binned[segment]
    merges = count_within(is_rare, codes.starts) > 1
    if not merges.any():
        return levels

    # A kept level's new code counts the kept levels, and the merged ones, that come before it.
    is_merged = is_rare & merges[segment]
    kept_before = offsets_of(~is_merged)
    added_before = offsets_of(merges)
    starts = kept_before[codes.starts] + added_before
    last_code = starts[segment + 1] - 1
    new_code = np.where(is_merged, last_code, kept_before[:-1] + added_before[segment])

    of_row = new_code.astype(codes.of_row.dtype)[codes.of_row]
    sizes = np.bincount(new_code, weights=codes.sizes).astype(np.intp)
    keeps_missing = levels.missing & ~is_merged[codes.starts[1:] - 1]
    return Levels(Codes(of_row, sizes, starts), levels.binned, keeps_missing, merges)


@dataclass(frozen=True, eq=False)
class Cells:
    """Each segment's cells, smallest first. A cell is one combination of the columns' strata.

    A row's slot is its position when its segment is sorted by cell. Every segment has its own
    order of columns, from most levels to fewest, and only the first `n_columns` of them vary there.
    """

    offsets: Array  # the first row of each segment, then the total
    first_cell: Array  # of each segment, then the total
    n_columns: Array  # for each segment
    sizes: Array  # the rows in each cell
    levels: Array  # (column, cell): the cell's level, counted from 0 in each segment
    slot_of_row: Array | None  # None when every segment is one cell, and slots are rows

    @classmethod
    def crossing(cls, offsets: Array | int, columns: Sequence[Codes] = ()) -> "Cells":
        """The cells of these strata columns. A number for `offsets` is one segment's rows."""
        if not isinstance(offsets, np.ndarray):
            offsets = np.array([0, offsets])
        lengths = lengths_of(offsets)
        n_segments = len(lengths)
        varying = [column for column in columns if len(column.sizes) > n_segments]
        if not varying:
            zeros = np.zeros(n_segments, dtype=np.intp)
            return cls(offsets, np.arange(n_segments + 1), zeros, lengths, zeros[None], None)

        n_levels = np.array([lengths_of(column.starts) for column in varying])  # (column, segment)
        n_columns = (n_levels > 1).sum(axis=0)
        row_levels = _most_levels_first([column.local() for column in varying], n_levels, lengths)
        crossed = varying[0] if len(varying) == 1 else combinations(row_levels, offsets)

        # Number the cells by segment and then by size, and sort the rows by cell.
        by_size = np.lexsort((crossed.sizes, segment_of(lengths_of(crossed.starts))))
        sizes = crossed.sizes[by_size]
        cell_of_code = inverse(by_size).astype(np.min_scalar_type(len(sizes)))
        rows_by_cell = stable_order(cell_of_code[crossed.of_row], len(sizes))

        last_row_of_cell = rows_by_cell[sizes.cumsum() - 1]
        levels = np.array([column[last_row_of_cell] for column in row_levels], dtype=np.intp)
        slot_of_row = inverse(rows_by_cell)
        if n_segments > 1:
            slot_of_row -= offsets[:-1].repeat(lengths)
        return cls(offsets, crossed.starts, n_columns, sizes, levels, slot_of_row)

    def segment(self, i: int) -> "Cells":
        """One segment's cells, as if it were the only one."""
        if len(self.offsets) == 2:
            return self
        first_row, row_stop = self.offsets[i : i + 2].tolist()
        if self.slot_of_row is None or not self.n_columns[i]:
            return _one_cell(row_stop - first_row)
        first_cell, cell_stop = self.first_cell[i : i + 2].tolist()
        return Cells(
            offsets=np.array([0, row_stop - first_row]),
            first_cell=np.array([0, cell_stop - first_cell]),
            n_columns=self.n_columns[i : i + 1],
            sizes=self.sizes[first_cell:cell_stop],
            levels=self.levels[: self.n_columns[i], first_cell:cell_stop],
            slot_of_row=self.slot_of_row[first_row:row_stop],
        )

    @cached_property
    def n(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def starts(self) -> Array:
        """Each cell's first slot."""
        return offsets_of(self.sizes)[:-1]

    @cached_property
    def row_of_slot(self) -> Array:
        """The row in each slot, for one segment that has several cells."""
        assert self.slot_of_row is not None
        return inverse(self.slot_of_row)

    def cell_of_slot(self) -> Array:
        return segment_of(self.sizes)

    def by_row(self, by_slot: Array) -> Array:
        """Put the values of one segment's slots in the order of its rows."""
        return by_slot if self.slot_of_row is None else by_slot.take(self.slot_of_row, axis=-1)


@lru_cache(maxsize=1024)
def _one_cell(n: int) -> Cells:
    """One cell of n rows. It is cached, as thousands of small segments share a few sizes."""
    return Cells.crossing(n)


def _most_levels_first(columns: list[Array], n_levels: Array, lengths: Array) -> list[Array]:
    """Reorder the columns within each segment, by its entries in `n_levels`: (column, segment)."""
    order = np.argsort(-n_levels, axis=0, kind="stable")
    segments_agree = (order == order[:, :1]).all()
    if segments_agree:
        return [columns[place] for place in order[:, 0]]
    order_by_row = order.repeat(lengths, axis=1)
    return list(np.take_along_axis(np.array(columns), order_by_row, axis=0))
