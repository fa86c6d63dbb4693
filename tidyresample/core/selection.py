"""Some of a layout's splits with their result columns, and one of them.

These are the insides of a `Resamples` and a `Split`, which is all that the layers below those see.
A split's *number* counts through the whole layout, and its *place* through a selection. A *segment*
is the rows that share their `by` keys. Its *apparent* split has all of them on both sides.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import factorize
from tidyresample.arrays.rows import (
    Array,
    Numbers,
    Positions,
    Rows,
    RowSets,
    positions,
    runs_within,
    segment_at,
    take_rows,
    unique,
)
from tidyresample.core.layout import Layout
from tidyresample.core.lazy_reader import LazyReader
from tidyresample.core.reader import Reader
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.base import Part
from tidyresample.plans.streams import Stream

_BATCH_ROWS = 2**20
Nesting: TypeAlias = Callable[["OneSplit"], "Selection"]  # makes a split's inner table


@dataclass(eq=False, slots=True)
class OneSplit:
    """A split of a reader's layout, with its value of each result column."""

    reader: Reader
    number: int
    results: Mapping[str, Any]
    nesting: Nesting | None = None

    @property
    def source(self) -> FrameAdapter:
        return self.reader.source

    @property
    def layout(self) -> Layout:
        return self.reader.layout

    @property
    def segment(self) -> int:
        return self.layout.locate(self.number)[0]

    @property
    def id(self) -> str:
        return self.layout.labels.ids(np.array([self.number]))[0]

    @property
    def key(self) -> dict[Hashable, Any]:
        return dict(zip(self.layout.keys.by, self.layout.segments.key(self.segment), strict=True))

    @property
    def stream(self) -> Stream:
        """The random stream of its segment."""
        return self.layout.segments.streams[self.segment]

    @property
    def seed(self) -> int:
        (number_in_segment,) = self.layout.labels.own_numbers(np.array([self.number]))
        return self.stream.child("split", number_in_segment).seed()

    def rows(self, part: Part) -> Positions:
        """Positions in the data."""
        return positions(self.reader.rows(self.number, part))

    def own_rows(self, part: Part) -> Positions:
        """Positions among the rows of its segment."""
        rows = positions(self.layout.plan.rows(self.number, part))
        return np.asarray(rows - self.layout.segments.offsets[self.segment])

    def alone(self) -> "Selection":
        """A selection of only this split, without its results."""
        return Selection(self.reader, range(self.number, self.number + 1), {}, self.nesting)


class SplitHandle:
    """The base of `Split`, by which a function that users call with one gets at its inside."""

    __slots__ = ("_split",)

    def __init__(self, split: OneSplit) -> None:
        self._split = split


def inside_of(split: SplitHandle) -> OneSplit:
    return split._split


