"""Reading format 1 of the `tidy()` table, which records rows but no design.

The design is worked out from the rows, with the `group` and `index` that the user supplies.

`source` is the data, and `saved` is the table, which has a line for each row of each part of each
split. `misfit` raises the error that the two do not match.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from math import comb

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes, stable_order
from tidyresample.arrays.rows import Array, RowSets, inverse, unique
from tidyresample.core.dependence import Dependence, Serial, SerialBlocks
from tidyresample.core.design import BOOTSTRAP, FOLDS, FORECASTS, LEAVE_OUT, Design
from tidyresample.core.labels import APPARENT
from tidyresample.core.layout import Scheme
from tidyresample.core.listing import Listing
from tidyresample.core.segment_data import KeyColumns, SegmentData
from tidyresample.core.segments import Segments, codes_of
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.frames.columns import key_text
from tidyresample.plans.streams import Stream
from tidyresample.reports.output import stem
from tidyresample.storage.matching import (
    NO_SHUFFLES,
    is_assessed,
    known_names,
    matched_rows,
    misfit,
    require_read_rightly,
    saved_codes,
    whole_numbers,
)

# Format 1 says which scheme made a split only through the prefix of its id.
_PREFIX_IN_ID = re.compile(r"(?:Repeat\d+_)?(Fold|Resample|Bootstrap|Slice|Permutations)\d+")


@dataclass(frozen=True)
class _Headings:
    """Our columns, found by their order, as a user's column may have pushed a name to `row_`."""

    before: list[Hashable]  # the `by` columns
    split_id: Hashable
    folds: list[Hashable]
    row: Hashable
    part: Hashable
    after: list[Hashable]  # any `row_id` column

    @classmethod
    def of(cls, saved: FrameAdapter) -> "_Headings":
        names = saved.columns
        if saved.values(names[0], np.arange(min(saved.n, 3))) == [0, 1, 2]:
            names = names[1:]  # the line numbers that pandas writes to a CSV
        stems = list(map(stem, names))
        for ours in (["split_id", "repeat", "fold", "row", "part"], ["split_id", "row", "part"]):
            for start in range(len(names)):
                stop = start + len(ours)
                if stems[start:stop] == ours:
                    split_id, *folds, row, part = names[start:stop]
                    return cls(names[:start], split_id, folds, row, part, names[stop:])
        require_read_rightly(saved)
        raise ValueError(
            "`table` must have a `design` column, or else split_id, row and part in the order that "
            f"`tidy()` gives them, not {checks.listing(names, 10)}."
        )


def read(
    source: FrameAdapter, saved: FrameAdapter, row_id: Names, stated: KeyColumns
) -> tuple[Listing, Scheme, SegmentData]:
    """The saved splits, the scheme that they appear to follow, and the data's key columns."""
    headings = _Headings.of(saved)
    keys = replace(stated, by=_columns_of(source, headings.before))
    rows = _rows(source, saved, headings, row_id)
    listing = _listing(source, saved, headings, rows, keys)
    data = SegmentData.read(source, keys, Segments.read(source, keys.by, Stream()))
    prefixes, segment_sizes = _check_splits(data, listing)
    listing.require_sound(source.n)

    design = _design(data, listing, prefixes, segment_sizes)
    dependence = Dependence()
    if design.ordered:
        dependence = SerialBlocks() if design.replicates else Serial()
    has_folds = listing.folds is not None
    return listing, Scheme("Saved splits", design, has_folds=has_folds, dependence=dependence), data


def _columns_of(source: FrameAdapter, headings: list[Hashable]) -> tuple[Hashable, ...]:
    """The data's columns that have these headings."""
    known = known_names(source)
    return tuple(known[str(heading)] for heading in headings if str(heading) in known)


