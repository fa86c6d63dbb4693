"""Hand-made, stored and nested splits."""

import datetime as dt
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidyresample as tr
from tests.catalogue import TABLES, WITH_BY, columns
from tests.support import col, held, lines, numbered, quiet, sides, take


def test_positions_keep_their_order_and_masks_are_masks(make):
    df = numbered(make, 5)
    splits = [
        tr.make_splits(df, [3, 0, 3]),
        tr.make_splits(df, df["row"] > 2, [False, True, False, False, False]),
    ]
    assert sides(tr.manual_rset(splits)) == [([3, 0, 3], [1, 2, 4]), ([3, 4], [1])]
    assert sides([tr.reverse_splits(splits[1])]) == [([1], [3, 4])]


def test_a_split_does_not_follow_later_edits_of_its_positions(make):
    rows = np.array([0, 1])
    split = tr.make_splits(numbered(make, 4), rows)
    rows[0] = 3
    assert split.analysis_rows.tolist() == [0, 1]


def test_reshuffling_keeps_repeats_and_drops_results(make):
    rs = tr.group_vfold_cv(make(columns()), "g", 4, 3, seed=1).assign(n=lambda split: 1)
    again = tr.reshuffle_rset(rs, 2)
    assert [split.id for split in again] == [split.id for split in rs]
    assert "n" not in again.to_frame().columns


def through(suffix, table, folder):
    path, is_pandas = folder / f"splits.{suffix}", isinstance(table, pd.DataFrame)
    getattr(table, f"{'to' if is_pandas else 'write'}_{suffix}")(path)
    return getattr(pd if is_pandas else pl, f"read_{suffix}")(path)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("name", [name for name in TABLES if name != "permutations"])
def test_every_table_comes_back_from_a_file(make, name, suffix, tmp_path):
    with quiet():
        rs = TABLES[name](make(columns()), **({"by": "shop"} if name in WITH_BY else {}))
    back = tr.from_tidy(rs.data, through(suffix, rs.tidy(), tmp_path))
    assert sides(back) == sides(rs)
    assert lines(back.tidy()) == lines(rs.tidy())
    assert [split.key for split in back] == [split.key for split in rs]


@given(
    st.lists(
        st.sampled_from([dt.date(2024, 1, 1), dt.date(2024, 2, 1), None]), min_size=1, max_size=30
    ),
    st.integers(0, 99),
)
def test_a_row_id_finds_rows_that_have_moved(make, tmp_path_factory, keys, seed):
    df = make(
        {"row": [f"r{i}" for i in range(len(keys) + 1)], "part": [dt.date(2020, 1, 1), *keys]}
    )
    rs = tr.bootstraps(df, 3, apparent=True, by="part", seed=seed)
    saved = through("csv", rs.tidy(row_id="row"), tmp_path_factory.mktemp("saved"))
    moved = take(df, np.random.default_rng(seed).permutation(len(df)))
    assert Counter(lines(tr.from_tidy(moved, saved, row_id="row").stack())) == Counter(
        lines(rs.stack())
    )


def test_a_table_that_does_not_fit_is_refused(make):
    df = make(columns())
    saved = tr.vfold_cv(take(df, range(50)), 3, by="shop", seed=1).tidy(row_id="id")
    for rows, row_id, reason in [
        (range(40), None, "from 0 to 39"),
        (range(60), None, "covers 25 of 30 rows"),
        (range(49, -1, -1), None, "rows have moved"),
        (range(1, 51), "id", "no row has 'id' = '0'"),
    ]:
        with pytest.raises(ValueError, match=f"does not fit `data`.*{reason}"):
            tr.from_tidy(take(df, list(rows)), saved, row_id)
    with pytest.raises(ValueError, match="another segment"):
        tr.from_tidy(take(df, list(range(59, -1, -1))), tr.vfold_cv(df, by="shop").tidy())
    with pytest.raises(ValueError, match="does not record shuffles"):
        tr.from_tidy(df, tr.permutations(df, "x").tidy())


def test_the_stored_format_still_opens(make):
    saved = {
        "shop": ["a"] * 4,
        "split_id": ["a/Fold1", "a/Fold1", "a/Fold2", "a/Fold2"],
        "repeat": [1] * 4,
        "fold": [1, 1, 2, 2],
        "row": [2, 0, 0, 2],
        "part": ["analysis", "assessment"] * 2,
    }
    rs = tr.from_tidy(make({"shop": ["a", "b", "a"]}), make(saved))
    assert sides(rs) == [([2], [0]), ([0], [2])]
    assert list(rs.tidy().columns) == list(saved)


OUTER_BOOTSTRAPS = [
    partial(tr.bootstraps, times=3),
    partial(tr.block_bootstraps, block_length=4, times=3, index=False),
    partial(tr.group_bootstraps, group="id", times=3, draw_id="draw"),
]