@dataclass(frozen=True, eq=False)
class Selection:
    """Some splits of a reader's layout. `results` has a list for each column, in their order."""

    reader: Reader
    numbers: Numbers
    results: Mapping[str, list[Any]] = field(default_factory=dict)
    nesting: Nesting | None = None

    @classmethod
    def of(
        cls, source: FrameAdapter, layout: Layout, numbers: Numbers | None = None
    ) -> "Selection":
        """The splits with these numbers, or by default all of them, with a new reader."""
        reader = LazyReader(source, layout) if source.lazy else Reader(source, layout)
        return cls(reader, range(layout.plan.count) if numbers is None else numbers)

    @property
    def source(self) -> FrameAdapter:
        return self.reader.source

    @property
    def layout(self) -> Layout:
        return self.reader.layout

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[OneSplit]:
        if self.results:
            return map(self.split, range(len(self.numbers)))
        return (OneSplit(self.reader, int(number), {}, self.nesting) for number in self.numbers)

    def split(self, place: int) -> OneSplit:
        results = {name: values[place] for name, values in self.results.items()}
        return OneSplit(self.reader, int(self.numbers[place]), results, self.nesting)

    def __getitem__(self, places: slice | Array) -> "Selection":
        if isinstance(places, slice):
            results = {name: values[places] for name, values in self.results.items()}
            return replace(self, numbers=self.numbers[places], results=results)
        results = {name: [values[i] for i in places] for name, values in self.results.items()}
        if isinstance(self.numbers, range):  # which may be too long to list
            numbers = self.numbers.start + self.numbers.step * places
        else:
            numbers = self.numbers[places]
        return replace(self, numbers=numbers, results=results)

    def column(self, argument: str, name: str) -> list[Any]:
        """The result column that the user named in `argument`."""
        if name in self.results:
            return self.results[name]
        if self.source.has_key(name):
            hint = f'It is a column of the data, for a statistic such as `tr.stats.mean("{name}")`.'
        elif self.results:
            hint = checks.suggestion(name, self.results)
        else:
            hint = "This table has no result columns."
        raise ValueError(
            f"`{argument}` names {name!r}, which is not a result column. {hint} Add a result "
            "column with `rs.assign(name=function)`, or pass a function of a split."
        )

    def own_numbers(self) -> Positions:
        """What each split's seed is made from: its number in its segment, or -1 if apparent."""
        return self.layout.labels.own_numbers(positions(self.numbers))

    def without_apparent(self) -> "Selection":
        if not self.layout.scheme.apparent:
            return self
        return self[np.flatnonzero(self.own_numbers() >= 0)]

    def apparent(self) -> "Selection":
        """For each segment that occurs, a split with all of its rows on both sides."""
        layout = self.layout if self.layout.scheme.apparent else self.layout.with_apparent()
        last_of_each_segment = layout.plan.starts[1:] - 1
        numbers = last_of_each_segment[unique(self.segment_places())]
        return replace(Selection.of(self.source, layout, numbers), nesting=self.nesting)

    def sizes(self, part: Part) -> Positions:
        return self.layout.plan.sizes(positions(self.numbers), part)

    def ends(self) -> Positions:
        """The rows of the data that start and end each analysis set, and each assessment set."""
        ends = self.layout.plan.ends(positions(self.numbers))
        return positions(take_rows(self.layout.segments.order, ends))

    def segment_places(self) -> Positions:
        """The segment of each split."""
        return segment_at(self.layout.plan.starts, positions(self.numbers))

    def by_segment(self) -> Iterator[tuple[int, Positions]]:
        """Each segment that occurs, and the places of its splits."""
        segments = self.segment_places()
        members = factorize(segments).members() if len(self) else []
        return ((int(segments[places[0]]), places) for places in members)

    def ids(self) -> list[str]:
        return self.layout.labels.ids(positions(self.numbers))

    def rows(self, part: Part) -> Iterator[Rows]:
        """Each split's positions in turn, so that memory does not grow with their number."""
        return (self.reader.rows(int(number), part) for number in self.numbers)

    def bulk(self, part: Part) -> RowSets:
        """Every split's positions at once."""
        return self.layout.bulk(self.numbers, part)

    def folds(self) -> dict[str, Positions]:
        """The `repeat` and `fold` columns, if the scheme has them."""
        if not self.layout.scheme.has_folds:
            return {}
        repeat, fold = self.layout.labels.repeat_and_fold(positions(self.numbers))
        return {"repeat": repeat, "fold": fold}

    def rough_sizes(self, part: Part) -> Array:
        """Each split's size, judged by a few of them, as exact sizes may cost a draw each."""
        segment_sizes = self.layout.segments.sizes[self.segment_places()]
        # The first, middle and last splits show what share of its segment a part takes.
        probes = unique(np.linspace(0, len(self) - 1, min(len(self), 3)).astype(np.intp))
        shares = self[probes].sizes(part) / segment_sizes[probes]
        return np.asarray(segment_sizes * shares.sum() / max(len(probes), 1))

    def batches(self, part: Part) -> Iterator["Selection"]:
        """The splits in order, so many at a time that their `bulk` takes bounded memory."""
        costs = self.rough_sizes(part) + 1  # an empty part takes some room too
        batch_of_split = costs.cumsum() // _BATCH_ROWS
        bounds = runs_within(batch_of_split, np.array([0, len(self)])).tolist()
        return (self[start:stop] for start, stop in pairwise(bounds))

    def assessed(self) -> tuple[Positions, Positions]:
        """Every assessed row of the data, in any order, and the place of its split."""
        rows, places = self.layout.plan.assessed(positions(self.numbers))
        return positions(take_rows(self.layout.segments.order, rows)), places

    def times_assessed(self) -> Positions:
        """For each row of the data, how many of these splits assess it."""
        counts = np.zeros(self.source.n, dtype=np.intp)
        for batch in self.batches("assessment"):
            np.add.at(counts, batch.assessed()[0], 1)
        return counts
