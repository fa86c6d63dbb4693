"""Statistics that read each replicate's own rows, in the order of its frame.

A *set* is one replicate's rows in one segment. A *stack* is some segments padded to one length.
"""

from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays import buffers
from tidyresample.arrays.rows import (
    Array,
    Mask,
    Positions,
    RowSets,
    count_within,
    offsets_of,
    positions,
    ranges,
    unique,
)
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.expressions import Aggregation
from tidyresample.plans.stacks import Rearranged, Stack, StackedDraws, Units, filled, padded
from tidyresample.plans.streams import Stream
from tidyresample.statistics.base import (
    Batch,
    Binder,
    BoundStatistic,
    Keys,
    Statistic,
    finite,
    named,
)
from tidyresample.statistics.weighted import complete

_BATCH_CELLS = 2**19  # smaller batches leave the threads waiting for each other
_PROBE_ROWS = 1000


@dataclass(frozen=True)
class Gathered:
    """Sets of the data's rows.

    A permutation reads the `changed` columns at the rows `donors`, and a sign flip multiplies them
    by `signs`.
    """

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
        """A column's values in every set, end to end."""
        rows, signs = self.origin(name)
        values = buffers.take(column, rows)
        return values if signs is None else np.multiply(values, signs, out=values)

    def where(self, kept: Mask) -> "Gathered":
        """Each set, with only the rows that are marked."""
        sets = RowSets(self.sets.rows[kept], offsets_of(count_within(kept, self.sets.offsets)))
        donors = None if self.donors is None else self.donors[kept]
        signs = None if self.signs is None else self.signs[kept]
        return replace(self, sets=sets, donors=donors, signs=signs)


