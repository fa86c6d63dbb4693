"""The difference of a statistic between two arms."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from tidyresample.inference.kernels.base import Kernel, WeightedStatistic
from tidyresample.plans.arrays import Array, Mask
from tidyresample.plans.stacks import Rearranged, Units

_NO_ARM = 2


class Difference(Kernel):
    """Arm 1 less arm 0, which is `relative` to arm 0 for a lift."""

    def __init__(
        self, make: Callable[..., Kernel], relative: bool, arm: Array, *columns: Array
    ) -> None:
        super().__init__(arm, *columns)
        self.make, self.relative = make, relative
        self.arms = [
            make(np.where(arm == side, columns[0], np.nan), *columns[1:]) for side in (0, 1)
        ]
        self.stacks = self.arms[0].stacks

    def with_columns(self, *columns: Array) -> Kernel:
        return Difference(self.make, self.relative, *columns)

    def weighted(self, units: Units, std_errors: bool = True) -> WeightedStatistic:
        of_first, of_second = (arm.weighted(units, std_errors) for arm in self.arms)
        return lambda counts: self._compared(of_first(counts), of_second(counts))

    def leave_out(self, units: Units) -> Array:
        first, second = (arm.leave_out(units) for arm in self.arms)
        return contrast(first, second, self.relative)

    def rearranged(self, changes: Sequence[bool], how: Rearranged, std_errors: bool) -> Array:
        apart = set(changes[1:]) == {not changes[0]} and (changes[0] or how.one_to_one)
        if std_errors or not apart:
            return super().rearranged(changes, how, std_errors)
        # The values keep together, so a shuffle only changes which arm each row counts for.
        if changes[0]:
            arms = how.apply(self._sides)
        else:
            arms = np.empty(how.draws.shape, dtype=np.uint8)
            places = how.draws.reshape(len(arms), -1)
            np.put_along_axis(arms.reshape(places.shape), places, self._sides.ravel(), axis=1)
        first, second = (self._pooled((arms == side).view(np.uint8)) for side in (0, 1))
        return self._compared(first, second)

    def tested(self, changes: Sequence[bool], flips: bool) -> Mask | None:
        within_arms = self.arms[0].tested(changes[1:], flips)
        # Parting the arms from the outcome tests the difference in every coefficient.
        return None if within_arms is None else within_arms | (changes[0] != changes[1])

    @cached_property
    def _sides(self) -> Array:
        return np.nan_to_num(self.columns[0], nan=_NO_ARM).astype(np.uint8)

    @cached_property
    def _pooled(self) -> WeightedStatistic:
        return self.make(*self.columns[1:]).weighted(Units.rows(self.shape), std_errors=False)

    def _compared(self, first: Array, second: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.relative:  # by the delta method
                std_errors = np.hypot(first[1] * second[0] / first[0], second[1]) / abs(first[0])
            else:
                std_errors = np.hypot(first[1], second[1])
        return np.array([contrast(first[0], second[0], self.relative), std_errors])


def contrast(first: Array, second: Array, relative: bool) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):  # infinity less infinity is undefined
        return np.asarray((second - first) / first if relative else second - first)
