"""Which rows are in which split: a plan, with segments, labels and apparent splits around it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tidyresample.plans.arrays import (
    Array,
    Mask,
    Numbers,
    Positions,
    Rows,
    positions,
    ranges,
    within,
)
from tidyresample.plans.base import Part, Plan, RowSets
from tidyresample.plans.codes import Codes
from tidyresample.plans.offsets import runs_within, segment_at, segment_of
from tidyresample.plans.strata import Levels
from tidyresample.plans.streams import Stream
from tidyresample.table.design import Design
from tidyresample.table.labels import APPARENT, Labels
from tidyresample.table.scheme import KeyColumns, Scheme
from tidyresample.table.segments import Segments


@dataclass(frozen=True, eq=False)
class Layout:
    """Every split of a table, numbered from 0 through the segments.

    A segment's apparent split, if the scheme has one, follows its planned splits. `strata` and
    `groups` describe the rows in `segments.order`.
    """

    scheme: Scheme
    keys: KeyColumns
    segments: Segments
    plan: Plan
    labels: Labels
    strata: tuple[Levels, ...] = ()
    groups: Codes | None = None
    seed: int | None = None
    seed_was_drawn: bool = False
    originals: Array | None = None  # if the data repeats rows: the row that each is a copy of

    @property
    def design(self) -> Design:
        return self.scheme.design

    @cached_property
    def starts(self) -> Positions:
        """The number of each segment's first split, then the total."""
        return self.plan.starts + np.arange(len(self.plan.starts)) * self.scheme.apparent

    @cached_property
    def count(self) -> int:
        return int(self.starts[-1])

    # One split

    def locate(self, number: int) -> tuple["Segment", int]:
        """A split's segment, and its number there."""
        place = int(segment_at(self.starts, number))
        return Segment(self, place), number - int(self.starts[place])

    def rows(self, number: int, part: Part) -> Rows:
        """Positions in the data."""
        return within(self.segments.order, self.ordered_rows(number, part))

    def ordered_rows(self, number: int, part: Part) -> Rows:
        """Positions in `segments.order`."""
        place, k = self._in_plan(number)
        if k is None:
            return slice(*self.segments.offsets[place : place + 2].tolist())
        return self.plan.rows(k, part)

    def id(self, number: int) -> str:
        place, k = self._in_plan(number)
        return self.segments.labels[place] + APPARENT if k is None else self.labels.id(k)

    def find(self, split_id: str) -> int | None:
        if (k := self.labels.find(split_id)) is not None:
            return k + int(segment_at(self.plan.starts, k)) * self.scheme.apparent
        place = self.segments.places.get(split_id.removesuffix(APPARENT))
        found = self.scheme.apparent and split_id.endswith(APPARENT)
        return int(self.starts[place + 1]) - 1 if found and place is not None else None

    def _in_plan(self, number: int) -> tuple[int, int | None]:
        """None stands for the apparent split of the segment at that place."""
        if not self.scheme.apparent:
            return 0, number
        place = int(segment_at(self.starts, number))
        return place, None if number + 1 == self.starts[place + 1] else number - place

    # Many splits

    def segment_places(self, numbers: Numbers) -> Positions:
        return segment_at(self.starts, positions(numbers))

    def is_apparent(self, numbers: Numbers) -> Mask:
        is_last = positions(numbers) + 1 == self.starts[self.segment_places(numbers) + 1]
        return np.asarray(is_last & self.scheme.apparent)

    def planned(self, numbers: Numbers) -> tuple[Positions, Positions]:
        """The places in `numbers` of the splits that are not apparent, and the plan's numbers."""
        numbers = positions(numbers)
        if not self.scheme.apparent:
            return np.arange(len(numbers)), numbers
        places = np.flatnonzero(~self.is_apparent(numbers))
        return places, numbers[places] - self.segment_places(numbers[places])

    def bulk(self, numbers: Numbers, part: Part) -> RowSets:
        """Positions in the data."""
        sets = self.ordered_bulk(numbers, part)
        return RowSets(positions(within(self.segments.order, sets.rows)), sets.offsets)

    def ordered_bulk(self, numbers: Numbers, part: Part) -> RowSets:
        """Positions in `segments.order`."""
        places, ks = self.planned(numbers)
        sets = self.plan.bulk(ks, part)
        if len(ks) == len(numbers):
            return sets
        apparent = np.flatnonzero(self.is_apparent(numbers))
        segments = self.segment_places(numbers)[apparent]
        sizes = self.segments.sizes[segments]
        wholes = RowSets.sized(ranges(self.segments.offsets[segments], sizes), sizes)
        return RowSets.chained([sets, wholes]).take(np.append(places, apparent).argsort())

    def assessed(self, numbers: Numbers) -> tuple[Positions, Positions]:
        """Every assessed row of the data, in any order, and its split's place in `numbers`."""
        places, ks = self.planned(numbers)
        if len(places) < len(numbers):
            sets = self.bulk(numbers, "assessment")
            return sets.rows, segment_of(sets.sizes)
        rows, places = self.plan.assessed(ks)
        return positions(within(self.segments.order, rows)), places

    def sizes(self, numbers: Numbers, part: Part) -> Positions:
        sizes, (places, ks) = (
            self.segments.sizes[self.segment_places(numbers)],
            self.planned(numbers),
        )
        sizes[places] = self.plan.sizes(ks, part)
        return sizes

    def ids(self, numbers: Numbers) -> list[str]:
        places, ks = self.planned(numbers)
        if len(ks) == len(numbers):
            return self.labels.ids(ks)
        ids = np.array(self.segments.labels, dtype=object)[self.segment_places(numbers)] + APPARENT
        ids[places] = self.labels.ids(ks)
        return list(ids)

    def own_numbers(self, numbers: Numbers) -> Positions:
        """What each split's seed is made from: its number in its segment, or -1 if apparent."""
        own, (places, ks) = np.full(len(numbers), -1), self.planned(numbers)
        own[places] = self.labels.own_numbers(ks)
        return own

    def by_segment(self, numbers: Numbers) -> Iterator[tuple["Segment", Positions, Positions]]:
        """Each segment that occurs, its places in `numbers`, and those splits' numbers in it."""
        segments = self.segment_places(numbers)
        order = np.argsort(segments, kind="stable")
        own, segments = (positions(numbers) - self.starts[segments])[order], segments[order]
        for start, stop in pairwise(runs_within(segments, np.array([0, len(order)])).tolist()):
            yield Segment(self, int(segments[start])), order[start:stop], own[start:stop]


class Segment(NamedTuple):
    """A view of one segment of a layout."""

    layout: Layout
    place: int

    @property
    def n(self) -> int:
        return int(self.layout.segments.sizes[self.place])

    @property
    def rows(self) -> Rows:
        return self.layout.segments.rows(self.place)

    @property
    def key(self) -> tuple[Any, ...]:
        return self.layout.segments.key(self.place)

    @property
    def label(self) -> str:
        return self.layout.segments.labels[self.place]

    @property
    def stream(self) -> Stream:
        return self.layout.segments.streams[self.place]

    @property
    def plan(self) -> Plan:
        """Its own plan, which bootstraps and permutations have."""
        return self.layout.plan.segment(self.place)

    def own_rows(self, k: int, part: Part) -> Positions:
        """The rows of its split k, as positions in `rows`."""
        rows = self.layout.ordered_rows(int(self.layout.starts[self.place]) + k, part)
        return np.asarray(positions(rows) - self.layout.segments.offsets[self.place])
