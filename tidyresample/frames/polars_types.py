"""Describing a polars column, and making another of the same type."""

from collections.abc import Hashable, Mapping
from typing import Any

import polars as pl

from tidyresample.arrays.rows import Array, Mask
from tidyresample.frames.adapter import Categories
from tidyresample.frames.column_types import ColumnType, Kind, Marker, TimeType, kind_of_values
from tidyresample.frames.polars_adapter import PolarsAdapter


def describe(series: Any) -> ColumnType:
    dtype = series.dtype
    kind: Kind | None
    storage = None
    categories = None
    time = None
    if dtype == pl.Boolean:
        kind, storage = "booleans", "bool"
    elif dtype.is_numeric():
        kind = "numbers"
        if not dtype.is_decimal() and "128" not in str(dtype):
            storage = str(dtype).lower()
    elif dtype in (pl.String, pl.Categorical, pl.Enum):
        kind = "text"
        if dtype == pl.Enum:
            categories = Categories(dtype.categories.to_list(), True)
        elif dtype == pl.Categorical:
            categories = Categories(sorted(series.drop_nulls().unique()), False)
    elif dtype == pl.Date:
        kind = "dates"
        time = TimeType("Date")
    elif dtype == pl.Datetime:
        kind = "dates"
        time = TimeType("Datetime", dtype.time_unit, dtype.time_zone)
    elif dtype == pl.Duration:
        kind = "durations"
        time = TimeType("Duration", dtype.time_unit)
    elif dtype == pl.Object:
        kind = kind_of_values(series.drop_nulls().to_list())
    else:
        kind = None if dtype == pl.Null else "other objects"
    return ColumnType(kind, str(dtype), storage, _marker_in(series), categories, time)


def _marker_in(series: Any) -> Marker | None:
    """What most often stands for a missing value."""
    if series.dtype.is_float() and series.is_nan().sum() > series.null_count():
        return "NaN"
    return "None" if series.null_count() else None


def decimal_columns(frame: Any) -> list[Hashable]:
    return [name for name, dtype in frame.schema.items() if dtype.is_decimal()]


def unlike(frame: Any, types: Mapping[Hashable, ColumnType]) -> list[Hashable]:
    """The columns that may not be of their types yet."""
    return [name for name, fitted in types.items() if not _is_like(frame.get_column(name), fitted)]


def _is_like(series: Any, fitted: ColumnType) -> bool:
    if str(series.dtype) != fitted.dtype:
        return False
    if fitted.marker == "NaN":
        return not series.null_count()
    return not (series.dtype.is_float() and series.alias("").is_nan().any())


def of_numbers(values: Array, missing: Mask, fitted: ColumnType) -> Any:
    """Numbers or booleans."""
    marker = float("nan") if fitted.marker == "NaN" else None
    return pl.Series(values).scatter(missing.nonzero()[0], marker)


def of_values(values: list[Any], fitted: ColumnType) -> Any:
    """Python objects, with None for each that is missing."""
    series = PolarsAdapter.build({"values": values}).to_series()
    if fitted.time is None:
        return series.cast(pl.String) if fitted.kind == "text" else series
    name, unit, zone = fitted.time
    if name == "Date":
        return series.cast(pl.Date)
    if name == "Duration":
        return series.cast(pl.Duration(unit or "us"))
    return series.cast(pl.Datetime(unit or "us", zone and str(zone)))
