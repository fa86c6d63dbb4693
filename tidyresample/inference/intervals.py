"""Bootstrap confidence intervals: from a table, a statistic and a method to a frame."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array
from tidyresample.core.selection import Selection
from tidyresample.inference.bca import BCa
from tidyresample.inference.cells import interval_cells, require_enough
from tidyresample.inference.expansion import Expansion
from tidyresample.inference.lone_units import rests_on_lone_units
from tidyresample.inference.methods import Method, Percentile
from tidyresample.inference.report import Report
from tidyresample.inference.simultaneous import Simultaneous
from tidyresample.inference.studentized import Studentized, SurveyT
from tidyresample.keywords import explains_keywords
from tidyresample.plans.reweighting import Domain
from tidyresample.running.runner import OnError, Runner
from tidyresample.statistics.jobs import count_drawn
from tidyresample.table.resamples import FrameT, Resamples, StatisticLike, evaluation_of, splits_of

Alpha: TypeAlias = float | Sequence[float]


@explains_keywords
def int_pctl(
    boots: Resamples[FrameT],
    statistic: StatisticLike[FrameT],
    alpha: Alpha = 0.05,
    *,
    simultaneous: bool = False,
    expand: bool = True,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """Percentile intervals: the quantiles of the replicates.

    A replicate that is NaN is unusable. An infinite one counts, so a limit can be infinite.

    Parameters
    ----------
    boots : table
        Any bootstrap table, or a `manual_rset` of your own draws of n rows.
    statistic : statistic, expression, function or result column, or a list or dict of them
        One of `tr.stats`, or a polars expression that gives one value, runs on many replicates at
        once. A function of a split may return a number, a dict, a Series, a frame or a fitted
        statsmodels model. A result column needs a table made with `apparent=True`. A dict's keys
        name the terms.
    alpha : float or list of floats
        0.05 gives a 95% interval. It is at most 0.5, and needs at least `2 / alpha` replicates.
    simultaneous : bool
        Widen the intervals so that they cover all of a segment's terms at once. If the terms are
        points on a curve, they make a band that holds the whole curve.
    expand : bool
        A bootstrap of few rows, groups or blocks, or within small strata, is too narrow. So the
        interval is expanded as Student's t would be (Hesterberg 2015), with Satterthwaite's (1946)
        degrees of freedom for strata. That is done only if it adds over 6%, as it does for 30
        units or fewer, and never to hand-made draws of rows. With about 6 units or fewer, a limit
        can lie beyond every replicate. An estimate that rests on a stratum of one unit gets no
        interval. False gives the textbook limits, as R and SciPy do.
    n_jobs, progress, on_error
        As for the methods of `Resamples`. `tr.stats` and expressions use threads, by default up
        to four, and their errors are always raised.

    Returns
    -------
    frame
        A row for each segment, term and `alpha`. It has the `by` keys, `term`, `estimate` (on the
        whole data), `lower`, `upper`, `std_error` (the replicates' standard deviation, with the
        variance that they lack if there are few units), `alpha`, `method` (what was done, such as
        "percentile, expanded") and `n` (usable replicates).

    See Also
    --------
    int_t : better for means and shares, above all of few rows or groups
    int_bca : allows for skew, and needs no standard error
    plot_intervals : draws the result

    Examples
    --------
    >>> boots = tr.bootstraps(cars, 2000, seed=1)
    >>> tr.int_pctl(boots, tr.stats.mean("mpg"))[["term", "lower", "upper", "method"]].round(1)
            term  lower  upper                method
    0  mean(mpg)   25.6   36.7  percentile, expanded
    """
    method = Simultaneous() if checks.flag("simultaneous", simultaneous) else Percentile()
    runner = Runner(n_jobs, progress, on_error)
    frame: FrameT = intervals(boots, statistic, alpha, method, expand, runner)
    return frame


@explains_keywords
def int_t(
    boots: Resamples[FrameT],
    statistic: StatisticLike[FrameT],
    alpha: Alpha = 0.05,
    *,
    inner_times: int | None = None,
    expand: bool = True,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """Studentized intervals, which scale each replicate by its own standard error.

    `stats.corr` is studentized on Fisher's scale and `stats.std` on the log scale, so their limits
    are possible values (Davison and Hinkley 1997). `stats.mean` of a column of 0s and 1s gets
    Wilson's interval, with the design's effective sample size (Kott and Carr 1997). An infinite
    replicate has no t statistic, so if there is one, the interval is widened to hold the
    percentile interval.

    On `survey_bootstraps`, the statistic needs no standard error. The margin is the replicates'
    standard deviation times Student's t, with as many degrees of freedom as there are sampling
    units less strata (Rust and Rao 1996).

    Parameters
    ----------
    boots : table
        Any bootstrap table.
    statistic : statistic, function or result column, or a list or dict of them
        One of `tr.stats` that has a standard error, or a function of a split that returns
        `{"estimate": ..., "std_error": ...}` or a fitted statsmodels model.
    alpha : float or list of floats
        0.05 gives a 95% interval.
    inner_times : int, optional
        Get the standard errors from so many bootstraps of each replicate instead.
    expand : bool
        The t statistics allow for few rows or groups by themselves. With few blocks or small
        strata, the interval is also widened to hold the expanded percentile interval, and a survey
        gets Satterthwaite's degrees of freedom. False gives the textbook limits.
    n_jobs, progress, on_error
        As in `int_pctl`.

    Returns
    -------
    frame
        A row for each segment, term and `alpha`, with the `by` keys, `term`, `estimate`, `lower`,
        `upper`, `std_error`, `alpha`, `method` (what was done) and `n` (usable replicates).

    See Also
    --------
    int_bca : for a statistic that has no standard error
    reg_intervals : for regression coefficients

    Examples
    --------
    >>> boots = tr.bootstraps(cars, 2000, seed=1)
    >>> tr.int_t(boots, tr.stats.mean("mpg"))[["lower", "upper", "method"]].round(1)
       lower  upper     method
    0   25.7   37.3  student-t
    """
    if inner_times is not None:
        inner_times = checks.integer("inner_times", inner_times, least=2)
    layout = splits_of(boots, "boots").layout
    is_survey = layout.design.reweights and isinstance(layout.plan.segment(0), Domain)
    method = SurveyT() if is_survey and not inner_times else Studentized(inner_times)
    runner = Runner(n_jobs, progress, on_error)
    frame: FrameT = intervals(boots, statistic, alpha, method, expand, runner)
    return frame


@explains_keywords
def int_bca(
    boots: Resamples[FrameT],
    statistic: StatisticLike[FrameT],
    alpha: Alpha = 0.05,
    *,
    expand: bool = True,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """Bias-corrected and accelerated intervals, which allow for skew (Efron 1987).

    The acceleration comes from a jackknife that drops whole groups and respects strata. Past
    2,000 rows or groups it drops random blocks of them. If the jackknife does not vary, as with a
    median of tied values, the acceleration is 0. If the corrected level lies beyond the
    replicates, the most extreme one is the limit, and a warning says how many are needed.

    Parameters
    ----------
    boots : table
        A bootstrap of rows or groups. Blocks and replicate weights are refused.
    statistic : statistic, expression or function, or a list or dict of them
        One of `tr.stats`, a polars expression or a function of a split. A result column is
        refused, because the jackknife must call the function again.
    alpha : float or list of floats
        0.05 gives a 95% interval.
    expand : bool
        Widen the interval if there are 30 rows or groups or fewer, or small strata (Hesterberg
        2015). False gives the textbook limits, as R and SciPy do.
    n_jobs, progress, on_error
        As in `int_pctl`.

    Returns
    -------
    frame
        A row for each segment, term and `alpha`, with the `by` keys, `term`, `estimate`, `lower`,
        `upper`, `std_error`, `alpha`, `method` (what was done) and `n` (usable replicates).

    See Also
    --------
    int_pctl : needs no jackknife, and takes any bootstrap
    int_t : better for means and shares

    Examples
    --------
    >>> boots = tr.bootstraps(cars, 2000, seed=1)
    >>> tr.int_bca(boots, tr.stats.mean("mpg"))[["lower", "upper", "method"]].round(1)
       lower  upper         method
    0   25.6   36.8  BCa, expanded
    """
    runner = Runner(n_jobs, progress, on_error)
    frame: FrameT = intervals(boots, statistic, alpha, BCa(), expand, runner)
    return frame


def intervals(
    boots: Resamples[Any], statistic: Any, alpha: Any, method: Method, expand: bool, runner: Runner
) -> Any:
    """The frame of any method's intervals, from a user's unchecked arguments."""
    splits = splits_of(boots, "boots")
    alphas = read_alphas(alpha)
    expand = checks.flag("expand", expand)
    _require_bootstraps(splits, method)
    checks.split_count(len(splits) * method.extra_splits())
    if splits.reader.hashed_query:  # a lazy table: refuse before its engine reads all the rows
        require_enough(len(splits), alphas.min())
    evaluation = evaluation_of(splits, statistic, runner)
    require_enough(evaluation.times, alphas.min())

    # Only a function can fail to use the weights, and only a formula's errors are on their scale.
    reweights = splits.layout.design.reweights
    weighted_by_hand = reweights and not evaluation.is_batched
    if reweights and not method.allows_weights(weighted_by_hand):
        raise ValueError(
            "A jackknife, inner replicates and a function's own standard errors do not hold for "
            "replicate weights, so use `int_pctl`. `int_t` serves a survey, or `tr.stats` on "
            "Bayesian replicates, if there is no `inner_times`."
        )

    report = Report(evaluation)
    for job, terms in evaluation.values(method.prepare):
        if not terms.terms:
            continue
        with np.errstate(all="ignore"):
            if expand:
                expansion = Expansion.of(job, terms)
                rests_on_one_unit = rests_on_lone_units(evaluation, job, terms)
            else:
                expansion = Expansion.none(terms)
                rests_on_one_unit = np.zeros(terms.n_rows, dtype=bool)
            cells, problems = interval_cells(
                job,
                terms,
                method,
                alphas,
                expansion,
                rests_on_one_unit=rests_on_one_unit,
                must_vary=weighted_by_hand,
            )
            report.add(job, terms.terms, cells, problems)
    return report.frame(answer="lower")


def read_alphas(alpha: Any) -> Array:
    alphas = list(map(checks.alpha, alpha if np.ndim(alpha) else [alpha]))
    if not alphas:
        raise ValueError("`alpha` must hold at least one level, such as 0.05.")
    return np.array(alphas)


def _require_bootstraps(splits: Selection, method: Method) -> None:
    layout = splits.layout
    n_drawn = count_drawn(splits)
    if not n_drawn or not layout.design.replicates:
        raise ValueError(
            "`boots` must hold bootstrap replicates, or hand-made draws of n rows each, not "
            f"{checks.counted(n_drawn, 'split')} of this kind: {layout.scheme.title}. Other "
            "splits do not vary as samples do. Make it with `bootstraps`."
        )
    if not method.allows_blocks and layout.design.ordered:
        raise ValueError(
            "BCa's jackknife does not hold for block bootstraps. Use `int_pctl` or `int_t`."
        )
    for name, levels in zip(layout.keys.strata, layout.strata, strict=True):
        if levels.binned.any():
            raise ValueError(
                f"`boots` is stratified on bins of {name!r}, which takes real variation out of "
                "the replicates and makes intervals too narrow. Stratify only on what the "
                "study's design fixed, such as the arms of a trial."
            )
