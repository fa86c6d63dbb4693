"""The coefficients or importances of fitted models, as the rows of a tidy frame."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Positions
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.learners.estimator import EstimatorLearner
from tidyresample.fitting.learners.routing import Leaf, route_of
from tidyresample.fitting.learners.segmented import SegmentedLearner
from tidyresample.fitting.log import Label
from tidyresample.fitting.metrics.responses import labels_in
from tidyresample.fitting.task import Task
from tidyresample.frames import blank_frame, wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.schema import Schema
from tidyresample.reports.output import Ours, build_frame, repeated
from tidyresample.running.results import HasCoefficients

INTERCEPT = "Intercept"  # as a formula names it


class Terms(NamedTuple):
    """One model's estimates for one class or target."""

    names: Sequence[str]
    estimates: Iterable[float]
    kind: str = "coefficient"
    label: Any = None  # the class, of a classifier
    target: Hashable = None  # of a model of several


class NoTerms(TypeError):
    """A model has no coefficients or importances that can be named. It says why."""


@dataclass
class TermTable:
    """Gathers the terms of many models. Each block is a model's terms for one class or target."""

    schema: Schema  # of the columns that models are chosen by, and of a target of classes
    targets: tuple[Hashable, ...]
    blocks: list[tuple[Label, Leaf, Terms]] = field(default_factory=list)
    reasons: dict[Label, str] = field(default_factory=dict)  # of the candidates that have none

    def add(self, label: Label, leaf: Leaf) -> int:
        """Add a model's terms, and say how many rows they make."""
        try:
            blocks = list(terms_of(*leaf.fitted, self.targets))
        except NoTerms as error:
            self.reasons[label] = str(error)
            return 0
        self.blocks += [(label, leaf, terms) for terms in blocks]
        return sum(len(terms.names) for terms in blocks)

    def require_some(self, remedy: str) -> None:
        if not self.reasons:
            return
        reason = next(iter(self.reasons.values()))
        if not self.blocks:
            raise TypeError(f"{reason} {remedy}")
        checks.warn(f"The frame has no rows for {checks.listing(self.reasons)}. {reason} {remedy}")

    def columns(self) -> tuple[Ours, dict[Hashable, Any], Ours]:
        """The `model` column if there are labels, the segments' keys, and the rest."""
        blank = blank_frame(self.schema.library)
        labels, leaves, terms = zip(*self.blocks, strict=True) if self.blocks else ((), (), ())
        sizes = np.array([len(each.names) for each in terms], dtype=np.intp)
        block_of_row = np.arange(len(terms)).repeat(sizes)

        def spread(values: Iterable[Any]) -> Any:
            return repeated(blank, list(values), block_of_row)

        def typed(name: Hashable, values: Iterable[Any]) -> Any:
            return blank.new_series(self.schema.column(name, list(values)), block_of_row)

        model = Ours(model=spread(labels)) if any(labels) else Ours()
        names = dict.fromkeys(name for leaf in leaves for name in leaf.keys)
        keys = {name: typed(name, (leaf.keys.get(name) for leaf in leaves)) for name in names}
        rest = Ours()
        if any(leaf.is_fallback for leaf in leaves):
            rest["fallback"] = spread(leaf.is_fallback for leaf in leaves)
        if any(each.target is not None for each in terms):
            rest["target"] = spread(each.target for each in terms)
        if any(each.label is not None for each in terms):
            rest["class"] = typed(self.targets[0], (each.label for each in terms))
        rest["term"] = [name for each in terms for name in each.names]
        rest["estimate"] = np.array([value for each in terms for value in each.estimates], float)
        rest["kind"] = spread(each.kind for each in terms)
        return model, keys, rest


