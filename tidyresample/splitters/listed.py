"""A table of splits whose rows are given, which still knows the design that they came from.

A listing has rows of the data. A plan has places, which count the rows in order of segment. An
apparent split has all of its segment's rows on both sides.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from tidyresample.arrays.rows import Positions, RowSets, lengths_of, offsets_of, segment_at
from tidyresample.core.labels import Named
from tidyresample.core.layout import Layout, Scheme
from tidyresample.core.listing import Listing
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.selection import Selection
from tidyresample.plans.base import BySegment, Part, Plan
from tidyresample.plans.bootstraps import Bootstraps, ListedBootstrap
from tidyresample.plans.derived import Listed
from tidyresample.plans.hashing import PoissonBootstrap, in_segments
from tidyresample.splitters.bootstraps import plan_bootstraps
from tidyresample.splitters.hashed import hashed_keys


def select_listed(listing: Listing, scheme: Scheme, data: SegmentData) -> Selection:
    """The listed splits in their listed order, though their layout goes segment by segment."""
    place_of_row = np.empty(data.source.n, dtype=np.intp)
    place_of_row[data.segments.order] = np.arange(data.offsets[-1])
    first_rows = listing.analysis.rows[listing.analysis.offsets[:-1]]
    segment_of_split = segment_at(data.offsets, place_of_row[first_rows])

    # The plan holds the ordinary splits, sorted by segment. The layout adds the apparent ones.
    planned = listing.ordinary
    planned = planned[segment_of_split[planned].argsort(kind="stable")]
    starts = offsets_of(np.bincount(segment_of_split[planned], minlength=len(data.segments)))
    plan: Plan = Listed(
        _as_places(listing.analysis.take(planned), place_of_row),
        _as_places(listing.assessment.take(planned), place_of_row),
        starts,
    )
    plan.delays = None if listing.delays is None else listing.delays[planned]
    # Intervals may jackknife a bootstrap or draw from it again, and so need its design.
    if scheme.design.replicates:
        drawn_like = _bootstrap_design(scheme, data, listing.seed)
        plan_of = partial(_replicates, plan, listing.numbers[planned], drawn_like)
        plan = BySegment(plan_of, lengths_of(starts), data.offsets)
    has_apparent = len(planned) < len(listing.ids)
    layout = Layout.of(data, replace(scheme, apparent=has_apparent), plan)

    # An apparent split comes last in its segment, and so pushes the later segments back by one.
    numbers = layout.plan.starts[segment_of_split + 1] - 1
    numbers[planned] = np.arange(len(planned))
    if has_apparent:
        numbers[planned] += segment_of_split[planned]
    labels = _labels(listing, numbers, layout.plan.count)
    return Selection.of(data.source, replace(layout, labels=labels, seed=listing.seed), numbers)


def _as_places(sets: RowSets, place_of_row: Positions) -> RowSets:
    """The sets, with each row of the data replaced by its place in the segments' order."""
    return RowSets(place_of_row[sets.rows], sets.offsets)


def _labels(listing: Listing, numbers: Positions, count: int) -> Named:
    """Labels for a layout's `count` splits, among which the listed ones have these `numbers`."""
    # A segment's apparent split may not be listed. Its -1 picks the blank that is added last.
    place_in_listing = np.full(count, -1)
    place_in_listing[numbers] = np.arange(len(numbers))
    ids = np.array([*listing.ids, ""], object)[place_in_listing]
    own_numbers = np.append(listing.numbers, -1)[place_in_listing]
    folds = None if listing.folds is None else listing.folds[:, place_in_listing]
    return Named(ids.tolist(), own_numbers, folds)


def _bootstrap_design(scheme: Scheme, data: SegmentData, seed: int | None) -> BySegment:
    """The bootstrap that could have drawn the listed replicates."""
    if not scheme.design.hashed:
        return plan_bootstraps(0, scheme.dependence, data)  # the design alone: no replicates
    assert data.groups is not None
    # Buckets depend on the seed. Without one, each key stands for a bucket of its own.
    buckets = data.groups.of_row if seed is None else None
    keys = hashed_keys(replace(data, seed=seed or 0))
    return in_segments(partial(PoissonBootstrap, count=0), keys, data.offsets, buckets)


def _replicates(listed: Plan, numbers: Positions, design: BySegment, i: int) -> Plan:
    """Segment `i`'s listed splits, as replicates of that segment's bootstrap in `design`."""
    splits = np.arange(listed.starts[i], listed.starts[i + 1])
    drawn_like = design.segment(i)
    assert isinstance(drawn_like, Bootstraps)

    def within_segment(part: Part) -> RowSets:
        sets = listed.bulk(splits, part)
        return RowSets(sets.rows - design.offsets[i], sets.offsets)

    rows = Listed(within_segment("analysis"), within_segment("assessment"))
    return ListedBootstrap(rows, numbers[splits], drawn_like)
