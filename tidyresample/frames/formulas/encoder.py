"""A formula's predictors as they were fitted, which makes the same columns for new rows."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tidyresample.arrays.rows import Array, Mask, Rows, compact, size
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.formulas import code
from tidyresample.frames.formulas.columns import as_fitted, integer_columns, read_columns
from tidyresample.frames.formulas.compiling import state_key
from tidyresample.frames.formulas.design import Assembly
from tidyresample.frames.formulas.evaluation import Evaluation, Learned
from tidyresample.frames.schema import Schema


@dataclass(frozen=True, eq=False)
class Encoder:
    """One side of a formula, with the levels, knots and scales that it learned. It has no data."""

    text: str
    schema: Schema
    spec: Any  # formulaic's ModelSpec
    spelled_types: Mapping[str, str] = field(default_factory=dict)  # see `columns.spelled_types`

    @cached_property
    def state(self) -> dict[str, Any]:
        """The encoder for a pickle, which then names nothing of ours."""
        return {
            "text": self.text,
            "schema": self.schema.state,
            "spec": self.spec,
            "spelled_types": self.spelled_types,
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> "Encoder":
        schema = Schema.restored(state["schema"])
        return cls(state["text"], schema, state["spec"], state.get("spelled_types", {}))

    @property
    def columns(self) -> list[Hashable]:
        return list(self.schema.kinds)

    @cached_property
    def terms(self) -> list[str]:
        """A name for each column of the matrix."""
        return list(self.spec.column_names)

    @property
    def has_classes(self) -> bool:
        return bool(self.spec.factor_contrasts)

    def matrix(self, source: FrameAdapter, rows: Rows) -> Array:
        """The design as (row, term).

        A whole row is NaN if it lacks a value, has an unseen level or lies outside a spline.
        """
        matrix, incomplete = self._design(source, rows)
        matrix[incomplete | ~np.isfinite(matrix).all(axis=1)] = np.nan
        return matrix

    def matrix_by_term(self, source: FrameAdapter) -> Array:
        """The design of all rows, with NaN only in the terms that a row cannot give."""
        matrix, _ = self._design(source, slice(0, source.n))
        if np.isinf(matrix).any():
            for columns in self.spec.term_indices.values():
                infinite = np.flatnonzero(np.isinf(matrix[:, columns]).any(axis=1))
                matrix[np.ix_(infinite, columns)] = np.nan
        return matrix

    def _design(self, source: FrameAdapter, rows: Rows) -> tuple[Array, Mask]:
        """The design as (row, term), and the rows that cannot give some term."""
        n = size(rows)
        if not n:
            return np.zeros((0, len(self.terms))), np.zeros(0, dtype=bool)
        columns = read_columns(source, compact(rows), self.columns, self._integers)
        for name, kind in self.schema.kinds.items():
            key = str(name)
            columns[key] = as_fitted(columns[key], kind, self.spelled_types.get(key))
        evaluation = Evaluation(self.text, columns, n, self._learned)
        factors = {factor: evaluation(factor) for factor in self._assembly.factors}
        design, incomplete = self._assembly(factors, evaluation)
        return design.T, incomplete

    @cached_property
    def _assembly(self) -> Assembly:
        return Assembly(self.spec)

    @cached_property
    def _integers(self) -> set[str]:
        return integer_columns(self._assembly.factors)

    @cached_property
    def _learned(self) -> Learned:
        """What each call such as `center(x)` learned in the fit, under the call's text."""
        nodes = [node for factor in self._assembly.factors for node in code.nodes_of(factor)]
        keys = {state_key(node) for node in nodes if code.function_name(node) in code.LEARNERS}
        stored = self.spec.transform_state
        unclaimed = [key for key in stored if key not in keys]
        return {key: stored[key if key in stored else _old_key(key, unclaimed)] for key in keys}


def _old_key(key: str, stored_keys: list[str]) -> str:
    """The key under which a model of release 0.3.0 or before has the state of a call.

    There, ``center(`my x`)`` is `center(my_x)`. If that name was taken, it has ten random letters.
    """
    pattern = ""
    for place, piece in enumerate(key.split("`")):
        if place % 2 == 0:
            pattern += re.escape(piece)
        else:  # a name that stood between backticks
            prefix = "_" if piece[0].isdigit() else ""
            pattern += prefix + re.sub(r"\W", "_", piece) + "(_[a-z]{10})?"
    for stored_key in stored_keys:
        if re.fullmatch(pattern, stored_key):
            return stored_key
    raise ValueError(f"The saved model does not hold what {key!r} learned. Fit it again.")
