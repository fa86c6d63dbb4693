"""A polars `LazyFrame`."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from tidyresample.arrays.rows import Array
from tidyresample.frames.engines.query import Expression, Query
from tidyresample.frames.polars_adapter import PolarsAdapter

_MOST_SPAN_A_ROW = 32  # a lookup table takes a byte for each id in its span


class PolarsQuery(Query):
    kind, to_polars = "LazyFrame", ".collect()"
    portable = joins = True

    def collect(self) -> Any:
        return self.native.collect(engine="streaming")

    def column(self, name: Hashable) -> Expression:
        """The column of exactly this name, even one that `pl.col` would read as a pattern."""
        text = str(name)
        is_pattern = text == "*" or (text.startswith("^") and text.endswith("$"))
        return pl.nth(self.columns.index(name)) if is_pattern else pl.col(text)

    exact = ascending = column

    def floats(self, name: Hashable) -> Expression:
        return self.column(name).cast(pl.Float64)

    def key_numbers(self, name: Hashable, modulus: int) -> Expression:
        # No polars expression gives MD5, or raises an error of ours.
        numbers = partial(_key_numbers, name, modulus)
        return self.column(name).map_batches(numbers, pl.UInt64, is_elementwise=True)

    def constant(self, value: float) -> Expression:
        return pl.lit(value)

    def literal(self, name: Hashable, value: Any) -> Expression:
        """The one value of a Series, as a constant to compare with the column `name`."""
        if value.dtype.is_temporal():  # Python's own times have no nanoseconds
            return pl.lit(value.to_physical()[0], pl.Int64).cast(value.dtype)
        return pl.lit(value[0], None if self.is_text(name) else value.dtype)

    def is_null(self, values: Expression) -> Expression:
        return values.is_null()

    def is_nan(self, values: Expression) -> Expression:
        return values.is_nan()

    def choose(self, condition: Expression, yes: Expression, no: Expression) -> Expression:
        return pl.when(condition).then(yes).otherwise(no)

    def with_column(self, name: str, values: Expression) -> Self:
        return type(self)(self.native.with_columns(values.alias(name)))

    def appended(
        self, function: Callable[[Any], Any], example: Any, inputs: Sequence[Hashable]
    ) -> Self:
        """The query with the columns that `function` makes of `inputs`, typed as in `example`."""

        def of_batch(rows: Any) -> Any:
            if not len(rows):
                return rows.hstack(example.clear())
            read = pl.DataFrame([rows.get_column(name) for name in inputs])
            return rows.hstack(function(read).cast(example.schema))

        batches = self.native.map_batches(
            of_batch,
            schema={**self.native.collect_schema(), **example.schema},
            streamable=True,
            predicate_pushdown=False,
            projection_pushdown=False,
            slice_pushdown=False,
        )
        return type(self)(batches)

    def repeat(self, name: str) -> Self:
        """Each row as many times as that column says, by exploding a list of that length."""
        drawn = self.filter(pl.col(name) > 0).with_column(name, pl.int_ranges(pl.col(name)))
        return type(self)(drawn.native.explode(name))

    def among(self, keys: Any) -> Self:
        """The rows whose keys are in an eager frame."""
        if keys.width == 1 and _are_dense_ids(keys.to_series()):
            return self._among_ids(keys.to_series())
        on = keys.columns
        return type(self)(self.native.join(keys.lazy(), on=on, how="semi", nulls_equal=True))

    def _among_ids(self, ids: Any) -> Self:
        """`among` by a table of flags, which is several times faster than a join."""
        start = ids.min() - 1  # the table has a spare False at each end
        chosen = np.zeros(ids.max() + 2 - start, dtype=bool)
        chosen[ids.cast(pl.Int64).to_numpy() - start] = True
        column = self.column(ids.name).cast(pl.Int64, strict=False)
        look_up = partial(_look_up, chosen, start)
        return self.filter(column.map_batches(look_up, pl.Boolean, is_elementwise=True))

    def drawn(self, draws: Any, on: Sequence[Hashable]) -> Self:
        """For each row of the eager `draws` in turn, the query's rows that match it `on` the keys.

        Any other column of `draws` is added, or replaces the query's column of that name.
        """
        kept = self.keep([name for name in self.columns if name in on or name not in draws.columns])
        joined = draws.lazy().join(kept.native, on=on, nulls_equal=True, maintain_order="left")
        return type(self)(joined).keep(list(dict.fromkeys([*self.columns, *draws.columns])))


def _key_numbers(name: Hashable, modulus: int, keys: Any) -> Any:
    """A batch's key numbers as unsigned integers, whose remainders take polars half the time."""
    numbers = PolarsAdapter(keys.to_frame(str(name))).key_numbers(name, modulus)
    if numbers.min(initial=0) < 0:
        numbers = numbers % modulus
    return pl.Series(numbers.view(np.uint64))


def _are_dense_ids(ids: Any) -> bool:
    """Whether these are integers close enough together for a table of flags, like row numbers."""
    if not ids.dtype.is_integer() or not len(ids) or ids.null_count():
        return False
    low = ids.min()
    high = ids.max()
    return bool(high - low < _MOST_SPAN_A_ROW * len(ids) and max(-low, high) < 2**62)


def _look_up(chosen: Array, start: int, ids: Any) -> Any:
    """Each id's flag, in a table that begins at `start`. Its ends stand for every id beyond."""
    return pl.Series(chosen.take(ids.fill_null(start).to_numpy() - start, mode="clip"))
