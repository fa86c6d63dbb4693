"""Statistics of sums and sums of products: mean, standard deviation, ratio and correlation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, islice, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample.arrays import buffers
from tidyresample.arrays.rows import Array
from tidyresample.plans.stacks import Rearranged, Units, filled
from tidyresample.statistics.weighted import (
    Influences,
    OfCounts,
    WeightedStatistic,
    centre,
    changed,
    complete,
    one_term,
    sums_of_others,
)

_NOISE = 1e-13
_BLOCK_CELLS = 2**18  # counts are turned into floats in blocks that stay in the cache


@dataclass(frozen=True)
class Sums:
    """Each replicate's count, means, and sums of products about the means (xx, or xx, xy, yy)."""

    n: Array
    means: list[Array]
    products: list[Array]
    rows: Array  # `n`, unless the rows are weighted


class Value(NamedTuple):
    """An estimate, and its derivatives by the means and by the sums of products."""

    estimate: Array
    by_means: Sequence[Array | float]
    by_products: Sequence[Array] = ()


Formula: TypeAlias = Callable[[Sums], Value]


def mean(sums: Sums) -> Value:
    return Value(sums.means[0], [1])


def ratio(sums: Sums) -> Value:
    top, bottom = sums.means
    return Value(top / bottom, [1 / bottom, -top / bottom**2])


def std(sums: Sums) -> Value:
    (squares,) = sums.products
    deviation = np.sqrt(squares / sums.n * sums.rows / (sums.rows - 1))
    return Value(deviation, [0], [np.where(squares == 0, deviation, deviation / squares / 2)])


def corr(sums: Sums) -> Value:
    xx, xy, yy = sums.products
    scale = np.where((xx == 0) | (yy == 0), np.nan, 1 / np.sqrt(xx) / np.sqrt(yy))
    value = (xy * scale).clip(-1, 1)
    return Value(value, [0, 0], [-value / xx / 2, scale, -value / yy / 2])


