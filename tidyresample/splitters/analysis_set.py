"""A split's analysis set as data to split again, with the groups, copies and times that it has."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from tidyresample.frames import wrap
from tidyresample.frames.adapter import Names
from tidyresample.frames.columns import Times
from tidyresample.plans.arrays import Array, Rows, positions, unique, within
from tidyresample.plans.codes import Codes, factorize
from tidyresample.splitters.clusters import neighbourhoods
from tidyresample.splitters.segment_data import SegmentData
from tidyresample.table.layout import Layout
from tidyresample.table.segments import Segments, codes_of
from tidyresample.table.split import Split, analysis_source

_INNER_CLUSTERS = 10


def originals(split: Split[Any], own_rows: Rows | None = None) -> Array:
    """A number for each analysis row, which copies share, and which rises with time."""
    (segment, k), known = split._located, split._reader.layout.originals
    rows = segment.own_rows(k, "analysis") if own_rows is None else own_rows
    return positions(rows) if known is None else known[within(segment.rows, rows)]


def inherited_keys(outer: Layout) -> tuple[Hashable, ...]:
    """The columns of an analysis set that identify its rows."""
    return outer.keys.identifying + (outer.scheme.override.columns if outer.scheme.override else ())


def copies_in(split: Split[Any]) -> Codes | None:
    rows = originals(split)
    copies = None if (np.diff(rows) > 0).all() else factorize(rows)
    return copies if copies and len(copies.sizes) < len(rows) else None


def groups_in(split: Split[Any]) -> Codes:
    source, names, rows = (
        split._reader.source,
        split._reader.layout.keys.group,
        split.analysis_rows,
    )
    own = wrap(source.build({name: source.series(name, rows) for name in names}))
    return codes_of([own.column(name) for name in own.columns])


def times_in(split: Split[Any], own_rows: Rows | None = None) -> Array:
    """Numbers that sort as the times do, for the analysis rows or these rows of the segment."""
    source, index = split._reader.source, split._reader.layout.keys.index
    if not index:
        return originals(split, own_rows)
    rows = split.analysis_rows if own_rows is None else within(split._located[0].rows, own_rows)
    return wrap(source.build({"t": source.series(index[0], rows)})).times("t").keys


def skipped_rows(split: Split[Any]) -> slice:
    """The rows of its segment that lie between a forecast's two parts.

    A fit to all of a segment's rows takes the gap of the segment's first split.
    """
    layout, place = split._reader.layout, split._located[0].place
    planned = layout.planned(np.array([split._number]))[1]
    ends = layout.plan.ends(planned if len(planned) else layout.plan.starts[[place]])[:, 0]
    _, last, first, _ = (ends - layout.segments.offsets[place]).tolist()
    return slice(last + 1, first)


def skipped_times(split: Split[Any]) -> int:
    """How many of its segment's times the split leaves out before the assessment set."""
    layout = split._reader.layout
    if not layout.design.forecasts:
        return 0
    rows = skipped_rows(split)
    times = times_in(split, slice(rows.start - 1, rows.stop + 1))
    return len(unique(times)) - 2 + layout.scheme.absent_times


def analysis_set(split: Split[Any], strata: Names) -> SegmentData:
    layout, source = split._reader.layout, analysis_source(split)
    layout.design.require_assessment()
    keys = replace(layout.keys, by=(), inherited=inherited_keys(layout))
    if strata is not None:
        keys = replace(keys.handed_down(), strata=source.names("strata", strata))
    if layout.design.ordered and keys.group:
        raise ValueError(
            "These splits follow both groups and time, and no inner splits do both. Choose them "
            "yourself, with `nested_cv`."
        )
    segments = Segments.read(source, (), split._located[0].stream.child("inner splits", split.seed))
    times = Times(times_in(split)) if layout.design.ordered and not keys.index else None
    data = SegmentData.read(source, keys, segments, times)
    if keys.clusters and not keys.group:
        data.groups = factorize(neighbourhoods(data, _INNER_CLUSTERS))
    elif not keys.group and (copies := copies_in(split)):
        data.groups = Codes(copies.of_row[data.segments.order], copies.sizes)
    return data
