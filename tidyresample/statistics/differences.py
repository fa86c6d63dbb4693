"""A statistic in one arm against the same statistic in the other."""

from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tidyresample.arrays.rows import Array, Mask
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.stacks import Rearranged, Stack, Units
from tidyresample.statistics.base import (
    Binder,
    BoundStatistic,
    ColumnSums,
    Keys,
    Statistic,
    Summand,
    two_levels,
)
from tidyresample.statistics.gathered import Gathered, RowStatistic
from tidyresample.statistics.weighted import (
    Influences,
    OfCounts,
    Variable,
    WeightedStatistic,
    bound,
)

_NO_ARM = 2


@dataclass(frozen=True)
class Difference(Statistic):
    statistic: Statistic
    between: Hashable
    treated: Any
    relative: bool
    is_tested: bool = False

    @property
    def undefined_when(self) -> str:
        zero = ", or it is 0 in both" * self.relative
        return (
            f"an arm of {self.between!r} has no rows, or in one arm "
            f"{self.statistic.undefined_when}{zero}"
        )

    @property
    def stacks(self) -> bool:
        return self.statistic.stacks

    def weighted_by(self, column: Hashable) -> Statistic | None:
        inner = self.statistic.weighted_by(column)
        return inner and replace(self, statistic=inner)

    def for_tests(self) -> Statistic:
        return replace(self, is_tested=True)

    @property
    def sums(self) -> ColumnSums | None:
        inner = self.statistic.sums
        return inner and inner._replace(between=(self.between, *inner.between))

    def of_sums(
        self,
        names: Mapping[Summand, Hashable],
        centres: Mapping[Hashable, float],
        binary: Set[Hashable],
    ) -> Statistic:
        return replace(self, statistic=self.statistic.of_sums(names, centres, binary))

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable] | None:
        between = source.name("between", self.between)
        inner = self.statistic.names(source, (*keys, between))
        return None if inner is None else list(dict.fromkeys([between, *inner]))

    def bind(self, source: FrameAdapter, keys: Keys) -> Binder:
        arm, (first, second) = two_levels(source, "between", self.between, "treated", self.treated)
        direction = f"{second} / {first} - 1" if self.relative else f"{second} - {first}"
        bind_inner = self.statistic.bind(source, (*keys, self.between))

        def bind(stack: Stack) -> BoundStatistic:
            inner = bind_inner(stack)
            terms = [f"{term}: {direction}" for term in inner.terms]
            if isinstance(inner, RowStatistic):
                return RowStatistic(terms, partial(self._of_rows, inner, arm), stack)
            assert isinstance(inner, WeightedStatistic)
            variables = [Variable(stack.column(arm), {self.between}), *inner.variables]
            difference = bound(partial(ArmDifference, inner, self), terms, variables)
            difference.separable = inner.separable
            return difference

        return bind

    def _of_rows(self, inner: RowStatistic, arm: Array, gathered: Gathered) -> Array:
        arms = gathered.take(self.between, arm)
        parts = [gathered.where(arms == side) for side in (0, 1)]
        first, second = (
            np.where(part.sets.sizes[:, None] > 0, inner.estimates(part), np.nan) for part in parts
        )
        return contrast(first, second, self.relative)


class ArmDifference(WeightedStatistic):
    """Arm 1 less arm 0, which is `relative` to arm 0 for a lift."""

    def __init__(
        self, inner: WeightedStatistic, of: Difference, arm: Array, *columns: Array
    ) -> None:
        super().__init__(arm, *columns)
        self.make, self.inner, self.of, self.relative = inner.with_columns, inner, of, of.relative
        self.arms = [
            self.make(np.where(arm == side, columns[0], np.nan), *columns[1:]) for side in (0, 1)
        ]
        self.stacks = self.arms[0].stacks

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return ArmDifference(self.inner, self.of, *columns)

    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts:
        if (
            std_errors and not units.are_rows and self.influences(units)
        ):  # a group may span the arms
            return self.linearised(units, len(self.columns))
        of_first, of_second = (arm.weighted(units, std_errors) for arm in self.arms)
        return lambda counts: self._compared(of_first(counts), of_second(counts))

    def influences(self, units: Units) -> Influences | None:
        of_first, of_second = (arm.influences(units) for arm in self.arms)
        if of_first is None or of_second is None:
            return None

        def of_counts(counts: Array) -> tuple[Array, Array]:
            (first, on_first), (second, on_second) = of_first(counts), of_second(counts)
            by_first, by_second = (np.expand_dims(each, -1) for each in self._slopes(first, second))
            return contrast(
                first, second, self.relative
            ), on_second * by_second - on_first * by_first

        return of_counts

    def leave_out(self, units: Units) -> Array | None:
        first, second = (arm.leave_out(units) for arm in self.arms)
        if first is None or second is None:
            return None
        return contrast(first, second, self.relative)

    def of_changes(self, changes: Sequence[bool], how: Rearranged, std_errors: bool) -> Array:
        apart = set(changes[1:]) == {not changes[0]} and (changes[0] or how.one_to_one)
        if not (apart and how.units.are_rows):
            return super().of_changes(changes, how, std_errors)
        # The values keep together, so a shuffle only changes which arm each row counts for.
        if changes[0]:
            arms = how.apply(self._sides)
        else:
            arms = np.empty(how.draws.shape, dtype=np.uint8)
            places = how.draws.reshape(len(arms), -1)
            np.put_along_axis(arms.reshape(places.shape), places, self._sides.ravel(), axis=1)
        first, second = (self._pooled((arms == side).view(np.uint8)) for side in (0, 1))
        return self._compared(first, second)

    def tested_by(self, changes: Sequence[bool], flips: bool) -> Mask | None:
        within_arms = self.arms[0].tested_by(changes[1:], flips)
        # Parting the arms from the outcome tests the difference in every coefficient.
        return None if within_arms is None else within_arms | (changes[0] != changes[1])

    @cached_property
    def _sides(self) -> Array:
        return np.nan_to_num(self.columns[0], nan=_NO_ARM).astype(np.uint8)

    @cached_property
    def _pooled(self) -> OfCounts:
        return self.make(*self.columns[1:]).weighted(Units.rows(self.shape))

    def _compared(self, first: Array, second: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            by_first, by_second = self._slopes(first[0], second[0])
            std_errors = np.hypot(first[1] * by_first, second[1] * by_second)
        return np.array([contrast(first[0], second[0], self.relative), std_errors])

    def _slopes(self, first: Array, second: Array) -> tuple[Array | int, Array | int]:
        """How fast the contrast moves with each arm, for the delta method."""
        if not self.relative:
            return 1, 1
        # A lift's error grows with the lift, which would hide a large one from a test. So a test
        # takes the slope at no lift, as Fieller's does.
        return 1 / first if self.of.is_tested else second / first**2, 1 / first


def contrast(first: Array, second: Array, relative: bool) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):  # infinity less infinity is undefined
        return np.asarray((second - first) / first if relative else second - first)
