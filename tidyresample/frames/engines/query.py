"""What is done with a lazy query, written once. An engine supplies only its own spellings.

narwhals reads schemas, aggregates and collects. Conditions on rows are built from the engines' own
columns, which share Python's operators: narwhals' `%` costs DuckDB and Spark two remainders, and
it reads a dot in a name as a field.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import narwhals as nw

from tidyresample.frames.columns import is_missing
from tidyresample.frames.hash_keys import not_hashable

Expression: TypeAlias = Any  # a column in the engine's own type
KeyKind: TypeAlias = Literal["integer", "decimal", "float", "text", "uuid", "date"]


class Sum(NamedTuple):
    """A sum of the product of `factors`, over the rows that have every `present` column."""

    factors: tuple[tuple[Hashable, float], ...]  # each a column, and what is taken off it
    present: tuple[Hashable, ...]
    weights: tuple[Hashable, ...] = ()  # a row of weight 0 counts as missing


class Query(ABC):
    """A query that has not been run. Its methods give new queries, and only `collect` reads."""

    kind: ClassVar[str]  # what users call it
    to_polars: ClassVar[str]  # the call that makes it an eager polars frame
    portable: ClassVar[bool] = False  # it can be sent to another process
    joins: ClassVar[bool] = False  # it can be joined with an eager frame of keys

    def __init__(self, native: Any) -> None:
        self.native = native

    @cached_property
    def schema(self) -> Mapping[Any, Any]:
        return dict(nw.from_native(self.native).collect_schema())

    @cached_property
    def columns(self) -> list[Hashable]:
        return list(self.schema)

    def has_column(self, name: str) -> bool:
        return name in self.columns

    def require_new(self, name: str) -> None:
        if self.has_column(name):
            raise ValueError(f"The {self.kind} already has a column {name!r}. Rename or drop it.")

    def spare_name(self) -> str:
        """A name that no column has."""
        name = f"step{len(self.columns)}"
        while self.has_column(name):
            name += "_"
        return name

    def key_kind(self, name: Hashable) -> KeyKind:
        """How a column is turned into a number for hashing. A type that cannot be is an error."""
        dtype = self.schema[name]
        if dtype in (nw.Decimal, nw.UInt64, nw.Int128, nw.UInt128):  # may not fit in an int64
            return "decimal"
        if dtype.is_numeric():
            return "integer" if dtype.is_integer() else "float"
        if dtype in (nw.Date, nw.Datetime):
            return "date"
        if self.is_text(name):
            return "text"
        if dtype == nw.Binary:
            return "uuid"
        raise not_hashable(name, dtype)

    def require_collectable(self, name: Hashable) -> None:  # noqa: B027
        """Refuse a key whose values polars cannot hold exactly."""

    def require_numbers(self, name: Hashable) -> None:
        """Refuse a column of text, as a frame does. SQL would read numbers out of it."""
        if not (self.schema[name].is_numeric() or self.schema[name] == nw.Boolean):
            raise TypeError(
                f"Column {name!r} must hold numbers, not {self.schema[name]}. Convert it."
            )

    def is_text(self, name: Hashable) -> bool:
        return self.schema[name] in (nw.String, nw.Categorical, nw.Enum)

    def is_missing(self, name: Hashable) -> Expression:
        null = self.is_null(self.column(name))
        return null | self.is_nan(self.column(name)) if self.schema[name].is_float() else null

    def filter(self, condition: Expression) -> Self:
        return type(self)(self.native.filter(condition))

    def filter_in_place(self, condition: Expression) -> Self:
        """A filter that must not be moved ahead of the columns it reads. It may add a column."""
        return self.filter(condition)

    def select(self, columns: Mapping[Any, Expression]) -> Self:
        return type(self)(self.native.select(*(each.alias(name) for name, each in columns.items())))

    def keep(self, names: Sequence[Hashable]) -> Self:
        """Only these columns, in this order."""
        if list(names) == self.columns:
            return self
        return self.select({name: self.column(name) for name in names})

    def with_results(self, function: Callable[[Any], Any], inputs: Sequence[Hashable]) -> Self:
        """The query with the columns that a function gives for each batch of its rows.

        The function takes and returns a polars frame. It is given the `inputs` that are columns,
        and is run once now, on one row, to learn its result's columns.
        """
        # A frame needs a column to have rows, even for a function that reads none.
        names = [name for name in self.columns if name in inputs] or self.columns[:1]
        example = function(self.keep(names).first_row())
        for name in example.columns:
            self.require_new(name)
        return self.appended(function, example, names)

    def sort(self, names: Sequence[Hashable]) -> Self:
        """Ascending with missing values first, whatever the engine has been set to."""
        return type(self)(self.native.sort(*map(self.ascending, names))) if names else self

    def having(self, keys: Sequence[Mapping[Hashable, Any]]) -> Self:
        """The rows that have any of these keys, whose values are polars Series of one value."""
        return self.filter(any_of([all_of(self._equalities(key)) for key in keys]))

    def within(
        self, equal: Mapping[Hashable, Any], boxes: Sequence[Mapping[Hashable, Any]]
    ) -> Self:
        """The rows that have the `equal` values, and lie within the bounds of any of the `boxes`.

        Each value is a polars Series: of one value for `equal`, and of both bounds for a box.
        """
        inside = [
            all_of([self._between(name, ends) for name, ends in box.items()]) for box in boxes
        ]
        return self.filter(all_of([*self._equalities(equal), any_of(inside)]))

    def _equalities(self, key: Mapping[Hashable, Any]) -> list[Expression]:
        return [self._equals(name, value) for name, value in key.items()]

    def _between(self, name: Hashable, ends: Any) -> Expression:
        low = self.literal(name, ends[:1])
        high = self.literal(name, ends[1:])
        return (self.column(name) >= low) & (self.column(name) <= high)

    def _equals(self, name: Hashable, value: Any) -> Expression:
        """The condition that a column holds the one value of a Series, which may be missing."""
        if is_missing(value[0]):
            return self.is_missing(name)
        literal = self.literal(name, value)
        # The plain comparison reaches the scan, and the exact one undoes any collation.
        return (self.column(name) == literal) & (self.exact(name) == literal)

    # Reading

    def collect(self) -> Any:
        """An eager polars frame."""
        return nw.from_native(self.native).collect(backend="polars").to_native()

    def first_row(self) -> Any:
        return type(self)(self.native.limit(1)).collect()

    def count(self) -> int:
        counted = nw.from_native(self.native).select(nw.len())
        return int(type(self)(counted.to_native()).collect().item())

    def totals(
        self, groups: Sequence[Expression], sums: Sequence[Expression], limit: int | None = None
    ) -> Any:
        """An eager frame of each group's keys, its count of rows, and its sums, in that order."""
        keys = {f"key{i}": each for i, each in enumerate(groups)}
        terms = {f"sum{i}": each for i, each in enumerate(sums)}
        grouped = nw.from_native(self.select(keys | terms).native).group_by(*keys)
        totals = grouped.agg(nw.len(), *(nw.col(name).sum() for name in terms))
        if limit is not None:
            totals = totals.head(limit)
        return type(self)(totals.to_native()).collect()

    def summand(self, of: Sum) -> Expression:
        """What each row adds to a sum, which is 0 for a row that the sum leaves out."""
        factors = [self.floats(name) - self.constant(centre) for name, centre in of.factors]
        absent = [self.is_missing(name) for name in of.present]
        absent += [self.floats(name) == self.constant(0.0) for name in of.weights]
        product = reduce(operator.mul, factors) if factors else self.constant(1.0)
        return self.choose(any_of(absent), self.constant(0.0), product)

    def indicator(self, condition: Expression) -> Expression:
        """1.0 where the condition holds, and otherwise 0.0."""
        return self.choose(condition, self.constant(1.0), self.constant(0.0))

    # The engine's own spellings

    @abstractmethod
    def column(self, name: Hashable) -> Expression: ...

    @abstractmethod
    def ascending(self, name: Hashable) -> Expression: ...

    @abstractmethod
    def exact(self, name: Hashable) -> Expression:
        """The column, with text compared byte by byte whatever its collation."""

    @abstractmethod
    def floats(self, name: Hashable) -> Expression: ...

    @abstractmethod
    def key_numbers(self, name: Hashable, modulus: int) -> Expression:
        """The numbers of `FrameAdapter.key_numbers`. A key with none is an error once read."""

    @abstractmethod
    def constant(self, value: float) -> Expression: ...

    @abstractmethod
    def literal(self, name: Hashable, value: Any) -> Expression:
        """The one value of a polars Series, in the type of that column and to its last digit."""

    @abstractmethod
    def is_null(self, values: Expression) -> Expression: ...

    @abstractmethod
    def is_nan(self, values: Expression) -> Expression: ...

    @abstractmethod
    def choose(self, condition: Expression, yes: Expression, no: Expression) -> Expression: ...

    @abstractmethod
    def with_column(self, name: str, values: Expression) -> Self: ...

    @abstractmethod
    def appended(
        self, function: Callable[[Any], Any], example: Any, inputs: Sequence[Hashable]
    ) -> Self:
        """The engine's part of `with_results`. The new columns have the types of `example`."""

    @abstractmethod
    def repeat(self, name: str) -> Self:
        """Each row as many times as that column says, which may be none. The column is used up."""


