"""A DuckDB relation. Only its own methods are called, so it stays on its own connection."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import duckdb

from tidyresample.frames.engines.query import Expression
from tidyresample.frames.engines.sql_query import SqlQuery
from tidyresample.frames.hash_keys import HEX_DIGITS


class DuckDBQuery(SqlQuery):
    kind, to_polars = "DuckDB relation", ".pl()"

    def is_text(self, name: Hashable) -> bool:
        return super().is_text(name) or self._type(name) == duckdb.sqltypes.UUID

    def column(self, name: Hashable) -> Expression:
        return duckdb.SQLExpression('"' + str(name).replace('"', '""') + '"')

    def ascending(self, name: Hashable) -> Expression:
        return self.column(name).asc().nulls_first()

    def call(self, function: str, *arguments: Expression) -> Expression:
        return duckdb.FunctionExpression(function, *arguments)

    def bytewise(self, text: Expression) -> Expression:
        """The text without its collation, which a trip through bytes takes off."""
        return self.call("decode", self.call("encode", text.cast(duckdb.sqltypes.VARCHAR)))

    def digest(self, text: Expression) -> Expression:
        """The leading digits of the text's MD5, as "0x...", which casts to an integer."""
        md5 = self.call("md5", text.cast(duckdb.sqltypes.VARCHAR))
        digits = self.call("left", md5, self.constant(HEX_DIGITS))
        return self.call("concat", self.constant("0x"), digits)

    def microseconds(self, name: Hashable) -> Expression:
        return self.call("epoch_us", self.column(name))

    def remainder(self, name: Hashable, modulus: int) -> Expression:
        """The column's remainders, worked out in 128 bits so that no id overflows."""
        is_unsigned = self._type(name) == duckdb.sqltypes.UHUGEINT
        wide = duckdb.sqltypes.UHUGEINT if is_unsigned else duckdb.sqltypes.HUGEINT
        return self.column(name).cast(wide) % self.constant(modulus).cast(wide)

    def constant(self, value: float | str) -> Expression:
        return duckdb.ConstantExpression(value)

    def typed(self, name: Hashable, text: str) -> Expression:
        return self.constant(text).cast(self._type(name))

    def error(self, message: str) -> Expression:
        return self.call("error", self.constant(message))

    def is_null(self, values: Expression) -> Expression:
        return values.isnull()

    def choose(self, condition: Expression, yes: Expression, no: Expression) -> Expression:
        return duckdb.CaseExpression(condition, yes).otherwise(no)

    def with_column(self, name: str, values: Expression) -> Self:
        return type(self)(self.native.select(duckdb.StarExpression(), values.alias(name)))

    def appended(
        self, function: Callable[[Any], Any], example: Any, inputs: Sequence[Hashable]
    ) -> Self:
        from tidyresample.frames.engines.duckdb_batches import appended  # it needs pandas

        columns = [self.column(name) for name in self.columns]
        places = [self.columns.index(name) for name in inputs]
        return type(self)(appended(self.native, columns, places, function, example))

    def repeat(self, name: str) -> Self:
        """Each row as many times as that column says, by unnesting a list of that length."""
        copies = self.call("unnest", self.call("range", self.column(name)))
        return self.with_column(self.spare_name(), copies)

    def _type(self, name: Hashable) -> Any:
        return self.native.types[self.columns.index(name)]
