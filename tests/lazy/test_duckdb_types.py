"""A function of a DuckDB relation's batches sees, and leaves, every value as it is."""

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.tree import DecisionTreeClassifier

import tidyresample as tr
from tidyresample.frames.engines import open_query

READABLE = [
    *("true", "7::TINYINT", "9007199254740993", "18446744073709551615::UBIGINT"),
    *("0.1::FLOAT", "'nan'::DOUBLE", "'-0.0'::DOUBLE", "'inf'::DOUBLE"),
    *("12345678901234567890.123456789::DECIMAL(38, 9)", "DATE '1500-01-31'", "TIME '01:02:03.4'"),
    *("TIMESTAMP_NS '2020-01-01 00:00:00.123456789'", "TIMESTAMPTZ '1880-01-01 00:00:00+00'"),
    *("TIMESTAMPTZ '2020-11-01 04:45:00+00'", "'a'::ENUM('b', 'a')", "'nan'", "chr(0) || 'é'"),
    *("'{\"a\":  1}'::JSON", "'\\x00\\xff'::BLOB", "['a,b', NULL, 'NULL', ' ', '''']"),
    *("{'a': 'x''y', 'b': [1.5, NULL]}", "'9f016ed1-7c85-4757-ae7f-52445bcaacf3'::UUID"),
]
ONLY_CARRIED = [
    *("'infinity'::DATE", "INTERVAL '1 month 2 days 3 us'", "'12:00:00+02'::TIMETZ", "'101'::BIT"),
    *("170141183460469231731687303715884105727", "MAP {'a=': 1}", "NULL"),
]


def table(duck, values):
    """Three batches: one with no nulls, one with some, and one of nothing else."""
    present = "range < 2048 OR (range < 4096 AND range % 2 = 0)"
    columns = [f'CASE WHEN {present} THEN {value} END AS "c.{i}"' for i, value in enumerate(values)]
    return duck.connection.sql(f"SELECT range::DOUBLE AS x, {', '.join(columns)} FROM range(4100)")


def as_text(relation):
    return relation.select("COLUMNS(*)::VARCHAR").fetchall()


def test_unused_columns_keep_their_types_and_values(duck):
    relation = table(duck, READABLE + ONLY_CARRIED)
    doubled = open_query(relation).with_results(lambda rows: rows.select(y=pl.col("x") * 2), ["x"])
    assert doubled.native.types[:-1] == relation.types
    assert as_text(doubled.native.select("* EXCLUDE (y)")) == as_text(relation)
    assert doubled.native.filter("y IS DISTINCT FROM 2 * x").fetchall() == []


def test_used_columns_arrive_as_they_would_be_collected(duck):
    relation, seen = table(duck, READABLE), []

    def watch(rows):
        seen.append(rows)
        return rows.select(y="x")

    open_query(relation).with_results(watch, relation.columns).native.select("y").fetchall()
    assert_frame_equal(pl.concat(seen[1:]).sort("x"), relation.pl(), check_exact=True)


def test_a_value_that_would_change_is_refused(duck):
    relation = table(duck, ["union_value(n := 2)::UNION(n INT, s VARCHAR)"])
    copied = open_query(relation).with_results(lambda rows: rows.select(y="x"), ["x"])
    with pytest.raises(duckdb.Error, match="'c.0' holds UNION.* Leave it out"):
        copied.native.fetchall()


@pytest.mark.filterwarnings("ignore:No prediction")
@pytest.mark.parametrize("target", ["y", "label", "flag", "word"])
def test_a_final_model_predicts_beside_such_columns(duck, target):
    x = np.arange(30)
    train = pl.DataFrame({"x": x, "c.0": x % 3, "y": x**2, "label": x // 10, "flag": x > 9})
    train = train.with_columns(word=pl.col("label").cast(pl.String))
    model = ["y ~ x + `c.0`"] if target == "y" else [DecisionTreeClassifier(), target, ["x"]]
    final = tr.refit(tr.fit_resamples(tr.vfold_cv(train, 2, strata="label", seed=1), *model))
    relation = table(duck, ["1", "DATE '2020-01-31'", "1.25", "'[1]'::JSON", "9007199254740993"])
    expected = relation.pl().hstack(final.predict(relation.pl()))
    assert_frame_equal(final.predict(relation).pl().sort("x"), expected)
