"""Regression coefficients as a built-in statistic. formulaic builds the design matrix."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames.source import Source
from tidyresample.inference.kernels.regression import LeastSquares, Logit, Poisson
from tidyresample.inference.statistic import Sample, Sampler, Statistic
from tidyresample.plans.base import Array, Rows, size, within

MODELS = {"ols": LeastSquares, "logit": Logit, "poisson": Poisson}

_QUOTED = re.compile(r"""`([^`]*)`|Q\(["']([^"']*)["']\)""")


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
            "formula", source.columns if everything else _variables(self.formula, source) or None
        )

    def sampler(self, source: Source) -> Sampler:
        return partial(self._sample, source, self.names(source))

    def _sample(self, source: Source, names: Sequence[Hashable], rows: Rows) -> Sample:
        # formulaic would read a missing x as False in `I(x > 1)`, and spread it in `center(x)`.
        kept = np.arange(size(rows))
        data = source.to_pandas(rows, names)
        if names and data.isna().any(axis=None):
            kept = np.flatnonzero(data.notna().all(axis=1))
            data = source.to_pandas(within(rows, kept), names)
        left, right = self._matrices(data, source)
        columns = np.full((1 + right.shape[1], size(rows)), np.nan)
        columns[:, kept[right.index]] = np.vstack([self._outcome(left), right.to_numpy(float).T])
        if np.isinf(columns).any():
            raise ValueError(
                f"`formula` {self.formula!r} gives infinite values. Drop or recode those rows."
            )
        parts = [self.formula.partition("~")[0]]
        parts += [str(term) for term, own in right.model_spec.term_indices.items() for _ in own]
        # A dropped row is missing in every column, so then none can move without the others.
        complete = len(right) == size(rows)
        origins = [set(_written(part, names) if complete else names) for part in parts]
        hidden = () if self.intercept else ("Intercept",)
        terms = [None if term in hidden else term for term in right.columns]
        if not any(terms):
            raise ValueError(
                f"`formula` {self.formula!r} has no term to report. Add one, or pass "
                "`intercept=True`."
            )
        return Sample(terms, list(columns), origins, MODELS[self.model])

    def _matrices(self, data: Any, source: Source) -> tuple[Any, Any]:
        from formulaic import model_matrix
        from formulaic.errors import FormulaicError

        try:
            left, right = model_matrix(self.formula, data, context={})
        except (FormulaicError, TypeError) as error:
            raise ValueError(
                f"`formula` {self.formula!r} cannot be evaluated: {str(error).splitlines()[0]} It "
                f"may use the columns {checks.listing(source.columns, 10)}, if they hold numbers "
                "or classes. Put odd names in backticks."
            ) from error
        if isinstance(left, tuple) or isinstance(right, tuple):
            raise ValueError(
                f"`formula` cannot have a `|`, as {self.formula!r} does. Use `by` or `group`."
            )
        return left, right

    def _outcome(self, left: Any) -> Array:
        outcome: Array = left.to_numpy(float)[:, -1]
        are_classes = len(left.model_spec.terms) == 1 and left.columns[0].endswith("]")
        one_number = left.shape[1] == 1 and not are_classes
        binary = (are_classes and left.shape[1] == 2) or (
            one_number and np.isin(outcome, (0, 1)).all()
        )
        fits, rule = {
            "ols": (one_number, "numbers"),
            "logit": (binary, "two classes, or 0 and 1"),
            "poisson": (one_number and (outcome >= 0).all(), "counts, none negative"),
        }[self.model]
        if not fits:
            raise ValueError(
                f"The outcome of `formula` {self.formula!r} must be one column of {rule} for "
                f"{self.model!r}. Recode it, or choose another model."
            )
        return outcome


def _variables(formula: str, source: Source) -> list[Hashable]:
    """The columns that a formula names: quoted, or bare and not as a function."""
    quoted = {name for names in _QUOTED.findall(formula) for name in names if name}
    bare = _QUOTED.sub(" ", formula)
    names = _written(formula, dict.fromkeys([*source.columns, *source.index_levels()]))
    pattern = r"(?<![\w.]){}(?![\w(])"
    return [n for n in names if n in quoted or re.search(pattern.format(re.escape(str(n))), bare)]


def _written(text: str, names: Iterable[Hashable]) -> list[Hashable]:
    found = (name for name in names if isinstance(name, str) and name and name in text)
    return [name for name in found if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]
