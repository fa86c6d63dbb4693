"""The one reader of new rows. It gives each column the type that it had when a model was fitted."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import factorize
from tidyresample.arrays.rows import Array, Mask, Positions
from tidyresample.frames import adapter_of, blank_frame, wrap
from tidyresample.frames.adapter import Categories, FrameAdapter
from tidyresample.frames.column_types import ColumnType, Kind, kind_of_values
from tidyresample.frames.conversions import as_fitted, in_storage, widened, wrong_kind


@dataclass(frozen=True)
class Schema:
    library: str
    types: Mapping[Hashable, ColumnType]

    @classmethod
    def of(
        cls, source: FrameAdapter, names: Sequence[Hashable], keys: Sequence[Hashable] = ()
    ) -> "Schema":
        """The types of these columns. The values of any that are among the `keys` are kept too."""
        return cls(source.library, {name: _type_of(source, name, name in keys) for name in names})

    @cached_property
    def kinds(self) -> dict[Hashable, Kind | None]:
        return {name: fitted.kind for name, fitted in self.types.items()}

    @property
    def state(self) -> dict[str, Any]:
        """For a pickle, which then names nothing of ours."""
        types = {name: fitted.state for name, fitted in self.types.items()}
        return {"library": self.library, "types": types}

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> "Schema":
        types = state["types"] if "types" in state else _types_of_format_2(state)
        return cls(state["library"], {n: ColumnType.restored(each) for n, each in types.items()})

    def only(self, names: Sequence[Hashable]) -> "Schema":
        """The schema of these columns. Any that it does not know are read as they come."""
        return Schema(self.library, {name: self.types.get(name, ColumnType()) for name in names})

    def conform(self, source: FrameAdapter, purpose: str = "to predict from") -> FrameAdapter:
        """The frame, with these columns as they were fitted. Any that cannot be is an error.

        A frame of the other library comes back in the fitted one, with these columns alone.
        """
        require_columns(source, list(self.types), purpose)
        schema = replace(self, library=source.library) if self._suits_either_library else self
        if source.library != schema.library:
            columns = {name: schema._read(source, name) for name in self.types}
            return wrap(adapter_of(schema.library).build(columns))
        unlike = _library(schema.library).unlike(source.frame, self._checked_types)
        unlike = [name for name in unlike if self._must_convert(source, name)]
        if not unlike:
            return source
        frame = source.snapshot()
        for name in unlike:
            frame = source.with_column(frame, name, schema._read(source, name))
        return wrap(frame)

    def column(self, name: Hashable, values: list[Any]) -> Any:
        """The values as a Series of that column's type, with None as a missing value."""
        fitted = self.types.get(name, ColumnType())
        if fitted.kind in ("numbers", "booleans") and self.library == "pandas":
            fitted = replace(fitted, marker="NA")  # so that integers stay whole
        is_present = np.array([value is not None for value in values])
        codes = np.where(is_present, is_present.cumsum() - 1, -1)
        return self._write(list(compress(values, is_present)), codes, fitted)

    @cached_property
    def _checked_types(self) -> dict[Hashable, ColumnType]:
        """The columns of which enough is known to convert others."""
        return {n: t for n, t in self.types.items() if t.kind is not None}

    @cached_property
    def _suits_either_library(self) -> bool:
        """Whether all that is known is that the columns held plain numbers."""
        return all(each in (ColumnType(), ColumnType("numbers")) for each in self.types.values())

    def _must_convert(self, source: FrameAdapter, name: Hashable) -> bool:
        """A column with no dtype to restore, as in an older pickle, stays if all else agrees."""
        fitted = self.types[name]
        if fitted.dtype is not None and not fitted.is_opaque:
            return True
        new = described(source, name)
        return (new.kind, new.categories, new.time) != (fitted.kind, fitted.categories, fitted.time)

    def _read(self, source: FrameAdapter, name: Hashable) -> Any:
        """One column of new rows, as a Series of the fitted library and type."""
        fitted = self.types[name]
        if fitted.kind is None or fitted.is_opaque:
            values = source.values(name, np.arange(source.n))
            present = [value for value in values if value is not None]
            if fitted.is_opaque and kind_of_values(present) not in (fitted.kind, None):
                raise wrong_kind(name, present[0], fitted)
            return adapter_of(self.library).build({"values": values})["values"]
        column = source.column(name)
        missing = np.zeros(source.n, dtype=bool) if column.missing is None else column.missing
        is_plain = column.kind == "number" and column.ranked is None
        if is_plain and fitted.kind == "numbers" and not fitted.categories:
            numbers = np.where(missing, column.values.dtype.type(0), column.values)
            if _is_float32(source, name):
                numbers = widened(numbers.astype(np.float32), fitted)
            return self._write_numbers(numbers, missing, fitted)
        values, codes = _distinct(source, name)
        if values and _is_float32(source, name):
            values = widened(np.array(values, dtype=np.float32), fitted).tolist()
        return self._write(as_fitted(name, values, fitted), codes, fitted)

    def _write(self, values: list[Any], codes: Positions, fitted: ColumnType) -> Any:
        """`values[codes]` as a Series of the fitted type, in which the code -1 is missing."""
        blank = blank_frame(self.library)
        missing = codes < 0
        if fitted.categories:
            levels = list(dict.fromkeys([*fitted.categories.levels, *values]))
            place_of = {level: place for place, level in enumerate(levels)}
            places = np.array([*map(place_of.__getitem__, values), -1])
            return blank.categorical(places[codes], Categories(levels, fitted.categories.ordered))
        if fitted.kind in ("numbers", "booleans"):
            numbers = np.array([*values, False])  # the last stands in for a missing value
            numbers = numbers.astype(float) if numbers.dtype == object else numbers
            return self._write_numbers(numbers[codes], missing, fitted)
        values = [*values, None] if missing.any() else values
        return blank.new_series(_library(self.library).of_values(values, fitted), codes)

    def _write_numbers(self, numbers: Array, missing: Mask, fitted: ColumnType) -> Any:
        return _library(self.library).of_numbers(in_storage(numbers, fitted), missing, fitted)


