"""Drawing with replacement: rows, or blocks of neighbouring times.

A planner takes every segment's key columns, as `SegmentData`, and gives the plan of the splits'
rows. Cells are the combinations of the strata, within which rows are drawn.
"""

from collections.abc import Hashable
from functools import partial
from typing import get_args

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import Positions, count_within, lengths_of
from tidyresample.core.dependence import Dependence, SerialBlocks
from tidyresample.core.design import BLOCK_BOOTSTRAP, BOOTSTRAP, Design
from tidyresample.core.layout import Scheme
from tidyresample.core.segment_data import SegmentData
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import BySegment, Plan
from tidyresample.plans.bootstraps import BlockMethod, Blocks, Multinomial
from tidyresample.plans.derived import Listed
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Seed, Streams
from tidyresample.splitters.build import build
from tidyresample.table.resamples import FrameT, Resamples


@explains_keywords
def bootstraps(
    data: FrameT,
    times: int = 25,
    apparent: bool = False,
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    skip_small: bool = False,
    row_id: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """The bootstrap: analyse n rows drawn with replacement, and assess those never drawn.

    A replicate holds about 63.2% of the distinct rows.

    Parameters
    ----------
    times : int
        The number of replicates. Raising it keeps the earlier ones.
    apparent : bool
        Add a last split with all rows on both sides. No summary counts it.
    strata : name or list of names, optional
        Draw within the classes, or quartiles, of these columns, so that each keeps its size in
        every replicate.
    breaks, pool, by, skip_small, row_id, seed
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        A split for each replicate, and then any apparent split.

    See Also
    --------
    int_pctl : An interval for a statistic, from the replicates.
    group_bootstraps : Draw whole groups of rows.
    block_bootstraps : Draw stretches of a time series.

    Examples
    --------
    >>> tr.bootstraps(cars, 100, seed=1)[0].analysis_rows
    array([1, 2, 3, 3, 4, 5, 6, 7])
    """
    planner = partial(plan_bootstraps, checks.integer("times", times), None)
    scheme = Scheme(
        "Bootstrap", BOOTSTRAP, planner, "Bootstrap", apparent=checks.flag("apparent", apparent)
    )
    return build(
        data,
        scheme,
        seed,
        strata=strata,
        breaks=breaks,
        pool=pool,
        by=by,
        skip_small=skip_small,
        row_id=row_id,
    )


def plan_bootstraps(times: int, blocks: Dependence | None, data: SegmentData) -> BySegment:
    """Draws of blocks of times if `blocks` gives their length and method, or of groups or rows."""
    streams = data.segments.streams
    groups = data.groups
    if isinstance(blocks, SerialBlocks):
        data.refuse_small(
            lengths_of(data.first_times) <= data.capped(blocks.length),
            lambda i: (
                f"`block_length` must be shorter than the data's {data.count_times(i)}, not "
                f"{blocks.length:,}. Use shorter blocks."
            ),
        )
        plan_of = partial(_blocks, times, blocks, data.time_bounds, data.first_times, streams)
        return data.by_segment(times, plan_of)
    data.skip_lone_units()
    cells = data.cells if groups is None else cells_of_groups(data, groups)
    data.check_variance(cells, unit="row" if groups is None else "group")
    return data.by_segment(times, partial(_multinomial, times, cells, groups, streams))


def _blocks(
    times: int,
    blocks: SerialBlocks,
    time_bounds: Positions,
    first_times: Positions,
    streams: Streams,
    i: int,
) -> Plan:
    """Segment `i`'s block bootstrap. The two arrays are those of `SegmentData`."""
    bounds = time_bounds[first_times[i] : first_times[i + 1] + 1]
    return Blocks(bounds - bounds[0], blocks.length, blocks.method, times, streams[i])


def _multinomial(times: int, cells: Cells, groups: Codes | None, streams: Streams, i: int) -> Plan:
    """Segment `i`'s bootstrap of its groups, or else of its rows."""
    group_of_row = groups.segment(i).of_row if groups else None
    return Multinomial(cells.segment(i), times, streams[i], group_of_row)


def cells_of_groups(data: SegmentData, groups: Codes) -> Cells:
    """The strata of whole groups, in place of rows. Each group must lie in one stratum."""
    example_rows = groups.examples()
    strata = []
    for name, levels in zip(data.keys.strata, data.strata, strict=True):
        level_of_group = levels.codes.of_row[example_rows]
        differs_from_group = level_of_group[groups.of_row] != levels.codes.of_row
        data.refuse(
            count_within(differs_from_group, data.offsets) > 0,
            partial(_varies_in_a_group, name, data.keys.group),
        )
        strata.append(Codes(level_of_group, np.bincount(level_of_group), levels.codes.starts))
    return Cells.crossing(groups.starts, strata)


def _varies_in_a_group(name: Hashable, group: tuple[Hashable, ...], segment: int) -> str:
    """The message for a strata column that varies in a group. It is the same for any segment."""
    wider_group = list(dict.fromkeys((name, *group)))
    return (
        f"Resampling whole groups needs `strata` to be constant within each group, but {name!r} "
        f"varies. If the ids start again in each stratum, write `group={wider_group}`. Otherwise "
        "stratify on a column that describes the group."
    )


@explains_keywords
def block_bootstraps(
    data: FrameT,
    block_length: int,
    times: int = 25,
    method: BlockMethod = "stationary",
    index: Names = None,
    *,
    apparent: bool = False,
    by: Names = None,
    skip_small: bool = False,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """A bootstrap for time series, which joins random blocks of neighbouring times.

    Analysis rows come in block order. Rows that share a time are drawn together.

    Parameters
    ----------
    block_length : int
        The number of distinct times in a block. It should outlast the autocorrelation.
    method : {"stationary", "circular", "moving"}
        Stationary blocks have random lengths with that mean. They and circular blocks wrap from
        the last time to the first. Moving blocks do not, so they draw both ends less often.
    times : int
        The number of replicates.
    index : name or False, optional
        The column that orders rows in time. Rows need not be sorted, and those that share a time
        stay together. By default a pandas index of times, or else row order, as with False.
    apparent, by, skip_small, seed
        As in `bootstraps`.

    Returns
    -------
    Resamples
        A split for each replicate, which assesses the rows that were not drawn.

    See Also
    --------
    bootstraps : Draw independent rows.
    int_pctl : An interval for a statistic, from the replicates.

    Examples
    --------
    >>> tr.block_bootstraps(sales, 3, method="moving", index="day", seed=1)[0].analysis_rows
    array([5, 6, 7, 4, 5, 6, 1, 2, 3, 6, 7, 8])
    """
    length = checks.integer("block_length", block_length)
    times = checks.integer("times", times)
    checks.one_of("method", method, get_args(BlockMethod))
    title = f"{method.capitalize()} block bootstrap (block length {length:,})"
    blocks = SerialBlocks(length=length, method=method)
    planner = partial(plan_bootstraps, times, blocks)
    scheme = Scheme(
        title,
        BLOCK_BOOTSTRAP,
        planner,
        "Bootstrap",
        dependence=blocks,
        apparent=checks.flag("apparent", apparent),
    )
    return build(data, scheme, seed, index=index, by=by, skip_small=skip_small)


def apparent(
    data: FrameT, *, by: Names = None, skip_small: bool = False, row_id: Names = None
) -> Resamples[FrameT]:
    """One split with all rows on both sides, for the optimistic score. No summary counts it.

    Parameters
    ----------
    by, skip_small, row_id
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        One split, or with `by` one for each segment.

    See Also
    --------
    bootstraps : Replicates, to which `apparent=True` adds this split.

    Examples
    --------
    >>> tr.apparent(cars)[0]
    <Split Apparent: 8 analysis, 8 assessment>
    """
    return build(
        data,
        Scheme("Apparent split", Design(), _plan_none, random=False, apparent=True),
        by=by,
        skip_small=skip_small,
        row_id=row_id,
    )


def _plan_none(data: SegmentData) -> Plan:
    """No splits, to which the layout adds the apparent ones."""
    return Listed.empty(len(data.segments))
