"""The one way to fit candidate models on splits and score them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.fitting.catalogue import variance_of
from tidyresample.fitting.estimators import threshold_of
from tidyresample.fitting.inner_cv import Slot, find_slots, inner_cvs, require_slot
from tidyresample.fitting.metric import HeldOut, Metric
from tidyresample.fitting.problem import Features, Form, Fresh, Problem
from tidyresample.fitting.responses import Classes, Method, Responses, ask
from tidyresample.plans.arrays import Array, Mask
from tidyresample.running.notes import Note, listen
from tidyresample.running.runner import Runner
from tidyresample.table.selection import Selection
from tidyresample.table.split import Split

FIT = "fit"


@dataclass(frozen=True, eq=False)
class Candidate:
    """An unfitted estimator, and how it is scored."""

    estimator: Any
    classes: Classes
    metrics: Sequence[Metric] = ()


@dataclass(frozen=True, eq=False)
class Study:
    """The candidates are keyed by name, or by None if there is just one."""

    problem: Problem
    candidates: Mapping[str | None, Candidate]
    pooled: Mask  # for each segment, whether its splits are scored together
    keep_models: bool = False


class Fit(NamedTuple):
    """What one model left behind in one split. `scores` is None where they must be pooled."""

    responses: Responses
    scores: list[float] | None
    threshold: float | None
    model: Any


class Results(NamedTuple):
    """For each split, each candidate's fit. It is None if it failed or had nothing to assess."""

    fits: list[dict[str | None, Fit | None]]
    notes: list[Note]


def run(study: Study, splits: Selection, runner: Runner) -> Results:
    done, notes = runner.run(splits, _Fitter(study, splits, runner.on_error == "record"), FIT)
    journals = [each[1] for each in done if each]
    for caution in dict.fromkeys(text for journal in journals for text in journal.cautions):
        checks.warn(caution)
    notes += [note for journal in journals for note in journal.notes]
    return Results([each[0] if each else dict.fromkeys(study.candidates) for each in done], notes)


@dataclass
class _Journal:
    """One split's notes, and its cautions, which are issued once for the whole run."""

    number: int
    record: bool
    notes: list[Note] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    @contextmanager
    def step(self, model: str | None, metric: str = "") -> Iterator[None]:
        """Keep a failure to its own model or metric."""
        if not self.record:
            try:
                yield
            except Exception as error:
                if metric or model:
                    error.add_note(f"Raised by {metric or model}.")
                raise
            return
        errors = []
        with listen() as heard:
            try:
                yield
            except Exception as error:
                errors.append(error)
        step, prefix = model or FIT, metric and f"{metric}: "
        self.notes += dict.fromkeys(
            Note(self.number, step, kind, type(each).__name__, f"{prefix}{each}")
            for kind, raised in (("warning", heard), ("error", errors))
            for each in raised
        )


class _Fitter:
    """A function of a split, which fits every candidate on it."""

    def __init__(self, study: Study, splits: Selection, record: bool) -> None:
        self.study, self.record = study, record
        self.features = Features(splits.source, study.problem)
        self.forms: dict[str | None, Form] = {}
        self.slots: dict[str | None, tuple[Slot, ...]] = {}
        for name, each in study.candidates.items():
            watched = study.keep_models or any(metric.takes_model for metric in each.metrics)
            self.forms[name] = study.problem.form_for(each.estimator, watched)
            self.slots[name] = tuple(find_slots(each.estimator))
            if splits.layout.scheme.inner:
                require_slot(each.estimator, self.slots[name])
        metrics = (metric for each in study.candidates.values() for metric in each.metrics)
        needed = any(metric.takes_variance for metric in metrics)
        self.variances = (
            _variances(splits, study.problem) if needed else np.full(len(study.pooled), np.nan)
        )

    def __call__(self, split: Split[Any]) -> tuple[dict[str | None, Fit | None], _Journal]:
        fits: dict[str | None, Fit | None] = dict.fromkeys(self.study.candidates)
        journal = _Journal(split._number, self.record)
        if len(held := split.assessment_rows):
            parts = self.features.of(split.analysis_rows, held)
            for name in fits:
                with journal.step(name):
                    fits[name] = self._fit(name, split, *parts(self.forms[name]), journal)
        return fits, journal

    def _fit(
        self, name: str | None, split: Split[Any], fitted: Fresh, held: Fresh, journal: _Journal
    ) -> Fit:
        from sklearn.base import clone

        study, candidate, segment = self.study, self.study.candidates[name], split._located[0].place
        classes, metrics = candidate.classes, candidate.metrics
        model, target = clone(candidate.estimator), study.problem.truth[split.analysis_rows]
        if slots := self.slots[name]:
            strata = study.problem.target if classes.labels else None
            cvs = inner_cvs(slots, split, strata, fitted, target, journal.cautions.append)
            model.set_params(**cvs)
        model.fit(fitted(), target)

        truth = study.problem.truth[split.assessment_rows]
        kept: list[Method] = ["predict", "predict_proba"] if classes.labels else ["predict"]
        wanted = [*([method] for method in kept), *(metric.methods for metric in metrics)]
        responses = ask(model, held, len(truth), wanted, classes)
        rows = HeldOut(truth, responses, classes, self.variances[segment])
        scores = None if study.pooled[segment] else [np.nan] * len(metrics)
        for place, metric in enumerate(metrics):
            with journal.step(name, metric.name):
                _require_response(model, metric)
                if scores is not None:
                    scores[place] = _score(metric, model, held, rows)
        if scores is not None:
            responses = {method: responses[method] for method in kept if method in responses}
        threshold = threshold_of(model) if len(classes.labels) == 2 else None
        return Fit(responses, scores, threshold, model if study.keep_models else None)


def _score(metric: Metric, model: Any, features: Fresh, rows: HeldOut) -> float:
    if metric.takes_model:
        return float(metric.function(model, features(), rows.truth.copy()))
    return metric.score(rows)


def _require_response(model: Any, metric: Metric) -> None:
    if metric.methods and not any(hasattr(model, method) for method in metric.methods):
        raise AttributeError(
            f"{metric.name!r} needs `{'` or `'.join(metric.methods)}`, which "
            f"{type(model).__name__} does not have. Choose another metric or model."
        )


def _variances(splits: Selection, problem: Problem) -> Array:
    """The variance of all that each segment assesses, with a row counted each time that it is."""
    segments = splits.layout.segments
    truth = problem.truth[segments.order]
    counts = splits.without_apparent().times_assessed()[segments.order]
    variances = []
    for start, stop in pairwise(segments.offsets.tolist()):
        own, weights = truth[start:stop], counts[start:stop]
        variances.append(
            variance_of(own[weights > 0], weights[weights > 0])
            if weights.any()
            else variance_of(own)
        )
    return np.array(variances)
