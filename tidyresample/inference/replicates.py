"""A statistic's values on each segment: its replicates, its whole data, and what a method adds."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.inference.kernels.base import BATCH_CELLS, Kernel, Units
from tidyresample.inference.statistic import Sample, Statistic
from tidyresample.plans.base import Array, Plan, chunks
from tidyresample.plans.draws import Draws
from tidyresample.plans.jackknife import Jackknife
from tidyresample.plans.listed import Listed
from tidyresample.plans.shuffles import Shuffles
from tidyresample.table.labels import Numbered
from tidyresample.table.layout import Segment, consecutive
from tidyresample.table.notes import Note
from tidyresample.table.run import Runner
from tidyresample.table.selection import Selection
from tidyresample.table.terms import read_terms

_MOST_THREADS = 4
_CELLS_WORTH_A_THREAD = 2**21


@dataclass(frozen=True)
class Job:
    """The splits `ks` of `plan`, and all of a further plan that the method needs."""

    segment: Segment
    ks: Array
    plan: Plan
    further: Draws | None = None
    errors: bool = False  # the method needs each replicate's standard error


@dataclass(frozen=True)
class Values:
    """Arrays of shape (estimate or standard error, split, term). `further` has only estimates."""

    terms: list[Any]
    whole: Array
    replicates: Array
    further: Array


@dataclass
class Evaluation:
    splits: Selection
    statistic: Any
    runner: Runner
    notes: list[Note] = field(default_factory=list)

    def values(self, jobs: Sequence[Job]) -> Iterator[Values]:
        if isinstance(self.statistic, Statistic):
            sampler = self.statistic.sampler(self.splits.source)
            if self._can_skip_frames(sampler, jobs):
                watched = (
                    self.runner.watched(iter(jobs), len(jobs), "", "segment")
                    if len(jobs) > 1
                    else jobs
                )
                return (
                    self._from_kernel(sampler(job.segment.rows), job, len(jobs) == 1)
                    for job in watched
                )
        return self._from_frames(jobs)

    def cause(self) -> str:
        """Why a value may be unusable."""
        if errors := [note for note in self.notes if note.kind == "error"]:
            return f"the statistic raised {errors[0].category}: {errors[0].message}"
        if isinstance(self.statistic, Statistic):
            return self.statistic.undefined_when
        return "the statistic left the term out, or gave a value that is not finite"

    # Any function, through frames

    def _from_frames(self, jobs: Sequence[Job]) -> Iterator[Values]:
        splits, layout = self.splits, self.splits.layout
        apparent = splits[np.flatnonzero(layout.is_apparent(splits.numbers))]
        own = {segment: places[0] for segment, places, _ in layout.by_segment(apparent.numbers)}
        if all(job.segment in own for job in jobs):
            wholes = self._run(apparent[np.array([own[job.segment] for job in jobs])])
        else:
            self._require_function(
                "The estimate on the whole data", "make the table with `apparent=True`"
            )
            wholes = self._run(self._table(jobs, [Listed([])] * len(jobs), "", apparent=True))
        further: Iterator[Any] = iter(())
        if plans := [job.further for job in jobs if job.further]:
            self._require_function("This method", "use `int_pctl`")
            further = iter(self._run(self._table(jobs, plans, type(plans[0]).__name__)))
        drawn = splits.without_apparent()
        replicates = self._run(drawn)
        name = self.statistic if isinstance(self.statistic, str) else "value"
        for job, whole, (_, places, _) in zip(
            jobs, wholes, layout.by_segment(drawn.numbers), strict=True
        ):
            extra = islice(further, job.further.count if job.further else 0)
            terms = read_terms([whole, *(replicates[place] for place in places), *extra], name)
            first, middle, last = np.split(terms.values, [1, 1 + len(places)], axis=1)
            yield Values(terms.names, first[:, 0], middle, last[0])

    def _run(self, splits: Selection) -> list[Any]:
        if isinstance(self.statistic, str):
            return splits.column("statistic", self.statistic)
        checks.function("statistic", self.statistic, 'tr.stats.mean("x")')
        values, notes = self.runner.run(splits, self.statistic)
        self.notes += notes
        return values

    def _require_function(self, need: str, otherwise: str) -> None:
        if isinstance(self.statistic, str):
            self.splits.column("statistic", self.statistic)
            raise ValueError(
                f"{need} needs the statistic on rows that the column {self.statistic!r} has no "
                f"value for. Pass the function itself, or {otherwise}."
            )

    def _table(
        self, jobs: Sequence[Job], plans: Sequence[Plan], prefix: str, apparent: bool = False
    ) -> Selection:
        layout = self.splits.layout
        segments = [
            replace(job.segment, plan=plan, labels=Numbered(prefix, plan.count))
            for job, plan in zip(jobs, plans, strict=True)
        ]
        scheme = replace(layout.scheme, apparent=apparent)
        return Selection.whole(
            self.splits.source, replace(layout, scheme=scheme, segments=segments)
        )

    # Built-in statistics, through their kernels

    def _moves(self, sample: Sample) -> list[bool | None]:
        """Whether a permutation moves each column. None if it moves only part of one."""
        edit = self.splits.layout.scheme.edit
        moved = set(edit.columns if edit else ())
        return [
            False if not own & moved else True if own <= moved else None for own in sample.origins
        ]

    def _can_skip_frames(self, sampler: Callable[[Any], Sample], jobs: Sequence[Job]) -> bool:
        shuffles = (job for job in jobs if isinstance(job.plan, Shuffles))
        return all(None not in self._moves(sampler(job.segment.rows)) for job in shuffles)

    def _from_kernel(self, sample: Sample, job: Job, watch: bool) -> Values:
        kernel, plan, n = sample.kernel(), job.plan, job.segment.n
        run = partial(self._in_batches, n, watch)
        if isinstance(plan, Shuffles):
            moves = list(map(bool, self._moves(sample)))
            replicates = run(job.ks, lambda ks: kernel.shuffled(moves, plan.donors(ks))[None])
        else:
            assert isinstance(plan, Draws)
            replicates = run(job.ks, _weighing(kernel, plan, n, job.errors))
        further = np.empty((0, len(sample.terms)))
        if isinstance(job.further, Jackknife):
            further = kernel.leave_out(
                Units(job.further.units_of(n), job.further.n_units, errors=False)
            )[:-1]
        elif job.further:
            further = run(range(job.further.count), _weighing(kernel, job.further, n, False))[0]
        return Values(sample.terms, kernel.whole(), replicates, further)

    def _in_batches(self, n: int, watch: bool, ks: Any, compute: Callable[[range], Array]) -> Array:
        # Until it has freed one large block, glibc hands each batch's memory back to the system,
        # and faulting it in again takes longer than the arithmetic.
        np.empty(2**24, dtype=np.uint8)
        length = max(BATCH_CELLS // n, min(256, 2**20 // n), 4)
        batches = [batch for run in consecutive(ks) for batch in chunks(run, length)]
        jobs = self.runner.n_jobs or min(os.cpu_count() or 1, _MOST_THREADS)
        threads = min(
            jobs if jobs > 0 else os.cpu_count() or 1, n * len(ks) // _CELLS_WORTH_A_THREAD
        )
        with ThreadPoolExecutor(max(threads, 1)) as pool:
            done = (pool.map if threads > 1 else map)(compute, batches)
            results = list(self.runner.watched(done, len(batches), "", "batch") if watch else done)
        return np.concatenate(results, axis=1)


def _weighing(kernel: Kernel, plan: Draws, n: int, errors: bool) -> Callable[[range], Array]:
    weigh = kernel.weigher(Units(plan.units_of(n), plan.n_units, True, errors))
    return lambda ks: weigh(plan.counts(ks))


def tie_width(estimate: float, replicates: Array) -> float:
    """Values this close are equal but for rounding. The first term is SciPy's rule."""
    return float(
        100 * np.finfo(float).eps * abs(estimate) + 1e-12 * np.abs(replicates - estimate).mean()
    )
