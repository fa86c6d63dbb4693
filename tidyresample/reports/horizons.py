"""How far ahead of its split's analysis set each assessed row lies."""

import numpy as np

from tidyresample.plans.arrays import Positions, positions, within
from tidyresample.plans.offsets import lengths_of, runs_within, segment_of
from tidyresample.reports.output import Ours
from tidyresample.table.selection import Selection


def horizon_columns(splits: Selection, places: Positions, rows: Positions) -> Ours:
    """`origin` and `horizon` for these rows of the data, or no columns if nothing is forecast.

    Each row is assessed by the split at its place in `splits`. Without an index, the origin is the
    position of the last row analysed.
    """
    source, layout = splits.source, splits.layout
    if not layout.design.forecasts:
        return Ours()
    last = layout.plan.ends(positions(splits.numbers))[1]
    origins, steps = positions(within(layout.segments.order, last))[places], _time_steps(splits)
    index = layout.keys.index
    return Ours(
        origin=source.series(index[0], origins) if index else origins.astype(np.int64),
        horizon=steps[rows] - steps[origins] + layout.scheme.absent_times,
    )


def _time_steps(splits: Selection) -> Positions:
    """A number for each row of the data, which rises by one from time to time in its segment."""
    source, segments, index = splits.source, splits.layout.segments, splits.layout.keys.index
    steps = np.zeros(source.n, dtype=np.int64)
    if index:
        bounds = runs_within(source.times(index[0]).keys[segments.order], segments.offsets)
        steps[segments.order] = segment_of(lengths_of(bounds))
    else:
        steps[segments.order] = np.arange(segments.offsets[-1])
    return steps
