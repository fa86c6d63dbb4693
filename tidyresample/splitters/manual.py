"""Splits made by hand, and tables made from other tables."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, overload

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, RowSets, complement, unique
from tidyresample.core.design import BOOTSTRAP, Design
from tidyresample.core.layout import Layout, Scheme
from tidyresample.core.listing import Listing, without_skipped
from tidyresample.core.segment_data import KeyColumns, SegmentData
from tidyresample.core.segments import Segments
from tidyresample.core.selection import OneSplit, Selection, inside_of
from tidyresample.frames import open_frame
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Plan
from tidyresample.plans.derived import Reversed
from tidyresample.plans.streams import Seed, Stream
from tidyresample.splitters.build import lay_out
from tidyresample.splitters.listed import select_listed
from tidyresample.table.resamples import FrameT, Resamples, Split, splits_of

_TITLE = "Hand-made splits"
_KEPT_WHEN_REVERSED = Design(ordered=True, purged=True, hashed=True)


def make_splits(data: FrameT, analysis: Any, assessment: Any = None) -> Split[FrameT]:
    """A split from rows that you choose.

    Parameters
    ----------
    analysis, assessment : 0-based positions, or a boolean mask
        Positions keep their order and may repeat. No row may be on both sides. By default the
        assessment set is every row that is not analysed.

    Returns
    -------
    Split
        `train, test = split` gives its two frames.

    See Also
    --------
    manual_rset : A table of such splits.

    Examples
    --------
    >>> tr.make_splits(cars, cars["weight"] < 2).assessment_rows
    array([6, 7])
    """
    source = open_frame(data)
    analysed = _read_rows("analysis", analysis, source)
    if assessment is None:
        assessed = complement(analysed, source.n)
    else:
        assessed = _read_rows("assessment", assessment, source)
    # An analysis set as long as the data is taken for a bootstrap sample.
    design = BOOTSTRAP if len(analysed) == source.n else Design()
    listing = Listing(["Split1"], RowSets.of([analysed]), RowSets.of([assessed]), np.arange(1))
    table = _table(source, Scheme(_TITLE, design), KeyColumns(), listing)
    return Split(table.split(0))


def manual_rset(
    splits: Iterable[Split[FrameT]], ids: Sequence[str] | None = None
) -> Resamples[FrameT]:
    """A table of splits of one frame, made by `make_splits` or picked from other tables.

    Picked splits keep what their designs have in common, such as segments, groups and time order.

    Parameters
    ----------
    splits : list of Split
    ids : list of str, optional
        A distinct name for each split. By default `Split1`, `Split2` and so on.

    Returns
    -------
    Resamples
        The splits in the order given, without result columns.

    See Also
    --------
    make_splits : A split from rows that you choose.
    from_tidy : A table that was saved.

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
    insides = list(map(inside_of, listed))  # each split's table, and its number there
    first = insides[0]
    readers = list(dict.fromkeys(split.reader for split in insides))  # one for each table
    for reader in readers:
        if reader.layout.scheme.override is not None:
            raise ValueError(
                "`splits` cannot change columns, as permutations, replicate weights and `draw_id` "
                "do."
            )
        if not first.source.holds_the_same(reader.source):
            raise ValueError("`splits` must all be splits of the same frame. Make them from one.")
    numbers = np.array([split.number for split in insides])
    layouts = [reader.layout for reader in readers]
    scheme = _scheme_in_common(layouts, numbers)
    folds = Selection(first.reader, numbers).folds() if scheme.has_folds else None
    listing = Listing(
        _ids(ids, len(listed)),
        RowSets.of([split.analysis_rows for split in listed]),
        RowSets.of([split.assessment_rows for split in listed]),
        np.arange(len(listed)),
        None if folds is None else np.array(list(folds.values())),
        delays=_delays(insides) if scheme.design.forecasts else None,
    )
    table = _table(first.source, scheme, _keys_in_common(layouts), listing, layouts)
    return Resamples(replace(table, nesting=first.nesting if len(readers) == 1 else None))


