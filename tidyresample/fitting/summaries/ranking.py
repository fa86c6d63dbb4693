"""Choosing the best candidate, and putting the choice into words.

A *cell* gets one winner: it is a segment, or one value of `within` there. A *column* is one
candidate's scores. A ranking's `best` has each cell's winning column, or -1 if none can win.
"""

from collections import Counter
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Positions
from tidyresample.core.selection import Selection
from tidyresample.fitting.results import Results, results_of
from tidyresample.fitting.summaries.contest import Ranking, by_one_std_error, contest
from tidyresample.fitting.summaries.corrected import corrected_scores
from tidyresample.fitting.summaries.estimates import assessing, chosen_columns, target_labels
from tidyresample.fitting.summaries.within import divided, read_within
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.reports.output import Ours, build_frame, repeated, tiled
from tidyresample.running.notes import recording
from tidyresample.table.resamples import FrameT, Resamples, splits_of

_MOST_NAMED = 3
_SEE_NOTES = "See `notes()`, and `n_failed` in `collect_metrics`."


@explains_keywords
def select_best(
    fits: Resamples[FrameT],
    metric: str | None = None,
    *,
    within: Names = None,
    one_std_error: bool = False,
) -> FrameT:
    """Each segment's best candidate, with its parameters and its score.

    Candidates are scored on the rows that all of them predicted, so none gains by skipping the hard
    ones. One that fails on a split, or predicts under half of the rows, cannot win. The first of
    any that tie wins. You are warned if the winner leaves rows unpredicted.

    Parameters
    ----------
    fits : table from `tune_grid` or `fit_resamples`
    metric : str, optional
        By default the first that every candidate has, or "roc_auc" if the metrics were left to
        their default. It must know which way is better: see `metric`.
    within : name or list of names, optional
        Choose for each value of these columns, such as a pooled or a local model for each store.
        A value's predictions from all splits are scored together, as in `collect_metrics`.
        `refit(fits, model=...)` deploys the choices. "horizon", "origin" and "target" work too.
    one_std_error : bool
        Take the first-listed candidate that is within the best one's standard error of it (Breiman
        and others, 1984). List the simplest first.

    Returns
    -------
    frame
        A row for each segment and value, with the `by` keys, the `within` columns, `model`, any
        parameters, `metric`, `estimate`, `std_error`, `n` (splits, or with `within` predictions)
        and `corrected`. `model` is missing where no candidate can win.

        `estimate` is too good, because the winner was chosen for being good. `corrected` is the
        score of the choosing itself: each split scores the candidate that the other folds of its
        repeat would choose, or on time splits the earlier windows. A split with no others to choose
        for it is not scored. `corrected` is missing where assessment sets overlap, splits are
        scored together or a race dropped a candidate.

    See Also
    --------
    refit : fit the winners on all the rows
    compare_models : test whether the winner is really better

    Examples
    --------
    >>> models = {"flat": "mpg ~ 1", "line": "mpg ~ weight"}
    >>> fits = tr.fit_resamples(tr.vfold_cv(cars, v=4, seed=1), models)
    >>> tr.select_best(fits).round(2)
      model metric  estimate  std_error  n  corrected
    0  line   rmse      1.76       0.23  4       1.76
    >>> tr.select_best(fits, within="gearbox")[["gearbox", "model", "n"]]
      gearbox model  n
    0    auto  line  4
    1  manual  line  4
    """
    splits = assessing(splits_of(fits, "fits"))
    results = results_of(splits, "select_best")
    checks.flag("one_std_error", one_std_error)
    by_target, names = read_within(splits, results, within)
    frames = []
    for part in by_target:
        ranking = rank(splits, part, metric, one_std_error=one_std_error, within=names)
        warn_of_skipping(splits, ranking)
        if (ranking.best < 0).any():
            checks.warn(no_winner(splits, ranking))
        if names and ranking.dropped.any():
            checks.warn(
                "A race dropped some candidates for their scores on all rows, so they cannot win "
                "for any value of `within`. To give them the chance, tune without `race`."
            )
        frames.append(_frame_of_winners(results, ranking, one_std_error))
    frame: FrameT = splits.source.stacked(frames)
    return frame


def _frame_of_winners(results: Results, ranking: Ranking, one_std_error: bool) -> Any:
    """The result of `select_best` for one ranking, with a row for each cell."""
    source = ranking.pieces.splits.source
    columns = ranking.columns
    best = ranking.best
    ours = tiled(source, target_labels(results, columns[:1]), len(best))
    for name, values in results.describe([column.name for column in columns]).items():
        if (best < 0).any():  # the place -1 then takes this last value
            values = [*values, None] if isinstance(values, list) else np.append(values, [None])
        ours[name] = repeated(source, values, best)
    metric = tiled(source, {"metric": [ranking.metric.name]}, len(best))
    estimates = ranking.of_best(ranking.estimates.values)
    numbers = Ours(
        estimate=estimates,
        std_error=ranking.of_best(ranking.estimates.std_errors),
        n=np.nan_to_num(ranking.of_best(ranking.estimates.n)).astype(np.int64),
        corrected=estimates if len(columns) == 1 else corrected_scores(ranking, one_std_error),
    )
    return build_frame(source, ranking.pieces.cell_keys(), ours, metric, numbers)


