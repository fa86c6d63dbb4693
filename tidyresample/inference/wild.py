"""The restricted wild bootstrap-t for least squares, inverted for its limits.

The algebra is that of Roodman, MacKinnon, Nielsen and Webb (2019), Fast and wild. Let a null
hypothesis put a coefficient a *distance* of `d` standard errors below its estimate. A replicate's
numerator is then linear in `d` and its variance is quadratic, so one pass over the draws serves
every hypothesis. A *unit* is a row or a group, whose residuals share one random weight.
"""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any, NamedTuple, cast

import numpy as np

from tidyresample.arrays.basis import SINGULAR
from tidyresample.arrays.codes import Codes, factorize
from tidyresample.arrays.rows import Array, Positions, chunks
from tidyresample.core.selection import Selection
from tidyresample.inference.cells import require_enough
from tidyresample.inference.report import Diagnostic, Report
from tidyresample.plans.stacks import Units
from tidyresample.plans.streams import Stream
from tidyresample.running.runner import Runner
from tidyresample.statistics.coefficients import Coefficients
from tidyresample.statistics.jobs import Job
from tidyresample.statistics.regression import LeastSquares
from tidyresample.table.resamples import evaluation_of

_WEBB = np.sqrt([1.5, 1, 0.5]).repeat(2) * np.tile([1, -1], 3)
_WEBB_OF_TWO_BYTES = _WEBB[np.arange(2**16) % 6]
_BATCH_CELLS = 2**21
_MOST_CELLS = 2**24
_DOUBLINGS, _HALVINGS = 24, 34
_TIE, _ROUNDING = 1e-9, 1e-13

_NO_RESIDUAL = (
    "no residual shows how it varies, as the fit is exact or has a term for each row or group."
)


class _Polynomials(NamedTuple):
    """Every replicate's t statistic as a function of the distance.

    The arrays of coefficients are (power of the distance, term, replicate).
    """

    std_errors: Array  # of each term, without small-sample factors. NaN if it has no residuals
    numerator: Array
    variance: Array

    def p_values(self, distances: Array) -> Array:
        """For distances as (term, hypothesis), the share of t statistics that are as far from 0.

        The real data's t statistic is the distance itself.
        """
        d = distances[..., None]
        n0, n1 = self.numerator[:, :, None]
        v0, v1, v2 = self.variance[:, :, None]
        is_as_far = (n0 + d * n1) ** 2 >= (1 - _TIE) * d**2 * (v0 + d * (v1 + d * v2))
        return np.asarray((np.count_nonzero(is_as_far, axis=2) + 1) / (is_as_far.shape[2] + 1))

    def margins(self, side: int, alphas: Array) -> Array:
        """How far to one side of the estimate the p-value falls to alpha, as (term, alpha).

        It may be infinitely far. `side` is 1 for below the estimate, and -1 for above.
        """
        near = np.zeros((len(self.std_errors), len(alphas)))
        far = np.full(near.shape, 2.0)
        # Double the distance until it is rejected, and then bisect.
        for _ in range(_DOUBLINGS):
            is_further = self.p_values(side * far) > alphas
            if not is_further.any():
                break
            near = np.where(is_further, far, near)
            far = np.where(is_further, 2 * far, far)
        for _ in range(_HALVINGS):
            middle = (near + far) / 2
            is_inside = self.p_values(side * middle) > alphas
            near = np.where(is_inside, middle, near)
            far = np.where(is_inside, far, middle)
        return np.asarray(np.where(is_further, np.inf, far) * self.std_errors[:, None])


