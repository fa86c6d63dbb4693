"""Statistics of one or two columns.

A *kernel* computes a statistic for many replicates at once, on a *stack* of segments that are
padded to one length. An *estimand* says what is known of the quantity, such as its bounds.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from tidyresample.arrays.rows import Array
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.stacks import Stack
from tidyresample.statistics import moments
from tidyresample.statistics.base import (
    Binder,
    ColumnSums,
    Keys,
    Statistic,
    Summand,
    SummedColumns,
    finite,
    named,
    positive_weights,
    two_levels,
)
from tidyresample.statistics.estimands import CORRELATION, DEVIATION, NUMBER, PROBABILITY, Estimand
from tidyresample.statistics.ranks import Quantile, RocAuc
from tidyresample.statistics.weighted import Variable, WeightedStatistic, bound


@dataclass(frozen=True, repr=False)
class OfNumbers(Statistic):
    """One term, from a kernel that `make` builds out of numeric columns."""

    term: str
    columns: tuple[Hashable, ...]
    make: Callable[..., WeightedStatistic]
    reason: str  # why it may be undefined
    weights: tuple[Hashable, ...] = ()  # one column at most, which the kernel takes last
    estimand: Estimand = NUMBER
    needs_segment = False

    @property
    def undefined_when(self) -> str:
        return self.reason

    def weighted_by(self, column: Hashable) -> Statistic:
        return self

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]:
        weights = [source.name("weights", name) for name in self.weights]
        return named(source, *self.columns, *weights)

    def bind(self, source: FrameAdapter, keys: Keys) -> Binder:
        numbers = [Variable(finite(source, name), {name}, is_signed=True) for name in self.columns]
        weights = [Variable(positive_weights(source, name), {name}) for name in self.weights]
        estimand = self._estimand_of(numbers[0].values)
        return partial(_bound, self.term, numbers + weights, self.make, estimand)

    def _estimand_of(self, values: Array) -> Estimand:
        """What it estimates, if its first column has these values."""
        return self.estimand

    def __repr__(self) -> str:
        return f"<Statistic {self.term}>"


@dataclass(frozen=True, repr=False, kw_only=True)
class OfMoments(OfNumbers):
    """A function of sums and sums of products, which a lazy table's engine can add up."""

    formula: moments.Formula

    def weighted_by(self, column: Hashable) -> Statistic:
        """This statistic, for replicate weights in `column`."""
        if self.weights != (column,):
            return self
        # The replicate weights already hold these weights, which must not count twice.
        make = partial(moments.Moments, moments.mean)
        return replace(self, make=make, weights=(), formula=moments.mean)

    @property
    def sums(self) -> ColumnSums:
        """The count, the sums and the sums of products, in the order that `Moments` has them."""
        present = self.columns + self.weights
        # A weighted mean is the ratio of weight times value to weight.
        firsts = [present, self.weights] if self.weights else [(name,) for name in self.columns]
        seconds = [a + b for a, b in combinations_with_replacement(firsts, 2)]
        summands = tuple(Summand(factors, present) for factors in [(), *firsts, *seconds])
        return ColumnSums(summands, weights=self.weights)

    def of_sums(self, summed: SummedColumns) -> Statistic:
        """This statistic, for a frame whose rows hold its `sums` for parts of the data."""
        columns = tuple(summed.names[summand] for summand in self.sums.summands)
        centres = [summed.centres.get(name, 0.0) for name in self.columns]
        if self.weights:  # the values were centred before weighting, so the centre is added last
            make = partial(moments.Summed, self.formula, [0.0, 0.0], centres[0])
        else:
            make = partial(moments.Summed, self.formula, centres, 0.0)
        estimand = self._estimand(is_binary=self.columns[0] in summed.binary)
        return OfNumbers(self.term, columns, make, self.reason, estimand=estimand)

    def _estimand_of(self, values: Array) -> Estimand:
        # The first few values settle it for most columns.
        return self._estimand(_is_binary(values[:100]) and _is_binary(values))

    def _estimand(self, is_binary: bool) -> Estimand:
        is_mean = self.formula is moments.mean or bool(self.weights)
        if is_mean and is_binary:
            return Estimand(0, 1, is_share=True, is_weighted=bool(self.weights))
        if self.formula is moments.corr:
            return CORRELATION
        return DEVIATION if self.formula is moments.std else NUMBER


def of_quantile(term: str, column: Hashable, q: float, reason: str) -> Statistic:
    return OfNumbers(term, (column,), partial(Quantile, q), reason, estimand=Estimand(quantile=q))


@dataclass(frozen=True)
class AreaUnderRoc(Statistic):
    truth: Hashable
    score: Hashable
    pos_label: Any
    undefined_when = "one of the two classes has no rows"

    def weighted_by(self, column: Hashable) -> Statistic:
        return self

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]:
        return named(source, self.truth, self.score)

    def bind(self, source: FrameAdapter, keys: Keys) -> Binder:
        is_event, _ = two_levels(source, "truth", self.truth, "pos_label", self.pos_label)
        truth = Variable(is_event, {self.truth})
        score = Variable(finite(source, self.score), {self.score}, is_signed=True)
        term = f"roc_auc({self.truth}, {self.score})"
        return partial(_bound, term, [truth, score], RocAuc, PROBABILITY)


def _is_binary(values: Array) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _bound(
    term: str,
    variables: list[Variable],
    make: Callable[..., WeightedStatistic],
    estimand: Estimand,
    stack: Stack,
) -> WeightedStatistic:
    """The kernel for one stack, from variables that hold the data's whole columns."""
    stacked = [each._replace(values=stack.column(each.values)) for each in variables]
    statistic = bound(make, [term], stacked)
    statistic.estimand = estimand
    return statistic
