"""One pass over each job's draws for all the batched statistics, in batches and on threads.

A *job* is the same splits of some segments, whose rows are padded to one length in a *stack*. A
*binder* sets a statistic up for one stack. A job's *extra* splits are a jackknife or inner
bootstraps. Values are arrays of (estimate or standard error, split, segment, term).
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from math import ceil
from typing import TypeAlias

import numpy as np

from tidyresample.arrays.rows import Array, Numbers, chunks, consecutive, unique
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
from tidyresample.statistics.jobs import STACK_CELLS, Job
from tidyresample.statistics.replicates import Replicates, described
from tidyresample.threads import in_threads, thread_count

Compute: TypeAlias = Callable[[range], list[Array]]  # from splits to each statistic's values


def binder_of(statistic: Statistic | None, splits: Selection) -> Binder | None:
    """What binds the statistic to a stack, or None if it needs each split's frame."""
    source = splits.source
    layout = splits.layout
    if statistic is not None and layout.design.reweights:
        statistic = for_weights(statistic, layout)
    if statistic is None or not (layout.design.replicates or layout.design.permutes):
        return None
    if layout.design.permutes:
        return _binder_for_tests(statistic.for_tests(), splits)
    keys = layout.keys.identifying
    if layout.scheme.override and statistic.names(source, keys) is None:
        return None  # it may read a column that only the frames have
    return statistic.bind(source, keys)


def _binder_for_tests(statistic: Statistic, splits: Selection) -> Binder | None:
    """The binder for permutations or sign flips, or None if it needs each split's frame.

    It does if, in any segment, it cannot shuffle or flip the table's columns by itself.
    """
    layout = splits.layout
    bind = statistic.bind(splits.source, layout.keys.identifying)
    # A statistic that stacks has the same terms everywhere, so one segment answers for all.
    segments = [0] if statistic.stacks else unique(splits.segment_places()).tolist()
    for i in segments:
        bound = bind(Stack.of(layout.segments.rows(i), layout.segments.sizes[i]))
        if not bound.can_rearrange(rearranged_columns(layout), flips(layout)):
            return None
    return bind


def batched_values(
    binders: Sequence[Binder],
    causes: Sequence[str],
    jobs: Iterable[Job],
    n_jobs: int,
    runner: Runner,
) -> Iterable[tuple[Job, list[Replicates]]]:
    """Each job, with each statistic's values. `causes` say why each may be undefined."""
    # There is one progress bar at most: over the jobs, or else over the one job's batches.
    silent = replace(runner, progress=False)
    over_jobs = runner if n_jobs > 1 else silent
    over_batches = silent if n_jobs > 1 else runner

    def is_large(job: Job) -> bool:
        inner = job.inner_bootstraps
        n_splits = len(job.split_numbers) + (inner.count if inner else 0)
        return n_jobs == 1 or job.stack.cells * n_splits > 2 * STACK_CELLS

    def task(job: Job, job_runner: Runner) -> Callable[[], tuple[Job, list[Replicates]]]:
        statistics = [bind(job.stack) for bind in binders]
        return partial(_values, job, statistics, causes, job_runner)

    def results() -> Iterator[tuple[Job, list[Replicates]]]:
        # Threads share the batches of a large job, but take small jobs whole.
        for are_large, alike in groupby(jobs, is_large):
            if are_large:
                yield from (task(job, over_batches)() for job in alike)
            else:
                tasks = (task(job, replace(silent, n_jobs=1)) for job in alike)
                yield from in_threads(tasks, thread_count(runner.n_jobs))

    return over_jobs.with_progress(results(), n_jobs, "", "stack")


