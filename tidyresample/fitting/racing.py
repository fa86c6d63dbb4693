"""Racing (Maron and Moore, 1994; Kuhn, 2014): stop fitting the candidates that fall behind.

Each segment (the rows that share their `by` keys) has a race of its own. A *column* is one
candidate's scores, and *merits* are scores turned so that higher is better.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from tidyresample.arrays.codes import Codes, factorize
from tidyresample.arrays.rows import Array, Mask, Positions, inverse, places_within
from tidyresample.core.selection import Selection
from tidyresample.fitting.checkpoints import Checkpoint
from tidyresample.fitting.outcomes import Outcomes, Status
from tidyresample.fitting.results import FIT, Results
from tidyresample.fitting.run import run, score_together
from tidyresample.fitting.summaries.contest import contest
from tidyresample.fitting.summaries.estimates import (
    are_scored_together,
    chosen_columns,
    split_scores,
)
from tidyresample.fitting.summaries.like_for_like import Coverage, never_failed
from tidyresample.fitting.summaries.pieces import Pieces
from tidyresample.fitting.summaries.std_errors import moments
from tidyresample.running.notes import Note, listen
from tidyresample.running.runner import Runner

_FIRST_SPLITS = 3
_LEVEL = 0.05


def race(
    results: Results, splits: Selection, runner: Runner, checkpoint: Checkpoint | None
) -> tuple[Results, list[Note]]:
    """The results and notes that `run` would give, less the fits of candidates that fall behind."""
    _require_race(results, splits)
    state = _Race(results, splits, replace(runner, progress=False), checkpoint)
    rounds = _rounds(state.segments)
    parts = [
        state.run_round(places)
        for places in runner.with_progress(iter(rounds), len(rounds), FIT, "round")
    ]
    order = inverse(np.concatenate(rounds))  # from the order of the rounds to that of the splits
    outcomes = {
        label: Outcomes.chained([part.outcomes[label] for part in parts]).take(order)
        for label in results.candidates
    }
    results = replace(results, splits=replace(splits, results={}), outcomes=outcomes)
    score_together(results)
    # Later splits can put an early defeat in doubt. Those candidates then run the rest after all.
    while not state.running.all():
        wronged = state.dropped_wrongly(results)
        if not wronged.any():
            break
        results = state.reinstate(results, wronged)
    return results, state.notes


def _rounds(segments: Codes) -> list[Positions]:
    """The places of each round's splits: each segment's first three, and then one at a time."""
    turn = np.empty(len(segments.of_row), dtype=np.intp)
    turn[segments.order()] = places_within(segments.sizes)
    return factorize(np.maximum(turn, _FIRST_SPLITS - 1)).members()


class _Race:
    """A race in progress. Its masks have a row for each segment and a column for each candidate."""

    def __init__(
        self, results: Results, splits: Selection, runner: Runner, checkpoint: Checkpoint | None
    ) -> None:
        self.planned, self.splits = results, splits
        self.runner, self.checkpoint = runner, checkpoint
        self.segments = factorize(splits.segment_places())
        self.is_regular = splits.own_numbers() >= 0  # the apparent split decides nothing
        self.metric: str | None = None  # the first round settles it
        self.notes: list[Note] = []
        shape = (len(self.segments.sizes), len(results.candidates))
        self.merits = np.full((len(splits), shape[1]), np.nan)  # a row for each split
        self.running = np.ones(shape, dtype=bool)
        # One that fails, or predicts too few rows, can be neither followed nor fairly dropped.
        self.set_aside = np.zeros(shape, dtype=bool)
        self.beat_others = np.zeros(shape, dtype=bool)  # it led when another was dropped

    def run_round(self, places: Positions) -> Results:
        """Fit the running candidates on these splits, and drop those that are now behind."""
        part = self._fit(places, self.running[self.segments.of_row[places]])
        self._record(part, places)
        contends = self.running & ~self.set_aside
        leaders, is_behind = _standings(self.merits, self.segments, contends)
        self.running &= ~is_behind
        self.beat_others[np.arange(len(leaders)), leaders] |= is_behind.any(axis=1)
        return part

    def dropped_wrongly(self, results: Results) -> Mask:
        """The dropped candidates whose defeat the later splits have put in doubt.

        That is all of a segment's if a leader went on to fail or to be ruled out, and otherwise any
        that is not behind the winner on the splits that both ran.
        """
        regular = np.flatnonzero(self.is_regular)
        splits = self.splits[regular]
        outcomes = {label: outcome.take(regular) for label, outcome in results.outcomes.items()}
        columns = chosen_columns(replace(results, splits=splits, outcomes=outcomes), self.metric)
        with listen():  # a summary gives these warnings, if the user asks for one
            ranking = contest(Pieces(splits), columns)
        candidates = np.array([column.candidate for column in columns])
        # The part of the race's masks that the ranking covers.
        ranked = np.ix_(np.unique(self.segments.of_row[regular]), candidates)
        failures = np.column_stack([column.outcomes.status == Status.FAILED for column in columns])
        stumbled = ranking.ruled_out | ranking.pieces.any_in_cell(failures)
        lost_leader = (self.beat_others[ranked] & stumbled).any(axis=1)
        is_behind = ranking.metric.merits(ranking.gaps_to_best()) < 0
        in_doubt = np.zeros_like(self.running)
        in_doubt[ranked] = lost_leader[:, None] | ~is_behind
        return in_doubt & ~self.running

    def reinstate(self, results: Results, wronged: Mask) -> Results:
        """The results, with these candidates fitted on the splits that they had been spared."""
        outcomes = dict(results.outcomes)
        dropped = np.column_stack([each.status == Status.DROPPED for each in outcomes.values()])
        segment_of_split = self.segments.of_row
        entered = dropped & wronged[segment_of_split]  # both as (split, candidate)
        self.running |= wronged
        places = np.flatnonzero(entered.any(axis=1))
        if not len(places):
            return results
        part = self._fit(places, entered[places])
        for label, is_new in zip(outcomes, entered[places].T, strict=True):
            if is_new.any():
                new = part.outcomes[label].take(np.flatnonzero(is_new))
                outcomes[label] = outcomes[label].updated(places[is_new], new)
        results = replace(results, outcomes=outcomes)
        score_together(results)
        return results

    def _fit(self, places: Positions, entered: Mask) -> Results:
        """Fit the candidates that the (split, candidate) table enters in these splits."""
        labels = [list(compress(self.planned.candidates, row)) for row in entered.tolist()]
        part, notes = run(self.planned, self.splits[places], self.runner, self.checkpoint, labels)
        self.notes += notes
        return part

    def _record(self, part: Results, places: Positions) -> None:
        """Note a round's scores, on the rows that its candidates all predicted.

        A candidate that failed, or predicted too few rows, is set aside from the comparisons.
        """
        pieces = Pieces(self.splits[places])
        columns = chosen_columns(part, self.metric)
        self.metric = columns[0].metric.name
        candidates = np.array([column.candidate for column in columns])
        # The part of the race's masks that this round covers.
        in_round = np.ix_(np.unique(self.segments.of_row[places]), candidates)
        coverage = Coverage(pieces, columns)
        contends = self.running[in_round] & ~self.set_aside[in_round]
        contends &= never_failed(pieces, columns)
        compared = coverage.predicts_enough(contends)
        self.set_aside[in_round] = ~compared
        scores = split_scores(pieces, part, coverage.on_common_rows(compared)).values
        scores[~self.is_regular[places]] = np.nan
        self.merits[np.ix_(places, candidates)] = columns[0].metric.merits(scores)


def _standings(merits: Array, segments: Codes, contends: Mask) -> tuple[Positions, Mask]:
    """Each segment's leader, and the contenders that a one-sided paired t test puts behind it."""
    from scipy import special  # type: ignore[import-untyped]

    n, means, _ = moments(segments, merits)
    # The leader has the most scores, and then the best mean. One that lacks a score cannot win.
    leaders = np.lexsort((np.nan_to_num(means, nan=-np.inf), n, contends), axis=1)[:, -1]
    of_leaders = merits[np.arange(len(merits)), leaders[segments.of_row]]
    with np.errstate(invalid="ignore", divide="ignore"):
        n, leads, variances = moments(segments, of_leaders[:, None] - merits)
        p_values = special.stdtr(n - 1, -leads / np.sqrt(variances / n))
    return leaders, contends & (p_values < _LEVEL) & (n >= _FIRST_SPLITS)


def _require_race(results: Results, splits: Selection) -> None:
    if are_scored_together(Pieces(splits), results).any():
        raise ValueError(
            "`race` needs a score for each split, and these assess so few rows that they are "
            "scored together. Use fewer folds, or leave `race` out."
        )
    metrics = next(iter(results.candidates.values())).metrics
    if metrics:
        metrics[0].require_direction()
