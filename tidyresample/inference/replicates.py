"""The replicates of many terms. NaN is unusable, and infinity is a value like any other."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from tidyresample.plans.arrays import Array, Mask, Positions
from tidyresample.running.batched.jobs import Values


class Problem(NamedTuple):
    """The lines that have a problem, and its sentence for any one of them."""

    lines: Mask
    say: Callable[[int], str]


Problems: TypeAlias = dict[str, Problem]  # by kind


@dataclass(frozen=True)
class Replicates:
    """Each array has a line for each term of each segment. Callers silence NumPy's warnings."""

    n_terms: int
    estimate: Array
    std_error: Array
    estimates: Array  # with a column for each replicate
    std_errors: Array
    extra: Array

    @classmethod
    def of(cls, values: Values) -> "Replicates":
        lines = values.whole[0].size
        estimate, std_error = values.whole.reshape(2, lines)
        estimates, std_errors, extra = (
            each.reshape(len(each), lines).T for each in (*values.replicates, values.extra)
        )
        return cls(len(values.terms), estimate, std_error, estimates.copy(), std_errors, extra)

    @cached_property
    def n(self) -> Positions:
        return count_usable(self.estimates)

    @cached_property
    def ordered(self) -> Array:
        return np.sort(self.estimates, axis=1)

    @cached_property
    def range(self) -> tuple[Array, Array]:
        return self.ordered[:, 0], self.ordered[np.arange(len(self.n)), self.n - 1]

    @cached_property
    def spread(self) -> Array:
        """The bootstrap's standard error."""
        spread = np.where(np.isinf(self.estimates).any(axis=1), np.inf, moments(self.estimates)[1])
        return np.where(self.n < 2, np.nan, spread)

    def by_segment(self, lines: Array) -> Array:
        """An array of lines as (segment, term, ...)."""
        return lines.reshape(-1, self.n_terms, *lines.shape[1:])

    def tie_width(self, roundings: int = 8) -> Array:
        """Values this close to the estimate equal it but for rounding.

        A difference of large numbers carries their rounding error, which its own size does not
        show. So a millionth of the replicates' usual distance from the estimate is a tie too.
        """
        width = roundings * np.finfo(float).eps * abs(self.estimate) + 1e-6 * self._distance
        return np.where(np.isfinite(self.estimate), width, 0)

    def as_low_and_as_high(self, roundings: int = 8) -> tuple[Positions, Positions]:
        """How many replicates are at most the estimate, and how many are at least it."""
        width = self.tie_width(roundings)
        return (
            np.count_nonzero(self.estimates <= (self.estimate + width)[:, None], axis=1),
            np.count_nonzero(self.estimates >= (self.estimate - width)[:, None], axis=1),
        )

    @cached_property
    def _distance(self) -> Array:
        distances = np.sort(np.abs(self.estimates - self.estimate[:, None]), axis=1)
        finite = np.isfinite(distances).sum(axis=1, keepdims=True)
        # A few huge replicates must not make the rest tie.
        return np.where(finite, np.take_along_axis(distances, finite * 9 // 10, axis=1), 0)[:, 0]

    def problems(self, n_used: Positions, cause: Callable[[int], str]) -> Problems:
        """What is missing, if only `n_used` of the replicates could be used."""
        missing, total = np.isnan(self.estimate), self.estimates.shape[1]
        return {
            "estimate": Problem(
                missing, lambda i: f"there is no estimate on the whole data, as {cause(i)}."
            ),
            "unusable": Problem(
                ~missing & (n_used < total),
                lambda i: (
                    f"{total - n_used[i]:,} of {total:,} replicates are unusable and left out, as "
                    f"{cause(i)}."
                ),
            ),
        }


def only_in(lines: Mask, problems: Problems) -> Problems:
    return {kind: Problem(own & lines, say) for kind, (own, say) in problems.items()}


def count_usable(values: Array) -> Positions:
    return np.asarray(values.shape[-1] - np.count_nonzero(np.isnan(values), axis=-1))


def moments(values: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation of the finite values along the last axis."""
    finite = np.isfinite(values)
    n = np.count_nonzero(finite, axis=-1)
    mean = np.where(finite, values, 0).sum(axis=-1) / n
    deviations = np.where(finite, values - mean[..., None], 0)
    deviations -= finite * (deviations.sum(axis=-1) / n)[..., None]  # the mean's rounding error
    return mean, np.sqrt((deviations**2).sum(axis=-1) / np.where(n > 1, n - 1, np.nan))


def quantiles(ordered: Array, n: Positions, levels: Array) -> Array:
    """Linear quantiles of the first `n` values of each line, at common levels or at its own.

    Beside an infinite value they are infinite, where NumPy's are NaN.
    """
    ranks = levels * np.maximum(n - 1, 0)[:, None]
    low, high = (
        np.take_along_axis(ordered, rank.astype(np.intp), axis=1)
        for rank in (np.floor(ranks), np.ceil(ranks))
    )
    between = low + (high - low) * (ranks % 1)
    return np.where(np.isinf(low), low, np.where(np.isinf(high), high, between))
