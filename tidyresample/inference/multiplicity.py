"""Intervals and p-values that hold for all of a segment's terms at once."""

import numpy as np

from tidyresample.inference.interval_methods import Limits, Method
from tidyresample.inference.replicates import Replicates, count_usable, moments, quantiles
from tidyresample.plans.arrays import Array, Mask
from tidyresample.running.batched.jobs import Job


class Simultaneous(Method):
    """Percentile limits, at the level that leaves 1 - alpha of the replicates wholly inside.

    See Davison and Hinkley (1997), Bootstrap Methods and their Application, section 4.2.4.
    """

    label = "simultaneous"

    def limits(self, terms: Replicates, job: Job, levels: Array) -> Limits:
        alphas, is_lower = 2 * np.minimum(levels, 1 - levels), levels < 0.5
        used = np.isfinite(terms.estimate) & (terms.spread > terms.tie_width())
        estimates = np.where(used[:, None], terms.estimates, np.nan)
        # A replicate lies outside any limits that cut off its depth in values from each end.
        depths = np.sort(np.fmin.reduce(terms.by_segment(_depths(estimates)), axis=1), axis=1)
        allowed = np.floor(np.round(count_usable(depths)[:, None] * alphas, 9)).astype(np.intp)
        ranks = np.take_along_axis(depths, allowed, axis=1).repeat(terms.n_terms, axis=0) - 2
        tails = np.fmin(ranks / np.maximum(terms.n - 1, 1)[:, None], alphas / 2).clip(0)
        several = (terms.by_segment(used).sum(axis=1) > 1).repeat(terms.n_terms)[:, None]
        tails = np.where(several, tails, alphas / 2)
        limits = quantiles(terms.ordered, terms.n, np.where(is_lower, tails, 1 - tails))
        if (beyond := several & (ranks < 0)).any():
            wider = _sup_t(terms, estimates, alphas, np.where(is_lower, -1, 1))
            wider = np.where(is_lower, np.fmin(limits, wider), np.fmax(limits, wider))
            limits = np.where(beyond, wider, limits)
        return Limits(limits, terms.n, {})


def _depths(values: Array) -> Array:
    """For each value, how many in its line are as far out on its side, itself included."""
    order = values.argsort(axis=1)
    ordered, n = np.take_along_axis(values, order, axis=1), count_usable(values)[:, None]
    places, rises = np.arange(values.shape[1]), np.ones((len(values), values.shape[1] + 1), bool)
    rises[:, 1:-1] = ordered[:, 1:] != ordered[:, :-1]
    first = np.maximum.accumulate(np.where(rises[:, :-1], places, 0), axis=1)
    last = np.minimum.accumulate(np.where(rises[:, 1:], places, n)[:, ::-1], axis=1)[:, ::-1]
    depths = np.empty(values.shape)
    by_rank = np.where(places < n, np.minimum(last + 1, n - first), np.nan)
    np.put_along_axis(depths, order, by_rank, axis=1)
    return depths


def _sup_t(terms: Replicates, estimates: Array, alphas: Array, sides: Array) -> Array:
    """Limits in standard deviations, for when there are too many terms for ranks to serve."""
    mean, deviation = (each[:, None] for each in moments(estimates))
    scores = np.where(np.isfinite(estimates), np.abs(estimates - mean) / deviation, np.nan)
    largest = np.sort(np.fmax.reduce(terms.by_segment(scores), axis=1), axis=1)
    critical = quantiles(largest, count_usable(largest), 1 - alphas).repeat(terms.n_terms, axis=0)
    return np.asarray(mean + sides * critical * deviation)


def max_t(terms: Replicates, p_values: Array, direction: int) -> Array:
    """Step-down adjusted p-values (Westfall and Young, 1993), for the lines that have a p-value.

    `direction` is 1 for large values, -1 for small ones and 0 for both. Each term is standardised
    by all its values, the real one among them, which keeps the test exact.
    """
    values = np.column_stack([terms.estimate, terms.estimates])
    mean, deviation = (each[:, None] for each in moments(values))
    deviation = np.where(deviation > 0, deviation, 1)
    scores = (values - np.nan_to_num(mean)) / deviation
    scores = scores * direction if direction else np.abs(scores)
    tested: Mask = ~np.isnan(p_values)
    scores[~tested] = np.nan
    observed = scores[:, 0] - terms.tie_width(roundings=100) / deviation[:, 0]

    # From the least extreme term to the most. Each is held against the largest of those so far.
    order = terms.by_segment(np.where(tested, observed, np.nan)).argsort(axis=1)
    order += np.arange(0, len(values), terms.n_terms)[:, None]
    largest = np.fmax.accumulate(scores[order], axis=1)
    adjusted = (largest >= observed[order, None]).sum(axis=2) / count_usable(largest)
    adjusted[:, 0] = 0  # the last term left is tested alone
    adjusted = np.maximum(adjusted, p_values[order])
    result = np.empty(len(values))
    result[order] = np.fmax.accumulate(adjusted[:, ::-1], axis=1)[:, ::-1]
    return np.where(tested, result, np.nan)
