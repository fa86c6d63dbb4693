"""Time splits that count from the start: initial, rolling and purged.

Windows are worked out as places among the distinct times of all segments, end to end.
`data.first_times` has the place at which each segment starts, and `data.time_bounds` turns a place
into a row. A gap is a count of times, or a duration.
"""

import datetime as dt
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Any, Literal, TypeAlias, cast, get_args

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import (
    Positions,
    count_within,
    lengths_of,
    offsets_of,
    ranges,
    segment_at,
)
from tidyresample.core.dependence import Serial, one_window
from tidyresample.core.design import FORECASTS, PURGED
from tidyresample.core.layout import Planner, Scheme
from tidyresample.core.purging import Purging
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.times import (
    Length,
    Time,
    quoted,
    read_duration,
    read_length,
    read_times,
    require_unit,
    timeline,
)
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Plan
from tidyresample.plans.calendar import Duration
from tidyresample.plans.windows import Windows, cut_between_times, every
from tidyresample.splitters.build import build
from tidyresample.splitters.holdouts import checked_sizes
from tidyresample.table.initial import InitialSplit, ThreeWaySplit, first_split
from tidyresample.table.resamples import FrameT, Resamples, splits_of

Anchor: TypeAlias = Literal["start", "end"]
Gap: TypeAlias = int | str | dt.timedelta | np.timedelta64


@explains_keywords
def initial_time_split(
    data: FrameT,
    prop: float | None = None,
    *,
    index: Names = None,
    cutoff: Time | None = None,
    gap: Gap = 0,
) -> InitialSplit[FrameT]:
    """Train on the earliest rows, and test on the rest.

    ::

        AAAAAAAAA.TT      prop=0.75, gap=1

    Parameters
    ----------
    prop : float, optional
        The share of rows to train on, by default 0.75. With an index, the cut moves to the nearest
        change of time.
    index : name or False, optional
        The column that orders rows in time. Rows need not be sorted, and those that share a time
        stay together. By default a pandas index of times, or else row order, as with False.
    cutoff : time, optional
        Instead of `prop`, train up to and including this time: a date, datetime or ISO text, with a
        time zone if the index has one, or else a number. A date means its midnight.
    gap : int or duration
        Rows, or distinct times, to leave out at the start of the testing rows. A duration, such as
        "7d", runs from `cutoff` if there is one, and otherwise from the last time trained on.

    Returns
    -------
    InitialSplit
        `train, test = split` gives its two frames, as do `training()` and `testing()`.

    See Also
    --------
    initial_validation_time_split : A validation set as well.
    rolling_origin : Many such splits, from one origin after another.

    Examples
    --------
    >>> tr.initial_time_split(sales, index="day").assessment_rows
    array([ 9, 10, 11])
    >>> tr.initial_time_split(sales, index="day", cutoff="2024-01-08", gap="2d").assessment_rows
    array([10, 11])
    """
    share = checks.proportion("prop", 0.75 if prop is None else prop)
    between = _read_gap(gap)
    if cutoff is None:
        planner = partial(_plan_initial, [share], between)
    elif prop is None:
        planner = partial(_plan_cutoff, cutoff, between)
    else:
        raise ValueError("`prop` and `cutoff` both say where to cut. Give only one.")
    return first_split(build(data, time_scheme("Time split", planner, between), index=index))


@explains_keywords
def initial_validation_time_split(
    data: FrameT, prop: Sequence[float] = (0.6, 0.2), *, index: Names = None, gap: Gap = 0
) -> ThreeWaySplit[FrameT]:
    """Training, validation and testing rows, in that order in time.

    Parameters
    ----------
    prop : two floats
        The shares of training and of validation rows. The rest are for testing. With an index, each
        cut moves to the nearest change of time.
    index : name or False, optional
        The column that orders rows in time. Rows need not be sorted, and those that share a time
        stay together. By default a pandas index of times, or else row order, as with False.
    gap : int or duration
        Rows, distinct times or a duration such as "7d", left out at the start of both later parts.

    Returns
    -------
    ThreeWaySplit
        `train, val, test = split` gives its three frames.

    See Also
    --------
    validation_set : A table to tune on, without the testing rows.
    initial_time_split : Training and testing rows only.

    Examples
    --------
    >>> tr.initial_validation_time_split(sales, prop=(0.5, 0.25), index="day")
    <ThreeWaySplit: 6 training, 3 validation, 3 testing>
    # ordered by: day
    """
    between = _read_gap(gap)
    planner = partial(_plan_initial, checks.two_proportions("prop", prop), between)
    scheme = time_scheme("Three-way time split", planner, between)
    return ThreeWaySplit(splits_of(build(data, scheme, index=index)))


