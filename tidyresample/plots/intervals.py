"""Estimates and their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tidyresample.arrays.rows import Array
from tidyresample.frames import open_frame
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.keywords import explains_keywords
from tidyresample.plots.canvas import (
    MOST_LINES,
    PALETTE,
    axes_for,
    finish,
    label_lines,
    plain,
)
from tidyresample.reports.output import stem
from tidyresample.running.results import as_lists

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ON_A_LINE = 4
_MARKERS = "os^DvPX"


@explains_keywords
def plot_intervals(table: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw estimates and their intervals.

    Each term gets a line, and each method and `alpha` a colour, so the stacked results of several
    calls can be compared. With segments, each of those gets a line, and the terms get colours too
    if they are few. At most 60 lines are drawn.

    Parameters
    ----------
    table : pandas or polars DataFrame
        What an interval function returned. It needs the columns `term`, `estimate`, `lower`,
        `upper`, `alpha` and `method`. Any columns before `term` name the segments.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
        A bar for each interval, with a marker at its estimate. An infinite limit is an arrow at
        the edge.

    See Also
    --------
    int_pctl : Percentile intervals, in the frame that this draws.
    plot_distribution : The replicates behind an interval.

    Examples
    --------
    >>> table = tr.int_pctl(tr.bootstraps(cars, 1000, seed=1), tr.stats.mean("mpg"))
    >>> tr.plot_intervals(table).get_yticklabels()[0].get_text()
    'mean(mpg)'
    """
    source = open_frame(table, "table")
    column_of = {
        name: _our_column(source, name)
        for name in ("term", "estimate", "lower", "upper", "alpha", "method")
    }
    by = source.columns[: source.columns.index(column_of["term"])]
    values = as_lists(source)
    segments = [" / ".join(key_text(values[name][row]) for name in by) for row in range(source.n)]
    terms = [key_text(term) for term in values[column_of["term"]]]
    settings = zip(values[column_of["alpha"]], values[column_of["method"]], strict=True)
    methods = [f"{100 * (1 - alpha):g}% {method}" for alpha, method in settings]

    line_of_row, entry_of_row, title = _lines_and_legend(segments, terms, methods)
    all_lines = list(dict.fromkeys(line_of_row))
    lines = all_lines[:MOST_LINES]
    if len(lines) < len(all_lines):
        title += f", first {len(lines)} of {len(all_lines):,}"
    ax = axes_for(ax, len(lines), 0.25 + 0.12 * len(set(entry_of_row)))

    height_of_line = {line: height for height, line in enumerate(lines)}
    heights = np.array([height_of_line.get(line, np.nan) for line in line_of_row])
    estimates = source.floats(column_of["estimate"])
    limits = np.array([source.floats(column_of["lower"]), source.floats(column_of["upper"])])
    handles = _draw(ax, estimates, limits, heights, entry_of_row)

    ax.set_ylim(len(lines) - 0.5, -0.5)
    label_lines(ax, _labels(lines), most=MOST_LINES)
    ax.set_ylabel(plain(" / ".join(map(str, by))))
    lines_are_segments = bool(by) and len(set(terms)) == 1
    finish(ax, title, terms[0] if lines_are_segments else "estimate", handles)
    return ax


def _draw(
    ax: "Axes", estimates: Array, limits: Array, heights: Array, entry_of_row: list[str]
) -> list[Any]:
    """Draw each row whose height is not NaN, and return a handle for each entry of the legend.

    `limits` is (2, row): the lower ones, then the upper ones.
    """
    # An infinite limit is drawn a little beyond the finite numbers, and ends in an arrow.
    numbers = np.append(estimates, limits)
    finite = numbers[np.isfinite(numbers)]
    if not len(finite):
        finite = np.zeros(1)
    margin = 0.1 * np.ptp(finite) or 1
    ends = np.clip(limits, finite.min() - margin, finite.max() + margin)

    handles = []
    entries = list(dict.fromkeys(entry_of_row))
    for place, entry in enumerate(entries):
        has_entry = np.array([row_entry == entry for row_entry in entry_of_row])
        rows = np.flatnonzero(has_entry & ~np.isnan(heights))
        # The entries that share a line stand a little above and below it.
        y = heights[rows] + 0.8 * ((place + 1) / (len(entries) + 1) - 0.5)
        colour = PALETTE[place % len(PALETTE)]
        handles.append(ax.hlines(y, *ends[:, rows], color=colour, lw=2, label=plain(entry)))
        for limit, end, arrow in zip(limits[:, rows], ends[:, rows], "<>", strict=True):
            is_endless = np.isinf(limit)
            if is_endless.any():
                ax.plot(end[is_endless], y[is_endless], arrow, color=colour, markersize=7)
        ax.plot(estimates[rows], y, _MARKERS[place % len(_MARKERS)], color=colour, markersize=5)
    if finite.min() < 0 < finite.max():
        ax.axvline(0, color="#BBBBBB", lw=1, zorder=0)
    return handles


def _lines_and_legend(
    segments: list[str], terms: list[str], methods: list[str]
) -> tuple[list[tuple[str, str]], list[str], str]:
    """Each row's line, as a segment and a term; each row's entry in the legend; and the title.

    A segment's terms share one line, and go in the legend, unless that would crowd the line.
    """
    title = "Bootstrap intervals"
    n_terms = len(set(terms))
    pairs = list(zip(terms, methods, strict=True))
    would_crowd = n_terms > 1 and len(set(pairs)) > _MOST_ON_A_LINE
    if not any(segments) or would_crowd:
        return list(zip(segments, terms, strict=True)), methods, title
    lines = [(segment, "") for segment in segments]
    if n_terms == 1:
        return lines, methods, title
    if len(set(methods)) == 1:
        return lines, terms, f"{title}, {methods[0]}"
    return lines, [f"{term}, {method}" for term, method in pairs], title


def _labels(lines: list[tuple[str, str]]) -> list[str]:
    """The text for each (segment, term) line. A segment is named on its first line only."""
    labels = []
    previous_segment = ""
    for segment, term in lines:
        names = [term] if segment == previous_segment else [segment, term]
        labels.append(" / ".join(name for name in names if name))
        previous_segment = segment
    return labels


def _our_column(source: FrameAdapter, name: str) -> Any:
    """The result column of this name, which was renamed if a key column has that name too."""
    matches = [column for column in source.columns if stem(column) == name]
    if not matches:
        raise ValueError(
            f"`table` has no column {name!r}. Pass the frame from `int_pctl` or its kin."
        )
    return matches[-1]
