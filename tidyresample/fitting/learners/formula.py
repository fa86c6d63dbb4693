"""A formula as a learner, fitted by least squares to one set of rows or to batches of splits."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from tidyresample.arrays.codes import factorize, factorize_within
from tidyresample.arrays.rows import (
    Array,
    Mask,
    Positions,
    Rows,
    RowSets,
    chunks,
    lengths_of,
    positions,
    ranges,
    runs_within,
    segment_of,
    within,
)
from tidyresample.core.segments import codes_of
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.learners.least_squares import (
    CrossProducts,
    Observations,
    Solutions,
    leave_one_out,
    rows_at,
    solve,
)
from tidyresample.fitting.learners.training import Sample, Training
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import Responses, Wanted
from tidyresample.fitting.outcomes import Outcomes, Status
from tidyresample.fitting.task import Task
from tidyresample.frames import open_frame
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.formulas import Encoder, Formula, check_formula
from tidyresample.frames.schema import described
from tidyresample.plans.base import Part
from tidyresample.running.results import HasCoefficients
from tidyresample.running.runner import Runner
from tidyresample.threads import in_threads, thread_count

_BATCH_ROWS = 2**15
_MOST_SUMS = 2**21
_FEW_LEVELS = 30


@dataclass(eq=False, repr=False, slots=True)
class LeastSquaresFit(HasCoefficients):
    """A formula that was fitted by least squares, as `keep_models` and `refit` keep it."""

    __module__ = "tidyresample"  # the name that pickles give it

    _encoder: Encoder
    _solutions: Solutions  # of all the fits that were made with this one
    _place: int

    @property
    def coefficients(self) -> dict[str, float]:
        """Each term's estimate, which is NaN if the rows did not determine it."""
        own = self._solutions[np.array([self._place])]
        terms = zip(self._encoder.terms, own.coefficients(0).tolist(), own.absent[0], strict=True)
        return {term: estimate for term, estimate, absent in terms if not absent}

    def predict(self, frame: Any) -> Array:
        """A prediction for each row, which is NaN if the row cannot be predicted."""
        source = self._encoder.schema.conform(open_frame(frame, "frame"))
        return _predict_each([self], source, RowSets.of([slice(0, source.n)]))

    def __repr__(self) -> str:
        return f"<LeastSquaresFit: {self._encoder.text}>"

    def __getstate__(self) -> dict[str, Any]:
        shared = {"encoder": self._encoder.state, "solutions": vars(self._solutions)}
        return {"format": 1, "place": self._place, **shared}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self._encoder, self._place = Encoder.restored(state["encoder"]), state["place"]
        self._solutions = Solutions(**state["solutions"])


@dataclass(eq=False)
class FormulaLearner(Learner):
    text: str

    kind, kept = "formula", ("text",)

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
        return task.formula(self.text, self.reserved).predictors

    def target(self, task: Task) -> Hashable:
        check_formula(self.text)
        formula = task.formula(self.text, self.reserved)
        formula.require_known_names()
        formula.require_predictive()
        return formula.outcome_name

    def target_columns(self, task: Task) -> tuple[Hashable, ...]:
        return task.formula(self.text, self.reserved).outcome_columns

    def truth(self, task: Task) -> Array:
        formula = task.formula(self.text, self.reserved)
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
        task, rows = training.task, training.analysis.rows
        formula = task.formula(self.text, self.reserved)
        data, encoder = _observe(formula, task.also_weighted_by(self.fit_weights), rows)
        return LeastSquaresFit(encoder(), solve(data, RowSets.of([slice(0, len(rows))])), 0)

    def predict(self, model: Any, sample: Sample, wanted: Wanted = ()) -> Responses:
        return {"predict": _predict_each([model], sample.task.source, RowSets.of([sample.rows]))}

    def predict_each(
        self, models: Sequence[Any], sample: Sample, parts: RowSets, wanted: Wanted = ()
    ) -> Responses:
        sets = RowSets(sample.rows[parts.rows], parts.offsets)
        return {"predict": _predict_each(models, sample.task.source, sets)}

    def fit_each(self, training: Training, parts: RowSets) -> list[Any]:
        task, rows = training.task, training.analysis.rows[parts.rows]
        formula = task.formula(self.text, self.reserved)
        if not (formula.is_row_wise and len(parts)) or _has_own_levels(
            formula, rows, parts.offsets
        ):
            return super().fit_each(training, parts)
        data, encoder = _observe(formula, task.also_weighted_by(self.fit_weights), rows)
        solutions = solve(data, RowSets(np.arange(len(rows)), parts.offsets))
        models = [LeastSquaresFit(encoder(), solutions, i) for i in range(len(parts))]
        for i in (
            np.flatnonzero(_lack_a_baseline(solutions, encoder))
            if training.assessed is None
            else ()
        ):
            models[i] = self.fit(training.part(parts[int(i)]))
        return models

    def fit_splits(
        self, task: Task, splits: Selection, runner: Runner, keep_models: bool
    ) -> Outcomes | None:
        """All at once, unless the formula learns from the rows that it is fitted on."""
        formula = task.formula(self.text, self.reserved)
        if not formula.is_row_wise or not len(splits):
            return None
        order = np.argsort(positions(splits.numbers), kind="stable")
        batches = _batches(formula, splits[order])
        fit = partial(_fit_batch, formula, task.also_weighted_by(self.fit_weights), keep_models)
        if len(batches) > 1 and runner.n_jobs is None and runner.workers == 1:
            fitted = in_threads((partial(fit, batch) for batch in batches), thread_count(None))
            done = list(runner.with_progress(fitted, len(batches), "fit", "batch"))
        else:
            done = runner.batches(fit, batches, "fit")
        return Outcomes.chained(done).take(order.argsort())


