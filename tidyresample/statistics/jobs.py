"""Cutting a table into jobs, and one pass over each job's draws, in batches and on threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from math import ceil
from typing import Any, TypeAlias

import numpy as np

from tidyresample.arrays.rows import (
    Array,
    Numbers,
    Positions,
    chunks,
    consecutive,
    elements_of,
    positions,
    unique,
    within,
)
from tidyresample.core.layout import Layout
from tidyresample.core.selection import Selection
from tidyresample.plans.stacks import Rearranged, Stack, StackedDraws, Units
from tidyresample.running.runner import Runner
from tidyresample.statistics.base import (
    Batch,
    Binder,
    BoundStatistic,
    Statistic,
    flips,
    for_weights,
    rearranged_columns,
)
from tidyresample.statistics.replicates import Replicates, described
from tidyresample.threads import in_threads, thread_count

STACK_CELLS = 2**21  # rows times splits
Compute: TypeAlias = Callable[[range], list[Array]]  # from splits to each statistic's values


@dataclass(frozen=True, eq=False)
class Job:
    """The splits `ks` of each of some segments, and whatever else a method needs of them."""

    layout: Layout
    segments: Positions  # ascending
    ks: Positions
    stack: Stack
    plans: Sequence[Any]  # each segment's `Bootstraps` or `Rearrangements`, as the design says
    std_errors: bool = False  # each replicate's own standard error is needed
    jackknife: StackedDraws | None = None
    inner_bootstraps: StackedDraws | None = None

    @classmethod
    def of(
        cls, layout: Layout, segments: Positions, ks: Positions, std_errors: bool = False
    ) -> "Job":
        rows = within(layout.segments.order, elements_of(layout.segments.offsets, segments))
        plans = [layout.plan.segment(place) for place in segments.tolist()]
        stack = Stack(rows, layout.segments.sizes[segments])
        return cls(layout, segments, ks, stack, plans, std_errors)

    @property
    def extra(self) -> StackedDraws | None:
        return self.jackknife or self.inner_bootstraps

    @property
    def numbers(self) -> Positions:
        """The splits' numbers in the layout, as (split, segment)."""
        return np.asarray(self.layout.plan.starts[self.segments] + self.ks[:, None])


