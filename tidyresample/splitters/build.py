"""The one constructor: read the columns, plan each segment, and return a table."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from tidyresample import checks
from tidyresample.frames import open_frame
from tidyresample.frames.columns import Column, Times, key_text
from tidyresample.frames.source import Names, Source
from tidyresample.plans.base import Array, Rows, compact, size, within
from tidyresample.plans.codes import Codes, cross, factorize
from tidyresample.plans.strata import inverse
from tidyresample.plans.streams import Seed, Stream, resolve_seed
from tidyresample.splitters.piece import Piece
from tidyresample.table.labels import Numbered
from tidyresample.table.layout import Layout, Roles, Scheme, Segment
from tidyresample.table.resamples import Resamples
from tidyresample.table.selection import Selection
from tidyresample.table.strata import distinct_texts, levels_of


def build(data: Any, scheme: Scheme, seed: Seed = None, **roles: Any) -> Resamples[Any]:
    """`roles` are the user's column arguments, as `read_roles` takes them."""
    source = open_frame(data)
    timed = scheme.design.ordered
    keys = read_roles(source, timed=timed, **roles)
    # A shuffle within bins of ids would move values between subjects.
    keys = replace(keys, bins=bool(keys.breaks) or not scheme.design.permutes)
    layout, caution = lay_out(source, scheme, keys, seed)
    if caution:
        checks.warn(caution)
    return Resamples(Selection.whole(source, layout))


def read_roles(
    source: Source,
    *,
    timed: bool = False,
    by: Names = None,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    group: Names = None,
    index: Names = None,
    clusters: Names = None,
) -> Roles:
    index = source.time_index(index, by) if timed else None
    roles = Roles(
        by=source.names("by", by),
        strata=source.names("strata", strata),
        breaks=None if breaks is None else checks.whole("breaks", breaks, least=2),
        pool=checks.share("pool", pool, zero=True),
        group=source.names("group", group),
        clusters=source.names("vars", clusters),
        index=() if index is None else (index,),
    )
    if not roles.strata and (roles.breaks or roles.pool):
        name = "breaks" if roles.breaks else "pool"
        raise ValueError(f"`{name}` has no effect without `strata`. Name the strata, or drop it.")
    return roles


def lay_out(source: Source, scheme: Scheme, roles: Roles, seed: Seed) -> tuple[Layout, str]:
    """The layout, and one message for anything that the user should know about it."""
    assert scheme.planner is not None
    number = resolve_seed(seed) if scheme.random else None
    stream = Stream().child(scheme.prefix, number or 0)
    segments: list[Segment] = []
    caution, n_cautioned, n_splits = "", 0, 0
    for piece, key, label in pieces_of(source, roles, stream):
        try:
            plan = scheme.planner(piece)
        except ValueError as error:
            raise ValueError(_where(roles.by, key) + str(error)) from error.__cause__
        checks.split_count(n_splits := n_splits + plan.count + scheme.apparent)
        labels = Numbered(scheme.prefix, plan.count // plan.repeats, plan.repeats, scheme.padded)
        segments.append(
            Segment(piece.rows, plan, labels, piece.stream, key, label, piece.strata, piece.groups)
        )
        if piece.cautions and not caution:
            caution = _where(roles.by, key) + " ".join(message() for message in piece.cautions)
        n_cautioned += bool(piece.cautions)
    if n_cautioned > 1:
        caution += f" The same problem is in {checks.counted(n_cautioned - 1, 'other segment')}."
    return Layout(
        scheme, roles, segments, number, seed_was_drawn=not checks.is_number(seed), stream=stream
    ), caution


def pieces_of(
    source: Source, roles: Roles, stream: Stream, order: Array | None = None
) -> Iterator[tuple[Piece, tuple[Any, ...], str]]:
    """Each segment's columns, key and id prefix. Rows keep their places in `order`, if given."""
    strata = [source.column(name) for name in roles.strata]
    groups = [source.column(name) for name in roles.group]
    for name, column in zip(roles.group, groups, strict=True):
        column.require_complete("group", name)
    times = source.times(roles.index[0]) if roles.index else None
    places = None if order is None else inverse(order)
    for rows, key, label in segments_of(source, roles.by):
        rows = rows if places is None else within(rows, places[rows].argsort())
        own_stream = stream.child(*map(key_text, key)) if key else stream
        yield _piece(source, roles, rows, own_stream, strata, groups, times), key, label


def segments_of(
    source: Source, by: Sequence[Hashable]
) -> Iterator[tuple[Rows, tuple[Any, ...], str]]:
    """Each segment's rows, key and id prefix, sorted by key."""
    if not by:
        yield slice(0, source.n), (), ""
        return
    codes = codes_of([source.column(name) for name in by])
    order, ends = codes.order(), codes.sizes.cumsum()
    keys = list(zip(*(source.values(name, order[ends - 1]) for name in by), strict=True))
    labels = distinct_texts(["/".join(map(key_text, key)) for key in keys])
    for (start, stop), key, label in zip(pairwise([0, *ends.tolist()]), keys, labels, strict=True):
        yield compact(order[start:stop]), key, label + "/"


def codes_of(columns: Sequence[Column]) -> Codes:
    return cross([factorize(column.values, column.missing) for column in columns])


def _piece(
    source: Source,
    roles: Roles,
    rows: Rows,
    stream: Stream,
    strata: Sequence[Column],
    groups: Sequence[Column],
    times: Times | None,
) -> Piece:
    if times is not None:
        keys = times.keys[rows]
        if (keys[1:] < keys[:-1]).any():
            order = factorize(keys).order()
            rows, keys = within(rows, order), keys[order]
        times = replace(times, keys=keys)
    columns = [column[rows] for column in strata]
    levels = tuple(levels_of(column, roles) for column in columns)
    codes = codes_of([column[rows] for column in groups]) if groups else None
    return Piece(source, roles, rows, size(rows), stream, columns, levels, codes, times)


def _where(by: Sequence[Hashable], key: Sequence[Any]) -> str:
    pairs = ", ".join(f"{name!r} is {key_text(value)}" for name, value in zip(by, key, strict=True))
    return f"In the segment where {pairs}: " if by else ""
