"""Which candidate each segment is to deploy: the best, or the one that the user names."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Positions, unique
from tidyresample.core.segments import Segments
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.routing import Key
from tidyresample.fitting.results import Results
from tidyresample.fitting.summaries.estimates import chosen_columns
from tidyresample.fitting.summaries.ranking import described, no_winner, rank, warn_of_skipping
from tidyresample.frames import is_frame, open_frame
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import is_missing
from tidyresample.frames.schema import Schema
from tidyresample.plans.streams import Stream
from tidyresample.running.notes import recording

Texts: TypeAlias = tuple[str, ...]  # a segment's key, as text
NONE = -1  # in place of a candidate's number
_SUMMARY_COLUMNS = ("model", "metric", "estimate", "std_error", "n", "n_failed", "corrected")


@dataclass(frozen=True)
class Choice:
    """Candidates are numbered in the order of the results."""

    winners: Mapping[Texts, int]  # for each of the table's segments
    within: tuple[Hashable, ...] = ()  # columns whose values have choices of their own
    by_value: Mapping[Texts, Mapping[Key, int]] = field(default_factory=dict)  # in each segment

    @property
    def commonest(self) -> int:
        chosen = [winner for winner in self.winners.values() if winner != NONE]
        return int(np.bincount(chosen).argmax())

    def needed_in(self, segment: Texts) -> set[int]:
        """The candidates that must be fitted to a segment's rows."""
        return {self.winners.get(segment, NONE), *self.by_value.get(segment, {}).values()} - {NONE}

    @property
    def needed(self) -> list[int]:
        return sorted(set().union(*map(self.needed_in, self.winners)))


def segment_texts(splits: Selection) -> list[Texts]:
    """The key of each segment that has splits."""
    texts = splits.layout.segments.texts or [()]
    return [texts[place] for place in unique(splits.segment_places()).tolist()]


def choose(
    splits: Selection, results: Results, metric: str | None, model: Any, may_lack: bool
) -> Choice:
    """The choice that `refit`'s arguments make. With `may_lack`, a segment may have no winner."""
    segments = segment_texts(splits)
    if model is None:
        return Choice(_best(splits, results, metric, may_lack))
    if not is_frame(model):
        return Choice(dict.fromkeys(segments, _number_of(results, model)))
    within, by_value = _read_frame(splits, results, open_frame(model, "model"))
    if within:  # the values that the frame does not list get their segment's best
        return Choice(_best(splits, results, metric, may_lack), within, by_value)
    no_values = ()  # with no such columns, each segment has one choice, under this key
    winners = [by_value.get(segment, {}).get(no_values, NONE) for segment in segments]
    problem = "`model` names no candidate for some segments. Give it a row for each."
    _require_winners(winners, problem, may_lack)
    return Choice(dict(zip(segments, winners, strict=True)))


def _require_winners(winners: list[int], problem: str, may_lack: bool) -> None:
    if set(winners) == {NONE}:
        raise ValueError(problem)
    if NONE in winners and not may_lack:
        raise ValueError(
            f'{problem} To go on without them, pass on_error="record" or `fallback=True`.'
        )
    if NONE in winners:
        checks.warn(problem)


def verdict(splits: Selection, results: Results, metric: str | None, choice: Choice) -> str:
    """What was chosen and how it scored on the splits, or else nothing."""
    if choice.within:
        return _counted_choices(results, choice)
    if metric is not None:
        chosen_columns(results, metric)  # which refuses a name that was not scored
    with recording([], 0, ""):  # there may be no scores to rank
        ranking = rank(splits, results, metric, needs_direction=False)
        column_of = {column.candidate: place for place, column in enumerate(ranking.columns)}
        columns: Positions = np.array([column_of.get(n, NONE) for n in choice.winners.values()])
        return described(ranking, columns)
    return ""


def _counted_choices(results: Results, choice: Choice) -> str:
    labels = results.describe(list(results.candidates))["model"]
    chosen = Counter(labels[n] for values in choice.by_value.values() for n in values.values())
    counts = (f"{label} in {checks.counted(n, 'segment')}" for label, n in chosen.most_common(3))
    return "; ".join([*counts, f"{labels[choice.commonest]} for any other"])


def _best(
    splits: Selection, results: Results, metric: str | None, may_lack: bool
) -> dict[Texts, int]:
    """Each segment's best candidate."""
    segments = segment_texts(splits)
    if len(results.candidates) == 1 and metric is None:
        return dict.fromkeys(segments, 0)
    ranking = rank(splits, results, metric)
    warn_of_skipping(splits, ranking)
    columns = ranking.columns
    winners = [columns[best].candidate if best >= 0 else NONE for best in ranking.best.tolist()]
    _require_winners(winners, no_winner(splits, ranking), may_lack)
    return dict(zip(segments, winners, strict=True))


def _read_frame(
    splits: Selection, results: Results, frame: FrameAdapter
) -> tuple[tuple[Hashable, ...], dict[Texts, dict[Key, int]]]:
    """The columns that a frame chooses within, and in each segment its choice for their values."""
    by = splits.layout.keys.by
    within = _within_columns(splits, results, frame)
    keys = by + within
    heading = "model"
    while heading in keys:
        heading += "_"
    for name in (*by, heading):
        frame.name("model", name)
    labels = frame.values(heading, np.arange(frame.n))
    frame = Schema.of(results.task.source, keys, keys).conform(frame) if keys else frame

    cells = Segments.read(frame, keys, Stream())
    if len(cells) < frame.n:
        raise ValueError(
            f"`model` must have one row for each segment, not {frame.n:,} for "
            f"{len(cells):,}. Keep the row of the candidate that you choose."
        )
    named: dict[Texts, dict[Key, int]] = {}
    for i, (texts, row) in enumerate(zip(cells.texts or [()], cells.examples, strict=True)):
        if not is_missing(labels[row]):
            value = cells.key(i)[len(by) :]
            named.setdefault(texts[: len(by)], {})[value] = _number_of(results, labels[row])
    return within, named


def _within_columns(
    splits: Selection, results: Results, frame: FrameAdapter
) -> tuple[Hashable, ...]:
    """The data's columns in a frame of choices, apart from `by` and those that we would name."""
    parameters = (name for each in results.candidates.values() for name in each.parameters)
    # Ours takes an underscore where the user's column has its name.
    ours = {name for name in (*_SUMMARY_COLUMNS, *parameters) if f"{name}_" not in frame.places}
    taken = {*ours, *splits.layout.keys.by}
    source = results.task.source
    within = tuple(name for name in frame.columns if source.has_key(name) and name not in taken)
    learner = next(iter(results.candidates.values())).learner
    if leaked := [name for name in within if name in learner.target_columns(results.task)]:
        raise ValueError(
            f"`model` chooses by the target {leaked[0]!r}, which new rows will not have. Choose "
            "within another column."
        )
    return within


def _number_of(results: Results, label: Any) -> int:
    labels = results.describe(list(results.candidates))["model"]
    if not (isinstance(label, str) and label in labels):
        raise ValueError(
            "`model` must be a `model` label or a frame like `select_best`'s, not "
            f"{checks.shown(label)}. {checks.suggestion(label, labels)}"
        )
    return int(labels.index(label))
