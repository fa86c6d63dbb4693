"""Which rows are in which split: a scheme's plan, with segments and ids around it.

A segment is the rows that share a value of `by`. A plan gives positions among the rows sorted by
segment, and `segments.order` turns those into rows of the data. An apparent split has all of its
segment's rows on both sides.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import (
    Array,
    Mask,
    Numbers,
    Positions,
    Rows,
    RowSets,
    lengths_of,
    positions,
    segment_at,
    size,
    take_rows,
)
from tidyresample.core.dependence import Dependence
from tidyresample.core.design import Design
from tidyresample.core.labels import Labels, Numbered
from tidyresample.core.segment_data import KeyColumns, SegmentData
from tidyresample.core.segments import Segments
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.base import Part, Plan
from tidyresample.plans.bootstraps import number_draws
from tidyresample.plans.derived import WithApparent, unreversed
from tidyresample.plans.strata import Levels

Planner: TypeAlias = Callable[[SegmentData], Plan]


class ColumnOverride(NamedTuple):
    """Columns that a scheme writes into the frames that it hands out."""

    columns: tuple[Hashable, ...]
    # From the data, a segment's rows, plan and groups, and a split's number there and part.
    values: Callable[[FrameAdapter, Rows, Plan, Codes | None, int, Part], list[Any]]


def draw_numbers(
    source: FrameAdapter, rows: Rows, plan: Plan, groups: Codes | None, k: int, part: Part
) -> list[Any]:
    """The `ColumnOverride.values` of `draw_id`: which draw of a group each row of a part is."""
    assert groups is not None
    if k >= plan.count:  # the apparent split
        return [number_draws(np.arange(size(rows)), groups)]
    numbers = number_draws(positions(plan.rows(k, part)), groups)
    _, undrawn_part = unreversed(plan, "assessment")
    if part == undrawn_part:  # its groups get numbers that no draw has
        return [numbers + len(groups.sizes)]
    return [numbers]


@dataclass(frozen=True)
class Scheme:
    """A way of resampling, apart from any data or seed."""

    title: str
    design: Design
    planner: Planner | None = None  # None for splits that were given
    prefix: str = "Resample"  # starts each id, and names the scheme's random stream
    padded: bool = True
    random: bool = True
    apparent: bool = False
    has_folds: bool = False
    override: ColumnOverride | None = None
    dependence: Dependence = Dependence()  # noqa: RUF009


@dataclass(frozen=True, eq=False)
class Layout:
    """Every split of a table, numbered from 0 through the segments.

    The plan's positions, `strata` and `groups` all describe the rows in `segments.order`.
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
    ends_part_way: Mask | None = None  # for each segment: its last calendar period is partial

    @classmethod
    def of(cls, data: SegmentData, scheme: Scheme, plan: Plan) -> "Layout":
        """The plan's splits, numbered, and then any apparent splits that the scheme asks for."""
        labels = Numbered(
            scheme.prefix, data.segments, plan.starts, plan.repeats, scheme.padded, plan.numbering
        )
        layout = cls(
            scheme,
            data.keys,
            data.segments,
            plan,
            labels,
            data.strata,
            data.groups,
            ends_part_way=data.ends_part_way,
        )
        return layout.with_apparent() if scheme.apparent else layout

    def with_apparent(self) -> "Layout":
        """The layout with an apparent split added at the end of each segment."""
        plan = WithApparent(self.plan, self.segments.offsets)
        labels = Numbered(self.scheme.prefix, self.segments, plan.starts, apparent=True)
        return replace(self, scheme=replace(self.scheme, apparent=True), plan=plan, labels=labels)

    @property
    def design(self) -> Design:
        return self.scheme.design

    @property
    def counts(self) -> Positions:
        """How many splits each segment has, apart from its apparent split."""
        return lengths_of(self.plan.starts) - self.scheme.apparent

    def locate(self, number: int) -> tuple[int, int]:
        """A split's segment, and its number there."""
        segment = int(segment_at(self.plan.starts, number))
        return segment, number - int(self.plan.starts[segment])

    def rows(self, number: int, part: Part) -> Rows:
        """One part of one split, as positions in the data."""
        return take_rows(self.segments.order, self.plan.rows(number, part))

    def bulk(self, numbers: Numbers, part: Part) -> RowSets:
        """One part of several splits, as positions in the data."""
        sets = self.plan.bulk(positions(numbers), part)
        return RowSets(positions(take_rows(self.segments.order, sets.rows)), sets.offsets)

    def describe_partial(self, numbers: Numbers) -> list[str]:
        """For a printed heading: how many of these splits assess a period that is cut short."""
        if self.ends_part_way is None or not len(numbers):
            return []
        splits = positions(numbers)
        segments = segment_at(self.plan.starts, splits)
        *_, last_assessed = self.plan.ends(splits)
        reaches_the_end = last_assessed == self.segments.offsets[segments + 1] - 1
        count = np.count_nonzero(reaches_the_end & self.ends_part_way[segments])
        if not count:
            return []
        return [f"partial last period: assessed by {checks.counted(count, 'split')}"]

    def written(self, source: FrameAdapter, number: int, part: Part) -> dict[Hashable, Any]:
        """The columns that the scheme writes into one part's frame, such as shuffled values."""
        override = self.scheme.override
        if override is None:
            return {}
        i, k = self.locate(number)
        groups = self.groups.segment(i) if self.groups else None
        values = override.values(
            source, self.segments.rows(i), self.plan.segment(i), groups, k, part
        )
        return dict(zip(override.columns, values, strict=False))  # an apparent split may get none
