"""How evenly the strata are spread."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tidyresample.core.selection import Selection
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plots.canvas import (
    MOST_LINES,
    STATES,
    axes_for,
    finish,
    label_lines,
    sample,
)
from tidyresample.reports.balance import tally
from tidyresample.table.resamples import Resamples, splits_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@explains_keywords
def plot_balance(rs: Resamples[Any], strata: Names = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each strata level's share of each assessment set, beside its share of the data.

    At most 40 splits, and the first 60 levels, are drawn. The axis runs to twice the largest
    level's share, or to 100% if a set goes beyond that.

    Parameters
    ----------
    rs : Resamples
    strata : name or list of names, optional
        The columns to inspect. By default, those that the table is stratified on. Each class is a
        level, and measurements are cut into bins, by default at their quartiles.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
        A line for each level, with a dot for each split and a mark at its share of all rows.

    See Also
    --------
    Resamples.balance : The same shares, as a frame.
    plot_splits : Which rows go where.

    Examples
    --------
    >>> ax = tr.plot_balance(tr.vfold_cv(cars, v=2, strata="gearbox", seed=1))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['gearbox = auto', 'gearbox = manual']
    """
    splits, title = sample(splits_of(rs).without_apparent())
    part = splits.layout.design.parts[-1]
    share_of_data, shares_of_sets = _shares(splits, strata)
    levels = list(share_of_data)[:MOST_LINES]
    if len(levels) < len(share_of_data):
        title += f"\nfirst {len(levels)} of {len(share_of_data):,} levels"
    ax = axes_for(ax, len(levels), 0.35)
    from matplotlib.ticker import PercentFormatter

    # A level's dots are spread across its line, so that equal shares do not hide each other.
    x: list[float] = []
    y: list[float] = []
    for line, level in enumerate(levels):
        shares = shares_of_sets[level]
        x.extend(shares)
        y.extend(line + np.linspace(-0.3, 0.3, len(shares) + 2)[1:-1])
    dots = ax.scatter(
        x, y, s=18, color=STATES[part], alpha=0.7, linewidths=0, label=f"one {part} set"
    )
    lines = np.arange(len(levels))
    overall = [share_of_data[level] for level in levels]
    marks = ax.vlines(overall, lines - 0.4, lines + 0.4, color="black", lw=1, label="all rows")

    # The axis follows the data and not the draw, so that pictures of two tables can be compared.
    limit = min(2 * max(overall), 1)
    if any(share > limit for share in x):
        limit = 1
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(-0.01 * limit, 1.01 * limit), ylim=(len(levels) - 0.5, -0.5))
    label_lines(ax, levels, most=MOST_LINES)
    finish(ax, title, "share of rows", [dots, marks])
    return ax


def _shares(splits: Selection, strata: Names) -> tuple[dict[str, float], dict[str, list[float]]]:
    """By each level's label: its share of its segment, and its share of each split's last part."""
    counted = tally(splits, strata)
    segments = splits.layout.segments
    in_last_part = counted.parts == len(splits.layout.design.parts) - 1
    share_of_data: dict[str, float] = {}
    shares_of_sets: dict[str, list[float]] = {}
    for level, share in zip(
        counted.levels[in_last_part], counted.shares[in_last_part], strict=True
    ):
        segment = counted.segments[level]
        label = f"{segments.labels[segment]}{counted.columns[level]} = {counted.names[level]}"
        share_of_data[label] = counted.totals[level] / segments.sizes[segment]
        shares_of_sets.setdefault(label, []).append(share)
    return share_of_data, shares_of_sets
