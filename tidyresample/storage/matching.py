"""Reading the columns of a saved table, and matching its names and rows to the data.

`source` is the data, and `saved` is the table, which has a line for each row of each part of each
split. A row of the data is listed if some line names it.
"""

import datetime as dt
import re
from collections.abc import Hashable
from typing import Any, NoReturn

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes, factorize, order_within
from tidyresample.arrays.rows import Array, complement, inverse
from tidyresample.core.segments import Segments
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.plans.base import PARTS

NO_SHUFFLES = "A tidy table does not record shuffles. Make them again with the same seed."

_JOINED_HEADINGS = re.compile(r'split_id_*"?([;,|\t ])"?(?:repeat|row)')
_LINES_SEARCHED = 20


def known_names(source: FrameAdapter) -> dict[str, Hashable]:
    """The frame's names by their text, which is all that a file keeps of them."""
    return {str(name): name for name in [*source.index_levels(), *source.places]}


def without_blank_rows(saved: FrameAdapter) -> FrameAdapter:
    """Drop the rows in which every cell is empty, which a spreadsheet may add."""
    blank = np.ones(saved.n, dtype=bool)
    for name in reversed(saved.columns):
        missing = saved.column(name).missing
        if missing is None:
            return saved
        blank &= missing
    return saved if blank.all() else wrap(saved.take(np.flatnonzero(~blank)))


def require_read_rightly(saved: FrameAdapter) -> None:
    """For a table that lacks our columns: say so if its file was read with the wrong options."""
    headings = [str(name) for name in saved.columns]
    for heading in headings:
        if joined := _JOINED_HEADINGS.search(heading):
            separator = joined[1]
            raise ValueError(
                f"`table` has all its headings in one column, as its file's separator is "
                f"{separator!r}. Read it with `sep={separator!r}` in pandas, or "
                f"`separator={separator!r}` in polars."
            )
    ours = {"split_id", "row", "part"}
    if not ours <= set(headings) and ours <= {heading.strip().lower() for heading in headings}:
        raise ValueError(
            "`table` has capitals or spaces in the headings that `tidy()` gave it: "
            f"{checks.listing(headings, 10)}. Rename them."
        )
    top = np.arange(min(saved.n, _LINES_SEARCHED))
    if any("split_id" in str(cell) for name in saved.columns for cell in saved.values(name, top)):
        raise ValueError(
            "`table` has its headings among its rows, so its file has other lines above them. "
            "Skip those, with `skiprows` in pandas or `skip_rows` in polars."
        )


def saved_codes(saved: FrameAdapter, name: Hashable) -> Codes:
    """Number the distinct values of a saved column, which may have none missing."""
    column = saved.column(name)
    column.require_complete("table", name)
    return factorize(column.values)


def whole_numbers(saved: FrameAdapter, name: Hashable) -> Array:
    column = saved.column(name)
    column.require_complete("table", name)
    numbers = column.values.astype(np.intp, copy=False)
    if column.kind != "number" or (numbers != column.values).any():
        raise ValueError(f"`table` column {name!r} must hold whole numbers. Read it as integers.")
    return numbers


def is_assessed(saved: FrameAdapter, name: Hashable) -> Array:
    """For each line, whether its `part` column, which has this name, says "assessment"."""
    parts = saved_codes(saved, name)
    names = saved.values(name, parts.examples())
    if not set(names) <= set(PARTS):
        raise ValueError(f"`table` may hold only the parts {PARTS}, not {checks.listing(names)}.")
    return np.asarray(np.equal(names, "assessment")[parts.of_row])


def matched_rows(source: FrameAdapter, saved: FrameAdapter, name: Hashable) -> Array:
    """For each saved line, the row of the data that has the same id in the column `name`."""
    heading = known_names(saved).get(str(name))
    if heading is None:
        raise ValueError(f"`table` has no column {name!r}. Save it with `tidy(row_id={name!r})`.")
    source.row_order(name)  # refuses repeats
    id_codes = saved_codes(saved, heading)
    examples = id_codes.examples()
    data_ids = source.array(name)
    saved_ids = saved.array(heading)[examples]
    if data_ids.dtype.kind == saved_ids.dtype.kind == "i":
        row_of_id = _matched_as_integers(data_ids, saved_ids)
    else:
        row_of_id = _matched_as_text(source, name, saved.values(heading, examples))
    lost = saved.values(heading, examples[row_of_id < 0])
    if lost:
        misfit(
            f"no row has {name!r} = {checks.listing(map(key_text, lost))}. Check that the column "
            "was read with the same type"
        )
    rows: Array = row_of_id[id_codes.of_row]
    return rows


def _matched_as_integers(data_ids: Array, saved_ids: Array) -> Array:
    """The row that has each saved id, or -1 if none has."""
    order = data_ids.argsort()
    rows: Array = order.take(data_ids[order].searchsorted(saved_ids), mode="clip")
    rows[data_ids[rows] != saved_ids] = -1
    return rows


def _matched_as_text(source: FrameAdapter, name: Hashable, saved_ids: list[Any]) -> Array:
    """The row that has each saved id, or -1 if none has. A file may have changed the ids' type."""
    data_ids = source.values(name, np.arange(source.n))
    if isinstance(saved_ids[0], str) and isinstance(data_ids[0], dt.date):
        saved_ids = list(map(dt.datetime.fromisoformat, saved_ids))
    row_of_text = {key_text(value): row for row, value in enumerate(data_ids)}
    return np.array([row_of_text.get(key_text(value), -1) for value in saved_ids])


def in_saved_order(segments: Segments, listed: Array, followers: Array) -> Segments:
    """Put the listed rows in their old order, which gives the old inner splits and horizons.

    `followers` are the listed rows that came just after unlisted ones, once for each of those.
    Unlisted rows come last, except that one goes before each follower, to keep its gap.
    """
    n = int(segments.offsets[-1])
    segment_of_row = segments.of_rows(n)
    unlisted = complement(listed, n)
    ranks = 2 * inverse(np.append(listed, unlisted))  # even, which leaves room before each row

    # Pair each segment's first follower with its first unlisted row, and so on while those last.
    unlisted = unlisted[segment_of_row[unlisted].argsort(kind="stable")]
    followers = followers[segment_of_row[followers].argsort(kind="stable")]
    unlisted_segments = segment_of_row[unlisted]
    follower_segments = segment_of_row[followers]
    place_in_segment = np.arange(len(followers)) - follower_segments.searchsorted(follower_segments)
    partners = unlisted_segments.searchsorted(follower_segments) + place_in_segment
    has_partner = partners < unlisted_segments.searchsorted(follower_segments, "right")
    ranks[unlisted[partners[has_partner]]] = ranks[followers[has_partner]] - 1

    order = order_within(ranks[segments.order], segments.offsets)
    return segments if order is None else segments.rearranged(order)


def misfit(reason: str) -> NoReturn:
    raise ValueError(
        f"`table` does not fit `data`: {reason}. Use the frame that the splits were made from."
    )
