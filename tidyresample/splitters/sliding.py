"""Windows that slide over rows, over an index, or over calendar periods.

An origin is the time from which a split forecasts, and a `Slide` says how far its windows reach on
either side. A `Timeline`'s keys are each segment's distinct times. A split's `edges` are the start
and stop of analysis and then of assessment, as places among those keys.
"""

import datetime as dt
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Mask, Positions, positions, take_rows
from tidyresample.core.periods import Periods
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.times import (
    EPOCH,
    Length,
    Time,
    quoted,
    read_duration,
    read_length,
    read_times,
    require_unit,
    text_at,
    timeline,
    times_of,
)
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Plan
from tidyresample.plans.calendar import PERIODS, Duration, Period
from tidyresample.plans.timeline import Timeline, about
from tidyresample.plans.windows import Slide, Windows
from tidyresample.splitters.build import build
from tidyresample.splitters.origins import Anchor, counts_from_end, time_scheme
from tidyresample.table.resamples import FrameT, Resamples

_FIRST_MONDAY = dt.datetime(1969, 12, 29)


@explains_keywords
def sliding_window(
    data: FrameT,
    *,
    lookback: float = 0,
    assess_start: int = 1,
    assess_stop: float = 1,
    complete: bool = True,
    step: int = 1,
    skip: int = 0,
    anchor: Anchor = "start",
    last: int | None = None,
    index: Names = None,
    by: Names = None,
    skip_small: bool = False,
) -> Resamples[FrameT]:
    """Windows counted in rows, or in distinct times, around each origin.

    ::

        AAAO.TT.....      lookback=3, assess_start=2, assess_stop=3, step=2
        ..AAAO.TT...      (the origin O is analysed too)
        ....AAAO.TT.

    Parameters
    ----------
    lookback : int or math.inf
        How far the analysis set reaches back from the origin. 3 gives four rows.
    assess_start, assess_stop : int
        How far after the origin the assessment set starts and stops, both included.
        `assess_stop` may be `math.inf`.
    complete : bool
        Drop the origins whose `lookback` reaches before the data.
    step : int
        Keep every `step`-th origin.
    skip : int
        Drop this many origins at the start, before stepping.
    index : name or False, optional
        The column that orders rows in time. Rows need not be sorted, and those that share a time
        stay together. By default a pandas index of times, or else row order, as with False.
    anchor, last, by, skip_small
        As in `rolling_origin`.

    Returns
    -------
    Resamples
        A split for each origin, earliest first.

    See Also
    --------
    rolling_origin : The same windows, given by their lengths.
    sliding_index : Windows that are measured in time, and not in rows.

    Examples
    --------
    >>> split = tr.sliding_window(sales, lookback=3, assess_start=2, assess_stop=3)[0]
    >>> split.analysis_rows, split.assessment_rows
    (array([0, 1, 2, 3]), array([5, 6]))
    """
    slide = _counted_slide(lookback, assess_start, assess_stop, complete, step, skip, anchor)
    return build(
        data,
        time_scheme("Sliding window", partial(_plan_window, slide), last=last),
        index=index,
        by=by,
        skip_small=skip_small,
    )


