"""Pictures of splits, strata and intervals, drawn with matplotlib."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tidyresample import checks
from tidyresample.frames import open_frame
from tidyresample.frames.columns import key_text
from tidyresample.frames.source import Names, Source
from tidyresample.plans.base import PARTS, Array, positions
from tidyresample.plans.calendar import Clock
from tidyresample.table.balance import tallies
from tidyresample.table.layout import Segment
from tidyresample.table.records import as_lists
from tidyresample.table.resamples import Resamples, splits_of
from tidyresample.table.selection import Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From the palette of Okabe and Ito, which colour-blind readers can tell apart.
_PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"]
_STATES = {
    "analysis": "#56B4E9",
    "analysis, twice or more": "#003B63",
    "assessment": "#D55E00",
    "unused": "#E8E8E8",
}
_MOST_SPLITS = 40
_MOST_STRIPES = 400
_MOST_LINES = 60
_MOST_LABELS = 25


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
    splits, title = _sample(everything)
    ax = _axes(ax, len(splits), 0.28)
    from matplotlib.colors import to_rgb
    from matplotlib.patches import Patch

    stripe, extent, label = _stripes(splits)
    runs = splits.layout.runs(splits.numbers)
    shares = np.array([_shares(stripe, segment, k) for segment, ks in runs for k in ks])
    heights = (np.arange(24) + 0.5) / 20  # the last sixth of a band is a gap
    state = (shares.cumsum(axis=2)[:, None] <= heights[:, None, None]).sum(axis=3)
    colours = np.array([*((*to_rgb(colour), 1) for colour in _STATES.values()), (1, 1, 1, 0)])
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
        ax.xaxis.get_major_locator().set_params(integer=not splits.layout.roles.index)  # type: ignore[call-arg]
    _label_lines(ax, splits.ids())
    seen = [name for name, share in zip(_STATES, shares.sum(axis=(0, 1)), strict=True) if share]
    _finish(ax, title, label, [Patch(color=_STATES[name], label=name) for name in seen])
    return ax


def plot_balance(rs: Resamples[Any], strata: Names = None, *, ax: "Axes | None" = None) -> "Axes":
    """Each strata level's share of each assessment set, beside its share of the data.

    `strata` is as in `Resamples.balance`. At most 40 splits, and the first 60 levels, are drawn.

    Examples
    --------
    >>> ax = tr.plot_balance(tr.vfold_cv(cars, v=2, strata="gearbox", seed=1))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['gearbox = auto', 'gearbox = manual']
    """
    splits, title = _sample(splits_of(rs).without_apparent())
    part = splits.layout.scheme.parts[-1]
    shares: dict[str, list[float]] = {}
    overall: dict[str, float] = {}
    for tally in tallies(splits, strata):
        names = [f"{tally.segment.label}{column} = {level}" for column, level in tally.levels]
        for name, total, own in zip(names, tally.totals, tally.shares[:, -1].T, strict=True):
            overall[name] = total / tally.segment.n
            shares.setdefault(name, []).extend(own)
    levels = list(overall)[:_MOST_LINES]
    if len(levels) < len(overall):
        title += f"\nfirst {len(levels)} of {len(overall):,} levels"
    ax = _axes(ax, len(levels), 0.35)
    x = [share for level in levels for share in shares[level]]
    y = [
        line + offset
        for line, level in enumerate(levels)
        for offset in np.linspace(-0.3, 0.3, len(shares[level]) + 2)[1:-1]
    ]
    dots = ax.scatter(
        x, y, s=18, color=_STATES[part], alpha=0.7, linewidths=0, label=f"one {part} set"
    )
    lines = np.arange(len(levels))
    marks = ax.vlines(
        [overall[level] for level in levels],
        lines - 0.4,
        lines + 0.4,
        color="black",
        lw=1,
        label="all rows",
    )
    ax.set(xlim=(0, None), ylim=(len(levels) - 0.5, -0.5))
    _label_lines(ax, levels, most=_MOST_LINES)
    _finish(ax, title, "share of rows", [dots, marks])
    return ax


def plot_intervals(table: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Estimates and their intervals, from the frame that an interval function returned.

    Each segment and term gets a line, and each method and `alpha` a colour, so the stacked
    results of several calls can be compared. At most 60 lines are drawn.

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
    lines = {name: line for line, name in enumerate(all_lines[:_MOST_LINES])}
    ax, handles = _axes(ax, len(lines), 0.25 + 0.12 * len(styles)), []
    estimate, lower, upper = (source.floats(ours[name]) for name in ("estimate", "lower", "upper"))
    for place, style in enumerate(styles):
        own = [
            row
            for row, (name, kind) in enumerate(zip(names, kinds, strict=True))
            if kind == style and name in lines
        ]
        y = np.array([lines[names[row]] for row in own]) + 0.8 * (
            (place + 1) / (len(styles) + 1) - 0.5
        )
        colour = _PALETTE[place % len(_PALETTE)]
        handles.append(
            ax.hlines(y, lower[own], upper[own], color=colour, lw=2, label=_plain(style))
        )
        ax.plot(estimate[own], y, "os^Dv<>"[place % 7], color=colour, markersize=5)
    ax.set_ylim(len(lines) - 0.5, -0.5)
    _label_lines(ax, list(lines), most=_MOST_LINES)
    cut = f", first {len(lines)} of {len(all_lines):,}" if len(lines) < len(all_lines) else ""
    _finish(ax, f"Bootstrap intervals{cut}", "estimate", handles)
    return ax


def _sample(splits: Selection) -> tuple[Selection, str]:
    if not len(splits):
        raise ValueError("`rs` has no split to draw.")
    title = splits.layout.scheme.title
    if len(splits) <= _MOST_SPLITS:
        return splits, title
    places = np.linspace(0, len(splits) - 1, _MOST_SPLITS).round().astype(np.intp)
    return splits[places], f"{title}\n{_MOST_SPLITS} of {len(splits):,} splits"


def _stripes(splits: Selection) -> tuple[Array, tuple[Any, Any], str]:
    """Each row's stripe, the ends of the axis, and its label."""
    source, index = splits.source, splits.layout.roles.index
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
    """For each stripe, the share of the segment's rows there that are in each of `_STATES`."""
    analysis, assessment = (segment.own_rows(range(k, k + 1), part)[0] for part in PARTS)
    state = np.array([3, 0, 1])[np.bincount(positions(analysis), minlength=segment.n).clip(0, 2)]
    state[assessment] = 2
    counts = np.bincount(stripe[segment.rows] * 4 + state, None, 4 * (stripe.max() + 1)).reshape(
        -1, 4
    )
    for part in (0, 2):  # a part of a few rows among very many must still show
        if np.count_nonzero(counts[:, part]) <= 2:
            counts[:, part] = (counts[:, part] > 0) * counts.sum(axis=1)
    shares: Array = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return shares


