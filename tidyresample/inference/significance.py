"""Permutation tests."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.inference.evaluation import Evaluation
from tidyresample.inference.findings import Findings
from tidyresample.inference.jobs import Job
from tidyresample.inference.limits import tie_width
from tidyresample.plans.base import Array
from tidyresample.table.resamples import Resamples, splits_of
from tidyresample.table.run import OnError, Runner
from tidyresample.table.split import FrameT, Split


def p_value(
    perms: Resamples[FrameT],
    statistic: Callable[[Split[FrameT]], Any] | str,
    alternative: str = "two-sided",
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """How often shuffled data gives a statistic as extreme as the real data does.

    The frame has the `by` keys, `term`, `estimate`, `p_value` and `n` (usable permutations). The
    real data counts as one permutation, so a p-value is never 0.

    Parameters
    ----------
    perms : table from `permutations`
    alternative : {"two-sided", "less", "greater"}
        Two-sided is twice the smaller of the other two, as in SciPy.
    statistic, n_jobs, progress, on_error
        As in `int_pctl`.

    Examples
    --------
    >>> perms = tr.permutations(cars, "mpg", times=999, seed=1)
    >>> tr.p_value(perms, tr.stats.corr("weight", "mpg")).round(3)
                    term  estimate  p_value    n
    0  corr(weight, mpg)    -0.978    0.002  999
    """
    splits = splits_of(perms, "perms")
    checks.one_of("alternative", alternative, ("two-sided", "less", "greater"))
    shuffled = splits.without_apparent()
    if not splits.layout.design.permutes or not len(shuffled):
        raise ValueError(
            f"`perms` must hold permutations, not {checks.counted(len(shuffled), 'split')} of this "
            f"kind: {splits.layout.scheme.title}. Make it with `permutations`."
        )
    jobs = [
        Job(segment, ks, segment.plan)
        for segment, _, ks in splits.layout.by_segment(shuffled.numbers)
    ]
    findings = Findings(Evaluation(splits, statistic, Runner(n_jobs, progress, on_error)))
    for job, values in zip(jobs, findings.evaluation.values(jobs), strict=True):
        for term, estimate, null in zip(
            values.terms, values.whole[0], values.replicates[0].T, strict=True
        ):
            null = null[findings.usable(job, term, estimate, null)]
            p = _tail_chance(estimate, null, alternative) if len(null) else np.nan
            if len(null) > 1 and np.abs(null - estimate).max() <= tie_width(estimate, null):
                findings.flag(
                    job, term, "constant", "shuffling does not change it. Check what is permuted."
                )
            findings.add(job, p, term=term, estimate=float(estimate), p_value=p, n=len(null))
    frame: FrameT = findings.frame()
    return frame


def _tail_chance(estimate: float, null: Array, alternative: str) -> float:
    width = tie_width(estimate, null, roundings=100)  # as in SciPy
    less = (np.count_nonzero(null <= estimate + width) + 1) / (len(null) + 1)
    greater = (np.count_nonzero(null >= estimate - width) + 1) / (len(null) + 1)
    return float(
        {"less": less, "greater": greater}.get(alternative, min(2 * min(less, greater), 1))
    )
