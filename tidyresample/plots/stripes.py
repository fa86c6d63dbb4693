"""Where each row goes along the horizontal axis of `plot_splits`.

The axis is cut into stripes, each of which holds some neighbouring rows. A block is the rows of one
stratum, or of one group, which stand together.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tidyresample.arrays.codes import Codes, cross
from tidyresample.arrays.rows import Array, Positions, positions, take_rows, unique
from tidyresample.core.segment_data import KeyColumns, level_names, levels_of
from tidyresample.core.selection import Selection
from tidyresample.frames.adapter import Names
from tidyresample.frames.columns import key_text
from tidyresample.plans.calendar import Clock

_MOST_STRIPES = 400
_MOST_BLOCKS = 24


@dataclass(frozen=True)
class Stripes:
    """Equal stretches of the axis. Rows that are sorted by a column form named blocks."""

    of_row: Positions  # the stripe that each row of the data is in
    extent: tuple[Any, Any]  # the two ends of the axis
    label: str  # of the axis
    blocks: Sequence[tuple[str, ...]] = ()  # each block's level of each column
    bounds: Array | None = None  # of the blocks, along the axis


def stripes_of(splits: Selection, strata: Names) -> Stripes:
    """Lay the rows out by strata, or else by time, or else by group, or else as they come."""
    source = splits.source
    layout = splits.layout
    keys = layout.keys
    if strata is not None:
        keys = replace(keys, strata=source.names("strata", strata))
    if keys.strata:
        return _by_strata(splits, keys)
    if keys.index:
        return _in_time(splits, keys.index[0])
    if layout.groups is not None and keys.group and not layout.design.ordered:
        return _by_group(splits, layout.groups)
    return _in_rows(np.arange(source.n), source.n, "row")


def _by_strata(splits: Selection, keys: KeyColumns) -> Stripes:
    """Sort the rows into a block for each combination of the strata's levels."""
    source = splits.source
    segments = splits.layout.segments
    columns = [levels_of(source, name, keys, segments) for name in keys.strata]
    blocks = cross([levels.codes for levels in columns])
    examples = blocks.examples()[:_MOST_BLOCKS]
    names = []
    for name, levels in zip(keys.strata, columns, strict=True):
        name_of_level = np.array(level_names(source, name, segments, levels))
        names.append(name_of_level[levels.codes.of_row[examples]])
    return _in_blocks(splits, keys.strata, blocks, names)


def _by_group(splits: Selection, groups: Codes) -> Stripes:
    """Sort the rows into a block for each group."""
    columns = splits.layout.keys.group
    examples = groups.examples()[:_MOST_BLOCKS]
    rows = positions(take_rows(splits.layout.segments.order, examples))
    names = [[key_text(value) for value in splits.source.values(name, rows)] for name in columns]
    return _in_blocks(splits, columns, groups, names)


def _in_rows(places: Positions, n_places: int, label: str) -> Stripes:
    """An axis that counts rows. `places` is each row's position along it."""
    n_stripes = min(n_places, _MOST_STRIPES)
    if n_places >= 2 * n_stripes:
        label += f" (a stripe shows the mix of about {n_places / n_stripes:,.0f})"
    # A row goes in the stripe that holds its middle, which is half a place further on.
    of_row = (2 * places + 1) * n_stripes // (2 * n_places)
    return Stripes(of_row, (-0.5, n_places - 0.5), label)


def _in_blocks(
    splits: Selection, columns: Sequence[Hashable], blocks: Codes, names: Sequence[Any]
) -> Stripes:
    """An axis of rows that are sorted into blocks, which are named if they are few.

    `blocks` follow the segments' order of rows. For each column, `names` has each block's level.
    """
    layout = splits.layout
    n = len(blocks.of_row)
    places = np.zeros(splits.source.n, dtype=np.intp)
    places[take_rows(layout.segments.order, blocks.order())] = np.arange(n)
    label = f"rows, sorted by {', '.join(map(str, (*layout.keys.by, *columns)))}"
    stripes = _in_rows(places, n, label)
    if len(blocks.sizes) > _MOST_BLOCKS:
        return stripes
    return replace(stripes, blocks=list(zip(*names, strict=True)), bounds=blocks.bounds() - 0.5)


def _in_time(splits: Selection, index: Hashable) -> Stripes:
    """An axis of local time, with a stripe for each typical step between times, up to the limit."""
    times = splits.source.times(index)
    keys = Clock(1, times.to_wall).wall(times.keys)
    distinct = unique(keys)
    step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 1.0
    low = distinct[0] - step / 2
    high = distinct[-1] + step / 2
    n_stripes = min(max(round((high - low) / step), 1), _MOST_STRIPES)
    of_row = ((keys - low) / (high - low) * n_stripes).astype(np.intp).clip(0, n_stripes - 1)

    label = str(index)
    per_second = times.per_second or 1
    if times.dated:
        first, last = (np.datetime64(int(end / per_second * 10**6), "us") for end in (low, high))
        return Stripes(of_row, (first, last), label)
    if times.per_second:  # the index holds durations
        label += " (seconds)"
    return Stripes(of_row, (low / per_second, high / per_second), label)