@explains_keywords
def sliding_index(
    data: FrameT,
    index: Names = None,
    *,
    lookback: Length | None = None,
    assess_start: Length | None = None,
    assess_stop: Length | None = None,
    origins: Iterable[Time] | Time | None = None,
    complete: bool = True,
    step: int | str | dt.timedelta = 1,
    skip: int = 0,
    anchor: Anchor = "start",
    last: int | None = None,
    by: Names = None,
    skip_small: bool = False,
) -> Resamples[FrameT]:
    """Windows measured along an index, so that gaps in the data count as time.

    ::

        AA.O TT...      lookback="3d", assess_stop="3d"; the blank is a day with no rows

    Parameters
    ----------
    index : name, optional
        The column of dates, times or numbers. By default a pandas index of times.
    lookback, assess_start, assess_stop : number, duration or math.inf
        How far the analysis set reaches back from the origin, and how far after it the assessment
        set starts and stops, all ends included. Dates and times take durations: a `timedelta`, or
        text such as "36h", "14d" or "1y6mo", in ns, us, ms, s, m, h, d, w, mo, q and y. pandas'
        spellings, such as "2D" and "90min", work too.
        Days and longer follow the calendar; the rest, and a `timedelta`, are elapsed time.
        If every time is on a month's last day, months run from one last day to another.
        On dates and times, `assess_stop` is required, and `assess_start` is by default just after
        the origin. On numbers both are 1 by default, as in rsample, but with an `assess_stop`
        under 1 the assessment starts just after the origin.
    origins : list of times, optional
        Forecast from these times, whether or not a row falls on them. They are dates, datetimes or
        ISO text, with a time zone if the index has one, or numbers for an index of numbers. A date
        means its midnight. Splits are numbered by origin, earliest first, in every series.
        They need a `lookback`, which otherwise is 0 by default.
        A series has no split at an origin whose windows reach beyond its times, with a warning;
        `complete=False` cuts both windows short instead. An origin with no split is an error.
    step : int or duration
        A count keeps every `step`-th distinct time. A duration puts origins that far apart, from
        the first one, whether or not a row falls on them.
    complete : bool
        Drop the origins whose `lookback` reaches before the data.
    skip : int
        Drop this many origins at the start, before stepping.
    anchor, last, by, skip_small
        As in `rolling_origin`.

    Returns
    -------
    Resamples
        A split for each origin, earliest first.

    See Also
    --------
    sliding_period : Windows of whole calendar periods.
    sliding_window : Windows that are counted in rows.
    plot_splits : A picture of the windows.

    Examples
    --------
    >>> windows = tr.sliding_index(sales, "day", lookback="6d", assess_stop="2d", step="2d")
    >>> windows.map(lambda split: split.assessment_rows.tolist())
    [[7, 8], [9, 10]]
    >>> tr.sliding_index(sales, "day", lookback="3d", assess_stop="2d", origins=["2024-01-05"])[0]
    <Split Slice1: 4 analysis, 2 assessment>
    """
    slide = Slide(
        lookback=0 if lookback is None else read_length("lookback", lookback, zero=True),
        start=0 if assess_start is None else read_length("assess_start", assess_start),
        stop=1 if assess_stop is None else read_length("assess_stop", assess_stop),
        complete=checks.flag("complete", complete),
        step=_read_step(step),
        skip=checks.integer("skip", skip, least=0),
        from_end=counts_from_end(anchor),
    )
    if origins is not None and (slide.step != 1 or slide.skip or slide.from_end):
        raise ValueError(
            "`step`, `skip` and `anchor` choose origins, so they have no effect with `origins`. "
            "Leave them out."
        )
    if origins is not None and lookback is None:
        raise TypeError(
            "`lookback` is required with `origins`. Say how far back to analyse, as in "
            'lookback="90d", or pass `math.inf` for all earlier times.'
        )
    named = None if origins is None else _read_origins(origins)
    planner = partial(_plan_index, slide, assess_stop is not None, named)
    scheme = time_scheme("Sliding index", planner, last=last, lead=slide.start, counts_holes=True)
    return build(data, scheme, index=index, by=by, skip_small=skip_small)


@explains_keywords
def sliding_period(
    data: FrameT,
    index: Names = None,
    period: Period = checks.REQUIRED,
    *,
    lookback: float = 0,
    assess_start: int = 1,
    assess_stop: float = 1,
    complete: bool = True,
    step: int = 1,
    skip: int = 0,
    every: int = 1,
    origin: str | dt.date | np.datetime64 | None = None,
    anchor: Anchor = "start",
    last: int | None = None,
    by: Names = None,
    skip_small: bool = False,
) -> Resamples[FrameT]:
    """Windows counted in calendar periods. A period with no rows still counts as distance.

    ::

        Jan Feb Mar Apr May      period="month", lookback=1
        AAA OOO TTT ... ...
        ... AAA OOO TTT ...

    The first and last period may be partial. If a split assesses a last period that the data cuts
    short, it is kept, and a warning and the printed heading say so.

    Parameters
    ----------
    index : name, optional
        The column of dates or times. By default a pandas index of times.
    period : str, required
        "year", "quarter", "month", "week", "day", "hour", "minute", "second" or "millisecond".
        Days and longer follow the index's wall clock, and the rest are elapsed time.
    lookback : int or math.inf
        How many periods before the origin's to analyse as well. 1 gives two periods.
    assess_start, assess_stop : int
        How many periods after the origin's the assessment set starts and stops, both included.
    complete : bool
        Drop the origins whose `lookback` reaches before the data.
    step, skip : int
        Drop the first `skip` origins, and then keep every `step`-th.
    every : int
        Join this many periods into one.
    origin : date, datetime or ISO text, optional
        Where periods are counted from. By default 1970-01-01, and for weeks the Monday before.
        It is rounded down to the start of its year for years, of its month for quarters and months,
        and of its day for weeks and days. For years from April, use "month" with `every=12`.
    anchor, last, by, skip_small
        As in `rolling_origin`.

    Returns
    -------
    Resamples
        A split for each origin's period, earliest first.

    See Also
    --------
    sliding_index : Windows of a fixed length, from any origin.
    plot_splits : A picture of the windows.

    Examples
    --------
    >>> tr.sliding_period(sales, "day", "day", every=3, origin="2024-01-01", lookback=1)[0]
    <Split Slice1: 6 analysis, 3 assessment>
    """
    checks.one_of("period", period, PERIODS)
    slide = _counted_slide(lookback, assess_start, assess_stop, complete, step, skip, anchor)
    default_start = _FIRST_MONDAY if period == "week" else EPOCH
    start = default_start if origin is None else _moment(origin)
    n_units = checks.integer("every", every)
    planner = partial(_plan_periods, slide, period, n_units, start)
    units_skipped = n_units * (int(assess_start) - 1)  # between the two sets
    gap = PERIODS[period] * units_skipped if units_skipped else 0
    scheme = time_scheme(f"Sliding period ({period})", planner, gap, last, counts_holes=True)
    return build(data, scheme, index=index, by=by, skip_small=skip_small)


