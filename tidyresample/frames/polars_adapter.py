"""Reading and making polars frames."""

import datetime as dt
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tidyresample.arrays.rows import Array
from tidyresample.frames.adapter import Categories, FrameAdapter
from tidyresample.frames.columns import (
    Column,
    Times,
    from_objects,
    is_missing,
    not_a_key,
    spell_dates,
)

_FEW_CHUNKS = 8


class PolarsAdapter(FrameAdapter):
    library = "polars"

    def snapshot(self) -> Any:
        return self.frame.clone()

    def holds_the_same(self, other: FrameAdapter) -> bool:
        if not isinstance(other, PolarsAdapter) or self.frame.schema != other.frame.schema:
            return False
        # polars cannot compare columns of Python objects.
        comparable = pl.exclude(pl.Object)
        return bool(self.frame.select(comparable).equals(other.frame.select(comparable)))

    def take(self, rows: slice | Array, columns: Sequence[Hashable] | None = None) -> Any:
        frame = self.frame
        if columns is not None:  # `select` reads some names as patterns
            frame = self.build({name: frame.get_column(name) for name in columns})
        if not frame.width:  # it then has no rows to take
            return frame
        if isinstance(rows, slice):
            return frame.slice(rows.start, rows.stop - rows.start)
        # polars would scan signed positions three times before it gathers.
        unsigned = rows.astype(np.promote_types(np.uint32, np.min_scalar_type(self.n)))
        if columns is None:
            frame = self._gatherable
        return frame[pl.Series(unsigned)]

    @cached_property
    def _gatherable(self) -> Any:
        """The frame in few chunks. Each gather from many costs about as much as joining them."""
        return self.frame.rechunk() if self.frame.n_chunks() > _FEW_CHUNKS else self.frame

    def series(self, name: Hashable, rows: slice | Array | None = None) -> Any:
        series = self.frame.get_column(name).alias("")  # its methods read some names as patterns
        return series if rows is None else series[rows]

    def column(self, name: Hashable) -> Column:
        """A column as numbers that compare and sort as its values do."""
        series = self.series(name)
        dtype = series.dtype
        missing = series.is_null().to_numpy() if series.null_count() else None
        if dtype.is_nested():
            raise not_a_key(name)
        if dtype in (pl.Categorical, pl.Enum):
            return Column.of(_alphabetical_ranks(series), missing, "class")
        if dtype == pl.String:
            ordered = series.cast(pl.Enum(series.drop_nulls().unique().sort()))
            return Column.of(_physical(ordered), missing, "class")
        if dtype == pl.Boolean:
            return Column.of(_physical(series.cast(pl.UInt8)), missing, "class")
        if dtype.is_temporal():
            return Column.of(_physical(series), missing, "time")
        if _is_plain_number(dtype):
            return Column.of(_physical(series), missing, "number")
        return from_objects(name, series.to_list())

    def values(self, name: Hashable, rows: Array) -> list[Any]:
        return [None if is_missing(value) else value for value in self.series(name, rows).to_list()]

    def array(self, name: Hashable) -> Array:
        series = self.series(name)
        if series.dtype.is_decimal():
            series = series.cast(pl.Float64)
        return np.asarray(series.to_numpy())

    def categories(self, name: Hashable) -> Categories | None:
        series = self.series(name)
        if series.dtype == pl.Enum:
            return Categories(series.dtype.categories.to_list(), True)
        if series.dtype == pl.Categorical:
            return Categories(sorted(series.drop_nulls().unique()), False)
        return None

    def is_matrix(self, columns: Sequence[Hashable]) -> bool:
        return all(map(_is_plain_number, self.take(slice(0, 0), columns).dtypes))

    def plain(self, name: Hashable, rows: slice | Array) -> Any:
        """Some rows of a column for a formula: NumPy's array, or pandas' where NumPy has none."""
        from tidyresample.frames.pandas_adapter import PandasAdapter

        series = self.series(name, rows)
        dtype = series.dtype
        if dtype == pl.Categorical:  # only an Enum's order means something, and text sorts
            return series.cast(pl.String).to_numpy()
        if dtype == pl.String or dtype.is_float():
            return series.to_numpy()
        if dtype != pl.Boolean and not _is_plain_number(dtype):
            return PandasAdapter(series.to_frame("x").to_pandas()).plain("x", slice(None))
        if not series.null_count():
            return series.to_numpy()
        return PandasAdapter.with_gaps(_filled(series), series.is_null().to_numpy())

    def date_columns(self) -> Iterator[tuple[Hashable, Column]]:
        for series in self.frame:
            if _holds_dates(series.alias("")):
                yield series.name, self.column(series.name)

    def _moments(self, name: Hashable) -> Times | None:
        """A column of dates, datetimes or durations. None if it holds something else."""
        series = self.series(name)
        if series.dtype not in (pl.Date, pl.Datetime, pl.Duration):
            return None
        zone = getattr(series.dtype, "time_zone", None)

        def to_wall(moments: Array) -> Array:
            aware = pl.Series(moments).dt.replace_time_zone("UTC").dt.convert_time_zone(str(zone))
            return aware.dt.replace_time_zone(None).to_numpy()

        return Times.of(series.to_numpy(), to_wall if zone else None)

    def _parsing(self, name: Hashable) -> str:
        return f"df = df.with_columns(pl.col({name!r}).str.to_datetime())"

    @staticmethod
    def build(columns: Mapping[Hashable, Any]) -> Any:
        return pl.DataFrame(
            {str(name): _series(str(name), values) for name, values in columns.items()}
        )

    def new_series(self, values: Any, rows: Array) -> Any:
        return _series("", values)[rows]

    def categorical(self, codes: Array, categories: Categories) -> Any:
        dtype = pl.Enum(categories.levels) if categories.ordered else pl.Categorical
        return pl.Series([*categories.levels, None], dtype=dtype)[codes]  # -1 takes the None

    def later(self, times: Any, amounts: Array) -> Any:
        """Each time plus its amount, which is a number or a timedelta."""
        moved = times.to_frame("times").select(pl.first() + pl.Series(amounts)).to_series()
        return moved.cast(times.dtype) if times.dtype.is_temporal() else moved

    def as_series(self, name: str, values: Array) -> Any:
        if isinstance(values, np.ma.MaskedArray):
            masked_rows = np.flatnonzero(np.ma.getmaskarray(values))
            return self.as_series(name, values.data).scatter(masked_rows, None)
        if values.dtype == object:  # as a list, so that polars finds their type
            return pl.Series(name, values.tolist(), nan_to_null=True)
        return pl.Series(name, values, nan_to_null=True)

    def with_column(self, frame: Any, name: Hashable, values: Any) -> Any:
        return frame.with_columns(_series(str(name), values))

    def renumbered(self, frame: Any) -> Any:
        return frame

    def beside(self, left: Any, right: Any) -> Any:
        return left.hstack(right)

    def stacked(self, frames: Sequence[Any]) -> Any:
        return pl.concat(frames, how="diagonal_relaxed", rechunk=True)


