"""Choosing splits by the values in their id and result columns."""

import datetime as dt
from collections.abc import Iterable, Sequence
from numbers import Number
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames.columns import is_missing, key_text
from tidyresample.plans.arrays import Array, positions
from tidyresample.reports.output import Ours, headings
from tidyresample.reports.overview import result_headings
from tidyresample.table.selection import Selection


def filterable(splits: Selection) -> dict[Any, tuple[str, Any]]:
    """Each name that `to_frame` shows, with the kind of column that it is and its own name."""
    ids = ["split_id", *["repeat", "fold"] * splits.layout.scheme.has_folds]
    columns: dict[Any, Any] = {str(name): ("key", name) for name in splits.layout.keys.by}
    columns |= zip(result_headings(splits), (("result", n) for n in splits.results), strict=True)
    shown = headings(columns, Ours.fromkeys(ids))[1]
    return columns | {heading: ("id", name) for heading, name in zip(shown, ids, strict=True)}


def matches(splits: Selection, name: str, wanted: Any) -> Array:
    """Whether each split has one of the wanted values in that column."""
    layout, columns = splits.layout, filterable(splits)
    if name not in columns:
        hint = checks.suggestion(name, columns)
        raise ValueError(f"`filter` needs an id or result column, and {name!r} is neither. {hint}")
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str | bytes)
    options = list(wanted) if several else [wanted]
    kind, own = columns[name]
    if kind == "result":
        return _among(name, splits.results[own], options)
    if kind == "key":
        keys = layout.segments.keys[layout.keys.by.index(own)]
        return np.asarray(_among(name, keys, options)[splits.segment_places()])
    if own == "split_id":
        numbers = [layout.find(str(option)) for option in options]
        return np.isin(positions(splits.numbers), [k for k in numbers if k is not None])
    distinct, places = np.unique(splits.folds()[own], return_inverse=True)
    return np.asarray(_among(name, distinct.tolist(), options)[places])


def _among(name: str, values: Sequence[Any], options: Sequence[Any]) -> Array:
    """Values match as they would print, so that "2024-01-01" finds a date, and 1 finds True."""
    texts = set(map(_text, options))
    floats = np.array([value for value in values if isinstance(value, float | np.floating)])
    with np.errstate(over="ignore"):
        if np.array_equal(floats, floats.astype(np.float32), equal_nan=True):
            # The column may be float32, in which 0.1 is another number.
            texts |= {_text(np.float32(each)) for each in options if isinstance(each, float)}
    found = np.array([_text(value) in texts for value in values], dtype=bool)
    held, given = ({*map(_family, each)} - {None} for each in (values, options))
    if not found.any() and held and given - held:
        example = next(value for value in values if not is_missing(value))
        raise TypeError(
            f"`filter` cannot compare {checks.listing(options)} with {name!r}, which holds values "
            f"such as {example!r:.60}. Give a value of that kind, or a function of a split."
        )
    return found


def _text(value: Any) -> str:
    return key_text(int(value) if isinstance(value, bool | np.bool_) else value)


def _family(value: Any) -> type | None:
    """Values of different families are never equal."""
    if is_missing(value):
        return None
    if isinstance(value, dt.date | np.datetime64):
        return dt.tzinfo if getattr(value, "tzinfo", None) else dt.date
    if isinstance(value, Number | np.bool_):
        return Number
    return str if isinstance(value, str) else object