def _rows(source: FrameAdapter, saved: FrameAdapter, headings: _Headings, row_id: Names) -> Array:
    """Each saved line's position in the data."""
    if row_id is not None:
        return matched_rows(source, saved, source.name("row_id", row_id))
    rows = whole_numbers(saved, headings.row)
    if not 0 <= rows.min() <= rows.max() < source.n:
        misfit(f"its rows must be whole numbers from 0 to {source.n - 1:,}")
    for name in _columns_of(source, headings.after):
        if (matched_rows(source, saved, name) != rows).any():
            misfit(f"the rows have moved. Pass row_id={name!r} to find them")
    return rows


def _listing(
    source: FrameAdapter, saved: FrameAdapter, headings: _Headings, rows: Array, keys: KeyColumns
) -> Listing:
    """Gather the lines into splits, in the order of their first lines, with apparent ones last."""
    id_codes = saved_codes(saved, headings.split_id)
    first_lines = id_codes.order()[id_codes.bounds()[:-1]]
    ids = [key_text(value) for value in saved.values(headings.split_id, first_lines)]
    ids_in_segment = [text.rpartition("/")[2] for text in ids]
    is_apparent = np.array([text == APPARENT for text in ids_in_segment])
    order = np.lexsort([first_lines, is_apparent])

    # Split k analyses set 2k, and assesses set 2k + 1.
    set_of_line = 2 * inverse(order)[id_codes.of_row] + is_assessed(saved, headings.part)
    sizes = np.bincount(set_of_line, minlength=2 * len(ids))
    has_draws = any(text.startswith("Bootstrap") for text in ids_in_segment)
    # Put each set's rows in time order, but leave a block bootstrap's in the order drawn.
    if keys.index and not has_draws:
        lines = np.lexsort([source.times(keys.index[0]).keys[rows], set_of_line])
    else:
        lines = stable_order(set_of_line, len(sizes))
    sets = RowSets.sized(rows[lines], sizes)

    folds = [whole_numbers(saved, name)[first_lines[order]] for name in headings.folds]
    numbers = np.arange(len(ids))
    return Listing(
        ids=[ids[k] for k in order],
        analysis=sets.take(2 * numbers),
        assessment=sets.take(2 * numbers + 1),
        numbers=np.where(is_apparent[order], -1, numbers),
        folds=np.array(folds) if folds else None,
    )


def _check_splits(data: SegmentData, listing: Listing) -> tuple[set[str], Array]:
    """Refuse splits that do not fit. Gives the ids' prefixes, and each split's segment's size."""
    segment_of_row = data.segments.of_rows(data.source.n)
    prefixes = set()
    segment_sizes = []
    for k, split_id in enumerate(listing.ids):
        segments = segment_of_row[np.concatenate([listing.analysis[k], listing.assessment[k]])]
        label = data.segments.labels[segments[0]]
        if (segments != segments[0]).any() or not split_id.startswith(label):
            by = checks.listing(data.keys.by)
            misfit(f"split {split_id} holds rows of another segment of {by}")
        match = _PREFIX_IN_ID.fullmatch(split_id.removeprefix(label))
        prefix = match[1] if match else ""
        segment_size = data.sizes[segments[0]]
        _require_rows_of_scheme(listing, k, prefix, segment_size)
        segment_sizes.append(segment_size)
        if listing.numbers[k] >= 0:
            prefixes.add(prefix)
    return prefixes, np.array(segment_sizes)


def _require_rows_of_scheme(listing: Listing, k: int, prefix: str, segment_size: int) -> None:
    """Refuse split `k` if the scheme that its id names could not have given its rows."""
    split_id = listing.ids[k]
    analysed = listing.analysis[k]
    assessed = listing.assessment[k]
    if prefix == "Permutations" and not len(assessed):
        raise ValueError(NO_SHUFFLES)

    n_distinct = len(unique(np.concatenate([analysed, assessed])))
    is_apparent = listing.numbers[k] < 0
    covers_segment = is_apparent or prefix not in ("", "Slice")
    if covers_segment and n_distinct < segment_size:
        misfit(f"split {split_id} covers {n_distinct:,} of {segment_size:,} rows")

    # A bootstrap repeats rows on one side only, whether or not it was reversed.
    is_draw = prefix == "Bootstrap" and not (_has_repeats(analysed) and _has_repeats(assessed))
    if prefix and n_distinct < len(analysed) + len(assessed) and not is_draw:
        misfit(f"split {split_id} lists rows twice, as if the table were appended to itself")


