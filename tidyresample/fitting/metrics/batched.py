"""The common metrics for all sets of predictions at once. NaN is a score that is undefined.

Each function, called a *kernel*, takes the predictions of `count` sets and gives a score for each
set. `held.sets` has each prediction's set. `divisors` is for "rsq" alone: if given, it returns the
variances to divide by in place of the sets' own.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tidyresample.arrays.codes import Codes, similar_sets
from tidyresample.arrays.rows import Array, Mask, Positions, RowSets
from tidyresample.fitting.metrics.metric import Divisors, Metric, OfSets, errors_of, stray_labels
from tidyresample.fitting.metrics.responses import Classes, Predictions
from tidyresample.plans.stacks import Units
from tidyresample.statistics.ranks import RocAuc


def rmse(held: Predictions, count: int, divisors: Divisors) -> Array:
    return np.sqrt(_mse(held, count, divisors))


def mae(held: Predictions, count: int, divisors: Divisors) -> Array:
    return _means(held, count, abs(errors_of(held)))


def rsq(held: Predictions, count: int, divisors: Divisors) -> Array:
    variance = divisors() if divisors else variances(held, held.sets, count)
    return np.asarray(1 - _mse(held, count, divisors) / variance)


def variances(held: Predictions, sets: Positions, count: int) -> Array:
    """The variance of the truth in each of these sets. A constant has nothing to explain: NaN."""
    held = held._replace(sets=sets)
    # Measured from one of its own values, a constant is exactly 0.
    origins = np.zeros(count)
    origins[sets] = held.truth
    values = np.asarray(held.truth, dtype=float) - origins[sets]
    deviations = values - _means(held, count, values)[sets]
    mean_squares = _means(held, count, deviations**2)
    return np.where(mean_squares > 0, mean_squares, np.nan)


def _mse(held: Predictions, count: int, divisors: Divisors) -> Array:
    return _means(held, count, errors_of(held) ** 2)


def _r2(held: Predictions, count: int, divisors: Divisors) -> Array:
    """scikit-learn's R², which always divides by the set's own variance."""
    return rsq(held, count, None)


def _means(held: Predictions, count: int, values: Array) -> Array:
    """Each set's weighted mean of `values`, which has one for each prediction."""
    weighted = values if held.weights is None else values * held.weights
    totals = np.bincount(held.sets, weighted, count)
    return np.asarray(totals / np.bincount(held.sets, held.weights, count))


