"""A table as text and as notebook HTML. Only the splits that are shown are worked out."""

import datetime as dt
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from html import escape
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import lengths_of, unique
from tidyresample.core.selection import Selection
from tidyresample.frames.columns import key_text
from tidyresample.plans.strata import Levels
from tidyresample.reports.overview import end_rows, size_columns
from tidyresample.running.notes import Note

_AT_EACH_END = 5
_WIDEST_CELL = 32
_MOST_READINGS = 3


class Summarising(ABC):
    """The value of a result column that has something to say in its table's heading."""

    @abstractmethod
    def summary(self, splits: Selection) -> list[str]:
        """The lines to add."""


def as_text(splits: Selection, notes: Sequence[Note]) -> str:
    """The heading as comments, and then the cells, with ids to the left and the rest right."""
    lines = [f"# {line}" for line in _heading(splits, notes)]
    grid = _grid(splits)
    id_width, *widths = (max(map(len, column)) for column in zip(*grid, strict=True))
    for split_id, *cells in grid:
        padded = [split_id.ljust(id_width), *map(str.rjust, cells, widths)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def as_html(splits: Selection, notes: Sequence[Note]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    title, *details = map(escape, _heading(splits, notes))
    header, *lines = _grid(splits)
    # No colours of our own, so the notebook's theme applies. The classes turn MathJax off.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p>{'<br>'.join([f'<strong>{title}</strong>', *details])}</p>"
        f'<table class="dataframe"><thead>{row(header, "th")}</thead>'
        f"<tbody>{''.join(row(line, 'td') for line in lines)}</tbody></table></div>"
    )


def _heading(splits: Selection, notes: Sequence[Note]) -> list[str]:
    """The lines above the table: its title, how it was made, and what its results and notes say."""
    rows = checks.counted(splits.source.n, "row") if splits.reader.knows_sizes else "a lazy table"
    counts = f"{checks.counted(len(splits), 'split')} of {rows}"
    lines = [f"{splits.layout.scheme.title}: {counts}", *describe(splits)]
    for values in splits.results.values():
        if values and isinstance(values[0], Summarising):
            lines += values[0].summary(splits)
    if notes:
        kinds = Counter({"error": 0, "warning": 0})
        kinds.update(note.kind for note in notes)
        counted = [checks.counted(count, kind) for kind, count in kinds.items()]
        lines.append(f"notes: {', '.join(counted)}; see .notes()")
    return lines


def _grid(splits: Selection) -> list[list[str]]:
    """The rows of text to show, under their header. A long table loses its middle."""
    if len(splits) <= 2 * _AT_EACH_END + 2:
        return _cells(splits)
    header, *head = _cells(splits[:_AT_EACH_END])
    _, *tail = _cells(splits[-_AT_EACH_END:])
    return [header, *head, ["..."] * len(header), *tail]


def _cells(splits: Selection) -> list[list[str]]:
    """A header, and a row of text for each split."""
    columns = [["split_id", *splits.ids()]]
    if splits.reader.knows_sizes:
        for name, sizes in size_columns(splits).items():
            columns.append([name, *(f"{size:,}" for size in sizes)])
    for name, rows in end_rows(splits).items():
        times = splits.source.values(splits.layout.keys.index[0], rows)
        columns.append([name, *map(_time, times)])
    for name, values in splits.results.items():
        columns.append([name, *map(_result, values)])
    return [list(line) for line in zip(*columns, strict=True)]


def _time(value: Any) -> str:
    """A time as text, with its offset from UTC if it has a zone."""
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.isoformat(" ")
    return key_text(value)


def _result(value: Any) -> str:
    """A value of a result column, on one short line."""
    if isinstance(value, float | np.floating):
        return f"{value:.6g}"
    if value is not None and not np.isscalar(value):
        return f"<{type(value).__name__}>"
    text = " ".join(str(value).split())
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."


def describe(splits: Selection) -> list[str]:
    """The lines of a heading that say how the splits were made."""
    layout = splits.layout
    keys = layout.keys
    lines = []
    if keys.by:
        is_whole = len(splits) == layout.plan.count  # if so, millions of splits need not be read
        segments = layout.segments if is_whole else unique(splits.segment_places())
        lines.append(f"by: {_names(keys.by)} ({checks.counted(len(segments), 'segment')})")
    if layout.segments.skipped:
        skipped = [segment.label for segment in layout.segments.skipped]
        count = checks.counted(len(skipped), "small segment")
        lines.append(f"skipped: {count} ({checks.listing(skipped)}); see .notes()")
    if keys.strata:
        lines.append(f"strata: {', '.join(map(_readings, keys.strata, layout.strata))}")
    if layout.design.hashed:
        lines.append(f"key: {_names(keys.group)}")
    elif keys.group:
        count = f" ({checks.counted(len(layout.groups.sizes), 'group')})" if layout.groups else ""
        lines.append(f"group: {_names(keys.group)}{count}")
    if keys.index or layout.design.ordered:
        lines.append(f"ordered by: {_names(keys.index) or 'row order'}")
    lines += layout.scheme.dependence.describe(keys)
    lines += layout.describe_partial(splits.numbers)
    if keys.row_id:
        lines.append(f"row_id: {_names(keys.row_id)}")
    if layout.seed is not None:
        lines.append(f"seed: {layout.seed}")
    return lines


def _names(names: Sequence[Hashable]) -> str:
    return ", ".join(map(str, names))


def _readings(name: Hashable, levels: Levels) -> str:
    """How a strata column was read, such as "y (2 classes + missing)". Segments may differ."""
    counts = lengths_of(levels.codes.starts) - levels.missing - levels.pooled
    traits = (counts, levels.binned, levels.missing, levels.pooled)  # each by segment
    distinct = dict.fromkeys(zip(*(trait.tolist() for trait in traits), strict=True))
    readings = [_reading(*each) for each in distinct]
    text = " or ".join(readings[:_MOST_READINGS])
    if len(readings) > _MOST_READINGS:
        text += " or others"
    if len(readings) > 1:
        text += ", by segment"
    return f"{name} ({text})"


def _reading(count: int, binned: bool, missing: bool, pooled: bool) -> str:
    """One way in which a strata column was read, such as "4 quantile bins + missing"."""
    text = checks.counted(count, "quantile bin" if binned else "class")
    if missing:
        text += " + missing"
    if pooled:
        text += " + pooled"
    return text
