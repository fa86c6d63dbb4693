"""Nested splits."""

from functools import partial

import numpy as np
import pytest

import tidyresample as tr
from tests.catalogue import columns
from tests.splitters.marks import on_one_library
from tests.support import col, held

OUTER_BOOTSTRAPS = [
    partial(tr.bootstraps, times=3),
    partial(tr.block_bootstraps, block_length=4, times=3, index=False),
    partial(tr.group_bootstraps, group="id", times=3, draw_id="draw"),
]


@on_one_library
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
