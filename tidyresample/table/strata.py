"""Strata columns of a frame: reading them, and naming their levels for people."""

from collections.abc import Hashable
from itertools import pairwise

import numpy as np

from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.plans.arrays import Positions, positions, within
from tidyresample.plans.offsets import lengths_of
from tidyresample.plans.strata import Levels, read_levels
from tidyresample.table.scheme import KeyColumns
from tidyresample.table.segments import Segments, distinct_texts


def levels_of(source: FrameAdapter, name: Hashable, keys: KeyColumns, segments: Segments) -> Levels:
    column = source.column(name)[segments.order]
    kind = column.kind if keys.bins else "class"
    return read_levels(
        column.values, column.missing, kind, keys.breaks, keys.pool, segments.offsets
    )


def level_names(
    source: FrameAdapter, name: Hashable, segments: Segments, levels: Levels
) -> list[str]:
    """A name for each level of each segment. A bin is named by its least and greatest value."""
    codes = levels.codes

    def texts(rows: Positions) -> list[str]:
        return list(map(key_text, source.values(name, positions(within(segments.order, rows)))))

    names, last = np.array(texts(codes.examples()), dtype=object), codes.starts[1:] - 1
    is_bin = levels.binned.repeat(lengths_of(codes.starts))
    is_bin[last[levels.missing]] = False
    if is_bin.any():
        values = source.column(name)[segments.order].values
        order, bounds = np.lexsort([values, codes.of_row]), codes.bounds()
        spans = zip(
            texts(order[bounds[:-1][is_bin]]), texts(order[bounds[1:][is_bin] - 1]), strict=True
        )
        names[is_bin] = [low if low == high else f"[{low}, {high}]" for low, high in spans]
    names[last[levels.pooled]] = "<pooled>"
    listed = names.tolist()
    return [n for a, b in pairwise(codes.starts.tolist()) for n in distinct_texts(listed[a:b])]
