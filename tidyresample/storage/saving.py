"""Writing the `tidy` table, which `loading.py` reads back.

Two columns make it safe to reload. `line` numbers its rows, so that they can be put back in order
and counted. `design` holds a JSON manifest, cut into numbered pieces that fit a spreadsheet cell.
"""

import json
import math
from collections.abc import Hashable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from tidyresample.arrays.rows import Array, Positions, RowSets, positions, segment_at, segment_of
from tidyresample.core.layout import Layout
from tidyresample.core.selection import Selection
from tidyresample.plans.strata import Levels
from tidyresample.reports.membership import require_room
from tidyresample.reports.output import Ours, build_frame, headings, id_columns, repeated
from tidyresample.storage.checksums import checksum, column_checks, key_checks, listed_rows

Shape: TypeAlias = Literal["table", "initial", "three-way"]

FORMAT = 3
KEY_ROLES = ("by", "strata", "group", "index", "label_end", "clusters", "row_id", "inherited")
SEPARATOR = "|"  # also fills the other lines, as a mostly empty column troubles CSV readers

_PIECE_LENGTH = 2000
_COLUMNS_IN_EVERY_TABLE = ("split_id", "row", "part", "line", "design")


def tidy(splits: Selection, row_id: Any, shape: Shape = "table") -> Any:
    """The frame to save: a line for each row of each part of each split."""
    source = splits.source
    layout = splits.layout
    parts = layout.design.parts
    if layout.design.reweights:
        raise ValueError(
            "`tidy` saves rows, and these replicates are weights. The same call with "
            f"seed={layout.seed} makes them again, and `stack()` lists them."
        )
    row_ids = _row_id_column(splits, row_id)
    require_room("tidy", splits, parts, _width(layout) + len(row_ids))

    rows, sizes = _rows_and_sizes(splits)
    lines = np.arange(len(rows))
    split_of_line = segment_of(sizes.sum(axis=0))
    part_of_line = np.tile(np.arange(len(parts)), len(splits)).repeat(sizes.T.ravel())
    keys, ids = id_columns(splits, split_of_line)
    membership = Ours(**ids, row=rows, part=repeated(source, list(parts), part_of_line))
    row_id_columns = {name: source.series(name, rows) for name in row_ids if name not in keys}
    safeguards = Ours(line=lines, design=None)

    # A column of the user's may push ours to another name, such as `row_`.
    _, membership_names, _, safeguard_names = headings(keys, membership, row_id_columns, safeguards)
    *_, row_heading, part_heading = membership_names
    line_heading, _ = safeguard_names
    manifest = {
        "format": FORMAT,
        "shape": shape,
        **_describe_design(layout),
        "headings": {"row": row_heading, "part": part_heading, "line": line_heading},
        "matched_by": str(row_ids[0]) if row_ids else None,
        "nested": splits.nesting is not None,
        **_describe_data(splits, rows),
        **_describe_splits(splits, rows, sizes),
    }
    pieces = _pieces(json.dumps(manifest, separators=(",", ":")), len(rows))
    safeguards["design"] = repeated(source, pieces, lines.clip(max=len(pieces) - 1))
    return build_frame(source, keys, membership, row_id_columns, safeguards)


def binned_strata(strata: Sequence[Levels]) -> list[bool]:
    """For each strata column, whether it was cut into bins."""
    return [bool(levels.binned.any()) for levels in strata]


def _row_id_column(splits: Selection, row_id: Any) -> tuple[Hashable, ...]:
    """The name of the column that identifies rows, or no name if positions do."""
    source = splits.source
    if row_id is None:
        row_id = source.default_row_id("`tidy` without `row_id`")
    if row_id is None:
        return ()
    name = source.name("row_id", row_id)
    source.row_order(name)  # refuses repeats
    return (name,)


def _width(layout: Layout) -> int:
    """The number of columns in the saved table, apart from any `row_id`."""
    fold_columns = ("repeat", "fold") if layout.scheme.has_folds else ()
    return len(layout.keys.by + fold_columns + _COLUMNS_IN_EVERY_TABLE)


def _rows_and_sizes(splits: Selection) -> tuple[Positions, Positions]:
    """Each split's analysis rows and then its assessment rows, and a (part, split) size table."""
    parts = splits.layout.design.parts
    part_by_part = RowSets.chained([splits.bulk(part) for part in parts])
    sizes = part_by_part.sizes.reshape(len(parts), -1)
    split_by_split = np.arange(sizes.size).reshape(sizes.shape).T.ravel()
    return part_by_part.take(split_by_split).rows, sizes


def _describe_design(layout: Layout) -> dict[str, Any]:
    """The manifest's entries for how the splits were made."""
    scheme = layout.scheme
    keys = layout.keys
    return {
        "title": scheme.title,
        "traits": scheme.design.traits(),
        **{role: _texts(getattr(keys, role)) for role in KEY_ROLES},
        "breaks": keys.breaks,
        "pool": str(keys.pool),
        "binned": binned_strata(layout.strata),
        "dependence": scheme.dependence.saved(),
        "skipped": {segment.label: segment.reason for segment in layout.segments.skipped},
        "written": _texts(scheme.override.columns if scheme.override else ()),
        "copies": layout.originals is not None,
        "seed": layout.seed,
        "stream": layout.segments.stream.key.hex(),
    }


def _describe_data(splits: Selection, rows: Array) -> dict[str, Any]:
    """The manifest's checksums, by which loading notices changed data or edited lines."""
    source = splits.source
    return {
        "n_rows": source.n,
        "rows_check": checksum(rows),
        "key_checks": key_checks(source, splits.layout.keys, listed_rows(rows, source.n)),
        "column_checks": column_checks(source, source.n),
    }


def _describe_splits(splits: Selection, rows: Array, sizes: Positions) -> dict[str, Any]:
    """The manifest's entries for each split, such as its id and its sets' sizes."""
    delays = splits.layout.plan.delays
    return {
        "ids": splits.ids(),
        "numbers": splits.own_numbers().tolist(),
        "folds": [numbers.tolist() for numbers in splits.folds().values()],
        "delays": None if delays is None else delays[positions(splits.numbers)].tolist(),
        "sizes": sizes.tolist(),
        "passed_over": _passed_over(splits.layout, rows, splits.source.n),
    }


def _passed_over(layout: Layout, rows: Array, n: int) -> list[list[int]]:
    """Where row order is time: the rows that follow unlisted ones, and how many each follows.

    A row is unlisted if no split holds it, as in a gap. Loading needs these to restore the gaps.
    """
    if layout.keys.index or not layout.design.ordered:
        return [[], []]
    order = positions(layout.segments.order)
    times_listed = np.bincount(rows, minlength=n)
    places = np.flatnonzero(times_listed[order])
    unlisted_before = np.diff(places) - 1
    in_same_segment = np.diff(segment_at(layout.segments.offsets, places)) == 0
    follows_gap = (unlisted_before > 0) & in_same_segment
    followers = order[places[1:][follows_gap]]
    return [followers.tolist(), unlisted_before[follows_gap].tolist()]


def _texts(names: Sequence[Hashable]) -> list[str]:
    return [str(name) for name in names]


def _pieces(text: str, n_lines: int) -> list[str]:
    """The text in at most `n_lines` numbered pieces, and then the filler for the other lines."""
    length = max(_PIECE_LENGTH, math.ceil(len(text) / max(n_lines, 1)))
    pieces = [text[start : start + length] for start in range(0, len(text), length)]
    numbered = [f"{number}{SEPARATOR}{piece}" for number, piece in enumerate(pieces)]
    return [*numbered, SEPARATOR]
