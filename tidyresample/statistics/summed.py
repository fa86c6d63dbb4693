"""A hashed bootstrap of a lazy table, reduced to one of sums by bucket in a pass of the engine.

Replicates draw whole buckets, so a statistic of sums needs nothing else of the rows.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array
from tidyresample.core.hashed_query import HashedQuery
from tidyresample.core.reader import Reader
from tidyresample.core.segments import Segments
from tidyresample.core.selection import Selection
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.engines.query import Expression, Query, Sum
from tidyresample.plans.hashing import BUCKETS, PoissonBootstrap, in_segments
from tidyresample.statistics.base import ColumnSums, Summand
from tidyresample.statistics.named import NamedStatistic

Centres: TypeAlias = Mapping[Hashable, float]

# A mean this many standard deviations from 0 costs a sum of squares six of its sixteen digits.
_FAR_FROM_ZERO = 1000


class _Totals(NamedTuple):
    """Each has a row for each bucket, segment and arm."""

    buckets: Array
    arms: dict[Hashable, Any]
    sums: dict[Hashable, Array]


def summed(
    splits: Selection, members: Sequence[NamedStatistic]
) -> tuple[Selection, Sequence[NamedStatistic]]:
    """The same replicates and statistics on a small frame of sums, or else both as they are."""
    layout = splits.layout
    hashed = splits.reader.hashed_query
    if hashed is None or not layout.design.replicates or layout.scheme.apparent:
        return splits, members
    if not isinstance(plan := layout.plan.segment(0), PoissonBootstrap):
        return splits, members
    statistics = [each.built for each in members if each.built]
    needs = [need for each in statistics if (need := each.sums)]
    if len(needs) < len(members):
        return splits, members
    for statistic in statistics:
        statistic.names(splits.source, layout.keys.identifying)  # refuses an unknown column
    totals, centres, binary = _checked_totals(hashed, plan, needs)

    columns, reduced = dict(totals.arms), []
    for member, statistic, need in zip(members, statistics, needs, strict=True):
        own, names = _own_centres(need, centres), dict[Summand, Hashable]()
        for summand, each in _sums(need, centres).items():
            name = f"sum{len(columns)}"
            while name in columns:
                name += "_"
            names[summand], columns[name] = name, totals.sums[each]
        built = statistic.of_sums(names, own, binary)
        reduced.append(NamedStatistic(member.label, built.of_split, built))
    source = wrap(splits.source.build(columns))
    segments = Segments.read(source, layout.keys.by, layout.segments.stream)
    make, buckets = partial(PoissonBootstrap, count=plan.count), totals.buckets[segments.order]
    layout = replace(
        layout, segments=segments, plan=in_segments(make, plan.keys, segments.offsets, buckets)
    )
    return replace(splits, reader=Reader(source, layout)), reduced


def _checked_totals(
    hashed: HashedQuery, plan: PoissonBootstrap, needs: Sequence[ColumnSums]
) -> tuple[_Totals, Centres, set[Hashable]]:
    """The sums about 0. If that loses digits, a second pass takes them about the means."""
    query = hashed.query
    between = _distinct([hashed.layout.keys.by, *(need.between for need in needs)])
    numbers = _distinct(each.present for need in needs for each in need.summands)
    for name in numbers:
        query.require_numbers(name)

    def terms(centres: Centres) -> dict[Hashable, Expression]:
        return {each: query.summand(each) for n in needs for each in _sums(n, centres).values()}

    faults = _faults(query, numbers, _distinct(need.weights for need in needs))
    powers = {name: [Sum(((name, 0.0),) * k, (name,)) for k in range(3)] for name in numbers}
    probes = {each: query.summand(each) for own in powers.values() for each in own}
    others = {(name,): _is_not_binary(query, name) for name in numbers}
    totals = _run(hashed, plan, between, {**terms({}), **probes, **faults, **others})
    binary = {name for name in numbers if not totals.sums[name,].any()}
    for fault in faults:
        if count := int(totals.sums[fault].sum()):
            subject, remedy = fault
            raise ValueError(f"{subject} in {checks.counted(count, 'row')}. {remedy}")
    centres = {}
    for name, own in powers.items():
        n, first, second = (totals.sums[each].sum() for each in own)
        with np.errstate(all="ignore"):
            if (first / n) ** 2 > _FAR_FROM_ZERO**2 * (second / n - (first / n) ** 2):
                centres[name] = float(first / n)
    if any(_own_centres(need, centres) for need in needs):
        totals = _run(hashed, plan, between, terms(centres))
    return totals, centres, binary


def _run(
    hashed: HashedQuery,
    plan: PoissonBootstrap,
    between: Sequence[Hashable],
    terms: Mapping[Any, Expression],
) -> _Totals:
    query = hashed.query
    steps, keys = hashed.hashing()
    groups = [plan.bucket(keys, steps.keep), *map(query.exact, between)]
    arms = between[len(hashed.layout.keys.by) :]  # each has two, and the rows that are in neither
    most = BUCKETS * len(hashed.layout.segments) * 3 ** len(arms)
    found: FrameAdapter = wrap(steps.query.totals(groups, list(terms.values()), limit=most + 1))
    if not found.n:
        raise ValueError("`data` has no rows. Check the step that loads or filters it.")
    if found.n > most:
        raise ValueError(
            f"`between` column {checks.listing(arms)} must have exactly two values, and has "
            "more. Filter or recode the data."
        )
    bucket, *keys = found.columns[: len(groups)]
    return _Totals(
        found.array(bucket).astype(np.int64),
        dict(zip(between, map(found.series, keys), strict=True)),
        dict(zip(terms, map(found.array, found.columns[-len(terms) :]), strict=True)),
    )


def _sums(need: ColumnSums, centres: Centres) -> dict[Summand, Sum]:
    own = _own_centres(need, centres)
    return {
        each: Sum(tuple((n, own.get(n, 0.0)) for n in each.factors), each.present, need.weights)
        for each in need.summands
    }


def _own_centres(need: ColumnSums, centres: Centres) -> Centres:
    """Weights are never centred."""
    used = {name for each in need.summands for name in each.factors} - set(need.weights)
    return {name: centres[name] for name in centres if name in used}


def _faults(
    query: Query, numbers: Sequence[Hashable], weights: Sequence[Hashable]
) -> dict[tuple[str, str], Expression]:
    """What a frame's columns are refused for, as 1 in each row that has the fault."""
    faults = {}
    for name in numbers:
        low, high = (query.floats(name) == query.constant(end) for end in (-np.inf, np.inf))
        remedy = "Drop those rows, or make the values missing."
        faults[f"Column {name!r} is infinite", remedy] = query.indicator(low | high)
    for name in weights:
        negative = query.floats(name) < query.constant(0.0)
        for word, rows in {"missing": query.is_missing(name), "negative": negative}.items():
            remedy = "Drop those rows, or give them a weight of 0."
            faults[f"`weights` column {name!r} is {word}", remedy] = query.indicator(rows)
    return faults


def _is_not_binary(query: Query, name: Hashable) -> Expression:
    """1 in each row whose value is present, and is neither 0 nor 1."""
    zero, one = query.constant(0.0), query.constant(1.0)
    is_binary = (query.floats(name) == zero) | (query.floats(name) == one)
    return query.choose(query.is_missing(name) | is_binary, zero, one)


def _distinct(groups: Iterable[Sequence[Hashable]]) -> list[Hashable]:
    return list(dict.fromkeys(name for group in groups for name in group))
