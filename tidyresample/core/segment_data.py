"""Every segment's key columns, as a planner sees them.

A segment is the rows that share a value of `by`. Key columns are those that decide the splits, such
as strata, groups and times. A planner is a scheme's function from them to the splits' rows.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes, cross, factorize_within, order_within
from tidyresample.arrays.rows import (
    Array,
    Mask,
    Positions,
    count_within,
    lengths_of,
    positions,
    runs_within,
    take_rows,
)
from tidyresample.core.segments import Segments, codes_of, distinct_texts
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import Times, key_text
from tidyresample.plans.balancing import GroupTotals, label_groups, label_rows
from tidyresample.plans.base import BySegment, Plan
from tidyresample.plans.partitions import Labeller
from tidyresample.plans.strata import Cells, Levels, read_levels

# A message is worded on demand, from a segment's place: of thousands, only the first is quoted.
Message = Callable[[int], str]

# Within s strata, n rows vary as n - s would, so a bootstrap's variance falls short by s / n.
_FEW_STRATA = 4
_ROWS_A_STRATUM = 10


@dataclass(frozen=True)
class KeyColumns:
    """The names of the columns that decide a table's splits, and how to read them."""

    by: tuple[Hashable, ...] = ()
    skip_small: bool = False
    strata: tuple[Hashable, ...] = ()
    breaks: int | None = None
    pool: Fraction = Fraction(0)
    bins: bool = True  # whether numeric strata may be cut into bins
    group: tuple[Hashable, ...] = ()
    index: tuple[Hashable, ...] = ()  # one column at most
    label_end: tuple[Hashable, ...] = ()  # when each row's label is known; one column at most
    clusters: tuple[Hashable, ...] = ()  # rows that are close in these columns stay together
    row_id: tuple[Hashable, ...] = ()  # one unique column, in whose order the rows were dealt
    weights: tuple[Hashable, ...] = ()  # the column that replicate weights multiply
    survey: tuple[Hashable, ...] = ()  # a survey's strata and population counts
    inherited: tuple[Hashable, ...] = ()  # keys of the table that these splits came from

    @property
    def identifying(self) -> tuple[Hashable, ...]:
        """Columns that identify rows, and so are not features."""
        times = self.index + self.label_end
        return (
            self.by + self.group + times + self.row_id + self.weights + self.survey + self.inherited
        )

    def handed_down(self) -> "KeyColumns":
        """The keys of one unstratified segment that is made from this table's rows."""
        inherited = self.by + self.inherited
        return replace(self, by=(), strata=(), breaks=None, pool=Fraction(0), inherited=inherited)


class SmallSegments(Exception):
    """A planner's request to plan again without some segments. It holds why, for each place."""


