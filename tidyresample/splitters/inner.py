"""Splits of an analysis set that follow its table's design.

Groups stay whole, the copies of a row stay together, and time runs forwards with the same gap.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames import wrap
from tidyresample.frames.columns import Times
from tidyresample.frames.source import Names
from tidyresample.plans.base import Array, Plan, Rows, positions, within
from tidyresample.plans.codes import Codes, factorize
from tidyresample.plans.groups import Loads, label_groups
from tidyresample.plans.partitions import Partitions, fold_sizes, holdout_sizes, label_rows
from tidyresample.plans.windows import Windows, cut_between_times
from tidyresample.splitters.build import codes_of
from tidyresample.splitters.clusters import neighbourhoods
from tidyresample.splitters.piece import Piece
from tidyresample.table.design import FOLDS, FORECASTS, HOLDOUTS, Design
from tidyresample.table.initial import InitialSplit
from tidyresample.table.labels import Numbered
from tidyresample.table.layout import Layout, Scheme, Segment
from tidyresample.table.resamples import Resamples
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT, Split
from tidyresample.table.strata import levels_of

_INNER_CLUSTERS = 10
_SPLITS_INSPECTED = 5


def inner_folds(
    split: Split[FrameT], v: int, strata: Names = None, *, partition: bool = False
) -> Resamples[FrameT]:
    """`v` splits of `split.analysis()`, or fewer if it has too few groups or times.

    Splits in time assess the last `v` stretches from the rows before each. A caller that needs
    every row assessed once passes `partition`, and gets contiguous stretches as folds instead.
    """
    piece = _analysis_set(split, strata)
    if piece.times is None:
        v = min(v, _count_units(piece))
        return _table(
            split, piece, FOLDS, Partitions(_labeller(piece, fold_sizes(piece.n, v)), 1, range(v))
        )
    bounds = piece.time_bounds()
    n_times, gap = len(bounds) - 1, 0 if partition else _gap(split)
    _require_times(n_times, gap)
    if partition:
        v = min(v, n_times)
        labels = np.arange(v).repeat(fold_sizes(n_times, v)).repeat(np.diff(bounds))
        design = replace(FOLDS, ordered=True)
        return _table(split, piece, design, Partitions([labels].__getitem__, 1, range(v)))
    v = min(v, n_times - gap - 1)
    length = (n_times - gap) // (v + 1)
    starts = n_times - length * np.arange(v, 0, -1)
    edges = np.array([0 * starts, starts - gap, starts, starts + length])
    return _table(split, piece, FORECASTS, Windows(bounds[edges]))


def inner_holdout(
    split: Split[FrameT], prop: Fraction | float, strata: Names = None
) -> Split[FrameT]:
    """One split of `split.analysis()`, which analyses about `prop` of its rows."""
    piece, share = _analysis_set(split, strata), checks.share("prop", prop)
    if piece.times is None:
        _count_units(piece)
        fitted = int(np.clip(holdout_sizes(piece.n, [share])[0], 1, piece.n - 1))
        plan = Partitions(_labeller(piece, np.array([fitted, piece.n - fitted])), 1, range(1, 2))
        return InitialSplit.of(_table(split, piece, HOLDOUTS, plan)[0])
    bounds, gap = piece.time_bounds(), _gap(split)
    _require_times(len(bounds) - 1, gap)
    cut = max(cut_between_times(bounds, [share])[0], gap + 1)
    edges = bounds[[[0], [cut - gap], [cut], [-1]]]
    return InitialSplit.of(_table(split, piece, FORECASTS, Windows(edges))[0])


def rows_are_independent(split: Split[Any]) -> bool:
    """Whether ordinary folds of the analysis set would not leak."""
    layout = split._reader.layout
    if layout.design.ordered or layout.roles.group or layout.roles.clusters:
        return False
    return _copies(split) is None


def inner_groups(split: Split[Any]) -> Array | None:
    """A code for each analysis row, equal for the rows that must stay together."""
    piece = _analysis_set(split, None)
    if piece.groups is None:
        return None
    codes = np.empty(piece.n, dtype=np.intp)
    codes[piece.rows] = piece.groups.of_row
    return codes


def leak(split: Split[Any], sides: Iterable[tuple[Rows, Rows]]) -> str:
    """How inner splits undo what the table was made for, or "" if they do not.

    `sides` are pairs of fitted and held positions within the analysis rows.
    """
    layout, sides = split._reader.layout, list(islice(sides, _SPLITS_INSPECTED))

    def divide(units: Codes | None) -> bool:
        return units is not None and any(
            np.isin(units.of_row[held], units.of_row[fitted]).any() for fitted, held in sides
        )

    if layout.roles.group and divide(_groups(split)):
        return (
            f"The inner splits divide groups of {checks.listing(layout.roles.group)}, which the "
            "outer splits keep whole, so tuning will leak. Use a grouped splitter for "
            "`inside` or `cv`."
        )
    if layout.design.ordered and not layout.design.replicates:
        times = _times(split)
        if any((times[held] <= times[fitted].max()).any() for fitted, held in sides):
            return (
                "The inner splits ignore the time order of the outer splits, so tuning will see "
                "the future. Use a time splitter with the same `index` for `inside` or `cv`."
            )
    if divide(_copies(split)):
        return (
            "The inner splits put copies of a row on both sides, so tuning will reward "
            "memorising. Leave `cv` at its default, or use `nested_cv`."
        )
    return ""


def originals(split: Split[Any], own_rows: Rows | None = None) -> Array:
    """A number for each analysis row, which copies share, and which rises with time."""
    (segment, k), known = split._located, split._reader.layout.originals
    rows = segment.own_rows(range(k, k + 1), "analysis")[0] if own_rows is None else own_rows
    return positions(rows) if known is None else known[within(segment.rows, rows)]


def inherited_keys(outer: Layout) -> tuple[Hashable, ...]:
    """The columns of an analysis set that identify its rows."""
    return outer.roles.keys + (outer.scheme.edit.columns if outer.scheme.edit else ())


def _copies(split: Split[Any]) -> Codes | None:
    rows = originals(split)
    copies = None if (np.diff(rows) > 0).all() else factorize(rows)
    return copies if copies and len(copies.sizes) < len(rows) else None


def _groups(split: Split[Any]) -> Codes:
    source, names, rows = (
        split._reader.source,
        split._reader.layout.roles.group,
        split.analysis_rows,
    )
    own = wrap(source.build({name: source.series(name, rows) for name in names}))
    return codes_of([own.column(name) for name in own.columns])


def _times(split: Split[Any], own_rows: Rows | None = None) -> Array:
    """Numbers that sort as the times do, for the analysis rows or these rows of the segment."""
    source, index = split._reader.source, split._reader.layout.roles.index
    if not index:
        return originals(split, own_rows)
    rows = split.analysis_rows if own_rows is None else within(split._located[0].rows, own_rows)
    return wrap(source.build({"t": source.series(index[0], rows)})).times("t").keys


def _gap(split: Split[Any]) -> int:
    """How many of its segment's times the split leaves out before the assessment set."""
    if not split._reader.layout.design.forecasts:
        return 0
    segment, k = split._located
    _, last, first, _ = segment.plan.ends(np.array([k]))[:, 0]
    return len(np.unique(_times(split, slice(last, first + 1)))) - 2


