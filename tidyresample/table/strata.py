"""Strata columns of a frame: reading them, and naming their levels for people."""

from collections.abc import Hashable

import numpy as np

from tidyresample.frames.columns import Column, key_text
from tidyresample.frames.source import Source
from tidyresample.plans.base import Array, Rows, positions
from tidyresample.plans.strata import Levels, read_levels
from tidyresample.table.layout import Roles


def levels_of(column: Column, roles: Roles) -> Levels:
    kind = column.kind if roles.bins else "class"
    return read_levels(column.values, column.missing, kind, roles.breaks, roles.pool)


def level_names(
    source: Source, name: Hashable, column: Column, rows: Rows, levels: Levels
) -> list[str]:
    """`column` and `levels` cover `rows`. A bin is named by its least and greatest value."""

    def texts(own_rows: Array) -> list[str]:
        return [key_text(value) for value in source.values(name, positions(rows)[own_rows])]

    names = texts(levels.codes.examples())
    if levels.binned:
        members = levels.codes.members()
        members = members[: len(members) - levels.missing]
        lows = texts(np.array([own[column.values[own].argmin()] for own in members]))
        highs = texts(np.array([own[column.values[own].argmax()] for own in members]))
        spans = zip(lows, highs, strict=True)
        names[: len(members)] = [low if low == high else f"[{low}, {high}]" for low, high in spans]
    if levels.pooled:
        names[-1] = "<pooled>"
    return distinct_texts(names)


def distinct_texts(texts: list[str]) -> list[str]:
    """Different keys can print alike: ("a/b", "c") and ("a", "b/c") do."""
    if len(set(texts)) == len(texts):
        return texts
    seen: dict[str, None] = {}
    for text in texts:
        while text in seen:
            text += "_"
        seen[text] = None
    return list(seen)
