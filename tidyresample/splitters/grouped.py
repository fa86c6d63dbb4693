"""Splitters that keep the rows of a group on one side.

A labeller is a function from segments and draw numbers to each row's part, such as its fold. It
keeps groups whole, and aims at the parts' shares of the rows.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import (
    Mask,
    Positions,
    ceil_div,
    count_within,
    elements_of,
    lengths_of,
    offsets_of,
)
from tidyresample.core.design import BOOTSTRAP, FOLDS, HOLDOUTS
from tidyresample.core.layout import ColumnOverride, Scheme, draw_numbers
from tidyresample.core.segment_data import SegmentData
from tidyresample.frames import open_table
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Plan
from tidyresample.plans.partitions import Labeller, Partitions
from tidyresample.plans.streams import Seed
from tidyresample.splitters.bootstraps import plan_bootstraps
from tidyresample.splitters.build import build
from tidyresample.splitters.folds import repeats_text
from tidyresample.splitters.holdouts import percent, three_way
from tidyresample.table.initial import InitialSplit, ThreeWaySplit, first_split
from tidyresample.table.resamples import FrameT, Resamples, splits_of

Balance: TypeAlias = Literal["observations", "groups"]

_FEW_GROUPS = 16
_DRAWS_INSPECTED = 12
_DENOMINATOR = 720_000  # of the parts' shares; halves, thirds and tenths all divide it


@explains_keywords
def group_vfold_cv(
    data: FrameT,
    group: Names,
    v: int | None = None,
    repeats: int = 1,
    balance: Balance = "observations",
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    skip_small: bool = False,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """V-fold cross-validation in which each group stays whole.

    Parameters
    ----------
    group : name or list of names
        Rows that agree on these columns are a group: a patient, a shop, a neighbourhood.
    v : int, optional
        The number of folds. By default each group is a fold, in the order of their keys.
    repeats : int
        How many times to deal the groups afresh.
    balance : {"observations", "groups"}
        Whether the folds get equal numbers of rows, as far as groups allow, or of groups.
    strata : name or list of names, optional
        Columns whose classes, or quartiles, to balance as far as whole groups allow. They may vary
        within a group.
    breaks, pool, by, skip_small, seed
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        `v` splits for each repeat, or without `v` a split for each group.

    See Also
    --------
    group_mc_cv : Random holdouts of whole groups.
    vfold_cv : Folds of independent rows.

    Examples
    --------
    >>> tr.group_vfold_cv(cars, "maker").map(lambda split: set(split.assessment()["maker"]))
    [{'Ash'}, {'Elm'}, {'Fir'}, {'Oak'}]
    """
    if v is not None:
        v = checks.integer("v", v, least=2)
    repeats = checks.integer("repeats", repeats)
    checks.one_of("balance", balance, get_args(Balance))
    if v is None and strata is not None:
        raise ValueError("`strata` has no effect when each group is a fold. Give `v`, such as v=5.")
    kind = f"Grouped {v}-fold" if v else "Leave-one-group-out"
    title = f"{kind} cross-validation" + repeats_text(repeats)
    scheme = Scheme(title, FOLDS, partial(plan_group_folds, v, repeats, balance), has_folds=True)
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
    )


@explains_keywords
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
    skip_small: bool = False,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Random holdouts of whole groups.

    Parameters
    ----------
    group : name or list of names
        Rows that agree on these columns are a group: a patient, a shop, a neighbourhood.
    prop : float
        The share of rows to analyse, met as closely as the groups allow. Neither side is empty.
    times : int
        The number of splits.
    strata : name or list of names, optional
        Columns whose classes, or quartiles, to balance as far as whole groups allow. They may vary
        within a group.
    breaks, pool, by, skip_small, seed
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        `times` splits, whose assessment sets may overlap.

    See Also
    --------
    group_vfold_cv : Splits that assess each group exactly once.
    mc_cv : Holdouts of independent rows.

    Examples
    --------
    >>> tr.group_mc_cv(cars, "maker", times=10, seed=1)[0]
    <Split Resample01: 6 analysis, 2 assessment>
    """
    share = checks.proportion("prop", prop)
    times = checks.integer("times", times)
    title = f"Grouped Monte Carlo cross-validation ({percent(share)} analysis)"
    scheme = Scheme(title, HOLDOUTS, partial(_plan_holdouts, share, times))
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
    )


