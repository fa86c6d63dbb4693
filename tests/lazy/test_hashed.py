"""The hashed splitters give every engine the rows that they give an eager frame."""

import datetime as dt
from decimal import Decimal
from functools import partial

import duckdb
import polars as pl
import pytest

import tidyresample as tr
from tests.lazy.engines import DuckDB, ids, sides

HASHED = {
    "vfold": partial(tr.hash_vfold_cv, v=2, repeats=2, seed=3),
    "mc": partial(tr.hash_mc_cv, prop=0.6, times=2),
    "bootstraps": partial(tr.hash_bootstraps, times=2),
    "initial": lambda data, key: [tr.hash_initial_split(data, key)],
}
STEPS = range(-15, 15)
MOMENTS = pl.Series([dt.datetime(1970, 1, 1) + i * dt.timedelta(400, 77, 13) for i in STEPS])
KEYS = {
    "int8": pl.Series(STEPS, dtype=pl.Int8),
    "extremes": pl.Series([-(2**63), 2**63 - 1, *(i * 2**58 + i for i in STEPS)]),
    "uint64": pl.Series([2**64 - 1 - i**2 * 1000 for i in STEPS], dtype=pl.UInt64),
    "float": pl.Series([i * 1e14 for i in STEPS]),
    "decimal": pl.Series([Decimal(i * 10**30 + i) for i in STEPS], dtype=pl.Decimal(38, 2)),
    "text": pl.Series(
        ["", " ", "a", "A", "a ", "é", "e\u0301", "日本", "😀", "it's", *map(str, STEPS)]
    ),
    "category": pl.Series(map(str, STEPS)).cast(pl.Categorical),
    "date": MOMENTS.dt.date(),
    "naive": MOMENTS,
    "zoned": MOMENTS.dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
}


@pytest.mark.parametrize("name", HASHED)
def test_a_query_that_reorders_its_rows_gives_the_eager_sides(engine, df, name):
    rs = HASHED[name](engine.shuffled(df), ["g", "shop"])
    assert sides(rs, engine.read) == sides(HASHED[name](df, ["g", "shop"]))
    assert engine.read(rs[0].analysis()).columns == df.columns


def test_the_shuffled_queries_do_reorder(engine, df):
    query = engine.shuffled(df)
    first, second = (engine.read(engine.where(query, "id >= 0"))["id"] for _ in range(2))
    assert first.to_list() != second.to_list()


@pytest.mark.parametrize("kind", KEYS)
def test_each_kind_of_key_is_hashed_alike(engine, kind):
    df = pl.DataFrame({"key": KEYS[kind]}).with_row_index("id")
    split = partial(tr.hash_initial_split, key="key", prop=0.5)
    expected = ids(split(df).testing())
    assert ids(engine.read(split(engine.table(df)).testing())) == expected
    assert ids(split(df.to_pandas()).testing()) == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([1, None], "has missing values"),
        (["a", None], "has missing values"),
        ([1.0, float("nan")], "has missing values"),
        ([dt.date(2024, 1, 1), None], "has missing values"),
        ([1.0, 1.5], "holds fractions"),
        ([1.0, float("inf")], "holds fractions"),
        ([1.0, 2.0**53], "too large to be exact"),
        ([Decimal("1.0"), Decimal("1.5")], "holds fractions"),
    ],
)
def test_a_bad_key_is_an_error_when_either_side_is_read(engine, keys, message):
    df = pl.DataFrame({"key": keys, "id": [0, 1]})
    for side in tr.hash_initial_split(engine.table(df), "key"):
        with pytest.raises(Exception, match=message):
            engine.read(side)


def test_dropping_the_missing_keys_is_a_remedy(engine, tmp_path):
    pl.DataFrame({"key": [1, None, 2, 3], "id": range(4)}).write_parquet(tmp_path / "t.parquet")
    for sql in ("key IS NOT NULL", "id <> 1"):
        query = engine.where(engine.scan(tmp_path / "t.parquet"), sql)
        parts = map(engine.read, tr.hash_initial_split(query, "key"))
        assert ids(pl.concat(parts)) == [0, 2, 3]


def test_a_key_of_another_type_is_refused_at_once(engine):
    with pytest.raises(TypeError, match="'flag' must hold integers, text or dates"):
        tr.hash_vfold_cv(engine.table(pl.DataFrame({"flag": [True]})), "flag")


def test_making_and_printing_read_nothing(engine, df):
    query = engine.unreadable(df)
    assert repr(tr.hash_initial_split(query, "g")) == "<Split: lazy>\n# key: g\n# seed: 0"
    for rs in (tr.hash_vfold_cv(query, "g", v=3), tr.hash_bootstraps(query, "g", 3)):
        assert "3 splits of a lazy table" in repr(rs)
        assert "lazy" in rs._repr_html_()
        assert repr(rs[0]).endswith("1: lazy>")
        assert rs.assign(n=lambda split: 1).filter(n=1).collect("n")["n"].to_list() == [1, 1, 1]
        assert rs.notes().is_empty()
        assert type(rs[1].analysis()) is type(query)
        with pytest.raises(Exception, match="it was read|division by zero"):
            engine.read(rs[1].analysis())


