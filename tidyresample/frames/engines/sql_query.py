"""What DuckDB and Spark share: each spells the rest in a few lines of its own SQL."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar

import polars as pl

from tidyresample.frames.engines.query import Expression, Query
from tidyresample.frames.keys import EXACT_FLOATS, missing_key, not_whole


class SqlQuery(Query):
    # SQL with {} in the place of a column.
    digest_sql: ClassVar[str]
    bytewise_sql: ClassVar[str]
    wide_integer: ClassVar[str]  # a type that holds any whole decimal

    def column(self, name: Hashable) -> Expression:
        return self.sql(self.quoted(name))

    def exact(self, name: Hashable) -> Expression:
        return self.sql(
            (self.bytewise_sql if self.is_text(name) else "{}").format(self.quoted(name))
        )

    def floats(self, name: Hashable) -> Expression:
        return self.sql(f"CAST({self.quoted(name)} AS DOUBLE)")

    def key_numbers(self, name: Hashable, modulus: int) -> Expression:
        key, kind = self.quoted(name), self.key_kind(name)
        faults = [(self.is_missing(name), missing_key(name))]
        if kind == "text":
            number = self.digest_sql.format(key)
        elif kind == "date":
            number = self.microseconds_sql(name).format(key)
        elif kind == "decimal":
            number = f"CAST({key} AS {self.wide_integer}) % {modulus}"
            faults.append((self.sql(f"{key} % 1 <> 0"), not_whole(name)))
        else:
            number = key
        if kind == "float":
            inexact = f"abs({key}) >= {EXACT_FLOATS} OR {key} % 1 <> 0"
            faults.append((self.sql(inexact), not_whole(name)))
        numbers = self.sql(f"CAST({number} AS BIGINT)")
        # A null would fail every filter, and its row would be on neither side.
        for fault, message in reversed(faults):
            numbers = self.choose(fault, self.error(message), numbers)
        return numbers

    def literal(self, name: Hashable, value: Any) -> Expression:
        # As text, since a Python datetime would be read in the client's time zone.
        text = value.cast(pl.String)[0]
        return self.constant(text) if self.is_text(name) else self.typed(name, text)

    @abstractmethod
    def constant(self, value: float | str) -> Expression: ...

    @abstractmethod
    def quoted(self, name: Hashable) -> str: ...

    @abstractmethod
    def sql(self, text: str) -> Expression: ...

    @abstractmethod
    def typed(self, name: Hashable, text: str) -> Expression:
        """The text, cast to the type of that column."""

    @abstractmethod
    def microseconds_sql(self, name: Hashable) -> str: ...

    @abstractmethod
    def error(self, message: str) -> Expression: ...