class Steps:
    """A calculation that keeps each step in a column, so that the engine works it out once."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self._data_columns = query.columns

    def keep(self, values: Expression) -> Expression:
        """Store a step in a new column, and give that column to use in its place."""
        name = self.query.spare_name()
        columns = [*self.query.columns, name]
        self.query = self.query.with_column(name, values)
        self.query.columns = columns  # asking the engine would plan the query again
        return self.query.column(name)

    def filter(self, condition: Expression) -> Query:
        """The data's rows that meet a condition on the steps."""
        return self.query.filter_in_place(condition).keep(self._data_columns)

    def named(self, name: str, values: Expression) -> Query:
        """The data with one more column, which is worked out from the steps."""
        self.query.keep(self._data_columns).require_new(name)
        data = {column: self.query.column(column) for column in self._data_columns}
        return self.query.select(data | {name: values})

    def repeat(self, conditions: Sequence[Expression]) -> Query:
        """Each of the data's rows, once for each condition that it meets."""
        one = self.query.constant(1)
        zero = self.query.constant(0)
        met = [self.query.choose(condition, one, zero) for condition in conditions]
        self.keep(reduce(operator.add, met))
        count_column = str(self.query.columns[-1])
        return self.query.repeat(count_column).keep(self._data_columns)


def all_of(conditions: Sequence[Expression]) -> Expression:
    return reduce(operator.and_, conditions)


def any_of(conditions: Sequence[Expression]) -> Expression:
    return reduce(operator.or_, conditions)