@pytest.mark.parametrize("outside", OUTER_BOOTSTRAPS)
@pytest.mark.parametrize(
    "inside", [partial(tr.vfold_cv, v=3, strata="y"), partial(tr.bootstraps, times=3), tr.loo_cv]
)
def test_copies_of_a_row_stay_on_one_inner_side(make, outside, inside):
    for split in tr.nested_cv(make(columns()), outside, inside, seed=1):
        assert split.inner.data.equals(split.analysis())
        for train, test in split.inner:
            assert not set(col(train, "id")) & set(col(test, "id"))
            assert set(col(train, "id") + col(test, "id")) == set(split.analysis_rows)
            assert len(test) == np.isin(split.analysis_rows, col(test, "id")).sum()


def test_inner_tables_are_reproducible_and_differ(make):
    nest = partial(
        tr.nested_cv, make(columns()), lambda df: tr.vfold_cv(df, 3), lambda df: tr.vfold_cv(df, 4)
    )
    first = nest()
    prints = [split.inner.fingerprint for split in first]
    assert prints == [split.inner.fingerprint for split in nest(first.seed)]
    assert len(set(prints)) == 3


def test_a_splitters_own_seed_is_kept(make):
    df, inside = make(columns()), partial(tr.vfold_cv, v=2, seed=5)
    outside = tr.vfold_cv(df, 3)
    nested = tr.nested_cv(df, outside, inside, seed=1)
    assert held(nested) == held(outside)
    assert held(nested[0].inner) == held(inside(outside[0].analysis()))


def test_inner_splits_that_leak_get_a_warning(make):
    df, plain = make(columns()), partial(tr.vfold_cv, v=3)
    grouped, rolling = (
        partial(tr.group_vfold_cv, group="g", v=3),
        partial(tr.rolling_origin, index="t"),
    )
    with pytest.warns(tr.ResampleWarning, match="divide groups of 'g'"):
        tr.nested_cv(df, grouped, plain, seed=1)
    with pytest.warns(tr.ResampleWarning, match="ignore the time order"):
        tr.nested_cv(df, partial(rolling, initial=20), plain, seed=1)
    assert len(tr.nested_cv(df, grouped, grouped)[0].inner) == 3
    assert len(tr.nested_cv(df, partial(rolling, initial=20), rolling)[0].inner) == 15


def test_leak_warnings_reach_validation_sets_and_every_segment(make):
    df, plain = make(columns()), partial(tr.vfold_cv, v=3)
    singles_first = make(
        {"part": np.arange(40) // 20, "g": np.maximum(20 - np.arange(40), np.arange(40) % 5)}
    )
    for outside, message in [
        (tr.validation_set(tr.group_initial_validation_split(df, "g")), "divide groups"),
        (tr.group_vfold_cv(singles_first, "g", 2, by="part", seed=1), "divide groups"),
        (
            tr.validation_set(tr.initial_validation_time_split(df, index=False)),
            "ignore the time order",
        ),
        (tr.manual_rset([tr.initial_time_split(df, index="t")]), "ignore the time order"),
    ]:
        with pytest.warns(tr.ResampleWarning, match=message):
            tr.nested_cv(outside.data, outside, plain, seed=1)


def test_inner_windows_follow_the_time_of_outer_blocks(make):
    outside = partial(tr.block_bootstraps, block_length=4, index="t")
    nested = tr.nested_cv(make({"t": np.arange(40)[::-1]}), outside, tr.rolling_origin, seed=1)
    assert all(max(col(train, "t")) < min(col(test, "t")) for train, test in nested[0].inner)


def test_a_generator_inside_does_not_move_the_inner_splits(make):
    inside = partial(tr.vfold_cv, v=3, seed=np.random.default_rng(0))
    split = tr.nested_cv(make(columns()), tr.vfold_cv, inside)[0]
    assert split.inner.fingerprint == split.inner.fingerprint


def test_redrawn_outer_splits_drop_their_old_results(make):
    nested = tr.nested_cv(
        make(columns()), lambda df: tr.vfold_cv(df).assign(n=repr), tr.loo_cv, seed=1
    )
    assert "n" not in nested.to_frame().columns


def test_pandas_labels_are_not_taken_for_positions():
    df = pd.DataFrame(columns()).sort_values("x")
    for rows in (df.sort_index()["g"] < 5, df.index[:5]):
        with pytest.raises(ValueError, match="read by position"):
            tr.make_splits(df, rows)


def test_saved_tables_as_files_and_databases_return_them(make, tmp_path):
    df = through("csv", make(columns()), tmp_path)
    rs = tr.bootstraps(df, 3, apparent=True, seed=1)
    saved = through("csv", rs.tidy(), tmp_path)
    by_id = take(saved, np.argsort(col(saved, "split_id"), kind="stable"))
    assert (
        tr.from_tidy(df, saved).fingerprint
        == tr.from_tidy(df, rs.tidy()).fingerprint
        == rs.fingerprint
    )
    assert tr.from_tidy(make(columns()), by_id).fingerprint == rs.fingerprint
    timed = make({"t": np.arange(9).astype("datetime64[h]").astype("datetime64[us]")})
    rs = tr.vfold_cv(timed, 3)
    assert sides(tr.from_tidy(timed, through("csv", rs.tidy("t"), tmp_path), "t")) == sides(rs)
