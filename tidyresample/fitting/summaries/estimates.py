"""From a candidate's predictions to each split's score, and on to each segment's estimate.

A *cell* gets one estimate: it is a segment, or one value of `within` there. A *piece* is one
split's share of a cell. A *line* is one row in one assessment set, numbered through all the splits.
Predictions come in numbered *sets*, each of which gets a score.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import sum_by
from tidyresample.arrays.rows import Array, Mask, Positions, ranges
from tidyresample.core.selection import Selection
from tidyresample.fitting.metrics.batched import variances
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import Classes, Predictions
from tidyresample.fitting.outcomes import Outcomes, Status
from tidyresample.fitting.results import Label, Results
from tidyresample.fitting.summaries.pieces import Pieces
from tidyresample.fitting.summaries.std_errors import moments, std_errors


class ScoreColumn(NamedTuple):
    """One metric of one candidate, which makes a column in a table of scores."""

    results: Results
    candidate: int  # its place among the candidates
    name: Label
    place: int  # that of the metric among the candidate's
    metric: Metric
    kept_lines: Mask | None = None  # if set, only these lines are scored

    @property
    def outcomes(self) -> Outcomes:
        return self.results.outcomes[self.name]

    @property
    def failed(self) -> Mask:
        """For each split, whether it was not fitted or the metric raised an error."""
        return np.asarray(~self.outcomes.done | self.outcomes.raised[:, self.place])

    @property
    def dropped(self) -> Mask:
        """For each split, whether a race had dropped the candidate."""
        return np.asarray(self.outcomes.status == Status.DROPPED)

    def predictions(self) -> Predictions:
        """All that the metric can score, in a set for each split."""
        return self.results.predictions(self.name, self.metric).without(self.failed)

    def lines(self, pieces: Pieces) -> Positions:
        """The line of each row in the candidate's outcomes, which lack the splits not fitted."""
        return ranges(pieces.held.offsets[:-1], self.outcomes.held.sizes)

    def predictions_by_piece(self, pieces: Pieces) -> Predictions:
        """The predictions on the kept lines, in a set for each piece."""
        held = self.predictions()
        lines = self.lines(pieces)[held.places]
        held = held._replace(sets=pieces.piece_of_line[lines])
        return held if self.kept_lines is None else held.take(self.kept_lines[lines])

    def piece_scores(self, pieces: Pieces) -> Array:
        """A score for each piece. "rsq" divides by the variance of the piece's whole cell."""
        cell_of_piece = pieces.cells.of_row

        def spread(outcomes: Predictions) -> Array:
            by_cell = variances(outcomes, cell_of_piece[outcomes.sets], pieces.n_cells)
            return np.asarray(by_cell[cell_of_piece])

        held = self.predictions_by_piece(pieces)
        return self.metric.scores(held, len(pieces), spread, among=self._kept_outcomes(pieces))

    def _kept_outcomes(self, pieces: Pieces) -> Predictions | None:
        """The truth on the kept lines, even in splits that the candidate did not run."""
        # "rsq" takes its variance from these, so that all candidates divide by the same number.
        if self.kept_lines is None:
            return None
        task = self.results.task
        lines = np.flatnonzero(self.kept_lines)
        rows = pieces.held.rows[lines]
        weights = None if task.weights is None else task.weights[rows]
        sets = pieces.piece_of_line[lines]
        return Predictions(task.truth[rows], {}, Classes(), weights, sets, lines)


class Scores(NamedTuple):
    """Tables with a row for each piece, and a column for each metric of each candidate."""

    values: Array  # NaN is a failure, or else a score that is undefined
    failed: Mask
    dropped: Mask  # by a race. These count in `failed` too
    # For each cell, whether its splits are so small that they are scored together. If so, each of
    # those that has predictions has 0 in `values`, and the cell has a row in `joint_values`.
    scored_together: Mask | None = None
    joint_values: Array | None = None


class Summary(NamedTuple):
    """Tables with a row for each cell, and the columns of the scores."""

    values: Array
    std_errors: Array
    n: Array


def assessing(splits: Selection) -> Selection:
    """The splits that hold rows out."""
    splits = splits.without_apparent()
    if not len(splits):
        raise ValueError(
            "There is no split to summarise. To see the apparent split, pass `summarize=False` to "
            "`collect_metrics`."
        )
    return splits


def score_columns(results: Results, metric: str | None = None) -> list[ScoreColumn]:
    """A column for each metric of each candidate, or only for the metric that is named."""
    return [
        ScoreColumn(results, number, label, place, each)
        for number, (label, candidate) in enumerate(results.candidates.items())
        for place, each in enumerate(candidate.metrics)
        if metric in (None, each.name) and _was_scored(results, label, each)
    ]


def _was_scored(results: Results, label: Label, metric: Metric) -> bool:
    """A default metric is left out for a function that turns out to give no probabilities."""
    responses = results.outcomes[label].responses
    if not (results.has_default_metrics and responses):
        return True
    return any(method in responses for method in metric.methods)


