"""Writing the `tidy` table, which `storage` reads back.

Two columns make it safe to reload. `line` numbers its rows, so that they can be put back in order
and counted. `design` holds a JSON manifest, cut into numbered pieces that fit a spreadsheet cell.
"""

import json
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Any, Literal, TypeAlias
from zlib import crc32

import numpy as np

from tidyresample.arrays.codes import factorize
from tidyresample.arrays.rows import Array, RowSets, inverse, positions, segment_at, segment_of
from tidyresample.core.layout import Layout
from tidyresample.core.segment_data import KeyColumns
from tidyresample.core.selection import Selection
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.reports.membership import require_room
from tidyresample.reports.output import Ours, build_frame, headings, id_columns, repeated

Shape: TypeAlias = Literal["table", "initial", "three-way"]

FORMAT = 3
KEY_ROLES = ("by", "strata", "group", "index", "label_end", "clusters", "row_id", "inherited")
SEPARATOR = "|"  # also fills the other lines, as a mostly empty column troubles CSV readers

_PIECE_LENGTH = 2000
_COLUMNS_CHECKED = 12


def tidy(splits: Selection, row_id: Any, shape: Shape = "table") -> Any:
    source, layout, parts = splits.source, splits.layout, splits.layout.design.parts
    if layout.design.reweights:
        raise ValueError(
            "`tidy` saves rows, and these replicates are weights. The same call with "
            f"seed={layout.seed} makes them again, and `stack()` lists them."
        )
    if row_id is None and source.lazy:  # its rows have no positions to be matched by
        source.require_row_order("`tidy` without `row_id`")
        row_id = layout.keys.row_id[0]
    row_ids = () if row_id is None else (source.name("row_id", row_id),)
    for name in row_ids:
        source.row_order(name)  # refuses repeats
    width = len(layout.keys.by) + 2 * layout.scheme.has_folds + 5 + len(row_ids)
    require_room("tidy", splits, parts, width)
    sides = RowSets.chained([splits.bulk(part) for part in parts])
    sizes = sides.sizes.reshape(len(parts), -1)
    sets = sides.take(np.arange(sizes.size).reshape(sizes.shape).T.ravel())
    rows, lines = sets.rows, np.arange(len(sets.rows))
    keys, ids = id_columns(splits, segment_of(sizes.sum(axis=0)))
    part = repeated(source, list(parts), (np.arange(sizes.size) % len(parts)).repeat(sets.sizes))
    theirs = {name: source.series(name, rows) for name in row_ids if name not in keys}
    ours, added = Ours(**ids, row=rows, part=part), Ours(line=lines, design=None)
    _, (*_, row, side), _, (line, _) = headings(keys, ours, theirs, added)
    delays = layout.plan.delays
    manifest = {
        "format": FORMAT,
        "shape": shape,
        **_describe(layout),
        "headings": {"row": row, "part": side, "line": line},
        "matched_by": str(row_ids[0]) if row_ids else None,
        "nested": splits.nesting is not None,
        "n_rows": source.n,
        "rows_check": checksum(rows),
        "key_checks": key_checks(source, layout.keys, listed_rows(rows, source.n)),
        "column_checks": {} if source.lazy else column_checks(source, source.n),
        "ids": splits.ids(),
        "numbers": splits.own_numbers().tolist(),
        "folds": [numbers.tolist() for numbers in splits.folds().values()],
        "delays": None if delays is None else delays[positions(splits.numbers)].tolist(),
        "sizes": sizes.tolist(),
        "passed_over": _passed_over(layout, rows, source.n),
    }
    pieces = _pieces(json.dumps(manifest, separators=(",", ":")), len(rows))
    added["design"] = repeated(source, pieces, lines.clip(max=len(pieces) - 1))
    return build_frame(source, keys, ours, theirs, added)


def checksum(numbers: Array) -> int:
    return crc32(np.ascontiguousarray(numbers, dtype="<i8").data)


