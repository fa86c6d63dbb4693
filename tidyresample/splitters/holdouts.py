"""Random holdouts: one, many, or three-way.

A labeller is a function from segments and draw numbers to each row's part. Part 0 is analysed, and
the later ones are held out.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Positions, RowSets, ceil_div
from tidyresample.core.design import HOLDOUTS
from tidyresample.core.layout import Scheme
from tidyresample.core.segment_data import SegmentData
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Plan
from tidyresample.plans.derived import Listed
from tidyresample.plans.partitions import Labeller, Partitions, holdout_sizes
from tidyresample.plans.streams import Seed
from tidyresample.splitters.build import build
from tidyresample.table.initial import InitialSplit, ThreeWaySplit, first_split
from tidyresample.table.resamples import FrameT, Resamples, splits_of


@explains_keywords
def mc_cv(
    data: FrameT,
    prop: float = 0.75,
    times: int = 25,
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    skip_small: bool = False,
    row_id: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Monte Carlo cross-validation: `times` independent random holdouts.

    Parameters
    ----------
    prop : float
        The share of rows to analyse, usually 0.75 to 0.8. That is `floor(n * prop)` rows.
    times : int
        The number of splits. Raising it keeps the earlier ones.
    strata : name or list of names, optional
        Columns to balance, so that each side holds about the same share of each class. Text,
        categories, booleans and numbers that look like labels are classes. Other numbers and dates
        are cut at their quartiles. Missing values are one more class, and columns are crossed.
    breaks : int, optional
        Cut numeric strata into this many quantile bins, instead of quartiles.
    pool : float
        Merge the classes that hold less than this share of the rows into one.
    by, skip_small, row_id, seed
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        `times` splits, whose assessment sets may overlap.

    See Also
    --------
    vfold_cv : Splits that assess each row exactly once.
    group_mc_cv : Holdouts of whole groups.

    Examples
    --------
    >>> tr.mc_cv(cars, prop=0.75, times=3, seed=1)[0]
    <Split Resample1: 6 analysis, 2 assessment>
    """
    share = checks.proportion("prop", prop)
    times = checks.integer("times", times)
    title = f"Monte Carlo cross-validation ({percent(share)} analysis)"
    scheme = Scheme(title, HOLDOUTS, partial(_plan_holdouts, share, times))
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


@explains_keywords
def initial_split(
    data: FrameT,
    prop: float = 0.75,
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    row_id: Names = None,
    seed: Seed = None,
) -> InitialSplit[FrameT]:
    """One random split into training and testing rows.

    Parameters
    ----------
    data : pandas or polars DataFrame, or polars LazyFrame
    prop : float
        The share of rows to train on. That is `floor(n * prop)` rows.
    strata : name or list of names, optional
        Columns to balance, so that each side holds about the same share of each class. Text,
        categories, booleans and numbers that look like labels are classes. Other numbers and dates
        are cut at their quartiles. Missing values are one more class, and columns are crossed.
    breaks : int, optional
        Cut numeric strata into this many quantile bins, instead of quartiles.
    pool : float
        Merge the classes that hold less than this share of the rows into one.
    row_id : column name, optional
        A unique column, so that the rows' order does not matter. A `LazyFrame` needs one.
    seed : int or numpy.random.Generator, optional
        By default one is drawn, and kept in the split's `seed`, which makes it again.

    Returns
    -------
    InitialSplit
        `train, test = split` gives its two frames, as do `training()` and `testing()`.

    See Also
    --------
    initial_validation_split : A validation set as well.
    group_initial_split : A split that keeps groups of rows whole.
    initial_time_split : A split that tests on the latest rows.

    Examples
    --------
    >>> train, test = tr.initial_split(cars, strata="gearbox", seed=1)
    >>> len(train), sorted(test["gearbox"])
    (6, ['auto', 'manual'])
    """
    table = mc_cv(data, prop, 1, strata=strata, breaks=breaks, pool=pool, row_id=row_id, seed=seed)
    return first_split(table)


