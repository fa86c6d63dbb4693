"""Gathering an inference's lines into one frame, and its problems into one message."""

from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.inference.evaluation import Evaluation
from tidyresample.inference.replicates import Problems
from tidyresample.plans.arrays import Array, Positions, joined
from tidyresample.reports.output import Ours, build_frame, key_columns, repeated
from tidyresample.running.batched.jobs import Job, Values


class _Case(NamedTuple):
    segment: int
    line: int
    sentence: str


class Report:
    """A line is one term of one segment. It has a row for each column of its cells."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self._names: dict[Any, int] = {}
        self._segments: list[Positions] = []
        self._terms: list[Positions] = []
        self._cells: dict[str, list[Array]] = {}
        self._first: dict[str, _Case] = {}  # for each kind of problem
        self._counts: dict[str, int] = {}

    def add(self, job: Job, values: Values, cells: dict[str, Array], problems: Problems) -> None:
        """The cells broadcast to (line, row)."""
        tables = np.broadcast_arrays(*cells.values())
        places = [self._names.setdefault(term, len(self._names)) for term in values.terms]
        segments, rows = job.segments.repeat(len(places)), tables[0].shape[1]
        self._segments.append(segments.repeat(rows))
        self._terms.append(np.tile(places, len(job.segments)).repeat(rows))
        for name, table in zip(cells, tables, strict=True):
            self._cells.setdefault(name, []).append(table.ravel())
        for kind, (lines, say) in problems.items():
            if lines.any():
                line, labels = int(lines.argmax()), job.layout.segments.labels
                label, term = labels[segments[line]], values.terms[line % len(places)]
                where = repr(term) + (f" in {label[:-1]}" if label else "")
                case = _Case(int(segments[line]), line, f"{where}: {say(line)}")
                self._first[kind] = min(case, self._first.get(kind, case))
                self._counts[kind] = self._counts.get(kind, 0) + int(lines.sum())

    def frame(self, answer: str, **labels: str) -> Any:
        """The tidy frame, after one warning of any problems. An error if no row has an `answer`.

        The `labels` are columns of one text. They stand before the last column.
        """
        splits, notes, message = self.evaluation.splits, self.evaluation.notes, self._summary()
        if all(np.isnan(values).all() for values in self._cells.get(answer, ())):
            errors = (f" It raised {n.category}: {n.message}" for n in notes if n.kind == "error")
            nothing = f"No term came back from the statistic.{next(errors, '')}"
            raise ValueError(f"There is no result. {message or nothing}")
        if warned := [note for note in notes if note.kind == "warning"]:
            count = checks.counted(len(warned), "warning")
            message += f" The statistic gave {count}, first: {warned[0].message}"
        if message:
            checks.warn(message.strip())
        segments = joined(self._segments)
        order = segments.argsort(kind="stable")
        terms = repeated(splits.source, list(self._names), joined(self._terms)[order])
        *cells, last = ((name, joined(parts)[order]) for name, parts in self._cells.items())
        texts = [
            (name, repeated(splits.source, [text], 0 * order)) for name, text in labels.items()
        ]
        body = Ours([("term", terms), *cells, *texts, last])
        return build_frame(splits.source, key_columns(splits, segments[order]), body)

    def _summary(self) -> str:
        """For each kind of problem, its first case and a count of the others."""
        sentences = []
        for kind, case in sorted(self._first.items(), key=lambda item: item[1][:2]):
            sentences.append(case.sentence)
            if others := self._counts[kind] - 1:
                sentences.append(f"(Likewise for {checks.counted(others, 'other term')}.)")
        return " ".join(sentences)
