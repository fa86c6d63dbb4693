"""The score of the choosing itself, which a winner's own score flatters.

A *cell* gets one winner: it is a segment, or one value of `within` there. A *piece* is one split's
share of a cell, and a *column* is one candidate's scores. Each piece scores the candidate that its
*judges* would choose. They are its cell's pieces in the other folds of its repeat, or on time
splits in the earlier windows.
"""

from collections.abc import Sequence

import numpy as np

from tidyresample.arrays.codes import cross, factorize, sum_by
from tidyresample.arrays.rows import Array, Mask, Positions, places_within
from tidyresample.fitting.metrics.responses import Predictions, joined_responses, without_further
from tidyresample.fitting.summaries.contest import Ranking, choose
from tidyresample.fitting.summaries.estimates import are_scored_together, cell_scores
from tidyresample.fitting.summaries.pieces import Pieces
from tidyresample.fitting.summaries.std_errors import assesses_rows_twice, moments
from tidyresample.fitting.summaries.within import Breakdown


def corrected_scores(ranking: Ranking, one_std_error: bool) -> Array:
    """Each cell's estimate, when a piece's candidate is chosen without that piece."""
    pieces = ranking.pieces
    metric = ranking.metric
    is_known = _can_be_corrected(ranking)
    if not is_known.any():
        return np.full(pieces.n_cells, np.nan)
    judges = _Judges(pieces)
    merits, errors = judges.means_and_errors(metric.merits(ranking.scores))
    # The estimate for a value of `within` is the score of all its predictions, not a mean.
    is_joint = isinstance(pieces, Breakdown) and not metric.ranks
    if is_joint:
        predictions = [column.predictions_by_piece(pieces) for column in ranking.columns]
        merits = metric.merits(judges.joint_scores(ranking, predictions))
    competes = ranking.competes[pieces.cells.of_row]
    chosen = choose(merits, competes, errors if one_std_error else None)
    if is_joint:
        scores = cell_scores(pieces, metric, _of_chosen(predictions, chosen))
    else:
        by_piece = np.where(chosen >= 0, ranking.scores[np.arange(len(pieces)), chosen], np.nan)
        scores = moments(pieces.cells, by_piece[:, None]).means[:, 0]
    return np.where(is_known, scores, np.nan)


def _can_be_corrected(ranking: Ranking) -> Mask:
    """The cells in which every candidate has every score, and no judge has seen a piece's rows."""
    pieces = ranking.pieces
    design = pieces.splits.layout.design
    if design.independent:
        return np.zeros(pieces.n_cells, dtype=bool)
    unknown = ranking.dropped.any(axis=1) | are_scored_together(pieces, ranking.columns[0].results)
    if not design.partitions:
        unknown |= assesses_rows_twice(pieces)
    return np.asarray(~unknown)


class _Judges:
    """A panel is one cell's pieces in one repeat. They take turns to be judged by the others."""

    def __init__(self, pieces: Pieces) -> None:
        self.in_time = pieces.splits.layout.design.forecasts
        self.panels = pieces.cells if self.in_time else cross([pieces.cells, pieces.repeats()])
        self.order = pieces.time_order() if self.in_time else self.panels.order()
        self.turn = np.empty(len(pieces), dtype=np.intp)  # each piece's place in its panel
        self.turn[self.order] = places_within(self.panels.sizes)

    def means_and_errors(self, scores: Array) -> tuple[Array, Array]:
        """For each piece and column, the mean of the judges' scores, and its standard error."""
        present = ~np.isnan(scores)
        known = np.where(present, scores, 0)
        with np.errstate(invalid="ignore", divide="ignore"):
            n = self._sums(present.astype(float))
            totals = self._sums(known)
            squares = (self._sums(known**2) - totals**2 / n).clip(0)
            return totals / n, np.sqrt(squares / (n - 1) / n)

    def joint_scores(self, ranking: Ranking, predictions: Sequence[Predictions]) -> Array:
        """For each piece and column, the score of all the judges' predictions together."""
        panel_of_piece = self.panels.of_row
        scores = np.empty(ranking.scores.shape)
        # The first piece of every panel is judged at once, then the second, and so on.
        for turn, judged in enumerate(factorize(self.turn).members()):
            is_judge = self.turn < turn if self.in_time else self.turn != turn
            is_judge &= self.panels.sizes[panel_of_piece] > turn  # a shorter panel has finished
            for i, held in enumerate(predictions):
                held = held.without(~is_judge)
                held = held._replace(sets=panel_of_piece[held.sets])
                by_panel = ranking.columns[i].metric.scores(held, len(self.panels.sizes))
                scores[judged, i] = by_panel[panel_of_piece[judged]]
        return scores

    def _sums(self, values: Array) -> Array:
        """For each piece, the sum of its judges' rows of `values`."""
        if not self.in_time:
            panel_of_piece = self.panels.of_row
            return np.asarray(sum_by(panel_of_piece, values)[panel_of_piece] - values)
        sums = np.zeros_like(values)
        # One window of every cell at a time, since a running sum across cells would lose digits.
        for places in factorize(self.turn[self.order]).members()[1:]:
            previous = self.order[places - 1]
            sums[self.order[places]] = sums[previous] + values[previous]
        return sums


def _of_chosen(predictions: Sequence[Predictions], chosen: Positions) -> Predictions:
    """The predictions of each piece's chosen column, end to end."""
    parts = [held.without(chosen != i) for i, held in enumerate(predictions)]
    parts = [part for part in parts if len(part.sets)] or parts[:1]  # one stays, to give the types
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name, value in parts[0]._asdict().items()
        if isinstance(value, np.ndarray)
    }
    responses = joined_responses([without_further(part.responses) for part in parts])
    return parts[0]._replace(responses=responses, **arrays)  # type: ignore[arg-type]