def _values(
    job: Job, statistics: list[BoundStatistic], causes: Sequence[str], runner: Runner
) -> tuple[Job, list[Replicates]]:
    """Each statistic on the whole data, on the job's splits and on its extra splits."""
    draws = StackedDraws(job.stack, job.plans)
    columns = rearranged_columns(job.layout)  # those that are permuted or flipped, if any
    wholes = [statistic.whole(draws.units, job.std_errors) for statistic in statistics]
    if columns:
        compute: Compute = partial(_rearranged, job, draws.units, statistics)
    else:
        compute = _of_draws(draws, statistics, job.std_errors)
    drawn = _in_batches(job, job.split_numbers, statistics, compute, runner)
    extras = _extra_estimates(job, statistics, runner)

    results = []
    for i, statistic in enumerate(statistics):
        tested = statistic.tested(columns, job.plans[0].flips) if columns else None
        details = described(statistic.terms, causes[i], tested, statistic.estimand)
        sizes = statistic.sample_sizes(draws.units)
        results.append(Replicates.of(details, wholes[i], drawn[i], extras[i], sizes))
    return job, results


def _extra_estimates(job: Job, statistics: list[BoundStatistic], runner: Runner) -> list[Array]:
    """Each statistic's estimates on the jackknife or the inner bootstraps."""
    draws = job.extra
    if draws is None or not draws.count:
        return [np.empty((0, len(job.segments), len(each.terms))) for each in statistics]
    # Some statistics have a formula for the jackknife. The rest are run on each split.
    by_formula = [each.left_out(draws) if job.jackknife else None for each in statistics]
    rest = [each for each, values in zip(statistics, by_formula, strict=True) if values is None]
    by_draws = []
    if rest:
        compute = _of_draws(draws, rest, std_errors=False)
        by_draws = _in_batches(job, range(draws.count), rest, compute, runner)
    return [by_draws.pop(0)[0] if values is None else values for values in by_formula]


def _of_draws(draws: StackedDraws, statistics: list[BoundStatistic], std_errors: bool) -> Compute:
    functions = [statistic.of_draws(draws, std_errors) for statistic in statistics]

    def compute(split_numbers: range) -> list[Array]:
        batch = Batch.of(draws, split_numbers)
        return [function(batch) for function in functions]

    return compute


def _rearranged(
    job: Job, units: Units, statistics: list[BoundStatistic], split_numbers: range
) -> list[Array]:
    """Each statistic's values on these permutations or sign flips."""
    how = Rearranged.of(job.stack, job.plans, units, split_numbers)
    columns = rearranged_columns(job.layout)
    return [statistic.rearranged(columns, how, job.std_errors) for statistic in statistics]


def _in_batches(
    job: Job,
    split_numbers: Numbers,
    statistics: list[BoundStatistic],
    compute: Compute,
    runner: Runner,
) -> list[Array]:
    """Each statistic's values on these splits, which `compute` gives for a batch at a time."""
    length = _batch_length(job, len(split_numbers), statistics)
    batches = [batch for run in consecutive(split_numbers) for batch in chunks(run, length)]
    cells_for_a_thread = min(statistic.cells_worth_a_thread for statistic in statistics)
    worthwhile = job.stack.cells * len(split_numbers) // cells_for_a_thread
    threads = min(thread_count(runner.n_jobs), worthwhile, len(batches))
    by_batch = in_threads((partial(compute, batch) for batch in batches), threads)
    by_statistic = zip(*runner.with_progress(by_batch, len(batches), "", "batch"), strict=True)
    return [np.concatenate(parts, axis=1) for parts in by_statistic]


def _batch_length(job: Job, n_splits: int, statistics: list[BoundStatistic]) -> int:
    """How many splits to compute at once."""
    if len(job.segments) > 1:  # every batch opens each segment's stream again, so they are long
        return STACK_CELLS // job.stack.cells
    longest = min(statistic.batch_length for statistic in statistics)
    if not 0 < longest < n_splits:
        return longest
    n_batches = 2 * ceil(n_splits / (2 * longest))  # an even number keeps two threads busy
    return ceil(n_splits / n_batches)
