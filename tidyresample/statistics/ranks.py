"""Statistics of order: quantiles and the area under the ROC curve. The rows are sorted once."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from tidyresample.arrays import buffers
from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import Array, Mask, places_within, search_within
from tidyresample.plans.stacks import Units
from tidyresample.statistics.estimands import PROBABILITY, Estimand
from tidyresample.statistics.weighted import OfCounts, WeightedStatistic, one_term

_BLOCK = 128
_EXACT = 1e-11  # a share of the weight that is this near a quantile's is on it


class Sorted:
    """Each segment's chosen values in ascending order, and then at least one NaN.

    The rows are `step` times some number long.
    """

    def __init__(self, values: Array, chosen: Mask, step: int = 1) -> None:
        self.sizes = chosen.sum(axis=1)
        longest = int(self.sizes.max())
        shape = len(values), (longest // step + 1) * step
        self.rows = np.where(chosen, values, np.inf).argsort(axis=1)[:, :longest]
        self.filled = np.arange(shape[1]) < self.sizes[:, None]
        self.values = np.where(self.filled, self.of_rows(values), np.nan)

    def of_rows(self, column: Array) -> Array:
        """A column in this order. Where it is not `filled`, the values mean nothing."""
        ordered = np.zeros(self.filled.shape, dtype=column.dtype)
        ordered[:, : self.rows.shape[1]] = np.take_along_axis(column, self.rows, axis=1)
        return ordered

    def weights(self, units: Units) -> Callable[[Array], Array]:
        """From counts of units to counts of these values."""
        owners, padding = self.of_rows(units.of_row).ravel(), np.flatnonzero(~self.filled)
        own = None if units.weights is None else self.of_rows(units.weights)

        def of_counts(counts: Array) -> Array:
            weights = buffers.take(counts.reshape(len(counts), -1), owners)
            weights[:, padding] = 0
            weights = weights.reshape(len(counts), *self.filled.shape)
            return weights if own is None else weights * own

        return of_counts

    def places(self, values: Array, side: Literal["left", "right"]) -> Array:
        """`searchsorted` of each segment's values, as places in the flattened array."""
        offsets = np.arange(0, self.values.size + 1, self.values.shape[1])
        segments = np.arange(len(values)).repeat(values.shape[1])
        found = search_within(self.values.ravel(), offsets, segments, values.ravel(), side)
        ends = (offsets[:-1] + self.sizes)[:, None]
        return np.asarray(np.minimum(found.reshape(values.shape), ends))


class Quantile(WeightedStatistic):
    def __init__(self, q: float, values: Array) -> None:
        super().__init__(values)
        # Running totals are slow, so they are taken over blocks, and then inside one block.
        self.q, self.width = q, min(_BLOCK, int(self.shape[1] ** 0.5) + 1)
        self.sorted = Sorted(values, self.present, self.width)
        self.estimand = Estimand(quantile=q)

    def sample_sizes(self, units: Units) -> Array:
        return np.asarray(self.sorted.sizes, dtype=float)

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return Quantile(self.q, *columns)

    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts:
        weights, width = self.sorted.weights(units), self.width
        if units.weights is not None:
            return lambda counts: one_term(self._of_weights(weights(counts)))

        def of_counts(counts: Array) -> Array:
            each = np.arange(len(counts) * self.shape[0])
            blocks = weights(counts).reshape(len(each), -1, width)
            sizes = blocks.sum(axis=2, dtype=np.uint16 if counts.dtype == np.uint8 else np.intp)
            ends = sizes.cumsum(axis=1, dtype=np.intp)

            def place(rank: Array) -> Array:
                block = (ends[:, :-1] <= rank[:, None]).sum(axis=1)
                left = rank - ends[each, block] + sizes[each, block]
                inside = blocks[each, block].cumsum(axis=1, dtype=np.intp) <= left[:, None]
                places: Array = block * width + inside.sum(axis=1)
                return places

            estimates = self._interpolate(each % self.shape[0], ends[:, -1], place)
            return one_term(estimates.reshape(counts.shape[:2]))

        return of_counts

    def leave_out(self, units: Units) -> Array:
        owners = self.sorted.of_rows(units.of_row)[self.sorted.filled]
        sizes = np.bincount(owners, minlength=units.total)
        order = Codes(owners, sizes).order()
        owner = owners[order]
        others_below = places_within(self.sorted.sizes)[order] - places_within(sizes)

        def place(rank: Array) -> Array:
            """A rank among the other units' rows moves up by each dropped row that it passes."""
            passed = np.bincount(owner[others_below <= rank[owner]], minlength=units.total)
            return np.asarray(rank + passed)

        segments = np.arange(units.total) // units.n
        estimates = self._interpolate(segments, self.sorted.sizes[segments] - sizes, place)
        return estimates.reshape(-1, units.n).T[:, :, None]

    def _of_weights(self, weights: Array) -> Array:
        """Where the running share of the weight reaches `q`: Hyndman and Fan's (1996) type 2."""
        passed = weights.cumsum(axis=2)
        total, segments = passed[..., -1:], np.arange(self.shape[0])
        low = ((passed < total * (self.q - _EXACT)) | (passed == 0)).sum(axis=2)
        high = ((passed <= total * (self.q + _EXACT)) & (passed < total)).sum(axis=2)
        ends = (
            self.sorted.values[segments, each.clip(max=weights.shape[2] - 1)]
            for each in (low, high)
        )
        return np.asarray(sum(ends) / 2)

    def _interpolate(self, segments: Array, n: Array, place: Callable[[Array], Array]) -> Array:
        exact, ordered = np.maximum(n - 1, 0) * self.q, self.sorted.values
        low, high = (
            ordered[segments, place(rank.astype(np.intp)).clip(max=ordered.shape[1] - 1)]
            for rank in (np.floor(exact), np.ceil(exact))
        )
        return np.where(n > 0, low + (high - low) * (exact % 1), np.nan)


