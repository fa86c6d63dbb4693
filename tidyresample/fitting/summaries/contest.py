"""Ranking the candidates in each cell, on the rows that all of them predicted.

A *cell* gets one winner: it is a segment, or in a `Breakdown` one value of `within` there. A
*piece* is one split's share of a cell. A *column* is one candidate's scores, and *merits* are
scores turned so that higher is better. A *race* stops fitting the candidates that fall behind.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tidyresample.arrays.rows import Array, Mask, Positions
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.summaries.estimates import (
    ScoreColumn,
    Summary,
    are_scored_together,
    split_scores,
    summarise,
)
from tidyresample.fitting.summaries.like_for_like import Coverage, never_failed
from tidyresample.fitting.summaries.pieces import Pieces
from tidyresample.fitting.summaries.std_errors import moments, std_errors
from tidyresample.fitting.summaries.within import Breakdown

_TIE = 1e-12  # scores that are this close, for their size, differ only by rounding


@dataclass(frozen=True, eq=False)
class Ranking:
    """The candidates' standing by one metric. Masks have a row for each cell."""

    pieces: Pieces
    columns: list[ScoreColumn]  # one for each candidate, set to score the common rows
    coverage: Coverage
    scores: Array  # a row for each piece
    estimates: Summary
    ruled_out: Mask  # for failing, or for predicting too few rows
    dropped: Mask  # by a race
    best: Positions  # each cell's column, or -1 if none can win

    @property
    def metric(self) -> Metric:
        return self.columns[0].metric

    @property
    def merits(self) -> Array:
        """The estimates, turned so that higher is better."""
        return self.metric.merits(self.estimates.values)

    @property
    def competes(self) -> Mask:
        return np.asarray(~(self.ruled_out | self.dropped | np.isnan(self.estimates.values)))

    def of_best(self, table: Array) -> Array:
        """Each cell's entry for its winner in a (cell, column) table. NaN where there is none."""
        return np.where(self.best >= 0, table[np.arange(len(self.best)), self.best], np.nan)

    def gaps_to_best(self) -> Array:
        """Each column's mean difference from its cell's winner, on the splits that both ran."""
        cells = self.pieces.cells
        winners = self.best[cells.of_row]
        of_winners = np.where(winners >= 0, self.scores[np.arange(len(winners)), winners], np.nan)
        with np.errstate(invalid="ignore"):  # of infinite scores
            return moments(cells, self.scores - of_winners[:, None]).means

    def beside_best(self, estimates: Array) -> Array:
        """The estimates, with a dropped candidate's replaced by the winner's plus their mean gap.

        The splits that it ran before a race dropped it may be easy, so its own mean would mislead.
        """
        if not self.dropped.any():
            return estimates
        placed = self.of_best(estimates)[:, None] + self.gaps_to_best()
        return np.where(self.dropped & (self.best >= 0)[:, None], placed, estimates)


def contest(pieces: Pieces, columns: Sequence[ScoreColumn]) -> Ranking:
    """The ranking of these columns, which are of one metric, by their estimates."""
    coverage = Coverage(pieces, columns)
    compared = coverage.predicts_enough(never_failed(pieces, columns))
    columns = coverage.on_common_rows(compared)
    was_dropped = np.column_stack([column.dropped for column in columns])[pieces.split_of_piece]
    if isinstance(pieces, Breakdown):
        scores, estimates = _by_value(pieces, columns)
    else:
        by_split = split_scores(pieces, columns[0].results, columns)
        scores = by_split.values
        estimates = summarise(pieces, by_split, [column.metric.name for column in columns])
    ruled_out = ~compared
    is_mean_of_pieces = not isinstance(pieces, Breakdown) or columns[0].metric.ranks
    if is_mean_of_pieces:
        ruled_out |= _lacks_scores(pieces, scores, compared, was_dropped)
    dropped = pieces.any_in_cell(was_dropped)
    best = choose(columns[0].metric.merits(estimates.values), ~ruled_out & ~dropped)
    ranking = Ranking(pieces, columns, coverage, scores, estimates, ruled_out, dropped, best)
    placed = estimates._replace(values=ranking.beside_best(estimates.values))
    return replace(ranking, estimates=placed)


def by_one_std_error(ranking: Ranking) -> Ranking:
    """The ranking whose winners are the first-listed within a standard error of the best."""
    errors = ranking.estimates.std_errors
    unknown = np.isnan(errors[ranking.competes])
    by_value = isinstance(ranking.pieces, Breakdown)  # a value of few rows just takes its best
    if len(ranking.columns) > 1 and unknown.any() and (unknown.all() or not by_value):
        raise ValueError(
            "`one_std_error` needs standard errors, which one split or splits that are scored "
            "together do not give. Use `vfold_cv`, or leave it out."
        )
    # For a whole segment, even a candidate that a race dropped may be close enough to the best.
    considered = ranking.competes if by_value else ~ranking.ruled_out
    return replace(ranking, best=choose(ranking.merits, ranking.competes, errors, considered))


def choose(
    merits: Array, competes: Mask, errors: Array | None = None, considered: Mask | None = None
) -> Positions:
    """In each row, the first column that is as good as the best that competes. -1 is none.

    With standard `errors`, a column need only be within the best one's error of it. The choice is
    among the columns `considered`, which by default are those that compete.
    """
    competes = competes & ~np.isnan(merits)
    rows = np.arange(len(merits))
    leaders = np.lexsort((-merits, ~competes), axis=1)[:, 0]  # each row's best that competes
    top = merits[rows, leaders]
    margins = _TIE * abs(top) if errors is None else errors[rows, leaders]
    lowest = top - np.nan_to_num(margins, posinf=0)
    is_close = (competes if considered is None else considered) & (merits >= lowest[:, None])
    return np.where(competes.any(axis=1), is_close.argmax(axis=1), -1)


def _by_value(pieces: Breakdown, columns: Sequence[ScoreColumn]) -> tuple[Array, Summary]:
    """The pieces' scores, and each cell's estimate from all of its predictions together."""
    values, counts = zip(*map(pieces.estimates, columns), strict=True)
    together = are_scored_together(pieces, columns[0].results)
    scores = np.full((len(pieces), len(columns)), np.nan)
    if not together.all():
        scores = np.column_stack([column.piece_scores(pieces) for column in columns])
    errors = std_errors(pieces, scores)
    errors[together | (pieces.units() < 2)] = np.nan  # a lone row or group shows no spread
    return scores, Summary(np.column_stack(values), errors, np.column_stack(counts))


def _lacks_scores(pieces: Pieces, scores: Array, compared: Mask, was_dropped: Mask) -> Mask:
    """For each cell and column, whether its score is undefined in a piece where another's is not.

    A mean over the other pieces would then not be like for like.
    """
    has_score = ~np.isnan(scores)
    is_scorable = (has_score & compared[pieces.cells.of_row]).any(axis=1, keepdims=True)
    return pieces.any_in_cell(is_scorable & ~has_score & ~was_dropped)
