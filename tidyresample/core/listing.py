"""Splits whose rows are given, as those of a hand-made or a saved table are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Positions, RowSets, unique
from tidyresample.core.segments import Segments


@dataclass(frozen=True)
class Listing:
    """Splits in the order that the table will have them. Rows are positions in the data."""

    ids: Sequence[str]
    analysis: RowSets
    assessment: RowSets
    numbers: Positions  # as `Labels.own_numbers` gives them, with -1 for an apparent split
    folds: Positions | None = None  # a row of repeat numbers and a row of fold numbers
    seed: int | None = None  # if one seed drew them all
    delays: Array | None = None  # as in `Plan`

    @property
    def ordinary(self) -> Positions:
        """The places of the splits that are not apparent splits."""
        return np.flatnonzero(self.numbers >= 0)

    def require_sound(self, n: int) -> None:
        """Refuse a split that analyses none of the data's `n` rows, or has one on both sides."""
        if not self.analysis.sizes.all():
            raise ValueError("`analysis` must hold at least one row.")
        last_analysed_by = np.full(n, -1)
        for k in self.ordinary.tolist():
            last_analysed_by[self.analysis[k]] = k
            assessed = self.assessment[k]
            shared = assessed[last_analysed_by[assessed] == k]
            if len(shared):
                raise ValueError(
                    "`analysis` and `assessment` must not overlap, which would leak, but both hold "
                    f"rows {checks.listing(unique(shared).tolist())}. Leave them out of "
                    "one side; for all rows on both, use `apparent`."
                )


def without_skipped(segments: Segments, reasons: Mapping[str, str], used: Positions) -> Segments:
    """Leave out again the segments whose labels `reasons` has, unless they hold a `used` row.

    `reasons` says why `skip_small` once dropped each. `used` are rows that some split holds.
    """
    if not reasons:
        return segments
    segment_of_row = segments.of_rows(int(segments.offsets[-1]))
    rows_used = np.bincount(segment_of_row[used], minlength=len(segments))
    skipped = {}
    for label, reason in reasons.items():
        place = segments.places.get(f"{label}/")
        if place is not None and not rows_used[place]:
            skipped[place] = reason
    return segments.without(skipped) if skipped else segments
