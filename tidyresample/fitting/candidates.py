"""The one way to fit candidate models on splits and score them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from tidyresample import checks
from tidyresample.fitting.catalogue import variances
from tidyresample.fitting.fitted import Fitted
from tidyresample.fitting.fitter import Fitter, Journal
from tidyresample.fitting.least_squares import fit_batches
from tidyresample.fitting.scoring import Lines, score_sets
from tidyresample.fitting.study import FIT, Fits, Label, Study
from tidyresample.plans.arrays import Array, positions
from tidyresample.plans.offsets import count_within
from tidyresample.running.notes import Note
from tidyresample.running.runner import Runner, blame
from tidyresample.table.selection import Selection

UNPREDICTABLE = (
    "A formula cannot predict a row that lacks a value, or that the fitted rows say nothing about, "
    "as with a new level or a value beyond a spline's bounds."
)


def run(study: Study, splits: Selection, runner: Runner) -> tuple[Fits, list[Note]]:
    work = _Run(study, replace(splits, results={}), runner)
    estimators = [name for name, each in study.candidates.items() if not each.is_formula]
    fitted = work.one_by_one(estimators, work.splits) if estimators else {}
    by_name = {
        name: work.scored(name, fitted.get(name) or work.formula(name)) for name in study.candidates
    }
    return Fits(study, positions(splits.numbers), by_name), work.notes


class _Run:
    def __init__(self, study: Study, splits: Selection, runner: Runner) -> None:
        self.study, self.splits, self.runner = study, splits, runner
        self.record, self.notes = runner.on_error == "record", list[Note]()

    def one_by_one(self, names: list[Label], splits: Selection) -> dict[Label, Fitted]:
        fitter = Fitter(self.study, names, splits, self.record)
        done, notes = self.runner.run(splits, fitter, FIT)
        journals = [each[1] for each in done if each]
        for caution in dict.fromkeys(text for journal in journals for text in journal.cautions):
            checks.warn(caution)
        self.notes += [*notes, *(note for journal in journals for note in journal.notes)]
        return {
            name: Fitted.of([each and each[0].get(name) for each in done], fitter.n_scores(name))
            for name in names
        }

    def formula(self, name: Label) -> Fitted:
        """All splits at once, unless the formula learns from the rows that it is fitted on."""
        study, splits = self.study, self.splits
        formula = study.problem.formula(study.candidates[name].estimator, splits.source)
        if not formula.is_row_wise or not len(splits):
            return self.one_by_one([name], splits)[name]
        fitted = fit_batches(formula, study.problem, splits, self.runner, study.keep_models)
        if len(left := np.flatnonzero(~fitted.done)):
            places = np.arange(len(splits))
            places[left] = len(splits) + np.arange(len(left))
            fitted = Fitted.chained([fitted, self.one_by_one([name], splits[left])[name]])
            fitted = fitted.take(places)
        return fitted

    def scored(self, name: Label, fitted: Fitted) -> Fitted:
        """With the scores that were not worked out beside a fit: ours, and all of a formula's."""
        candidate, count = self.study.candidates[name], len(self.splits)
        if candidate.is_formula:
            self._note_unpredicted(name, fitted)
            shape = (count, len(candidate.metrics))
            fitted = replace(fitted, scores=np.full(shape, np.nan), raised=np.zeros(shape, bool))
        later = [
            (place, metric)
            for place, metric in enumerate(candidate.metrics)
            if candidate.is_formula or metric.of_errors
        ]
        if not later:
            return fitted
        lines = Lines.of(self.study.problem, candidate, fitted)
        lines = lines.without(self.study.pooled[self.splits.segment_places()])
        for place, metric in later:
            own = lines.without(fitted.raised[:, place])
            step = partial(self._step, name, metric.name, fitted.raised[:, place])
            spread = partial(self._variances, own)
            fitted.scores[:, place] = score_sets(metric, own.held, own.places, count, spread, step)
        return fitted

    def _variances(self, lines: Lines) -> Array:
        """For each split, the variance of all that its segment's regular splits assess."""
        layout = self.splits.layout
        # An apparent split counts only where there is no other.
        sets = 2 * self.splits.segment_places() + layout.is_apparent(self.splits.numbers)
        held, count = lines.held, 2 * len(layout.segments)
        found = variances(held.truth, held.weights, sets[lines.places], count)
        return np.where(np.isnan(found[sets & ~1]), found[sets], found[sets & ~1])

    @contextmanager
    def _step(self, name: Label, metric: str, raised: Array, place: int) -> Iterator[None]:
        raised[place] = True
        try:
            with Journal(int(self.splits.numbers[place]), self.record, self.notes).step(
                name, metric
            ):
                yield
                raised[place] = False
        except Exception as error:
            blame(error, self.splits.split(place), FIT)
            raise

    def _note_unpredicted(self, name: Label, fitted: Fitted) -> None:
        if not (self.study.predicts and fitted.responses):
            return
        held, numbers = fitted.held, positions(self.splits.numbers)
        counts = count_within(np.isnan(fitted.responses["predict"]), held.offsets)
        for number, count, n in np.array([numbers, counts, held.sizes]).T[counts > 0].tolist():
            message = (
                f"No prediction for {count:,} of {checks.counted(n, 'assessment row')}, which the "
                f"scores leave out. {UNPREDICTABLE}"
            )
            self.notes.append(Note(number, name or FIT, "warning", "ResampleWarning", message))
