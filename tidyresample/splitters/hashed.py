"""Splitters in which a row's side depends on its key and the seed alone.

A hash is a whole number below `PRIME`, so a holdout analyses the hashes below a `cut` at that share
of it. A planner's `scheme` is text that salts the hash, so that different splitters give unrelated
splits.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, cast

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array
from tidyresample.core.design import BOOTSTRAP, FOLDS, HOLDOUTS, Design
from tidyresample.core.layout import Scheme
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.segments import Segments
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Plan
from tidyresample.plans.hashing import (
    PRIME,
    HashedKeys,
    HashedPartitions,
    HashedThreeWay,
    PoissonBootstrap,
    in_segments,
)
from tidyresample.plans.streams import Seed
from tidyresample.splitters.build import build
from tidyresample.splitters.folds import repeats_text
from tidyresample.splitters.holdouts import percent
from tidyresample.table.initial import InitialSplit, ThreeWaySplit, first_split
from tidyresample.table.resamples import FrameT, Resamples, splits_of

_SPLITS_INSPECTED = 10


@explains_keywords
def hash_initial_split(
    data: FrameT, key: Names, prop: float = 0.75, *, seed: Seed = 0
) -> InitialSplit[FrameT]:
    """One split by a hash of each row's key, which stays the same as the table grows.

    New, deleted and reordered rows move no other row, and every engine gives the same sides. Rows
    that share a key stay together. On a lazy table, both sides are filters and no data is read.

    Parameters
    ----------
    data : pandas or polars DataFrame, polars LazyFrame, DuckDB relation or PySpark DataFrame
    key : name or list of names
        Columns of integers, text or dates, with no missing values. Their order matters.
    prop : float
        Each key's chance of being trained on, so sizes are approximate. Another `prop` gives an
        independent split, and so can cut a validation set from the training rows.
    seed : int
        Another seed gives an independent split.

    Returns
    -------
    InitialSplit
        `train, test = split` gives its two frames, as do `training()` and `testing()`.

    See Also
    --------
    hash_vfold_cv : Folds by the same kind of hash.
    initial_split : A split of exact sizes, with strata.

    Examples
    --------
    >>> def tested(rows):
    ...     return set(tr.hash_initial_split(rows, "units").testing()["units"])
    >>> tested(sales[:8]) == tested(sales) & set(range(8))
    True
    """
    share = checks.proportion("prop", prop)
    return first_split(_holdouts(data, key, "initial", share, 1, None, seed))


@explains_keywords
def hash_initial_validation_split(
    data: FrameT, key: Names, prop: Sequence[float] = (0.6, 0.2), *, seed: Seed = 0
) -> ThreeWaySplit[FrameT]:
    """Training, validation and testing rows, by a hash of each row's key.

    Parameters
    ----------
    data : pandas or polars DataFrame, polars LazyFrame, DuckDB relation or PySpark DataFrame
    key : name or list of names
        Columns of integers, text or dates, with no missing values. Rows that share a key stay
        together, and no row changes sides as the table grows.
    prop : two floats
        Each key's chances of being for training and for validation, so sizes are approximate.
    seed : int
        Another seed gives an independent split.

    Returns
    -------
    ThreeWaySplit
        `train, val, test = split` gives its three frames.

    See Also
    --------
    validation_set : A table to tune on, without the testing rows.
    hash_initial_split : Training and testing rows only.

    Examples
    --------
    >>> sum(map(len, tr.hash_initial_validation_split(sales, "day")))
    12
    """
    training, validation = checks.two_proportions("prop", prop)
    planner = partial(
        plan_hashed,
        kind=HashedThreeWay,
        scheme=f"three-way {training} {validation}",
        draws=1,
        cut=int(training * PRIME),
        top=int((training + validation) * PRIME),
    )
    table = _build(data, key, Scheme("Hashed three-way split", Design(), planner), None, seed)
    return ThreeWaySplit(splits_of(table))


@explains_keywords
def hash_mc_cv(
    data: FrameT,
    key: Names,
    prop: float = 0.75,
    times: int = 25,
    *,
    by: Names = None,
    seed: Seed = 0,
) -> Resamples[FrameT]:
    """Independent holdouts by a hash of each row's key.

    Parameters
    ----------
    data : pandas or polars DataFrame, polars LazyFrame, DuckDB relation or PySpark DataFrame
    key : name or list of names
        Columns of integers, text or dates, with no missing values. Rows that share a key stay
        together, and no row changes sides as the table grows.
    prop : float
        Each key's chance of being analysed, so sizes are approximate.
    times : int
        The number of splits.
    by : name or list of names, optional
        Give each segment splits of its own. A row has the side that it would have without. A lazy
        table is then scanned once, for the segments' keys.
    seed : int
        Another seed gives independent splits.

    Returns
    -------
    Resamples
        `times` splits. On a lazy table, their sides are filters.

    See Also
    --------
    hash_vfold_cv : Splits that assess each key exactly once.
    mc_cv : Holdouts of exact sizes, with strata.

    Examples
    --------
    >>> len(tr.hash_mc_cv(sales, "day", times=5))
    5
    """
    share = checks.proportion("prop", prop)
    times = checks.integer("times", times)
    return _holdouts(data, key, "mc", share, times, by, seed)


@explains_keywords
def hash_vfold_cv(
    data: FrameT, key: Names, v: int = 10, repeats: int = 1, *, by: Names = None, seed: Seed = 0
) -> Resamples[FrameT]:
    """V-fold cross-validation in which a row's fold is a hash of its key.

    Parameters
    ----------
    data : pandas or polars DataFrame, polars LazyFrame, DuckDB relation or PySpark DataFrame
    key : name or list of names
        Columns of integers, text or dates, with no missing values. Rows that share a key stay
        together, and no row changes sides as the table grows.
    v : int
        The number of folds, which are of about equal size.
    repeats : int
        How many times to cut the rows afresh.
    by : name or list of names, optional
        Give each segment splits of its own. A row has the side that it would have without. A lazy
        table is then scanned once, for the segments' keys.
    seed : int
        Another seed gives independent splits.

    Returns
    -------
    Resamples
        `v` splits for each repeat. On a lazy table, their sides are filters.

    See Also
    --------
    hash_initial_split : One split by the same kind of hash.
    vfold_cv : Folds of exact sizes, with strata.

    Examples
    --------
    >>> folds = tr.hash_vfold_cv(sales, "day", v=2)
    >>> sum(folds.map(lambda split: len(split.assessment())))
    12
    """
    v = checks.integer("v", v, least=2)
    repeats = checks.integer("repeats", repeats)
    title = f"Hashed {v}-fold cross-validation" + repeats_text(repeats)
    planner = partial(plan_hashed, scheme=f"vfold {v}", draws=repeats, folds=v)
    return _build(data, key, Scheme(title, FOLDS, planner, "Fold", has_folds=True), by, seed)


@explains_keywords
def hash_bootstraps(
    data: FrameT, key: Names, times: int = 25, *, by: Names = None, seed: Seed = 0
) -> Resamples[FrameT]:
    """The Poisson bootstrap by a hash of each row's key, for intervals in one pass of an engine.

    Each replicate repeats a key's rows a Poisson number of times, with mean 1, and assesses the
    keys that it leaves out. On a lazy table, an interval for a mean, a ratio or a difference of
    those reads the data once, whatever `times` is.

    Parameters
    ----------
    data : pandas or polars DataFrame, polars LazyFrame, DuckDB relation or PySpark DataFrame
    key : name or list of names
        Columns of integers, text or dates, with no missing values. Rows that share a key are drawn
        together.
    times : int
        The number of replicates.
    by, seed
        As in `hash_vfold_cv`.

    Returns
    -------
    Resamples
        A split for each replicate.

    See Also
    --------
    int_pctl : An interval for a statistic, from the replicates.
    bootstraps : Replicates of exactly n rows.

    Examples
    --------
    >>> boots = tr.hash_bootstraps(sales, "day", times=2000)
    >>> tr.int_pctl(boots, tr.stats.mean("units"))["estimate"].tolist()
    [5.5]
    """
    planner = partial(_plan_bootstraps, checks.integer("times", times))
    return _build(data, key, Scheme("Hashed bootstrap", BOOTSTRAP, planner, "Bootstrap"), by, seed)


def _holdouts(
    data: Any, key: Names, name: str, share: Fraction, times: int, by: Names, seed: Seed
) -> Resamples[Any]:
    """A table of `times` hashed holdouts. `name` tells initial splits from Monte Carlo ones."""
    planner = partial(plan_hashed, scheme=f"{name} {share}", draws=times, cut=int(share * PRIME))
    title = f"Hashed Monte Carlo cross-validation ({percent(share)} analysis)"
    return _build(data, key, Scheme(title, HOLDOUTS, planner), by, seed)


def _build(data: Any, key: Names, scheme: Scheme, by: Names, seed: Seed) -> Resamples[Any]:
    """The scheme's table, marked as hashed on the `key` columns."""
    design = replace(scheme.design, hashed=True)
    return build(data, replace(scheme, design=design), seed, key=key, by=by)


