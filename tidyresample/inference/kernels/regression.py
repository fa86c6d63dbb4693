"""Least squares, logit and Poisson fits of many replicates, on one orthonormal basis."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tidyresample.inference.kernels.base import Kernel, Units, WeightedStatistic, centre
from tidyresample.plans.arrays import Array, ranges
from tidyresample.plans.codes import Codes

_SINGULAR = 1e-11
_ORTHOGONAL = 1e-6
_CONVERGED = 1e-7  # Newton's next step would be about its square
_SETTLED = 1e-4  # a separated fit's last steps are mostly rounding error
_LONGEST_STEP = 4
_MOST_STEPS = 60
_MOST_PRODUCTS = 2**23


class Gram:
    """The weighted cross-products of a matrix's columns, for each row of weights."""

    def __init__(self, matrix: Array) -> None:
        self.matrix, self.upper = matrix, np.triu_indices(matrix.shape[1])

    def __call__(self, weights: Array) -> Array:
        matrix, (i, j) = self.matrix, self.upper
        if len(weights) == 1 or len(matrix) * len(i) > _MOST_PRODUCTS:
            return np.array([(matrix.T * row) @ matrix for row in weights])
        grams = np.empty((len(weights), matrix.shape[1], matrix.shape[1]))
        grams[:, i, j] = grams[:, j, i] = weights @ self._products
        return grams

    @cached_property
    def _products(self) -> Array:
        products: Array = self.matrix[:, self.upper[0]] * self.matrix[:, self.upper[1]]
        return products


class Basis:
    """Orthogonal columns of mean square 1 that span a design matrix of any rank.

    Coefficients on the basis become the design's own through `back`. A coefficient is estimable
    if no direction that leaves the fit unchanged moves it.
    """

    def __init__(self, design: Array) -> None:
        # Centring, which an intercept allows, keeps a large offset from swamping the digits.
        self.intercept = (design == 1).all(axis=0)
        self.intercept &= self.intercept.cumsum() == 1
        shifts = np.array([centre(column) for column in design.T])
        shifts *= ~self.intercept * self.intercept.any()
        design = design - shifts
        scales = np.sqrt((design**2).sum(axis=0))
        scales[scales == 0] = 1
        orthogonal, triangle = np.linalg.qr(design / scales)
        left, singular, right = np.linalg.svd(triangle)
        self.rank, root_n = np.count_nonzero(singular > _SINGULAR), np.sqrt(len(design))
        self.matrix = orthogonal @ (left[:, : self.rank] * root_n)
        directions = right.T / scales[:, None]
        directions -= np.outer(self.intercept, shifts @ directions)
        self.estimable = ~_is_moved(directions, directions[:, self.rank :])
        self.back = directions[:, : self.rank] * (root_n / singular[: self.rank])

    def undetermined(self, null: Array) -> Array:
        """For each replicate, the coefficients that the columns of its matrix in `null` move."""
        return _is_moved(self.back, self.back @ null)


def _is_moved(directions: Array, null: Array) -> Array:
    moved: Array = (null**2).sum(axis=-1) > _ORTHOGONAL**2 * (directions**2).sum(axis=-1)
    return moved


class Regression(Kernel):
    """A coefficient is NaN in a replicate whose rows do not determine it. The others stand."""

    def __init__(self, outcome: Array, *predictors: Array) -> None:
        super().__init__(outcome, *predictors)
        self.outcome, self.p = outcome[self.rows], len(predictors)
        self.basis = Basis(np.column_stack(predictors)[self.rows])

    def with_columns(self, *columns: Array) -> Kernel:
        return type(self)(*columns)

    def weighted(self, units: Units) -> WeightedStatistic:
        if not self.basis.rank:
            return lambda counts: np.full((2, len(counts), self.p), np.nan)
        owners = units.of_row[self.rows]
        return lambda counts: self._fit(self.buffers.cast("weights", counts.take(owners, axis=1)))

    def tested(self, moves: Sequence[bool]) -> Array:
        tested: Array = (np.array(moves[1:]) != moves[0]) & ~self.basis.intercept
        return tested

    @abstractmethod
    def _fit(self, weights: Array) -> Array: ...

    def _invert(self, grams: Array) -> tuple[Array, Array, Array]:
        """Each replicate's pseudo-inverse, its rank, and the terms that it leaves undetermined."""
        spectrum = np.linalg.eigvalsh(grams)
        is_null = spectrum <= _SINGULAR * np.maximum(spectrum[:, -1:], len(self.outcome))
        deficient, inverses = is_null[:, 0], np.empty(grams.shape)
        undetermined = np.zeros((len(grams), self.p), dtype=bool)
        inverses[~deficient] = np.linalg.inv(grams[~deficient])
        if deficient.any():
            values, vectors = np.linalg.eigh(grams[deficient])
            values[is_null[deficient]] = np.inf
            inverses[deficient] = vectors / values[:, None] @ vectors.swapaxes(1, 2)
            undetermined[deficient] = self.basis.undetermined(vectors * is_null[deficient, None])
        return inverses, (~is_null).sum(axis=1), undetermined

    def _terms(self, coefficients: Array, covariances: Array, undetermined: Array) -> Array:
        back = self.basis.back
        variances = ((back @ covariances) * back).sum(axis=2).clip(0)
        terms = np.array([coefficients @ back.T, np.sqrt(variances)])
        terms[:, undetermined | ~self.basis.estimable] = np.nan
        return terms


