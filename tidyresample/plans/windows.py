"""Time splits: windows, the ways that they slide along a timeline, and purged stretches.

A segment is one series. A `Timeline`'s keys are each series' distinct times, end to end, and its
`slack` allows for rounding error in them. An origin is the time from which a split forecasts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import (
    Array,
    Mask,
    Positions,
    Rows,
    RowSets,
    ceil_div,
    lengths_of,
    offsets_of,
    places_within,
    ranges,
    segment_at,
    segment_of,
    unique,
)
from tidyresample.plans.base import Part, Plan
from tidyresample.plans.calendar import Duration
from tidyresample.plans.partitions import holdout_sizes
from tidyresample.plans.timeline import Offset, Timeline


class Windows(Plan):
    """Splits whose parts are each one stretch of rows.

    `edges` is (4, split): the start and stop of analysis, then those of assessment.
    """

    contiguous = True

    def __init__(
        self, edges: Positions, offsets: Positions | None = None, numbering: Positions | None = None
    ) -> None:
        self.edges = edges
        self.count = edges.shape[1]
        self.numbering = numbering
        if offsets is not None:
            self.starts = edges[0].searchsorted(offsets)  # each segment's first split

    def rows(self, k: int, part: Part) -> Rows:
        start, stop = self._edges(part)[:, k].tolist()
        return slice(start, stop)

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        starts, stops = self._edges(part)[:, split_numbers]
        sizes = stops - starts
        return RowSets.sized(ranges(starts, sizes), sizes)

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        starts, stops = self._edges(part)[:, split_numbers]
        return np.asarray(stops - starts)

    def ends(self, split_numbers: Positions) -> Positions:
        is_stop = np.array([[0], [1], [0], [1]])  # a stop is one past the last row
        return np.asarray(self.edges[:, split_numbers] - is_stop)

    def _edges(self, part: Part) -> Positions:
        return self.edges[:2] if part == "analysis" else self.edges[2:]


def cut_between_times(bounds: Positions, shares: Sequence[Fraction]) -> list[int]:
    """The number of the first time in each part but the first.

    The rows of time t start at `bounds[t]`. A cut falls between the times that are nearest to the
    part's share of the rows, but leaves every part at least one time.
    """
    n_times = len(bounds) - 1
    ideal_rows = holdout_sizes(int(bounds[-1]), shares).cumsum()[:-1]
    cuts: list[int] = []
    for row in ideal_rows:
        nearest = int(bounds.searchsorted(row))
        if nearest > 0 and row - bounds[nearest - 1] <= bounds[nearest] - row:
            nearest -= 1
        earliest = cuts[-1] + 1 if cuts else 1
        parts_to_come = len(shares) - len(cuts)
        cuts.append(min(max(nearest, earliest), n_times - parts_to_come))
    return cuts


@dataclass(frozen=True)
class Slide:
    """For an origin t: analyse [t - lookback, t], and assess [t + start, t + stop]."""

    lookback: Offset
    start: Offset  # 0 is just after the origin
    stop: Offset
    complete: bool = True
    step: int | Duration = 1
    skip: int = 0
    from_end: bool = False

    def edges(self, line: Timeline) -> tuple[Positions, Positions, Array]:
        """Each split's segment, its (4, split) edges as places in the keys, and its origin.

        Either side may be empty.
        """
        times, starts = self._candidates(line)
        # `skip` drops each segment's first candidates.
        counts = (lengths_of(starts) - min(self.skip, len(times))).clip(0)
        firsts = starts[1:] - counts
        # A whole number keeps every so many candidates, and a duration lays a grid over them.
        if not isinstance(self.step, Duration):
            segments, places = every(self.step, firsts, counts, self.from_end)
            origins = times[places]
            return segments, self._around(line, segments, origins), origins

        segments, origins = self._by_duration(line, self.step, times, firsts, counts)
        edges = self._around(line, segments, origins)
        is_new = np.diff(edges, prepend=-1).any(axis=0)  # steps finer than the data repeat a split
        return segments[is_new], edges[:, is_new], origins[is_new]

    def named_edges(self, line: Timeline) -> tuple[Positions, Positions, Positions]:
        """Each split's segment, its edges, and the place of its origin in `line.named`.

        A segment has a split for each named origin from its first time to before its last.
        """
        firsts = line.named.searchsorted(line.first_keys - line.slack)
        counts = line.named.searchsorted(line.last_keys) - firsts
        checks.split_count(int(counts.sum()))
        segments = segment_of(counts)
        places = ranges(firsts, counts)
        if self.complete:
            fits = self._fits(line, segments, line.named[places])
            segments = segments[fits]
            places = places[fits]
        return segments, self._around(line, segments, line.named[places]), places

    def _around(self, line: Timeline, segments: Positions, origins: Array) -> Positions:
        """The (4, split) edges of the windows around these origins, as places in the keys."""
        analysis_start = line.place(segments, origins, self.lookback, -1, "left")
        analysis_stop = line.after(segments, origins)
        assessment_start = analysis_stop
        if self.start:
            delayed = line.place(segments, origins, self.start, 1, "left")
            assessment_start = np.maximum(delayed, analysis_stop)
        assessment_stop = line.place(segments, origins, self.stop, 1, "right")
        return np.array([analysis_start, analysis_stop, assessment_start, assessment_stop])

    def _fits(self, line: Timeline, segments: Positions, origins: Array) -> Mask:
        """Whether each origin's windows end within its series, and if `complete` start there."""
        fits = np.ones(len(origins), dtype=bool)
        if self.stop != math.inf:
            latest = line.last_keys + line.slack
            fits &= line.moved(segments, origins, self.stop, 1) <= latest[segments]
        if self.complete and self.lookback != math.inf:
            earliest = line.first_keys - line.slack
            fits &= line.moved(segments, origins, self.lookback, -1) >= earliest[segments]
        return fits

    def _candidates(self, line: Timeline) -> tuple[Array, Positions]:
        """The times whose windows fit in the data, and the offsets of the segments among them."""
        segments = segment_of(lengths_of(line.starts))
        places = self._fits(line, segments, line.keys).nonzero()[0]
        return line.keys[places], places.searchsorted(line.starts)

    def _by_duration(
        self, line: Timeline, step: Duration, times: Array, firsts: Positions, counts: Positions
    ) -> tuple[Positions, Array]:
        """The segments and the times of origins that are `step` apart, in order of segment.

        Segment i's origins span its `counts[i]` candidate `times` from `firsts[i]` on.
        """
        assert line.clock is not None
        # A step that is shorter than any gap in the data keeps every time, and needs no grid.
        keeps_all = (step.about() * line.clock.per_second < line.closest) & (not step.months)
        n_kept = np.where(keeps_all, counts, 0)
        kept_times = times[ranges(firsts, n_kept)]

        gridded = np.flatnonzero(~keeps_all & (counts > 0))
        earliest = times[firsts[gridded]]
        latest = times[firsts[gridded] + counts[gridded] - 1]
        grid_segments, grid_times = self._grid(line, step, gridded, earliest, latest)

        segments = np.append(grid_segments, segment_of(n_kept))
        origins = np.append(grid_times, kept_times)
        order = segments.argsort(kind="stable")
        return segments[order], origins[order]

    def _grid(
        self, line: Timeline, step: Duration, segments: Positions, earliest: Array, latest: Array
    ) -> tuple[Positions, Array]:
        """Lay points `step` apart from each segment's earliest time to its latest, or back.

        Returns each point's segment and time.
        """
        assert line.clock is not None
        length = step.about() * line.clock.per_second
        # Months and days vary in length, so a few points too many are made, and then dropped.
        enough = (latest.astype(float) - earliest) // length + 3
        checks.split_count(int(enough.sum()))
        n_points = enough.astype(np.intp)
        grid = segment_of(n_points)  # each point's place in `segments`
        n_steps = places_within(n_points).astype(np.int64)
        if self.from_end:
            n_steps -= n_points[grid] - 1
        anchors = latest if self.from_end else earliest
        points = line.moved(segments[grid], anchors[grid], step, n_steps)
        inside = (earliest[grid] <= points) & (points <= latest[grid])
        return segments[grid[inside]], points[inside]


