"""The standard error of a mean score, allowing for splits that reuse rows."""

import numpy as np

from tidyresample.plans.arrays import Array
from tidyresample.plans.base import PARTS
from tidyresample.plans.codes import Codes, cross, factorize, sum_by
from tidyresample.plans.offsets import count_within
from tidyresample.table.selection import Selection


def std_errors(splits: Selection, segments: Codes, scores: Array) -> Array:
    """One for each segment and each column of `scores`, in which NaN marks a failed split."""
    if splits.layout.design.partitions:
        repeats = cross([segments, factorize(splits.folds()["repeat"])])
        n, _, variances = moments(repeats, scores)
        of_repeat = segments.of_row[repeats.examples()]
        mean = moments(Codes(of_repeat, np.bincount(of_repeat)), variances / np.maximum(n, 1))[1]
        return np.where(np.isfinite(moments(segments, scores)[1]), np.sqrt(mean), np.nan)
    n, _, variances = moments(segments, scores)
    fewest, floor = overlap(splits, segments)
    # With a floor, this is the corrected variance of Nadeau and Bengio (2003).
    factors = np.maximum(1 / np.maximum(n, 1), fewest[:, None]) + floor[:, None]
    return np.asarray(np.sqrt(variances * factors))


def corrected_variance(splits: Selection, segments: Codes, n: Array) -> tuple[Array, Array]:
    """Nadeau and Bengio's factor on the variance of `n` scores, and its degrees of freedom.

    Assessment sets that overlap in time count only as the number that would fit without overlap.
    """
    fitted, held = (np.bincount(segments.of_row, splits.sizes(part)) for part in PARTS)
    fewest = overlap(splits, segments)[0][:, None] if splits.layout.design.forecasts else 0
    shares = np.maximum(1 / np.maximum(n, 1), fewest)
    return shares + (held / fitted)[:, None], np.where(n > 1, np.maximum(1 / shares - 1, 1), np.nan)


def moments(groups: Codes, scores: Array) -> tuple[Array, Array, Array]:
    """The count, mean and variance of each group's scores in each column, leaving out NaN."""
    present = ~np.isnan(scores)
    n = sum_by(groups.of_row, present.astype(np.int64))
    with np.errstate(invalid="ignore", divide="ignore"):
        means = sum_by(groups.of_row, np.where(present, scores, 0.0)) / n
        squares = np.where(present, scores - means[groups.of_row], 0.0) ** 2
        return n, means, np.where(n > 1, sum_by(groups.of_row, squares) / (n - 1), np.nan)


def overlap(splits: Selection, segments: Codes) -> tuple[Array, Array]:
    """Two allowances for each segment's splits sharing rows, as shares of the scores' variance.

    Overlapping windows are not independent, so the first is one over the number of assessment sets
    that would fit without overlap. The second is the assessment rows over the analysis rows.
    """
    design, none = splits.layout.design, np.zeros(len(segments.sizes))
    fitted, held = (np.bincount(segments.of_row, splits.sizes(part)) for part in PARTS)
    if design.independent:
        return none, held / fitted
    assessed = splits.times_assessed()[splits.layout.segments.order] > 0
    distinct = count_within(assessed, splits.layout.segments.offsets)
    distinct = distinct[splits.segment_places()[segments.examples()]]
    if design.exhaustive or design.forecasts:
        return held / segments.sizes / distinct, none
    return none, held / fitted * (held > distinct)
