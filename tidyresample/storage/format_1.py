"""Reading format 1 of the `tidy()` table, which records rows but no design.

The design is worked out from the rows, with the `group` and `index` that the user supplies.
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
from tidyresample.core.segment_data import KeyColumns, SegmentData
from tidyresample.core.segments import Segments, codes_of
from tidyresample.core.selection import Selection
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.frames.columns import key_text
from tidyresample.plans.streams import Stream
from tidyresample.reports.output import stem
from tidyresample.splitters.listed import Listing
from tidyresample.storage.matching import (
    NO_SHUFFLES,
    is_assessed,
    known_names,
    matched_rows,
    misfit,
    saved_codes,
    whole_numbers,
)

# Format 1 says which scheme made a split only through its id.
_SCHEME_IN_ID = re.compile(r"(?:Repeat\d+_)?(Fold|Resample|Bootstrap|Slice|Permutations)\d+")


@dataclass(frozen=True)
class _Headings:
    """Our columns, found by their order, as a user's column may have pushed a name to `row_`."""

    before: list[Hashable]
    split_id: Hashable
    folds: list[Hashable]
    row: Hashable
    part: Hashable
    after: list[Hashable]

    @classmethod
    def of(cls, saved: FrameAdapter) -> "_Headings":
        names = saved.columns
        if saved.values(names[0], np.arange(min(saved.n, 3))) == [0, 1, 2]:
            names = names[1:]  # the line numbers that pandas writes to a CSV
        stems = list(map(stem, names))
        for ours in (["split_id", "repeat", "fold", "row", "part"], ["split_id", "row", "part"]):
            for start in range(len(names)):
                if stems[start : (stop := start + len(ours))] == ours:
                    split_id, *folds, row, part = names[start:stop]
                    return cls(names[:start], split_id, folds, row, part, names[stop:])
        raise ValueError(
            "`table` must have a `design` column, or else split_id, row and part in the order that "
            f"`tidy()` gives them, not {checks.listing(names, 10)}."
        )


def read(source: FrameAdapter, saved: FrameAdapter, row_id: Names, told: KeyColumns) -> Selection:
    headings, known = _Headings.of(saved), known_names(source)
    keys = replace(told, by=tuple(known[str(n)] for n in headings.before if str(n) in known))
    listing = _listing(source, saved, headings, _rows(source, saved, headings, row_id), keys)
    data = SegmentData.read(source, keys, Segments.read(source, keys.by, Stream()))
    schemes, sizes = _check_segments(data, listing)
    listing.require_sound(source.n)
    drawn = np.flatnonzero(listing.numbers >= 0)
    fitted, held = listing.analysis.take(drawn), listing.assessment.take(drawn)
    design = _design(fitted, held, sizes[drawn], listing.folds)
    # Draws of groups or of tied times vary in size. Reversed ones repeat their assessed rows.
    resampled = schemes == {"Bootstrap"} and not any(map(_repeats, held))
    if keys.group:
        groups = codes_of([source.column(name) for name in keys.by + keys.group])
        _require_whole_groups(groups, fitted, held)
        design = BOOTSTRAP if resampled else design
    if keys.index or schemes == {"Slice"}:
        times = source.times(keys.index[0]).keys if keys.index else np.arange(source.n)
        pairs = ((times[fitted[k]], times[held[k]]) for k in range(len(drawn)))
        if resampled:
            design = BOOTSTRAP
        elif all(len(later) and earlier.max() < later.min() for earlier, later in pairs):
            design = FORECASTS
        elif keys.index and schemes == {"Slice"}:
            misfit(f"its splits are not in the order of {keys.index[0]!r}")
        design = replace(design, ordered=design.forecasts or bool(keys.index))
    timed = SerialBlocks() if design.replicates else Serial()
    dependence = timed if design.ordered else Dependence()
    scheme = Scheme("Saved splits", design, has_folds=listing.folds is not None)
    return listing.lay_out(replace(scheme, dependence=dependence), data)


def _rows(source: FrameAdapter, saved: FrameAdapter, headings: _Headings, row_id: Names) -> Array:
    """Each saved line's position in the data."""
    if row_id is not None:
        return matched_rows(source, saved, source.name("row_id", row_id))
    rows, known = whole_numbers(saved, headings.row), known_names(source)
    if not 0 <= rows.min() <= rows.max() < source.n:
        misfit(f"its rows must be whole numbers from 0 to {source.n - 1:,}")
    for name in (known[str(name)] for name in headings.after if str(name) in known):
        if (matched_rows(source, saved, name) != rows).any():
            misfit(f"the rows have moved. Pass row_id={name!r} to find them")
    return rows


