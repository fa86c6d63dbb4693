"""The replicates of a statistic, as a histogram for each segment and term."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, ceil_div, unique
from tidyresample.core.selection import Selection
from tidyresample.keywords import explains_keywords
from tidyresample.plots.canvas import PALETTE, plain, shortened
from tidyresample.running.runner import Runner
from tidyresample.statistics.jobs import count_drawn
from tidyresample.table.resamples import FrameT, Resamples, StatisticLike, evaluation_of, splits_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 12
_MOST_COLUMNS = 3
_MOST_BARS = 40
# Further than so many interquartile ranges out, a few values would squeeze the rest into one bar.
_FAR = 8


class _Panel(NamedTuple):
    segment: int
    title: str
    label: str
    estimate: float
    replicates: Array


@explains_keywords
def plot_distribution(
    rs: Resamples[FrameT], statistic: StatisticLike[FrameT], *, ax: "Axes | None" = None
) -> "Axes":
    """Draw a histogram of a statistic's replicates, with a line at its value on the real data.

    Each segment and term gets a panel with its own scale, and at most 12 are drawn. Replicates
    that are missing, infinite or far off the scale are counted under the panel. A permutation
    table shows what `p_value` compares: the terms that are tested, over their standard errors if
    they have any.

    Parameters
    ----------
    rs : table of bootstraps, permutations or sign flips
    statistic : statistic, expression, function or result column, or a list or dict of them
        One of `tr.stats`, a polars expression that gives one value, or a function of a split. A
        result column needs a table made with `apparent=True`. A dict's keys name the terms.
    ax : matplotlib Axes, optional
        Where to draw, if there is only one panel. By default, a new figure.

    Returns
    -------
    matplotlib Axes
        The first panel. Its `figure` holds them all.

    See Also
    --------
    int_pctl : An interval from the same replicates.
    p_value : A test from the same permutations.

    Examples
    --------
    >>> tr.plot_distribution(tr.bootstraps(cars, 1000, seed=1), tr.stats.mean("mpg")).get_xlabel()
    'mean(mpg)'
    """
    checks.require_extra("matplotlib", "plot")
    splits = splits_of(rs, "rs")
    design = splits.layout.design
    title = splits.layout.scheme.title
    if not (design.replicates or design.permutes) or not count_drawn(splits):
        raise ValueError(
            f"`rs` must hold bootstrap replicates, permutations or sign flips, not: {title}. For "
            "other splits, plot the frame that `rs.collect` gives."
        )

    segment_of_split = splits.segment_places()
    segments = unique(segment_of_split)
    in_first_segments = np.isin(segment_of_split, segments[:_MOST_PANELS])
    panels = _panels(splits[np.flatnonzero(in_first_segments)], statistic)
    if not panels:
        raise ValueError("The statistic gave no term to draw, or none that the shuffle tests.")
    if len(panels) > _MOST_PANELS or len(segments) > _MOST_PANELS:
        panels = panels[:_MOST_PANELS]
        title += f", first {checks.counted(len(panels), 'panel')}"
    if ax is None:
        return _draw_figure(panels, title)

    if len(panels) > 1:
        raise ValueError(
            f"`ax` has room for one panel, but there are {len(panels)}. Leave it out, or pass one "
            "term of one segment."
        )
    _draw(ax, panels[0])
    ax.legend(frameon=False, fontsize="small")
    return ax


def _panels(splits: Selection, statistic: Any) -> list[_Panel]:
    """Compute the statistic, and make a panel of each segment and term, in order of segment."""
    is_test = splits.layout.design.permutes
    evaluation = evaluation_of(splits, statistic, Runner())
    panels = []
    # A job is some segments. Only a test needs standard errors, to studentize its terms.
    for job, values in evaluation.values(partial(replace, std_errors=is_test)):
        # `values` has a row for each term of each of the job's segments.
        n_rows = len(values.estimate)
        is_studentized = np.zeros(n_rows, dtype=bool)
        if is_test:
            with np.errstate(all="ignore"):
                values, is_studentized = values.studentized()
        # `tested` leaves out the terms that the shuffle does not test.
        for row in np.flatnonzero(np.resize(values.tested, n_rows)):
            segment = int(job.segments[row // values.n_terms])
            term = values.terms[row % values.n_terms]
            title = splits.layout.segments.labels[segment].removesuffix("/")
            label = f"t statistic of {term}" if is_studentized[row] else str(term)
            panels.append(
                _Panel(segment, title, label, values.estimate[row], values.estimates[row])
            )
    return sorted(panels, key=lambda panel: panel.segment)


def _draw_figure(panels: list[_Panel], title: str) -> "Axes":
    """Draw the panels on a grid in a new figure, and return the first."""
    from matplotlib import pyplot

    # A segment's terms share a row if they fit, so that each term has a column.
    n_terms = sum(panel.segment == panels[0].segment for panel in panels)
    n_columns = n_terms if 1 < n_terms <= _MOST_COLUMNS else min(len(panels), _MOST_COLUMNS)
    n_rows = ceil_div(len(panels), n_columns)
    figure = pyplot.figure(figsize=(7.5, 1 + 1.8 * n_rows), layout="constrained")
    figure.suptitle(plain(title), x=0.01, ha="left", fontsize="medium")
    for number, panel in enumerate(panels, start=1):
        _draw(figure.add_subplot(n_rows, n_columns, number), panel)
    first = figure.axes[0]
    figure.legend(handles=first.lines, loc="outside upper right", frameon=False, fontsize="small")
    return first


def _draw(ax: "Axes", panel: _Panel) -> None:
    """Draw one histogram, and say under it how many replicates it leaves out."""
    shown = panel.replicates[np.isfinite(panel.replicates)]
    if len(shown):
        shown = _without_outliers(shown)
        ax.hist(shown, _bar_edges(shown).tolist(), color=PALETTE[4])
    ax.axvline(panel.estimate, color=PALETTE[5], label="on the real data")
    label = plain(shortened(panel.label))
    n_hidden = len(panel.replicates) - len(shown)
    if n_hidden:
        label += f"\n{n_hidden:,} of {len(panel.replicates):,} not shown"
    ax.set_xlabel(label)
    ax.set_title(plain(shortened(panel.title)), loc="left", fontsize="medium")
    ax.set_yticks([])
    ax.locator_params(axis="x", nbins=5)
    ax.spines[["top", "right", "left"]].set_visible(False)


def _without_outliers(values: Array) -> Array:
    """Drop the values that are very far from the quartiles, unless those are equal."""
    low, high = np.quantile(values, [0.25, 0.75])
    if np.isclose(low, high, rtol=1e-9, atol=0):
        return values
    is_near = np.abs(values - (low + high) / 2) <= _FAR * (high - low)
    return np.asarray(values[is_near])


def _bar_edges(values: Array) -> Array:
    """The edges of a histogram's bars, which are a whole number of the values' least steps wide.

    Values on a lattice, such as proportions, would otherwise look like a comb.
    """
    low = values.min()
    span = np.ptp(values)
    if span <= 1e-12 * abs(low):  # all are equal, and get one bar
        return np.asarray(low + np.array([-0.5, 0.5]) * max(1, 1e-6 * abs(low)))
    gaps = np.diff(np.sort(values))
    step = gaps[gaps > 1e-6 * span].min(initial=span)  # smaller gaps are rounding error
    width = step * np.ceil(span / _MOST_BARS / step)
    n_bars = (span + step / 2) // width + 1
    return np.asarray(low - step / 2 + width * np.arange(n_bars + 1))
