"""Holdouts, subsets, bootstraps and permutations."""

import tracemalloc
from collections import Counter
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tidyresample as tr
from tests.splitters.marks import on_one_library
from tests.support import col, held, lines, numbered, sides


@given(st.integers(2, 120), st.integers(2, 120), st.integers(1, 3))
def test_each_repeat_is_a_partition(make, n, v, repeats):
    v = min(v, n)
    splits = sides(tr.vfold_cv(numbered(make, n), v, repeats, seed=1))
    assert all(sorted(analysis + assessment) == list(range(n)) for analysis, assessment in splits)
    assert {len(assessment) for _, assessment in splits} <= {n // v, -(-n // v)}
    for first in range(0, v * repeats, v):
        assert sorted(row for _, rows in splits[first : first + v] for row in rows) == list(
            range(n)
        )


@pytest.mark.parametrize(
    ("n", "prop", "size"),
    [(100, 0.29, 29), (300, 1 / 3, 100), (100, np.float32(0.58), 58), (10, 1 - 0.9, 1)],
)
def test_prop_is_read_as_it_was_meant(make, n, prop, size):
    assert len(tr.initial_split(numbered(make, n), prop).training()) == size


def test_the_validation_set_cannot_see_the_test_rows(make):
    split = tr.initial_validation_split(numbered(make, 100), (0.7, 0.15), seed=1)
    rs = tr.validation_set(split)
    assert [len(frame) for frame in split] == [70, 15, 15]
    assert col(rs.data, "row") == [*split.training_rows, *split.validation_rows]
    assert col(rs["validation"].assessment(), "row") == col(tr.validation(split), "row")


@pytest.mark.parametrize(("n", "p"), [(5, 2), (7, 1), (7, 3), (8, 4), (7, 5), (6, 5)])
def test_subsets_come_in_lexicographic_order(make, n, p):
    assert held(tr.lpo_cv(numbered(make, n), p)) == [
        list(rows) for rows in combinations(range(n), p)
    ]


def test_huge_tables_cost_nothing_until_asked(make):
    small, large = numbered(make, 60), numbered(make, 100_000)
    tracemalloc.start()
    subsets, boots = tr.lpo_cv(small, 5), tr.bootstraps(large, 50_000_000, seed=1)
    repeated = tr.vfold_cv(large, 10, 1_000_000, seed=1)
    assert "Resample5461512" in repr(subsets)
    assert subsets[-1].assessment_rows.tolist() == [55, 56, 57, 58, 59]
    assert len(boots["Bootstrap50000000"].analysis_rows) == 100_000
    assert len(repeated[1:][-1].assessment_rows) == 10_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def counts_of(boots, n):
    return np.array([np.bincount(split.analysis_rows, minlength=n) for split in boots])


@on_one_library
def test_small_bootstraps_are_multinomial(make):
    seen = Counter(map(tuple, counts_of(tr.bootstraps(numbered(make, 4), 20_000, seed=1), 4)))
    outcomes = [counts for counts in product(range(5), repeat=4) if sum(counts) == 4]
    expected = 20_000 * stats.multinomial.pmf(outcomes, 4, [0.25] * 4)
    assert stats.chisquare([seen[outcome] for outcome in outcomes], expected).pvalue > 0.001


@on_one_library
@pytest.mark.parametrize("n", [1000, 16_383, 16_384, 50_001])
def test_large_bootstraps_are_multinomial(make, n):
    boots = tr.bootstraps(numbered(make, n), 300, seed=1)
    counts = counts_of(boots, n)
    assert (counts.sum(axis=1) == n).all()
    assert (counts > 0).mean() == pytest.approx(0.632, abs=0.002)
    chances = np.diff([*stats.binom.cdf(np.arange(-1, 7), n, 1 / n), 1])
    assert (
        stats.chisquare(
            np.bincount(counts.clip(0, 7).ravel(), minlength=8), chances * counts.size
        ).pvalue
        > 0.001
    )
    assert 0.001 < stats.chisquare(counts.sum(axis=0)).pvalue < 0.999
    assert counts[:, : n // 2].sum(axis=1).var() == pytest.approx(n / 4, rel=0.3)
    assert boots[7].assessment_rows.tolist() == np.flatnonzero(counts[7] == 0).tolist()


@pytest.mark.parametrize("sizes", [(3, 4, 53), (1, 40, 17_000, 20_000)])
def test_each_stratum_keeps_its_size(make, sizes):
    y = np.random.default_rng(1).permutation(np.arange(len(sizes)).repeat(sizes))
    for split in tr.bootstraps(make({"y": y}), 20, strata="y", seed=1):
        assert tuple(np.bincount(y[split.analysis_rows])) == sizes


def test_pandas_labels_are_kept_unless_ignored():
    split = tr.bootstraps(pd.DataFrame({"x": range(5)}, index=list("edcba")), seed=1)[0]
    assert split.analysis().index.tolist() == ["edcba"[row] for row in split.analysis_rows]
    assert split.analysis(ignore_index=True).index.tolist() == list(range(5))


def test_permuted_columns_move_together_within_strata(make):
    df = numbered(make, 40, a=np.arange(40), b=-np.arange(40), s=np.arange(40) % 3)
    if make is pd.DataFrame:
        df.index = np.arange(40)[::-1] // 2
    *shuffled, original = tr.permutations(df, ["a", "b"], 5, apparent=True, strata="s", seed=1)
    for split in shuffled:
        row, a, b, s = np.array(lines(split.analysis())).T
        assert (row.tolist(), sorted(a)) == (list(range(40)), list(range(40)))
        assert (a == -b).all()
        assert (a % 3 == s).all()
        assert (a != row).sum() > 25
        assert col(split.analysis("a"), "a") == a.tolist()
    assert original.analysis().equals(df)
    with pytest.raises(ValueError, match="no assessment set"):
        original.assessment()


@on_one_library
def test_every_permutation_is_equally_likely(make):
    stacked = tr.permutations(numbered(make, 3, a=[0, 1, 2]), "a", 900, seed=1).stack()
    seen = Counter(map(tuple, np.reshape(col(stacked, "a"), (-1, 3))))
    assert len(seen) == 6
    assert stats.chisquare(list(seen.values())).pvalue > 0.001


@on_one_library
@pytest.mark.parametrize("method", ["stationary", "circular", "moving"])
def test_blocks(make, method):
    boots = tr.block_bootstraps(numbered(make, 50), 5, 2000, method, seed=1)
    rows = np.array([split.analysis_rows for split in boots])
    follows = (np.diff(rows) % 50 == 1) if method != "moving" else np.diff(rows) == 1
    if method == "stationary":
        assert follows.mean() == pytest.approx(0.8 + 0.2 / 50, abs=0.01)
    else:
        assert np.delete(follows, np.s_[4::5], axis=1).all()
        assert follows[:, 4::5].mean() < 0.05
    drawn = np.bincount(rows.ravel()) / 2000
    np.testing.assert_allclose(
        drawn[[0, 25, 49]], [10 / 46, 50 / 46, 10 / 46] if method == "moving" else 1, atol=0.08
    )


def test_blocks_follow_the_index_and_keep_a_time_whole(make):
    df = make({"t": np.random.default_rng(1).permutation(36) // 3})
    for split in tr.block_bootstraps(df, 4, 10, "moving", "t", seed=1):
        times = np.reshape(col(split.analysis(), "t"), (3, 4, 3))
        assert (times == times[:, :1, :1] + np.arange(4)[:, None]).all()
        assert set(col(split.assessment(), "t")) == set(range(12)) - set(times.ravel())


def test_large_strata_are_drawn_independently(make):
    (counts,) = counts_of(
        tr.bootstraps(make({"y": np.arange(80_000) // 40_000}), 1, strata="y", seed=1), 80_000
    )
    assert abs(np.corrcoef(counts.reshape(2, -1))[0, 1]) < 0.02


def test_replicates_that_start_again_do_not_repeat_each_other(make):
    boots = tr.bootstraps(numbered(make, 900), 4000, seed=1)
    assert len({split.analysis_rows.tobytes() for split in boots}) == 4000


def test_rejected_draws_stay_in_their_stratum(make):
    # Strata this many are drawn by position, and this large have a few draws rejected.
    y = np.arange(510_000) // 30_000
    for split in tr.bootstraps(make({"y": y}), 5, strata="y", seed=1):
        assert np.bincount(y[split.analysis_rows]).tolist() == [30_000] * 17


def test_rows_that_only_look_contiguous_are_not_sliced(make):
    assert col(tr.make_splits(numbered(make, 6), [0, 0, 2, 3, 4]).analysis(), "row") == [
        0,
        0,
        2,
        3,
        4,
    ]
