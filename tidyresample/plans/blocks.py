"""Block bootstraps, which keep neighbouring times together."""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np

from tidyresample.plans.arrays import Array, ranges
from tidyresample.plans.base import Part, RowSets
from tidyresample.plans.draws import Bootstraps
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Stream, modulo

BlockMethod: TypeAlias = Literal["stationary", "circular", "moving"]


@dataclass(eq=False)
class Blocks(Bootstraps):
    """Moving (Künsch, 1989), circular or stationary (Politis and Romano, 1992, 1994) blocks.

    Rows are in time order, and those of time t run from `bounds[t]` to `bounds[t + 1]`.
    """

    bounds: Array
    length: int
    method: BlockMethod
    count: int
    stream: Stream

    def __post_init__(self) -> None:
        self.n_units = len(self.bounds) - 1
        self.cells = Cells.crossing(self.n_units)
        tied = self.bounds[-1] > self.n_units
        self.unit_of_row = np.arange(self.n_units).repeat(np.diff(self.bounds)) if tied else None

    def units(self, ks: range) -> Array:
        n = self.n_units
        if self.method == "stationary":
            words = self.stream.open(skip=ks.start * n).words(len(ks) * n)
            begins = words <= np.uint64((2**64 - 1) // self.length)
            begins[::n] = True
            places = begins.nonzero()[0]
            # A word that passed the test is still uniform in its low bits.
            starts = modulo(words[places], n)
        else:
            offsets = np.arange(0, n, self.length)
            places = (np.arange(0, len(ks) * n, n)[:, None] + offsets).ravel()
            choices = n if self.method == "circular" else n - self.length + 1
            starts = self.stream.open(skip=ks.start * len(offsets)).below(choices, len(places))
        drawn = ranges(starts, np.diff(places, append=len(ks) * n))
        drawn[drawn >= n] -= n
        return drawn.reshape(len(ks), n)

    def inner_plan(self, k: int) -> Self:
        if not self.length:
            raise ValueError(
                "These blocks cannot be drawn again, as their table does not record their length. "
                "Call `block_bootstraps` with the same seed."
            )
        return replace(self, stream=self.stream.child("inner", k))

    def _sets(self, ks: range, part: Part) -> RowSets:
        if part == "assessment":
            return super()._sets(ks, part)
        times = self.units(ks)
        if self.unit_of_row is None:
            return RowSets.sized(times.ravel(), np.full(len(ks), self.n_units))
        sizes = np.diff(self.bounds)[times]
        return RowSets.sized(ranges(self.bounds[times.ravel()], sizes.ravel()), sizes.sum(axis=1))
