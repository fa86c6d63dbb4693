"""A metric: what it needs from a model, when it is defined, and which way is better."""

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
from tidyresample.fitting.metrics.responses import Classes, Output, Predictions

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
    """A scoring function with what it needs of a model, as `metric` returns it.

    `function` takes `(truth, response, **options)`, or else `(model, X, truth)`.
    """

    name: str
    function: Callable[..., Any]
    methods: tuple[Output, ...] = ("predict",)  # the first that the model has gives the response
    better: Better | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    sign: int = 1
    takes_model: bool = False
    takes_labels: bool = False
    response_is_declared: bool = True
    ranks: bool = False
    drops_absent: bool = False  # classes that neither the rows nor the model know are left out
    recodes: bool = False  # two classes reach it as 1 for the event and 0 for the other
    needs_event: bool = False  # its value depends on which class that is
    assumes_event: bool = True  # as scikit-learn's functions do, which take 1 for it
    pos_label: Any = None  # an event of its own
    is_defined: Callable[[Call], bool] | None = None
    by_target: bool = False  # of several targets, it is the mean of their own scores
    builtin: str = ""  # its name, if it is one of ours
    of_sets: OfSets | None = None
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
        """Of classes such as 1 and 2, either could be the event."""
        indicator = classes.labels in ((0, 1), (-1, 1))
        return classes.event_is_named or indicator or (self.assumes_event and classes.event == 1)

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
        """NaN if the score is undefined for these rows."""
        if self.by_target and held.truth.ndim == 2:
            return float(np.mean(list(map(self.score, self._parts(held)))))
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
            held = held if self.takes_weights else held._replace(weights=None)
            by_target = []
            for part, outcomes in zip(self._parts(held), self._parts(among or held), strict=True):
                divisors = partial(spread, outcomes) if spread else None
                with np.errstate(invalid="ignore", divide="ignore"):
                    by_target.append(self.of_sets(part, count, divisors))
            return np.asarray(self.sign * np.mean(by_target, axis=0))
        for place, members in enumerate(Codes(held.sets, np.bincount(held.sets)).members()):
            if len(members):
                with step(place):
                    scores[place] = self.score(held.take(members).complete())
        return scores

    def require_usable(self, held: Predictions) -> None:
        """Refuse now, beside the fit, what `of_sets` would refuse once all the fits are done."""
        for own in self._parts(held) if self.builtin or not held.classes.labels else ():
            errors_of(own)

    def _parts(self, held: Predictions) -> list[Predictions]:
        apart = self.by_target and held.truth.ndim == 2
        return list(map(held.of_target, range(held.truth.shape[1]))) if apart else [held]

    def score_model(self, model: Any, features: Any, held: Predictions) -> float:
        if held.weights is not None and not held.weights.any():
            return np.nan
        weights = {} if held.weights is None else {WEIGHT: held.weights.copy()}
        return float(self.function(model, features, held.truth.copy(), **weights))

    def call(self, held: Predictions) -> Call | None:
        """The arguments, which the function may overwrite. None if there is no response."""
        method = next((method for method in self.methods if method in held.responses), None)
        if method is None:
            return None
        truth, response, labels = held.truth, held.responses[method], held.classes.labels
        if truth.ndim == 2:  # it takes the targets together, and so has no classes to choose from
            labels = ()
        elif len(labels) == 2:
            event = held.classes.event if self.recodes else self.pos_label
            place = 1 if event is None else labels.index(event)
            if method == "predict_proba":
                response = response[:, place]
            elif method == "decision_function" and place == 0:
                response = -response
            if self.recodes:
                truth, labels = (truth == event).astype(int), (0, 1)
                response = (response == event).astype(int) if method == "predict" else response
        elif self.drops_absent and method == "predict_proba" and "labels" not in self.options:
            present = np.logical_or(response.any(axis=0), [label in truth for label in labels])
            labels, response = tuple(compress(labels, present)), response[:, present]
            response = response[:, 1] if len(labels) == 2 else response
        options = dict(self.options)
        if self.takes_labels and labels:
            options.setdefault("labels", list(labels))
        if held.weights is not None and self.takes_weights:
            options["sample_weight"] = held.weights.copy()
        return Call(truth.copy(), response.copy(), options, len(labels))


def errors_of(held: Predictions) -> Array:
    errors: Array = np.asarray(held.truth, float) - np.asarray(held.responses["predict"], float)
    if not np.isfinite(errors).all():
        raise ValueError("Some predictions or outcomes are missing or infinite. Check the model.")
    return errors
