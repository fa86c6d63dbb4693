"""Reading the `tidy` table that `saving.py` wrote, and checking it against the data.

`source` is the data, and `saved` is the table, which has a line for each row of each part of each
split. The manifest is the JSON in its `design` column, which describes the splits and the data as
they were. `misfit` raises the error that the table does not match the data.
"""

import json
from fractions import Fraction
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, RowSets, unique
from tidyresample.core.dependence import Dependence, Serial, SerialBlocks
from tidyresample.core.design import FORECASTS, Design
from tidyresample.core.layout import ColumnOverride, Scheme, draw_numbers
from tidyresample.core.listing import Listing, without_skipped
from tidyresample.core.purging import Purging
from tidyresample.core.segment_data import KeyColumns, SegmentData
from tidyresample.core.segments import Segments
from tidyresample.core.spatial import Spatial
from tidyresample.frames.adapter import FrameAdapter, Implicit, Names
from tidyresample.plans.streams import Stream
from tidyresample.reports.output import stem
from tidyresample.storage import checksums, format_1, saving
from tidyresample.storage.matching import (
    NO_SHUFFLES,
    in_saved_order,
    is_assessed,
    known_names,
    matched_rows,
    misfit,
    saved_codes,
    whole_numbers,
    without_blank_rows,
)

Manifest: TypeAlias = dict[str, Any]  # the JSON in the `design` column

_DEPENDENCES = {each.kind: each for each in (Dependence, Serial, SerialBlocks, Purging, Spatial)}


class Loaded(NamedTuple):
    """What a saved table holds, with its rows found in the data."""

    listing: Listing
    scheme: Scheme
    data: SegmentData
    shape: saving.Shape = "table"
    nested: bool = False


def load(source: FrameAdapter, saved: FrameAdapter, row_id: Names, stated: KeyColumns) -> Loaded:
    """Read a table of any format. `stated` holds the `group` and `index` that the user gave."""
    saved = without_blank_rows(saved)
    manifest = _manifest(saved)
    if manifest is None:
        return Loaded(*format_1.read(source, saved, row_id, stated))
    scheme = _scheme(manifest)
    keys = _keys(source, manifest)
    if stated.group not in ((), keys.group) or stated.index not in ((), keys.index):
        raise ValueError(
            "`group` and `index` differ from those that `table` records. Leave them out."
        )
    lines, saved_rows = _lines_and_rows(saved, manifest)

    # Windows and hand-made splits leave rows out by design, so their data may have grown.
    may_grow = set(scheme.design.traits()) <= set(FORECASTS.traits())
    if source.n != manifest["n_rows"] and not may_grow:
        _wrong_length(source, manifest)

    # For each position that a row had when it was saved, the position that it has now.
    if row_id is None:
        _require_unmoved(source, saved, manifest, lines, saved_rows)
        new_position = np.arange(manifest["n_rows"])
    else:
        new_position = np.zeros(manifest["n_rows"], dtype=np.intp)
        new_position[saved_rows] = matched_rows(source, saved, source.name("row_id", row_id))[lines]

    data = _segment_data(source, keys, manifest, saved_rows, new_position, row_id)
    listing = _listing(manifest, new_position[saved_rows])
    return Loaded(listing, scheme, data, manifest["shape"], manifest["nested"])


def _manifest(saved: FrameAdapter) -> Manifest | None:
    """The manifest in the current format, or None if the table has no `design` column of ours."""
    pieces = _design_pieces(saved)
    if pieces is None:
        return None
    try:
        manifest: Manifest = json.loads("".join(pieces))
    except ValueError:
        _damaged("its `design` column is incomplete, or comes from several tables")
    if manifest["format"] > saving.FORMAT:
        raise ValueError("`table` was saved by a later release. Upgrade tidyresample.")
    return _from_format_2(manifest) if manifest["format"] == 2 else manifest


