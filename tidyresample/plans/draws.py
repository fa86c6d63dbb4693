"""Bootstrap plans. They draw units: rows, whole groups, or the rows that share a time."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from tidyresample.plans.base import Array, Part, Plan, Rows, chunks, positions
from tidyresample.plans.multinomial import multinomial_counts, tally
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Stream

_BATCH_ROWS = 2**16


class Draws(Plan):
    """Analysis rows are those of the units drawn, once a draw. The other rows are assessed."""

    n_units: int
    unit_of_row: Array | None  # None when units are rows, in order

    @abstractmethod
    def counts(self, ks: range) -> Array:
        """For each split, how often each unit is drawn."""

    def units_of(self, n: int) -> Array:
        return np.arange(n) if self.unit_of_row is None else self.unit_of_row

    def row_counts(self, ks: range) -> Array:
        counts = self.counts(ks)
        return counts if self.unit_of_row is None else counts.take(self.unit_of_row, axis=1)

    def rows(self, k: int, part: Part) -> Rows:
        return Draws.batch(self, range(k, k + 1), part)[0]

    def batch(self, ks: range, part: Part) -> list[Rows]:
        counts = self.row_counts(ks)
        if part == "assessment":
            return [line.nonzero()[0] for line in counts == 0]
        # This is np.repeat of each position by its count, three times as fast.
        ends, n = counts.cumsum(dtype=np.intp), counts.shape[1]
        drawn = np.bincount(ends)[:-1]
        drawn.cumsum(out=drawn)
        if len(ks) > 1:
            drawn %= n
        return [drawn[start:stop] for start, stop in pairwise([0, *ends[n - 1 :: n].tolist()])]

    def sizes(self, ks: range, part: Part) -> Array:
        n = self.n_units if self.unit_of_row is None else len(self.unit_of_row)
        batches = map(self.row_counts, chunks(ks, _BATCH_ROWS // n))
        taken = (counts if part == "analysis" else counts == 0 for counts in batches)
        return np.concatenate([counts.sum(axis=1, dtype=np.intp) for counts in taken])


class Bootstraps(Draws):
    """Draws that can be made again from one of their own replicates."""

    cells: Cells  # units are drawn within these

    @abstractmethod
    def units(self, ks: range) -> Array:
        """For each split, the `n_units` units drawn, laid out as the units themselves are."""

    @abstractmethod
    def fresh(self, k: int) -> "Bootstraps":
        """The same design on a stream that belongs to split k."""

    def counts(self, ks: range) -> Array:
        return tally(self.units(ks))

    def in_order(self, drawn: Array) -> Array:
        """Draws that were read from rows, in the order that `units` would give them."""
        return drawn


@dataclass(eq=False)
class Multinomial(Bootstraps):
    """The ordinary bootstrap, within each cell. With `groups`, the cells hold groups."""

    cells: Cells
    count: int
    stream: Stream
    groups: Array | None = None

    def __post_init__(self) -> None:
        slots, self.n_units = self.cells.slot_of_row, self.cells.n
        if self.groups is None or slots is None:
            self.unit_of_row = slots if self.groups is None else self.groups
        else:
            self.unit_of_row = slots[self.groups]

    def counts(self, ks: range) -> Array:
        return multinomial_counts(self.cells, self.stream, ks)

    def units(self, ks: range) -> Array:
        drawn = np.tile(np.arange(self.n_units), len(ks)).repeat(self.counts(ks).ravel())
        return drawn.reshape(len(ks), -1)

    def in_order(self, drawn: Array) -> Array:
        return drawn if self.unit_of_row is None else np.sort(drawn)

    def fresh(self, k: int) -> Self:
        return replace(self, stream=self.stream.child("inner", k))

    def sizes(self, ks: range, part: Part) -> Array:
        if part == "analysis" and self.groups is None:
            return np.full(len(ks), self.n_units)
        return super().sizes(ks, part)


@dataclass(eq=False)
class ListedBootstrap(Bootstraps):
    """Replicates whose rows are given. `design` is the bootstrap that could have drawn them."""

    listed: Plan
    design: Bootstraps

    def __post_init__(self) -> None:
        self.count, self.cells = self.listed.count, self.design.cells
        self.n_units, self.unit_of_row = self.design.n_units, self.design.unit_of_row

    def number(self, k: int) -> int:
        return self.listed.number(k)

    def rows(self, k: int, part: Part) -> Rows:
        return self.listed.rows(k, part)

    def batch(self, ks: range, part: Part) -> list[Rows]:
        return self.listed.batch(ks, part)

    def sizes(self, ks: range, part: Part) -> Array:
        return self.listed.sizes(ks, part)

    def units(self, ks: range) -> Array:
        drawn = [positions(rows) for rows in self.batch(ks, "analysis")]
        if self.unit_of_row is not None:
            drawn = [self.unit_of_row[rows[self._stands_for_unit[rows]]] for rows in drawn]
        return self.design.in_order(np.array(drawn))

    def fresh(self, k: int) -> Bootstraps:
        return self.design.fresh(self.number(k))

    @cached_property
    def _stands_for_unit(self) -> Array:
        """True for one row of each unit."""
        assert self.unit_of_row is not None
        chosen = np.zeros(len(self.unit_of_row), dtype=bool)
        chosen[np.unique(self.unit_of_row, return_index=True)[1]] = True
        return chosen


@dataclass(eq=False)
class Redrawn(Draws):
    """`times` bootstraps of each of the replicates `ks`, one replicate after another."""

    outer: Bootstraps
    ks: Array
    times: int

    def __post_init__(self) -> None:
        self.count = len(self.ks) * self.times
        self.n_units, self.unit_of_row = self.outer.n_units, self.outer.unit_of_row

    def counts(self, ks: range) -> Array:
        drawn = []
        for place in range(ks[0] // self.times, ks[-1] // self.times + 1):
            k, first = int(self.ks[place]), place * self.times
            inner = range(max(ks.start - first, 0), min(ks.stop - first, self.times))
            drawn.append(self.outer.units(range(k, k + 1))[0][self.outer.fresh(k).units(inner)])
        return tally(np.concatenate(drawn))
