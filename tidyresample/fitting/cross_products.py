"""Least squares from sums of products, which many splits can share.

Squaring a design loses digits where columns are nearly dependent, and so does taking one sum from
another. So each fit says whether it is accurate, and the few that are not are left to `solve`.
"""

import numpy as np

from tidyresample.fitting.solutions import Observations, Solutions, deletions, lines_at, padded
from tidyresample.plans.arrays import Array, Mask, Positions, unique
from tidyresample.plans.base import RowSets
from tidyresample.plans.offsets import lengths_of, segment_at

# The share of a column's sum of squares that the columns before it must leave unexplained.
_LEAST_PIVOT = 1e-6
_LEAST_RESIDUAL = 1e-12  # the outcome is not divided by, and so loses half as many digits
_LEAST_ROOM = 1e-3  # below a leverage of 1


class CrossProducts:
    """Segments' rows, end to end. Each method fits splits of the segments at `places`."""

    def __init__(self, data: Observations, offsets: Positions) -> None:
        self.offsets, (n, width) = offsets, data.table.shape
        self.shifts = np.zeros((len(offsets) - 1, width))
        if data.intercept and len(usable := np.flatnonzero(data.usable)):
            firsts = usable.take(usable.searchsorted(offsets[:-1]), mode="clip")
            self.shifts[:, 1:] = data.table[firsts, 1:]
        self.table = np.zeros((n + 1, width))  # the last row is for padding
        shifts = (
            self.shifts if len(self.shifts) == 1 else self.shifts.repeat(lengths_of(offsets), 0)
        )
        np.subtract(data.table, shifts, out=self.table[:n])
        self.table[np.flatnonzero(~data.usable)] = 0
        if data.weights is not None:
            self.table[:n] *= np.sqrt(data.weights)[:, None]

    def of_sets(self, places: Positions, sets: RowSets) -> tuple[Solutions, Mask]:
        sums = self._sums(sets)
        return self._solve(places, sums, _squares(sums))

    def of_complements(self, places: Positions, held: RowSets) -> tuple[Solutions, Mask]:
        totals = self._sums(RowSets(np.arange(self.offsets[-1]), self.offsets)).take(places, axis=0)
        return self._solve(places, totals - self._sums(held), _squares(totals))

    def of_windows(self, places: Positions, starts: Array, stops: Array) -> tuple[Solutions, Mask]:
        edges = unique(np.concatenate([self.offsets, starts, stops]))
        pieces = self._sums(RowSets(np.arange(self.offsets[-1]), edges))
        running, segments, step = pieces.copy(), segment_at(self.offsets, edges[:-1]), 1
        # A running total that starts again in each segment, by doubling the reach of each sum.
        while len(later := step + np.flatnonzero(segments[step:] == segments[:-step])):
            running[later] += running[later - step]
            step *= 2
        first, totals = edges.searchsorted(starts), running[edges.searchsorted(stops) - 1]
        return self._solve(places, totals - (running[first] - pieces[first]), _squares(totals))

    def of_single_rows(self, places: Positions, rows: Positions) -> tuple[Solutions, Mask] | None:
        """Each row left out in turn, from its leverage. None unless all columns are far apart."""
        segments = RowSets(np.arange(self.offsets[-1]), self.offsets)
        sums, (n, width) = self._sums(segments), self.table.shape
        whole, accurate = self._solve(np.arange(len(sums)), sums, _squares(sums))
        if not (accurate.all() and whole.estimable.all()):
            return None
        scales = whole.norms[:, None] * whole.norms[..., None]
        inverses = np.linalg.inv(sums[:, :-1, :-1] / scales) / scales
        changes, sound = np.empty((n, width - 1)), np.empty(n, dtype=bool)
        for own, lines, real in padded(segments, width):
            lines = np.where(real, lines, n - 1)
            stack = self.table.take(lines, axis=0)
            design, pulls = stack[..., :-1], stack[..., :-1] @ inverses[own]
            residuals = stack[..., -1] - (design @ whole.slopes[own, :, None])[..., 0]
            room = 1 - np.einsum("bij,bij->bi", design, pulls)
            changes[lines], sound[lines] = deletions(pulls, residuals, room, _LEAST_ROOM)
        solutions = whole[places]
        solutions.slopes -= lines_at(changes, rows)
        return solutions, sound[rows]

    def _sums(self, sets: RowSets) -> Array:
        width = self.table.shape[1]
        sums = np.zeros((len(sets), width, width))
        for places, rows, real in padded(sets, width):
            stack = self.table.take(np.where(real, rows, len(self.table) - 1), axis=0)
            sums[places] = stack.swapaxes(1, 2) @ stack
        return sums

    def _solve(self, places: Positions, sums: Array, squares: Array) -> tuple[Solutions, Mask]:
        """Cholesky's method, by column for all fits. Rounding error scales with `squares`."""
        p, shifts = sums.shape[1] - 1, self.shifts[places]
        norms, constant = np.sqrt(_squares(sums)[:, :p].clip(0)), squares[:, :p] == 0
        lower, accurate = sums.transpose(1, 2, 0).copy(), ~constant.all(axis=1)
        roots, slopes = np.empty((2, p, len(places)))
        for j in range(p):
            lower[j:, j] -= np.einsum("ikb,kb->ib", lower[j:, :j], lower[j, :j])
            sound = lower[j, j] > _LEAST_PIVOT * squares[:, j]
            accurate &= sound | constant[:, j]
            roots[j] = np.sqrt(np.where(sound, lower[j, j], np.inf))
            lower[j:, j] /= roots[j]
        residual = lower[p, p] - (lower[p, :p] ** 2).sum(axis=0)
        accurate &= residual >= _LEAST_RESIDUAL * squares[:, p]
        for j in reversed(range(p)):
            known = np.einsum("ib,ib->b", lower[j + 1 : p, j], slopes[j + 1 :])
            slopes[j] = (lower[p, j] - known) / roots[j]
        estimable = ~constant
        estimable[:, 0] &= ~(constant & (shifts[:, :p] != 0)).any(axis=1)
        null = np.zeros((len(places), p, 0))
        return Solutions(shifts, slopes.T.copy(), norms, estimable, null), accurate


def _squares(sums: Array) -> Array:
    return np.diagonal(sums, axis1=1, axis2=2)
