"""Time splits: two ranges of rows that are in time order."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from tidyresample.plans.arrays import Positions, Rows, ranges
from tidyresample.plans.base import Part, Plan, RowSets
from tidyresample.plans.partitions import holdout_sizes


class Windows(Plan):
    """`edges` has a column a split: analysis start and stop, then assessment start and stop."""

    contiguous = True

    def __init__(
        self, edges: Positions, offsets: Positions | None = None, numbering: Positions | None = None
    ) -> None:
        self.edges, self.count, self.numbering = edges, edges.shape[1], numbering
        if offsets is not None:
            self.starts = edges[0].searchsorted(offsets)

    def rows(self, k: int, part: Part) -> Rows:
        start, stop = self._edges(part)[:, k].tolist()
        return slice(start, stop)

    def bulk(self, ks: Positions, part: Part) -> RowSets:
        sizes = self.sizes(ks, part)
        return RowSets.sized(ranges(self._edges(part)[0, ks], sizes), sizes)

    def sizes(self, ks: Positions, part: Part) -> Positions:
        start, stop = self._edges(part)[:, ks]
        sizes: Positions = stop - start
        return sizes

    def ends(self, ks: Positions) -> Positions:
        ends: Positions = self.edges[:, ks] - np.array([[0], [1], [0], [1]])
        return ends

    def _edges(self, part: Part) -> Positions:
        return self.edges[:2] if part == "analysis" else self.edges[2:]


def cut_between_times(bounds: Positions, shares: Sequence[Fraction]) -> list[int]:
    """The first time of each later part: the nearest to its share of the rows, none empty."""
    cuts, n_times = [0], len(bounds) - 1
    for later, row in enumerate(holdout_sizes(int(bounds[-1]), shares).cumsum()[:-1]):
        after = int(bounds.searchsorted(row))
        nearest = after - bool(after and row - bounds[after - 1] <= bounds[after] - row)
        cuts.append(min(max(nearest, cuts[-1] + 1), n_times - len(shares) + later))
    return cuts[1:]
