"""Every way to leave out p rows."""

from bisect import bisect_right
from math import comb

import numpy as np

from tidyresample import checks
from tidyresample.plans.arrays import Array, Positions, Rows, complement
from tidyresample.plans.base import Part, Plan, RowSets


def count_subsets(n: int, p: int) -> int:
    # C(n, 40) is past the limit already, and a larger one takes long to work out.
    checks.split_count(comb(n, min(p, n - p, 40)))
    return comb(n, p)


class Subsets(Plan):
    """Split k assesses the k-th subset of p rows, in lexicographic order."""

    def __init__(self, n: int, p: int) -> None:
        self.n, self.p = n, p
        self.count = count_subsets(n, p)

    def rows(self, k: int, part: Part) -> Rows:
        # Complements come in the opposite order, so only the smaller side is ever unranked.
        if 2 * self.p <= self.n:
            side, subset = "assessment", self._subset(self.p, self.count - 1 - k)
        else:
            side, subset = "analysis", self._subset(self.n - self.p, k)
        return subset if part == side else complement(subset, self.n)

    def bulk(self, ks: Positions, part: Part) -> RowSets:
        if self.p == 1 and part == "assessment":
            return RowSets(ks, np.arange(len(ks) + 1))
        return super().bulk(ks, part)

    def sizes(self, ks: Positions, part: Part) -> Positions:
        return np.full(len(ks), self.p if part == "assessment" else self.n - self.p)

    def _subset(self, size: int, from_last: int) -> Array:
        """Unrank through the combinatorial number system."""
        members = []
        for left in range(size, 1, -1):
            after = bisect_right(range(self.n), from_last, key=lambda m: comb(m, left)) - 1
            from_last -= comb(after, left)
            members.append(self.n - 1 - after)
        return np.array([*members, self.n - 1 - from_last])
