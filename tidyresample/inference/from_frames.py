"""A user's function of a split, or a result column, as the values that methods take."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from tidyresample.frames import is_series
from tidyresample.inference import fitted_models
from tidyresample.inference.fitted_models import Observed, Result
from tidyresample.plans.arrays import unique
from tidyresample.plans.base import BySegment
from tidyresample.running.batched.jobs import Job, Values, flips
from tidyresample.running.batched.statistic import Estimates, Statistic
from tidyresample.running.notes import Note
from tidyresample.running.runner import Runner
from tidyresample.running.terms import has_model_terms, read_terms
from tidyresample.table.labels import Numbered
from tidyresample.table.selection import Selection
from tidyresample.table.split import Split


@dataclass
class FromFrames:
    splits: Selection
    statistic: Callable[[Split[Any]], Any] | str
    runner: Runner
    notes: list[Note] = field(default_factory=list)

    def check(self, needs_extra: bool) -> None:
        """Refuse a result column where the statistic is needed on other rows."""
        if not isinstance(self.statistic, str):
            return
        column = self.splits.column("statistic", self.statistic)
        if self._own_wholes() is None:
            need, otherwise = (
                "The estimate on the whole data",
                "make the table with `apparent=True`",
            )
        elif needs_extra:
            need, otherwise = "This method", "use `int_pctl`"
        elif self.splits.layout.design.permutes and any(map(_may_be_coefficients, column)):
            raise ValueError(
                f"The column {self.statistic!r} holds labelled numbers, which do not show what a "
                "shuffle tests. Pass the function itself, or keep the fitted model in the column."
            )
        else:
            return
        raise ValueError(
            f"{need} needs the statistic on rows that the column {self.statistic!r} has no "
            f"value for. Pass the function itself, or {otherwise}."
        )

    def values(self, jobs: Sequence[Job]) -> Iterator[Values]:
        """For jobs of one segment each, in the segments' order."""
        drawn, wholes = self.splits.without_apparent(), self._own_wholes()
        permuting = drawn.layout.design.permutes
        of_wholes = self._run(drawn.apparent() if wholes is None else wholes, watched=True)
        watched = any(fitted_models.needs_watching(each, permuting) for each in of_wholes)
        of_extras = iter(self._run(self._extras(jobs), watched) if jobs[0].extra else [])
        of_drawn = self._run(drawn, watched)
        for job, whole, (_, places, _) in zip(
            jobs, of_wholes, drawn.layout.by_segment(drawn.numbers), strict=True
        ):
            extra = islice(of_extras, job.extra.count if job.extra else 0)
            yield self._read(job, [whole, *(of_drawn[place] for place in places), *extra])

    def _read(self, job: Job, results: list[Result]) -> Values:
        name = self.statistic if isinstance(self.statistic, str) else "value"
        terms, whole = read_terms([value for value, _ in results], name), results[0].value
        table = fitted_models.comparable_values(results, terms)[:, :, None]
        first, middle, last = np.split(table, [1, 1 + len(job.ks)], axis=1)
        tested = whole.tested if isinstance(whole, Estimates) else None
        values = Values.of(terms.names, first[:, 0], middle, last[0], self._cause(), tested)
        permuting = job.layout.design.permutes
        if permuting and (test := fitted_models.read_test(results, terms, flips(job.layout))):
            tested, table[1, :, 0] = test
            return replace(values, tested=tested, is_coefficient=~np.isnan(table[1, 0, 0]))
        return values

    def _cause(self) -> str:
        """Why a value may be unusable."""
        if errors := [note for note in self.notes if note.kind == "error"]:
            return f"the statistic raised {errors[0].category}: {errors[0].message}"
        if isinstance(self.statistic, Statistic):
            return self.statistic.undefined_when
        return (
            "the statistic gave NaN or left the term out, or its model has other terms than on the "
            "whole data or is rank-deficient"
        )

    def _own_wholes(self) -> Selection | None:
        """The table's apparent split for each segment that has replicates, if it has them all."""
        splits = self.splits
        is_apparent, segments = splits.layout.is_apparent(splits.numbers), splits.segment_places()
        wanted = unique(segments[~is_apparent])
        places = np.flatnonzero(is_apparent & np.isin(segments, wanted))
        return splits[places[segments[places].argsort()]] if len(places) == len(wanted) else None

    def _run(self, splits: Selection, watched: bool) -> list[Result]:
        permuting = splits.layout.design.permutes
        if isinstance(self.statistic, str):
            stored = Observed(lambda split: split[str(self.statistic)], permuting, watched=False)
            return list(map(stored, splits))
        results, notes = self.runner.run(splits, Observed(self.statistic, permuting, watched))
        self.notes += notes
        return [result or Result(None) for result in results]

    def _extras(self, jobs: Sequence[Job]) -> Selection:
        layout = self.splits.layout
        own = {int(job.segments[0]): job.extra.plans[0] for job in jobs if job.extra}
        counts = np.zeros(len(layout.segments), dtype=np.intp)
        counts[list(own)] = [plan.count for plan in own.values()]
        plan = BySegment(own.__getitem__, counts, layout.segments.offsets)
        prefix = "Jackknife" if jobs[0].jackknife else "Inner"
        labels = Numbered(prefix, layout.segments, plan.starts)
        scheme = replace(layout.scheme, apparent=False)
        return Selection.whole(
            self.splits.source, replace(layout, scheme=scheme, plan=plan, labels=labels)
        )


def _may_be_coefficients(value: Any) -> bool:
    return is_series(value) and len(value) > 1 and has_model_terms(value)