class LeastSquares(Regression):
    """Replicates fit the full fit's residuals, so that nothing large is ever subtracted."""

    def __init__(self, outcome: Array, *predictors: Array) -> None:
        super().__init__(outcome, *predictors)
        basis, level = self.basis.matrix, centre(self.outcome) * self.basis.intercept.any()
        self.start = (self.outcome - level) @ basis / max(len(basis), 1)
        self.residuals = self.outcome - level - basis @ self.start
        self.offset = level * self.basis.intercept
        self.gram = Gram(np.column_stack([basis, self.residuals]))

    def leave_out(self, units: Units) -> Array:
        """Each unit's effect follows from its own rows' leverages, with no further fit."""
        owners, n, basis = units.of_row[self.rows], len(self.rows), self.basis
        sizes = np.bincount(owners, minlength=units.n)
        order, starts = Codes(owners, sizes).order(), sizes.cumsum() - sizes
        estimates = np.tile(self.whole()[0], (units.n, 1))
        for size in np.unique(sizes[sizes > 0]) if basis.rank else ():
            alike = np.flatnonzero(sizes == size)
            rows = order[ranges(starts[alike], sizes[alike])].reshape(-1, size)
            left, singular, right = np.linalg.svd(basis.matrix[rows], full_matrices=False)
            remaining = n - singular**2
            is_null = remaining <= _SINGULAR * n
            pull = np.einsum("bij,bi->bj", left, self.residuals[rows]) * singular
            change = np.einsum("bj,bjk->bk", pull / np.where(is_null, np.inf, remaining), right)
            undetermined = basis.undetermined(right.swapaxes(1, 2) * is_null[:, None])
            estimates[alike] -= np.where(undetermined, np.nan, change @ basis.back.T)
        return estimates

    def _fit(self, weights: Array) -> Array:
        grams = self.gram(weights)
        inverses, rank, undetermined = self._invert(grams[:, :-1, :-1])
        pull, squares = grams[:, :-1, -1], grams[:, -1, -1]
        change = np.einsum("bij,bj->bi", inverses, pull)
        left, freedom = squares - (change * pull).sum(axis=1), weights.sum(axis=1) - rank
        variance = left * (left > _SINGULAR * squares) / np.where(freedom > 0, freedom, np.nan)
        terms = self._terms(self.start + change, inverses * variance[:, None, None], undetermined)
        terms[0] += self.offset
        return terms


class Generalized(Regression):
    """Newton's method from the full fit.

    Under separation some coefficients grow until their rows carry no information. Those are
    infinite, and the others converge.
    """

    @abstractmethod
    def _mean_and_variance(self, linear: Array) -> tuple[Array, Array]: ...

    @abstractmethod
    def _guess(self) -> Array: ...

    def _fit(self, weights: Array) -> Array:
        coefficients, covariances, undetermined = self._newton(weights, self._start)
        terms = self._terms(coefficients, covariances, undetermined)
        if (some := undetermined.any(axis=1)).any():
            separated = undetermined & self.basis.estimable
            separated[some] &= ~self._invert(self._gram(weights[some]))[2]
            drift = (coefficients - self._start) @ self.basis.back.T
            terms[0, separated] = np.copysign(np.inf, drift[separated])
        return terms

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.basis.matrix)

    @cached_property
    def _start(self) -> Array:
        fitted, _, undetermined = self._newton(np.ones((1, len(self.outcome))), self._guess())
        return self._guess() if undetermined.any() or np.isnan(fitted).any() else fitted[0]

    def _newton(self, weights: Array, start: Array) -> tuple[Array, Array, Array]:
        basis, active = self.basis.matrix, np.arange(len(weights))
        coefficients = np.tile(start, (len(weights), 1))
        covariances = np.empty((len(weights), len(start), len(start)))
        undetermined = np.empty((len(weights), self.p), dtype=bool)
        for _ in range(_MOST_STEPS):
            linear = (coefficients[active] @ basis.T).clip(-200, 200)
            mean, variance = self._mean_and_variance(linear)
            inverses, _, undetermined[active] = self._invert(self._gram(weights * variance))
            step = np.einsum("bij,bj->bi", inverses, (weights * (self.outcome - mean)) @ basis)
            length = np.abs(step).max(axis=1)
            # Steps may grow with the coefficients, or a narrow separation would take too many.
            longest = np.maximum(np.abs(coefficients[active]).max(axis=1) / 2, _LONGEST_STEP)
            coefficients[active] += step / np.maximum(length / longest, 1)[:, None]
            covariances[active] = inverses
            going = length > np.where(undetermined[active].any(axis=1), _SETTLED, _CONVERGED)
            active, weights = active[going], weights[going]
            if not len(active):
                break
        coefficients[active], covariances[active], undetermined[active] = np.nan, np.nan, False
        return coefficients, covariances, undetermined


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
        linear = np.log((self.outcome + self.outcome.mean() + 1e-9) / 2)
        guess: Array = linear @ self.basis.matrix / len(linear)
        return guess
