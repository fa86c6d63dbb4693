"""The Python code in a formula's factors: the columns that it reads and the functions it calls.

A *factor* is what a term multiplies: a column, or code such as `np.log(x)`. A *stand-in* is an
identifier that takes the place of a name in backticks, so that Python can parse the code.
"""

import ast
import builtins
import re
from collections.abc import Iterable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

# These transforms learn from the fitted rows, and treat new rows by what they learned.
SCALERS = ("center", "scale", "standardize")
SPLINES = ("bs", "cc", "cr", "cs")
LEARNERS = (*SCALERS, *SPLINES, "poly")
CLASS_MAKERS = ("C", "factor", "hashed")

_TEXT_OR_BACKTICKS = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?P<name>[^`]*)`""")
STAND_IN = re.compile(r"\b_quoted_(?P<digits>[0-9a-f]*)_\b")


@cache
def namespace() -> dict[str, Any]:
    """Every name that code may use, apart from the columns."""
    from formulaic.transforms import TRANSFORMS

    as_in_r = {"sqrt": np.sqrt, "log1p": np.log1p, "expm1": np.expm1, "factor": TRANSFORMS["C"]}
    corrected = {"exp10": partial(np.power, 10.0)}  # formulaic's is the tenth power
    return vars(builtins) | dict(TRANSFORMS) | as_in_r | corrected


def with_stand_ins(code: str) -> str:
    """Valid Python, in which each name in backticks is an identifier that spells it in hex.

    formulaic's own stand-ins are shared by names such as `a b` and `a-b`, and may be random.
    """

    def replace(match: re.Match[str]) -> str:
        name = match["name"]
        return match[0] if name is None else f" _quoted_{name.encode().hex()}_ "

    return _TEXT_OR_BACKTICKS.sub(replace, code).strip()


def with_backticks(code: str) -> str:
    """Undo `with_stand_ins`."""
    return STAND_IN.sub(lambda match: f"`{column_name(match[0])}`", code)


def column_name(identifier: str) -> str:
    """The name that a stand-in spells, or else the identifier itself."""
    match = STAND_IN.fullmatch(identifier)
    return bytes.fromhex(match["digits"]).decode() if match else identifier


def factors_of(terms: Iterable[Any]) -> list[Any]:
    """The terms' distinct factors, without constants such as the intercept's 1."""
    factors = dict.fromkeys(factor for term in terms for factor in term.factors)
    return [factor for factor in factors if factor.eval_method.value != "literal"]


def is_code(factor: Any) -> bool:
    return bool(factor.eval_method.value == "python")


def nodes_of(factor: Any) -> tuple[ast.AST, ...]:
    """The syntax nodes of a factor's code, with the root first. A plain column has none."""
    return _nodes(factor.expr) if is_code(factor) else ()


@lru_cache(maxsize=1024)
def _nodes(code: str) -> tuple[ast.AST, ...]:
    return tuple(ast.walk(ast.parse(with_stand_ins(code), mode="eval")))


def function_name(node: ast.AST) -> str | None:
    """The name that a node calls, if it is a call such as `f(x)`."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return node.func.id
    return None


def looked_up(node: ast.AST) -> Any:
    """What a name, or a dotted name such as `np.log`, means in the namespace. Otherwise None."""
    if isinstance(node, ast.Attribute):
        owner = looked_up(node.value)
        return None if owner is None else getattr(owner, node.attr, None)
    return namespace().get(node.id) if isinstance(node, ast.Name) else None


def bound_names(factor: Any) -> set[str]:
    """The names that the code defines itself, as a lambda does its argument."""
    names = set()
    for node in nodes_of(factor):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def variables(factor: Any) -> set[str]:
    """The names that a factor reads. formulaic's own list misses some, as in `(x + 1).abs()`."""
    if not is_code(factor):
        return {factor.expr}
    nodes = nodes_of(factor)
    functions = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = set()
    for node in nodes:
        match node:
            case ast.Name(identifier) if node not in functions:
                names.add(column_name(identifier))
            case ast.Call(ast.Name("Q"), [ast.Constant(quoted)]):  # `Q("a b")` reads a column
                names.add(str(quoted))
    return names


def free_names(factor: Any) -> set[str]:
    """The names that a factor reads, and that only a column could supply."""
    if not is_code(factor):
        return {factor.expr}
    return variables(factor) - bound_names(factor) - namespace().keys()


def declares_classes(factor: Any) -> bool:
    return any(function_name(node) in CLASS_MAKERS for node in nodes_of(factor))


def spells_numbers(factor: Any) -> bool:
    """Whether the code may turn a number into text, in which 2 differs from 2.0."""
    return any(map(is_spelling, nodes_of(factor)))


def is_spelling(node: ast.AST) -> bool:
    is_conversion = isinstance(node, ast.Attribute) and node.attr == "astype"
    return is_conversion or function_name(node) == "hashed"
