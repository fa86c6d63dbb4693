"""A row for each split: the columns of `to_frame` and `notes`, and filtering on them.

A result column holds a value for each split, as `assign` adds. A note is an error or a warning that
a split gave. `Ours` marks columns that take a trailing underscore if the user has their name.
"""

import datetime as dt
from collections.abc import Hashable, Iterable, Sequence
from numbers import Number
from typing import Any, Literal, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, positions, segment_of
from tidyresample.core.selection import Selection, SplitHandle
from tidyresample.frames.columns import is_missing, key_text
from tidyresample.reports.output import Ours, build_frame, headings, id_columns, repeated, tiled
from tidyresample.running.notes import Note


def size_columns(splits: Selection) -> dict[str, Array]:
    return {f"n_{part}": splits.sizes(part) for part in splits.layout.design.parts}


def end_rows(splits: Selection) -> dict[str, Array]:
    """For time splits with an index, the rows that hold each part's first and last time."""
    layout = splits.layout
    if not (layout.design.forecasts or layout.design.purged) or not layout.keys.index:
        return {}
    ends = splits.ends()
    names = [f"{part}_{end}" for part in layout.design.parts for end in ("start", "end")]
    # A purged analysis set lies on both sides of the assessment set.
    first = 0 if layout.design.forecasts else 2
    return dict(zip(names[first:], ends[first:], strict=True))


def to_frame(splits: Selection, handles: Iterable[SplitHandle]) -> Any:
    """A row for each split: its ids, sizes, times and results, and last the user's `Split`."""
    source = splits.source
    keys, ids = id_columns(splits, np.arange(len(splits)))
    times = {
        name: source.series(splits.layout.keys.index[0], rows)
        for name, rows in end_rows(splits).items()
    }
    values = map(_result_column, splits.results.values())
    results = dict(zip(result_headings(splits), values, strict=True))
    last = Ours(splits=np.fromiter(handles, object, len(splits)))
    return build_frame(source, keys, Ours(ids | size_columns(splits) | times), results, last)


def result_headings(splits: Selection) -> list[Hashable]:
    """The result columns' names in `to_frame`, where they give way to the `by` keys."""
    _, result_names = headings(dict.fromkeys(splits.layout.keys.by), Ours(splits.results))
    return result_names


def notes_frame(splits: Selection, notes: Sequence[Note]) -> Any:
    """A row for each note, in the order of the splits, and then one for each skipped segment."""
    source = splits.source
    by_number: dict[int, list[Note]] = {}
    for note in notes:
        by_number.setdefault(note.number, []).append(note)
    has_notes = np.isin(positions(splits.numbers), list(by_number))
    noted = splits[np.flatnonzero(has_notes)]
    counts = np.array([len(by_number[number]) for number in noted.numbers], np.intp)
    in_order = [note for number in noted.numbers for note in by_number[number]]
    keys, columns = id_columns(noted, segment_of(counts))
    for name in ("step", "kind", "category", "message"):
        texts = [getattr(note, name) for note in in_order]
        columns[name] = repeated(source, texts, np.arange(len(texts)))
    frame = build_frame(source, keys, columns)
    if not splits.layout.segments.skipped:
        return frame
    return source.renumbered(source.stacked([frame, _skipped_notes(splits)]))


def _skipped_notes(splits: Selection) -> Any:
    """A row for each segment that `skip_small` left out, with the reason as its message."""
    source = splits.source
    _, example_rows, reasons = zip(*splits.layout.segments.skipped, strict=True)
    keys = {name: source.series(name, np.array(example_rows)) for name in splits.layout.keys.by}
    constants = {"step": ["split"], "kind": ["skipped"], "category": ["SmallSegment"]}
    notes = tiled(source, constants, len(reasons))
    return build_frame(source, keys, notes, Ours(message=list(reasons)))


def _result_column(values: list[Any]) -> Any:
    """Numbers and text are left for the library to type. Anything else is kept as objects."""
    present = [value for value in values if value is not None]
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in present)
    if numeric or all(isinstance(value, str) for value in present):
        return values
    return np.fromiter(values, object, len(values))


