"""What an interval or a test asks of a statistic in one segment, and what it gets back."""

from dataclasses import dataclass
from typing import Any

from tidyresample.plans.base import Array, Plan
from tidyresample.plans.draws import Draws
from tidyresample.table.layout import Segment


@dataclass(frozen=True)
class Job:
    """The splits `ks` of `plan`, and all of a further plan that the method needs."""

    segment: Segment
    ks: Array
    plan: Plan
    further: Draws | None = None
    errors: bool = False  # the method needs each replicate's standard error


@dataclass(frozen=True)
class Values:
    """Arrays of shape (estimate or standard error, split, term). `further` has only estimates."""

    terms: list[Any]
    whole: Array
    replicates: Array
    further: Array
