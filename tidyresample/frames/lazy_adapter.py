"""A lazy query that passes for a polars frame, by collecting columns as they are asked for."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np
import polars as pl

from tidyresample import checks
from tidyresample.arrays.rows import Array
from tidyresample.frames.adapter import FrameAdapter, T
from tidyresample.frames.engines.polars_query import PolarsQuery
from tidyresample.frames.engines.query import Query
from tidyresample.frames.hash_keys import infinite_date
from tidyresample.frames.polars_adapter import PolarsAdapter

MAX_ROWS = 200_000_000


class LazyAdapter(PolarsAdapter):
    """Each run of a query may order its rows anew, so positions refer to the rows once sorted.

    They are sorted by `keys`, on which alone a row's side depends. Unless those are `unique`, ties
    are broken by the other columns in the order that they were first read. A later column then
    only reorders rows that agree on all the earlier ones, and no position changes its meaning.
    `has_row_order` says whether the keys are unique. The *held* columns are those collected so far.
    """

    lazy = True

    def __init__(
        self,
        query: Query | None,
        keys: Sequence[Hashable] = (),
        unique: bool = False,
        *,
        held: PolarsAdapter | None = None,
        columns: Sequence[Hashable] = (),
    ) -> None:
        """`held` is the columns collected so far. `columns` is for when the query was lost."""
        self._query = query
        self.keys = tuple(keys)
        self.has_row_order = unique
        self._held = held
        self.columns = query.columns if query else list(columns)
        self.width = len(self.columns)
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        query = self._query if self._query and self._query.portable else None
        state = {"_held": self._held}
        return _unpickled, (query, self.keys, self.has_row_order, self.columns), state

    @property
    def query(self) -> Query:
        if self._query is None:
            raise TypeError(
                "A DuckDB relation or Spark DataFrame cannot be sent to another process. Leave out "
                "`n_jobs`: the engine uses all its cores by itself."
            )
        return self._query

    @cached_property
    def n(self) -> int:  # type: ignore[override]
        return self._holding(()).n

    @cached_property
    def frame(self) -> Any:
        return self.take(slice(0, self._holding(self.columns).n), self.columns)

    def snapshot(self) -> Any:
        return self.query.native

    def in_order(self) -> Any:
        return self._in_order.native

    @cached_property
    def _in_order(self) -> Query:
        return self.query.sort(self.keys)

    def keyed(self, keys: Sequence[Hashable], unique: bool) -> FrameAdapter:
        """An adapter of the query whose positions follow these columns."""
        return LazyAdapter(self.query, list(dict.fromkeys(keys)), unique)

    def holds_the_same(self, other: FrameAdapter) -> bool:
        """Whether both are of one query, and are sorted by the same keys if both have any."""
        if not isinstance(other, LazyAdapter):
            return False
        if self.keys and other.keys and self.keys != other.keys:
            return False
        return self.snapshot() is other.snapshot() or self.snapshot() is other.in_order()

    def time_index(self, index: Any, by: Any = None) -> Hashable:
        if index is None or index is False or index is np.False_:
            raise TypeError(
                f"`index` must name the column that holds the time, because the rows of a "
                f"{self.query.kind} have no order of their own."
            )
        return self.name("index", index)

    def when_needed(self, read: Callable[[], T]) -> Callable[[], T]:
        return read

    @property
    def columns_at_hand(self) -> list[Hashable]:
        return []

    def default_row_id(self, caller: str) -> Hashable:
        """The unique column that the rows are sorted by. It is an error if there is none."""
        self.require_row_order(caller)
        return self.keys[0]

    def as_split_by(self, inner: FrameAdapter, by: Sequence[Hashable]) -> FrameAdapter:
        """The adapter of nested inner splits, if it sorts rows by the same keys as this one.

        Positions follow the keys, so any others would give them another meaning. The `by` columns
        are constant in an outer split, and do not count.
        """
        outer_keys = [name for name in self.keys if name not in by]
        inner_keys = [name for name in inner.keys if name not in by]
        if outer_keys != inner_keys:
            raise ValueError(
                f"On a lazy table, `inside` must go by {checks.listing(outer_keys)}, as `outside` "
                f"does, and not by {checks.listing(inner_keys)}. Name the same columns, or collect "
                "the data first."
            )
        return inner

    def require_row_order(self, caller: str) -> None:
        if not self.has_row_order:
            raise TypeError(
                f"{caller} needs to tell rows apart, and those of a lazy table have no order. "
                f"Make the same splits of `data{self.query.to_polars}`, and use those."
            )

    def require_eager(self, caller: str) -> None:
        raise TypeError(
            f"{caller} goes by position, and the rows of a {self.query.kind} have no order of "
            f"their own. Make the same splits of `data{self.query.to_polars}`, and use those."
        )

    # Collecting

    def load(self, names: Iterable[Hashable]) -> None:
        self._holding(names)

    def take(self, rows: slice | Array, columns: Sequence[Hashable] | None = None) -> Any:
        names = self.columns if columns is None else columns
        return self._holding(names).take(rows, names)

    def series(self, name: Hashable, rows: slice | Array | None = None) -> Any:
        return self._holding([name]).series(name, rows)

    def _holding(self, names: Iterable[Hashable]) -> PolarsAdapter:
        """The columns that are held, after collecting the keys and any of these that are not."""
        with self._lock:
            old = [] if self._held is None else self._held.columns
            new = [name for name in dict.fromkeys([*self.keys, *names]) if name not in old]
            if self._held is not None and not new:
                return self._held
            held = PolarsAdapter(self._collect_more(new) if old else self._collect_first(new))
            for name in new:
                if name in self.keys and _has_infinite_dates(held.series(name)):
                    raise ValueError(infinite_date(name))
            self._held = held
            return held

    def _collect_first(self, names: list[Hashable]) -> Any:
        """A frame of the first columns to be read, whose sorting fixes the positions."""
        query = self.query
        for name in self.keys:
            query.require_collectable(name)
        self._require_room(query.count(), len(names))
        if self.has_row_order or len(names) > len(self.keys):
            return self._sorted(query.keep(names).collect())
        # Times and groups repeat, so the engine need only send each with its count.
        distinct, counts = self.distinct(names)
        return distinct.take(np.arange(len(counts)).repeat(counts))

    def distinct(self, names: Sequence[Hashable]) -> tuple[FrameAdapter, Array]:
        """The values of some leading keys, in the order of the rows, and how many rows each has."""
        counted = self.query.totals([self.query.exact(name) for name in names], [])
        counted = PolarsQuery(counted.lazy()).sort(counted.columns[:-1]).collect()
        *keys, counts = counted.get_columns()
        self._require_room(len(counts), len(names))
        frame = self.build(dict(zip(names, keys, strict=True)))
        return PolarsAdapter(frame), counts.to_numpy().astype(np.intp)

    def _collect_more(self, new: list[Hashable]) -> Any:
        """The held frame with `new` columns, whose rows are lined up by sorting in the same way."""
        assert self._held is not None
        held = self._held
        self._require_room(held.n, held.width + len(new))
        # The columns that fix the order are collected again, and must come out as they did before.
        shared = list(self.keys) if self.has_row_order else held.columns
        fresh = PolarsAdapter(self._sorted(self.query.keep([*shared, *new]).collect()))
        for name in shared:
            if not _agree(fresh.series(name), held.series(name), is_key=name in self.keys):
                raise ValueError(
                    f"The {self.query.kind} no longer gives the rows that were split. If its "
                    "source has changed, split it again. If it samples rows, call "
                    f"`{self.query.to_polars}` on it first."
                )
        return held.frame.hstack(fresh.take(slice(0, fresh.n), new))

    def _sorted(self, frame: Any) -> Any:
        """The frame sorted by its columns from the left, of which a unique key needs no others."""
        if self.has_row_order and frame.to_series().is_sorted():
            return frame
        sortable = [pl.nth(i) for i, dtype in enumerate(frame.dtypes) if dtype != pl.Object]
        return frame.sort(sortable[:1] if self.has_row_order else sortable)

    def _require_room(self, n: int, width: int) -> None:
        if not n:
            raise ValueError("`data` has no rows. Check the step that loads or filters it.")
        if n > MAX_ROWS or n * width > checks.MAX_CELLS:
            raise ValueError(
                f"This would collect {checks.counted(width, 'column')} of {n:,} rows, and the "
                f"limit is {MAX_ROWS:,} rows and {checks.MAX_CELLS:,} cells. Split with "
                "`hash_initial_split` or `hash_vfold_cv`, whose `analysis()` and `assessment()` "
                "collect nothing, and summarise those in the engine. To split by time, filter on "
                "the time column yourself."
            )

    # Handing out

    def in_ranges(
        self, pieces: Sequence[slice | Array], by: Sequence[Hashable], times: Sequence[Hashable]
    ) -> Query:
        """A query of the rows that lie between the least and greatest `times` of any piece.

        Each piece is some positions. All have the same `by` values, as the query's rows will.
        """
        names = list(dict.fromkeys([*by, *times]))
        parts = [PolarsAdapter(self.take(rows, names)) for rows in pieces]
        equal = {name: parts[0].series(name)[:1] for name in by}
        boxes = [{name: _ends(part.series(name)) for name in times} for part in parts]
        return self.query.within(equal, boxes).sort(times)

    def at(self, rows: Array, written: Mapping[Hashable, Any]) -> Query:
        """A query of the rows at these positions, as a join on their keys.

        Rows that share their keys must be listed equally often. `written` is columns to add or
        replace, with a value for each of `rows`.
        """
        query = self.query
        if not isinstance(query, PolarsQuery):
            raise TypeError(
                f"These splits cannot be written as filters on a {query.kind}. Make them from "
                f"`data{query.to_polars}`."
            )
        # The join brings all rows of a key, so only the first of them is listed.
        places = slice(None) if self.has_row_order else np.flatnonzero(self._starts_a_key[rows])
        keys = self.take(rows[places], self.keys)
        if not written and (rows[1:] > rows[:-1]).all():  # in order and once each: a filter will do
            return query.among(keys).sort(self.keys if self.has_row_order else ())
        for name, values in written.items():
            keys = self.with_column(keys, name, values[places])
        return query.drawn(keys, self.keys)

    def where(self, query: Query) -> "LazyAdapter":
        """The adapter of a query of some of its rows, none of which are read."""
        return LazyAdapter(query, self.keys, self.has_row_order)

    def part(self, query: Query, rows: Array) -> FrameAdapter:
        """The adapter of a query that gives these ascending rows, which keep their order."""
        held = PolarsAdapter(self._holding(()).take(rows))
        return LazyAdapter(query, self.keys, self.has_row_order, held=held)

    @property
    def is_unique(self) -> bool:
        """Whether no two rows share their keys."""
        return bool(self._starts_a_key.all())

    @cached_property
    def _starts_a_key(self) -> Array:
        """True for the first row of each key."""
        keys = self.take(slice(0, self.n), self.keys)
        changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
        return np.append(True, keys.select(changes).to_series().to_numpy()[1:])


def _has_infinite_dates(series: Any) -> bool:
    """Whether it holds an engine's infinite dates, which come as the most extreme integers."""
    if series.dtype not in (pl.Date, pl.Datetime):
        return False
    ticks = series.drop_nulls().to_physical()
    if not len(ticks):
        return False
    return bool(max(-ticks.min(), ticks.max()) >= np.iinfo(ticks.to_numpy().dtype).max - 1)


def _agree(fresh: Any, held: Any, is_key: bool) -> bool:
    """Whether two runs gave the same column.

    An engine adds floats up in any order, so those that are not keys may differ in the last bits.
    """
    if fresh.equals(held):
        return True
    if is_key or not held.dtype.is_float() or len(fresh) != len(held):
        return False
    old = held.to_numpy()
    tolerance = np.finfo(old.dtype).eps ** 0.6
    typical_size = np.abs(old[np.isfinite(old)]).mean()
    return np.allclose(fresh.to_numpy(), old, tolerance, tolerance * typical_size, equal_nan=True)


def _ends(series: Any) -> Any:
    """A Series of the least value and the greatest."""
    return series.sort().gather([0, len(series) - 1])


def _unpickled(
    query: Query | None, keys: Sequence[Hashable], unique: bool, columns: list[Hashable]
) -> LazyAdapter:
    return LazyAdapter(query, keys, unique, columns=columns)