def stacks_of(splits: Selection, stacked: bool) -> Iterator[tuple[Positions, Positions]]:
    """The segments and the `ks` of each job. Apparent splits are in none."""
    sizes = splits.layout.segments.sizes
    for segments, ks in _alike(splits):
        by_size, start = segments[np.argsort(-sizes[segments], kind="stable")], 0
        while start < len(by_size):
            room = max(STACK_CELLS // (int(sizes[by_size[start]]) * len(ks)), 1) if stacked else 1
            yield np.sort(by_size[start : start + room]), ks
            start += room


def _alike(splits: Selection) -> list[tuple[Positions, Positions]]:
    """Each set of segments that have the same splits, and those splits' numbers in a segment."""
    layout = splits.layout
    if isinstance(splits.numbers, range) and splits.numbers == range(layout.plan.count):
        counts = layout.counts
        return [(np.flatnonzero(counts == n), np.arange(n)) for n in unique(counts) if n]
    found: dict[bytes, tuple[list[int], Positions]] = {}
    drawn = splits.without_apparent()
    numbers = positions(drawn.numbers)
    for segment, places in drawn.by_segment():
        ks = numbers[places] - layout.plan.starts[segment]
        found.setdefault(ks.tobytes(), ([], ks))[0].append(segment)
    return [(np.array(segments), ks) for segments, ks in found.values()]


def count_drawn(splits: Selection) -> int:
    """How many splits are not apparent."""
    return sum(len(segments) * len(ks) for segments, ks in _alike(splits))


def binder_of(statistic: Statistic | None, splits: Selection) -> Binder | None:
    """None if the statistic needs each split's frame."""
    source, layout = splits.source, splits.layout
    if statistic is not None and layout.design.reweights:
        statistic = for_weights(statistic, layout)
    if statistic is None or not (layout.design.replicates or layout.design.permutes):
        return None
    statistic = statistic.for_tests() if layout.design.permutes else statistic
    keys, columns = layout.keys.identifying, rearranged_columns(layout)
    if layout.scheme.override and not columns and statistic.names(source, keys) is None:
        return None  # it may read a column that only the frames have
    bind, segments = statistic.bind(source, keys), layout.segments
    if not columns:
        return bind
    places = [0] if statistic.stacks else unique(splits.segment_places()).tolist()
    bound = (bind(Stack.of(segments.rows(i), segments.sizes[i])) for i in places)
    return bind if all(each.can_rearrange(columns, flips(layout)) for each in bound) else None


def batched_values(
    binders: Sequence[Binder],
    causes: Sequence[str],
    jobs: Iterable[Job],
    n: int,
    runner: Runner,
) -> Iterable[tuple[Job, list[Replicates]]]:
    """Each of the `n` jobs, with each statistic's values."""
    # One bar at most: over the jobs, or else over the one job's batches.
    silent = replace(runner, progress=False)
    outer, inner = (runner, silent) if n > 1 else (silent, runner)

    def done() -> Iterator[tuple[Job, list[Replicates]]]:
        # Threads share the batches of a large job, but take small jobs whole.
        for large, alike in groupby(jobs, lambda job: n == 1 or _cells(job) > 2 * STACK_CELLS):
            each = inner if large else replace(silent, n_jobs=1)
            tasks = (
                partial(_values, job, [bind(job.stack) for bind in binders], causes, each)
                for job in alike
            )
            yield from in_threads(tasks, 1 if large else thread_count(runner.n_jobs))

    return outer.with_progress(done(), n, "", "stack")


def _cells(job: Job) -> int:
    inner = job.inner_bootstraps
    return job.stack.cells * (len(job.ks) + (inner.count if inner else 0))


def _values(
    job: Job, statistics: list[BoundStatistic], causes: Sequence[str], runner: Runner
) -> tuple[Job, list[Replicates]]:
    draws = StackedDraws(job.stack, job.plans)
    wholes = [statistic.whole(draws.units, job.std_errors) for statistic in statistics]
    if columns := rearranged_columns(job.layout):
        compute: Compute = partial(_rearranged, job, draws.units, statistics)
        tested = [each.tested(columns, job.plans[0].flips) for each in statistics]
    else:
        compute = _of_draws(draws, statistics, job.std_errors)
        tested = [None] * len(statistics)
    replicates = _in_batches(job, job.ks, statistics, compute, runner)
    extras = _extra(job, statistics, runner)
    results = []
    for i, statistic in enumerate(statistics):
        details = described(statistic.terms, causes[i], tested[i], statistic.estimand)
        sizes = statistic.sample_sizes(draws.units)
        results.append(Replicates.of(details, wholes[i], replicates[i], extras[i], sizes))
    return job, results


def _extra(job: Job, statistics: list[BoundStatistic], runner: Runner) -> list[Array]:
    """The estimates on the jackknife or the inner bootstraps."""
    draws = job.extra
    if draws is None or not draws.count:
        return [np.empty((0, len(job.segments), len(each.terms))) for each in statistics]
    found = [each.left_out(draws) if job.jackknife else None for each in statistics]
    rest = [each for each, values in zip(statistics, found, strict=True) if values is None]
    compute = _of_draws(draws, rest, std_errors=False)
    drawn = iter(_in_batches(job, range(draws.count), rest, compute, runner) if rest else [])
    return [next(drawn)[0] if values is None else values for values in found]


def _of_draws(draws: StackedDraws, statistics: list[BoundStatistic], std_errors: bool) -> Compute:
    functions = [statistic.of_draws(draws, std_errors) for statistic in statistics]

    def compute(ks: range) -> list[Array]:
        batch = Batch.of(draws, ks)
        return [function(batch) for function in functions]

    return compute


def _rearranged(job: Job, units: Units, statistics: list[BoundStatistic], ks: range) -> list[Array]:
    how = Rearranged.of(job.stack, job.plans, units, ks)
    columns = rearranged_columns(job.layout)
    return [each.rearranged(columns, how, job.std_errors) for each in statistics]


def _in_batches(
    job: Job, ks: Numbers, statistics: list[BoundStatistic], compute: Compute, runner: Runner
) -> list[Array]:
    length = min(each.batch_length for each in statistics)
    if len(job.segments) > 1:  # every batch opens each segment's stream again
        length = STACK_CELLS // job.stack.cells
    elif 0 < length < len(ks):  # an even number of equal batches keeps two threads busy
        length = ceil(len(ks) / (2 * ceil(len(ks) / (2 * length))))
    batches = [batch for run in consecutive(ks) for batch in chunks(run, length)]
    worthwhile = job.stack.cells * len(ks) // min(each.cells_worth_a_thread for each in statistics)
    threads = min(thread_count(runner.n_jobs), worthwhile, len(batches))
    done = in_threads((partial(compute, batch) for batch in batches), threads)
    results = runner.with_progress(done, len(batches), "", "batch")
    return [np.concatenate(own, axis=1) for own in zip(*results, strict=True)]