@explains_keywords
def rolling_origin(
    data: FrameT,
    initial: int = 5,
    assess: int = 1,
    cumulative: bool = True,
    skip: int = 0,
    *,
    gap: Gap = 0,
    anchor: Anchor = "start",
    last: int | None = None,
    index: Names = None,
    by: Names = None,
    skip_small: bool = False,
) -> Resamples[FrameT]:
    """Forecast from one origin after another.

    ::

        AAAAATT.....      initial=5, assess=2, skip=1
        AAAAAAATT...
        AAAAAAAAATT.

    Parameters
    ----------
    initial, assess : int
        How many rows, or distinct times, the first analysis set and each assessment set hold.
    cumulative : bool
        Whether the analysis set grows. Otherwise it keeps its length and slides.
    skip : int
        Origins to pass over between splits.
    gap : int or duration
        Rows, or distinct times, left out after the analysis set. A duration, such as "7d", leaves
        out the times up to that long after the last one analysed. See `sliding_index` for units.
    anchor : {"start", "end"}
        With "end", origins are counted back from the newest data, so that it is assessed.
    last : int, optional
        Keep only each series' newest splits, so many at most. It usually goes with `anchor="end"`.
    index : name or False, optional
        The column that orders rows in time. Rows need not be sorted, and those that share a time
        stay together. By default a pandas index, or index level, of times; or else row order,
        which is refused if the frame has columns of dates and none ascends (within each series
        of `by`). False says that row order is meant.
    by : name or list of names, optional
        Split each series separately.
    skip_small : bool
        Leave out the series that are too short for one split, instead of raising an error.

    Returns
    -------
    Resamples
        A split for each origin, earliest first.

    See Also
    --------
    sliding_index : Windows that are measured in time, and not in rows.
    sliding_period : Windows of calendar periods.
    plot_splits : A picture of the windows.

    Examples
    --------
    >>> tr.rolling_origin(sales, initial=5, assess=2, skip=1, index="day").map(
    ...     lambda split: split.assessment_rows.tolist()
    ... )
    [[5, 6], [7, 8], [9, 10]]
    """
    between = _read_gap(gap)
    planner = partial(
        _plan_rolling,
        initial=checks.integer("initial", initial),
        assess=checks.integer("assess", assess),
        cumulative=checks.flag("cumulative", cumulative),
        step=checks.integer("skip", skip, least=0) + 1,
        gap=between,
        from_end=counts_from_end(anchor),
    )
    scheme = time_scheme("Rolling origin", planner, between, last)
    return build(data, scheme, index=index, by=by, skip_small=skip_small)


def time_scheme(
    title: str, planner: Planner, gap: int | Duration = 0, last: int | None = None, **serial: Any
) -> Scheme:
    """A scheme of forecasts, which keeps the `last` splits. `serial` holds fields of `Serial`."""
    if last is not None:
        planner = partial(_plan_newest, planner, checks.integer("last", last))
    dependence = Serial(gap if isinstance(gap, Duration) else None, **serial)
    return Scheme(title, FORECASTS, planner, "Slice", random=False, dependence=dependence)


def _plan_newest(planner: Planner, last: int, data: SegmentData) -> Plan:
    """The planner's windows, cut to the `last` of each segment."""
    plan = cast(Windows, planner(data))
    counts = np.minimum(lengths_of(plan.starts), min(last, plan.count))
    kept = ranges(plan.starts[1:] - counts, counts)
    numbering = None if plan.numbering is None else plan.numbering[kept]
    newest = Windows(plan.edges[:, kept], data.offsets, numbering)
    newest.delays = None if plan.delays is None else plan.delays[kept]
    return newest


def counts_from_end(anchor: Anchor) -> bool:
    checks.one_of("anchor", anchor, get_args(Anchor))
    return anchor == "end"


def _read_gap(gap: Gap) -> int | Duration:
    if checks.is_number(gap):
        return checks.integer("gap", gap, least=0)
    return read_duration("gap", gap, zero=True)


def _after_gap(data: SegmentData, gap: int | Duration, stops: Positions) -> Positions:
    """Where assessment may start, after analysis sets that stop at these places in the times."""
    if not isinstance(gap, Duration):
        return stops + data.capped(gap)
    require_unit("gap", gap, data)
    line = timeline(data)
    last_analysed = stops - 1
    segments = segment_at(data.first_times, last_analysed)
    return line.place(segments, line.keys[last_analysed], gap, 1, "right")


def _plan_cutoff(cutoff: Time, gap: int | Duration, data: SegmentData) -> Plan:
    """One split, which analyses the times up to `cutoff` and assesses those after the gap."""
    line = timeline(data, named=read_times("cutoff", [cutoff], data))
    segment = np.zeros(1, np.intp)  # the only one
    (stop,) = line.after(segment, line.named)
    if isinstance(gap, Duration):
        require_unit("gap", gap, data)
        (start,) = line.place(segment, line.named, gap, 1, "right")
    else:
        start = int(stop) + gap
    if start >= len(line.keys):
        raise ValueError(
            f"A `gap` of {gap} after the `cutoff` {quoted(cutoff)} leaves nothing to test on. "
            "Shorten the gap, or move the cutoff back."
        )
    return one_window(data, stop, start)