def _predict_each(models: Sequence[LeastSquaresFit], source: FrameAdapter, sets: RowSets) -> Array:
    """Models that were fitted together predict together."""
    predicted, places = np.empty(len(sets.rows)), np.array([model._place for model in models])
    for own in factorize(np.array([id(model._solutions.slopes) for model in models])).members():
        first, sizes = models[own[0]], sets.sizes[own]
        chosen = ranges(sets.offsets[own], sizes)
        matrix = first._encoder.matrix(source, sets.rows[chosen])
        predicted[chosen] = first._solutions.predict(matrix, places[own].repeat(sizes))
    return predicted


def _batches(formula: Formula, splits: Selection) -> list[Selection]:
    """Each reads all rows of its segments, so a long segment has room for more splits."""
    segments, places = splits.layout.segments, splits.segment_places()
    if _has_own_levels(formula, segments.order, segments.offsets):
        batch_of = places * len(splits)
    else:
        batch_of = np.zeros(len(splits), dtype=np.intp)
    part: Part = "assessment" if _shares_sums(splits) else "analysis"
    sizes = splits.rough_sizes(part)
    # A split's sums take as much room as a row for each term. Leverages need no sums.
    costs = sizes + (sizes > 1.5) * len(formula.predictors) + splits.layout.plan.contiguous
    batch_of += (costs / np.maximum(4 * segments.sizes[places], _BATCH_ROWS)).cumsum().astype(int)
    bounds = runs_within(batch_of, np.array([0, len(splits)])).tolist()
    return [splits[start:stop] for start, stop in pairwise(bounds)]


def _has_own_levels(formula: Formula, rows: Rows, offsets: Positions) -> bool:
    """Whether one design for many segments would be far wider than each one's own."""
    for name in formula.class_columns() if len(offsets) > 2 else ():
        levels = codes_of([formula.source.column(name)[rows]])
        own = lengths_of(factorize_within(levels, offsets).starts)
        if len(levels.sizes) > max(_FEW_LEVELS, 3 * own.mean()):
            return True
    return False


def _lack_a_baseline(solutions: Solutions, encoder: Callable[[], Encoder]) -> Mask:
    """Such a fit predicts, but has coefficients only on a design of its own levels."""
    determined = (solutions.estimable | solutions.absent).all(axis=1)
    return np.asarray(~determined & encoder().has_classes)


def _shares_sums(splits: Selection) -> bool:
    return splits.layout.plan.contiguous or _may_be_complements(splits)


def _may_be_complements(splits: Selection) -> bool:
    """Whether no split lists a row twice. Then its sizes show if it leaves any row unused."""
    design = splits.layout.design
    drawn = design.independent and not design.replicates and splits.layout.originals is None
    return design.partitions or design.exhaustive or drawn


def _observe(
    formula: Formula, task: Task, rows: Rows
) -> tuple[Observations, Callable[[], Encoder]]:
    matrix, encoder = formula.predictor_matrix(rows)
    table = np.empty((len(matrix), matrix.shape[1] + 1))
    table[:, :-1], table[:, -1] = matrix, task.truth[rows]
    usable = ~np.isnan(np.einsum("ij->i", table))
    weights = None if task.weights is None else task.weights[rows]
    if weights is not None:
        usable &= weights > 0
    return Observations(table, usable, weights, formula.has_intercept), encoder


