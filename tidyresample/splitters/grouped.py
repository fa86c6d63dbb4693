"""Splitters that keep the rows of a group on one side."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames import open_frame
from tidyresample.frames.source import Names, Source
from tidyresample.plans.base import Array, Part, Plan, positions
from tidyresample.plans.codes import Codes
from tidyresample.plans.groups import Loads, label_groups
from tidyresample.plans.listed import number_draws
from tidyresample.plans.partitions import Partitions
from tidyresample.plans.streams import Seed
from tidyresample.splitters.bootstraps import plan_bootstraps
from tidyresample.splitters.build import build
from tidyresample.splitters.folds import repeated
from tidyresample.splitters.holdouts import percent, three_way
from tidyresample.splitters.piece import Piece
from tidyresample.table.design import BOOTSTRAP, FOLDS, HOLDOUTS
from tidyresample.table.initial import InitialSplit, ThreeWaySplit
from tidyresample.table.layout import Scheme, Segment
from tidyresample.table.resamples import Resamples
from tidyresample.table.split import FrameT

_FEW_GROUPS = 16


def group_vfold_cv(
    data: FrameT,
    group: Names,
    v: int | None = None,
    repeats: int = 1,
    balance: str = "observations",
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """V-fold cross-validation in which each group stays whole.

    Parameters
    ----------
    group : name or list of names
        Rows that agree on these columns are a group: a patient, a shop, a neighbourhood.
    v : int, optional
        The number of folds. By default each group is a fold, in the order of their keys.
    balance : {"observations", "groups"}
        Whether the folds get equal numbers of rows, as far as groups allow, or of groups.
    repeats, strata, breaks, pool, by, seed
        As in `vfold_cv`. Strata may vary within a group.

    Examples
    --------
    >>> tr.group_vfold_cv(cars, "maker").map(lambda split: set(split.assessment()["maker"]))
    [{'Ash'}, {'Elm'}, {'Fir'}, {'Oak'}]
    """
    v, repeats = (
        None if v is None else checks.whole("v", v, least=2),
        checks.whole("repeats", repeats),
    )
    checks.one_of("balance", balance, ("observations", "groups"))
    if v is None and strata is not None:
        raise ValueError("`strata` has no effect when each group is a fold. Give `v`, such as v=5.")
    title = (
        (f"Grouped {v}-fold" if v else "Leave-one-group-out")
        + " cross-validation"
        + repeated(repeats)
    )
    scheme = Scheme(title, FOLDS, partial(_plan_folds, v, repeats, balance), has_folds=True)
    return build(data, scheme, seed, group=group, strata=strata, breaks=breaks, pool=pool, by=by)


def group_mc_cv(
    data: FrameT,
    group: Names,
    prop: float = 0.75,
    times: int = 25,
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Random holdouts of whole groups.

    `prop` is a share of the rows, met as closely as the groups allow. Neither side is ever empty.
    The other parameters are those of `group_vfold_cv` and `mc_cv`.

    Examples
    --------
    >>> tr.group_mc_cv(cars, "maker", times=10, seed=1)[0]
    <Split Resample01: 6 analysis, 2 assessment>
    """
    share, times = checks.share("prop", prop), checks.whole("times", times)
    title = f"Grouped Monte Carlo cross-validation ({percent(share)} analysis)"
    scheme = Scheme(title, HOLDOUTS, partial(_plan_holdouts, share, times))
    return build(data, scheme, seed, group=group, strata=strata, breaks=breaks, pool=pool, by=by)


def group_initial_split(
    data: FrameT,
    group: Names,
    prop: float = 0.75,
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    seed: Seed = None,
) -> InitialSplit[FrameT]:
    """One split of whole groups into training and testing rows. See `group_mc_cv`.

    Examples
    --------
    >>> train, test = tr.group_initial_split(cars, "maker", seed=1)
    >>> set(train["maker"]) & set(test["maker"])
    set()
    """
    table = group_mc_cv(data, group, prop, 1, strata=strata, breaks=breaks, pool=pool, seed=seed)
    return InitialSplit.of(table[0])


def group_initial_validation_split(
    data: FrameT,
    group: Names,
    prop: Sequence[float] = (0.6, 0.2),
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    seed: Seed = None,
) -> ThreeWaySplit[FrameT]:
    """A three-way split of whole groups. See `initial_validation_split` and `group_mc_cv`.

    Examples
    --------
    >>> tr.group_initial_validation_split(cars, "maker", prop=(0.5, 0.25), seed=1)
    <ThreeWaySplit: 4 training, 2 validation, 2 testing>
    # group: maker (4 groups)
    # seed: 1
    """
    planner = partial(_plan_three_way, checks.two_shares("prop", prop))
    scheme = Scheme("Grouped three-way split", HOLDOUTS, planner)
    return ThreeWaySplit(
        *build(data, scheme, seed, group=group, strata=strata, breaks=breaks, pool=pool)
    )


