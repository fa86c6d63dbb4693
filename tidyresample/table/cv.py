"""A table as a scikit-learn splitter."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tidyresample.frames import is_frame, is_series, wrap
from tidyresample.plans.base import PARTS, Array, positions, within
from tidyresample.table.selection import Selection


class CrossValidator:
    """Splits for the `cv=` argument of scikit-learn. It holds positions, but none of the data."""

    def __init__(self, splits: Selection) -> None:
        splits.layout.design.require_assessment()
        splits = splits.without_apparent()
        runs = list(splits.layout.runs(splits.numbers))
        if not runs:
            raise ValueError("`as_cv` needs at least one split that is not the apparent one.")
        segment = runs[0][0]
        if any(other is not segment for other, _ in runs):
            raise ValueError(
                "`as_cv` needs one segment, as scikit-learn would average over them. Use "
                "`fit_resamples`, or pick one with `rs.filter(column=value)`."
            )
        self._rows, self._plan, self._runs = segment.rows, segment.plan, [ks for _, ks in runs]
        self._title, self._n = splits.layout.scheme.title, splits.source.n
        self._index_hash = splits.source.index_hash()

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, ...]]:
        """The analysis and assessment positions of each split."""
        n = X.shape[0] if hasattr(X, "shape") else len(X)
        if n != self._n:
            raise ValueError(
                f"These splits were made for {self._n:,} rows, but X has {n:,}. "
                "Make them from the very rows that you fit on."
            )
        frame = X.to_frame() if is_series(X) else X
        theirs = wrap(frame).index_hash() if self._index_hash and is_frame(frame) else None
        if theirs not in (None, self._index_hash):
            raise ValueError(
                "X has another index than the frame that was split, so its rows may have moved. "
                "Take X from `rs.data`, or make the splits after sorting and reindexing."
            )
        return (self._positions(k) for ks in self._runs for k in ks)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits."""
        return sum(map(len, self._runs))

    def _positions(self, k: int) -> tuple[Array, ...]:
        sides = (within(self._rows, self._plan.rows(k, part)) for part in PARTS)
        return tuple(np.array(positions(rows)) for rows in sides)

    def __repr__(self) -> str:
        return f"<CrossValidator: {self._title}, {self.get_n_splits():,} splits>"
