"""The hashed splits of a lazy table, which the engine works out from each row's key.

A *plan* is the rule that gives each split's rows. `Steps` keeps each step of the hash in a column.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from tidyresample.core.layout import Layout
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.engines.query import Expression, Query, Steps
from tidyresample.plans.base import Part, Plan
from tidyresample.plans.derived import unreversed
from tidyresample.plans.hashing import PRIME, Hashed, HashedPartitions

if TYPE_CHECKING:  # it imports polars
    from tidyresample.frames.lazy_adapter import LazyAdapter


@dataclass(frozen=True, eq=False)
class HashedQuery:
    """A lazy table and its hashed layout. No method reads a row."""

    source: "LazyAdapter"
    layout: Layout

    @property
    def query(self) -> Query:
        return self.source.query

    def hashing(self) -> tuple[Steps, list[Expression]]:
        """The start of a hash in the engine: the number of each column of the key."""
        return _hashing(self.query, self.layout.keys.group)

    def part_source(self, plan: Plan, k: int, part: Part) -> FrameAdapter:
        """One part of split `k` of a hashed plan on the same key, as a table of its own."""
        return self.source.where(hashed_part(self.query, self.layout.keys.group, plan, k, part))

    def with_fold(self, name: str, repeat: int) -> Any:
        """The user's query with a column of each row's fold. Repeats and folds count from 1."""
        steps, key_numbers = self.hashing()
        plan = cast(HashedPartitions, self.layout.plan.segment(0))
        folds = plan.labels(repeat - 1, key_numbers, steps.keep)
        return steps.named(name, folds + 1).native


def _hashing(query: Query, key: tuple[Hashable, ...]) -> tuple[Steps, list[Expression]]:
    """A calculation on the query, whose first steps are the numbers of the key's columns."""
    steps = Steps(query)
    key_numbers = [steps.keep(query.key_numbers(name, PRIME)) for name in key]
    return steps, key_numbers


def hashed_part(query: Query, key: tuple[Hashable, ...], plan: Plan, k: int, part: Part) -> Query:
    """The rows of the query that a hashed plan puts in one part of its split `k`."""
    plan, side = unreversed(plan, part)  # `reverse_splits` swaps the parts of a plan
    steps, key_numbers = _hashing(query, key)
    conditions = cast(Hashed, plan).conditions(k, side, key_numbers, steps.keep)
    if len(conditions) == 1:
        return steps.filter(conditions[0])
    return steps.repeat(conditions)  # a bootstrap has a condition for each copy of a row
