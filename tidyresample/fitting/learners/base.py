"""The interface of every kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from tidyresample.arrays.rows import Array, RowSets
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.training import Sample, Training
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import (
    Classes,
    Predictions,
    Responses,
    Wanted,
    joined_responses,
    labels_in,
)
from tidyresample.fitting.outcomes import Outcomes
from tidyresample.fitting.task import Task
from tidyresample.frames.schema import require_columns
from tidyresample.running.runner import Runner


class Sharing(NamedTuple):
    """The work that a learner has in common with other candidates. It changes no result."""

    steps: tuple[str, ...] = ()  # a key for each of the leading steps that another has too
    family: str = ""  # a key for the candidates that one fit can score, as submodels
    value: Any = 0  # its own value of the parameter in which they differ
    values: tuple[Any, ...] = ()  # all of theirs, ascending

    @property
    def turn(self) -> tuple[Any, ...]:
        """A sort key that puts learners after those whose work they can use."""
        return self.steps, self.family, -self.value


@dataclass(eq=False, kw_only=True)
class Learner(ABC):
    """How to fit a model and how to ask it. It holds no data, so a final model can keep it."""

    classes: Classes = field(default_factory=Classes)
    reserved: tuple[Hashable, ...] = ()  # columns that are features only if they are named
    fit_weights: tuple[Hashable, ...] = ()  # a column that weights the fit, and not the scores
    sharing: Sharing = field(default=Sharing(), compare=False)

    kind: ClassVar[str]  # its name in a pickle
    kept: ClassVar[tuple[str, ...]]  # the fields that it needs to predict

    @property
    @abstractmethod
    def name(self) -> str:
        """Its label, if the user gives it none."""

    @abstractmethod
    def columns(self, task: Task) -> tuple[Hashable, ...]:
        """The columns that it predicts from."""

    @abstractmethod
    def fit(self, training: Training) -> Any:
        """The model, as users see it."""

    @abstractmethod
    def predict(self, model: Any, sample: Sample, wanted: Wanted = ()) -> Responses:
        """The model's predictions and any probabilities, and what else is `wanted`."""

    # What a learner can say about itself, where the default does not hold

    @property
    def leaf(self) -> "Learner":
        """The learner that fits single models: itself, unless it fits one to each segment."""
        return self

    def with_leaf(self, leaf: "Learner") -> "Learner":
        return leaf

    def target(self, task: Task) -> Hashable:
        """The outcome that it names itself, or else None."""
        return None

    def target_columns(self, task: Task) -> tuple[Hashable, ...]:
        """The columns that the outcome is computed from."""
        return task.targets

    def truth(self, task: Task) -> Array:
        require_columns(task.source, task.targets, "as the target")
        for name in task.targets:
            task.source.column(name).require_complete("target", name)
        columns = list(map(task.source.array, task.targets))
        return np.column_stack(columns) if len(columns) > 1 else columns[0]

    @property
    def abstains(self) -> str:
        """Why it may give NaN for a row, which the scores then leave out. Or else empty."""
        return ""

    def classifies(self, task: Task) -> bool:
        return False

    @property
    def predicts_in_batches(self) -> bool:
        """Whether a row's prediction is sure not to depend on the other new rows."""
        return True

    @property
    def ranks_rows(self) -> bool:
        """Whether it is sure to give probabilities or scores."""
        return False

    def gives_probabilities(self, model: Any) -> bool:
        """Whether this model is known to, before it is asked."""
        return False

    def prepared(
        self, task: Task, splits: Selection, metrics: Sequence[Metric], shown: bool
    ) -> Self:
        """The learner, ready for this run, or else an error. Users see models that are `shown`."""
        for metric in metrics:
            if metric.takes_model:
                raise ValueError(
                    f"{metric.name!r} is a scorer of (model, X, y), which needs an estimator. Use "
                    'a metric of (truth, prediction), such as "rmse".'
                )
        return self

    def with_classes(self, task: Task, pos_label: Any = None) -> Self:
        if not self.classifies(task):
            return replace(self, classes=Classes.read((), pos_label))
        labels = task.once("labels", lambda: set(labels_in(task.truth.ravel())))
        if len(task.targets) > 1:
            if not (labels <= {0, 1} and pos_label in (None, 1)):
                raise ValueError(
                    "To classify several targets, each must be 0 and 1, or False and True, with 1 "
                    "as the event. Recode them, or fit a model to each."
                )
            labels = set(labels_in(np.arange(2).astype(task.truth.dtype)))
        return replace(self, classes=Classes.read(labels, pos_label))

    def require_response(self, model: Any, responses: Responses, metric: Metric) -> None:
        """Refuse a metric that needs what this model turns out not to give."""
        if not responses.keys() & set(metric.methods):
            raise ValueError(
                f"{metric.name!r} needs probabilities, which {self.name} did not give. Choose "
                "another metric, or return a `probability_<class>` column for each class."
            )

    def features(self, sample: Sample) -> Any:
        """What a scorer of (model, X, y) is given. A learner that allows one must say."""
        raise TypeError(f"{self.name} has no features for a scorer.")

    def threshold(self, model: Any) -> float | None:
        """The probability from which it predicts the last of two classes, if it says."""
        return None

    # What a learner can do faster for many models at once

    def fit_each(self, training: Training, parts: RowSets) -> list[Any]:
        """A model for each set of places among the training rows."""
        return [self.fit(training.part(places)) for places in parts]

    def predict_each(
        self, models: Sequence[Any], sample: Sample, parts: RowSets, wanted: Wanted = ()
    ) -> Responses:
        """Each model's responses for its own set of places among the sample's rows, end to end."""
        pairs = zip(models, parts, strict=True)
        return joined_responses([self.predict(m, sample.part(at), wanted) for m, at in pairs])

    def fit_splits(
        self, task: Task, splits: Selection, runner: Runner, keep_models: bool
    ) -> Outcomes | None:
        """Outcomes with no scores, or None if it fits one split at a time.

        Any splits that it leaves waiting are then fitted one by one.
        """
        return None

    def scored_rows(self, predictions: Predictions) -> Predictions:
        """The predictions that count towards a score."""
        if self.abstains:
            predictions = predictions.predicted()
        return predictions.weighted()

    # Pickles

    @property
    def state(self) -> dict[str, Any]:
        """All that it needs to predict, with no class of ours in it."""
        fields = {name: getattr(self, name) for name in self.kept}
        return {"kind": self.kind, "classes": vars(self.classes), "fields": fields}


def with_truth(task: Task, learners: Sequence[Learner]) -> Task:
    """Each kind of learner checks the target in its own way, and the last one's reading stands."""
    used = [name for each in learners for name in (*each.columns(task), *each.fit_weights)]
    wanted = (*task.targets, *task.weighted_by, *used)
    task.source.load([name for name in wanted if name in task.source.places])
    one_of_each_kind = {type(learner.leaf): learner.leaf for learner in learners}
    for learner in one_of_each_kind.values():
        task.truth = learner.truth(task)
    return task
