"""Which rows are in which split: plans, with segments and labels applied around them."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Protocol, TypeAlias

import numpy as np

from tidyresample.frames.source import Source
from tidyresample.plans.base import Array, Part, Plan, Rows, size, within
from tidyresample.plans.codes import Codes
from tidyresample.plans.strata import Levels
from tidyresample.plans.streams import Stream
from tidyresample.table.design import Design
from tidyresample.table.labels import APPARENT, Labels, Named

Numbers: TypeAlias = range | Array


@dataclass(frozen=True)
class Roles:
    """The columns that shaped the splits."""

    by: tuple[Hashable, ...] = ()
    strata: tuple[Hashable, ...] = ()
    breaks: int | None = None
    pool: Fraction = Fraction(0)
    bins: bool = True  # whether numeric strata may be cut into bins
    group: tuple[Hashable, ...] = ()
    index: tuple[Hashable, ...] = ()  # one column at most
    clusters: tuple[Hashable, ...] = ()  # rows that are close in these columns stay together
    inherited: tuple[Hashable, ...] = ()  # keys of the table that these splits came from

    @property
    def keys(self) -> tuple[Hashable, ...]:
        """Columns that identify rows, and so are not features."""
        return self.by + self.group + self.index + self.inherited

    def handed_down(self) -> "Roles":
        """The roles for a table that is made from this one's splits."""
        return replace(
            self,
            by=(),
            strata=(),
            breaks=None,
            pool=Fraction(0),
            inherited=self.by + self.inherited,
        )


class Edit(Protocol):
    """Columns that a scheme writes into the frames that it hands out."""

    @property
    def columns(self) -> tuple[Hashable, ...]: ...

    def values(self, source: Source, segment: "Segment", k: int, part: Part) -> list[Any]: ...


@dataclass(frozen=True)
class Scheme:
    """A way of resampling, apart from any data or seed."""

    title: str
    design: Design
    planner: Callable[[Any], Plan] | None = None  # None if the splits cannot be made again
    prefix: str = "Resample"
    padded: bool = True
    random: bool = True
    apparent: bool = False
    has_folds: bool = False
    edit: Edit | None = None
    inner: Callable[[Any, Any], Any] | None = None
    blocks: tuple[int, str] | None = None  # a block bootstrap's length and method


@dataclass(frozen=True, eq=False)
class Segment:
    """The splits of one `by` key. Its apparent split, if any, comes after the plan's."""

    rows: Rows
    plan: Plan
    labels: Labels
    stream: Stream = field(default_factory=Stream)
    key: tuple[Any, ...] = ()
    label: str = ""
    strata: tuple[Levels, ...] = ()
    groups: Codes | None = None

    @property
    def n(self) -> int:
        return size(self.rows)

    def id(self, k: int) -> str:
        return self.labels.id(k, self.label) if k < self.plan.count else self.label + APPARENT

    def own_rows(self, ks: range, part: Part) -> list[Rows]:
        """Positions within the segment."""
        planned = range(ks.start, min(ks.stop, self.plan.count))
        rows = self.plan.batch(planned, part) if planned else []
        return rows + [slice(0, self.n)] * (len(ks) - len(planned))

    def sizes(self, ks: range, part: Part) -> Array:
        planned = range(ks.start, min(ks.stop, self.plan.count))
        sizes = np.full(len(ks), self.n)
        if planned:
            sizes[: len(planned)] = self.plan.sizes(planned, part)
        return sizes


@dataclass(frozen=True, eq=False)
class Layout:
    """Every split of a table, numbered from 0 through the segments."""

    scheme: Scheme
    roles: Roles
    segments: Sequence[Segment]
    seed: int | None = None
    seed_was_drawn: bool = False
    stream: Stream = field(default_factory=Stream)  # the parent of the segments' streams
    originals: Array | None = None  # if the data repeats rows: the row that each is a copy of

    @property
    def design(self) -> Design:
        return self.scheme.design

    @cached_property
    def starts(self) -> list[int]:
        counts = (segment.plan.count + self.scheme.apparent for segment in self.segments)
        return list(accumulate(counts, initial=0))

    def locate(self, number: int) -> tuple[Segment, int]:
        place = bisect_right(self.starts, number) - 1
        return self.segments[place], number - self.starts[place]

    def find(self, split_id: str) -> int | None:
        if split_id in self._given_ids:
            return self._given_ids[split_id]
        ends = [0] + [place + 1 for place, letter in enumerate(split_id) if letter == "/"]
        for end in ends:
            if (place := self._places.get(split_id[:end])) is not None:
                segment, label = self.segments[place], split_id[end:]
                is_apparent = self.scheme.apparent and label == APPARENT
                k = segment.plan.count if is_apparent else segment.labels.find(label)
                if k is not None:
                    return self.starts[place] + k
        return None

    @cached_property
    def _given_ids(self) -> dict[str, int]:
        named = zip(self.starts, (segment.labels for segment in self.segments), strict=False)
        return {
            text: start + k
            for start, labels in named
            if isinstance(labels, Named)
            for k, text in enumerate(labels.ids)
        }

    @cached_property
    def _places(self) -> dict[str, int]:
        return {segment.label: place for place, segment in enumerate(self.segments)}

    def runs(self, numbers: Numbers) -> Iterator[tuple[Segment, range]]:
        """The numbers, in order, as stretches of consecutive splits within a segment."""
        for run in consecutive(numbers):
            start = run.start
            while start < run.stop:
                segment, k = self.locate(start)
                length = min(run.stop - start, segment.plan.count + self.scheme.apparent - k)
                yield segment, range(k, k + length)
                start += length

    def by_segment(self, numbers: Numbers) -> Iterator[tuple[Segment, Array, Array]]:
        """Each segment that occurs, its places in `numbers`, and those splits' own numbers."""
        numbers = as_array(numbers)
        places = self.segment_places(numbers)
        order = np.argsort(places, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(places[order])) + 1):
            if len(chosen):
                place = places[chosen[0]]
                yield self.segments[place], chosen, numbers[chosen] - self.starts[place]

    def segment_places(self, numbers: Numbers) -> Array:
        return self._start_array.searchsorted(as_array(numbers), side="right") - 1

    def is_apparent(self, numbers: Numbers) -> Array:
        is_last = as_array(numbers) + 1 == self._start_array[self.segment_places(numbers) + 1]
        return np.asarray(is_last & self.scheme.apparent)

    @cached_property
    def _start_array(self) -> Array:
        return np.array(self.starts)

    def rows(self, numbers: Numbers, part: Part) -> list[Rows]:
        """Positions in the data."""
        runs = self.runs(numbers)
        return [within(seg.rows, rows) for seg, ks in runs for rows in seg.own_rows(ks, part)]

    def sizes(self, numbers: Numbers, part: Part) -> Array:
        sizes = [segment.sizes(ks, part) for segment, ks in self.runs(numbers)]
        return np.concatenate([np.empty(0, dtype=np.intp), *sizes])


def as_array(numbers: Numbers) -> Array:
    if isinstance(numbers, range):
        return np.arange(numbers.start, numbers.stop, numbers.step)
    return numbers


def consecutive(numbers: Numbers) -> list[range]:
    if isinstance(numbers, range) and numbers.step == 1:
        return [numbers]
    numbers = as_array(numbers)
    breaks = [*np.flatnonzero(np.diff(numbers, prepend=-2) != 1).tolist(), len(numbers)]
    return [range(numbers[start], numbers[stop - 1] + 1) for start, stop in pairwise(breaks)]
