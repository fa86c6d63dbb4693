"""Rebuilding a table from its `tidy()` frame."""

import datetime as dt
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from tidyresample import checks
from tidyresample.frames import open_frame
from tidyresample.frames.columns import key_text
from tidyresample.frames.source import Names, Source
from tidyresample.plans.base import PARTS, Array, Rows, size
from tidyresample.plans.codes import Codes, factorize
from tidyresample.plans.listed import Listed
from tidyresample.plans.streams import Stream
from tidyresample.splitters.build import segments_of
from tidyresample.splitters.manual import require_sound
from tidyresample.table.design import BOOTSTRAP, FOLDS, Design
from tidyresample.table.labels import APPARENT, Named
from tidyresample.table.layout import Layout, Roles, Scheme, Segment
from tidyresample.table.membership import require_identifier
from tidyresample.table.resamples import Resamples
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT

# The ids of the schemes whose every split holds every row.
_COVERS_ALL = re.compile(rf"(Resample|Bootstrap)\d+|{APPARENT}")


def from_tidy(data: FrameT, table: Any, row_id: Names = None) -> Resamples[FrameT]:
    """Rebuild a table from `rs.tidy()`, after a trip through CSV, Parquet or another library.

    Ids, segments and rows come back, bootstrap copies included. The seed, strata and groups do
    not. A `table` that does not fit `data` is an error.

    Parameters
    ----------
    table : pandas or polars DataFrame
        What `tidy` returned, with its columns in their order.
    row_id : column name, optional
        Find rows by this column, which `tidy(row_id=...)` saved, instead of by position.

    Examples
    --------
    >>> folds = tr.vfold_cv(cars, v=4, seed=1)
    >>> tr.from_tidy(cars, folds.tidy()).fingerprint == folds.fingerprint
    True
    """
    source, saved = open_frame(data), open_frame(table, "table")
    headings = _Headings.of(saved)
    by = tuple(name for name in headings.before if source.has_key(name))
    rows = _rows(source, saved, headings, row_id)
    found = list(segments_of(source, by))
    segment_of, own = np.empty((2, source.n), dtype=np.intp)
    for place, (members, _, _) in enumerate(found):
        segment_of[members], own[members] = place, np.arange(size(members))

    by_segment: dict[int, list[_Saved]] = {}
    for split in sorted(_saved_splits(saved, headings), key=_Saved.is_apparent):
        lines = np.concatenate(split.lines)
        place = int(segment_of[rows[lines[0]]])
        if (segment_of[rows[lines]] != place).any() or not split.id.startswith(found[place][2]):
            _misfit(f"split {split.id} holds rows of another segment of {checks.listing(by)}")
        by_segment.setdefault(place, []).append(split)
    apparent = {splits[-1].is_apparent() for splits in by_segment.values()}
    if len(apparent) > 1:
        _misfit("only some segments end with an apparent split")
    design = FOLDS if headings.folds and _assessed_once(by_segment, rows) else Design()
    if all(len(s.lines[0]) == size(found[i][0]) for i, each in by_segment.items() for s in each):
        design = BOOTSTRAP
    scheme = Scheme(
        "Saved splits",
        design,
        random=False,
        apparent=apparent.pop(),
        has_folds=bool(headings.folds),
    )
    own = own[rows]
    segments = [
        _segment(by_segment[place], own, scheme, *found[place]) for place in sorted(by_segment)
    ]
    return Resamples(Selection.whole(source, Layout(scheme, Roles(by=by), segments)))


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
    def of(cls, saved: Source) -> "_Headings":
        names = saved.columns
        if saved.values(names[0], np.arange(min(saved.n, 3))) == [0, 1, 2]:
            names = names[1:]  # the line numbers that pandas writes to a CSV
        stems = [str(name).rstrip("_") for name in names]
        for ours in (["split_id", "repeat", "fold", "row", "part"], ["split_id", "row", "part"]):
            for start in range(len(names)):
                if stems[start : (stop := start + len(ours))] == ours:
                    split_id, *folds, row, part = names[start:stop]
                    return cls(names[:start], split_id, folds, row, part, names[stop:])
        raise ValueError(
            f"`table` must have the columns split_id, row and part, in the order that `rs.tidy()` "
            f"gives them, not {checks.listing(names, 10)}."
        )


@dataclass(frozen=True)
class _Saved:
    id: str
    folds: list[int]
    lines: list[Array]  # of the saved table, for each part

    def is_apparent(self) -> bool:
        return self.id.rpartition("/")[2] == APPARENT


