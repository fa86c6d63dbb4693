"""A split of a lazy table, as a query that has not been run.

A *part* is a split's analysis or assessment set, and a *segment* is the rows that share their `by`
keys. In *hashed* splits, a row's part follows from a hash of its key. Positions refer to the rows
as sorted by the key columns.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tidyresample.arrays.rows import Positions, Rows, positions, size, take_rows
from tidyresample.core.design import Design
from tidyresample.core.hashed_query import HashedQuery, hashed_part
from tidyresample.core.layout import Layout
from tidyresample.core.reader import Reader
from tidyresample.core.segment_data import KeyColumns
from tidyresample.frames import open_table
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.engines.query import Query
from tidyresample.plans.base import Part

if TYPE_CHECKING:  # it imports polars
    from tidyresample.frames.lazy_adapter import LazyAdapter


class LazyReader(Reader):
    """Writes each part as a filter on a hash, a filter on ranges of time, or a join on keys."""

    source: "LazyAdapter"

    def __init__(self, source: FrameAdapter, layout: Layout) -> None:
        super().__init__(source, layout)
        if layout.design.hashed:
            self.hashed_query = HashedQuery(self.source, layout)
        # Splits that were picked by hand may claim to be purged, but have no planner.
        purged = layout.design.purged and layout.scheme.planner is not None
        sorted_by_time = bool(layout.keys.index) and not layout.keys.row_id
        self._parts_are_time_ranges = sorted_by_time and (layout.plan.contiguous or purged)

    def view(self, number: int, part: Part, columns: Any, ignore_index: bool = False) -> Any:
        query = self._query(number, part)
        names = open_table(query.native).names("columns", columns, keys=False)
        return query.keep(names or query.columns).native

    def part_source(self, number: int, part: Part) -> FrameAdapter:
        """A part as a table of its own: lazy if a query can give its rows once each, in order."""
        # Rows that are only listed need a join, which not every engine is given.
        is_filter = self.layout.design.hashed or self._parts_are_time_ranges
        if (is_filter or self.source.query.joins) and self.layout.scheme.override is None:
            rows = positions(self.rows(number, part))
            if (rows[1:] > rows[:-1]).all():
                return self.source.part(self._query(number, part), rows)
        return super().part_source(number, part)

    def joined(self, parts: Sequence[Positions]) -> tuple[FrameAdapter, Positions]:
        """The rows of some parts as one lazy table, and the place there of each.

        They stay in the order of their keys, and not part after part.
        """
        rows = np.concatenate(parts)
        ascending = np.sort(rows)
        if self.layout.keys.index:
            query = self.source.in_ranges(parts, (), self.layout.keys.index)
        else:
            query = self.source.at(ascending, {})
        return self.source.part(query, ascending), ascending.searchsorted(rows)

    def require_known_order(self, caller: str) -> None:
        """Refuse parts whose rows may come in any order: those with no `row_id` or unique times."""
        if not (self._parts_are_time_ranges and self.source.is_unique):
            self.source.require_row_order(caller)

    def segments_query(self, places: Positions) -> Query:
        """The rows of the segments at these places."""
        by = self.layout.keys.by
        if not by:
            return self.source.query
        segments = self.layout.segments
        keys = [
            {name: segments.key_column(self.source, name, np.array([place])) for name in by}
            for place in places
        ]
        return self.source.query.having(keys)

    def _query(self, number: int, part: Part) -> Query:
        """The query for one part of a split, as a filter if it can be, and otherwise as a join."""
        layout = self.layout
        keys = layout.keys
        is_apparent = layout.labels.own_numbers(np.array([number]))[0] < 0  # it has all the rows
        # Splits that were picked by hand have no planner, and so no rule to filter by.
        if layout.design.hashed and (is_apparent or layout.scheme.planner):
            segment, k = layout.locate(number)
            query = self.segments_query(np.array([segment]))
            if is_apparent:
                return query
            return hashed_part(query, keys.group, layout.plan.segment(segment), k, part)
        if self._parts_are_time_ranges and not is_apparent:
            stretches = self._stretches(number, part)
            return self.source.in_ranges(stretches, keys.by, keys.index + keys.label_end)
        rows = positions(layout.rows(number, part))
        return self.source.at(rows, layout.written(self.source, number, part))

    def _stretches(self, number: int, part: Part) -> list[Rows]:
        """A part's unbroken runs of time. A purged analysis set has one on each side."""
        plan = self.layout.plan
        rows = plan.rows(number, part)
        pieces: list[Rows] = [rows]
        if not isinstance(rows, slice):
            other_part: Part = "assessment" if part == "analysis" else "analysis"
            start_of_other = positions(plan.rows(number, other_part))[:1]
            pieces = list(np.split(rows, rows.searchsorted(start_of_other)))
        return [take_rows(self.layout.segments.order, piece) for piece in pieces if size(piece)]


def keyed(source: FrameAdapter, design: Design, keys: KeyColumns) -> FrameAdapter:
    """The data with its rows in a fixed order, which a frame has already.

    Two runs of a query may order its rows differently, so its positions must follow from columns.
    """
    if not source.lazy:
        return source
    table = cast("LazyAdapter", source)
    query = table.query
    if design.hashed:
        for name in keys.group:
            query.key_kind(name)  # refuses a type that has no hash
    parts_are_filters = design.hashed or (design.ordered and not design.replicates)
    if not (parts_are_filters or query.joins):
        raise TypeError(
            f"A {query.kind} takes the time splitters, and `hash_initial_split`, `hash_vfold_cv`, "
            f"`hash_mc_cv` and `hash_bootstraps`. For this one, call `{query.to_polars}` on it "
            "first."
        )
    if keys.row_id:
        return table.keyed(keys.row_id, unique=True)
    if design.permutes or not (keys.group or keys.index):
        raise TypeError(
            "`row_id` must name a unique column, because a LazyFrame may give its rows in another "
            "order each time, which would put some on both sides. If it has no id, number the rows "
            'straight after the scan: `pl.scan_parquet(path).with_row_index("row_id")`. Or call '
            "`.collect()` on it first."
        )
    return table.keyed(keys.by + keys.index + keys.label_end + keys.group, unique=False)
