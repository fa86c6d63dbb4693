"""A replicate is a count for each unit, so a statistic is a function of weights."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence, Set
from typing import NamedTuple, TypeAlias

import numpy as np

from tidyresample.arrays.codes import cross, factorize
from tidyresample.arrays.rows import Array, Mask, Positions, chunks
from tidyresample.plans.stacks import Rearranged, StackedDraws, Units
from tidyresample.statistics.base import Batch, BoundStatistic

# From counts of (replicate, segment, unit) to values as a `BoundStatistic` gives them.
OfCounts: TypeAlias = Callable[[Array], Array]

# From the same counts to the estimates, and influences as (replicate, segment, term, unit).
# A variance is the sum of the squared influences, each as many times as its unit counts.
Influences: TypeAlias = Callable[[Array], tuple[Array, Array]]

_BATCH_CELLS = 2**17
_INFLUENCE_CELLS = 2**19
_MOST_MATRIX_CELLS = 2**20


class Variable(NamedTuple):
    """A column of (segment, row), and the frame's columns that it is made of."""

    values: Array
    inputs: Set[Hashable]
    is_signed: bool = False  # flipping its input's signs flips its own


class WeightedStatistic(BoundStatistic):
    """A statistic of columns of (segment, row). It uses the rows that are `present` in them all."""

    stacks = True  # it takes more than one segment
    cells_worth_a_thread = 2**21
    variables: Sequence[Variable]  # where the columns came from
    separable = True  # one variable can be reordered without the others

    def __init__(self, *columns: Array) -> None:
        self.columns, self.shape = columns, columns[0].shape
        self.present, n = complete(columns), max(columns[0].size, 1)
        # Long batches leave threads less to wait for; short ones stay in the cache.
        length = max(_BATCH_CELLS // n, min(256, 2**21 // n), 4)
        # A regression holds a square matrix for each replicate.
        self.batch_length = max(min(length, _MOST_MATRIX_CELLS // len(columns) ** 2), 1)

    @abstractmethod
    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts: ...

    def influences(self, units: Units) -> Influences | None:
        """None if it has no standard error."""
        return None

    def linearised(self, units: Units, width: int = 1) -> OfCounts:
        """With standard errors that need only the units to be independent. It has `width` terms."""
        influences = self.influences(units)
        assert influences is not None

        def of_counts(counts: Array) -> Array:
            values = []
            for ks in chunks(
                range(len(counts)), _INFLUENCE_CELLS // max(units.of_row.size * width, 1)
            ):
                own = counts[ks.start : ks.stop]
                with np.errstate(invalid="ignore", divide="ignore"):
                    estimates, each = influences(own)
                    values.append(
                        [estimates, np.sqrt(np.einsum("bsu,bstu,bstu->bst", own, each, each))]
                    )
            return np.concatenate(values, axis=1)

        return of_counts

    @abstractmethod
    def with_columns(self, *columns: Array) -> "WeightedStatistic":
        """The same statistic of other columns."""

    def whole(self, units: Units, std_errors: bool) -> Array:
        units = units if std_errors else units.merged()
        return self.weighted(units, std_errors)(
            np.ones((1, self.shape[0], units.n), dtype=np.uint8)
        )

    def of_rows(self, rows: Positions, groups: Array | None) -> Array:
        units, counts = Units.rows(self.shape), np.bincount(rows, None, self.shape[1])
        if groups is not None:
            codes = cross([factorize(groups), factorize(counts)])
            units, counts = Units(codes.of_row[None], len(codes.sizes)), counts[codes.examples()]
        return self.weighted(units)(counts[None, None])

    def of_draws(self, draws: StackedDraws, std_errors: bool) -> Callable[[Batch], Array]:
        of_counts = self.weighted(draws.units, std_errors)
        return lambda batch: of_counts(batch.counts())

    def left_out(self, jackknife: StackedDraws) -> Array | None:
        estimates = self.leave_out(jackknife.units)
        return None if estimates is None else estimates[:-1]  # the last unit is never left out

    def rearranged(self, columns: Set[Hashable], how: Rearranged, std_errors: bool) -> Array:
        return self.of_changes(self._changes(columns), how, std_errors)

    def can_rearrange(self, columns: Set[Hashable], flips: bool) -> bool:
        changed = (each for each in self.variables if each.inputs & columns)
        return self.separable and all(
            each.inputs <= columns and (each.is_signed or not flips) for each in changed
        )

    def tested(self, columns: Set[Hashable], flips: bool) -> Mask | None:
        return self.tested_by(self._changes(columns), flips)

    def _changes(self, columns: Set[Hashable]) -> list[bool]:
        return [bool(variable.inputs & columns) for variable in self.variables]

    def leave_out(self, units: Units) -> Array | None:
        """The estimates without each unit, as (unit, segment, term), if a formula gives them."""
        return None

    def of_changes(self, changes: Sequence[bool], how: Rearranged, std_errors: bool) -> Array:
        """The values when the columns that change are permuted or flipped."""
        columns = changed(self.columns, changes, how)
        if not self.stacks:
            each = [
                self.with_columns(*own).whole(how.units, std_errors)
                for own in zip(*columns, strict=True)
            ]
            return np.concatenate(each, axis=1)
        # Each split of each segment is a segment of one tall stack.
        tall = self.with_columns(*(column.reshape(-1, self.shape[1]) for column in columns))
        return tall.whole(how.units.tiled(len(how.draws)), std_errors).reshape(
            2, *how.draws.shape[:2], -1
        )

    def tested_by(self, changes: Sequence[bool], flips: bool) -> Mask | None:
        """Of a regression's coefficients, those that such a rearrangement tests."""
        return None


def bound(
    make: Callable[..., WeightedStatistic], terms: Sequence[str | None], variables: list[Variable]
) -> WeightedStatistic:
    statistic = make(*(variable.values for variable in variables))
    statistic.terms, statistic.variables = terms, variables
    return statistic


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
