"""Which rows go where."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tidyresample.interface.resamples import Resamples, splits_of
from tidyresample.plans.arrays import Array
from tidyresample.plans.base import PARTS
from tidyresample.plans.calendar import Clock
from tidyresample.plots.canvas import (
    STATES,
    axes_for,
    finish,
    label_lines,
    sample,
)
from tidyresample.table.layout import Segment
from tidyresample.table.selection import Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STRIPES = 400


def plot_splits(rs: Resamples[Any], *, ax: "Axes | None" = None) -> "Axes":
    """Which rows go where, with a band for each split. Time splits get a time axis.

    Of more than 40 splits, 40 evenly spaced ones are drawn. Of more than 400 rows or times,
    neighbours share a stripe, which is divided among the parts in proportion.

    Examples
    --------
    >>> tr.plot_splits(tr.vfold_cv(cars, v=4, seed=1)).get_xlabel()
    'row'
    """
    everything = splits_of(rs)
    splits, title = sample(everything)
    ax = axes_for(ax, len(splits), 0.28)
    from matplotlib.colors import to_rgb
    from matplotlib.patches import Patch

    stripe, extent, label = _stripes(splits)
    shares = np.array([_shares(stripe, *splits.layout.locate(int(k))) for k in splits.numbers])
    heights = (np.arange(24) + 0.5) / 20  # the last sixth of a band is a gap
    state = (shares.cumsum(axis=2)[:, None] <= heights[:, None, None]).sum(axis=3)
    colours = np.array([*((*to_rgb(colour), 1) for colour in STATES.values()), (1, 1, 1, 0)])
    box = (*extent, len(splits) - 0.42, -0.42)
    ax.imshow(
        colours[state.reshape(-1, shares.shape[1])],
        aspect="auto",
        interpolation="nearest",
        extent=box,
    )
    if isinstance(extent[0], np.datetime64):
        _date_axis(ax)
    else:
        ax.xaxis.get_major_locator().set_params(integer=not splits.layout.keys.index)  # type: ignore[call-arg]
    label_lines(ax, splits.ids())
    seen = [name for name, share in zip(STATES, shares.sum(axis=(0, 1)), strict=True) if share]
    finish(ax, title, label, [Patch(color=STATES[name], label=name) for name in seen])
    return ax


def _stripes(splits: Selection) -> tuple[Array, tuple[Any, Any], str]:
    """Each row's stripe, the ends of the axis, and its label."""
    source, index = splits.source, splits.layout.keys.index
    times = source.times(index[0]) if index else None
    keys = np.arange(source.n) if times is None else Clock(1, times.to_wall).wall(times.keys)
    distinct = keys if times is None else np.unique(keys)
    step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 1.0
    low, high = distinct[0] - step / 2, distinct[-1] + step / 2
    count = min(max(round((high - low) / step), 1), _MOST_STRIPES)
    stripe = ((keys - low) / (high - low) * count).astype(np.intp).clip(0, count - 1)
    if times is None:
        shared = f" (a stripe shows the mix of about {source.n / count:,.0f})"
        return stripe, (low, high), "row" + shared * (source.n >= 2 * count)
    label, scale = str(index[0]), times.per_second or 1
    if times.dated:
        first, last = (np.datetime64(int(end / scale * 10**6), "us") for end in (low, high))
        return stripe, (first, last), label
    return stripe, (low / scale, high / scale), label + " (seconds)" * bool(times.per_second)


def _shares(stripe: Array, segment: Segment, k: int) -> Array:
    """For each stripe, the share of the segment's rows there that are in each of `STATES`."""
    analysis, assessment = (segment.own_rows(k, part) for part in PARTS)
    state = np.array([3, 0, 1])[np.bincount(analysis, minlength=segment.n).clip(0, 2)]
    state[assessment] = 2
    counts = np.bincount(stripe[segment.rows] * 4 + state, None, 4 * (stripe.max() + 1)).reshape(
        -1, 4
    )
    for part in (0, 2):  # a part of a few rows among very many must still show
        if np.count_nonzero(counts[:, part]) <= 2:
            counts[:, part] = (counts[:, part] > 0) * counts.sum(axis=1)
    shares: Array = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return shares


def _date_axis(ax: "Axes") -> None:
    from matplotlib import dates

    locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
