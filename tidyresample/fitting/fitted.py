"""What one candidate left behind on a run of splits, stored as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tidyresample.fitting.responses import Responses, joined
from tidyresample.plans.arrays import Array, Mask, Positions, ranges
from tidyresample.plans.base import RowSets


class Fit(NamedTuple):
    """One split's share of a `Fitted`."""

    rows: Positions
    responses: Responses
    model: Any = None
    threshold: float = np.nan
    scores: Sequence[float] = ()
    raised: Sequence[bool] = ()


@dataclass(frozen=True, eq=False)
class Fitted:
    """`responses` has a line for each of the rows in `held`. The rest have one for each split."""

    done: Mask  # false if the split failed, or had nothing to assess
    held: RowSets
    responses: Responses
    models: Array  # of objects, which are None unless they are kept
    thresholds: Array  # NaN where the model declares none
    scores: Array  # a column for each metric
    raised: Mask  # where the metric raised an error

    @classmethod
    def of(cls, fits: Sequence[Fit | None], n_metrics: int = 0) -> "Fitted":
        failed = Fit(
            np.empty(0, np.intp), {}, None, np.nan, [np.nan] * n_metrics, [False] * n_metrics
        )
        every, shape = [fit or failed for fit in fits], (len(fits), n_metrics)
        return cls(
            np.array([fit is not None for fit in fits], dtype=bool),
            RowSets.of([fit.rows for fit in every]),
            joined([fit.responses for fit in every]),
            np.fromiter((fit.model for fit in every), object, len(every)),
            np.array([fit.threshold for fit in every]),
            np.array([fit.scores for fit in every], dtype=float).reshape(shape),
            np.array([fit.raised for fit in every], dtype=bool).reshape(shape),
        )

    @classmethod
    def unscored(
        cls, done: Mask, held: RowSets, responses: Responses, models: Sequence[Any]
    ) -> "Fitted":
        n = len(done)
        kept, scores = np.fromiter(models, object, n), np.empty((n, 0))
        return cls(done, held, responses, kept, np.full(n, np.nan), scores, scores.astype(bool))

    @classmethod
    def chained(cls, parts: Sequence["Fitted"]) -> "Fitted":
        if len(parts) == 1:
            return parts[0]
        return cls(
            held=RowSets.chained([part.held for part in parts]),
            responses=joined([part.responses for part in parts]),
            **{name: np.concatenate([vars(part)[name] for part in parts]) for name in _BY_SPLIT},
        )

    def take(self, places: Positions) -> "Fitted":
        if np.array_equal(places, np.arange(len(self.done))):
            return self
        sizes = self.held.sizes[places]
        lines = ranges(self.held.offsets[places], sizes)
        return Fitted(
            held=RowSets.sized(self.held.rows[lines], sizes),
            responses={method: values[lines] for method, values in self.responses.items()},
            **{name: vars(self)[name][places] for name in _BY_SPLIT},
        )


_BY_SPLIT = ("done", "models", "thresholds", "scores", "raised")
