"""Least squares, logit and Poisson fits of many replicates, on one orthonormal basis.

A stack has one segment. The fits use only the rows that have every value, and `weights` is always
an array of (replicate, such row). A *unit* is what is drawn, a row or a group, and `counts` says
how often each replicate draws each. `basis.back` turns coefficients on the basis into the terms'.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tidyresample.arrays import buffers
from tidyresample.arrays.basis import SINGULAR, Basis, centres
from tidyresample.arrays.codes import Codes, factorize
from tidyresample.arrays.rows import Array, Mask, ranges, unique
from tidyresample.plans.stacks import Rearranged, Units
from tidyresample.statistics.weighted import Influences, OfCounts, WeightedStatistic

_CONVERGED = 1e-7  # Newton's next step would be about its square
_SETTLED = 1e-4  # a separated fit's last steps are mostly rounding error
_LONGEST_STEP = 4
_MOST_STEPS = 60
_MOST_PRODUCTS = 2**23


class Gram:
    """The weighted cross-products of a matrix's columns, for each row of weights."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self.pairs = np.triu_indices(matrix.shape[1])

    def __call__(self, weights: Array) -> Array:
        n_rows, width = self.matrix.shape
        i, j = self.pairs
        if len(weights) == 1 or n_rows * len(i) > _MOST_PRODUCTS:
            return np.array([(self.matrix.T * row) @ self.matrix for row in weights])
        grams = np.empty((len(weights), width, width))
        grams[:, i, j] = grams[:, j, i] = weights @ self._products
        return grams

    @cached_property
    def _products(self) -> Array:
        """Each pair of columns multiplied, so that one matrix product serves every replicate."""
        i, j = self.pairs
        return np.asarray(self.matrix[:, i] * self.matrix[:, j])


class _Fits(NamedTuple):
    """Each array has a row for each replicate."""

    estimates: Array
    coefficients: Array  # on the basis, as `_residuals` takes them
    inverses: Array  # of the information
    rank: Array