def _holds_dates(series: Any) -> bool:
    if series.dtype in (pl.String, pl.Categorical, pl.Enum):
        return spell_dates(series[:100].drop_nulls().to_list())
    return series.dtype in (pl.Date, pl.Datetime)


def _alphabetical_ranks(series: Any) -> Array:
    """For each row of a Categorical or an Enum, the rank of its text among those that occur."""
    distinct = series.drop_nulls().unique()
    codes = distinct.to_physical().to_numpy()
    rank_of_code = np.zeros(int(codes.max(initial=0)) + 1, dtype=np.int64)
    rank_of_code[codes] = distinct.cast(pl.String).rank("ordinal").to_numpy()
    return rank_of_code[_physical(series)]


def _is_plain_number(dtype: Any) -> bool:
    """Whether NumPy has this type of number."""
    return bool(dtype.is_float() or (dtype.is_integer() and "128" not in str(dtype)))


def _filled(series: Any) -> Array:
    """Booleans or integers, with False or 0 in their gaps. Small integers get 64 bits."""
    values: Array = series.fill_null(strategy="zero").to_numpy()
    is_small = values.dtype.kind != "b" and values.itemsize < 8
    return values.astype(np.int64) if is_small else values


def _physical(series: Any) -> Array:
    """The numbers in which polars stores a column, with 0 for null."""
    physical = series.to_physical()
    return np.asarray((physical.fill_null(0) if physical.null_count() else physical).to_numpy())


def _series(name: str, values: Any) -> Any:
    """A Series of a Series, a list or an array."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if isinstance(values, list):
        return _from_list(name, values)
    if values.dtype == object:
        return pl.Series(name, values.tolist(), dtype=pl.Object)
    if values.dtype.kind in "mM" and values.dtype not in ("M8[D]", "M8[ns]", "m8[ns]"):
        values = _in_microseconds(values)  # polars has no seconds, hours or months
    return pl.Series(name, values, nan_to_null=True)


def _from_list(name: str, values: list[Any]) -> Any:
    if set(map(type, values)) == {str}:  # ids and labels, of which there may be very many
        return pl.Series(name, values, dtype=pl.String)
    values = [None if is_missing(value) else value for value in values]
    types = set(map(type, values)) - {type(None)}
    if types in ({np.datetime64}, {np.timedelta64}):  # an array keeps their nanoseconds
        dtype = np.array([value for value in values if value is not None]).dtype
        return _series(name, np.array(values, dtype))
    return pl.Series(name, [_python(value) for value in values], strict=False)


def _python(value: Any) -> Any:
    """A scalar of NumPy's or pandas' as the plain Python value that polars can read."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = _in_microseconds(value)  # in nanoseconds, `item` gives an integer
    if isinstance(value, dt.timedelta):  # older polars cannot read pandas' subclass
        return dt.timedelta(value.days, value.seconds, value.microseconds)
    return value.item() if isinstance(value, np.generic) else value


def _in_microseconds(times: Any) -> Any:
    return times.astype(f"{times.dtype.kind}8[us]")
