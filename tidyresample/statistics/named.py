"""What users pass as a statistic: one of several kinds, or a list or dict of them."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from tidyresample import checks
from tidyresample.core.selection import OneSplit, Selection, SplitHandle
from tidyresample.frames.expressions import is_expression
from tidyresample.statistics.base import Statistic
from tidyresample.statistics.gathered import Expression


class NamedStatistic(NamedTuple):
    """One statistic of any kind, as a function of a split, and what else is known of it."""

    label: Hashable | None  # its key in a dict
    of_split: Callable[[OneSplit], Any]
    built: Statistic | None = None  # if it can run on batches
    column: str | None = None  # if it is a result column

    @property
    def stacks(self) -> bool:
        return self.built is not None and self.built.stacks

    @property
    def cause(self) -> str:
        """Why a value may be unusable."""
        if self.built is not None:
            return self.built.undefined_when
        return (
            "the statistic gave NaN or left the term out, or its model has other terms than on the "
            "whole data, is rank-deficient or did not converge"
        )

    def named(self, terms: Sequence[Any]) -> list[Any]:
        """A label replaces a lone term's name, and goes before the names of several."""
        if self.label is None:
            return list(terms)
        return [str(self.label)] if len(terms) == 1 else [f"{self.label}: {t}" for t in terms]


def is_several(statistic: object) -> bool:
    return isinstance(statistic, list | tuple | Mapping)


def read_statistics(
    passed: Any, splits: Selection, handle: type[SplitHandle], argument: str = "statistic"
) -> list[NamedStatistic]:
    """The statistics that a user passed as `argument`, each as a function of a split.

    `handle` is the public class in which a user's own function is given its split.
    """

    def read(label: Hashable, statistic: Any) -> NamedStatistic:
        statistic = as_statistic(statistic)
        if isinstance(statistic, Statistic):
            return NamedStatistic(label, statistic.of_split, statistic)
        if isinstance(statistic, str):
            splits.column(argument, statistic)  # refuses an unknown name
            return NamedStatistic(label, lambda split: split.results[statistic], column=statistic)
        checks.function(argument, statistic, 'tr.stats.mean("x")')
        _require_function_of_split(argument, statistic)
        return NamedStatistic(label, lambda split: statistic(handle(split)))

    if is_several(passed) and not passed:
        raise ValueError(f'`{argument}` is empty. Pass at least one, such as tr.stats.mean("x").')
    if isinstance(passed, Mapping):
        return [read(label, each) for label, each in passed.items()]
    return [read(None, each) for each in (passed if is_several(passed) else [passed])]


def _require_function_of_split(argument: str, function: Callable[..., Any]) -> None:
    """Refuse a reduction of arrays such as `np.mean`, and one of `tr.stats` that was not called."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # a compiled function may have none
        return
    name = checks.name_of(function, "function")
    if {"axis", "keepdims"} <= signature.parameters.keys():
        raise TypeError(
            f"`{argument}` must be a function of a split, but `{name}` takes an array. Name its "
            f'column, as in `tr.stats.vectorized({name}, "x")`, or use a built-in statistic such '
            'as `tr.stats.mean("x")`.'
        )
    if signature.return_annotation is Statistic:
        raise TypeError(
            f'`{name}` makes a statistic, so call it with its columns, as in `tr.stats.mean("x")`.'
        )


def as_statistic(value: Any) -> Any:
    """A polars expression as a `Statistic`, and anything else as it is."""
    return Expression(value) if is_expression(value) else value


def require_distinct(terms: Sequence[Any]) -> None:
    if len(set(terms)) < len(terms):
        repeated = next(term for term in terms if terms.count(term) > 1)
        raise ValueError(
            f"Two statistics have a term named {repeated!r}. Pass them in a dict, whose keys name "
            "the terms."
        )
