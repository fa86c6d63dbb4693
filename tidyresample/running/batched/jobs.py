"""Cutting a table into jobs: stacks of segments of about one size, with the same splits."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from tidyresample.plans.arrays import Array, Mask, Positions, unique, within
from tidyresample.plans.offsets import elements_of, lengths_of
from tidyresample.plans.shuffles import Rearrangements
from tidyresample.plans.stacks import Stack, StackedDraws
from tidyresample.table.layout import Layout
from tidyresample.table.selection import Selection

STACK_CELLS = 2**21  # rows times splits


@dataclass(frozen=True, eq=False)
class Job:
    """The splits `ks` of each of some segments, and whatever else a method needs of them."""

    layout: Layout
    segments: Positions  # ascending
    ks: Positions
    stack: Stack
    plans: Sequence[Any]  # each segment's `Bootstraps` or `Rearrangements`, as the design says
    std_errors: bool = False  # each replicate's own standard error is needed
    jackknife: StackedDraws | None = None
    inner_bootstraps: StackedDraws | None = None

    @classmethod
    def of(
        cls, layout: Layout, segments: Positions, ks: Positions, std_errors: bool = False
    ) -> "Job":
        rows = within(layout.segments.order, elements_of(layout.segments.offsets, segments))
        plans = [layout.plan.segment(place) for place in segments.tolist()]
        stack = Stack(rows, layout.segments.sizes[segments])
        return cls(layout, segments, ks, stack, plans, std_errors)

    @property
    def extra(self) -> StackedDraws | None:
        return self.jackknife or self.inner_bootstraps

    @property
    def numbers(self) -> Positions:
        """The splits' numbers in the layout, as (split, segment)."""
        return np.asarray(self.layout.starts[self.segments] + self.ks[:, None])


@dataclass(frozen=True)
class Values:
    """A statistic's values in one job. Each array ends with the axes (segment, term)."""

    terms: list[Any]
    whole: Array  # estimates and standard errors on the whole data
    replicates: Array  # the same for each split
    extra: Array  # estimates for each split of the job's `extra`
    causes: list[str]  # why each term may be unusable
    # For a permutation test: which terms are a regression's coefficients, and which are tested.
    is_coefficient: Mask
    tested: Mask

    @classmethod
    def of(
        cls,
        terms: list[Any],
        whole: Array,
        replicates: Array,
        extra: Array,
        cause: str,
        tested: Mask | None = None,
    ) -> "Values":
        """For one statistic, which is a regression if it says what is `tested`."""
        is_coefficient = np.full(len(terms), tested is not None)
        tested = ~is_coefficient if tested is None else tested
        return cls(terms, whole, replicates, extra, [cause] * len(terms), is_coefficient, tested)

    @classmethod
    def joined(cls, parts: Sequence["Values"]) -> "Values":
        """The terms of several statistics, less those that are not reported."""
        terms = [term for part in parts for term in part.terms]
        if len(parts) == 1 and None not in terms:
            return parts[0]
        kept = [place for place, term in enumerate(terms) if term is not None]
        causes = [cause for part in parts for cause in part.causes]
        arrays = {
            name: np.concatenate([getattr(part, name) for part in parts], axis=-1)[..., kept]
            for name in ("whole", "replicates", "extra", "is_coefficient", "tested")
        }
        return cls([terms[i] for i in kept], causes=[causes[i] for i in kept], **arrays)


def stacks_of(splits: Selection, stacked: bool) -> Iterator[tuple[Positions, Positions]]:
    """The segments and the `ks` of each job. Apparent splits are in none."""
    sizes = splits.layout.segments.sizes
    for segments, ks in _alike(splits):
        by_size, start = segments[np.argsort(-sizes[segments], kind="stable")], 0
        while start < len(by_size):
            room = max(STACK_CELLS // (int(sizes[by_size[start]]) * len(ks)), 1) if stacked else 1
            yield np.sort(by_size[start : start + room]), ks
            start += room


def _alike(splits: Selection) -> list[tuple[Positions, Positions]]:
    """Each set of segments that have the same splits, and those splits' numbers in a segment."""
    layout = splits.layout
    if isinstance(splits.numbers, range) and splits.numbers == range(layout.count):
        counts = lengths_of(layout.plan.starts)
        return [(np.flatnonzero(counts == n), np.arange(n)) for n in unique(counts) if n]
    found: dict[bytes, tuple[list[int], Positions]] = {}
    for segment, _, ks in layout.by_segment(splits.without_apparent().numbers):
        found.setdefault(ks.tobytes(), ([], ks))[0].append(segment.place)
    return [(np.array(segments), ks) for segments, ks in found.values()]


def rearranged_columns(layout: Layout) -> frozenset[Hashable]:
    override = layout.scheme.override
    return frozenset(override.columns if override and layout.design.permutes else ())


def flips(layout: Layout) -> bool:
    """Whether the table flips signs, rather than permuting values or drawing rows."""
    return layout.design.permutes and cast(Rearrangements, layout.plan.segment(0)).flips


def count_drawn(splits: Selection) -> int:
    """How many splits are not apparent."""
    return sum(len(segments) * len(ks) for segments, ks in _alike(splits))
