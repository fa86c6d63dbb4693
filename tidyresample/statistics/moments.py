"""Statistics of sums and sums of products: mean, standard deviation, ratio and correlation.

A *unit* is what is drawn: a row, or a group of rows. `counts` says how often each replicate draws
each, as (replicate, segment, unit). Columns are (segment, row).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, islice, product
from typing import NamedTuple, TypeAlias

import numpy as np

from tidyresample.arrays import buffers
from tidyresample.arrays.rows import Array
from tidyresample.plans.stacks import Rearranged, Units, filled
from tidyresample.statistics.weighted import (
    Influences,
    OfCounts,
    WeightedStatistic,
    changed,
    complete,
    one_term,
)

_ROUNDING = 1e-13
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
    """A `formula` of the totals of some *features* of the rows.

    The features are 1, each column less its centre, and the product of each of the `pairs` of
    those. `totals` is always an array of (feature, replicate, segment).
    """

    level: Array | float = 0.0  # taken off the values, and added to the estimate
    has_rows = True  # its rows are the data's

    def __init__(self, formula: Formula, *columns: Array) -> None:
        super().__init__(*columns)
        self.formula = formula
        self.is_of_means = formula in (mean, ratio)  # only its standard error needs products
        self.centres = self._centres()
        self.pairs = list(combinations_with_replacement(range(len(self.centres)), 2))

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return type(self)(self.formula, *columns)

    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts:
        """A function from counts of these units to the estimates and their standard errors."""
        if std_errors and not self._has_short_formula(units):
            return self.linearised(units)  # which finds them from each unit's influence
        by_unit = self._by_unit(units, std_errors)
        n_rows = self._count_weighted_rows(units)
        # With one row in each unit drawn, the first total is known, and need not be added up.
        knows_count = units.sizes is not None and np.array_equal(by_unit[0], filled(units.sizes))

        def of_counts(counts: Array) -> Array:
            totals = np.zeros((len(by_unit), *counts.shape[:2]))
            if knows_count:
                totals[0] = units.sizes
                _add_up(counts, by_unit[1:], totals[1:])
            else:
                _add_up(counts, by_unit, totals)
            return self._values(totals, n_rows)

        return of_counts

    def influences(self, units: Units) -> Influences:
        """By the delta method, a unit's influence is its own sums times the estimate's slopes."""
        by_unit = self._by_unit(units, std_errors=False)
        n_rows = self._count_weighted_rows(units)

        def of_counts(counts: Array) -> tuple[Array, Array]:
            totals = np.zeros((len(by_unit), *counts.shape[:2]))
            _add_up(counts, by_unit, totals)
            sums = self._sums(totals, n_rows)
            value = self.formula(sums)
            slopes = self._slopes(totals, sums, value)
            n_units = units.drawn(counts, by_unit[0] > 0)
            slopes *= np.sqrt(n_units / np.where(n_units > 1, n_units - 1, np.nan))
            influences = (slopes.T @ by_unit.swapaxes(0, 1)).swapaxes(0, 1)
            return (value.estimate + self.level)[..., None], influences[:, :, None]

        return of_counts

    def sample_sizes(self, units: Units) -> Array:
        """For a mean of 0s and 1s, each segment's effective number of units (Kish, 1965)."""
        if not self.estimand.is_share:
            return super().sample_sizes(units)
        by_unit = self._by_unit(units, std_errors=False)
        weights = by_unit[2 if self.formula is ratio else 0]  # a weighted mean's denominator
        with np.errstate(invalid="ignore"):
            return np.asarray(weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1))

    def leave_out(self, units: Units) -> Array:
        """The jackknife: the estimates without each unit, as (unit, segment, term)."""
        totals = _sums_of_others(self._by_unit(units, std_errors=False)).swapaxes(1, 2)
        return np.asarray(self._values(totals)[0])

    def of_changes(self, changes: Sequence[bool], how: Rearranged, std_errors: bool) -> Array:
        """The values when the columns marked in `changes` are permuted or flipped as `how` says."""
        if std_errors and not self._has_short_formula(how.units):
            return super().of_changes(changes, how, std_errors)
        features = self._needed_features(changed(self.columns, changes, how), std_errors)
        return self._values(np.array([feature.sum(axis=2) for feature in features]))

    def _has_short_formula(self, units: Units) -> bool:
        """Whether the standard error follows from the sums of products, which is much faster."""
        return self.is_of_means and self.has_rows and units.are_rows

    def _count_weighted_rows(self, units: Units) -> Array | None:
        """Each segment's usable rows, or None if there are no replicate weights."""
        return None if units.weights is None else (self.present & (units.weights > 0)).sum(axis=1)

    def _centres(self) -> list[Array]:
        """For each column and segment, a value to take off, so that sums keep their digits."""
        return [_typical_value(column, self.present) for column in self.columns]

    def _centred(self, columns: Sequence[Array]) -> list[Array]:
        pairs = zip(columns, self.centres, strict=True)
        return [column - centre[:, None] for column, centre in pairs]

    def _features(self, columns: Sequence[Array]) -> Iterator[Array]:
        """Each feature in turn. It is 0 in the rows that have a missing value."""
        present = complete(columns)
        centred = [np.where(present, column, 0) for column in self._centred(columns)]
        yield present
        yield from centred
        yield from (centred[i] * centred[j] for i, j in self.pairs)

    def _needed_features(self, columns: Sequence[Array], std_errors: bool) -> Iterator[Array]:
        features = self._features(columns)
        needs_products = std_errors or not self.is_of_means
        return features if needs_products else islice(features, 1 + len(self.centres))

    def _by_unit(self, units: Units, std_errors: bool) -> Array:
        """The features' sums over each unit's rows, as (feature, segment, unit)."""
        features = self._needed_features(self.columns, std_errors)
        if units.weights is not None:
            features = (feature * units.weights for feature in features)
        if units.n == 1:
            return np.array([each.sum(axis=1, keepdims=True) for each in features], dtype=float)
        sums = [np.bincount(units.of_row.ravel(), each.ravel(), units.total) for each in features]
        return np.array(sums).reshape(len(sums), self.shape[0], units.n)

    def _sums(self, totals: Array, n_rows: Array | None) -> Sums:
        """From totals about the centres to means, and sums of products about those."""
        n = totals[0]
        firsts = totals[1 : 1 + len(self.centres)]
        seconds = totals[1 + len(self.centres) :]  # empty if products are not needed
        means = [
            _cancelled(centre + first / n, centre)
            for centre, first in zip(self.centres, firsts, strict=True)
        ]
        products = [
            _cancelled(second - firsts[i] * firsts[j] / n, second)
            for (i, j), second in zip(self.pairs, seconds, strict=False)
        ]
        return Sums(n, means, products, n if n_rows is None else n_rows)

    def _slopes(self, totals: Array, sums: Sums, value: Value) -> Array:
        """The estimate's derivative by each of the totals, by the chain rule through `_sums`."""
        n_columns = len(self.centres)
        shifts = totals[1 : 1 + n_columns] / sums.n  # each mean less its centre
        slopes = np.zeros_like(totals)
        for i, slope in enumerate(value.by_means):
            slopes[1 + i] += slope / sums.n
            slopes[0] -= slope * shifts[i] / sums.n
        for place, slope in enumerate(value.by_products):
            i, j = self.pairs[place]
            slopes[1 + n_columns + place] = slope
            slopes[1 + i] -= slope * shifts[j]
            slopes[1 + j] -= slope * shifts[i]
            # The formulas read a sum of products over `n`, so they fall as `n` grows.
            slopes[0] += slope * (shifts[i] * shifts[j] - sums.products[place] / sums.n)
        return slopes

    def _values(self, totals: Array, n_rows: Array | None = None) -> Array:
        """The estimates, with standard errors if it is a function of means that has products."""
        with np.errstate(divide="ignore", invalid="ignore"):
            sums = self._sums(totals, n_rows)
            estimate, slopes, _ = self.formula(sums)
            if not (self.is_of_means and sums.products):
                return one_term(estimate + self.level)
            # The delta method's sum of squares, in which a product of two columns counts twice.
            squares = sum(
                slopes[i] * slopes[j] * products * (1 if i == j else 2)
                for (i, j), products in zip(self.pairs, sums.products, strict=True)
            )
            std_errors = np.sqrt(np.maximum(squares, 0) / sums.n / (sums.n - 1))
            return one_term(estimate + self.level, std_errors)


