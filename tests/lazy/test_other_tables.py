"""Engines are imported only when they are used, and other tables are told how to convert."""

import re
import subprocess
import sys

import polars as pl
import pytest

import tidyresample as tr
from tests.lazy.engines import sides


def in_dask(df):
    import dask.dataframe as dd

    return dd.from_pandas(df.to_pandas(), npartitions=2)


OTHERS = {
    "pyarrow": lambda df: df.to_arrow(),
    "pyarrow batch": lambda df: df.to_arrow().to_batches()[0],
    "pyarrow stream": lambda df: df.to_arrow().to_reader(),
}


@pytest.mark.slow
def test_no_engine_is_imported_unless_it_is_used():
    script = (
        "import sys, polars as pl, tidyresample as tr;"
        "data = pl.LazyFrame({'id': range(99)});"
        "tr.hash_initial_split(data, 'id').training().collect();"
        "tr.vfold_cv(data, row_id='id').balance('id');"
        "tr.int_pctl(tr.hash_bootstraps(data, 'id', 999), tr.stats.mean('id'));"
        "print(*{'duckdb', 'pyspark', 'py4j'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


def test_a_missing_extra_is_named(duck, df, monkeypatch):
    table = duck.table(df)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[duckdb\]"'):
        tr.hash_vfold_cv(table, "g")


@pytest.mark.parametrize(
    "convert",
    [*OTHERS.values(), pytest.param(in_dask, marks=pytest.mark.slow)],
    ids=[*OTHERS, "dask"],
)
def test_the_advised_conversion_works(df, convert):
    data = convert(df)
    with pytest.raises(TypeError, match="must be a pandas or polars DataFrame") as error:
        tr.hash_vfold_cv(data, "g", v=2)
    advice = re.findall("`(.+?)`", str(error.value))[-1]
    converted = eval("data" * advice.startswith(".") + advice, {"data": data, "pl": pl})
    assert sides(tr.hash_vfold_cv(converted, "g", v=2)) == sides(tr.hash_vfold_cv(df, "g", v=2))
