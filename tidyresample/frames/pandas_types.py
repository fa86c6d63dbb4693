"""Describing a pandas column, and making another of the same type."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tidyresample.arrays.rows import Array, Mask
from tidyresample.frames.adapter import Categories
from tidyresample.frames.column_types import (
    ColumnType,
    Kind,
    Marker,
    TimeType,
    kind_of_values,
    time_type_of,
)
from tidyresample.frames.hash_keys import EXACT_FLOATS

_MARKERS: dict[Marker | None, Any] = {"NaN": np.nan, "None": None, "NA": pd.NA, None: np.nan}
_TEXT_DTYPES = ("str", "string", "string[pyarrow]", "large_string[pyarrow]")


def describe(series: Any) -> ColumnType:
    dtype = series.dtype
    kind: Kind | None
    storage = None
    time = None
    if isinstance(dtype, pd.CategoricalDtype):
        categories = Categories(dtype.categories.tolist(), bool(dtype.ordered))
        kind = kind_of_values(categories.levels)
        return ColumnType(kind, str(dtype), categories=categories)
    if dtype.kind in "biuf":
        kind = "booleans" if dtype.kind == "b" else "numbers"
        storage = str(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
    elif str(dtype) in _TEXT_DTYPES:
        kind = "text"
    elif dtype.kind in "mM" and not str(dtype).startswith("date32"):
        kind = "dates" if dtype.kind == "M" else "durations"
        zone = series.dt.tz if kind == "dates" else None
        time = TimeType("Datetime" if kind == "dates" else "Duration", series.dt.unit, zone)
    else:
        values = series.dropna().tolist()
        kind = kind_of_values(values)
        time = time_type_of(values)
    return ColumnType(kind, str(dtype), storage, _marker_in(series), time=time)


def _marker_in(series: Any) -> Marker | None:
    """What most often stands for a missing value."""
    if not series.hasnans:
        return None
    if not pd.api.types.is_object_dtype(series):
        return "NA" if getattr(series.dtype, "na_value", None) is pd.NA else "NaN"
    counts = Counter(map(type, series[series.isna()]))
    commonest = counts.most_common(1)[0][0]
    by_type: dict[type, Marker] = {type(None): "None", type(pd.NA): "NA"}
    return by_type.get(commonest, "NaN")


def decimal_columns(frame: Any) -> list[Hashable]:
    could_be = [
        (place, name)
        for place, (name, dtype) in enumerate(frame.dtypes.items())
        if dtype.kind == "O" and (isinstance(dtype, np.dtype | pd.ArrowDtype))
    ]
    infer = pd.api.types.infer_dtype
    return [name for place, name in could_be if infer(frame.iloc[:, place]) == "decimal"]


def unlike(frame: Any, types: Mapping[Hashable, ColumnType]) -> list[Hashable]:
    """The columns that may not be of their types yet."""
    dtypes = dict(zip(frame.columns, frame.dtypes, strict=True))
    return [
        name
        for name, fitted in types.items()
        if name not in dtypes or not _is_like(frame, name, dtypes[name], fitted)
    ]


def _is_like(frame: Any, name: Hashable, dtype: Any, fitted: ColumnType) -> bool:
    if str(dtype) != fitted.dtype:
        return False
    if fitted.categories:
        return fitted.categories == (dtype.categories.tolist(), dtype.ordered)
    if fitted.dtype == "object":
        is_text = pd.api.types.infer_dtype(frame[name].to_numpy(), skipna=False) == "string"
        return is_text and fitted.kind == "text"
    if getattr(dtype, "na_value", None) is pd.NA and fitted.marker != "NA":
        return not frame[name].hasnans
    return True


def of_numbers(values: Array, missing: Mask, fitted: ColumnType) -> Any:
    """Numbers or booleans. Integers become floats to hold NaN, as they do in a file."""
    series = pd.Series(values)
    is_nullable = fitted.dtype not in (fitted.storage, "object", None)
    if is_nullable and fitted.storage == str(values.dtype) and _suits_dtype(missing, fitted):
        return series.astype(pd.api.types.pandas_dtype(fitted.dtype)).mask(missing)
    if not missing.any():
        return series
    is_too_long = values.dtype.kind in "iu" and (abs(values) >= EXACT_FLOATS).any()
    if values.dtype.kind != "f" and (fitted.marker == "NA" or is_too_long):
        return series.convert_dtypes().mask(missing)
    if values.dtype.kind == "b":
        return _of_objects(values.tolist(), missing, fitted)
    return series.mask(missing)


def of_values(values: list[Any], fitted: ColumnType) -> Any:
    """Python objects, with None for each that is missing."""
    missing = np.array([value is None for value in values], dtype=bool)
    objects = _of_objects(values, missing, fitted)
    if fitted.time and fitted.time.name == "Duration":
        return pd.to_timedelta(objects).dt.as_unit(fitted.time.unit or "ns")
    if fitted.time and fitted.time.name == "Datetime":
        _, unit, zone = fitted.time
        times = pd.to_datetime(objects, utc=zone is not None).dt.as_unit(unit or "us")
        return times.dt.tz_convert(zone) if zone else times
    if fitted.dtype in _TEXT_DTYPES:
        dtype = pd.api.types.pandas_dtype(fitted.dtype)
        # Before pandas 3, "str" is NumPy's, which has no missing value.
        if not isinstance(dtype, np.dtype) and (
            fitted.dtype == "str" or _suits_dtype(missing, fitted)
        ):
            return objects.astype(dtype)
    return objects


def _suits_dtype(missing: Mask, fitted: ColumnType) -> bool:
    """Whether a dtype with `pd.NA` is safe. An estimator that never met one may crash on it."""
    return fitted.marker == "NA" or not missing.any()


def _of_objects(values: list[Any], missing: Mask, fitted: ColumnType) -> Any:
    objects = np.fromiter(values, dtype=object, count=len(values))
    objects[missing] = _MARKERS[fitted.marker]
    return pd.Series(objects, dtype=object)
