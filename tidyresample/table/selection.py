"""Some of a layout's splits, with the id columns that every output starts with."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames import wrap
from tidyresample.frames.source import Source
from tidyresample.plans.base import Array, Part, Rows, positions, within
from tidyresample.table.layout import Layout, Numbers, Segment
from tidyresample.table.reader import Reader
from tidyresample.table.split import Split


@dataclass(frozen=True, eq=False)
class Selection:
    """What a `Resamples` holds. `results` has one list a result column, in the splits' order."""

    reader: Reader
    numbers: Numbers
    results: Mapping[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def whole(cls, source: Source, layout: Layout) -> "Selection":
        return cls(Reader(source, layout), range(layout.starts[-1]))

    @property
    def source(self) -> Source:
        return self.reader.source

    @property
    def layout(self) -> Layout:
        return self.reader.layout

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Split[Any]]:
        return map(self.split, range(len(self.numbers)))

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

    def rows(self, part: Part) -> Iterator[Rows]:
        return (self.reader.rows(int(number), part) for number in self.numbers)

    def sizes(self, part: Part) -> Array:
        return self.layout.sizes(self.numbers, part)

    def ids(self) -> list[str]:
        return [segment.id(k) for segment, ks in self.layout.runs(self.numbers) for k in ks]

    def folds(self) -> dict[str, Array]:
        """The `repeat` and `fold` columns, if the scheme has them."""
        if not self.layout.scheme.has_folds:
            return {}
        numbers = np.empty((2, len(self)), dtype=np.int64)
        for segment, places, ks in self.layout.by_segment(self.numbers):
            numbers[:, places] = segment.labels.repeat_and_fold(ks)
        return {"repeat": numbers[0], "fold": numbers[1]}

    def keys(self, segments: Iterable[Segment]) -> dict[Hashable, Any]:
        """The `by` columns in the data's own dtypes, with a line for each of `segments`."""
        if not self.layout.roles.by:
            return {}
        firsts = [positions(within(segment.rows, slice(0, 1)))[0] for segment in segments]
        rows = np.array(firsts, dtype=np.intp)
        return {name: self.source.series(name, rows) for name in self.layout.roles.by}

    def id_columns(self, lines: Array | None = None) -> tuple[dict[Hashable, Any], dict[str, Any]]:
        """The `by` columns, and our own id columns, with so many `lines` for each split."""
        places = np.arange(len(self)).repeat(1 if lines is None else lines)
        keys = self.keys(self.layout.segments)
        segments = self.layout.segment_places(self.numbers)[places] if keys else places
        ids = {name: values[places] for name, values in self.folds().items()}
        return (
            {name: self.spread(values, segments) for name, values in keys.items()},
            {"split_id": self.spread(self.ids() or [""], places), **ids},
        )

    def spread(self, values: Any, places: Array) -> Any:
        """`values[places]` as a Series, which is much faster for text than through a list."""
        return wrap(self.source.build({"values": values})).series("values", places)


def named_apart(ours: Mapping[Any, Any], theirs: Iterable[Hashable]) -> dict[Hashable, Any]:
    """Our columns, with underscores added to the names that the user's columns have."""
    taken, renamed = set(theirs), {}
    for name, values in ours.items():
        while name in taken:
            name = f"{name}_"
        renamed[name] = values
        taken.add(name)
    return renamed
