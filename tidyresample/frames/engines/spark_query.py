"""A PySpark `DataFrame`."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import polars as pl
from pyspark.sql import functions
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from tidyresample.frames.engines.query import Expression
from tidyresample.frames.engines.sql_query import SqlQuery
from tidyresample.frames.hash_keys import HEX_DIGITS


class SparkQuery(SqlQuery):
    kind, to_polars = "Spark DataFrame", ".toPandas()"

    def filter_in_place(self, condition: Expression) -> Self:
        # Spark moves a filter towards the scan by writing out each step that it reads, which makes
        # a hash five times longer with each round. It cannot move one past the generator it reads.
        name = self.spare_name()
        marked = self.with_column(name, functions.explode(functions.array(condition)))
        return marked.filter(self.column(name))

    def column(self, name: Hashable) -> Expression:
        return functions.col("`" + str(name).replace("`", "``") + "`")

    def ascending(self, name: Hashable) -> Expression:
        return self.column(name).asc_nulls_first()

    def call(self, function: str, *arguments: Expression) -> Expression:
        return functions.call_function(function, *arguments)

    def bytewise(self, text: Expression) -> Expression:
        return text.cast("BINARY").cast("STRING")

    def digest(self, text: Expression) -> Expression:
        """The leading hexadecimal digits of the text's MD5, written in base 10."""
        return functions.conv(functions.md5(text.cast("BINARY")).substr(1, HEX_DIGITS), 16, 10)

    def microseconds(self, name: Hashable) -> Expression:
        """Microseconds since 1970. A date or time with no zone is read as in UTC."""
        times = self.column(name)
        kind = self.native.schema[name].dataType.simpleString()
        if kind == "timestamp":
            return functions.unix_micros(times)
        # From its fields, as a cast or a difference would go through the session's time zone.
        midnight = functions.unix_date(times.cast("DATE")).cast("BIGINT") * 86_400_000_000
        if kind == "date":
            return midnight
        minutes = (functions.hour(times) * 60 + functions.minute(times)).cast("BIGINT")
        seconds = functions.date_part(self.constant("SECOND"), times)
        return midnight + minutes * 60_000_000 + (seconds * 1_000_000).cast("BIGINT")

    def remainder(self, name: Hashable, modulus: int) -> Expression:
        return self.column(name).cast("DECIMAL(38, 0)") % modulus

    def constant(self, value: float | str) -> Expression:
        return functions.lit(value)

    def typed(self, name: Hashable, text: str) -> Expression:
        return self.constant(text).cast(self.native.schema[name].dataType)

    def error(self, message: str) -> Expression:
        return functions.raise_error(self.constant(message))

    def is_null(self, values: Expression) -> Expression:
        return values.isNull()

    def choose(self, condition: Expression, yes: Expression, no: Expression) -> Expression:
        return functions.when(condition, yes).otherwise(no)

    def with_column(self, name: str, values: Expression) -> Self:
        return type(self)(self.native.withColumn(name, values))

    def appended(
        self, function: Callable[[Any], Any], example: Any, inputs: Sequence[Hashable]
    ) -> Self:
        """The query with the columns that `function` makes of `inputs`, typed as in `example`."""
        added = from_arrow_schema(example.to_arrow().schema)
        names = list(inputs)

        def of_batches(batches: Any) -> Any:
            for batch in filter(len, batches):
                results = function(pl.from_arrow(batch.select(names)))
                results = results.to_arrow().cast(to_arrow_schema(added))
                columns = [*batch.columns, *(each.combine_chunks() for each in results.columns)]
                yield batch.from_arrays(columns, [*batch.schema.names, *added.names])

        schema = StructType([*self.native.schema, *added])
        return type(self)(self.native.mapInArrow(of_batches, schema))

    def repeat(self, name: str) -> Self:
        """Each row as many times as that column says, by exploding an array of that length."""
        copies = functions.array_repeat(self.constant(0), self.column(name))
        return self.with_column(name, functions.explode(copies))
