"""Working out a formula's factors on some rows."""

import ast
import keyword
from collections.abc import Callable, Mapping, Sized
from functools import cache, cached_property, lru_cache, partial
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Mask
from tidyresample.frames.formulas import code
from tidyresample.frames.formulas.columns import as_floats
from tidyresample.frames.formulas.syntax import POWER_HINT

MAX_TERMS = 5000

# What each call of a transform learned, such as a mean or knots, under the call's `state_key`.
Learned: TypeAlias = dict[str, dict[str, Any]]

# The parameters, after the first, by which a transform is asked for a number of columns.
_WIDTH_PARAMETERS = {
    **dict.fromkeys(code.SPLINES, ("df", "knots")),
    "bs": ("df", "knots", "degree"),
    "poly": ("degree",),
    "hashed": ("levels",),
    "C": (),
    "factor": (),
}


class TooManyTerms(ValueError):
    pass


class Evaluated(NamedTuple):
    """A factor on some rows."""

    factor: Any
    values: Any  # an array or a pandas object with a row each, or a dict of such columns
    metadata: Any  # what a transform of formulaic's says about them, or else None
    unknown: Mask  # the rows that have no value, even if `values` shows one
    width_asked: int = 0  # the most columns or levels that a transform in it was asked for


class Evaluation:
    """Evaluates factors on `n` rows of some columns. Without `learned`, it learns from them."""

    def __init__(
        self, text: str, columns: Mapping[str, Any], n: int, learned: Learned | None = None
    ) -> None:
        self.text, self.columns, self.n = text, columns, n
        self._is_learning = learned is None
        self.learned: Learned = {} if learned is None else learned
        # What is noted while one factor's code runs:
        self._unknown: Mask = np.zeros(n, dtype=bool)
        self._width_asked = 0

    def __call__(self, factor: Any) -> Evaluated:
        if not code.is_code(factor) and factor.expr in self.columns:
            values = self.columns[factor.expr]
            return Evaluated(factor, values, None, _missing_rows(values))
        try:
            return self._run(factor)
        except TooManyTerms:
            raise
        except Exception as error:  # the code is the user's, and may raise anything
            raise self.failure(factor, error) from error

    def failure(self, factor: Any, error: Exception) -> ValueError:
        """The error to raise for a factor that could not be worked out, with any true hint."""
        start = f"`formula` {self.text!r} cannot be evaluated:"
        if undefined := sorted(code.free_names(factor) - self.columns.keys()):
            return ValueError(f"{start} {undefined[0]!r} is not a column. Check its spelling.")
        cause = code.with_backticks(str(error).partition("\n")[0]).removesuffix(".")
        read = sorted(code.variables(factor) & self.columns.keys())
        gappy = [name for name in read if _missing_rows(self.columns[name]).any()]
        advice = "Correct it. Columns can be terms if they hold numbers or classes."
        if any(isinstance(node, ast.BitXor) for node in code.nodes_of(factor)):
            advice = POWER_HINT
        elif gappy:
            advice += f" Note that {checks.listing(gappy)} has missing values."
        return ValueError(f"{start} in the term {factor.expr!r}, {cause}. {advice}")

    @cached_property
    def complete(self) -> Mask:
        """The rows in which no column is missing."""
        missing = np.zeros(self.n, dtype=bool)
        for values in self.columns.values():
            missing |= _missing_rows(values)
        return ~missing

    def note_unknown(self, rows: Mask) -> None:
        """Say that the factor whose code is running has no value in these rows."""
        self._unknown |= rows

    def _run(self, factor: Any) -> Evaluated:
        if not code.is_code(factor):
            raise NameError(factor.expr)
        self._unknown = np.zeros(self.n, dtype=bool)
        self._width_asked = 0
        compiled, identifiers = _compiled(factor.expr)
        scope = {**code.namespace(), "_call_": self._call, "_compared_": self._compared}
        for identifier, name in identifiers.items():
            if name in self.columns:
                scope[identifier] = self._series(name)
        result = eval(compiled, scope)
        metadata = getattr(result, "__formulaic_metadata__", None)
        values = self._one_for_each_row(result if metadata is None else result.__wrapped__)
        unknown = self._unknown | _missing_rows(values)
        return Evaluated(factor, values, metadata, unknown, self._width_asked)

    def _series(self, name: str) -> Any:
        import pandas as pd

        return pd.Series(self.columns[name], name=name, copy=True)  # code might write to it

    def _one_for_each_row(self, result: Any) -> Any:
        import pandas as pd

        if isinstance(result, dict):
            return {key: self._one_for_each_row(column) for key, column in result.items()}
        if np.ndim(result) == 0:
            return np.full(self.n, result)
        if len(result) != self.n:
            raise ValueError(f"there are {len(result):,} values for {self.n:,} rows")
        return pd.Series(result) if isinstance(result, list) else result

    def _call(self, name: str, key: str, /, *args: Any, **options: Any) -> Any:
        """Stands in for each call of a name in the namespace. `key` is its `state_key`."""
        if name == "Q":
            return self._series(*args, **options)
        if self._is_learning and name in _WIDTH_PARAMETERS:
            self._require_room(key, _width_asked(name, args, options))
        if name in code.LEARNERS:
            state = self.learned.setdefault(key, {}) if self._is_learning else self.learned[key]
            options |= {"_state": state, "_context": self}
        return _functions()[name](*args, **options)

    def _compared(self, operand: Any) -> Any:
        """Stands around each side of a comparison, which Python makes False for a missing value."""
        if np.shape(operand) != (self.n,) or isinstance(operand, list | tuple):
            return operand
        missing = _missing_rows(operand)
        self.note_unknown(missing)
        # Integers with gaps would give pandas' NA, which NumPy's functions refuse.
        return operand.astype(float) if missing.any() and operand.dtype.kind in "iu" else operand

    def _require_room(self, call: str, width: int) -> None:
        self._width_asked = max(self._width_asked, width)
        if width > most_terms(self.n):
            raise TooManyTerms(
                f"`formula` {self.text!r} would have about {width:,} terms from {call!r}. That is "
                f"too many to fit: the limit is {most_terms(self.n):,}. Ask it for fewer."
            )


