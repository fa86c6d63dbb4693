"""How many rows of each strata level each split's parts hold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tidyresample.plans.base import Array
from tidyresample.table.layout import Segment
from tidyresample.table.selection import Selection, named_apart
from tidyresample.table.strata import level_names, levels_of


@dataclass(frozen=True)
class Tally:
    """Consecutive splits of one segment. `counts` and `shares` are by split, part and level."""

    segment: Segment
    levels: list[tuple[str, str]]
    totals: Array
    counts: Array
    shares: Array


def tallies(splits: Selection, strata: Any) -> Iterator[Tally]:
    source, layout, roles = splits.source, splits.layout, splits.layout.roles
    if strata is not None:
        roles = replace(roles, strata=source.names("strata", strata))
    if not roles.strata:
        raise ValueError(
            'This table has no strata. Name the columns to inspect, as in `rs.balance("y")`.'
        )
    columns, last = {name: source.column(name) for name in roles.strata}, None
    for segment, ks in layout.runs(splits.numbers):
        if segment is not last:
            names, codes, last = list[tuple[str, str]](), [], segment
            for name, whole in columns.items():
                levels = levels_of(column := whole[segment.rows], roles)
                names += [
                    (str(name), text)
                    for text in level_names(source, name, column, segment.rows, levels)
                ]
                codes.append(levels.codes)
        counts = np.empty((len(ks), len(layout.design.parts), len(names)), dtype=np.int64)
        for line, place in np.ndindex(counts.shape[:2]):
            (rows,) = segment.own_rows(ks[line : line + 1], layout.design.parts[place])
            counts[line, place] = np.concatenate(
                [np.bincount(c[rows], None, len(s)) for c, s in codes]
            )
        sizes = counts.sum(axis=2, keepdims=True) / len(columns)
        totals = np.concatenate([each.sizes for each in codes])
        yield Tally(segment, names, totals, counts, counts / np.where(sizes, sizes, np.nan))


def balance(splits: Selection, strata: Any) -> Any:
    found = list(tallies(splits, strata))
    lines = [tally.counts[0].size for tally in found for _ in tally.counts]
    keys, ids = splits.id_columns(np.array(lines, dtype=np.intp))
    parts = splits.layout.design.parts
    labels = [
        (part, *level)
        for tally in found
        for _ in tally.counts
        for part in parts
        for level in tally.levels
    ]
    for place, heading in enumerate(("part", "column", "level")):
        ids[heading] = [label[place] for label in labels]
    ids["count"] = np.concatenate(
        [np.empty(0, np.int64), *(tally.counts.ravel() for tally in found)]
    )
    ids["share"] = np.concatenate([[], *(tally.shares.ravel() for tally in found)])
    return splits.source.build(keys | named_apart(ids, keys))
