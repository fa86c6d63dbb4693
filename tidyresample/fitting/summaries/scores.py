"""Scores: split by split, summarised, or for each value of a column.

`Pieces` divides up the held-out rows. A *cell* gets one estimate: it is a segment, or in a
`Breakdown` one value of `within` there. A *piece* is one split's share of a cell, and a *line* is
one row in one assessment set. A `ScoreColumn` is one metric of one candidate. A *race* is a search
that drops the candidates that fall behind, so that they run only the first splits.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import sum_by
from tidyresample.arrays.rows import Array
from tidyresample.core.selection import Selection
from tidyresample.fitting.metrics.reading import read_metrics
from tidyresample.fitting.results import OWN_RESULTS, results_of
from tidyresample.fitting.run import rescored
from tidyresample.fitting.summaries.contest import Ranking, contest
from tidyresample.fitting.summaries.estimates import (
    ScoreColumn,
    Scores,
    assessing,
    labels_of,
    score_columns,
    split_scores,
    summarise,
)
from tidyresample.fitting.summaries.like_for_like import as_if_not_dropped
from tidyresample.fitting.summaries.pieces import Pieces
from tidyresample.fitting.summaries.within import Breakdown, divided, read_within
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.reports.output import Columns, Ours, build_frame, id_columns, tiled
from tidyresample.running.notes import listen
from tidyresample.running.results import as_lists, length, read, read_terms
from tidyresample.running.runner import OnError, Runner
from tidyresample.statistics.base import Statistic
from tidyresample.table.resamples import FrameT, Resamples, Split, of_inside, splits_of

Labels: TypeAlias = dict[str, list[Any]]  # each list has a value for each column of the scores


@explains_keywords
def collect_metrics(
    rs: Resamples[FrameT],
    fn_or_name: Callable[[Split[FrameT]], Any] | str | None = None,
    summarize: bool = True,
    *,
    metrics: Any = None,
    within: Names = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """The mean of each metric over the splits, with a standard error that repeats cannot shrink.

    Each model is scored on the rows that it predicted. The apparent split is never counted. A
    metric that is undefined in most of a segment's splits has no estimate there. A candidate that a
    race dropped gets the winner's estimate, plus their mean difference on the splits that both ran.
    With `within`, a value has too few rows for that, so it is scored on the `n` that it predicted.

    The standard error is for scores on held-out rows. For an estimate from the analysis rows, such
    as a slope, use `bootstraps` and `int_pctl`. On time splits it allows for correlation between
    windows, by equal-weighted cosines (Lazarus, Lewis, Stock and Watson, 2018). Splits of one row
    are scored together, and have none.

    Parameters
    ----------
    fn_or_name : function or result column, optional
        Your own scores: a number, a dict of numbers, or a frame of `metric` and `estimate`.
        A statistic from `tr.stats` is computed on the assessment rows. By default, the scores
        from `fit_resamples`.
    summarize : bool
        If False, give each split's own scores.
    metrics : list or dict, optional
        Score the stored predictions by these instead, as `fit_resamples` reads them.
    within : name or list of names, optional
        Score the held-out predictions separately for each value of a column of the data, or on
        time splits of "horizon" or "origin". A value's predictions from all splits are scored
        together, so there is no standard error, and `n` and `n_failed` count predictions. A metric
        that ranks rows is computed in each split, and averaged. With several targets, "target"
        scores each of them in the usual way.
    n_jobs, progress, on_error
        The number of workers, whether to show progress, and whether a function that fails should
        "raise" or "record" its error.

    Returns
    -------
    frame
        The `by` keys, the `within` columns, `model` and any tuned parameters if several were
        compared, `metric`, `estimate`, `std_error`, `n` (splits with a score) and `n_failed`
        (splits without one, unless a race had dropped the candidate). With `summarize=False`, the
        id columns come first and the frame ends at `estimate`.

    See Also
    --------
    select_best : choose among the models, on the rows that all of them predicted
    collect_predictions : the predictions behind the scores

    Examples
    --------
    >>> folds = tr.vfold_cv(cars, v=4, seed=1)
    >>> tr.collect_metrics(folds, lambda split: {"rows": len(split.assessment())})
      metric  estimate  std_error  n  n_failed
    0   rows       2.0        0.0  4         0
    """
    splits = splits_of(rs)
    runner = Runner(n_jobs, progress, on_error)
    if checks.flag("summarize", summarize) or not len(splits):
        splits = assessing(splits)
    if fn_or_name is None:
        columns = _of_fits(splits, metrics, within, summarize)
    elif within is None and metrics is None:
        labels, scores = _users_scores(splits, runner, fn_or_name)
        lay_out = _summary if summarize else _by_split
        columns = lay_out(Pieces(splits), labels, scores)
    else:
        raise ValueError(
            f"`{'metrics' if within is None else 'within'}` needs the predictions that "
            "`fit_resamples` keeps. Give it your function as a model, which takes (train, new)."
        )
    frame: FrameT = build_frame(splits.source, *columns)
    return frame


def _of_fits(splits: Selection, metrics: Any, within: Names, summarize: bool) -> list[Columns]:
    """The columns of the result, from the scores and predictions that `fit_resamples` kept."""
    fits = results_of(splits, "collect_metrics", OWN_RESULTS)
    if metrics is not None:
        new_metrics = dict.fromkeys(fits.candidates, read_metrics(metrics))
        fits = rescored(replace(fits, has_default_metrics=False), splits, new_metrics, "`metrics`")
    by_target, names = read_within(splits, fits, within)
    columns = [column for part in by_target for column in score_columns(part)]
    labels = labels_of(fits, columns)
    pieces = divided(splits, names, columns)
    if isinstance(pieces, Breakdown):
        lay_out = _by_cell if summarize else _by_piece
        return lay_out(pieces, labels, columns)
    scores = split_scores(pieces, fits, [as_if_not_dropped(pieces, each) for each in columns])
    if summarize:
        return _summary(pieces, labels, scores, columns)
    return _by_split(pieces, labels, scores)


def _users_scores(splits: Selection, runner: Runner, fn_or_name: Any) -> tuple[Labels, Scores]:
    """The scores from a function, a statistic or a result column."""
    design = splits.layout.design
    design.require_assessment()
    # Splits that assess nothing are counted as failed, without asking for a score.
    if design.always_assesses:
        places = np.arange(len(splits))
    else:
        places = np.flatnonzero(splits.sizes("assessment"))
    asked = splits[places]
    if isinstance(fn_or_name, str):
        results = asked.column("fn_or_name", fn_or_name)
    elif isinstance(fn_or_name, Statistic):
        results = runner.values(asked, partial(fn_or_name.of_split, part="assessment"))
    else:
        results = runner.values(asked, of_inside("fn_or_name", fn_or_name))
    _require_scores(results, asked)
    default_name = fn_or_name if isinstance(fn_or_name, str) else "value"
    terms = read_terms(results, default_name)
    names = terms.names or [default_name]
    values = np.full((len(splits), len(names)), np.nan)
    values[places, : len(terms.names)] = terms.values[0]  # the estimates, as (split, name)
    failed = np.ones(values.shape, dtype=bool)
    failed[places[[result is not None for result in results]]] = False
    return {"metric": names}, Scores(values, failed, dropped=np.zeros_like(failed))


def _require_scores(results: list[Any], splits: Selection) -> None:
    """Refuse a function's predictions, which would pass for a great many metrics."""
    place = next((i for i, result in enumerate(results) if result is not None), None)
    if place is None:
        return
    record = as_lists(read(results[place]))  # the first result, as a dict of columns
    if length(record) < 2:
        return
    labels = record.get("metric") or record.get("term") or []
    are_named = all(isinstance(label, str) for label in labels)
    is_by_row = length(record) == splits[place : place + 1].sizes("assessment")[0]
    if "estimate" not in record or (is_by_row and not are_named):
        raise ValueError(
            f"A score must be a number, a dict of numbers, or a frame of `metric` and `estimate`, "
            f"not {length(record):,} rows of {checks.listing(record)}. For predictions, use "
            "`collect_predictions`."
        )


