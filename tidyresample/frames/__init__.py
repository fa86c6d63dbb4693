"""The only code that knows pandas, polars or narwhals."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

from narwhals import dependencies

from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.engines import open_query

# Methods by which other tables become frames. Spark's `collect` gives none, so it comes last.
_CONVERSIONS = ("to_pandas", "toPandas", "compute", "to_df", "to_frame", "collect")


def is_frame(value: object) -> bool:
    return dependencies.is_pandas_dataframe(value) or dependencies.is_polars_dataframe(value)


def is_series(value: object) -> bool:
    return dependencies.is_pandas_series(value) or dependencies.is_polars_series(value)


def wrap(frame: Any) -> FrameAdapter:
    """Adapt a frame that nobody will edit while we use it."""
    library = "pandas" if dependencies.is_pandas_dataframe(frame) else "polars"
    return adapter_of(library)(frame)


def blank_frame(library: str) -> FrameAdapter:
    """An empty frame, by which to make columns and frames of that library."""
    return wrap(adapter_of(library).build({}))


@cache
def adapter_of(library: str) -> type[FrameAdapter]:
    # Imported on use, so that either library works without the other.
    if library == "pandas":
        from tidyresample.frames.pandas_adapter import PandasAdapter

        return PandasAdapter
    from tidyresample.frames.polars_adapter import PolarsAdapter

    return PolarsAdapter


def open_table(data: object) -> FrameAdapter:
    """Adapt the user's frame as `open_frame` does, or a lazy query without reading its data."""
    query = open_query(data)
    if query is None:
        return open_frame(data)
    from tidyresample.frames.lazy_adapter import LazyAdapter

    return LazyAdapter(query)


def collected(
    value: Any, needed: Callable[[list[Hashable]], Sequence[Hashable]] | None = None
) -> Any:
    """A lazy query as an eager polars frame, and anything else as it is.

    `needed` picks the columns to collect from those that the query has. By default all are.
    """
    query = open_query(value)
    if query is None:
        return value
    if needed is not None:
        query = query.keep(needed(query.columns))
    return query.collect()


def open_frame(data: object, name: str = "data") -> FrameAdapter:
    """Check the user's frame, and take a snapshot that later edits cannot reach."""
    if not is_frame(data):
        package = type(data).__module__.partition(".")[0]
        kind = f"{package}.{type(data).__name__}".removeprefix("builtins.")
        raise TypeError(
            f"`{name}` must be a pandas or polars DataFrame, not {kind}. {_remedy(data)}"
        )
    source = wrap(wrap(data).snapshot())
    if not source.n or not source.columns:
        empty = "rows" if source.columns else "columns"
        raise ValueError(f"`{name}` has no {empty}. Check the step that loads or filters it.")
    return source


def _remedy(data: object) -> str:
    """Advice on how to get a frame from what was passed in place of one."""
    if is_series(data):
        return "Call `.to_frame()` on a column first. For one row, slice the frame, as in `df[:1]`."
    if hasattr(type(data), "fingerprint_by"):  # one of our tables
        return "Pass its `.data`."
    if hasattr(type(data), "training") and hasattr(type(data), "testing"):  # one of our splits
        return (
            "Pass one of its parts: `split.training()` to resample or fit, or `split.testing()` "
            "to score a final model."
        )
    for method in _CONVERSIONS:
        if hasattr(type(data), method):
            return f"Call `.{method}()` on it first."
    if hasattr(type(data), "agg"):  # a grouped frame
        return 'Pass the frame itself and name the keys in `by=`, as in `vfold_cv(df, by="shop")`.'
    if hasattr(type(data), "__arrow_c_stream__"):
        return "Convert it with `pl.DataFrame(data)`."
    return "Build one with `pd.DataFrame(...)` or `pl.DataFrame(...)`."
