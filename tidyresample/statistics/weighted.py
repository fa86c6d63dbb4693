"""A replicate is a count for each unit, so a statistic is a function of weights.

A *unit* is what is drawn: a row, or a group of rows. A *stack* is some segments padded to one
length. *Values* are arrays of (estimate or standard error, split, segment, term).
"""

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

_CACHED_CELLS = 2**17
_MOST_BATCH_CELLS = 2**21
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
        self.columns = columns
        self.shape = columns[0].shape
        self.present = complete(columns)
        n_cells = max(columns[0].size, 1)
        # Long batches leave threads less to wait for; short ones stay in the cache.
        length = max(_CACHED_CELLS // n_cells, min(256, _MOST_BATCH_CELLS // n_cells), 4)
        # A regression holds a square matrix for each replicate.
        self.batch_length = max(min(length, _MOST_MATRIX_CELLS // len(columns) ** 2), 1)

    @abstractmethod
    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts:
        """A function that gives the values for any counts of these units."""

    @abstractmethod
    def with_columns(self, *columns: Array) -> "WeightedStatistic":
        """This statistic, of other columns."""

    def influences(self, units: Units) -> Influences | None:
        """A function that gives each unit's influence, or None if there is no standard error."""
        return None

    def linearised(self, units: Units, n_terms: int = 1) -> OfCounts:
        """A function from counts to values, with standard errors from the units' influences.

        Those need only the units to be independent, and not the rows within one.
        """
        influences_of = self.influences(units)
        assert influences_of is not None
        length = _INFLUENCE_CELLS // max(units.of_row.size * n_terms, 1)

        def of_counts(counts: Array) -> Array:
            values = []
            for chunk in chunks(range(len(counts)), length):
                batch = counts[chunk.start : chunk.stop]
                with np.errstate(invalid="ignore", divide="ignore"):
                    estimates, influences = influences_of(batch)
                    variances = np.einsum("bsu,bstu,bstu->bst", batch, influences, influences)
                    values.append([estimates, np.sqrt(variances)])
            return np.concatenate(values, axis=1)

        return of_counts

    def whole(self, units: Units, std_errors: bool) -> Array:
        """The values on the data itself, with every unit once."""
        if not std_errors:
            units = units.merged()  # only a standard error tells units apart
        once_each = np.ones((1, self.shape[0], units.n), dtype=np.uint8)
        return self.weighted(units, std_errors)(once_each)

    def of_rows(self, rows: Positions, groups: Array | None) -> Array:
        """The values on these rows of one segment, which may repeat. `groups` has each row's."""
        counts = np.bincount(rows, minlength=self.shape[1])
        if groups is None:
            return self.weighted(Units.rows(self.shape))(counts[None, None])
        # A unit has one count, so a group whose rows are taken unequally often is several units.
        codes = cross([factorize(groups), factorize(counts)])
        units = Units(codes.of_row[None], len(codes.sizes))
        return self.weighted(units)(counts[codes.examples()][None, None])

    def of_draws(self, draws: StackedDraws, std_errors: bool) -> Callable[[Batch], Array]:
        of_counts = self.weighted(draws.units, std_errors)
        return lambda batch: of_counts(batch.counts())

    def left_out(self, jackknife: StackedDraws) -> Array | None:
        """The estimates on each split of a jackknife, if a formula gives them."""
        estimates = self.leave_out(jackknife.units)
        return None if estimates is None else estimates[:-1]  # the last unit is never left out

    def leave_out(self, units: Units) -> Array | None:
        """The estimates without each unit, as (unit, segment, term), if a formula gives them."""
        return None

    def rearranged(self, columns: Set[Hashable], how: Rearranged, std_errors: bool) -> Array:
        return self.of_changes(self._changes(columns), how, std_errors)

    def can_rearrange(self, columns: Set[Hashable], flips: bool) -> bool:
        """Whether to shuffle or flip these columns of the frame does just that to its variables.

        It does not for a variable that is also made of another column, as an interaction is.
        """
        changing = (variable for variable in self.variables if variable.inputs & columns)
        return self.separable and all(
            variable.inputs <= columns and (variable.is_signed or not flips)
            for variable in changing
        )

    def tested(self, columns: Set[Hashable], flips: bool) -> Mask | None:
        return self.tested_by(self._changes(columns), flips)

    def of_changes(self, changes: Sequence[bool], how: Rearranged, std_errors: bool) -> Array:
        """The values when the columns marked in `changes` are permuted or flipped."""
        columns = changed(self.columns, changes, how)
        if not self.stacks:
            by_split = [
                self.with_columns(*of_split).whole(how.units, std_errors)
                for of_split in zip(*columns, strict=True)
            ]
            return np.concatenate(by_split, axis=1)
        # Each split of each segment is a segment of one tall stack.
        n_splits, n_segments, n_rows = how.draws.shape
        tall = self.with_columns(*(column.reshape(-1, n_rows) for column in columns))
        values = tall.whole(how.units.tiled(n_splits), std_errors)
        return values.reshape(2, n_splits, n_segments, -1)

    def tested_by(self, changes: Sequence[bool], flips: bool) -> Mask | None:
        """The coefficients that changing these columns tests, or None if it is no regression."""
        return None

    def _changes(self, columns: Set[Hashable]) -> list[bool]:
        """For each variable, whether it is made of any of these columns of the frame."""
        return [bool(variable.inputs & columns) for variable in self.variables]


def bound(
    make: Callable[..., WeightedStatistic], terms: Sequence[str | None], variables: list[Variable]
) -> WeightedStatistic:
    """Build a statistic from the variables' values, and attach its terms and the variables."""
    statistic = make(*(variable.values for variable in variables))
    statistic.terms, statistic.variables = terms, variables
    return statistic


def complete(columns: Sequence[Array]) -> Mask:
    """The rows that have a value in every column."""
    return np.asarray(~np.any([np.isnan(column) for column in columns], axis=0))


def changed(columns: Sequence[Array], changes: Sequence[bool], how: Rearranged) -> list[Array]:
    """Each column as (split, segment, row), rearranged if it is marked in `changes`."""
    return [
        how.apply(column) if change else np.broadcast_to(column, how.draws.shape)
        for column, change in zip(columns, changes, strict=True)
    ]


def one_term(estimates: Array, std_errors: Array | float = np.nan) -> Array:
    """From arrays of (split, segment) to values as a `BoundStatistic` gives them."""
    values = np.empty((2, *estimates.shape, 1))
    values[0, ..., 0], values[1, ..., 0] = estimates, std_errors
    return values
