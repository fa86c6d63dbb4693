"""A job is one split and the candidates to fit on it, which is what a worker is sent."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tidyresample.arrays.rows import RowSets
from tidyresample.core.selection import OneSplit
from tidyresample.fitting.learners.training import Sample, Training
from tidyresample.fitting.log import FIT, Label, Log
from tidyresample.fitting.outcomes import Outcomes, Status
from tidyresample.fitting.results import Results
from tidyresample.fitting.scoring import is_batched, is_called
from tidyresample.running.notes import Note
from tidyresample.splitters.inner import AnalysisSet


class Job(NamedTuple):
    split: OneSplit
    labels: Sequence[Label]


class Fit(NamedTuple):
    """What came of one candidate on one split."""

    outcomes: Outcomes
    log: Log


def sample_of(results: Results, split: OneSplit) -> Sample:
    """A split's assessed rows, with its training rows. Its candidates share what they work out."""
    assessed = split.rows("assessment")
    to_predict = None if results.keep_models else assessed
    training = Training(results.task, AnalysisSet(split), to_predict, results.is_final)
    return Sample(results.task, assessed, training)


def fit_candidate(results: Results, label: Label, sample: Sample, records: bool) -> Fit:
    """Fit, predict, and score by the metrics that take a call each."""
    learner, metrics, _ = results.candidates[label]
    training = sample.training
    assert training is not None
    split = training.analysis.split
    log = Log(records)
    if not len(sample.rows):
        return Fit(Outcomes.blank(1, len(metrics), Status.EMPTY), log)

    outcomes = Outcomes.blank(1, len(metrics), Status.FAILED)
    with log.step(split, label):
        model = learner.fit(training)
        if not results.is_final:
            responses = learner.predict(model, sample, [metric.methods for metric in metrics])
            outcomes = replace(outcomes, held=RowSets.of([sample.rows]), responses=responses)
            outcomes.thresholds[0] = learner.threshold(model)
        outcomes.status[0] = Status.DONE
        outcomes.models[0] = model if results.keep_models else None
    if outcomes.done[0] and metrics:
        alone = replace(results, splits=split.alone(), outcomes={label: outcomes})
        _score_beside_fit(alone, label, model, sample, log)

    for text in sample.fallbacks:
        log.notes.append(Note(split.number, label or FIT, "fallback", "PooledModel", text))
    log.cautions += training.cautions
    sample.fallbacks.clear()
    training.cautions.clear()
    return Fit(outcomes, log)


def _score_beside_fit(results: Results, label: Label, model: Any, sample: Sample, log: Log) -> None:
    """The batched metrics wait for all the fits, but what they would refuse is refused now."""
    learner, metrics, _ = results.candidates[label]
    scoring = results.scoring(label, log)
    scoring.model_and_features = lambda: (model, learner.features(sample))
    held = results.predictions(label)
    for column, metric in enumerate(metrics):
        with scoring.step(column, 0):
            if not results.has_default_metrics:
                learner.require_response(model, scoring.outcomes.responses, metric)
            if is_batched(metric):
                metric.require_usable(held)
    scoring.fill(is_called)
