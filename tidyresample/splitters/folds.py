"""V-fold cross-validation, and leaving rows out in every possible way."""

from functools import partial

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Positions
from tidyresample.core.design import FOLDS, LEAVE_OUT
from tidyresample.core.layout import Scheme
from tidyresample.core.segment_data import SegmentData
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import BySegment, Plan
from tidyresample.plans.partitions import Partitions, Subsets, count_subsets, fold_sizes
from tidyresample.plans.streams import Seed
from tidyresample.splitters.build import build
from tidyresample.table.resamples import FrameT, Resamples


@explains_keywords
def vfold_cv(
    data: FrameT,
    v: int = 10,
    repeats: int = 1,
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    skip_small: bool = False,
    row_id: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """V-fold cross-validation: cut the rows into `v` folds, and hold out each in turn.

    Parameters
    ----------
    data : pandas or polars DataFrame, or polars LazyFrame
    v : int
        The number of folds, usually 5 or 10. Their sizes differ by at most one row.
    repeats : int
        How many times to cut the rows afresh.
    strata : name or list of names, optional
        Columns to balance, so that each fold holds about the same share of each class. Text,
        categories, booleans and numbers that look like labels are classes. Other numbers and dates
        are cut at their quartiles. Missing values are one more class, and columns are crossed.
    breaks : int, optional
        Cut numeric strata into this many quantile bins, instead of quartiles.
    pool : float
        Merge the classes that hold less than this share of the rows into one.
    by : name or list of names, optional
        Resample each segment separately, in one table.
    skip_small : bool
        Leave out the segments that are too small for the scheme, instead of raising an error.
        They are named in the printed heading and in `notes()`.
    row_id : column name, optional
        A unique column. The splits are those of the frame sorted by it, whatever order the rows
        are in. A `LazyFrame` needs one, since its rows have no order of their own.
    seed : int or numpy.random.Generator, optional
        By default one is drawn, and kept in the table's `seed`.

    Returns
    -------
    Resamples
        `v` splits for each repeat, and with `by` for each segment.

    See Also
    --------
    group_vfold_cv : Folds that keep groups of rows whole.
    fit_resamples : Fit and score a model on each split.
    make_strata : The stratum that each row is put in.

    Examples
    --------
    >>> folds = tr.vfold_cv(cars, v=2, strata=["gearbox", "maker"], seed=1)
    >>> folds.map(lambda split: sorted(split.assessment()["gearbox"]))
    [['auto', 'auto', 'manual', 'manual'], ['auto', 'auto', 'manual', 'manual']]
    """
    v = checks.integer("v", v, least=2)
    repeats = checks.integer("repeats", repeats)
    title = f"{v}-fold cross-validation" + repeats_text(repeats)
    scheme = Scheme(title, FOLDS, partial(_plan_folds, v, repeats), "Fold", has_folds=True)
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


def repeats_text(repeats: int) -> str:
    return f", repeated {repeats:,} times" if repeats > 1 else ""


def require_a_row_a_fold(v: int, data: SegmentData) -> None:
    """Refuse each segment that has fewer than `v` rows, or drop it under `skip_small`."""
    data.refuse_small(
        data.sizes < data.capped(v),
        lambda i: (
            f"`v` can be at most the number of rows, {data.sizes[i]:,}, not {v}. Use fewer folds."
        ),
    )


def _plan_folds(v: int, repeats: int, data: SegmentData) -> Plan:
    """Random folds of each segment, of near-equal sizes and balanced on any strata."""
    require_a_row_a_fold(v, data)
    data.check_strata(least=v)
    sizes = fold_sizes(data.sizes, v)
    return Partitions(data.row_labeller(sizes), data.offsets, repeats, v, sizes.ravel())


@explains_keywords
def loo_cv(
    data: FrameT, *, by: Names = None, skip_small: bool = False, row_id: Names = None
) -> Resamples[FrameT]:
    """Leave-one-out cross-validation: split k holds out row k.

    Parameters
    ----------
    by, skip_small, row_id
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        A split for each row.

    See Also
    --------
    lpo_cv : Leave out several rows at a time.
    group_vfold_cv : Leave out one group at a time.

    Examples
    --------
    >>> tr.loo_cv(cars)[2].assessment_rows
    array([2])
    """
    title = "Leave-one-out cross-validation"
    scheme = Scheme(title, LEAVE_OUT, partial(_plan_subsets, 1), padded=False, random=False)
    return build(data, scheme, by=by, skip_small=skip_small, row_id=row_id)


@explains_keywords
def lpo_cv(
    data: FrameT, p: int, *, by: Names = None, skip_small: bool = False, row_id: Names = None
) -> Resamples[FrameT]:
    """Leave-p-out cross-validation: hold out each of the C(n, p) sets of `p` rows.

    The sets come in lexicographic order, and none is built until it is asked for.

    Parameters
    ----------
    p : int
        The number of rows in each assessment set.
    by, skip_small, row_id
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        A split for each set of `p` rows.

    See Also
    --------
    loo_cv : Leave out one row at a time.
    mc_cv : A random sample of such splits.

    Examples
    --------
    >>> pairs = tr.lpo_cv(cars, 2)
    >>> len(pairs), pairs[-1].assessment_rows
    (28, array([6, 7]))
    """
    p = checks.integer("p", p)
    title = f"Leave-{p}-out cross-validation"
    return build(
        data,
        Scheme(title, LEAVE_OUT, partial(_plan_subsets, p), random=False),
        by=by,
        skip_small=skip_small,
        row_id=row_id,
    )


def _plan_subsets(p: int, data: SegmentData) -> Plan:
    """A split for every set of `p` rows in each segment."""
    data.refuse_small(
        data.sizes <= data.capped(p),
        lambda i: (
            f"Leaving out `p` = {p:,} needs `data` with more than {checks.counted(p, 'row')}, so "
            f"that some are left to analyse, not {data.sizes[i]:,}."
        ),
    )
    counts = np.array([count_subsets(n, p) for n in data.sizes.tolist()], dtype=np.intp)
    return BySegment(partial(_subsets, p, data.sizes), counts, data.offsets)


def _subsets(p: int, sizes: Positions, i: int) -> Plan:
    """Segment `i`'s leave-p-out plan. `sizes` has each segment's rows."""
    return Subsets(int(sizes[i]), p)
