"""Running a Python function on each batch of a DuckDB relation, without changing a value.

A relation can call Python only through `map`, which sends every column to pandas and back. That
turns dates into times, decimals and integers with gaps into floats, and NaN into null. So each
column travels packed in a form that pandas leaves alone, and is unpacked at the other end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import pandas as pd
import polars as pl
from duckdb import CaseExpression, CoalesceOperator, ColumnExpression, ConstantExpression, sqltypes

from tidyresample.frames.engines.query import Expression

_FLOATS = {"float", "double"}
_NUMPY_TYPES = {
    *("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger", "ubigint"),
    *("boolean", *_FLOATS),
}
# The text of such a value may not say all about it, such as which member of a union it is.
_COMPOUND_TYPES = {"array", "list", "map", "struct", "tuple", "union", "variant"}


@dataclass(frozen=True)
class _Parcel:
    """How one column travels: as numbers with a flag for each null, or else as text."""

    name: str
    dtype: Any
    label: str  # its name on the way, which no other column has

    @property
    def schema(self) -> dict[str, Any]:
        """The name and type of each column that `packed` gives."""
        if self.dtype.id in _NUMPY_TYPES:
            return {self.label: self.dtype, f"{self.label}_null": sqltypes.BOOLEAN}
        return {self.label: sqltypes.VARCHAR}

    def packed(self, column: Expression) -> list[Expression]:
        """The columns of `schema`, as the engine makes them from the user's column."""
        if self.dtype.id in _NUMPY_TYPES:
            filled = CoalesceOperator(column, ConstantExpression(0).cast(self.dtype))
            return [filled.alias(self.label), column.isnull().alias(f"{self.label}_null")]
        text = column.cast(sqltypes.VARCHAR)
        if self.dtype.id in _COMPOUND_TYPES:
            text = CaseExpression(text.cast(self.dtype) != column, self._refusal()).otherwise(text)
        return [text.alias(self.label)]

    def unpacked(self) -> Expression:
        """The user's column again, as the engine makes it from those of `schema`."""
        values = ColumnExpression(self.label)
        if self.dtype.id in _FLOATS:  # DuckDB reads pandas' NaN as null
            values = CoalesceOperator(values, ConstantExpression("nan").cast(self.dtype))
        if self.dtype.id in _NUMPY_TYPES:
            values = CaseExpression(~ColumnExpression(f"{self.label}_null"), values)
        return values.cast(self.dtype).alias(self.name)

    def from_batch(self, batch: Any, scratch: Any) -> Any:
        """The column as a polars Series, from a pandas batch of packed columns."""
        if self.dtype.id in _NUMPY_TYPES:
            nulls = batch[f"{self.label}_null"].to_numpy().nonzero()[0]
            return pl.Series(self.name, batch[self.label].to_numpy(copy=True)).scatter(nulls, None)
        if self.dtype == sqltypes.VARCHAR:
            return pl.from_pandas(batch[self.label]).cast(pl.String).alias(self.name)
        with scratch.cursor() as connection:  # batches may come on several threads
            return connection.from_df(batch[[self.label]]).select(self.unpacked()).pl().to_series()

    def for_batch(self, series: Any) -> dict[str, Any]:
        """A polars Series as packed columns for a pandas batch."""
        if self.dtype.id in _NUMPY_TYPES:
            filled = series.fill_null(strategy="zero").to_numpy()
            return {self.label: filled, f"{self.label}_null": series.is_null().to_numpy()}
        return {self.label: pd.array(series.cast(pl.String).to_list(), dtype="string")}

    def _refusal(self) -> Expression:
        message = (
            f"Column {self.name!r} holds {self.dtype} values that DuckDB cannot pass through "
            "Python unchanged. Leave it out, or cast it to text."
        )
        return duckdb.FunctionExpression("error", ConstantExpression(message))


def appended(
    relation: Any,
    columns: Sequence[Expression],
    inputs: Sequence[int],
    function: Callable[[Any], Any],
    example: Any,
) -> Any:
    """The relation's `columns`, and then those that `function` gives for each batch.

    The function is given a polars frame of the columns at the places `inputs`. It returns one
    with the columns of `example`.
    """
    scratch = _connection_like(relation)
    old = _parcels(relation, "old")
    new = _parcels(scratch.from_arrow(example.to_arrow()), "new")

    def of_batch(batch: Any) -> Any:
        results = example.clear()
        if len(batch):
            rows = pl.DataFrame([old[place].from_batch(batch, scratch) for place in inputs])
            results = function(rows).cast(example.schema)
        added: dict[str, Any] = {}
        for parcel, series in zip(new, results, strict=True):
            added |= parcel.for_batch(series)
        return batch.join(pd.DataFrame(added))

    packed = []
    for parcel, column in zip(old, columns, strict=True):
        packed += parcel.packed(column)
    schema = {label: dtype for parcel in old + new for label, dtype in parcel.schema.items()}
    mapped = relation.select(*packed).map(of_batch, schema=schema)
    return mapped.select(*(parcel.unpacked() for parcel in old + new))


def _parcels(relation: Any, prefix: str) -> list[_Parcel]:
    columns = enumerate(zip(relation.columns, relation.types, strict=True))
    return [_Parcel(name, dtype, f"{prefix}{place}") for place, (name, dtype) in columns]


def _connection_like(relation: Any) -> Any:
    """An empty database that reads times as the relation's does, which is busy during `map`."""
    settings = "current_setting('TimeZone'), current_setting('Calendar'), count(*)"
    [(zone, calendar, _)] = relation.limit(0).aggregate(settings).fetchall()
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("SET GLOBAL TimeZone = ?", [zone])
    connection.execute("SET GLOBAL Calendar = ?", [calendar])
    return connection
