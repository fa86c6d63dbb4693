"""Comparing forecasts of one row each by their losses (Diebold and Mariano, 1995).

A *cell* gets one test: it is a segment, or one value of `within` there. A *piece* is one split's
share of a cell, and a *column* is one model's scores.
"""

from collections.abc import Sequence

import numpy as np

from tidyresample.arrays.rows import Array, Mask
from tidyresample.fitting.summaries.estimates import ScoreColumn, cell_scores
from tidyresample.fitting.summaries.pieces import Pieces
from tidyresample.fitting.summaries.std_errors import moments


class Losses:
    """The cells in which each window forecasts one row, and the metric adds up over those rows.

    A metric adds up if it is the mean of the rows' own scores, as MAE and accuracy are, or their
    root mean square, as RMSE is. `scores` has a row for each piece, and so for each such forecast.
    `applies` marks these cells.
    """

    def __init__(self, pieces: Pieces, columns: Sequence[ScoreColumn], scores: Array) -> None:
        self._cells = pieces.cells
        self._weights = np.ones((len(pieces), 1))
        self._are_roots = np.zeros(pieces.n_cells, dtype=bool)
        self.applies: Mask = forecasts_single_rows(pieces)
        if not self.applies.any():
            return
        weights = columns[0].results.task.weights
        if weights is not None and columns[0].metric.takes_weights:
            self._weights[pieces.piece_of_line, 0] = weights[pieces.held.rows]
        # A metric adds up if the rows' own scores give back the score of all the rows together.
        estimates = np.column_stack(
            [
                cell_scores(pieces, each.metric, each.predictions_by_piece(pieces))
                for each in columns
            ]
        )
        are_means = _agree(self._weighted_means(scores), estimates)
        are_roots = _agree(np.sqrt(self._weighted_means(scores**2)), abs(estimates))
        self._are_roots = are_roots & ~are_means
        self.applies &= are_means | are_roots

    def differences(self, scores: Array, references: Array) -> Array:
        """Each forecast's difference in loss, scaled so that their mean is the metric's difference.

        The tables are (piece, pair). In any other cell it is the plain difference of the scores.
        """
        differences = scores - references
        if not self.applies.any():
            return differences
        cell_of_piece = self._cells.of_row
        unpaired = np.where(np.isnan(differences), np.nan, 0)  # to add, and so blank both sides
        # Two roots differ by the difference of their squares, over their sum.
        sums = sum(np.sqrt(self._weighted_means(x**2 + unpaired)) for x in (scores, references))
        # A scorer such as "neg_root_mean_squared_error" negates its roots.
        sums = np.copysign(sums, self._weighted_means(scores + references))[cell_of_piece]
        of_roots = np.where(differences == 0, 0, (scores**2 - references**2) / sums)
        losses = np.where(self._are_roots[cell_of_piece, None], of_roots, differences)
        weighted = losses * self._shares(losses)
        return np.where(self.applies[cell_of_piece, None], weighted, differences)

    def _shares(self, values: Array) -> Array:
        """Each value's weight, over the mean weight of its cell's values in that column."""
        weights = np.where(np.isnan(values), np.nan, self._weights)
        return np.asarray(weights / moments(self._cells, weights).means[self._cells.of_row])

    def _weighted_means(self, values: Array) -> Array:
        return moments(self._cells, values * self._shares(values)).means


def forecasts_single_rows(pieces: Pieces) -> Mask:
    """For each cell, whether each of its pieces is the forecast of one row."""
    if not pieces.splits.layout.design.forecasts:
        return np.zeros(pieces.n_cells, dtype=bool)
    return np.asarray(np.bincount(pieces.cell_of_line) == pieces.cells.sizes)


def _agree(computed: Array, estimates: Array) -> Mask:
    """For each cell, whether every column that has an estimate has that value for it."""
    same = np.isclose(computed, estimates, rtol=1e-9, atol=0) | np.isnan(estimates)
    return np.asarray(same.all(axis=1))
