"""Splits of an analysis set that follow its table's design.

Groups stay whole, the copies of a row stay together, and time runs forwards with the same gap.
"""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames import wrap
from tidyresample.frames.adapter import Names
from tidyresample.frames.columns import Times
from tidyresample.interface.initial import InitialSplit
from tidyresample.interface.resamples import Resamples
from tidyresample.plans.arrays import Array, Positions, Rows, positions, within
from tidyresample.plans.base import Plan
from tidyresample.plans.codes import Codes, factorize
from tidyresample.plans.offsets import lengths_of, segment_of
from tidyresample.plans.partitions import Labeller, Partitions, fold_sizes, holdout_sizes
from tidyresample.plans.windows import Windows, cut_between_times
from tidyresample.splitters.clusters import neighbourhoods
from tidyresample.splitters.segment_data import SegmentData
from tidyresample.table.design import FOLDS, FORECASTS, HOLDOUTS, Design
from tidyresample.table.layout import Layout
from tidyresample.table.scheme import Scheme
from tidyresample.table.segments import Segments, codes_of
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT, Split

_INNER_CLUSTERS = 10
_LEAST_ASSESSED = 3
_SPLITS_INSPECTED = 5


def inner_folds(
    split: Split[FrameT], v: int, strata: Names = None, *, partition: bool = False
) -> Resamples[FrameT]:
    """`v` splits of `split.analysis()`, or fewer if it has too few groups or times.

    Splits in time assess the last `v` stretches from the rows before each. A caller that needs
    every row assessed once passes `partition`, and gets contiguous stretches as folds instead.
    """
    data = _analysis_set(split, strata)
    if data.times is None:
        v = min(v, _count_units(data))
        label = _labeller(data, fold_sizes(data.sizes, v))
        return _table(split, data, FOLDS, Partitions(label, data.offsets, 1, v))
    bounds = data.time_bounds
    n_times, gap = len(bounds) - 1, 0 if partition else _gap(split)
    _require_times(n_times, gap)
    if partition:
        v = min(v, n_times)
        labels = segment_of(fold_sizes(n_times, v)).repeat(lengths_of(bounds))
        plan = Partitions.given(labels[None], data.offsets, v)
        return _table(split, data, replace(FOLDS, ordered=True), plan)
    # Scores such as R² are undefined on a row or two, so short series get fewer stretches.
    least = -(-_LEAST_ASSESSED * n_times // data.source.n)
    v = max(min(v, (n_times - gap) // least - 1), 1)
    length = (n_times - gap) // (v + 1)
    starts = n_times - length * np.arange(v, 0, -1)
    edges = np.array([0 * starts, starts - gap, starts, starts + length])
    return _table(split, data, FORECASTS, Windows(bounds[edges]))


def inner_holdout(
    split: Split[FrameT], prop: Fraction | float, strata: Names = None
) -> InitialSplit[FrameT]:
    """One split of `split.analysis()`, which analyses about `prop` of its rows."""
    data, share = _analysis_set(split, strata), checks.proportion("prop", prop)
    if data.times is None:
        _count_units(data)
        n = data.source.n
        fitted = int(np.clip(holdout_sizes(n, [share])[0], 1, n - 1))
        label = _labeller(data, np.array([[fitted, n - fitted]]))
        plan = Partitions(label, data.offsets, 1, 1, first_label=1)
        return InitialSplit.of(_table(split, data, HOLDOUTS, plan)[0])
    bounds, gap = data.time_bounds, _gap(split)
    _require_times(len(bounds) - 1, gap)
    cut = max(cut_between_times(bounds, [share])[0], gap + 1)
    edges = bounds[[[0], [cut - gap], [cut], [-1]]]
    return InitialSplit.of(_table(split, data, FORECASTS, Windows(edges))[0])


def rows_are_independent(split: Split[Any]) -> bool:
    """Whether ordinary folds of the analysis set would not leak."""
    layout = split._reader.layout
    if layout.design.ordered or layout.keys.group or layout.keys.clusters:
        return False
    return _copies(split) is None


def inner_groups(split: Split[Any]) -> Array | None:
    """A code for each analysis row, equal for the rows that must stay together."""
    data = _analysis_set(split, None)
    if data.groups is None:
        return None
    codes = np.empty(data.source.n, dtype=np.intp)
    codes[data.segments.order] = data.groups.of_row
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

    if layout.keys.group and divide(_groups(split)):
        return (
            f"The inner splits divide groups of {checks.listing(layout.keys.group)}, which the "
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
    rows = segment.own_rows(k, "analysis") if own_rows is None else own_rows
    return positions(rows) if known is None else known[within(segment.rows, rows)]


def inherited_keys(outer: Layout) -> tuple[Hashable, ...]:
    """The columns of an analysis set that identify its rows."""
    return outer.keys.identifying + (outer.scheme.override.columns if outer.scheme.override else ())


def _copies(split: Split[Any]) -> Codes | None:
    rows = originals(split)
    copies = None if (np.diff(rows) > 0).all() else factorize(rows)
    return copies if copies and len(copies.sizes) < len(rows) else None


def _groups(split: Split[Any]) -> Codes:
    source, names, rows = (
        split._reader.source,
        split._reader.layout.keys.group,
        split.analysis_rows,
    )
    own = wrap(source.build({name: source.series(name, rows) for name in names}))
    return codes_of([own.column(name) for name in own.columns])


def _times(split: Split[Any], own_rows: Rows | None = None) -> Array:
    """Numbers that sort as the times do, for the analysis rows or these rows of the segment."""
    source, index = split._reader.source, split._reader.layout.keys.index
    if not index:
        return originals(split, own_rows)
    rows = split.analysis_rows if own_rows is None else within(split._located[0].rows, own_rows)
    return wrap(source.build({"t": source.series(index[0], rows)})).times("t").keys


def _gap(split: Split[Any]) -> int:
    """How many of its segment's times the split leaves out before the assessment set."""
    if not split._reader.layout.design.forecasts:
        return 0
    layout, segment = split._reader.layout, split._located[0]
    ends = layout.plan.ends(np.array([split._number]))[:, 0]
    _, last, first, _ = ends - layout.segments.offsets[segment.place]
    return len(np.unique(_times(split, slice(last, first + 1)))) - 2


def _analysis_set(split: Split[Any], strata: Names) -> SegmentData:
    layout, source = split._reader.layout, wrap(split.analysis())
    layout.design.require_assessment()
    keys = replace(layout.keys, by=(), inherited=inherited_keys(layout))
    if strata is not None:
        keys = replace(keys.handed_down(), strata=source.names("strata", strata))
    if layout.design.ordered and keys.group:
        raise ValueError(
            "These splits follow both groups and time, and no inner splits do both. Choose them "
            "yourself, with `nested_cv`."
        )
    segments = Segments.read(source, (), split._located[0].stream.child("inner splits", split.seed))
    times = Times(_times(split)) if layout.design.ordered else None
    data = SegmentData.read(source, keys, segments, times)
    if keys.clusters and not keys.group:
        data.groups = factorize(neighbourhoods(data, _INNER_CLUSTERS))
    elif not keys.group and (copies := _copies(split)):
        data.groups = Codes(copies.of_row[data.segments.order], copies.sizes)
    return data


def _count_units(data: SegmentData) -> int:
    count = data.source.n if data.groups is None else len(data.groups.sizes)
    if count < 2:
        unit = "group" if data.keys.group else "distinct row"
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


def _labeller(data: SegmentData, sizes: Positions) -> Labeller:
    """Labels for parts of these sizes, which are exact for rows and approximate for groups."""
    if data.groups is None:
        return data.row_labeller(sizes)
    return data.group_labeller(sizes[0] if np.ptp(sizes) > 1 else np.ones_like(sizes[0]))


def _table(split: Split[Any], data: SegmentData, design: Design, plan: Plan) -> Resamples[Any]:
    scheme = Scheme(
        "Inner splits", design, None, "Inner", random=False, has_folds=design.partitions
    )
    layout = replace(data.layout(scheme, plan), originals=originals(split))
    return Resamples(Selection.whole(data.source, layout))
