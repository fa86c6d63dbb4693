"""A formula as a learner, which is fitted by least squares."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tidyresample.arrays.rows import Array, RowSets
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.learners.least_squares.batches import fit_in_batches
from tidyresample.fitting.learners.least_squares.model import (
    LeastSquaresFit,
    has_own_levels,
    lack_a_baseline,
    observe,
    predict_each,
)
from tidyresample.fitting.learners.least_squares.orthogonal import solve
from tidyresample.fitting.learners.training import Sample, Training
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import Responses, Wanted
from tidyresample.fitting.outcomes import Outcomes
from tidyresample.fitting.task import Task
from tidyresample.frames.formulas import Formula, check_formula
from tidyresample.frames.schema import described
from tidyresample.running.runner import Runner


@dataclass(eq=False)
class FormulaLearner(Learner):
    text: str

    kind = "formula"
    kept = ("text",)

    @property
    def abstains(self) -> str:
        return (
            "A formula cannot predict a row that lacks a value, or that the fitted rows say "
            "nothing about, as with a new level or a value beyond a spline's bounds."
        )

    @property
    def name(self) -> str:
        return self.text

    def columns(self, task: Task) -> tuple[Hashable, ...]:
        return self._formula(task).predictors

    def target(self, task: Task) -> Hashable:
        check_formula(self.text)
        formula = self._formula(task)
        formula.require_known_names()
        formula.require_predictive()
        return formula.outcome_name

    def target_columns(self, task: Task) -> tuple[Hashable, ...]:
        return self._formula(task).outcome_columns

    def truth(self, task: Task) -> Array:
        formula = self._formula(task)
        formula.require_known_names()
        name = formula.outcome_name
        if task.source.has_key(name) and described(task.source, name).kind == "text":
            raise TypeError(
                f"A formula alone is least squares, so {name!r} must hold numbers. To classify, "
                "use `tr.workflow(LogisticRegression(), formula=...)`."
            )
        return formula.outcome()

    def prepared(
        self, task: Task, splits: Selection, metrics: Sequence[Metric], shown: bool
    ) -> Self:
        for metric in metrics:
            if "predict" not in metric.methods:
                raise ValueError(
                    f"A formula gives only a number for each row, and {metric.name!r} needs more. "
                    'Use a metric of (truth, prediction), such as "rmse".'
                )
        return self

    def fit(self, training: Training) -> LeastSquaresFit:
        task = training.task
        rows = training.analysis.rows
        data, encoder = observe(self._formula(task), task.also_weighted_by(self.fit_weights), rows)
        return LeastSquaresFit(encoder(), solve(data, RowSets.of([slice(0, len(rows))])), 0)

    def predict(self, model: Any, sample: Sample, wanted: Wanted = ()) -> Responses:
        return {"predict": predict_each([model], sample.task.source, RowSets.of([sample.rows]))}

    def predict_each(
        self, models: Sequence[Any], sample: Sample, parts: RowSets, wanted: Wanted = ()
    ) -> Responses:
        sets = RowSets(sample.rows[parts.rows], parts.offsets)
        return {"predict": predict_each(models, sample.task.source, sets)}

    def fit_each(self, training: Training, parts: RowSets) -> list[Any]:
        """The parts share one design, unless the formula learns from rows or has many levels."""
        task = training.task
        formula = self._formula(task)
        rows = training.analysis.rows[parts.rows]
        if not (formula.is_row_wise and len(parts)) or has_own_levels(formula, rows, parts.offsets):
            return super().fit_each(training, parts)
        data, encoder = observe(formula, task.also_weighted_by(self.fit_weights), rows)
        solutions = solve(data, RowSets(np.arange(len(rows)), parts.offsets))
        models = [LeastSquaresFit(encoder(), solutions, i) for i in range(len(parts))]
        if training.keeps_model:
            for i in np.flatnonzero(lack_a_baseline(solutions, encoder)).tolist():
                models[i] = self.fit(training.part(parts[i]))
        return models

    def fit_splits(
        self, task: Task, splits: Selection, runner: Runner, keep_models: bool
    ) -> Outcomes | None:
        """All splits are fitted at once, unless the formula learns from the rows of each."""
        formula = self._formula(task)
        if not formula.is_row_wise or not len(splits):
            return None
        weighted = task.also_weighted_by(self.fit_weights)
        return fit_in_batches(formula, weighted, splits, runner, keep_models)

    def _formula(self, task: Task) -> Formula:
        return task.formula(self.text, self.reserved)