def _design_pieces(saved: FrameAdapter) -> list[str] | None:
    """The pieces of the manifest in order. A user's own column called `design` is passed over."""
    for name in saved.columns:
        if stem(name) != "design":
            continue
        distinct_cells = saved.values(name, saved_codes(saved, name).examples())
        cells = [str(cell).partition(saving.SEPARATOR) for cell in distinct_cells]
        # Each of our cells is "3|some text", or the filler "|".
        if all(separator and (not number or number.isdecimal()) for number, separator, _ in cells):
            numbered = sorted((int(number), text) for number, _, text in cells if number)
            return [text for _, text in numbered]
    return None


def _from_format_2(manifest: Manifest) -> Manifest:
    """Upgrade format 2, which has the fields of every kind of dependence side by side."""
    traits = manifest["traits"]
    if manifest["blocks"] and "replicates" in traits:
        length, method = manifest["blocks"]
        dependence = {"kind": "blocks", "length": length, "method": method}
    else:
        kind = "serial" if "ordered" in traits else "groups"
        dependence = {"kind": "purging" if "purged" in traits else kind}
        for name in ("gap", "embargo", "absent_times"):
            is_duration = isinstance(manifest[name], str)
            dependence[name] = [manifest[name]] if is_duration else manifest[name]
    return manifest | {"dependence": dependence, "delays": None}


def _scheme(manifest: Manifest) -> Scheme:
    """The way of resampling that the manifest records, unless it cannot be rebuilt from rows."""
    design = Design(**dict.fromkeys(manifest["traits"], True))
    if design.permutes:
        raise ValueError(NO_SHUFFLES)
    if manifest["copies"]:
        raise ValueError(
            "`table` holds inner splits of a bootstrap, and does not record which rows are copies. "
            "Save the outer table instead, and pass that to `nested_cv`."
        )
    written = tuple(manifest["written"])  # the name of any `draw_id` column
    dependence = manifest["dependence"]
    return Scheme(
        manifest["title"],
        design,
        has_folds=bool(manifest["folds"]),
        override=ColumnOverride(written, draw_numbers) if written else None,
        dependence=_DEPENDENCES[dependence["kind"]].load(dependence),
    )


def _keys(source: FrameAdapter, manifest: Manifest) -> KeyColumns:
    """The data's key columns, which the manifest names as text. Only inherited ones may be gone."""
    known = known_names(source)
    texts = {role: manifest[role] for role in saving.KEY_ROLES}
    texts["inherited"] = [text for text in texts["inherited"] if text in known]
    if texts["index"] == [str(Implicit.INDEX)] and source.time_index(None) is Implicit.INDEX:
        known[str(Implicit.INDEX)] = Implicit.INDEX
    lost = [text for role in texts for text in texts[role] if text not in known]
    if lost:
        misfit(f"the splits depend on {checks.listing(lost)}, which `data` lacks")
    names: Any = {role: tuple(known[text] for text in texts[role]) for role in texts}
    return KeyColumns(**names, breaks=manifest["breaks"], pool=Fraction(manifest["pool"]))


def _lines_and_rows(saved: FrameAdapter, manifest: Manifest) -> tuple[Array, Array]:
    """For each line as it was written: where it now stands in `saved`, and the row it names."""
    headings = manifest["headings"]
    lost = [name for name in headings.values() if name not in saved.places]
    if lost:
        _damaged(f"it has no column {checks.listing(lost)}")
    sizes = _set_sizes(manifest)
    line_numbers = whole_numbers(saved, headings["line"])
    lines = np.full(sizes.sum(), -1)
    if saved.n == len(lines) and 0 <= line_numbers.min() <= line_numbers.max() < saved.n:
        lines[line_numbers] = np.arange(saved.n)
    if lines.min() < 0:
        _damaged(f"lines are missing or repeated, as it has {saved.n:,} and had {len(lines):,}")

    rows = whole_numbers(saved, headings["row"])[lines]
    # The sets were written in turn: analysis, assessment, analysis and so on.
    was_assessed = np.resize([False, True], len(sizes)).repeat(sizes)
    same_parts = np.array_equal(is_assessed(saved, headings["part"])[lines], was_assessed)
    if checksums.checksum(rows) != manifest["rows_check"] or not same_parts:
        _damaged("its rows or parts have been edited")
    return lines, rows


def _set_sizes(manifest: Manifest) -> Array:
    """The size of each split's analysis set, and then of its assessment set."""
    return np.array(manifest["sizes"]).T.ravel()