def _analysis_set(split: Split[Any], strata: Names) -> Piece:
    layout, source = split._reader.layout, wrap(split.analysis())
    layout.design.require_assessment()
    roles = replace(layout.roles, by=(), inherited=inherited_keys(layout))
    if strata is not None:
        roles = replace(roles.handed_down(), strata=source.names("strata", strata))
    rows: Rows = slice(0, source.n)
    times = None
    if layout.design.ordered:
        if roles.group:
            raise ValueError(
                "These splits follow both groups and time, and no inner splits do both. Choose "
                "them yourself, with `nested_cv`."
            )
        keys = _times(split)
        rows = np.argsort(keys, kind="stable")
        times = Times(keys[rows])
    columns = [source.column(name)[rows] for name in roles.strata]
    levels = tuple(levels_of(column, roles) for column in columns)
    stream = split._located[0].stream.child("inner splits", split.seed)
    piece = Piece(source, roles, rows, source.n, stream, columns, levels, None, times)
    if roles.group:
        piece.groups = _groups(split)
    elif roles.clusters:
        piece.groups = factorize(neighbourhoods(piece, _INNER_CLUSTERS))
    elif copies := _copies(split):
        piece.groups = Codes(copies.of_row[rows], copies.sizes)
    return piece


def _count_units(piece: Piece) -> int:
    count = piece.n if piece.groups is None else len(piece.groups.sizes)
    if count < 2:
        unit = "group" if piece.roles.group else "distinct row"
        raise ValueError(
            f"An analysis set of one {unit} cannot be split again. Use splits that analyse more."
        )
    return count


def _require_times(n_times: int, gap: int) -> None:
    if n_times < gap + 2:
        raise ValueError(
            f"An analysis set of {checks.counted(n_times, 'time')} is too short to split again "
            f"with a gap of {gap:,}. Make the analysis windows longer."
        )


def _labeller(piece: Piece, sizes: Array) -> Callable[[int], Array]:
    """Labels for parts of these sizes, which are exact for rows and approximate for groups."""
    if piece.groups is None:
        labels = label_rows(piece.cells(), sizes, piece.stream, 0)
    else:
        loads = Loads.of(piece.groups, [levels.codes for levels in piece.strata])
        shares = sizes if np.ptp(sizes) > 1 else np.ones_like(sizes)
        labels = label_groups(loads, shares, piece.stream, 0)
    return [labels].__getitem__


def _table(split: Split[Any], piece: Piece, design: Design, plan: Plan) -> Resamples[Any]:
    labels = Numbered("Inner", plan.count)
    segment = Segment(piece.rows, plan, labels, piece.stream, (), "", piece.strata, piece.groups)
    scheme = Scheme("Inner splits", design, random=False, has_folds=design.partitions)
    layout = Layout(scheme, piece.roles, [segment], stream=piece.stream, originals=originals(split))
    return Resamples(Selection.whole(piece.source, layout))
