"""What an interval or a test asks of a statistic in one segment, and what it gets back."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from tidyresample.plans.arrays import Array
from tidyresample.plans.base import Plan
from tidyresample.plans.draws import Draws
from tidyresample.plans.jackknife import Jackknife
from tidyresample.table.layout import Segment


@dataclass(frozen=True)
class Job:
    """The splits `ks` of `plan`, and whatever else the method needs."""

    segment: Segment
    ks: Array
    plan: Plan
    jackknife: Jackknife | None = None
    inner_bootstraps: Draws | None = None
    std_errors: bool = False  # each replicate's own standard error is needed
    permuted: frozenset[Hashable] = frozenset()

    @property
    def extra_plan(self) -> Draws | None:
        return self.jackknife or self.inner_bootstraps


@dataclass(frozen=True)
class Values:
    """A statistic's values in one segment. Terms are the last axis of each array."""

    terms: list[Any]
    whole: Array  # estimates and standard errors on the whole data
    replicates: Array  # the same, with a row for each replicate
    extra: Array  # estimates, with a row for each split of the job's `extra_plan`
    tested: Array | None = None  # of a regression's coefficients, those that a permutation tests