@pytest.mark.parametrize("name", ["a.b", 'say "x" `y`', "^g$", "it's {0}", "STEP2"])
def test_odd_names(engine, df, name):
    df = df.select("id", "g").rename({"g": name})
    for splitter in (HASHED["initial"], HASHED["bootstraps"]):
        split = splitter(engine.table(df), name)[0]
        assert engine.read(split.analysis()).sort("id").equals(splitter(df, name)[0].analysis())


def test_columns_need_not_hold_the_key(engine, df):
    split = tr.hash_initial_split(engine.table(df), "g")
    assert engine.read(split.training(["x", "id"])).columns == ["x", "id"]
    with pytest.raises(ValueError, match="'z', which is not a column"):
        split.training("z")


def test_sizes_and_reports_come_from_the_keys(engine, df):
    lazy, eager = (tr.hash_vfold_cv(each, "g", v=3) for each in (engine.shuffled(df), df))
    assert lazy.to_frame().drop("splits").equals(eager.to_frame().drop("splits"))
    assert lazy.balance("y").equals(eager.balance("y"))
    assert lazy.fingerprint_by("id") == eager.fingerprint_by("id")
    stacked = [rs.stack("assessment", ["id", "x"]).sort("id") for rs in (lazy, eager)]
    assert stacked[0].equals(stacked[1])
    assert sides(tr.from_tidy(df, lazy.tidy("id"), row_id="id")) == sides(eager)


def test_tables_made_from_hashed_ones_stay_lazy(engine, df):
    lazy, eager = (tr.hash_vfold_cv(each, "g", v=2) for each in (engine.table(df), df))
    for remade in (tr.reverse_splits, partial(tr.reshuffle_rset, seed=5)):
        assert sides(remade(lazy), engine.read) == sides(remade(eager))


def test_a_collation_does_not_join_keys(sql_engine):
    df = pl.DataFrame({"key": [*"abcdefghABCDEFGH"], "id": range(16)})
    table = sql_engine.caseless(df)
    folds = partial(tr.hash_vfold_cv, key="key", v=2)
    assert sides(folds(table), sql_engine.read) == sides(folds(df))


def test_a_duckdb_uuid_is_its_text(duck):
    table = duck.connection.sql("SELECT md5(range::TEXT)::UUID AS key, range AS id FROM range(30)")
    folds = partial(tr.hash_vfold_cv, key="key", v=2)
    assert sides(folds(table), duck.read) == sides(folds(table.pl())) == sides(folds(table.df()))


def test_a_plan_grows_in_step_with_the_key(engine, df, tmp_path):
    df.write_parquet(tmp_path / "t.parquet")
    narrow, wide = (
        tr.hash_initial_split(engine.scan(tmp_path / "t.parquet"), key).testing()
        for key in ("g", ["g", "id", "t", "shop"])
    )
    assert len(engine.plan(wide)) < 6 * len(engine.plan(narrow))


def test_other_filters_reach_the_scan(engine, df, tmp_path):
    df.write_parquet(tmp_path / "t.parquet")
    table, sql = engine.scan(tmp_path / "t.parquet"), "x < 0.125"
    queries = [tr.hash_initial_split(engine.where(table, sql), "g").testing()]
    if not isinstance(engine, DuckDB):  # which moves no filter past the check for missing keys
        queries.append(engine.where(tr.hash_initial_split(table, "g").testing(), sql))
    for query in queries:
        assert "0.125" in engine.plan(query).lower().partition("parquet")[2]


def test_two_connections_with_the_same_table_name_stay_apart():
    with duckdb.connect() as first, duckdb.connect() as second:
        for connection, start in ((first, 0), (second, 100)):
            connection.execute(f"CREATE TABLE t AS SELECT range + {start} AS id FROM range(100)")
        split = tr.hash_initial_split(second.table("t"), "id")
        assert ids(pl.concat(side.pl() for side in split)) == list(range(100, 200))
        second.execute("INSERT INTO t SELECT range FROM range(100)")  # a side is a live query
        assert ids(pl.concat(side.pl() for side in split)) == list(range(200))


@pytest.mark.spark
def test_spark_needs_no_ansi_mode(spark, df):
    spark.session.conf.set("spark.sql.ansi.enabled", "false")
    try:
        assert sides(HASHED["mc"](spark.table(df), "g"), spark.read) == sides(HASHED["mc"](df, "g"))
        with pytest.raises(Exception, match="has missing values"):
            spark.read(HASHED["mc"](spark.table(pl.DataFrame({"g": [1, None]})), "g")[0].analysis())
    finally:
        spark.session.conf.set("spark.sql.ansi.enabled", "true")
