"""Reading and making pandas frames."""

import datetime as dt
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from decimal import Decimal
from hashlib import blake2b
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from tidyresample.arrays.rows import Array, compact
from tidyresample.frames.adapter import Categories, FrameAdapter, Implicit
from tidyresample.frames.columns import (
    Column,
    Kind,
    Times,
    from_distinct,
    in_utc,
    is_missing,
    not_a_key,
    spell_dates,
)

_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class PandasAdapter(FrameAdapter):
    library = "pandas"

    def snapshot(self) -> Any:
        return self.frame.copy(deep=not _COPY_ON_WRITE)

    def in_order(self) -> Any:
        return self.frame.copy()

    def _dtypes(self) -> Mapping[Hashable, Any]:
        return {name: _narwhals_dtype(self.series(name)) for name in self.places}

    def index_levels(self) -> list[Hashable]:
        return [name for name in self.frame.index.names if name is not None]

    def own_time_index(self) -> Hashable | None:
        """The name of the index's level of times, or a stand-in if it has no name of its own."""
        timed = self._timed_levels()
        if len(timed) > 1:
            raise ValueError("The frame's index has several levels of times. Name one in `index`.")
        if not timed:
            return None
        name: Hashable = self.frame.index.names[timed[0]]
        return Implicit.INDEX if name is None or name in self.places else name

    def _timed_levels(self) -> list[int]:
        """The places of the index's levels of dates, or failing those, of durations."""
        levels = getattr(self.frame.index, "levels", [self.frame.index])
        dated = [place for place, level in enumerate(levels) if _holds_dates(level)]
        return dated or [place for place, level in enumerate(levels) if level.dtype.kind == "m"]

    def date_columns(self) -> Iterator[tuple[Hashable, Column]]:
        for name, series in self._possible_dates():
            if _holds_dates(series) or spell_dates(series.iloc[:100].dropna().tolist()):
                yield name, PandasAdapter(series.to_frame(str(name))).column(str(name))

    def _possible_dates(self) -> Iterator[tuple[Hashable, Any]]:
        """The columns of times, objects or text, and then the index's named levels."""
        for place, dtype in enumerate(self.frame.dtypes):
            if dtype.kind in "MOU":
                yield self.columns[place], self.frame.iloc[:, place]
        for place, name in enumerate(self.frame.index.names):
            if name is not None:
                yield name, self.frame.index.get_level_values(place).to_series()

    def index_hash(self) -> str:
        hashes = pd.util.hash_pandas_object(self.frame.index).to_numpy()
        return blake2b(hashes.tobytes(), digest_size=16).hexdigest()

    def reorders(self, other: FrameAdapter) -> bool:
        """Whether this frame has the other's row labels, but in another order."""
        mine = self.frame.index
        theirs = getattr(other.frame, "index", mine)
        if mine.nlevels != theirs.nlevels:  # `groupby(...).apply` puts its keys before the labels
            mine = mine.get_level_values(-1)
            theirs = theirs.get_level_values(-1)
        return not mine.equals(theirs) and bool(mine.isin(theirs).all())

    def mislabels(self, rows: object) -> bool:
        """Whether `rows` would pick other rows as positions than pandas would by their labels."""
        index = self.frame.index
        if isinstance(rows, pd.Series) and rows.dtype.kind == "b":
            return not rows.index.equals(index)
        return isinstance(rows, pd.Index) and not index.equals(pd.RangeIndex(self.n))

    def take(self, rows: slice | Array, columns: Sequence[Hashable] | None = None) -> Any:
        frame = self.frame
        if columns is not None:
            places = [place for name in columns for place in self.places[name]]
            # Either selection may copy, so make first the one that leaves less.
            if isinstance(rows, slice):
                return frame.iloc[rows].take(places, axis=1).copy(deep=_COPY_ON_WRITE)
            if len(rows) * self.width < self.n * len(places):
                return self.take(rows).take(places, axis=1)
            frame = frame.take(places, axis=1)
        # Copy-on-write is not enough: scikit-learn's `copy=False` writes past it. pandas 3 also
        # gives a view when all rows are taken in order.
        if isinstance(rows, slice) or (len(rows) == self.n and isinstance(compact(rows), slice)):
            return frame.iloc[rows].copy()
        return frame.take(rows)

    def slicer(self) -> Callable[[slice], Any]:
        """A quick `take` of slices, which under copy-on-write are views."""
        return self.frame.iloc.__getitem__ if _COPY_ON_WRITE else self.take

    def series(self, name: Hashable, rows: slice | Array | None = None) -> Any:
        values = self._values(name)
        return _unlabelled(values if rows is None else values[rows].copy())

    def _values(self, name: Hashable) -> Any:
        """The array behind a column or an index level, which is not a copy."""
        if name in self.places:
            holder = self._first_named(name)
        elif name is Implicit.INDEX:
            holder = self.frame.index.get_level_values(self._timed_levels()[0])
        else:
            holder = self.frame.index.get_level_values(name)
        return _array_of(holder)

    def _first_named(self, name: Hashable) -> Any:
        places = self.places[name]
        if type(name) is str and len(places) == 1:  # by name takes half the time
            return self.frame[name]
        return self.frame.iloc[:, places[0]]

    def column(self, name: Hashable) -> Column:
        """A column as numbers that compare and sort as its values do."""
        series = self.series(name)
        dtype = series.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            codes = series.cat.codes.to_numpy()
            return from_distinct(name, codes, dtype.categories.tolist(), label=True)
        if dtype.kind in "biuf":
            return _numeric_column(series)
        if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
            times = self._moments(name)
            assert times is not None
            return Column.of(times.keys, series.isna().to_numpy(), "time")
        try:
            codes, distinct = _factorize(series)
        except (TypeError, NotImplementedError):
            raise not_a_key(name) from None
        return from_distinct(name, codes, distinct.tolist(), label=_is_dictionary(dtype))

    def values(self, name: Hashable, rows: Array) -> list[Any]:
        values = self.series(name, rows).astype(object).tolist()
        return [None if is_missing(value) else value for value in values]

    def array(self, name: Hashable) -> Array:
        """A column as an estimator's target: objects get their own type, and decimals floats."""
        values = np.asarray(self._values(name))
        if values.dtype == object:
            values = pd.Series(values, dtype=object).infer_objects().to_numpy()
        has_decimals = values.dtype == object and Decimal in set(map(type, values))
        return self.floats(name) if has_decimals else values

    def categories(self, name: Hashable) -> Categories | None:
        dtype = self._values(name).dtype
        if not isinstance(dtype, pd.CategoricalDtype):
            return None
        return Categories(dtype.categories.tolist(), bool(dtype.ordered))

    def is_matrix(self, columns: Sequence[Hashable]) -> bool:
        dtypes = self.take(slice(0, 0), columns).dtypes
        return all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes)

    def plain(self, name: Hashable, rows: slice | Array) -> Any:
        """Some rows of a column for a formula: NumPy's array, or pandas' where NumPy has none."""
        values = self._values(name)[rows]
        dtype = values.dtype
        if isinstance(dtype, pd.CategoricalDtype | pd.DatetimeTZDtype):
            return values
        if isinstance(dtype, np.dtype) and dtype.kind != "O":
            return values
        if isinstance(dtype, pd.StringDtype):
            return values.to_numpy(object, na_value=None)
        if dtype.kind == "O" and pd.api.types.infer_dtype(values) == "string":
            return np.where(pd.isna(values), None, np.asarray(values))  # type: ignore[call-overload]
        return _plain_by_value(name, _unlabelled(values))

    @staticmethod
    def with_gaps(values: Array, missing: Array) -> Any:
        """Booleans or integers in the array of pandas' that lets them be missing."""
        nullable = pd.arrays.BooleanArray if values.dtype.kind == "b" else pd.arrays.IntegerArray
        return nullable(values, missing)

    def _moments(self, name: Hashable) -> Times | None:
        """A column of times in any of pandas' forms, or None if it holds something else."""
        series = self.series(name)
        if isinstance(series.dtype, pd.CategoricalDtype):
            series = series.astype(series.dtype.categories.dtype)
        if series.dtype.kind in "iuf":  # categories that are numbers
            return PandasAdapter(series.to_frame(0)).times(0)
        if series.dtype == object and pd.api.types.infer_dtype(series) in ("period", "datetime64"):
            series = pd.Series(series.tolist())
        if isinstance(series.dtype, pd.PeriodDtype):
            series = series.dt.to_timestamp()
        if series.dtype.kind not in "mM":
            return _from_objects(name, series)
        zone = _zone(series)
        to_wall = _wall_clock(zone) if zone else None
        if isinstance(series.dtype, pd.ArrowDtype):
            naive = series.dt.tz_convert("UTC").dt.tz_localize(None) if zone else series
            return Times.of(np.asarray(naive.array.__arrow_array__()), to_wall)
        naive = series.dt.tz_convert(None) if zone else series
        return Times.of(naive.to_numpy(), to_wall)

    def _parsing(self, name: Hashable) -> str:
        return f"df[{name!r}] = pd.to_datetime(df[{name!r}])"

    @staticmethod
    def build(columns: Mapping[Hashable, Any]) -> Any:
        # The names come afterwards, since pandas would make levels out of tuples.
        frame = pd.DataFrame(dict(enumerate(columns.values())), copy=False)
        frame.columns = pd.Index(list(columns), tupleize_cols=False)
        return frame

    def new_series(self, values: Any, rows: Array) -> Any:
        return _unlabelled(_array_of(pd.Series(values, copy=False))[rows])

    def categorical(self, codes: Array, categories: Categories) -> Any:
        levels, ordered = categories
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels), ordered))

    def later(self, times: Any, amounts: Array) -> Any:
        """Each time plus its amount, which is a number or a timedelta."""
        if isinstance(times.dtype, pd.CategoricalDtype):
            times = times.astype(times.dtype.categories.dtype)
        if isinstance(times.dtype, pd.PeriodDtype):
            return (times.dt.to_timestamp() + amounts).dt.to_period(times.dt.freq)
        if amounts.dtype.kind != "m":
            return pd.to_numeric(times) + amounts
        if times.dtype == object:
            pairs = zip(times, amounts, strict=True)
            return pd.Series([in_utc(time) + pd.Timedelta(amount) for time, amount in pairs])
        return (times + pd.Series(amounts)).astype(times.dtype)

    def as_series(self, name: str, values: Array) -> Any:
        index = self.frame.index.copy()
        if isinstance(values, np.ma.MaskedArray):
            series = pd.Series(values.data, index=index, name=name)
            return series.convert_dtypes().mask(np.ma.getmaskarray(values))
        return pd.Series(values, index=index, name=name)

    def with_column(self, frame: Any, name: Hashable, values: Any) -> Any:
        # With the frame's own index nothing is aligned, which would undo a shuffle.
        frame[name] = pd.Series(values, copy=False).set_axis(frame.index)
        return frame

    def renumbered(self, frame: Any) -> Any:
        frame.index = pd.RangeIndex(len(frame))
        return frame

    def beside(self, left: Any, right: Any) -> Any:
        right = right.reset_index(drop=True)
        right.columns = right.columns.to_flat_index()
        return pd.concat([left, right], axis=1)

    def stacked(self, frames: Sequence[Any]) -> Any:
        return pd.concat(frames, ignore_index=True)

    def labelled(self, frame: Any, rows: Array) -> Any:
        # A level with the name of a column would make `groupby` and `merge` ambiguous.
        index = self.frame.index[rows]
        names = [None if name in frame else name for name in index.names]
        return frame.set_axis(index.set_names(names))

    def labels(self) -> dict[Hashable, list[Any]]:
        """Each level of the index, under a name that no column has. An unnamed one is "term"."""
        index = self.frame.index
        labels = {}
        for level, name in enumerate(index.names):
            name = "term" if name is None else name
            while name in self.places or name in labels:
                name = f"{name}_"
            labels[name] = index.get_level_values(level).tolist()
        return labels

    def is_labelled(self) -> bool:
        """Whether the index says more than row numbers do: it has a name, or is not integers."""
        index = self.frame.index
        is_named = index.names != [None]
        return bool(is_named or (self.n > 0 and index.dtype.kind not in "iu"))


