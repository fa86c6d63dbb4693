"""Unbiased rounding that keeps given sums: the cube method (Deville and Tillé, 2004).

It uses only elementwise arithmetic, which unlike a matrix product rounds alike on every machine.
"""

import numpy as np

from tidyresample.arrays.rows import Array
from tidyresample.plans.streams import Bits

_NOISE = 1e-10  # the rounding error allowed in a value
_LEAST_RATE = 1e-6  # a smaller entry of the tableau counts as 0
_NEARLY_WHOLE = 1e-5


def round_keeping_sums(chances: Array, sums: Array, n_firm: int, bits: Bits) -> Array | None:
    """Round each chance to 0 or 1, without changing its expectation.

    `sums` is a (sum, chance) mask. Each row marks chances whose total should end at its floor or
    ceiling. Where not all can, rows are given up from the last one, but never the first `n_firm`:
    if rounding error has broken one of those, the result is None.

    `bits` is the random generator. A column is one of the variables that `_Walk` moves freely.
    """
    n_chances = len(chances)
    walk = _Walk(chances, sums, bits)

    # The flight phase: go to a corner of the region in which all the bounds hold.
    for column in range(n_chances):
        walk.step(column)

    # The landing phase: free the sums that keep a chance from being whole, the last one first.
    while len(columns := walk.binding_columns(n_firm)):
        column = int(columns[walk.leading[columns].argmax()])
        walk.drop_bounds(column)
        walk.step(column)

    rounded = walk.values[:n_chances].round().astype(np.intp)
    firm = slice(n_chances, n_chances + n_firm)
    firm_totals = sums[:n_firm] @ rounded
    is_kept = (walk.low[firm] <= firm_totals) & (firm_totals <= walk.high[firm])
    return rounded if is_kept.all() and np.isin(rounded, (0, 1)).all() else None


class _Walk:
    """A random walk in which every step has mean 0, kept on a simplex tableau.

    The variables are the chances and then their sums. Each has one of `values`, which must stay
    between its `low` and `high`. The `leading` variables are set freely, and the `following` ones
    are linear in them: `following[line]` changes by `tableau[line, column]` for each unit of
    `leading[column]`. At first the chances lead and the sums follow.
    """

    def __init__(self, chances: Array, sums: Array, bits: Bits) -> None:
        self.bits = bits
        self.n_chances = len(chances)
        self.tableau = sums.astype(float)
        totals = (self.tableau * chances).cumsum(axis=1)[:, -1]  # `sum` has no fixed order
        self.values = np.concatenate([chances, totals])
        self.low = np.floor(self.values + _NOISE)
        self.high = np.ceil(self.values - _NOISE)
        self.leading = np.arange(self.n_chances)
        self.following = self.n_chances + np.arange(len(sums))

    def step(self, column: int) -> None:
        """Move one leading variable up or down until it, or one that follows it, meets a bound."""
        lines = self.tableau[:, column].nonzero()[0]
        moving = np.concatenate([self.leading[column : column + 1], self.following[lines]])
        rates = np.concatenate([[1.0], self.tableau[lines, column]])

        # How far the leader can go, each way, before each moving variable meets a bound.
        values = self.values[moving]
        to_high = (self.high[moving] - values) / rates
        to_low = (self.low[moving] - values) / rates
        limits_up = np.maximum(to_high, to_low)
        limits_down = np.minimum(to_high, to_low)
        leeway = _NOISE / np.abs(rates)  # among ties, the largest rate is the safest pivot
        stops_up = (limits_up + leeway).argmin()
        stops_down = (limits_down - leeway).argmax()
        up = max(limits_up[stops_up], 0)
        down = max(-limits_down[stops_down], 0)

        uniform = self.bits.one_below(2**53) / 2**53
        goes_up = uniform * (up + down) < down  # with these odds, the mean step is 0
        self.values[moving] = values + rates * (up if goes_up else -down)

        # A follower that met its bound must stay there, so it trades places with the leader.
        stopped = stops_up if goes_up else stops_down
        if stopped > 0:
            self._pivot(lines[stopped - 1], column, lines)

    def binding_columns(self, n_firm: int) -> Array:
        """The columns led by a sum that is not firm, and that moves a chance that is not whole."""
        chances = self.values[: self.n_chances]
        undecided = np.flatnonzero(np.abs(chances - chances.round()) > _NEARLY_WHOLE)
        if not len(undecided):
            return undecided
        moves_undecided = self.tableau[np.isin(self.following, undecided)].any(axis=0)
        can_be_dropped = self.leading >= self.n_chances + n_firm
        return np.flatnonzero(can_be_dropped & moves_undecided)

    def drop_bounds(self, column: int) -> None:
        """Let the variable that leads this column take any value."""
        self.low[self.leading[column]] = -np.inf
        self.high[self.leading[column]] = np.inf

    def _pivot(self, line: int, column: int, affected_lines: Array) -> None:
        """Let the variable of `line` lead, and that of `column` follow."""
        tableau = self.tableau
        # Solve this line for the old leader, and put that into the other lines that depend on it.
        solved = -tableau[line] / tableau[line, column]
        solved[column] = 1 / tableau[line, column]
        rates = tableau[affected_lines, column]
        tableau[:, column] = 0
        updated = tableau[affected_lines] + rates[:, None] * solved
        tableau[affected_lines] = np.where(np.abs(updated) > _LEAST_RATE, updated, 0)
        tableau[line] = solved

        old_leader = self.leading[column]
        self.leading[column] = self.following[line]
        self.following[line] = old_leader
