"""Running any statistic on a table's replicates, its whole data, and what a method adds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.inference.jobs import Job, Values
from tidyresample.inference.statistic import Statistic
from tidyresample.inference.through_kernels import through_kernels
from tidyresample.plans.base import Plan
from tidyresample.plans.listed import Listed
from tidyresample.table.labels import Numbered
from tidyresample.table.notes import Note
from tidyresample.table.run import Runner
from tidyresample.table.selection import Selection
from tidyresample.table.terms import read_terms


@dataclass
class Evaluation:
    splits: Selection
    statistic: Any
    runner: Runner
    notes: list[Note] = field(default_factory=list)

    def values(self, jobs: Sequence[Job]) -> Iterator[Values]:
        fast = None
        if isinstance(self.statistic, Statistic):
            fast = through_kernels(self.splits, self.statistic, jobs, self.runner)
        return fast or self._from_frames(jobs)

    def cause(self) -> str:
        """Why a value may be unusable."""
        if errors := [note for note in self.notes if note.kind == "error"]:
            return f"the statistic raised {errors[0].category}: {errors[0].message}"
        if isinstance(self.statistic, Statistic):
            return self.statistic.undefined_when
        return "the statistic left the term out, or gave a value that is not finite"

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
