"""Cross-validation in time, for labels that take time to become known."""

from functools import partial

import numpy as np

from tidyresample import checks
from tidyresample.frames.adapter import Names
from tidyresample.interface.resamples import Resamples
from tidyresample.plans.arrays import Array, Positions, Rows, positions, within
from tidyresample.plans.base import Plan
from tidyresample.plans.offsets import count_within, lengths_of, offsets_of, segment_at
from tidyresample.plans.partitions import fold_sizes
from tidyresample.plans.purging import Purged
from tidyresample.plans.strata import inverse
from tidyresample.plans.timeline import Offset, Timeline
from tidyresample.splitters.build import build
from tidyresample.splitters.segment_data import SegmentData
from tidyresample.splitters.times import (
    Length,
    kind_of,
    read_length,
    require_floats,
    require_unit,
    text_at,
    timeline,
    times_of,
)
from tidyresample.table.design import PURGED
from tidyresample.table.scheme import Scheme
from tidyresample.table.split import FrameT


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
    suits comparing models on a short history. To learn how a forecast would have done, use
    `sliding_index`.

    Parameters
    ----------
    v : int
        The number of stretches. Their numbers of distinct times differ by one at most.
    label_end : name, optional
        The column that says when each row's label is known, such as the day on which a 30-day
        return ends. By default a label is known at its `index`.
    embargo : number or duration
        Also leave out the rows that start within this long after the last assessed label ends, as
        their features may look back at it. It is in the index's units, like the lengths of
        `sliding_index`, or in rows if there is no index.
    index, by, skip_small
        As in `rolling_origin`.

    Examples
    --------
    >>> known = sales.assign(known=sales["day"].shift(-2).ffill())
    >>> split = tr.purged_cv(known, "day", v=3, label_end="known", embargo="1d")[1]
    >>> split.analysis_rows, split.assessment_rows
    (array([ 0,  1, 11]), array([4, 5, 6, 7]))
    """
    v, length = checks.integer("v", v, least=2), read_length("embargo", embargo, zero=True)
    scheme = Scheme(
        f"Purged {v}-fold cross-validation",
        PURGED,
        partial(plan_purged, v, length),
        "Fold",
        random=False,
        has_folds=True,
        embargo=length,
    )
    return build(data, scheme, index=index, label_end=label_end, by=by, skip_small=skip_small)


def plan_purged(v: int, embargo: Offset, data: SegmentData) -> Plan:
    counts = lengths_of(data.first_times)
    data.refuse_small(
        counts < min(v, data.source.n + 1),
        lambda i: f"`v` can be at most the data's {data.count_times(i)}, not {v}. Use fewer folds.",
    )
    checks.split_count(v * len(counts))
    cuts = offsets_of(fold_sizes(counts, v).ravel())
    return purge(data, embargo, cuts[:-1], cuts[1:])


def purge(data: SegmentData, embargo: Offset, firsts: Positions, stops: Positions) -> Plan:
    """Assess these stretches, which are places in `data.time_bounds`."""
    plan = Purged(_spans(data, embargo), data.time_bounds, firsts, stops, embargo)
    empty = plan.sizes(np.arange(plan.count), "analysis") == 0
    data.refuse_small(
        count_within(empty, plan.starts) > 0,
        lambda i: (
            f"Purging leaves a fold of the data's {data.count_times(i)} with nothing to analyse. "
            "Use more folds or a shorter `embargo`, and check `label_end`."
        ),
    )
    return plan


def is_purged(data: SegmentData, embargo: Offset, fitted: Rows, held: Rows) -> bool:
    """Whether a split of one segment keeps clear of the stretch of time that it assesses."""
    place = inverse(positions(data.segments.order))
    if not len(rows := place[held]):
        return True
    plan = _around(data, embargo, rows.min(keepdims=True), rows.max(keepdims=True))
    return bool(np.isin(place[fitted], positions(plan.rows(0, "analysis"))).all())


def embargo_starts(data: SegmentData, firsts: Positions, lasts: Positions) -> Positions:
    """For the stretches between these rows, the first row that starts after their labels end."""
    starts: Positions = _around(data, 0, firsts, lasts).edges[3]
    return starts


def _around(data: SegmentData, embargo: Offset, firsts: Positions, lasts: Positions) -> Purged:
    bounds = data.time_bounds
    stretches = segment_at(bounds, firsts), segment_at(bounds, lasts) + 1
    return Purged(_spans(data, embargo), bounds, *stretches, embargo)


def _spans(data: SegmentData, embargo: Offset) -> Timeline:
    """The timeline, with the end of each row's label."""
    require_unit("embargo", embargo, data)
    if data.keys.label_end:
        line = timeline(data, _label_ends(data))
    else:
        line = timeline(
            data, np.arange(data.offsets[-1]) if data.times is None else data.times.keys
        )
    if line.keys.dtype.kind != "f" and isinstance(embargo, float) and 0 < embargo < 1:
        raise ValueError(
            f"`embargo` is a length in the index's units, not a share of the data, so {embargo} "
            "would leave nothing out. Give the length."
        )
    return line


def _label_ends(data: SegmentData) -> Array:
    """In the ticks of the index, and in the order of the segments."""
    source, times = data.source, times_of(data)
    name = source.name("label_end", data.keys.label_end)
    ends = source.times(name, "label_end")
    if kind_of(ends) != kind_of(times):
        raise ValueError(
            f"`label_end` column {name!r} holds {kind_of(ends)}, but the index holds "
            f"{kind_of(times)}. Give the time at which each label is known, in the index's type."
        )
    require_floats(data, name, *data.keys.index)
    ticks = ends.keys[data.segments.order]
    finer, coarser = ends.per_second or 1, times.per_second or 1
    if finer > coarser:
        ticks = ticks // (finer // coarser)
    elif finer < coarser:  # nanoseconds hold only some centuries
        limit = np.iinfo(np.int64).max // (coarser // finer)
        ticks = ticks.clip(-limit, limit) * (coarser // finer)
    if len(early := np.flatnonzero(ticks < times.keys)):
        row = int(positions(within(data.segments.order, early)).min())
        raise ValueError(
            f"`label_end` is before `index` in {checks.counted(len(early), 'row')}: row {row} "
            f"starts at {text_at(data, row)} and ends at {text_at(data, row, name)}. Correct "
            f"{name!r}, or drop those rows."
        )
    return ticks
