"""A hashed bootstrap of a lazy table, reduced to one of sums by bucket in a pass of the engine.

Each row's key is hashed to a *bucket*. Replicates draw whole buckets, so a statistic of sums needs
nothing else of the rows. A statistic's *need* lists those sums. A *centre* is taken off a column
before it is added up, to keep its digits.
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
from tidyresample.statistics.base import ColumnSums, Summand, SummedColumns
from tidyresample.statistics.named import NamedStatistic

Centres: TypeAlias = Mapping[Hashable, float]

# A mean this many standard deviations from 0 costs a sum of squares six of its sixteen digits.
_FAR_FROM_ZERO = 1000


class _Totals(NamedTuple):
    """The engine's answer, in columns that have a row for each bucket, segment and arm."""

    buckets: Array
    keys: dict[Hashable, Any]  # the `by` and `between` columns
    sums: dict[Hashable, Array]


class _Fault(NamedTuple):
    """Something that a frame's column is refused for."""

    problem: str
    remedy: str


class _NotBinary(NamedTuple):
    """Names the count of a column's values that are neither 0 nor 1."""

    column: Hashable


def summed(
    splits: Selection, members: Sequence[NamedStatistic]
) -> tuple[Selection, Sequence[NamedStatistic]]:
    """The splits and the statistics moved to a small frame of sums, or else both as they are."""
    layout = splits.layout
    hashed = splits.reader.hashed_query
    if hashed is None or not layout.design.replicates or layout.scheme.apparent:
        return splits, members
    plan = layout.plan.segment(0)
    statistics = [member.built for member in members if member.built]
    needs = [statistic.sums for statistic in statistics if statistic.sums]
    if not isinstance(plan, PoissonBootstrap) or len(needs) < len(members):
        return splits, members
    for statistic in statistics:
        statistic.names(splits.source, layout.keys.identifying)  # refuses an unknown column
    totals, centres, binary = _checked_totals(hashed, plan, needs)

    # Each sum becomes a column of the small frame, and each statistic is set to read its own.
    columns = dict(totals.keys)
    reduced = []
    for member, statistic, need in zip(members, statistics, needs, strict=True):
        names: dict[Summand, Hashable] = {}
        for summand, engine_sum in _engine_sums(need, centres).items():
            names[summand] = _unused_name(columns)
            columns[names[summand]] = totals.sums[engine_sum]
        of_sums = statistic.of_sums(SummedColumns(names, _centres_for(need, centres), binary))
        reduced.append(NamedStatistic(member.label, of_sums.of_split, of_sums))
    return _on_frame(splits, plan, wrap(splits.source.build(columns)), totals.buckets), reduced


def _on_frame(
    splits: Selection, plan: PoissonBootstrap, sums: FrameAdapter, buckets: Array
) -> Selection:
    """The splits of a frame of sums, whose rows are in these buckets, by the draws of `plan`."""
    layout = splits.layout
    segments = Segments.read(sums, layout.keys.by, layout.segments.stream)
    make = partial(PoissonBootstrap, count=plan.count)
    by_segment = in_segments(make, plan.keys, segments.offsets, buckets[segments.order])
    return replace(splits, reader=Reader(sums, replace(layout, segments=segments, plan=by_segment)))


def _checked_totals(
    hashed: HashedQuery, plan: PoissonBootstrap, needs: Sequence[ColumnSums]
) -> tuple[_Totals, Centres, set[Hashable]]:
    """The sums, the centres that they are about, and the columns that hold only 0s and 1s.

    The first pass takes the sums about 0. If that loses digits, a second takes them about means.
    """
    query = hashed.query
    keys = _distinct([hashed.layout.keys.by, *(need.between for need in needs)])
    numbers = _distinct(summand.present for need in needs for summand in need.summands)
    for name in numbers:
        query.require_numbers(name)

    def summands(centres: Centres) -> dict[Hashable, Expression]:
        sums = (each for need in needs for each in _engine_sums(need, centres).values())
        return {each: query.summand(each) for each in sums}

    # The first pass also counts bad values, and finds each column's spread and whether it is 0/1.
    faults = _faults(query, numbers, _distinct(need.weights for need in needs))
    powers = {each: query.summand(each) for name in numbers for each in _powers(name)}
    not_binary = {_NotBinary(name): _is_not_binary(query, name) for name in numbers}
    totals = _run(hashed, plan, keys, {**summands({}), **powers, **faults, **not_binary})
    for fault in faults:
        if count := int(totals.sums[fault].sum()):
            raise ValueError(f"{fault.problem} in {checks.counted(count, 'row')}. {fault.remedy}")
    binary = {name for name in numbers if not totals.sums[_NotBinary(name)].any()}

    centres = _distant_means(totals, numbers)
    if any(_centres_for(need, centres) for need in needs):
        totals = _run(hashed, plan, keys, summands(centres))
    return totals, centres, binary


