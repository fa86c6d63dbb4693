"""Running any statistic on a table's replicates, its whole data, and what a method adds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.inference.batches import batched_values
from tidyresample.inference.fitted_models import comparable_values, tested_terms
from tidyresample.inference.jobs import Job, Values
from tidyresample.inference.statistic import Statistic
from tidyresample.plans.base import BySegment, Plan
from tidyresample.running.notes import Note
from tidyresample.running.runner import Runner
from tidyresample.running.terms import read_terms
from tidyresample.table.labels import Numbered
from tidyresample.table.selection import Selection


@dataclass
class Evaluation:
    splits: Selection
    statistic: Any
    runner: Runner
    notes: list[Note] = field(default_factory=list)

    def values(self, jobs: Sequence[Job]) -> Iterator[Values]:
        """Each job's values. A bad statistic is refused at once, but the work waits for `next`."""
        if isinstance(self.statistic, Statistic):
            sampler = self.statistic.sampler(
                self.splits.source, self.splits.layout.keys.identifying
            )
            permuting = (job for job in jobs if job.permuted)
            if all(sampler(job.segment.rows).can_permute(job.permuted) for job in permuting):
                return batched_values(sampler, jobs, self.runner)
        return self._from_frames(jobs)

    def cause(self) -> str:
        """Why a value may be unusable."""
        if errors := [note for note in self.notes if note.kind == "error"]:
            return f"the statistic raised {errors[0].category}: {errors[0].message}"
        if isinstance(self.statistic, Statistic):
            return self.statistic.undefined_when
        return (
            "the statistic gave NaN or left the term out, or its model has other terms than on the "
            "whole data or is rank-deficient"
        )

    def _from_frames(self, jobs: Sequence[Job]) -> Iterator[Values]:
        splits, layout = self.splits, self.splits.layout
        apparent = splits[np.flatnonzero(layout.is_apparent(splits.numbers))]
        own = {segment: places[0] for segment, places, _ in layout.by_segment(apparent.numbers)}
        if all(job.segment in own for job in jobs):
            wholes = apparent[np.array([own[job.segment] for job in jobs])]
        else:
            self._require_function(
                "The estimate on the whole data", "make the table with `apparent=True`"
            )
            wholes = splits.without_apparent().apparent()
        extras = None
        if plans := [job.extra_plan for job in jobs if job.extra_plan]:
            self._require_function("This method", "use `int_pctl`")
            extras = self._table(jobs, plans, "Jackknife" if jobs[0].jackknife else "Inner")
        return self._read(jobs, wholes, extras)

    def _read(
        self, jobs: Sequence[Job], wholes: Selection, extras: Selection | None
    ) -> Iterator[Values]:
        drawn = self.splits.without_apparent()
        of_wholes, of_extras = self._run(wholes), iter([] if extras is None else self._run(extras))
        of_drawn = self._run(drawn)
        name = self.statistic if isinstance(self.statistic, str) else "value"
        for job, whole, (_, places, _) in zip(
            jobs, of_wholes, drawn.layout.by_segment(drawn.numbers), strict=True
        ):
            replicates = [of_drawn[place] for place in places]
            extra = islice(of_extras, job.extra_plan.count if job.extra_plan else 0)
            results = [whole, *replicates, *extra]
            terms = read_terms(results, name)
            values = comparable_values(results, terms)
            first, middle, last = np.split(values, [1, 1 + len(places)], axis=1)
            tested = tested_terms(whole, replicates, len(terms.names)) if job.permuted else None
            yield Values(terms.names, first[:, 0], middle, last[0], tested)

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

    def _table(self, jobs: Sequence[Job], plans: Sequence[Plan], prefix: str) -> Selection:
        layout = self.splits.layout
        own = {job.segment.place: plan for job, plan in zip(jobs, plans, strict=True)}
        counts = np.zeros(len(layout.segments), dtype=np.intp)
        counts[list(own)] = [plan.count for plan in plans]
        plan = BySegment(own.__getitem__, counts, layout.segments.offsets)
        labels = Numbered(prefix, layout.segments, plan.starts)
        scheme = replace(layout.scheme, apparent=False)
        return Selection.whole(
            self.splits.source, replace(layout, scheme=scheme, plan=plan, labels=labels)
        )
