"""What DuckDB and Spark share. It is built from their columns, as Spark expands `${...}` in SQL."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any

import narwhals as nw
import polars as pl

from tidyresample.frames.engines.query import Expression, Query
from tidyresample.frames.hash_keys import (
    EXACT_FLOATS,
    infinite_date,
    missing_key,
    not_a_uuid,
    not_whole,
)

_UUID_GROUPS = ((1, 8), (9, 4), (13, 4), (17, 4), (21, 12))  # the start and length of each


class SqlQuery(Query):
    def has_column(self, name: str) -> bool:
        """DuckDB and Spark ignore the case of names."""
        return name.lower() in {str(each).lower() for each in self.columns}

    def exact(self, name: Hashable) -> Expression:
        return self.bytewise(self.column(name)) if self.is_text(name) else self.column(name)

    def require_collectable(self, name: Hashable) -> None:
        dtype = self.schema[name]
        if dtype in (nw.Duration, nw.UInt128) or (dtype == nw.Unknown and not self.is_text(name)):
            raise TypeError(
                f"Column {name!r} has a type that cannot be read exactly from a {self.kind}. "
                "Convert it to numbers, text or dates."
            )

    def floats(self, name: Hashable) -> Expression:
        return self.column(name).cast("DOUBLE")

    def key_numbers(self, name: Hashable, modulus: int) -> Expression:
        """The whole number by which each value is hashed. A value with none stops the query."""
        key = self.column(name)
        kind = self.key_kind(name)
        faults = [(self.is_missing(name), missing_key(name))]  # each a condition and its message
        if kind == "text":
            number = self.digest(key)
        elif kind == "uuid":
            digits = self.call("lower", self.call("hex", key))
            number = self.digest(self._with_dashes(digits))
            faults.append((self.call("length", digits) != self.constant(32), not_a_uuid(name)))
        elif kind == "date":
            number = self.microseconds(name)
            faults.append((self.is_null(number), infinite_date(name)))
        elif kind == "decimal":
            number = self.remainder(name, modulus)
        else:
            number = key
        if kind == "float":
            faults.append((self.call("abs", key) >= self.constant(EXACT_FLOATS), not_whole(name)))
        if kind in ("decimal", "float") and not self.schema[name].is_integer():
            faults.append((key % self.constant(1) != self.constant(0), not_whole(name)))

        # A null would fail every filter, and its row would be on neither side.
        checked = number.cast("BIGINT")
        for fault, message in reversed(faults):
            checked = self.choose(fault, self.error(message), checked)
        return checked

    def _with_dashes(self, digits: Expression) -> Expression:
        """A UUID's 32 hexadecimal digits, in the groups that it is written in."""
        groups = [
            self.call("substr", digits, self.constant(start), self.constant(length))
            for start, length in _UUID_GROUPS
        ]
        return self.call("concat_ws", self.constant("-"), *groups)

    def literal(self, name: Hashable, value: Any) -> Expression:
        # As text, since a Python datetime would be read in the client's time zone. In UTC, since
        # the text of another zone's offset may lack its seconds.
        if getattr(value.dtype, "time_zone", None):
            value = value.dt.convert_time_zone("UTC")
        text = value.cast(pl.String)[0]
        return self.constant(text) if self.is_text(name) else self.typed(name, text)

    def is_nan(self, values: Expression) -> Expression:
        return self.call("isnan", values)

    @abstractmethod
    def constant(self, value: float | str) -> Expression: ...

    @abstractmethod
    def call(self, function: str, *arguments: Expression) -> Expression:
        """A call of the SQL function of that name."""

    @abstractmethod
    def typed(self, name: Hashable, text: str) -> Expression:
        """The text, cast to the type of that column."""

    @abstractmethod
    def bytewise(self, text: Expression) -> Expression:
        """The text without its collation."""

    @abstractmethod
    def digest(self, text: Expression) -> Expression:
        """`hash_keys.digest` of the text, in a form that casts to an integer."""

    @abstractmethod
    def microseconds(self, name: Hashable) -> Expression:
        """A date's microseconds since 1970, or null if it is infinite."""

    @abstractmethod
    def remainder(self, name: Hashable, modulus: int) -> Expression:
        """The remainders of a column whose whole numbers may need more than 64 bits."""

    @abstractmethod
    def error(self, message: str) -> Expression:
        """An expression that stops the query with this message, if any row reaches it."""
