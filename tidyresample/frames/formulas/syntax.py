"""Parsing a formula, and refusing the mistakes that show in its text."""

import ast
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.frames.formulas import code

_SIMILAR_TO_R = {
    "ns": "For a natural spline, write `cr(x, df=3)`.",
    "ifelse": "Write `np.where(condition, yes, no)`.",
    "relevel": "To choose the baseline, write `C(x, Treatment('level'))`.",
}
POWER_HINT = "Inside a call, `^` is Python's exclusive or. For a power, write `**`: `I(x**2)`."


class Sides(NamedTuple):
    """The terms before the `~`, and those after it. Each is a formula of formulaic's."""

    lhs: Any
    rhs: Any


def check_formula(text: object) -> None:
    """Refuse, before there is any data, what is not an outcome, a `~` and predictors."""
    checks.require_extra("formulaic", "models")
    if not isinstance(text, str):
        raise TypeError(f'`formula` must be text such as "y ~ x + z", not {checks.shown(text)}.')
    sides = parse(text)
    _require_terms_to_cross(text)
    for factor in code.factors_of([*sides.lhs, *sides.rhs]):
        _require_defined_functions(text, factor)
        _require_python_powers(factor)


@lru_cache(maxsize=64)
def parse(text: str, *dot: str) -> Sides:
    """The two sides of a formula, in which `.` stands for the names in `dot`."""
    import formulaic
    from formulaic.errors import FormulaicError

    try:
        parsed = formulaic.Formula.from_spec(
            _with_stand_ins(text), context={"__formulaic_variables_available__": dot}
        )
    except (FormulaicError, NameError, SyntaxError, TypeError, ValueError) as error:
        cause = code.with_backticks(str(error).partition("\n")[0]).removesuffix(".")
        raise ValueError(
            f"`formula` {text!r} cannot be evaluated: {cause}. Check its syntax. A column's name "
            "needs backticks if it has spaces or signs, or is a Python keyword."
        ) from error
    if not getattr(parsed, "lhs", None):
        raise ValueError(
            f'`formula` must have an outcome, as "y ~ x + z" does, not {checks.shown(text)}.'
        )
    if isinstance(parsed.lhs, tuple) or isinstance(parsed.rhs, tuple):
        raise ValueError(f"`formula` cannot have a `|`, as {text!r} does. Use `by` or `group`.")
    return Sides(with_factors(parsed.lhs, _requoted), with_factors(parsed.rhs, _requoted))


def with_factors(terms: Iterable[Any], change: Callable[[Any], Any]) -> Any:
    """A formula of these terms, in which each factor of code is replaced by `change` of it."""
    from formulaic.formula import SimpleFormula
    from formulaic.parser.types import Term

    changed = [
        Term([change(factor) if code.is_code(factor) else factor for factor in term.factors])
        for term in terms
    ]
    return SimpleFormula(changed, _ordering="none")


def _with_stand_ins(text: str) -> str:
    """The formula with no backticks in its code, where formulaic would garble some names."""
    from formulaic.parser.algos import tokenize
    from formulaic.parser.types import Token

    pieces = []
    rest = text
    for token in tokenize(text):
        if token.kind is Token.Kind.PYTHON and "`" in token.token:
            before, _, rest = rest.partition(token.token)
            pieces += [before, code.with_stand_ins(token.token)]
    return "".join([*pieces, rest])


def _requoted(factor: Any) -> Any:
    """The factor with its backticks again, since its text names the design's columns."""
    from formulaic.parser.types import Factor

    return Factor(code.with_backticks(factor.expr), eval_method="python")


def _require_terms_to_cross(text: str) -> None:
    """Refuse `x**2` as a term. Only a sum such as `(a + b)**2` has terms to cross."""
    from formulaic.parser.algos import tokenize

    for base, operator in pairwise(token.token for token in tokenize(text)):
        if operator in ("**", "^") and base not in (")", "."):
            raise ValueError(
                f"In a formula, `{operator}` crosses terms, so it does nothing to {base!r}. For a "
                f"power, write `I({base}**2)`."
            )


def _require_defined_functions(text: str, factor: Any) -> None:
    for node in code.nodes_of(factor):
        if not isinstance(node, ast.Call) or code.looked_up(node.func) is not None:
            continue
        match node.func:
            case ast.Name(name) if name not in code.bound_names(factor):
                advice = _advice_for_function(name)
            case ast.Attribute(ast.Name("np"), name):
                advice = _closest(name, dir(np), "np.")
            case _:
                continue  # a method of a column
        function = code.with_backticks(ast.unparse(node.func))
        raise ValueError(
            f"`formula` {text!r} calls {function!r}, which is not defined. {advice}A formula can "
            "call NumPy as `np`, and transforms such as `C`, `center`, `poly` and `bs`. For a "
            "function of your own, add its result to the frame as a column."
        )


def _advice_for_function(name: str) -> str:
    """A sentence on what may have been meant, and a space. It is empty if nothing is close."""
    if name in _SIMILAR_TO_R:
        return f"{_SIMILAR_TO_R[name]} "
    if isinstance(getattr(np, name, None), np.ufunc):
        return f"Write `np.{name}`. "
    return _closest(name, code.namespace())


def _closest(name: str, names: Iterable[str], prefix: str = "") -> str:
    from difflib import get_close_matches

    matches = get_close_matches(name, list(names), n=1, cutoff=0.65)
    return f"Did you mean `{prefix}{matches[0]}`? " if matches else ""


def _require_python_powers(factor: Any) -> None:
    """Refuse a `^` beside a number. Between two conditions it is meant."""
    for node in code.nodes_of(factor):
        match node:
            case ast.BinOp(left, ast.BitXor(), right) if _has_number(left) or _has_number(right):
                raise ValueError(f"The term {factor.expr!r} has a `^`. {POWER_HINT}")


def _has_number(node: ast.AST) -> bool:
    """Whether the node is a number, or arithmetic on one. `x^2 + z` is read as `x ^ (2 + z)`."""
    match node:
        case ast.Constant(value):
            return checks.is_number(value)
        case ast.UnaryOp(operand=operand):
            return _has_number(operand)
        case ast.BinOp(left, _, right):
            return _has_number(left) or _has_number(right)
    return False
