"""Evaluating a polars expression on many sets of rows in one query."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from narwhals import dependencies

from tidyresample.arrays.rows import Array

if TYPE_CHECKING:
    import polars

    Expr: TypeAlias = polars.Expr

# From a column's name to the rows at which it is read, and any signs that flip its values.
Origin: TypeAlias = Callable[[str], tuple[Array, Array | None]]
Take: TypeAlias = Callable[[str, Array], Array]  # the same, done for a column's array

_PROBE_ROWS = 1000
_MOST_GROUPED_ROWS = 4000  # for longer sets, a query each is faster than `group_by`


def is_expression(value: object) -> bool:
    pl = dependencies.get_polars()
    return pl is not None and isinstance(value, pl.Expr)


class Aggregation:
    """An expression on a frame. On any set of rows it gives what `select` on them would."""

    def __init__(self, frame: Any, expression: "Expr") -> None:
        if not dependencies.is_polars_dataframe(frame):
            raise TypeError(
                "A polars expression needs a polars frame. On pandas, use `tr.stats.vectorized`, "
                'as in tr.stats.vectorized(np.mean, "x").'
            )
        self.pl = dependencies.get_polars()
        self.expression = expression
        schema = frame.lazy().select(expression).collect_schema()
        self.names: list[str] = schema.names()
        self._require_numbers(schema)
        self.frame = self._narrowed(frame).rechunk()
        plain = (self.pl.Float64, self.pl.Float32, self.pl.Int64, self.pl.Int32)
        self.arrays = {
            series.name: series.to_numpy()
            for series in self.frame
            if series.dtype in plain and not series.null_count()
        }
        longest_name = max(map(len, [*self.names, *self.frame.columns]))
        self.key = "_" * (longest_name + 1)  # a name for the sets' numbers, which no column has

    def __call__(self, origin: Origin, take: Take, offsets: Array) -> Array:
        """The expression's values on each set of rows, as (set, output).

        `origin` and `take` read a column for all the sets, end to end and bounded by `offsets`.
        """
        columns = [self._gathered(series, origin, take) for series in self.frame]
        frame = self.pl.DataFrame(columns)
        n_sets = len(offsets) - 1
        are_short = n_sets > 1 and offsets[-1] < _MOST_GROUPED_ROWS * n_sets
        if are_short and self._can_group:
            return self._by_group(frame, offsets)
        return self._one_by_one(frame, offsets)

    def _gathered(self, series: Any, origin: Origin, take: Take) -> Any:
        """One column's values in all the sets, end to end."""
        if series.name in self.arrays:  # NumPy takes half the time
            return self.pl.Series(series.name, take(series.name, self.arrays[series.name]))
        rows, signs = origin(series.name)
        gathered = series.gather(rows)
        return gathered if signs is None else gathered * self.pl.Series(signs)

    def _by_group(self, frame: Any, offsets: Array) -> Array:
        """The values as (set, output), from one `group_by` on the sets' numbers."""
        sizes = np.diff(offsets)
        key = self.pl.Series(self.key, np.arange(len(sizes), dtype=np.uint32).repeat(sizes))
        result = frame.group_by(key.set_sorted()).agg(self.expression)
        values = np.empty((len(sizes), len(self.names)))
        set_numbers, *outputs = result.get_columns()
        values[set_numbers.to_numpy()] = self._floats(outputs)
        if not sizes.all():  # an empty set is no group
            values[sizes == 0] = self._one_by_one(frame, np.zeros(2, dtype=np.intp))
        return values

    def _one_by_one(self, frame: Any, offsets: Array) -> Array:
        """The values as (set, output), from a query for each set."""
        parts = [frame.slice(start, stop - start) for start, stop in pairwise(offsets.tolist())]
        results = self.pl.collect_all(
            [part.lazy().select(self.expression) for part in parts],
            engine="in-memory",
            optimizations=self.pl.QueryOptFlags.none(),  # as `select` runs on a frame
        )
        return np.array(list(map(self._row, parts, results)), dtype=float)

    def _row(self, part: Any, result: Any) -> tuple[Any, ...]:
        """The outputs for one set. An empty set may give no row, and then has NaN."""
        if not part.height and not result.height:
            return (np.nan,) * len(self.names)
        self._require_one_value(result.height)
        return tuple(result.row(0))

    def _floats(self, columns: list[Any]) -> Array:
        """The outputs of a `group_by`, as (set, output)."""
        floats = []
        for series in (column.alias("") for column in columns):
            if series.dtype == self.pl.List:  # what a group gives if polars cannot know its length
                for length in series.list.len().unique():
                    self._require_one_value(length)
                series = series.list.first()
            floats.append(series.cast(self.pl.Float64).to_numpy())
        return np.column_stack(floats)

    def _narrowed(self, frame: Any) -> Any:
        """The frame with only the columns that the expression reads, if that is safe.

        Only polars' optimiser knows those that a selector matches. So a trial on the first rows
        watches which columns it asks for.
        """
        read: set[str] = set()

        def watch(part: Any) -> Any:
            read.update(part.columns)
            return part

        probe = frame.head(_PROBE_ROWS)
        watched = probe.lazy().map_batches(
            watch, projection_pushdown=True, validate_output_schema=False
        )
        try:
            watched.select(self.expression).collect(engine="in-memory")
            narrow = self.pl.DataFrame([series for series in frame if series.name in read])
            expected = probe.select(self.expression)  # a lazy query may round otherwise
            # `pl.nth` and its like choose by position, which narrowing would change.
            same = narrow.head(_PROBE_ROWS).select(self.expression).equals(expected)
        except Exception:  # if the fault is the expression's, it is raised again on the data
            return frame
        return narrow if same and narrow.width else frame

    @cached_property
    def _can_group(self) -> bool:
        """Whether `group_by` gives what `select` does. A window or a Python function may not."""
        n = min(self.frame.height, _PROBE_ROWS)
        # Two sets that differ: the first rows, and those rows without their first third.
        first = self.frame.head(n)
        probe = first.vstack(first.slice(n // 3))
        offsets = np.array([0, n, probe.height])
        try:
            grouped = self._by_group(probe, offsets)
            selected = self._one_by_one(probe, offsets)
        except Exception:  # as above
            return False
        return bool(np.allclose(grouped, selected, rtol=1e-6, atol=1e-12, equal_nan=True))

    def _require_numbers(self, schema: Any) -> None:
        if not self.names:
            raise ValueError(f"The expression {self.expression} matches no column. Name one.")
        also_allowed = (self.pl.Boolean, self.pl.Null, self.pl.Unknown)
        for name, dtype in schema.items():
            if not dtype.is_numeric() and dtype not in also_allowed:
                raise TypeError(
                    f"An expression must give one number, but {name!r} is {dtype}. End it with an "
                    "aggregation such as `.mean()`, on numbers."
                )

    def _require_one_value(self, length: int) -> None:
        if length != 1:
            raise ValueError(
                f"An expression must give one value for a replicate, but {self.expression} gave "
                f"{length:,}. End it with an aggregation such as `.mean()`."
            )