def rank(
    splits: Selection,
    fits: Results,
    metric: str | None,
    needs_direction: bool = True,
    one_std_error: bool = False,
    within: list[Any] | None = None,
) -> Ranking:
    """The candidates' ranking in each segment, or in each value of the `within` columns there."""
    columns = chosen_columns(fits, metric)
    if needs_direction and len(columns) > 1:
        columns[0].metric.require_direction()
    ranking = contest(divided(splits, within or [], columns), columns)
    return by_one_std_error(ranking) if one_std_error else ranking


def verdict(splits: Selection) -> list[str]:
    """What won and how well it scored, for a table's heading. Empty if that cannot be said."""
    with recording([], 0, ""):  # swallows warnings and errors, as printing must give neither
        splits = assessing(splits)
        ranking = rank(splits, results_of(splits, "print"), None)
        title = "best" if len(ranking.columns) > 1 else "model"
        return [f"{title}: {described(ranking, ranking.best)}"]
    return []


def described(ranking: Ranking, chosen: Positions) -> str:
    """The choices and their score in words. `chosen` has each segment's column, or -1."""
    segments = np.flatnonzero(chosen >= 0)
    if not len(segments):
        return "none has a score"
    names = _model_names(ranking)
    wins = Counter(names[place] for place in chosen[segments].tolist()).most_common()
    median = np.median(ranking.estimates.values[segments, chosen[segments]])
    number = f"{median:,.0f}" if abs(median) >= 1000 else f"{median:.4g}"
    score = f"held-out {ranking.metric.name} {number}"
    if len(chosen) == 1:
        return f"{wins[0][0]}; {score}"
    listed = [f"{name} in {checks.counted(count, 'segment')}" for name, count in wins[:_MOST_NAMED]]
    if len(wins) > _MOST_NAMED:
        listed.append(f"others in {sum(count for _, count in wins[_MOST_NAMED:]):,}")
    return f"{'; '.join(listed)}; median {score}"


def warn_of_skipping(splits: Selection, ranking: Ranking) -> None:
    """Give one warning if a winner leaves rows unpredicted, or a better score was ruled out."""
    sentences = [*_unpredicted_by_winners(ranking), *_passed_over(ranking)]
    if sentences:
        checks.warn(" ".join([*sentences, _SEE_NOTES]))


def no_winner(splits: Selection, ranking: Ranking) -> str:
    """A message about the cells in which no candidate can win."""
    return (
        f"No candidate can be chosen{ranking.pieces.where(ranking.best < 0)}: each fails on a "
        f"split, or the metric is undefined on the rows that all of them predict. {_SEE_NOTES}"
    )


def _unpredicted_by_winners(ranking: Ranking) -> list[str]:
    """A sentence for the warning, if any winner left held-out rows unpredicted."""
    missed = ranking.of_best(ranking.coverage.missed)
    cells = missed > 0
    if not cells.any():
        return []
    names = _model_names(ranking)
    winners = list(dict.fromkeys(names[place] for place in ranking.best[cells].tolist()))
    subject = "winner, {}, leaves" if len(winners) == 1 else "winners, {}, leave"
    percent = 100 * missed[cells].sum() / ranking.of_best(ranking.coverage.asked)[cells].sum()
    return [
        f"The {subject.format(checks.listing(winners))} {percent:.2g}% of the held-out rows "
        f"unpredicted{ranking.pieces.where(cells)}. The ranking is by the rows that all predict."
    ]


def _passed_over(ranking: Ranking) -> list[str]:
    """A sentence for the warning, if a candidate that was ruled out outscored all that compete."""
    top = np.where(ranking.competes, ranking.merits, -np.inf).max(axis=1, keepdims=True)
    is_better = ranking.ruled_out & ~ranking.dropped & (ranking.merits > top)
    cells = is_better.any(axis=1) & (ranking.best >= 0)
    if not cells.any():
        return []
    return [
        f"A candidate with a better score was passed over{ranking.pieces.where(cells)}, because it "
        "has no score for some split or predicts under half of the rows."
    ]


def _model_names(ranking: Ranking) -> list[Any]:
    columns = ranking.columns
    return list(columns[0].results.describe([column.name for column in columns])["model"])