class RowStatistic(BoundStatistic):
    """`estimates` takes some sets of rows, and gives an array of (set, term)."""

    cells_worth_a_thread = _BATCH_CELLS // 2

    def __init__(
        self, terms: Sequence[str | None], estimates: Callable[[Gathered], Array], stack: Stack
    ) -> None:
        self.terms, self.estimates = terms, estimates
        self.stack = stack
        self.batch_length = max(_BATCH_CELLS // max(stack.cells, 1), 1)

    def whole(self, units: Units, std_errors: bool) -> Array:
        return self._values(Gathered(self.stack.sets()))

    def of_rows(self, rows: Positions, groups: Array | None) -> Array:
        return self._values(Gathered(RowSets.of([rows])))

    def of_draws(self, draws: StackedDraws, std_errors: bool) -> Callable[[Batch], Array]:
        return lambda batch: self._values(Gathered(batch.sets()))

    def rearranged(self, columns: Set[Hashable], how: Rearranged, std_errors: bool) -> Array:
        """The values when `columns` are permuted or flipped, by each of the draws in `how`."""
        sizes = self.stack.sizes
        sets = self.stack.sets(len(how.draws))

        def without_padding(values: Array) -> Array:
            return (values[:, filled(sizes)] if len(sizes) > 1 else values).ravel()

        if how.flips:
            return self._values(Gathered(sets, columns, signs=without_padding(how.draws)))
        donors = how.apply(padded(positions(self.stack.rows), sizes, 0))
        return self._values(Gathered(sets, columns, donors=without_padding(donors)))

    def _values(self, gathered: Gathered) -> Array:
        """The estimates as (split, segment, term), and then standard errors that are all NaN."""
        estimates = self.estimates(gathered).reshape(-1, len(self.stack.sizes), len(self.terms))
        return np.array([estimates, np.full(estimates.shape, np.nan)])


@dataclass(frozen=True, eq=False)
class Expression(Statistic):
    """A polars expression."""

    expression: Any
    undefined_when = "the expression gave null or NaN"
    needs_segment = False

    def names(self, source: FrameAdapter, keys: Keys) -> None:
        return None

    def bind(self, source: FrameAdapter, keys: Keys) -> Binder:
        query = Aggregation(source.frame, self.expression)
        return partial(
            RowStatistic, query.names, lambda rows: query(rows.origin, rows.take, rows.sets.offsets)
        )


@dataclass(frozen=True, repr=False)
class Vectorized(Statistic):
    """A user's function of arrays, which reduces them along `axis`."""

    fn: Callable[..., Any]
    columns: tuple[Hashable, ...]
    undefined_when = "the function gave NaN, or every row has a missing value"
    needs_segment = False

    @property
    def term(self) -> str:
        return f"{checks.name_of(self.fn, 'statistic')}({', '.join(map(str, self.columns))})"

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]:
        return named(source, *self.columns)

    def bind(self, source: FrameAdapter, keys: Keys) -> Binder:
        columns = [finite(source, name) for name in self.columns]
        has_gaps = any(np.isnan(column).any() for column in columns)
        width = self._checked_width(columns)

        def estimates(gathered: Gathered) -> Array:
            arrays = [gathered.take(*pair) for pair in zip(self.columns, columns, strict=True)]
            sizes = gathered.sets.sizes
            if has_gaps:
                present = complete(arrays)
                arrays = [array[present] for array in arrays]
                sizes = count_within(present, gathered.sets.offsets)
            return self._by_size(arrays, sizes, width)

        terms = [self.term] if width == 1 else [f"{self.term}[{i}]" for i in range(width)]
        return partial(RowStatistic, terms, estimates)

    def _by_size(self, arrays: list[Array], sizes: Array, width: int) -> Array:
        """One call for the sets of each size, since an array's rows must be of one length."""
        values = np.full((len(sizes), width), np.nan)
        starts = offsets_of(sizes)
        for size in unique(sizes[sizes > 0]):
            alike = np.flatnonzero(sizes == size)
            rows = slice(None) if len(alike) == len(sizes) else ranges(starts[alike], sizes[alike])
            values[alike] = self._call([array[rows].reshape(-1, size) for array in arrays])
        return values

    def _call(self, arrays: list[Array]) -> Array:
        """The values as (set, term). As in SciPy, several values stand along a first axis."""
        returned = self.fn(*arrays, axis=-1)
        values: Array = np.ma.asarray(returned, dtype=float).filled(np.nan)  # masked is missing
        if values.ndim not in (1, 2) or values.shape[-1] != len(arrays[0]):
            raise self._ignores_axis(f"it gave shape {values.shape} for {arrays[0].shape}")
        return np.asarray(values.reshape(-1, len(arrays[0])).T)

    def _checked_width(self, columns: list[Array]) -> int:
        """The number of terms, once a trial shows that stacking samples changes no value."""
        rows = np.flatnonzero(complete(columns))
        if not len(rows):
            return 1
        rows = rows[:: len(rows) // _PROBE_ROWS + 1]
        # Four different samples, which a sum or a sort across the wrong axis would mix.
        draws = Stream().child("probe").open().below(len(rows), 3 * len(rows)).reshape(3, -1)
        sets = rows[np.vstack([np.arange(len(rows)), draws])]
        with np.errstate(all="ignore"):
            together = self._call([column[sets] for column in columns])
            by_set = [self._call([column[one[None]] for column in columns]) for one in sets]
        alone = np.vstack(by_set)
        rounding = 1e-9 * np.abs(alone[np.isfinite(alone)]).max(initial=0)
        agree = alone.shape == together.shape and np.allclose(
            together, alone, rtol=1e-6, atol=rounding, equal_nan=True
        )
        if not agree:
            raise self._ignores_axis("its value for one row changed with the other rows")
        return int(together.shape[1])

    def _ignores_axis(self, evidence: str) -> ValueError:
        return ValueError(
            f"{self.term} must give one value for each row of its arrays, but {evidence}. Pass "
            "`axis` to every reduction in it, with `keepdims=True` for those that it reuses, or "
            "write it as a function of a split."
        )

    def __repr__(self) -> str:
        return f"<Statistic {self.term}>"
