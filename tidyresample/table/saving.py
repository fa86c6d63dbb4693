"""Writing the `tidy` table. `splitters/stored.py` reads it back.

Two columns make it safe to reload. `line` numbers its lines, so that they can be put back in order
and counted. `design` holds a JSON manifest, cut into numbered pieces that fit a spreadsheet cell.
"""

import json
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Any, Literal, TypeAlias
from zlib import crc32

import numpy as np

from tidyresample.frames.columns import key_text
from tidyresample.frames.source import Source
from tidyresample.plans.base import Array, RowSets
from tidyresample.plans.codes import factorize
from tidyresample.plans.strata import inverse
from tidyresample.table.layout import Layout, Roles, as_array
from tidyresample.table.membership import require_identifier, require_room
from tidyresample.table.selection import Selection, named_apart

Shape: TypeAlias = Literal["table", "initial", "three-way"]

FORMAT = 2
ROLES = ("by", "strata", "group", "index", "clusters", "inherited")
SEPARATOR = "|"  # also fills the other lines, as a mostly empty column troubles CSV readers

_PIECE_LENGTH = 2000
_COLUMNS_CHECKED = 12


def tidy(splits: Selection, row_id: Any, shape: Shape = "table") -> Any:
    source, layout, parts = splits.source, splits.layout, splits.layout.design.parts
    row_ids = () if row_id is None else (source.name("row_id", row_id),)
    for name in row_ids:
        require_identifier(source, name)
    width = len(layout.roles.by) + 2 * layout.scheme.has_folds + 5 + len(row_ids)
    require_room("tidy", splits, parts, width)
    sets = RowSets.of(
        [rows for each in zip(*map(splits.rows, parts), strict=True) for rows in each]
    )
    rows, sizes = sets.rows, sets.sizes.reshape(-1, len(parts))
    keys, ids = splits.id_columns(sizes.sum(axis=1))
    part = splits.spread(list(parts), (np.arange(sizes.size) % len(parts)).repeat(sets.sizes))
    theirs = {name: source.series(name, rows) for name in row_ids}
    ours = named_apart({**ids, "row": rows, "part": part}, [*keys, *theirs])
    line, design = named_apart(dict.fromkeys(["line", "design"]), [*keys, *ours, *theirs])
    headings = dict(zip(["row", "part", "line"], [*list(ours)[-2:], line], strict=True))
    manifest = {
        "format": FORMAT,
        "shape": shape,
        **_describe(layout),
        "headings": headings,
        "row_id": str(row_ids[0]) if row_ids else None,
        "n_rows": source.n,
        "rows_check": checksum(rows),
        "key_checks": key_checks(source, layout.roles, listed_rows(rows, source.n)),
        "column_checks": column_checks(source, source.n),
        "ids": splits.ids(),
        "numbers": _numbers(splits).tolist(),
        "folds": [numbers.tolist() for numbers in splits.folds().values()],
        "sizes": sizes.T.tolist(),
    }
    pieces = _pieces(json.dumps(manifest, separators=(",", ":")), len(rows))
    lines = np.arange(len(rows))
    added = {line: lines, design: splits.spread(pieces, lines.clip(max=len(pieces) - 1))}
    return source.build(keys | ours | theirs | added)


def checksum(numbers: Array) -> int:
    return crc32(np.ascontiguousarray(numbers, dtype="<i8").data)


def listed_rows(rows: Array, n: int) -> Array:
    """The distinct rows, ascending."""
    listed = np.zeros(n, dtype=bool)
    listed[rows] = True
    return np.flatnonzero(listed)


def key_checks(source: Source, roles: Roles, rows: Array) -> dict[str, int]:
    """For each key column, a checksum of how it sorts or groups `rows`, in whatever dtype."""
    found = {}
    for name in dict.fromkeys(roles.index + roles.by + roles.group + roles.strata):
        column = source.column(name)[rows]
        codes = factorize(column.values, column.missing)
        examples = codes.examples()
        # Text and numbers sort differently, so only times are told apart by their order.
        ranks = np.arange(len(examples)) if name in roles.index else inverse(examples.argsort())
        found[str(name)] = checksum(ranks[codes.of_row])
        # Segments are known by their keys, and a stretch of time by its ends.
        named = np.sort(examples) if name in roles.by else examples[[0, -1]]
        if name in roles.by + roles.index:
            texts = list(map(key_text, source.values(name, rows[named])))
            found[str(name)] = crc32(ascii(texts).encode(), found[str(name)])
    return found


def column_checks(source: Source, n: int) -> dict[str, list[int]]:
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
    places = range(len(layout.roles.strata))
    return [any(segment.strata[place].binned for segment in layout.segments) for place in places]


def _describe(layout: Layout) -> dict[str, Any]:
    scheme, roles = layout.scheme, layout.roles
    return {
        "title": scheme.title,
        "traits": scheme.design.traits(),
        **{role: _texts(getattr(roles, role)) for role in ROLES},
        "breaks": roles.breaks,
        "pool": str(roles.pool),
        "binned": binned_strata(layout),
        "blocks": scheme.blocks,
        "written": _texts(scheme.edit.columns if scheme.edit else ()),
        "nested": scheme.inner is not None,
        "copies": layout.originals is not None,
        "seed": layout.seed,
        "stream": layout.stream.key.hex(),
    }


def _texts(names: Sequence[Hashable]) -> list[str]:
    return [str(name) for name in names]


def _numbers(splits: Selection) -> Array:
    """Each split's number in its segment's stream, or -1 for an apparent split."""
    numbers = np.full(len(splits), -1)
    drawn = np.flatnonzero(~splits.layout.is_apparent(splits.numbers))
    for segment, places, ks in splits.layout.by_segment(as_array(splits.numbers)[drawn]):
        numbers[drawn[places]] = [segment.plan.number(k) for k in ks]
    return numbers


def _pieces(text: str, n_lines: int) -> list[str]:
    """At most `n_lines` numbered pieces, and then the filler."""
    length = max(_PIECE_LENGTH, -(-len(text) // max(n_lines, 1)))
    starts = range(0, len(text), length)
    return [*(f"{i}{SEPARATOR}{text[at : at + length]}" for i, at in enumerate(starts)), SEPARATOR]
