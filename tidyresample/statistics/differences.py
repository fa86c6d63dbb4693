"""A statistic in one arm against the same statistic in the other.

A *kernel* computes a statistic for many replicates at once, from `counts` of how often each draws
each *unit*, which is a row or a group. Its values are the estimates and then their standard errors.
"""

from collections.abc import Hashable, Sequence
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
    SummedColumns,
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

_CONTROL, _TREATED, _NO_ARM = 0, 1, 2


@dataclass(frozen=True)
class Difference(Statistic):
    statistic: Statistic
    between: Hashable
    treated: Any
    relative: bool
    is_tested: bool = False  # its standard error is for a test of no effect

    @property
    def undefined_when(self) -> str:
        reason = (
            f"an arm of {self.between!r} has no rows, or in one arm {self.statistic.undefined_when}"
        )
        return f"{reason}, or it is 0 in both" if self.relative else reason

    @property
    def stacks(self) -> bool:
        return self.statistic.stacks

    def weighted_by(self, column: Hashable) -> Statistic | None:
        inner = self.statistic.weighted_by(column)
        return None if inner is None else replace(self, statistic=inner)

    def for_tests(self) -> Statistic:
        return replace(self, is_tested=True)

    @property
    def sums(self) -> ColumnSums | None:
        inner = self.statistic.sums
        return None if inner is None else inner._replace(between=(self.between, *inner.between))

    def of_sums(self, summed: SummedColumns) -> Statistic:
        return replace(self, statistic=self.statistic.of_sums(summed))

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable] | None:
        between = source.name("between", self.between)
        inner = self.statistic.names(source, (*keys, between))
        return None if inner is None else list(dict.fromkeys([between, *inner]))

    def bind(self, source: FrameAdapter, keys: Keys) -> Binder:
        """Read the arms, and give what sets the difference up for any stack of segments."""
        arm, labels = two_levels(source, "between", self.between, "treated", self.treated)
        control, treated = labels
        direction = f"{treated} / {control} - 1" if self.relative else f"{treated} - {control}"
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
        """The estimates as (set, term), for a statistic that reads each set's own rows."""
        arm_of_row = gathered.take(self.between, arm)

        def estimates_in(side: int) -> Array:
            part = gathered.where(arm_of_row == side)
            return np.where(part.sets.sizes[:, None] > 0, inner.estimates(part), np.nan)

        return _contrast(estimates_in(_CONTROL), estimates_in(_TREATED), self.relative)


class ArmDifference(WeightedStatistic):
    """The kernel of a `Difference`. Its columns are the arm, and then the inner kernel's."""

    def __init__(
        self, inner: WeightedStatistic, difference: Difference, arm: Array, *columns: Array
    ) -> None:
        super().__init__(arm, *columns)
        self.inner, self.difference = inner, difference
        self.relative = difference.relative
        # Each arm's kernel skips the other's rows, since they are missing in its first column.
        self.control, self.treated = (
            inner.with_columns(np.where(arm == side, columns[0], np.nan), *columns[1:])
            for side in (_CONTROL, _TREATED)
        )
        self.stacks = self.control.stacks

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return ArmDifference(self.inner, self.difference, *columns)

    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts:
        """A function from counts of these units to the contrast and its standard error."""
        # A group may span the arms, whose errors are then not independent.
        if std_errors and not units.are_rows and self.influences(units):
            return self.linearised(units, len(self.columns))
        of_control = self.control.weighted(units, std_errors)
        of_treated = self.treated.weighted(units, std_errors)
        return lambda counts: self._compared(of_control(counts), of_treated(counts))

    def influences(self, units: Units) -> Influences | None:
        """A function that gives the contrast and each unit's influence on it, by the chain rule."""
        of_control = self.control.influences(units)
        of_treated = self.treated.influences(units)
        if of_control is None or of_treated is None:
            return None

        def of_counts(counts: Array) -> tuple[Array, Array]:
            control, on_control = of_control(counts)
            treated, on_treated = of_treated(counts)
            by_control, by_treated = self._slopes(control[..., None], treated[..., None])
            influences = on_treated * by_treated - on_control * by_control
            return _contrast(control, treated, self.relative), influences

        return of_counts

    def leave_out(self, units: Units) -> Array | None:
        """The contrast without each unit, if both arms have a formula for that."""
        control = self.control.leave_out(units)
        treated = self.treated.leave_out(units)
        if control is None or treated is None:
            return None
        return _contrast(control, treated, self.relative)

    def of_changes(self, changes: Sequence[bool], how: Rearranged, std_errors: bool) -> Array:
        """The values when the columns marked in `changes` are shuffled as `how` says.

        A shuffle that keeps each row's values together only changes the arm that they are in. One
        kernel then serves every shuffle, with counts of 0 and 1 that pick out each arm.
        """
        arm_moves, *values_move = changes
        only_arm_moves = arm_moves and not any(values_move)
        only_values_move = not arm_moves and all(values_move) and how.one_to_one
        if not (how.units.are_rows and (only_arm_moves or only_values_move)):
            return super().of_changes(changes, how, std_errors)
        if only_arm_moves:
            arms = how.apply(self._arm_of_row)
        else:  # each row's values count for the arm of the row that they move to
            arms = np.empty(how.draws.shape, dtype=np.uint8)
            origins = how.draws.reshape(len(arms), -1)
            np.put_along_axis(arms.reshape(origins.shape), origins, self._arm_of_row.ravel(), 1)
        control = self._of_chosen_rows((arms == _CONTROL).view(np.uint8))
        treated = self._of_chosen_rows((arms == _TREATED).view(np.uint8))
        return self._compared(control, treated)

    def tested_by(self, changes: Sequence[bool], flips: bool) -> Mask | None:
        """The coefficients that shuffling the marked columns tests, or None if no regression."""
        within_arms = self.control.tested_by(changes[1:], flips)
        # To shuffle the arm or the outcome, but not both, tests every coefficient's difference.
        return None if within_arms is None else within_arms | (changes[0] != changes[1])

    @cached_property
    def _arm_of_row(self) -> Array:
        return np.nan_to_num(self.columns[0], nan=_NO_ARM).astype(np.uint8)

    @cached_property
    def _of_chosen_rows(self) -> OfCounts:
        """The inner statistic of the rows of both arms, of which counts of 0 and 1 choose some."""
        return self.inner.with_columns(*self.columns[1:]).weighted(Units.rows(self.shape))

    def _compared(self, control: Array, treated: Array) -> Array:
        """The contrast and its standard error, from those of two independent arms."""
        with np.errstate(divide="ignore", invalid="ignore"):
            by_control, by_treated = self._slopes(control[0], treated[0])
            std_errors = np.hypot(control[1] * by_control, treated[1] * by_treated)
        return np.array([_contrast(control[0], treated[0], self.relative), std_errors])

    def _slopes(self, control: Array, treated: Array) -> tuple[Array | int, Array | int]:
        """How fast the contrast falls with the control arm, and rises with the treated one."""
        if not self.relative:
            return 1, 1
        if self.difference.is_tested:
            # A lift's error grows with the lift, which would hide a large one from a test. So a
            # test takes the slope at no lift, as Fieller's does.
            return 1 / control, 1 / control
        return treated / control**2, 1 / control


def _contrast(control: Array, treated: Array, relative: bool) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):  # infinity less infinity is undefined
        return np.asarray((treated - control) / control if relative else treated - control)
