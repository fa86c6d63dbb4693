"""The common metrics for all sets of predictions at once. NaN is a score that is undefined."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tidyresample.arrays.codes import Codes, similar_sets
from tidyresample.arrays.rows import Array, Positions, RowSets
from tidyresample.fitting.metrics.metric import Divisors, Metric, OfSets, errors_of
from tidyresample.fitting.metrics.responses import Classes, Predictions
from tidyresample.plans.stacks import Units
from tidyresample.statistics.ranks import RocAuc


def rmse(held: Predictions, count: int, divisors: Divisors) -> Array:
    return np.sqrt(_mse(held, count, divisors))


def mae(held: Predictions, count: int, divisors: Divisors) -> Array:
    return _mean(held, count, abs(errors_of(held)))


def rsq(held: Predictions, count: int, divisors: Divisors) -> Array:
    variance = divisors() if divisors else variances(held, held.sets, count)
    return np.asarray(1 - _mse(held, count, divisors) / variance)


def variances(held: Predictions, sets: Positions, count: int) -> Array:
    """That of the truth in each set. It is NaN for a constant, which leaves nothing to explain."""
    examples, held = np.zeros(count), held._replace(sets=sets)
    examples[sets] = held.truth
    values = np.asarray(held.truth, dtype=float) - examples[sets]
    found = _mean(held, count, (values - _mean(held, count, values)[sets]) ** 2)
    return np.where(found > 0, found, np.nan)


def _mse(held: Predictions, count: int, divisors: Divisors) -> Array:
    return _mean(held, count, errors_of(held) ** 2)


def _r2(held: Predictions, count: int, divisors: Divisors) -> Array:
    return rsq(held, count, None)


def _mean(held: Predictions, count: int, values: Array) -> Array:
    weighted = values if held.weights is None else values * held.weights
    return np.asarray(
        np.bincount(held.sets, weighted, count) / np.bincount(held.sets, held.weights, count)
    )


class _Classified:
    """A classifier's predictions. Each method is named as scikit-learn's function is."""

    def __init__(self, metric: Metric, held: Predictions, count: int) -> None:
        self.held, self.count, self.metric = held, count, metric
        self.labels, self.average = held.classes.labels, metric.options.get("average")
        event = held.classes.event if metric.pos_label is None else metric.pos_label
        self.event = self.labels.index(event) if len(self.labels) == 2 else None
        self.truth = self._codes(held.truth)

    def accuracy_score(self) -> Array:
        return _mean(self.held, self.count, self.truth == self._predicted)

    def balanced_accuracy_score(self) -> Array:
        recalls = self._averaged(self._hits / self._actual, self._actual > 0)
        return np.where((self._actual > 0).sum(axis=1) > 1, recalls, np.nan)

    def precision_score(self) -> Array:
        return self._of_classes(self._hits, self._called, self._called)

    def recall_score(self) -> Array:
        if self.average == "macro":  # a class with no rows has no recall
            return self._averaged(self._hits / self._actual, self._actual > 0)
        return self._of_classes(self._hits, self._actual, self._actual)

    def f1_score(self) -> Array:
        return self._of_classes(2 * self._hits, self._actual + self._called, self._actual)

    def log_loss(self) -> Array:
        chances = self._chances
        own, least = chances[np.arange(len(chances)), self.truth], np.finfo(chances.dtype).eps
        return _mean(self.held, self.count, -np.log(own.clip(least, 1 - least)))

    def brier_score_loss(self) -> Array:
        misses = self._chances - (self.truth[:, None] == np.arange(len(self.labels)))
        squares = (misses**2).sum(axis=1) if self.event is None else misses[:, self.event] ** 2
        return _mean(self.held, self.count, squares)

    def roc_auc_score(self) -> Array:
        if self.event is not None:
            return self._ranked(RocAuc.area, self.event, self._scores)
        chances = self._chances
        areas = np.column_stack(
            [self._ranked(RocAuc.area, k, own) for k, own in enumerate(chances.T)]
        )
        # A class that neither the rows nor the model know is left out.
        known = (
            self._actual
            + np.array([np.bincount(self.held.sets, own != 0, self.count) for own in chances.T]).T
            > 0
        )
        mean = self._averaged(areas, self._actual if self.average == "weighted" else known)
        return np.where((known & np.isnan(areas)).any(axis=1), np.nan, mean)

    def average_precision_score(self) -> Array:
        assert self.event is not None
        return self._ranked(RocAuc.average_precision, self.event, self._scores)

    def _of_classes(self, top: Array, bottom: Array, needed: Array) -> Array:
        """A ratio for the event, which is undefined without `needed` rows, or else its average."""
        if self.average in (None, "binary"):
            return np.where(needed > 0, top / bottom, np.nan)[:, self.event]
        if self.average == "micro":
            return np.asarray(top.sum(axis=1) / bottom.sum(axis=1))
        occurs = self._actual + self._called > 0
        ratios = np.where(bottom > 0, top / bottom, 0)
        return self._averaged(ratios, self._actual if self.average == "weighted" else occurs)

    def _averaged(self, by_class: Array, weights: Array) -> Array:
        return np.asarray(
            np.where(weights > 0, by_class * weights, 0).sum(axis=1) / weights.sum(axis=1)
        )

    def _ranked(self, measure: Callable[..., Any], event: int, scores: Array) -> Array:
        held, found = self.held, np.full(self.count, np.nan)
        sizes = np.bincount(held.sets, minlength=self.count)
        weights = np.ones(len(scores)) if held.weights is None else held.weights
        for sets, rows, real in similar_sets(
            RowSets.sized(Codes(held.sets, sizes).order(), sizes), 1
        ):
            ranks = RocAuc(np.where(real, self.truth[rows] == event, np.nan), scores[rows])
            found[sets] = measure(ranks, Units.rows(rows.shape))(weights[rows][None])[0]
        return np.where(np.bincount(held.sets, np.isnan(scores), self.count), np.nan, found)

    def _codes(self, values: Array) -> Positions:
        codes = np.zeros(len(values), dtype=np.intp)
        for code, label in enumerate(self.labels):
            codes[values == label] = code
        return codes

    def _by_class(self, codes: Positions, chosen: Array | bool = True) -> Array:
        held, width = self.held, len(self.labels)
        weights = chosen * (np.ones(len(codes)) if held.weights is None else held.weights)
        return np.bincount(held.sets * width + codes, weights, self.count * width).reshape(
            -1, width
        )

    @cached_property
    def _predicted(self) -> Positions:
        return self._codes(self.held.responses["predict"])

    @cached_property
    def _actual(self) -> Array:
        return self._by_class(self.truth)

    @cached_property
    def _called(self) -> Array:
        return self._by_class(self._predicted)

    @cached_property
    def _hits(self) -> Array:
        return self._by_class(self.truth, self.truth == self._predicted)

    @property
    def _chances(self) -> Array:
        missing = np.full((len(self.truth), len(self.labels)), np.nan)
        return self.held.responses.get("predict_proba", missing)

    @property
    def _scores(self) -> Array:
        """The event's, from the first of the metric's outputs that each set has."""
        held, scores = self.held, np.full(len(self.truth), np.nan)
        for output in filter(held.responses.__contains__, reversed(self.metric.methods)):
            values = held.responses[output]
            values = (
                values[:, self.event] if values.ndim > 1 else values * (1 if self.event else -1)
            )
            lacking = np.bincount(held.sets, np.isnan(values), self.count) > 0
            scores = np.where(lacking[held.sets], scores, values)
        return scores


_OF_ERRORS: dict[str, OfSets] = {
    "mean_absolute_error": mae,
    "mean_squared_error": _mse,
    "r2_score": _r2,
    "root_mean_squared_error": rmse,
}
_AVERAGES = ("macro", "micro", "weighted")


def with_kernel(metric: Metric, classes: Classes, n_targets: int) -> Metric:
    """One of scikit-learn's metrics with an `of_sets`, if we have one that gives its scores."""
    from sklearn import metrics

    name, methods = getattr(metric.function, "__name__", ""), set(metric.methods)
    if getattr(metrics, name, None) is not metric.function:
        return metric
    options = {key: each for key, each in metric.options.items() if key != "pos_label"}
    if (
        name == "recall_score"
        and str(options.get("zero_division")) == "nan"
        and options.get("average") in _AVERAGES
    ):
        del options["zero_division"]
    two, plain = len(classes.labels) == 2, methods == {"predict"}
    if n_targets > 1 and not metric.by_target:
        applies = False
    elif not classes.labels:
        return replace(metric, of_sets=_OF_ERRORS.get(name) if plain and not options else None)
    elif name in ("accuracy_score", "balanced_accuracy_score"):
        applies = plain and not options
    elif name in ("precision_score", "recall_score", "f1_score"):
        average = options.pop("average", "binary")
        applies = plain and not options and (average in _AVERAGES or (two and average == "binary"))
    elif name in ("log_loss", "brier_score_loss"):
        applies = methods == {"predict_proba"} and not options
    elif name == "roc_auc_score" and not two:
        each_class = options.pop("multi_class", None) == "ovr" and methods == {"predict_proba"}
        applies = (
            each_class and options.pop("average", "macro") in ("macro", "weighted") and not options
        )
    else:
        ranks = name in ("roc_auc_score", "average_precision_score")
        applies = ranks and two and "predict" not in methods and not options
    return replace(metric, of_sets=partial(_classified, name, metric) if applies else None)


def _classified(
    name: str, metric: Metric, held: Predictions, count: int, divisors: Divisors
) -> Array:
    scores: Array = getattr(_Classified(metric, held, count), name)()
    return scores
