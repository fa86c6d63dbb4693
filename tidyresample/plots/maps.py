"""Spatial folds, as a small map for each split."""

from typing import TYPE_CHECKING

import numpy as np

from tidyresample.arrays.rows import Array, ceil_div
from tidyresample.core.selection import Selection
from tidyresample.core.spatial import Spatial
from tidyresample.plans.base import PARTS
from tidyresample.plots.canvas import STATES, axes_for, finish, plain, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MAPS = 12
_MOST_COLUMNS = 3
_MOST_POINTS = 20_000
_COLOURS = {"analysis": STATES["analysis"], "buffer": "#444444", "assessment": STATES["assessment"]}


def plot_maps(splits: Selection, spatial: Spatial, ax: "Axes | None") -> "Axes":
    """Draw a grid of maps inside `ax`, one for each of the first splits."""
    layout = splits.layout
    shown = splits[:_MOST_MAPS]
    n_columns = 2 if len(shown) == 4 else min(len(shown), _MOST_COLUMNS)
    n_rows = ceil_div(len(shown), n_columns)
    ax = axes_for(ax, 10 * n_rows, 0.22)
    from matplotlib.patches import Patch

    states_drawn: set[str] = set()
    for place, split in enumerate(shown):
        rows = layout.segments.rows(split.segment)
        x, y = (splits.source.floats(name)[rows] for name in layout.keys.clusters)
        states = np.full(len(x), "buffer", dtype=object)  # for the rows that are in neither part
        for part in PARTS:
            states[split.own_rows(part)] = part
        states_drawn.update(states)

        row, column = divmod(place, n_columns)
        left = column / n_columns
        bottom = 1 - (row + 1) / n_rows
        panel = ax.inset_axes((left, bottom, 0.96 / n_columns, 0.88 / n_rows))
        _draw_map(panel, x, y, states, spatial.lonlat)
        panel.set_title(plain(shortened(split.id, 32)), size="small", pad=2)

    title = layout.scheme.title
    if len(shown) < len(splits):
        title += f", first {len(shown)} of {len(splits):,} splits"
    handles = [
        Patch(color=_COLOURS[state], label=state) for state in _COLOURS if state in states_drawn
    ]
    finish(ax, title, spatial.describe(layout.keys)[0], handles)
    ax.set(xticks=[], yticks=[], frame_on=False)
    return ax


def _draw_map(panel: "Axes", x: Array, y: Array, states: Array, lonlat: bool) -> None:
    """Draw the points, or an even sample of very many, in the colours of their states."""
    aspect = 1.0
    if lonlat:
        straddles_date_line = np.ptp(x % 360) < np.ptp(x) - 1
        if straddles_date_line:
            x = x % 360
        # A degree of longitude gets shorter towards the poles.
        aspect = 1 / max(np.cos(np.radians(y.mean())), 0.1)
    stride = len(x) // _MOST_POINTS + 1
    dot_size = np.clip(4000 / len(x), 1, 20)
    for state, colour in _COLOURS.items():
        points = np.flatnonzero(states == state)[::stride]
        panel.scatter(x[points], y[points], dot_size, colour, linewidths=0)
    panel.set(xticks=[], yticks=[], aspect=aspect, adjustable="datalim")
