"""Bootstrap confidence intervals."""

from collections.abc import Sequence
from typing import TypeAlias

from tidyresample import checks
from tidyresample.inference.interval_methods import BCa, Percentile, Studentized
from tidyresample.inference.limits import intervals
from tidyresample.inference.multiplicity import Simultaneous
from tidyresample.interface.resamples import Resamples
from tidyresample.running.batched.members import StatisticLike
from tidyresample.running.runner import OnError, Runner
from tidyresample.table.split import FrameT

Alpha: TypeAlias = float | Sequence[float]


def int_pctl(
    boots: Resamples[FrameT],
    statistic: StatisticLike[FrameT],
    alpha: Alpha = 0.05,
    *,
    simultaneous: bool = False,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """Percentile intervals: the quantiles of the replicates.

    The frame has the `by` keys, `term`, `estimate` (on the whole data), `lower`, `upper`,
    `std_error` (the replicates' standard deviation), `alpha`, `method` and `n` (usable replicates).
    A replicate that is NaN is unusable. An infinite one counts, so a limit can be infinite.

    Replicates that are drawn within many small strata vary too little. With five or more strata
    that average under 10 rows or groups, intervals are widened to make up for it. Under 4, they
    are refused.

    Parameters
    ----------
    boots : table
        Any bootstrap table, or a `manual_rset` of your own draws of n rows.
    statistic : statistic, expression, function or result column, or a list or dict of them
        One of `tr.stats`, or a polars expression that gives one value, runs on many replicates at
        once. A function of a split may return anything that `Resamples.collect` takes. A result
        column needs a table made with `apparent=True`. A dict's keys name the terms.
    alpha : float or list of floats
        0.05 gives a 95% interval. It is at most 0.5, and needs at least `2 / alpha` replicates.
    simultaneous : bool
        Widen the intervals so that they cover all of a segment's terms at once. If the terms are
        points on a curve, they make a band that holds the whole curve.
    n_jobs, progress, on_error
        As for the methods of `Resamples`. `tr.stats` and expressions use threads, by default up
        to four, and their errors are always raised.

    Examples
    --------
    >>> boots = tr.bootstraps(cars, 2000, seed=1)
    >>> tr.int_pctl(boots, tr.stats.mean("mpg"))[["term", "estimate", "lower", "upper"]].round(1)
            term  estimate  lower  upper
    0  mean(mpg)      31.2   26.9   35.5
    """
    method = Simultaneous() if checks.flag("simultaneous", simultaneous) else Percentile()
    frame: FrameT = intervals(boots, statistic, alpha, Runner(n_jobs, progress, on_error), method)
    return frame


def int_t(
    boots: Resamples[FrameT],
    statistic: StatisticLike[FrameT],
    alpha: Alpha = 0.05,
    *,
    inner_times: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """Studentized intervals, which scale each replicate by its own standard error.

    The statistic gives that by returning `{"estimate": ..., "std_error": ...}` or a fitted
    statsmodels model. An infinite replicate has no t statistic, so if there is one, the interval
    is widened to hold the percentile interval. The other parameters and the result are those of
    `int_pctl`.

    Parameters
    ----------
    inner_times : int, optional
        Get the standard errors from so many bootstraps of each replicate instead.

    Examples
    --------
    >>> boots = tr.bootstraps(cars, 2000, seed=1)
    >>> tr.int_t(boots, tr.stats.mean("mpg"))[["lower", "upper", "method"]].round(1)
       lower  upper     method
    0   25.7   37.3  student-t
    """
    times = None if inner_times is None else checks.integer("inner_times", inner_times, least=2)
    frame: FrameT = intervals(
        boots, statistic, alpha, Runner(n_jobs, progress, on_error), Studentized(times)
    )
    return frame


def int_bca(
    boots: Resamples[FrameT],
    statistic: StatisticLike[FrameT],
    alpha: Alpha = 0.05,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """Bias-corrected and accelerated intervals, which allow for skew.

    The acceleration comes from a jackknife that drops whole groups and respects strata. Past
    2,000 rows or groups it drops random blocks of them. If the corrected level lies beyond the
    replicates, the most extreme one is the limit, and a warning says how many are needed. The
    parameters and the result are those of `int_pctl`, but result columns and block bootstraps are
    refused.

    Examples
    --------
    >>> boots = tr.bootstraps(cars, 2000, seed=1)
    >>> tr.int_bca(boots, tr.stats.corr("weight", "mpg"))[["estimate", "lower", "upper"]].round(3)
       estimate  lower  upper
    0    -0.978 -0.993 -0.899
    """
    frame: FrameT = intervals(boots, statistic, alpha, Runner(n_jobs, progress, on_error), BCa())
    return frame
