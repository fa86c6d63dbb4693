"""Running a built-in statistic on batches of replicates, with no frames."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from tidyresample.inference.jobs import Job, Values
from tidyresample.inference.kernels.base import Kernel, Units
from tidyresample.inference.statistic import Sample, Sampler
from tidyresample.plans.arrays import Array, Numbers, chunks, consecutive
from tidyresample.plans.draws import Draws
from tidyresample.plans.shuffles import Shuffles
from tidyresample.running.runner import Runner

_MOST_THREADS = 4
_CELLS_WORTH_A_THREAD = 2**21


def batched_values(sampler: Sampler, jobs: Sequence[Job], runner: Runner) -> Iterator[Values]:
    # One bar at most: over the segments, or else over the one segment's batches.
    silent = replace(runner, progress=False)
    outer, inner = (runner, silent) if len(jobs) > 1 else (silent, runner)
    for job in outer.watched(iter(jobs), len(jobs), "", "segment"):
        yield _values(sampler(job.segment.rows), job, inner)


def _values(sample: Sample, job: Job, runner: Runner) -> Values:
    kernel, plan, n = sample.kernel(), job.plan, job.segment.n
    run, tested = partial(_in_batches, runner, kernel), None
    if isinstance(plan, Shuffles):
        moves = sample.moves(job.permuted)
        replicates = run(job.ks, lambda ks: kernel.permuted(moves, plan.permutation(ks)))
        tested = kernel.tested(moves)
    else:
        assert isinstance(plan, Draws)
        replicates = run(job.ks, _of_draws(kernel, plan, n, job.std_errors))
    extra = np.empty((0, len(sample.terms)))
    if jackknife := job.jackknife:
        blocks = Units(jackknife.units_of(n), jackknife.n_units, std_errors=False)
        extra = kernel.leave_out(blocks)[:-1]
    elif inner := job.inner_bootstraps:
        extra = run(range(inner.count), _of_draws(kernel, inner, n, std_errors=False))[0]
    return Values(sample.terms, kernel.whole(), replicates, extra, tested)


def _of_draws(kernel: Kernel, plan: Draws, n: int, std_errors: bool) -> Callable[[range], Array]:
    units = Units(plan.units_of(n), plan.n_units, full=True, std_errors=std_errors)
    statistic = kernel.weighted(units)
    return lambda ks: statistic(plan.counts(ks))


def _in_batches(
    runner: Runner, kernel: Kernel, ks: Numbers, compute: Callable[[range], Array]
) -> Array:
    batches = [batch for run in consecutive(ks) for batch in chunks(run, kernel.batch_length)]
    cores = os.cpu_count() or 1
    wanted = runner.n_jobs or min(cores, _MOST_THREADS)
    worthwhile = len(kernel.columns[0]) * len(ks) // _CELLS_WORTH_A_THREAD
    threads = min(wanted if wanted > 0 else cores, worthwhile)
    pool = ThreadPoolExecutor(max(threads, 1))
    try:
        done = (pool.map if threads > 1 else map)(compute, batches)
        return np.concatenate(list(runner.watched(done, len(batches), "", "batch")), axis=1)
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the queued batches
