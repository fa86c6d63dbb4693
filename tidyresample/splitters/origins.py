"""Time splits that count rows or distinct times from the start: initial and rolling."""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np

from tidyresample import checks
from tidyresample.frames.adapter import Names
from tidyresample.interface.initial import InitialSplit, ThreeWaySplit
from tidyresample.interface.resamples import Resamples
from tidyresample.plans.base import Plan
from tidyresample.plans.offsets import lengths_of
from tidyresample.plans.slides import every
from tidyresample.plans.windows import Windows, cut_between_times
from tidyresample.splitters.build import build
from tidyresample.splitters.holdouts import checked_sizes
from tidyresample.splitters.segment_data import SegmentData
from tidyresample.table.design import FORECASTS
from tidyresample.table.scheme import Scheme
from tidyresample.table.split import FrameT

Anchor: TypeAlias = Literal["start", "end"]


def initial_time_split(
    data: FrameT, prop: float = 0.75, *, index: Names = None, gap: int = 0
) -> InitialSplit[FrameT]:
    """Train on the earliest rows, and test on the rest.

    ::

        AAAAAAAAA.TT      prop=0.75, gap=1

    Parameters
    ----------
    prop : float
        The share of rows to train on. With an index, the cut moves to the nearest change of time.
    index, gap
        As in `rolling_origin`. The gap comes out of the testing rows.

    Examples
    --------
    >>> tr.initial_time_split(sales, index="day").assessment_rows
    array([ 9, 10, 11])
    """
    planner = partial(
        _plan_initial, [checks.proportion("prop", prop)], checks.integer("gap", gap, least=0)
    )
    return InitialSplit.of(build(data, time_scheme("Time split", planner), index=index)[0])


def initial_validation_time_split(
    data: FrameT, prop: Sequence[float] = (0.6, 0.2), *, index: Names = None, gap: int = 0
) -> ThreeWaySplit[FrameT]:
    """Training, validation and testing rows, in that order in time.

    `prop` holds the first two shares. A `gap` comes before both later parts, and out of them.
    See `initial_time_split`.

    Examples
    --------
    >>> tr.initial_validation_time_split(sales, prop=(0.5, 0.25), index="day")
    <ThreeWaySplit: 6 training, 3 validation, 3 testing>
    # ordered by: day
    """
    planner = partial(
        _plan_initial, checks.two_proportions("prop", prop), checks.integer("gap", gap, least=0)
    )
    return ThreeWaySplit(*build(data, time_scheme("Three-way time split", planner), index=index))


def rolling_origin(
    data: FrameT,
    initial: int = 5,
    assess: int = 1,
    cumulative: bool = True,
    skip: int = 0,
    *,
    gap: int = 0,
    anchor: Anchor = "start",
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
    gap : int
        Rows, or distinct times, left out after the analysis set.
    anchor : {"start", "end"}
        With "end", origins are counted back from the newest data, so that it is assessed.
    index : name or False, optional
        The column that orders rows in time. Rows need not be sorted, and those that share a time
        stay together. By default a pandas index, or index level, of times; or else row order,
        which is refused if the frame has columns of dates and none ascends (within each series
        of `by`). False says that row order is meant.
    by : name or list of names, optional
        Split each series separately.
    skip_small : bool
        Leave out the series that are too short for one split, instead of raising an error.

    Examples
    --------
    >>> tr.rolling_origin(sales, initial=5, assess=2, skip=1, index="day").map(
    ...     lambda split: split.assessment_rows.tolist()
    ... )
    [[5, 6], [7, 8], [9, 10]]
    """
    planner = partial(
        _plan_rolling,
        initial=checks.integer("initial", initial),
        assess=checks.integer("assess", assess),
        cumulative=checks.flag("cumulative", cumulative),
        step=checks.integer("skip", skip, least=0) + 1,
        gap=checks.integer("gap", gap, least=0),
        from_end=counts_from_end(anchor),
    )
    return build(
        data, time_scheme("Rolling origin", planner), index=index, by=by, skip_small=skip_small
    )


def time_scheme(title: str, planner: "partial[Plan]") -> Scheme:
    return Scheme(title, FORECASTS, planner, "Slice", random=False)


def counts_from_end(anchor: Anchor) -> bool:
    checks.one_of("anchor", anchor, get_args(Anchor))
    return anchor == "end"


def _plan_initial(shares: Sequence[Fraction], gap: int, data: SegmentData) -> Plan:
    checked_sizes(shares, data)
    bounds = data.time_bounds
    if len(bounds) - 1 <= len(shares):
        raise ValueError(
            f"A split into {len(shares) + 1} parts needs as many times, but `index` has "
            f"{data.count_times(0)}. Check the index column."
        )
    cuts = np.array([*cut_between_times(bounds, shares), len(bounds) - 1])
    if gap >= np.diff(cuts).min():
        raise ValueError(
            f"`gap` must be below {np.diff(cuts).min():,}, the length of the part that it comes "
            f"out of, not {gap:,}. Lower `gap` or `prop`."
        )
    return Windows(bounds[np.array(np.broadcast_arrays(0, cuts[0], cuts[:-1] + gap, cuts[1:]))])


def _plan_rolling(
    data: SegmentData,
    *,
    initial: int,
    assess: int,
    cumulative: bool,
    step: int,
    gap: int,
    from_end: bool,
) -> Plan:
    span, firsts = initial + gap + assess, data.first_times
    counts = lengths_of(firsts) - min(span, data.source.n + 1) + 1
    data.refuse_small(
        counts < 1,
        lambda i: (
            f"`initial` + `gap` + `assess` is {span:,}, which is longer than the data's "
            f"{data.count_times(i)}. Shorten the windows."
        ),
    )
    segments, ends = every(step, firsts[:-1] + initial, counts, from_end)
    starts = firsts[segments] if cumulative else ends - initial
    edges = np.array([starts, ends, ends + gap, ends + gap + assess])
    return Windows(data.time_bounds[edges], data.offsets)