@explains_keywords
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
    """One random split of whole groups into training and testing rows.

    Parameters
    ----------
    group : name or list of names
        Rows that agree on these columns are a group: a patient, a shop, a neighbourhood.
    prop : float
        The share of rows to train on, met as closely as the groups allow. Neither side is empty.
    strata : name or list of names, optional
        Columns whose classes, or quartiles, to balance as far as whole groups allow. They may vary
        within a group.
    breaks, pool, seed
        As in `initial_split`.

    Returns
    -------
    InitialSplit
        `train, test = split` gives its two frames, as do `training()` and `testing()`.

    See Also
    --------
    group_initial_validation_split : A validation set as well.
    group_vfold_cv : Folds of the training rows that keep the groups whole.

    Examples
    --------
    >>> train, test = tr.group_initial_split(cars, "maker", seed=1)
    >>> set(train["maker"]) & set(test["maker"])
    set()
    """
    table = group_mc_cv(data, group, prop, 1, strata=strata, breaks=breaks, pool=pool, seed=seed)
    return first_split(table)


@explains_keywords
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
    """One random split of whole groups into training, validation and testing rows.

    Parameters
    ----------
    group : name or list of names
        Rows that agree on these columns are a group: a patient, a shop, a neighbourhood.
    prop : two floats
        The shares of training and of validation rows, met as closely as the groups allow. The rest
        are for testing.
    strata : name or list of names, optional
        Columns whose classes, or quartiles, to balance as far as whole groups allow. They may vary
        within a group.
    breaks, pool, seed
        As in `initial_split`.

    Returns
    -------
    ThreeWaySplit
        `train, val, test = split` gives its three frames.

    See Also
    --------
    validation_set : A table to tune on, without the testing rows.
    group_initial_split : Training and testing rows only.

    Examples
    --------
    >>> tr.group_initial_validation_split(cars, "maker", prop=(0.5, 0.25), seed=1)
    <ThreeWaySplit: 4 training, 2 validation, 2 testing>
    # group: maker (4 groups)
    # seed: 1
    """
    planner = partial(_plan_three_way, checks.two_proportions("prop", prop))
    scheme = Scheme("Grouped three-way split", HOLDOUTS, planner)
    table = build(data, scheme, seed, group=group, strata=strata, breaks=breaks, pool=pool)
    return ThreeWaySplit(splits_of(table))


@explains_keywords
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
    skip_small: bool = False,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """The cluster bootstrap: draw as many groups as there are, with replacement.

    Parameters
    ----------
    group : name or list of names
        Rows that agree on these columns are a group: a patient, a shop, a neighbourhood.
    times : int
        The number of replicates.
    draw_id : str, optional
        Add a column of this name that numbers the draws from 1, so that a mixed model does not
        merge two copies of a group. Assessed groups get numbers that no draw has.
    strata : name or list of names, optional
        Draw within the classes, or quartiles, of these columns, which must be constant in each
        group.
    apparent : bool
        Add a last split with all rows on both sides. No summary counts it.
    breaks, pool, by, skip_small, seed
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        A split for each replicate, which assesses the groups that were not drawn.

    See Also
    --------
    int_pctl : An interval for a statistic, from the replicates.
    survey_bootstraps : Replicate weights for a survey's clusters and strata.

    Examples
    --------
    >>> boots = tr.group_bootstraps(cars, "maker", draw_id="draw", seed=1)
    >>> sorted(set(boots[0].analysis()["draw"]))
    [1, 2, 3, 4]
    """
    if draw_id is not None and (not isinstance(draw_id, str) or draw_id in open_table(data).places):
        raise ValueError(
            '`draw_id` must be the name of a new column, such as "draw", not '
            f"{checks.shown(draw_id)}."
        )
    scheme = Scheme(
        "Group bootstrap",
        BOOTSTRAP,
        partial(_plan_draws, checks.integer("times", times)),
        "Bootstrap",
        apparent=checks.flag("apparent", apparent),
        override=None if draw_id is None else ColumnOverride((draw_id,), draw_numbers),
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
    )


def _require_groups(
    data: SegmentData, least: int, purpose: str, remedy: str = "Check the `group` columns."
) -> Codes:
    """The groups, of which each segment must have at least so many for that `purpose`."""
    if data.groups is None:
        raise TypeError(
            "`group` must name the column, or columns, that identify a group, not None."
        )
    n_groups = lengths_of(data.groups.starts)
    data.refuse_small(
        n_groups < data.capped(least),
        lambda i: (
            f"{purpose} needs at least {least:,} groups, but `group` "
            f"({checks.listing(data.keys.group)}) gives {n_groups[i]:,}. {remedy}"
        ),
    )
    return data.groups