def wild_intervals(splits: Selection, statistic: Coefficients, alphas: Array) -> Any:
    """The frame of intervals. The table gives only the segments, units, seed and `times`."""
    evaluation = evaluation_of(splits, statistic, Runner())
    require_enough(evaluation.times, alphas.min())
    report = Report(evaluation)
    bind = statistic.bind(splits.source, splits.layout.keys.identifying)
    no_estimate = f"there is no estimate on the whole data, as {statistic.undefined_when}."
    for segments, split_numbers in evaluation.stacks:
        job = Job.of(splits.layout, segments, split_numbers)
        fit = cast(LeastSquares, bind(job.stack))
        reported = np.flatnonzero([term is not None for term in fit.terms])
        with np.errstate(all="ignore"):
            cells = _cells(job, fit, reported, alphas)
        lacks_estimate = np.isnan(cells["estimate"][:, 0])
        lacks_limits = np.isnan(cells["p_value"][:, 0])
        problems = {
            "estimate": Diagnostic(lacks_estimate, lambda _: no_estimate),
            "flat": Diagnostic(lacks_limits & ~lacks_estimate, lambda _: _NO_RESIDUAL),
        }
        report.add(job, [fit.terms[place] for place in reported.tolist()], cells, problems)
    return report.frame(answer="lower")


def _cells(job: Job, fit: LeastSquares, reported: Positions, alphas: Array) -> dict[str, Array]:
    """The output's columns for one segment's `reported` terms, as (term, alpha)."""
    units = Units.of(job.stack.sizes, job.plans)
    times = len(job.split_numbers)
    estimates, std_errors = fit.whole(units, std_errors=True)[:, 0, 0, reported, None]
    lower = upper = p_values = np.full(estimates.shape, np.nan)
    is_known = np.zeros(estimates.shape, dtype=bool)
    if fit.basis.rank:
        stream = job.layout.segments.streams[int(job.segments[0])].child("wild")
        polynomials = _polynomials(fit, units, reported, stream, times)
        lower = estimates - polynomials.margins(1, alphas)
        upper = estimates + polynomials.margins(-1, alphas)
        distances_of_zero = estimates / polynomials.std_errors[:, None]
        p_values = polynomials.p_values(distances_of_zero)
        is_known = ~np.isnan(estimates + std_errors + polynomials.std_errors[:, None])
    return {
        "estimate": estimates,
        "lower": np.where(is_known, lower, np.nan),
        "upper": np.where(is_known, upper, np.nan),
        "std_error": np.where(is_known, std_errors, np.nan),
        "alpha": alphas,
        "method": np.array("wild"),
        "n": np.where(is_known, times, 0).astype(np.int64),
        "p_value": np.where(is_known, p_values, np.nan),
    }


def _polynomials(
    fit: LeastSquares, units: Units, terms: Positions, stream: Stream, times: int
) -> _Polynomials:
    """The polynomials of these terms, worked out a few terms at a time to bound the memory."""
    unit_codes = factorize(units.of_row[0, fit.rows])
    n_at_once = _MOST_CELLS // (3 * fit.basis.rank * len(unit_codes.sizes))
    parts = [
        _in_powers(_scores(fit, unit_codes, terms[chunk.start : chunk.stop]), stream, times)
        for chunk in chunks(range(len(terms)), n_at_once)
    ]
    return _Polynomials(
        np.concatenate([part.std_errors for part in parts]),
        np.concatenate([part.numerator for part in parts], axis=1),
        np.concatenate([part.variance for part in parts], axis=1),
    )


class _Scores(NamedTuple):
    """What each unit adds to the estimates, in standard errors.

    Under the hypothesis at distance d, a unit's score for a term is `at_estimate + d * per_d`. A
    replicate multiplies each unit's residuals by a weight. Its refit then changes the coefficients
    on the basis, which takes `spans` times that change off the unit's score.
    """

    std_errors: Array  # as (term,), with NaN for a term that has no residuals
    at_estimate: Array  # as (unit, term)
    per_d: Array  # as (unit, term)
    spans: Array  # as (unit, term, basis)
    # A unit's part of that change is `residual_sums / std_errors + d * spans / lengths`.
    residual_sums: Array  # as (unit, basis)
    lengths: Array  # as (term,)


