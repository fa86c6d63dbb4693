"""Permutation tests."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from tidyresample import checks
from tidyresample.inference.evaluation import Evaluation
from tidyresample.inference.jobs import Job, Values
from tidyresample.inference.replicates import Problems, Replicates
from tidyresample.inference.report import Row, report
from tidyresample.interface.resamples import Resamples, splits_of
from tidyresample.running.runner import OnError, Runner
from tidyresample.table.split import FrameT, Split

Alternative: TypeAlias = Literal["two-sided", "less", "greater"]


def p_value(
    perms: Resamples[FrameT],
    statistic: Callable[[Split[FrameT]], Any] | str,
    alternative: Alternative = "two-sided",
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """How often shuffled data gives a statistic as extreme as the real data does.

    The frame has the `by` keys, `term`, `estimate`, `p_value` and `n` (usable permutations). The
    real data counts as one permutation, so a p-value is never 0. A table with too few permutations
    to give a p-value of 0.05 is refused.

    A term that the shuffle does not test has no p-value. In a regression, from `tr.stats.ols` or
    a fitted statsmodels model, permuting a predictor tests its own terms, and permuting the
    outcome tests all but the intercept. Coefficients are compared by their t statistics.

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
    checks.one_of("alternative", alternative, get_args(Alternative))
    shuffled = splits.without_apparent()
    if not splits.layout.design.permutes or not len(shuffled):
        raise ValueError(
            f"`perms` must hold permutations, not {checks.counted(len(shuffled), 'split')} of this "
            f"kind: {splits.layout.scheme.title}. Make it with `permutations`."
        )
    edit = splits.layout.scheme.override
    permuted = frozenset(edit.columns if edit else ())
    jobs = [
        Job(segment, ks, segment.plan, permuted=permuted)
        for segment, _, ks in splits.layout.by_segment(shuffled.numbers)
    ]
    evaluation = Evaluation(splits, statistic, Runner(n_jobs, progress, on_error))
    results = evaluation.values(jobs)
    if problem := _too_few(min(len(job.ks) for job in jobs), alternative):
        raise ValueError(problem)
    rows = []
    for job, values in zip(jobs, results, strict=True):
        for place, name in enumerate(values.terms):
            p, n, problems = _test(values, place, alternative, evaluation.cause())
            cells = {"term": name, "estimate": float(values.whole[0, place]), "p_value": p, "n": n}
            rows.append(Row(job.segment, cells, problems))
    frame: FrameT = report(evaluation, rows, answer="p_value")
    return frame


def _test(
    values: Values, place: int, alternative: Alternative, cause: str
) -> tuple[float, int, Problems]:
    """One term's p-value, and the number of permutations behind it."""
    term = Replicates.of(values, place)
    untested = {"untested": "shuffling does not change it, or does not test it. Check `permute`."}
    if values.tested is not None:
        if not values.tested[place]:
            return np.nan, 0, {} if values.tested.any() else untested
        term = _t_statistics(term)
    null = term.usable[:0] if np.isnan(term.estimate) else term.usable
    n, problems = len(null), term.problems(len(null), cause)
    if problem := _too_few(n, alternative):
        return np.nan, n, problems | ({"few": problem} if n else {})
    width = term.tie_width(roundings=100)  # as in SciPy
    less = np.count_nonzero(null <= term.estimate + width)
    greater = np.count_nonzero(null >= term.estimate - width)
    if less == greater == n:
        return np.nan, 0, problems | untested
    as_extreme = {"less": less, "greater": greater, "two-sided": min(less, greater)}[alternative]
    return min(_tails(alternative) * float(as_extreme + 1) / (n + 1), 1.0), n, problems


def _t_statistics(term: Replicates) -> Replicates:
    """Coefficients over their standard errors (Anderson and Robinson, 2001).

    Shuffling a predictor also breaks its correlation with the others, which narrows its
    coefficient's spread. So the raw coefficient would seem extreme far too often.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        estimates = np.append(term.estimates, term.estimate)
        ratios = estimates / np.append(term.std_errors, term.std_error)
    ratios = np.where(np.isinf(estimates), estimates, ratios)
    return replace(term, estimate=float(ratios[-1]), estimates=ratios[:-1])


def _tails(alternative: Alternative) -> int:
    return 2 if alternative == "two-sided" else 1


def _too_few(n: int, alternative: Alternative) -> str:
    smallest = _tails(alternative) / (n + 1)
    if smallest <= 0.05:
        return ""
    return (
        f"{checks.counted(n, 'permutation')} are too few: they cannot give a p-value under "
        f"{min(smallest, 1):.2g}. Raise `times` to 999 or more."
    )