def hashed_keys(data: SegmentData) -> HashedKeys:
    """The columns to hash. A frame's are read now, to refuse a bad key, and a query's later."""
    read = partial(_key_numbers, data.source, data.keys.group, data.segments)
    return HashedKeys(data.source.when_needed(read), len(data.keys.group), data.seed)


def _key_numbers(source: FrameAdapter, key: Sequence[Hashable], segments: Segments) -> list[Array]:
    """Each key column as whole numbers to hash, with the rows in order of segment."""
    return [source.key_numbers(name, PRIME)[segments.order] for name in key]


def _each_segment(make: Callable[..., Plan], data: SegmentData) -> Plan:
    """The plan that `make` gives for each segment's keys. Without `by`, no rows are counted."""
    keys = hashed_keys(data)
    return in_segments(make, keys, data.offsets) if data.keys.by else make(keys)


def _plan_bootstraps(times: int, data: SegmentData) -> Plan:
    return _each_segment(partial(PoissonBootstrap, count=times), data)


def plan_hashed(
    data: SegmentData, kind: type[HashedPartitions] = HashedPartitions, **options: Any
) -> Plan:
    """Hashed folds or holdouts. `options` are those of `kind`."""
    plan = _each_segment(partial(kind, **options), data)
    if not data.source.lazy:  # where the sizes would cost a query
        _check_sides(data, plan)
    return plan


def _check_sides(data: SegmentData, plan: Plan) -> None:
    """Caution against an empty side in any segment's first few splits."""
    n_inspected = min(cast(HashedPartitions, plan.segment(0)).folds, _SPLITS_INSPECTED)
    inspected = plan.starts[:-1, None] + np.arange(n_inspected)  # a row for each segment
    n_assessed = plan.sizes(inspected.ravel(), "assessment").reshape(inspected.shape)
    assesses_nothing = n_assessed.min(axis=1) == 0
    analyses_nothing = n_assessed.max(axis=1) == data.sizes
    data.caution(
        assesses_nothing | analyses_nothing,
        lambda i: (
            f"A split has no {'assessment' if assesses_nothing[i] else 'analysis'} rows. Either "
            "the keys are too few, or they are one side of a split with the same arguments. Then "
            "pass another `seed`."
        ),
    )
