import os
import sys

import duckdb
import polars as pl
import pytest

from tests.catalogue import columns
from tests.lazy.engines import DuckDB, Polars, Spark

ZONE = "America/St_Johns"  # far from UTC, so that a conversion through it shows


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # starts fast
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.ansi.enabled": "true",
        "spark.sql.maxMetadataStringLength": "1000",
        "spark.sql.session.timeZone": ZONE,
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield Spark(session, tmp_path_factory)
    session.stop()


@pytest.fixture(scope="session")
def duck():
    with duckdb.connect() as connection:  # not the default one
        connection.execute(f"SET TimeZone = '{ZONE}'")
        yield DuckDB(connection)


@pytest.fixture(scope="session")
def polars():
    return Polars()


SQL_ENGINES = ["duck", pytest.param("spark", marks=pytest.mark.spark)]


@pytest.fixture(params=["polars", *SQL_ENGINES])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=SQL_ENGINES)
def sql_engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def df():
    return pl.DataFrame(columns())