class Filterable(NamedTuple):
    """A column that `filter` can test, with the name that it has before any renaming."""

    kind: Literal["key", "result", "id"]
    name: Any


def filterable(splits: Selection) -> dict[Any, Filterable]:
    """The columns that `filter` can test, by the headings that `to_frame` gives them."""
    layout = splits.layout
    columns: dict[Any, Filterable] = {str(name): Filterable("key", name) for name in layout.keys.by}
    for heading, name in zip(result_headings(splits), splits.results, strict=True):
        columns[heading] = Filterable("result", name)
    ids = ["split_id", "repeat", "fold"] if layout.scheme.has_folds else ["split_id"]
    _, id_headings = headings(columns, Ours.fromkeys(ids))
    for heading, name in zip(id_headings, ids, strict=True):
        columns[heading] = Filterable("id", name)
    return columns


def matches(splits: Selection, heading: str, wanted: Any) -> Array:
    """Whether each split has the wanted value, or one of them, in that column."""
    layout = splits.layout
    columns = filterable(splits)
    if heading not in columns:
        raise ValueError(
            f"`filter` needs an id or result column, and {heading!r} is neither. "
            f"{checks.suggestion(heading, columns)}"
        )
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str | bytes)
    options = list(wanted) if several else [wanted]
    kind, name = columns[heading]
    if kind == "result":
        return _among(heading, splits.results[name], options)
    if kind == "key":
        segment_keys = layout.segments.keys[layout.keys.by.index(name)]
        return np.asarray(_among(heading, segment_keys, options)[splits.segment_places()])
    if name == "split_id":
        numbers = [layout.labels.find(str(option)) for option in options]
        return np.isin(positions(splits.numbers), [each for each in numbers if each is not None])
    distinct, places = np.unique(splits.folds()[name], return_inverse=True)
    return np.asarray(_among(heading, distinct.tolist(), options)[places])


def _among(heading: str, values: Sequence[Any], options: Sequence[Any]) -> Array:
    """Whether each value is one of the options.

    They match as they would print, so that "2024-01-01" finds a date, and 1 finds True.
    """
    texts = set(map(_text, options))
    with np.errstate(over="ignore"):
        if _could_be_float32(values):  # in which 0.1 is another number
            texts |= {_text(np.float32(each)) for each in options if isinstance(each, float)}
    is_match = np.array([_text(value) in texts for value in values], dtype=bool)
    if not is_match.any():
        _require_comparable(heading, values, options)
    return is_match


def _could_be_float32(values: Sequence[Any]) -> bool:
    """Whether every float among the values is exact in single precision."""
    floats = np.array([value for value in values if isinstance(value, float | np.floating)])
    return np.array_equal(floats, floats.astype(np.float32), equal_nan=True)


def _require_comparable(heading: str, values: Sequence[Any], options: Sequence[Any]) -> None:
    """Refuse an option of a kind that the column does not hold, as it could never match."""
    column_families = set(map(_family, values)) - {None}
    option_families = set(map(_family, options)) - {None}
    if column_families and not option_families <= column_families:
        example = next(value for value in values if not is_missing(value))
        raise TypeError(
            f"`filter` cannot compare {checks.listing(options)} with {heading!r}, which holds "
            f"values such as {example!r:.60}. Give a value of that kind, or a function of a split."
        )


def _text(value: Any) -> str:
    """A value as `filter` compares it, with True and False as 1 and 0."""
    return key_text(int(value) if isinstance(value, bool | np.bool_) else value)


def _family(value: Any) -> str | None:
    """A value's broad kind, or None if it is missing. Different families are never equal."""
    if is_missing(value):
        return None
    if isinstance(value, dt.date | np.datetime64):
        return "zoned time" if getattr(value, "tzinfo", None) else "time"
    if isinstance(value, Number | np.bool_):
        return "number"
    return "text" if isinstance(value, str) else "other"
