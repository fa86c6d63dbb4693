"""A DuckDB relation. Only its own methods are called, so it stays on its own connection."""

from collections.abc import Hashable
from typing import Any, Self

import duckdb

from tidyresample.frames.engines.query import Expression
from tidyresample.frames.engines.sql_query import SqlQuery
from tidyresample.frames.keys import HEX_DIGITS


class DuckDBQuery(SqlQuery):
    kind, to_polars = "DuckDB relation", ".pl()"
    digest_sql = f"'0x' || substr(md5(CAST({{}} AS VARCHAR)), 1, {HEX_DIGITS})"
    bytewise_sql = "decode(encode(CAST({} AS VARCHAR)))"
    wide_integer = "HUGEINT"

    def is_text(self, name: Hashable) -> bool:
        return super().is_text(name) or self._type(name) == duckdb.sqltypes.UUID

    def microseconds_sql(self, name: Hashable) -> str:
        return "epoch_us({})"

    def quoted(self, name: Hashable) -> str:
        return '"' + str(name).replace('"', '""') + '"'

    def sql(self, text: str) -> Expression:
        return duckdb.SQLExpression(text)

    def constant(self, value: float | str) -> Expression:
        return duckdb.ConstantExpression(value)

    def typed(self, name: Hashable, text: str) -> Expression:
        return self.constant(text).cast(self._type(name))

    def error(self, message: str) -> Expression:
        return duckdb.FunctionExpression("error", self.constant(message))

    def is_null(self, values: Expression) -> Expression:
        return values.isnull()

    def is_nan(self, values: Expression) -> Expression:
        return duckdb.FunctionExpression("isnan", values)

    def choose(self, condition: Expression, yes: Expression, no: Expression) -> Expression:
        return duckdb.CaseExpression(condition, yes).otherwise(no)

    def with_column(self, name: str, values: Expression) -> Self:
        return type(self)(self.native.select(duckdb.StarExpression(), values.alias(name)))

    def repeat(self, name: str) -> Self:
        return self.with_column(self.spare_name(), self.sql(f"unnest(range({self.quoted(name)}))"))

    def _type(self, name: Hashable) -> Any:
        return self.native.types[self.columns.index(name)]
