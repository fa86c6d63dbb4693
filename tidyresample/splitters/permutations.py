"""Shuffling some columns against the others."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames import open_frame
from tidyresample.frames.source import Names, Source
from tidyresample.plans.base import Part, Plan, within
from tidyresample.plans.shuffles import Shuffles
from tidyresample.plans.streams import Seed
from tidyresample.splitters.build import build
from tidyresample.splitters.piece import Piece
from tidyresample.table.design import PERMUTATIONS
from tidyresample.table.layout import Scheme, Segment
from tidyresample.table.resamples import Resamples
from tidyresample.table.split import FrameT


def permutations(
    data: FrameT,
    permute: Names,
    times: int = 25,
    apparent: bool = False,
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Shuffle some columns, to see what a statistic does when they are unrelated to the rest.

    Every split analyses all rows. There is no assessment set.

    Parameters
    ----------
    permute : name or list of names
        The columns to shuffle. They move together.
    strata, breaks, pool
        Shuffle only within these strata. Each distinct value is a stratum, so ids may be numbers.
        Give `breaks` to cut measurements into bins instead.
    times, apparent, by, seed
        As in `bootstraps`.

    Examples
    --------
    >>> shuffled = tr.permutations(cars, "mpg", seed=1)[0].analysis()
    >>> sorted(shuffled["mpg"]) == sorted(cars["mpg"]), shuffled["mpg"].equals(cars["mpg"])
    (True, False)
    """
    source = open_frame(data)
    names = source.names("permute", permute)
    if not names or len(names) == source.width or not set(names) <= set(source.columns):
        raise ValueError(
            f"`permute` must name some of the columns, but not all and no index level, not "
            f"{permute!r}. Name the ones to shuffle against the rest, such as the outcome."
        )
    scheme = Scheme(
        f"Permutations of {', '.join(map(str, names))}",
        PERMUTATIONS,
        partial(_plan, names, checks.whole("times", times)),
        "Permutations",
        apparent=checks.flag("apparent", apparent),
        edit=_Shuffled(names),
    )
    return build(data, scheme, seed, strata=strata, breaks=breaks, pool=pool, by=by)


def _plan(names: tuple[Hashable, ...], times: int, piece: Piece) -> Plan:
    binned = {
        name for name, levels in zip(piece.roles.strata, piece.strata, strict=True) if levels.binned
    }
    if set(names) <= {*piece.roles.strata, *piece.roles.by} - binned:
        raise ValueError(
            f"`permute` names only {checks.listing(names)}, which `strata` or `by` holds fixed, so "
            "nothing would move. Permute another column."
        )
    cells = piece.cells()
    alone = np.count_nonzero(cells.sizes == 1)
    if piece.strata and 2 * alone > piece.n > 1:
        problem = (
            f"{alone:,} of {piece.n:,} rows are alone in their stratum, and cannot move. Pass "
            "`breaks` to cut measurements into bins, or use fewer `strata`."
        )
        if not piece.roles.bins and any(column.kind != "class" for column in piece.columns):
            raise ValueError(problem)
        piece.caution(problem)
    return Shuffles(cells, times, piece.stream)


@dataclass(frozen=True)
class _Shuffled:
    columns: tuple[Hashable, ...]

    def values(self, source: Source, segment: Segment, k: int, part: Part) -> list[Any]:
        plan = segment.plan
        if not isinstance(plan, Shuffles) or k == plan.count:
            return []
        donors = within(segment.rows, plan.donors(range(k, k + 1))[0])
        return [source.series(name, donors) for name in self.columns]