@dataclass(eq=False)
class SegmentData:
    """Each column follows `segments.order`, in which times ascend within a segment."""

    source: FrameAdapter
    keys: KeyColumns
    segments: Segments
    strata: tuple[Levels, ...] = ()
    groups: Codes | None = None
    times: Times | None = None
    seed: int = 0  # what a hash is salted with
    skipped_times: int = 0  # of an analysis set: the times between it and its assessment set
    ends_part_way: Mask | None = None  # a planner may set it; see `Layout`
    cautions: list[tuple[Mask, Message]] = field(default_factory=list)

    @classmethod
    def read(
        cls, source: FrameAdapter, keys: KeyColumns, segments: Segments, times: Times | None = None
    ) -> "SegmentData":
        """Read the key columns, and sort each segment by time. `times` may stand for `index`."""
        group_columns = [source.column(name) for name in keys.group]
        for name, column in zip(keys.group, group_columns, strict=True):
            column.require_complete("group", name)
        if times is None and keys.index:
            times = source.times(keys.index[0])
        if times is not None:
            segments, times = _sorted_by_time(segments, times)
        strata = tuple(levels_of(source, name, keys, segments) for name in keys.strata)
        groups = None
        if group_columns:
            codes = codes_of([column[segments.order] for column in group_columns])
            groups = factorize_within(codes, segments.offsets)
        return cls(source, keys, segments, strata, groups, times)

    @property
    def offsets(self) -> Positions:
        return self.segments.offsets

    @property
    def sizes(self) -> Positions:
        return self.segments.sizes

    @cached_property
    def cells(self) -> Cells:
        """The combinations of the strata columns' levels, within each segment."""
        return Cells.crossing(self.offsets, [levels.codes for levels in self.strata])

    @cached_property
    def time_bounds(self) -> Positions:
        """Where each distinct time starts, and the last one stops. Without an index, each row."""
        if self.times is None:
            return np.arange(self.offsets[-1] + 1)
        return runs_within(self.times.keys, self.offsets)

    @cached_property
    def first_times(self) -> Positions:
        """The place in `time_bounds` where each segment starts, then the total."""
        return self.time_bounds.searchsorted(self.offsets)

    def capped(self, count: int) -> int:
        """A user's count, cut to one more than the rows, so that it fits in NumPy's integers."""
        return min(count, self.source.n + 1)

    def count_times(self, i: int) -> str:
        """Segment `i`'s length for a message, such as "30 distinct times"."""
        count = self.first_times[i + 1] - self.first_times[i]
        return checks.counted(count, "row" if self.times is None else "distinct time")

    def by_segment(self, times: int, plan_of: Callable[[int], Plan]) -> BySegment:
        """A plan of `times` splits in each segment, which `plan_of` makes from its place."""
        checks.split_count(times * len(self.segments))
        return BySegment(plan_of, np.full(len(self.segments), times), self.offsets)

    def row_labeller(self, part_sizes: Positions) -> Labeller:
        """Labels for parts of exactly these sizes. `part_sizes` has a row for each segment."""
        return partial(label_rows, self.cells, part_sizes, self.segments.streams)

    def group_labeller(self, shares: Positions, by_count: bool = False) -> Labeller:
        """Labels for parts of whole groups, in about these proportions."""
        assert self.groups is not None
        strata = [levels.codes for levels in self.strata]
        totals = GroupTotals.of(self.groups, strata, self.offsets, by_count=by_count)
        return partial(label_groups, totals, shares, self.segments.streams)

    def refuse(self, segments: Mask, message: Message) -> None:
        """Raise an error if any segment is marked."""
        if segments.any():
            first = int(segments.argmax())
            raise ValueError(self.where(first) + message(first))

    def refuse_small(self, segments: Mask, message: Message) -> None:
        """`refuse` segments that are too small for the scheme, unless `skip_small` drops them."""
        if not segments.any():
            return
        if segments.all():  # so that skipping them would leave nothing
            self.refuse(segments, message)
        if self.keys.skip_small:
            raise SmallSegments({i: message(i) for i in np.flatnonzero(segments).tolist()})
        small = checks.counted(np.count_nonzero(segments), "small segment")
        self.refuse(
            segments, lambda i: f"{message(i)} Or leave out the {small} with `skip_small=True`."
        )

    def skip_lone_units(self) -> None:
        """With `skip_small`, drop each segment of one row or group. Otherwise they are allowed."""
        if not self.keys.skip_small:
            return
        units = self.sizes if self.groups is None else lengths_of(self.groups.starts)
        unit = "row" if self.groups is None else "group"
        self.refuse_small(
            units == 1,
            lambda _: f"There is one {unit}, so every replicate would be the same.",
        )

    def caution(self, segments: Mask, message: Message) -> None:
        """Note a problem of the marked segments, for `warning` to word."""
        if segments.any():
            self.cautions.append((segments, message))

    def warning(self) -> str:
        """One message for all the cautions, or "" if there are none."""
        sentences = []
        unsaid = self.cautions
        while unsaid:  # the problems of the first segment that has any, and then the rest
            first = min(int(segments.argmax()) for segments, _ in unsaid)
            of_first = [(segments, message) for segments, message in unsaid if segments[first]]
            unsaid = [(segments, message) for segments, message in unsaid if not segments[first]]
            sentences.append(self.where(first) + " ".join(say(first) for _, say in of_first))
            marked = np.any([segments for segments, _ in of_first], axis=0)
            if n_others := np.count_nonzero(marked) - 1:
                others = checks.counted(n_others, "other segment")
                sentences.append(f"The same problem is in {others}.")
        return " ".join(sentences)

    def check_strata(self, least: Positions | int, unit: str = "row") -> None:
        """Caution against ids, and against levels with too few units to reach every part.

        `least` is the rows, or groups, that a level needs: one number, or one for each segment.
        """
        least = np.broadcast_to(least, len(self.segments))
        for place, levels in enumerate(self.strata):
            n_levels = lengths_of(levels.codes.starts)
            is_id = ~levels.binned & (n_levels > np.maximum(self.sizes / 2, 10))
            rare = self._count_units(levels.codes) < least.repeat(n_levels)
            self.caution(is_id, partial(self._looks_like_an_id, place))
            self.caution(
                ~is_id & (count_within(rare, levels.codes.starts) > 0),
                partial(self._too_rare, place, rare, least, unit),
            )

    def check_variance(self, cells: Cells, unit: str) -> None:
        """Caution against so many strata that a bootstrap within them varies too little."""
        n = lengths_of(cells.offsets)
        n_cells = lengths_of(cells.first_cell)
        self.caution(
            n_cells > np.maximum(_FEW_STRATA, n / _ROWS_A_STRATUM),
            lambda i: (
                f"`strata` cuts {n[i]:,} {unit}s into {n_cells[i]:,} strata, so the bootstrap "
                f"understates the variance by about {n_cells[i] / n[i]:.0%}. Use fewer strata, or "
                "`survey_bootstraps`."
            ),
        )

    def where(self, i: int) -> str:
        """The words that open a message about one segment."""
        key = zip(self.keys.by, self.segments.key(i), strict=True)
        pairs = ", ".join(f"{name!r} is {key_text(value)}" for name, value in key)
        return f"In the segment where {pairs}: " if pairs else ""

    def _count_units(self, levels: Codes) -> Array:
        """How many groups, or else rows, each level has."""
        if self.groups is None:
            return levels.sizes
        pairs = cross([levels, self.groups])  # each (level, group) that occurs
        return np.bincount(levels.of_row[pairs.examples()], minlength=len(levels.sizes))

    def _looks_like_an_id(self, place: int, i: int) -> str:
        """The message for strata column `place`, which has too many levels in segment `i`."""
        n_levels = lengths_of(self.strata[place].codes.starts)[i]
        return (
            f"`strata` column {self.keys.strata[place]!r} looks like an id, with {n_levels:,} "
            f"values in {self.sizes[i]:,} rows, so it cannot be balanced. To keep rows with the "
            "same id together, use a grouped splitter such as `group_vfold_cv`."
        )

    def _too_rare(self, place: int, rare: Mask, least: Positions, unit: str, i: int) -> str:
        """The message for strata column `place` in segment `i`. `rare` marks levels."""
        name = self.keys.strata[place]
        levels = self.strata[place]
        names = level_names(self.source, name, self.segments, levels)
        first, stop = levels.codes.starts[i : i + 2]
        rare_names = [names[level] for level in range(first, stop) if rare[level]]
        return (
            f"`strata` column {name!r} has levels too rare to reach every assessment set, with "
            f"fewer than {least[i]:,} {unit}s: {checks.listing(rare_names)}. "
            "They are still spread as evenly as possible; `pool=` merges rare classes."
        )


