"""What a column held when a model was fitted, in plain values that any later version can read."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tidyresample.frames.adapter import Categories

Kind: TypeAlias = Literal["booleans", "durations", "numbers", "text", "dates", "other objects"]
Marker: TypeAlias = Literal["NaN", "None", "NA"]  # polars' null is "None"

# In this order, since a boolean and NumPy's durations are numbers too.
_PYTHON_TYPES: dict[Kind, Any] = {
    "booleans": bool | np.bool_,
    "durations": dt.timedelta | np.timedelta64,
    "numbers": Number,
    "text": str,
    "dates": dt.date | np.datetime64,
    "other objects": object,
}


class TimeType(NamedTuple):
    name: Literal["Date", "Datetime", "Duration"]
    unit: Any = None  # None for a column of Python objects
    zone: Any = None  # a name, or a `tzinfo`


@dataclass(frozen=True)
class ColumnType:
    """A field is None where it is not known, as in a pickle from an earlier release."""

    kind: Kind | None = None
    dtype: str | None = None  # the library's name for it
    storage: str | None = None  # the NumPy dtype of its numbers or booleans
    marker: Marker | None = None  # what stood for a missing value, if any was missing
    categories: Categories | None = None
    time: TimeType | None = None
    keys: Sequence[Any] = ()  # its distinct values, if it chooses each row's model or is a class
    fits_float32: bool = False  # it held floats, and float32 holds each of them exactly

    @property
    def levels(self) -> Sequence[Any]:
        """The values that it is known to have held."""
        return self.categories.levels if self.categories else self.keys

    @property
    def is_opaque(self) -> bool:
        """Whether it held values, such as lists, that nothing else can be converted to."""
        return self.kind == "other objects" and not self.levels

    @property
    def state(self) -> dict[str, Any]:
        """For a pickle, which then names nothing of ours."""
        categories = self.categories and tuple(self.categories)
        time = self.time and tuple(self.time)
        return vars(self) | {"categories": categories, "time": time}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "ColumnType":
        categories = state.get("categories") and Categories(*state["categories"])
        time = state.get("time") and TimeType(*state["time"])
        fields: dict[str, Any] = state | {"categories": categories, "time": time}
        return cls(**fields)


def kind_of_type(python_type: type) -> Kind:
    return next(kind for kind, types in _PYTHON_TYPES.items() if issubclass(python_type, types))


def kind_of_values(values: Iterable[Any]) -> Kind | None:
    """The kind that they all share. None if they have several, or there are none."""
    kinds = set(map(kind_of_type, set(map(type, values))))
    return kinds.pop() if len(kinds) == 1 else None


def time_type_of(values: Sequence[Any]) -> TimeType | None:
    """The type of a column of Python objects, if they are all dates or all durations."""
    kind = kind_of_values(values)
    if kind == "durations":
        return TimeType("Duration")
    if kind != "dates":
        return None
    if all(type(value) is dt.date for value in values):
        return TimeType("Date")
    zones = (getattr(value, "tzinfo", None) for value in values)
    return TimeType("Datetime", None, next(filter(None, zones), None))
