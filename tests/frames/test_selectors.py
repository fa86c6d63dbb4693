"""A polars selector picks its columns, whatever dtypes stand beside them."""

import datetime as dt

import duckdb
import pandas as pd
import polars.selectors as cs
import pyarrow as pa
import pytest
from dateutil.tz import tzoffset

import tidyresample as tr

DAYS = pd.Series(pd.to_datetime(["2020-01-01", "2020-01-02"]))
ODD = {
    "cut": (pd.cut([1, 2], 2), cs.enum()),
    "ordered integers": (pd.Categorical([1, 2], ordered=True), cs.enum()),
    "levels that print alike": (pd.Categorical([1, "1"], [1, "1"], ordered=True), cs.enum()),
    "seconds": (DAYS.astype("M8[s]"), cs.datetime()),
    "duration in seconds": ((DAYS - DAYS).astype("m8[s]"), cs.duration()),
    "offset": (DAYS.dt.tz_localize(dt.timezone(dt.timedelta(minutes=330))), cs.datetime()),
    "dateutil": (DAYS.dt.tz_localize(tzoffset("Paris", 3600)), cs.datetime(time_zone="*")),
    "zone": (DAYS.dt.tz_localize("Europe/Paris"), cs.datetime(time_zone="Europe/Paris")),
    "sparse": (pd.arrays.SparseArray([1, 0]), cs.integer()),
    "list": (pd.array([[1], [2]], pd.ArrowDtype(pa.list_(pa.timestamp("s")))), cs.list()),
    "struct": (
        pd.array([{"a": 1}] * 2, pd.ArrowDtype(pa.struct([("a", pa.duration("s"))]))),
        cs.struct(),
    ),
    "period": (DAYS.dt.to_period("D"), ~cs.float()),
}


@pytest.mark.parametrize("kind", ODD)
def test_odd_pandas_dtypes(kind):
    values, selector = ODD[kind]
    split = tr.apparent(pd.DataFrame({"odd": values, "x": [1.0, 2.0]}))[0]
    assert list(split.analysis(cs.float())) == ["x"]
    assert list(split.analysis(selector)) == ["odd"]


def test_repeated_names_beside_the_selected_ones():
    df = pd.DataFrame([["a", "b", 1.0]], columns=["k", "k", "x"])
    assert list(tr.apparent(df)[0].analysis(cs.float())) == ["x"]


def test_seconds_in_duckdb():
    relation = duckdb.sql("SELECT 1 AS id, TIMESTAMP_S '2020-01-01' AS t")
    assert tr.hash_initial_split(relation, cs.integer()).training(cs.temporal()).columns == ["t"]
