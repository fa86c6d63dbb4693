"""Labels that span time: rows whose labels overlap the assessed ones are in neither part.

Here a label is a row's outcome, such as a return over the next week. A stretch is a run of
consecutive times that one split assesses, and the embargo is a further wait after its labels.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import (
    Array,
    Positions,
    Rows,
    count_within,
    inverse,
    lengths_of,
    offsets_of,
    positions,
    segment_at,
    take_rows,
)
from tidyresample.core.dependence import Dependence, require_times
from tidyresample.core.design import PURGED, Design
from tidyresample.core.segment_data import KeyColumns, SegmentData
from tidyresample.core.times import (
    kind_of,
    require_floats,
    require_unit,
    text_at,
    timeline,
    times_of,
)
from tidyresample.plans.base import Plan
from tidyresample.plans.partitions import fold_sizes
from tidyresample.plans.timeline import Offset, Timeline
from tidyresample.plans.windows import Purged, cut_between_times


@dataclass(frozen=True)
class Purging(Dependence):
    """Each row's label spans the time from its `index` to its `label_end`."""

    embargo: Offset = 0  # after the labels that a split assesses

    kind = "purging"
    strictness = 3

    def plan(self, v: int, data: SegmentData) -> Plan:
        """Cut each segment's times into `v` stretches, and assess each in turn."""
        counts = lengths_of(data.first_times)
        data.refuse_small(
            counts < data.capped(v),
            lambda i: (
                f"`v` can be at most the data's {data.count_times(i)}, not {v}. Use fewer folds."
            ),
        )
        checks.split_count(v * len(counts))
        cuts = offsets_of(fold_sizes(counts, v).ravel())
        return self._purged(data, cuts[:-1], cuts[1:])

    def folds(self, data: SegmentData, v: int, partition: bool) -> tuple[Design, Plan]:
        return PURGED, self.plan(min(v, require_times(data, 0)), data)

    def holdout(self, data: SegmentData, share: Fraction) -> tuple[Design, Plan]:
        """One split, which assesses the times after about that share of the rows."""
        n_times = require_times(data, 0)
        (cut,) = cut_between_times(data.time_bounds, [share])
        plan = self._purged(data, np.array([cut]), np.array([n_times]))
        return replace(PURGED, partitions=False), plan

    def leak(self, data: SegmentData, fitted: Rows, held: Rows) -> str:
        """A warning if any fitted row would be purged from a split that assesses the held ones."""
        place_in_time = inverse(positions(data.segments.order))
        assessed = place_in_time[held]
        if not len(assessed):
            return ""
        purged = self.around(data, assessed.min(keepdims=True), assessed.max(keepdims=True))
        may_be_fitted = positions(purged.rows(0, "analysis"))
        if np.isin(place_in_time[fitted], may_be_fitted).all():
            return ""
        return (
            "The inner splits are not purged as the outer splits are, so tuning will leak. Use "
            "`purged_cv` with the same `index`, `label_end` and `embargo` for `inside`, or leave "
            "`cv` at its default."
        )

    def describe(self, keys: KeyColumns) -> list[str]:
        spans = f" of labels that overlap, up to {keys.label_end[0]}" if keys.label_end else ""
        embargo = f", with an embargo of {self.embargo}" if self.embargo else ""
        return [f"purged{spans}{embargo}; trains on later rows too"]

    def around(self, data: SegmentData, firsts: Positions, lasts: Positions) -> Purged:
        """The splits that assess the stretches between these rows."""
        bounds = data.time_bounds
        first_times = segment_at(bounds, firsts)
        stop_times = segment_at(bounds, lasts) + 1
        return Purged(_spans(data, self.embargo), bounds, first_times, stop_times, self.embargo)

    def _purged(self, data: SegmentData, firsts: Positions, stops: Positions) -> Plan:
        """Assess these stretches, which are places in `data.time_bounds`."""
        plan = Purged(_spans(data, self.embargo), data.time_bounds, firsts, stops, self.embargo)
        empty = plan.sizes(np.arange(plan.count), "analysis") == 0
        data.refuse_small(
            count_within(empty, plan.starts) > 0,
            lambda i: (
                f"Purging leaves a fold of the data's {data.count_times(i)} with nothing to "
                "analyse. Use more folds or a shorter `embargo`, and check `label_end`."
            ),
        )
        return plan


def _spans(data: SegmentData, embargo: Offset) -> Timeline:
    """The distinct times, with the end of each row's label as the timeline's `named` times."""
    require_unit("embargo", embargo, data)
    if data.keys.label_end:
        line = timeline(data, _label_ends(data))
    elif data.times is not None:  # each label is known at once
        line = timeline(data, data.times.keys)
    else:
        line = timeline(data, np.arange(data.offsets[-1]))
    if line.keys.dtype.kind != "f" and isinstance(embargo, float) and 0 < embargo < 1:
        raise ValueError(
            f"`embargo` is a length in the index's units, not a share of the data, so {embargo} "
            "would leave nothing out. Give the length."
        )
    return line


def _label_ends(data: SegmentData) -> Array:
    """When each row's label ends, in the ticks of the index and the order of the segments."""
    source = data.source
    times = times_of(data)
    name = source.name("label_end", data.keys.label_end)
    ends = source.times(name, "label_end")
    if kind_of(ends) != kind_of(times):
        raise ValueError(
            f"`label_end` column {name!r} holds {kind_of(ends)}, but the index holds "
            f"{kind_of(times)}. Give the time at which each label is known, in the index's type."
        )
    require_floats(data, name, *data.keys.index)
    ticks = _rescaled(ends.keys[data.segments.order], ends.per_second or 1, times.per_second or 1)
    early = np.flatnonzero(ticks < times.keys)
    if len(early):
        row = int(positions(take_rows(data.segments.order, early)).min())
        raise ValueError(
            f"`label_end` is before `index` in {checks.counted(len(early), 'row')}: row {row} "
            f"starts at {text_at(data, row)} and ends at {text_at(data, row, name)}. Correct "
            f"{name!r}, or drop those rows."
        )
    return ticks


def _rescaled(ticks: Array, old_per_second: int, new_per_second: int) -> Array:
    """Convert times to ticks of another length, rounded down."""
    if old_per_second == new_per_second:
        return ticks
    if old_per_second > new_per_second:
        return ticks // (old_per_second // new_per_second)
    factor = new_per_second // old_per_second
    limit = np.iinfo(np.int64).max // factor  # nanoseconds hold only some centuries
    return np.asarray(ticks.clip(-limit, limit) * factor)