def _fit_batch(formula: Formula, task: Task, keep_models: bool, splits: Selection) -> Outcomes:
    order, span = splits.layout.segments.order, _offsets(splits)
    try:
        data, encoder = _observe(formula, task, within(order, slice(span[0], span[-1])))
    except ValueError:  # each split then meets the error on its own, if its rows cause it
        return Outcomes.blank(len(splits), 0)
    parts, width = [], data.table.shape[1]
    # A split has a sum for each pair of terms, unless it leaves out one row and so needs none.
    one_row = splits.layout.design.exhaustive and splits[:1].sizes("assessment")[0] == 1
    cells = width if one_row else width**2
    for places in chunks(range(len(splits)), max(_MOST_SUMS, 2 * data.table.size) // cells):
        some = splits[places.start : places.stop]
        start, stop = _offsets(some)[[0, -1]] - span[0]
        parts.append(_fit_splits(data.between(start, stop), encoder, keep_models, some))
    return Outcomes.chained(parts)


def _offsets(splits: Selection) -> Positions:
    """Those of the segments from the first split's to the last one's."""
    places = splits.segment_places()
    return splits.layout.segments.offsets[places[0] : places[-1] + 2]


def _fit_splits(
    data: Observations, encoder: Callable[[], Encoder], keep_models: bool, splits: Selection
) -> Outcomes:
    offsets = _offsets(splits)
    rows = within(splits.layout.segments.order, slice(offsets[0], offsets[-1]))
    held = _sets(splits, "assessment", offsets[0])
    solutions = _solve(data, splits, offsets, held)
    predicted = solutions.predict(rows_at(data.table, held.rows)[:, :-1], segment_of(held.sizes))
    outcomes = Outcomes.blank(len(splits), 0, Status.DONE)
    if keep_models:
        outcomes.models[:] = [LeastSquaresFit(encoder(), solutions, i) for i in range(len(splits))]
        outcomes.status[_lack_a_baseline(solutions, encoder)] = Status.WAITING
    outcomes.status[held.sizes == 0] = Status.EMPTY
    assessed = RowSets(positions(within(rows, held.rows)), held.offsets)
    return replace(outcomes, held=assessed, responses={"predict": predicted})


def _solve(data: Observations, splits: Selection, offsets: Positions, held: RowSets) -> Solutions:
    """By the shortest way that the splits allow, and then afresh wherever that lost digits."""
    layout, first, places = splits.layout, offsets[0], splits.segment_places()
    offsets, places = offsets - first, places - places[0]
    regular = (splits.own_numbers() >= 0).all()
    if regular and layout.plan.contiguous:
        starts, lasts = layout.plan.ends(positions(splits.numbers))[:2] - first
        solutions, accurate = CrossProducts(data, offsets).of_windows(places, starts, lasts + 1)
    elif not (regular and _are_complements(splits, held, lengths_of(offsets)[places])):
        analysed = _sets(splits, "analysis", first)
        solutions, accurate = CrossProducts(data, offsets).of_sets(places, analysed)
    elif (held.sizes == 1).all():
        whole = RowSets(np.arange(offsets[-1]), offsets)
        quick = CrossProducts(data, offsets).of_single_rows(places, held.rows)
        solutions, accurate = quick or leave_one_out(data, whole, places, held.rows)
    else:
        solutions, accurate = CrossProducts(data, offsets).of_complements(places, held)
    _solve_again(data, splits, first, solutions, ~accurate)
    return solutions


def _solve_again(
    data: Observations, splits: Selection, first: int, solutions: Solutions, again: Mask
) -> None:
    places = np.flatnonzero(again)
    for batch in splits[places].batches("analysis") if len(places) else ():
        solutions[places[: len(batch)]] = solve(data, _sets(batch, "analysis", first))
        places = places[len(batch) :]


def _are_complements(splits: Selection, held: RowSets, sizes: Positions) -> bool:
    return _may_be_complements(splits) and bool(
        (splits.sizes("analysis") + held.sizes == sizes).all()
    )


def _sets(splits: Selection, part: Part, first: int) -> RowSets:
    """Positions among the batch's rows, which start at `first` in the segments' order."""
    sets = splits.layout.plan.bulk(positions(splits.numbers), part)
    return RowSets(sets.rows - first, sets.offsets)