def terms_of_splits(
    task: Task, learners: Mapping[Label, Learner], models: Mapping[Label, Array]
) -> tuple[Positions, FrameAdapter]:
    """How many rows each split's kept models make, and those rows."""
    segmented = (each for each in learners.values() if isinstance(each, SegmentedLearner))
    by = [name for learner in segmented for name in learner.by]
    classifies = any(learner.classes.labels for learner in learners.values())
    names = [*by, *task.targets] if classifies else by
    table = TermTable(Schema.of(task.source, names), task.targets)
    counts = np.zeros(len(next(iter(models.values()))), dtype=np.intp)
    for place in range(len(counts)):
        for label, learner in learners.items():
            if (model := models[label][place]) is not None:
                leaves = route_of(learner, model).leaves({})
                counts[place] += sum(table.add(label, leaf) for leaf in leaves)
    table.require_some(
        'Collect a function of your own, as in `fits.collect(lambda split: f(split["model"]))`.'
    )
    return counts, wrap(build_frame(task.source, *table.columns()))


def terms_of(learner: Learner, model: Any, targets: tuple[Hashable, ...]) -> Iterator[Terms]:
    if isinstance(model, HasCoefficients):
        coefficients = model.coefficients
        yield Terms(list(coefficients), coefficients.values())
        return
    if not isinstance(learner, EstimatorLearner):
        raise NoTerms(f"{learner.name} is a function, so its model is its training rows.")
    model, names = _predictor(model, list(map(str, learner.feature_names)))
    if hasattr(model, "coef_"):
        yield from _coefficients(model, names, targets)
    elif hasattr(model, "feature_importances_"):
        yield Terms(names, _one_each(model, model.feature_importances_, names), "importance")
    else:
        raise NoTerms(f"{type(model).__name__} has no `coef_` or `feature_importances_`.")


def _predictor(model: Any, names: list[str]) -> tuple[Any, list[str]]:
    """The fitted estimator inside any pipelines and wrappers, and the features that it is given."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
    from sklearn.pipeline import Pipeline

    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            names = _names_after(step, names)
        return _predictor(model.steps[-1][1], names)
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return _predictor(model.estimator_, names)
    if isinstance(model, TransformedTargetRegressor):
        return _predictor(model.regressor_, names)
    if hasattr(model, "best_estimator_"):
        return _predictor(model.best_estimator_, names)
    return model, names


def _names_after(step: Any, names: list[str]) -> list[str]:
    if not hasattr(step, "transform"):  # it is turned off, or it only resamples
        return names
    try:
        return list(map(str, step.get_feature_names_out(np.array(names, dtype=object))))
    except AttributeError:
        raise NoTerms(
            f"The step {type(step).__name__} does not name the features that it makes, with "
            "`get_feature_names_out`."
        ) from None


def _coefficients(model: Any, names: list[str], targets: tuple[Hashable, ...]) -> Iterator[Terms]:
    """A block for each row of `coef_`, which is of a target, a class, or the last of two."""
    coefficients = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    coefficients = np.atleast_2d(coefficients)
    if _has_intercept(model):
        intercepts = np.broadcast_to(np.ravel(model.intercept_), len(coefficients))
        coefficients = np.column_stack([intercepts, coefficients])
        names = [INTERCEPT, *names]
    rows = [_one_each(model, row, names) for row in coefficients]
    if len(targets) > 1:
        for target, row in zip(targets, rows, strict=True):
            yield Terms(names, row, target=target)
    elif hasattr(model, "classes_"):
        classes = labels_in(np.asarray(model.classes_))
        # A support vector classifier has a row for each pair of classes.
        if len(classes) > 2 and hasattr(model, "decision_function_shape"):
            raise NoTerms(f"The coefficients of {type(model).__name__} are of pairs of classes.")
        for label, row in zip(classes[-len(rows) :], rows, strict=True):
            yield Terms(names, row, label=label)
    else:
        yield Terms(names, rows[0])


def _has_intercept(model: Any) -> bool:
    from sklearn.cross_decomposition import CCA, PLSCanonical, PLSRegression

    if isinstance(model, CCA | PLSCanonical | PLSRegression):  # theirs is for centred features
        return False
    return hasattr(model, "intercept_") and bool(getattr(model, "fit_intercept", True))


def _one_each(model: Any, estimates: Any, names: list[str]) -> list[float]:
    if np.shape(estimates) != (len(names),):
        raise NoTerms(f"{type(model).__name__} does not have one estimate for each feature.")
    return list(np.asarray(estimates, dtype=float).tolist())
