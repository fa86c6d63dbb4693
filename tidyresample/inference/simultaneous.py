"""Intervals that cover all of a segment's terms at once.

A *row* is one term of one segment. A value's *depth* is its rank from the nearer end of its row.
"""

import numpy as np

from tidyresample.arrays.rows import Array
from tidyresample.inference.expansion import Expansion
from tidyresample.inference.methods import Limits, Method, either_limit, noted, outermost
from tidyresample.statistics.jobs import Job
from tidyresample.statistics.replicates import Replicates, count_usable, moments, quantiles


class Simultaneous(Method):
    """Percentile limits, at the level that leaves 1 - alpha of the replicates wholly inside.

    See Davison and Hinkley (1997), Bootstrap Methods and their Application, section 4.2.4.
    """

    def limits(self, terms: Replicates, job: Job, levels: Array, expansion: Expansion) -> Limits:
        """The limits at `levels`, which `expansion` widens if few units were drawn."""
        alphas = 2 * np.minimum(levels, 1 - levels)
        varies = np.isfinite(terms.estimate) & (terms.spread > terms.tie_width())
        estimates = np.where(varies[:, None], terms.estimates, np.nan)
        n_varying = terms.by_segment(varies).sum(axis=1).repeat(terms.n_terms)[:, None]

        # Each limit cuts off this share of its row, which is never more than a lone interval's.
        ranks = _ranks_of_limits(terms, estimates, alphas)
        tails = np.fmin(ranks / np.maximum(terms.n - 1, 1)[:, None], alphas / 2).clip(min=0)
        tails = np.where(n_varying > 1, tails, alphas / 2)
        # A tail of 0 cannot be expanded, and none need be smaller than Bonferroni's.
        bonferroni = alphas / 2 / np.maximum(n_varying, 1)
        tails = np.where(expansion.applies[:, None], np.maximum(tails, bonferroni), tails)
        pointwise = np.where(levels < 0.5, tails, 1 - tails)
        limits = quantiles(terms.ordered, terms.n, expansion.levels(pointwise))

        is_beyond = (n_varying > 1) & (ranks < 0)  # even the extreme replicates are too close
        if is_beyond.any():
            wider = outermost(limits, _sup_t(terms, estimates, levels), levels)
            limits = np.where(is_beyond, wider, limits)
        limits = expansion.rescaled(limits, terms.estimate, pointwise)
        labels = np.where(either_limit(is_beyond), "simultaneous sup-t", "simultaneous")
        return Limits(limits, noted(labels, "expanded", expansion.applies[:, None]), terms.n, {})


def _ranks_of_limits(terms: Replicates, estimates: Array, alphas: Array) -> Array:
    """How many replicates lie beyond each limit, as (row, level). Under 0 if they are too few."""
    # A replicate leaves the band once that cuts off as many values as its least depth in any term.
    least_depths = np.fmin.reduce(terms.by_segment(_depths(estimates)), axis=1)
    least_depths = np.sort(least_depths, axis=1)
    n_outside = np.floor(np.round(count_usable(least_depths)[:, None] * alphas, 9))
    depths = np.take_along_axis(least_depths, n_outside.astype(np.intp), axis=1)
    # Depths count from 1. And a limit is itself a replicate, which a new one would not be.
    return np.asarray(depths.repeat(terms.n_terms, axis=0) - 2)


def _depths(values: Array) -> Array:
    """For each value, how many in its row are as far out on its side, itself included."""
    order = values.argsort(axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    n = count_usable(values)[:, None]
    places = np.arange(values.shape[1])
    # Tied values form a run, and each needs the first and the last place of its run.
    is_edge = np.ones((len(values), values.shape[1] + 1), dtype=bool)
    is_edge[:, 1:-1] = ordered[:, 1:] != ordered[:, :-1]
    first = np.maximum.accumulate(np.where(is_edge[:, :-1], places, 0), axis=1)
    last = np.minimum.accumulate(np.where(is_edge[:, 1:], places, n)[:, ::-1], axis=1)[:, ::-1]
    in_order = np.where(places < n, np.minimum(last + 1, n - first), np.nan)
    depths = np.empty(values.shape)
    np.put_along_axis(depths, order, in_order, axis=1)
    return depths


def _sup_t(terms: Replicates, estimates: Array, levels: Array) -> Array:
    """Limits in standard deviations, for when there are too many terms for ranks to serve."""
    mean, deviation = moments(estimates)
    scores = np.abs(estimates - mean[:, None]) / deviation[:, None]
    scores[np.isinf(estimates)] = np.nan
    largest = np.sort(np.fmax.reduce(terms.by_segment(scores), axis=1), axis=1)
    critical = quantiles(largest, count_usable(largest), np.abs(2 * levels - 1))
    margins = np.sign(levels - 0.5) * critical.repeat(terms.n_terms, axis=0) * deviation[:, None]
    return np.asarray(mean[:, None] + margins)