def every(
    step: int, firsts: Positions, counts: Positions, from_end: bool
) -> tuple[Positions, Positions]:
    """Keep every `step`-th of each segment's `counts` places, which begin at `firsts`.

    A segment keeps its first place, or with `from_end` its last. Returns the segment of each place
    that is kept, and the places.
    """
    step = min(step, int(counts.max()) + 1)  # a longer one keeps the same places, but may overflow
    n_kept = ceil_div(counts, step)
    checks.split_count(int(n_kept.sum()))
    if from_end:
        firsts = firsts + (counts - 1) % step
    segments = segment_of(n_kept)
    return segments, firsts[segments] + step * places_within(n_kept)


class Purged(Plan):
    """Purged folds with an embargo (López de Prado, 2018).

    Each split assesses a stretch of rows. It analyses the earlier rows whose labels end before the
    stretch starts, and the rows that start after the stretch's labels and the embargo have ended.

    `line.named` is the end of each row's label, and `bounds` are the rows at which its keys start.
    The stretches run from the keys at `firsts` to those before `stops`.

    Attributes
    ----------
    reach : (row,)
        The first row that starts after this row's label has ended.
    edges : (5, split)
        Rows: the segment's start, the stretch's start and stop, where analysis resumes, and the
        segment's stop.
    """

    def __init__(
        self,
        line: Timeline,
        bounds: Positions,
        firsts: Positions,
        stops: Positions,
        embargo: Offset,
    ) -> None:
        self.count = len(firsts)
        self.starts = firsts.searchsorted(line.starts)
        offsets = bounds[line.starts]
        segment_of_row = segment_of(lengths_of(offsets))
        self.reach = bounds[line.after(segment_of_row, line.named)]

        segments = segment_at(line.starts, firsts)
        start = bounds[firsts]
        stop = bounds[stops]
        # `reduceat` also reduces from each stop to the next start, and needs a value at the last.
        label_ends = np.append(line.named, 0)
        last_label_ends = np.maximum.reduceat(label_ends, _interleaved(start, stop))[::2]
        resume = bounds[line.place(segments, last_label_ends, embargo, 1, "right")]
        self.edges = np.array([offsets[segments], start, stop, resume, offsets[segments + 1]])

    def rows(self, k: int, part: Part) -> Rows:
        segment_start, start, stop, resume, segment_stop = self.edges[:, k].tolist()
        if part == "assessment":
            return slice(start, stop)
        earlier = segment_start + np.flatnonzero(self.reach[segment_start:start] <= start)
        return np.append(earlier, np.arange(resume, segment_stop))

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        segment_start, start, stop, resume, segment_stop = self.edges[:, split_numbers]
        if part == "assessment":
            return RowSets.sized(ranges(start, stop - start), stop - start)
        # Each split has two spans: the rows before its stretch, and those after its embargo.
        span_starts = _interleaved(segment_start, resume)
        span_stops = _interleaved(start, segment_stop)
        lengths = span_stops - span_starts
        rows = ranges(span_starts, lengths)
        ends_in_span = self.reach[rows] <= span_stops.repeat(lengths)
        return RowSets.sized(rows[ends_in_span], self.sizes(split_numbers, part))

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        """The rows in one part of each split, counted without listing them."""
        segment_start, start, stop, resume, segment_stop = self.edges[:, split_numbers]
        if part == "assessment":
            return np.asarray(stop - start)
        n_earlier = self._ended_before[start] - segment_start
        n_later = segment_stop - resume
        return np.asarray(n_earlier + n_later)

    def ends(self, split_numbers: Positions) -> Positions:
        """A (4, split) table: the first and last row of analysis, then of assessment."""
        segment_start, start, stop, resume, segment_stop = self.edges[:, split_numbers]
        # An earlier row is analysed if its reach is at most `start`. The least reach from each row
        # on is sorted, so a binary search finds the last such row.
        least_from_here = np.minimum.accumulate(self.reach[::-1])[::-1]
        last_earlier = least_from_here.searchsorted(start, "right") - 1

        # The first such row needs a running minimum that begins anew in each segment. With the
        # reaches mirrored within their segments, that is one running maximum through them all.
        offsets = unique(self.edges[[0, -1]])
        mirrored_reach = (offsets[:-1] + offsets[1:]).repeat(lengths_of(offsets)) - self.reach
        mirrored_start = segment_start + segment_stop - start
        first_earlier = np.maximum.accumulate(mirrored_reach).searchsorted(mirrored_start)

        first_analysed = np.where(first_earlier < start, first_earlier, resume)
        last_analysed = np.where(resume < segment_stop, segment_stop - 1, last_earlier)
        return np.array([first_analysed, last_analysed, start, stop - 1])

    @cached_property
    def _ended_before(self) -> Positions:
        """For each row, how many labels have ended when it starts, earlier segments' included."""
        return offsets_of(np.bincount(self.reach - 1))


def _interleaved(evens: Array, odds: Array) -> Array:
    return np.column_stack([evens, odds]).ravel()
