"""How far ahead of its split's origin each assessed row lies."""

from functools import partial

import numpy as np

from tidyresample.arrays.rows import (
    Array,
    Positions,
    lengths_of,
    positions,
    runs_within,
    segment_of,
)
from tidyresample.core.dependence import Serial
from tidyresample.core.layout import Layout
from tidyresample.core.selection import Selection
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.calendar import Clock
from tidyresample.plans.timeline import Timeline
from tidyresample.reports.output import Ours, repeated


def horizon_columns(splits: Selection, places: Positions, rows: Positions) -> Ours:
    """`origin` and `horizon` for these rows of the data, or no columns if nothing is forecast.

    Each row is assessed by the split at its place in `splits`. Without an index, the origin is the
    position of the last row analysed.
    """
    source = splits.source
    layout = splits.layout
    serial = layout.scheme.dependence
    if not (layout.design.forecasts and isinstance(serial, Serial)):
        return Ours()
    last_analysed = splits.ends()[1]  # a row of the data for each split
    timeline, time_of_row = _timeline(source, layout)
    origin_times = time_of_row[last_analysed][places]
    assessed_times = time_of_row[rows]
    # A horizon counts distinct times, with any (`absent_times`) whose rows left the data.
    horizons = assessed_times - origin_times + serial.absent_times
    if not layout.keys.index:
        return Ours(origin=last_analysed[places].astype(np.int64), horizon=horizons)

    # A split's origin may fall between rows, so many ticks after the last one analysed.
    delays = layout.plan.delays
    if delays is not None:
        delays = delays[positions(splits.numbers)]
    step = timeline.step() if serial.counts_holes else None
    if step is not None:  # times with no row count too
        origin_ticks = timeline.keys[origin_times]
        segments = splits.segment_places()[places]
        steps_until = partial(timeline.count_steps, segments, origin_ticks, step)
        horizons = steps_until(timeline.keys[assessed_times])
        if delays is not None:
            horizons -= steps_until(origin_ticks + delays[places])
    origins = source.series(layout.keys.index[0], last_analysed)
    if delays is not None:
        origins = source.later(origins, _as_offsets(delays, timeline.clock))
    return Ours(origin=repeated(source, origins, places), horizon=horizons)


def _as_offsets(ticks: Array, clock: Clock | None) -> Array:
    """Ticks in a form that can be added to the index: durations, or numbers if it has no clock."""
    if clock is None:
        return ticks
    return ticks.astype("m8[us]" if clock.per_second == 10**6 else "m8[ns]")


def _timeline(source: FrameAdapter, layout: Layout) -> tuple[Timeline, Positions]:
    """Each segment's distinct times, and the place among them of each row of the data."""
    segments = layout.segments
    clock = None
    if layout.keys.index:
        times = source.times(layout.keys.index[0])
        ticks = times.keys[segments.order]
        if times.per_second:
            clock = Clock(times.per_second, times.to_wall)
    else:
        ticks = np.arange(segments.offsets[-1])
    bounds = runs_within(ticks, segments.offsets)  # where each distinct time's rows start
    time_of_row = np.zeros(source.n, dtype=np.int64)
    time_of_row[segments.order] = segment_of(lengths_of(bounds))
    return Timeline(ticks[bounds[:-1]], bounds.searchsorted(segments.offsets), clock), time_of_row
