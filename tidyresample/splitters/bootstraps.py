"""Drawing with replacement: rows, or blocks of neighbouring times."""

from functools import partial

import numpy as np

from tidyresample import checks
from tidyresample.frames.source import Names
from tidyresample.plans.base import Plan
from tidyresample.plans.blocks import Blocks
from tidyresample.plans.codes import Codes
from tidyresample.plans.draws import Bootstraps, Multinomial
from tidyresample.plans.listed import Listed
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Seed
from tidyresample.splitters.build import build
from tidyresample.splitters.piece import Piece
from tidyresample.table.design import BLOCK_BOOTSTRAP, BOOTSTRAP, Design
from tidyresample.table.layout import Scheme
from tidyresample.table.resamples import Resamples
from tidyresample.table.split import FrameT


def bootstraps(
    data: FrameT,
    times: int = 25,
    apparent: bool = False,
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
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
    strata, breaks, pool, by, seed
        As in `vfold_cv`. Each stratum keeps its size in every replicate.

    Examples
    --------
    >>> tr.bootstraps(cars, 100, seed=1)[0].analysis_rows
    array([1, 2, 3, 3, 4, 5, 6, 7])
    """
    planner = partial(plan_bootstraps, checks.whole("times", times), None)
    scheme = Scheme(
        "Bootstrap", BOOTSTRAP, planner, "Bootstrap", apparent=checks.flag("apparent", apparent)
    )
    return build(data, scheme, seed, strata=strata, breaks=breaks, pool=pool, by=by)


def plan_bootstraps(times: int, blocks: tuple[int, str] | None, piece: Piece) -> Bootstraps:
    """Draws of blocks of times if `blocks` gives their length and method, or of groups or rows."""
    if blocks is not None:
        bounds = piece.time_bounds()
        if blocks[0] >= len(bounds) - 1:
            raise ValueError(
                f"`block_length` must be shorter than the data's {piece.count_times(bounds)}, not "
                f"{blocks[0]:,}. Use shorter blocks."
            )
        return Blocks(bounds, *blocks, times, piece.stream)
    groups = piece.groups
    cells = piece.cells() if groups is None else _cells_of_groups(piece, groups)
    piece.check_variance(cells, unit="row" if groups is None else "group")
    return Multinomial(cells, times, piece.stream, groups and groups.of_row)


def _cells_of_groups(piece: Piece, groups: Codes) -> Cells:
    examples, strata = groups.examples(), []
    for name, levels in zip(piece.roles.strata, piece.strata, strict=True):
        of_group = levels.codes.of_row[examples]
        if (of_group[groups.of_row] != levels.codes.of_row).any():
            raise ValueError(
                f"A group bootstrap needs `strata` to be constant within each group, but {name!r} "
                "varies. If the ids start again in each stratum, write "
                f"`group={[*dict.fromkeys((name, *piece.roles.group))]}`. Otherwise "
                "stratify on a column that describes the group."
            )
        strata.append(Codes(of_group, np.bincount(of_group)))
    return Cells.crossing(len(examples), strata)


def block_bootstraps(
    data: FrameT,
    block_length: int,
    times: int = 25,
    method: str = "stationary",
    index: Names = None,
    *,
    apparent: bool = False,
    by: Names = None,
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
    index : name or False, optional
        As in `rolling_origin`.
    times, apparent, by, seed
        As in `bootstraps`.

    Examples
    --------
    >>> tr.block_bootstraps(sales, 3, method="moving", index="day", seed=1)[0].analysis_rows
    array([5, 6, 7, 4, 5, 6, 1, 2, 3, 6, 7, 8])
    """
    length, times = checks.whole("block_length", block_length), checks.whole("times", times)
    checks.one_of("method", method, ("stationary", "circular", "moving"))
    title = f"{method.capitalize()} block bootstrap (block length {length:,})"
    planner = partial(plan_bootstraps, times, (length, method))
    scheme = Scheme(
        title,
        BLOCK_BOOTSTRAP,
        planner,
        "Bootstrap",
        blocks=(length, method),
        apparent=checks.flag("apparent", apparent),
    )
    return build(data, scheme, seed, index=index, by=by)


def apparent(data: FrameT, *, by: Names = None) -> Resamples[FrameT]:
    """One split with all rows on both sides, for the optimistic score. No summary counts it.

    Examples
    --------
    >>> tr.apparent(cars)[0]
    <Split Apparent: 8 analysis, 8 assessment>
    """
    return build(
        data, Scheme("Apparent split", Design(), _plan_none, random=False, apparent=True), by=by
    )


def _plan_none(piece: Piece) -> Plan:
    return Listed([])