class Regression(WeightedStatistic):
    """A coefficient is NaN in a replicate whose rows do not determine it. The others stand.

    The first column is the outcome. Standard errors are the sandwich ones known as HC1, or with
    groups CR1 (Cameron and Miller, 2015).
    """

    stacks = False

    def __init__(self, *columns: Array) -> None:
        super().__init__(*columns)
        self.rows = np.flatnonzero(self.present)
        self.outcome, *others = (column[0, self.rows] for column in columns)
        predictors, self.prior_weights = self._predictors_and_weights(others)
        self.n_terms = len(predictors)
        self.basis = Basis(np.column_stack(predictors), self.prior_weights)

    def with_columns(self, *columns: Array) -> WeightedStatistic:
        return type(self)(*columns)

    def weighted(self, units: Units, std_errors: bool = True) -> OfCounts:
        """A function from counts of these units to the coefficients and their standard errors."""
        if not self.basis.rank:
            return lambda counts: np.full((2, len(counts), 1, self.n_terms), np.nan)
        if std_errors and not units.are_rows:
            return self.linearised(units, self.n_terms)  # clustered, from each unit's influence
        weights_of = self._row_weights(units)

        def of_counts(counts: Array) -> Array:
            weights = weights_of(counts)
            fits = self._fit(weights)
            errors = np.full(fits.estimates.shape, np.nan)
            if std_errors:
                errors = np.where(np.isfinite(fits.estimates), self._hc1(fits, weights), np.nan)
            return np.array([fits.estimates, errors])[:, :, None]

        return of_counts

    def influences(self, units: Units) -> Influences:
        """A unit's influence is the inverse information times the sum of its rows' scores."""
        weights_of = self._row_weights(units)
        unit_of_row = units.of_row[0, self.rows]
        survey_weights = np.ones(len(self.rows))
        if units.weights is not None:
            survey_weights = units.weights[0, self.rows]
        has_weight = survey_weights > 0
        is_occupied = np.bincount(unit_of_row, has_weight, units.n)[None] > 0
        # The rows are put unit by unit, so that each unit's sum is over one run of them.
        runs = factorize(unit_of_row)
        order = runs.order()
        unit_of_run = unit_of_row[runs.examples()]
        design = (self.basis.matrix.T * survey_weights)[:, order]

        def of_counts(counts: Array) -> tuple[Array, Array]:
            influences = np.zeros((len(counts), self.n_terms, units.n))
            if not self.basis.rank:
                return np.full((len(counts), 1, self.n_terms), np.nan), influences[:, None] * np.nan
            weights = weights_of(counts)
            fits = self._fit(weights)
            row_scores = design * self._residuals(fits.coefficients)[:, None, order]
            scores = np.add.reduceat(row_scores, runs.bounds()[:-1], axis=2)
            influences[:, :, unit_of_run] = self.basis.back @ fits.inverses @ scores

            n_units = units.drawn(counts, is_occupied)[:, 0]
            n_rows = weights.sum(axis=1) if units.weights is None else has_weight.sum()
            cr1 = _over(n_units, n_units - 1) * _over(n_rows - 1, n_rows - fits.rank)
            scales = np.where(np.isfinite(fits.estimates), np.sqrt(cr1)[:, None], np.nan)
            influences *= scales[..., None]
            return fits.estimates[:, None], influences[:, None]

        return of_counts

    def tested_by(self, changes: Sequence[bool], flips: bool) -> Mask:
        """The terms that a shuffle tests: those that move while the outcome stays, or the reverse.

        `changes` marks the columns that move. Only sign flips test an intercept.
        """
        is_parted_from_outcome: Mask = np.array(changes[1 : 1 + self.n_terms]) != changes[0]
        return is_parted_from_outcome if flips else is_parted_from_outcome & ~self.basis.intercept

    def _predictors_and_weights(self, columns: list[Array]) -> tuple[list[Array], Array | None]:
        """Divide the columns after the outcome into predictors and any weights."""
        return columns, None

    @abstractmethod
    def _fit(self, weights: Array) -> _Fits: ...

    @abstractmethod
    def _residuals(self, coefficients: Array) -> Array: ...

    def _row_weights(self, units: Units) -> Callable[[Array], Array]:
        """A function from counts of units to `weights`."""
        unit_of_row = units.of_row[0, self.rows]
        survey_weights = None if units.weights is None else units.weights[0, self.rows]

        def of_counts(counts: Array) -> Array:
            weights = buffers.cast(buffers.take(counts[:, 0], unit_of_row))
            if survey_weights is not None:
                weights *= survey_weights
            return weights

        return of_counts

    def _hc1(self, fits: _Fits, weights: Array) -> Array:
        """The standard errors for independent rows, as (replicate, term)."""
        n = weights.sum(axis=1)
        bread = self.basis.back @ fits.inverses
        meat = self._gram(weights * self._residuals(fits.coefficients) ** 2)
        variances = ((bread @ meat) * bread).sum(axis=2).clip(min=0)
        return np.asarray(np.sqrt(variances * _over(n, n - fits.rank)[:, None]))

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.basis.matrix)

    def _invert(self, grams: Array) -> tuple[Array, Array, Array]:
        """Each replicate's pseudo-inverse, its rank, and the terms that it leaves undetermined."""
        spectrum = np.linalg.eigvalsh(grams)  # ascending
        is_null = spectrum <= SINGULAR * np.maximum(spectrum[:, -1:], len(self.outcome))
        is_deficient = is_null[:, 0]
        inverses = np.empty(grams.shape)
        undetermined = np.zeros((len(grams), self.n_terms), dtype=bool)
        inverses[~is_deficient] = np.linalg.inv(grams[~is_deficient])
        if is_deficient.any():
            values, vectors = np.linalg.eigh(grams[is_deficient])
            values[is_null[is_deficient]] = np.inf  # so that its inverse is 0
            inverses[is_deficient] = vectors / values[:, None] @ vectors.swapaxes(1, 2)
            null_vectors = vectors * is_null[is_deficient, None]
            undetermined[is_deficient] = self.basis.undetermined(null_vectors)
        return inverses, (~is_null).sum(axis=1), undetermined

    def _estimates(self, coefficients: Array, undetermined: Array) -> Array:
        """From coefficients on the basis to those of the terms."""
        estimates = coefficients @ self.basis.back.T
        return np.where(undetermined | ~self.basis.estimable, np.nan, estimates)