def _has_repeats(rows: Array) -> bool:
    return len(unique(rows)) < len(rows)


def _design(
    data: SegmentData, listing: Listing, prefixes: set[str], segment_sizes: Array
) -> Design:
    """The traits that the splits' rows show, given the `group` and `index` that were stated."""
    source = data.source
    keys = data.keys
    analysis = listing.analysis.take(listing.ordinary)
    assessment = listing.assessment.take(listing.ordinary)
    design = _design_of_rows(analysis, assessment, segment_sizes[listing.ordinary], listing.folds)
    # Draws of groups or of tied times vary in size. Reversed ones repeat their assessed rows.
    is_bootstrap = prefixes == {"Bootstrap"} and not any(map(_has_repeats, assessment))
    is_backtest = prefixes == {"Slice"}

    if keys.group:
        groups = codes_of([source.column(name) for name in keys.by + keys.group])
        _require_whole_groups(groups, analysis, assessment)
        if is_bootstrap:
            design = BOOTSTRAP
    if keys.index or is_backtest:
        times = source.times(keys.index[0]).keys if keys.index else np.arange(source.n)
        if is_bootstrap:
            design = BOOTSTRAP
        elif _are_forecasts(times, analysis, assessment):
            design = FORECASTS
        elif keys.index and is_backtest:
            misfit(f"its splits are not in the order of {keys.index[0]!r}")
        design = replace(design, ordered=design.forecasts or bool(keys.index))
    return design


def _design_of_rows(
    analysis: RowSets, assessment: RowSets, segment_sizes: Array, folds: Array | None
) -> Design:
    """Folds, a bootstrap or leave-p-out, if the rows alone show that. Otherwise no trait."""
    if not len(segment_sizes):
        return Design()
    if folds is not None:  # reversed folds keep their numbers, but assess a row several times
        repeats = folds[0]
        first_repeat = assessment.take(np.flatnonzero(repeats == repeats[0]))
        return Design() if _has_repeats(first_repeat.rows) else FOLDS
    if (analysis.sizes == segment_sizes).all():
        return BOOTSTRAP
    if _leaves_out_every_set(analysis, assessment, segment_sizes):
        return LEAVE_OUT
    return Design()


def _leaves_out_every_set(analysis: RowSets, assessment: RowSets, segment_sizes: Array) -> bool:
    """Whether the splits leave out each set of p rows of each segment once, for some p."""
    p = int(assessment.sizes[0])
    if not p or (assessment.sizes != p).any() or (analysis.sizes + p != segment_sizes).any():
        return False
    left_out = np.sort(assessment.rows.reshape(-1, p))
    if len(np.unique(left_out, axis=0)) < len(left_out):
        return False
    # Every segment of n rows has comb(n, p) splits.
    sizes, n_splits = np.unique(segment_sizes, return_counts=True)
    pairs = zip(sizes.tolist(), n_splits.tolist(), strict=True)
    return all(count % comb(n, p) == 0 for n, count in pairs)


def _are_forecasts(times: Array, analysis: RowSets, assessment: RowSets) -> bool:
    """Whether every split assesses some rows, all of them later than those that it analyses."""
    for k in range(len(analysis)):
        if not len(assessment[k]) or times[analysis[k]].max() >= times[assessment[k]].min():
            return False
    return True


def _require_whole_groups(groups: Codes, analysis: RowSets, assessment: RowSets) -> None:
    for k in range(len(analysis)):
        if np.isin(groups.of_row[assessment[k]], groups.of_row[analysis[k]]).any():
            misfit("its splits divide the groups of `group`")
