"""The one place where a candidate's predictions on some splits become its scores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tidyresample.arrays.rows import Array, Mask
from tidyresample.core.selection import Selection
from tidyresample.fitting.log import Label, Log
from tidyresample.fitting.metrics.batched import variances
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import Predictions, Responses, is_unpredicted
from tidyresample.fitting.outcomes import Outcomes
from tidyresample.fitting.task import Task


def is_batched(metric: Metric) -> bool:
    """Whether it scores all splits at once, after the last fit. Others are called after each."""
    return metric.of_sets is not None


def is_called(metric: Metric) -> bool:
    return not is_batched(metric)


@dataclass(eq=False)
class Scoring:
    """One candidate on some splits. It writes into the `scores` and `raised` of its outcomes."""

    task: Task
    splits: Selection
    scored_together: Mask  # the segments whose splits have no scores of their own
    label: Label
    metrics: Sequence[Metric]
    outcomes: Outcomes
    predictions: Callable[[Metric | None], Predictions]
    log: Log
    # For a scorer of (model, X, y), which is run beside the fit: the one split's model and X.
    model_and_features: Callable[[], tuple[Any, Any]] | None = None

    def fill(self, is_wanted: Callable[[Metric], bool]) -> None:
        """Fill in the scores of the metrics that are wanted."""
        columns = [i for i, metric in enumerate(self.metrics) if is_wanted(metric)]
        if not (columns and self.outcomes.done.any()):
            return
        has_no_score = ~self.outcomes.done
        if self.scored_together.any():
            has_no_score |= self.scored_together[self.splits.segment_places()]
        unscaled = self.predictions(None)
        for column in columns:
            metric = self.metrics[column]
            held = self.predictions(metric) if metric.naive else unscaled
            held = held.without(has_no_score | self.outcomes.raised[:, column])
            self.outcomes.scores[:, column] = self._scores(metric, held, column)

    @contextmanager
    def step(self, column: int, place: int) -> Iterator[None]:
        """Surround one metric's work on one split, and mark the score if that raises."""
        self.outcomes.raised[place, column] = True
        with self.log.step(self.splits.split(place), self.label, self.metrics[column].name):
            yield
            self.outcomes.raised[place, column] = False

    def _scores(self, metric: Metric, held: Predictions, column: int) -> Array | float:
        """One metric's score in each split, from the predictions or else from the model."""
        step = partial(self.step, column)
        if not metric.takes_model:
            among = self._with_unfitted_splits(held) if metric.builtin == "rsq" else None
            return metric.scores(held, len(self.splits), self._variances, step, among)
        if len(held.sets):
            assert self.model_and_features is not None
            # It is given all the assessed rows, so it needs the truth of those with no weight too.
            all_rows = self.task.predictions(self.outcomes.held, {}, held.classes)
            with step(0):
                return metric.score_model(*self.model_and_features(), all_rows)
        return np.nan

    def _with_unfitted_splits(self, held: Predictions) -> Predictions:
        """The outcomes behind "rsq", which do not depend on which splits a candidate ran.

        If it leaves rows unpredicted, nothing shows which of the other splits' rows would count.
        """
        places = np.flatnonzero(~self.outcomes.done)
        responses = self.outcomes.responses
        if not len(places) or is_unpredicted(responses).any():
            return held
        assessed = self.splits[places].bulk("assessment")
        stand_in: Responses = {"predict": self.task.truth[assessed.rows]}
        others = self.task.predictions(assessed, stand_in, held.classes).predicted().weighted()
        weights = None
        if held.weights is not None and others.weights is not None:
            weights = np.append(held.weights, others.weights)
        truth = np.concatenate([held.truth, others.truth])
        sets = np.append(held.sets, places[others.sets])
        return Predictions(truth, {}, held.classes, weights, sets, np.arange(len(sets)))

    def _variances(self, held: Predictions) -> Array:
        """For each split, the variance of all that its segment's regular splits assess."""
        segments = self.splits.segment_places()
        count = len(self.splits.layout.segments)
        is_apparent = self.splits.own_numbers() < 0
        regular = held.without(is_apparent)
        of_split = variances(regular, segments[regular.sets], count)[segments]
        if not is_apparent.any():
            return np.asarray(of_split)
        # An apparent split counts only where its segment has no other.
        apparent = held.without(~is_apparent)
        alone = variances(apparent, segments[apparent.sets], count)[segments]
        return np.where(np.isnan(of_split) & is_apparent, alone, of_split)
