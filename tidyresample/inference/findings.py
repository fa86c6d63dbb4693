"""Gathering an inference's lines into one frame, and its problems into one message."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.inference.evaluation import Evaluation
from tidyresample.inference.jobs import Job
from tidyresample.plans.base import Array
from tidyresample.table.layout import Segment
from tidyresample.table.selection import named_apart


@dataclass
class Findings:
    evaluation: Evaluation
    lines: list[tuple[Segment, dict[str, Any]]] = field(default_factory=list)
    # For each kind of problem: its first case in words, and every place where it arose.
    problems: dict[str, tuple[str, set[str]]] = field(default_factory=dict)
    answered: bool = False

    def flag(self, job: Job, term: Any, kind: str, problem: str) -> None:
        where = f"{term!r} in {job.segment.label[:-1]}" if job.segment.label else repr(term)
        self.problems.setdefault(kind, (f"{where}: {problem}", set()))[1].add(where)

    def usable(
        self, job: Job, term: Any, estimate: float, replicates: Array, cause: str = ""
    ) -> Array:
        """Which replicates can be used: none, if the estimate itself cannot."""
        usable: Array = np.isfinite(replicates) & np.isfinite(estimate)
        if not np.isfinite(estimate):
            self.flag(
                job,
                term,
                "estimate",
                f"there is no estimate on the whole data, as {self.evaluation.cause()}.",
            )
        elif not usable.all():
            counts = f"{np.count_nonzero(~usable):,} of {len(usable):,} replicates"
            self.flag(
                job,
                term,
                "unusable",
                f"{counts} are unusable and left out, as {cause}{self.evaluation.cause()}.",
            )
        return usable

    def add(self, job: Job, answer: float, **line: Any) -> None:
        self.answered |= not np.isnan(answer)
        self.lines.append((job.segment, line))

    def frame(self) -> Any:
        """The tidy frame, after one warning of any problems. With no answer at all, an error."""
        message = " ".join(
            text
            + (
                f" (Likewise for {checks.counted(len(places) - 1, 'other term')}.)"
                if len(places) > 1
                else ""
            )
            for text, places in self.problems.values()
        )
        if not self.answered:
            raise ValueError(
                "There is no result. "
                f"{message or f'No term came back, as {self.evaluation.cause()}.'}"
            )
        if warned := [note for note in self.evaluation.notes if note.kind == "warning"]:
            count = checks.counted(len(warned), "warning")
            message += f" The statistic gave {count}, first: {warned[0].message}"
        if message:
            checks.warn(message.strip())
        splits = self.evaluation.splits
        keys = splits.keys(segment for segment, _ in self.lines)
        body = {name: [line[name] for _, line in self.lines] for name in self.lines[0][1]}
        typed = {
            name: np.array(v) if isinstance(v[0], float) and name != "term" else v
            for name, v in body.items()
        }
        return splits.source.build(keys | named_apart(typed, keys))
