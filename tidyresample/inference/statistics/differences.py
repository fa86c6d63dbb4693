"""A statistic in one arm against the same statistic in the other."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from tidyresample.frames.adapter import FrameAdapter
from tidyresample.inference.kernels.arms import Difference, contrast
from tidyresample.inference.statistics.samples import OfKernel, Sample, Variable, two_levels
from tidyresample.plans.arrays import Array
from tidyresample.plans.stacks import Stack
from tidyresample.running.batched.gathered import Gathered, OfRows, RowFunction
from tidyresample.running.batched.statistic import ColumnSums, Keys, Statistic, Summand

InnerT = TypeVar("InnerT", bound=Statistic)


@dataclass(frozen=True)
class _BetweenArms(Statistic, Generic[InnerT]):
    statistic: InnerT
    between: Hashable
    treated: Any
    relative: bool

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

    @property
    def sums(self) -> ColumnSums | None:
        inner = self.statistic.sums
        return inner and inner._replace(between=(self.between, *inner.between))

    def of_sums(
        self, names: Mapping[Summand, Hashable], centres: Mapping[Hashable, float]
    ) -> Statistic:
        inner: Any = self.statistic.of_sums(names, centres)
        return replace(self, statistic=inner)

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable] | None:
        between = source.name("between", self.between)
        inner = self.statistic.names(source, (*keys, between))
        return None if inner is None else list(dict.fromkeys([between, *inner]))

    def _arms(self, source: FrameAdapter) -> tuple[Array, str]:
        """Each row's arm, and the words that say which way the difference goes."""
        arm, (first, second) = two_levels(source, "between", self.between, "treated", self.treated)
        return arm, f"{second} / {first} - 1" if self.relative else f"{second} - {first}"


class KernelDifference(_BetweenArms[OfKernel], OfKernel):
    def sampler(self, source: FrameAdapter, keys: Keys) -> Callable[[Stack], Sample]:
        arm, direction = self._arms(source)
        inner = self.statistic.sampler(source, (*keys, self.between))

        def sample(stack: Stack) -> Sample:
            own = inner(stack)
            return Sample(
                [f"{term}: {direction}" for term in own.terms],
                [Variable(stack.column(arm), {self.between}), *own.variables],
                partial(Difference, own.make, self.relative),
                own.separable,
            )

        return sample


class RowDifference(_BetweenArms[OfRows], OfRows):
    def function(self, source: FrameAdapter) -> RowFunction:
        (arm, direction), inner = self._arms(source), self.statistic.function(source)

        def estimates(gathered: Gathered) -> Array:
            arms = gathered.take(self.between, arm)
            parts = [gathered.where(arms == side) for side in (0, 1)]
            first, second = (
                np.where(part.sets.sizes[:, None] > 0, inner.estimates(part), np.nan)
                for part in parts
            )
            return contrast(first, second, self.relative)

        return RowFunction([f"{term}: {direction}" for term in inner.terms], estimates)
