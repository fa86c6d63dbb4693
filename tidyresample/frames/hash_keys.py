"""The whole number that stands for a key when it is hashed. docs/hashing.md pins these rules."""

import datetime as dt
from collections.abc import Hashable
from decimal import Decimal
from hashlib import md5
from typing import Any
from uuid import UUID

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array

EXACT_FLOATS = 2**53  # past this, a float may have lost the last digits of an id
HEX_DIGITS = 15  # as many as fit in a signed 64-bit integer

_EPOCH = dt.datetime(1970, 1, 1)


def digest(text: str) -> int:
    """The leading digits of the text's MD5, which every SQL engine can work out too."""
    return int(md5(text.encode(), usedforsecurity=False).hexdigest()[:HEX_DIGITS], 16)


def key_number(name: Hashable, value: Any) -> int:
    """A number for a value of column `name`: text's digest, a date's microseconds, or itself."""
    if isinstance(value, bytes):  # which is how Parquet holds a UUID
        if len(value) != 16:
            raise ValueError(not_a_uuid(name))
        value = UUID(bytes=value)
    if isinstance(value, str | UUID):
        return digest(str(value))
    if isinstance(value, dt.datetime):
        naive = value.astimezone(dt.UTC).replace(tzinfo=None) if value.tzinfo else value
        return (naive - _EPOCH) // dt.timedelta(microseconds=1)
    if isinstance(value, dt.date):
        return key_number(name, dt.datetime.combine(value, dt.time()))
    if not (checks.is_number(value) or isinstance(value, Decimal)):
        raise not_hashable(name, type(value).__name__)
    is_inexact = isinstance(value, float) and not abs(value) < EXACT_FLOATS
    if is_inexact or value != int(value):
        raise ValueError(not_whole(name))
    return int(value)


def whole_numbers(name: Hashable, values: Array, modulus: int) -> Array:
    """A column of whole numbers as signed integers, with the same remainders by `modulus`."""
    if values.dtype.kind == "f":
        is_whole = (np.abs(values) < EXACT_FLOATS) & (values == np.floor(values))
        if not is_whole.all():
            raise ValueError(not_whole(name))
    if values.dtype == np.uint64:
        values = values % np.uint64(modulus)
    return values.astype(np.int64, copy=False)


def not_hashable(name: Hashable, kind: object) -> TypeError:
    return TypeError(
        f"`key` column {name!r} must hold integers, text or dates, not {kind}. Convert it, or name "
        "a column of ids."
    )


def missing_key(name: Hashable) -> str:
    return f"`key` column {name!r} has missing values. Drop those rows, or fill the column in."


def not_whole(name: Hashable) -> str:
    return (
        f"`key` column {name!r} holds fractions, or floats too large to be exact. Name a column of "
        "ids, and load it as integers or text."
    )


def not_a_uuid(name: Hashable) -> str:
    return f"`key` column {name!r} holds bytes that are not UUIDs. Convert it to text."


def infinite_date(name: Hashable) -> str:
    return f"Column {name!r} holds infinite dates. Drop those rows, or give them real dates."
