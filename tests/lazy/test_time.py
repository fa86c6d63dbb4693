"""Time splits of a lazy table are range filters, on every engine."""

import datetime as dt
from decimal import Decimal
from functools import partial

import numpy as np
import polars as pl
import pytest

import tidyresample as tr
from tests.catalogue import FIXED
from tests.lazy.engines import ids, sides

TIMED = {name: FIXED[name] for name in FIXED if "index" in getattr(FIXED[name], "keywords", ())}
TIMED["purged_cv"] = partial(tr.purged_cv, index="t", v=3, label_end="end", embargo="1d")
STEPS = np.arange(12) // 2
START = np.datetime64("2024-11-03T03:00:00.000001")  # the clocks of St John's go back at 04:30 UTC
MOMENTS = pl.Series(START + STEPS * np.timedelta64(30, "m"))
INDEXES = {
    "int": pl.Series(2**60 + STEPS),
    "float32": pl.Series(STEPS / 10, dtype=pl.Float32),
    "float64": pl.Series(STEPS / 3 + 1e-9),
    "decimal": pl.Series([Decimal(int(i)) / 100 for i in STEPS], dtype=pl.Decimal(10, 2)),
    "date": pl.Series(np.datetime64("2024-01-01") + STEPS.astype("m8[D]")),
    "naive": MOMENTS,
    "zoned": MOMENTS.dt.replace_time_zone("UTC").dt.convert_time_zone("America/St_Johns"),
}


@pytest.fixture
def df(df):
    return df.with_columns(end=pl.col("t") + pl.duration(days=pl.col("id") % 4))


@pytest.mark.parametrize("by", [None, "shop"])
@pytest.mark.parametrize("name", TIMED)
def test_windows_are_those_of_the_eager_frame(engine, df, name, by):
    lazy, eager = (TIMED[name](each, by=by) for each in (engine.shuffled(df), df))
    assert repr(lazy) == repr(eager)
    ends = slice(None, None, len(eager) // 2)
    assert sides(lazy[ends], engine.read) == sides(eager[ends])
    assert engine.read(lazy[-1].analysis())["t"].is_sorted()


@pytest.mark.parametrize("kind", INDEXES)
def test_bounds_keep_their_last_digit(engine, kind):
    df = pl.DataFrame({"t.t": INDEXES[kind]}).with_row_index("id")
    parts = tr.initial_time_split(engine.table(df), 0.5, index="t.t", gap=1)
    assert [ids(engine.read(part)) for part in parts] == [[0, 1, 2, 3, 4, 5], [8, 9, 10, 11]]


@pytest.mark.parametrize("name", ["polars", "duck"])
def test_nanoseconds(request, name):
    engine = request.getfixturevalue(name)
    t = np.datetime64("2024-01-01", "ns") + STEPS.astype("m8[ns]")
    parts = tr.initial_time_split(
        engine.table(pl.DataFrame({"t": t, "id": range(12)})), 0.5, index="t"
    )
    assert [ids(engine.read(part)) for part in parts] == [[*range(6)], [*range(6, 12)]]


@pytest.mark.parametrize(
    "keys", [["it's", None], [float("nan"), None, 0.1], [True, None], [dt.date(2024, 1, 1), None]]
)
def test_a_missing_key_is_a_segment(engine, keys):
    df = pl.DataFrame({"key": keys * 3, "id": range(3 * len(keys))})
    windows = partial(tr.rolling_origin, initial=2, skip=5, index="id", by="key")
    assert sides(windows(engine.table(df)), engine.read) == sides(windows(df))


def test_a_collation_does_not_join_segments(sql_engine):
    df = pl.DataFrame({"key": [*"aAaAaA"], "id": [0, 0, 1, 1, 2, 2]})
    windows = partial(tr.rolling_origin, initial=2, index="id", by="key")
    assert sides(windows(sql_engine.caseless(df)), sql_engine.read) == [([0, 1], [2])] * 2


def test_the_filter_reaches_the_scan(engine, df, tmp_path):
    df.write_parquet(tmp_path / "t.parquet")
    split = tr.initial_time_split(engine.scan(tmp_path / "t.parquet"), index="id")
    scan = engine.plan(split.testing()).lower().partition("parquet")[2]
    assert any(word in scan for word in ("selection:", "filters:"))
    assert "45" in scan.replace(str(tmp_path).lower(), "")


def test_a_validation_set_stays_lazy(engine, df):
    lazy, eager = (
        tr.validation_set(tr.initial_validation_time_split(each, index="t", gap=1))
        for each in (engine.shuffled(df), df)
    )
    assert sides(lazy, engine.read) == sides(eager)
    assert ids(engine.read(lazy.data)) == ids(eager.data)


@pytest.mark.parametrize("name", ["rolling_origin", "purged_cv"])
def test_reversed_windows(engine, df, name):
    lazy, eager = (tr.reverse_splits(TIMED[name](each)[1:2]) for each in (engine.table(df), df))
    assert sides(lazy, engine.read) == sides(eager)


@pytest.mark.parametrize("index", [None, False])
def test_row_order_is_no_index(engine, df, index):
    with pytest.raises(TypeError, match="`index` must name .* no order of their own"):
        tr.rolling_origin(engine.table(df), index=index)


def test_other_splitters_point_to_the_hashed_ones(sql_engine, df):
    for splitter in (partial(tr.vfold_cv, row_id="id"), partial(tr.group_vfold_cv, group="g")):
        with pytest.raises(TypeError, match=r"`hash_vfold_cv`.*call `\.(pl|toPandas)\(\)`"):
            splitter(sql_engine.table(df))