def _labeller(data: SegmentData, shares: Positions, by_count: bool = False) -> Labeller:
    """`data.group_labeller`, with a caution for strata too rare to reach every held-out part."""
    label = data.group_labeller(shares, by_count)
    # To reach a held-out part of a fifth of the rows, a level needs five groups.
    data.check_strata(least=ceil_div(shares.sum(), shares[1:].min()), unit="group")
    return label


def plan_group_folds(v: int | None, repeats: int, balance: Balance, data: SegmentData) -> Plan:
    """`v` folds of whole groups. A segment of just `v` groups, or any without `v`, has one each."""
    if v is None:
        groups = _require_groups(data, 2, "A split")
    else:
        groups = _require_groups(data, v, f"`v` = {v}", "Use fewer folds.")
    n_groups = lengths_of(groups.starts)
    one_group_a_fold = np.full(len(n_groups), True) if v is None else n_groups == v
    if repeats > 1:
        data.refuse_small(
            one_group_a_fold,
            lambda i: (
                f"`repeats` must be 1 when each of the {n_groups[i]:,} groups is a fold, as every "
                f"repeat would be the same, not {repeats}. Give a smaller `v`."
            ),
        )
    if v is None or one_group_a_fold.all():
        return Partitions.given(groups.local()[None], data.offsets, n_groups, groups.sizes)
    label = _labeller(data, np.ones(v, dtype=np.int64), by_count=balance == "groups")
    if not one_group_a_fold.any():
        return Partitions(label, data.offsets, repeats, v)

    # A row's fold is its group's number, except in the segments that have groups to deal.
    fold_of_row = groups.local()
    dealt = np.flatnonzero(~one_group_a_fold)
    fold_of_row[elements_of(data.offsets, dealt)] = label(dealt, np.zeros_like(dealt))
    return Partitions.given(fold_of_row[None], data.offsets, v)


def _holdout_labeller(shares: Sequence[Fraction], data: SegmentData) -> Labeller:
    """Labels for parts of whole groups. The last part gets what `shares` leave."""
    n_parts = len(shares) + 1
    _require_groups(data, n_parts, f"A split into {n_parts} parts")
    whole_shares = [max(round(share * _DENOMINATOR), 1) for share in (*shares, 1 - sum(shares))]
    return _labeller(data, np.array(whole_shares))


def _plan_holdouts(share: Fraction, times: int, data: SegmentData) -> Plan:
    """`times` random holdouts of whole groups, each analysing about `share` of the rows."""
    label = _holdout_labeller([share], data)
    if times > 1:
        data.caution(
            _always_split_alike(label, times, data),
            lambda _: (
                "The groups are so few that the holdouts which meet `prop` come out the same, so "
                "their scores will not vary. Use `group_vfold_cv` to assess every group."
            ),
        )
    return Partitions(label, data.offsets, times, 1, first_label=1)


def _always_split_alike(label: Labeller, times: int, data: SegmentData) -> Mask:
    """Which segments have few groups, and get the same holdout in each of their first draws."""
    assert data.groups is not None
    alike: Mask = lengths_of(data.groups.starts) <= _FEW_GROUPS
    for n_draws in (2, min(times, _DRAWS_INSPECTED)):  # two draws nearly always settle it
        suspects = np.flatnonzero(alike)
        if not len(suspects):
            break
        labels = label(np.tile(suspects, n_draws), np.arange(n_draws).repeat(len(suspects)))
        by_draw = labels.reshape(n_draws, -1)
        changes_side = (by_draw != by_draw[0]).any(axis=0)
        alike[suspects] = count_within(changes_side, offsets_of(data.sizes[suspects])) == 0
    return alike


def _plan_three_way(shares: Sequence[Fraction], data: SegmentData) -> Plan:
    """Training, validation and testing parts of whole groups, as two splits."""
    return three_way(_holdout_labeller(shares, data))


def _plan_draws(times: int, data: SegmentData) -> Plan:
    """`times` bootstraps of whole groups."""
    _require_groups(data, 2, "A group bootstrap")
    return plan_bootstraps(times, None, data)
