"""Running a Python function on each batch of a DuckDB relation, without changing a value.

A relation can call Python only through `map`, which sends every column to pandas and back. That
turns dates into times, decimals and integers with gaps into floats, and NaN into null. So each
column travels packed in a form that pandas leaves alone, and is unpacked at the other end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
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
        if self.dtype.id in _NUMPY_TYPES:
            filled = CoalesceOperator(column, ConstantExpression(0).cast(self.dtype))
            return [filled.alias(self.label), column.isnull().alias(f"{self.label}_null")]
        text = column.cast(sqltypes.VARCHAR)
        if self.dtype.id in _COMPOUND_TYPES:
            text = CaseExpression(text.cast(self.dtype) != column, self._refusal()).otherwise(text)
        return [text.alias(self.label)]

    def unpacked(self) -> Expression:
        values = ColumnExpression(self.label)
        if self.dtype.id in _FLOATS:  # DuckDB reads pandas' NaN as null
            values = CoalesceOperator(values, ConstantExpression("nan").cast(self.dtype))
        if self.dtype.id in _NUMPY_TYPES:
            values = CaseExpression(~ColumnExpression(f"{self.label}_null"), values)
        return values.cast(self.dtype).alias(self.name)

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
    read = [old[place] for place in inputs]
    read_labels = [label for parcel in read for label in parcel.schema]

    def of_batch(batch: Any) -> Any:
        results = example.clear()
        with scratch.cursor() as connection:  # batches may come on several threads
            if len(batch):
                rows = _unpack(connection.from_df(batch[read_labels]), read).pl()
                results = function(rows).cast(example.schema)
            by_label = results.to_arrow().rename_columns([parcel.label for parcel in new])
            labelled = [ColumnExpression(parcel.label) for parcel in new]
            return batch.join(_pack(connection.from_arrow(by_label), labelled, new).df())

    schema = {label: dtype for parcel in old + new for label, dtype in parcel.schema.items()}
    mapped = _pack(relation, columns, old).map(of_batch, schema=schema)
    return _unpack(mapped, old + new)


def _parcels(relation: Any, prefix: str) -> list[_Parcel]:
    columns = enumerate(zip(relation.columns, relation.types, strict=True))
    return [_Parcel(name, dtype, f"{prefix}{place}") for place, (name, dtype) in columns]


def _pack(relation: Any, columns: Sequence[Expression], parcels: Sequence[_Parcel]) -> Any:
    packed = []
    for column, parcel in zip(columns, parcels, strict=True):
        packed += parcel.packed(column)
    return relation.select(*packed)


def _unpack(relation: Any, parcels: Sequence[_Parcel]) -> Any:
    return relation.select(*(parcel.unpacked() for parcel in parcels))


def _connection_like(relation: Any) -> Any:
    """An empty database that reads times as the relation's does, which is busy during `map`."""
    settings = "current_setting('TimeZone'), current_setting('Calendar'), count(*)"
    [(zone, calendar, _)] = relation.limit(0).aggregate(settings).fetchall()
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("SET GLOBAL TimeZone = ?", [zone])
    connection.execute("SET GLOBAL Calendar = ?", [calendar])
    return connection
