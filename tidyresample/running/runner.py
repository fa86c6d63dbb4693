"""Calling a function on every split: serially or through joblib, with progress and notes."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from tidyresample import checks
from tidyresample.core.selection import OneSplit, Selection
from tidyresample.running.notes import Note, recording
from tidyresample.running.workers import in_workers

OnError: TypeAlias = Literal["raise", "record"]
Function: TypeAlias = Callable[[OneSplit], Any]

T = TypeVar("T")
R = TypeVar("R")

# joblib sends the frame with each task, so tasks are few. Several a worker even out the load.
_CHUNKS_A_WORKER = 4
_SECONDS_BEFORE_A_BAR = 2


@dataclass(frozen=True)
class Runner:
    """The user's `n_jobs`, `progress` and `on_error`, and the loops that obey them."""

    n_jobs: int | None = None
    progress: bool | None = None
    on_error: OnError = "raise"

    def __post_init__(self) -> None:
        checks.one_of("on_error", self.on_error, ("raise", "record"))
        if self.progress is not None:
            checks.flag("progress", self.progress)
        is_count = checks.is_number(self.n_jobs) and self.n_jobs and self.n_jobs % 1 == 0
        if self.n_jobs is not None and not is_count:
            raise ValueError(
                "`n_jobs` must be a count of workers, or -1 for all, "
                f"not {checks.shown(self.n_jobs)}."
            )

    @property
    def workers(self) -> int:
        if self.n_jobs is None and "joblib" not in sys.modules:  # so nothing has configured it
            return 1
        from joblib import effective_n_jobs

        return int(effective_n_jobs(self.n_jobs))

    def run(
        self, splits: Selection, function: Function, step: str = ""
    ) -> tuple[list[Any], list[Note]]:
        """A value for each split, which is None where the function failed, and any notes."""
        values: list[Any] = []
        notes: list[Note] = []
        work = partial(_recording_each if self.on_error == "record" else _each, function, step)
        outcomes = self._spread(work, splits)
        for value, split_notes in self.with_progress(outcomes, len(splits), step):
            values.append(value)
            notes += split_notes
        return values, notes

    def values(self, splits: Selection, function: Function) -> list[Any]:
        """The function's values, for a caller that cannot keep notes."""
        values, notes = self.run(splits, function)
        report(splits, notes, "Use `rs.assign(...)` and `notes()` to see them all.")
        return values

    def batches(
        self, function: Callable[[T], R], batches: Sequence[T], step: str, unit: str = "batch"
    ) -> list[R]:
        """The function's value for each batch of work, which a progress bar counts in `unit`."""
        outcomes = self._spread(partial(map, function), batches)
        return list(self.with_progress(outcomes, len(batches), step, unit))

    def _spread(self, work: Callable[[Any], Iterable[Any]], items: Any) -> Iterator[Any]:
        """What `work` yields for all of the items, or in the workers for each slice of them."""
        workers = self.workers
        if workers == 1:
            yield from work(items)
            return
        length = max(math.ceil(len(items) / (workers * _CHUNKS_A_WORKER)), 1)
        chunks = (items[start : start + length] for start in range(0, len(items), length))
        yield from in_workers((partial(work, chunk) for chunk in chunks), self.n_jobs)

    def with_progress(
        self, outcomes: Iterator[Any], total: int, step: str, unit: str = "split"
    ) -> Iterable[Any]:
        """The outcomes, with a bar if one is asked for, or by default if someone is watching."""
        wanted = _is_interactive() if self.progress is None else self.progress
        if not wanted:
            return outcomes
        from tqdm import tqdm

        delay = 0 if self.progress else _SECONDS_BEFORE_A_BAR
        bar: Iterable[Any] = tqdm(outcomes, desc=step or None, total=total, unit=unit, delay=delay)
        return bar


def _is_interactive() -> bool:
    in_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    return in_terminal or "ipykernel" in sys.modules


def report(
    splits: Selection, notes: Sequence[Note], where: str = "See `notes()`.", named: bool = False
) -> None:
    """Give one warning for everything that was recorded. With `named`, it names the steps."""
    errors = [note for note in notes if note.kind == "error"]
    warned = [note for note in notes if note.kind == "warning"]
    if not errors and not warned:
        return

    def summary(of_one_kind: Sequence[Note], verb: str) -> str:
        count = f"{len({note.number for note in of_one_kind}):,} of {len(splits):,} splits"
        if not named:
            return f"{count} {verb}"
        steps = dict.fromkeys(note.step for note in of_one_kind)
        return f"{checks.listing(steps, 3)} {verb} in {count}"

    summaries = []
    if errors:
        summaries.append(summary(errors, "failed"))
    if warned:
        summaries.append(summary(warned, "gave warnings"))
    first = (errors or warned)[0]
    headline = first.message.partition("\n")[0]
    (split_id,) = splits.layout.labels.ids(np.array([first.number]))
    checks.warn(f"{' and '.join(summaries)}. {where} In {split_id}: {first.category}: {headline}")


def blame(error: Exception, split: OneSplit, step: str) -> None:
    """Add a note to the user's exception that says which split raised it."""
    segment = f", segment {split.key}" if split.key else ""
    by_step = f", by {step}" if step else ""
    error.add_note(f"Raised in split {split.id}{segment}{by_step}.")


def _each(function: Function, step: str, splits: Selection) -> Iterator[tuple[Any, list[Note]]]:
    """Each split's value, with no notes. An error stops the loop."""
    for split in splits:
        try:
            value = function(split)
        except Exception as error:
            blame(error, split, step)
            raise
        yield value, []


def _recording_each(
    function: Function, step: str, splits: Selection
) -> Iterator[tuple[Any, list[Note]]]:
    """Each split's value, or None if it failed, with the notes of its errors and warnings."""
    for split in splits:
        value = None
        notes: list[Note] = []
        with recording(notes, split.number, step):
            value = function(split)
        yield value, notes