class _Classified:
    """A classifier's predictions. Each public method is named as scikit-learn's function is.

    Tables have a row for each set and a column for each class. They hold the weight of the rows
    that are of the class (`_actual`), that are predicted to be (`_called`), or both (`_hits`).
    `event` is the place of the positive one of two classes, and None if there are more.
    """

    def __init__(self, metric: Metric, held: Predictions, count: int) -> None:
        self.metric, self.held, self.count = metric, held, count
        self.average = metric.options.get("average")
        self.labels = held.classes.labels
        event = held.classes.event if metric.pos_label is None else metric.pos_label
        self.event = self.labels.index(event) if len(self.labels) == 2 else None
        if "predict" in metric.methods:  # any other label is one more class, which has no rows
            self.labels += tuple(stray_labels(held.responses["predict"], self.labels))
        self.truth = self._codes(held.truth)

    def accuracy_score(self) -> Array:
        return _means(self.held, self.count, self.truth == self._predicted)

    def balanced_accuracy_score(self) -> Array:
        n_classes = (self._actual > 0).sum(axis=1)
        return np.where(n_classes > 1, self._mean_recall(), np.nan)

    def precision_score(self) -> Array:
        return self._ratio(self._hits, self._called, needed=self._called)

    def recall_score(self) -> Array:
        if self.average == "macro":
            return self._mean_recall()
        return self._ratio(self._hits, self._actual, needed=self._actual)

    def f1_score(self) -> Array:
        return self._ratio(2 * self._hits, self._actual + self._called, needed=self._actual)

    def log_loss(self) -> Array:
        chances = self._chances
        of_truth = chances[np.arange(len(chances)), self.truth]
        least = np.finfo(chances.dtype).eps
        return _means(self.held, self.count, -np.log(of_truth.clip(least, 1 - least)))

    def brier_score_loss(self) -> Array:
        misses = self._chances - (self.truth[:, None] == np.arange(len(self.labels)))
        squares = (misses**2).sum(axis=1) if self.event is None else misses[:, self.event] ** 2
        return _means(self.held, self.count, squares)

    def roc_auc_score(self) -> Array:
        if self.event is not None:
            return self._ranked(RocAuc.area, self.event, self._event_scores())
        by_class = self._chances.T
        areas = np.column_stack(
            [self._ranked(RocAuc.area, code, chances) for code, chances in enumerate(by_class)]
        )
        # A class that neither the rows nor the model know is left out.
        model_knows = np.column_stack([self._any_in_set(chances != 0) for chances in by_class])
        is_known = model_knows | (self._actual > 0)
        mean = self._averaged(areas, self._actual if self.average == "weighted" else is_known)
        return np.where((is_known & np.isnan(areas)).any(axis=1), np.nan, mean)

    def average_precision_score(self) -> Array:
        assert self.event is not None
        return self._ranked(RocAuc.average_precision, self.event, self._event_scores())

    # From classes

    def _mean_recall(self) -> Array:
        """The mean over the classes that have rows, since the others have no recall."""
        return self._averaged(self._hits / self._actual, self._actual > 0)

    def _ratio(self, top: Array, bottom: Array, needed: Array) -> Array:
        """`top / bottom` for the event, or else averaged over the classes as `average` says.

        The event's ratio is undefined in a set where its entry in `needed` is 0.
        """
        if self.average in (None, "binary"):
            return np.where(needed > 0, top / bottom, np.nan)[:, self.event]
        if self.average == "micro":
            return np.asarray(top.sum(axis=1) / bottom.sum(axis=1))
        occurs = self._actual + self._called > 0
        ratios = np.where(bottom > 0, top / bottom, 0)
        return self._averaged(ratios, self._actual if self.average == "weighted" else occurs)

    def _averaged(self, table: Array, weights: Array) -> Array:
        totals = np.where(weights > 0, table * weights, 0).sum(axis=1)
        return np.asarray(totals / weights.sum(axis=1))

    def _codes(self, values: Array) -> Positions:
        """The place of each value among the labels."""
        codes = np.zeros(len(values), dtype=np.intp)
        for code, label in enumerate(self.labels):
            codes[values == label] = code
        return codes

    def _tally(self, codes: Positions, weights: Array) -> Array:
        """A table of the total weight of the rows that have each class's code."""
        width = len(self.labels)
        totals = np.bincount(self.held.sets * width + codes, weights, self.count * width)
        return totals.reshape(self.count, width)

    @cached_property
    def _weights(self) -> Array:
        return np.ones(len(self.truth)) if self.held.weights is None else self.held.weights

    @cached_property
    def _predicted(self) -> Positions:
        return self._codes(self.held.responses["predict"])

    @cached_property
    def _actual(self) -> Array:
        return self._tally(self.truth, self._weights)

    @cached_property
    def _called(self) -> Array:
        return self._tally(self._predicted, self._weights)

    @cached_property
    def _hits(self) -> Array:
        return self._tally(self.truth, np.where(self.truth == self._predicted, self._weights, 0))

    # From probabilities and scores

    @property
    def _chances(self) -> Array:
        missing = np.full((len(self.truth), len(self.labels)), np.nan)
        return self.held.responses.get("predict_proba", missing)

    def _event_scores(self) -> Array:
        """Each row's score for the event, by the first of the metric's methods that its set has."""
        responses = self.held.responses
        scores = np.full(len(self.truth), np.nan)
        for method in reversed(self.metric.methods):  # so that an earlier one overwrites a later
            if method not in responses:
                continue
            if responses[method].ndim > 1:
                values = responses[method][:, self.event]
            else:  # a lone score is that of the last class
                values = responses[method] if self.event == 1 else -responses[method]
            is_lacking = self._any_in_set(np.isnan(values))
            scores = np.where(is_lacking[self.held.sets], scores, values)
        return scores

    def _ranked(self, measure: Callable[..., Any], event: int, scores: Array) -> Array:
        """Each set's `measure`, a method of `RocAuc`, of how `scores` rank the class `event`."""
        sizes = np.bincount(self.held.sets, minlength=self.count)
        members = RowSets.sized(Codes(self.held.sets, sizes).order(), sizes)
        by_set = np.full(self.count, np.nan)
        # `rows` has a line for each of some sets of about one size, padded to one length.
        for sets, rows, is_real in similar_sets(members, 1):
            ranks = RocAuc(np.where(is_real, self.truth[rows] == event, np.nan), scores[rows])
            # A measure is a function of many replicates' row weights. Here there is one replicate.
            of_weights = measure(ranks, Units.rows(rows.shape))
            by_set[sets] = of_weights(self._weights[rows][None])[0]
        return np.where(self._any_in_set(np.isnan(scores)), np.nan, by_set)

    def _any_in_set(self, rows: Mask) -> Mask:
        return np.asarray(np.bincount(self.held.sets, rows, self.count) > 0)


