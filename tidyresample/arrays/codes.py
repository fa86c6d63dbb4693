"""Numbering the distinct values of a column, in sorted order.

A value's number is its code. A segment is a stretch of rows that is numbered on its own, and
segment i runs from row `offsets[i]` to `offsets[i + 1]`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tidyresample.arrays.rows import (
    Array,
    Mask,
    Positions,
    RowSets,
    count_within,
    lengths_of,
    offsets_of,
    runs_within,
    segment_of,
    sort_within,
    spread,
)

_CELLS_AT_ONCE = 2**17
_MOST_PADDING = 1.25
_COUNTERS_A_ROW = 4  # up to here, counting every possible value is faster than sorting


@dataclass(eq=False)
class Codes:
    """Each row's code, from 0 with none unused, and the number of rows with each code.

    Where the rows are several segments, each segment's codes follow those of the one before.
    """

    of_row: Array
    sizes: Array
    segment_starts: Array | None = None  # None for one segment

    @property
    def starts(self) -> Array:
        """The first code of each segment, then the total."""
        if self.segment_starts is None:
            return np.array([0, len(self.sizes)])
        return self.segment_starts

    @cached_property
    def offsets(self) -> Array:
        """The first row of each segment, then the total."""
        rows: Array = self.bounds()[self.starts]
        return rows

    def segment(self, i: int) -> "Codes":
        """One segment's own codes, from 0."""
        # A lone segment's codes start from 0 already.
        if len(self.starts) == 2:
            return self
        first, stop = self.starts[i : i + 2].tolist()
        of_row = self.of_row[self.offsets[i] : self.offsets[i + 1]]
        return Codes(of_row - first, self.sizes[first:stop])

    def bounds(self) -> Array:
        """Where each code's rows start in `order()`, and where the last one's stop."""
        return offsets_of(self.sizes)

    def local(self) -> Array:
        """Each row's code, counted from the first of its segment."""
        if len(self.starts) == 2:
            return self.of_row
        local: Array = self.of_row - self.starts[:-1].repeat(lengths_of(self.offsets))
        return local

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
    """A stable `argsort` of whole numbers from 0 to below `bound`."""
    if bound <= 2**16:  # NumPy sorts 8-bit and 16-bit integers by radix
        return np.argsort(codes.astype(np.min_scalar_type(bound - 1)), kind="stable")
    keys = _sort_keys(codes)
    keys.sort()
    return _rows_in(keys)


def _sort_keys(codes: Array) -> Array:
    """Integers with a code in the high bits, and its row in the low bits.

    Sorting them orders the rows by code and keeps ties in order. It is faster than an `argsort`.
    """
    row_bits = len(codes).bit_length()
    keys: Array = (codes.astype(np.int64) << row_bits) | np.arange(len(codes))
    return keys


def _codes_in(keys: Array) -> Array:
    """The codes that `_sort_keys` packed."""
    return keys >> len(keys).bit_length()


def _rows_in(keys: Array) -> Array:
    """The rows that `_sort_keys` packed. `keys` is overwritten."""
    keys &= 2 ** len(keys).bit_length() - 1
    return keys


def factorize(values: Array, missing: Array | None = None) -> Codes:
    """Number the distinct values in sorted order. The `missing` rows share one more code."""
    present = values if missing is None else values[~missing]
    if is_countable(present):
        codes = _factorize_by_counting(present)
    else:
        _, of_row, sizes = np.unique(present, return_inverse=True, return_counts=True)
        codes = Codes(of_row, sizes)
    return with_missing(codes, missing, np.array([0, len(values)]))


def _factorize_by_counting(values: Array) -> Codes:
    """Use each value's distance from the least as its code, and close up the unused codes."""
    least = values.min()
    distances = (values - least if least else values).astype(np.intp, copy=False)
    sizes = np.bincount(distances)
    if sizes.all():
        return Codes(distances, sizes)
    is_used = sizes > 0
    code_of_distance = is_used.cumsum() - 1
    return Codes(code_of_distance[distances], sizes[is_used])


def factorize_within(codes: Codes, offsets: Array) -> Codes:
    """Give each segment codes of its own, in the order of `codes`."""
    if len(offsets) == 2:  # one segment
        return codes
    n_rows = len(codes.of_row)
    n_codes = len(codes.sizes)
    lengths = lengths_of(offsets)
    if len(lengths) * n_codes <= _COUNTERS_A_ROW * n_rows:
        # The pairs of segment and code are few enough to count.
        pairs = factorize(segment_of(lengths) * n_codes + codes.of_row)
        return Codes(pairs.of_row, pairs.sizes, pairs.bounds().searchsorted(offsets))

    # Once each segment is sorted, every run of one code becomes a new code.
    keys = _sort_keys(codes.of_row)
    sort_within(keys, offsets)
    runs = runs_within(_codes_in(keys), offsets)
    sizes = lengths_of(runs)
    of_row = np.empty(n_rows, dtype=np.intp)
    of_row[_rows_in(keys)] = segment_of(sizes)
    return Codes(of_row, sizes, runs.searchsorted(offsets))


