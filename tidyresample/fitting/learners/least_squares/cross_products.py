"""Least squares from sums of products, which many splits can share.

Squaring a design loses digits where columns are nearly dependent, and so does taking one sum from
another. So each fit says whether it is accurate, and the few that are not must be solved afresh.
"""

import numpy as np

from tidyresample.arrays.codes import similar_sets
from tidyresample.arrays.rows import Array, Mask, Positions, RowSets, lengths_of, segment_at, unique
from tidyresample.fitting.learners.least_squares.solutions import Observations, Solutions

# The share of a column's sum of squares that the columns before it must leave unexplained.
_LEAST_PIVOT = 1e-6
_LEAST_RESIDUAL = 1e-12  # the outcome is not divided by, and so loses half as many digits


class CrossProducts:
    """Segments' rows, end to end and divided by `offsets`, shifted and weighted for summing.

    Each method makes a fit for each split, and `places` has the segment of each. `table` has the
    design's columns and then the outcome.
    """

    def __init__(self, data: Observations, offsets: Positions) -> None:
        self.offsets = offsets
        self.shifts = _first_rows(data, offsets)
        n_rows, width = data.table.shape
        self.table = np.zeros((n_rows + 1, width))  # the last row is for padding
        shifts = self.shifts
        if len(shifts) > 1:
            shifts = shifts.repeat(lengths_of(offsets), axis=0)
        np.subtract(data.table, shifts, out=self.table[:n_rows])
        self.table[np.flatnonzero(~data.usable)] = 0
        if data.weights is not None:
            self.table[:n_rows] *= np.sqrt(data.weights)[:, None]

    def of_sets(self, places: Positions, sets: RowSets) -> tuple[Solutions, Mask]:
        """Fits to any sets of rows, each from sums of its own."""
        sums = self._sums(sets)
        return self._solve(places, sums, _squares(sums))

    def of_complements(self, places: Positions, held: RowSets) -> tuple[Solutions, Mask]:
        """Fits to all of a segment's rows but those that are held out."""
        totals = self._sums_between(self.offsets).take(places, axis=0)
        return self._solve(places, totals - self._sums(held), _squares(totals))

    def of_windows(self, places: Positions, starts: Array, stops: Array) -> tuple[Solutions, Mask]:
        """Fits to stretches of rows, each as the difference of two running totals."""
        edges = unique(np.concatenate([self.offsets, starts, stops]))
        pieces = self._sums_between(edges)  # each window is a run of these
        running = _running_totals(pieces, segment_at(self.offsets, edges[:-1]))
        first_pieces = edges.searchsorted(starts)
        before_start = running[first_pieces] - pieces[first_pieces]
        up_to_stop = running[edges.searchsorted(stops) - 1]
        return self._solve(places, up_to_stop - before_start, _squares(up_to_stop))

    def _sums_between(self, edges: Positions) -> Array:
        return self._sums(RowSets(np.arange(self.offsets[-1]), edges))

    def _sums(self, sets: RowSets) -> Array:
        """For each set, the sum of products of each pair of columns."""
        padding_row = len(self.table) - 1
        width = self.table.shape[1]
        sums = np.zeros((len(sets), width, width))
        for places, rows, is_real in similar_sets(sets, width):
            stack = self.table.take(np.where(is_real, rows, padding_row), axis=0)
            sums[places] = stack.swapaxes(1, 2) @ stack
        return sums

    def _solve(self, places: Positions, sums: Array, scales: Array) -> tuple[Solutions, Mask]:
        """The fit to each of the sums, and whether it is accurate.

        `scales` are the largest sums of squares that went into each, which bound its rounding.
        """
        n_terms = sums.shape[1] - 1
        shifts = self.shifts[places]
        is_constant = scales[:, :n_terms] == 0  # since the shift made such a column all 0
        slopes, has_pivot, has_residual = _cholesky(sums, scales)
        is_accurate = (has_pivot | is_constant).all(axis=1) & has_residual
        is_accurate &= ~is_constant.all(axis=1)

        estimable = ~is_constant
        # A column that is constant and not 0 cannot be told from the intercept.
        estimable[:, 0] &= ~(is_constant & (shifts[:, :n_terms] != 0)).any(axis=1)
        norms = np.sqrt(_squares(sums)[:, :n_terms].clip(0))
        null = np.zeros((len(places), n_terms, 0))
        return Solutions(shifts, slopes, norms, estimable, null), is_accurate


def _first_rows(data: Observations, offsets: Positions) -> Array:
    """What to take off each segment's columns so that their sums stay small: a usable row."""
    shifts = np.zeros((len(offsets) - 1, data.table.shape[1]))
    usable = np.flatnonzero(data.usable)
    if data.intercept and len(usable):
        firsts = usable.take(usable.searchsorted(offsets[:-1]), mode="clip")
        shifts[:, 1:] = data.table[firsts, 1:]
    return shifts


def _running_totals(pieces: Array, segments: Positions) -> Array:
    """Cumulative sums that start again in each segment, by doubling the reach of each sum."""
    totals = pieces.copy()
    reach = 1
    while len(later := reach + np.flatnonzero(segments[reach:] == segments[:-reach])):
        totals[later] += totals[later - reach]
        reach *= 2
    return totals


def _cholesky(sums: Array, scales: Array) -> tuple[Array, Mask, Mask]:
    """Solve the normal equations of all fits, one column at a time.

    It gives the slopes, whether each term's pivot kept its digits, and whether each fit's residual
    sum of squares did. A term whose pivot did not has the slope 0.
    """
    count = len(sums)
    outcome = sums.shape[1] - 1  # its place, which is also the number of terms
    lower = sums.transpose(1, 2, 0).copy()  # as (row, column, fit)
    diagonal = np.empty((outcome, count))
    has_pivot = np.empty((outcome, count), dtype=bool)
    for j in range(outcome):
        # The outcome's row is factored along with the terms', which is the forward substitution.
        lower[j:, j] -= np.einsum("ikb,kb->ib", lower[j:, :j], lower[j, :j])
        has_pivot[j] = lower[j, j] > _LEAST_PIVOT * scales[:, j]
        # An infinite diagonal turns the column of a lost pivot to 0.
        diagonal[j] = np.sqrt(np.where(has_pivot[j], lower[j, j], np.inf))
        lower[j:, j] /= diagonal[j]
    residual = lower[outcome, outcome] - (lower[outcome, :outcome] ** 2).sum(axis=0)

    slopes = np.empty((outcome, count))
    for j in reversed(range(outcome)):  # back substitution
        of_later_terms = np.einsum("ib,ib->b", lower[j + 1 : outcome, j], slopes[j + 1 :])
        slopes[j] = (lower[outcome, j] - of_later_terms) / diagonal[j]
    return slopes.T.copy(), has_pivot.T, residual >= _LEAST_RESIDUAL * scales[:, outcome]


def _squares(sums: Array) -> Array:
    """Each column's sum of squares, as (fit, column)."""
    return np.diagonal(sums, axis1=1, axis2=2)