def _listing(
    source: FrameAdapter, saved: FrameAdapter, headings: _Headings, rows: Array, keys: KeyColumns
) -> Listing:
    ids = saved_codes(saved, headings.split_id)
    firsts = ids.order()[ids.sizes.cumsum() - ids.sizes]
    texts = [key_text(value) for value in saved.values(headings.split_id, firsts)]
    apparent = np.array([text.rpartition("/")[2] == APPARENT for text in texts])
    order = np.lexsort([firsts, apparent])
    sets = 2 * inverse(order)[ids.of_row] + is_assessed(saved, headings.part)
    sizes, ks = np.bincount(sets, minlength=2 * len(order)), np.arange(len(order))
    lines = stable_order(sets, len(sizes))
    if keys.index and not any(text.rpartition("/")[2].startswith("Bootstrap") for text in texts):
        lines = np.lexsort([source.times(keys.index[0]).keys[rows], sets])
    both = RowSets.sized(rows[lines], sizes)
    folds = np.array([whole_numbers(saved, name)[firsts[order]] for name in headings.folds])
    return Listing(
        [texts[k] for k in order],
        both.take(2 * ks),
        both.take(2 * ks + 1),
        np.where(apparent[order], -1, ks),
        folds if headings.folds else None,
    )


def _check_segments(data: SegmentData, listing: Listing) -> tuple[set[str], Array]:
    """The schemes that the ids name, and the size of each split's segment."""
    homes, schemes, sizes = data.segments.of_rows(data.source.n), set[str](), []
    for k, name in enumerate(listing.ids):
        held = listing.assessment[k]
        rows = np.concatenate([listing.analysis[k], held])
        label = data.segments.labels[homes[rows[0]]]
        if np.ptp(homes[rows]) or not name.startswith(label):
            misfit(f"split {name} holds rows of another segment of {checks.listing(data.keys.by)}")
        match = _SCHEME_IN_ID.fullmatch(name.removeprefix(label))
        scheme, distinct = match[1] if match else "", len(unique(rows))
        sizes.append(data.sizes[homes[rows[0]]])
        if scheme == "Permutations" and not len(held):
            raise ValueError(NO_SHUFFLES)
        if (scheme not in ("", "Slice") or listing.numbers[k] < 0) and distinct < sizes[-1]:
            misfit(f"split {name} covers {distinct:,} of {sizes[-1]:,} rows")
        draws = scheme == "Bootstrap" and min(_repeats(held), _repeats(listing.analysis[k])) == 0
        if scheme and distinct < len(rows) and not draws:
            misfit(f"split {name} lists rows twice, as if the table were appended to itself")
        if listing.numbers[k] >= 0:
            schemes.add(scheme)
    return schemes, np.array(sizes)


def _repeats(rows: Array) -> int:
    return len(rows) - len(unique(rows))


def _design(fitted: RowSets, held: RowSets, n: Array, folds: Array | None) -> Design:
    """`n` is the size of each split's segment."""
    if not len(n):
        return Design()
    if folds is not None:  # reversed folds keep their numbers, but assess a row several times
        first = held.take(np.flatnonzero(folds[0] == folds[0, 0]))
        return Design() if _repeats(first.rows) else FOLDS
    if (fitted.sizes == n).all():
        return BOOTSTRAP
    p = int(held.sizes[0])
    if p and (held.sizes == p).all() and (fitted.sizes + p == n).all():
        shares = [
            count / comb(int(size), p)
            for size, count in zip(*np.unique(n, return_counts=True), strict=True)
        ]
        distinct = len(np.unique(np.sort(held.rows.reshape(-1, p)), axis=0)) == len(n)
        if distinct and all(share >= 1 and share % 1 == 0 for share in shares):
            return LEAVE_OUT
    return Design()


def _require_whole_groups(groups: Codes, fitted: RowSets, held: RowSets) -> None:
    for k in range(len(fitted)):
        if np.isin(groups.of_row[held[k]], groups.of_row[fitted[k]]).any():
            misfit("its splits divide the groups of `group`")
