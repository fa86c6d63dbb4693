"""One line a split: the columns of `to_frame`, `notes` and the printed table."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from tidyresample.plans.arrays import Array, positions, within
from tidyresample.plans.offsets import segment_of
from tidyresample.reports.output import Ours, build_frame, headings, id_columns, repeated, tiled
from tidyresample.running.notes import Note
from tidyresample.table.selection import Selection


def size_columns(splits: Selection) -> dict[str, Array]:
    return {f"n_{part}": splits.sizes(part) for part in splits.layout.design.parts}


def end_rows(splits: Selection) -> dict[str, Array]:
    """For time splits with an index, the rows that hold each part's first and last time."""
    layout = splits.layout
    if not (layout.design.forecasts or layout.design.purged) or not layout.keys.index:
        return {}
    ends = positions(within(layout.segments.order, layout.plan.ends(positions(splits.numbers))))
    names = [f"{part}_{end}" for part in layout.design.parts for end in ("start", "end")]
    # A purged analysis set lies on both sides of the assessment set.
    first = 0 if layout.design.forecasts else 2
    return dict(zip(names[first:], ends[first:], strict=True))


def to_frame(splits: Selection) -> Any:
    source = splits.source
    keys, ids = id_columns(splits, np.arange(len(splits)))
    times = {
        name: source.series(splits.layout.keys.index[0], rows)
        for name, rows in end_rows(splits).items()
    }
    values = map(_result_column, splits.results.values())
    results = dict(zip(result_headings(splits), values, strict=True))
    last = Ours(splits=np.fromiter(splits, object, len(splits)))
    return build_frame(source, keys, Ours(ids | size_columns(splits) | times), results, last)


def result_headings(splits: Selection) -> list[Hashable]:
    """Result columns give way to the `by` keys, and our own columns to both."""
    return headings(dict.fromkeys(splits.layout.keys.by), Ours(splits.results))[1]


def notes_frame(splits: Selection, notes: Sequence[Note]) -> Any:
    by_number: dict[int, list[Note]] = {}
    for note in notes:
        by_number.setdefault(note.number, []).append(note)
    noted = splits[np.flatnonzero(np.isin(positions(splits.numbers), list(by_number)))]
    lines = [by_number[number] for number in noted.numbers]
    keys, ids = id_columns(noted, segment_of(np.array([len(line) for line in lines], np.intp)))
    for name in Note._fields[1:]:
        texts = [getattr(note, name) for line in lines for note in line]
        ids[name] = repeated(splits.source, texts, np.arange(len(texts)))
    frame = build_frame(splits.source, keys, ids)
    if not splits.layout.segments.skipped:
        return frame
    return splits.source.renumbered(splits.source.stacked([frame, _skipped_notes(splits)]))


def _skipped_notes(splits: Selection) -> Any:
    _, examples, reasons = zip(*splits.layout.segments.skipped, strict=True)
    keys = {name: splits.source.series(name, np.array(examples)) for name in splits.layout.keys.by}
    alike = {"step": ["split"], "kind": ["skipped"], "category": ["SmallSegment"]}
    notes = tiled(splits.source, alike, len(reasons))
    return build_frame(splits.source, keys, notes, Ours(message=list(reasons)))


def _result_column(values: list[Any]) -> Any:
    present = [value for value in values if value is not None]
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in present)
    if numeric or all(isinstance(value, str) for value in present):
        return values
    return np.fromiter(values, object, len(values))
