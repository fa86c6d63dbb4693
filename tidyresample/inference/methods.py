"""What every interval method has, and the percentile method.

Chapters are those of Efron and Tibshirani (1993), An Introduction to the Bootstrap.

A *row* is one term of one segment. `levels` has a lower and an upper one for each `alpha`, in turn.
An `Expansion` widens the limits where few rows or groups were drawn.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from tidyresample.arrays.rows import Array, Mask, Positions
from tidyresample.inference.expansion import Expansion
from tidyresample.inference.report import Diagnostics
from tidyresample.statistics.jobs import Job
from tidyresample.statistics.replicates import Replicates, quantiles


class Limits(NamedTuple):
    """A method's answer for each row of some `Replicates`."""

    values: Array  # as (row, level), with NaN where the method gives none
    labels: Array  # what was done, as (row, alpha) or as (row, 1)
    n: Positions  # the replicates used
    problems: Diagnostics
    hold_if_constant: Mask | bool = False  # the rows whose replicates need not vary


class Method(ABC):
    allows_blocks: ClassVar[bool] = True
    # Why a replicate that has an estimate may still be unusable.
    unusable_when: ClassVar[str] = ""

    def allows_weights(self, by_hand: bool) -> bool:
        """Whether it holds for replicate weights, which a user's function applies if `by_hand`."""
        return True

    def extra_splits(self) -> int:
        """For each replicate, about how many further splits it needs."""
        return 0

    def prepare(self, job: Job) -> Job:
        """Add to the job what the method needs of the statistic."""
        return job

    @abstractmethod
    def limits(self, terms: Replicates, job: Job, levels: Array, expansion: Expansion) -> Limits:
        """The limits at `levels`, which are a lower and an upper one for each `alpha`.

        Rows whose estimate is not finite may get any limits, since the caller blanks those.
        """


class Percentile(Method):
    """The quantiles of the replicates (chapter 13)."""

    def limits(self, terms: Replicates, job: Job, levels: Array, expansion: Expansion) -> Limits:
        labels = noted("percentile", "expanded", expansion.applies[:, None])
        return Limits(percentiles(terms, levels, expansion), labels, terms.n, {})


def percentiles(terms: Replicates, levels: Array, expansion: Expansion) -> Array:
    limits = quantiles(terms.ordered, terms.n, expansion.levels(levels))
    return expansion.rescaled(limits, terms.estimate, levels)


def noted(labels: Array | str, note: str, where: Mask) -> Array:
    """The labels, with a note after those at `where`."""
    return np.where(where, np.char.add(labels, f", {note}"), labels)


def outermost(first: Array, second: Array, levels: Array) -> Array:
    """The limits of the narrowest intervals that hold both sets of intervals."""
    return np.where(levels < 0.5, np.fmin(first, second), np.fmax(first, second))


def either_limit(marked: Mask) -> Mask:
    """From a mask of (row, level) to one of (row, alpha)."""
    return np.asarray(marked[:, ::2] | marked[:, 1::2])


def too_few(n: int, purpose: str, advised: float) -> str:
    return f"{n:,} replicates are too few for {purpose}. Raise `times` to {advised:,.0f} or more."