def listed_rows(rows: Array, n: int) -> Array:
    """The distinct rows, ascending."""
    listed = np.zeros(n, dtype=bool)
    listed[rows] = True
    return np.flatnonzero(listed)


def key_checks(source: FrameAdapter, keys: KeyColumns, rows: Array) -> dict[str, int]:
    """For each key column, a checksum of how it sorts or groups `rows`, in whatever dtype."""
    found, times = {}, keys.index + keys.label_end
    for name in dict.fromkeys(times + keys.by + keys.group + keys.strata):
        column = source.column(name)[rows]
        codes = factorize(column.values, column.missing)
        examples = codes.examples()
        # Text and numbers sort differently, so only times are told apart by their order.
        ranks = np.arange(len(examples)) if name in times else inverse(examples.argsort())
        found[str(name)] = checksum(ranks[codes.of_row])
        # Segments are known by their keys, and a stretch of time by its ends.
        named = np.sort(examples) if name in keys.by else examples[[0, -1]]
        if name in keys.by + times:
            texts = list(map(key_text, source.values(name, rows[named])))
            found[str(name)] = crc32(ascii(texts).encode(), found[str(name)])
    return found


def column_checks(source: FrameAdapter, n: int) -> dict[str, list[int]]:
    """Two checksums of some columns' first `n` rows: without regard to their order, and with.

    If only the second one changes, then rows have moved. If both do, the column was edited.
    """
    found = {}
    for name in islice(source.places, _COLUMNS_CHECKED):
        try:
            column = source.column(name)[:n]
        except TypeError:  # lists and the like
            continue
        values = column.values if column.missing is None else column.values * ~column.missing
        if values.min() == values.max():
            continue
        if column.kind == "number":
            with np.errstate(over="ignore"):  # a trip through CSV may change a float's last digit
                values = np.nan_to_num(values.astype(np.float32) + 0).view(np.int32)
        mixed = values.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        found[str(name)] = [int((mixed ^ (mixed >> np.uint64(29))).sum()), checksum(values)]
    return found


def binned_strata(layout: Layout) -> list[bool]:
    return [bool(levels.binned.any()) for levels in layout.strata]


def _describe(layout: Layout) -> dict[str, Any]:
    scheme, keys = layout.scheme, layout.keys
    return {
        "title": scheme.title,
        "traits": scheme.design.traits(),
        **{role: _texts(getattr(keys, role)) for role in KEY_ROLES},
        "breaks": keys.breaks,
        "pool": str(keys.pool),
        "binned": binned_strata(layout),
        "dependence": scheme.dependence.saved(),
        "skipped": {segment.label: segment.reason for segment in layout.segments.skipped},
        "written": _texts(scheme.override.columns if scheme.override else ()),
        "copies": layout.originals is not None,
        "seed": layout.seed,
        "stream": layout.segments.stream.key.hex(),
    }


def _passed_over(layout: Layout, rows: Array, n: int) -> list[list[int]]:
    """Where row order is time: the rows that follow unlisted ones, and how many each follows."""
    if layout.keys.index or not layout.design.ordered:
        return [[], []]
    order = positions(layout.segments.order)
    places = np.flatnonzero(np.bincount(rows, minlength=n)[order])
    counts = np.diff(places) - 1
    chosen = (counts > 0) & (np.diff(segment_at(layout.segments.offsets, places)) == 0)
    return [order[places[1:][chosen]].tolist(), counts[chosen].tolist()]


def _texts(names: Sequence[Hashable]) -> list[str]:
    return [str(name) for name in names]


def _pieces(text: str, n_lines: int) -> list[str]:
    """At most `n_lines` numbered pieces, and then the filler."""
    length = max(_PIECE_LENGTH, -(-len(text) // max(n_lines, 1)))
    starts = range(0, len(text), length)
    return [*(f"{i}{SEPARATOR}{text[at : at + length]}" for i, at in enumerate(starts)), SEPARATOR]
