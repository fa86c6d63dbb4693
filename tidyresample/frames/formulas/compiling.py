"""Compiling a factor's code, so that an `Evaluation` sees each call and each comparison in it."""

import ast
import keyword
from functools import lru_cache
from types import CodeType
from typing import Any

from tidyresample.frames.formulas import code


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
    tree = ast.fix_missing_locations(_Intercepting().visit(tree))
    identifiers = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = {identifier: code.column_name(identifier) for identifier in identifiers}
    return compile(tree, "<formula>", "eval"), names


class _Intercepting(ast.NodeTransformer):
    """Rewrites `scale(x) > 0` as `_compared_(_call_("scale", "scale(x)", x)) > _compared_(0)`."""

    def visit_Call(self, node: ast.Call) -> ast.Call:
        name = code.function_name(node)
        key = state_key(node)  # before the calls inside it are rewritten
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
