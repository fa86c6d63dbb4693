"""Reading the columns of a saved table, and matching its names and rows to the data."""

import datetime as dt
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


def known_names(source: FrameAdapter) -> dict[str, Hashable]:
    """The frame's names by their text, which is all that a file keeps of them."""
    return {str(name): name for name in [*source.index_levels(), *source.places]}


def without_blank_rows(saved: FrameAdapter) -> FrameAdapter:
    """A spreadsheet may add rows in which every cell is empty."""
    blank = np.ones(saved.n, dtype=bool)
    for name in reversed(saved.columns):
        missing = saved.column(name).missing
        if missing is None:
            return saved
        blank &= missing
    return saved if blank.all() else wrap(saved.take(np.flatnonzero(~blank)))


def saved_codes(saved: FrameAdapter, name: Hashable) -> Codes:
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
    parts = saved_codes(saved, name)
    names = saved.values(name, parts.examples())
    if not set(names) <= set(PARTS):
        raise ValueError(f"`table` may hold only the parts {PARTS}, not {checks.listing(names)}.")
    return np.asarray(np.equal(names, "assessment")[parts.of_row])


def matched_rows(source: FrameAdapter, saved: FrameAdapter, name: Hashable) -> Array:
    """For each saved line, the row of the data that has the same id."""
    heading = known_names(saved).get(str(name))
    if heading is None:
        raise ValueError(f"`table` has no column {name!r}. Save it with `tidy(row_id={name!r})`.")
    source.row_order(name)  # refuses repeats
    ids = saved_codes(saved, heading)
    own, wanted = source.array(name), saved.array(heading)[ids.examples()]
    if own.dtype.kind == wanted.dtype.kind == "i":
        order = own.argsort()
        found = order.take(own[order].searchsorted(wanted), mode="clip")
        found[own[found] != wanted] = -1
    else:
        found = _matched_as_text(source, name, saved.values(heading, ids.examples()))
    if lost := saved.values(heading, ids.examples()[found < 0]):
        misfit(
            f"no row has {name!r} = {checks.listing(map(key_text, lost))}. Check that the column "
            "was read with the same type"
        )
    rows: Array = found[ids.of_row]
    return rows


def _matched_as_text(source: FrameAdapter, name: Hashable, wanted: list[Any]) -> Array:
    """A file may have changed the ids' type. -1 marks one that no row has."""
    own = source.values(name, np.arange(source.n))
    if isinstance(wanted[0], str) and isinstance(own[0], dt.date):
        wanted = list(map(dt.datetime.fromisoformat, wanted))
    places = {key_text(value): row for row, value in enumerate(own)}
    return np.array([places.get(key_text(value), -1) for value in wanted])


def in_saved_order(segments: Segments, listed: Array, followers: Array) -> Segments:
    """Put the listed rows in their old order, which gives the old inner splits and horizons.

    Unlisted rows come last, except that one goes before each of `followers`, to keep its gap.
    """
    n = int(segments.offsets[-1])
    unlisted, segment = complement(listed, n), segments.of_rows(n)
    ranks = 2 * inverse(np.append(listed, unlisted))
    unlisted, followers = (r[segment[r].argsort(kind="stable")] for r in (unlisted, followers))
    homes = segment[followers]
    spare = (
        segment[unlisted].searchsorted(homes) + np.arange(len(homes)) - homes.searchsorted(homes)
    )
    found = spare < segment[unlisted].searchsorted(homes, "right")
    ranks[unlisted[spare[found]]] = ranks[followers[found]] - 1
    order = order_within(ranks[segments.order], segments.offsets)
    return segments if order is None else segments.rearranged(order)


def misfit(reason: str) -> NoReturn:
    raise ValueError(
        f"`table` does not fit `data`: {reason}. Use the frame that the splits were made from."
    )
