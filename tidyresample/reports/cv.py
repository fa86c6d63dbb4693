"""A table as a scikit-learn splitter."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np

from tidyresample.arrays.codes import Codes, factorize
from tidyresample.arrays.rows import Array, Rows, positions, take_rows
from tidyresample.core.selection import Selection
from tidyresample.frames import is_frame, is_series, wrap
from tidyresample.frames.columns import from_objects
from tidyresample.plans.base import PARTS, Plan

Sides: TypeAlias = tuple[Array, ...]


class CrossValidator:
    """Splits for the `cv=` argument of scikit-learn. It holds positions, but none of the data.

    See Also
    --------
    Resamples.as_cv : makes one from a table
    """

    __module__ = "tidyresample"  # the name that pickles give it

    def __init__(
        self,
        sides: Callable[[], Iterator[Sides]],
        count: int,
        n: int,
        title: str = "Inner splits",
        index: Any = None,
    ) -> None:
        self._sides = sides
        self._count = count
        self._n = n
        self._title = title
        self._index_hash = index

    @classmethod
    def of(cls, splits: Selection, inner: bool = False) -> "CrossValidator":
        """:meta private:"""
        if find_spec("sklearn"):  # MAPIE and others check the type of a splitter
            import_module("sklearn.model_selection").BaseCrossValidator.register(cls)
        splits.layout.design.require_assessment()
        layout = splits.layout
        splits = splits.without_apparent()
        if not len(splits):
            raise ValueError("`as_cv` needs at least one split that is not the apparent one.")
        # Refuse splits that come from more than one segment.
        if len(layout.segments) > 1 and np.ptp(splits.segment_places()):
            raise ValueError(
                "`as_cv` needs one segment, as scikit-learn would average over them. Use "
                "`fit_resamples`, or pick one with `rs.filter(column=value)`."
            )
        sides_of_split = partial(_sides, layout.segments.order, layout.plan)
        sides = partial(map, sides_of_split, splits.numbers)  # not a lambda, so that it pickles
        title = layout.scheme.title
        if inner:
            # A fitted model keeps it, so it holds only arrays. Earlier steps may renumber the rows.
            return cls(partial(iter, list(sides())), len(splits), splits.source.n, title)
        return cls(sides, len(splits), splits.source.n, title, splits.source.index_hash())

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Sides]:
        """Go through the splits, after checking that they suit `X` and keep any `groups` whole.

        Returns
        -------
        iterator of (array, array)
            The positions of each split's analysis rows and assessment rows.
        """
        self._require_same_rows(X)
        sides = self._sides()
        if groups is None:
            return sides
        return map(partial(_undivided, _group_codes(groups, self._n)), sides)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the splits. The arguments are there for scikit-learn, and are not used.

        Returns
        -------
        int
            The number of splits.
        """
        return self._count

    def _require_same_rows(self, X: Any) -> None:
        """Refuse an `X` whose length, or pandas index, differs from the frame that was split."""
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        if n_rows != self._n:
            raise ValueError(
                f"These splits were made for {self._n:,} rows, but X has {n_rows:,}. "
                "Make them from the very rows that you fit on."
            )
        frame = X.to_frame() if is_series(X) else X
        if not self._index_hash or not is_frame(frame):
            return
        if wrap(frame).index_hash() not in (None, self._index_hash):
            raise ValueError(
                "X has another index than the frame that was split, so its rows may have moved. "
                "Take X from `rs.data`, or make the splits after sorting and reindexing."
            )

    def __repr__(self) -> str:
        return f"<CrossValidator: {self._title}, {self.get_n_splits():,} splits>"


def _sides(order: Rows, plan: Plan, number: int) -> Sides:
    """A split's analysis and assessment positions in the data, as arrays that may be edited."""
    parts = (take_rows(order, plan.rows(int(number), part)) for part in PARTS)
    return tuple(np.array(positions(rows)) for rows in parts)


def _group_codes(groups: Any, n: int) -> Codes:
    """Number the distinct values of scikit-learn's `groups`, which must have `n`."""
    values = np.asarray(groups)
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(f"`groups` must have one value for each of the {n:,} rows.")
    column = from_objects("groups", values.ravel().tolist())
    return factorize(column.values, column.missing)


def _undivided(groups: Codes, sides: Sides) -> Sides:
    """The sides as they are, unless a group has rows on both."""
    n_groups = len(groups.sizes)
    analysed, assessed = (
        np.bincount(groups.of_row[rows], minlength=n_groups) > 0 for rows in sides
    )
    divided = np.count_nonzero(analysed & assessed)
    if divided:
        raise ValueError(
            f"These splits put {divided:,} of the {n_groups:,} `groups` on both sides, "
            "and cannot be changed to follow them. Make the splits with `group_vfold_cv`, or "
            "leave out `groups` if they may be divided."
        )
    return sides
