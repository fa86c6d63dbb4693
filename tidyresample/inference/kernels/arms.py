"""The difference of a statistic between two arms."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from tidyresample.inference.kernels.base import Kernel, Units, Weigher
from tidyresample.plans.base import Array


class Difference(Kernel):
    """Arm 1 less arm 0."""

    def __init__(self, make: Callable[..., Kernel], arm: Array, *columns: Array) -> None:
        super().__init__(arm, *columns)
        self.make = make
        self.arms = [
            make(np.where(arm == side, columns[0], np.nan), *columns[1:]) for side in (0, 1)
        ]

    def like(self, *columns: Array) -> Kernel:
        return Difference(self.make, *columns)

    def weigher(self, units: Units) -> Weigher:
        weighers = [arm.weigher(units) for arm in self.arms]

        def weigh(counts: Array) -> Array:
            first, second = (each(counts) for each in weighers)
            return np.array([second[0] - first[0], np.hypot(first[1], second[1])])

        return weigh

    def leave_out(self, units: Units) -> Array:
        first, second = (arm.leave_out(units) for arm in self.arms)
        difference: Array = second - first
        return difference

    def shuffled(self, moves: Sequence[bool], donors: Array) -> Array:
        if set(moves[1:]) != {not moves[0]}:
            return super().shuffled(moves, donors)
        # The values keep together, so a shuffle only changes which arm each row counts for.
        arm = self.columns[0]
        arms = np.empty(donors.shape)
        if moves[0]:
            arm.take(donors, out=arms)
        else:
            np.put_along_axis(arms, donors, arm, axis=1)
        first, second = (self._pooled((arms == side).view(np.uint8))[0] for side in (0, 1))
        difference: Array = second - first
        return difference

    @cached_property
    def _pooled(self) -> Weigher:
        n = len(self.columns[0])
        return self.make(*self.columns[1:]).weigher(Units(np.arange(n), n, errors=False))
