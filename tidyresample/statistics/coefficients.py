"""Regression coefficients as a built-in statistic."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, size
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.formulas import DesignMatrix, Formula, check_formula
from tidyresample.plans.stacks import Stack
from tidyresample.statistics.base import Binder, BoundStatistic, Keys, Statistic, positive_weights
from tidyresample.statistics.regression import LeastSquares, Logit, Poisson, WeightedLeastSquares
from tidyresample.statistics.weighted import Variable, bound

Model: TypeAlias = Literal["ols", "logit", "poisson"]

_KERNELS = {"ols": LeastSquares, "logit": Logit, "poisson": Poisson}


@dataclass(frozen=True)
class Coefficients(Statistic):
    formula: str
    model: Model
    intercept: bool = True
    weights: tuple[Hashable, ...] = ()  # one column at most, for least squares
    stacks = False
    undefined_when = (
        "the rows do not determine the term (the fit is rank-deficient), or the fit does not "
        "converge"
    )

    def __post_init__(self) -> None:
        checks.one_of("model", self.model, _KERNELS)
        check_formula(self.formula)

    def weighted_by(self, column: Hashable) -> Statistic:
        """For replicate weights in `column`. If those are its own, they must not count twice."""
        return replace(self, weights=()) if self.weights == (column,) else self

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]:
        weights = [source.name("weights", name) for name in self.weights]
        return list(dict.fromkeys([*self._formula(source, keys).columns, *weights]))

    def bind(self, source: FrameAdapter, keys: Keys) -> Binder:
        weights = [Variable(positive_weights(source, name), {name}) for name in self.weights]
        return partial(self._bound, self._formula(source, keys), weights)

    def _formula(self, source: FrameAdapter, keys: Keys) -> Formula:
        return Formula(self.formula, source, (*keys, *self.weights))

    def _bound(self, formula: Formula, weights: list[Variable], stack: Stack) -> BoundStatistic:
        """The regression set up for one segment. Its columns are the outcome, terms and weights."""
        n_rows = size(stack.rows)
        design = formula.design_matrix(stack.rows)
        columns = np.full((1 + len(design.terms), n_rows), np.nan)
        columns[:, design.rows] = np.vstack([self._outcome(design), design.predictors.T])
        # The intercept is the term that is made of no column. Named None, it is not reported.
        terms = [
            term if inputs or self.intercept else None
            for term, inputs in zip(design.terms, design.inputs[1:], strict=True)
        ]
        if not any(terms):
            raise ValueError(
                f"`formula` {self.formula!r} has no term to report. Add one, or pass "
                "`intercept=True`."
            )
        variables = [Variable(*pair) for pair in zip(columns[:, None], design.inputs, strict=True)]
        variables += [each._replace(values=stack.column(each.values)) for each in weights]
        kernel = WeightedLeastSquares if weights else _KERNELS[self.model]
        statistic = bound(kernel, terms, variables)
        # A dropped row is missing in every column, so then none can be permuted without the others.
        statistic.separable = len(design.rows) == n_rows
        return statistic

    def _outcome(self, design: DesignMatrix) -> Array:
        """The outcome as numbers, which the model must be able to fit. The last class is 1."""
        outcome = design.outcome[:, -1:].ravel()
        width = design.outcome.shape[1]
        is_numeric = width == 1 and not design.outcome_is_categorical
        has_two_classes = width == 2 and design.outcome_is_categorical
        if self.model == "logit":
            rule = "two classes, or 0 and 1"
            is_valid = has_two_classes or (is_numeric and np.isin(outcome, (0, 1)).all())
        elif self.model == "poisson":
            rule = "counts, none negative"
            is_valid = is_numeric and (outcome >= 0).all()
        else:
            rule = "numbers"
            is_valid = is_numeric
        if not is_valid:
            raise ValueError(
                f"The outcome of `formula` {self.formula!r} must be one column of {rule} for "
                f"{self.model!r}. Recode it, or choose another model."
            )
        return outcome
