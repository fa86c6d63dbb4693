"""On a `LazyFrame`, a splitter gives the rows that it gives the collected frame."""

import pickle
from functools import partial

import numpy as np
import polars as pl
import pytest

import tidyresample as tr
from tests.catalogue import SINGLE, WITH_BY, columns
from tests.lazy.engines import ids, sides
from tests.support import col
from tidyresample.frames import lazy_adapter

BY_ROW = ["vfold_cv", "mc_cv", "bootstraps", "clustering_cv", "loo_cv", "lpo_cv", "apparent"]
BY_KEY = ["group_vfold_cv", "group_mc_cv", "group_bootstraps", "block_bootstraps"]
ROW_IDS = {
    "dense": pl.col("id") - 7,
    "sparse": pl.col("id") * 10**12,
    "unsigned": pl.col("id").cast(pl.UInt64) + pl.lit(2**63, pl.UInt64),
    "text": pl.col("id").cast(pl.String),
}
FOLDS = partial(tr.vfold_cv, v=3, strata="y", row_id="id", seed=1)


@pytest.mark.parametrize("by", [None, "shop"])
@pytest.mark.parametrize("name", BY_ROW)
def test_row_splitters_give_the_frames_of_the_sorted_data(polars, df, name, by):
    lazy = WITH_BY[name](polars.shuffled(df), by=by, row_id="id")
    eager = WITH_BY[name](df, by=by)
    assert lazy.fingerprint == eager.fingerprint
    for k in (0, -1):
        assert all(a.collect().equals(b) for a, b in zip(lazy[k], eager[k], strict=True))


@pytest.mark.filterwarnings("ignore::tidyresample.ResampleWarning")
@pytest.mark.parametrize("by", [None, "shop"])
@pytest.mark.parametrize("name", BY_KEY)
def test_groups_and_times_need_no_row_id(polars, df, name, by):
    lazy, eager = (WITH_BY[name](each, by=by) for each in (polars.shuffled(df), df))
    assert repr(lazy) == repr(eager)
    assert sides(lazy, polars.read) == sides(eager)


@pytest.mark.parametrize("by", [None, "shop"])
@pytest.mark.parametrize("splitter", [tr.permutations, tr.sign_flips])
def test_rearranged_columns_are_those_of_the_sorted_data(polars, df, splitter, by):
    splitter = partial(splitter, times=99, apparent=True, by=by, seed=1)
    lazy, eager = splitter(polars.shuffled(df), "x", row_id="id"), splitter(df, "x")
    for k in (0, -1):
        assert lazy[k].analysis().collect().equals(eager[k].analysis())
    statistic = tr.stats.corr("x", "g")
    assert tr.p_value(lazy, statistic).equals(tr.p_value(eager, statistic))


def test_blocks_keep_their_order(polars, df):
    lazy, eager = (WITH_BY["block_bootstraps"](each)[0] for each in (polars.shuffled(df), df))
    assert lazy.analysis().collect()["t"].equals(eager.analysis()["t"])


def test_draws_are_numbered(polars, df):
    draws = partial(tr.group_bootstraps, group="g", times=1, draw_id="draw", seed=1)
    for lazy, eager in zip(draws(polars.shuffled(df))[0], draws(df)[0], strict=True):
        assert lazy.collect().sort("draw", "id").equals(eager.sort("draw", "id"))


@pytest.mark.parametrize("name", [name for name in SINGLE if "initial" in name])
def test_initial_splits(polars, df, name):
    options = {} if name.startswith(("group", "hash")) or "time" in name else {"row_id": "id"}
    lazy, eager = SINGLE[name](polars.shuffled(df), **options), SINGLE[name](df)
    assert [ids(part.collect()) for part in lazy] == [ids(part) for part in eager]
    if isinstance(lazy, tr.ThreeWaySplit):
        assert sides(tr.validation_set(lazy), polars.read) == sides(tr.validation_set(eager))
        assert ids(tr.validation_set(lazy).data.collect()) == ids(tr.validation_set(eager).data)


@pytest.mark.parametrize("kind", ROW_IDS)
def test_any_unique_column_is_a_row_id(polars, df, kind):
    df = df.with_columns(key=ROW_IDS[kind])
    lazy = FOLDS(polars.shuffled(df), row_id="key")
    assert sides(lazy, polars.read) == sides(FOLDS(df.sort("key"), row_id=None))


