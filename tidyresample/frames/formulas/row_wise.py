"""Whether a factor's value in a row is sure to depend on that row alone.

Only code that is known to be safe passes, so a doubt leads to a refusal or to a slower fit.
"""

import ast
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from tidyresample.frames.formulas import code

# Functions and Series methods that work element by element on all of their arguments.
_FUNCTIONS = (abs, pow, np.clip, np.select, np.where)
_TRANSFORMS = (*code.CLASS_MAKERS, "I", "Q", "exp10")
_METHODS = {
    *("abs", "add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "clip", "between"),
    *("eq", "ne", "lt", "le", "gt", "ge", "isna", "isnull", "notna", "notnull", "mask", "where"),
    *("fillna", "to_numpy"),
}
# Those that do so on their first argument, as long as the others are constants.
_FUNCTIONS_OF_ONE = (round, np.around, np.round, np.digitize, np.interp, np.isin, np.nan_to_num)
_METHODS_OF_ONE = {"apply", "astype", "isin", "map", "replace", "round"}

_MIXING_OPERATORS = ast.MatMult | ast.In | ast.NotIn
_MIXING_KEYWORDS = {"method", "limit", "by_row"}
_MIXING_ACCESSORS = {"cat", "extractall", "freq", "get_dummies"}  # of `.str` and `.dt`


def is_row_wise(factor: Any, columns: Container[str], learning: bool = False) -> bool:
    """Whether a row's value is sure to depend on that row alone.

    With `learning`, it may also depend on what a transform such as `center` learned in the fit.
    """
    nodes = code.nodes_of(factor)
    return not nodes or _Judge(columns, learning).by_row(nodes[0])


@dataclass(frozen=True)
class _Judge:
    """Tells whether code works row by row. `learning` also allows transforms such as `center`."""

    columns: Container[str]
    learning: bool

    def by_row(self, node: ast.AST) -> bool:
        """Whether a piece of code works row by row, as a column or a constant does."""
        if isinstance(node, ast.Name) or self._is_constant(node):
            return True
        match node:
            case ast.Call():
                return self._calls_by_row(node)
            case ast.Attribute(ast.Attribute(series, "dt" | "str"), name):
                return name not in _MIXING_ACCESSORS and self.by_row(series)
            case ast.Subscript(ast.Attribute(series, "str")) | ast.Attribute(series, "values"):
                return self.by_row(series)
            case ast.Expression() | ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.List():
                parts = list(ast.iter_child_nodes(node))
                mixes_rows = any(isinstance(part, _MIXING_OPERATORS) for part in parts)
                return not mixes_rows and all(map(self.by_row, parts))
        return False

    def _is_constant(self, node: ast.AST) -> bool:
        """Whether a piece of code reads no column."""
        functions = {part.func for part in ast.walk(node) if isinstance(part, ast.Call)}
        for part in ast.walk(node):
            if code.function_name(part) == "Q":
                return False
            is_variable = isinstance(part, ast.Name) and part not in functions
            if is_variable and code.column_name(ast.unparse(part)) in self.columns:
                return False
        return True

    def _calls_by_row(self, call: ast.Call) -> bool:
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        if any(keyword.arg in _MIXING_KEYWORDS for keyword in call.keywords):
            return False
        function = code.looked_up(call.func)
        if isinstance(call.func, ast.Attribute) and not self._is_constant(call.func.value):
            return self._method_by_row(call.func, arguments)
        is_elementwise = isinstance(function, np.ufunc) and not function.signature
        if is_elementwise or function in _FUNCTIONS or code.function_name(call) in _TRANSFORMS:
            return all(map(self.by_row, arguments))
        if function in _FUNCTIONS_OF_ONE:
            return self.by_row(arguments[0]) and all(map(self._is_constant, arguments[1:]))
        if self.learning and code.function_name(call) in code.LEARNERS:
            # A summary such as `knots=[x.median()]` is remembered, but a column cannot be.
            return self.by_row(arguments[0]) and not any(map(self._is_column, arguments[1:]))
        return False

    def _method_by_row(self, method: ast.Attribute, arguments: list[ast.expr]) -> bool:
        """Whether a call of a column's method, such as `x.clip(0)`, works row by row."""
        series = method.value
        if method.attr in _METHODS:
            return self.by_row(series) and all(map(self.by_row, arguments))
        if not all(map(self._is_constant, arguments)):
            return False
        if method.attr == "apply" and arguments and isinstance(arguments[0], ast.Constant):
            return False  # `x.apply("rank")` is `x.rank()`
        if method.attr in _METHODS_OF_ONE:
            return self.by_row(series)
        return self.by_row(method)  # which passes only those of `.str` and `.dt`

    def _is_column(self, node: ast.AST) -> bool:
        return self.by_row(node) and not self._is_constant(node)
