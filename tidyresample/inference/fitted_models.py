"""What a regression that the user's own function returns says about its coefficients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tidyresample.inference.kernels.regression import Basis
from tidyresample.inference.statistic import Estimates
from tidyresample.plans.arrays import Array
from tidyresample.running.records import as_lists, read
from tidyresample.running.terms import Terms, has_model_terms


def comparable_values(results: Sequence[Any], terms: Terms) -> Array:
    """The terms' values, with NaN wherever a term does not mean what it does in `results[0]`."""
    values = terms.values.copy()
    if has_model_terms(results[0]):
        # When a factor's baseline is not drawn, the next level takes its place, and the other
        # coefficients keep their names.
        values[:, (terms.present != terms.present[0]).any(axis=1)] = np.nan
    for place, result in enumerate(results):
        if (design := _design_matrix(result)) is not None:
            # statsmodels fits a rank-deficient model silently, and gives one of its many solutions.
            values[:, place, : design.shape[1]][:, ~Basis(design).estimable] = np.nan
    return values


def tested_terms(whole: Any, permuted: Sequence[Any], n_terms: int) -> Array | None:
    """The coefficients whose column is permuted against the outcome. None if not a regression."""
    if isinstance(whole, Estimates):
        return whole.tested
    design = _design_matrix(whole)
    if design is None:
        return None
    moves = np.zeros(1 + design.shape[1], dtype=bool)
    for fit in permuted:
        other = _design_matrix(fit)
        if other is not None and other.shape[1] == design.shape[1]:
            ours, theirs = _shared_rows(whole.model, fit.model)
            before = np.column_stack([whole.model.endog, design])[ours]
            after = np.column_stack([fit.model.endog, other])[theirs]
            moves |= (np.abs(after - before) > 1e-9 * np.ptp(before, axis=0)).any(axis=0)
    tested = np.zeros(n_terms, dtype=bool)
    tested[: design.shape[1]] = (moves[1:] != moves[0]) & (np.ptp(design, axis=0) > 0)
    return tested


def _design_matrix(result: Any) -> Array | None:
    """That of a fitted model with one outcome, if its first terms are the matrix's columns."""
    model: Any = getattr(result, "model", None)
    if np.ndim(getattr(model, "exog", ())) != 2:
        return None
    width = model.exog.shape[1]
    in_order = as_lists(read(result))["term"][:width] == list(model.exog_names)[:width]
    return np.asarray(model.exog, dtype=float) if in_order and model.endog.ndim == 1 else None


def _shared_rows(first: Any, second: Any) -> tuple[Array, Array]:
    """The rows that both models kept. Permuting a column with gaps changes which are dropped."""
    labels = [
        np.arange(len(model.endog)) if model.data.row_labels is None else model.data.row_labels
        for model in (first, second)
    ]
    if np.array_equal(labels[0], labels[1]):
        return np.arange(len(first.endog)), np.arange(len(second.endog))
    _, ours, theirs = np.intersect1d(labels[0], labels[1], return_indices=True)
    return ours, theirs
