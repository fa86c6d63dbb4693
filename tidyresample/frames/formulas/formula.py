"""A formula read against one frame, which learns a design from some of its rows.

A term is a product of *factors*, each a column or a piece of code. A design is made in three steps:
an `Evaluation` works out the factors, `plan` lists the design's columns in a *spec*, and an
`Assembly` multiplies them out. An `Encoder` makes the same columns for new rows.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Rows, complement, size, take_rows
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.formulas import code
from tidyresample.frames.formulas.columns import integer_columns, read_columns, spelled_types
from tidyresample.frames.formulas.design import Assembly
from tidyresample.frames.formulas.encoder import Encoder
from tidyresample.frames.formulas.evaluation import Evaluation
from tidyresample.frames.formulas.planning import Factors, plan
from tidyresample.frames.formulas.row_wise import is_row_wise
from tidyresample.frames.formulas.syntax import parse
from tidyresample.frames.schema import Schema


@dataclass(frozen=True)
class DesignMatrix:
    """Both sides of a formula as floats, for the `rows` that have every value it needs."""

    rows: Array  # places among the rows that were asked for
    outcome: Array  # a column for each number, or for each class
    outcome_is_categorical: bool
    predictors: Array
    terms: list[str]  # a name for each column of `predictors`
    inputs: list[set[Hashable]]  # the frame's columns behind the outcome, then behind each term
    encoder: Encoder  # makes the `predictors` of other rows


class Formula:
    """A formula read against one frame. `.` stands for all columns but the outcome and `keys`."""

    def __init__(self, text: str, source: FrameAdapter, keys: Sequence[Hashable] = ()) -> None:
        self.text, self.source = text, source
        self._names = {str(name): name for name in [*source.index_levels(), *source.columns]}
        not_in_dot = {*keys, *self._inputs(parse(text).lhs)}
        dot = [str(name) for name in source.columns if name not in not_in_dot]
        self._lhs, self._rhs = parse(text, *dot)
        # A `.` shows in that the right side changes with the names that it may stand for.
        if "1" in self._names and parse(text, "any").rhs != parse(text).rhs:
            raise ValueError(
                "The `.` in `formula` would take the column named 1 for the intercept. Rename it."
            )
        self._terms = [*self._lhs, *self._rhs]
        self.columns = self._columns(self._terms)
        self.predictors = self._columns(self._rhs)
        self.outcome_columns = self._columns(self._lhs)
        self.has_intercept = any(term.degree == 0 for term in self._rhs)

    # What the formula is

    @property
    def outcome_name(self) -> Hashable:
        """A column's name, or else the code before the `~`."""
        factors = dict.fromkeys(factor.expr for term in self._lhs for factor in term.factors)
        text = " + ".join(factors)
        return self._names.get(text, text)

    @cached_property
    def is_row_wise(self) -> bool:
        """Whether it is sure to learn nothing from the rows, except which levels there are."""
        return all(is_row_wise(factor, self._names) for factor in code.factors_of(self._rhs))

    def class_columns(self) -> set[Hashable]:
        """The columns whose levels may each become a term."""
        declaring = filter(code.declares_classes, code.factors_of(self._rhs))
        declared = {name for factor in declaring for name in code.variables(factor)}
        return {
            name
            for name in self.predictors
            if str(name) in declared or not self.source.is_matrix([name])
        }

    def require_known_names(self) -> None:
        """Refuse a name that is neither a column nor a function."""
        if unknown := self._unknown_names(self._terms):
            raise ValueError(
                f"The formula {self.text!r} names {unknown[0]!r}, which is not a column. "
                f"{checks.suggestion(unknown[0], self._names)}"
            )

    def require_predictive(self) -> None:
        """Refuse what cannot predict, such as a term that new rows would work out anew."""
        if not (self.predictors or self.has_intercept):
            raise ValueError(f"The formula {self.text!r} has no term. Add a column after the `~`.")
        if self.outcome_name in self.predictors:
            raise ValueError(
                f"The formula {self.text!r} predicts its outcome from itself. Drop that term."
            )
        for factor in code.factors_of(self._rhs):
            if not is_row_wise(factor, self._names, learning=True):
                raise ValueError(
                    f"The term {factor.expr!r} of {self.text!r} may depend on other rows, so it "
                    "would mean something else for the rows that are predicted. Use `center`, "
                    "`scale`, `poly` or `bs`, which remember what they learn. Or add the term to "
                    "the frame as a column, as a lag should be."
                )

    # Its values

    def outcome(self) -> Array:
        """Each row's outcome as one number, which is NaN where it is missing."""
        if self.source.has_key(self.outcome_name):
            outcome = self.source.floats(self.outcome_name)
        else:
            outcome = self._computed_outcome()
        if np.isinf(outcome).any():
            raise self._infinite()
        return outcome

    def design_matrix(self, rows: Rows) -> DesignMatrix:
        """Both sides, with the levels, knots and scales that are learned from these rows."""
        evaluation, factors = self._evaluate(self._terms, self.columns, rows)
        usable = np.ones(evaluation.n, dtype=bool)
        for evaluated in factors.values():
            usable &= ~evaluated.unknown
        outcome_spec = plan(self._lhs, factors, evaluation, usable)
        spec = plan(self._rhs, factors, evaluation, usable)

        outcome, lacks_outcome = Assembly(outcome_spec)(factors, evaluation)
        predictors, lacks_predictor = Assembly(spec)(factors, evaluation)
        kept = np.flatnonzero(~(lacks_outcome | lacks_predictor))
        if len(kept) < evaluation.n:
            outcome = outcome.take(kept, axis=1)
            predictors = predictors.take(kept, axis=1)
        if not (np.isfinite(outcome).all() and np.isfinite(predictors).all()):
            raise self._infinite()

        inputs = [self._inputs(self._lhs)]
        for term, planned in zip(self._rhs, spec.structure, strict=True):
            inputs += [self._inputs([term])] * len(planned.columns)
        return DesignMatrix(
            rows=kept,
            outcome=outcome.T,
            outcome_is_categorical=bool(outcome_spec.factor_contrasts),
            predictors=predictors.T,
            terms=list(spec.column_names),
            inputs=inputs,
            encoder=self._encoder(spec, evaluation),
        )

    def encoder(self) -> Encoder:
        """What the predictors learn from all rows. The outcome need not be among the columns."""
        evaluation, factors = self._evaluate(self._rhs, self.predictors, slice(0, self.source.n))
        spec = plan(self._rhs, factors, evaluation, usable=np.ones(evaluation.n, dtype=bool))
        return self._encoder(spec, evaluation)

    def predictor_matrix(self, rows: Rows) -> tuple[Array, Callable[[], Encoder]]:
        """The design as (row, term), with NaN in incomplete rows; and what gives its encoder."""
        if self._plain_columns is not None:
            return self._plain_matrix(self._plain_columns, rows), lambda: self._plain_encoder
        design = self.design_matrix(rows)
        n = size(rows)
        if len(design.rows) == n:
            return design.predictors, lambda: design.encoder
        # A row that lacks only its outcome can still be predicted.
        dropped = complement(design.rows, n)
        matrix = np.empty((n, len(design.terms)))
        matrix[design.rows] = design.predictors
        matrix[dropped] = design.encoder.matrix(self.source, take_rows(rows, dropped))
        return matrix, lambda: design.encoder

    def _evaluate(
        self, terms: Any, names: Sequence[Hashable], rows: Rows
    ) -> tuple[Evaluation, Factors]:
        """The values of the terms' factors, which read the columns `names`, on these rows."""
        if unknown := self._unknown_names(terms):
            raise ValueError(
                f"`formula` {self.text!r} cannot be evaluated: {unknown[0]!r} is not a column. "
                f"{checks.suggestion(unknown[0], self._names)}"
            )
        columns = read_columns(self.source, rows, names, self._integers)
        evaluation = Evaluation(self.text, columns, size(rows))
        return evaluation, {factor: evaluation(factor) for factor in code.factors_of(terms)}

    def _computed_outcome(self) -> Array:
        """Each row's value of an outcome that is code, such as `np.log(y)`."""
        n = self.source.n
        evaluation, factors = self._evaluate(self._lhs, self.outcome_columns, slice(0, n))
        spec = plan(self._lhs, factors, evaluation, usable=np.ones(n, dtype=bool))
        by_row = all(is_row_wise(factor, self._names) for factor in factors)
        if len(spec.column_names) != 1 or spec.factor_contrasts or not by_row:
            raise ValueError(
                f"The outcome of {self.text!r} must be one number that is worked out from its "
                "own row, such as `y` or `np.log(y)`. Add it to the frame as a column."
            )
        design, _ = Assembly(spec)(factors, evaluation)
        outcome: Array = design[0]
        return outcome

    def _encoder(self, spec: Any, evaluation: Evaluation) -> Encoder:
        types = spelled_types(code.factors_of(self._rhs), evaluation.columns)
        return Encoder(self.text, self._schema, spec, types)

    def _infinite(self) -> ValueError:
        return ValueError(
            f"`formula` {self.text!r} gives infinite values. Drop or recode those rows."
        )

    @cached_property
    def _schema(self) -> Schema:
        return Schema.of(self.source, self.predictors)

    @cached_property
    def _integers(self) -> set[str]:
        return integer_columns(code.factors_of(self._terms))

    # A sum of columns of numbers needs no evaluating

    @cached_property
    def _plain_columns(self) -> list[Array] | None:
        """The predictors' values if each term is just a column of numbers, and otherwise None."""
        products = [term.factors for term in self._rhs if term.degree]
        if any(len(factors) > 1 or code.is_code(factors[0]) for factors in products):
            return None
        names = [self._names[factors[0].expr] for factors in products]
        if not set(names) <= set(self.source.columns) or not self.source.is_matrix(names):
            return None
        return list(map(self.source.array, names))

    def _plain_matrix(self, columns: list[Array], rows: Rows) -> Array:
        first = 1 if self.has_intercept else 0
        design = np.ones((first + len(columns), size(rows)))
        for place, column in enumerate(columns, first):
            design[place] = column[rows]
        if np.isinf(design).any():
            raise self._infinite()
        return design.T

    @cached_property
    def _plain_encoder(self) -> Encoder:
        """The encoder of plain columns of numbers, which learn nothing and so need no rows."""
        evaluation, factors = self._evaluate(self._rhs, self.predictors, slice(0, 0))
        spec = plan(self._rhs, factors, evaluation, usable=np.zeros(0, dtype=bool))
        return self._encoder(spec, evaluation)

    # Names

    def _inputs(self, terms: Any) -> set[Hashable]:
        """The frame's columns that the terms read."""
        names = (name for factor in code.factors_of(terms) for name in code.variables(factor))
        return {self._names[name] for name in names if name in self._names}

    def _columns(self, terms: Any) -> tuple[Hashable, ...]:
        """The terms' `_inputs`, in the frame's order. A name that two columns have is an error."""
        inputs = self._inputs(terms)
        in_order = [name for name in self._names.values() if name in inputs]
        return self.source.names("formula", in_order or None)

    def _unknown_names(self, terms: Any) -> list[str]:
        names = {name for factor in code.factors_of(terms) for name in code.free_names(factor)}
        return sorted(names - self._names.keys())