def _numeric_column(series: Any) -> Column:
    """Read booleans or numbers, whether they are NumPy's or nullable."""
    kind: Kind = "class" if series.dtype.kind == "b" else "number"
    if isinstance(series.dtype, np.dtype):
        return Column.of(series.to_numpy(), None, kind)
    plain = np.dtype({"b": bool, "i": np.int64, "u": np.uint64, "f": float}[series.dtype.kind])
    values = series.to_numpy(dtype=plain, na_value=plain.type(0))
    return Column.of(values, series.isna().to_numpy(), kind)


def _array_of(holder: Any) -> Any:
    """The values of a Series or an Index, in NumPy's array or else in an extension array."""
    return holder.to_numpy() if isinstance(holder.dtype, np.dtype) else holder.array


def _unlabelled(values: Any) -> Any:
    """A Series of an array, in which objects stay objects."""
    return pd.Series(values, dtype=object if values.dtype == object else None, copy=False)


def _narwhals_dtype(series: Any) -> Any:
    dtype = nw.from_native(series, series_only=True).dtype
    if dtype != nw.Unknown:
        return dtype
    # narwhals does not know sparse columns, long floats or dateutil's time zones.
    by_kind = {
        "b": nw.Boolean(),
        "i": nw.Int64(),
        "u": nw.UInt64(),
        "f": nw.Float64(),
        "M": nw.Datetime(time_zone=_zone(series) and "UTC"),
    }
    return by_kind.get(series.dtype.kind, dtype)


