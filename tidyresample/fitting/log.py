"""What goes wrong or needs saying while candidates are fitted and scored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

from tidyresample.core.selection import OneSplit
from tidyresample.running.notes import Note, recording
from tidyresample.running.runner import blame

FIT = "fit"  # the result column, and the step of a lone model's notes
Label: TypeAlias = str | None  # None for a lone model


@dataclass
class Log:
    records: bool = False  # errors become notes, and are not raised
    notes: list[Note] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)  # each is issued once for the whole run

    @contextmanager
    def step(self, split: OneSplit, label: Label, metric: str = "") -> Iterator[None]:
        """Keep a failure to its own model or metric, or else say whose it is."""
        if self.records:
            with recording(self.notes, split.number, label or FIT, metric and f"{metric}: "):
                yield
            return
        try:
            yield
        except Exception as error:
            for culprit in filter(None, (metric, label)):
                error.add_note(f"Raised by {culprit}.")
            blame(error, split, FIT)
            raise

    def extend(self, other: "Log") -> None:
        self.notes += other.notes
        self.cautions += other.cautions
