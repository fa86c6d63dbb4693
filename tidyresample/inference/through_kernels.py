"""Running a built-in statistic on batches of replicates, with no frames."""

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from tidyresample.inference.jobs import Job, Values
from tidyresample.inference.kernels.base import BATCH_CELLS, Kernel, Units
from tidyresample.inference.statistic import Sample, Statistic
from tidyresample.plans.base import Array, chunks
from tidyresample.plans.draws import Draws
from tidyresample.plans.jackknife import Jackknife
from tidyresample.plans.shuffles import Shuffles
from tidyresample.table.layout import Numbers, consecutive
from tidyresample.table.run import Runner
from tidyresample.table.selection import Selection

_MOST_THREADS = 4
_CELLS_WORTH_A_THREAD = 2**21


def through_kernels(
    splits: Selection, statistic: Statistic, jobs: Sequence[Job], runner: Runner
) -> Iterator[Values] | None:
    """None if a permutation moves only part of a column of the design, which needs frames."""
    sampler, edit = statistic.sampler(splits.source), splits.layout.scheme.edit
    moved = set(edit.columns if edit else ())
    samples = (sampler(job.segment.rows) for job in jobs if isinstance(job.plan, Shuffles))
    if any(own & moved and own - moved for sample in samples for own in sample.origins):
        return None
    # One bar at most: over the segments, or else over the one segment's batches.
    silent = replace(runner, progress=False)
    outer, inner = (runner, silent) if len(jobs) > 1 else (silent, runner)
    watched = outer.watched(iter(jobs), len(jobs), "", "segment")
    return (_values(sampler(job.segment.rows), job, moved, inner) for job in watched)


def _values(sample: Sample, job: Job, moved: set[Hashable], runner: Runner) -> Values:
    kernel, plan, n = sample.kernel(), job.plan, job.segment.n
    run = partial(_in_batches, runner, n)
    if isinstance(plan, Shuffles):
        moves = [bool(own & moved) for own in sample.origins]
        replicates = run(job.ks, lambda ks: kernel.shuffled(moves, plan.donors(ks))[None])
    else:
        assert isinstance(plan, Draws)
        replicates = run(job.ks, _weighing(kernel, plan, n, job.errors))
    further = np.empty((0, len(sample.terms)))
    if isinstance(job.further, Jackknife):
        blocks = Units(job.further.units_of(n), job.further.n_units, errors=False)
        further = kernel.leave_out(blocks)[:-1]
    elif job.further:
        further = run(range(job.further.count), _weighing(kernel, job.further, n, errors=False))[0]
    return Values(sample.terms, kernel.whole(), replicates, further)


def _weighing(kernel: Kernel, plan: Draws, n: int, errors: bool) -> Callable[[range], Array]:
    weigh = kernel.weigher(Units(plan.units_of(n), plan.n_units, full=True, errors=errors))
    return lambda ks: weigh(plan.counts(ks))


def _in_batches(runner: Runner, n: int, ks: Numbers, compute: Callable[[range], Array]) -> Array:
    # Until it has freed one large block, glibc hands each batch's memory back to the system, and
    # faulting it in again takes longer than the arithmetic.
    np.empty(2**24, dtype=np.uint8)
    # Long batches leave threads less to wait for; short ones stay in the cache.
    length = max(BATCH_CELLS // n, min(256, 2**20 // n), 4)
    batches = [batch for run in consecutive(ks) for batch in chunks(run, length)]
    cores = os.cpu_count() or 1
    wanted = runner.n_jobs or min(cores, _MOST_THREADS)
    threads = min(wanted if wanted > 0 else cores, n * len(ks) // _CELLS_WORTH_A_THREAD)
    with ThreadPoolExecutor(max(threads, 1)) as pool:
        done = (pool.map if threads > 1 else map)(compute, batches)
        return np.concatenate(list(runner.watched(done, len(batches), "", "batch")), axis=1)
