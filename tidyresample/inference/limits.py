"""The interval formulas (Efron and Tibshirani, 1993, chapters 12 to 14)."""

from statistics import NormalDist

import numpy as np

from tidyresample.plans.base import Array

_NORMAL = NormalDist()


def studentized(estimate: float, std_error: float, pivots: Array, levels: Array) -> Array:
    limits: Array = estimate - std_error * np.quantile(pivots, 1 - levels)
    return limits


def bca_levels(share_below: float, acceleration: float, levels: Array) -> Array:
    bias = _NORMAL.inv_cdf(share_below)
    shifted = bias + np.array([_NORMAL.inv_cdf(level) for level in levels])
    # Past its pole the formula turns back, and a wider level would give a narrower interval.
    adjusted = bias + shifted / np.maximum(1 - acceleration * shifted, 1e-12)
    return np.array([_NORMAL.cdf(value) for value in adjusted])


def acceleration(jackknife: Array, cell: Array, weight: Array, noise: float) -> float | None:
    """The acceleration, from influence values taken within each cell. None if all are 0."""
    sizes = np.bincount(cell)[cell]
    centred = jackknife - jackknife[:1]
    influence = (np.bincount(cell, centred)[cell] / sizes - centred) * (sizes - 1) / sizes
    if np.abs(influence).max(initial=0) <= noise:
        return None
    influence /= np.abs(influence).max()
    return float((weight * influence**3).sum() / (6 * (weight * influence**2).sum() ** 1.5))


def tie_width(estimate: float, replicates: Array, roundings: int = 8) -> float:
    """Values this close to the estimate equal it but for rounding."""
    spread = np.abs(replicates - estimate).mean()
    return float(roundings * np.finfo(float).eps * abs(estimate) + 1e-12 * spread)
