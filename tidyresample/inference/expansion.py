"""One rule for bootstraps that draw few units, whether those are rows, groups or blocks.

Such a bootstrap is too narrow in two ways. Its replicates have only (n - 1) / n of the variance
from a stratum of n units, and its limits treat that variance as known. The rule has four steps.

1. Find each stratum's share of the replicates' variance, by the infinitesimal jackknife (Efron,
   2014, Estimation and accuracy after model selection, theorem 1).
2. Multiply each share by n / (n - 1). The sum is the factor for the variance. A survey's
   replicates have that factor already (Rao, Wu and Yue, 1992).
3. Give each share n - 1 degrees of freedom, and combine those as Satterthwaite (1946) does.
4. Read the replicates at the normal score sqrt(factor) * t, in place of z. This is the expanded
   percentile interval of Hesterberg (2015), What teachers should know about the bootstrap. Where
   that score is further out than replicates reach, the usual limit's distance from the estimate is
   multiplied by the ratio of the two scores, as in Rao and Wu's (1988) rescaled bootstrap.

The rule is applied only if it widens a 95% interval by over 6%, as it does for 30 rows or fewer.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tidyresample.arrays.rows import Array, Mask, Positions, chunks, consecutive, segment_of
from tidyresample.inference.distributions import normal_cdf, normal_quantile, t_quantile
from tidyresample.plans.bootstraps import Blocks, Draws, ListedBootstrap
from tidyresample.plans.reweighting import Domain
from tidyresample.statistics.jobs import Job
from tidyresample.statistics.replicates import Replicates, moments

TOLERATED_WIDENING = 1.06
_FEW_UNITS = 30  # strata with more cannot widen an interval by that much
# A score that 6 units need. Their replicates stop short of it, as none passes the data's range.
_REACH = 2.75
_REPLICATES_FOR_SHARES = 2000
_BATCH_CELLS = 2**20


@dataclass(frozen=True)
class Expansion:
    """What the rule says of each row of some `Replicates`, which is one term of one segment.

    Where it does not apply, the factor is 1 and the degrees of freedom are infinite. Levels and
    limits are arrays of (row, level).
    """

    variance_factor: Array
    freedom: Array

    @classmethod
    def none(cls, terms: Replicates) -> Self:
        return cls(np.ones(terms.n_rows), np.full(terms.n_rows, np.inf))

    @classmethod
    def of(cls, job: Job, terms: Replicates) -> Self:
        """The rule for each term of each of a job's segments."""
        if is_hand_made(job):
            return cls.none(terms)
        factor = np.ones(terms.n_rows)
        freedom = np.full(terms.n_rows, np.inf)
        lacks_variance = not is_survey(job)
        for i, sizes in enumerate(_stratum_sizes(job)):
            rows = slice(i * terms.n_terms, (i + 1) * terms.n_terms)
            if min(sizes.tolist()) > _FEW_UNITS:
                continue
            if len(sizes) == 1:  # it has all of the variance, so only its size matters
                n = max(float(sizes[0]), 2)
                factor[rows] = n / (n - 1) if lacks_variance else 1
                freedom[rows] = n - 1
            else:
                shares, freedoms = _variance_shares(job, i, sizes, terms.estimates[rows])
                factor[rows], freedom[rows] = _combined(shares, freedoms, lacks_variance)
        return cls(factor, freedom)._only_where_it_matters()

    @cached_property
    def applies(self) -> Mask:
        return np.isfinite(self.freedom)

    def levels(self, usual: Array) -> Array:
        """The levels at which to read the replicates. Pass the limits there on to `rescaled`."""
        levels = np.broadcast_to(usual, (len(self.freedom), usual.shape[-1])).copy()
        if self.applies.any():
            scores = self._scores(levels)
            in_reach = np.abs(scores) <= _REACH
            levels[self.applies] = np.where(in_reach, normal_cdf(scores), levels[self.applies])
        return levels

    def rescaled(self, limits: Array, estimate: Array, usual: Array) -> Array:
        """The limits, with those whose expanded level was out of reach moved outwards."""
        if not self.applies.any():
            return limits
        usual = np.broadcast_to(usual, limits.shape)
        scores = self._scores(usual)
        ratios = scores / normal_quantile(usual[self.applies])
        before = limits[self.applies]
        moves = np.sign(scores) * (ratios - 1) * np.abs(before - estimate[self.applies, None])
        rescaled = limits.copy()
        is_moved = (np.abs(scores) > _REACH) & np.isfinite(before)
        rescaled[self.applies] = np.where(is_moved, before + moves, before)
        return rescaled

    def _only_where_it_matters(self) -> Self:
        """The rule, applied only to the rows whose 95% interval it widens by over 6%."""
        matters = self.applies.copy()
        scores = self._scores(np.full((len(matters), 1), 0.975))[:, 0]
        matters[self.applies] = scores > TOLERATED_WIDENING * normal_quantile(0.975)
        factor = np.where(matters, self.variance_factor, 1)
        return type(self)(factor, np.where(matters, self.freedom, np.inf))

    def _scores(self, levels: Array) -> Array:
        """Hesterberg's normal scores, for only the rows to which the rule applies."""
        rows = self.applies
        critical = t_quantile(self.freedom[rows, None], levels[rows])
        return np.asarray(np.sqrt(self.variance_factor[rows, None]) * critical)


