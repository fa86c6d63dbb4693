"""From a formula and a frame to a design matrix. formulaic parses and evaluates the formula."""

import ast
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.arrays import Array, Rows, size, within


@dataclass(frozen=True)
class DesignMatrix:
    """Both sides of a formula as floats, for the `rows` that have every value it needs."""

    rows: Array  # places among the rows that were asked for
    outcome: Array  # a column for each number, or for each class
    outcome_is_categorical: bool
    predictors: Array
    terms: list[str]  # a name for each column of `predictors`
    inputs: list[set[Hashable]]  # the frame's columns behind the outcome, then behind each term


def check_formula(text: object) -> None:
    """Refuse, before there is any data, what is not an outcome, a `~` and predictors."""
    checks.require_extra("formulaic", "models")
    if not isinstance(text, str):
        raise TypeError(f'`formula` must be text such as "y ~ x + z", not {text!r}.')
    _parse(text)


class Formula:
    """A formula read against one frame. `.` stands for all columns but the outcome and `keys`."""

    def __init__(self, text: str, source: FrameAdapter, keys: Sequence[Hashable] = ()) -> None:
        self.text, self.source = text, source
        self._names = {str(name): name for name in [*source.index_levels(), *source.columns]}
        taken = {*keys, *self._inputs(*_parse(text).lhs)}
        self._parsed = _parse(text, *(str(name) for name in source.columns if name not in taken))
        if "1" in self._names and _parse(text, "any").rhs != _parse(text).rhs:
            raise ValueError(
                "The `.` in `formula` would take the column named 1 for the intercept. Rename it."
            )
        used = self._inputs(*self._parsed.lhs, *self._parsed.rhs)
        in_order = [name for name in self._names.values() if name in used]
        self.columns = source.names("formula", in_order or None)

    def design_matrix(self, rows: Rows) -> DesignMatrix:
        data = self._data(rows)
        with _explained(self.text, self.source.columns):
            left, right = self._evaluate(data)
            if len(right) < len(data):
                left, right = self._without_empty_levels(data, left, right)
            outcome, predictors = left.to_numpy(float), right.to_numpy(float)
        if np.isinf(outcome).any() or np.isinf(predictors).any():
            raise ValueError(
                f"`formula` {self.text!r} gives infinite values. Drop or recode those rows."
            )
        of_terms = right.model_spec.term_indices.items()
        inputs = [self._inputs(term) for term, places in of_terms for _ in places]
        return DesignMatrix(
            right.index.to_numpy(),
            outcome,
            bool(left.model_spec.factor_contrasts),
            predictors,
            list(right.columns),
            [self._inputs(*self._parsed.lhs), *inputs],
        )

    def _inputs(self, *terms: Any) -> set[Hashable]:
        names = (name for term in terms for factor in term.factors for name in _variables(factor))
        return {self._names[name] for name in names if name in self._names}

    def _data(self, rows: Rows) -> Any:
        data = self.source.to_pandas(rows, self.columns).reindex(range(size(rows)))
        for name in self.columns:
            column = data[name]
            if column.dtype.kind in "iu" and column.dtype.itemsize < 8:
                data[name] = column.astype(np.int64)  # so that `I(x**2)` cannot wrap around
            elif column.hasnans:
                # A gap must not turn booleans into classes, nor the level 2 into 2.0.
                present = np.flatnonzero(column.notna())
                clean = self.source.to_pandas(within(rows, present), [name])[name]
                if clean.dtype.kind in "biu":
                    data[name] = column.astype("boolean" if clean.dtype.kind == "b" else "Int64")
        return data.rename(columns=str)

    def _evaluate(self, data: Any) -> tuple[Any, Any]:
        from formulaic.materializers import PandasMaterializer
        from formulaic.transforms import TRANSFORMS

        complete = data.notna().all(axis=1).to_numpy()
        scalers = ("center", "scale", "standardize")
        context = {name: _skipping_gaps(TRANSFORMS[name], complete) for name in scalers}
        terms = [*self._parsed.lhs, *self._parsed.rhs]
        factors = {factor for term in terms for factor in term.factors}
        unknown = {row for factor in factors for row in _compares_missing(factor, data, context)}
        left, right = PandasMaterializer(data, context).get_model_matrix(self._parsed, unknown)
        return left, right

    def _without_empty_levels(self, data: Any, left: Any, right: Any) -> tuple[Any, Any]:
        """A category that only dropped rows have would be an empty term, or an empty baseline."""
        factors = data.select_dtypes("category")
        for name in factors:
            used = factors[name].iloc[right.index].cat.remove_unused_categories().cat.categories
            data[name] = factors[name].cat.set_categories(used)
        tidied = self._evaluate(data) if len(factors.columns) else (left, right)
        return tidied if len(tidied[1]) == len(right) else (left, right)


