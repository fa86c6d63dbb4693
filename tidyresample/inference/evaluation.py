"""Running any statistics on a table's replicates, its whole data, and what a method adds."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

from tidyresample.inference.from_frames import FromFrames
from tidyresample.running.batched.batches import Reader, batched_values, reader_of
from tidyresample.running.batched.collected import combined
from tidyresample.running.batched.jobs import Job, Values, stacks_of
from tidyresample.running.batched.members import members
from tidyresample.running.batched.statistic import Statistic
from tidyresample.running.batched.summed import summed
from tidyresample.running.notes import Note
from tidyresample.running.runner import Runner
from tidyresample.table.selection import Selection


class Evaluation:
    """A bad statistic is refused at once, but the work waits for `values`."""

    def __init__(
        self, splits: Selection, statistic: Any, runner: Runner, needs_extra: bool = False
    ) -> None:
        splits, self.members = summed(splits, members(statistic))
        self.splits, self.runner = splits, runner
        # Each is under its place among the members.
        self._batched: dict[int, tuple[Reader, Statistic]] = {}
        self._framed: dict[int, FromFrames] = {}
        for place, (_, each) in enumerate(self.members):
            if reader := reader_of(each, splits):
                self._batched[place] = reader, cast(Statistic, each)
            else:
                self._framed[place] = FromFrames(splits, each, runner)
                self._framed[place].check(needs_extra)
        stacked = not self._framed and all(each.stacks for _, each in self._batched.values())
        self.stacks = list(stacks_of(splits, stacked))

    @property
    def times(self) -> int:
        """The fewest replicates that a segment has."""
        return min(len(ks) for _, ks in self.stacks)

    @property
    def notes(self) -> list[Note]:
        return [note for each in self._framed.values() for note in each.notes]

    def values(
        self, prepare: Callable[[Job], Job] = lambda job: job
    ) -> Iterator[tuple[Job, Values]]:
        """Each job, as `prepare` completes it, with the terms of all the statistics."""
        jobs: Iterable[Job] = (prepare(Job.of(self.splits.layout, *each)) for each in self.stacks)
        framed = {}
        if self._framed:
            jobs = sorted(jobs, key=lambda job: int(job.segments[0]))
            framed = {place: each.values(jobs) for place, each in self._framed.items()}
        done: Iterable[tuple[Job, list[Values]]] = ((job, []) for job in jobs)
        if self._batched:
            readers, statistics = zip(*self._batched.values(), strict=True)
            done = batched_values(readers, statistics, jobs, len(self.stacks), self.runner)
        for job, batched in done:
            parts = dict(zip(self._batched, batched, strict=True))
            parts |= {place: next(each) for place, each in framed.items()}
            yield job, combined(self.members, [parts[place] for place in sorted(parts)])