def described(source: FrameAdapter, name: Hashable) -> ColumnType:
    """A column's type, judged by its dtype or else by all of its values."""
    column: ColumnType = _library(source.library).describe(source.series(name))
    return column


def decimals_as_floats(source: FrameAdapter) -> FrameAdapter:
    """The frame as an estimator can take it."""
    names = _library(source.library).decimal_columns(source.frame)
    frame = source.snapshot() if names else source.frame
    for name in names:
        frame = source.with_column(frame, name, source.floats(name))
    return wrap(frame)


def labelled_as(fitted: FrameAdapter, frame: Any, source: FrameAdapter, rows: Positions) -> Any:
    """A frame of these rows of `source`, with the named pandas index that the fitted frame had."""
    names = fitted.index_levels()
    if not names or not all(map(source.has_key, names)):
        return frame
    levels = [source.series(name, rows).rename(name) for name in names]
    return frame.set_index([level.set_axis(frame.index) for level in levels])


def require_columns(source: FrameAdapter, names: Sequence[Hashable], purpose: str) -> None:
    """Refuse a new frame that lacks one of a fitted model's columns, or has it twice."""
    if lacking := [name for name in names if not source.has_key(name)]:
        raise ValueError(
            f"The new frame lacks {checks.listing(lacking)}, which the model needs {purpose}. "
            "Give it the columns that the model was fitted with."
        )
    source.names("frame", names or None)


def _library(name: str) -> Any:
    """The module that describes and makes that library's columns. It is imported on first use."""
    if name == "pandas":
        from tidyresample.frames import pandas_types

        return pandas_types
    from tidyresample.frames import polars_types

    return polars_types


def _type_of(source: FrameAdapter, name: Hashable, is_key: bool) -> ColumnType:
    column = described(source, name)
    if is_key:
        column = replace(column, keys=_distinct(source, name)[0])
    if column.kind != "numbers" or column.categories:
        return column
    floats = source.floats(name)
    with np.errstate(over="ignore"):
        fits = np.array_equal(floats.astype(np.float32), floats, equal_nan=True)
    return replace(column, fits_float32=fits)


def _is_float32(source: FrameAdapter, name: Hashable) -> bool:
    no_rows = source.series(name, slice(0, 0))
    return bool(_library(source.library).describe(no_rows).storage == "float32")


def _distinct(source: FrameAdapter, name: Hashable) -> tuple[list[Any], Positions]:
    """A column's distinct values, and each row's place among them, or -1 if it is missing."""
    column = source.column(name)
    codes = factorize(column.values, column.missing)
    values = source.values(name, codes.examples())
    if column.missing is None:
        return values, codes.of_row
    return values[:-1], np.where(column.missing, -1, codes.of_row)


def _types_of_format_2(state: Mapping[str, Any]) -> dict[Hashable, dict[str, Any]]:
    """Release 0.3.0 kept a table each of kinds, categories and times, and no dtypes."""
    return {
        name: {
            "kind": kind,
            "categories": state["categories"].get(name),
            "time": state["times"].get(name),
        }
        for name, kind in state["kinds"].items()
    }
