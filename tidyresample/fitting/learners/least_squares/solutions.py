"""What a least squares problem is given, and what comes of many fits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tidyresample.arrays.basis import ORTHOGONAL
from tidyresample.arrays.rows import Array, Mask, Positions, compact


class Observations(NamedTuple):
    """`table` holds the design matrix and then the outcome. Any intercept is its first column."""

    table: Array
    usable: Mask  # the row is complete, and has some weight
    weights: Array | None
    intercept: bool

    @property
    def n_terms(self) -> int:
        return int(self.table.shape[1] - 1)

    def between(self, start: int, stop: int) -> "Observations":
        rows = slice(start, stop)
        weights = None if self.weights is None else self.weights[rows]
        return Observations(self.table[rows], self.usable[rows], weights, self.intercept)


@dataclass(eq=False)
class Solutions:
    """Each array has a row for each fit. Slopes are those of the columns less their `shifts`."""

    shifts: Array  # of the predictors, then of the outcome
    slopes: Array
    norms: Array  # of the shifted predictors
    estimable: Mask
    null: Array  # each fit's columns are the directions that its rows leave undetermined

    @classmethod
    def unsolved(cls, count: int, n_terms: int) -> "Solutions":
        return cls(
            shifts=np.zeros((count, n_terms + 1)),
            slopes=np.full((count, n_terms), np.nan),
            norms=np.ones((count, n_terms)),
            estimable=np.zeros((count, n_terms), dtype=bool),
            null=np.zeros((count, n_terms, 0)),
        )

    def __getitem__(self, places: Positions) -> "Solutions":
        return Solutions(*(array.take(places, axis=0) for array in vars(self).values()))

    def __setitem__(self, places: Positions, other: "Solutions") -> None:
        n_directions = max(self.null.shape[2], other.null.shape[2])
        self._pad_null(n_directions)
        other._pad_null(n_directions)
        for array, new in zip(vars(self).values(), vars(other).values(), strict=True):
            array[places] = new

    @property
    def absent(self) -> Mask:
        """The terms that are 0 in all of a fit's rows, as those of a level that it lacks are."""
        return np.asarray((self.norms == 0) & (self.shifts[:, :-1] == 0))

    def coefficients(self, place: int) -> Array:
        """One fit's coefficients for the unshifted columns, with NaN where it has none."""
        shifts = self.shifts[place]
        coefficients = self.slopes[place].copy()
        coefficients[0] += shifts[-1] - shifts[:-1] @ coefficients  # 0 without an intercept
        return np.where(self.estimable[place], coefficients, np.nan)

    def predict(self, matrix: Array, places: Positions) -> Array:
        """Predict row i by the fit `places[i]`. NaN if that fit's rows do not determine it."""
        shifts = rows_at(self.shifts, places)
        centred = matrix - shifts[:, :-1]
        predicted: Array = np.einsum("ij,ij->i", centred, rows_at(self.slopes, places))
        predicted += shifts[:, -1]
        if not self.estimable.all():
            has_full_rank = self.estimable.all(axis=1)
            in_doubt = np.flatnonzero(~has_full_rank.take(places))
            predicted[in_doubt[self._is_new(centred[in_doubt], places[in_doubt])]] = np.nan
        return predicted

    def _is_new(self, centred: Array, places: Positions) -> Mask:
        """Whether each row lies outside the span of the rows that its fit was given."""
        norms = self.norms[places]
        varies_a_constant = ((norms == 0) & (centred != 0)).any(axis=1)
        squares_outside = np.zeros(len(places))
        # A row in the span is orthogonal to each direction that the fit left undetermined.
        for direction in np.moveaxis(self.null, 2, 0):
            squares_outside += np.einsum("ij,ij->i", centred, direction[places]) ** 2
        squares = ((centred / np.where(norms > 0, norms, 1)) ** 2).sum(axis=1)
        return np.asarray(varies_a_constant | (squares_outside > ORTHOGONAL**2 * squares))

    def _pad_null(self, n_directions: int) -> None:
        """Widen `null` with directions of 0, so that fits of different ranks share an array."""
        if more := n_directions - self.null.shape[2]:
            self.null = np.pad(self.null, ((0, 0), (0, 0), (0, more)))


def rows_at(table: Array, places: Positions) -> Array:
    """The table's rows at these places: a view if they are consecutive, as in leave-one-out."""
    rows = compact(places)
    return table[rows] if isinstance(rows, slice) else table.take(places, axis=0)
