"""Errors that name the right call, for arguments that a function does not take."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from tidyresample import hints

F = TypeVar("F", bound=Callable[..., Any])


def explains_keywords(function: F) -> F:
    """Make a function explain a keyword that it lacks, or too many arguments by position."""
    name = function.__name__
    spec = inspect.getfullargspec(function)
    positional = [parameter for parameter in spec.args if parameter != "self"]
    parameters = [*positional, *spec.kwonlyargs]
    is_like_train_test_split = positional[:2] in (["data", "prop"], ["data", "v"])

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for keyword in kwargs:
            if keyword not in parameters:
                advice = hints.for_keyword(name, keyword, parameters)
                raise TypeError(f"`{name}` has no `{keyword}`. {advice}")
        if len(args) > len(spec.args) and not spec.varargs:
            advice = hints.TOO_MANY_ARGUMENTS.get(name, "Give any others by keyword.")
            listed = ", ".join(f"`{parameter}`" for parameter in positional)
            raise TypeError(f"`{name}` takes only {listed} by position. {advice}")
        if is_like_train_test_split and len(args) > 1 and hasattr(type(args[1]), "to_frame"):
            raise TypeError(f"`{positional[1]}` cannot be a Series. {hints.SEPARATE_TARGET}")
        return function(*args, **kwargs)

    return cast(F, checked)
