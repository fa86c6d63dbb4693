"""Racing (Maron and Moore, 1994; Kuhn, 2014): stop fitting the candidates that fall behind."""

from dataclasses import replace
from itertools import compress

import numpy as np

from tidyresample.arrays.codes import Codes, factorize
from tidyresample.arrays.rows import Array, Mask, inverse, places_within
from tidyresample.core.selection import Selection
from tidyresample.fitting.checkpoints import Checkpoint
from tidyresample.fitting.outcomes import Outcomes
from tidyresample.fitting.results import FIT, Results
from tidyresample.fitting.run import run, score_together
from tidyresample.fitting.summaries.estimates import chosen_columns, mean_and_variance
from tidyresample.running.notes import Note
from tidyresample.running.runner import Runner

_FIRST_SPLITS = 3
_LEVEL = 0.05


def race(
    results: Results, splits: Selection, runner: Runner, checkpoint: Checkpoint | None
) -> tuple[Results, list[Note]]:
    """As `run`, in rounds of one more split from each segment."""
    labels, segments = list(results.candidates), factorize(splits.segment_places())
    _require_race(results, splits)
    turn = np.empty(len(splits), dtype=np.intp)
    turn[segments.order()] = places_within(segments.sizes)
    rounds = factorize(np.maximum(turn, _FIRST_SPLITS - 1)).members()
    merits = np.full((len(splits), len(labels)), np.nan)
    running = np.ones((len(segments.sizes), len(labels)), dtype=bool)
    parts, notes, silent, name = [], [], replace(runner, progress=False), None
    for places in runner.with_progress(iter(rounds), len(rounds), FIT, "round"):
        entered = [list(compress(labels, own)) for own in running[segments.of_row[places]].tolist()]
        part, noted = run(results, splits[places], silent, checkpoint, entered)
        columns = chosen_columns(part, name)
        name = columns[0].metric.name
        for column in columns:
            merits[places, column.candidate] = column.metric.merits(
                column.outcomes.scores[:, column.place]
            )
        merits[splits.own_numbers() < 0] = np.nan  # the apparent split
        running &= ~_are_behind(merits, segments, running)
        parts.append(part.outcomes)
        notes += noted
    order = inverse(np.concatenate(rounds))
    outcomes = {
        label: Outcomes.chained([part[label] for part in parts]).take(order) for label in labels
    }
    results = replace(results, splits=replace(splits, results={}), outcomes=outcomes)
    score_together(results, splits)
    return results, notes


def _are_behind(merits: Array, segments: Codes, running: Mask) -> Mask:
    """Those that a one-sided paired t test puts behind their segment's leader."""
    from scipy import special  # type: ignore[import-untyped]

    n, means, _ = mean_and_variance(segments, merits)
    # One that failed in some split may have skipped a hard one, and could not win.
    leaders = np.lexsort((np.nan_to_num(means, nan=-np.inf), n, running), axis=1)[:, -1]
    with np.errstate(invalid="ignore", divide="ignore"):
        leads = merits[np.arange(len(merits)), leaders[segments.of_row], None] - merits
        n, means, variances = mean_and_variance(segments, leads)
        chances = special.stdtr(n - 1, -means / np.sqrt(variances / n))
    return np.asarray((chances < _LEVEL) & (n >= _FIRST_SPLITS))


def _require_race(results: Results, splits: Selection) -> None:
    if results.pooled[splits.segment_places()].any():
        raise ValueError(
            "`race` needs a score for each split, and these assess so few rows that their "
            "predictions are pooled. Use fewer folds, or leave `race` out."
        )
    for metric in next(iter(results.candidates.values())).metrics[:1]:
        metric.require_direction()
