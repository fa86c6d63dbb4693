"""A few segments of a lazy table as a table of their own, so that no other rows are collected.

A *segment* is the rows that share their `by` keys. A *plan* gives each split's positions among the
rows, and a *planner* makes one.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from tidyresample.arrays.rows import (
    Positions,
    elements_of,
    offsets_of,
    positions,
    ranges,
    take_rows,
    unique,
)
from tidyresample.core.labels import Named
from tidyresample.core.layout import Layout, Planner
from tidyresample.core.lazy_reader import LazyReader
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.segments import Segments
from tidyresample.core.selection import Selection
from tidyresample.plans.derived import Moved

_MOST_SEGMENTS = 100  # each is one more condition in the query
# Each table's narrowed readers that results still hold. Runs must share one to share positions.
_NARROWED: WeakKeyDictionary[LazyReader, WeakValueDictionary[bytes, LazyReader]] = (
    WeakKeyDictionary()
)


def narrowed(splits: Selection) -> Selection:
    """The splits on a query of their own segments alone, if that saves collecting other rows.

    Only positions change, and users never see those.
    """
    reader = splits.reader
    layout = splits.layout
    if not isinstance(reader, LazyReader) or splits.source.has_row_order:
        return splits
    if layout.design.replicates or layout.scheme.apparent:
        return splits
    kept = unique(splits.segment_places())
    if not 0 < len(kept) < min(len(layout.segments), _MOST_SEGMENTS):
        return splits

    kept_splits = ranges(layout.plan.starts[kept], layout.counts[kept])  # all of those segments'
    in_use = _NARROWED.setdefault(reader, WeakValueDictionary())
    narrow = in_use.get(kept.tobytes())
    if narrow is None and layout.design.hashed and layout.scheme.planner:
        narrow = _planned_again(reader, kept, layout.scheme.planner)
    elif narrow is None:
        narrow = _moved(reader, kept, kept_splits)
    in_use[kept.tobytes()] = narrow
    numbers = kept_splits.searchsorted(positions(splits.numbers))
    return replace(splits, reader=narrow, numbers=numbers)


def _planned_again(reader: LazyReader, kept: Positions, planner: Planner) -> LazyReader:
    """A reader of the `kept` segments of hashed splits, where a row's side needs no other row."""
    old = reader.layout
    source = reader.source.where(reader.segments_query(kept))
    segments = Segments.unread(source, old.keys.by, old.segments.stream)
    data = SegmentData(source, old.keys, segments, seed=old.seed or 0)
    layout = Layout.of(data, old.scheme, planner(data))
    return LazyReader(source, replace(layout, seed=old.seed))


def _moved(reader: LazyReader, kept: Positions, kept_splits: Positions) -> LazyReader:
    """A reader of the `kept` segments, with the old plan's rows at their new positions."""
    old = reader.layout
    places_of_kept = elements_of(old.segments.offsets, kept)  # in the segments' order
    old_order = positions(take_rows(old.segments.order, places_of_kept))
    kept_rows = np.sort(old_order)
    source = reader.source.part(reader.segments_query(kept), kept_rows)
    segments = Segments(
        order=kept_rows.searchsorted(old_order),
        offsets=offsets_of(old.segments.sizes[kept]),
        keys=old.segments.keys_at(kept),
        stream=old.segments.stream,
    )

    # Each split's positions move back by the rows of the earlier segments that were left out.
    split_counts = old.counts[kept]
    shifts = old.segments.offsets[kept] - segments.offsets[:-1]
    plan = Moved(old.plan, kept_splits, shifts.repeat(split_counts), offsets_of(split_counts))

    folds = old.labels.repeat_and_fold(kept_splits) if old.scheme.has_folds else None
    labels = Named(old.labels.ids(kept_splits), old.labels.own_numbers(kept_splits), folds)
    layout = Layout.of(SegmentData.read(source, old.keys, segments), old.scheme, plan)
    return LazyReader(source, replace(layout, labels=labels, seed=old.seed))
