"""The one constructor: read the columns, plan each segment, and return a table."""

from dataclasses import replace
from typing import Any

from tidyresample import checks
from tidyresample.frames import open_frame
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.interface.resamples import Resamples
from tidyresample.plans.streams import Seed, Stream, resolve_seed
from tidyresample.splitters.segment_data import SegmentData, SmallSegments
from tidyresample.table.layout import Layout
from tidyresample.table.scheme import KeyColumns, Scheme
from tidyresample.table.segments import Segments
from tidyresample.table.selection import Selection


def build(data: Any, scheme: Scheme, seed: Seed = None, **columns: Any) -> Resamples[Any]:
    """`columns` are the user's column arguments, as `read_keys` takes them."""
    source = open_frame(data)
    timed = scheme.design.ordered
    keys = read_keys(source, timed=timed, **columns)
    # A shuffle within bins of ids would move values between subjects.
    keys = replace(keys, bins=bool(keys.breaks) or not scheme.design.permutes)
    layout, caution = lay_out(source, scheme, keys, seed)
    if caution:
        checks.warn(caution)
    return Resamples(Selection.whole(source, layout))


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
) -> KeyColumns:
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
    number = resolve_seed(seed) if scheme.random else None
    segments = Segments.read(source, keys.by, Stream().child(scheme.prefix, number or 0))
    while True:
        data = SegmentData.read(source, keys, segments)
        try:
            layout = data.layout(scheme, scheme.planner(data))
            break
        except SmallSegments as small:
            segments = segments.without(*small.args)
    checks.split_count(layout.count)
    return replace(layout, seed=number, seed_was_drawn=not checks.is_number(seed)), data.warning()
