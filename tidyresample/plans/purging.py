"""Folds in time, less the rows whose labels overlap the assessed ones (López de Prado, 2018)."""

from functools import cached_property

import numpy as np

from tidyresample.plans.arrays import Positions, Rows, ranges, unique
from tidyresample.plans.base import Part, Plan, RowSets
from tidyresample.plans.offsets import lengths_of, offsets_of, segment_at, segment_of
from tidyresample.plans.timeline import Offset, Timeline


class Purged(Plan):
    """Each split assesses a stretch of rows, and analyses the rows that keep clear of it.

    `line` names the end of each row's label, and `bounds` are the rows at which its keys start.
    The stretches run from the keys at `firsts` to those before `stops`.
    """

    def __init__(
        self,
        line: Timeline,
        bounds: Positions,
        firsts: Positions,
        stops: Positions,
        embargo: Offset,
    ) -> None:
        offsets, segments = bounds[line.starts], segment_at(line.starts, firsts)
        self.count, self.starts = len(firsts), firsts.searchsorted(line.starts)
        # For each row, the first row that starts after its label has ended.
        self.reach = bounds[line.after(segment_of(lengths_of(offsets)), line.named)]
        stretches = np.column_stack([bounds[firsts], bounds[stops]])
        last_ends = np.maximum.reduceat(np.append(line.named, 0), stretches.ravel())[::2]
        resumes = bounds[line.place(segments, last_ends, embargo, 1, "right")]
        # The segment's start, the stretch, where analysis resumes, and the segment's stop.
        self.edges = np.array([offsets[segments], *stretches.T, resumes, offsets[segments + 1]])

    def rows(self, k: int, part: Part) -> Rows:
        first, start, stop, resume, last = self.edges[:, k].tolist()
        if part == "assessment":
            return slice(start, stop)
        earlier = first + np.flatnonzero(self.reach[first:start] <= start)
        return np.append(earlier, np.arange(resume, last))

    def bulk(self, ks: Positions, part: Part) -> RowSets:
        first, start, stop, resume, last = self.edges[:, ks]
        if part == "assessment":
            return RowSets.sized(ranges(start, stop - start), stop - start)
        lengths = np.column_stack([start - first, last - resume]).ravel()
        rows = ranges(np.column_stack([first, resume]).ravel(), lengths)
        clear = self.reach[rows] <= np.column_stack([start, last]).ravel().repeat(lengths)
        return RowSets.sized(rows[clear], self.sizes(ks, part))

    def sizes(self, ks: Positions, part: Part) -> Positions:
        first, start, stop, resume, last = self.edges[:, ks]
        if part == "assessment":
            return np.asarray(stop - start)
        return np.asarray(self._ended_before[start] - first + last - resume)

    def ends(self, ks: Positions) -> Positions:
        first, start, stop, resume, last = self.edges[:, ks]
        # Running extremes of `reach` are sorted, so they can be searched for rows that are clear.
        offsets = unique(self.edges[[0, -1]])
        mirrored = (offsets[:-1] + offsets[1:]).repeat(lengths_of(offsets)) - self.reach
        earliest = np.maximum.accumulate(mirrored).searchsorted(first + last - start)
        latest = np.minimum.accumulate(self.reach[::-1])[::-1].searchsorted(start, "right") - 1
        analysed = (
            np.where(earliest < start, earliest, resume),
            np.where(resume < last, last - 1, latest),
        )
        return np.array([*analysed, start, stop - 1])

    @cached_property
    def _ended_before(self) -> Positions:
        """For each row, how many labels have ended when it starts, earlier segments' included."""
        return offsets_of(np.bincount(self.reach - 1))
