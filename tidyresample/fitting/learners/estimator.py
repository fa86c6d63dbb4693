"""A scikit-learn estimator as a learner."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Positions
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.base import Learner, Sharing
from tidyresample.fitting.learners.fit_params import Examples, FitParams, Stage
from tidyresample.fitting.learners.formula import FormulaLearner
from tidyresample.fitting.learners.inner_cv import Slot, find_slots, inner_cvs, require_slot
from tidyresample.fitting.learners.lightgbm_faults import takes_frame_to_lightgbm
from tidyresample.fitting.learners.shared_steps import after, fit_shared, transform_shared, unfitted
from tidyresample.fitting.learners.sklearn_parts import (
    final_step,
    gives_scores,
    ignores_names,
    require_room_for_resamplers,
    takes_one_column,
    threshold_of,
)
from tidyresample.fitting.learners.submodels import SharedFit, Submodel, nesting_of
from tidyresample.fitting.learners.training import Sample, Training
from tidyresample.fitting.learners.weights import weight_arguments
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import Output, Responses, Wanted, labels_in, one_a_row
from tidyresample.fitting.task import Features, Form, Fresh, Task
from tidyresample.frames import is_frame, wrap
from tidyresample.frames.adapter import Names
from tidyresample.frames.schema import described
from tidyresample.splitters.inner import AnalysisSet


class _Rows(NamedTuple):
    """The rows of one fit."""

    analysis: AnalysisSet  # what inner splits are made of
    fitted: Positions
    validation: Positions  # set aside for a `fit_params` function


@dataclass(eq=False)
class EstimatorLearner(Learner):
    estimator: Any = None
    names: Names = None  # of the features
    params: FitParams = field(default_factory=FitParams)
    form: Form = "frame"
    slots: tuple[Slot, ...] = ()
    is_shown: bool = False  # users or their scorers see its models

    # scikit-learn's checks that one fit has passed. They can take as long as a cheap fit.
    _skipped_checks: dict[str, bool] = field(default_factory=dict, init=False, compare=False)

    kind = "estimator"
    kept: ClassVar[tuple[str, ...]] = ("names", "form")

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def feature_names(self) -> tuple[Hashable, ...]:
        """The columns that it takes, once it is prepared."""
        return cast(tuple[Hashable, ...], self.names)

    @property
    def ranks_rows(self) -> bool:
        return gives_scores(self.estimator)

    def gives_probabilities(self, model: Any) -> bool:
        return bool(self.classes.labels) and hasattr(model, "predict_proba")

    def classifies(self, task: Task) -> bool:
        from sklearn.base import is_classifier

        return bool(is_classifier(self.estimator))

    def columns(self, task: Task) -> tuple[Hashable, ...]:
        names = task.source.names("features", self.names, keys=False)
        if leaked := [name for name in names if name in task.targets]:
            raise ValueError(
                f"`features` must not hold the target, {leaked[0]!r}, which would leak it. Drop it."
            )
        if self.names is None:
            names = tuple(n for n in task.source.places if n not in task.targets + self.reserved)
        if not names:
            raise ValueError("No column is left to be a feature. Name some in `features`.")
        return names

    def prepared(
        self, task: Task, splits: Selection, metrics: Sequence[Metric], shown: bool
    ) -> Self:
        from sklearn.base import clone

        is_weighted = bool(task.weighted_by + self.fit_weights)
        self.params.check(self.estimator, is_weighted)
        if is_weighted:
            weight_arguments(self.estimator)  # which raises if the weights would miss a part
        require_room_for_resamplers(self.estimator)
        slots = tuple(find_slots(self.estimator))
        if splits.nesting:
            self._require_nestable(slots)
        names = self.columns(task)
        is_shown = shown or any(metric.takes_model for metric in metrics)
        form = _form(self.estimator, task, names, needs_names=is_shown or self.params.validates)
        estimator = clone(self.estimator)
        settled: Any = {"names": names, "form": form, "slots": slots, "is_shown": is_shown}
        return replace(self, estimator=estimator, sharing=Sharing(), **settled)

    def fit(self, training: Training) -> Any:
        """The fitted estimator, or a `Submodel` of one that another candidate has fitted."""
        # A family differs only in one value, such as the number of trees. The largest goes first.
        _, family, value, values = self.sharing
        if not family:
            return self._fit(training)
        latest: dict[str, SharedFit] = training.once("submodels", dict)
        if family not in latest or not latest[family].holds(value):
            latest.clear()
            nesting = nesting_of(final_step(self.estimator))
            assert nesting is not None
            smaller = [each for each in values if each <= value]
            latest[family] = SharedFit(self._fit(training), nesting, smaller)
        shared = latest[family]
        return Submodel(shared, value) if shared.holds(value) else shared.model

    def predict(self, model: Any, sample: Sample, wanted: Wanted = ()) -> Responses:
        submodel = model if isinstance(model, Submodel) else None
        if submodel:
            model = submodel.fit.model
        features = self._features_of(sample)
        if self.sharing.steps:
            features = transform_shared(model, self.sharing.steps, features, sample)
            model = after(model, len(self.sharing.steps))

        def output_of(method: str) -> Any:
            if submodel:
                return submodel.fit.output(submodel.value, method, features, sample)
            return getattr(model, method)(features())

        n_targets = len(sample.task.targets)
        with self._without_checks():
            responses = _ask(model, output_of, wanted, list(self.classes.labels), n_targets)
        if "predict" in responses:
            responses["predict"] = one_a_row(responses["predict"], len(sample.rows), n_targets)
        return responses

    def require_response(self, model: Any, responses: Responses, metric: Metric) -> None:
        model = model.fit.model if isinstance(model, Submodel) else model
        if metric.methods and not any(hasattr(model, method) for method in metric.methods):
            raise AttributeError(
                f"{metric.name!r} needs `{'` or `'.join(metric.methods)}`, which "
                f"{type(model).__name__} does not have. Choose another metric or model."
            )

    def features(self, sample: Sample) -> Any:
        return self._features_of(sample)()

    def threshold(self, model: Any) -> float | None:
        if len(self.classes.labels) != 2:
            return None
        return threshold_of(model.final_step if isinstance(model, Submodel) else model)

    def _fit(self, training: Training) -> Any:
        """Fit a clone. Leading steps that other candidates have too are fitted only once."""
        if training.is_final and self.form == "pairwise":
            raise ValueError(
                "`refit` cannot match a precomputed kernel or distance to new rows. Let the "
                "estimator compute it, or fit the final model yourself."
            )
        task = training.task
        rows = self._rows(training)
        shared_steps = self.sharing.steps
        model = self._unfitted(training, rows)
        start = partial(self._first_stage, training, rows)
        try:
            stage = fit_shared(model, shared_steps, start, training) if shared_steps else start()
            rest = after(model, len(shared_steps))
            if shared_steps and ignores_names(rest):  # it reads an array much faster than a Series
                stage = stage.with_plain_target()
            with self._without_checks():
                self.params.fit(rest, stage, rows.fitted, len(task.truth))
        except (TypeError, ValueError) as error:
            self._explain_text(error, task)
            raise
        self._skipped_checks = {"skip_parameter_validation": True}
        if self.form == "matrix" and self._features(task).are_finite:
            self._skipped_checks["assume_finite"] = True
        if self.slots and training.is_final:  # it may be cloned and fitted again
            model.set_params(**{slot.name: slot.cv for slot in self.slots if not slot.obstacle})
        return model

    def _unfitted(self, training: Training, rows: _Rows) -> Any:
        """A new model, whose inner splits follow the table's design."""
        if not self.slots:
            return unfitted(self.estimator, len(self.sharing.steps))
        task = training.task
        features = self._gathered(training, rows.fitted, rows.fitted)
        truth = task.truth[rows.fitted]
        warn = training.cautions.append
        model = unfitted(self.estimator, 0)
        model.set_params(
            **inner_cvs(self.slots, rows.analysis, self._strata(task), features, truth, warn)
        )
        return model

    def _first_stage(self, training: Training, rows: _Rows) -> Stage:
        """The rows to fit and any to validate on, before a pipeline's steps have changed them."""
        task = training.task
        weights = task.also_weighted_by(self.fit_weights).weights

        def examples(positions: Positions, features: Any) -> Examples:
            target = _target_for(features, task.targets, task.truth[positions])
            return Examples(features, target, None if weights is None else weights[positions])

        fitted = examples(rows.fitted, self._gathered(training, rows.fitted, rows.fitted)())
        if not self.params.validates:
            return Stage(fitted)
        validation = self._features(task).gather(self.form, rows.validation, rows.fitted)
        return Stage(fitted, examples(rows.validation, validation()))

    def _explain_text(self, error: Exception, task: Task) -> None:
        """Add a note for the two ways in which features of text most often break a fit."""
        types = {name: described(task.source, name) for name in self.columns(task)}
        text = [name for name, column in types.items() if column.kind == "text"]
        with_na = [name for name in text if types[name].marker == "NA"]
        if isinstance(error, ValueError) and text:
            error.add_note(
                f"The features {checks.listing(text)} hold text. If the model needs numbers, "
                "encode them in a pipeline, or name others in `features`."
            )
        elif with_na:
            error.add_note(
                f"The features {checks.listing(with_na)} hold text with `pd.NA`, which "
                "scikit-learn's encoders cannot read. Convert them, as with "
                '`.astype("category")`.'
            )

    def _require_nestable(self, slots: tuple[Slot, ...]) -> None:
        if self.params.validates:
            raise ValueError(
                "A nested table's inner splits cover all analysis rows, so none can be set aside "
                "for `fit_params`. Use the outer table: a `cv` in the estimator still follows its "
                "design."
            )
        require_slot(self.estimator, slots)

    def _strata(self, task: Task) -> Hashable:
        """The column that inner splits are stratified on, if any."""
        return task.targets[0] if self.classes.labels and len(task.targets) == 1 else None

    def _features(self, task: Task) -> Features:
        return task.features(self.feature_names)

    def _rows(self, training: Training) -> _Rows:
        """The analysis rows, less any validation set, which follows the table's design."""
        analysis = training.analysis
        if not self.params.validates:
            return _Rows(analysis, analysis.rows, analysis.rows[:0])
        strata = self._strata(training.task)

        def divided() -> _Rows:
            inner = analysis.holdout(1 - self.params.validation, strata, "validation").split(0)
            fitted = analysis.rows[inner.rows("analysis")]
            validation = analysis.rows[inner.rows("assessment")]
            return _Rows(AnalysisSet(inner), fitted, validation)

        return training.once((self.params.validation, strata), divided)

    def _gathered(self, holder: Training | Sample, rows: Positions, fitted: Positions) -> Fresh:
        """The features of these rows, gathered once for all the candidates that take the same."""
        gather = partial(self._features(holder.task).gather, self.form, rows, fitted)
        return holder.once((self.names, self.form, id(fitted)), gather)

    def _features_of(self, sample: Sample) -> Fresh:
        # Only a pairwise form depends on which rows were fitted.
        is_pairwise = self.form == "pairwise" and sample.training
        fitted = self._rows(cast(Training, sample.training)).fitted if is_pairwise else sample.rows
        return self._gathered(sample, sample.rows, fitted)

    def _without_checks(self) -> Any:
        from sklearn import config_context

        return config_context(**self._skipped_checks)


