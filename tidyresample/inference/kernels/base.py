"""A replicate is a count for each unit, so a statistic is a function of weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from tidyresample.plans.arrays import Array, chunks
from tidyresample.plans.buffers import Buffers

# From replicates by units to an array of shape (estimate or standard error, replicate, term).
WeightedStatistic: TypeAlias = Callable[[Array], Array]

_BATCH_CELLS = 2**17
_MOST_MATRIX_CELLS = 2**20


class Units(NamedTuple):
    """What a replicate counts: rows, groups or blocks."""

    of_row: Array
    n: int
    full: bool = False  # every replicate draws n of them
    std_errors: bool = True  # standard errors are wanted


class Kernel(ABC):
    """A statistic of some columns. It uses `rows`: those with none missing, in its own order."""

    def __init__(self, *columns: Array) -> None:
        self.columns, self.buffers = columns, Buffers()
        self.rows = np.flatnonzero(~np.any([np.isnan(column) for column in columns], axis=0))

    @property
    def batch_length(self) -> int:
        """How many replicates to compute at once."""
        n, width = len(self.columns[0]), len(self.columns)
        # Long batches leave threads less to wait for; short ones stay in the cache.
        length = max(_BATCH_CELLS // n, min(256, 2**20 // n), 4)
        # A regression holds a square matrix for each replicate.
        return max(min(length, _MOST_MATRIX_CELLS // width**2), 1)

    @abstractmethod
    def weighted(self, units: Units) -> WeightedStatistic: ...

    def whole(self) -> Array:
        """The estimates and standard errors with every row once."""
        of_counts = self.weighted(Units(np.zeros(len(self.columns[0]), dtype=np.intp), 1))
        return of_counts(np.ones((1, 1), dtype=np.uint8))[:, 0]

    def leave_out(self, units: Units) -> Array:
        """The estimates without each unit. Override it where a formula does better."""
        of_counts, each = self.weighted(units), np.arange(units.n)
        batches = chunks(range(units.n), self.batch_length)
        kept = (each[ks.start : ks.stop, None] != each for ks in batches)
        return np.concatenate([of_counts(mask.view(np.uint8))[0] for mask in kept])

    def permuted(self, moves: Sequence[bool], permutations: Array) -> Array:
        """The values when the columns that move are reordered by each row of `permutations`."""
        samples = (moved(self.columns, moves, order) for order in permutations)
        return np.stack([self.with_columns(*columns).whole() for columns in samples], axis=1)

    def tested(self, moves: Sequence[bool]) -> Array | None:
        """Of a regression's coefficients, those that such a permutation tests."""
        return None

    @abstractmethod
    def with_columns(self, *columns: Array) -> "Kernel":
        """The same statistic of other columns."""


def moved(columns: Sequence[Array], moves: Sequence[bool], permutations: Array) -> list[Array]:
    return [
        column[permutations] if move else column
        for column, move in zip(columns, moves, strict=True)
    ]


def one_term(estimates: Array, std_errors: Array | float = np.nan) -> Array:
    values = np.empty((2, len(estimates), 1))
    values[0, :, 0], values[1, :, 0] = estimates, std_errors
    return values


def sums_of_others(parts: Array) -> Array:
    """For each part, the sum of the rest. Taking an outlier off a total would lose digits."""
    others = np.zeros_like(parts)
    others[1:] += parts[:-1].cumsum(axis=0)
    others[:-1] += parts[:0:-1].cumsum(axis=0)[::-1]
    return others


def centre(values: Array) -> float:
    """A typical value. It is one of the values, so whole numbers less it stay exact."""
    sample = np.sort(values[:: len(values) // 1000 + 1])
    return float(sample[len(sample) // 2]) if len(sample) else 0.0
