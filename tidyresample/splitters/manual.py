"""Splits made by hand, and tables made from other tables."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, overload

import numpy as np

from tidyresample import checks
from tidyresample.frames import open_frame
from tidyresample.frames.source import Source
from tidyresample.plans.base import Array, Plan, Rows, complement, positions, size
from tidyresample.plans.listed import Listed, Reversed
from tidyresample.plans.streams import Seed
from tidyresample.splitters.build import lay_out
from tidyresample.table.design import BOOTSTRAP, FORECASTS, Design
from tidyresample.table.labels import Labels, Named, Numbered
from tidyresample.table.layout import Layout, Roles, Scheme, Segment
from tidyresample.table.reader import Reader
from tidyresample.table.resamples import Resamples, splits_of
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT, Split


def make_splits(data: FrameT, analysis: Any, assessment: Any = None) -> Split[FrameT]:
    """A split from rows that you choose.

    Parameters
    ----------
    analysis, assessment : 0-based positions, or a boolean mask
        Positions keep their order and may repeat. No row may be on both sides. By default the
        assessment set is every row that is not analysed.

    Examples
    --------
    >>> tr.make_splits(cars, cars["weight"] < 2).assessment_rows
    array([6, 7])
    """
    source = open_frame(data)
    fitted = _read_rows("analysis", analysis, source)
    held = (
        complement(fitted, source.n)
        if assessment is None
        else _read_rows("assessment", assessment, source)
    )
    require_sound(fitted, held)
    return _table(source, Roles(), [(fitted, held)], Numbered("Split", 1), Design())[0]


def manual_rset(
    splits: Iterable[Split[FrameT]], ids: Sequence[str] | None = None
) -> Resamples[FrameT]:
    """A table of splits of one frame, made by `make_splits` or picked from other tables.

    Parameters
    ----------
    ids : list of str, optional
        A distinct name for each split. By default `Split1`, `Split2` and so on.

    Examples
    --------
    >>> halves = [tr.make_splits(cars, range(4)), tr.make_splits(cars, range(4, 8))]
    >>> tr.manual_rset(halves, ["light", "heavy"])["heavy"]
    <Split heavy: 4 analysis, 4 assessment>
    """
    listed = [] if isinstance(splits, Split) or not isinstance(splits, Iterable) else list(splits)
    if not listed or not all(isinstance(split, Split) for split in listed):
        raise TypeError(
            "`splits` must be a list of one or more splits. Make each with `make_splits`."
        )
    first = listed[0]._reader
    for reader in dict.fromkeys(split._reader for split in listed):
        if reader.layout.scheme.edit is not None:
            raise ValueError(
                "`splits` cannot come from `permutations` or use `draw_id`, which change columns."
            )
        if not first.source.holds_the_same(reader.source):
            raise ValueError("`splits` must all be splits of the same frame. Make them from one.")
    rows = [(split.analysis_rows, split.assessment_rows) for split in listed]
    for fitted, held in rows:
        require_sound(fitted, held)
    labels = Numbered("Split", len(rows)) if ids is None else _named(ids, len(rows))
    return _table(
        first.source,
        first.layout.roles.handed_down(),
        rows,
        labels,
        first.layout.design & FORECASTS,
    )


@overload
def reverse_splits(x: Split[FrameT]) -> Split[FrameT]: ...
@overload
def reverse_splits(x: Resamples[FrameT]) -> Resamples[FrameT]: ...
def reverse_splits(x: Any) -> Any:
    """Swap the analysis and assessment sets of a split or a table. Result columns are dropped.

    Examples
    --------
    >>> tr.reverse_splits(tr.vfold_cv(cars, v=4, seed=1))[0]
    <Split Fold1: 2 analysis, 6 assessment>
    """
    if isinstance(x, Split):
        return reverse_splits(
            Resamples[Any](Selection(x._reader, range(x._number, x._number + 1)))
        )[0]
    splits = splits_of(x, "x")
    layout, old = splits.layout, splits.layout.scheme
    old.design.require_assessment()
    if not splits.sizes("assessment").all():
        raise ValueError(
            "A split with nothing to assess would have nothing to analyse. Filter it out first."
        )
    planner = old.planner and partial(_plan_reversed, old.planner)
    scheme = replace(
        old,
        title=f"{old.title}, reversed",
        design=Design(ordered=old.design.ordered),
        planner=planner,
        inner=None,
    )
    segments = [replace(segment, plan=Reversed(segment.plan)) for segment in layout.segments]
    reader = Reader(splits.source, replace(layout, scheme=scheme, segments=segments))
    return Resamples(Selection(reader, splits.numbers))


def reshuffle_rset(rs: Resamples[FrameT], seed: Seed = None) -> Resamples[FrameT]:
    """Draw a table again, with the same arguments and a new seed. Result columns are dropped.

    Examples
    --------
    >>> folds = tr.vfold_cv(cars, v=4, repeats=2, seed=1)
    >>> tr.reshuffle_rset(folds, seed=2).fingerprint == folds.fingerprint
    False
    """
    splits = splits_of(rs)
    scheme = splits.layout.scheme
    if scheme.planner is None or not scheme.random:
        raise ValueError(
            f"`rs` must come from a random splitter, such as `vfold_cv`, to be drawn again. "
            f"This one is: {scheme.title}."
        )
    layout, _ = lay_out(splits.source, scheme, splits.layout.roles, seed)
    return Resamples(Selection(Reader(splits.source, layout), splits.numbers))


def require_sound(analysis: Rows, assessment: Rows) -> None:
    if not size(analysis):
        raise ValueError("`analysis` must hold at least one row.")
    shared = np.isin(positions(assessment), positions(analysis))
    if shared.any():
        rows = checks.listing(np.unique(positions(assessment)[shared]).tolist())
        raise ValueError(
            f"`analysis` and `assessment` must not overlap, which would leak, but both hold rows "
            f"{rows}. Leave them out of one side; for all rows on both, use `apparent`."
        )


def _table(
    source: Source, roles: Roles, rows: Sequence[tuple[Rows, Rows]], labels: Labels, design: Design
) -> Resamples[Any]:
    segment = Segment(slice(0, source.n), Listed(rows), labels)
    if all(size(fitted) == source.n for fitted, _ in rows):
        design = BOOTSTRAP
    layout = Layout(Scheme("Hand-made splits", design, random=False), roles, [segment])
    return Resamples(Selection.whole(source, layout))


def _read_rows(name: str, given: Any, source: Source) -> Array:
    if source.mislabels(given):
        raise ValueError(
            f"`{name}` is read by position, but it holds index labels, or a mask with another "
            "index than the data. Make a mask from the data itself, as in "
            "`df.index.isin(labels)`."
        )
    n = source.n
    rows = np.arange(n)[given] if isinstance(given, slice) else np.array(given)
    if rows.dtype == object and rows.ndim == 1:
        rows = np.array(rows.tolist())
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "biu"):
        raise TypeError(
            f"`{name}` must be a list of whole positions or a boolean mask, with no missing "
            f"values, not {type(given).__name__} of {rows.dtype}."
        )
    if rows.dtype == bool:
        if len(rows) != n:
            raise ValueError(
                f"A mask in `{name}` must have one value for each of {n:,} rows, not {len(rows):,}."
            )
        return np.flatnonzero(rows)
    outside = rows[(rows < 0) | (rows >= n)]
    if len(outside):
        raise ValueError(
            f"`{name}` must hold positions from 0 to {n - 1:,}, not "
            f"{checks.listing(outside.tolist())}. They count rows, and are not index labels."
        )
    return rows.astype(np.intp)


def _named(ids: Sequence[str], count: int) -> Named:
    names = [ids] if isinstance(ids, str) else [str(name) for name in ids]
    if len(names) != count or len(set(names)) != count or "Apparent" in names:
        raise ValueError(
            f"`ids` must be {count:,} distinct names other than 'Apparent', one for each split, "
            f"not {checks.listing(names)}."
        )
    return Named(names)


def _plan_reversed(planner: Any, piece: Any) -> Plan:
    return Reversed(planner(piece))
