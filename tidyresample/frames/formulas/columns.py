"""A frame's columns in the types that a formula computes with, whichever rows are read."""

from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from tidyresample.arrays.rows import Mask, Rows
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.formulas import code


def integer_columns(factors: Sequence[Any]) -> set[str]:
    """The columns whose integers are not made floats, so that a level is named 2 and not 2.0.

    They are those that code such as `C(k)` turns into levels or text, and no other code reads.
    """
    naming = set()
    computing = set()
    for factor in filter(code.is_code, factors):
        if code.declares_classes(factor) or code.spells_numbers(factor):
            naming |= code.variables(factor)
        else:
            computing |= code.variables(factor)
    return naming - computing


def read_columns(
    source: FrameAdapter, rows: Rows, names: Sequence[Hashable], integers: Set[str]
) -> dict[str, Any]:
    """An array for each column, under its name as text. Numbers are floats, but for `integers`."""
    source.load(names)
    columns = {}
    for name in names:
        values = source.plain(name, rows)
        kind = values.dtype.kind
        if kind in "iuf" and str(name) not in integers:
            values = as_floats(values)  # integers would wrap around in `I(a**4)`
        elif kind in "iu" and isinstance(values, np.ndarray) and values.itemsize < 8:
            values = values.astype(np.int64)
        columns[str(name)] = values
    return columns


def spelled_types(factors: Sequence[Any], columns: Mapping[str, Any]) -> dict[str, str]:
    """For each column of numbers that code may turn into text, "integers" or "floats"."""
    spelled = {
        name for each in factors if code.spells_numbers(each) for name in code.variables(each)
    }
    return {
        name: "floats" if values.dtype.kind == "f" else "integers"
        for name, values in columns.items()
        if name in spelled and values.dtype.kind in "iuf"
    }


def as_fitted(values: Any, kind: str | None, spelled_type: str | None) -> Any:
    """New rows of a column, in the type that it was fitted with.

    Their own type depends on their company: a gap turns integers into floats, and a column that
    has only gaps has no type at all. `kind` is what the fitted column held, such as "text".
    `spelled_type` is "integers" or "floats" if code turns it into text, where 2 is not 2.0.
    """
    import pandas as pd

    is_floats = values.dtype.kind == "f"
    could_be_blank = values.dtype == object or (is_floats and kind not in ("numbers", None))
    if could_be_blank and pd.isna(values).all():
        values = _blank(kind, len(values))
    if spelled_type == "floats" and values.dtype.kind in "iu":
        return as_floats(values)
    if spelled_type == "integers" and values.dtype.kind == "f":
        numbers = [int(number) if number.is_integer() else number for number in values.tolist()]
        has_fractions = any(isinstance(each, float) and not np.isnan(each) for each in numbers)
        return np.array(numbers, dtype=object) if has_fractions else pd.array(numbers, "Int64")
    return values


def as_floats(values: Any) -> Any:
    """Numbers or booleans as a NumPy array of floats, with NaN where they are missing."""
    import pandas as pd

    if values.dtype.kind in "mM":
        raise TypeError("dates and durations are neither numbers nor classes")
    if not isinstance(values, np.ndarray):
        return values.to_numpy(float, na_value=np.nan)
    if values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values)
    return values.astype(float, copy=False)


def _blank(kind: str | None, n: int) -> Any:
    """`n` missing values, in the type that pandas gives to that kind of value."""
    import pandas as pd

    text = pd.Series([""]).dtype
    dtypes = {"text": text, "booleans": "boolean", "dates": "M8[ns]", "durations": "m8[ns]"}
    blank = pd.Series([None] * n, dtype=dtypes.get(str(kind), float))
    return blank.to_numpy() if isinstance(blank.dtype, np.dtype) else blank.array


def missing_rows(values: Any) -> Mask:
    """The rows in which a column is missing, or any of several columns."""
    import pandas as pd

    if isinstance(values, dict):
        return np.asarray(np.any([missing_rows(column) for column in values.values()], axis=0))
    missing = np.asarray(pd.isna(values.array if isinstance(values, pd.Series) else values))
    return missing if missing.ndim == 1 else np.asarray(missing.any(axis=1))