def _form(estimator: Any, task: Task, names: tuple[Hashable, ...], needs_names: bool) -> Form:
    """How the estimator is to be given its features."""
    from sklearn.utils import get_tags

    source = task.source
    if get_tags(estimator).input_tags.pairwise:
        if len(names) != source.n:
            raise ValueError(
                f"A precomputed kernel or distance needs a feature for each of the {source.n:,} "
                f"rows, in their order, not {len(names):,}. Name those columns in `features`."
            )
        return "pairwise"
    if task.features(names).are_numeric and not needs_names and ignores_names(estimator):
        return "matrix"  # a frame's checks can outweigh a cheap fit
    if takes_one_column(estimator):
        if len(names) != 1:
            raise ValueError(
                f"The estimator takes one column, not {len(names):,}. Name it in `features`, or "
                "route the columns with a ColumnTransformer."
            )
        return "column"
    could_abort = source.library == "polars" and takes_frame_to_lightgbm(estimator)
    return "pandas" if could_abort and any(map(source.categories, names)) else "frame"


def _target_for(features: Any, names: tuple[Hashable, ...], truth: Array) -> Any:
    """The target as users would pass it: beside a frame, a Series or a frame with its labels."""
    if not is_frame(features):
        return truth
    frame = wrap(features)
    if truth.ndim == 1:
        return frame.as_series(str(names[0]), truth)
    columns = zip(names, truth.T, strict=True)
    return frame.build({name: frame.as_series(str(name), values) for name, values in columns})


