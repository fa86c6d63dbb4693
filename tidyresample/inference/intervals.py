"""Bootstrap confidence intervals."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.inference.evaluation import Evaluation
from tidyresample.inference.findings import Findings
from tidyresample.inference.jobs import Job
from tidyresample.inference.term import Term
from tidyresample.plans.base import Array
from tidyresample.plans.draws import Bootstraps, Draws, Redrawn
from tidyresample.plans.jackknife import Jackknife
from tidyresample.table.layout import Segment
from tidyresample.table.resamples import Resamples, splits_of
from tidyresample.table.run import OnError, Runner
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT, Split

Alpha: TypeAlias = float | Sequence[float]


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

    Parameters
    ----------
    boots : table
        Any bootstrap table, or a `manual_rset` of your own draws of n rows.
    statistic : function or result column
        One of `tr.stats`, which are fastest, or a function of a split that returns anything that
        `Resamples.collect` takes. A result column needs a table made with `apparent=True`.
    alpha : float or list of floats
        0.05 gives a 95% interval.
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
        boots, statistic, alpha, Runner(n_jobs, progress, on_error), "percentile"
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

    The statistic gives that as `std_error`. The other parameters and the result are those of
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
    times = None if inner_times is None else checks.whole("inner_times", inner_times, least=2)
    frame: FrameT = intervals(
        boots, statistic, alpha, Runner(n_jobs, progress, on_error), "student-t", times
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
    frame: FrameT = intervals(boots, statistic, alpha, Runner(n_jobs, progress, on_error), "BCa")
    return frame


def intervals(
    boots: Resamples[Any],
    statistic: Any,
    alpha: Any,
    runner: Runner,
    method: str,
    inner_times: int | None = None,
) -> Any:
    splits = splits_of(boots, "boots")
    alphas = [float(checks.share("alpha", each)) for each in (alpha if np.ndim(alpha) else [alpha])]
    if not alphas:
        raise ValueError("`alpha` must hold at least one level, such as 0.05.")
    drawn = splits.without_apparent()
    _require_bootstraps(drawn, method)
    checks.split_count(len(drawn) * (inner_times or 1))
    jobs = [
        _job(segment, ks, method, inner_times)
        for segment, _, ks in splits.layout.by_segment(drawn.numbers)
    ]
    findings = Findings(Evaluation(splits, statistic, runner))
    for job, values in zip(jobs, findings.evaluation.values(jobs), strict=True):
        for place, term in enumerate(values.terms):
            if term is not None:
                Term(findings, job, values, place).add_lines(method, alphas)
    return findings.frame()


def _require_bootstraps(drawn: Selection, method: str) -> None:
    layout = drawn.layout
    if not len(drawn) or not layout.design.replicates:
        raise ValueError(
            "`boots` must hold bootstrap replicates, or hand-made draws of n rows each, not "
            f"{checks.counted(len(drawn), 'split')} of this kind: {layout.scheme.title}. Other "
            "splits do not vary as samples do. Make it with `bootstraps`."
        )
    if method == "BCa" and layout.design.ordered:
        raise ValueError(
            "BCa's jackknife does not hold for block bootstraps. Use `int_pctl` or `int_t`."
        )
    for place, name in enumerate(layout.roles.strata):
        if any(segment.strata[place].binned for segment in layout.segments):
            raise ValueError(
                f"`boots` is stratified on bins of {name!r}, which takes real variation out of "
                "the replicates and makes intervals too narrow. Stratify only on what the "
                "study's design fixed, such as the arms of a trial."
            )


def _job(segment: Segment, ks: Array, method: str, inner_times: int | None) -> Job:
    plan = segment.plan
    assert isinstance(plan, Bootstraps)
    further: Draws | None = None
    if method == "BCa":
        further = Jackknife(plan.cells, plan.unit_of_row, segment.stream)
    elif inner_times:
        further = Redrawn(plan, ks, inner_times)
    return Job(segment, ks, plan, further, errors=method == "student-t" and not inner_times)
