"""How many rows of each strata level each split's parts hold.

A level is one stratum of one column in one segment, and levels are numbered through all the columns
and segments. A split's place is its position in the table.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import (
    Array,
    Positions,
    joined,
    lengths_of,
    offsets_of,
    positions,
    ranges,
    segment_of,
)
from tidyresample.core.segment_data import level_names, levels_of
from tidyresample.core.selection import Selection
from tidyresample.reports.output import Ours, build_frame, id_columns, repeated


@dataclass(frozen=True)
class Tally:
    """The levels of every segment and strata column, and a count for each split, part and level."""

    # These have an entry for each level.
    segments: Positions
    columns: list[str]
    names: list[str]
    totals: Positions
    # These have an entry for each count: its split's place, its part's, and its level's above.
    places: Positions
    parts: Positions
    levels: Positions
    counts: Positions
    shares: Array


class _Counts(NamedTuple):
    """Some of a tally's counts."""

    places: Positions
    parts: Positions
    levels: Positions
    counts: Positions
    shares: Array


def tally(splits: Selection, strata: Any) -> Tally:
    """Count the levels of these columns, or by default of the table's own strata."""
    source = splits.source
    segments = splits.layout.segments
    keys = splits.layout.keys
    if strata is not None:
        keys = replace(keys, strata=source.names("strata", strata))
    if not keys.strata:
        raise ValueError(
            'This table has no strata. Name the columns to inspect, as in `rs.balance("y")`.'
        )
    columns: list[str] = []
    names: list[str] = []
    codes: list[Codes] = []
    for column in keys.strata:
        levels = levels_of(source, column, keys, segments)
        columns += [str(column)] * len(levels.codes.sizes)
        names += level_names(source, column, segments, levels)
        codes.append(levels.codes)

    pieces = list(_count_in_batches(splits, codes))
    counted = _Counts(
        *(joined([getattr(each, name) for each in pieces]) for name in _Counts._fields)
    )
    order = np.lexsort((counted.levels, counted.parts, counted.places))
    return Tally(
        joined([segment_of(lengths_of(each.starts)) for each in codes]),
        columns,
        names,
        joined([each.sizes for each in codes]),
        *(values[order] for values in counted),
    )


def _count_in_batches(splits: Selection, codes: Sequence[Codes]) -> Iterator[_Counts]:
    """The counts of each part, batch of splits and strata column."""
    first_levels = offsets_of(np.array([len(each.sizes) for each in codes]))[:-1]
    for part_number, part in enumerate(splits.layout.design.parts):
        n_done = 0
        for batch in splits.batches(part):
            places = np.arange(n_done, n_done + len(batch))
            n_done += len(batch)
            segments = batch.segment_places()
            sets = splits.layout.plan.bulk(positions(batch.numbers), part)
            set_sizes = np.where(sets.sizes, sets.sizes, np.nan)  # an empty set has no shares
            for column, first_level in zip(codes, first_levels, strict=True):
                # A split has a count for each level of its own segment, and they lie end to end.
                starts = column.starts[segments]
                n_levels = lengths_of(column.starts)[segments]
                shifts = offsets_of(n_levels)[:-1] - starts
                slots = column.of_row[sets.rows] + shifts.repeat(sets.sizes)
                counts = np.bincount(slots, minlength=n_levels.sum())
                yield _Counts(
                    places=places.repeat(n_levels),
                    parts=np.full(len(counts), part_number),
                    levels=first_level + ranges(starts, n_levels),
                    counts=counts,
                    shares=counts / set_sizes.repeat(n_levels),
                )


def balance(splits: Selection, strata: Any) -> Any:
    """The tally as a frame, with a row for each split, part and level."""
    source = splits.source
    tallied = tally(splits, strata)
    columns = Ours(
        part=repeated(source, list(splits.layout.design.parts), tallied.parts),
        column=repeated(source, tallied.columns, tallied.levels),
        level=repeated(source, tallied.names, tallied.levels),
        count=tallied.counts,
        share=tallied.shares.astype(float),
    )
    return build_frame(source, *id_columns(splits, tallied.places), columns)
