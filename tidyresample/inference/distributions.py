"""The normal and Student's t distributions, on arrays. SciPy need not be installed."""

from collections.abc import Callable
from functools import lru_cache
from math import copysign, isinf, pi, sqrt, tan
from statistics import NormalDist

import numpy as np

from tidyresample.arrays.rows import Array


def normal_cdf(scores: Array) -> Array:
    return _elementwise(NormalDist().cdf, scores)


def normal_quantile(levels: Array | float) -> Array:
    return _elementwise(NormalDist().inv_cdf, levels)


def t_quantile(freedom: Array, levels: Array) -> Array:
    """Student's quantiles. The degrees of freedom are 1 or more, and need not be whole."""
    return _elementwise(_t_quantile, freedom, levels)


def _elementwise(function: Callable[..., float], *arrays: Array | float) -> Array:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype=float)


@lru_cache(maxsize=2**12)
def _t_quantile(freedom: float, level: float) -> float:
    if isinf(freedom):
        return NormalDist().inv_cdf(level)
    freedom = float(f"{freedom:.3g}")  # so that near values share a grid
    angles, shares = _angle_distribution(freedom)
    angle = np.interp(abs(2 * level - 1), shares, angles)
    return copysign(sqrt(freedom) * tan(angle), level - 0.5)


@lru_cache(maxsize=2**8)
def _angle_distribution(freedom: float) -> tuple[Array, Array]:
    """A grid of the angle whose tangent is |t| / sqrt(freedom), and its cumulative probability.

    Unlike t, that angle is bounded. Its density is proportional to cos ** (freedom - 1).
    """
    angles = np.linspace(0, min(pi / 2, 12 / sqrt(freedom)), 4001)
    midpoints = (angles[1:] + angles[:-1]) / 2
    areas = np.append(0, np.cumsum(np.cos(midpoints) ** (freedom - 1)))
    return angles, areas / areas[-1]