def _plain_by_value(name: Hashable, series: Any) -> Any:
    """A formula's array for objects and extension types, whose values say more than their dtype."""
    alone = PandasAdapter(PandasAdapter.build({name: series}))
    if alone.column(name).kind == "number":
        return alone.floats(name)
    objects = pd.Series(alone.values(name, np.arange(alone.n)), dtype=object)
    inferred = pd.api.types.infer_dtype(objects)
    if inferred == "boolean" and objects.hasnans:  # as objects, they would be classes
        return objects.astype("boolean").array
    return objects.to_numpy() if inferred == "string" else _array_of(objects.infer_objects())


def _holds_dates(values: Any) -> bool:
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.dtype.categories
    if values.dtype == object:
        return pd.api.types.infer_dtype(values) in ("date", "datetime", "datetime64", "period")
    return values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype)


def _is_dictionary(dtype: Any) -> bool:
    """Whether it is Arrow's kind of categorical."""
    return isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type")


def _zone(series: Any) -> Any:
    return getattr(getattr(series.dtype, "pyarrow_dtype", series.dtype), "tz", None)


def _wall_clock(zone: Any) -> Callable[[Array], Array]:
    """A function from datetime64 in UTC to what a clock in the zone shows."""

    def to_wall(moments: Array) -> Array:
        local = pd.DatetimeIndex(moments).tz_localize("UTC").tz_convert(zone)
        return local.tz_localize(None).to_numpy()

    return to_wall


