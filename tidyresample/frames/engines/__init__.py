"""Lazy queries: a polars `LazyFrame`, a DuckDB relation or a Spark `DataFrame`."""

from typing import Any

from narwhals import dependencies

from tidyresample import checks
from tidyresample.frames.engines.query import Query


def open_query(data: Any) -> Query | None:
    """None if `data` is no lazy query. An engine is imported only when its frame is seen."""
    if dependencies.is_polars_lazyframe(data):
        from tidyresample.frames.engines.polars_query import PolarsQuery

        return PolarsQuery(data)
    if dependencies.is_duckdb_relation(data):
        from tidyresample.frames.engines.duckdb_query import DuckDBQuery

        _require_results("duckdb")
        return DuckDBQuery(data)
    if dependencies.is_pyspark_dataframe(data) or dependencies.is_pyspark_connect_dataframe(data):
        from tidyresample.frames.engines.spark_query import SparkQuery

        _require_results("spark")
        return SparkQuery(data)
    return None


def _require_results(extra: str) -> None:
    """Results come back through Arrow, as polars frames."""
    for module in ("polars", "pyarrow"):
        checks.require_extra(module, extra)
