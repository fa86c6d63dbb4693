"""Statistics of order: quantiles and the area under the ROC curve. The rows are sorted once."""

from collections.abc import Callable

import numpy as np

from tidyresample.inference.kernels.base import Kernel, Units, WeightedStatistic, one_term
from tidyresample.plans.arrays import Array
from tidyresample.plans.codes import Codes

_BLOCK = 128


class Quantile(Kernel):
    def __init__(self, q: float, values: Array) -> None:
        super().__init__(values)
        self.q, self.rows = q, self.rows[values[self.rows].argsort()]
        self.ordered = np.append(values[self.rows], np.nan)

    def with_columns(self, *columns: Array) -> Kernel:
        return Quantile(self.q, *columns)

    def weighted(self, units: Units) -> WeightedStatistic:
        n = len(self.rows)
        # Running totals are slow, so they are taken over blocks, and then inside one block.
        width = min(_BLOCK, int(n**0.5) + 1)
        owners = np.zeros((n // width + 1) * width, dtype=np.intp)
        owners[:n] = units.of_row[self.rows]

        def of_counts(counts: Array) -> Array:
            weights = self.buffers.take("weights", counts, owners)
            weights[:, n:] = 0
            blocks, replicates = weights.reshape(len(counts), -1, width), np.arange(len(counts))
            sizes = blocks.sum(axis=2, dtype=np.uint16 if counts.dtype == np.uint8 else np.intp)
            ends = sizes.cumsum(axis=1, dtype=np.intp)

            def place(rank: Array) -> Array:
                block = (ends[:, :-1] <= rank[:, None]).sum(axis=1)
                left = rank - ends[replicates, block] + sizes[replicates, block]
                inside = blocks[replicates, block].cumsum(axis=1, dtype=np.intp) <= left[:, None]
                places: Array = block * width + inside.sum(axis=1)
                return places

            return one_term(self._interpolate(ends[:, -1], place))

        return of_counts

    def leave_out(self, units: Units) -> Array:
        owners = units.of_row[self.rows]
        sizes = np.bincount(owners, minlength=units.n)
        ranks = Codes(owners, sizes).order()
        owner = owners[ranks]
        others_below = ranks - (np.arange(len(ranks)) - (sizes.cumsum() - sizes)[owner])

        def place(rank: Array) -> Array:
            """A rank among the other units' rows moves up by each dropped row that it passes."""
            places: Array = rank + np.bincount(
                owner[others_below <= rank[owner]], minlength=units.n
            )
            return places

        return self._interpolate(len(owners) - sizes, place)[:, None]

    def _interpolate(self, n: Array, place: Callable[[Array], Array]) -> Array:
        exact = np.maximum(n - 1, 0) * self.q
        low, high = (
            self.ordered.take(place(rank.astype(np.intp)), mode="clip")
            for rank in (np.floor(exact), np.ceil(exact))
        )
        return np.where(n > 0, low + (high - low) * (exact % 1), np.nan)


class RocAuc(Kernel):
    """The share of pairs of an event and a non-event in which the event scores higher."""

    def __init__(self, truth: Array, score: Array) -> None:
        super().__init__(truth, score)
        ordered = self.rows[score[self.rows].argsort()]
        self.events, self.others = ordered[truth[ordered] == 1], ordered[truth[ordered] == 0]
        self.below, self.up_to = _places(score[self.others], score[self.events])

    def with_columns(self, *columns: Array) -> Kernel:
        return RocAuc(*columns)

    def weighted(self, units: Units) -> WeightedStatistic:
        events, others = units.of_row[self.events], units.of_row[self.others]
        tied = bool((self.below != self.up_to).any())

        def of_counts(counts: Array) -> Array:
            buffers = self.buffers
            weights = buffers.cast("weights", buffers.take("counts", counts, events), np.int64)
            passed = buffers.empty("passed", (len(counts), len(others) + 1), np.int64)
            passed[:, 0], passed[:, 1:] = 0, buffers.take("counts", counts, others)
            passed.cumsum(axis=1, out=passed)
            beaten = buffers.take("beaten", passed, self.below)
            if tied:
                beaten += buffers.take("tied", passed, self.up_to)
            wins = np.einsum("ij,ij->i", weights, beaten) / (1 + tied)
            return one_term(_share(wins, weights.sum(axis=1) * passed[:, -1]))

        return of_counts

    def leave_out(self, units: Units) -> Array:
        events, others = units.of_row[self.events], units.of_row[self.others]
        score, span = self.columns[1], len(others) + 1
        beats = (self.below + self.up_to) / 2
        beaten_by = len(events) - sum(_places(score[self.events], score[self.others])) / 2
        # Pairs within one unit are taken off twice, so they are counted here and added back.
        keys, first = np.sort(others * span + np.arange(len(others))), events * span
        inside = (keys.searchsorted(first + self.below) + keys.searchsorted(first + self.up_to)) / 2
        inside -= keys.searchsorted(np.arange(units.n) * span)[events]
        lost = np.bincount(events, beats - inside, units.n) + np.bincount(
            others, beaten_by, units.n
        )
        left = (len(owners) - np.bincount(owners, minlength=units.n) for owners in (events, others))
        return _share(beats.sum() - lost, next(left) * next(left))[:, None]


def _places(ordered: Array, values: Array) -> tuple[Array, Array]:
    return ordered.searchsorted(values, side="left"), ordered.searchsorted(values, side="right")


def _share(wins: Array, pairs: Array) -> Array:
    shares: Array = wins / np.where(pairs > 0, pairs, np.nan)
    return shares