def group_bootstraps(
    data: FrameT,
    group: Names,
    times: int = 25,
    apparent: bool = False,
    *,
    draw_id: str | None = None,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """The cluster bootstrap: draw as many groups as there are, with replacement.

    Parameters
    ----------
    draw_id : str, optional
        Add a column of this name that numbers the draws from 1, so that a mixed model does not
        merge two copies of a group. Assessed groups get numbers that no draw has.
    strata, breaks, pool
        Draw within strata, which must be constant in each group.
    group, times, apparent, by, seed
        As in `group_vfold_cv` and `bootstraps`.

    Examples
    --------
    >>> boots = tr.group_bootstraps(cars, "maker", draw_id="draw", seed=1)
    >>> sorted(set(boots[0].analysis()["draw"]))
    [1, 2, 3, 4]
    """
    if draw_id is not None and (not isinstance(draw_id, str) or draw_id in open_frame(data).places):
        raise ValueError(
            f'`draw_id` must be the name of a new column, such as "draw", not {draw_id!r}.'
        )
    scheme = Scheme(
        "Group bootstrap",
        BOOTSTRAP,
        partial(_plan_draws, checks.whole("times", times)),
        "Bootstrap",
        apparent=checks.flag("apparent", apparent),
        edit=None if draw_id is None else DrawNumbers((draw_id,)),
    )
    return build(data, scheme, seed, group=group, strata=strata, breaks=breaks, pool=pool, by=by)


def _groups(
    piece: Piece, least: int, need: str, remedy: str = "Check the `group` columns."
) -> Codes:
    if piece.groups is None:
        raise TypeError(
            "`group` must name the column, or columns, that identify a group, not None."
        )
    if len(piece.groups.sizes) < least:
        raise ValueError(
            f"{need} needs at least {least:,} groups, but `group` "
            f"({checks.listing(piece.roles.group)}) gives {len(piece.groups.sizes):,}. {remedy}"
        )
    return piece.groups


def _labeller(
    piece: Piece, groups: Codes, shares: Array, by_count: bool = False
) -> Callable[[int], Array]:
    loads = Loads.of(groups, [levels.codes for levels in piece.strata], by_count=by_count)
    piece.check_strata(least=-(-shares.sum() // shares[1:].min()), unit="group")
    return partial(label_groups, loads, shares, piece.stream)


def _plan_folds(v: int | None, repeats: int, balance: str, piece: Piece) -> Plan:
    groups = (
        _groups(piece, v, f"`v` = {v}", "Use fewer folds.") if v else _groups(piece, 2, "A split")
    )
    if v and v < len(groups.sizes):
        label = _labeller(piece, groups, np.ones(v, dtype=np.int64), by_count=balance == "groups")
        return Partitions(label, repeats, range(v))
    if repeats > 1:
        raise ValueError(
            f"`repeats` must be 1 when each of the {len(groups.sizes):,} groups is a fold, as "
            f"every repeat would be the same, not {repeats}. Give a smaller `v`."
        )
    return Partitions([groups.of_row].__getitem__, 1, range(len(groups.sizes)), groups.sizes)


def _holdout_labeller(shares: Sequence[Fraction], piece: Piece) -> Callable[[int], Array]:
    groups = _groups(piece, len(shares) + 1, f"A split into {len(shares) + 1} parts")
    # In a number that halves, thirds and tenths all divide.
    parts = [max(round(share * 720_000), 1) for share in (*shares, 1 - sum(shares))]
    return _labeller(piece, groups, np.array(parts))


def _plan_holdouts(share: Fraction, times: int, piece: Piece) -> Plan:
    label = _holdout_labeller([share], piece)
    few = piece.groups is not None and len(piece.groups.sizes) <= _FEW_GROUPS
    if few and times > 1 and all((label(k) == label(0)).all() for k in range(1, min(times, 12))):
        piece.caution(
            "The groups are so few that the holdouts which meet `prop` come out the same, so their "
            "scores will not vary. Use `group_vfold_cv` to assess every group."
        )
    return Partitions(label, times, range(1, 2))


def _plan_three_way(shares: Sequence[Fraction], piece: Piece) -> Plan:
    return three_way(_holdout_labeller(shares, piece)(0))


def _plan_draws(times: int, piece: Piece) -> Plan:
    _groups(piece, 2, "A group bootstrap")
    return plan_bootstraps(times, None, piece)


@dataclass(frozen=True)
class DrawNumbers:
    columns: tuple[Hashable, ...]

    def values(self, source: Source, segment: Segment, k: int, part: Part) -> list[Any]:
        assert segment.groups is not None
        (rows,) = segment.own_rows(range(k, k + 1), part)
        unseen = part == "assessment" and k < segment.plan.count
        return [number_draws(positions(rows), segment.groups) + unseen * len(segment.groups.sizes)]
