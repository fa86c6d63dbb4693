"""Some of a layout's splits, with their result columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.arrays import Array, Numbers, Positions, Rows, positions, unique
from tidyresample.plans.base import Part, RowSets
from tidyresample.plans.offsets import runs_within
from tidyresample.table.layout import Layout
from tidyresample.table.reader import Reader
from tidyresample.table.split import Split

_BATCH_ROWS = 2**20


@dataclass(frozen=True, eq=False)
class Selection:
    """What a `Resamples` holds. `results` has one list a result column, in the splits' order."""

    reader: Reader
    numbers: Numbers
    results: Mapping[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def whole(cls, source: FrameAdapter, layout: Layout) -> "Selection":
        return cls(Reader(source, layout), range(layout.count))

    @property
    def source(self) -> FrameAdapter:
        return self.reader.source

    @property
    def layout(self) -> Layout:
        return self.reader.layout

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Split[Any]]:
        if self.results:
            return map(self.split, range(len(self.numbers)))
        return (Split(self.reader, int(number), {}) for number in self.numbers)

    def split(self, place: int) -> Split[Any]:
        results = {name: values[place] for name, values in self.results.items()}
        return Split(self.reader, int(self.numbers[place]), results)

    def __getitem__(self, places: slice | Array) -> "Selection":
        if isinstance(places, slice):
            results = {name: values[places] for name, values in self.results.items()}
            return replace(self, numbers=self.numbers[places], results=results)
        results = {name: [values[i] for i in places] for name, values in self.results.items()}
        old = self.numbers
        numbers = old.start + old.step * places if isinstance(old, range) else old[places]
        return replace(self, numbers=numbers, results=results)

    def column(self, argument: str, name: str) -> list[Any]:
        if name not in self.results:
            raise ValueError(
                f"`{argument}` names {name!r}, which is not a result column. "
                f"{checks.suggestion(name, self.results)} Add one with `rs.assign(name=function)`, "
                "or pass a function of a split."
            )
        return self.results[name]

    def without_apparent(self) -> "Selection":
        if not self.layout.scheme.apparent:
            return self
        return self[np.flatnonzero(~self.layout.is_apparent(self.numbers))]

    def apparent(self) -> "Selection":
        """For each segment that occurs, a split with all of its rows on both sides."""
        layout = replace(self.layout, scheme=replace(self.layout.scheme, apparent=True))
        numbers = layout.starts[1:][unique(self.segment_places())] - 1
        return Selection(Reader(self.source, layout), numbers)

    def rows(self, part: Part) -> Iterator[Rows]:
        """One split at a time, so that memory does not grow with their number."""
        return (self.reader.rows(int(number), part) for number in self.numbers)

    def bulk(self, part: Part) -> RowSets:
        return self.layout.bulk(self.numbers, part)

    def sizes(self, part: Part) -> Positions:
        return self.layout.sizes(self.numbers, part)

    def segment_places(self) -> Positions:
        return self.layout.segment_places(self.numbers)

    def ids(self) -> list[str]:
        return self.layout.ids(self.numbers)

    def folds(self) -> dict[str, Positions]:
        """The `repeat` and `fold` columns, if the scheme has them."""
        if not self.layout.scheme.has_folds:
            return {}
        repeat, fold = self.layout.labels.repeat_and_fold(positions(self.numbers))
        return {"repeat": repeat, "fold": fold}

    def rough_sizes(self, part: Part) -> Array:
        """Each split's size, judged by a few of them, as exact sizes may cost a draw each."""
        lengths = self.layout.segments.sizes[self.segment_places()]
        probes = unique(np.linspace(0, len(self) - 1, min(len(self), 3)).astype(np.intp))
        return np.asarray(
            lengths * (self[probes].sizes(part) / lengths[probes]).sum() / max(len(probes), 1)
        )

    def batches(self, part: Part) -> Iterator["Selection"]:
        """The splits in order, so many at a time that their `bulk` takes bounded memory."""
        batch = (self.rough_sizes(part) + 1).cumsum() // _BATCH_ROWS
        bounds = runs_within(batch, np.array([0, len(batch)])).tolist()
        return (self[start:stop] for start, stop in pairwise(bounds))

    def times_assessed(self) -> Positions:
        """For each row of the data, how many of these splits assess it."""
        counts = np.zeros(self.source.n, dtype=np.intp)
        for batch in self.batches("assessment"):
            np.add.at(counts, self.layout.assessed(batch.numbers)[0], 1)
        return counts
