"""A table as a scikit-learn splitter."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tidyresample.frames import is_frame, is_series, wrap
from tidyresample.frames.columns import from_objects
from tidyresample.plans.arrays import Array, positions, within
from tidyresample.plans.base import PARTS
from tidyresample.plans.codes import Codes, factorize
from tidyresample.table.selection import Selection


class CrossValidator:
    """Splits for the `cv=` argument of scikit-learn. It holds positions, but none of the data."""

    def __init__(self, splits: Selection, check_index: bool = True) -> None:
        splits.layout.design.require_assessment()
        splits = splits.without_apparent()
        if not len(splits):
            raise ValueError("`as_cv` needs at least one split that is not the apparent one.")
        if len(splits.layout.segments) > 1 and np.ptp(splits.segment_places()):
            raise ValueError(
                "`as_cv` needs one segment, as scikit-learn would average over them. Use "
                "`fit_resamples`, or pick one with `rs.filter(column=value)`."
            )
        self._order, self._plan = splits.layout.segments.order, splits.layout.plan
        self._ks = splits.layout.planned(splits.numbers)[1]
        self._title, self._n = splits.layout.scheme.title, splits.source.n
        self._index_hash = splits.source.index_hash() if check_index else None

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, ...]]:
        """The analysis and assessment positions of each split. They must keep `groups` whole."""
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
        sides = map(self._positions, self._ks.tolist())
        return sides if groups is None else map(partial(_undivided, _codes(groups, n)), sides)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits."""
        return len(self._ks)

    def _positions(self, k: int) -> tuple[Array, ...]:
        sides = (within(self._order, self._plan.rows(k, part)) for part in PARTS)
        return tuple(np.array(positions(rows)) for rows in sides)

    def __repr__(self) -> str:
        return f"<CrossValidator: {self._title}, {self.get_n_splits():,} splits>"


def _codes(groups: Any, n: int) -> Codes:
    values = np.asarray(groups)
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(f"`groups` must have one value for each of the {n:,} rows.")
    column = from_objects("groups", values.ravel().tolist())
    return factorize(column.values, column.missing)


def _undivided(groups: Codes, sides: tuple[Array, ...]) -> tuple[Array, ...]:
    fitted, held = (np.bincount(groups.of_row[rows], None, len(groups.sizes)) for rows in sides)
    if divided := np.count_nonzero(fitted * held):
        raise ValueError(
            f"These splits put {divided:,} of the {len(groups.sizes):,} `groups` on both sides, "
            "and cannot be changed to follow them. Make the splits with `group_vfold_cv`, or "
            "leave out `groups` if they may be divided."
        )
    return sides
