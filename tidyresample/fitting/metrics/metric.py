"""A metric: what it needs from a model, when it is defined, and which way is better.

A *response* is what a model gives for a row: a prediction, probabilities or a decision score.
`held` has the responses for held-out rows beside their truth, in numbered *sets* that each get a
score. The *event* is the positive one of two classes.
"""

import pickle
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import Array
from tidyresample.fitting.metrics.responses import Classes, Output, Predictions, labels_in

WEIGHT = "sample_weight"
Better: TypeAlias = Literal["higher", "lower"]
# Each set's variance, by which "rsq" divides.
Spread: TypeAlias = Callable[[Predictions], Array]
Divisors: TypeAlias = Callable[[], Array] | None  # the same, to be computed if they are needed
# The scores of so many sets at once.
OfSets: TypeAlias = Callable[[Predictions, int, Divisors], Array]


class Call(NamedTuple):
    """What a metric's function is about to be given."""

    truth: Array
    response: Array
    options: Mapping[str, Any]
    n_classes: int


@dataclass(frozen=True, eq=False, repr=False)
class Metric:
    """A scoring function with what it needs of a model, to go in `metrics`.

    See Also
    --------
    metric : make one from your own function
    scaled_error : make MASE or RMSSE
    """

    name: str
    function: Callable[..., Any]  # of (truth, response, **options), or else of (model, X, truth)
    methods: tuple[Output, ...] = ("predict",)  # the first that the model has gives the response
    better: Better | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    sign: int = 1  # -1 for a scorer that negates its function
    takes_model: bool = False
    takes_labels: bool = False  # it is told every class, in `labels`
    response_is_declared: bool = True
    ranks: bool = False  # it depends on the order of the rows' scores, as AUC does
    drops_absent: bool = False  # classes that neither the rows nor the model know are left out
    recodes: bool = False  # two classes reach it as 1 for the event and 0 for the other
    needs_event: bool = False  # its value depends on which class that is
    assumes_event: bool = True  # as scikit-learn's functions do, which take 1 for it
    pos_label: Any = None  # an event of its own
    is_defined: Callable[[Call], bool] | None = None
    by_target: bool = False  # of several targets, it is the mean of their own scores
    builtin: str = ""  # its name, if it is one of ours
    of_sets: OfSets | None = None  # a kernel, which scores many sets without calling `function`
    naive: Mapping[str, Any] | None = None  # the settings of the forecast that it is scaled by
    takes_weights: bool = True  # false of a scorer that declined them, by metadata routing

    def __repr__(self) -> str:
        return f"<Metric {self.name}>"

    def __getstate__(self) -> bytes:
        import cloudpickle  # which can pickle a lambda

        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def knows_event(self, classes: Classes) -> bool:
        """Whether it is plain which class is the event. Of 1 and 2, either could be."""
        if classes.event_is_named or classes.labels in ((0, 1), (-1, 1)):
            return True
        return self.assumes_event and bool(classes.event == 1)

    def merits(self, scores: Array) -> Array:
        """The scores, turned so that higher is better."""
        return -scores if self.better == "lower" else scores

    def require_no_model(self, argument: str) -> None:
        if self.takes_model:
            raise ValueError(
                f"{argument} scores the predictions that were kept, and {self.name!r} needs the "
                "model. Use a metric of (truth, response)."
            )

    def require_direction(self) -> None:
        if self.better is None:
            raise ValueError(
                f"{self.name!r} does not say which way is better, so it cannot choose a model. "
                'Name another metric, or declare it with tr.metric(fn, better="lower").'
            )

    def score(self, held: Predictions) -> float:
        """The score of all these rows, by a call of the function. NaN if it is undefined."""
        if self.by_target and held.truth.ndim == 2:
            return float(np.mean([self.score(part) for part in self._by_target(held)]))
        call = self.call(held)
        if call is None or (self.is_defined and not self.is_defined(call)):
            return np.nan
        return self.sign * float(self.function(call.truth, call.response, **call.options))

    def scores(
        self,
        held: Predictions,
        count: int,
        spread: Spread | None = None,
        step: Callable[[int], AbstractContextManager[Any]] = nullcontext,
        among: Predictions | None = None,
    ) -> Array:
        """A score for each of `count` sets. An empty set's is NaN.

        `spread` gives the variances that "rsq" divides by, if they are not the sets' own. It is
        applied to the outcomes in `among`, which by default are those in `held`. `step` surrounds
        each call of the function.
        """
        scores = np.full(count, np.nan)
        if not len(held.sets):
            return scores
        if self.of_sets is not None:
            return self._scores_by_kernel(held, count, spread, held if among is None else among)
        for place, members in enumerate(Codes(held.sets, np.bincount(held.sets)).members()):
            if len(members):
                with step(place):
                    scores[place] = self.score(held.take(members).complete())
        return scores

    def _scores_by_kernel(
        self, held: Predictions, count: int, spread: Spread | None, among: Predictions
    ) -> Array:
        assert self.of_sets is not None
        # `of_sets` scores all the sets in one call, for one target at a time.
        if not self.takes_weights:
            held = held._replace(weights=None)
        by_target = []
        for part, outcomes in zip(self._by_target(held), self._by_target(among), strict=True):
            divisors = partial(spread, outcomes) if spread else None
            with np.errstate(invalid="ignore", divide="ignore"):
                by_target.append(self.of_sets(part, count, divisors))
        return np.asarray(self.sign * np.mean(by_target, axis=0))

    def require_usable(self, held: Predictions) -> None:
        """Refuse missing or infinite errors now, so that the failure is that of their own split.

        `of_sets` would meet them only once all the fits are done.
        """
        takes_errors = self.builtin or not held.classes.labels
        if takes_errors:
            for part in self._by_target(held):
                errors_of(part)  # which raises

    def _by_target(self, held: Predictions) -> list[Predictions]:
        """Each target's predictions if the metric scores them apart, or else all of them."""
        if self.by_target and held.truth.ndim == 2:
            return [held.of_target(j) for j in range(held.truth.shape[1])]
        return [held]

    def score_model(self, model: Any, features: Any, held: Predictions) -> float:
        """The score by a function of (model, X, y). NaN if no row has any weight."""
        if held.weights is not None and not held.weights.any():
            return np.nan
        weights = {} if held.weights is None else {WEIGHT: held.weights.copy()}
        return float(self.function(model, features, held.truth.copy(), **weights))

    def call(self, held: Predictions) -> Call | None:
        """The arguments for the function, or None if the model gave no response that it takes.

        The arrays are copies, since a function may overwrite them.
        """
        method = next((method for method in self.methods if method in held.responses), None)
        if method is None:
            return None
        truth = held.truth
        response = held.responses[method]
        labels = held.classes.labels
        if truth.ndim == 2:  # it takes the targets together, and so has no classes to choose from
            labels = ()
        elif len(labels) == 2 and self.recodes:  # to 1 for the event, and 0 for the other class
            response = self._as_of_event(response, method, held.classes)
            truth = (truth == held.classes.event).astype(int)
            labels = (0, 1)
        elif len(labels) == 2:
            response = _for_class(response, method, labels, self.pos_label)
        elif self.drops_absent and method == "predict_proba" and "labels" not in self.options:
            response, labels = _without_absent(truth, response, labels)
        options = dict(self.options)
        if self.takes_labels and labels:
            strays = stray_labels(response, labels) if method == "predict" else []
            options.setdefault("labels", [*labels, *strays])
        if held.weights is not None and self.takes_weights:
            options[WEIGHT] = held.weights.copy()
        return Call(truth.copy(), response.copy(), options, len(labels))

    def _as_of_event(self, response: Array, method: Output, classes: Classes) -> Array:
        """The event's probability or score, or 1 where it is predicted and 0 for the other class.

        Any other label is -1, but 0 for scikit-learn's metrics that ask only about the event.
        """
        if method != "predict":
            return _for_class(response, method, classes.labels, classes.event)
        is_event = response == classes.event
        if self.needs_event and self.assumes_event:
            return np.asarray(is_event).astype(int)
        is_class = (response == classes.labels[0]) | (response == classes.labels[1])
        return np.where(is_class, is_event, -1)


