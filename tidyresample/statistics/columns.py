"""Statistics of one or two columns."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Set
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
    finite,
    named,
    positive_weights,
    two_levels,
)
from tidyresample.statistics.estimands import CORRELATION, DEVIATION, Estimand
from tidyresample.statistics.ranks import RocAuc
from tidyresample.statistics.weighted import Variable, WeightedStatistic, bound


@dataclass(frozen=True, repr=False)
class OfNumbers(Statistic):
    term: str
    columns: tuple[Hashable, ...]
    make: Callable[..., WeightedStatistic]
    reason: str
    weights: tuple[Hashable, ...] = ()  # one column at most, which the kernel takes last
    estimand: Estimand | None = None  # if the kernel does not know it
    needs_segment = False

    @property
    def undefined_when(self) -> str:
        return self.reason

    def weighted_by(self, column: Hashable) -> Statistic:
        return self

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]:
        return named(source, *self.columns, *(source.name("weights", w) for w in self.weights))

    def bind(self, source: FrameAdapter, keys: Keys) -> Binder:
        read = [Variable(finite(source, name), {name}, is_signed=True) for name in self.columns]
        read += [Variable(positive_weights(source, name), {name}) for name in self.weights]
        return partial(_bound, self.term, read, self.make, self._estimand_of(read[0].values))

    def _estimand_of(self, values: Array) -> Estimand | None:
        """What it estimates, if its first column has these values."""
        return self.estimand

    def __repr__(self) -> str:
        return f"<Statistic {self.term}>"


@dataclass(frozen=True, repr=False, kw_only=True)
class OfMoments(OfNumbers):
    formula: moments.Formula

    def weighted_by(self, column: Hashable) -> Statistic:
        if self.weights != (column,):
            return self
        return replace(
            self, make=partial(moments.Moments, moments.mean), weights=(), formula=moments.mean
        )

    @property
    def sums(self) -> ColumnSums:
        """The count, the sums and the sums of products, in the order that `Moments` has them."""
        # A weighted mean is the ratio of weight times value to weight.
        present = self.columns + self.weights
        firsts = [present, self.weights] if self.weights else [(name,) for name in self.columns]
        seconds = [a + b for a, b in combinations_with_replacement(firsts, 2)]
        summands = tuple(Summand(factors, present) for factors in [(), *firsts, *seconds])
        return ColumnSums(summands, weights=self.weights)

    def of_sums(
        self,
        names: Mapping[Summand, Hashable],
        centres: Mapping[Hashable, float],
        binary: Set[Hashable],
    ) -> Statistic:
        columns = tuple(names[summand] for summand in self.sums.summands)
        at = [centres.get(name, 0.0) for name in self.columns]
        at, level = ([0.0, 0.0], at[0]) if self.weights else (at, 0.0)
        make = partial(moments.Summed, self.formula, at, level)
        estimand = self._estimand(is_binary=self.columns[0] in binary)
        return OfNumbers(self.term, columns, make, self.reason, estimand=estimand)

    def _estimand_of(self, values: Array) -> Estimand | None:
        def is_binary(some: Array) -> bool:
            return bool(((some == 0) | (some == 1) | np.isnan(some)).all())

        return self._estimand(is_binary(values[:100]) and is_binary(values))  # most fail at once

    def _estimand(self, is_binary: bool) -> Estimand | None:
        if is_binary and (self.formula is moments.mean or self.weights):
            return Estimand(0, 1, is_share=True, is_weighted=bool(self.weights))
        return {moments.corr: CORRELATION, moments.std: DEVIATION}.get(self.formula)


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
        truth, _ = two_levels(source, "truth", self.truth, "pos_label", self.pos_label)
        score = Variable(finite(source, self.score), {self.score}, is_signed=True)
        term = f"roc_auc({self.truth}, {self.score})"
        return partial(_bound, term, [Variable(truth, {self.truth}), score], RocAuc, None)


def _bound(
    term: str,
    variables: list[Variable],
    make: Callable[..., WeightedStatistic],
    estimand: Estimand | None,
    stack: Stack,
) -> WeightedStatistic:
    stacked = [each._replace(values=stack.column(each.values)) for each in variables]
    statistic = bound(make, [term], stacked)
    statistic.estimand = estimand or statistic.estimand
    return statistic