class LeastSquares(Regression):
    """Replicates fit the full fit's residuals, so that nothing large is ever subtracted."""

    def __init__(self, *columns: Array) -> None:
        super().__init__(*columns)
        basis = self.basis.matrix
        level = centres(self.outcome[:, None]) if self.basis.intercept.any() else 0
        outcome = _whitened(self.outcome - level, self.prior_weights)
        self.full_fit = outcome @ basis / max(len(basis), 1)
        self.residuals = outcome - basis @ self.full_fit
        self.offsets = np.where(self.basis.intercept, level, 0)  # the intercept gets `level` back
        self.gram_with_residuals = Gram(np.column_stack([basis, self.residuals]))

    def leave_out(self, units: Units) -> Array:
        """The jackknife: the estimates without each unit, from its rows' leverages and no refit."""
        estimates = np.tile(self.whole(units, std_errors=False)[0, 0], (units.n, 1))
        if not self.basis.rank:
            return estimates[:, None]
        unit_of_row = units.of_row[0, self.rows]
        sizes = np.bincount(unit_of_row, minlength=units.n)
        order = Codes(unit_of_row, sizes).order()
        starts = sizes.cumsum() - sizes
        for size in unique(sizes[sizes > 0]):
            alike = np.flatnonzero(sizes == size)
            rows = order[ranges(starts[alike], sizes[alike])].reshape(-1, size)
            estimates[alike] -= self._effects_of(rows)
        return estimates[:, None]

    def _effects_of(self, rows: Array) -> Array:
        """For sets of rows as (set, row), how far each estimate falls without each set.

        The basis has n of information in every direction. A set holds its squared singular values
        of that, and a direction that has none left determines no term.
        """
        n = len(self.rows)
        left, singular, right = np.linalg.svd(self.basis.matrix[rows], full_matrices=False)
        remaining = n - singular**2
        is_null = remaining <= SINGULAR * n
        scores = np.einsum("bij,bi->bj", left, self.residuals[rows]) * singular
        changes = np.einsum("bj,bjk->bk", scores / np.where(is_null, np.inf, remaining), right)
        undetermined = self.basis.undetermined(right.swapaxes(1, 2) * is_null[:, None])
        return np.where(undetermined, np.nan, changes @ self.basis.back.T)

    def of_changes(self, changes: Sequence[bool], how: Rearranged, std_errors: bool) -> Array:
        """The estimates and HC1 errors when the columns marked in `changes` are shuffled by `how`.

        All the shuffles are fitted at once, on one basis each, or on one for all if only the
        outcome changes.
        """
        if not (self.present.all() and how.units.are_rows):
            return super().of_changes(changes, how, std_errors)
        n = len(self.rows)
        # Each is (split, row), with one split for all if the column does not change.
        outcome, *others = (
            how.apply(column)[:, 0] if change else column
            for column, change in zip(self.columns, changes, strict=True)
        )
        predictors, prior_weights = self._predictors_and_weights(list(np.broadcast_arrays(*others)))
        basis = Basis(np.stack(predictors, axis=-1), prior_weights)
        transposed = basis.matrix.swapaxes(1, 2)
        has_intercept = basis.intercept.any(axis=1, keepdims=True)
        level = np.where(has_intercept, centres(outcome[..., None]), 0)
        outcome = _whitened(outcome - level, prior_weights)[..., None]

        coefficients = transposed @ outcome / n
        estimates = (basis.back @ coefficients)[..., 0] + np.where(basis.intercept, level, 0)
        residuals = outcome - basis.matrix @ coefficients
        squares = ((basis.back @ transposed) ** 2 @ residuals**2)[..., 0]
        rank = basis.matrix.any(axis=1).sum(axis=1, keepdims=True)
        hc1 = np.sqrt(_over(squares / n, n - rank))
        values = np.where(basis.estimable, [estimates, hc1], np.nan)[:, :, None]
        return np.broadcast_to(values, (2, len(how.draws), 1, self.n_terms))

    def _fit(self, weights: Array) -> _Fits:
        """Each replicate's fit, whose `coefficients` are its changes from the full fit."""
        grams = self.gram_with_residuals(weights)
        scores = grams[:, :-1, -1]
        squares = grams[:, -1, -1]
        inverses, rank, undetermined = self._invert(grams[:, :-1, :-1])
        changes = np.einsum("bij,bj->bi", inverses, scores)
        is_exact = squares - (changes * scores).sum(axis=1) <= SINGULAR * squares
        inverses[is_exact] = 0  # what is left of its residuals is rounding error
        estimates = self._estimates(self.full_fit + changes, undetermined) + self.offsets
        return _Fits(estimates, changes, inverses, rank)

    def _residuals(self, coefficients: Array) -> Array:
        return np.asarray(self.residuals - coefficients @ self.basis.matrix.T)


class WeightedLeastSquares(LeastSquares):
    """The last column holds the weights."""

    def _predictors_and_weights(self, columns: list[Array]) -> tuple[list[Array], Array | None]:
        return columns[:-1], columns[-1]


