"""A formula's terms as the first step of a pipeline."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array
from tidyresample.fitting.learners.sklearn_parts import steps_of
from tidyresample.frames import wrap
from tidyresample.frames.formulas import Encoder, Formula


class FormulaEncoder:
    """The step that `workflow(formula=...)` puts before an estimator, as a fitted model keeps it.

    It gives a column for each term but the intercept. A term is NaN in a row that lacks one of its
    values or has a new level, which is an error unless the estimator takes missing values.

    See Also
    --------
    workflow : Give an estimator a formula.
    """

    __module__ = "tidyresample"  # the name that pickles give it

    def __init__(self, formula: str, allow_nan: bool) -> None:
        self.formula = formula
        self.allow_nan = allow_nan

    def fit(self, X: Any, y: Any = None) -> Self:
        self._encoder = Formula(self.formula, wrap(X)).encoder()
        self.encoder_ = self._encoder.state
        return self

    def transform(self, X: Any) -> Array:
        encoder = self._encoder
        matrix = encoder.matrix_by_term(encoder.schema.conform(wrap(X)))
        if not self.allow_nan and (unknown := np.isnan(matrix)).any():
            raise ValueError(
                f"The term {encoder.terms[unknown.any(axis=0).argmax()]!r} is unknown in "
                f"{checks.counted(unknown.any(axis=1).sum(), 'row')}, for a missing value or a "
                "level that the fitted rows lack, and the estimator takes no missing values. Fill "
                "in the column or merge its rare levels, or encode it in a pipeline of your own."
            )
        return matrix[:, self._kept_terms]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(self._encoder.terms, dtype=object)[self._kept_terms]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"formula": self.formula, "allow_nan": self.allow_nan}

    def __sklearn_tags__(self) -> Any:
        from sklearn.preprocessing import FunctionTransformer

        return FunctionTransformer().__sklearn_tags__()

    def __repr__(self) -> str:
        return f"FormulaEncoder({self.formula!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps only the encoder's state, which names nothing of ours."""
        return {name: value for name, value in vars(self).items() if name != "_encoder"}

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder.restored(self.encoder_)

    @property
    def _kept_terms(self) -> slice:
        has_intercept = any(term.degree == 0 for term in self._encoder.spec.terms)
        return slice(1 if has_intercept else 0, None)


def encoded(estimator: Any, formula: str) -> Any:
    """The estimator, or the steps of a pipeline, after the formula's step."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils import get_tags

    is_pipeline = isinstance(estimator, Pipeline)
    pipeline = copy(estimator) if is_pipeline else Pipeline([("model", estimator)])
    first = next(iter(steps_of(pipeline).values()))
    allow_nan = get_tags(first).input_tags.allow_nan
    pipeline.steps = [("formula", FormulaEncoder(formula, allow_nan)), *pipeline.steps]
    return pipeline
