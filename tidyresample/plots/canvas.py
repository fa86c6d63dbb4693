"""What the pictures share: colours, axes, labels and limits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import ceil_div
from tidyresample.core.selection import Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From the palette of Okabe and Ito, which colour-blind readers can tell apart, and a dark blue.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"]
STATES = {
    "analysis": "#56B4E9",
    "analysis, twice or more": "#003B63",
    "assessment": "#D55E00",
    "purged": "#F0E442",
    "embargoed": "#555555",
    "unused": "#E8E8E8",
}
_MOST_SPLITS = 40
MOST_LINES = 60
_MOST_LABELS = 25
_LEGEND_WIDTH = 100  # characters


def sample(splits: Selection) -> tuple[Selection, str]:
    """The splits to draw, which are evenly spaced if there are too many, and the title."""
    if not len(splits):
        raise ValueError("`rs` has no split to draw.")
    title = splits.layout.scheme.title
    strata = splits.layout.keys.strata
    if strata:
        title += f", stratified by {shortened(', '.join(map(str, strata)))}"
    if len(splits) <= _MOST_SPLITS:
        return splits, title
    places = np.linspace(0, len(splits) - 1, _MOST_SPLITS).round().astype(np.intp)
    return splits[places], f"{title}\n{_MOST_SPLITS} of {len(splits):,} splits"


def axes_for(ax: "Axes | None", lines: int, inches_a_line: float) -> "Axes":
    """The user's axes, or else those of a new figure that is tall enough for so many lines."""
    checks.require_extra("matplotlib", "plot")
    from matplotlib.axes import Axes

    if isinstance(ax, Axes):
        return ax
    if ax is not None:
        raise TypeError(f"`ax` must be one matplotlib Axes, not {type(ax).__name__}. Pick one.")
    from matplotlib import pyplot

    roomy_height = 1.5 + lines * inches_a_line
    tight_height = 4 + lines * 0.13  # many lines stand closer together
    _, new_ax = pyplot.subplots(
        figsize=(7.5, min(roomy_height, tight_height)), layout="constrained"
    )
    return new_ax


def label_lines(ax: "Axes", labels: Sequence[str], most: int = _MOST_LABELS) -> None:
    """Name the lines on the y axis: all of them, or at `most` so many, evenly spaced."""
    step = ceil_div(len(labels), most)
    texts = [plain(shortened(label)) for label in labels[::step]]
    ax.set_yticks(range(0, len(labels), step), texts)
    ax.tick_params(axis="y", length=0)


def finish(ax: "Axes", title: str, label: str, handles: Sequence[Any]) -> None:
    """Add the title and the x axis's label, and a legend of `handles` under the title."""
    legend_characters = sum(len(handle.get_label()) + 8 for handle in handles)  # 8 for the key
    legend_rows = 1 + legend_characters // _LEGEND_WIDTH
    ax.set_title(plain(title), loc="left", fontsize="medium", pad=22 + 13 * (legend_rows - 1))
    ax.set_xlabel(plain(label))
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.legend(
        handles=handles,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=max(ceil_div(len(handles), legend_rows), 1),
        frameon=False,
        borderaxespad=0.2,
        borderpad=0,
        fontsize="small",
    )


def shortened(text: str, most: int = 48) -> str:
    """The text, with dots in place of its middle if it has over `most` characters."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[: half - 2]}...{text[-(half - 1) :]}"


def plain(text: str) -> str:
    """Escape dollar signs, since matplotlib reads the text between two as mathematics."""
    return text.replace("$", r"\$")