def order_within(values: Array, offsets: Array) -> Array | None:
    """The positions that sort each segment, keeping ties in order. None if all are sorted."""
    falls = values[1:] < values[:-1]
    falls[offsets[1:-1] - 1] = False  # from one segment to the next
    if not falls.any():
        return None
    if values.dtype.kind == "i":
        values = _in_common_steps(values)
    keys = _sort_keys(factorize(values).of_row)
    sort_within(keys, offsets)
    return _rows_in(keys)


def _in_common_steps(values: Array) -> Array:
    """Divide integers by a step that all their differences share, which keeps their order.

    Times are mostly whole days or hours apart, and can then be counted instead of sorted.
    """
    step = np.gcd.reduce(values[:1000] - values[0])  # a guess, which is checked below
    if step <= 1:
        return values
    steps: Array = values // step
    remainders = values - steps * step
    return steps if np.ptp(remainders) == 0 else values


def with_missing(present: Codes, missing: Array | None, offsets: Array) -> Codes:
    """Extend the codes of the rows that have a value to all rows.

    A segment that has `missing` rows gets one more code for them, after its others.
    """
    if missing is None or not missing.any():
        return present
    lengths = lengths_of(offsets)
    n_missing = count_within(missing, offsets)
    has_missing = n_missing > 0
    added_before = offsets_of(has_missing)  # the new codes in earlier segments
    starts = present.starts + added_before
    last_codes = starts[1:] - 1
    of_row = last_codes.repeat(lengths)  # right for the missing rows; the others are set next
    of_row[~missing] = present.of_row + spread(added_before[:-1], lengths - n_missing)
    sizes = np.insert(present.sizes, present.starts[1:][has_missing], n_missing[has_missing])
    return Codes(of_row, sizes, starts)


def cross(columns: Sequence[Codes]) -> Codes:
    """One code for each combination that occurs, sorted by the first column, then the next."""
    if len(columns) == 1:
        return columns[0]
    return combinations([column.local() for column in columns], columns[0].offsets)


def combinations(columns: Sequence[Array], offsets: Array) -> Codes:
    """One code for each combination in each segment, of codes that start from 0 in each."""
    # A row's codes are the digits of one number, which is below `bound`.
    joint = np.zeros(len(columns[0]), dtype=np.int64)
    bound = 1
    for column in columns:
        n_codes = int(column.max(initial=0)) + 1
        if bound * n_codes >= 2**62:  # renumber before one more digit overflows
            joint = factorize(joint).of_row
            bound = int(joint.max()) + 1
        joint = joint * n_codes + column
        bound *= n_codes
    return factorize_within(factorize(joint), offsets)


def sum_by(codes: Array, table: Array) -> Array:
    """Add up the rows of `table` that share a code, as (code, column). Integers stay exact."""
    sums = np.zeros((table.shape[1], codes.max() + 1), dtype=table.dtype)
    for total, column in zip(sums, table.T, strict=True):
        np.add.at(total, codes, column)
    return sums.T


def is_countable(values: Array) -> bool:
    """Whether the values are whole and close enough together to count instead of sorting."""
    if not len(values):
        return False
    are_floats = values.dtype.kind == "f"
    if are_floats and not _are_whole(values[:64]):  # a few rule out most measurements
        return False
    span = values.max().item() - values.min().item()
    is_narrow = span <= _COUNTERS_A_ROW * len(values) + 256
    return is_narrow and (not are_floats or _are_whole(values))


def _are_whole(floats: Array) -> bool:
    return bool((floats == np.floor(floats)).all())


def similar_sets(sets: RowSets, width: int) -> Iterator[tuple[Positions, Positions, Mask]]:
    """Batch the sets that are of about one size, for stacked algebra on `width` columns.

    A batch is its sets' places in `sets`, their rows as a (set, row) matrix, and a mask of the
    entries that are not padding. A short set is padded with its last row. Empty sets are left out.
    """
    sizes = sets.sizes
    filled = np.flatnonzero(sizes)
    if not len(filled):
        return
    # The sizes in a class differ by a factor of at most `_MOST_PADDING`.
    size_classes = (np.log(sizes[filled]) / np.log(_MOST_PADDING)).astype(np.intp)
    for members in factorize(size_classes).members():
        alike = filled[members]
        steps = np.arange(sizes[alike].max())
        cells_a_set = max(len(steps), width) * width
        batch_length = max(_CELLS_AT_ONCE // cells_a_set, 1)
        for start in range(0, len(alike), batch_length):
            places = alike[start : start + batch_length]
            last_steps = sizes[places, None] - 1
            rows = sets.rows.take(sets.offsets[places, None] + np.minimum(steps, last_steps))
            yield places, rows, steps <= last_steps
