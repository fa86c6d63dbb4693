"""How uncertain a mean of scores is, given that splits share rows and windows follow each other.

A *cell* gets one mean: it is a segment, or one value of `within` there. A *piece* is one split's
share of a cell. Tables of scores have a row for each piece and any number of columns. NaN is a
missing score.
"""

from typing import NamedTuple

import numpy as np

from tidyresample.arrays.codes import Codes, cross, factorize, sum_by
from tidyresample.arrays.rows import Array, offsets_of
from tidyresample.fitting.summaries.pieces import Pieces


class Moments(NamedTuple):
    """Tables with a row for each group, and the columns of the scores."""

    n: Array
    means: Array
    variances: Array


class Uncertainty(NamedTuple):
    """The variance of each mean, and the degrees of freedom of its t test."""

    variances: Array
    freedom: Array


def moments(groups: Codes, scores: Array) -> Moments:
    """The count, mean and variance of each group's scores in each column, leaving out NaN."""
    present = ~np.isnan(scores)
    n = sum_by(groups.of_row, present.astype(np.int64))
    with np.errstate(invalid="ignore", divide="ignore"):
        means = sum_by(groups.of_row, np.where(present, scores, 0.0)) / n
        squares = np.where(present, scores - means[groups.of_row], 0.0) ** 2
        variances = np.where(n > 1, sum_by(groups.of_row, squares) / (n - 1), np.nan)
    return Moments(n, means, variances)


def std_errors(pieces: Pieces, scores: Array) -> Array:
    """The standard error of each cell's mean score, in each column."""
    design = pieces.splits.layout.design
    if design.partitions:  # folds
        return np.asarray(np.sqrt(_variances_over_folds(pieces, scores)))
    n, _, variances = moments(pieces.cells, scores)
    if design.exhaustive or design.forecasts:  # leave-p-out, or time splits
        variances = variances / _sets_without_overlap(pieces, n)
    else:
        # The corrected variance of Nadeau and Bengio (2003), where a row may be assessed twice.
        shares_rows = True if design.independent else assesses_rows_twice(pieces)
        floor = np.where(shares_rows, _held_over_fitted(pieces), 0)
        variances = variances * (1 / np.maximum(n, 1) + floor[:, None])
    if design.forecasts:
        # With few cosines, their variance can be near 0 by chance.
        variances = np.maximum(variances, _by_cosines(pieces, scores).variances)
    return np.asarray(np.sqrt(variances))


def uncertainties(pieces: Pieces, differences: Array) -> list[Uncertainty]:
    """The t tests that each cell's mean difference must pass, all of them, to be significant."""
    n, _, variances = moments(pieces.cells, differences)
    n = np.minimum(n, pieces.units()[:, None])  # repeats cannot make a few rows count as many
    forecasts = pieces.splits.layout.design.forecasts
    independent = _sets_without_overlap(pieces, n) if forecasts else np.maximum(n, 1)
    freedom = np.where(n > 1, np.maximum(independent - 1, 1), np.nan)
    if forecasts:
        return [Uncertainty(variances / independent, freedom), _by_cosines(pieces, differences)]
    floor = _held_over_fitted(pieces)[:, None]  # Nadeau and Bengio's
    return [Uncertainty(variances * (1 / independent + floor), freedom)]


def assesses_rows_twice(pieces: Pieces) -> Array:
    """For each cell, whether two of its segment's splits assess the same row."""
    return np.asarray(pieces.rows_held > pieces.distinct_rows_held)


def _variances_over_folds(pieces: Pieces, scores: Array) -> Array:
    """The variance of the mean of one repeat's folds, averaged over the repeats."""
    repeats = cross([pieces.cells, pieces.repeats()])
    n, _, variances = moments(repeats, scores)
    cell_of_repeat = factorize(pieces.cells.of_row[repeats.examples()])
    averaged = moments(cell_of_repeat, variances / np.maximum(n, 1)).means
    return np.where(np.isfinite(moments(pieces.cells, scores).means), averaged, np.nan)


def _by_cosines(pieces: Pieces, scores: Array) -> Uncertainty:
    """The equal-weighted cosine estimate of Lazarus, Lewis, Stock and Watson (2018).

    T scores in time order are projected on the 0.4 T^(2/3) slowest cosines. The mean square of the
    projections is their long-run variance, with one degree of freedom for each cosine.
    """
    in_order = scores[pieces.time_order()].T
    present = ~np.isnan(in_order)
    # A series is one cell's scores in one column. They lie end to end, column by column.
    values = in_order[present]
    lengths = sum_by(pieces.cells.of_row, (~np.isnan(scores)).astype(np.int64))
    starts = offsets_of(lengths.T.ravel())[:-1].reshape(lengths.T.shape).T
    # Overlapping windows smooth the scores, which hides their variance from the faster cosines.
    n_cosines = np.minimum(0.4 * lengths ** (2 / 3), _sets_without_overlap(pieces, lengths) / 2)
    n_cosines = np.maximum(np.floor(n_cosines.round(9)), 1)
    variances = np.full(lengths.shape, np.nan)
    for length in np.unique(lengths[lengths > 1]):
        alike = lengths == length
        series = values[starts[alike][:, None] + np.arange(length)]  # all those of this length
        squares = _squared_projections(series)
        is_used = np.arange(1, length) <= n_cosines[alike][:, None]
        variances[alike] = squares.mean(axis=1, where=is_used) / length
    return Uncertainty(variances, n_cosines)


def _squared_projections(series: Array) -> Array:
    """For each row of T values, the squares of its cosine transform (type II), from 1 to T - 1."""
    length = series.shape[1]
    with np.errstate(invalid="ignore"):  # of infinite scores
        centred = series - series[:, :1]
        # The Fourier transform of a series and its mirror image has the cosine transform's size.
        transform = np.fft.rfft(np.hstack([centred, centred[:, ::-1]]))
    return np.asarray(abs(transform[:, 1:length]) ** 2 / (2 * length))


def _sets_without_overlap(pieces: Pieces, n: Array) -> Array:
    """What `n` scores count as: at most the assessment sets that would fit without overlap."""
    mean_size = pieces.rows_held / pieces.segments.sizes[pieces.segment_of_cell]
    most = pieces.distinct_rows_held / mean_size
    return np.asarray(np.minimum(np.maximum(n, 1), most[:, None]))


def _held_over_fitted(pieces: Pieces) -> Array:
    """For each cell, the rows that its segment's splits assess, over those that they fit."""
    splits = pieces.splits
    if splits.layout.design.replicates:  # a bootstrap's copies of a row count once
        n_rows = splits.layout.segments.sizes[pieces.segment_places]
        n_splits = pieces.segments.sizes[pieces.segment_of_cell]
        fitted = n_rows * n_splits - pieces.rows_held
    else:
        by_segment = np.bincount(pieces.segments.of_row, splits.sizes("analysis"))
        fitted = by_segment[pieces.segment_of_cell]
    return np.asarray(pieces.rows_held / fitted)