def _scores(fit: LeastSquares, unit_codes: Codes, terms: Positions) -> _Scores:
    """What each unit adds to these terms' estimates, from the fit on its orthonormal basis."""
    n = len(fit.rows)
    order = unit_codes.order()
    basis = fit.basis.matrix[order] / np.sqrt(n)
    residuals = fit.residuals[order, None]

    def by_unit(values: Array) -> Array:
        are_rows = len(unit_codes.sizes) == n
        return values if are_rows else np.add.reduceat(values, unit_codes.bounds()[:-1])

    # As (row, term), how much each row's outcome moves each estimate.
    pulls = basis @ fit.basis.back[terms].T / np.sqrt(n)
    lengths = (pulls**2).sum(axis=0)
    scores = by_unit(pulls * residuals)
    variances = (scores**2).sum(axis=0)
    rounding = lengths * (SINGULAR * np.mean(residuals**2) + _ROUNDING**2 * fit.outcome.var())
    std_errors = np.where(variances > rounding, np.sqrt(variances), np.nan)
    return _Scores(
        std_errors,
        at_estimate=scores / std_errors,
        per_d=by_unit(pulls**2) / lengths,
        spans=np.stack([by_unit(basis * pull[:, None]) for pull in pulls.T], axis=1),
        residual_sums=by_unit(basis * residuals),
        lengths=lengths,
    )


def _in_powers(scores: _Scores, stream: Stream, times: int) -> _Polynomials:
    """Each replicate's sum of scores, and of squared scores after the refit, in powers of d.

    With a unit's weight w, the square is that of `w * (a + d * b) - spans @ (c + d * s)`, where a
    and b are the unit's scores, and c and s are the refit's changes.
    """
    a = scores.at_estimate
    b = scores.per_d
    spans = scores.spans
    by_weight, by_squared_weight = _weighted_sums(
        [scores.residual_sums[:, None], a, b, spans, spans * a[..., None], spans * b[..., None]],
        [a**2, a * b, b**2],
        stream,
        times,
    )
    residual_sums, sum_a, sum_b, sum_spans, spans_a, spans_b = by_weight
    sum_aa, sum_ab, sum_bb = by_squared_weight
    # These are (term, replicate, basis).
    c = residual_sums / scores.std_errors[:, None, None]
    s = sum_spans / scores.lengths[:, None, None]
    gram = spans.transpose(1, 2, 0) @ spans.swapaxes(0, 1)
    variance = [
        sum_aa + (c * (c @ gram - 2 * spans_a)).sum(axis=2),
        2 * (sum_ab + (s * (c @ gram - spans_a) - c * spans_b).sum(axis=2)),
        sum_bb + (s * (s @ gram - 2 * spans_b)).sum(axis=2),
    ]
    return _Polynomials(scores.std_errors, np.array([sum_a, sum_b]), np.array(variance))


def _weighted_sums(
    linear: Sequence[Array], squared: Sequence[Array], stream: Stream, times: int
) -> tuple[list[Array], list[Array]]:
    """Each replicate's sums over units: `linear` times its weights, `squared` times their squares.

    An array of (unit, term, ...) gives one of (term, replicate, ...).
    """
    n_units = len(linear[0])

    def side_by_side(arrays: Sequence[Array]) -> Array:
        return np.hstack([array.reshape(n_units, -1) for array in arrays])

    def apart(batches: Sequence[Array], arrays: Sequence[Array]) -> list[Array]:
        edges = np.cumsum([array[0].size for array in arrays[:-1]])
        sums = np.split(np.concatenate(batches), edges, axis=1)
        pairs = zip(sums, arrays, strict=True)
        return [part.reshape(times, *array.shape[1:]).swapaxes(0, 1) for part, array in pairs]

    all_linear = side_by_side(linear)
    all_squared = side_by_side(squared)
    by_weight = []
    by_squared_weight = []
    for weights in _draws(stream, times, n_units):
        by_weight.append(weights @ all_linear)
        by_squared_weight.append(weights**2 @ all_squared)
    return apart(by_weight, linear), apart(by_squared_weight, squared)


def _draws(stream: Stream, times: int, n_units: int) -> Iterator[Array]:
    """Batches of Webb's (2014) six-point weights, as (replicate, unit).

    Unlike signs, they give enough distinct draws for a few groups.
    """
    bits = stream.open()
    width = 4 * ceil(n_units / 4)  # a replicate takes whole words, each of four pairs of bytes
    for batch in chunks(range(times), _BATCH_CELLS // n_units):
        pairs = bits.pieces(len(batch) * width, 2).reshape(len(batch), width)
        yield _WEBB_OF_TWO_BYTES.take(pairs[:, :n_units])