def _plan_initial(shares: Sequence[Fraction], gap: int | Duration, data: SegmentData) -> Plan:
    """A split for each part after the first, all of which analyse the first part."""
    checked_sizes(shares, data)  # refuses shares that leave a part with no row
    n_times = len(data.time_bounds) - 1
    if n_times <= len(shares):
        raise ValueError(
            f"A split into {len(shares) + 1} parts needs as many times, but `index` has "
            f"{data.count_times(0)}. Check the index column."
        )
    cuts = np.array(cut_between_times(data.time_bounds, shares))
    starts = _after_gap(data, gap, cuts)
    stops = np.append(cuts[1:], n_times)
    if (starts >= stops).any():
        least = "" if isinstance(gap, Duration) else f"{(stops - cuts).min():,}, "
        raise ValueError(
            f"`gap` must be below {least}the length of the part that it comes out of, not {gap}. "
            "Lower `gap` or `prop`."
        )
    edges = np.array([np.zeros_like(cuts), np.full_like(cuts, cuts[0]), starts, stops])
    return Windows(data.time_bounds[edges])


def _plan_rolling(
    data: SegmentData,
    *,
    initial: int,
    assess: int,
    cumulative: bool,
    step: int,
    gap: int | Duration,
    from_end: bool,
) -> Plan:
    """The windows of `rolling_origin`, worked out as places among the distinct times."""
    firsts = data.first_times[:-1]
    first_stops = firsts + data.capped(initial)
    # In each segment, so many places leave room to analyse before them and to assess after them.
    n_stops = (lengths_of(data.first_times) - data.capped(initial + assess) + 1).clip(0)
    if isinstance(gap, Duration):
        # A duration spans more times in some places than in others, so each stop is tried.
        candidates = ranges(first_stops, n_stops)
        assessment_stops = _after_gap(data, gap, candidates) + data.capped(assess)
        fits = assessment_stops <= data.first_times[1:].repeat(n_stops)
        n_stops = count_within(fits, offsets_of(n_stops))
        _require_a_window(data, n_stops, f"{initial + assess:,} and {gap}")
        segments, places = every(step, offsets_of(n_stops)[:-1], n_stops, from_end)
        stops = candidates[fits][places]
    else:
        n_stops -= data.capped(gap)
        _require_a_window(data, n_stops, f"{initial + gap + assess:,}")
        segments, stops = every(step, first_stops, n_stops, from_end)
    starts = firsts[segments] if cumulative else stops - initial
    assessment_starts = _after_gap(data, gap, stops)
    edges = np.array([starts, stops, assessment_starts, assessment_starts + assess])
    return Windows(data.time_bounds[edges], data.offsets)


def _require_a_window(data: SegmentData, n_windows: Positions, span: str) -> None:
    """Refuse each segment in which no window fits. `span` words the length that one needs."""
    data.refuse_small(
        n_windows < 1,
        lambda i: (
            f"`initial` + `gap` + `assess` is {span}, which is longer than the data's "
            f"{data.count_times(i)}. Shorten the windows."
        ),
    )


@explains_keywords
def purged_cv(
    data: FrameT,
    index: Names = None,
    v: int = 5,
    label_end: Names = None,
    embargo: Length = 0,
    *,
    by: Names = None,
    skip_small: bool = False,
) -> Resamples[FrameT]:
    """Folds that are stretches of time, less the rows whose labels overlap the assessed ones.

    ::

        TTTTppeAAAAA      p is purged, and e is embargoed
        AAppTTTTppeA
        AAAAAAppTTTT

    A row spans the time from its `index` to its `label_end`, both included. It is left out of an
    analysis set if its span overlaps an assessed row's (López de Prado, 2018).

    This is the one time splitter that trains on later rows. It assesses every row once, so it
    suits comparing models on a short history.

    Parameters
    ----------
    index : name or False, optional
        The column that orders rows in time. Rows need not be sorted, and those that share a time
        stay together. By default a pandas index of times, or else row order, as with False.
    v : int
        The number of stretches. Their numbers of distinct times differ by one at most.
    label_end : name, optional
        The column that says when each row's label is known, such as the day on which a 30-day
        return ends. By default a label is known at its `index`.
    embargo : number or duration
        Also leave out the rows that start within this long after the last assessed label ends, as
        their features may look back at it. It is a duration such as "5d" on an index of dates, a
        number on an index of numbers, and a count of rows if there is no index.
    by, skip_small
        As in `rolling_origin`.

    Returns
    -------
    Resamples
        `v` splits, earliest stretch first.

    See Also
    --------
    sliding_index : A backtest, to learn how a forecast would have done.

    Examples
    --------
    >>> known = sales.assign(known=sales["day"].shift(-2).ffill())
    >>> split = tr.purged_cv(known, "day", v=3, label_end="known", embargo="1d")[1]
    >>> split.analysis_rows, split.assessment_rows
    (array([ 0,  1, 11]), array([4, 5, 6, 7]))
    """
    v = checks.integer("v", v, least=2)
    purging = Purging(read_length("embargo", embargo, zero=True))
    scheme = Scheme(
        f"Purged {v}-fold cross-validation",
        PURGED,
        partial(purging.plan, v),
        "Fold",
        random=False,
        has_folds=True,
        dependence=purging,
    )
    return build(data, scheme, index=index, label_end=label_end, by=by, skip_small=skip_small)
