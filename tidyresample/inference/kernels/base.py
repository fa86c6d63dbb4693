"""A replicate is a count for each unit, so a statistic is a function of weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from tidyresample.plans.arrays import Array, Mask, chunks
from tidyresample.plans.stacks import Rearranged, Units

# From counts of (replicate, segment, unit) to values as an `Estimator` gives them.
WeightedStatistic: TypeAlias = Callable[[Array], Array]

_BATCH_CELLS = 2**17
_MOST_MATRIX_CELLS = 2**20


class Kernel(ABC):
    """A statistic of columns of (segment, row). It uses the rows that are `present` in them all."""

    stacks = True  # it takes more than one segment

    def __init__(self, *columns: Array) -> None:
        self.columns, self.shape = columns, columns[0].shape
        self.present = complete(columns)

    @property
    def batch_length(self) -> int:
        """How many replicates to compute at once."""
        n, width = max(self.columns[0].size, 1), len(self.columns)
        # Long batches leave threads less to wait for; short ones stay in the cache.
        length = max(_BATCH_CELLS // n, min(256, 2**21 // n), 4)
        # A regression holds a square matrix for each replicate.
        return max(min(length, _MOST_MATRIX_CELLS // width**2), 1)

    @abstractmethod
    def weighted(self, units: Units, std_errors: bool = True) -> WeightedStatistic: ...

    @abstractmethod
    def with_columns(self, *columns: Array) -> "Kernel":
        """The same statistic of other columns."""

    def whole(self) -> Array:
        """The values with every row once."""
        of_counts = self.weighted(Units.numbered(np.zeros(self.shape, dtype=np.intp), 1))
        return of_counts(np.ones((1, self.shape[0], 1), dtype=np.uint8))

    def leave_out(self, units: Units) -> Array:
        """The estimates without each unit. Override it where a formula does better."""
        of_counts, each = self.weighted(units), np.arange(units.n)
        batches = chunks(range(units.n), self.batch_length)
        kept = (each[ks.start : ks.stop, None, None] != each for ks in batches)
        counts = (mask.repeat(self.shape[0], axis=1).view(np.uint8) for mask in kept)
        return np.concatenate([of_counts(batch)[0] for batch in counts])

    def rearranged(self, changes: Sequence[bool], how: Rearranged, std_errors: bool) -> Array:
        """The values when the columns that change are permuted or flipped."""
        columns = changed(self.columns, changes, how)
        if not self.stacks:
            each = [self.with_columns(*own).whole() for own in zip(*columns, strict=True)]
            return np.concatenate(each, axis=1)
        # Each split of each segment is a segment of one tall stack.
        tall = self.with_columns(*(column.reshape(-1, self.shape[1]) for column in columns))
        return tall.whole().reshape(2, *how.draws.shape[:2], -1)

    def tested(self, changes: Sequence[bool], flips: bool) -> Mask | None:
        """Of a regression's coefficients, those that such a rearrangement tests."""
        return None


def complete(columns: Sequence[Array]) -> Mask:
    return np.asarray(~np.any([np.isnan(column) for column in columns], axis=0))


def changed(columns: Sequence[Array], changes: Sequence[bool], how: Rearranged) -> list[Array]:
    """Each column as (split, segment, row)."""
    return [
        how.apply(column) if change else np.broadcast_to(column, how.draws.shape)
        for column, change in zip(columns, changes, strict=True)
    ]


def one_term(estimates: Array, std_errors: Array | float = np.nan) -> Array:
    values = np.empty((2, *estimates.shape, 1))
    values[0, ..., 0], values[1, ..., 0] = estimates, std_errors
    return values


def sums_of_others(parts: Array) -> Array:
    """For each part, the sum of the rest. Taking an outlier off a total would lose digits."""
    others = np.zeros_like(parts)
    others[..., 1:] += parts[..., :-1].cumsum(axis=-1)
    others[..., :-1] += parts[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return others


def centre(values: Array, present: Mask) -> Array:
    """A typical value of each segment. It is one of them, so whole numbers less it stay exact."""
    if not values.size:
        return np.zeros(len(values))
    columns = slice(None, None, values.shape[1] // 1000 + 1)
    used, each = present[:, columns], np.arange(len(values))
    sample = np.sort(np.where(used, values[:, columns], np.nan), axis=1)
    middle = sample[each, used.sum(axis=1) // 2]
    first = values[each, present.argmax(axis=1)]
    return np.asarray(np.nan_to_num(np.where(np.isnan(middle), first, middle)))