@explains_keywords
def initial_validation_split(
    data: FrameT,
    prop: Sequence[float] = (0.6, 0.2),
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    row_id: Names = None,
    seed: Seed = None,
) -> ThreeWaySplit[FrameT]:
    """One random split into training, validation and testing rows, all three stratified.

    Parameters
    ----------
    prop : two floats
        The shares of training and of validation rows. The rest are for testing.
    strata : name or list of names, optional
        Columns to balance, so that each part holds about the same share of each class. Text,
        categories, booleans and numbers that look like labels are classes. Other numbers and dates
        are cut at their quartiles. Missing values are one more class, and columns are crossed.
    breaks : int, optional
        Cut numeric strata into this many quantile bins, instead of quartiles.
    pool : float
        Merge the classes that hold less than this share of the rows into one.
    row_id : column name, optional
        A unique column, so that the rows' order does not matter. A `LazyFrame` needs one.
    seed : int or numpy.random.Generator, optional
        By default one is drawn, and kept in the split's `seed`, which makes it again.

    Returns
    -------
    ThreeWaySplit
        `train, val, test = split` gives its three frames.

    See Also
    --------
    validation_set : A table to tune on, without the testing rows.
    initial_split : Training and testing rows only.

    Examples
    --------
    >>> tr.initial_validation_split(cars, prop=(0.5, 0.25), seed=1)
    <ThreeWaySplit: 4 training, 2 validation, 2 testing>
    # seed: 1
    """
    planner = partial(_plan_three_way, checks.two_proportions("prop", prop))
    scheme = Scheme("Three-way split", HOLDOUTS, planner)
    table = build(data, scheme, seed, strata=strata, breaks=breaks, pool=pool, row_id=row_id)
    return ThreeWaySplit(splits_of(table))


def percent(share: Fraction) -> str:
    return f"{float(100 * share):.4g}%"


def checked_sizes(shares: Sequence[Fraction], data: SegmentData) -> Positions:
    """A (segment, part) table of sizes, none of them 0. The last part gets what `shares` leave."""
    sizes = holdout_sizes(data.sizes, shares)
    prop = ", ".join(f"{float(share):g}" for share in shares)
    data.refuse_small(
        sizes.min(axis=1) == 0,
        lambda i: (
            f"`prop` ({prop}) must leave a row in every part, but it cuts "
            f"{checks.counted(data.sizes[i], 'row')} into {sizes[i].tolist()}. Change `prop`, or "
            "use more rows."
        ),
    )
    return sizes


def three_way(label: Labeller) -> Plan:
    """Two splits with one analysis set: one assesses the validation rows, one the testing rows."""
    labels = label(np.array([0]), np.array([0]))  # the first draw of the only segment
    training, validation, testing = (np.flatnonzero(labels == part) for part in range(3))
    return Listed(RowSets.of([training, training]), RowSets.of([validation, testing]))


def _part_sizes(shares: Sequence[Fraction], data: SegmentData) -> Positions:
    """The (segment, part) sizes, with a caution for strata too rare to reach every part."""
    sizes = checked_sizes(shares, data)
    # To reach a held-out part of a fifth of the rows, a level needs five rows.
    smallest_held_out = sizes[:, 1:].min(axis=1)
    data.check_strata(least=ceil_div(data.sizes, smallest_held_out))
    return sizes


def _plan_holdouts(share: Fraction, times: int, data: SegmentData) -> Plan:
    """`times` random holdouts of each segment, each analysing `share` of its rows."""
    sizes = _part_sizes([share], data)
    label = data.row_labeller(sizes)
    return Partitions(label, data.offsets, draws=times, folds=1, held=sizes[:, 1], first_label=1)


def _plan_three_way(shares: Sequence[Fraction], data: SegmentData) -> Plan:
    """Random training, validation and testing rows, as two splits."""
    return three_way(data.row_labeller(_part_sizes(shares, data)))
