"""Compiling a factor's code, so that an `Evaluation` sees each call and each comparison in it."""

import ast
import keyword
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np

from tidyresample.frames.formulas import code

# Comparisons that are written as calls. Each would put a missing value in a class.
_COMPARING_METHODS = ("eq", "ne", "lt", "le", "gt", "ge", "between")
_COMPARING_FUNCTIONS = (
    *(np.equal, np.not_equal, np.less, np.less_equal),
    *(np.greater, np.greater_equal, np.digitize),
)


def state_key(call: ast.AST) -> str:
    """A call as text, under which what it learns is stored. Names have backticks only if needed."""

    def spelled(match: Any) -> str:
        name = code.column_name(match[0])
        return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"

    return code.STAND_IN.sub(spelled, ast.unparse(call))


@lru_cache(maxsize=1024)
def compiled(expression: str) -> tuple[CodeType, dict[str, str]]:
    """A factor's code, and the column that each of its identifiers would name."""
    tree = ast.parse(code.with_stand_ins(expression), mode="eval")
    if any(map(code.is_spelling, ast.walk(tree))):
        tree = _KeepingWhole().visit(tree)
    tree = ast.fix_missing_locations(_Intercepting().visit(tree))
    identifiers = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = {identifier: code.column_name(identifier) for identifier in identifiers}
    return compile(tree, "<formula>", "eval"), names


class _Intercepting(ast.NodeTransformer):
    """Rewrites `scale(x) > 0` as `_compared_(_call_("scale", "scale(x)", x)) > _compared_(0)`."""

    def visit_Call(self, node: ast.Call) -> ast.Call:
        name = code.function_name(node)
        key = state_key(node)  # before the calls inside it are rewritten
        is_method = isinstance(node.func, ast.Attribute) and node.func.attr in _COMPARING_METHODS
        is_function = any(code.looked_up(node.func) is each for each in _COMPARING_FUNCTIONS)
        self.generic_visit(node)
        if is_method or is_function:
            node.args = [_call_of("_compared_", [argument], []) for argument in node.args]
        if is_method and isinstance(node.func, ast.Attribute):
            node.func.value = _call_of("_compared_", [node.func.value], [])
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


class _KeepingWhole(ast.NodeTransformer):
    """Rewrites `t.dt.day` as `_whole_(t.dt.day)`, since one missing date would make it floats."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        is_part_of_date = isinstance(node.value, ast.Attribute) and node.value.attr == "dt"
        self.generic_visit(node)
        return _call_of("_whole_", [node], []) if is_part_of_date else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        is_length = isinstance(node.func, ast.Attribute) and node.func.attr == "len"
        self.generic_visit(node)
        return _call_of("_whole_", [node], []) if is_length else node


def _call_of(name: str, args: list[ast.expr], keywords: list[ast.keyword]) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), args, keywords)
