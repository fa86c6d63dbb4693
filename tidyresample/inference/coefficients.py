"""Regression coefficients as a built-in statistic."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.formulas import DesignMatrix, Formula, check_formula
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.inference.kernels.regression import LeastSquares, Logit, Poisson
from tidyresample.inference.statistic import Keys, Sample, Sampler, Statistic
from tidyresample.plans.arrays import Array, Rows, size

Model: TypeAlias = Literal["ols", "logit", "poisson"]

_KERNELS = {"ols": LeastSquares, "logit": Logit, "poisson": Poisson}


@dataclass(frozen=True)
class Coefficients(Statistic):
    formula: str
    model: Model
    intercept: bool = True
    undefined_when = (
        "the rows do not determine the term (the fit is rank-deficient), or the fit does not "
        "converge"
    )

    def __post_init__(self) -> None:
        checks.one_of("model", self.model, _KERNELS)
        check_formula(self.formula)

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]:
        return Formula(self.formula, source, keys).columns

    def sampler(self, source: FrameAdapter, keys: Keys) -> Sampler:
        return partial(self._sample, Formula(self.formula, source, keys))

    def _sample(self, formula: Formula, rows: Rows) -> Sample:
        design = formula.design_matrix(rows)
        columns = np.full((1 + len(design.terms), size(rows)), np.nan)
        columns[:, design.rows] = np.vstack([self._outcome(design), design.predictors.T])
        terms = [
            term if inputs or self.intercept else None
            for term, inputs in zip(design.terms, design.inputs[1:], strict=True)
        ]
        if not any(terms):
            raise ValueError(
                f"`formula` {self.formula!r} has no term to report. Add one, or pass "
                "`intercept=True`."
            )
        # A dropped row is missing in every column, so then none can move without the others.
        separable = len(design.rows) == size(rows)
        return Sample(terms, list(columns), design.inputs, _KERNELS[self.model], separable)

    def _outcome(self, design: DesignMatrix) -> Array:
        outcome, width = design.outcome[:, -1:].ravel(), design.outcome.shape[1]
        one_number = width == 1 and not design.outcome_is_categorical
        two_classes = width == 2 and design.outcome_is_categorical
        fits, rule = {
            "ols": (one_number, "numbers"),
            "logit": (
                two_classes or (one_number and np.isin(outcome, (0, 1)).all()),
                "two classes, or 0 and 1",
            ),
            "poisson": (one_number and (outcome >= 0).all(), "counts, none negative"),
        }[self.model]
        if not fits:
            raise ValueError(
                f"The outcome of `formula` {self.formula!r} must be one column of {rule} for "
                f"{self.model!r}. Recode it, or choose another model."
            )
        return outcome