class RocAuc(WeightedStatistic):
    """The share of pairs of an event and a non-event in which the event scores higher."""

    estimand = PROBABILITY

    def __init__(self, truth: Array, score: Array) -> None:
        super().__init__(truth, score)
        self.events, self.others = (Sorted(score, self.present & (truth == c)) for c in (1, 0))
        self.below = self.others.places(self.events.values, "left")
        self.up_to = self.others.places(self.events.values, "right")

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return RocAuc(*columns)

    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts:
        area = self.area(units)
        return lambda counts: one_term(area(counts))

    def area(self, units: Units) -> Callable[[Array], Array]:
        """From weights by (replicate, segment, unit) to an area by (replicate, segment)."""
        of_events, of_others = self.events.weights(units), self.others.weights(units)
        tied = bool((self.below != self.up_to)[self.events.filled].any())

        def of_counts(counts: Array) -> Array:
            passed = _passed(of_others(counts))
            weights, flat = (
                buffers.cast(of_events(counts), passed.dtype),
                passed.reshape(len(counts), -1),
            )
            beaten = buffers.take(flat, self.below.ravel())
            if tied:
                beaten += buffers.take(flat, self.up_to.ravel())
            wins = np.einsum("ijk,ijk->ij", weights, beaten.reshape(weights.shape)) / (1 + tied)
            return _share(wins, weights.sum(axis=2) * passed[..., -1])

        return of_counts

    def average_precision(self, units: Units) -> Callable[[Array], Array]:
        """The same for the mean, over the events, of the precision at each one's score."""
        of_events, of_others = self.events.weights(units), self.others.weights(units)

        def at_least(weights: Array, places: Array) -> Array:
            passed = _passed(weights)
            return np.asarray(passed[..., -1:] - passed.reshape(len(passed), -1)[:, places])

        def of_counts(counts: Array) -> Array:
            events, others = of_events(counts), of_others(counts)
            hits = at_least(events, self.events.places(self.events.values, "left"))
            precisions = np.nan_to_num(_share(hits, hits + at_least(others, self.below)))
            return _share(
                (events * precisions).sum(axis=2), events.sum(axis=2) * others.any(axis=2)
            )

        return of_counts


def _share(wins: Array, pairs: Array) -> Array:
    shares: Array = wins / np.where(pairs > 0, pairs, np.nan)
    return shares


def _passed(weights: Array) -> Array:
    """The total of the weights before each place."""
    passed = buffers.empty(weights.shape, float if weights.dtype.kind == "f" else np.int64)
    passed[..., 0], passed[..., 1:] = 0, weights[..., :-1]
    return passed.cumsum(axis=2, out=passed)