def _saved_splits(saved: Source, headings: _Headings) -> list[_Saved]:
    ids, parts = (_codes(saved, name) for name in (headings.split_id, headings.part))
    part_names = saved.values(headings.part, parts.examples())
    if not set(part_names) <= set(PARTS):
        raise ValueError(
            f"`table` may hold only the parts {PARTS}, not {checks.listing(part_names)}."
        )
    assessed = np.array([name == "assessment" for name in part_names])[parts.of_row]
    members = sorted(ids.members(), key=lambda lines: lines[0])
    firsts = np.array([lines[0] for lines in members])
    columns = [saved.values(name, firsts) for name in (headings.split_id, *headings.folds)]
    return [
        _Saved(key_text(name), folds, [lines[~assessed[lines]], lines[assessed[lines]]])
        for lines, name, *folds in zip(members, *columns, strict=True)
    ]


def _rows(source: Source, saved: Source, headings: _Headings, row_id: Names) -> Array:
    """Each saved line's position in the data."""
    if row_id is not None:
        return _matched_rows(source, saved, source.name("row_id", row_id))
    column = saved.column(headings.row)
    column.require_complete("table", headings.row)
    rows = column.values.astype(np.intp)
    if (
        column.kind != "number"
        or (rows != column.values).any()
        or not 0 <= rows.min() <= rows.max() < source.n
    ):
        _misfit(f"its rows must be whole numbers from 0 to {source.n - 1:,}")
    for name in headings.after:
        if source.has_key(name) and (_matched_rows(source, saved, name) != rows).any():
            _misfit(f"the rows have moved. Pass row_id={name!r} to find them")
    return rows


def _matched_rows(source: Source, saved: Source, name: Hashable) -> Array:
    if name not in saved.places:
        raise ValueError(
            f"`table` has no column {name!r}. Save it with `rs.tidy(row_id={name!r})`."
        )
    require_identifier(source, name)
    ids = _codes(saved, name)
    own, wanted = source.array(name), saved.array(name)[ids.examples()]
    if own.dtype.kind == wanted.dtype.kind == "i":
        order = own.argsort()
        found = order.take(own[order].searchsorted(wanted), mode="clip")
        found[own[found] != wanted] = -1
    else:
        found = _matched_as_text(source, name, saved.values(name, ids.examples()))
    if lost := saved.values(name, ids.examples()[found < 0]):
        _misfit(
            f"no row has {name!r} = {checks.listing(map(key_text, lost))}. Check that the column "
            "was read with the same type"
        )
    rows: Array = found[ids.of_row]
    return rows


def _matched_as_text(source: Source, name: Hashable, wanted: list[Any]) -> Array:
    """A file may have changed the ids' type. -1 marks one that no row has."""
    own = source.values(name, np.arange(source.n))
    if isinstance(wanted[0], str) and isinstance(own[0], dt.date):
        wanted = list(map(dt.datetime.fromisoformat, wanted))
    places = {key_text(value): row for row, value in enumerate(own)}
    return np.array([places.get(key_text(value), -1) for value in wanted])


def _segment(
    splits: Sequence[_Saved],
    own: Array,
    scheme: Scheme,
    rows: Rows,
    key: tuple[Any, ...],
    label: str,
) -> Segment:
    ids = [split.id.removeprefix(label) for split in splits]
    members = [(own[split.lines[0]], own[split.lines[1]]) for split in splits]
    for name, sides in zip(ids, members, strict=True):
        if re.fullmatch(r"Permutations\d+", name) and not len(sides[1]):
            raise ValueError(
                "A tidy table does not record shuffles. Call `permutations` with the same seed."
            )
        held = np.count_nonzero(np.bincount(np.concatenate(sides)))
        if (scheme.has_folds or _COVERS_ALL.fullmatch(name)) and held < size(rows):
            _misfit(f"split {label}{name} covers {held:,} of {size(rows):,} rows")
    count = len(splits) - scheme.apparent
    for sides in members[:count]:
        require_sound(*sides)
    labels = Named(ids[:count], np.array([split.folds for split in splits]))
    return Segment(rows, Listed(members[:count]), labels, Stream().child(label), key, label)


def _assessed_once(by_segment: dict[int, list[_Saved]], rows: Array) -> bool:
    """Reversed folds keep their numbers, but assess a row several times in a repeat."""
    splits = [split for splits in by_segment.values() for split in splits]
    first = [rows[split.lines[1]] for split in splits if split.folds[0] == splits[0].folds[0]]
    return bool(np.bincount(np.concatenate(first), minlength=1).max() <= 1)


def _codes(saved: Source, name: Hashable) -> Codes:
    column = saved.column(name)
    column.require_complete("table", name)
    return factorize(column.values)


def _misfit(reason: str) -> NoReturn:
    raise ValueError(
        f"`table` does not fit `data`: {reason}. Use the frame that the splits were made from."
    )
