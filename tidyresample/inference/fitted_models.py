"""What a regression that the user's own function fits says about the terms that it returns.

Bare coefficients, such as `fit.params`, do not show which columns they came from, or whether the
rows determined them. So the function is watched, to see the statsmodels fit behind them.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from tidyresample.fitting.basis import Basis
from tidyresample.frames import is_series
from tidyresample.plans.arrays import Array, Mask, Positions
from tidyresample.running.terms import Terms, has_model_terms
from tidyresample.table.split import Split


class Fit(NamedTuple):
    """A fitted model with one outcome and a design matrix, and its coefficient for each column."""

    names: list[str]
    values: Array  # estimates and standard errors
    estimable: Mask
    has_levels: bool  # a column has two values, as an indicator of a level has
    returned: bool  # the function returned the model itself
    columns: Array | None  # the outcome and the design matrix, which only tests need
    row_labels: Array | None

    @classmethod
    def of(cls, fit: Any, returned: bool, permuting: bool) -> "Fit | None":
        model: Any = getattr(fit, "model", None)
        if np.ndim(getattr(model, "exog", ())) != 2 or np.ndim(fit.params) * model.endog.ndim != 1:
            return None
        design = np.asarray(model.exog, dtype=float)
        width, labels = design.shape[1], model.data.row_labels
        names = list(fit.params.index if is_series(fit.params) else model.data.param_names)[:width]
        if names != list(model.exog_names)[:width] or not np.isfinite(design).all():
            return None
        values = np.full((2, width), np.nan)
        values[0] = np.asarray(fit.params)[:width]
        if permuting and hasattr(fit, "bse"):
            values[1] = np.asarray(fit.bse)[:width]
        low, high = design.min(axis=0), design.max(axis=0)
        has_levels = bool((((design == low) | (design == high)).all(axis=0) & (low < high)).any())
        columns = np.column_stack([model.endog, design]) if permuting else None
        labels = np.asarray(range(len(design)) if labels is None else labels) if permuting else None
        return cls(names, values, Basis(design).estimable, has_levels, returned, columns, labels)


class Result(NamedTuple):
    value: Any
    fit: Fit | None = None


@dataclass(frozen=True)
class Observed:
    """A function of a split, with the model that it returns or, if `watched`, last fits."""

    function: Callable[[Split[Any]], Any]
    permuting: bool
    watched: bool

    def __call__(self, split: Split[Any]) -> Result:
        value, last = _watch(self.function, split) if self.watched else (self.function(split), None)
        returned = hasattr(value, "params") and hasattr(value, "bse")
        return Result(value, Fit.of(value if returned else last, returned, self.permuting))


def _watch(function: Callable[[Split[Any]], Any], split: Split[Any]) -> tuple[Any, Any]:
    """The function's value, and the last statsmodels fit that any call within it returned."""
    last, previous = None, sys.getprofile()

    def note(frame: FrameType, event: str, value: Any) -> None:
        nonlocal last
        if event == "return" and _is_fit(type(value)):  # type: ignore[arg-type]
            last = value

    sys.setprofile(note)
    try:
        return function(split), last
    finally:
        sys.setprofile(previous if callable(previous) else None)
        getattr(previous, "enable", bool)()  # cProfile can only put its own hook back


@cache
def _is_fit(kind: type) -> bool:
    module = sys.modules.get("statsmodels.base.wrapper")
    return issubclass(kind, getattr(module, "ResultsWrapper", ()))


def needs_watching(whole: Result | None, permuting: bool) -> bool:
    """Whether the replicates' fits must be seen too. Watching slows Python code down."""
    fit = whole.fit if whole else None
    return fit is not None and not fit.returned and (permuting or fit.has_levels)


def comparable_values(results: Sequence[Result], terms: Terms) -> Array:
    """The terms' values, with NaN wherever a term does not mean what it does in `results[0]`."""
    values, whole = terms.values.copy(), results[0].fit
    # When a factor's baseline is not drawn, the next level takes its place, and the other
    # coefficients keep their names.
    if has_model_terms(results[0].value):
        values[:, (terms.present != terms.present[0]).any(axis=1)] = np.nan
    if whole is None:
        return values
    own, places = _coefficients(whole, terms)
    for line, (_, fit) in enumerate(results):
        if fit is not None:
            # statsmodels fits a rank-deficient model silently, and gives one of its many solutions.
            lost = ~fit.estimable[places] if fit.names == whole.names else slice(None)
            values[:, line, own[lost]] = np.nan
    return values


def read_test(results: Sequence[Result], terms: Terms, flips: bool) -> tuple[Mask, Array] | None:
    """Which terms a rearrangement tests, and the standard errors of those that are coefficients.

    `results[0]` is that of the real data. None means that no regression is behind the terms.
    """
    whole, tested = results[0].fit, np.zeros(len(terms.names), dtype=bool)
    if whole is None:
        return None
    alike = {line: fit for line, (_, fit) in enumerate(results) if fit and fit.names == whole.names}
    own, places = _coefficients(whole, terms)
    apart = _tested_columns(whole, list(alike.values()), flips)
    if not whole.returned and not (len(own) and apart.any()):
        return None  # the shuffle acts in some other way, as by choosing the rows that are fitted
    tested[:] = not whole.returned
    tested[own] = apart[places]
    bare = terms.values[0, 0, own] == whole.values[0, places]
    std_errors = np.full(terms.values.shape[1:], np.nan)
    for line, fit in alike.items():
        std_errors[line, own[bare]] = fit.values[1, places[bare]]
    return tested, std_errors


def _coefficients(fit: Fit, terms: Terms) -> tuple[Positions, Positions]:
    """The terms that have a coefficient's label or else its value, and that coefficient's place."""
    by_name = {name: place for place, name in enumerate(fit.names)}
    by_value = {value: place for place, value in enumerate(fit.values[0].tolist()) if value}
    pairs = zip(terms.names, terms.values[0, 0].tolist(), strict=True)
    places = np.array([by_name.get(name, by_value.get(value, -1)) for name, value in pairs], int)
    return np.flatnonzero(places >= 0), places[places >= 0]


def _tested_columns(whole: Fit, others: Sequence[Fit], flips: bool) -> Mask:
    """The columns of the design matrix that change while the outcome does not, or the reverse."""
    assert whole.columns is not None
    changes = np.zeros(whole.columns.shape[1], dtype=bool)
    for fit in others:
        assert fit.columns is not None
        ours, theirs = _shared_rows(whole.row_labels, fit.row_labels)
        before, after = whole.columns[ours], fit.columns[theirs]
        changes |= (np.abs(after - before) > 1e-9 * np.ptp(whole.columns, axis=0)).any(axis=0)
    varies = np.ptp(whole.columns[:, 1:], axis=0) > 0
    return np.asarray((changes[1:] != changes[0]) & (varies | flips))


def _shared_rows(first: Any, second: Any) -> tuple[Array, Array]:
    """The rows that both models kept. Permuting a column with gaps changes which are dropped."""
    if np.array_equal(first, second):
        return np.arange(len(first)), np.arange(len(second))
    _, ours, theirs = np.intersect1d(first, second, return_indices=True)
    return ours, theirs
