"""Plans made of given rows, or of another plan."""

from dataclasses import dataclass

import numpy as np

from tidyresample.arrays.rows import (
    Mask,
    Positions,
    Rows,
    RowSets,
    inverse,
    lengths_of,
    offsets_of,
    positions,
    ranges,
    segment_at,
    shifted,
)
from tidyresample.plans.base import Part, Plan


class Listed(Plan):
    """Splits whose analysis and assessment rows are stored."""

    def __init__(
        self, analysis: RowSets, assessment: RowSets, starts: Positions | None = None
    ) -> None:
        self.sets = {"analysis": analysis, "assessment": assessment}
        self.count = len(analysis)
        if starts is not None:
            self.starts = starts

    @classmethod
    def empty(cls, n_segments: int) -> "Listed":
        return cls(RowSets.of([]), RowSets.of([]), np.zeros(n_segments + 1, dtype=np.intp))

    def rows(self, k: int, part: Part) -> Rows:
        return self.sets[part][k]

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        return self.sets[part].take(split_numbers)

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        offsets = self.sets[part].offsets
        return offsets[split_numbers + 1] - offsets[split_numbers]


@dataclass(eq=False)
class Reversed(Plan):
    """Another plan, with its analysis and assessment sets swapped."""

    plan: Plan

    def __post_init__(self) -> None:
        self.count = self.plan.count
        self.starts = self.plan.starts
        self.repeats = self.plan.repeats
        self.contiguous = self.plan.contiguous

    def rows(self, k: int, part: Part) -> Rows:
        return self.plan.rows(k, _other(part))

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        return self.plan.bulk(split_numbers, _other(part))

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        return self.plan.sizes(split_numbers, _other(part))

    def ends(self, split_numbers: Positions) -> Positions:
        """The first and last position of each part: the other plan's, with the parts swapped."""
        return self.plan.ends(split_numbers)[[2, 3, 0, 1]]

    def segment(self, i: int) -> Plan:
        return Reversed(self.plan.segment(i))


def unreversed(plan: Plan, part: Part) -> tuple[Plan, Part]:
    """The plan under any number of reversals, and the part of it that holds the same rows."""
    while isinstance(plan, Reversed):
        plan = plan.plan
        part = _other(part)
    return plan, part


def _other(part: Part) -> Part:
    return "assessment" if part == "analysis" else "analysis"


class Copied(Plan):
    """A plan over distinct rows, applied to data that has so many `copies` of each, side by side.

    The copies of a row are always in the same part.
    """

    def __init__(self, plan: Plan, copies: Positions) -> None:
        self.plan = plan
        self.count = plan.count
        self.starts = plan.starts
        self.repeats = plan.repeats
        self.copies = copies
        self.first_copy = offsets_of(copies)[:-1]

    def rows(self, k: int, part: Part) -> Rows:
        distinct = positions(self.plan.rows(k, part))
        return ranges(self.first_copy[distinct], self.copies[distinct])


class Moved(Plan):
    """The `kept` splits of another plan, for data from which other segments were removed.

    The rows of split k now stand `shifts[k]` places earlier.
    """

    def __init__(self, plan: Plan, kept: Positions, shifts: Positions, starts: Positions) -> None:
        self.plan = plan
        self.kept = kept
        self.shifts = shifts
        self.starts = starts
        self.count = len(kept)
        self.contiguous = plan.contiguous
        self.repeats = plan.repeats
        self.numbering = None if plan.numbering is None else plan.numbering[kept]
        self.delays = None if plan.delays is None else plan.delays[kept]

    def rows(self, k: int, part: Part) -> Rows:
        return shifted(self.plan.rows(int(self.kept[k]), part), -int(self.shifts[k]))

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        return self.plan.sizes(self.kept[split_numbers], part)

    def ends(self, split_numbers: Positions) -> Positions:
        return np.asarray(self.plan.ends(self.kept[split_numbers]) - self.shifts[split_numbers])


class WithApparent(Plan):
    """Another plan, with one more split for each segment, which has all its rows on both sides.

    Each earlier segment adds one to a split's number, so split k of segment i is `plan`'s k - i.
    """

    def __init__(self, plan: Plan, offsets: Positions) -> None:
        self.plan = plan
        self.offsets = offsets
        self.contiguous = plan.contiguous
        self.starts = plan.starts + np.arange(len(plan.starts))
        self.count = int(self.starts[-1])

    def segment(self, i: int) -> Plan:
        """The segment's plan without the apparent split, whose number is that plan's `count`."""
        return self.plan.segment(i)

    def rows(self, k: int, part: Part) -> Rows:
        i = int(segment_at(self.starts, k))
        is_apparent = k + 1 == self.starts[i + 1]
        if is_apparent:
            return slice(int(self.offsets[i]), int(self.offsets[i + 1]))
        return self.plan.rows(k - i, part)

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        segments, is_apparent = self._locate(split_numbers)
        drawn = self.plan.bulk((split_numbers - segments)[~is_apparent], part)
        if not is_apparent.any():
            return drawn
        whole_segments = RowSets(np.arange(self.offsets[-1]), self.offsets)
        apparent = whole_segments.take(segments[is_apparent])
        # Join the two kinds of set, and put them back in the order that was asked for.
        drawn_first = np.argsort(is_apparent, kind="stable")
        return RowSets.chained([drawn, apparent]).take(inverse(drawn_first))

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        segments, is_apparent = self._locate(split_numbers)
        sizes = lengths_of(self.offsets)[segments]
        sizes[~is_apparent] = self.plan.sizes((split_numbers - segments)[~is_apparent], part)
        return sizes

    def _locate(self, split_numbers: Positions) -> tuple[Positions, Mask]:
        """Each split's segment, and whether it is that segment's last split, the apparent one."""
        segments = segment_at(self.starts, split_numbers)
        return segments, split_numbers + 1 == self.starts[segments + 1]
