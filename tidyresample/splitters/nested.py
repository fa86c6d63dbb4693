"""Resamples inside resamples, for tuning a model without scoring it on what it was tuned on."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames import open_table
from tidyresample.frames.adapter import Names
from tidyresample.interface.resamples import Resamples, splits_of
from tidyresample.plans.arrays import Array, positions, ranges, unique
from tidyresample.plans.base import PARTS
from tidyresample.plans.codes import factorize
from tidyresample.plans.listed import Copied
from tidyresample.plans.offsets import lengths_of, offsets_of
from tidyresample.plans.streams import Seed, Stream, resolve_seed
from tidyresample.running.notes import listen
from tidyresample.splitters.analysis_set import inherited_keys, originals
from tidyresample.splitters.build import lay_out
from tidyresample.splitters.inner import leak
from tidyresample.table.layout import Layout
from tidyresample.table.queries import require_same_order
from tidyresample.table.reader import Reader
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT, Split, analysis_source

_EXAMPLE = "functools.partial(tr.vfold_cv, v=5)"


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

    Examples
    --------
    >>> from functools import partial
    >>> nested = tr.nested_cv(cars, partial(tr.vfold_cv, v=4), partial(tr.vfold_cv, v=3), seed=1)
    >>> nested[0].inner[0]
    <Split Fold1: 4 analysis, 2 assessment>
    """
    source = open_table(data)
    checks.function("inside", inside, _EXAMPLE)
    passed_on: dict[str, Any] = {} if by is None else {"by": by}
    if checks.flag("skip_small", skip_small):
        passed_on["skip_small"] = True
    if isinstance(outside, Resamples):
        outer = splits_of(outside)
        for name in passed_on:
            raise ValueError(
                f"`{name}` has no effect when `outside` is a table. Make that table with `{name}`."
            )
    else:
        checks.function("outside", outside, _EXAMPLE)
        outer = splits_of(outside(data, **passed_on), "outside(data)")
    if not source.holds_the_same(outer.source):
        raise ValueError(
            "`outside` must be splits of `data`, but its frame differs. Pass its `.data`."
        )
    old = outer.layout
    old.scheme.design.require_assessment()
    number = resolve_seed(old.seed if seed is None else seed)
    layout = old if isinstance(outside, Resamples) or number == old.seed else _seeded(outer, number)
    results = outer.results if layout is old else {}
    scheme = replace(
        layout.scheme, title=f"{old.scheme.title}, nested", inner=partial(_inner, inside, True)
    )
    layout = replace(
        layout, scheme=scheme, seed=number, seed_was_drawn=seed is None and old.seed_was_drawn
    )
    nested = Selection(Reader(outer.source, layout), outer.numbers, results)
    if len(nested):
        split = _most_telling(nested)
        inner = splits_of(_inner(inside, False, split)).without_apparent()
        if message := leak(split, zip(*map(inner.rows, PARTS), strict=True)):
            checks.warn(message)
    return Resamples(nested)


def _seeded(splits: Selection, seed: int) -> Layout:
    """The splits drawn again from `seed`, unless the user gave them a seed."""
    layout = splits.layout
    if not (layout.seed_was_drawn and layout.scheme.random and layout.scheme.planner):
        return layout
    return lay_out(splits.source, layout.scheme, layout.keys, seed)[0]


def _inner(inside: Callable[[Any], Any], quiet: bool, split: Split[Any]) -> Resamples[Any]:
    outer, source, rows = split._reader.layout, analysis_source(split), originals(split)
    repeats = not (np.diff(rows) > 0).all() and len(unique(rows)) < len(rows)
    copies = factorize(rows) if repeats else None
    firsts = None if copies is None else copies.order()[copies.sizes.cumsum() - copies.sizes]
    frame = source.snapshot() if firsts is None else source.take(firsts)
    with listen() as heard:
        made = splits_of(inside(frame), "inside(data)")
    # What the first inner table had to say was said when the table was made.
    for warning in heard:
        if not isinstance(warning, checks.ResampleWarning):
            warnings.warn(warning, stacklevel=2)
        elif not quiet:
            checks.warn(f"In the inner splits: {warning}")
    if not open_table(frame).holds_the_same(made.source):
        raise ValueError(
            "`inside` must split the frame that it is given, without sorting or filtering it."
        )
    if source.lazy:
        require_same_order(split._reader, made.reader)
        source = made.source
    layout = _seeded(made, Stream().child("inner", outer.seed or 0, split.seed).seed())
    layout = replace(layout, keys=replace(layout.keys, inherited=inherited_keys(outer)))
    if copies is not None:
        layout = replace(_with_copies(layout, copies.order(), copies.sizes), originals=rows)
    return Resamples(Selection(Reader(source, layout), made.numbers))


def _with_copies(layout: Layout, order: Array, sizes: Array) -> Layout:
    """Turn splits of the distinct rows into splits of all their copies."""
    if layout.scheme.override is not None:
        raise ValueError("Inside a bootstrap, `inside` cannot use `permutations` or `draw_id`.")
    distinct = positions(layout.segments.order)
    copies, first_copy = sizes[distinct], (sizes.cumsum() - sizes)[distinct]
    rows, offsets = order[ranges(first_copy, copies)], offsets_of(copies)[layout.segments.offsets]
    design = replace(layout.design, replicates=False, forecasts=False)
    return replace(
        layout,
        scheme=replace(layout.scheme, design=design, planner=None),
        segments=replace(layout.segments, order=rows, offsets=offsets),
        plan=Copied(layout.plan, copies),
    )


def _most_telling(nested: Selection) -> Split[Any]:
    """A split of the segment with most rows that share a group, or else with most rows."""
    layout = nested.layout
    shared = layout.segments.sizes - (lengths_of(layout.groups.starts) if layout.groups else 0)
    return nested.split(int(shared[nested.segment_places()].argmax()))
