"""Having formulaic decide a design's columns: their levels, contrasts, order and names."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from tidyresample.arrays.rows import Mask, Positions
from tidyresample.frames.formulas import code
from tidyresample.frames.formulas.evaluation import Evaluated, Evaluation, TooManyTerms, most_terms
from tidyresample.frames.formulas.syntax import with_factors

Factors: TypeAlias = Mapping[Any, Evaluated]  # the values of each factor of a formula

_FEW_TERMS = 500  # so many are fitted even to fewer rows


def plan(terms: Any, factors: Factors, evaluation: Evaluation, usable: Mask) -> Any:
    """formulaic's `ModelSpec` for the terms, with the levels that the `usable` rows have.

    formulaic is shown each factor already evaluated, and on no more rows than it has levels.
    """
    import pandas as pd
    from formulaic.errors import FormulaicError
    from formulaic.materializers import PandasMaterializer
    from formulaic.parser.types import Factor

    factors = {factor: factors[factor] for factor in code.factors_of(terms)}
    examples = {factor: _example_rows(each, usable) for factor, each in factors.items()}
    _require_room(terms, factors, examples, evaluation)
    n = max(map(len, examples.values()), default=0)
    # A tiny table that has every level. Each factor is looked up in it, so no code runs again.
    shown = {
        factor.expr: _shown(evaluated, np.resize(examples[factor], n))
        for factor, evaluated in factors.items()
    }
    lookups = with_factors(terms, lambda factor: Factor(factor.expr, eval_method="lookup"))
    materializer = PandasMaterializer(pd.DataFrame(index=range(n)), shown)
    try:
        spec = materializer.get_model_matrix(lookups, na_action="ignore").model_spec
    except (FormulaicError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0].removesuffix(".")
        raise ValueError(
            f"`formula` {evaluation.text!r} cannot be evaluated: {cause}. Check its contrasts and "
            "levels, and that each term gives numbers or classes."
        ) from error
    return spec.update(formula=terms, transform_state=evaluation.learned, na_action="drop")


def _is_classes(factor: Evaluated) -> bool:
    if factor.metadata is not None and factor.metadata.kind.value != "unknown":
        return bool(factor.metadata.kind.value == "categorical")
    values = factor.values
    return getattr(values, "ndim", None) == 1 and values.dtype.kind in "OU"


def _example_rows(factor: Evaluated, usable: Mask) -> Positions:
    """A usable row of each level of a factor of classes. A factor of numbers needs none."""
    import pandas as pd

    if not _is_classes(factor):
        return np.zeros(0, dtype=np.intp)
    rows = np.flatnonzero(usable & ~factor.unknown)
    codes, levels = pd.factorize(factor.values)
    examples = np.full(len(levels), -1)
    examples[codes[rows]] = rows
    return examples[examples >= 0]


def _shown(factor: Evaluated, rows: Positions) -> Any:
    """Some rows of a factor for formulaic to plan by: its classes, or zeros of the right shape."""
    import pandas as pd
    from formulaic.materializers import FactorValues

    values: Any
    if _is_classes(factor):
        values = pd.Series(factor.values.take(rows)).reset_index(drop=True)
        if values.dtype == "category":  # an unused category would be an empty term or baseline
            values = values.cat.remove_unused_categories()
        elif values.dtype.kind in "OU":
            values = values.astype(object)
    elif isinstance(factor.values, dict):
        values = {key: np.zeros(len(rows)) for key in factor.values}
    elif isinstance(factor.values, pd.DataFrame):
        values = {key: np.zeros(len(rows)) for key in factor.values.columns}
    else:
        values = np.zeros((len(rows), *factor.values.shape[1:]))
    return values if factor.metadata is None else FactorValues(values, metadata=factor.metadata)


def _require_room(
    terms: Any, factors: Factors, examples: Mapping[Any, Positions], evaluation: Evaluation
) -> None:
    """Count the design's columns before they are made, since an id would get one for each row."""
    levels = {factor: max(len(rows), 1) for factor, rows in examples.items()}
    widths = {factor: max(levels[factor], _width(each)) for factor, each in factors.items()}
    n = evaluation.n
    # Levels must also be few beside the rows. The width of a spline or a hash was asked for.
    for counts, limit in ((levels, max(n, _FEW_TERMS)), (widths, most_terms(n))):
        total = sum(math.prod(counts.get(factor, 1) for factor in term.factors) for term in terms)
        if total > limit:
            raise _too_many_terms(evaluation, total, counts, levels)


def _width(factor: Evaluated) -> int:
    """How many columns a factor has, or asked a transform for."""
    if isinstance(factor.values, dict):
        return len(factor.values)
    return max(factor.width_asked, math.prod(factor.values.shape[1:]))


def _too_many_terms(
    evaluation: Evaluation, total: int, counts: Mapping[Any, int], levels: Mapping[Any, int]
) -> TooManyTerms:
    start = f"`formula` {evaluation.text!r} would have about {total:,} terms"
    start += f" for {evaluation.n:,} rows"
    widest = max(counts, key=counts.__getitem__)
    if levels[widest] == 1:
        return TooManyTerms(f"{start}. That is too many to fit. Ask for fewer.")
    return TooManyTerms(
        f"{start}, as {widest.expr!r} has {counts[widest]:,} levels. That is too many to fit. "
        f"Leave it out, as in `y ~ . - {widest.expr}`, or fit each level apart with `by`."
    )