class WeightedMean(Moments):
    """The ratio of weight times value to weight. Its standard error is for sampling weights."""

    level: Array

    def _centres(self) -> list[Array]:
        """The values are centred on `level` before they are weighted, and not after."""
        self.level = _typical_value(self.columns[0], self.present)
        return [np.zeros(self.shape[0])] * 2

    def _centred(self, columns: Sequence[Array]) -> list[Array]:
        values, weights = columns
        return [weights * (values - self.level[:, None]), weights]


class Summed(Moments):
    """Each row stands for many, and its columns are the sums of their features about `about`.

    `level` was taken off the values of a weighted mean, as in `WeightedMean`.
    """

    level: float
    has_rows = False

    def __init__(self, formula: Formula, about: list[float], level: float, *columns: Array) -> None:
        self.about, self.level = about, level
        super().__init__(formula, *columns)

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return Summed(self.formula, self.about, self.level, *columns)

    def _centres(self) -> list[Array]:
        return [np.full(self.shape[0], centre) for centre in self.about]

    def _features(self, columns: Sequence[Array]) -> Iterator[Array]:
        return (np.where(self.present, column, 0) for column in columns)


def _add_up(counts: Array, by_unit: Array, totals: Array) -> None:
    """Add to `totals` each unit's sums, as many times as each replicate counts the unit.

    `by_unit` is (feature, segment, unit), and `totals` is (feature, replicate, segment).
    """
    n_replicates, n_segments, n_units = counts.shape
    width = max(_BLOCK_CELLS // n_replicates, 256)  # units in a block
    height = max(width // max(n_units, 1), 1)  # segments in a block
    for top, left in product(range(0, n_segments, height), range(0, n_units, width)):
        segments = slice(top, top + height)
        units = slice(left, left + width)
        weights = buffers.cast(counts[:, segments, units].swapaxes(0, 1))
        # Matrix times vector for each feature: BLAS is slow at so thin a matrix product.
        if len(weights) > 1:
            sums = weights @ by_unit[:, segments, units, None]
            totals[:, :, segments] += sums[..., 0].swapaxes(1, 2)
        else:  # for so few results, `@` would hold the GIL, and `dot` does not
            totals[:, :, top] += [weights[0].dot(feature) for feature in by_unit[:, top, units]]


def _sums_of_others(parts: Array) -> Array:
    """For each part along the last axis, the sum of those before it and those after it.

    Taking an outlier off the total would lose digits.
    """
    others = np.zeros_like(parts)
    others[..., 1:] += parts[..., :-1].cumsum(axis=-1)
    others[..., :-1] += parts[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return others


def _typical_value(values: Array, present: Array) -> Array:
    """For each segment, the median of up to 1,000 of its values, or 0 if it has none.

    It is one of the values, so that whole numbers less it stay exact.
    """
    if not values.size:
        return np.zeros(len(values))
    segments = np.arange(len(values))
    sampled = slice(None, None, values.shape[1] // 1000 + 1)
    sample = np.sort(np.where(present[:, sampled], values[:, sampled], np.nan), axis=1)
    middle = sample[segments, present[:, sampled].sum(axis=1) // 2]
    first = values[segments, present.argmax(axis=1)]  # in case the sample misses every value
    return np.asarray(np.nan_to_num(np.where(np.isnan(middle), first, middle)))


def _cancelled(difference: Array, scale: Array | float) -> Array:
    """Zero where all that is left is rounding error, as in the variance of a constant."""
    return np.where(np.abs(difference) <= _ROUNDING * np.abs(scale), 0, difference)