def chosen_columns(results: Results, metric: str | None) -> list[ScoreColumn]:
    """The columns of the metric that the user named, or else of the one to rank by."""
    counts = Counter(column.metric.name for column in score_columns(results))
    if not counts:
        raise ValueError("Nothing was scored. Give `fit_resamples` or `tune_grid` some `metrics`.")
    if metric is None:
        return score_columns(results, _default_metric(results, counts))
    if not isinstance(metric, str):
        raise TypeError(
            f"`metric` must name one that was scored, not {checks.shown(metric)}. Pass any other "
            "argument by its name, such as `model=` or `data=`, and join tables with `bind_fits`."
        )
    if metric not in counts:
        raise ValueError(
            f"`metric` must name one that was scored, not {checks.shown(metric)}. "
            f"{checks.suggestion(metric, counts)}"
        )
    return score_columns(results, metric)


def _default_metric(results: Results, counts: Counter[str]) -> str:
    """The metric to rank by, given how many candidates have each."""
    shared = [name for name, count in counts.items() if count == len(results.candidates)]
    if not shared:
        raise ValueError(
            f"The models were scored by different metrics, {checks.listing(counts)}, so they "
            "cannot be ranked together. Fit them with the same `metrics`, or name a `metric` to "
            "rank only those that have it. A function classifies with "
            'tr.workflow(f, mode="classification").'
        )
    return "roc_auc" if results.has_default_metrics and "roc_auc" in shared else shared[0]


def labels_of(results: Results, columns: Sequence[ScoreColumn]) -> dict[str, list[Any]]:
    """The `target`, `model`, parameters and `metric` of each column, where they are needed."""
    labels = target_labels(results, columns)
    if None not in results.candidates:
        labels |= results.describe([column.name for column in columns])
    return labels | {"metric": [column.metric.name for column in columns]}


def target_labels(results: Results, columns: Sequence[ScoreColumn]) -> dict[str, list[Any]]:
    """The `target` of each column if the targets are scored apart, and otherwise nothing."""
    if all(column.results.task is results.task for column in columns):
        return {}
    return {"target": [str(column.results.task.targets[0]) for column in columns]}


def are_scored_together(pieces: Pieces, results: Results) -> Mask:
    """For each cell, whether its segment's splits are too small to score singly."""
    return np.asarray(results.scored_together[pieces.segment_places])


def cell_scores(pieces: Pieces, metric: Metric, held: Predictions) -> Array:
    """A score for each cell, of all its predictions together. `held` has a set for each piece."""
    return metric.scores(held._replace(sets=pieces.cells.of_row[held.sets]), pieces.n_cells)


def split_scores(pieces: Pieces, results: Results, columns: Sequence[ScoreColumn]) -> Scores:
    """The scores of whole splits: as they were stored, or afresh where some lines are left out.

    A cell whose splits are too small to score singly gets one joint score of all its predictions.
    """
    together = are_scored_together(pieces, results)
    values = np.empty((len(pieces), len(columns)))
    failed, dropped = np.empty((2, *values.shape), dtype=bool)
    joint_values = np.full((pieces.n_cells, len(columns)), np.nan)
    for i, column in enumerate(columns):
        values[:, i] = column.outcomes.scores[:, column.place]
        failed[:, i] = column.failed
        dropped[:, i] = column.dropped
        if column.kept_lines is not None:
            n_kept = np.bincount(pieces.piece_of_line, column.kept_lines, len(pieces))
            failed[:, i] |= n_kept == 0
            singly = column.kept_lines & ~together[pieces.cell_of_line]
            values[:, i] = column._replace(kept_lines=singly).piece_scores(pieces)
        if together.any():
            is_whole = column.kept_lines is None
            held = column.predictions() if is_whole else column.predictions_by_piece(pieces)
            held = held.without(~together[pieces.cells.of_row])
            values[held.sets, i] = 0  # a placeholder, so that these splits count as scored
            joint_values[:, i] = cell_scores(pieces, column.metric, held)
    return Scores(values, failed, dropped, together, joint_values)


def summarise(pieces: Pieces, scores: Scores, metric_names: Sequence[str]) -> Summary:
    """Each segment's mean score over its splits, with the standard error and the count."""
    n, values, _ = moments(pieces.cells, scores.values)
    together = scores.scored_together
    if together is not None and together.all():
        errors = np.full(values.shape, np.nan)
    else:
        errors = std_errors(pieces, scores.values)
    if together is not None and scores.joint_values is not None:
        values[together] = scores.joint_values[together]
        errors[together] = np.nan
        n[together[:, None] & np.isnan(values)] = 0
    n_fitted = sum_by(pieces.cells.of_row, (~scores.failed).astype(np.int64))
    undefined = n_fitted - n
    withheld = undefined > n  # the few splits that have a score are not a fair sample of them all
    if withheld.any():
        values[withheld] = errors[withheld] = np.nan
        _warn_of_undefined(pieces, metric_names, withheld, undefined)
    return Summary(values, errors, n)


def _warn_of_undefined(
    pieces: Pieces, metric_names: Sequence[str], withheld: Mask, undefined: Array
) -> None:
    cell, column = np.argwhere(withheld)[0]
    label = pieces.splits.layout.segments.labels[pieces.segment_places[cell]]
    segment = f" of {label}*" if label else ""
    others = f" The same is true of {withheld.sum() - 1:,} more." if withheld.sum() > 1 else ""
    checks.warn(
        f"{metric_names[column]!r} is undefined in {undefined[cell, column]:,} of "
        f"{pieces.cells.sizes[cell]:,} splits{segment}, so it has no estimate.{others} Give each "
        "assessment set more to score, with fewer folds (`v`) or with `strata`, or score the rows "
        "of `collect_predictions` together."
    )