def _counted_slide(
    lookback: float, start: int, stop: float, complete: bool, step: int, skip: int, anchor: Anchor
) -> Slide:
    """The checked arguments of a window that is counted in rows or periods."""
    slide = Slide(
        _count("lookback", lookback, least=0),
        checks.integer("assess_start", start),
        _count("assess_stop", stop),
        checks.flag("complete", complete),
        checks.integer("step", step),
        checks.integer("skip", skip, least=0),
        counts_from_end(anchor),
    )
    _require_order(start, stop)
    return slide


def _count(name: str, value: float, least: int = 1) -> float:
    """A whole number, or `math.inf`."""
    if checks.is_number(value) and value == math.inf:
        return value
    return checks.integer(name, value, least)


def _read_step(step: Any) -> int | Duration:
    return checks.integer("step", step) if checks.is_number(step) else read_duration("step", step)


def _read_origins(origins: Any) -> list[Any]:
    several = isinstance(origins, Iterable) and not isinstance(origins, str)
    listed = list(origins) if several else [origins]
    if not listed:
        raise ValueError("`origins` is empty. Name at least one time, or leave it out.")
    return listed


def _moment(origin: Any) -> dt.datetime:
    try:
        return dt.datetime.fromisoformat(str(origin))
    except ValueError:
        raise ValueError(
            f'`origin` must be a date or time such as "2024-01-01", not {checks.shown(origin)}.'
        ) from None


def _require_order(start: float, stop: float) -> None:
    """Refuse an assessment window that starts after it stops, or never starts."""
    if start > stop or start == math.inf:
        raise ValueError(
            "`assess_start` must be finite and not after `assess_stop`. Lower it, or raise "
            "`assess_stop`."
        )


def _plan_window(slide: Slide, data: SegmentData) -> Plan:
    """Slide along the ranks of the distinct times, so that their distances do not count."""
    line = Timeline(np.arange(data.first_times[-1], dtype=np.int64), data.first_times)
    return _windows(slide, data, line, data.time_bounds)


def _plan_index(
    slide: Slide, stop_given: bool, origins: Sequence[Any] | None, data: SegmentData
) -> Plan:
    """The windows of `sliding_index`, once its lengths are known to suit the index's type."""
    times = times_of(data)
    if times.per_second and not stop_given:
        raise TypeError(
            "`assess_stop` is required on an index of dates or times. Say how far ahead to assess, "
            'as in assess_stop="7d".'
        )
    lengths = {"lookback": slide.lookback, "assess_start": slide.start, "assess_stop": slide.stop}
    for name, length in lengths.items():
        require_unit(name, length, data)
    if isinstance(slide.step, Duration):
        require_unit("step", slide.step, data)
    start = about(slide.start)
    stop = about(slide.stop)
    if not times.per_second and start == 0 and stop >= 1:  # rsample's default, on numbers
        slide = replace(slide, start=1)
    _require_order(start, stop)
    if origins is not None:
        return _named_windows(slide, data, origins)
    return _windows(slide, data, timeline(data), data.time_bounds)


def _plan_periods(
    slide: Slide, period: Period, n_units: int, origin: dt.datetime, data: SegmentData
) -> Plan:
    """The windows of `sliding_period`, which slide along the calendar periods' numbers."""
    periods = Periods.read(data, period, n_units, origin)
    plan = _windows(slide, data, periods.line, periods.bounds)
    if slide.stop != math.inf:  # otherwise the assessment sets differ in length anyway
        _mark_partial_periods(data, periods, plan)
    return plan


