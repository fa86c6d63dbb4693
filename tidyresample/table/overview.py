"""One line a split: the columns of `to_frame`, `notes` and the printed table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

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
