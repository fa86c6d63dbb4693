"""Gathering an inference's rows into one frame, and its problems into one message.

A *job* is some segments that were computed together. Each of its *rows* is one term of one segment.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Mask, Positions, joined
from tidyresample.reports.output import Ours, build_frame, key_columns, repeated
from tidyresample.statistics.evaluation import Evaluation
from tidyresample.statistics.jobs import Job
from tidyresample.statistics.replicates import Replicates


class Diagnostic(NamedTuple):
    """The rows that have a problem, and its sentence for any one of them."""

    rows: Mask
    say: Callable[[int], str]


Diagnostics: TypeAlias = dict[str, Diagnostic]  # by kind


class _Case(NamedTuple):
    """One row that has a problem. Cases sort as the output's rows do."""

    segment: int
    row: int
    sentence: str


class Report:
    """The output of an interval or a test, which is added to job by job."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self._code_of_term: dict[Any, int] = {}
        # Each list has an array for each job, with a value for each of its output rows.
        self._segments: list[Positions] = []
        self._term_codes: list[Positions] = []
        self._columns: dict[str, list[Array]] = {}
        # For each kind of problem:
        self._first_cases: dict[str, _Case] = {}
        self._n_cases: Counter[str] = Counter()

    def add(
        self, job: Job, terms: Sequence[Any], cells: dict[str, Array], problems: Diagnostics
    ) -> None:
        """Add a job's rows, each of which has a line of output for each `alpha`, or else one.

        `cells` has the output's columns, as arrays that broadcast to (row, line).
        """
        tables = np.broadcast_arrays(*cells.values())
        n_each = tables[0].shape[1]
        codes = [self._code_of_term.setdefault(term, len(self._code_of_term)) for term in terms]
        self._segments.append(job.segments.repeat(len(terms) * n_each))
        self._term_codes.append(np.tile(codes, len(job.segments)).repeat(n_each))
        for name, table in zip(cells, tables, strict=True):
            self._columns.setdefault(name, []).append(table.ravel())
        for kind, problem in problems.items():
            if problem.rows.any():
                case = _first_case(job, terms, problem)
                self._first_cases[kind] = min(case, self._first_cases.get(kind, case))
                self._n_cases[kind] += int(problem.rows.sum())

    def frame(self, answer: str) -> Any:
        """The tidy frame, after one warning of any problems. An error if no row has an `answer`."""
        if all(np.isnan(values).all() for values in self._columns.get(answer, ())):
            raise ValueError(f"There is no result. {self._summary() or self._why_no_terms()}")
        self._warn()
        splits = self.evaluation.splits
        segments = joined(self._segments)
        order = segments.argsort(kind="stable")
        term_codes = joined(self._term_codes)[order]
        body = Ours(term=repeated(splits.source, list(self._code_of_term), term_codes))
        for name, parts in self._columns.items():
            values = joined(parts)[order]
            body[name] = values.tolist() if values.dtype.kind == "U" else values
        return build_frame(splits.source, key_columns(splits, segments[order]), body)

    def _warn(self) -> None:
        message = self._summary()
        if warned := [note for note in self.evaluation.notes if note.kind == "warning"]:
            count = checks.counted(len(warned), "warning")
            message += f" The statistic gave {count}, first: {warned[0].message}"
        if message:
            checks.warn(message.strip())

    def _why_no_terms(self) -> str:
        message = "No term came back from the statistic."
        if errors := [note for note in self.evaluation.notes if note.kind == "error"]:
            message += f" It raised {errors[0].category}: {errors[0].message}"
        return message

    def _summary(self) -> str:
        """For each kind of problem, its first case and a count of the others."""
        sentences = []
        for kind, case in sorted(self._first_cases.items(), key=lambda item: item[1][:2]):
            sentences.append(case.sentence)
            if n_others := self._n_cases[kind] - 1:
                sentences.append(f"(Likewise for {checks.counted(n_others, 'other term')}.)")
        return " ".join(sentences)


def _first_case(job: Job, terms: Sequence[Any], problem: Diagnostic) -> _Case:
    row = int(problem.rows.argmax())
    segment = int(job.segments[row // len(terms)])
    where = repr(terms[row % len(terms)])
    if label := job.layout.segments.labels[segment]:
        where += f" in {label.removesuffix('/')}"
    return _Case(segment, row, f"{where}: {problem.say(row)}")


def only_in(rows: Mask, problems: Diagnostics) -> Diagnostics:
    """The problems, less their cases outside these rows."""
    return {kind: Diagnostic(cases & rows, say) for kind, (cases, say) in problems.items()}


def missing_values(
    terms: Replicates, n_used: Positions, cause: Callable[[int], str]
) -> Diagnostics:
    """The warnings for rows that lack an estimate, or could use only `n_used` of the replicates."""
    missing = np.isnan(terms.estimate)
    total = terms.estimates.shape[1]
    return {
        "estimate": Diagnostic(
            missing, lambda i: f"there is no estimate on the whole data, as {cause(i)}."
        ),
        "unusable": Diagnostic(
            ~missing & (n_used < total),
            lambda i: (
                f"{total - n_used[i]:,} of {total:,} replicates are unusable and left out, as "
                f"{cause(i)}."
            ),
        ),
    }
