"""The difference of a statistic between two arms."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from tidyresample.inference.kernels.base import Kernel, Units, WeightedStatistic
from tidyresample.plans.arrays import Array


class Difference(Kernel):
    """Arm 1 less arm 0."""

    def __init__(self, make: Callable[..., Kernel], arm: Array, *columns: Array) -> None:
        super().__init__(arm, *columns)
        self.make = make
        self.arms = [
            make(np.where(arm == side, columns[0], np.nan), *columns[1:]) for side in (0, 1)
        ]

    def with_columns(self, *columns: Array) -> Kernel:
        return Difference(self.make, *columns)

    def weighted(self, units: Units) -> WeightedStatistic:
        of_arms = [arm.weighted(units) for arm in self.arms]

        def of_counts(counts: Array) -> Array:
            return _difference(*(each(counts) for each in of_arms))

        return of_counts

    def leave_out(self, units: Units) -> Array:
        first, second = (arm.leave_out(units) for arm in self.arms)
        with np.errstate(invalid="ignore"):
            return np.asarray(second - first)

    def permuted(self, moves: Sequence[bool], permutations: Array) -> Array:
        if set(moves[1:]) != {not moves[0]}:
            return super().permuted(moves, permutations)
        # The values keep together, so a shuffle only changes which arm each row counts for.
        arm = self.columns[0]
        arms = self.buffers.empty("arms", permutations.shape)
        if moves[0]:
            arm.take(permutations, out=arms, mode="wrap")
        else:
            np.put_along_axis(arms, permutations, arm, axis=1)
        return _difference(*(self._pooled((arms == side).view(np.uint8)) for side in (0, 1)))

    def tested(self, moves: Sequence[bool]) -> Array | None:
        within_arms = self.arms[0].tested(moves[1:])
        # Parting the arms from the outcome tests the difference in every coefficient.
        return None if within_arms is None else within_arms | (moves[0] != moves[1])

    @cached_property
    def _pooled(self) -> WeightedStatistic:
        n = len(self.columns[0])
        return self.make(*self.columns[1:]).weighted(Units(np.arange(n), n, std_errors=False))


def _difference(first: Array, second: Array) -> Array:
    with np.errstate(invalid="ignore"):  # infinity less infinity is undefined
        return np.array([second[0] - first[0], np.hypot(first[1], second[1])])
