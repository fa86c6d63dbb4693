"""Bootstrap confidence intervals."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from tidyresample import checks
from tidyresample.inference.evaluation import Evaluation
from tidyresample.inference.interval_methods import (
    BCa,
    Limits,
    Method,
    Percentile,
    Studentized,
    too_few,
)
from tidyresample.inference.jobs import Job
from tidyresample.inference.replicates import Replicates
from tidyresample.inference.report import Row, report
from tidyresample.interface.resamples import Resamples, splits_of
from tidyresample.plans.arrays import Array
from tidyresample.plans.draws import Bootstraps
from tidyresample.running.runner import OnError, Runner
from tidyresample.table.layout import Segment
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT, Split

Alpha: TypeAlias = float | Sequence[float]

# Replicates expected beyond each limit: under the first there is no limit, and under the second a
# warning. The third is what the messages advise.
_LEAST_IN_A_TAIL, _ENOUGH_IN_A_TAIL, _ADVISED_IN_A_TAIL = 1, 2.5, 25


def int_pctl(
    boots: Resamples[FrameT],
    statistic: Callable[[Split[FrameT]], Any] | str,
    alpha: Alpha = 0.05,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """Percentile intervals: the quantiles of the replicates.

    The frame has the `by` keys, `term`, `estimate` (on the whole data), `lower`, `upper`,
    `std_error` (the replicates' standard deviation), `alpha`, `method` and `n` (usable replicates).
    A replicate that is NaN is unusable. An infinite one counts, so a limit can be infinite.

    Parameters
    ----------
    boots : table
        Any bootstrap table, or a `manual_rset` of your own draws of n rows.
    statistic : function or result column
        One of `tr.stats`, which are fastest, or a function of a split that returns anything that
        `Resamples.collect` takes. A result column needs a table made with `apparent=True`.
    alpha : float or list of floats
        0.05 gives a 95% interval. It is at most 0.5, and needs at least `2 / alpha` replicates.
    n_jobs, progress, on_error
        As for the methods of `Resamples`. `tr.stats` use threads, by default up to four.

    Examples
    --------
    >>> boots = tr.bootstraps(cars, 2000, seed=1)
    >>> tr.int_pctl(boots, tr.stats.mean("mpg"))[["term", "estimate", "lower", "upper"]].round(1)
            term  estimate  lower  upper
    0  mean(mpg)      31.2   26.9   35.5
    """
    frame: FrameT = intervals(
        boots, statistic, alpha, Runner(n_jobs, progress, on_error), Percentile()
    )
    return frame


def int_t(
    boots: Resamples[FrameT],
    statistic: Callable[[Split[FrameT]], Any] | str,
    alpha: Alpha = 0.05,
    *,
    inner_times: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """Studentized intervals, which scale each replicate by its own standard error.

    The statistic gives that by returning `{"estimate": ..., "std_error": ...}` or a fitted
    statsmodels model. The other parameters and the result are those of `int_pctl`.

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
    statistic: Callable[[Split[FrameT]], Any],
    alpha: Alpha = 0.05,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """Bias-corrected and accelerated intervals, which allow for skew.

    The acceleration comes from a jackknife that drops whole groups and respects strata. Past
    2,000 rows or groups it drops random blocks of them. The parameters and the result are those
    of `int_pctl`, but the statistic must be a function, and block bootstraps are refused.

    Examples
    --------
    >>> boots = tr.bootstraps(cars, 2000, seed=1)
    >>> tr.int_bca(boots, tr.stats.corr("weight", "mpg"))[["estimate", "lower", "upper"]].round(3)
       estimate  lower  upper
    0    -0.978 -0.993 -0.899
    """
    frame: FrameT = intervals(boots, statistic, alpha, Runner(n_jobs, progress, on_error), BCa())
    return frame


def intervals(
    boots: Resamples[Any],
    statistic: Any,
    alpha: Any,
    runner: Runner,
    method: Method,
) -> Any:
    splits = splits_of(boots, "boots")
    alphas = _alphas(alpha)
    drawn = splits.without_apparent()
    _require_bootstraps(drawn, method)
    jobs = [
        method.job(segment, ks, _bootstrap_plan(segment))
        for segment, _, ks in splits.layout.by_segment(drawn.numbers)
    ]
    checks.split_count(sum(job.inner_bootstraps.count for job in jobs if job.inner_bootstraps))
    evaluation = Evaluation(splits, statistic, runner)
    results = evaluation.values(jobs)
    times, least = min(len(job.ks) for job in jobs), min(alphas)
    if not _fills_a_tail(times, least):
        raise ValueError(
            f"{_too_few(times, least)} With so few, not one is expected beyond each limit."
        )
    rows = [
        row
        for job, values in zip(jobs, results, strict=True)
        for place, name in enumerate(values.terms)
        if name is not None
        for row in _rows(name, Replicates.of(values, place), job, method, alphas, evaluation)
    ]
    return report(evaluation, rows, answer="lower")


def _rows(
    name: Any,
    term: Replicates,
    job: Job,
    method: Method,
    alphas: list[float],
    evaluation: Evaluation,
) -> Iterator[Row]:
    levels = np.array([level for alpha in alphas for level in (alpha / 2, 1 - alpha / 2)])
    limits, n, problems = _limits(term, job, method, levels)
    if not np.isinf(term.estimate):
        cause = method.unusable_when * (n < len(term.usable)) + evaluation.cause()
        problems = term.problems(n, cause) | problems
    if n and (n + 1) * min(alphas) / 2 < _ENOUGH_IN_A_TAIL:
        problems = {"few": _too_few(n, min(alphas))} | problems
    for place, alpha in enumerate(alphas):
        lower, upper = np.nan, np.nan
        if limits is not None and _fills_a_tail(n, alpha):
            lower, upper = limits[2 * place : 2 * place + 2].tolist()
        cells = {"term": name, "estimate": term.estimate, "lower": lower, "upper": upper}
        cells |= {"std_error": term.spread, "alpha": alpha, "method": method.label, "n": n}
        yield Row(job.segment, cells, problems)


def _limits(term: Replicates, job: Job, method: Method, levels: Array) -> Limits:
    if np.isinf(term.estimate):
        problem = "the estimate is infinite, from a division by 0 or a separated fit."
        return Limits(None, 0, {"infinite": problem})
    if np.isnan(term.estimate) or len(term.usable) < 2:
        return Limits(None, 0, {})
    if np.isfinite(term.spread) and np.ptp(term.usable) <= term.tie_width():
        problem = "the replicates do not vary, so the interval has no width."
        return Limits(np.full(len(levels), term.usable[0]), len(term.usable), {"constant": problem})
    return method.limits(term, job, levels)


def _fills_a_tail(n: int, alpha: float) -> bool:
    return round(n * alpha / 2, 9) >= _LEAST_IN_A_TAIL


def _too_few(n: int, alpha: float) -> str:
    return too_few(n, f"alpha={alpha:g}", 2 * _ADVISED_IN_A_TAIL / alpha)


def _alphas(alpha: Any) -> list[float]:
    alphas = [
        float(checks.proportion("alpha", each)) for each in (alpha if np.ndim(alpha) else [alpha])
    ]
    if not alphas:
        raise ValueError("`alpha` must hold at least one level, such as 0.05.")
    if (most := max(alphas)) > 0.5:
        raise ValueError(
            f"`alpha` must be at most 0.5, not {most:g}. It is the chance that the interval "
            f"misses: for a {100 * most:g}% interval, pass alpha={1 - most:g}."
        )
    return alphas


def _require_bootstraps(drawn: Selection, method: Method) -> None:
    layout = drawn.layout
    if not len(drawn) or not layout.design.replicates:
        raise ValueError(
            "`boots` must hold bootstrap replicates, or hand-made draws of n rows each, not "
            f"{checks.counted(len(drawn), 'split')} of this kind: {layout.scheme.title}. Other "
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


def _bootstrap_plan(segment: Segment) -> Bootstraps:
    return cast(Bootstraps, segment.plan)  # as `Design.replicates` declares
