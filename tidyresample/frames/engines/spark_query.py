"""A PySpark `DataFrame`."""

from collections.abc import Hashable
from typing import Self

from pyspark.sql import functions

from tidyresample.frames.engines.query import Expression
from tidyresample.frames.engines.sql_query import SqlQuery
from tidyresample.frames.keys import HEX_DIGITS

# A cast between these types would go through the session's time zone.
_MICROSECONDS = {
    "date": "CAST(unix_date({}) AS BIGINT) * 86400000000",
    "timestamp": "unix_micros({})",
    "timestamp_ntz": "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {})",
}


class SparkQuery(SqlQuery):
    kind, to_polars = "Spark DataFrame", ".toPandas()"
    digest_sql = f"conv(substr(md5(CAST({{}} AS BINARY)), 1, {HEX_DIGITS}), 16, 10)"
    bytewise_sql = "CAST(CAST({} AS BINARY) AS STRING)"
    wide_integer = "DECIMAL(38, 0)"

    def filter_in_place(self, condition: Expression) -> Self:
        # Spark moves a filter towards the scan by writing out each step that it reads, which makes
        # a hash five times longer with each round. It cannot move one past the generator it reads.
        name = self.spare_name()
        marked = self.with_column(name, functions.explode(functions.array(condition)))
        return marked.filter(self.column(name))

    def microseconds_sql(self, name: Hashable) -> str:
        return _MICROSECONDS[self.native.schema[name].dataType.simpleString()]

    def quoted(self, name: Hashable) -> str:
        return "`" + str(name).replace("`", "``") + "`"

    def sql(self, text: str) -> Expression:
        return functions.expr(text)

    def constant(self, value: float | str) -> Expression:
        return functions.lit(value)

    def typed(self, name: Hashable, text: str) -> Expression:
        return self.constant(text).cast(self.native.schema[name].dataType)

    def error(self, message: str) -> Expression:
        return functions.raise_error(self.constant(message))

    def is_null(self, values: Expression) -> Expression:
        return values.isNull()

    def is_nan(self, values: Expression) -> Expression:
        return functions.isnan(values)

    def choose(self, condition: Expression, yes: Expression, no: Expression) -> Expression:
        return functions.when(condition, yes).otherwise(no)

    def with_column(self, name: str, values: Expression) -> Self:
        return type(self)(self.native.withColumn(name, values))

    def repeat(self, name: str) -> Self:
        return self.with_column(name, self.sql(f"explode(array_repeat(0, {self.quoted(name)}))"))
