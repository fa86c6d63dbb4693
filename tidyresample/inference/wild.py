"""The restricted wild bootstrap-t for least squares, inverted for its limits.

The algebra is that of Roodman, MacKinnon, Nielsen and Webb (2019), Fast and wild. Let a null
hypothesis put a coefficient `d` standard errors below its estimate. A replicate's numerator is then
linear in `d` and its variance is quadratic, so one pass over the draws serves every hypothesis.
"""

from collections.abc import Iterator
from typing import Any, cast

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
_FACTORS = _WEBB[np.arange(2**16) % 6]  # for each two random bytes
_BATCH_CELLS, _MOST_CELLS = 2**21, 2**24
_DOUBLINGS, _HALVINGS = 24, 34
_TIE, _ROUNDING = 1e-9, 1e-13


def wild_intervals(splits: Selection, statistic: Coefficients, alphas: Array) -> Any:
    """The table gives the segments, the units, the seed and the number of replicates."""
    evaluation = evaluation_of(splits, statistic, Runner())
    require_enough(evaluation.times, alphas.min())
    report, bind = Report(evaluation), statistic.bind(splits.source, splits.layout.keys.identifying)
    for segments, ks in evaluation.stacks:
        job = Job.of(splits.layout, segments, ks)
        fit, units = cast(LeastSquares, bind(job.stack)), Units.of(job.stack.sizes, job.plans)
        places = np.flatnonzero([term is not None for term in fit.terms])
        estimates, std_errors = fit.whole(units, std_errors=True)[:, 0, 0, places]
        stream = splits.layout.segments.streams[int(segments[0])].child("wild")
        with np.errstate(all="ignore"):
            lower, upper, p_values = _test(fit, units, places, estimates, stream, len(ks), alphas)
        known = ~np.isnan(p_values + std_errors)
        cells = {
            "estimate": estimates[:, None],
            "lower": np.where(known[:, None], lower, np.nan),
            "upper": np.where(known[:, None], upper, np.nan),
            "std_error": np.where(known, std_errors, np.nan)[:, None],
            "alpha": alphas,
            "method": np.array("wild"),
            "n": (known * np.int64(len(ks)))[:, None],
            "p_value": np.where(known, p_values, np.nan)[:, None],
        }
        problems = {
            "estimate": Diagnostic(
                np.isnan(estimates),
                lambda _: f"there is no estimate on the whole data, as {statistic.undefined_when}.",
            ),
            "flat": Diagnostic(
                ~np.isnan(estimates) & ~known,
                lambda _: (
                    "no residual shows how it varies, as the fit is exact or has a term for each "
                    "row or group."
                ),
            ),
        }
        report.add(job, [fit.terms[place] for place in places.tolist()], cells, problems)
    return report.frame(answer="lower")


def _test(
    fit: LeastSquares,
    units: Units,
    places: Positions,
    estimates: Array,
    stream: Stream,
    times: int,
    alphas: Array,
) -> tuple[Array, Array, Array]:
    """The limits as (term, alpha), and each term's p-value."""
    if not fit.basis.rank:
        return np.full((len(places), 1), np.nan), np.full((len(places), 1), np.nan), estimates
    owners = factorize(units.of_row[0, fit.rows])
    room = _MOST_CELLS // (3 * fit.basis.rank * len(owners.sizes))
    parts = [
        _polynomials(fit, owners, places[each.start : each.stop], stream, times)
        for each in chunks(range(len(places)), room)
    ]
    scales, polynomials = (
        np.concatenate(each, axis=axis) for axis, each in enumerate(zip(*parts, strict=True))
    )
    below, above = (_crossing(polynomials, side, alphas) * scales[:, None] for side in (1, -1))
    p_values = _p_values(polynomials, (estimates / scales)[:, None])[:, 0]
    return (
        estimates[:, None] - below,
        estimates[:, None] + above,
        np.where(np.isnan(estimates + scales), np.nan, p_values),
    )


