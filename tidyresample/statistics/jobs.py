"""Cutting a table into jobs, each of which is the same splits of some segments.

A *segment* is the rows that share their `by` keys. Its *apparent* split analyses all of them, and
is no replicate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tidyresample.arrays.rows import Positions, elements_of, positions, take_rows, unique
from tidyresample.core.layout import Layout
from tidyresample.core.selection import Selection
from tidyresample.plans.stacks import Stack, StackedDraws

STACK_CELLS = 2**21  # rows times splits


@dataclass(frozen=True, eq=False)
class Job:
    """Some splits of each of some segments, and whatever else a method needs of them."""

    layout: Layout
    segments: Positions  # ascending
    split_numbers: Positions  # within each segment
    stack: Stack
    plans: Sequence[Any]  # each segment's `Draws` or `Rearrangements`, as the design says
    std_errors: bool = False  # each replicate's own standard error is needed
    jackknife: StackedDraws | None = None
    inner_bootstraps: StackedDraws | None = None

    @classmethod
    def of(cls, layout: Layout, segments: Positions, split_numbers: Positions) -> Self:
        rows = take_rows(layout.segments.order, elements_of(layout.segments.offsets, segments))
        plans = [layout.plan.segment(segment) for segment in segments.tolist()]
        stack = Stack(rows, layout.segments.sizes[segments])
        return cls(layout, segments, split_numbers, stack, plans)

    @property
    def extra(self) -> StackedDraws | None:
        """The further splits, beyond the table's own, that the method needs estimates on."""
        return self.jackknife or self.inner_bootstraps

    @property
    def numbers(self) -> Positions:
        """The splits' numbers in the whole layout, as (split, segment)."""
        return np.asarray(self.layout.plan.starts[self.segments] + self.split_numbers[:, None])


def stacks_of(splits: Selection, stacked: bool) -> Iterator[tuple[Positions, Positions]]:
    """The segments and the split numbers of each job. Apparent splits are in none.

    With `stacked`, small segments share a job. Those of like size go together, as each is padded
    to the size of the largest.
    """
    sizes = splits.layout.segments.sizes
    for segments, split_numbers in _segments_with_same_splits(splits):
        largest_first = segments[np.argsort(-sizes[segments], kind="stable")]
        start = 0
        while start < len(largest_first):
            cells_each = int(sizes[largest_first[start]]) * len(split_numbers)
            count = max(STACK_CELLS // cells_each, 1) if stacked else 1
            yield np.sort(largest_first[start : start + count]), split_numbers
            start += count


def count_drawn(splits: Selection) -> int:
    """How many splits are not apparent."""
    alike = _segments_with_same_splits(splits)
    return sum(len(segments) * len(split_numbers) for segments, split_numbers in alike)


def _segments_with_same_splits(splits: Selection) -> list[tuple[Positions, Positions]]:
    """Each set of segments that have the same splits, and those splits' numbers in a segment."""
    layout = splits.layout
    if isinstance(splits.numbers, range) and splits.numbers == range(layout.plan.count):
        counts = layout.counts  # the table is whole, so segments differ only in their counts
        return [(np.flatnonzero(counts == n), np.arange(n)) for n in unique(counts) if n]
    drawn = splits.without_apparent()
    numbers = positions(drawn.numbers)
    alike: dict[bytes, tuple[list[int], Positions]] = {}
    for segment, places in drawn.by_segment():
        split_numbers = numbers[places] - layout.plan.starts[segment]
        segments, _ = alike.setdefault(split_numbers.tobytes(), ([], split_numbers))
        segments.append(segment)
    return [(np.array(segments), split_numbers) for segments, split_numbers in alike.values()]
