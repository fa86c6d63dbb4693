"""What every plan answers: how many splits each segment has, and which rows are in them.

The segments' rows are laid end to end. Positions and split numbers both run through them all.

A segment is the rows that share a value of `by`, and is split apart from the others. Without `by`
there is one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from tidyresample.arrays.rows import (
    Array,
    Positions,
    Rows,
    RowSets,
    joined,
    offsets_of,
    runs_within,
    segment_at,
    segment_of,
    shifted,
    size,
)

Part: TypeAlias = Literal["analysis", "assessment"]

PARTS: tuple[Part, Part] = ("analysis", "assessment")


class Plan(ABC):
    """A plan needs only `count` and `rows`. It overrides the rest where it can do them faster."""

    count: int  # of splits, in all segments
    repeats = 1  # how often the whole set of folds is drawn
    numbering: Positions | None = None  # each split's number in its segment, if some are missing
    delays: Array | None = None  # from each split's last analysed time to its origin, if any differ
    contiguous = False  # `rows` gives slices, which cost nothing to work out

    @abstractmethod
    def rows(self, k: int, part: Part) -> Rows:
        """The positions in one part of split k."""

    @cached_property
    def starts(self) -> Positions:
        """The number of each segment's first split, then `count`."""
        return np.array([0, self.count])

    def segment(self, i: int) -> "Plan":
        """One segment's own plan. A plan that covers several must be a `BySegment` to have it."""
        assert len(self.starts) == 2
        return self

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        """The positions in one part of each of these splits."""
        return RowSets.of([self.rows(k, part) for k in split_numbers.tolist()])

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        """The number of rows in one part of each of these splits."""
        return np.array([size(self.rows(k, part)) for k in split_numbers.tolist()], dtype=np.intp)

    def assessed(self, split_numbers: Positions) -> tuple[Positions, Positions]:
        """Every assessed row, in any order, and the place of its split in `split_numbers`."""
        sets = self.bulk(split_numbers, "assessment")
        return sets.rows, segment_of(sets.sizes)

    def ends(self, split_numbers: Positions) -> Positions:
        """A (4, split) table: the first and last position of analysis, then of assessment."""
        ends = []
        for part in PARTS:
            sets = self.bulk(split_numbers, part)
            ends.append(np.minimum.reduceat(sets.rows, sets.offsets[:-1]))
            ends.append(np.maximum.reduceat(sets.rows, sets.offsets[:-1]))
        return np.array(ends)


class BySegment(Plan):
    """A plan of its own for each segment, made when its rows are wanted.

    `plan_of(i)` has `counts[i]` splits, and counts positions from the segment's row `offsets[i]`.
    """

    def __init__(
        self, plan_of: Callable[[int], Plan], counts: Positions, offsets: Positions
    ) -> None:
        self.plan_of = plan_of
        self.offsets = offsets
        self.starts = offsets_of(counts)
        self.count = int(self.starts[-1])
        self._recent: tuple[int, Plan] | None = None

    def segment(self, i: int) -> Plan:
        """Segment i's plan. The latest is kept, as splits are mostly read in order."""
        recent = self._recent  # read once, since another thread may replace it
        if recent is not None and recent[0] == i:
            return recent[1]
        plan = self.plan_of(i)
        self._recent = i, plan
        return plan

    def rows(self, k: int, part: Part) -> Rows:
        i = int(segment_at(self.starts, k))
        local_rows = self.segment(i).rows(k - int(self.starts[i]), part)
        return shifted(local_rows, int(self.offsets[i]))

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        sets = [
            self.segment(i).bulk(local_numbers, part).shifted(self.offsets[i])
            for i, local_numbers in self._runs(split_numbers)
        ]
        return RowSets.chained(sets)

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        runs = self._runs(split_numbers)
        return joined([self.segment(i).sizes(local_numbers, part) for i, local_numbers in runs])

    def _runs(self, split_numbers: Positions) -> Iterator[tuple[int, Positions]]:
        """For each run of splits from one segment, that segment and their numbers within it."""
        segments = segment_at(self.starts, split_numbers)
        local_numbers = split_numbers - self.starts[segments]
        runs = runs_within(segments, np.array([0, len(segments)]))
        for start, stop in pairwise(runs.tolist()):
            yield int(segments[start]), local_numbers[start:stop]