@overload
def reverse_splits(x: Split[FrameT]) -> Split[FrameT]: ...
@overload
def reverse_splits(x: Resamples[FrameT]) -> Resamples[FrameT]: ...
def reverse_splits(x: Any) -> Any:
    """Swap the analysis and assessment sets of a split, or of each split of a table.

    Parameters
    ----------
    x : Split or Resamples

    Returns
    -------
    Split or Resamples
        The same kind as `x`, with the same ids and without result columns.

    See Also
    --------
    manual_rset : A table of any splits that you choose.

    Examples
    --------
    >>> tr.reverse_splits(tr.vfold_cv(cars, v=4, seed=1))[0]
    <Split Fold1: 2 analysis, 6 assessment>
    """
    if isinstance(x, Split):
        table = reverse_splits(Resamples[Any](inside_of(x).alone()))
        return type(x)(splits_of(table).split(0))
    splits = splits_of(x, "x")
    scheme = splits.layout.scheme
    scheme.design.require_assessment()
    if splits.reader.knows_sizes and not splits.sizes("assessment").all():
        problem = "A split with nothing to assess would have nothing to analyse."
        if not scheme.design.hashed:
            raise ValueError(f"{problem} Filter it out first.")
        # A hash may leave either side empty, and on a lazy table nothing is read to find out.
        checks.warn(f"{problem} Filter it out, or use more keys.")
    scheme = replace(
        scheme,
        title=f"{scheme.title}, reversed",
        design=scheme.design & _KEPT_WHEN_REVERSED,
        planner=None if scheme.planner is None else partial(_plan_reversed, scheme.planner),
    )
    layout = replace(splits.layout, scheme=scheme, plan=Reversed(splits.layout.plan))
    return Resamples(Selection.of(splits.source, layout, splits.numbers))


@explains_keywords
def reshuffle_rset(rs: Resamples[FrameT], seed: Seed = None) -> Resamples[FrameT]:
    """Draw a table again, with the same arguments and a new seed.

    Parameters
    ----------
    rs : Resamples
        A table from a random splitter.
    seed : int or numpy.random.Generator, optional
        By default one is drawn, and kept in the new table's `seed`.

    Returns
    -------
    Resamples
        New splits with the same ids, and without result columns.

    See Also
    --------
    vfold_cv : Folds, whose `repeats` puts several draws in one table.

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
    layout, _ = lay_out(splits.source, scheme, splits.layout.keys, seed)
    redrawn = Selection.of(splits.source, layout, splits.numbers)
    return Resamples(replace(redrawn, nesting=splits.nesting))


def _table(
    source: FrameAdapter,
    scheme: Scheme,
    keys: KeyColumns,
    listing: Listing,
    picked_from: Sequence[Layout] = (),
) -> Selection:
    """The listed splits, which keep the segments of any layouts that they were `picked_from`."""
    listing.require_sound(source.n)
    if len(picked_from) == 1:  # whose rows may be in an order that the frame has lost
        segments = replace(picked_from[0].segments, stream=Stream())
    else:
        skipped = [segment for layout in picked_from for segment in layout.segments.skipped]
        reasons = {segment.label: segment.reason for segment in skipped}
        segments = Segments.read(source, keys.by, Stream())
        segments = without_skipped(segments, reasons, listing.analysis.rows)
    splits = select_listed(listing, scheme, SegmentData.read(source, keys, segments))
    # Carry over what rows alone do not show: which are copies, and any partial last period.
    layout = splits.layout
    if picked_from:
        layout = replace(layout, originals=picked_from[0].originals)
    if len(picked_from) == 1:
        layout = replace(layout, ends_part_way=picked_from[0].ends_part_way)
    return Selection.of(source, layout, splits.numbers)


def _delays(splits: Sequence[OneSplit]) -> Array | None:
    """The time from each split's last analysed row to its origin, or None if all are 0."""
    plans = ((split.layout.plan, split.number) for split in splits)
    delays = np.array([0 if plan.delays is None else plan.delays[k] for plan, k in plans])
    return delays if delays.any() else None


