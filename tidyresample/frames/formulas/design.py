"""Multiplying evaluated factors into the columns that a `ModelSpec` of formulaic's lists.

Arrays here are (column, row), so that each column of the design is contiguous.
"""

from functools import cached_property, reduce
from typing import Any

import numpy as np

from tidyresample.arrays.rows import Array, Mask
from tidyresample.frames.formulas import code
from tidyresample.frames.formulas.columns import as_floats
from tidyresample.frames.formulas.evaluation import Evaluated, Evaluation
from tidyresample.frames.formulas.planning import Factors


class _Contrasts:
    """How the levels of one factor of classes become columns."""

    def __init__(self, state: Any) -> None:
        self._state = state  # formulaic's ContrastsState
        self._places = {level: place for place, level in enumerate(state.levels)}
        self._tables: dict[bool, Array] = {}

    def places(self, values: Any) -> Array:
        """Each value's place among the levels, or -1 if it is missing or was not fitted."""
        import pandas as pd

        codes, distinct = pd.factorize(values)
        if distinct.dtype.kind in "mM":  # the levels are pandas' times, and not NumPy's
            distinct = pd.Index(distinct)
        places = [self._places.get(value, -1) for value in distinct.tolist()]
        return np.asarray(np.array([*places, -1])[codes])

    def table(self, reduced: bool) -> Array:
        """The coding as (column, level), with NaN for a last level that stands for place -1.

        If `reduced`, it lacks the column that other terms already span, such as the baseline's.
        """
        if reduced not in self._tables:
            coding = np.zeros((len(self._places), 0))
            if len(self._places) > (1 if reduced else 0):
                coding = self._state.get_coding_matrix(reduced_rank=reduced).to_numpy(float)
            self._tables[reduced] = np.column_stack([coding.T, np.full(coding.shape[1], np.nan)])
        return self._tables[reduced]


class Assembly:
    """Makes the columns of one `ModelSpec`, for any rows."""

    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self.factors = code.factors_of(spec.formula)

    @cached_property
    def _contrasts(self) -> dict[Any, _Contrasts]:
        return {factor: _Contrasts(state) for factor, state in self.spec.factor_contrasts.items()}

    def __call__(self, factors: Factors, evaluation: Evaluation) -> tuple[Array, Mask]:
        """The design as (column, row), with NaN in the terms that a row cannot give; and such rows.

        A term of one level has no column, so the NaNs alone would not show every such row.
        """
        n = evaluation.n
        # For each factor of classes, each row's place among its levels, or -1.
        places = {
            factor: contrasts.places(factors[factor].values)
            for factor, contrasts in self._contrasts.items()
        }
        unknown = {factor: factors[factor].unknown for factor in self.factors}
        for factor, of_row in places.items():
            unknown[factor] = unknown[factor] | (of_row < 0)

        def columns_of(scoped_factor: Any) -> Array:
            factor = scoped_factor.factor.factor  # formulaic wraps it twice
            reduced = scoped_factor.reduced
            if factor in places:
                return self._contrasts[factor].table(reduced).take(places[factor], axis=1)
            try:
                return _columns(factors[factor], reduced, self.spec)
            except (TypeError, ValueError) as error:
                raise evaluation.failure(factors[factor].factor, error) from error

        # formulaic writes each term as some "scoped" products of factors, each full or reduced.
        blocks = [np.zeros((0, n))]
        for _, scoped_terms, _ in self.spec.structure:
            for scoped in scoped_terms:
                block = _product([columns_of(each) for each in scoped.factors], n)
                blocks.append(block if scoped.scale == 1 else scoped.scale * block)
        design = np.concatenate(blocks)

        incomplete = reduce(np.logical_or, unknown.values(), np.zeros(n, dtype=bool))
        if incomplete.any():
            for term, columns in self.spec.term_indices.items():
                for factor in code.factors_of([term]):
                    design[np.ix_(columns, np.flatnonzero(unknown[factor]))] = np.nan
        return design, incomplete


def _columns(factor: Evaluated, reduced: bool, spec: Any) -> Array:
    """The columns of a factor that has no fitted levels, as (column, row).

    If `reduced`, it lacks any column that other terms already span, as a spline's first may be.
    """
    values = factor.values
    metadata = factor.metadata
    if metadata is not None and metadata.encoder is not None:  # `hashed` keeps its own levels
        values = np.asarray(metadata.encoder(values, reduced, [], {}, spec))
    if isinstance(values, dict):
        kept = [key for key in values if not (reduced and key == metadata.drop_field)]
        columns = [as_floats(values[key]) for key in kept]
        return np.array(columns).reshape(len(kept), len(factor.unknown))
    if values.ndim == 1:
        return np.asarray(as_floats(values)[None])
    return np.asarray(as_floats(np.asarray(values)).T)


def _product(blocks: list[Array], n: int) -> Array:
    """Every product of one column from each block. The first block's column changes fastest."""
    if not blocks:
        return np.ones((1, n))
    product = blocks[0]
    for block in blocks[1:]:
        with np.errstate(invalid="ignore"):  # an infinite value times a dummy's 0
            product = (block[:, None] * product).reshape(len(block) * len(product), n)
    return product
