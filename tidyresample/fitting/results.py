"""The candidates that are fitted on a table's splits, and the result column that comes of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Mask, Positions, positions
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.log import FIT, Label, Log
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import Predictions
from tidyresample.fitting.metrics.scaled import naive_scales, piece_numbers, with_scales
from tidyresample.fitting.outcomes import Outcomes
from tidyresample.fitting.scoring import Scoring
from tidyresample.fitting.task import Task
from tidyresample.fitting.terms import terms_of_splits
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.reports.collect import HasModelTerms
from tidyresample.reports.printing import Summarising

__all__ = ["FIT", "OWN_RESULTS", "Candidate", "Label", "Results", "results_of"]

OWN_RESULTS = ", or else a function or the name of a result column as its second argument"


class Candidate(NamedTuple):
    learner: Learner
    metrics: Sequence[Metric] = ()
    parameters: Mapping[str, Any] = {}  # what a grid set


@dataclass(frozen=True, eq=False, repr=False)
class Results(Summarising, HasModelTerms):
    """An outcome for each candidate and split. Each split's entry in `fit` is this one object."""

    task: Task
    candidates: Mapping[Label, Candidate]
    scored_together: Mask  # for each segment, whether its splits get one score between them
    keep_models: bool = False
    is_final: bool = False  # the models are kept, and nothing is assessed
    assesses_test_set: bool = False
    has_default_metrics: bool = False
    verdict: Callable[[Selection], list[str]] | None = None  # what won, for a table's heading
    splits: Selection | None = None  # those that have outcomes
    outcomes: Mapping[Label, Outcomes] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Fits: {checks.counted(len(self.candidates), 'model')}>"

    @property
    def numbers(self) -> Positions:
        assert self.splits is not None
        return positions(self.splits.numbers)

    def summary(self, splits: Selection) -> list[str]:
        return self.verdict(splits) if self.verdict else []

    def describe(self, labels: Sequence[Label]) -> dict[str, Any]:
        """The `model` and parameter columns for these candidates."""
        models = [label or self.candidates[label].learner.name for label in labels]
        names = (name for candidate in self.candidates.values() for name in candidate.parameters)
        parameters = {name: self._parameter(name, labels) for name in dict.fromkeys(names)}
        return {"model": models, **parameters}

    def _parameter(self, name: str, labels: Sequence[Label]) -> list[Any] | Array:
        """Its values. They are objects where a frame would turn 3 into 3.0, or None into NaN."""
        settings = [self.candidates[label].parameters for label in labels]
        values = [setting.get(name) for setting in settings]
        kinds = set(map(type, values))
        none_is_a_value = any(setting.get(name, "absent") is None for setting in settings)
        loses_values = none_is_a_value or {int, type(None)} <= kinds
        if {int, float} <= kinds or (loses_values and self.task.source.library == "pandas"):
            return np.array(values, dtype=object)
        return values

    def predictions(self, label: Label, metric: Metric | None = None) -> Predictions:
        """The predictions that count towards a score, in a set for each split."""
        task = self.task
        learner = self.candidates[label].learner
        outcomes = self.outcomes[label]
        held = task.predictions(outcomes.held, outcomes.responses, learner.classes)
        held = learner.scored_rows(held)
        if metric is None or metric.naive is None or not len(held.sets):
            return held
        assert self.splits is not None
        _, series = task.series(metric, self.splits.layout.keys.by)
        key = metric.builtin, repr(metric.naive), self.numbers.tobytes()
        scales = task.once(key, partial(naive_scales, metric, task.truth, self.splits, series))
        series_of_line = series[outcomes.held.rows[held.places]]
        return with_scales(held, piece_numbers(held.sets, series_of_line, len(series)), *scales)

    def scoring(self, label: Label, log: Log | None = None) -> Scoring:
        """What fills in a candidate's scores. By default a metric's error is raised."""
        assert self.splits is not None
        return Scoring(
            task=self.task,
            splits=self.splits,
            scored_together=self.scored_together,
            label=label,
            metrics=self.candidates[label].metrics,
            outcomes=self.outcomes[label],
            predictions=partial(self.predictions, label),
            log=log or Log(),
        )

    def of_splits(self, splits: Selection) -> "Results":
        """The results that fitting only these splits would give, in their order."""
        numbers = positions(splits.numbers)
        if np.array_equal(numbers, self.numbers):
            return self
        order = self.numbers.argsort()
        places = order[self.numbers.searchsorted(numbers, sorter=order)]
        outcomes = {label: each.take(places) for label, each in self.outcomes.items()}
        results = replace(self, splits=replace(splits, results={}), outcomes=outcomes)
        for label in outcomes:
            results.scoring(label).fill(lambda metric: metric.builtin == "rsq")
        return results

    def model_terms(self, splits: Selection) -> tuple[Positions, FrameAdapter] | None:
        if not self.keep_models:
            return None
        outcomes = self.of_splits(splits).outcomes
        learners = {label: candidate.learner for label, candidate in self.candidates.items()}
        models = {label: each.models for label, each in outcomes.items()}
        return terms_of_splits(self.task, learners, models)


def results_of(splits: Selection, caller: str, alternative: str = "") -> Results:
    """The results of these splits, in their order."""
    results = next(iter(splits.results.get(FIT, ())), None)
    if isinstance(results, Results):
        return results.of_splits(splits)
    message = f"`{caller}` needs a table from `fit_resamples` or `tune_grid`{alternative}."
    if splits.results:
        message += f" The result columns are {checks.listing(splits.results)}."
    raise ValueError(message)
