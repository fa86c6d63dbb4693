"""MASE and RMSSE (Hyndman and Koehler, 2006): errors over those of a naive forecast."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, NoReturn

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import cross, factorize
from tidyresample.arrays.rows import Array, Positions, segment_of
from tidyresample.core.selection import Selection
from tidyresample.fitting.metrics.metric import Divisors, Metric, errors_of
from tidyresample.fitting.metrics.responses import Predictions
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords

_POWERS = {"mase": 1, "rmsse": 2}


@explains_keywords
def scaled_error(
    error: Literal["mae", "rmse"] = "mae", season: int = 1, series: Names = None
) -> Metric:
    """MASE or RMSSE, a metric for forecasts that lets series of different sizes count alike.

    Each series' error in a split is divided by that of forecasting each of its analysis rows by
    the one `season` rows earlier. The score is the mean of these ratios, so under 1 is better than
    the naive forecast was in the past. A series that is too short or too flat to scale is left out
    with a warning. With `weights`, a series counts as its mean weight.

    Parameters
    ----------
    error : {"mae", "rmse"}
        The metric is then named "mase" or "rmsse".
    season : int
        The length of the season in rows, such as 7 for days and 12 for months.
    series : name or list of names, optional
        The columns that tell series apart, if the table's `by` does not.

    Examples
    --------
    >>> windows = tr.rolling_origin(sales, initial=6, assess=3, skip=2, index="day")
    >>> fits = tr.fit_resamples(windows, "units ~ 1", metrics=tr.scaled_error())
    >>> tr.collect_metrics(fits)[["metric", "estimate"]]
      metric  estimate
    0   mase      5.25
    """
    checks.one_of("error", error, ("mae", "rmse"))
    naive = {"season": checks.integer("season", season), "series": series}
    return replace(SCALED["mase" if error == "mae" else "rmsse"], naive=naive)


def naive_scales(
    metric: Metric, truth: Array, splits: Selection, series: Positions
) -> tuple[Array, Array]:
    """For each split and series that can be scaled, `piece_numbers` in order, and the scale."""
    assert metric.naive is not None
    season, power, start, numbers, scales = (
        metric.naive["season"],
        _POWERS[metric.builtin],
        0,
        [],
        [],
    )
    for batch in splits.batches("analysis"):
        sets, start = batch.bulk("analysis"), start + len(batch)
        own = piece_numbers(
            start - len(batch) + segment_of(sets.sizes), series[sets.rows], len(series)
        )
        order = own.argsort(kind="stable")  # so each series' rows stay in the order of time
        own, values = own[order], truth[sets.rows[order]].astype(float).reshape(len(own), -1)
        misses = abs(values[season:] - values[:-season]) ** power
        kept = (own[season:] == own[:-season]) & ~np.isnan(misses).any(axis=1)
        distinct, codes, counts = np.unique(
            own[season:][kept], return_inverse=True, return_counts=True
        )
        totals = np.column_stack([np.bincount(codes, each) for each in misses[kept].T])
        numbers.append(distinct[varies := (totals > 0).all(axis=1)])
        scales.append((totals / counts[:, None])[varies] ** (1 / power))
    return np.concatenate(numbers), np.concatenate(scales).reshape(-1, *truth.shape[1:])


def piece_numbers(places: Positions, series: Positions, bound: int) -> Array:
    return np.asarray(places.astype(np.int64) * bound + series)


def with_scales(held: Predictions, pieces: Array, numbers: Array, scales: Array) -> Predictions:
    """Each prediction with its piece's scale. Those that have none are left out."""
    known = np.isin(pieces, numbers)
    if not known.all():
        checks.warn(
            f"A scaled error leaves out {np.count_nonzero(~known):,} of "
            f"{checks.counted(len(known), 'prediction')}, whose series were new, too short or too "
            "flat in the rows that were fitted."
        )
    held = held.take(known)
    return held._replace(
        responses=held.responses | {"naive": scales[numbers.searchsorted(pieces[known])]},
        pieces=pieces[known],
    )


def _scores(power: int, held: Predictions, count: int, divisors: Divisors) -> Array:
    assert held.pieces is not None
    pieces = cross([factorize(held.sets), factorize(held.pieces)])
    weights = np.ones(len(held.sets)) if held.weights is None else held.weights
    totals = np.bincount(pieces.of_row, weights)
    misses = weights * abs(errors_of(held) / held.responses["naive"]) ** power
    ratios, shares = (
        (np.bincount(pieces.of_row, misses) / totals) ** (1 / power),
        totals / pieces.sizes,
    )
    sets = held.sets[pieces.examples()]
    return np.asarray(np.bincount(sets, ratios * shares, count) / np.bincount(sets, shares, count))


def _unscaled(truth: Array, prediction: Array, sample_weight: Any = None) -> NoReturn:
    raise TypeError("A scaled error needs time splits. Give it to `fit_resamples` in `metrics`.")


SCALED = {
    name: Metric(
        name,
        _unscaled,
        better="lower",
        by_target=True,
        builtin=name,
        of_sets=partial(_scores, power),
    )
    for name, power in _POWERS.items()
}