def _factorize(series: Any) -> tuple[Array, Any]:
    """Each row's place among the distinct values, or -1 if it is missing; and those values."""
    distinct: Any
    if series.dtype == object or getattr(series.dtype, "storage", None) == "python":
        # If all values are text, pandas compares them only up to a NUL character. A None stops it.
        codes, distinct = pd.factorize(np.append(series.to_numpy(object), np.array([None])))
        codes = codes[:-1]
        distinct = pd.Index(distinct, dtype=object, tupleize_cols=False)
    else:
        codes, distinct = pd.factorize(series)
    if _holds_dates(distinct) and any(getattr(value, "tzinfo", None) for value in distinct):
        return pd.factorize(pd.Series([in_utc(value) for value in series], dtype=object))
    return codes, distinct


def _from_objects(name: Hashable, series: Any) -> Times | None:
    """Read Python's dates, datetimes or timedeltas. None if the column holds anything else."""
    codes, distinct = _factorize(series)
    if all(isinstance(value, dt.timedelta) for value in distinct):
        return Times.of(pd.TimedeltaIndex(distinct).to_numpy()[codes])
    if not all(isinstance(value, dt.date) for value in distinct):
        return None
    zone = _only_zone(name, series)
    naive = [value.replace(tzinfo=None) if zone else value for value in distinct]  # in UTC
    if any(getattr(value, "nanosecond", 0) for value in naive):
        moments = pd.DatetimeIndex(naive).to_numpy()
    else:  # NumPy's microseconds reach years that pandas' nanoseconds do not
        moments = np.array(naive, "datetime64[us]")
    return Times.of(moments[codes], _wall_clock(zone) if zone else None)


def _only_zone(name: Hashable, series: Any) -> Any:
    """The time zone that a column of Python's datetimes shares, which may be None."""
    zones = [getattr(value, "tzinfo", None) for value in series.unique()]
    if len(set(map(str, zones))) > 1:
        raise TypeError(
            f"`index` column {name!r} mixes time zones. Convert it to one, for example with "
            f"pd.to_datetime(df[{name!r}], utc=True)."
        )
    return zones[-1]