_OF_ERRORS: dict[str, OfSets] = {
    "mean_absolute_error": mae,
    "mean_squared_error": _mse,
    "r2_score": _r2,
    "root_mean_squared_error": rmse,
}
_AVERAGES = ("macro", "micro", "weighted")


def with_kernel(metric: Metric, classes: Classes, n_targets: int) -> Metric:
    """The metric with a kernel in `of_sets`, if it is scikit-learn's and we have one to match."""
    from sklearn import metrics

    name = getattr(metric.function, "__name__", "")
    if getattr(metrics, name, None) is not metric.function:
        return metric
    options = {key: value for key, value in metric.options.items() if key != "pos_label"}
    kernel: OfSets | None = None
    if n_targets > 1 and not metric.by_target:
        pass  # no kernel scores several targets together
    elif not classes.labels:  # a regression
        if metric.methods == ("predict",) and not options:
            kernel = _OF_ERRORS.get(name)
    elif _can_classify(name, set(metric.methods), options, len(classes.labels)):
        kernel = partial(_classified, name, metric)
    return replace(metric, of_sets=kernel)


def _can_classify(name: str, methods: set[str], options: dict[str, Any], n_classes: int) -> bool:
    """Whether `_Classified` has this function, for these responses and with these options."""
    if name in ("accuracy_score", "balanced_accuracy_score"):
        return methods == {"predict"} and not options
    if name in ("precision_score", "recall_score", "f1_score"):
        average = options.pop("average", "binary")
        skips_absent = str(options.get("zero_division")) == "nan"
        if name == "recall_score" and skips_absent and average in _AVERAGES:
            del options["zero_division"]  # ours always does
        is_known = average in _AVERAGES or (average == "binary" and n_classes == 2)
        return methods == {"predict"} and is_known and not options
    if name in ("log_loss", "brier_score_loss"):
        return methods == {"predict_proba"} and not options
    if name in ("roc_auc_score", "average_precision_score") and n_classes == 2:
        return "predict" not in methods and not options
    if name == "roc_auc_score":
        is_known = options.pop("average", "macro") in ("macro", "weighted")
        return methods == {"predict_proba"} and is_known and options == {"multi_class": "ovr"}
    return False


def _classified(
    name: str, metric: Metric, held: Predictions, count: int, divisors: Divisors
) -> Array:
    scores: Array = getattr(_Classified(metric, held, count), name)()
    return scores
