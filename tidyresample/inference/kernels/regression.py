"""Least squares, logit and Poisson fits of many replicates, on one orthonormal basis."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from tidyresample.inference.kernels.base import Kernel, Units, Weigher, centre, sums_of_others
from tidyresample.plans.base import Array
from tidyresample.plans.codes import Codes

_SINGULAR = 1e-11
_CONVERGED = 1e-7  # Newton's next step would be about its square
_LONGEST_STEP = 4
_MOST_STEPS = 60
_MOST_PRODUCTS = 2**23


class Gram:
    """The weighted cross-products of a matrix's columns, for each line of weights."""

    def __init__(self, matrix: Array) -> None:
        self.matrix, self.upper = matrix, np.triu_indices(matrix.shape[1])

    def __call__(self, weights: Array) -> Array:
        matrix, (i, j) = self.matrix, self.upper
        if len(weights) == 1 or len(matrix) * len(i) > _MOST_PRODUCTS:
            return np.array([(matrix.T * line) @ matrix for line in weights])
        grams = np.empty((len(weights), matrix.shape[1], matrix.shape[1]))
        grams[:, i, j] = grams[:, j, i] = weights @ self._products
        return grams

    @cached_property
    def _products(self) -> Array:
        products: Array = self.matrix[:, self.upper[0]] * self.matrix[:, self.upper[1]]
        return products


class Regression(Kernel):
    """Coefficients on the basis become the user's through `back`."""

    def __init__(self, outcome: Array, *predictors: Array) -> None:
        super().__init__(outcome, *predictors)
        self.outcome, self.p = outcome[self.rows], len(predictors)
        design = np.column_stack(predictors)[self.rows]
        # Centring, which an intercept allows, keeps a large offset from swamping the digits.
        self.intercept = (design == 1).all(axis=0)
        shifts = (
            np.array([centre(column) for column in design.T])
            * ~self.intercept
            * self.intercept.any()
        )
        design -= shifts
        scales = np.sqrt((design**2).sum(axis=0))
        scales[scales == 0] = 1
        basis, triangle = np.linalg.qr(design / scales)
        self.full_rank = len(design) >= self.p and np.abs(np.diag(triangle)).min() > _SINGULAR
        if self.full_rank:
            self.basis = basis * np.sqrt(len(design))
            back = np.linalg.inv(triangle) * np.sqrt(len(design)) / scales[:, None]
            self.back = back - np.outer(self.intercept, shifts @ back)

    def like(self, *columns: Array) -> Kernel:
        return type(self)(*columns)

    def weigher(self, units: Units) -> Weigher:
        if not self.full_rank:
            return lambda counts: np.full((2, len(counts), self.p), np.nan)
        owners = units.of_row[self.rows]
        return lambda counts: self._fit(counts.take(owners, axis=1).astype(float))

    @abstractmethod
    def _fit(self, weights: Array) -> Array: ...

    def _invert(self, grams: Array) -> Array:
        """NaN where the replicate is rank-deficient."""
        usable = np.array(np.isfinite(grams).all(axis=(1, 2)))
        spectrum = np.linalg.eigvalsh(grams[usable])
        usable[usable] = spectrum[:, 0] > _SINGULAR * np.maximum(spectrum[:, -1], len(self.basis))
        inverses = np.full(grams.shape, np.nan)
        inverses[usable] = np.linalg.inv(grams[usable])
        return inverses

    def _terms(self, coefficients: Array, covariances: Array) -> Array:
        variances = ((self.back @ covariances) * self.back).sum(axis=2)
        return np.array([coefficients @ self.back.T, np.sqrt(variances)])


class LeastSquares(Regression):
    """Replicates fit the full fit's residuals, so that nothing large is ever subtracted."""

    def __init__(self, outcome: Array, *predictors: Array) -> None:
        super().__init__(outcome, *predictors)
        if self.full_rank:
            self.level = centre(self.outcome) * self.intercept.any()
            self.start = (self.outcome - self.level) @ self.basis / len(self.basis)
            residuals = self.outcome - self.level - self.basis @ self.start
            self.gram = Gram(np.column_stack([self.basis, residuals]))

    def leave_out(self, units: Units) -> Array:
        if not self.full_rank:
            return np.full((units.n, self.p), np.nan)
        owners = units.of_row[self.rows]
        sizes = np.bincount(owners, minlength=units.n)
        blocks = (self.gram.matrix[rows] for rows in Codes(owners, sizes).members())
        grams = sums_of_others(np.array([block.T @ block for block in blocks]))
        estimates: Array = self._solve(grams, len(owners) - sizes)[0]
        return estimates

    def _fit(self, weights: Array) -> Array:
        return self._solve(self.gram(weights), weights.sum(axis=1))

    def _solve(self, grams: Array, n: Array) -> Array:
        inverses, pull, squares = (
            self._invert(grams[:, :-1, :-1]),
            grams[:, :-1, -1],
            grams[:, -1, -1],
        )
        change = np.einsum("bij,bj->bi", inverses, pull)
        left = squares - (change * pull).sum(axis=1)
        variance = left * (left > _SINGULAR * squares) / np.where(n > self.p, n - self.p, np.nan)
        terms = self._terms(self.start + change, inverses * variance[:, None, None])
        terms[0] += self.level * self.intercept
        return terms


class Generalized(Regression):
    """Newton's method from the full fit. Under separation its steps never shrink."""

    @abstractmethod
    def _mean_and_variance(self, linear: Array) -> tuple[Array, Array]: ...

    @abstractmethod
    def _guess(self) -> Array: ...

    def _fit(self, weights: Array) -> Array:
        return self._terms(*self._newton(weights, self._start))

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.basis)

    @cached_property
    def _start(self) -> Array:
        start: Array = self._newton(np.ones((1, len(self.basis))), self._guess())[0][0]
        return start if np.isfinite(start).all() else self._guess()

    def _newton(self, weights: Array, start: Array) -> tuple[Array, Array]:
        coefficients = np.tile(start, (len(weights), 1))
        covariances = np.full((len(weights), self.p, self.p), np.nan)
        active = np.arange(len(weights))
        for _ in range(_MOST_STEPS):
            mean, variance = self._mean_and_variance(
                (coefficients[active] @ self.basis.T).clip(-200, 200)
            )
            inverses = self._invert(self._gram(weights * variance))
            step = np.einsum("bij,bj->bi", inverses, (weights * (self.outcome - mean)) @ self.basis)
            length = np.abs(step).max(axis=1)
            coefficients[active] += step / np.maximum(length / _LONGEST_STEP, 1)[:, None]
            covariances[active] = inverses
            going = length > _CONVERGED
            active, weights = active[going], weights[going]
            if not len(active):
                break
        coefficients[active] = covariances[active] = np.nan
        return coefficients, covariances


class Logit(Generalized):
    def _mean_and_variance(self, linear: Array) -> tuple[Array, Array]:
        odds_against = np.exp(-linear)
        mean = 1 / (1 + odds_against)
        return mean, mean * mean * odds_against

    def _guess(self) -> Array:
        return np.zeros(self.p)


class Poisson(Generalized):
    def _mean_and_variance(self, linear: Array) -> tuple[Array, Array]:
        mean = np.exp(linear)
        return mean, mean

    def _guess(self) -> Array:
        guess: Array = (
            np.log((self.outcome + self.outcome.mean() + 1e-9) / 2) @ self.basis / len(self.basis)
        )
        return guess
