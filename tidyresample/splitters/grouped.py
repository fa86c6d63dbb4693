"""Splitters that keep the rows of a group on one side."""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import (
    Positions,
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
    balance : {"observations", "groups"}
        Whether the folds get equal numbers of rows, as far as groups allow, or of groups.
    repeats, strata, breaks, pool, by, skip_small, seed
        As in `vfold_cv`. Strata may vary within a group.

    Examples
    --------
    >>> tr.group_vfold_cv(cars, "maker").map(lambda split: set(split.assessment()["maker"]))
    [{'Ash'}, {'Elm'}, {'Fir'}, {'Oak'}]
    """
    v, repeats = (
        None if v is None else checks.integer("v", v, least=2),
        checks.integer("repeats", repeats),
    )
    checks.one_of("balance", balance, get_args(Balance))
    if v is None and strata is not None:
        raise ValueError("`strata` has no effect when each group is a fold. Give `v`, such as v=5.")
    title = (
        (f"Grouped {v}-fold" if v else "Leave-one-group-out")
        + " cross-validation"
        + repeats_text(repeats)
    )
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

    `prop` is a share of the rows, met as closely as the groups allow. Neither side is ever empty.
    The other parameters are those of `group_vfold_cv` and `mc_cv`.

    Examples
    --------
    >>> tr.group_mc_cv(cars, "maker", times=10, seed=1)[0]
    <Split Resample01: 6 analysis, 2 assessment>
    """
    share, times = checks.proportion("prop", prop), checks.integer("times", times)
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
    """One split of whole groups into training and testing rows. See `group_mc_cv`.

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
    """A three-way split of whole groups. See `initial_validation_split` and `group_mc_cv`.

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
    draw_id : str, optional
        Add a column of this name that numbers the draws from 1, so that a mixed model does not
        merge two copies of a group. Assessed groups get numbers that no draw has.
    strata, breaks, pool
        Draw within strata, which must be constant in each group.
    group, times, apparent, by, skip_small, seed
        As in `group_vfold_cv` and `bootstraps`.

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


def _groups(
    data: SegmentData, least: int, need: str, remedy: str = "Check the `group` columns."
) -> Codes:
    if data.groups is None:
        raise TypeError(
            "`group` must name the column, or columns, that identify a group, not None."
        )
    counts = lengths_of(data.groups.starts)
    data.refuse_small(
        counts < min(least, data.source.n + 1),
        lambda i: (
            f"{need} needs at least {least:,} groups, but `group` "
            f"({checks.listing(data.keys.group)}) gives {counts[i]:,}. {remedy}"
        ),
    )
    return data.groups


def _labeller(data: SegmentData, shares: Positions, by_count: bool = False) -> Labeller:
    label = data.group_labeller(shares, by_count)
    data.check_strata(least=-(-shares.sum() // shares[1:].min()), unit="group")
    return label


def plan_group_folds(v: int | None, repeats: int, balance: Balance, data: SegmentData) -> Plan:
    groups = (
        _groups(data, v, f"`v` = {v}", "Use fewer folds.") if v else _groups(data, 2, "A split")
    )
    counts = lengths_of(groups.starts)
    one_each = counts == (v or counts)
    data.refuse_small(
        one_each & (repeats > 1),
        lambda i: (
            f"`repeats` must be 1 when each of the {counts[i]:,} groups is a fold, as every "
            f"repeat would be the same, not {repeats}. Give a smaller `v`."
        ),
    )
    if v is None or one_each.all():
        return Partitions.given(groups.local()[None], data.offsets, counts, groups.sizes)
    label = _labeller(data, np.ones(v, dtype=np.int64), by_count=balance == "groups")
    if not one_each.any():
        return Partitions(label, data.offsets, repeats, v)
    labels, searched = groups.local(), np.flatnonzero(~one_each)
    labels[elements_of(data.offsets, searched)] = label(searched, np.zeros_like(searched))
    return Partitions.given(labels[None], data.offsets, v)


def _holdout_labeller(shares: Sequence[Fraction], data: SegmentData) -> Labeller:
    _groups(data, len(shares) + 1, f"A split into {len(shares) + 1} parts")
    # In a number that halves, thirds and tenths all divide.
    parts = [max(round(share * 720_000), 1) for share in (*shares, 1 - sum(shares))]
    return _labeller(data, np.array(parts))


def _plan_holdouts(share: Fraction, times: int, data: SegmentData) -> Plan:
    label = _holdout_labeller([share], data)
    assert data.groups is not None
    alike = (lengths_of(data.groups.starts) <= _FEW_GROUPS) & (times > 1)
    for draws in (np.arange(2), np.arange(min(times, 12))):  # two draws nearly always settle it
        if len(few := np.flatnonzero(alike)):
            labels = label(np.tile(few, len(draws)), draws.repeat(len(few))).reshape(len(draws), -1)
            alike[few] = (
                count_within((labels != labels[0]).any(axis=0), offsets_of(data.sizes[few])) == 0
            )
    data.caution(
        alike,
        lambda _: (
            "The groups are so few that the holdouts which meet `prop` come out the same, so their "
            "scores will not vary. Use `group_vfold_cv` to assess every group."
        ),
    )
    return Partitions(label, data.offsets, times, 1, first_label=1)


def _plan_three_way(shares: Sequence[Fraction], data: SegmentData) -> Plan:
    return three_way(_holdout_labeller(shares, data))


def _plan_draws(times: int, data: SegmentData) -> Plan:
    _groups(data, 2, "A group bootstrap")
    return plan_bootstraps(times, None, data)