def _powers(name: Hashable) -> list[Sum]:
    """A column's count, sum and sum of squares."""
    return [Sum(((name, 0.0),) * power, (name,)) for power in range(3)]


def _distant_means(totals: _Totals, numbers: Sequence[Hashable]) -> Centres:
    """The means of the columns that lie far from 0 for their spread."""
    means = {}
    for name in numbers:
        n, total, squares = (totals.sums[each].sum() for each in _powers(name))
        with np.errstate(all="ignore"):
            mean = total / n
            if mean**2 > _FAR_FROM_ZERO**2 * (squares / n - mean**2):
                means[name] = float(mean)
    return means


def _run(
    hashed: HashedQuery,
    plan: PoissonBootstrap,
    keys: Sequence[Hashable],
    summands: Mapping[Any, Expression],
) -> _Totals:
    """One pass of the engine, which adds up the summands by bucket and by the `keys` columns."""
    steps, key_numbers = hashed.hashing()
    groups = [plan.bucket(key_numbers, steps.keep), *map(hashed.query.exact, keys)]
    arms = keys[len(hashed.layout.keys.by) :]
    # A column of arms has two values, and the rows that are in neither.
    most_rows = BUCKETS * len(hashed.layout.segments) * 3 ** len(arms)
    answer = wrap(steps.query.totals(groups, list(summands.values()), limit=most_rows + 1))
    if not answer.n:
        raise ValueError("`data` has no rows. Check the step that loads or filters it.")
    if answer.n > most_rows:
        raise ValueError(
            f"`between` column {checks.listing(arms)} must have exactly two values, and has "
            "more. Filter or recode the data."
        )
    bucket_column, *key_columns = answer.columns[: len(groups)]
    return _Totals(
        answer.array(bucket_column).astype(np.int64),
        dict(zip(keys, map(answer.series, key_columns), strict=True)),
        dict(zip(summands, map(answer.array, answer.columns[-len(summands) :]), strict=True)),
    )


def _engine_sums(need: ColumnSums, centres: Centres) -> dict[Summand, Sum]:
    """What to ask the engine for, for each sum that a statistic needs."""
    centres = _centres_for(need, centres)
    sums = {}
    for summand in need.summands:
        factors = tuple((name, centres.get(name, 0.0)) for name in summand.factors)
        sums[summand] = Sum(factors, summand.present, need.weights)
    return sums


def _centres_for(need: ColumnSums, centres: Centres) -> Centres:
    """The centres of the columns that one statistic adds up. Weights are never centred."""
    used = {name for summand in need.summands for name in summand.factors} - set(need.weights)
    return {name: centres[name] for name in centres if name in used}


def _faults(
    query: Query, numbers: Sequence[Hashable], weights: Sequence[Hashable]
) -> dict[_Fault, Expression]:
    """For each fault that the columns may have, 1 in the rows that have it."""
    rows = {}
    for name in numbers:
        low, high = (query.floats(name) == query.constant(end) for end in (-np.inf, np.inf))
        remedy = "Drop those rows, or make the values missing."
        rows[_Fault(f"Column {name!r} is infinite", remedy)] = low | high
    for name in weights:
        is_negative = query.floats(name) < query.constant(0.0)
        remedy = "Drop those rows, or give them a weight of 0."
        rows[_Fault(f"`weights` column {name!r} is missing", remedy)] = query.is_missing(name)
        rows[_Fault(f"`weights` column {name!r} is negative", remedy)] = is_negative
    return {fault: query.indicator(condition) for fault, condition in rows.items()}


def _is_not_binary(query: Query, name: Hashable) -> Expression:
    """1 in each row whose value is present, and is neither 0 nor 1."""
    zero, one = map(query.constant, (0.0, 1.0))
    is_binary = (query.floats(name) == zero) | (query.floats(name) == one)
    return query.choose(query.is_missing(name) | is_binary, zero, one)


def _unused_name(columns: Mapping[Hashable, Any]) -> str:
    name = f"sum{len(columns)}"
    while name in columns:
        name += "_"
    return name


def _distinct(groups: Iterable[Sequence[Hashable]]) -> list[Hashable]:
    return list(dict.fromkeys(name for group in groups for name in group))