# The four layouts: whole splits or values of `within`, each summarised or not


def _by_split(pieces: Pieces, labels: Labels, scores: Scores) -> list[Columns]:
    """A row for each split and column of the scores."""
    if scores.scored_together is not None and scores.scored_together.any():
        raise ValueError(
            "Some splits are too small to score singly. Use `collect_predictions` instead."
        )
    splits = pieces.splits
    ids = id_columns(splits, pieces.split_of_piece.repeat(scores.values.shape[1]))
    return [*ids, tiled(splits.source, labels, len(splits)), Ours(estimate=scores.values.ravel())]


def _summary(
    pieces: Pieces, labels: Labels, scores: Scores, columns: Sequence[ScoreColumn] = ()
) -> list[Columns]:
    """A row for each segment and column of the scores, with the mean over the splits."""
    estimates, errors, n = summarise(pieces, scores, labels["metric"])
    # A candidate that a race dropped ran only some splits, which may be easy ones. So its own mean
    # gives way to the winner's, plus their mean difference on the splits that both ran.
    for places, ranking in _rankings_if_raced(pieces, columns):
        estimates[:, places] = ranking.beside_best(estimates[:, places])
    entered = sum_by(pieces.cells.of_row, (~scores.dropped).astype(np.int64))
    numbers = {"estimate": estimates, "std_error": errors, "n": n, "n_failed": entered - n}
    return _laid_out_by_cell(pieces, labels, numbers)


