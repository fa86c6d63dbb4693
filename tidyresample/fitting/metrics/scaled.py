"""MASE and RMSSE (Hyndman and Koehler, 2006): errors over those of a naive forecast.

A *piece* is one series in one split. Its *scale* is the naive forecast's error on its analysis
rows, which each of its predictions carries as the response "naive".
"""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, NoReturn

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import cross, factorize
from tidyresample.arrays.rows import (
    Array,
    Positions,
    lengths_of,
    places_within,
    positions,
    runs_within,
    search_within,
    segment_of,
)
from tidyresample.core.selection import Selection
from tidyresample.fitting.metrics.metric import Divisors, Metric, errors_of
from tidyresample.fitting.metrics.responses import Predictions, Responses
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.calendar import Clock
from tidyresample.plans.timeline import Timeline

_POWERS = {"mase": 1, "rmsse": 2}
_MOST_HOLES = 1 / 3  # more suggests that `season` was meant to count rows


@explains_keywords
def scaled_error(
    error: Literal["mae", "rmse"] = "mae", season: int = 1, series: Names = None
) -> Metric:
    """MASE or RMSSE, a metric for forecasts that lets series of different sizes count alike.

    Each series' error in a split is divided by that of forecasting each of its analysis rows by
    the one `season` steps earlier. The score is the mean of these ratios, so under 1 is better than
    the naive forecast was in the past. A series that is too short or too flat to scale is left out
    with a warning. With `weights`, a series counts as its mean weight.

    Parameters
    ----------
    error : {"mae", "rmse"}
        The metric is then named "mase" or "rmsse".
    season : int
        The length of the season in steps of time, such as 7 for days and 12 for months. A step
        that is missing from a regular `index` counts too, so a week of working days is 7. With no
        `index`, or an irregular one, a step is a row of the series.
    series : name or list of names, optional
        The columns that tell series apart, if the table's `by` does not.

    Returns
    -------
    Metric
        For the `metrics` of `fit_resamples`, `tune_grid` or `collect_metrics`, on time splits.

    See Also
    --------
    rolling_origin : time splits to score it on
    metric : declare a metric of your own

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
    """The naive forecast's error on each piece, which is one series in one analysis set.

    `series` numbers each row of the data. The result has the `piece_numbers` of the pieces that
    can be scaled, in ascending order, and their scales.
    """
    assert metric.naive is not None
    power = _POWERS[metric.builtin]
    rows_in_order = positions(splits.layout.segments.order)
    earlier = _a_season_earlier(splits, series, metric.naive["season"])
    outcomes = truth.astype(float).reshape(len(truth), -1)  # a column for each target
    misses = abs(outcomes - outcomes[earlier]) ** power
    has_miss = (earlier >= 0) & ~np.isnan(misses).any(axis=1)
    turn = np.zeros(len(truth), dtype=np.intp)  # each row's place in the order of time
    turn[rows_in_order] = np.arange(len(rows_in_order))
    numbers = []
    scales = []
    n_done = 0
    for batch in splits.batches("analysis"):
        windows = batch.bulk("analysis")
        window_of_row = segment_of(windows.sizes)
        first_rows = windows.rows[windows.offsets[window_of_row]]
        earlier_is_in_window = turn[earlier[windows.rows]] >= turn[first_rows]
        is_used = has_miss[windows.rows] & earlier_is_in_window
        rows = windows.rows[is_used]
        pieces = piece_numbers(n_done + window_of_row[is_used], series[rows], len(series))
        codes = factorize(pieces)
        totals = np.column_stack([np.bincount(codes.of_row, each) for each in misses[rows].T])
        varies = (totals > 0).all(axis=1)
        numbers.append(pieces[codes.examples()][varies])
        scales.append((totals / codes.sizes[:, None])[varies] ** (1 / power))
        n_done += len(batch)
    return np.concatenate(numbers), np.concatenate(scales).reshape(-1, *truth.shape[1:])


def _a_season_earlier(splits: Selection, series: Positions, season: int) -> Positions:
    """For each row of the data, the row of its series that is `season` steps earlier, or -1."""
    rows = positions(splits.layout.segments.order)
    codes = factorize(series[rows])
    by_series = codes.order()  # which keeps each series in the order of time
    rows = rows[by_series]
    bounds = codes.bounds()
    steps = _steps_of_time(splits, rows, bounds)
    wanted = steps - season
    places = search_within(steps, bounds, codes.of_row[by_series], wanted, "left")
    exists = steps[places] == wanted
    n_holes = np.count_nonzero(~exists & (wanted >= 0))
    if n_holes > _MOST_HOLES * np.count_nonzero(wanted >= 0):
        checks.warn(
            f"{checks.counted(n_holes, 'row')} cannot help to scale errors, as the index has no "
            f"time {checks.counted(season, 'step')} earlier. `season` counts missing times too, so "
            "a week of working days is 7. To count rows, split on an index that numbers the times."
        )
    earlier = np.full(len(series), -1)
    earlier[rows[exists]] = rows[places[exists]]
    return earlier


def _steps_of_time(splits: Selection, rows: Positions, bounds: Positions) -> Array:
    """How many steps each of these rows is from the start of its series. `bounds` divides them."""
    index = splits.layout.keys.index
    if not index:
        return places_within(lengths_of(bounds))
    times = splits.source.times(index[0])
    ticks = times.keys[rows]
    runs = runs_within(ticks, bounds)  # the offsets of the rows that share a time
    distinct_ticks = ticks[runs[:-1]]
    series_starts = runs.searchsorted(bounds)  # among the distinct times
    clock = Clock(times.per_second, times.to_wall) if times.per_second else None
    line = Timeline(distinct_ticks, series_starts, clock)
    lengths = lengths_of(line.starts)
    step = line.step()
    if step is None:  # no time is missing, or there is no grid to tell by
        return places_within(lengths).repeat(lengths_of(runs))
    series = segment_of(lengths)
    first_times = line.keys[line.starts[series]]
    steps = line.count_steps(series, starts=first_times, step=step, ends=line.keys)
    strides = np.gcd.reduceat(steps, line.starts[:-1])  # 7 for a weekly series among daily ones
    return np.asarray(steps // np.maximum(strides, 1)[series]).repeat(lengths_of(runs))


def piece_numbers(places: Positions, series: Positions, bound: int) -> Array:
    """One number for each pair of a split's place and a series, whose numbers are below `bound`."""
    return np.asarray(places.astype(np.int64) * bound + series)


