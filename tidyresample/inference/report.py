"""Gathering an inference's rows into one frame, and its problems into one message."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.inference.evaluation import Evaluation
from tidyresample.inference.replicates import Problems
from tidyresample.reports.output import Ours, build_frame, key_columns
from tidyresample.table.layout import Segment


class Row(NamedTuple):
    segment: Segment
    cells: dict[str, Any]
    problems: Problems


def report(evaluation: Evaluation, rows: Sequence[Row], answer: str) -> Any:
    """The tidy frame, after one warning of any problems. An error if no row has an `answer`."""
    message = _summary(rows)
    if all(np.isnan(row.cells[answer]) for row in rows):
        raise ValueError(
            f"There is no result. {message or f'No term came back, as {evaluation.cause()}.'}"
        )
    if warned := [note for note in evaluation.notes if note.kind == "warning"]:
        count = checks.counted(len(warned), "warning")
        message += f" The statistic gave {count}, first: {warned[0].message}"
    if message:
        checks.warn(message.strip())
    keys = key_columns(evaluation.splits, np.array([row.segment.place for row in rows]))
    body = {name: [row.cells[name] for row in rows] for name in rows[0].cells}
    typed = {
        name: np.array(v) if isinstance(v[0], float) and name != "term" else v
        for name, v in body.items()
    }
    return build_frame(evaluation.splits.source, keys, Ours(typed))


def _summary(rows: Sequence[Row]) -> str:
    """For each kind of problem, its first case and a count of the others."""
    cases: dict[str, dict[str, str]] = {}
    for segment, cells, problems in rows:
        for kind, problem in problems.items():
            where = repr(cells["term"]) + (f" in {segment.label[:-1]}" if segment.label else "")
            cases.setdefault(kind, {}).setdefault(where, f"{where}: {problem}")
    sentences = []
    for first, *others in (each.values() for each in cases.values()):
        sentences.append(first)
        if others:
            sentences.append(f"(Likewise for {checks.counted(len(others), 'other term')}.)")
    return " ".join(sentences)