def _by_piece(pieces: Breakdown, labels: Labels, columns: Sequence[ScoreColumn]) -> list[Columns]:
    """A row for each split, value of `within` and column of the scores."""
    splits = pieces.splits
    values = pieces.piece_values(len(columns))
    ids = id_columns(splits, pieces.split_of_piece.repeat(len(columns)), without=values)
    scores = np.array([column.piece_scores(pieces) for column in columns]).T
    return [*ids, values, tiled(splits.source, labels, len(pieces)), Ours(estimate=scores.ravel())]


def _by_cell(pieces: Breakdown, labels: Labels, columns: Sequence[ScoreColumn]) -> list[Columns]:
    """A row for each value of `within` and column of the scores. The counts are of predictions."""
    estimates = np.empty((pieces.n_cells, len(columns)))
    n, entered = np.empty((2, *estimates.shape), dtype=np.int64)
    split_of_line = pieces.split_of_piece[pieces.piece_of_line]
    for i, column in enumerate(columns):
        estimates[:, i], n[:, i] = pieces.estimates(column)
        entered[:, i] = np.bincount(pieces.cell_of_line, ~column.dropped[split_of_line])
    numbers = {"estimate": estimates, "n": n, "n_failed": entered - n}
    return _laid_out_by_cell(pieces, labels, numbers)


def _laid_out_by_cell(pieces: Pieces, labels: Labels, numbers: dict[str, Array]) -> list[Columns]:
    """The (cell, column) tables of `numbers` in long form, after the keys and the labels."""
    return [
        pieces.cell_keys(len(labels["metric"])),
        tiled(pieces.splits.source, labels, pieces.n_cells),
        Ours((name, table.ravel()) for name, table in numbers.items()),
    ]


# Candidates that a race dropped


def _rankings_if_raced(
    pieces: Pieces, columns: Sequence[ScoreColumn]
) -> list[tuple[list[int], Ranking]]:
    """If a race dropped any candidate: for each metric, its columns' places and their ranking."""
    if not any(column.dropped.any() for column in columns):
        return []
    rivals: dict[tuple[Any, str], list[int]] = {}
    for place, column in enumerate(columns):
        rivals.setdefault((column.results.task.targets, column.metric.name), []).append(place)
    with listen():  # silences warnings that the summary has already given
        return [
            (places, contest(pieces, [columns[place] for place in places]))
            for places in rivals.values()
        ]
