"""What is known of the quantity that a built-in statistic estimates, which intervals can use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tidyresample.arrays.rows import Array


class Scale(NamedTuple):
    """A scale without bounds, on which a statistic's spread depends less on its value."""

    name: str
    forward: Callable[[Array], Array]
    back: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # of `forward`, at a value that is on the scale


@dataclass(frozen=True)
class Estimand:
    """By default it is any number."""

    lowest: float = -np.inf
    highest: float = np.inf
    scale: Scale | None = None
    is_share: bool = False  # the mean of a column of 0s and 1s
    is_weighted: bool = False  # a share whose rows have weights of their own
    quantile: float = np.nan  # which one it is, if any


# A value at a bound is moved just inside, so that it is far out on the scale but not infinite.
def _fisher(correlations: Array) -> Array:
    return np.asarray(np.arctanh(correlations.clip(-1 + 1e-15, 1 - 1e-15)))


def _fisher_slope(scores: Array) -> Array:
    return np.asarray(np.cosh(scores) ** 2)


def _log(values: Array) -> Array:
    return np.asarray(np.log(values.clip(min=1e-300)))


def _log_slope(logs: Array) -> Array:
    return np.asarray(np.exp(-logs))


NUMBER = Estimand()
PROBABILITY = Estimand(0, 1)
CORRELATION = Estimand(-1, 1, Scale("Fisher's scale", _fisher, np.tanh, _fisher_slope))
DEVIATION = Estimand(0, scale=Scale("log scale", _log, np.exp, _log_slope))
