"""Estimates and their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tidyresample.frames import open_frame
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.plots.canvas import (
    MOST_LINES,
    PALETTE,
    axes_for,
    finish,
    label_lines,
    plain,
)
from tidyresample.reports.output import stem
from tidyresample.running.records import as_lists

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_intervals(table: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Estimates and their intervals, from the frame that an interval function returned.

    Each segment and term gets a line, and each method and `alpha` a colour, so the stacked
    results of several calls can be compared. At most 60 lines are drawn. An infinite limit is an
    arrow at the edge.

    Examples
    --------
    >>> table = tr.int_pctl(tr.bootstraps(cars, 1000, seed=1), tr.stats.mean("mpg"))
    >>> tr.plot_intervals(table).get_yticklabels()[0].get_text()
    'mean(mpg)'
    """
    source = open_frame(table, "table")
    ours = {
        name: _our_column(source, name)
        for name in ("term", "estimate", "lower", "upper", "alpha", "method")
    }
    columns = as_lists(source)
    naming = [columns[name] for name in source.columns[: source.columns.index(ours["term"]) + 1]]
    names = [" / ".join(map(key_text, key)) for key in zip(*naming, strict=True)]
    kinds = [
        f"{100 * (1 - a):g}% {m}"
        for a, m in zip(columns[ours["alpha"]], columns[ours["method"]], strict=True)
    ]
    all_lines, styles = list(dict.fromkeys(names)), list(dict.fromkeys(kinds))
    lines = {name: line for line, name in enumerate(all_lines[:MOST_LINES])}
    ax, handles = axes_for(ax, len(lines), 0.25 + 0.12 * len(styles)), []
    estimate, lower, upper = (source.floats(ours[name]) for name in ("estimate", "lower", "upper"))
    finite = np.concatenate([estimate, lower, upper])
    finite = finite[np.isfinite(finite)] if np.isfinite(finite).any() else np.zeros(1)
    margin = 0.1 * np.ptp(finite) or 1
    ends = np.clip([lower, upper], finite.min() - margin, finite.max() + margin)
    for place, style in enumerate(styles):
        own = [
            row
            for row, (name, kind) in enumerate(zip(names, kinds, strict=True))
            if kind == style and name in lines
        ]
        y = np.array([lines[names[row]] for row in own]) + 0.8 * (
            (place + 1) / (len(styles) + 1) - 0.5
        )
        colour = PALETTE[place % len(PALETTE)]
        handles.append(ax.hlines(y, *ends[:, own], color=colour, lw=2, label=plain(style)))
        for limit, end, arrow in zip((lower[own], upper[own]), ends[:, own], "<>", strict=True):
            if (endless := np.isinf(limit)).any():
                ax.plot(end[endless], y[endless], arrow, color=colour, markersize=7)
        ax.plot(estimate[own], y, "os^DvPX"[place % 7], color=colour, markersize=5)
    ax.set_ylim(len(lines) - 0.5, -0.5)
    label_lines(ax, list(lines), most=MOST_LINES)
    cut = f", first {len(lines)} of {len(all_lines):,}" if len(lines) < len(all_lines) else ""
    finish(ax, f"Bootstrap intervals{cut}", "estimate", handles)
    return ax


def _our_column(source: FrameAdapter, name: str) -> Any:
    found = [column for column in source.columns if stem(column) == name]
    if not found:
        raise ValueError(
            f"`table` has no column {name!r}. Pass the frame from `int_pctl` or its kin."
        )
    return found[-1]