def _scheme_in_common(layouts: Sequence[Layout], numbers: Array) -> Scheme:
    """A scheme that claims only what holds for the splits with these numbers in these layouts."""
    designs = [layout.design for layout in layouts]
    dependences = [layout.scheme.dependence for layout in layouts]
    shared = reduce(operator.and_, designs)
    one_table_without_repeats = len(layouts) == 1 and len(unique(numbers)) == len(numbers)
    drawn_alike = _have_the_same_keys(layouts) and len(set(dependences)) == 1
    one_index = len({layout.keys.index for layout in layouts}) == 1
    design = replace(
        shared,
        partitions=shared.partitions and one_table_without_repeats,
        replicates=shared.replicates and drawn_alike,
        forecasts=shared.forecasts and one_index,
        # Inner splits are safer for following what only some of the splits follow.
        ordered=any(design.ordered for design in designs),
        purged=any(design.purged for design in designs),
    )
    dependence = reduce(operator.or_, dependences)
    return Scheme(_TITLE, design, has_folds=design.partitions, dependence=dependence)


def _keys_in_common(layouts: Sequence[Layout]) -> KeyColumns:
    """The segments that all of the layouts share, and the groups and times that any of them has."""
    all_keys = [layout.keys for layout in layouts]
    if _have_the_same_keys(layouts):
        return all_keys[0]
    return KeyColumns(
        by=all_keys[0].by if len({keys.by for keys in all_keys}) == 1 else (),
        group=next((keys.group for keys in all_keys if keys.group), ()),
        index=next((keys.index for keys in all_keys if keys.index), ()),
        label_end=next((keys.label_end for keys in all_keys if keys.label_end), ()),
        clusters=next((keys.clusters for keys in all_keys if keys.clusters), ()),
        inherited=tuple(dict.fromkeys(name for keys in all_keys for name in keys.identifying)),
    )


def _have_the_same_keys(layouts: Sequence[Layout]) -> bool:
    """Whether the layouts were made from the same columns, and all by a hash or all without."""
    return len({(layout.keys, layout.design.hashed) for layout in layouts}) == 1


def _read_rows(name: str, chosen: Any, source: FrameAdapter) -> Array:
    """The positions that the user chose, as positions, a slice or a mask."""
    if source.mislabels(chosen):
        raise ValueError(
            f"`{name}` is read by position, but it holds index labels, or a mask with another "
            "index than the data. Make a mask from the data itself, as in "
            "`df.index.isin(labels)`."
        )
    n = source.n
    rows = np.arange(n)[chosen] if isinstance(chosen, slice) else np.array(chosen)
    if rows.dtype == object and rows.ndim == 1:  # let NumPy find the objects' own dtype
        rows = np.array(rows.tolist())
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "biu"):
        raise TypeError(
            f"`{name}` must be a list of whole positions or a boolean mask, with no missing "
            f"values, not {type(chosen).__name__} of {rows.dtype}."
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


def _ids(ids: Sequence[str] | None, count: int) -> list[str]:
    """The user's `ids`, checked, or by default `Split1`, `Split2` and so on."""
    if ids is None:
        width = len(str(count))
        return [f"Split{number:0{width}}" for number in range(1, count + 1)]
    names = [ids] if isinstance(ids, str) else [str(name) for name in ids]
    if len(names) != count or len(set(names)) != count or "Apparent" in names:
        raise ValueError(
            f"`ids` must be {count:,} distinct names other than 'Apparent', one for each split, "
            f"not {checks.listing(names)}."
        )
    return names


def _plan_reversed(planner: Callable[[SegmentData], Plan], data: SegmentData) -> Plan:
    return Reversed(planner(data))
