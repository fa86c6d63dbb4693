"""Rearranging the values of some columns: shuffles, and flips of their signs.

What moves is rows, or whole groups. They move only within a cell, which is one combination of the
strata in one segment.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes, factorize
from tidyresample.arrays.rows import Rows, count_within, lengths_of, take_rows
from tidyresample.core.design import PERMUTATIONS
from tidyresample.core.layout import ColumnOverride, Scheme
from tidyresample.core.segment_data import SegmentData
from tidyresample.frames import open_table, wrap
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Part, Plan
from tidyresample.plans.shuffles import Rearrangements, Shuffles, SignFlips
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Seed, Streams
from tidyresample.splitters.bootstraps import cells_of_groups
from tidyresample.splitters.build import build
from tidyresample.table.resamples import FrameT, Resamples


@explains_keywords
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

    Parameters
    ----------
    permute : name or list of names
        The columns to shuffle. They move together.
    times : int
        The number of shuffles.
    apparent : bool
        Add a last split of the data as it is. No summary counts it.
    group : name or list of names, optional
        Move the values between whole groups, as a trial that randomised clusters did. The
        permuted columns and the strata must be constant within each group.
    strata, breaks, pool
        Shuffle only within these strata. Each distinct value is a stratum, so ids may be numbers.
        Give `breaks` to cut measurements into bins instead.
    by, skip_small, row_id, seed
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        A split for each shuffle, which analyses all rows and has no assessment set.

    See Also
    --------
    p_value : Test a statistic against the shuffles.
    sign_flips : The one-sample and paired test.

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
            f"{checks.listing(names)}. Name the ones to shuffle against the rest, such as the "
            "outcome."
        )
    scheme = Scheme(
        f"Permutations of {', '.join(map(str, names))}",
        PERMUTATIONS,
        partial(_plan, names, checks.integer("times", times)),
        "Permutations",
        apparent=checks.flag("apparent", apparent),
        override=ColumnOverride(names, partial(_changed, names)),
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
    """`times` shuffles of the named columns, after checking that their values can move."""
    strata = zip(data.keys.strata, data.strata, strict=True)
    fixed = {*data.keys.by, *(name for name, levels in strata if not levels.binned.any())}
    if set(names) <= fixed:
        raise ValueError(
            f"`permute` names only {checks.listing(names)}, which `strata` or `by` holds fixed, so "
            "nothing would move. Permute another column."
        )
    data.skip_lone_units()
    cells = data.cells
    if data.groups is not None:
        cells = cells_of_groups(data, data.groups)
        for name in names:
            _require_constant(data, data.groups, name)
    _check_room_to_move(data, cells)
    return _plan_each(Shuffles, times, cells, data)


def _check_room_to_move(data: SegmentData, cells: Cells) -> None:
    """Object where most rows, or groups, are alone in their stratum."""
    unit = "row" if data.groups is None else "group"
    n = lengths_of(cells.offsets)
    n_alone = count_within(cells.sizes == 1, cells.first_cell)
    mostly_alone = (2 * n_alone > n) & (n > 1)

    def message(i: int) -> str:
        return (
            f"{n_alone[i]:,} of {n[i]:,} {unit}s are alone in their stratum, and cannot move. "
            "Pass `breaks` to cut measurements into bins, or use fewer `strata`."
        )

    kinds = (data.source.column(name).kind for name in data.keys.strata)
    has_uncut_measurements = not data.keys.bins and any(kind != "class" for kind in kinds)
    if has_uncut_measurements:
        data.refuse(mostly_alone, message)
    else:
        data.caution(mostly_alone, message)


def _plan_each(kind: type[Rearrangements], times: int, cells: Cells, data: SegmentData) -> Plan:
    """`times` shuffles or sign flips, as `kind` says, for each segment."""
    plan_of = partial(_plan_segment, kind, times, cells, data.groups, data.segments.streams)
    return data.by_segment(times, plan_of)


def _plan_segment(
    kind: type[Rearrangements],
    times: int,
    cells: Cells,
    groups: Codes | None,
    streams: Streams,
    i: int,
) -> Plan:
    """Segment `i`'s shuffles or sign flips, from its own cells, groups and random stream."""
    return kind(cells.segment(i), times, streams[i], groups.segment(i) if groups else None)


