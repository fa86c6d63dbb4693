"""The replicates of many terms. NaN is unusable, and infinity is a value like any other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from tidyresample.arrays.rows import Array, Mask, Positions, offsets_of
from tidyresample.statistics.estimands import Estimand


class Term(NamedTuple):
    """One of the numbers that a statistic gives."""

    name: Any  # None is computed, but not reported
    undefined_when: str  # the end of a sentence that says why it may be unusable
    is_tested: bool  # whether the table's permutations or sign flips test it
    estimand: Estimand


@dataclass(frozen=True)
class Replicates:
    """A row of each array is one term of one segment. Callers silence NumPy's warnings."""

    details: list[Term]
    whole: Array  # on the whole data, as (estimate or standard error, row)
    drawn: Array  # as (estimate or standard error, row, replicate)
    extra: Array  # the estimates on the job's `extra` splits, as (row, split)
    sample_sizes: Array  # of each row, or NaN. See `BoundStatistic.sample_sizes`

    @classmethod
    def of(
        cls, details: list[Term], whole: Array, drawn: Array, extra: Array, sample_sizes: Array
    ) -> Self:
        """From arrays whose last axes are (split, segment, term), and a size for each segment."""
        n_rows = whole[0].size
        drawn = drawn.reshape(2, drawn.shape[1], n_rows).swapaxes(1, 2)
        return cls(
            details,
            whole.reshape(2, n_rows),
            np.ascontiguousarray(drawn),
            extra.reshape(len(extra), n_rows).T,
            sample_sizes.repeat(len(details)),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self], n_segments: int) -> Self:
        """The terms of several statistics, less those that are not reported."""
        details = [term for part in parts for term in part.details]
        reported = [place for place, term in enumerate(details) if term.name is not None]
        if len(parts) == 1 and len(reported) == len(details):
            return parts[0]
        # The parts' rows stand end to end, and must come to go segment by segment.
        starts = offsets_of(np.array([part.n_rows for part in parts]))
        rows_of_parts = [np.arange(*ends).reshape(n_segments, -1) for ends in pairwise(starts)]
        rows = np.hstack(rows_of_parts)[:, reported].ravel()
        return cls(
            [details[place] for place in reported],
            np.hstack([part.whole for part in parts])[:, rows],
            np.hstack([part.drawn for part in parts])[:, rows],
            np.vstack([part.extra for part in parts])[rows],
            np.hstack([part.sample_sizes for part in parts])[rows],
        )

    def renamed(self, names: Sequence[Any]) -> Self:
        pairs = zip(self.details, names, strict=True)
        return replace(self, details=[term._replace(name=name) for term, name in pairs])

    @cached_property
    def terms(self) -> list[Any]:
        """The terms' names."""
        return [term.name for term in self.details]

    @property
    def estimands(self) -> list[Estimand]:
        return [term.estimand for term in self.details]

    @property
    def tested(self) -> Mask:
        """The terms that the table's permutations or sign flips test."""
        return np.array([term.is_tested for term in self.details], dtype=bool)

    @property
    def n_terms(self) -> int:
        return len(self.details)

    @property
    def n_rows(self) -> int:
        return len(self.sample_sizes)

    @property
    def estimate(self) -> Array:
        return np.asarray(self.whole[0])

    @property
    def std_error(self) -> Array:
        return np.asarray(self.whole[1])

    @property
    def estimates(self) -> Array:
        return np.asarray(self.drawn[0])

    @property
    def std_errors(self) -> Array:
        return np.asarray(self.drawn[1])

    def cause(self, row: int) -> str:
        """Why a value in this row may be unusable."""
        return self.details[row % self.n_terms].undefined_when

    def per_row(self, of_terms: Sequence[Any] | Array) -> Array:
        """From a value for each term to one for each row."""
        return np.tile(of_terms, self.n_rows // self.n_terms)

    def studentized(self, centre: Array | float = 0) -> tuple[Self, Mask]:
        """The t statistics about `centre`, and the rows that have them. Others are unchanged."""
        has_error = ~np.isnan(self.std_error)
        centres = np.where(has_error, centre, 0)

        def t_statistics(values: Array) -> Array:
            """`values` is (estimate or standard error, row, split)."""
            shifts = values[0] - centres[:, None]
            is_divided = has_error[:, None] & (shifts != 0) & ~np.isinf(shifts)
            return np.array([np.where(is_divided, shifts / values[1], shifts), values[1]])

        whole = t_statistics(self.whole[..., None])[..., 0]
        return replace(self, whole=whole, drawn=t_statistics(self.drawn)), has_error

    @cached_property
    def n(self) -> Positions:
        """How many of each row's replicates are usable."""
        return count_usable(self.estimates)

    @cached_property
    def ordered(self) -> Array:
        """Each row's replicates in ascending order, with the unusable ones last."""
        return np.sort(self.estimates, axis=1)

    @cached_property
    def range(self) -> tuple[Array, Array]:
        """The lowest and the highest usable replicate of each row."""
        return self.ordered[:, 0], self.ordered[np.arange(len(self.n)), self.n - 1]

    @cached_property
    def spread(self) -> Array:
        """The bootstrap's standard error."""
        spread = np.where(np.isinf(self.estimates).any(axis=1), np.inf, moments(self.estimates)[1])
        return np.where(self.n < 2, np.nan, spread)

    def by_segment(self, rows: Array) -> Array:
        """An array of rows as (segment, term, ...)."""
        return rows.reshape(-1, self.n_terms, *rows.shape[1:])

    def tie_width(self, roundings: int = 8) -> Array:
        """For each row, how near the estimate a value must be to equal it but for rounding.

        A difference of large numbers carries their rounding error, which its own size does not
        show. So a millionth of the replicates' usual distance from the estimate is a tie too.
        """
        width = roundings * np.finfo(float).eps * abs(self.estimate) + 1e-6 * self._usual_distance
        return np.where(np.isfinite(self.estimate), width, 0)

    def as_low_and_as_high(self, roundings: int = 8) -> tuple[Positions, Positions]:
        """How many replicates are at most the estimate, and how many are at least it."""
        width = self.tie_width(roundings)
        return (
            np.count_nonzero(self.estimates <= (self.estimate + width)[:, None], axis=1),
            np.count_nonzero(self.estimates >= (self.estimate - width)[:, None], axis=1),
        )

    @cached_property
    def _usual_distance(self) -> Array:
        """The 90th percentile of the finite distances, so that a few huge ones do not count."""
        distances = np.sort(np.abs(self.estimates - self.estimate[:, None]), axis=1)
        n_finite = np.isfinite(distances).sum(axis=1)
        return np.where(n_finite > 0, distances[np.arange(self.n_rows), n_finite * 9 // 10], 0)


def described(
    names: Sequence[Any], undefined_when: str, tested: Mask | None, estimand: Estimand
) -> list[Term]:
    """The terms of one statistic. Without `tested`, all of them are tested."""
    are_tested = [True] * len(names) if tested is None else tested.tolist()
    pairs = zip(names, are_tested, strict=True)
    return [Term(name, undefined_when, is_tested, estimand) for name, is_tested in pairs]


def count_usable(values: Array) -> Positions:
    """How many values along the last axis are not NaN."""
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
    """Linear quantiles of the first `n` values of each row, at common levels or at its own.

    Beside an infinite value they are infinite, where NumPy's are NaN.
    """
    ranks = levels * np.maximum(n - 1, 0)[:, None]
    low = np.take_along_axis(ordered, np.floor(ranks).astype(np.intp), axis=1)
    high = np.take_along_axis(ordered, np.ceil(ranks).astype(np.intp), axis=1)
    between = low + (high - low) * (ranks % 1)
    return np.where(np.isinf(low), low, np.where(np.isinf(high), high, between))