def _require_unmoved(
    source: FrameAdapter, saved: FrameAdapter, manifest: Manifest, lines: Array, rows: Array
) -> None:
    """Refuse data whose rows stand elsewhere now: by their saved ids, or else by checksums."""
    if source.n < manifest["n_rows"]:
        _wrong_length(source, manifest)
    row_id = known_names(source).get(manifest["matched_by"])
    if row_id is None or manifest["matched_by"] not in known_names(saved):
        _require_same_columns(source, manifest)
    elif (matched_rows(source, saved, row_id)[lines] != rows).any():
        misfit(f"the rows have moved. Pass row_id={row_id!r} to find them")


def _require_same_columns(source: FrameAdapter, manifest: Manifest) -> None:
    """Refuse data whose checksums show that its rows have moved, or that it is other data.

    Some columns may have been edited, but none reordered. In data that grew, none may be edited.
    """
    current = checksums.column_checks(source, manifest["n_rows"])
    unchanged = []
    for name, (unordered_then, ordered_then) in manifest["column_checks"].items():
        if name not in current:
            continue
        unordered_now, ordered_now = current[name]
        same_values = unordered_now == unordered_then
        if same_values and ordered_now != ordered_then:
            misfit(
                f"the rows have moved, as {name!r} has the same values in another order. Splits "
                "that are saved with `tidy(row_id=...)` can follow their rows"
            )
        unchanged.append(same_values)
    if source.n > manifest["n_rows"] and not (unchanged and all(unchanged)):
        _wrong_length(source, manifest)
    if unchanged and not any(unchanged):
        misfit("none of the columns holds the values that it held")


def _segment_data(
    source: FrameAdapter,
    keys: KeyColumns,
    manifest: Manifest,
    saved_rows: Array,
    new_position: Array,
    row_id: Names,
) -> SegmentData:
    """The key columns, in the order that the rows had. They must still sort and group as before."""
    listed = new_position[checksums.listed_rows(saved_rows, manifest["n_rows"])]
    segments = Segments.read(source, keys.by, Stream(bytes.fromhex(manifest["stream"])))
    if row_id is not None:
        if len(unique(listed)) < len(listed):
            misfit(f"{row_id!r} finds the same row for different rows of `table`")
        # Where row order is time, these rows each came after so many that no split lists.
        followers, counts = np.array(manifest["passed_over"], np.intp)
        segments = in_saved_order(segments, listed, new_position[followers].repeat(counts))
    segments = segments.in_order_of(source, keys.row_id)

    current = checksums.key_checks(source, keys, listed)
    edited = [name for name, check in manifest["key_checks"].items() if current[name] != check]
    if edited:
        misfit(f"the rows have moved, or the key {checks.listing(edited)} has been edited")
    data = SegmentData.read(source, keys, without_skipped(segments, manifest["skipped"], listed))
    if saving.binned_strata(data.strata) != manifest["binned"]:
        misfit(f"the strata {checks.listing(manifest['strata'])} have changed their type")
    return data


def _listing(manifest: Manifest, rows: Array) -> Listing:
    """Cut `rows`, which hold each split's analysis and then its assessment set, into splits."""
    sets = RowSets.sized(rows, _set_sizes(manifest))
    return Listing(
        ids=manifest["ids"],
        analysis=sets.take(np.arange(0, len(sets), 2)),
        assessment=sets.take(np.arange(1, len(sets), 2)),
        numbers=np.array(manifest["numbers"]),
        folds=np.array(manifest["folds"]) if manifest["folds"] else None,
        seed=manifest["seed"],
        delays=np.array(manifest["delays"]) if manifest["delays"] else None,
    )


def _wrong_length(source: FrameAdapter, manifest: Manifest) -> NoReturn:
    misfit(f"it was made for {manifest['n_rows']:,} rows, not {source.n:,}")


def _damaged(reason: str) -> NoReturn:
    raise ValueError(
        f"`table` is not as `tidy()` gave it: {reason}. Load the whole table, and then pick "
        "splits from it with `filter` or `manual_rset`."
    )
