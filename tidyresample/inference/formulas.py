"""Regression coefficients as a built-in statistic. formulaic builds the design matrix."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames.source import Source
from tidyresample.inference.kernels.regression import LeastSquares, Logit, Poisson
from tidyresample.inference.statistic import Sample, Sampler, Statistic
from tidyresample.plans.base import Array, Rows, size

MODELS = {"ols": LeastSquares, "logit": Logit, "poisson": Poisson}


@dataclass(frozen=True)
class Coefficients(Statistic):
    formula: str
    model: str
    intercept: bool = True
    undefined_when = "the fit is rank-deficient, separated or does not converge"

    def __post_init__(self) -> None:
        checks.one_of("model", self.model, MODELS)
        if (
            not isinstance(self.formula, str)
            or not self.formula.partition("~")[0].strip()
            or "~" not in self.formula
        ):
            raise ValueError(f'`formula` must be text such as "y ~ x + z", not {self.formula!r}.')
        checks.extra("formulaic", "models")

    def names(self, source: Source) -> Sequence[Hashable]:
        everything = re.search(r"[~+(]\s*\.\s*($|[-+)])", self.formula)
        return source.names(
            "formula", source.columns if everything else _mentioned(self.formula, source) or None
        )

    def sampler(self, source: Source) -> Sampler:
        return partial(self._sample, source, self.names(source))

    def _sample(self, source: Source, names: Sequence[Hashable], rows: Rows) -> Sample:
        from formulaic import model_matrix
        from formulaic.errors import FormulaicError

        try:
            left, right = model_matrix(self.formula, source.to_pandas(rows, names), context={})
        except FormulaicError as error:
            raise ValueError(
                f"`formula` {self.formula!r} cannot be evaluated: {str(error).splitlines()[0]} "
                f"The columns are {checks.listing(source.columns, 10)}; put odd names in backticks."
            ) from error
        columns = np.full((1 + right.shape[1], size(rows)), np.nan)
        columns[:, right.index] = np.vstack([self._outcome(left), right.to_numpy(dtype=float).T])
        if np.isinf(columns).any():
            raise ValueError(
                f"`formula` {self.formula!r} gives infinite values. Drop or recode those rows."
            )
        parts = [self.formula.partition("~")[0]]
        parts += [str(term) for term, own in right.model_spec.term_indices.items() for _ in own]
        # A dropped row is missing in every column, so then none can move without the others.
        origins = [
            set(_mentioned(part, source) if len(right) == size(rows) else names) for part in parts
        ]
        terms = [
            None if term == "Intercept" and not self.intercept else term for term in right.columns
        ]
        if not any(terms):
            raise ValueError(
                f"`formula` {self.formula!r} has no term to report. Add one, or pass "
                "`intercept=True`."
            )
        return Sample(terms, list(columns), origins, MODELS[self.model])

    def _outcome(self, left: Any) -> Array:
        values: Array = left.to_numpy(dtype=float)
        two_classes = values.shape[1] == 2 and len(left.model_spec.terms) == 1
        outcome, is_text = values[:, -1], all(name.endswith("]") for name in left.columns)
        if self.model == "logit":
            rule = "two classes, or 0 and 1"
            fits = (two_classes or (values.shape[1] == 1 and not is_text)) and np.isin(
                outcome, (0, 1)
            ).all()
        else:
            rule = "numbers" if self.model == "ols" else "counts, none negative"
            fits = (
                values.shape[1] == 1
                and not is_text
                and (self.model == "ols" or (outcome >= 0).all())
            )
        if not fits:
            raise ValueError(
                f"The outcome of `formula` {self.formula!r} must be one column of {rule} for "
                f"{self.model!r}. Recode it, or choose another model."
            )
        return outcome


def _mentioned(text: str, source: Source) -> list[Hashable]:
    names = dict.fromkeys([*source.columns, *source.index_levels()])
    found = (name for name in names if isinstance(name, str) and name and name in text)
    return [name for name in found if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]
