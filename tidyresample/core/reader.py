"""Taking a split's rows from the frame, and reading ahead when splits are read in order.

A *part* is a split's analysis or assessment set. To *draw* is to work out its positions, and to
*gather* is to copy those rows out of the frame. Consecutive splits may share one of each.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Positions, Rows, RowSets, compact, positions, segment_at
from tidyresample.core.hashed_query import HashedQuery
from tidyresample.core.layout import Layout
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.base import PARTS, Part
from tidyresample.threads import Prefetched

Columns: TypeAlias = tuple[Hashable, ...] | None

# A small split costs mostly overhead, so neighbours share one draw and one gather.
_POSITIONS_AT_ONCE = 2**18
_CELLS_AT_ONCE = 2**20
_MOST_SPLITS = 1024
_MOST_COLUMN_SETS = 8


class _Drawn(NamedTuple):
    """The positions of one part of consecutive splits, end to end."""

    numbers: range
    bounds: list[int]  # where each split starts in `rows`, and where the last one stops
    rows: Positions

    def rows_of(self, number: int) -> Positions:
        place = number - self.numbers.start
        return self.rows[self.bounds[place] : self.bounds[place + 1]]


class _Gathered(NamedTuple):
    """One part of consecutive splits, end to end in one frame."""

    numbers: range
    bounds: list[int]  # where each split starts in the frame, and where the last one stops
    slicer: Callable[[slice], Any]
    claims: dict[int, object]

    def claim(self, number: int) -> bool:
        """Whether this is the first caller to ask for the split, on whichever thread."""
        token = object()
        return self.claims.setdefault(number, token) is token

    def frame_of(self, number: int) -> Any:
        place = number - self.numbers.start
        return self.slicer(slice(self.bounds[place], self.bounds[place + 1]))


def _draw(layout: Layout, part: Part, numbers: range) -> _Drawn:
    if len(numbers) == 1:
        sets = RowSets.of([layout.rows(numbers.start, part)])
    else:
        sets = layout.bulk(numbers, part)
    return _Drawn(numbers, sets.offsets.tolist(), sets.rows)


def _sharing_a_gather(drawn: _Drawn, number: int, width: int) -> range:
    """The drawn splits, from `number` on, whose rows of `width` columns fit in one gather."""
    first = number - drawn.numbers.start
    room = _CELLS_AT_ONCE // width
    end = drawn.bounds[first] + room
    if drawn.bounds[-1] - end < room // 4:  # the rest is too little for a gather of its own
        end = drawn.bounds[-1]
    last_bound = bisect_right(drawn.bounds, end, first) - 1
    return drawn.numbers[first:last_bound]


def _gather(source: FrameAdapter, drawn: _Drawn, numbers: range) -> _Gathered:
    """Take the rows of some drawn splits from the data, all at once."""
    first = numbers.start - drawn.numbers.start
    bounds = drawn.bounds[first : first + len(numbers) + 1]
    start = bounds[0]
    frame = wrap(source.take(drawn.rows[start : bounds[-1]]))
    return _Gathered(numbers, [bound - start for bound in bounds], frame.slicer(), {})


class Reader:
    """A frame and its layout, shared by a table and its splits."""

    hashed_query: HashedQuery | None = None  # only the hashed splits of a lazy table have one

    def __init__(self, source: FrameAdapter, layout: Layout) -> None:
        self.source = source
        self.layout = layout
        self._parts_are_slices = layout.plan.contiguous and isinstance(layout.segments.order, slice)
        self._draws = {part: Prefetched(partial(_draw, layout, part)) for part in PARTS}
        self._drawn: dict[Part, _Drawn] = {}
        self._gathered: dict[tuple[Part, Columns], _Gathered | None] = {}
        self._narrowed: dict[Columns, FrameAdapter] = {None: source}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source, self.layout)

    @property
    def knows_sizes(self) -> bool:
        """Whether the splits' sizes can be had without running a query."""
        return self.hashed_query is None

    def rows(self, number: int, part: Part) -> Rows:
        """The positions in the data of one part of a split."""
        if self._parts_are_slices:
            return self.layout.rows(number, part)
        return self._drawn_with(number, part).rows_of(number)

    def frame(self, number: int, part: Part, columns: Any) -> Any:
        """One part of a split as an eager frame.

        Some schemes override columns, as permutations do with shuffled values.
        """
        source = self.source
        if self.layout.scheme.override is None:
            names = None if columns is None else source.names("columns", columns, keys=False)
            return self._take(number, part, names)
        frame = self._take(number, part, None)
        for name, column in self.layout.written(source, number, part).items():
            frame = source.with_column(frame, name, column)
        if columns is None:
            return frame
        written = wrap(frame)
        return written.take(slice(0, written.n), written.names("columns", columns, keys=False))

    def view(self, number: int, part: Part, columns: Any, ignore_index: bool = False) -> Any:
        """What the user is handed."""
        frame = self.frame(number, part, columns)
        return self.source.renumbered(frame) if checks.flag("ignore_index", ignore_index) else frame

    def part_source(self, number: int, part: Part) -> FrameAdapter:
        """One part of a split as a table of its own, in which the rows keep their order."""
        return wrap(self.frame(number, part, None))

    def joined(self, parts: Sequence[Positions]) -> tuple[FrameAdapter, Positions]:
        """The rows of some parts as a table of their own, and the place there of each."""
        rows = np.concatenate(parts)
        return wrap(self.source.take(rows)), np.arange(len(rows))

    def require_known_order(self, caller: str) -> None:
        """Refuse a table that may hand out a part's rows in another order than its positions."""

    def _take(self, number: int, part: Part, columns: Columns) -> Any:
        """One part's frame, cut from a gather that it shares with its neighbours if it can be."""
        if self._parts_are_slices:
            return self._narrow(columns).take(self.layout.rows(number, part))
        gathered = self._gathered.get((part, columns))
        if gathered is None or number not in gathered.numbers:
            del gathered  # so that `_take_afresh` can free it
            return self._take_afresh(number, part, columns)
        # Each piece of a gather is handed out once, so that no two reads share memory.
        if gathered.claim(number):
            return gathered.frame_of(number)
        return self._take_alone(number, part, columns)

    def _take_afresh(self, number: int, part: Part, columns: Columns) -> Any:
        """Gather a part with those of the next splits, and keep theirs for the reads to come."""
        # The new gather can then use the last one's memory, which is still in the cache.
        self._gathered[part, columns] = None
        source = self._narrow(columns)
        drawn = self._drawn_with(number, part, ahead=True)
        numbers = _sharing_a_gather(drawn, number, source.width)
        if len(numbers) < 2:
            return self._take_alone(number, part, columns)
        gathered = _gather(source, drawn, numbers)
        gathered.claim(number)
        self._gathered[part, columns] = gathered
        return gathered.frame_of(number)

    def _take_alone(self, number: int, part: Part, columns: Columns) -> Any:
        rows = self._drawn_with(number, part, ahead=True).rows_of(number)
        return self._narrow(columns).take(compact(rows))

    def _drawn_with(self, number: int, part: Part, ahead: bool = False) -> _Drawn:
        """A draw that holds this split. If splits are read in order, it holds the next ones too.

        With `ahead`, the draw after this one is made on a thread while the caller gathers.
        """
        last = self._drawn.get(part)
        if last is not None and number in last.numbers:
            return last
        in_order = number == (0 if last is None else last.numbers.stop)
        numbers = self._affordable(number) if in_order else range(number, number + 1)
        drawn = self._draws[part](numbers)
        self._drawn[part] = drawn
        if ahead and in_order and number > 0 and numbers.stop < self.layout.plan.count:
            self._draws[part].start(self._affordable(numbers.stop))
        return drawn

    def _affordable(self, start: int) -> range:
        """The splits from `start` on that one draw has room for, which are at least one."""
        plan = self.layout.plan
        segment_sizes = self.layout.segments.sizes
        segment, _ = self.layout.locate(start)
        if segment_sizes[segment] > _POSITIONS_AT_ONCE // 2:
            return range(start, start + 1)
        numbers = range(start, min(start + _MOST_SPLITS, plan.count))
        costs = segment_sizes[segment_at(plan.starts, positions(numbers))].cumsum()
        return numbers[: costs.searchsorted(_POSITIONS_AT_ONCE, side="right")]

    def _narrow(self, columns: Columns) -> FrameAdapter:
        """The chosen columns, which the splits that follow will want too."""
        narrowed = self._narrowed.get(columns)
        if narrowed is None:
            if len(self._narrowed) >= _MOST_COLUMN_SETS:
                self._narrowed = {None: self.source}
                self._gathered = {}
            narrowed = wrap(self.source.take(slice(0, self.source.n), columns))
            self._narrowed[columns] = narrowed
        return narrowed
