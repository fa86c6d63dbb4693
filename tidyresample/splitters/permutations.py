"""Shuffling some columns against the others."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from tidyresample import checks
from tidyresample.frames import open_table
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.interface.resamples import Resamples
from tidyresample.plans.arrays import within
from tidyresample.plans.base import Part, Plan
from tidyresample.plans.codes import Codes, factorize
from tidyresample.plans.offsets import count_within, lengths_of
from tidyresample.plans.shuffles import Rearrangements, Shuffles
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Seed, Streams
from tidyresample.splitters.bootstraps import cells_of_groups
from tidyresample.splitters.build import build
from tidyresample.splitters.segment_data import SegmentData
from tidyresample.table.design import PERMUTATIONS
from tidyresample.table.layout import Segment
from tidyresample.table.scheme import Scheme
from tidyresample.table.split import FrameT


def permutations(
    data: FrameT,
    permute: Names,
    times: int = 25,
    apparent: bool = False,
    *,
    group: Names = None,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    skip_small: bool = False,
    row_id: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Shuffle some columns, to see what a statistic does when they are unrelated to the rest.

    Every split analyses all rows. There is no assessment set.

    Parameters
    ----------
    permute : name or list of names
        The columns to shuffle. They move together.
    group : name or list of names, optional
        Move the values between whole groups, as a trial that randomised clusters did. The
        permuted columns and the strata must be constant within each group.
    strata, breaks, pool
        Shuffle only within these strata. Each distinct value is a stratum, so ids may be numbers.
        Give `breaks` to cut measurements into bins instead.
    times, apparent, by, skip_small, row_id, seed
        As in `bootstraps`.

    Examples
    --------
    >>> shuffled = tr.permutations(cars, "mpg", seed=1)[0].analysis()
    >>> sorted(shuffled["mpg"]) == sorted(cars["mpg"]), shuffled["mpg"].equals(cars["mpg"])
    (True, False)
    """
    source = open_table(data)
    names = source.names("permute", permute)
    if not names or len(names) == source.width or not set(names) <= set(source.columns):
        raise ValueError(
            f"`permute` must name some of the columns, but not all and no index level, not "
            f"{permute!r}. Name the ones to shuffle against the rest, such as the outcome."
        )
    scheme = Scheme(
        f"Permutations of {', '.join(map(str, names))}",
        PERMUTATIONS,
        partial(_plan, names, checks.integer("times", times)),
        "Permutations",
        apparent=checks.flag("apparent", apparent),
        override=_Shuffled(names),
    )
    return build(
        data,
        scheme,
        seed,
        group=group,
        strata=strata,
        breaks=breaks,
        pool=pool,
        by=by,
        skip_small=skip_small,
        row_id=row_id,
    )


def _plan(names: tuple[Hashable, ...], times: int, data: SegmentData) -> Plan:
    strata = zip(data.keys.strata, data.strata, strict=True)
    fixed = {*data.keys.by, *(name for name, levels in strata if not levels.binned.any())}
    if set(names) <= fixed:
        raise ValueError(
            f"`permute` names only {checks.listing(names)}, which `strata` or `by` holds fixed, so "
            "nothing would move. Permute another column."
        )
    data.skip_lone_units()
    cells, unit = data.cells, "row"
    if data.groups is not None:
        cells, unit = cells_of_groups(data, data.groups), "group"
        for name in names:
            _require_constant(data, data.groups, name)
    alone, n = count_within(cells.sizes == 1, cells.first_cell), lengths_of(cells.offsets)
    measured = (data.source.column(name).kind != "class" for name in data.keys.strata)
    (data.refuse if not data.keys.bins and any(measured) else data.caution)(
        (2 * alone > n) & (n > 1),
        lambda i: (
            f"{alone[i]:,} of {n[i]:,} {unit}s are alone in their stratum, and cannot move. "
            "Pass `breaks` to cut measurements into bins, or use fewer `strata`."
        ),
    )
    return plan_each(Shuffles, times, cells, data)


def plan_each(kind: type[Rearrangements], times: int, cells: Cells, data: SegmentData) -> Plan:
    own = partial(_own_plan, kind, times, cells, data.groups, data.segments.streams)
    return data.by_segment(times, own)


def _own_plan(
    kind: type[Rearrangements],
    times: int,
    cells: Cells,
    groups: Codes | None,
    streams: Streams,
    i: int,
) -> Plan:
    return kind(cells.segment(i), times, streams[i], groups.segment(i) if groups else None)


def _require_constant(data: SegmentData, groups: Codes, name: Hashable) -> None:
    column = data.source.column(name)[data.segments.order]
    values = factorize(column.values, column.missing).of_row
    data.refuse(
        count_within(values[groups.examples()][groups.of_row] != values, data.offsets) > 0,
        lambda _: (
            f"`permute` column {name!r} varies within a group, so it cannot move between whole "
            "groups. Permute what was assigned to the groups, or pass `strata` in place of "
            "`group` to shuffle within them."
        ),
    )


@dataclass(frozen=True)
class _Shuffled:
    columns: tuple[Hashable, ...]

    def values(self, source: FrameAdapter, segment: Segment, k: int, part: Part) -> list[Any]:
        plan = cast(Shuffles, segment.plan)
        if k == plan.count:  # the apparent split
            return []
        rows = within(segment.rows, plan.draws(range(k, k + 1))[0])
        return [source.series(name, rows) for name in self.columns]
