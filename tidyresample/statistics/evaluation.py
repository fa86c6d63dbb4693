"""Running the statistics that a user passes on a table's replicates and on its whole data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from tidyresample.core.selection import Selection
from tidyresample.running.notes import Note
from tidyresample.running.runner import Runner
from tidyresample.statistics.functions import framed_values
from tidyresample.statistics.jobs import Job, batched_values, binder_of, stacks_of
from tidyresample.statistics.named import NamedStatistic, require_distinct
from tidyresample.statistics.replicates import Replicates
from tidyresample.statistics.summed import summed


class Evaluation:
    """A bad statistic is refused at once, but the work waits for `values`."""

    def __init__(self, splits: Selection, statistics: Sequence[NamedStatistic], runner: Runner):
        self.splits, self.statistics = summed(splits, statistics)
        self.runner, self.notes = runner, list[Note]()
        self.stacks = list(stacks_of(self.splits, all(each.stacks for each in self.statistics)))
        self._binders = [
            binder_of(each.built, self.splits) if self.stacks else None for each in self.statistics
        ]
        if not self.is_batched:
            self.stacks = list(stacks_of(self.splits, stacked=False))

    @property
    def is_batched(self) -> bool:
        """Whether no statistic needs a frame for each split."""
        return None not in self._binders

    @property
    def times(self) -> int:
        """The fewest replicates that a segment has."""
        return min(len(ks) for _, ks in self.stacks)

    def values(self, prepare: Callable[[Job], Job]) -> Iterator[tuple[Job, Replicates]]:
        """Each job, as `prepare` completes it, with the terms of all the statistics."""
        jobs: Iterable[Job] = (prepare(Job.of(self.splits.layout, *each)) for each in self.stacks)
        pairs, framed = list(zip(self.statistics, self._binders, strict=True)), []
        if not self.is_batched:
            jobs = sorted(jobs, key=lambda job: int(job.segments[0]))
            run = partial(framed_values, self.splits, jobs, self.runner, self.notes)
            framed = [run(each) for each, bind in pairs if bind is None]
        done: Iterable[tuple[Job, list[Replicates]]] = ((job, []) for job in jobs)
        if binders := [bind for bind in self._binders if bind]:
            causes = [each.cause for each, bind in pairs if bind]
            done = batched_values(binders, causes, jobs, len(self.stacks), self.runner)
        for job, batched in done:
            sources = iter(batched), map(next, framed)
            parts = ((each, next(sources[bind is None])) for each, bind in pairs)
            named = [part.renamed(each.named(part.terms)) for each, part in parts]
            values = Replicates.joined(named, len(job.segments))
            require_distinct(values.terms)
            yield job, values


def with_std_errors(job: Job) -> Job:
    return replace(job, std_errors=True)
