"""Statistics of order: quantiles and the area under the ROC curve. The rows are sorted once.

A *unit* is what is drawn: a row, or a group of rows. `counts` says how often each replicate draws
each, as (replicate, segment, unit). A *place* is a position among a segment's sorted values.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from tidyresample.arrays import buffers
from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import Array, Mask, places_within, search_within
from tidyresample.plans.stacks import Units
from tidyresample.statistics.weighted import OfCounts, WeightedStatistic, one_term

_LONGEST_BLOCK = 128
_EXACT = 1e-11  # a share of the weight that is this near a quantile's is on it


class Sorted:
    """Each segment's chosen values in ascending order, and then at least one NaN.

    The arrays are (segment, place), and the number of places is a multiple of `step`.
    """

    def __init__(self, values: Array, chosen: Mask, step: int = 1) -> None:
        self.sizes = chosen.sum(axis=1)
        longest = int(self.sizes.max())
        n_places = (longest // step + 1) * step
        self.rows = np.where(chosen, values, np.inf).argsort(axis=1)[:, :longest]
        self.filled = np.arange(n_places) < self.sizes[:, None]
        self.values = np.where(self.filled, self.of_rows(values), np.nan)

    def of_rows(self, column: Array) -> Array:
        """A column in this order. Where it is not `filled`, the values mean nothing."""
        ordered = np.zeros(self.filled.shape, dtype=column.dtype)
        ordered[:, : self.rows.shape[1]] = np.take_along_axis(column, self.rows, axis=1)
        return ordered

    def weights(self, units: Units) -> Callable[[Array], Array]:
        """A function from counts of units to these values' weights, by replicate."""
        unit_of_value = self.of_rows(units.of_row).ravel()
        padding = np.flatnonzero(~self.filled)
        row_weights = None if units.weights is None else self.of_rows(units.weights)

        def of_counts(counts: Array) -> Array:
            weights = buffers.take(counts.reshape(len(counts), -1), unit_of_value)
            weights[:, padding] = 0
            weights = weights.reshape(len(counts), *self.filled.shape)
            return weights if row_weights is None else weights * row_weights

        return of_counts

    def places(self, values: Array, side: Literal["left", "right"]) -> Array:
        """`searchsorted` of each segment's values, as places in the flattened array."""
        offsets = np.arange(0, self.values.size + 1, self.values.shape[1])
        segments = np.arange(len(values)).repeat(values.shape[1])
        places = search_within(self.values.ravel(), offsets, segments, values.ravel(), side)
        ends = (offsets[:-1] + self.sizes)[:, None]
        return np.asarray(np.minimum(places.reshape(values.shape), ends))


class Quantile(WeightedStatistic):
    """A replicate's value of rank r is at the sorted place where its running count passes r."""

    def __init__(self, q: float, values: Array) -> None:
        super().__init__(values)
        self.q = q
        # Running totals are slow, so they are taken over blocks, and then inside one block.
        self.block_length = min(_LONGEST_BLOCK, int(self.shape[1] ** 0.5) + 1)
        self.sorted = Sorted(values, self.present, self.block_length)

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return Quantile(self.q, *columns)

    def sample_sizes(self, units: Units) -> Array:
        return np.asarray(self.sorted.sizes, dtype=float)

    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts:
        weights_of = self.sorted.weights(units)
        estimates_of = self._of_whole_counts if units.weights is None else self._of_real_weights
        return lambda counts: one_term(estimates_of(weights_of(counts)))

    def leave_out(self, units: Units) -> Array:
        """The jackknife: the quantile without each unit, as (unit, segment, term)."""
        # The values go unit by unit, and each knows how many of other units' values are below it.
        unit_of_value = self.sorted.of_rows(units.of_row)[self.sorted.filled]
        unit_sizes = np.bincount(unit_of_value, minlength=units.total)
        order = Codes(unit_of_value, unit_sizes).order()
        unit = unit_of_value[order]
        others_below = places_within(self.sorted.sizes)[order] - places_within(unit_sizes)

        def place_of(ranks: Array) -> Array:
            """A rank among the other units' rows moves up by each dropped row that it passes."""
            n_passed = np.bincount(unit[others_below <= ranks[unit]], minlength=units.total)
            return np.asarray(ranks + n_passed)

        segments = np.arange(units.total) // units.n
        estimates = self._interpolate(segments, self.sorted.sizes[segments] - unit_sizes, place_of)
        return estimates.reshape(-1, units.n).T[:, :, None]

    def _of_whole_counts(self, counts: Array) -> Array:
        """From the values' counts as (replicate, segment, place) to a quantile for each pair."""
        samples = np.arange(len(counts) * self.shape[0])  # each is one replicate of one segment
        blocks = counts.reshape(len(samples), -1, self.block_length)
        block_sizes = blocks.sum(axis=2, dtype=np.uint16 if counts.dtype == np.uint8 else np.intp)
        block_ends = block_sizes.cumsum(axis=1, dtype=np.intp)

        def place_of(ranks: Array) -> Array:
            """Find the block that holds each sample's rank, and then its place in that block."""
            block = (block_ends[:, :-1] <= ranks[:, None]).sum(axis=1)
            ranks_in_block = ranks - block_ends[samples, block] + block_sizes[samples, block]
            running = blocks[samples, block].cumsum(axis=1, dtype=np.intp)
            places_in_block = (running <= ranks_in_block[:, None]).sum(axis=1)
            return np.asarray(block * self.block_length + places_in_block)

        estimates = self._interpolate(samples % self.shape[0], block_ends[:, -1], place_of)
        return estimates.reshape(counts.shape[:2])

    def _of_real_weights(self, weights: Array) -> Array:
        """The value at which the running weight reaches `q`: Hyndman and Fan's (1996) type 2.

        If it reaches `q` exactly, the quantile is halfway to the next value that has weight.
        """
        running = weights.cumsum(axis=2)
        total = running[..., -1:]
        low = ((running < total * (self.q - _EXACT)) | (running == 0)).sum(axis=2)
        high = ((running <= total * (self.q + _EXACT)) & (running < total)).sum(axis=2)
        segments = np.arange(self.shape[0])
        return np.asarray((self._value_at(segments, low) + self._value_at(segments, high)) / 2)

    def _interpolate(self, segments: Array, n: Array, place_of: Callable[[Array], Array]) -> Array:
        """The quantile of samples of sizes `n`. `place_of` finds a rank in each, counted from 0."""
        ranks = np.maximum(n - 1, 0) * self.q
        low = self._value_at(segments, place_of(np.floor(ranks).astype(np.intp)))
        high = self._value_at(segments, place_of(np.ceil(ranks).astype(np.intp)))
        return np.where(n > 0, low + (high - low) * (ranks % 1), np.nan)

    def _value_at(self, segments: Array, places: Array) -> Array:
        """NaN for a place past the end."""
        values = self.sorted.values
        return np.asarray(values[segments, places.clip(max=values.shape[1] - 1)])


