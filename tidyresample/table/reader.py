"""Taking a split's rows from the frame, and reading ahead when splits are read in order."""

from collections.abc import Hashable
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from tidyresample.frames import wrap
from tidyresample.frames.source import Source
from tidyresample.plans.base import Part, Rows, compact
from tidyresample.plans.windows import Windows
from tidyresample.table.layout import Layout

Columns: TypeAlias = tuple[Hashable, ...] | None

# Small splits cost mostly overhead, so up to this many share one draw and one gather.
_MOST_SPLITS = 64
_MOST_CELLS = 2**16
_MOST_WINDOWS = 8


class Reader:
    """A frame and its layout, shared by a table and its splits."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self._windows: dict[tuple[Part, Columns], _Window] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.source, self.layout)

    def rows(self, number: int, part: Part) -> Rows:
        known = (
            w
            for (side, _), w in list(self._windows.items())
            if side == part and number in w.numbers
        )
        window = next(known, None) or self._window(number, part, None)
        return window.rows[number - window.numbers.start]

    def frame(self, number: int, part: Part, columns: Any) -> Any:
        source, edit = self.source, self.layout.scheme.edit
        if edit is None:
            names = None if columns is None else source.names("columns", columns, keys=False)
            return self._window(number, part, names).frame(number)
        frame = self._window(number, part, None).frame(number)
        values = edit.values(source, *self.layout.locate(number), part)
        for name, column in zip(edit.columns, values, strict=False):
            frame = source.with_column(frame, name, column)
        if columns is None:
            return frame
        edited = wrap(frame)
        return edited.take(slice(0, edited.n), edited.names("columns", columns, keys=False))

    def _window(self, number: int, part: Part, columns: Columns) -> "_Window":
        window = self._windows.get((part, columns))
        if window is None or number not in window.numbers:
            source = self._narrowed(columns) if window is None else window.source
            in_order = window is not None and number == window.numbers.stop
            wanted = min(4 * len(window.numbers), _MOST_SPLITS) if window and in_order else 1
            numbers = self._affordable(number, wanted, source.width)
            window = _Window(source, numbers, self.layout.rows(numbers, part))
            self._windows[part, columns] = window
        return window

    def _narrowed(self, columns: Columns) -> Source:
        """The chosen columns, which the splits that follow will want too."""
        for (_, chosen), window in list(self._windows.items()):
            if chosen == columns:
                return window.source
        if len(self._windows) >= _MOST_WINDOWS:
            self._windows = {}
        return (
            self.source
            if columns is None
            else wrap(self.source.take(slice(0, self.source.n), columns))
        )

    def _affordable(self, start: int, wanted: int, width: int) -> range:
        stop, room = start, _MOST_CELLS // width
        for segment, ks in self.layout.runs(
            range(start, min(start + wanted, self.layout.starts[-1]))
        ):
            sliced = isinstance(segment.plan, Windows) and isinstance(segment.rows, slice)
            cost = 1 if sliced else segment.n
            stop += min(len(ks), max(room, 0) // cost)
            room -= len(ks) * cost
        return range(start, max(stop, start + 1))


class _Window:
    def __init__(self, source: Source, numbers: range, rows: list[Rows]) -> None:
        self.source, self.numbers, self.rows = source, numbers, rows

    def frame(self, number: int) -> Any:
        place = number - self.numbers.start
        rows = self.rows[place]
        if isinstance(rows, slice) or len(self.rows) == 1:
            return self.source.take(compact(rows))
        gathered, bounds = self._gathered
        return gathered.take(slice(bounds[place], bounds[place + 1]))

    @cached_property
    def _gathered(self) -> tuple[Source, list[int]]:
        scattered = [
            np.empty(0, np.intp) if isinstance(rows, slice) else rows for rows in self.rows
        ]
        frame = self.source.take(np.concatenate(scattered))
        return wrap(frame), list(accumulate(map(len, scattered), initial=0))
