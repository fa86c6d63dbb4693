"""Grouped splitters and clusters."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

import tidyresample as tr
from tests.catalogue import part_rows
from tests.splitters.marks import on_one_library
from tests.support import col, held, lines, quiet


@on_one_library
@given(
    st.lists(st.integers(1, 40), min_size=3, max_size=30),
    st.integers(2, 30),
    st.floats(0.05, 0.9),
    st.booleans(),
)
def test_groups_stay_whole_and_no_part_is_empty(make, sizes, v, prop, stratified):
    rng = np.random.default_rng(v)
    g = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    df = make({"a": g // 4, "b": (g % 4).astype(str), "y": rng.integers(0, 3, len(g))})
    options, v = (
        {"group": ["a", "b"], "strata": "y" if stratified else None, "seed": v},
        min(v, len(sizes)),
    )
    with quiet():
        by_count = held(tr.group_vfold_cv(df, v=v, balance="groups", **options))
        partitions = [
            by_count,
            held(tr.group_vfold_cv(df, v=v, **options)),
            part_rows(tr.group_initial_split(df, prop=prop, **options)),
            part_rows(tr.group_initial_validation_split(df, prop=(prop, 0.05), **options)),
        ]
    for parts in partitions:
        assert sorted(np.concatenate(parts)) == list(range(len(g)))
        assert sum(len(set(g[rows])) for rows in parts) == len(sizes)
        assert all(map(len, parts))
    assert np.ptp([len(set(g[rows])) for rows in by_count]) <= 1


@on_one_library
@pytest.mark.parametrize("seed", range(15))
def test_small_cases_are_solved_for_every_seed(make, seed):
    patients = make({"g": np.arange(12) // 3, "y": [1, 1, 0, 1, 1, 0, 1, 0, 0, 1, 0, 0]})
    for split in tr.group_vfold_cv(patients, "g", 2, strata="y", seed=seed):
        assert Counter(col(split.assessment(), "y")) == {0: 3, 1: 3}
    pure = make({"g": np.arange(18) // 2, "y": [1] * 6 + [0] * 12})
    for split in tr.group_vfold_cv(pure, "g", 3, strata="y", seed=seed):
        assert Counter(col(split.assessment(), "y")) == {0: 4, 1: 2}
    lopsided = make({"g": np.arange(4).repeat([70, 10, 10, 10])})
    assert len(tr.group_initial_split(lopsided, "g", seed=seed).training()) in (70, 80)


def unevenness(y, folds):
    table = np.array([np.bincount(y[rows], minlength=y.max() + 1) for rows in folds])
    return np.array(
        [table.sum(axis=1).std(), (table / table.sum(axis=0)).std(axis=0).mean()]
    ).round(12)


@on_one_library
@pytest.mark.parametrize(
    ("n_groups", "v"), [(28, 5), (60, 10), pytest.param(1500, 10, marks=pytest.mark.slow)]
)
def test_folds_are_as_even_as_scikit_learns_and_still_differ(make, n_groups, v):
    rng = np.random.default_rng(n_groups)
    g = np.arange(n_groups).repeat(1 + rng.exponential(4000 / n_groups, n_groups).astype(int))
    y = rng.binomial(2, rng.beta(1, 3, n_groups)[g])
    df = make({"g": g, "y": y})
    folds = held(tr.group_vfold_cv(df, "g", v, 3, strata="y", seed=1))
    theirs = unevenness(y, [test for _, test in StratifiedGroupKFold(v).split(g, y, g)])
    assert all((unevenness(y, folds[k : k + v]) <= theirs).all() for k in range(0, 3 * v, v))
    assert len({frozenset(map(tuple, folds[k : k + v])) for k in range(0, 3 * v, v)}) == 3
    plain = unevenness(y, held(tr.group_vfold_cv(df, "g", v, seed=1)))
    assert plain[0] <= unevenness(y, [test for _, test in GroupKFold(v).split(g, y, g)])[0]


@on_one_library
def test_holdouts_meet_prop_and_reach_every_group(make):
    g = np.arange(30).repeat(np.arange(30) * 3 + 5)
    holdouts = held(tr.group_mc_cv(make({"g": g}), "g", 0.75, 200, seed=1))
    assert all(abs(len(rows) / len(g) - 0.25) < 0.005 for rows in holdouts)
    assessed = np.bincount(np.concatenate([np.unique(g[rows]) for rows in holdouts])) / 200
    assert 0.1 < assessed.min() <= assessed.max() < 0.5


def test_holdouts_that_cannot_vary_get_a_warning(make):
    with pytest.warns(tr.ResampleWarning, match="come out the same"):
        tr.group_mc_cv(make({"g": [0] * 75 + [1] * 25}), "g", seed=1)


def test_large_ids_in_a_nullable_column_stay_apart():
    ids = [2**53, 2**53 + 1] * 2
    for df in (pd.DataFrame({"g": pd.array(ids, dtype="Int64")}), pl.DataFrame({"g": ids})):
        assert held(tr.group_vfold_cv(df, "g")) == [[0, 2], [1, 3]]


@pytest.mark.parametrize(
    "df",
    [
        pd.DataFrame({"g": ["a", None, "b"]}),
        pd.DataFrame({"g": [1, np.nan, 2]}),
        pd.DataFrame({"g": pd.array([1, pd.NA, 2])}),
        pl.DataFrame({"g": ["a", None, "b"]}),
        pl.DataFrame({"g": [1.0, np.nan, 2.0]}),
    ],
)
def test_a_missing_key_is_one_error(df):
    with pytest.raises(ValueError, match="`group` column 'g' is missing in 1 of 3 rows. Drop"):
        tr.group_vfold_cv(df, "g")


def test_a_group_bootstrap_numbers_its_draws(make):
    sizes = {"A": 1, "B": 2, "C": 4}
    df = make({"g": list("CABCBCC"), "id": np.arange(7)})
    boots = tr.group_bootstraps(df, "g", 40, apparent=True, draw_id="draw", seed=1)
    for split in boots:
        draws = Counter(lines(split.analysis(), "draw", "g"))
        assert sorted(draw for draw, _ in draws) == [1, 2, 3]
        assert all(count == sizes[group] for (_, group), count in draws.items())
        assert len(set(lines(split.analysis(["draw", "id"])))) == len(split.analysis_rows)
    assert min(col(boots[:-1].stack("assessment"), "draw")) > 3


def test_a_group_bootstrap_draws_within_constant_strata(make):
    df = make({"g": np.arange(40) // 2, "arm": np.arange(40) // 30, "varies": np.arange(40) % 2})
    for split in tr.group_bootstraps(df, "g", strata="arm", seed=1):
        assert Counter(col(split.analysis(), "arm")) == {0: 30, 1: 10}
    with pytest.raises(ValueError, match="constant within each group, but 'varies'"):
        tr.group_bootstraps(df, "g", strata="varies")


def test_a_fold_column_is_the_way_back(make):
    rs = tr.vfold_cv(make({"x": np.arange(50)}), 12, 2, seed=1)
    again = tr.group_vfold_cv(make({"fold": rs.fold_column(repeat=2)}), "fold")
    assert again.fingerprint == rs.filter(repeat=2).fingerprint


@pytest.mark.parametrize("method", ["kmeans", "hclust", lambda matrix, v: matrix[:, 0] // 50])
def test_clusters_are_folds(make, method):
    df = make({"x": [101, 1, 2, 52, 100, 51], "z": [0.0] * 6})
    assert held(tr.clustering_cv(df, ["x", "z"], 3, cluster_function=method, seed=1)) == [
        [0, 4],
        [1, 2],
        [3, 5],
    ]


@on_one_library
def test_a_rare_class_is_held_out_in_its_share_of_splits(make):
    df = make({"g": np.arange(500) // 5, "y": np.arange(500) < 20})
    with pytest.warns(tr.ResampleWarning, match="fewer than 10 groups: 'True'"):
        holdouts = held(tr.group_mc_cv(df, "g", 0.9, 200, strata="y", seed=1))
    assert np.mean([rows[0] < 20 for rows in holdouts]) == pytest.approx(0.4, abs=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_few_groups_meet_prop_as_closely_as_they_can(make, seed):
    df = make({"g": np.arange(5).repeat([27, 85, 54, 35, 12])})
    assert len(tr.group_initial_split(df, "g", seed=seed).training()) == 159


def test_repeats_mix_groups_of_neighbouring_sizes_afresh(make):
    g = np.arange(600).repeat(np.arange(600) + 1)
    rs, firsts = (
        tr.group_vfold_cv(make({"g": g}), "g", 5, 4, seed=1),
        np.searchsorted(g, range(400)),
    )
    folds = np.array([rs.fold_column(repeat).to_numpy()[firsts] for repeat in range(1, 5)])
    assert (folds[:, :-5] == folds[:, 5:]).mean() < 0.3


def test_group_ids_that_start_again_in_each_stratum_get_their_remedy(make):
    df = make({"site": list("aaaabbbb"), "id": [1, 1, 2, 2] * 2})
    with pytest.raises(ValueError, match=r"group=\['site', 'id'\]"):
        tr.group_bootstraps(df, "id", strata="site")
