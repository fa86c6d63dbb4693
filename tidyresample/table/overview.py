"""One line a split: the columns of `to_frame`, `notes` and the printed table."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames.columns import key_text
from tidyresample.plans.base import Array, Part, positions, within
from tidyresample.table.layout import as_array
from tidyresample.table.notes import Note
from tidyresample.table.selection import Selection, named_apart


def size_columns(splits: Selection) -> dict[str, Array]:
    return {f"n_{part}": splits.sizes(part) for part in splits.layout.design.parts}


def end_rows(splits: Selection) -> dict[str, Array]:
    """For time splits with an index, the rows that hold each part's first and last time."""
    layout = splits.layout
    if not layout.design.forecasts or not layout.roles.index:
        return {}
    ends = np.empty((4, len(splits)), dtype=np.intp)
    for segment, places, ks in layout.by_segment(splits.numbers):
        ends[:, places] = positions(within(segment.rows, segment.plan.ends(ks)))
    parts: Sequence[Part] = layout.design.parts
    return dict(
        zip((f"{part}_{end}" for part in parts for end in ("start", "end")), ends, strict=True)
    )


def to_frame(splits: Selection) -> Any:
    source = splits.source
    keys, ids = splits.id_columns()
    times = {
        name: source.series(splits.layout.roles.index[0], rows)
        for name, rows in end_rows(splits).items()
    }
    results = named_apart(
        {name: _result_column(values) for name, values in splits.results.items()}, keys
    )
    ours = named_apart(ids | size_columns(splits) | times, [*keys, *results])
    last = named_apart({"splits": np.fromiter(splits, object, len(splits))}, [*keys, *results])
    return source.build(keys | ours | results | last)


def notes_frame(splits: Selection, notes: Sequence[Note]) -> Any:
    by_number: dict[int, list[Note]] = {}
    for note in notes:
        by_number.setdefault(note.number, []).append(note)
    noted = splits[np.flatnonzero(np.isin(as_array(splits.numbers), list(by_number)))]
    lines = [by_number[number] for number in noted.numbers]
    keys, ids = noted.id_columns(np.array([len(line) for line in lines], dtype=np.intp))
    for name in Note._fields[1:]:
        texts = [getattr(note, name) for line in lines for note in line]
        ids[name] = splits.spread([*texts, ""], np.arange(len(texts)))
    return splits.source.build(keys | named_apart(ids, keys))


def _result_column(values: list[Any]) -> Any:
    present = [value for value in values if value is not None]
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in present)
    if numeric or all(isinstance(value, str) for value in present):
        return values
    return np.fromiter(values, object, len(values))


def matches(splits: Selection, name: str, wanted: Any) -> Array:
    """Whether each split has one of the wanted values in an id or result column."""
    layout = splits.layout
    options = (
        list(wanted)
        if isinstance(wanted, Iterable) and not isinstance(wanted, str | bytes)
        else [wanted]
    )
    if name in layout.roles.by:
        texts = set(map(key_text, options))
        keys = (segment.key[layout.roles.by.index(name)] for segment in layout.segments)
        return np.array([key_text(key) in texts for key in keys])[
            layout.segment_places(splits.numbers)
        ]
    if name in splits.results:
        return np.array([value in options for value in splits.results[name]], dtype=bool)
    if name == "split_id":
        numbers = [layout.find(str(option)) for option in options]
        return np.isin(
            as_array(splits.numbers), [number for number in numbers if number is not None]
        )
    if name in (folds := splits.folds()):
        return np.isin(folds[name], options)
    hint = checks.suggestion(name, [*layout.roles.by, "split_id", *folds, *splits.results])
    raise ValueError(f"`filter` needs an id or result column, and {name!r} is neither. {hint}")
