"""Running the statistics that a user passes on a table's replicates and on its whole data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from tidyresample.core.selection import Selection
from tidyresample.running.notes import Note
from tidyresample.running.runner import Runner
from tidyresample.statistics.batches import batched_values, binder_of
from tidyresample.statistics.functions import framed_values
from tidyresample.statistics.jobs import Job, stacks_of
from tidyresample.statistics.named import NamedStatistic, require_distinct
from tidyresample.statistics.replicates import Replicates
from tidyresample.statistics.summed import summed


class Evaluation:
    """Some statistics of a table. A bad one is refused at once, but the work waits for `values`.

    A statistic is *batched* if it runs on many replicates at once, and *framed* if it is called
    with each split in turn. A *job* is the same splits of some segments, and `stacks` has each
    job's segments and split numbers.
    """

    def __init__(self, splits: Selection, statistics: Sequence[NamedStatistic], runner: Runner):
        # A lazy table may first be reduced to sums. Any other comes back as it is.
        self.splits, self.statistics = summed(splits, statistics)
        self.runner = runner
        self.notes: list[Note] = []
        can_stack = all(statistic.stacks for statistic in self.statistics)
        self.stacks = list(stacks_of(self.splits, can_stack))
        # None stands for a framed statistic.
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
        return min(len(split_numbers) for _, split_numbers in self.stacks)

    def values(self, prepare: Callable[[Job], Job]) -> Iterator[tuple[Job, Replicates]]:
        """Each job, as `prepare` completes it, with the terms of all the statistics."""
        layout = self.splits.layout
        jobs: Iterable[Job] = (prepare(Job.of(layout, *stack)) for stack in self.stacks)
        framed: dict[int, Iterator[Replicates]] = {}  # by the statistic's place
        if not self.is_batched:
            jobs = sorted(jobs, key=lambda job: int(job.segments[0]))
            for i, statistic in enumerate(self.statistics):
                if self._binders[i] is None:
                    framed[i] = framed_values(self.splits, jobs, self.runner, self.notes, statistic)

        for job, batched in self._batched_values(jobs):
            parts = []
            for i, statistic in enumerate(self.statistics):
                part = next(framed[i]) if i in framed else batched.pop(0)
                parts.append(part.renamed(statistic.named(part.terms)))
            values = Replicates.joined(parts, len(job.segments))
            require_distinct(values.terms)
            yield job, values

    def _batched_values(self, jobs: Iterable[Job]) -> Iterable[tuple[Job, list[Replicates]]]:
        """Each job, with the values of the batched statistics alone."""
        binders = [bind for bind in self._binders if bind]
        if not binders:
            return ((job, []) for job in jobs)
        pairs = zip(self.statistics, self._binders, strict=True)
        causes = [statistic.cause for statistic, bind in pairs if bind]
        return batched_values(binders, causes, jobs, len(self.stacks), self.runner)


def with_std_errors(job: Job) -> Job:
    return replace(job, std_errors=True)
