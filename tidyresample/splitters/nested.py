"""Resamples inside resamples, for tuning a model without scoring it on what it was tuned on."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tidyresample import checks
from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import lengths_of, offsets_of, positions, ranges
from tidyresample.core.layout import Layout
from tidyresample.core.selection import OneSplit, Selection
from tidyresample.frames import open_table
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.derived import Copied
from tidyresample.plans.streams import Seed, Stream, resolve_seed
from tidyresample.running.notes import listen
from tidyresample.splitters.build import lay_out
from tidyresample.splitters.inner import AnalysisSet
from tidyresample.table.resamples import FrameT, Resamples, splits_of

_EXAMPLE = "functools.partial(tr.vfold_cv, v=5)"


@explains_keywords
def nested_cv(
    data: FrameT,
    outside: Callable[..., Resamples[FrameT]] | Resamples[FrameT],
    inside: Callable[[FrameT], Resamples[FrameT]],
    seed: Seed = None,
    *,
    by: Names = None,
    skip_small: bool = False,
) -> Resamples[FrameT]:
    """A table whose every split has `split.inner`, a table over its own analysis set.

    Inner tables are built on demand. Under an outer bootstrap, the copies of a row stay on one
    side of every inner split.

    Parameters
    ----------
    outside : function or table
        The outer splits: a splitter that takes just the data, or a table over `data`.
    inside : function
        The splitter for each analysis set, such as `functools.partial(tr.vfold_cv, v=5)`.
    seed : int or numpy.random.Generator, optional
        Seeds each splitter that has no seed of its own.
    by, skip_small
        Passed on to `outside`.

    Returns
    -------
    Resamples
        The outer splits, each with its own table in `split.inner`.

    See Also
    --------
    tune_grid : Score each candidate on a table's splits.
    internal_calibration_split : One inner split that follows the table's design.

    Examples
    --------
    >>> from functools import partial
    >>> nested = tr.nested_cv(cars, partial(tr.vfold_cv, v=4), partial(tr.vfold_cv, v=3), seed=1)
    >>> nested[0].inner[0]
    <Split Fold1: 4 analysis, 2 assessment>
    """
    source = open_table(data)
    checks.function("inside", inside, _EXAMPLE)
    outer = _outer_splits(data, outside, by, checks.flag("skip_small", skip_small))
    if not source.holds_the_same(outer.source):
        raise ValueError(
            "`outside` must be splits of `data`, but its frame differs. Pass its `.data`."
        )
    original = outer.layout
    original.design.require_assessment()

    # One seed serves both levels. An outer table that was passed in keeps its rows.
    shared_seed = resolve_seed(original.seed if seed is None else seed)
    layout = original
    if not isinstance(outside, Resamples) and shared_seed != original.seed:
        layout = _seeded(outer, shared_seed)
    results = outer.results if layout is original else {}  # redrawn splits void old results
    layout = replace(
        layout,
        scheme=replace(layout.scheme, title=f"{original.scheme.title}, nested"),
        seed=shared_seed,
        seed_was_drawn=seed is None and original.seed_was_drawn,
    )
    nested = Selection.of(outer.source, layout, outer.numbers)
    nested = replace(nested, results=results, nesting=partial(_inner, inside, quiet=True))
    if len(nested):
        _try_inner(inside, _most_telling(nested))
    return Resamples(nested)


def _outer_splits(data: Any, outside: Any, by: Names, skip_small: bool) -> Selection:
    """The splits of `outside`, which is a table or else a splitter to call."""
    options: dict[str, Any] = {}
    if by is not None:
        options["by"] = by
    if skip_small:
        options["skip_small"] = True
    if not isinstance(outside, Resamples):
        checks.function("outside", outside, _EXAMPLE)
        return splits_of(outside(data, **options), "outside(data)")
    if options:
        name = next(iter(options))
        raise ValueError(
            f"`{name}` has no effect when `outside` is a table. Make that table with `{name}`."
        )
    return splits_of(outside)


def _try_inner(inside: Callable[[Any], Any], split: OneSplit) -> None:
    """Make one inner table now, so that its errors, warnings and leaks show at the call."""
    inner = _inner(inside, split, quiet=False).without_apparent()
    sides = zip(inner.rows("analysis"), inner.rows("assessment"), strict=True)
    if leak := AnalysisSet(split).leak(sides):
        checks.warn(leak)


def _seeded(splits: Selection, seed: int) -> Layout:
    """The splits drawn again from `seed`, unless the user gave them a seed."""
    layout = splits.layout
    if not (layout.seed_was_drawn and layout.scheme.random and layout.scheme.planner):
        return layout
    return lay_out(splits.source, layout.scheme, layout.keys, seed)[0]


def _inner(inside: Callable[[Any], Any], split: OneSplit, *, quiet: bool) -> Selection:
    """The inner table of one outer split. `inside` sees each bootstrapped row only once."""
    analysis = AnalysisSet(split)
    source = split.reader.part_source(split.number, "analysis")
    copies = analysis.copies
    if copies is None:
        frame = source.snapshot()
    else:
        first_copies = copies.order()[copies.bounds()[:-1]]
        frame = source.take(first_copies)
    inner = _call_inside(inside, frame, quiet)
    source = source.as_split_by(inner.source, split.layout.keys.by)

    # Unless `inside` fixed a seed, draw its splits again from one that follows the outer split.
    seed = Stream().child("inner", split.layout.seed or 0, split.seed).seed()
    layout = _seeded(inner, seed)
    layout = replace(layout, keys=replace(layout.keys, inherited=analysis.inherited))
    if copies is not None:
        layout = replace(_with_copies(layout, copies), originals=analysis.originals)
    return replace(Selection.of(source, layout, inner.numbers), nesting=inner.nesting)


def _call_inside(inside: Callable[[Any], Any], frame: Any, quiet: bool) -> Selection:
    """The splits of `inside(frame)`. `quiet` drops our warnings, which `_try_inner` gave once."""
    with listen() as heard:
        inner = splits_of(inside(frame), "inside(data)")
    for warning in heard:
        if not isinstance(warning, checks.ResampleWarning):
            warnings.warn(warning, stacklevel=3)
        elif not quiet:
            checks.warn(f"In the inner splits: {warning}")
    if not open_table(frame).holds_the_same(inner.source):
        raise ValueError(
            "`inside` must split the frame that it is given, without sorting or filtering it."
        )
    return inner


def _with_copies(layout: Layout, copies: Codes) -> Layout:
    """Turn splits of the distinct rows into splits of all their copies."""
    if layout.scheme.override is not None:
        raise ValueError("Inside a bootstrap, `inside` cannot use `permutations` or `draw_id`.")
    # Each distinct row, in the order of the segments, gives way to the run of its copies.
    distinct = positions(layout.segments.order)
    n_copies = copies.sizes[distinct]
    rows = copies.order()[ranges(copies.bounds()[distinct], n_copies)]
    offsets = offsets_of(n_copies)[layout.segments.offsets]
    design = replace(layout.design, replicates=False, forecasts=False)
    return replace(
        layout,
        scheme=replace(layout.scheme, design=design, planner=None),
        segments=replace(layout.segments, order=rows, offsets=offsets),
        plan=Copied(layout.plan, n_copies),
    )


def _most_telling(nested: Selection) -> OneSplit:
    """The split that is likeliest to show a leak.

    It is in the segment with most rows that share a group, or else with most rows.
    """
    layout = nested.layout
    shared = layout.segments.sizes - (lengths_of(layout.groups.starts) if layout.groups else 0)
    return nested.split(int(shared[nested.segment_places()].argmax()))
