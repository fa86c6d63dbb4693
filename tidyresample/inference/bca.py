"""Bias-corrected and accelerated intervals.

See Efron and Tibshirani (1993), An Introduction to the Bootstrap, chapter 14.

A *row* is one term of one segment. The jackknife leaves out one *block* at a time: a row of the
data or a group, or several if they are very many. Its estimates are in `terms.extra`.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from tidyresample.arrays.rows import Array, Mask, Positions
from tidyresample.inference.distributions import normal_cdf, normal_quantile
from tidyresample.inference.expansion import Expansion
from tidyresample.inference.methods import Limits, Method, noted, too_few
from tidyresample.inference.report import Diagnostic
from tidyresample.plans.bootstraps import Jackknife
from tidyresample.plans.stacks import StackedDraws, padded
from tidyresample.statistics.jobs import Job
from tidyresample.statistics.replicates import Replicates, quantiles

_ONE_SIDED = "all replicates lie on one side of the estimate, so BCa is undefined. Use `int_pctl`."


class BCa(Method):
    """The quantiles of the replicates, at levels corrected for bias and skew."""

    allows_blocks = False

    def allows_weights(self, by_hand: bool) -> bool:
        return False

    def extra_splits(self) -> int:
        return 1

    def prepare(self, job: Job) -> Job:
        """The job, with a jackknife of each segment's units within their strata."""
        streams = job.layout.segments.streams
        plans = [
            Jackknife(plan.cells, plan.unit_of_row, streams[segment])
            for plan, segment in zip(job.plans, job.segments.tolist(), strict=True)
        ]
        return replace(job, jackknife=StackedDraws(job.stack, plans))

    def limits(self, terms: Replicates, job: Job, levels: Array, expansion: Expansion) -> Limits:
        """The BCa limits at `levels`, which `expansion` widens if few units were drawn."""
        n = terms.n
        as_low, as_high = terms.as_low_and_as_high()
        is_one_sided = (as_low == 0) | (as_high == 0)
        share_below = (n - as_high + as_low) / (2 * n)  # a tie counts as half
        share_below[is_one_sided] = 0.5
        acceleration, n_lost = _acceleration(terms, job)

        corrected = bca_levels(share_below, acceleration, expansion.levels(levels))
        limits = quantiles(terms.ordered, n, corrected)
        limits = expansion.rescaled(limits, terms.estimate, levels)
        limits[is_one_sided] = np.nan

        # The most extreme replicate stands in for a limit that lies further out.
        tails = np.minimum(corrected, 1 - corrected)
        is_beyond = (tails * (n[:, None] + 1) < 1) & np.isfinite(limits)
        problems = {
            "bias": Diagnostic(is_one_sided, lambda _: _ONE_SIDED),
            "jackknife": Diagnostic(
                (n_lost > 0) & ~is_one_sided,
                lambda i: f"{n_lost[i]:,} jackknife values are unusable and left out.",
            ),
            "beyond": Diagnostic(is_beyond.any(axis=1), lambda i: _beyond(n[i], tails[i].min())),
        }
        return Limits(limits, noted("BCa", "expanded", expansion.applies[:, None]), n, problems)


def bca_levels(share_below: Array, acceleration: Array, levels: Array) -> Array:
    """The corrected levels, as (row, level)."""
    bias = normal_quantile(share_below)[:, None]
    scores = bias + normal_quantile(levels)
    # Past its pole the formula turns back, and a wider level would give a narrower interval.
    divisors = np.maximum(1 - acceleration[:, None] * scores, 1e-12)
    return np.asarray(normal_cdf(bias + scores / divisors))


def _acceleration(terms: Replicates, job: Job) -> tuple[Array, Positions]:
    """Each row's acceleration, and how many of its jackknife values are unusable.

    The acceleration is a sixth of the skewness of the influence values. It is 0 if no block has any
    influence, as with a median of tied values.
    """
    assert job.jackknife
    plans = cast(list[Jackknife], job.jackknife.plans)
    n_blocks = np.array([plan.count for plan in plans])
    if not n_blocks.any():
        return np.zeros(terms.n_rows), np.zeros(terms.n_rows, dtype=np.intp)

    def by_row_and_block(of_plans: list[Array], padding: int) -> Array:
        return padded(np.concatenate(of_plans), n_blocks, padding).repeat(terms.n_terms, axis=0)

    strata = by_row_and_block([plan.cell for plan in plans], 0)
    weights = by_row_and_block([plan.weight for plan in plans], 0)
    is_block = weights > 0
    is_usable = is_block & ~np.isnan(terms.extra)

    influence = _influence(terms, strata, is_usable)
    squares = weights * influence**2
    acceleration = (squares * influence).sum(axis=1) / (6 * squares.sum(axis=1) ** 1.5)
    return np.nan_to_num(acceleration), np.count_nonzero(is_block & ~is_usable, axis=1)


def _influence(terms: Replicates, strata: Positions, is_usable: Mask) -> Array:
    """Each block's influence within its stratum, as (row, block), scaled to a largest of 1.

    A row is NaN if its influences are only rounding error.
    """
    changes = np.where(is_usable, terms.extra - terms.estimate[:, None], 0)
    rounding = 4 * np.spacing(abs(terms.estimate)) + 1e-6 * terms.tie_width(roundings=0)
    # In the limit, infinite changes are all of a row's influence.
    has_infinity = np.isinf(changes).any(axis=1)
    changes[has_infinity] = np.where(np.isinf(changes), np.sign(changes), 0)[has_infinity]
    rounding[has_infinity] = 0

    cells = strata + np.arange(len(strata))[:, None] * (strata.max() + 1)  # a row's stratum
    sizes = np.bincount(cells.ravel(), is_usable.ravel())[cells]
    means = np.bincount(cells.ravel(), changes.ravel())[cells] / sizes
    influence = np.where(is_usable, (means - changes) * (sizes - 1) / sizes, 0)
    largest = np.abs(influence).max(axis=1)
    return np.asarray(influence / np.where(largest > rounding, largest, np.nan)[:, None])


def _beyond(n: int, tail: float) -> str:
    if tail < 1e-6:
        return "BCa's correction is too large for any number of replicates. Use `int_pctl`."
    advised = 10 ** np.ceil(np.log10(5 / tail))
    return too_few(n, f"BCa, which needs the quantile {tail:.1g} from the end", advised)
