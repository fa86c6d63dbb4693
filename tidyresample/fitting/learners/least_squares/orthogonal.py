"""Least squares from an orthogonal basis, which holds at any rank or conditioning."""

from collections.abc import Iterator

import numpy as np

from tidyresample.arrays.basis import Basis, centres
from tidyresample.arrays.codes import similar_sets
from tidyresample.arrays.rows import Array, Mask, Positions, RowSets, count_within
from tidyresample.fitting.learners.least_squares.solutions import Observations, Solutions, rows_at

_LEAST_ROOM = 1e-6  # below a leverage of 1


def solve(data: Observations, sets: RowSets) -> Solutions:
    """A fit to each set of rows."""
    solutions = Solutions.unsolved(len(sets), data.n_terms)
    for stack in _stacks_of(data, sets):
        solutions[stack.places] = stack.solutions()
    return solutions


def leave_one_out(
    data: Observations, segments: RowSets, places: Positions, rows: Positions
) -> tuple[Solutions, Mask]:
    """For each of `rows`, the fit to the rest of its segment, and whether that is accurate.

    `places` has each row's segment. A segment is fitted once, and each row's effect is taken off.
    """
    of_segments = Solutions.unsolved(len(segments), data.n_terms)
    # A line for each row of the data, and a last one that takes what the padding gives.
    changes = np.zeros((len(data.table) + 1, data.n_terms))
    is_accurate = np.ones(len(changes), dtype=bool)
    for stack in _stacks_of(data, segments):
        of_segments[stack.places] = stack.solutions()
        lines = np.where(stack.is_real, stack.rows, -1)
        changes[lines], is_accurate[lines] = stack.deletions()
    solutions = of_segments[places]
    solutions.slopes -= rows_at(changes, rows)
    return solutions, is_accurate[rows]


class _Stack:
    """Fits to some sets of about one size, in (set, row, term) arrays. Padding has no weight."""

    def __init__(
        self, data: Observations, places: Positions, rows: Positions, is_real: Mask
    ) -> None:
        self.places = places
        self.rows = rows
        self.is_real = is_real
        table = data.table.take(rows, axis=0)
        design = table[..., :-1]
        outcome = table[..., -1:]
        weights = np.where(is_real, 1.0 if data.weights is None else data.weights[rows], 0.0)
        is_intercept = (np.arange(data.n_terms) == 0) & data.intercept
        self.basis = Basis(design, weights, is_intercept)
        self.outcome_shifts = centres(outcome) if data.intercept else np.zeros((len(rows), 1))
        self.outcome = (outcome - self.outcome_shifts[:, None]) * np.sqrt(weights)[..., None]
        # The basis' columns have a mean square of 1, so these are its coefficients.
        self.projections = self.basis.matrix.swapaxes(1, 2) @ self.outcome / rows.shape[1]

    def solutions(self) -> Solutions:
        basis = self.basis
        slopes = (basis.back_to_centred @ self.projections)[..., 0]
        shifts = np.hstack([basis.shifts, self.outcome_shifts])
        return Solutions(shifts, slopes, basis.norms, basis.estimable, basis.null)

    def deletions(self) -> tuple[Array, Mask]:
        """What the slopes lose without each row (DFBETA), and whether that has kept its digits.

        Digits are lost if the row's leverage is near 1, or if the row all but fills the residual
        sum of squares.
        """
        basis = self.basis.matrix
        n_rows = self.rows.shape[1]
        room = 1 - np.einsum("bij,bij->bi", basis, basis) / n_rows  # 1 less the leverage
        residuals = (self.outcome - basis @ self.projections)[..., 0]
        # The derivatives of the slopes by each row's outcome, times its deleted residual.
        changes = basis @ (self.basis.back_to_centred.swapaxes(1, 2) / n_rows)
        changes *= (residuals / room.clip(_LEAST_ROOM))[..., None]
        squares = residuals**2
        fills = squares > room * (1 - _LEAST_ROOM) * squares.sum(axis=1, keepdims=True)
        return changes, (room > _LEAST_ROOM) & ~fills


def _stacks_of(data: Observations, sets: RowSets) -> Iterator[_Stack]:
    """Fits to each set's usable rows, with sets of about one size stacked together."""
    is_usable = data.usable[sets.rows]
    usable = RowSets.sized(sets.rows[is_usable], count_within(is_usable, sets.offsets))
    for places, rows, is_real in similar_sets(usable, data.table.shape[1]):
        yield _Stack(data, places, rows, is_real)