def _ask(
    model: Any, output_of: Callable[[str], Any], wanted: Wanted, labels: list[Any], n_targets: int
) -> Responses:
    """Predictions, any probabilities, and the first method that it has of each `wanted` list.

    Probabilities get a column for each class of the whole target, with 0 for one that the model
    never saw. No decision value can stand for such a class, so then the model gives none.
    """
    seen = labels_in(np.asarray(model.classes_)) if labels and n_targets == 1 else labels

    def is_usable(method: Output) -> bool:
        return hasattr(model, method) and (method != "decision_function" or seen == labels)

    always: list[list[Output]] = [["predict"], ["predict_proba"]] if labels else [["predict"]]
    responses: Responses = {}
    for methods in (*always, *wanted):
        method = next(filter(is_usable, methods), None)
        if method is None or method in responses:
            continue
        values = output_of(method)
        if method == "predict_proba" and isinstance(values, list):
            values = _chances_of_ones(values, model.classes_)
        elif method == "predict_proba" and seen != labels:
            values = _with_unseen_classes(values, seen, labels)
        responses[method] = np.asarray(values)
    return responses


def _chances_of_ones(matrices: list[Array], classes: list[Array]) -> Array:
    """From a matrix of probabilities for each target, a column each for the class 1."""
    pairs = zip(matrices, classes, strict=True)
    return np.column_stack([matrix[:, labels == 1].sum(axis=1) for matrix, labels in pairs])


def _with_unseen_classes(chances: Array, seen: list[Any], labels: list[Any]) -> Array:
    widened = np.zeros((len(chances), len(labels)), dtype=chances.dtype)
    # LightGBM gives two columns even if it saw one class.
    widened[:, list(map(labels.index, seen))] = chances if len(seen) > 1 else 1
    return widened


@dataclass(eq=False, kw_only=True)
class EncodedLearner(EstimatorLearner):
    """An estimator whose features a formula makes, in a first step of its own."""

    text: str

    kind = "encoded"
    kept = ("names", "form", "text")

    @property
    def name(self) -> str:
        return f"{type(self.estimator[-1]).__name__}: {self.text}"

    def target(self, task: Task) -> Hashable:
        return FormulaLearner(self.text, reserved=self.reserved).target(task)

    def target_columns(self, task: Task) -> tuple[Hashable, ...]:
        return task.formula(self.text, self.reserved).outcome_columns

    def truth(self, task: Task) -> Array:
        if all(map(task.source.has_key, task.targets)):
            return super().truth(task)
        return FormulaLearner(self.text).truth(task)

    def columns(self, task: Task) -> tuple[Hashable, ...]:
        return task.formula(self.text, self.reserved).predictors