@lru_cache(maxsize=64)
def _parse(text: str, *dot: str) -> Any:
    """formulaic's two-sided formula, in which `.` stands for the names in `dot`."""
    import formulaic

    with _explained(text, dot):
        parsed = formulaic.Formula(text, _context={"__formulaic_variables_available__": dot})
    if not getattr(parsed, "lhs", None):
        raise ValueError(f'`formula` must have an outcome, as "y ~ x + z" does, not {text!r}.')
    if isinstance(parsed.lhs, tuple) or isinstance(parsed.rhs, tuple):
        raise ValueError(f"`formula` cannot have a `|`, as {text!r} does. Use `by` or `group`.")
    return parsed


@contextmanager
def _explained(text: str, columns: Sequence[Hashable]) -> Iterator[None]:
    from formulaic.errors import FormulaicError

    try:
        yield
    except (FormulaicError, NameError, SyntaxError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        if columns:
            cause += (
                f" It may use the columns {checks.listing(columns, 10)}, if they hold numbers or "
                "classes."
            )
        raise ValueError(
            f"`formula` {text!r} cannot be evaluated: {cause} Put odd names in backticks."
        ) from error


def _syntax(factor: Any) -> tuple[list[ast.AST], dict[str, str]]:
    """The nodes of a factor's Python code, and the column that each stand-in name is for."""
    from formulaic.utils.code import sanitize_variable_names

    aliases: dict[str, str] = {}
    if factor.eval_method.value != "python":
        return [], aliases
    code = sanitize_variable_names(factor.expr, {}, aliases, template="_quoted_{}")
    return list(ast.walk(ast.parse(code, mode="eval"))), aliases


def _variables(factor: Any) -> set[str]:
    """The names that a factor reads. formulaic's own list misses some, as in `(x + 1).abs()`."""
    if factor.eval_method.value == "lookup":
        return {factor.expr}
    nodes, aliases = _syntax(factor)
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = {call.func for call in calls}
    names = (node.id for node in nodes if isinstance(node, ast.Name) and node not in functions)
    quoted = (name for call in calls if ast.unparse(call.func) == "Q" for name in call.args)
    return {aliases.get(name, name) for name in names} | {
        str(name.value) for name in quoted if isinstance(name, ast.Constant)
    }


def _compares_missing(factor: Any, data: Any, context: dict[str, Any]) -> Iterator[int]:
    """The rows in which a factor compares a missing value, which Python would read as False."""
    from formulaic.materializers import PandasMaterializer
    from formulaic.utils.null_handling import find_nulls
    from formulaic.utils.stateful_transforms import stateful_eval

    nodes, aliases = _syntax(factor)
    for node in nodes:
        if isinstance(node, ast.Compare):
            quoted = {alias: data[name] for alias, name in aliases.items() if name in data}
            scope = PandasMaterializer(data, context | quoted).layered_context
            for operand in (node.left, *node.comparators):
                values = stateful_eval(ast.unparse(operand), scope, None, None, None)
                yield from find_nulls(values) if np.shape(values) == (len(data),) else ()


def _skipping_gaps(scaler: Callable[..., Any], complete: Array) -> Any:
    """formulaic's scalers spread one missing value to all rows. These learn from complete rows."""
    from formulaic.transforms import stateful_transform

    def scale(data: Any, *args: Any, _state: dict[str, Any], **options: Any) -> Any:
        values = np.asarray(data, dtype=float)
        missing = np.isnan(values).reshape(len(values), -1).any(axis=1)
        if missing.any() and not _state:
            scaler(values[complete & ~missing], *args, _state=_state, **options)
        return scaler(values, *args, _state=_state, **options)

    return stateful_transform(scale)