class RocAuc(WeightedStatistic):
    """The share of pairs of an event and a non-event in which the event scores higher."""

    def __init__(self, truth: Array, score: Array) -> None:
        super().__init__(truth, score)
        self.events = Sorted(score, self.present & (truth == 1))
        self.others = Sorted(score, self.present & (truth == 0))
        # For each event, where the non-events with a lower score end, and those that tie too.
        self.below = self.others.places(self.events.values, "left")
        self.up_to = self.others.places(self.events.values, "right")

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return RocAuc(*columns)

    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts:
        area = self.area(units)
        return lambda counts: one_term(area(counts))

    def area(self, units: Units) -> Callable[[Array], Array]:
        """A function from weights by (replicate, segment, unit) to areas by the first two."""
        of_events = self.events.weights(units)
        of_others = self.others.weights(units)
        has_ties = bool((self.below != self.up_to)[self.events.filled].any())

        def of_counts(counts: Array) -> Array:
            others_before = _weight_before(of_others(counts))
            events = buffers.cast(of_events(counts), others_before.dtype)
            flattened = others_before.reshape(len(counts), -1)
            beaten = buffers.take(flattened, self.below.ravel())
            if has_ties:  # a tie is half a win, so a win is counted twice and a tie once
                beaten += buffers.take(flattened, self.up_to.ravel())
            wins = np.einsum("ijk,ijk->ij", events, beaten.reshape(events.shape))
            n_pairs = events.sum(axis=2) * others_before[..., -1]
            return _share(wins / 2 if has_ties else wins, n_pairs)

        return of_counts

    def average_precision(self, units: Units) -> Callable[[Array], Array]:
        """A function like `area`'s, for the events' mean precision at their own scores."""
        of_events = self.events.weights(units)
        of_others = self.others.weights(units)

        def weight_from(weights: Array, places: Array) -> Array:
            """The total weight at each of these places and after it: of scores at least as high."""
            before = _weight_before(weights)
            return np.asarray(before[..., -1:] - before.reshape(len(before), -1)[:, places])

        def of_counts(counts: Array) -> Array:
            events = of_events(counts)
            others = of_others(counts)
            hits = weight_from(events, self.events.places(self.events.values, "left"))
            false_alarms = weight_from(others, self.below)
            precisions = np.nan_to_num(_share(hits, hits + false_alarms))
            # It is undefined without non-events, as the area is.
            n_events = np.where(others.any(axis=2), events.sum(axis=2), 0)
            return _share((events * precisions).sum(axis=2), n_events)

        return of_counts


def _share(parts: Array, totals: Array) -> Array:
    """NaN where the total is 0."""
    return np.asarray(parts / np.where(totals > 0, totals, np.nan))


def _weight_before(weights: Array) -> Array:
    """The total of the weights before each place. The last place is padding, so it has them all."""
    before = buffers.empty(weights.shape, float if weights.dtype.kind == "f" else np.int64)
    before[..., 0] = 0
    before[..., 1:] = weights[..., :-1]
    return before.cumsum(axis=2, out=before)