def most_terms(n: int) -> int:
    """How many columns a design of `n` rows may have."""
    return min(MAX_TERMS, checks.MAX_CELLS // max(n, 1))


def state_key(call: ast.AST) -> str:
    """A call as text, with backticks around only the names that need them."""

    def spelled(match: Any) -> str:
        name = code.column_name(match[0])
        return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"

    return code.STAND_IN.sub(spelled, ast.unparse(call))


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> tuple[CodeType, dict[str, str]]:
    """A factor's code, and the column that each of its identifiers would name."""
    tree = ast.parse(code.with_stand_ins(expression), mode="eval")
    tree = ast.fix_missing_locations(_Intercepting().visit(tree))
    identifiers = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = {identifier: code.column_name(identifier) for identifier in identifiers}
    return compile(tree, "<formula>", "eval"), names


class _Intercepting(ast.NodeTransformer):
    """Rewrites `scale(x) > 0` as `_compared_(_call_("scale", "scale(x)", x)) > _compared_(0)`."""

    def visit_Call(self, node: ast.Call) -> ast.Call:
        name, key = code.function_name(node), state_key(node)
        self.generic_visit(node)
        if name not in code.namespace():
            return node
        return _call_of(
            "_call_", [ast.Constant(name), ast.Constant(key), *node.args], node.keywords
        )

    def visit_Compare(self, node: ast.Compare) -> ast.Compare:
        self.generic_visit(node)
        left, *others = (
            _call_of("_compared_", [side], []) for side in [node.left, *node.comparators]
        )
        return ast.Compare(left, node.ops, list(others))


def _call_of(name: str, args: list[ast.expr], keywords: list[ast.keyword]) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), args, keywords)


def _missing_rows(values: Any) -> Mask:
    """The rows in which a column is missing, or any of several columns."""
    import pandas as pd

    if isinstance(values, dict):
        return np.asarray(np.any([_missing_rows(column) for column in values.values()], axis=0))
    missing = np.asarray(pd.isna(values.array if isinstance(values, pd.Series) else values))
    return missing if missing.ndim == 1 else np.asarray(missing.any(axis=1))


def _width_asked(name: str, args: tuple[Any, ...], options: Mapping[str, Any]) -> int:
    """About how many columns a call of a transform asks for, before it makes them."""
    parameters = _WIDTH_PARAMETERS[name]
    arguments = dict(zip(parameters, args[1:], strict=False)) | dict(options)
    widths = [0]
    for parameter in (*parameters, "levels"):
        value = arguments.get(parameter)
        if isinstance(value, Sized):
            widths.append(len(value))
        elif isinstance(value, int | float | np.number):
            widths.append(int(value))
    return max(widths)


@cache
def _functions() -> dict[str, Callable[..., Any]]:
    """The namespace, with the transforms that would let one row spoil the others replaced."""
    from formulaic.transforms import stateful_transform

    functions = dict(code.namespace())
    for name in code.SCALERS:
        functions[name] = stateful_transform(partial(_scaled, functions[name]))
    functions["bs"] = stateful_transform(_basis_spline)
    functions["hashed"] = _hashed
    return functions


def _scaled(
    scaler: Callable[..., Any],
    data: Any,
    *args: Any,
    _state: dict[str, Any],
    _context: Evaluation,
    **options: Any,
) -> Any:
    """formulaic's scalers spread one missing value to all rows. This learns from complete rows."""
    values = as_floats(data if hasattr(data, "to_numpy") and data.ndim == 1 else np.asarray(data))
    if not _state:
        missing = _missing_rows(values)
        if missing.any():
            scaler(values[_context.complete & ~missing], *args, _state=_state, **options)
    return scaler(values, *args, _state=_state, **options)


def _basis_spline(
    data: Any, *args: Any, _state: dict[str, Any], _context: Evaluation, **options: Any
) -> Any:
    """A new row outside the knots goes missing, where in formulaic it would stop all the others."""
    if _state:
        options.setdefault("extrapolation", "na")
    values: Array = as_floats(data)
    basis = code.namespace()["bs"](values, *args, _state=_state, **options)
    # A spline of degree 0 is all zeros in such rows, which would pass for its baseline.
    _context.note_unknown(np.isnan(values))
    if options.get("extrapolation") == "na":
        _context.note_unknown((values < _state["lower_bound"]) | (values > _state["upper_bound"]))
    return basis


def _hashed(data: Any, *args: Any, **options: Any) -> Any:
    """formulaic hashes a value's text. Here a gap has one text, and changes no other value's."""
    import pandas as pd

    series = pd.Series(data)
    if series.hasnans and series.dtype.kind in "biuO":
        series = series.astype(object).where(series.notna(), "nan")
    return code.namespace()["hashed"](series, *args, **options)
