"""A replicate is a count for each unit, so a statistic is a function of weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from tidyresample.plans.base import Array, chunks

# From replicates by units to an array of shape (estimate or standard error, replicate, term).
Weigher: TypeAlias = Callable[[Array], Array]

BATCH_CELLS = 2**17


class Units(NamedTuple):
    """What a replicate counts: rows, groups or blocks."""

    of_row: Array
    n: int
    full: bool = False  # every replicate draws n of them
    errors: bool = True  # standard errors are wanted


class Kernel(ABC):
    """A statistic of some columns. It uses `rows`: those with none missing, in its own order."""

    def __init__(self, *columns: Array) -> None:
        self.columns = columns
        self.rows = np.flatnonzero(~np.any([np.isnan(column) for column in columns], axis=0))

    @abstractmethod
    def weigher(self, units: Units) -> Weigher: ...

    def whole(self) -> Array:
        """The estimates and standard errors with every row once."""
        weigh = self.weigher(Units(np.zeros(len(self.columns[0]), dtype=np.intp), 1))
        return weigh(np.ones((1, 1), dtype=np.uint8))[:, 0]

    def leave_out(self, units: Units) -> Array:
        """The estimates without each unit. Override it where a formula does better."""
        weigh, each = self.weigher(units), np.arange(units.n)
        batches = chunks(range(units.n), BATCH_CELLS // len(units.of_row))
        kept = (each[ks.start : ks.stop, None] != each for ks in batches)
        return np.concatenate([weigh(mask.view(np.uint8))[0] for mask in kept])

    def shuffled(self, moves: Sequence[bool], donors: Array) -> Array:
        """The estimates when the columns that move take their values from each line of `donors`."""
        samples = (moved(self.columns, moves, line) for line in donors)
        return np.array([self.like(*columns).whole()[0] for columns in samples])

    @abstractmethod
    def like(self, *columns: Array) -> "Kernel":
        """The same statistic of other columns."""


def moved(columns: Sequence[Array], moves: Sequence[bool], donors: Array) -> list[Array]:
    return [column[donors] if move else column for column, move in zip(columns, moves, strict=True)]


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