def _for_class(response: Array, method: Output, labels: tuple[Any, ...], label: Any) -> Array:
    """The probability or score of the one of two classes that has `label`, or else the last."""
    place = 1 if label is None else labels.index(label)
    if method == "predict_proba":
        return response[:, place]
    return -response if method == "decision_function" and place == 0 else response


def _without_absent(
    truth: Array, chances: Array, labels: tuple[Any, ...]
) -> tuple[Array, tuple[Any, ...]]:
    """The probabilities and labels of the classes that the rows or the model know."""
    is_known = np.logical_or(chances.any(axis=0), [label in truth for label in labels])
    labels = tuple(compress(labels, is_known))
    chances = chances[:, is_known]
    return chances[:, 1] if len(labels) == 2 else chances, labels


def stray_labels(predicted: Array, labels: tuple[Any, ...]) -> list[Any]:
    """The distinct predictions that are not classes, such as a model's label for outliers."""
    is_stray = np.ones(len(predicted), dtype=bool)
    for label in labels:
        is_stray &= predicted != label
    return list(dict.fromkeys(labels_in(predicted[is_stray])))


def errors_of(held: Predictions) -> Array:
    """The truth less the prediction, which must be finite."""
    errors: Array = np.asarray(held.truth, float) - np.asarray(held.responses["predict"], float)
    if not np.isfinite(errors).all():
        raise ValueError("Some predictions or outcomes are missing or infinite. Check the model.")
    return errors