def _mark_partial_periods(data: SegmentData, periods: Periods, plan: Windows) -> None:
    """Caution against each segment whose last split assesses a period that is cut short."""
    *_, assessment_stops = plan.edges[:, plan.starts[1:] - 1]
    last_rows = data.offsets[1:] - 1
    cut_short = periods.ends_part_way(among=assessment_stops > last_rows)
    if not cut_short.any():
        return
    data.ends_part_way = cut_short

    def message(i: int) -> str:
        (row,) = positions(take_rows(data.segments.order, last_rows[i : i + 1]))
        return (
            f"The last period is partial, as the data ends at {text_at(data, row)}. The last "
            "split assesses less time than the others, but weighs as much in a mean of scores. "
            "Drop that period's rows to leave it out."
        )

    data.caution(cut_short, message)


def _windows(slide: Slide, data: SegmentData, line: Timeline, bounds: Positions) -> Windows:
    """The slide's windows that have rows on both sides. The line's keys start at rows `bounds`."""
    segments, edges, origins = slide.edges(line)
    analyses, assesses = _sides_have_rows(edges)
    usable = analyses & assesses
    made = np.bincount(segments, minlength=len(data.segments))
    kept = np.bincount(segments[usable], minlength=len(data.segments))
    analysing = np.bincount(segments[analyses], minlength=len(data.segments))
    data.refuse_small(
        kept == 0,
        lambda i: (
            f"No split fits the data's {data.count_times(i)}: every window is longer than the "
            "data, skipped, or has nothing to assess. Change `lookback`, `assess_stop` or `skip`, "
            "or pass `complete=False`."
        ),
    )
    data.caution(
        kept < made,
        lambda i: (
            f"Dropped {made[i] - kept[i]:,} of {made[i]:,} splits, which had nothing to "
            f"{'assess' if analysing[i] == made[i] else 'analyse or assess'}."
        ),
    )
    edges = edges if usable.all() else edges[:, usable]
    plan = Windows(bounds[edges], data.offsets)
    if isinstance(slide.step, Duration):  # only then can an origin fall between two times
        plan.delays = _delays(line, edges, origins[usable])
    return plan


def _sides_have_rows(edges: Positions) -> tuple[Mask, Mask]:
    """Which windows have something to analyse, and which have something to assess."""
    analysis_starts, analysis_stops, assessment_starts, assessment_stops = edges
    return analysis_starts < analysis_stops, assessment_starts < assessment_stops


def _delays(line: Timeline, edges: Positions, origins: Array) -> Array | None:
    """How long after its last analysed time each origin is, or None if all are on that time."""
    analysis_stops = edges[1]
    delays = origins - line.keys[analysis_stops - 1]
    return delays if (delays > line.slack.max()).any() else None


def _named_windows(slide: Slide, data: SegmentData, origins: Sequence[Any]) -> Plan:
    """The windows around the origins that the user named, numbered from the earliest origin."""
    keys, place_in_origins = np.unique(read_times("origins", origins, data), return_index=True)
    line = timeline(data, keys)
    segments, edges, numbers = slide.named_edges(line)
    analyses, assesses = _sides_have_rows(edges)
    usable = analyses & assesses
    segments = segments[usable]
    edges = edges[:, usable]
    numbers = numbers[usable]
    needs = "Both windows must hold rows."
    if slide.complete:
        needs = (
            "Both windows must hold rows, and lie within the series' times unless `complete=False`."
        )

    def first_unused(used: Positions) -> str:
        """The earliest origin whose number is not among these, as the user wrote it."""
        number = np.bincount(used, minlength=len(keys)).argmin()
        return quoted(origins[place_in_origins[number]])

    if not np.bincount(numbers, minlength=len(keys)).all():
        raise ValueError(
            f"`origins` holds {first_unused(numbers)}, at which no split fits. {needs} "
            "Move it, or change `lookback` or `assess_stop`."
        )
    kept = np.bincount(segments, minlength=len(data.segments))
    data.refuse_small(kept == 0, lambda _: f"No split fits at any of `origins`. {needs}")
    data.caution(
        kept < len(keys),
        lambda i: (
            f"No split fits at {len(keys) - kept[i]:,} of {checks.counted(len(keys), 'origin')}, "
            f"such as {first_unused(numbers[segments == i])}. {needs}"
        ),
    )
    plan = Windows(data.time_bounds[edges], data.offsets, numbers)
    plan.delays = _delays(line, edges, line.named[numbers])
    return plan
