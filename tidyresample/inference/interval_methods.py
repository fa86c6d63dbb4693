"""The interval methods, from Efron and Tibshirani (1993), An Introduction to the Bootstrap."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar, NamedTuple

import numpy as np

from tidyresample.inference.jobs import Job
from tidyresample.inference.replicates import Problems, Replicates, quantiles
from tidyresample.plans.arrays import Array
from tidyresample.plans.draws import Bootstraps, InnerBootstrap
from tidyresample.plans.jackknife import Jackknife
from tidyresample.table.layout import Segment

_NORMAL = NormalDist()


class Limits(NamedTuple):
    values: Array | None  # one for each level, or None if the method gives none
    n: int  # the replicates used
    problems: Problems


class Method(ABC):
    label: ClassVar[str]
    allows_blocks: ClassVar[bool] = True
    # Why a replicate that has an estimate may still be unusable.
    unusable_when: ClassVar[str] = ""

    def job(self, segment: Segment, ks: Array, plan: Bootstraps) -> Job:
        """What the method needs of the statistic in one segment."""
        return Job(segment, ks, plan)

    @abstractmethod
    def limits(self, term: Replicates, job: Job, levels: Array) -> Limits:
        """The confidence limits of a term that has a finite estimate and varying replicates."""


class Percentile(Method):
    """The quantiles of the replicates (chapter 13)."""

    label = "percentile"

    def limits(self, term: Replicates, job: Job, levels: Array) -> Limits:
        return Limits(quantiles(term.usable, levels), len(term.usable), {})


@dataclass(frozen=True)
class Studentized(Method):
    """The quantiles of the replicates' t statistics, turned about the estimate (chapter 12)."""

    inner_times: int | None = None
    label = "student-t"
    unusable_when = "their standard error is missing, or "

    def job(self, segment: Segment, ks: Array, plan: Bootstraps) -> Job:
        if self.inner_times:
            return Job(
                segment, ks, plan, inner_bootstraps=InnerBootstrap(plan, ks, self.inner_times)
            )
        return Job(segment, ks, plan, std_errors=True)

    def limits(self, term: Replicates, job: Job, levels: Array) -> Limits:
        scale, std_errors = self._std_errors(term)
        if not 0 < scale < np.inf:
            advice = (
                "`int_t` needs a `std_error` above 0 from the statistic. Return "
                '`{"estimate": ..., "std_error": ...}`, with a `"term"` list if there are several. '
                "Or pass `inner_times=50` to bootstrap it, or use `int_bca`."
            )
            return Limits(None, len(term.usable), {"std_error": advice})
        shifts, noise = term.estimates - term.estimate, term.tie_width()
        with np.errstate(divide="ignore", invalid="ignore"):
            pivots = shifts / np.where(std_errors <= noise, 0, std_errors)
        pivots[(np.abs(shifts) <= noise) & (std_errors <= noise)] = 0
        # An infinite replicate has no t statistic. It counts beyond the limit on its own side.
        pivots = np.where(np.isinf(shifts), -shifts, pivots)
        pivots = pivots[~np.isnan(pivots)]
        if not len(pivots):
            return Limits(None, 0, {})
        return Limits(term.estimate - scale * quantiles(pivots, 1 - levels), len(pivots), {})

    def _std_errors(self, term: Replicates) -> tuple[float, Array]:
        """The standard error of the estimate, and that of each replicate."""
        if not self.inner_times:
            return term.std_error, term.std_errors
        inner = np.ma.masked_invalid(term.extra.reshape(-1, self.inner_times))
        std_errors = (inner - inner.mean(axis=1)[:, None]).std(axis=1, ddof=1).filled(np.nan)
        finite = term.usable[np.isfinite(term.usable)]
        return float(finite.std(ddof=1)) if len(finite) > 1 else np.nan, std_errors


class BCa(Method):
    """The quantiles of the replicates, at levels corrected for bias and skew (chapter 14)."""

    label = "BCa"
    allows_blocks = False

    def job(self, segment: Segment, ks: Array, plan: Bootstraps) -> Job:
        return Job(segment, ks, plan, Jackknife(plan.cells, plan.unit_of_row, segment.stream))

    def limits(self, term: Replicates, job: Job, levels: Array) -> Limits:
        assert job.jackknife
        usable, width, n = term.usable, term.tie_width(), len(term.usable)
        below = (usable < term.estimate - width).mean() + (usable <= term.estimate + width).mean()
        if below in (0, 2):
            problem = "all replicates lie on one side of the estimate, so BCa is undefined."
            return Limits(None, n, {"bias": f"{problem} Use `int_pctl`."})
        problems = {}
        if lost := np.count_nonzero(np.isnan(term.extra)):
            problems["jackknife"] = f"{lost:,} jackknife values are unusable and left out."
        acceleration = _acceleration(term, job.jackknife)
        if acceleration is None:
            problems["flat"] = "the jackknife does not vary, so the acceleration is taken as 0."
        shifted = bca_levels(below / 2, acceleration or 0.0, levels)
        if min(shifted.min(), 1 - shifted.max()) * (n + 1) < 1:
            problems["few"] = too_few(n, "the level that BCa needs", max(10 * n, 1000))
        return Limits(quantiles(usable, shifted), n, problems)


def bca_levels(share_below: float, acceleration: float, levels: Array) -> Array:
    bias = _NORMAL.inv_cdf(share_below)
    shifted = bias + np.array([_NORMAL.inv_cdf(level) for level in levels])
    # Past its pole the formula turns back, and a wider level would give a narrower interval.
    adjusted = bias + shifted / np.maximum(1 - acceleration * shifted, 1e-12)
    return np.array([_NORMAL.cdf(value) for value in adjusted])


def _acceleration(term: Replicates, plan: Jackknife) -> float | None:
    """The acceleration, from influence values taken within each cell. None if all are 0."""
    kept = ~np.isnan(term.extra)
    jackknife, cell, weight = term.extra[kept], plan.cell[kept], plan.weight[kept]
    noise = 4 * np.spacing(abs(term.estimate)) + 1e-6 * term.tie_width(roundings=0)
    if np.isinf(jackknife).any():  # in the limit, the infinite values are all the influence
        jackknife, noise = np.sign(jackknife) * np.isinf(jackknife), 0
    sizes = np.bincount(cell)[cell]
    centred = jackknife - jackknife[:1]
    influence = (np.bincount(cell, centred)[cell] / sizes - centred) * (sizes - 1) / sizes
    if np.abs(influence).max(initial=0) <= noise:
        return None
    influence /= np.abs(influence).max()
    return float((weight * influence**3).sum() / (6 * (weight * influence**2).sum() ** 1.5))


def too_few(n: int, purpose: str, advised: float) -> str:
    return f"{n:,} replicates are too few for {purpose}. Raise `times` to {advised:,.0f} or more."
