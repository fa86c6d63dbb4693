"""Statistics that read each replicate's own rows, in the order of its frame."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.expressions import Aggregation
from tidyresample.plans import buffers
from tidyresample.plans.arrays import Array, Mask, Positions, positions
from tidyresample.plans.base import RowSets
from tidyresample.plans.offsets import count_within, offsets_of
from tidyresample.plans.stacks import Rearranged, Stack, StackedDraws, filled, padded
from tidyresample.running.batched.statistic import Batch, Estimator, Keys, Statistic

_BATCH_CELLS = 2**19  # smaller batches leave the threads waiting for each other


@dataclass(frozen=True)
class Gathered:
    """Sets of the data's rows. The `changed` columns are read at `donors`, or times `signs`."""

    sets: RowSets
    changed: Set[Hashable] = frozenset()
    donors: Positions | None = None
    signs: Array | None = None

    def origin(self, name: Hashable) -> tuple[Positions, Array | None]:
        """The rows at which a column is read, and any signs for its values."""
        if name not in self.changed:
            return self.sets.rows, None
        return self.sets.rows if self.donors is None else self.donors, self.signs

    def take(self, name: Hashable, column: Array) -> Array:
        rows, signs = self.origin(name)
        values = buffers.take(column, rows)
        return values if signs is None else np.multiply(values, signs, out=values)

    def where(self, kept: Mask) -> "Gathered":
        sets = RowSets(self.sets.rows[kept], offsets_of(count_within(kept, self.sets.offsets)))
        donors, signs = (None if each is None else each[kept] for each in (self.donors, self.signs))
        return replace(self, sets=sets, donors=donors, signs=signs)


class RowFunction(NamedTuple):
    terms: Sequence[str | None]
    estimates: Callable[[Gathered], Array]  # as (set, term)


class OfRows(Statistic):
    @abstractmethod
    def function(self, source: FrameAdapter) -> RowFunction: ...

    def read(self, source: FrameAdapter, keys: Keys) -> Callable[[Stack], Estimator]:
        return partial(_RowEstimator, self.function(source))


class _RowEstimator(Estimator):
    cells_worth_a_thread = _BATCH_CELLS // 2

    def __init__(self, function: RowFunction, stack: Stack) -> None:
        self.terms, self.estimates = function
        self.stack, self.batch_length = stack, max(_BATCH_CELLS // max(stack.cells, 1), 1)

    def whole(self) -> Array:
        return self._values(Gathered(self.stack.sets()))

    def of_rows(self, rows: Positions) -> Array:
        return self._values(Gathered(RowSets.of([rows])))

    def of_draws(self, draws: StackedDraws, std_errors: bool) -> Callable[[Batch], Array]:
        return lambda batch: self._values(Gathered(batch.sets()))

    def rearranged(self, columns: Set[Hashable], how: Rearranged, std_errors: bool) -> Array:
        rows, sizes = positions(self.stack.rows), self.stack.sizes
        changes = how.draws if how.flips else how.apply(padded(rows, sizes, 0))
        changes = (changes[:, filled(sizes)] if len(sizes) > 1 else changes).ravel()
        donors, signs = (None, changes) if how.flips else (changes, None)
        sets = self.stack.sets(len(how.draws))
        return self._values(Gathered(sets, columns, donors, signs))

    def _values(self, gathered: Gathered) -> Array:
        estimates = self.estimates(gathered).reshape(-1, len(self.stack.sizes), len(self.terms))
        return np.array([estimates, np.full(estimates.shape, np.nan)])


@dataclass(frozen=True, eq=False)
class Expression(OfRows):
    """A polars expression."""

    expression: Any
    undefined_when = "the expression gave null or NaN"
    needs_segment = False

    def names(self, source: FrameAdapter, keys: Keys) -> None:
        return None

    def function(self, source: FrameAdapter) -> RowFunction:
        query = Aggregation(source.frame, self.expression)
        return RowFunction(
            query.names, lambda rows: query(rows.origin, rows.take, rows.sets.offsets)
        )