def with_scales(held: Predictions, pieces: Array, numbers: Array, scales: Array) -> Predictions:
    """The predictions with their pieces' scales, less those that have none.

    `pieces` has a number for each prediction. `numbers` ascend, and name the piece of each scale.
    """
    has_scale = np.isin(pieces, numbers)
    if not has_scale.all():
        checks.warn(
            f"A scaled error leaves out {np.count_nonzero(~has_scale):,} of "
            f"{checks.counted(len(has_scale), 'prediction')}, whose series were new, too short or "
            "too flat in the rows that were fitted."
        )
    held = held.take(has_scale)
    pieces = pieces[has_scale]
    responses: Responses = {**held.responses, "naive": scales[numbers.searchsorted(pieces)]}
    return held._replace(responses=responses, pieces=pieces)


def _scores(power: int, held: Predictions, count: int, divisors: Divisors) -> Array:
    """Each set's mean, over its pieces, of their error over their scale."""
    assert held.pieces is not None
    pieces = cross([factorize(held.sets), factorize(held.pieces)])
    weights = np.ones(len(held.sets)) if held.weights is None else held.weights
    total_weights = np.bincount(pieces.of_row, weights)
    misses = weights * abs(errors_of(held) / held.responses["naive"]) ** power
    ratios = (np.bincount(pieces.of_row, misses) / total_weights) ** (1 / power)
    mean_weights = total_weights / pieces.sizes
    sets = held.sets[pieces.examples()]
    totals = np.bincount(sets, ratios * mean_weights, count)
    return np.asarray(totals / np.bincount(sets, mean_weights, count))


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
