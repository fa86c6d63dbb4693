"""Scoring held-out predictions in sets: those of each split, of each segment, or of any value."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from tidyresample.fitting.catalogue import errors_of, variances
from tidyresample.fitting.fitted import Fitted
from tidyresample.fitting.metric import HeldOut, Metric
from tidyresample.fitting.problem import Problem
from tidyresample.fitting.study import Candidate
from tidyresample.plans.arrays import Array, Mask, Positions
from tidyresample.plans.codes import Codes
from tidyresample.plans.offsets import segment_of


class Lines(NamedTuple):
    """Predictions that count towards a score, with each one's row and its split's place."""

    kept: Positions  # among the lines of the `Fitted`
    rows: Positions
    places: Positions
    held: HeldOut

    @classmethod
    def of(cls, problem: Problem, candidate: Candidate, fitted: Fitted) -> "Lines":
        rows = fitted.held.rows
        held = problem.held_out(rows, fitted.responses, candidate.classes)
        lines = cls(np.arange(len(rows)), rows, segment_of(fitted.held.sizes), held)
        if candidate.is_formula and len(rows):
            lines = lines.where(~np.isnan(held.truth + held.responses["predict"]))
        return lines if lines.held.weights is None else lines.where(lines.held.weights > 0)

    def where(self, kept: Mask) -> "Lines":
        if kept.all():
            return self
        return Lines(self.kept[kept], self.rows[kept], self.places[kept], self.held.take(kept))

    def without(self, splits: Mask) -> "Lines":
        return self.where(~splits[self.places]) if splits.any() else self


def score_sets(
    metric: Metric,
    held: HeldOut,
    sets: Positions,
    count: int,
    spread: Callable[[], Array] | None = None,
    step: Callable[[int], AbstractContextManager[Any]] = nullcontext,
) -> Array:
    """A score for each of `count` sets, given each line's set. An empty set's is NaN.

    `spread` gives the variances that "rsq" divides by, if they are not the sets' own. `step`
    surrounds each call of a function.
    """
    scores = np.full(count, np.nan)
    if not len(sets):
        return scores
    if metric.of_errors is not None:
        errors, weights = errors_of(held.truth, held.responses["predict"]), held.weights
        totals = np.bincount(sets, weights, count)

        def mean(losses: Array) -> Array:
            sums = np.bincount(sets, losses if weights is None else losses * weights, count)
            return np.asarray(np.divide(sums, totals, out=scores, where=totals > 0))

        own = spread or (lambda: variances(held.truth, weights, sets, count))
        return metric.of_errors(errors, mean, own)
    for place, lines in enumerate(Codes(sets, np.bincount(sets)).members()):
        if len(lines):
            with step(place):
                scores[place] = metric.score(held.take(lines).complete())
    return scores
