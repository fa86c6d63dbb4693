"""Choosing each segment's best candidate."""

from typing import NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.fitting.estimates import (
    Estimates,
    ScoreColumn,
    assessing,
    chosen_columns,
    coverage,
    fitted_scores,
    summarise,
)
from tidyresample.fitting.study import Fits, fits_of
from tidyresample.interface.resamples import Resamples, splits_of
from tidyresample.plans.arrays import Mask, Positions
from tidyresample.plans.codes import sum_by
from tidyresample.reports.output import Ours, build_frame, key_columns, repeated
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT


class Ranking(NamedTuple):
    columns: list[ScoreColumn]
    estimates: Estimates
    best: Positions  # each segment's column, or -1 if none can win
    passed_over: Mask  # the segments in which one that skipped rows has a better score


def select_best(fits: Resamples[FrameT], metric: str | None = None) -> FrameT:
    """Each segment's best candidate, with its parameters and its score.

    The frame has the `by` keys, `model`, any parameters, `metric`, `estimate`, `std_error` and `n`.
    The first of any that tie wins. A candidate that has no score for some split or row that
    another has scored cannot win, since it may have skipped the hard ones. If that leaves none,
    the segment's `model` is missing.

    The winner's score is a little too good, because it was chosen for being good. Judge the final
    model on a test set, with `refit`.

    Parameters
    ----------
    fits : table from `tune_grid` or `fit_resamples`
    metric : str, optional
        By default the first. It must know which way is better: see `metric`.

    Examples
    --------
    >>> models = {"flat": "mpg ~ 1", "line": "mpg ~ weight"}
    >>> fits = tr.fit_resamples(tr.vfold_cv(cars, v=4, seed=1), models)
    >>> tr.select_best(fits).round(2)
      model metric  estimate  std_error  n
    0  line   rmse      1.76       0.23  4
    """
    splits = assessing(splits_of(fits, "fits"))
    found = fits_of(splits, "select_best")
    ranking = rank(splits, found, metric)
    columns, estimates, best, _ = ranking
    warn_of_skipping(splits, ranking)
    source, segments, none = splits.source, np.arange(len(best)), best < 0
    if none.any():
        checks.warn(no_winner(splits, ranking))
    described = found.study.describe([column.candidate for column in columns])
    ours = Ours(
        (name, repeated(source, values + [None] * bool(none.any()), best))
        for name, values in described.items()
    )
    ours["metric"] = repeated(source, [columns[0].metric.name], 0 * best)
    ours["estimate"] = np.where(none, np.nan, estimates.values[segments, best])
    ours["std_error"] = np.where(none, np.nan, estimates.std_errors[segments, best])
    ours["n"] = estimates.n[segments, best] * ~none
    frame: FrameT = build_frame(source, key_columns(splits, estimates.places), ours)
    return frame


def rank(
    splits: Selection, fits: Fits, metric: str | None, needs_direction: bool = True
) -> Ranking:
    columns = chosen_columns(fits.study, metric)
    better = columns[0].metric.better
    if better is None and needs_direction and len(columns) > 1:
        raise ValueError(
            f"{columns[0].metric.name!r} does not say which way is better, so it cannot choose a "
            'model. Name another in `metric`, or declare it with tr.metric(fn, better="lower").'
        )
    scores = fitted_scores(splits, fits, columns)
    estimates, (counts, checksums) = summarise(splits, scores), coverage(fits, columns, scores)
    fullest = counts == counts.max(axis=1, keepdims=True)
    # Those that scored the most rows must also have scored the same ones.
    theirs = checksums[np.arange(len(counts)), counts.argmax(axis=1), None]
    whole = fullest & ~(fullest & (checksums != theirs)).any(axis=1, keepdims=True)
    scored = ~np.isnan(estimates.values)
    competes = scored & (sum_by(estimates.segments.of_row, (~whole).astype(np.int64)) == 0)
    merits = estimates.values * (-1 if better == "lower" else 1)
    order = np.lexsort((-merits, ~competes), axis=1)
    best = np.where(competes.any(axis=1), order[:, 0], -1)
    winning = merits[np.arange(len(best)), best, None]
    return Ranking(columns, estimates, best, (merits > winning).any(axis=1) & (best >= 0))


def warn_of_skipping(splits: Selection, ranking: Ranking) -> None:
    if ranking.passed_over.any():
        where = _where(splits, ranking, ranking.passed_over)
        checks.warn(
            f"A candidate with a better score was passed over{where}, because it lacks a score for "
            "some splits or rows. See `notes()`, and `n_failed` in `collect_metrics`."
        )


def no_winner(splits: Selection, ranking: Ranking) -> str:
    return (
        f"No candidate can be chosen{_where(splits, ranking, ranking.best < 0)}: none has a score "
        "for every split and row that the others have. See `notes()`, and `n_failed` in "
        "`collect_metrics`."
    )


def _where(splits: Selection, ranking: Ranking, segments: Mask) -> str:
    labels = splits.layout.segments.labels
    names = [labels[place][:-1] for place in ranking.estimates.places[segments]]
    return f" in {checks.listing(names)}" if splits.layout.keys.by else ""