@pytest.mark.parametrize("by", [None, "shop"])
def test_row_id_makes_an_eager_split_ignore_row_order(make, by):
    order = np.random.default_rng(1).permutation(60)
    shuffled = make({name: np.array(values)[order] for name, values in columns().items()})
    mine, theirs = FOLDS(shuffled, by=by), FOLDS(make(columns()), by=by, row_id=None)
    for a, b in zip(mine, theirs, strict=True):
        assert col(a.assessment(), "id") == col(b.assessment(), "id")
    assert sides(tr.from_tidy(shuffled, mine.tidy())) == sides(mine)


@pytest.mark.parametrize(
    ("row_id", "message"),
    [(None, "with_row_index"), ("g", "40 of its values are repeats"), ("gap", "is missing in 1 ")],
)
def test_a_row_id_must_identify_rows(df, row_id, message):
    query = df.lazy().with_columns(gap=pl.col("id").replace(3, None))
    with pytest.raises((TypeError, ValueError), match=message):
        FOLDS(query, row_id=row_id)


def test_the_advice_for_a_table_without_ids_works(df, tmp_path):
    df.write_parquet(tmp_path / "t.parquet")
    rs = FOLDS(pl.scan_parquet(tmp_path / "t.parquet").with_row_index("row_id"), row_id="row_id")
    assert sides(rs, pl.LazyFrame.collect) == sides(FOLDS(df))


def test_only_the_keys_are_collected(df):
    query = df.lazy().with_columns(pl.col("shop").cast(pl.Int64))  # fails if it is read
    assert len(FOLDS(query)[0].assessment("x").collect()) == 20
    assert "3 splits of 60 rows" in repr(tr.group_vfold_cv(query, "g", v=3, strata="y", seed=1))


def test_reports_match_the_eager_ones(polars, df):
    lazy, eager = FOLDS(polars.shuffled(df)), FOLDS(df)
    assert lazy.to_frame().drop("splits").equals(eager.to_frame().drop("splits"))
    assert lazy.stack().equals(eager.stack())
    assert lazy.balance("shop").equals(eager.balance("shop"))
    assert lazy.data.collect().equals(df)
    assert sides(tr.from_tidy(df[::-1], lazy.tidy(), row_id="id")) == sides(eager)
    assert sides(tr.manual_rset([lazy[2], lazy[0]]), polars.read) == sides([eager[2], eager[0]])
    assert sides(tr.reverse_splits(lazy), polars.read) == sides(tr.reverse_splits(eager))


def test_columns_that_are_read_apart_stay_on_their_rows(polars, df):
    rs = tr.group_vfold_cv(polars.shuffled(df), "g", v=3, seed=1)
    apart = [rs.stack("assessment", name)[name] for name in ("y", "shop", "x", "id")]
    assert pl.DataFrame(apart).sort("id").equals(df.select("y", "shop", "x", "id"))


def test_what_goes_by_position_says_what_to_call(df):
    grouped = tr.group_vfold_cv(df.lazy(), "g")
    for call in (FOLDS(df.lazy()).as_cv, FOLDS(df.lazy()).fold_column, grouped.tidy):
        with pytest.raises(TypeError, match=r"same splits of `data\.collect\(\)`"):
            call()
    with pytest.raises(TypeError, match=r"Call `\.collect\(\)`"):
        tr.make_splits(df.lazy(), [0])


def test_a_changed_source_is_noticed(df, tmp_path):
    df.write_csv(tmp_path / "t.csv")
    rs = FOLDS(pl.scan_csv(tmp_path / "t.csv"))
    df.with_columns(pl.col("id") + 1).write_csv(tmp_path / "t.csv")
    with pytest.raises(ValueError, match="no longer gives the rows that were split"):
        rs.balance("shop")


def test_too_many_rows_or_none_are_refused(df, monkeypatch):
    with pytest.raises(ValueError, match="has no rows"):
        FOLDS(df.lazy().head(0))
    monkeypatch.setattr(lazy_adapter, "MAX_ROWS", 59)
    with pytest.raises(ValueError, match="of 60 rows, and the limit is 59 .*`hash_vfold_cv`"):
        FOLDS(df.lazy())


def test_tables_can_be_pickled(polars, duck, df):
    for splitter in (FOLDS, partial(tr.hash_vfold_cv, key="g", v=3)):
        copy = pickle.loads(pickle.dumps(splitter(df.lazy())))
        assert sides(copy, polars.read) == sides(splitter(df))
    copy = pickle.loads(pickle.dumps(tr.hash_vfold_cv(duck.table(df), "g")))
    with pytest.raises(TypeError, match="Leave out `n_jobs`"):
        copy[0].analysis()
