"""Statistics of sums and sums of products: mean, standard deviation, ratio and correlation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, islice
from typing import TypeAlias

import numpy as np

from tidyresample.inference.kernels.base import (
    Kernel,
    Units,
    WeightedStatistic,
    centre,
    moved,
    one_term,
    sums_of_others,
)
from tidyresample.plans.arrays import Array

_NOISE = 1e-13
_BLOCK_CELLS = 2**17  # counts are turned into floats in blocks that stay in the cache


@dataclass(frozen=True)
class Sums:
    """Each replicate's count, means, and sums of products about the means (xx, or xx, xy, yy)."""

    n: Array
    means: list[Array]
    products: list[Array]


Formula: TypeAlias = Callable[[Sums], Array]


def mean(sums: Sums) -> Array:
    return one_term(sums.means[0], np.sqrt(sums.products[0] / (sums.n - 1) / sums.n))


def std(sums: Sums) -> Array:
    deviation = np.sqrt(sums.products[0] / (sums.n - 1))
    return one_term(deviation, deviation / np.sqrt(2 * (sums.n - 1)))


def ratio(sums: Sums) -> Array:
    (top, bottom), (xx, xy, yy) = sums.means, sums.products
    value = top / bottom
    residual = np.maximum(xx - 2 * value * xy + value**2 * yy, 0) / (sums.n - 1)
    return one_term(value, np.sqrt(residual / sums.n) / np.abs(bottom))


def corr(sums: Sums) -> Array:
    xx, xy, yy = sums.products
    value = np.where((xx == 0) | (yy == 0), np.nan, xy / np.sqrt(xx) / np.sqrt(yy)).clip(-1, 1)
    return one_term(value, (1 - value**2) / np.sqrt(sums.n - 3))


class Moments(Kernel):
    def __init__(self, formula: Formula, *columns: Array) -> None:
        super().__init__(*columns)
        self.formula = formula
        self.centres = [centre(column[self.rows]) for column in columns]
        self.pairs = list(combinations_with_replacement(range(len(columns)), 2))

    def with_columns(self, *columns: Array) -> Kernel:
        return Moments(self.formula, *columns)

    def weighted(self, units: Units) -> WeightedStatistic:
        by_unit = self._by_unit(units)
        # With one row in each unit drawn, the count is known, and need not be added up.
        known = int(units.full and (by_unit[0] == 1).all())

        def of_counts(counts: Array) -> Array:
            totals, width = (
                np.zeros((len(by_unit), len(counts))),
                max(_BLOCK_CELLS // len(counts), 256),
            )
            totals[:known] = units.n
            for start in range(0, units.n, width):
                block = slice(start, start + width)
                weights = self.buffers.cast("weights", counts[:, block])
                # Matrix times vector for each feature: BLAS is slow at so thin a matrix product.
                totals[known:] += (weights @ by_unit[known:, block, None])[:, :, 0]
            return self._finish(totals)

        return of_counts

    def leave_out(self, units: Units) -> Array:
        estimates: Array = self._finish(sums_of_others(self._by_unit(units).T).T)[0]
        return estimates

    def permuted(self, moves: Sequence[bool], permutations: Array) -> Array:
        columns = np.broadcast_arrays(*moved(self.columns, moves, permutations), permutations)[:-1]
        return self._finish(np.array([each.sum(axis=1) for each in self._features(columns)]))

    def _features(self, columns: Sequence[Array]) -> Iterator[Array]:
        present = ~np.any([np.isnan(column) for column in columns], axis=0)
        centred = [
            np.where(present, c - at, 0) for c, at in zip(columns, self.centres, strict=True)
        ]
        yield present
        yield from centred
        yield from (centred[i] * centred[j] for i, j in self.pairs)

    def _by_unit(self, units: Units) -> Array:
        wanted = None if units.std_errors or self.formula in (std, corr) else 1 + len(self.columns)
        features = islice(self._features(self.columns), wanted)
        if units.n == 1:
            return np.array([[feature.sum()] for feature in features], dtype=float)
        return np.array([np.bincount(units.of_row, feature, units.n) for feature in features])

    def _finish(self, totals: Array) -> Array:
        k = len(self.columns)
        n, firsts, seconds = totals[0], totals[1 : 1 + k], totals[1 + k :]
        seconds = seconds if len(seconds) else np.full((len(self.pairs), len(n)), np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            means = [
                _cancelled(at + first / n, at)
                for at, first in zip(self.centres, firsts, strict=True)
            ]
            products = [
                _cancelled(second - firsts[i] * firsts[j] / n, second)
                for (i, j), second in zip(self.pairs, seconds, strict=True)
            ]
            return self.formula(Sums(n, means, products))


def _cancelled(difference: Array, scale: Array | float) -> Array:
    """Zero where all that is left is rounding error, as in the variance of a constant."""
    return np.where(np.abs(difference) <= _NOISE * np.abs(scale), 0, difference)