def is_survey(job: Job) -> bool:
    return isinstance(job.plans[0], Domain)


def is_hand_made(job: Job) -> bool:
    """Whether the replicates were given as rows, with nothing to say what units were drawn."""
    keys = job.layout.keys
    is_listed = isinstance(job.plans[0], ListedBootstrap) and job.layout.seed is None
    return is_listed and not (keys.group or keys.strata or block_length(job) > 1)


def block_length(job: Job) -> int:
    """How many neighbouring times are drawn together, which is 1 without blocks."""
    plan = job.plans[0]
    design = plan.design if isinstance(plan, ListedBootstrap) else plan
    return max(design.length, 1) if isinstance(design, Blocks) else 1


def _stratum_sizes(job: Job) -> list[Array]:
    """For each segment, the units in each stratum. A series has its length over its blocks'."""
    if is_survey(job):
        return [plan.stratum_sizes for plan in job.plans]
    if job.layout.keys.strata:
        return [plan.cells.sizes for plan in job.plans]
    return list(np.array([[plan.n_units] for plan in job.plans]) / block_length(job))


def _combined(shares: Array, freedoms: Array, lacks_variance: bool) -> tuple[Array, Array]:
    """Steps 2 and 3: each term's factor for the variance, and its degrees of freedom."""
    variances = shares * (freedoms + 1) / freedoms if lacks_variance else shares
    factor = variances.sum(axis=1)
    return factor, factor**2 / (variances**2 / freedoms).sum(axis=1)


def _variance_shares(job: Job, i: int, sizes: Positions, estimates: Array) -> tuple[Array, Array]:
    """Step 1, for the job's segment i: the shares as (term, stratum), and each stratum's n - 1.

    `estimates` is (term, replicate). A stratum's share is the part of their variance that is
    explained by how often its units are drawn.

    The strata with many units count as one, which has whatever share the small ones leave.
    """
    is_small = sizes <= _FEW_UNITS
    small = sizes[is_small]
    split_numbers = job.split_numbers[:_REPLICATES_FOR_SHARES]
    units = np.flatnonzero(is_small[segment_of(sizes)])
    estimates = estimates[:, :_REPLICATES_FOR_SHARES]
    squares = _squared_correlations(job.plans[i], units, split_numbers, estimates)
    # Chance alone gives each square this much (Wager, Hastie and Efron, 2014).
    squares -= 1 / len(split_numbers)
    # A stratum's counts have a fixed sum, so n of them vary in only n - 1 directions.
    freedoms = np.maximum(small - 1, 1)
    shares = np.add.reduceat(
        np.where(np.isnan(squares), 0, squares), small.cumsum() - small, axis=1
    )
    shares *= freedoms / small
    # Noise can make a share negative. Those become 0, and the rest are scaled to keep the total.
    total = 1 if is_small.all() else shares.sum(axis=1, keepdims=True).clip(0, 1)
    shares = shares.clip(min=0)
    shares = np.where(shares > 0, shares / shares.sum(axis=1, keepdims=True), 0) * total
    if is_small.all():
        return shares, freedoms
    return np.hstack([shares, 1 - total]), np.append(freedoms, (sizes[~is_small] - 1).sum())


def _squared_correlations(
    plan: Draws, units: Positions, split_numbers: Positions, estimates: Array
) -> Array:
    """The squared correlation of each term's estimates with each unit's counts, as (term, unit).

    It is NaN for a unit whose count never varies.
    """
    mean, deviation = moments(estimates)
    scores = np.where(np.isfinite(estimates), (estimates - mean[:, None]) / deviation[:, None], 0)
    products = np.zeros((len(estimates), len(units)))
    squares = np.zeros(len(units))
    done = 0
    for run in consecutive(split_numbers):
        for batch in chunks(run, _BATCH_CELLS // plan.n_units):
            excess = plan.counts(batch)[:, units] - 1.0  # a unit is drawn once on average
            products += scores[:, done : done + len(batch)] @ excess
            squares += np.einsum("ij,ij->j", excess, excess)
            done += len(batch)
    return np.asarray(products**2 / squares / (scores**2).sum(axis=1, keepdims=True))
