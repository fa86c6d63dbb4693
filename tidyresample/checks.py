"""Argument checks, limits and the warning class."""

import inspect
import math
import numbers
import warnings
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from fractions import Fraction
from importlib.util import find_spec
from types import FrameType
from typing import Any

import numpy as np

MAX_SPLITS = 100_000_000
MAX_CELLS = 1_000_000_000
_LONGEST_VALUE = 120

# A call may reach us through `DataFrame.pipe` or a joblib loop: neither is the user's line.
_NOT_THE_CALLER = {"tidyresample", "pandas", "polars", "joblib"}


class _Required:
    def __repr__(self) -> str:
        return "<required>"


# The default of an argument that must be given, but that follows an optional one.
REQUIRED: Any = _Required()


class ResampleWarning(UserWarning):
    """The result is usable, but may not be what you meant.

    Silence or raise it with `warnings.simplefilter`, as any other warning.

    See Also
    --------
    Resamples.notes : the warnings that `on_error="record"` kept for each split
    """


def warn(message: str) -> None:
    """Issue a `ResampleWarning` that points at the user's line."""
    frame = inspect.currentframe()
    level = 1
    while frame and _package_of(frame) in _NOT_THE_CALLER:
        frame = frame.f_back
        level += 1
    warnings.warn(message, ResampleWarning, stacklevel=level)


def _package_of(frame: FrameType) -> str:
    module: str = frame.f_globals.get("__name__", "")
    return module.partition(".")[0]


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool | np.timedelta64)


def integer(name: str, value: Any, least: int = 1) -> int:
    """The argument called `name` as an int, if it is a whole number that is large enough."""
    rule = f"`{name}` must be a whole number of at least {least}, not {shown(value)}."
    if not is_number(value):
        raise TypeError(rule)
    if not least <= value < math.inf or value != int(value):
        raise ValueError(rule)
    return int(value)


def proportion(name: str, value: Any, *, zero: bool = False) -> Fraction:
    """The fraction that the user meant: 0.29 is 29/100, and 1/3 is a third."""
    span = "at least 0 and below 1" if zero else "between 0 and 1"
    rule = f"`{name}` must be a number {span}, not {shown(value)}."
    if not is_number(value):
        raise TypeError(rule)
    if not (0 < value < 1 or (zero and value == 0)):
        percent = f" For {value}%, write {value / 100:g}." if 1 < value < 100 else ""
        raise ValueError(rule + percent)
    return Fraction(str(value)).limit_denominator(10**9)


def two_proportions(name: str, value: Any) -> tuple[Fraction, Fraction]:
    """The shares for training and validation, which must leave some rows to test on."""
    if np.ndim(value) != 1 or len(value) != 2:
        raise TypeError(
            f"`{name}` must be two shares, for training and validation, such as (0.6, 0.2), "
            f"not {shown(value)}."
        )
    first, second = (proportion(name, part) for part in value)
    if first + second >= 1:
        raise ValueError(
            f"`{name}` must add up to less than 1, to leave test rows, not {shown(value)}."
        )
    return first, second


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"`{name}` must be True or False, not {shown(value)}.")
    return bool(value)


def one_of(name: str, value: object, options: Collection[str]) -> None:
    if value is REQUIRED:
        raise TypeError(f"`{name}` is required. Choose from {listing(options, 12)}.")
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"`{name}` must be one of {listing(options, 12)}, not {shown(value)}.")


def function(
    name: str, value: object, example: str = "lambda split: len(split.analysis())"
) -> None:
    if not callable(value):
        raise TypeError(
            f"`{name}` must be a function, such as `{example}`, not {type(value).__name__}."
        )


def split_count(count: int) -> None:
    if count > MAX_SPLITS:
        raise ValueError(
            f"A table holds at most {MAX_SPLITS:,} splits, and this one would hold more. "
            "Ask for fewer splits; `mc_cv` draws a random sample of them."
        )


def require_extra(module: str, name: str) -> None:
    """Refuse to go on without a module, and name the extra that installs it."""
    if find_spec(module) is None:
        raise ModuleNotFoundError(
            f"This needs {module}, which comes with the `{name}` extra. "
            f'In the tidyresample folder, run: pip install ".[{name}]"',
            name=module,
        )


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values for a message, and how many more there are."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + rest


def shown(value: object) -> str:
    """A user's value for an error message, which a whole Series or table would drown."""
    text = repr(value)
    if len(text) <= _LONGEST_VALUE and "\n" not in text:
        return text
    kind = type(value).__name__
    return f"an {kind}" if kind[0] in "AEIOaeio" else f"a {kind}"


def counted(count: int | np.integer[Any], noun: str) -> str:
    """A count with its noun, such as "1 row" or "2 classes"."""
    if count == 1:
        return f"{count} {noun}"
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{count:,} {plural}"


def suggestion(wanted: object, known: Iterable[object]) -> str:
    """A sentence that lists the near matches, or else what there is."""
    names = list(known)
    if not names:
        return "There are none."
    return near_matches(wanted, names) or f"Choose from {listing(names, 10)}."


def near_matches(wanted: object, known: Iterable[object], likeness: float = 0.6) -> str:
    """A question that offers the names spelt most like `wanted`, or "" if none is near enough."""
    by_text = {str(name).lower(): name for name in known}
    near = get_close_matches(str(wanted).lower()[:_LONGEST_VALUE], by_text, cutoff=likeness)
    if not near:
        return ""
    return f"Did you mean {' or '.join(repr(by_text[text]) for text in near)}?"


def accepts(function: Callable[..., Any], name: str) -> bool:
    """Whether it takes an argument of that name, if only through its `**kwargs`."""
    try:
        inspect.signature(function).bind_partial(**{name: None})
    except (TypeError, ValueError):
        return False
    return True


def takes(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with so many positional arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):  # compiled code may show no signature
        return False
    return True


def name_of(function: Any, otherwise: str) -> str:
    """A label for a function, or for a `partial` of one."""
    unwrapped = getattr(function, "func", function)
    name = getattr(unwrapped, "__name__", otherwise)
    return str(name).strip("<>")  # a lambda's is "<lambda>"


def alpha(value: Any) -> float:
    """The `alpha` argument, unless it looks like a confidence level."""
    level = float(proportion("alpha", value))
    if level > 0.5:
        raise ValueError(
            f"`alpha` must be at most 0.5, not {level:g}. It is the chance that the interval "
            f"misses: for a {100 * level:g}% interval, pass alpha={1 - level:g}."
        )
    return level
