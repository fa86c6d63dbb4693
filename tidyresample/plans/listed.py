"""Plans made of given rows, or of another plan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tidyresample.plans.base import Array, Part, Plan, Rows, positions, ranges
from tidyresample.plans.codes import Codes


class Listed(Plan):
    """Splits whose analysis and assessment rows are stored."""

    def __init__(self, splits: Sequence[tuple[Rows, Rows]], numbers: Array | None = None) -> None:
        self.splits, self.count, self.numbers = splits, len(splits), numbers

    def number(self, k: int) -> int:
        return k if self.numbers is None else int(self.numbers[k])

    def rows(self, k: int, part: Part) -> Rows:
        return self.splits[k][part == "assessment"]


@dataclass(eq=False)
class Reversed(Plan):
    plan: Plan

    def __post_init__(self) -> None:
        self.count, self.repeats = self.plan.count, self.plan.repeats

    def number(self, k: int) -> int:
        return self.plan.number(k)

    def rows(self, k: int, part: Part) -> Rows:
        return self.plan.rows(k, _other(part))

    def sizes(self, ks: range, part: Part) -> Array:
        return self.plan.sizes(ks, _other(part))


def _other(part: Part) -> Part:
    return "assessment" if part == "analysis" else "analysis"


class Copied(Plan):
    """A plan over distinct rows, applied to rows laid out with each one's copies side by side."""

    def __init__(self, plan: Plan, copies: Array) -> None:
        self.plan, self.count, self.repeats = plan, plan.count, plan.repeats
        self.copies, self.starts = copies, copies.cumsum() - copies

    def rows(self, k: int, part: Part) -> Rows:
        distinct = positions(self.plan.rows(k, part))
        return ranges(self.starts[distinct], self.copies[distinct])


def number_draws(rows: Array, groups: Codes) -> Array:
    """Number the copies of whole groups from 1. `rows` ascend, so copies are side by side."""
    group = groups.of_row[rows]
    copies = np.bincount(group, minlength=len(groups.sizes)) // groups.sizes
    nth_copy = np.arange(len(rows)) - np.searchsorted(rows, rows)
    numbers: Array = (copies.cumsum() - copies)[group] + nth_copy + 1
    return numbers