class Moments(WeightedStatistic):
    """Its features, which it adds up, are 1, the centred columns, and their products."""

    level: Any = 0.0  # taken off the values, and added to the estimate
    has_rows = True  # its rows are the data's

    def __init__(self, formula: Formula, *columns: Array) -> None:
        super().__init__(*columns)
        self.formula, self.centres, self.of_means = (
            formula,
            self._centres(),
            formula in (mean, ratio),
        )
        self.pairs = list(combinations_with_replacement(range(len(self.centres)), 2))

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return type(self)(self.formula, *columns)

    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts:
        if std_errors and not self._has_short_formula(units):
            return self.linearised(units)
        by_unit = self._by_unit(units, std_errors)
        # With one row in each unit drawn, the count is known, and need not be added up.
        sizes, rows = units.sizes, self._rows(units)
        known = int(sizes is not None and np.array_equal(by_unit[0], filled(sizes)))

        def of_counts(counts: Array) -> Array:
            totals = np.zeros((len(by_unit), *counts.shape[:2]))
            totals[:known] = sizes if known else 0
            self._add_up(counts, by_unit[known:], totals[known:])
            return self._finish(totals, rows)

        return of_counts

    def influences(self, units: Units) -> Influences:
        """By the delta method, from each unit's own sums."""
        by_unit, rows = self._by_unit(units, std_errors=False), self._rows(units)

        def of_counts(counts: Array) -> tuple[Array, Array]:
            totals, n = (
                np.zeros((len(by_unit), *counts.shape[:2])),
                units.drawn(counts, by_unit[0] > 0),
            )
            self._add_up(counts, by_unit, totals)
            sums = self._sums(totals, rows)
            value, shifts = self.formula(sums), totals[1 : 1 + len(self.centres)] / sums.n
            slopes = np.zeros_like(totals)  # by each feature
            for i, slope in enumerate(value.by_means):
                slopes[1 + i] += slope / sums.n
                slopes[0] -= slope * shifts[i] / sums.n
            for place, ((i, j), slope) in enumerate(
                zip(self.pairs, value.by_products, strict=False)
            ):
                slopes[1 + len(shifts) + place] = slope
                slopes[1 + i] -= slope * shifts[j]
                slopes[1 + j] -= slope * shifts[i]
                slopes[0] += slope * (shifts[i] * shifts[j] - sums.products[place] / sums.n)
            slopes *= np.sqrt(n / np.where(n > 1, n - 1, np.nan))
            each = (slopes.T @ by_unit.swapaxes(0, 1)).swapaxes(0, 1)
            return (value.estimate + self.level)[..., None], each[:, :, None]

        return of_counts

    def sample_sizes(self, units: Units) -> Array:
        if not self.estimand.is_share:
            return super().sample_sizes(units)
        by_unit = self._by_unit(units, std_errors=False)
        weights = by_unit[2 if self.formula is ratio else 0]  # a weighted mean's denominator
        with np.errstate(invalid="ignore"):
            return np.asarray(weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1))

    def leave_out(self, units: Units) -> Array:
        others = sums_of_others(self._by_unit(units, std_errors=False))
        estimates: Array = self._finish(others.swapaxes(1, 2))[0]
        return estimates

    def of_changes(self, changes: Sequence[bool], how: Rearranged, std_errors: bool) -> Array:
        if std_errors and not self._has_short_formula(how.units):
            return super().of_changes(changes, how, std_errors)
        features = self._wanted(self._features(changed(self.columns, changes, how)), std_errors)
        return self._finish(np.array([each.sum(axis=2) for each in features]))

    def _has_short_formula(self, units: Units) -> bool:
        """Whether the standard error follows from the sums of products, which is much faster."""
        return self.of_means and self.has_rows and units.are_rows

    def _rows(self, units: Units) -> Array | None:
        return None if units.weights is None else (self.present & (units.weights > 0)).sum(axis=1)

    def _centres(self) -> list[Array]:
        return [centre(column, self.present) for column in self.columns]

    def _features(self, columns: Sequence[Array]) -> Iterator[Array]:
        present = complete(columns)
        centred = [np.where(present, each, 0) for each in self._centred(columns)]
        yield present
        yield from centred
        yield from (centred[i] * centred[j] for i, j in self.pairs)

    def _centred(self, columns: Sequence[Array]) -> list[Array]:
        return [column - at[:, None] for column, at in zip(columns, self.centres, strict=True)]

    def _wanted(self, features: Iterator[Array], std_errors: bool) -> Iterator[Array]:
        needs_products = std_errors or not self.of_means
        return features if needs_products else islice(features, 1 + len(self.centres))

    def _by_unit(self, units: Units, std_errors: bool) -> Array:
        """The sums as (feature, segment, unit)."""
        features = self._wanted(self._features(self.columns), std_errors)
        if units.weights is not None:
            features = (each * units.weights for each in features)
        if units.n == 1:
            return np.array([each.sum(axis=1, keepdims=True) for each in features], dtype=float)
        sums = [np.bincount(units.of_row.ravel(), each.ravel(), units.total) for each in features]
        return np.array(sums).reshape(len(sums), self.shape[0], units.n)

    def _add_up(self, counts: Array, by_unit: Array, totals: Array) -> None:
        times, n_segments, n = counts.shape
        width = max(_BLOCK_CELLS // times, 256)
        height = max(width // max(n, 1), 1)
        for top, left in product(range(0, n_segments, height), range(0, n, width)):
            segments, units = slice(top, top + height), slice(left, left + width)
            weights = buffers.cast(counts[:, segments, units].swapaxes(0, 1))
            # Matrix times vector for each feature: BLAS is slow at so thin a matrix product.
            if len(weights) > 1:
                sums = weights @ by_unit[:, segments, units, None]
                totals[:, :, segments] += sums[..., 0].swapaxes(1, 2)
            else:  # for so few results, `@` would hold the GIL, and `dot` does not
                totals[:, :, top] += [weights[0].dot(each) for each in by_unit[:, top, units]]

    def _sums(self, totals: Array, rows: Array | None) -> Sums:
        k = len(self.centres)
        n, firsts, seconds = totals[0], totals[1 : 1 + k], totals[1 + k :]
        means = [
            _cancelled(at + first / n, at) for at, first in zip(self.centres, firsts, strict=True)
        ]
        products = [
            _cancelled(second - firsts[i] * firsts[j] / n, second)
            for (i, j), second in zip(self.pairs, seconds, strict=False)
        ]
        return Sums(n, means, products, n if rows is None else rows)

    def _finish(self, totals: Array, rows: Array | None = None) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            sums = self._sums(totals, rows)
            estimate, slopes, _ = self.formula(sums)
            if not (self.of_means and sums.products):
                return one_term(estimate + self.level)
            terms = zip(self.pairs, sums.products, strict=True)
            squares = sum(slopes[i] * slopes[j] * each * (1 + (i != j)) for (i, j), each in terms)
            return one_term(
                estimate + self.level, np.sqrt(np.maximum(squares, 0) / sums.n / (sums.n - 1))
            )


class WeightedMean(Moments):
    """The ratio of weight times value to weight. Its standard error is for sampling weights."""

    def _centres(self) -> list[Array]:
        self.level = centre(self.columns[0], self.present)
        return [np.zeros(self.shape[0])] * 2

    def _centred(self, columns: Sequence[Array]) -> list[Array]:
        values, weights = columns
        return [weights * (values - self.level[:, None]), weights]


class Summed(Moments):
    """Each row stands for many, and its columns are the sums of their features about `at`.

    `level` was taken off the values of a weighted mean, as in `WeightedMean`.
    """

    has_rows = False

    def __init__(self, formula: Formula, at: list[float], level: float, *columns: Array) -> None:
        self.at, self.level = at, level
        super().__init__(formula, *columns)

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return Summed(self.formula, self.at, self.level, *columns)

    def _centres(self) -> list[Array]:
        return [np.full(self.shape[0], each) for each in self.at]

    def _features(self, columns: Sequence[Array]) -> Iterator[Array]:
        return (np.where(self.present, column, 0) for column in columns)


def _cancelled(difference: Array, scale: Array | float) -> Array:
    """Zero where all that is left is rounding error, as in the variance of a constant."""
    return np.where(np.abs(difference) <= _NOISE * np.abs(scale), 0, difference)
