"""Scores by candidate and segment, with their standard errors."""

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Mask
from tidyresample.fitting.results import results_of
from tidyresample.fitting.summaries.contest import Ranking
from tidyresample.fitting.summaries.estimates import assessing
from tidyresample.fitting.summaries.ranking import rank
from tidyresample.keywords import explains_keywords
from tidyresample.plots.canvas import (
    MOST_LINES,
    PALETTE,
    axes_for,
    finish,
    label_lines,
    plain,
    shortened,
)
from tidyresample.table.resamples import Resamples, splits_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINES = 120
_BEST = PALETTE[5]
_CURVE_COLOURS = [colour for colour in PALETTE if colour != _BEST]
_ESTIMATE = "estimate ± 1 standard error"
_MOST_TICKS = 10
_WIDE = 30  # values that span this ratio get a logarithmic axis


@explains_keywords
def plot_metrics(
    fits: Resamples[Any], metric: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Each candidate's score in each segment, with one standard error on either side.

    A grid with three or more values of a numeric parameter gives curves against it. Other results
    get a line for each candidate in each segment. If those would be over 120, each segment gets
    one line that names its winner, or a lone segment shows its 120 best candidates.

    The scores are those that `select_best` ranks by, and its choice stands out. A candidate that a
    race dropped is hollow, beside the number of splits that it ran for. Those may be easy ones, so
    it is drawn as far from the winner as it was on them. Bars that overlap do not show that two
    models are equal, because their scores move together from split to split.

    Parameters
    ----------
    fits : table from `tune_grid` or `fit_resamples`
    metric : str, optional
        By default the one that `select_best` uses.
    ax : matplotlib Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib Axes

    See Also
    --------
    collect_metrics : the estimates as a frame
    compare_models : test whether two models differ

    Examples
    --------
    >>> models = {"flat": "mpg ~ 1", "line": "mpg ~ weight"}
    >>> ax = tr.plot_metrics(tr.fit_resamples(tr.vfold_cv(cars, v=4, seed=1), models))
    >>> ax.get_xlabel()
    'rmse (lower is better)'
    """
    splits = assessing(splits_of(fits, "fits"))
    ranking = rank(splits, results_of(splits, "plot_metrics"), metric, needs_direction=False)
    picture = _Picture(ranking)
    parameter = picture.curve_parameter()
    return picture.lines(ax) if parameter is None else picture.curves(ax, parameter)


class _Picture:
    """What to draw. Its arrays have a row for each segment and a column for each candidate."""

    def __init__(self, ranking: Ranking) -> None:
        columns = ranking.columns
        layout = ranking.pieces.splits.layout
        self.metric = ranking.metric
        self.title = layout.scheme.title
        self.parameters = columns[0].results.describe([column.name for column in columns])
        self.names = self.parameters.pop("model")
        self.keys = [layout.segments.labels[place][:-1] for place in ranking.pieces.segment_places]
        self.values, self.errors, self.n = ranking.estimates
        self.dropped = ranking.dropped
        self.wins = np.zeros_like(self.dropped)
        self.label = self.metric.name
        if self.metric.better:
            self.label += f" ({self.metric.better} is better)"
            if len(columns) > 1:
                self.wins = np.arange(len(columns)) == ranking.best[:, None]

    # Curves against a parameter

    def curve_parameter(self) -> str | None:
        """The numeric parameter with the most values, if the other settings are few enough."""
        counts = {
            name: len(set(values))
            for name, values in self.parameters.items()
            if all(map(checks.is_number, values)) and np.isfinite(values).all()
        }
        name = max(counts, key=counts.__getitem__, default=None)
        if name is None or counts[name] < 3:
            return None
        n_settings = len(set(self._other_settings(name)))
        most_settings = len(_CURVE_COLOURS) if len(self.keys) == 1 else 1
        curves_are_long = len(self.names) > 2 * n_settings
        return name if n_settings <= most_settings and curves_are_long else None

    def curves(self, ax: "Axes | None", parameter: str) -> "Axes":
        """Draw a curve for each segment, and for each setting of the other parameters."""
        x = np.array(self.parameters[parameter], dtype=float)
        settings = np.array(self._other_settings(parameter))
        curves = list(product(range(len(self.keys)), dict.fromkeys(settings.tolist())))
        are_few = len(curves) <= len(_CURVE_COLOURS)
        ax = axes_for(ax, 12, 0.25)
        handles = []
        for i, (segment, setting) in enumerate(curves):
            points = np.flatnonzero(settings == setting)
            points = points[x[points].argsort()]
            y = self.values[segment, points]
            if are_few:
                colour = _CURVE_COLOURS[i]
                errors = self.errors[segment, points]
                label = plain(shortened(self.keys[segment] or setting or _ESTIMATE, 36))
                handles += ax.plot(x[points], y, ".-", color=colour, lw=1.5, label=label)
                ax.fill_between(x[points], y - errors, y + errors, color=colour, alpha=0.15, lw=0)
            else:  # they all look alike, so the legend needs only the last
                colour = _CURVE_COLOURS[0]
                handles = ax.plot(
                    x[points], y, color=colour, lw=0.7, alpha=0.4, label="one segment"
                )
        handles += self._marks(ax, np.broadcast_to(x, self.values.shape), self.values, are_few)
        _scale_parameter_axis(ax, x)
        ax.set_yscale("log" if not are_few and _is_wide(self.values) else "linear")
        ax.set_ylabel(plain(self.label))
        finish(ax, self.title, parameter, handles)
        return ax

    def _other_settings(self, parameter: str) -> list[str]:
        """For each candidate, its values of the other parameters that vary, as text."""
        others = {
            name: values
            for name, values in self.parameters.items()
            if name != parameter and len(set(values)) > 1
        }
        return [
            ", ".join(f"{name}={values[i]}" for name, values in others.items())
            for i in range(len(self.names))
        ]

    # Labelled lines

    def lines(self, ax: "Axes | None") -> "Axes":
        """Draw a line for each candidate in each segment, or if too many, for each segment."""
        n_segments, n_candidates = self.values.shape
        # Candidates stand apart, each on a line of its own, or else share their segment's line.
        apart = n_segments == 1 or self.values.size <= _MOST_LINES
        y, texts, omitted = self._candidate_lines() if apart else self._segment_lines()
        ax = axes_for(ax, len(texts), 0.25)
        handles = self._points(ax, y, all_have_bars=apart or n_candidates == 1)
        handles += self._marks(ax, self.values, y, with_counts=apart)
        for line in np.setdiff1d(y[~np.isnan(y)], y[~np.isnan(self.values)]):
            across = ax.get_yaxis_transform()
            ax.text(0.01, line, "no score", transform=across, va="center", size="small")
        if n_candidates > 1:
            _shade_alternately(ax, len(texts), n_candidates if apart else 1)
        ax.set_ylim(len(texts) - 0.5, -0.5)
        ax.set_xscale("log" if n_segments > 1 and _is_wide(self.values) else "linear")
        label_lines(ax, texts, most=_MOST_LINES)
        ax.tick_params(axis="y", labelsize="medium" if len(texts) <= MOST_LINES else "small")
        finish(ax, f"{self.title}, {omitted}" if omitted else self.title, self.label, handles)
        return ax

    def _candidate_lines(self) -> tuple[Array, list[str], str]:
        """Each estimate's line (NaN if it has none), the lines' labels, and a note of any cut."""
        best_first = np.lexsort((-self.metric.merits(self.values), ~self.wins), axis=1)
        shown = np.sort(best_first[:, :_MOST_LINES], axis=1)
        y = np.full(self.values.shape, np.nan)
        np.put_along_axis(y, shown, np.arange(shown.size).reshape(shown.shape), axis=1)
        texts = [self._text(i, j) for i, candidates in enumerate(shown) for j in candidates]
        is_cut = len(self.names) > _MOST_LINES
        return y, texts, f"{shown.size} of {len(self.names):,} candidates" if is_cut else ""

    def _segment_lines(self) -> tuple[Array, list[str], str]:
        """What `_candidate_lines` gives, where a segment's candidates share one line."""
        n_segments = len(self.keys)
        y = np.full(self.values.shape, np.nan)
        y[:_MOST_LINES] = np.arange(n_segments)[:_MOST_LINES, None]
        texts = [
            self._text(i, wins.argmax()) if wins.any() else self.keys[i]
            for i, wins in enumerate(self.wins[:_MOST_LINES])
        ]
        is_cut = n_segments > _MOST_LINES
        return y, texts, f"first {_MOST_LINES} of {n_segments:,} segments" if is_cut else ""

    def _text(self, segment: int, candidate: Any) -> str:
        """A line's label: the segment's key and the candidate's name, or the one that varies."""
        key = self.keys[segment]
        name = self.names[candidate]
        return f"{key}: {name}" if key and len(self.names) > 1 else key or name

    def _points(self, ax: "Axes", y: Array, all_have_bars: bool) -> list[Any]:
        """Draw the error bars, and the candidates that neither won nor were dropped."""
        drawn = ~np.isnan(y)
        barred = drawn if all_have_bars else drawn & self.wins
        centres = self.values[barred]
        errors = self.errors[barred]
        colours = np.where(self.wins[barred], _BEST, PALETTE[0]).tolist()
        ax.hlines(y[barred], centres - errors, centres + errors, colors=colours, lw=2)
        others = drawn & ~self.wins & ~self.dropped
        if not others.any():
            return []
        label, size = (_ESTIMATE, 5) if all_have_bars else ("another candidate", 2.5)
        return ax.plot(self.values[others], y[others], "o", color=PALETTE[0], ms=size, label=label)

    # Marks for both kinds of picture

    def _marks(self, ax: "Axes", x: Array, y: Array, with_counts: bool) -> list[Any]:
        """Draw the winners, and those that a race dropped. A point whose `y` is NaN is hidden."""
        handles = self._dropped_marks(ax, x, y, with_counts)
        wins = self.wins & ~np.isnan(y)
        if wins.any():
            label = "best in its segment" if self.keys[0] else "best"
            handles += ax.plot(x[wins], y[wins], "D", color=_BEST, markersize=5, label=label)
        return handles

    def _dropped_marks(self, ax: "Axes", x: Array, y: Array, with_counts: bool) -> list[Any]:
        """Draw hollow points for those that a race dropped, and return their legend handles."""
        dropped: Mask = self.dropped & ~np.isnan(x) & ~np.isnan(y)
        if not dropped.any():
            return []
        x, y = x[dropped], y[dropped]
        if with_counts:
            for left, up, n in zip(x, y, self.n[dropped], strict=True):
                ax.annotate(str(n), (left, up), (4, 2), textcoords="offset points", size="x-small")
        label, size = ("dropped, after so many splits", 5) if with_counts else ("dropped", 2.5)
        return ax.plot(x, y, "o", color="#555555", mfc="white", markersize=size, label=label)


def _scale_parameter_axis(ax: "Axes", values: Array) -> None:
    """Use a log scale if the values span a wide ratio, with a tick at each if they are few."""
    ax.set_xscale("log" if _is_wide(values) else "linear")
    ticks = np.unique(values)
    if _is_wide(values) and len(ticks) <= _MOST_TICKS:
        ax.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    ax.tick_params(axis="x", which="minor", labelbottom=False)


def _shade_alternately(ax: "Axes", n_lines: int, band: int) -> None:
    """Shade every other `band` of lines, so that the segments stand apart."""
    for first in range(band, n_lines, 2 * band):
        ax.axhspan(first - 0.5, first + band - 0.5, color="#F2F2F2", lw=0, zorder=0)


def _is_wide(values: Array) -> bool:
    """Whether the values are positive, and span a ratio that calls for a logarithmic axis."""
    known = values[~np.isnan(values)]
    return bool(len(known) and 0 < _WIDE * known.min() <= known.max())
