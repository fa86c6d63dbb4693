"""What users pass as a statistic: one of several kinds, or a list or dict of them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

from tidyresample import checks
from tidyresample.frames.expressions import is_expression
from tidyresample.running.batched.gathered import Expression
from tidyresample.table.split import FrameT, Split

if TYPE_CHECKING:
    from tidyresample.frames.expressions import Expr

# A function of a split (which each of `tr.stats` is), a polars expression or a result column.
OneStatistic: TypeAlias = Union[Callable[[Split[FrameT]], Any], "Expr", str]
StatisticLike: TypeAlias = (
    OneStatistic[FrameT] | Sequence[OneStatistic[FrameT]] | Mapping[str, OneStatistic[FrameT]]
)


class Member(NamedTuple):
    label: Hashable | None  # its key in a dict
    statistic: Callable[[Split[Any]], Any] | str

    def named(self, terms: Sequence[Any]) -> list[Any]:
        """A label replaces a lone term's name, and goes before the names of several."""
        if self.label is None:
            return list(terms)
        return [str(self.label)] if len(terms) == 1 else [f"{self.label}: {t}" for t in terms]


def is_several(statistic: object) -> bool:
    return isinstance(statistic, list | tuple | Mapping)


def members(statistic: Any, argument: str = "statistic") -> list[Member]:
    if isinstance(statistic, Mapping):
        pairs = list(statistic.items())
    else:
        pairs = [(None, each) for each in (statistic if is_several(statistic) else [statistic])]
    if not pairs:
        raise ValueError(f'`{argument}` is empty. Pass at least one, such as tr.stats.mean("x").')
    found = [Member(label, as_function(each)) for label, each in pairs]
    for member in found:
        if not isinstance(member.statistic, str):
            checks.function(argument, member.statistic, 'tr.stats.mean("x")')
    return found


def as_function(statistic: Any) -> Any:
    """An expression as a `Statistic`, and anything else as it is."""
    return Expression(statistic) if is_expression(statistic) else statistic


def require_distinct(terms: Sequence[Any]) -> None:
    if len(set(terms)) < len(terms):
        repeated = next(term for term in terms if terms.count(term) > 1)
        raise ValueError(
            f"Two statistics have a term named {repeated!r}. Pass them in a dict, whose keys name "
            "the terms."
        )
