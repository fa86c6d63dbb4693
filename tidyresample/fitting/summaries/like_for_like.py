"""Putting candidates on the same rows, so that none can gain by skipping the hard ones.

A *column* is one candidate's scores by one metric. A *cell* gets one estimate: it is a segment, or
one value of `within` there. A *piece* is one split's share of a cell. A *line* is one row in one
assessment set, numbered through all the splits.
"""

from collections.abc import Sequence

import numpy as np

from tidyresample.arrays.codes import sum_by
from tidyresample.arrays.rows import Array, Mask
from tidyresample.fitting.metrics.responses import is_unpredicted
from tidyresample.fitting.summaries.estimates import ScoreColumn
from tidyresample.fitting.summaries.pieces import Pieces


class Coverage:
    """Which held-out rows each candidate left unpredicted, in the splits that it ran.

    Rows with no outcome or no weight are never scored, and are not counted here. `asked` and
    `missed` count rows, in (cell, column) tables. They may stay 0 if none was missed.
    """

    def __init__(self, pieces: Pieces, columns: Sequence[ScoreColumn]) -> None:
        self.pieces = pieces
        self.columns = columns
        self.asked, self.missed = np.zeros((2, pieces.n_cells, len(columns)), dtype=np.int64)
        unscored = [_unscored_rows(column) for column in columns]
        self._needs_rescoring = any(map(np.any, unscored)) or _divisors_differ(columns)
        if not self._needs_rescoring:  # the stored scores are already of the same rows
            return
        self._scorable = _scorable_lines(pieces, columns[0])
        # For each column and line, whether a prediction was asked for and not given.
        self._gaps = np.zeros((len(columns), len(self._scorable)), dtype=bool)
        split_of_line = pieces.split_of_piece[pieces.piece_of_line]
        for i, column in enumerate(columns):
            asked = self._scorable & ~column.failed[split_of_line]
            self._gaps[i, column.lines(pieces)[unscored[i]]] = True
            self._gaps[i] &= asked
            self.asked[:, i] = self._count_by_cell(asked)
            self.missed[:, i] = self._count_by_cell(self._gaps[i])

    def predicts_enough(self, eligible: Mask | bool = True) -> Mask:
        """In each cell, the `eligible` columns that predict at least half of the rows.

        If none does, the bar is half of the share that the fullest one predicts.
        """
        shares = np.where(eligible, 1 - self.missed / np.maximum(self.asked, 1), 0)
        fullest = shares.max(axis=1, keepdims=True)
        least = np.where(fullest >= 0.5, 0.5, fullest / 2)
        return np.asarray(eligible & (shares >= least))

    def covers_rows_of(self, others: Mask) -> Mask:
        """In each cell, the columns that predict every row which all of the `others` predict."""
        if not self._needs_rescoring:
            return np.ones_like(others)
        common = self._common_lines(others)
        return np.column_stack([self._count_by_cell(gaps & common) == 0 for gaps in self._gaps])

    def on_common_rows(self, compared: Mask) -> list[ScoreColumn]:
        """The columns, each set to score only the rows that all those `compared` predicted.

        `compared` is a (cell, column) table. Where a column is not compared, it keeps its own rows.
        """
        if not self._needs_rescoring:
            return list(self.columns)
        is_compared = compared.T[:, self.pieces.cell_of_line]
        common = self._common_lines(compared)
        narrowed = []
        for i, column in enumerate(self.columns):
            predicted = self._scorable & ~self._gaps[i]
            kept = np.where(is_compared[i], common, predicted)
            if (kept != predicted).any():
                column.metric.require_no_model("Comparing models that predict different rows")
            if not column.metric.takes_model:
                column = column._replace(kept_lines=kept)
            narrowed.append(column)
        return narrowed

    def _common_lines(self, compared: Mask) -> Mask:
        is_compared = compared.T[:, self.pieces.cell_of_line]
        return np.asarray(self._scorable & ~(self._gaps & is_compared).any(axis=0))

    def _count_by_cell(self, lines: Mask) -> Array:
        return np.bincount(self.pieces.cell_of_line[lines], minlength=self.pieces.n_cells)


def never_failed(pieces: Pieces, columns: Sequence[ScoreColumn]) -> Mask:
    """For each cell and column, whether it ran each split of the segment that another one ran.

    To be dropped from a race is not to fail.
    """
    failed = np.column_stack([column.failed for column in columns])
    dropped = np.column_stack([column.dropped for column in columns])
    another_ran = ~failed.all(axis=1, keepdims=True)
    is_at_fault = failed & ~dropped & another_ran
    failures = sum_by(pieces.segments.of_row, is_at_fault.astype(np.int64))
    return np.asarray(failures[pieces.segment_of_cell] == 0)


def as_if_not_dropped(pieces: Pieces, column: ScoreColumn) -> ScoreColumn:
    """The column, set so that "rsq" takes its variance even from splits that a race spared it."""
    has_apparent = (pieces.splits.own_numbers() < 0).any()  # whose rows would count twice
    if column.metric.builtin != "rsq" or not column.dropped.any() or has_apparent:
        return column
    scorable = _scorable_lines(pieces, column)
    if scorable[column.lines(pieces)[_unscored_rows(column)]].any():
        return column  # it skips rows, and nothing shows which it would have skipped there
    return column._replace(kept_lines=scorable)


def _unscored_rows(column: ScoreColumn) -> Mask:
    """For each row in the candidate's outcomes, whether its scores leave the row out."""
    unscored = np.ones(len(column.outcomes.held.rows), dtype=bool)
    if len(unscored):
        unscored[column.results.predictions(column.name).places] = False
    return unscored


def _divisors_differ(columns: Sequence[ScoreColumn]) -> bool:
    """Whether the metric is "rsq", which divides by a variance over splits that not all ran."""
    if columns[0].metric.builtin != "rsq":
        return False
    return any((column.failed != columns[0].failed).any() for column in columns)


def _scorable_lines(pieces: Pieces, column: ScoreColumn) -> Mask:
    """The lines whose outcome is not missing, and whose weight is not 0."""
    task = column.results.task
    rows = pieces.held.rows
    has_outcome = ~is_unpredicted({"predict": task.truth[rows]})
    return has_outcome if task.weights is None else has_outcome & (task.weights[rows] > 0)