def _sorted_by_time(segments: Segments, times: Times) -> tuple[Segments, Times]:
    """The segments with their rows in time order, and the times in that same order."""
    ticks = times.keys[segments.order]
    order = order_within(ticks, segments.offsets)
    if order is None:
        return segments, replace(times, keys=ticks)
    return segments.rearranged(order), replace(times, keys=ticks[order])


def levels_of(source: FrameAdapter, name: Hashable, keys: KeyColumns, segments: Segments) -> Levels:
    """One strata column, read as classes or bins in each segment."""
    column = source.column(name)[segments.order]
    kind = column.kind if keys.bins else "class"
    return read_levels(
        column.values, column.missing, kind, keys.breaks, keys.pool, segments.offsets
    )


def level_names(
    source: FrameAdapter, name: Hashable, segments: Segments, levels: Levels
) -> list[str]:
    """A name for each level of each segment. A bin is named by its least and greatest value."""
    codes = levels.codes

    def texts(rows: Positions) -> list[str]:
        return list(map(key_text, source.values(name, positions(take_rows(segments.order, rows)))))

    names = np.array(texts(codes.examples()), dtype=object)
    last_levels = codes.starts[1:] - 1  # where a segment has its missing or pooled level
    is_bin = levels.binned.repeat(lengths_of(codes.starts))
    is_bin[last_levels[levels.missing]] = False
    if is_bin.any():
        values = source.column(name)[segments.order].values
        by_level_and_value = np.lexsort([values, codes.of_row])
        bounds = codes.bounds()
        lows = texts(by_level_and_value[bounds[:-1][is_bin]])
        highs = texts(by_level_and_value[bounds[1:][is_bin] - 1])
        spans = zip(lows, highs, strict=True)
        names[is_bin] = [low if low == high else f"[{low}, {high}]" for low, high in spans]
    names[last_levels[levels.pooled]] = "<pooled>"

    distinct_names = []
    for start, stop in pairwise(codes.starts.tolist()):
        distinct_names += distinct_texts(names[start:stop].tolist())
    return distinct_names
