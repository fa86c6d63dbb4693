"""What one candidate left behind on some splits, stored as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from tidyresample.arrays.rows import Array, Mask, Positions, RowSets, ranges
from tidyresample.fitting.metrics.responses import Responses, joined_responses, take_responses

_FIELDS_BY_SPLIT = ("status", "models", "thresholds", "scores", "raised")


class Status(IntEnum):
    WAITING = 0
    DONE = 1
    FAILED = 2
    EMPTY = 3  # there was nothing to assess
    DROPPED = 4  # a race had already dropped the candidate


@dataclass(frozen=True, eq=False)
class Outcomes:
    """`responses` has a value for each of the rows in `held`. The rest have one for each split."""

    status: Array
    held: RowSets
    responses: Responses
    models: Array  # of objects, which are None unless they are kept
    thresholds: Array  # NaN where the model declares none
    scores: Array  # a column for each metric
    raised: Mask  # where the metric raised an error

    @classmethod
    def blank(cls, count: int, n_metrics: int, status: Status = Status.WAITING) -> "Outcomes":
        """Outcomes with no predictions yet. Whoever makes them fills in the arrays."""
        return cls(
            status=np.full(count, status, dtype=np.int8),
            held=RowSets(np.empty(0, np.intp), np.zeros(count + 1, np.intp)),
            responses={},
            models=np.empty(count, dtype=object),
            thresholds=np.full(count, np.nan),
            scores=np.full((count, n_metrics), np.nan),
            raised=np.zeros((count, n_metrics), dtype=bool),
        )

    @classmethod
    def chained(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        if len(parts) == 1:
            return parts[0]
        by_split = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in _FIELDS_BY_SPLIT
        }
        return cls(
            held=RowSets.chained([part.held for part in parts]),
            responses=joined_responses([part.responses for part in parts]),
            **by_split,
        )

    @property
    def done(self) -> Mask:
        return np.asarray(self.status == Status.DONE)

    def unscored(self, n_metrics: int) -> "Outcomes":
        shape = len(self.status), n_metrics
        return replace(self, scores=np.full(shape, np.nan), raised=np.zeros(shape, dtype=bool))

    def take(self, places: Positions) -> "Outcomes":
        """The outcomes of the splits at these places."""
        if np.array_equal(places, np.arange(len(self.status))):
            return self
        sizes = self.held.sizes[places]
        lines = ranges(self.held.offsets[places], sizes)
        return Outcomes(
            held=RowSets.sized(self.held.rows[lines], sizes),
            responses=take_responses(self.responses, lines),
            **{name: getattr(self, name)[places] for name in _FIELDS_BY_SPLIT},
        )

    def updated(self, places: Positions, new: "Outcomes") -> "Outcomes":
        """A copy with new outcomes for the splits at some ascending places."""
        count = len(self.status)
        if len(places) == count:
            return new
        order = np.arange(count)
        order[places] = count + np.arange(len(places))
        return Outcomes.chained([self, new]).take(order)
