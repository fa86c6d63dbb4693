"""The constructor of every table, which reads the key columns and plans each segment.

Key columns are those that decide the splits, such as strata, groups and times. A segment is the
rows that share a value of `by`. A scheme is a way of resampling, whose planner picks each split's
rows. A layout is those splits with their segments and ids.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import cross
from tidyresample.core.design import Design
from tidyresample.core.layout import Layout, Scheme
from tidyresample.core.lazy_reader import keyed
from tidyresample.core.segment_data import (
    KeyColumns,
    SegmentData,
    SmallSegments,
    level_names,
    levels_of,
)
from tidyresample.core.segments import Segments, distinct_texts
from tidyresample.core.selection import Selection
from tidyresample.frames import is_frame, is_series, open_frame, open_table
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.streams import Seed, Stream, resolve_seed
from tidyresample.table.resamples import Resamples


def build(data: Any, scheme: Scheme, seed: Seed = None, **columns: Any) -> Resamples[Any]:
    """The scheme's table. `columns` are the user's column arguments, as `read_keys` takes them."""
    source, keys = open_with_keys(data, scheme.design, **columns)
    return make_table(source, scheme, keys, seed)


def open_with_keys(
    data: Any, design: Design, *, key: Names = None, **columns: Any
) -> tuple[FrameAdapter, KeyColumns]:
    """Wrap the user's data, and check the arguments that name its key columns.

    This is the first half of `build`. Only after it do a lazy table's rows have an order.
    """
    source = open_table(data)
    keys = read_keys(source, timed=design.ordered, **columns)
    # Permutations and replicate weights (`keeps_rows`) bin numeric strata only with `breaks`: a
    # shuffle within bins of ids would move values between subjects.
    keys = replace(keys, bins=bool(keys.breaks) or not design.keeps_rows)
    if design.hashed:
        keys = replace(keys, group=_hashed_key(source, key))
    return keyed(source, design, keys), keys


def make_table(
    source: FrameAdapter, scheme: Scheme, keys: KeyColumns, seed: Seed
) -> Resamples[Any]:
    """Plan the splits, give any warning, and make the user's table: the second half of `build`."""
    layout, caution = lay_out(source, scheme, keys, seed)
    if caution:
        checks.warn(caution)
    return Resamples(Selection.of(source, layout))


def read_keys(
    source: FrameAdapter,
    *,
    timed: bool = False,
    by: Names = None,
    skip_small: bool = False,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    group: Names = None,
    index: Names = None,
    label_end: Names = None,
    clusters: Names = None,
    row_id: Names = None,
    weights: Names = None,
    survey: tuple[Hashable, ...] = (),
) -> KeyColumns:
    """Check the user's column arguments. Only a `timed` scheme has an index."""
    index = source.time_index(index, by) if timed else None
    keys = KeyColumns(
        by=source.names("by", by),
        skip_small=checks.flag("skip_small", skip_small),
        strata=source.names("strata", strata),
        breaks=None if breaks is None else checks.integer("breaks", breaks, least=2),
        pool=checks.proportion("pool", pool, zero=True),
        group=source.names("group", group),
        clusters=source.names("vars", clusters),
        index=() if index is None else (index,),
        label_end=source.names("label_end", label_end),
        row_id=() if row_id is None else (source.name("row_id", row_id),),
        weights=() if weights is None else (source.name("weights", weights),),
        survey=survey,
    )
    if not keys.strata and (keys.breaks or keys.pool):
        name = "breaks" if keys.breaks else "pool"
        raise ValueError(f"`{name}` has no effect without `strata`. Name the strata, or drop it.")
    if keys.skip_small and not keys.by:
        raise ValueError("`skip_small` has no effect without `by`. Name the segments, or drop it.")
    return keys


def lay_out(
    source: FrameAdapter, scheme: Scheme, keys: KeyColumns, seed: Seed
) -> tuple[Layout, str]:
    """The layout, and one message for anything that the user should know about it."""
    assert scheme.planner is not None
    resolved_seed = resolve_seed(seed) if scheme.random else None
    stream = Stream().child(scheme.prefix, resolved_seed or 0)
    is_hashed = scheme.design.hashed
    if is_hashed:
        segments = Segments.unread(source, keys.by, stream)
    else:
        source.load(keys.by + keys.strata + keys.clusters)
        segments = Segments.read(source, keys.by, stream).in_order_of(source, keys.row_id)

    while True:  # until the planner finds no segment too small
        if is_hashed:  # its keys are read when rows are asked for
            data = SegmentData(source, keys, segments, seed=resolved_seed or 0)
        else:
            data = SegmentData.read(source, keys, segments)
        try:
            layout = Layout.of(data, scheme, scheme.planner(data))
            break
        except SmallSegments as small:  # raised only with `skip_small`
            segments = segments.without(*small.args)
    checks.split_count(layout.plan.count)

    # A hashed table's default seed is not the user's choice, so `nested_cv` may replace it.
    seed_was_chosen = checks.is_number(seed) and not (is_hashed and seed == 0)
    return replace(layout, seed=resolved_seed, seed_was_drawn=not seed_was_chosen), data.warning()


def _hashed_key(source: FrameAdapter, key: Names) -> tuple[Hashable, ...]:
    if key is None:
        raise TypeError("`key` must name the column, or columns, to hash, not None.")
    return source.names("key", key)


@explains_keywords
def make_strata(x: Any, breaks: int | None = None, *, pool: float = 0, strata: Names = None) -> Any:
    """The stratum that the splitters would put each row in.

    - Text, categorical and boolean columns are classes. So are numbers with at most 5 distinct
      values, and whole numbers that look like labels: at most 20 values that average 5 rows
      each, or at most 1,000 values that all have 5 rows.
    - Other numbers, dates and times are cut at their quartiles. A value that is tied across cut
      points is a stratum of its own.
    - Missing values are a stratum of their own, and several columns are crossed.

    Parameters
    ----------
    x : pandas or polars Series or DataFrame
    breaks : int, optional
        Cut into this many bins instead, and cut every numeric column with more values than this.
    pool : float
        Merge the classes that hold less than this share of the rows into one.
    strata : name or list of names, optional
        The columns of a frame to use. By default, all of them.

    Returns
    -------
    Series
        Each row's stratum as text, in the library of `x`. A bin is named by its least and greatest
        value.

    See Also
    --------
    vfold_cv : Folds that balance these strata.
    Resamples.balance : How evenly a table's splits hold them.

    Examples
    --------
    >>> tr.make_strata(cars["weight"], breaks=2).unique().tolist()
    ['[1, 1.3]', '[1.8, 2.1]']
    """
    if not (is_series(x) or is_frame(x)):
        raise TypeError(
            f"`x` must be a pandas or polars Series or DataFrame, not {type(x).__name__}. Wrap it "
            "in one."
        )
    source = open_frame(x.to_frame() if is_series(x) else x, "x")
    keys = read_keys(
        source, strata=source.columns if strata is None else strata, breaks=breaks, pool=pool
    )
    whole = Segments.read(source, (), Stream())
    levels_by_column = {name: levels_of(source, name, keys, whole) for name in keys.strata}
    cells = cross([levels.codes for levels in levels_by_column.values()])
    example_rows = cells.examples()
    names_by_column = []
    for name, levels in levels_by_column.items():
        names = level_names(source, name, whole, levels)
        names_by_column.append([names[code] for code in levels.codes.of_row[example_rows]])
    labels = distinct_texts([" / ".join(cell) for cell in zip(*names_by_column, strict=True)])
    return source.as_series("strata", np.array(labels, dtype=object)[cells.of_row])
