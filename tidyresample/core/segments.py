"""The segments that `by` cuts a frame into. Each is the rows that share a key."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from tidyresample.arrays.codes import Codes, cross, factorize
from tidyresample.arrays.rows import (
    Positions,
    Rows,
    compact,
    complement,
    lengths_of,
    offsets_of,
    positions,
    ranges,
    segment_of,
    take_rows,
)
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import Column, key_text
from tidyresample.plans.streams import Stream, Streams

if TYPE_CHECKING:  # it imports polars
    from tidyresample.frames.lazy_adapter import LazyAdapter


class Skipped(NamedTuple):
    """A segment that was too small for the scheme."""

    label: str
    example: int  # one of its rows
    reason: str


@dataclass(frozen=True, eq=False)
class Segments:
    """`order` lists the data's rows segment by segment, and `offsets` bounds each segment in it.

    Without `by` there is one segment, which has no key.
    """

    order: Rows
    offsets: Positions
    keys: Sequence[list[Any]] = ()  # for each `by` column, every segment's value
    stream: Stream = field(default_factory=Stream)  # the parent of the segments' own streams
    skipped: tuple[Skipped, ...] = ()
    distinct: FrameAdapter | None = None  # a row of keys for each, if the data's were never read

    @classmethod
    def read(cls, source: FrameAdapter, by: Sequence[Hashable], stream: Stream) -> "Segments":
        """The segments in the order of their keys, each with its rows in the frame's order."""
        if not by:
            return cls.one(slice(0, source.n), source.n, stream)
        codes = codes_of([source.column(name) for name in by])
        is_sorted = (codes.of_row[1:] >= codes.of_row[:-1]).all()
        order = slice(0, source.n) if is_sorted else codes.order()
        segments = cls(order, codes.bounds(), (), stream)
        return replace(segments, keys=[source.values(name, segments.examples) for name in by])

    @classmethod
    def unread(cls, source: FrameAdapter, by: Sequence[Hashable], stream: Stream) -> "Segments":
        """The segments that `read` gives, but a lazy table sends only each key and its count."""
        if not source.lazy:
            return cls.read(source, by, stream)
        if not by:
            return Uncounted(stream=stream, source=source)
        distinct, counts = cast("LazyAdapter", source).distinct(by)
        # Each row of `distinct` stands for a run of the data's rows, as long as its count.
        of_distinct = cls.read(distinct, by, stream)
        run_starts = offsets_of(counts)[of_distinct.order]
        run_lengths = counts[of_distinct.order]
        if isinstance(of_distinct.order, slice):
            order: Rows = slice(0, int(counts.sum()))
        else:
            order = ranges(run_starts, run_lengths)
        return replace(
            of_distinct,
            order=order,
            offsets=offsets_of(run_lengths)[of_distinct.offsets],
            distinct=wrap(distinct.take(of_distinct.examples)),
        )

    @classmethod
    def one(cls, rows: Rows, n: int, stream: Stream) -> "Segments":
        """A single segment of these `n` rows."""
        return cls(rows, np.array([0, n]), (), stream)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> Positions:
        return lengths_of(self.offsets)

    @cached_property
    def examples(self) -> Positions:
        """A row of each segment."""
        return positions(take_rows(self.order, self.offsets[:-1]))

    @cached_property
    def labels(self) -> list[str]:
        """What each segment's split ids start with."""
        if not self.keys:
            return [""]
        joined = ["/".join(key) for key in self.texts]
        return [text + "/" for text in distinct_texts(joined)]

    @cached_property
    def places(self) -> dict[str, int]:
        """Each segment's place, by its label."""
        return {label: place for place, label in enumerate(self.labels)}

    @cached_property
    def streams(self) -> Streams:
        """Each segment's random stream, which depends on its key and on no other segment."""
        return self.stream.children(self.texts) if self.keys else Streams.of(self.stream)

    def rows(self, i: int) -> Rows:
        """The positions in the data of segment `i`."""
        start, stop = self.offsets[i : i + 2].tolist()
        return compact(take_rows(self.order, slice(start, stop)))

    def of_rows(self, n: int) -> Positions:
        """The segment of each of the data's `n` rows, or -1 for a row that is in none."""
        segments = np.full(n, -1, dtype=np.intp)
        segments[self.order] = segment_of(self.sizes)
        return segments

    def key_column(self, source: FrameAdapter, name: Hashable, places: Positions) -> Any:
        """One `by` column's value for the segments at `places`, as a Series of its own dtype."""
        if self.distinct is not None:
            return self.distinct.series(name, places)
        return source.series(name, self.examples[places])

    def key(self, i: int) -> tuple[Any, ...]:
        """The value of each `by` column in segment `i`."""
        return tuple(values[i] for values in self.keys)

    def keys_at(self, places: Positions) -> list[list[Any]]:
        """The `keys` of only the segments at these places."""
        return [[values[i] for i in places.tolist()] for values in self.keys]

    def without(self, reasons: Mapping[int, str]) -> "Segments":
        """Skip the segments at some places. The others keep their streams, and so their splits."""
        kept = complement(np.array(list(reasons)), len(self))
        newly_skipped = [
            Skipped(self.labels[i].removesuffix("/"), int(self.examples[i]), reason)
            for i, reason in reasons.items()
        ]
        return Segments(
            take_rows(self.order, ranges(self.offsets[kept], self.sizes[kept])),
            offsets_of(self.sizes[kept]),
            self.keys_at(kept),
            self.stream,
            (*self.skipped, *newly_skipped),
        )

    def in_order_of(self, source: FrameAdapter, row_id: Sequence[Hashable]) -> "Segments":
        """The segments with their rows sorted by the `row_id` column, if there is one."""
        by_id = source.row_order(row_id[0]) if row_id else None
        if by_id is None:
            return self
        segment_of_each = self.of_rows(source.n)[by_id]
        return replace(self, order=by_id[np.argsort(segment_of_each, kind="stable")])

    def rearranged(self, places: Positions) -> "Segments":
        """The segments with their rows in another order, in which each row keeps its segment."""
        return replace(self, order=take_rows(self.order, places))

    @cached_property
    def texts(self) -> list[tuple[str, ...]]:
        """Each key, in a form that is the same for every dtype and library that can hold it."""
        columns = [map(key_text, values) for values in self.keys]
        return list(zip(*columns, strict=True))


def codes_of(columns: Sequence[Column]) -> Codes:
    """A code for each combination of the columns' values, in their sorted order."""
    return cross([factorize(column.values, column.missing) for column in columns])


def distinct_texts(texts: list[str]) -> list[str]:
    """The texts, with `_` added to repeats. The keys ("a/b", "c") and ("a", "b/c") print alike."""
    if len(set(texts)) == len(texts):
        return texts
    seen: dict[str, None] = {}
    for text in texts:
        while text in seen:
            text += "_"
        seen[text] = None
    return list(seen)


@dataclass(frozen=True, eq=False, repr=False)
class Uncounted(Segments):
    """One segment of all of a query's rows, which are not counted until positions are needed."""

    order: Rows = field(init=False)
    offsets: Positions = field(init=False)
    source: FrameAdapter = field(kw_only=True)

    def __len__(self) -> int:
        return 1

    def __getattr__(self, name: str) -> Any:
        """Python calls this for the two fields that were never set."""
        if name not in ("order", "offsets"):
            raise AttributeError(name)
        return getattr(Segments.read(self.source, (), self.stream), name)