class Generalized(Regression):
    """Newton's method from the full fit.

    Under separation some coefficients grow until their rows carry no information. Those are
    infinite, and the others converge.
    """

    @abstractmethod
    def _mean_and_variance(self, linear: Array) -> tuple[Array, Array]:
        """The outcome's mean and variance at these values of the linear predictor."""

    @abstractmethod
    def _guess(self) -> Array:
        """The coefficients from which the full fit starts."""

    def _fit(self, weights: Array) -> _Fits:
        """Each replicate's fit, in which a separated term is infinite on the side that it grew."""
        coefficients, inverses, undetermined = self._newton(weights, self._start)
        estimates = self._estimates(coefficients, undetermined)
        suspects = undetermined.any(axis=1)
        if suspects.any():
            # A term is separated if the rows drawn determine it, but their information does not.
            _, _, lacks_rows = self._invert(self._gram(weights[suspects]))
            is_separated = undetermined & self.basis.estimable
            is_separated[suspects] &= ~lacks_rows
            drift = (coefficients - self._start) @ self.basis.back.T
            estimates[is_separated] = np.copysign(np.inf, drift[is_separated])
        return _Fits(estimates, coefficients, inverses, np.full(len(weights), self.basis.rank))

    def _residuals(self, coefficients: Array) -> Array:
        mean, _ = self._mean_and_variance(self._linear(coefficients))
        return np.asarray(self.outcome - mean)

    def _linear(self, coefficients: Array) -> Array:
        """The linear predictor, cut off where its exponential would overflow."""
        return np.asarray((coefficients @ self.basis.matrix.T).clip(-200, 200))

    @cached_property
    def _start(self) -> Array:
        """The full fit's coefficients, or the first guess if that fit is not finite."""
        fitted, _, undetermined = self._newton(np.ones((1, len(self.outcome))), self._guess())
        return self._guess() if undetermined.any() or np.isnan(fitted).any() else fitted[0]

    def _newton(self, weights: Array, start: Array) -> tuple[Array, Array, Array]:
        """Each replicate's coefficients, inverse information and undetermined terms.

        The first two are NaN for a replicate that does not converge.
        """
        coefficients = np.tile(start, (len(weights), 1))
        inverses = np.empty((len(weights), len(start), len(start)))
        undetermined = np.empty((len(weights), self.n_terms), dtype=bool)
        active = np.arange(len(weights))  # the replicates that have not converged
        for _ in range(_MOST_STEPS):
            mean, variance = self._mean_and_variance(self._linear(coefficients[active]))
            latest, _, undetermined[active] = self._invert(self._gram(weights * variance))
            inverses[active] = latest
            scores = (weights * (self.outcome - mean)) @ self.basis.matrix
            steps = np.einsum("bij,bj->bi", latest, scores)
            lengths = np.abs(steps).max(axis=1)
            # Steps may grow with the coefficients, or a narrow separation would take too many.
            longest = np.maximum(np.abs(coefficients[active]).max(axis=1) / 2, _LONGEST_STEP)
            coefficients[active] += steps / np.maximum(lengths / longest, 1)[:, None]
            goes_on = lengths > np.where(undetermined[active].any(axis=1), _SETTLED, _CONVERGED)
            active = active[goes_on]
            weights = weights[goes_on]
            if not len(active):
                break
        coefficients[active] = inverses[active] = np.nan
        undetermined[active] = False
        return coefficients, inverses, undetermined


class Logit(Generalized):
    def _mean_and_variance(self, linear: Array) -> tuple[Array, Array]:
        odds_against = np.exp(-linear)
        mean = 1 / (1 + odds_against)
        return mean, mean * mean * odds_against

    def _guess(self) -> Array:
        return np.zeros(self.basis.rank)


class Poisson(Generalized):
    def _mean_and_variance(self, linear: Array) -> tuple[Array, Array]:
        mean = np.exp(linear)
        return mean, mean

    def _guess(self) -> Array:
        """A least-squares fit to the logs of the counts, each moved halfway to their mean."""
        linear = np.log((self.outcome + self.outcome.mean() + 1e-9) / 2)
        return np.asarray(linear @ self.basis.matrix / len(linear))


def _whitened(values: Array, prior_weights: Array | None) -> Array:
    """The values, scaled as a weighted basis scales its rows."""
    return values if prior_weights is None else values * np.sqrt(prior_weights)


def _over(top: Any, freedom: Array) -> Array:
    """`top` over the degrees of freedom, or NaN where there are none."""
    return np.asarray(top / np.where(freedom > 0, freedom, np.nan))
