"""A column as NumPy sees it, the same whichever library held it."""

import datetime as dt
import numbers
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from tidyresample.arrays.rows import Array

Kind: TypeAlias = Literal["class", "number", "time"]


@dataclass(frozen=True, eq=False)
class Column:
    """`values` are 64-bit numbers that compare and sort as the column's own values do.

    They may be ranks, so they only identify and order. For amounts, use `FrameAdapter.floats`.
    """

    values: Array
    missing: Array | None
    kind: Kind
    ranked: Array | None = None  # the numbers that ranks stand for, where 64 bits cannot hold them

    @classmethod
    def of(cls, values: Array, missing: Array | None, kind: Kind) -> "Column":
        """A column of any NumPy numbers, widened to 64 bits. NaN counts as missing too."""
        if values.dtype.kind == "f":
            values = values.astype(np.float64, copy=False)
            missing = np.isnan(values) if missing is None else missing | np.isnan(values)
        elif values.dtype != np.uint64:
            values = values.astype(np.int64, copy=False)
        if missing is not None and not missing.any():
            missing = None
        return cls(values, missing, kind)

    @property
    def present(self) -> slice | Array:
        """An index of the rows that are not missing."""
        return slice(None) if self.missing is None else ~self.missing

    def __getitem__(self, rows: slice | Array) -> "Column":
        missing = None if self.missing is None else self.missing[rows]
        return Column(self.values[rows], missing, self.kind, self.ranked)

    def directions(self, within: Sequence["Column"]) -> tuple[bool, bool]:
        """Whether it ever rises, and ever falls, along rows that agree on `within`."""
        present = self.present
        keys = []
        for column in within:
            key = column[present]
            if key.missing is None:
                keys.append(key.values)
            else:  # a missing row's value is arbitrary
                keys += [np.where(key.missing, 0, key.values), key.missing]
        order = np.lexsort(keys) if keys else slice(None)  # stable, so each group keeps its order
        same_keys = np.all([key[order][1:] == key[order][:-1] for key in keys], axis=0)
        values = self.values[present][order]
        rises = same_keys & (values[:-1] < values[1:])
        falls = same_keys & (values[:-1] > values[1:])
        return bool(rises.any()), bool(falls.any())

    def require_complete(self, argument: str, name: Hashable) -> None:
        if self.missing is not None:
            raise ValueError(
                f"`{argument}` column {name!r} is missing in {np.count_nonzero(self.missing):,} of "
                f"{len(self.missing):,} rows. Drop those rows, or fill the column in."
            )


@dataclass(frozen=True, eq=False)
class Times:
    """Plain numbers, or ticks of which there are `per_second`: since 1970 in UTC if `dated`."""

    keys: Array
    per_second: int | None = None
    dated: bool = False
    to_wall: Callable[[Array], Array] | None = None  # from ticks in UTC to ticks of local time

    @classmethod
    def of(cls, moments: Array, to_wall: Callable[[Array], Array] | None = None) -> "Times":
        """Read datetime64 or timedelta64. `to_wall` turns datetime64 in UTC into local time.

        Ticks are microseconds unless that would lose digits, since they leave room to add years.
        """
        kind = moments.dtype.kind
        unit, _ = np.datetime_data(moments.dtype)
        needs_nanoseconds = unit == "ns" and bool((moments.view(np.int64) % 1000).any())
        dtype = np.dtype(f"{kind}8[ns]" if needs_nanoseconds else f"{kind}8[us]")
        return cls(
            keys=moments.astype(dtype, copy=False).view(np.int64),
            per_second=10**9 if needs_nanoseconds else 10**6,
            dated=kind == "M",
            to_wall=None if to_wall is None else partial(_wall_ticks, to_wall, dtype),
        )


def _wall_ticks(to_wall: Callable[[Array], Array], dtype: np.dtype[Any], instants: Array) -> Array:
    """Ticks of `dtype` in UTC, moved by their zone's offset."""
    # Zone rules are only defined for ordinary years, so any other takes the nearest one's offset.
    first, last = (-(2**62), 2**62) if dtype == "M8[ns]" else (-(2**55), 2**57)
    ordinary = instants.clip(first, last)
    offsets = to_wall(ordinary.view(dtype)).astype(dtype).view(np.int64) - ordinary
    return np.asarray(instants + offsets)