def _polynomials(
    fit: LeastSquares, owners: Codes, places: Positions, stream: Stream, times: int
) -> tuple[Array, Array]:
    """Each term's standard error, and five coefficients for each term and replicate.

    Two are of the numerator and three of the variance, from the constant up.
    """
    order, n, count = owners.order(), len(fit.rows), len(owners.sizes)
    basis, residuals = fit.basis.matrix[order] / np.sqrt(n), fit.residuals[order]

    def by_unit(values: Array) -> Array:
        return values if count == n else np.add.reduceat(values, owners.bounds()[:-1])

    pulls = basis @ fit.basis.back[places].T / np.sqrt(n)  # of each row's outcome on each estimate
    own = by_unit(pulls * residuals[:, None])
    scales, lengths = np.sqrt((own**2).sum(axis=0)), (pulls**2).sum(axis=0)
    is_flat = (
        scales**2
        <= SINGULAR * lengths * np.mean(residuals**2) + _ROUNDING**2 * lengths * fit.outcome.var()
    )
    own, added = own / scales, by_unit(pulls**2) / lengths  # a unit's score is own + d * added
    spans = np.stack([by_unit(basis * each[:, None]) for each in pulls.T], axis=1)
    columns = [
        by_unit(basis * residuals[:, None]),
        own,
        added,
        spans,
        spans * own[..., None],
        spans * added[..., None],
    ]
    linear, squared = (
        np.hstack([each.reshape(count, -1) for each in columns]),
        np.hstack([own**2, own * added, added**2]),
    )
    sums = [(v @ linear, v**2 @ squared) for v in _draws(stream, times, count)]
    by_draw, by_square = (np.concatenate(each) for each in zip(*sums, strict=True))
    widths = np.cumsum([each[0].size for each in columns[:-1]])
    refit, first, second, *spanned = np.split(by_draw, widths, axis=1)
    moved, with_own, with_added = (
        each.reshape(times, len(places), -1).swapaxes(0, 1) for each in spanned
    )
    # Refitting takes off each unit's score its span times these changes of the coefficients.
    constant, slope = refit / scales[:, None, None], moved / lengths[:, None, None]
    gram = spans.transpose(1, 2, 0) @ spans.swapaxes(0, 1)
    squares = by_square.T.reshape(3, len(places), times)
    variance = [
        squares[0] + (constant * (constant @ gram - 2 * with_own)).sum(axis=2),
        2
        * (squares[1] + (slope * (constant @ gram - with_own) - constant * with_added).sum(axis=2)),
        squares[2] + (slope * (slope @ gram - 2 * with_added)).sum(axis=2),
    ]
    return np.where(is_flat, np.nan, scales), np.array([first.T, second.T, *variance])


def _draws(stream: Stream, times: int, count: int) -> Iterator[Array]:
    """Webb's (2014) six-point weights, which give enough distinct draws for a few groups."""
    bits, width = stream.open(), -(-count // 4) * 4
    for ks in chunks(range(times), _BATCH_CELLS // count):
        yield _FACTORS.take(bits.pieces(len(ks) * width, 2).reshape(len(ks), width)[:, :count])


def _p_values(polynomials: Array, distances: Array) -> Array:
    """The real t statistic is the distance. A replicate counts if its own is as far from 0."""
    (a, b, c, d, e), t = polynomials[:, :, None], distances[..., None]
    beyond = (a + t * b) ** 2 >= (1 - _TIE) * t**2 * (c + t * (d + t * e))
    return np.asarray((np.count_nonzero(beyond, axis=2) + 1) / (beyond.shape[2] + 1))


def _crossing(polynomials: Array, side: int, alphas: Array) -> Array:
    """The distance, on one side, at which the p-value falls to alpha. It may be infinite."""
    near, far = (
        np.zeros((polynomials.shape[1], len(alphas))),
        np.full((polynomials.shape[1], len(alphas)), 2.0),
    )
    for _ in range(_DOUBLINGS):
        if not (inside := _p_values(polynomials, side * far) > alphas).any():
            break
        near, far = np.where(inside, far, near), np.where(inside, 2 * far, far)
    for _ in range(_HALVINGS):
        holds = _p_values(polynomials, side * (middle := (near + far) / 2)) > alphas
        near, far = np.where(holds, middle, near), np.where(holds, far, middle)
    return np.where(inside, np.inf, far)
