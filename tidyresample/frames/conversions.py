"""New values, read as the ones that a model was fitted to, or else refused."""

import datetime as dt
from collections import Counter
from collections.abc import Hashable
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array
from tidyresample.frames.column_types import ColumnType, TimeType, kind_of_type
from tidyresample.frames.columns import key_text

_FLOAT32_DIGITS = (7, 6)  # any decimal of six digits survives float32, and most of seven do


def as_fitted(name: Hashable, values: list[Any], fitted: ColumnType) -> list[Any]:
    """Distinct values, none of them missing, each as a value of the fitted kind."""
    if any(kind_of_type(type(value)) != fitted.kind for value in values):
        spellings = _spellings(fitted)
        values = [_of_fitted_kind(name, value, fitted, spellings) for value in values]
    if fitted.time and fitted.kind == "dates":
        values = [_as_time(name, value, fitted.time) for value in values]
    return values


def _of_fitted_kind(
    name: Hashable, value: Any, fitted: ColumnType, spellings: dict[str, Any]
) -> Any:
    """A file forgets types, so the key "05" may come back as 5, and a date as text."""
    kind = kind_of_type(type(value))
    if kind == fitted.kind:
        return value
    if _spelling(value) in spellings:
        return spellings[_spelling(value)]
    if (kind, fitted.kind) == ("booleans", "numbers"):
        return int(value)
    if (kind, fitted.kind) == ("text", "dates") and (time := _iso_time(value)):
        return time
    if (kind, fitted.kind) == ("numbers", "text") and _are_numerals(fitted, spellings):
        return key_text(value)  # a new level
    raise wrong_kind(name, value, fitted)


def wrong_kind(name: Hashable, value: Any, fitted: ColumnType) -> TypeError:
    remedy = "Give it the type that it had" if fitted.kind == "other objects" else ""
    return TypeError(
        f"Column {name!r} held {fitted.kind} when the model was fitted, but here it holds "
        f"{kind_of_type(type(value))}, such as {checks.shown(value)}. "
        f"{remedy or f'Convert it to {fitted.kind}'}."
    )


def _spellings(fitted: ColumnType) -> dict[str, Any]:
    """The known levels by their spellings. Those that share one, as "5" and "05" do, have none."""
    levels = [False, True] if fitted.kind == "booleans" else fitted.levels
    counts = Counter(map(_spelling, levels))
    return {_spelling(level): level for level in levels if counts[_spelling(level)] == 1}


def _spelling(value: Any) -> str:
    """Text that is the same for all the values that a file can turn this one into."""
    if isinstance(value, str) and value.lower() in ("false", "true"):
        value = value.lower() == "true"
    elif isinstance(value, str) and (number := _number(value)) is not None:
        value = number
    return key_text(int(value) if isinstance(value, bool | np.bool_) else value)


def _are_numerals(fitted: ColumnType, spellings: dict[str, Any]) -> bool:
    """Whether the levels are known, and each is a different number written as text."""
    are_distinct = 0 < len(spellings) == len(fitted.levels)
    return are_distinct and all(_number(level) is not None for level in fitted.levels)


def _number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    # Text such as "1e999999" is an id far more often than a number, and would take long to spell.
    return number if number.is_finite() and abs(number.adjusted()) < 40 else None


def _iso_time(text: str) -> dt.datetime | None:
    """A date in the one form that cannot be misread, such as "2024-01-31 09:00"."""
    try:
        time = dt.datetime.fromisoformat(text)
    except ValueError:
        return None
    return time if text.startswith(str(time.date())) else None


def _as_time(name: Hashable, value: Any, fitted: TimeType) -> Any:
    """A date, a time with no zone, or a time in UTC."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    if (fitted.zone is None) != (value.tzinfo is None):
        raise TypeError(
            f"Column {name!r} had the time zone {fitted.zone} when the model was fitted, but here "
            f"it has {value.tzinfo}. Give it the zone that it had."
        )
    if fitted.name != "Date":
        return value.astimezone(dt.UTC) if value.tzinfo else value
    if value.time() != dt.time():
        raise TypeError(
            f"Column {name!r} held dates when the model was fitted, but here it holds times of "
            f"day, such as {value}. Convert it to dates."
        )
    return value.date()


def in_storage(numbers: Array, fitted: ColumnType) -> Array:
    """In the fitted dtype, unless that would change a number by more than its precision does."""
    if fitted.storage is None:
        return numbers
    with np.errstate(invalid="ignore", over="ignore"):
        converted = numbers.astype(fitted.storage)
    if converted.dtype.kind == "f":
        return converted if np.isfinite(converted).sum() == np.isfinite(numbers).sum() else numbers
    return converted if (converted == numbers).all() else numbers


def widened(singles: Array, fitted: ColumnType) -> Array:
    """Numbers that arrived as float32, as the doubles that they were rounded from.

    That is a known level if there is one, or else a short decimal, so that 0.1 is 0.1 again.
    """
    doubles = singles.astype(np.float64)
    if fitted.fits_float32:
        return doubles
    restored = doubles
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for digits in _FLOAT32_DIGITS:
            scales = 10.0 ** (digits - 1 - np.floor(np.log10(abs(doubles)))).clip(min=0)
            decimals = np.round(doubles * scales) / scales
            restored = np.where(decimals.astype(np.float32) == singles, decimals, restored)
    if fitted.kind != "numbers" or not fitted.levels:
        return restored
    levels = np.sort(np.array(fitted.levels, dtype=np.float64))
    nearest = levels.take(levels.astype(np.float32).searchsorted(singles), mode="clip")
    return np.where(nearest.astype(np.float32) == singles, nearest, restored)
