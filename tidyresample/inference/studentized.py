"""The methods of `int_t`: the bootstrap-t, a survey's t interval, and Wilson's for a share.

A *row* is one term of one segment. A *share* is a mean of 0s and 1s. A term's *scale* is one on
which it has no bounds, such as Fisher's for a correlation. An `Expansion` is the rule that widens
intervals where few *units* (rows of the data, groups or blocks) were drawn.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from tidyresample.arrays.rows import Array, Mask
from tidyresample.inference.distributions import t_quantile
from tidyresample.inference.expansion import Expansion, block_length, is_hand_made, is_survey
from tidyresample.inference.methods import (
    Limits,
    Method,
    either_limit,
    noted,
    outermost,
    percentiles,
)
from tidyresample.inference.report import Diagnostic, only_in
from tidyresample.plans.bootstraps import InnerBootstrap
from tidyresample.plans.stacks import StackedDraws
from tidyresample.statistics.estimands import Scale
from tidyresample.statistics.evaluation import with_std_errors
from tidyresample.statistics.jobs import Job
from tidyresample.statistics.replicates import Replicates, count_usable, moments, quantiles

_NEEDS_STD_ERROR = (
    "`int_t` needs a `std_error` above 0 from the statistic. Return "
    '`{"estimate": ..., "std_error": ...}`, with a `"term"` list if there are '
    "several. Or pass `inner_times=50` to bootstrap it, or use `int_bca`."
)


class TInterval(Method):
    """An interval that is built on each term's own scale, so that no limit is impossible."""

    def limits(self, terms: Replicates, job: Job, levels: Array, expansion: Expansion) -> Limits:
        scales = _rows_of_scales(terms)
        limits = self._on_scale(_transformed(terms, scales), job, levels, expansion)
        for scale, rows in scales.items():
            limits.values[rows] = scale.back(limits.values[rows])
            limits = limits._replace(labels=noted(limits.labels, scale.name, rows[:, None]))
        is_share = terms.per_row([estimand.is_share for estimand in terms.estimands])
        if not is_share.any():
            return limits
        wilson = _wilson(terms, job, levels, expansion)
        return Limits(
            np.where(is_share[:, None], wilson.values, limits.values),
            np.where(is_share[:, None], wilson.labels, limits.labels),
            np.where(is_share, terms.n, limits.n),
            only_in(~is_share, limits.problems),
            hold_if_constant=is_share & _is_all_or_none(terms),
        )

    @abstractmethod
    def _on_scale(self, terms: Replicates, job: Job, levels: Array, expansion: Expansion) -> Limits:
        """The limits, for replicates that have been put on their scales."""


@dataclass(frozen=True)
class Studentized(TInterval):
    """The quantiles of the replicates' t statistics, turned about the estimate.

    See Efron and Tibshirani (1993), An Introduction to the Bootstrap, chapter 12.
    """

    inner_times: int | None = None
    unusable_when = "their standard error is missing, or "

    def allows_weights(self, by_hand: bool) -> bool:
        return not (by_hand or self.inner_times)

    def extra_splits(self) -> int:
        return self.inner_times or 0

    def prepare(self, job: Job) -> Job:
        if not self.inner_times:
            return with_std_errors(job)
        plans = [InnerBootstrap(plan, job.split_numbers, self.inner_times) for plan in job.plans]
        return replace(job, inner_bootstraps=StackedDraws(job.stack, plans))

    def _on_scale(self, terms: Replicates, job: Job, levels: Array, expansion: Expansion) -> Limits:
        """The bootstrap-t limits. A row with no standard error above 0 gets none."""
        std_error, replicate_errors = self._std_errors(terms)
        pivots = np.sort(_t_statistics(terms, replicate_errors), axis=1)
        n = count_usable(pivots)
        limits = terms.estimate[:, None] - std_error[:, None] * quantiles(pivots, n, 1 - levels)

        # In two cases the t statistics fall short, and the interval must hold the percentile one.
        # Near a pole, where replicates are infinite, standard errors outgrow the estimates. And t
        # statistics allow for few rows or groups, but a standard error ignores strata and blocks.
        n_infinite = np.isinf(terms.estimates).sum(axis=1)
        is_expanded = expansion.applies & bool(job.layout.keys.strata or job.layout.design.ordered)
        lacks_error = ~((std_error > 0) & (std_error < np.inf))
        must_hold = ((n_infinite > 0) | is_expanded) & ~lacks_error & (n > 0)
        wider = limits
        if must_hold.any():
            held = outermost(limits, percentiles(terms, levels, expansion), levels)
            wider = np.where(must_hold[:, None], held, limits)
        is_widened = must_hold[:, None] & either_limit(wider != limits)
        wider[lacks_error] = np.nan

        labels = np.where(is_widened, "student-t and percentile", "student-t")
        labels = noted(labels, "expanded", is_widened & expansion.applies[:, None])
        problems = {
            "std_error": Diagnostic(lacks_error, lambda _: _NEEDS_STD_ERROR),
            "widened": Diagnostic(
                is_widened.any(axis=1) & (n_infinite > 0),
                lambda i: (
                    f"{n_infinite[i]:,} replicates are infinite and have no t statistic, so "
                    "the interval is widened to hold the percentile interval."
                ),
            ),
        }
        return Limits(wider, labels, np.where(lacks_error, terms.n, n), problems)

    def _std_errors(self, terms: Replicates) -> tuple[Array, Array]:
        """The standard error of each estimate, and that of each replicate."""
        if not self.inner_times:
            return terms.std_error, terms.std_errors
        # `extra` has each replicate's inner bootstraps, and `moments` gives means and deviations.
        inner = terms.extra.reshape(*terms.estimates.shape, self.inner_times)
        return moments(terms.estimates)[1], moments(inner)[1]


