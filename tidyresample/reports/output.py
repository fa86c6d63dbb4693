"""The one place where output frames are built, and where our columns give way to the user's.

`source` is the user's data, whose library the output takes. Our id columns are `split_id`, and for
folds `repeat` and `fold`.
"""

from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tidyresample.arrays.rows import Positions
from tidyresample.core.selection import Selection
from tidyresample.frames.adapter import FrameAdapter

Columns: TypeAlias = Mapping[Any, Any]


class Ours(dict[Any, Any]):
    """Columns that we name. Each takes trailing underscores if the user has one of its name."""


def build_frame(source: FrameAdapter, *groups: Columns, body: FrameAdapter | None = None) -> Any:
    """The groups of columns side by side, and then `body`, in the library of `source`."""
    body_names = dict.fromkeys(body.columns if body else ())
    *group_names, _ = headings(*groups, body_names)
    columns: dict[Hashable, Any] = {}
    for group, names in zip(groups, group_names, strict=True):
        columns.update(zip(names, group.values(), strict=True))
    frame = source.build(columns)
    return source.beside(frame, body.frame) if body and body.width else frame


def headings(*groups: Columns) -> list[list[Hashable]]:
    """The names that each group's columns have in `build_frame`. Earlier groups choose first."""
    taken = {name for group in groups if not isinstance(group, Ours) for name in group}

    def claim(name: Hashable) -> Hashable:
        while name in taken:
            name = f"{name}_"
        taken.add(name)
        return name

    return [list(map(claim, group)) if isinstance(group, Ours) else list(group) for group in groups]


def stem(heading: Hashable) -> str:
    """The name that one of our columns would have had."""
    return str(heading).rstrip("_")


def repeated(source: FrameAdapter, values: Any, places: Positions) -> Any:
    """`values[places]` as a Series, which is much faster for text than through a list."""
    if isinstance(values, list) and not values:
        values = [""]  # so that an empty column is still text
    return source.new_series(values, places)


def key_columns(splits: Selection, segments: Positions) -> dict[Hashable, Any]:
    """The `by` columns in the data's own dtypes, with a row for each place in `segments`."""
    layout = splits.layout
    return {
        name: layout.segments.key_column(splits.source, name, segments) for name in layout.keys.by
    }


def id_columns(
    splits: Selection, places: Positions, without: Container[Hashable] = ()
) -> tuple[Columns, Ours]:
    """The `by` columns, less those named `without`, and our id columns.

    They have a row for each of `places`, which point into `splits`.
    """
    source = splits.source
    ids = Ours(split_id=repeated(source, splits.ids(), places))
    for name, numbers in splits.folds().items():
        ids[name] = numbers[places]
    keys = {
        name: repeated(source, column, places)
        for name, column in key_columns(splits, splits.segment_places()).items()
        if name not in without
    }
    return keys, ids


def tiled(source: FrameAdapter, labels: Mapping[str, Sequence[Any]], times: int) -> Ours:
    """Each list of labels, so many times over."""
    return Ours(
        (name, repeated(source, values, np.tile(np.arange(len(values)), times)))
        for name, values in labels.items()
    )