def from_objects(name: Hashable, values: Iterable[Any]) -> Column:
    """Read Python objects, among which None and NaN are missing."""
    seen: dict[Any, int] = {}  # each distinct value's code, in the order of first sight
    try:
        codes = [-1 if is_missing(v) else seen.setdefault(in_utc(v), len(seen)) for v in values]
    except TypeError:
        raise not_a_key(name) from None
    return from_distinct(name, np.array(codes, dtype=np.intp), list(seen))


def from_distinct(
    name: Hashable, codes: Array, distinct: Sequence[Any], label: bool = False
) -> Column:
    """Read a column given as places in `distinct`, with -1 for missing.

    With `label`, its values are classes even if they are numbers or times.
    """
    types = set(map(type, distinct))
    kind: Kind = "class"
    if not label and all(map(_is_number_type, types)):
        return _from_numbers(codes, distinct)
    if not label and all(issubclass(t, dt.date | dt.time | dt.timedelta) for t in types):
        kind = "time"
    try:
        order = sorted(range(len(distinct)), key=distinct.__getitem__)
    except TypeError:
        names = " and ".join(sorted(t.__name__ for t in types))
        raise TypeError(
            f"Column {name!r} holds values that cannot be compared: {names}. "
            "Convert it to one type, for example to text."
        ) from None
    ranks = np.zeros(len(order) + 1, dtype=np.int64)  # the last is for the code -1
    ranks[order] = np.arange(len(order))
    return Column.of(ranks[codes], codes < 0, kind)


def _from_numbers(codes: Array, distinct: Sequence[Any]) -> Column:
    """Read Python numbers as floats, integers or ranks: the first that keeps them all apart."""
    floats = np.array([*distinct, np.nan], dtype=np.float64)  # the last is for the code -1
    if len(np.unique(floats)) == len(floats) and not (np.abs(floats) >= 2**53).any():
        return Column.of(floats[codes], None, "number")
    # A float stands for the digits that it prints, so 19.99 is Decimal("19.99").
    exact = [Decimal(str(v)) if isinstance(v, float | np.number) else v for v in distinct]
    if all(abs(value) < 2**63 and value == int(value) for value in exact):
        integers = np.array([*map(int, exact), 0], np.int64)
        return Column.of(integers[codes], codes < 0, "number")
    ranked, ranks = np.unique(np.array(exact, dtype=object), return_inverse=True)
    return replace(Column.of(ranks[codes], codes < 0, "number"), ranked=ranked)


def in_utc(value: Any) -> Any:
    """A datetime with a zone in UTC, and any other value as it is.

    Python compares datetimes of one zone by the wall clock, which repeats an hour in autumn.
    """
    return value.astimezone(dt.UTC) if isinstance(value, dt.datetime) and value.tzinfo else value


def spell_dates(values: Sequence[Any]) -> bool:
    """Whether a column's first values are dates such as "2024-01-31", which sort as text does."""
    try:
        same = [str(dt.datetime.fromisoformat(text).date()) == text[:10] for text in values]
    except (TypeError, ValueError):
        return False
    return bool(same) and all(same)


def not_a_key(name: Hashable) -> TypeError:
    return TypeError(
        f"Column {name!r} holds lists, structs or other values that cannot be keys. "
        "Make a plain column from it, and name that."
    )


def is_missing(value: object) -> bool:
    """Whether the value is None, NaN, NaT or pandas' NA."""
    if type(value) in (str, int):
        return False
    if isinstance(value, float | np.floating | Decimal | np.datetime64 | np.timedelta64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def key_text(value: object) -> str:
    """Text for a key, the same for each dtype that can hold it. Segments' seeds depend on it."""
    if type(value) in (str, int):
        return str(value)
    if is_missing(value):
        return "<missing>"
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, dt.datetime):
        if value.tzinfo is not None:
            return value.astimezone(dt.UTC).isoformat(" ")
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, dt.timedelta):
        return str(dt.timedelta(value.days, value.seconds, value.microseconds))
    if _is_number_type(type(value)):
        number: Any = value
        is_whole = abs(number) != np.inf and number == int(number)
        return str(int(number)) if is_whole else repr(float(number))
    return str(value)


def _is_number_type(kind: type) -> bool:
    return issubclass(kind, numbers.Real | Decimal) and not issubclass(kind, bool | np.timedelta64)