def _require_constant(data: SegmentData, groups: Codes, name: Hashable) -> None:
    """Refuse a column to permute that has more than one value within a group."""
    column = data.source.column(name)[data.segments.order]
    values = factorize(column.values, column.missing).of_row
    value_of_group = values[groups.examples()]
    data.refuse(
        count_within(value_of_group[groups.of_row] != values, data.offsets) > 0,
        lambda _: (
            f"`permute` column {name!r} varies within a group, so it cannot move between whole "
            "groups. Permute what was assigned to the groups, or pass `strata` in place of "
            "`group` to shuffle within them."
        ),
    )


def _changed(
    names: Sequence[Hashable],
    source: FrameAdapter,
    rows: Rows,
    plan: Plan,
    groups: Codes | None,
    k: int,
    part: Part,
) -> list[Any]:
    """The `ColumnOverride.values` of split `k`: each named column, flipped or shuffled."""
    assert isinstance(plan, Rearrangements)
    if k == plan.count:  # the apparent split
        return []
    (draws,) = plan.draws(range(k, k + 1))  # each row's sign, or the row that gives its value
    if plan.flips:
        return [source.series(name, rows) * draws for name in names]
    return [source.series(name, take_rows(rows, draws)) for name in names]


@explains_keywords
def sign_flips(
    data: FrameT,
    columns: Names,
    times: int = 25,
    group: Names = None,
    *,
    apparent: bool = False,
    by: Names = None,
    skip_small: bool = False,
    row_id: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Flip signs at random, to test whether differences are symmetric about 0.

    This is the one-sample and paired permutation test. Put each pair's difference in a column,
    and give the table to `p_value`.

    Parameters
    ----------
    columns : name or list of names
        Numeric columns. A row has the same sign in all of them.
    times : int
        The number of splits. With n of at most 12 rows or groups, no pattern of signs repeats
        until all have been used, so `times=2**n - 1` gives the exact test.
    group : name or list of names, optional
        Give all rows of a group the same sign.
    apparent : bool
        Add a last split of the data as it is. No summary counts it.
    by, skip_small, row_id, seed
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        A split for each pattern of signs, which analyses all rows and has no assessment set.

    See Also
    --------
    p_value : Test a statistic against the flips.
    permutations : The test of two samples, or of an association.

    Examples
    --------
    >>> flips = tr.sign_flips(cars.assign(gain=cars["mpg"] - 25), "gain", times=255, seed=1)
    >>> tr.p_value(flips, tr.stats.mean("gain")).round(3)
             term  estimate  p_value       method    n
    0  mean(gain)      6.25    0.062  studentized  255
    """
    source = open_table(data)
    names = source.names("columns", columns)
    if not names or not set(names) <= set(source.columns):
        raise ValueError(
            "`columns` must name the columns to flip, and no index level, not "
            f"{checks.shown(columns)}."
        )
    for name in names:
        _require_signed(source, name)
    scheme = Scheme(
        f"Sign flips of {', '.join(map(str, names))}",
        PERMUTATIONS,
        partial(_plan_flips, names, checks.integer("times", times)),
        "Flip",
        apparent=checks.flag("apparent", apparent),
        override=ColumnOverride(names, partial(_changed, names)),
    )
    return build(data, scheme, seed, group=group, by=by, skip_small=skip_small, row_id=row_id)


def _plan_flips(names: tuple[Hashable, ...], times: int, data: SegmentData) -> Plan:
    """`times` sign flips of each segment's rows or groups. A key column may not be flipped."""
    keys = [name for name in names if name in data.keys.identifying]
    if keys:
        raise ValueError(
            f"`columns` names {keys[0]!r}, which `group` or `by` names too. Flip another column."
        )
    data.skip_lone_units()
    cells = Cells.crossing(data.offsets if data.groups is None else data.groups.starts)
    return _plan_each(SignFlips, times, cells, data)


def _require_signed(source: FrameAdapter, name: Hashable) -> None:
    """Refuse a column whose dtype cannot hold each value's negative, as int8 cannot for -128."""
    if source.column(name).kind != "number":
        raise TypeError(f"`columns` must hold numbers, but {name!r} does not. Convert it.")
    negated = source.series(name) * np.full(source.n, -1, dtype=np.int8)
    negated = wrap(source.build({"values": negated})).floats("values")
    if not np.array_equal(negated, -source.floats(name), equal_nan=True):
        raise ValueError(
            f"The type of column {name!r} cannot hold its values' negatives. Convert it to floats."
        )