class SurveyT(TInterval):
    """Student's t on the design's degrees of freedom, times the replicates' standard deviation.

    A replicate's own standard error ignores the strata, so it would not make a t statistic. See
    Rust and Rao (1996), Variance estimation for complex surveys using replication techniques.
    """

    def _on_scale(self, terms: Replicates, job: Job, levels: Array, expansion: Expansion) -> Limits:
        freedom, is_expanded = _degrees_of_freedom(terms, job, expansion)
        margins = terms.spread[:, None] * t_quantile(freedom[:, None], levels)
        labels = noted("survey t", "expanded", is_expanded[:, None])
        return Limits(terms.estimate[:, None] + margins, labels, terms.n, {})


def _wilson(terms: Replicates, job: Job, levels: Array, expansion: Expansion) -> Limits:
    """Wilson's (1927) limits for a share.

    The sample size is that of a simple random sample with the same variance, and Student's t stands
    for z (Kott and Carr, 1997). A share of 0 or 1 shows no variance, so it takes the effective
    number of units (Kish, 1965), as if the rows of a group were all alike.
    """
    share = terms.estimate
    n_units = terms.sample_sizes / block_length(job)
    n_effective = share * (1 - share) / (terms.spread**2 * expansion.variance_factor)
    freedom, is_expanded = _degrees_of_freedom(terms, job, expansion)
    # A simple random sample's variance follows from the share, and is not estimated.
    is_simple = _is_simple_random_sample(terms, job)
    n = np.where(is_simple | _is_all_or_none(terms), n_units, n_effective)[:, None]
    t = t_quantile(np.where(is_simple, np.inf, freedom)[:, None], levels)

    p = share[:, None]
    margins = t * np.sqrt(p * (1 - p) / n + (t / (2 * n)) ** 2)
    limits = (p + t**2 / (2 * n) + margins) / (1 + t**2 / n)
    limits = outermost(limits, p, levels)  # rounding must not leave out a share of 0 or 1
    labels = noted("Wilson", "expanded", (is_expanded & ~is_simple)[:, None])
    return Limits(limits, labels, terms.n, {})


def _degrees_of_freedom(terms: Replicates, job: Job, expansion: Expansion) -> tuple[Array, Mask]:
    """Each row's degrees of freedom, and the rows where the rule for few units lowered them.

    Without that rule, a survey has its units less its strata, and other designs have no limit.
    """
    usual = np.full(terms.n_rows, np.inf)
    if is_survey(job):
        by_segment = [max((plan.stratum_sizes - 1).sum(), 1) for plan in job.plans]
        usual = np.repeat(by_segment, terms.n_terms)
    return np.minimum(usual, expansion.freedom), expansion.freedom < usual


def _t_statistics(terms: Replicates, std_errors: Array) -> Array:
    """Each replicate's distance from the estimate, in its own standard errors."""
    shifts = terms.estimates - terms.estimate[:, None]
    rounding = terms.tie_width()[:, None]
    has_no_variance = std_errors <= rounding
    pivots = shifts / np.where(has_no_variance, 0, std_errors)
    pivots[has_no_variance & (np.abs(shifts) <= rounding)] = 0
    # An infinite replicate has no t statistic. It counts beyond the limit on its own side.
    return np.where(np.isinf(shifts), -shifts, pivots)


def _rows_of_scales(terms: Replicates) -> dict[Scale, Mask]:
    """For each scale that some term has, the rows that are on it."""
    scales = [estimand.scale for estimand in terms.estimands]
    return {scale: terms.per_row([each is scale for each in scales]) for scale in scales if scale}


def _transformed(terms: Replicates, scales: dict[Scale, Mask]) -> Replicates:
    """The replicates on their scales, with standard errors by the delta method."""
    if not scales:
        return terms
    whole, drawn, extra = map(np.copy, (terms.whole, terms.drawn, terms.extra))
    for scale, rows in scales.items():
        for estimates, std_errors in (whole, drawn):
            estimates[rows] = scale.forward(estimates[rows])
            std_errors[rows] *= scale.slope(estimates[rows])
        extra[rows] = scale.forward(extra[rows])
    return replace(terms, whole=whole, drawn=drawn, extra=extra)


def _is_all_or_none(terms: Replicates) -> Mask:
    return np.isin(terms.estimate, (0, 1))


def _is_simple_random_sample(terms: Replicates, job: Job) -> Mask:
    """The rows of the terms that give equal weights to rows that were drawn one by one."""
    keys = job.layout.keys
    design = job.layout.design
    has_design = keys.strata or keys.group or design.ordered or design.reweights
    if has_design or is_hand_made(job):
        return np.zeros(terms.n_rows, dtype=bool)
    return terms.per_row([not estimand.is_weighted for estimand in terms.estimands])