def _our_column(source: Source, name: str) -> Any:
    found = [column for column in source.columns if str(column).rstrip("_") == name]
    if not found:
        raise ValueError(
            f"`table` has no column {name!r}. Pass the frame from `int_pctl` or its kin."
        )
    return found[-1]


def _axes(ax: "Axes | None", lines: int, inches_a_line: float) -> "Axes":
    checks.extra("matplotlib", "plot")
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(
        figsize=(7.5, min(1.5 + lines * inches_a_line, 4 + lines * 0.13)), layout="constrained"
    )[1]


def _date_axis(ax: "Axes") -> None:
    from matplotlib import dates

    locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _label_lines(ax: "Axes", labels: Sequence[str], most: int = _MOST_LABELS) -> None:
    ticks = range(0, len(labels), -(-len(labels) // most))
    short = (
        text if len(text) <= 48 else f"{text[:22]}...{text[-23:]}" for text in labels[:: ticks.step]
    )
    ax.set_yticks(ticks, [_plain(text) for text in short])
    ax.tick_params(axis="y", length=0)


def _finish(ax: "Axes", title: str, label: str, handles: Sequence[Any]) -> None:
    ax.set_title(_plain(title), loc="left", fontsize="medium", pad=22)
    ax.set_xlabel(_plain(label))
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.legend(handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False,
              borderaxespad=0.2, borderpad=0, fontsize="small")  # fmt: skip


def _plain(text: str) -> str:
    """matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")
