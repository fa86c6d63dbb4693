"""The target and the features, and the form in which each estimator takes them."""

from collections.abc import Callable, Hashable
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property, partial
from typing import Any, Literal, TypeAlias

import numpy as np

from tidyresample.fitting.estimators import ignores_names, takes_one_column
from tidyresample.fitting.responses import Classes, labels_in
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.plans.arrays import Array, compact
from tidyresample.table.selection import Selection

Form: TypeAlias = Literal["frame", "matrix", "column", "pairwise"]
# Each call gives a new copy, since an estimator may overwrite what it is given.
Fresh: TypeAlias = Callable[[], Any]


@dataclass(frozen=True, eq=False)
class Problem:
    target: Hashable
    features: tuple[Hashable, ...]
    truth: Array
    numeric: bool  # the features make a plain matrix

    @classmethod
    def read(cls, splits: Selection, target: Names, features: Names) -> "Problem":
        source, layout = splits.source, splits.layout
        layout.design.require_assessment()
        name = source.name("target", target)
        source.column(name).require_complete("target", name)
        names = source.names("features", features, keys=False)
        if name in names:
            raise ValueError(
                f"`features` must not hold the target, {name!r}, which would leak it. Drop it."
            )
        if features is None:
            names = tuple(
                column for column in source.places if column not in (name, *layout.keys.identifying)
            )
        if not names:
            raise ValueError("No column is left to be a feature. Name some in `features`.")
        return cls(name, names, source.array(name), source.is_matrix(names))

    def classes_for(self, estimator: Any, pos_label: Any = None) -> Classes:
        from sklearn.base import is_classifier

        return Classes.read(labels_in(self.truth) if is_classifier(estimator) else (), pos_label)

    def form_for(self, estimator: Any, watched: bool) -> Form:
        """`watched` says that the user's code will see the model, and may read its names."""
        from sklearn.utils import get_tags

        n, width = len(self.truth), len(self.features)
        if get_tags(estimator).input_tags.pairwise:
            if width != n:
                raise ValueError(
                    f"A precomputed kernel or distance needs a feature for each of the {n:,} rows, "
                    f"in their order, not {width:,}. Name those columns in `features`."
                )
            return "pairwise"
        if takes_one_column(estimator):
            if width != 1:
                raise ValueError(
                    f"The estimator takes one column, not {width:,}. Name it in `features`, or "
                    "route the columns with a ColumnTransformer."
                )
            return "column"
        # A frame's checks can outweigh a cheap fit.
        return "matrix" if self.numeric and not watched and ignores_names(estimator) else "frame"


class Features:
    """The feature columns of the whole data, each form of them made on its first use."""

    def __init__(self, source: FrameAdapter, problem: Problem) -> None:
        self._source, self._problem = source, problem

    def of(self, analysis: Array, assessment: Array) -> Callable[[Form], tuple[Fresh, Fresh]]:
        """A split's two parts, in whichever forms its candidates ask for."""

        @cache
        def parts(form: Form) -> tuple[Fresh, Fresh]:
            return self._part(form, analysis, analysis), self._part(form, assessment, analysis)

        return parts

    def _part(self, form: Form, rows: Array, analysis: Array) -> Fresh:
        if form == "frame":
            return partial(deepcopy, self._frame.take(compact(rows)))
        # An array's rows are gathered about as fast as they are copied.
        if form == "pairwise":
            return lambda: self._matrix[np.ix_(rows, analysis)]
        if form == "column":
            return lambda: self._column[rows]
        return lambda: self._matrix.T.take(rows, axis=1).T

    @cached_property
    def _frame(self) -> FrameAdapter:
        source, names = self._source, self._problem.features
        frame = source.take(slice(0, source.n), names)
        for name in () if self._problem.numeric else names:
            if _holds_decimals(source, name):
                frame = source.with_column(frame, name, source.floats(name))
        return wrap(frame)

    @cached_property
    def _matrix(self) -> Array:
        """Stored by column, as a frame is. Linear models are faster on it."""
        return np.asfortranarray(self._frame.frame.to_numpy())

    @cached_property
    def _column(self) -> Array:
        return self._source.array(self._problem.features[0])


def _holds_decimals(source: FrameAdapter, name: Hashable) -> bool:
    for n in (1, source.n):  # the first value nearly always settles it
        for value in source.values(name, np.arange(n)):
            if value is not None:
                return isinstance(value, Decimal)
    return False
