"""Which rows go where.

Each split is a horizontal band, which is cut into stripes of neighbouring rows. A row's state is
what the split does with it, such as analyse, assess or purge it. A block is a run of stripes whose
rows share a stratum or a group.
"""

from collections.abc import Iterator
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from tidyresample.arrays.rows import Array, Positions, positions, size
from tidyresample.core.purging import Purging
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.selection import Selection
from tidyresample.core.spatial import Spatial
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plots.canvas import (
    STATES,
    axes_for,
    finish,
    label_lines,
    plain,
    sample,
    shortened,
)
from tidyresample.plots.maps import plot_maps
from tidyresample.plots.stripes import Stripes, stripes_of
from tidyresample.table.resamples import Resamples, splits_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ANALYSIS, _REPEATED, _ASSESSMENT, _PURGED, _EMBARGOED, _UNUSED = range(len(STATES))
_LETTERS_ACROSS = 80
_PIXELS_A_BAND = 20
_PIXELS_A_GAP = 4


@explains_keywords
def plot_splits(rs: Resamples[Any], strata: Names = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw which rows go where, with a band for each split.

    Time splits get a time axis, and purged folds show their purged and embargoed rows. Spatial
    blocks and buffers get a map for each of the first 12 splits. Otherwise the rows are sorted by
    the table's strata, or else by its groups, and up to 24 are named.

    Of more than 40 splits, 40 evenly spaced ones are drawn. Of more than 400 rows, neighbours
    share a stripe, which is divided among the parts in proportion. A window in time is drawn
    solid, across any holes in the data.

    Parameters
    ----------
    rs : Resamples
    strata : name or list of names, optional
        Sort the rows by these columns instead, to see how each split treats their levels.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that hold the picture. Maps are its `child_axes`.

    See Also
    --------
    plot_balance : Each stratum's share of each assessment set.
    Resamples.tidy : Which rows go where, as a frame.

    Examples
    --------
    >>> tr.plot_splits(tr.vfold_cv(cars, v=4, strata="gearbox", seed=1)).get_xlabel()
    'rows, sorted by gearbox'
    """
    splits, title = sample(splits_of(rs))
    layout = splits.layout
    dependence = layout.scheme.dependence
    has_two_coordinates = len(layout.keys.clusters) == 2
    if isinstance(dependence, Spatial) and has_two_coordinates and strata is None:
        return plot_maps(splits_of(rs), dependence, ax)

    stripes = stripes_of(splits, strata)
    lines_for_names = 3 if _is_crowded(stripes) else 0
    ax = axes_for(ax, len(splits) + lines_for_names, 0.28)
    are_windows = layout.design.ordered and not layout.design.replicates and strata is None
    shares_of = _solid_shares if are_windows else _mixed_shares
    shares = np.array([shares_of(counts) for counts in _counts(splits, stripes.of_row)])
    _draw_bands(ax, shares, stripes)

    if stripes.blocks:
        _name_blocks(ax, stripes)
    elif isinstance(stripes.extent[0], np.datetime64):
        _date_axis(ax)
    else:
        ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=3)  # type: ignore[call-arg]
    label_lines(ax, splits.ids())
    blank_label = "no rows" if layout.keys.index else "other segments"
    finish(ax, title, stripes.label, _legend_handles(shares, blank_label))
    return ax


def _draw_bands(ax: "Axes", shares: Array, stripes: Stripes) -> None:
    """Draw the (split, stripe, state) shares as one image. A stripe's states are stacked."""
    from matplotlib.colors import to_rgba

    n_splits, n_stripes, _ = shares.shape
    # A pixel's state is the number of states that end before its depth in the band. In the gap
    # under a band, and in a stripe with no rows, that is all of them, and the pixel is clear.
    depths = (np.arange(_PIXELS_A_BAND + _PIXELS_A_GAP) + 0.5) / _PIXELS_A_BAND
    state_ends = shares.cumsum(axis=2)
    states = (state_ends[:, None] <= depths[:, None, None]).sum(axis=3)  # (split, depth, stripe)
    colours = np.array([*map(to_rgba, STATES.values()), to_rgba("white", alpha=0)])
    top = -0.42  # which puts the middle of a band, without its gap, at its split's number
    ax.imshow(
        colours[states.reshape(-1, n_stripes)],
        aspect="auto",
        interpolation="nearest",
        extent=(*stripes.extent, top + n_splits, top),
    )


def _legend_handles(shares: Array, blank_label: str) -> list[Any]:
    """A patch for each state in the (split, stripe, state) shares, and one for blank stripes."""
    from matplotlib.patches import Patch

    is_drawn = shares.sum(axis=(0, 1)) > 0
    handles = [Patch(color=STATES[state], label=state) for state in compress(STATES, is_drawn)]
    if not shares.any(axis=2).all():
        handles.append(Patch(facecolor="none", edgecolor="grey", linewidth=0.5, label=blank_label))
    return handles


def _counts(splits: Selection, stripe_of_row: Positions) -> Iterator[Array]:
    """For each split, a (stripe, state) table of how many of its segment's rows are there."""
    layout = splits.layout
    n_stripes = stripe_of_row.max() + 1
    embargo_starts = _embargo_starts(splits) if layout.design.purged else None
    for place, split in enumerate(splits):
        rows = layout.segments.rows(split.segment)
        # Start with the reason for which a row would be left out, and paint the parts over that.
        state = np.full(size(rows), _UNUSED)
        if embargo_starts is not None:
            first_embargoed = embargo_starts[place] - layout.segments.offsets[split.segment]
            state[:first_embargoed] = _PURGED
            state[first_embargoed:] = _EMBARGOED
        analysis = split.own_rows("analysis")
        state[analysis] = _ANALYSIS
        state[np.bincount(analysis, minlength=len(state)) > 1] = _REPEATED
        state[split.own_rows("assessment")] = _ASSESSMENT
        entries = stripe_of_row[rows] * len(STATES) + state
        yield np.bincount(entries, minlength=n_stripes * len(STATES)).reshape(n_stripes, -1)


def _embargo_starts(splits: Selection) -> Positions:
    """The row at which each split's embargo starts: where analysis would resume without one."""
    layout = splits.layout
    data = SegmentData.read(splits.source, layout.keys, layout.segments)
    _, _, first_assessed, last_assessed = layout.plan.ends(positions(splits.numbers))
    without_embargo = Purging().around(data, first_assessed, last_assessed)
    _, _, _, resume, _ = without_embargo.edges
    return np.asarray(resume)


def _mixed_shares(counts: Array) -> Array:
    """Each state's share of each stripe, from one split's (stripe, state) counts."""
    # A part of a few rows among very many must still show, so it is drawn far too large.
    for part in (_ANALYSIS, _ASSESSMENT):
        has_part = counts[:, part] > 0
        if np.count_nonzero(has_part) <= 2:
            counts[has_part, part] = counts[has_part].sum(axis=1)
    shares: Array = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return shares


def _solid_shares(counts: Array) -> Array:
    """Shares of 0 or 1 from one split's (stripe, state) counts, so that windows have sharp edges.

    An empty stripe takes the state before it, if the same state comes after it.
    """
    state = _one_state_a_stripe(counts)
    filled = np.flatnonzero(state >= 0)
    stripes = np.arange(filled[0], filled[-1] + 1)
    filled_before = filled[filled.searchsorted(stripes, "right") - 1]
    filled_after = filled[filled.searchsorted(stripes)]
    # Uneven spacing, as of months, can leave one stripe empty where the data has no hole.
    is_drawn = (state[filled_before] == state[filled_after]) | (filled_after - filled_before <= 2)
    shares = np.zeros(counts.shape)
    shares[stripes[is_drawn], state[filled_before[is_drawn]]] = 1
    return shares


def _one_state_a_stripe(counts: Array) -> Array:
    """Each stripe's commonest state, or -1 if it is empty. A state that wins none is given one.

    It gets the stripe where it has most rows. If that is the first stripe of a more important
    state, it gets a neighbour: a later one for the embargo, and otherwise an earlier one.
    """
    state = np.where(counts.any(axis=1), counts.argmax(axis=1), -1)
    protected: list[int] = []
    for needed in (_ASSESSMENT, _PURGED, _EMBARGOED, _ANALYSIS):
        if counts[:, needed].any() and needed not in state:
            stripe = int(counts[:, needed].argmax())
            while stripe in protected:
                stripe += 1 if needed == _EMBARGOED else -1
            if 0 <= stripe < len(state):
                state[stripe] = needed
        protected += np.flatnonzero(state == needed)[:1].tolist()
    return state


def _is_crowded(stripes: Stripes) -> bool:
    """Whether the names of neighbouring blocks would touch."""
    if stripes.bounds is None:
        return False
    letters_needed = np.array([max(map(len, names)) + 1 for names in stripes.blocks])
    letters_of_room = np.diff(stripes.bounds) / np.ptp(stripes.bounds) * _LETTERS_ACROSS
    spare = letters_of_room - letters_needed
    return bool((spare[:-1] + spare[1:] < 0).any())


def _name_blocks(ax: "Axes", stripes: Stripes) -> None:
    """Write each block's levels under it, at a slant if they are crowded, and rule it off."""
    bounds = stripes.bounds
    assert bounds is not None
    separator = "\n"
    text_style: dict[str, Any] = {}
    if _is_crowded(stripes):
        separator = " / "
        text_style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    names = [
        separator.join(plain(shortened(name, 24)) for name in block) for block in stripes.blocks
    ]
    middles = (bounds[:-1] + bounds[1:]) / 2
    ax.set_xticks(middles, names, **text_style)
    ax.tick_params(axis="x", length=0)
    ax.vlines(bounds[1:-1], 0, 1, transform=ax.get_xaxis_transform(), color="black", lw=1)


def _date_axis(ax: "Axes") -> None:
    from matplotlib import dates

    locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
