"""The strata rule, and the guarantees of balance and of equal chances."""

import datetime as dt
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold

import tidyresample as tr
from tests.catalogue import part_rows
from tests.splitters.marks import on_one_library
from tests.support import col, held, lines, numbered, quiet

seeds = st.integers(0, 2**32)


def skewed(n, widths, seed):
    rng = np.random.default_rng(seed)
    return {
        f"s{i}": np.char.add("c", (rng.geometric(0.4, n) % w).astype(str))
        for i, w in enumerate(widths)
    }


def worst_miss(labels, parts):
    """How far any label's count in any part is from its exact share."""
    codes = pd.factorize(pd.Series(list(labels)))[0]
    totals = np.bincount(codes)
    return max(
        np.abs(
            np.bincount(codes[rows], minlength=len(totals)) - totals * len(rows) / len(codes)
        ).max()
        for rows in parts
    )


def partitions(df, v, prop, **options):
    with quiet():
        yield held(tr.vfold_cv(df, v, **options))
        yield part_rows(tr.initial_split(df, prop, **options))
        yield part_rows(tr.initial_validation_split(df, (prop / 2, 0.3), **options))


@on_one_library
@given(
    st.integers(12, 400),
    st.lists(st.integers(1, 9), min_size=1, max_size=4),
    st.integers(2, 12),
    st.floats(0.2, 0.9),
    seeds,
)
def test_cells_get_floor_or_ceiling_and_totals_are_exact(make, n, widths, v, prop, seed):
    strata = skewed(n, widths, seed)
    df = make(strata)
    plain = partitions(df, v, prop, seed=seed)
    for parts, unstratified in zip(
        partitions(df, v, prop, strata=list(strata), seed=seed), plain, strict=True
    ):
        assert sorted(np.concatenate(parts)) == list(range(n))
        assert list(map(len, parts)) == list(map(len, unstratified))
        assert worst_miss(zip(*strata.values(), strict=True), parts) < 1
        assert all(worst_miss(column, parts) < 2 for column in strata.values())


@on_one_library
@pytest.mark.parametrize(("n", "widths"), [(60_001, [3]), (30_011, [2, 2]), (9001, [20, 20, 20])])
def test_large_and_sparse_cells_keep_the_guarantees(make, n, widths):
    rng = np.random.default_rng(1)
    strata = {f"s{i}": rng.integers(0, width, n) for i, width in enumerate(widths)}
    strata["s0"][:7] = 99
    for parts in partitions(make(strata), 7, 0.7, strata=list(strata), seed=1):
        assert sorted(np.concatenate(parts)) == list(range(n))
        assert worst_miss(zip(*strata.values(), strict=True), parts) < 1
        assert all(worst_miss(column, parts) < 1 for column in strata.values())


@on_one_library
@pytest.mark.parametrize("seed", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in (1, 2, 3))])
def test_each_of_six_columns_is_within_a_row_and_beats_iterative_stratification(make, seed):
    strata = skewed(1473, [2, 3, 4, 5, 6, 9], seed)
    for parts in partitions(make(strata), 10, 0.75, strata=list(strata), seed=seed):
        assert max(worst_miss(column, parts) for column in strata.values()) < 1
    labels = pd.get_dummies(pd.DataFrame(strata)).to_numpy()
    theirs = [
        test
        for _, test in MultilabelStratifiedKFold(10, shuffle=True, random_state=seed).split(
            labels, labels
        )
    ]
    assert max(worst_miss(column, theirs) for column in strata.values()) > 2


def assert_fair(samples, n, chance):
    frequency = np.bincount(np.concatenate(samples), minlength=n) / len(samples)
    assert np.abs(frequency - chance).max() < 4.2 * np.sqrt(chance * (1 - chance) / len(samples))


@on_one_library
@pytest.mark.parametrize("widths", [[], [6], pytest.param([4, 3], marks=pytest.mark.slow)])
def test_every_row_has_the_same_chance(make, widths):
    strata = skewed(23, widths, 3)
    df, options = numbered(make, 23, **strata), {"strata": list(strata) or None}
    with quiet():
        assert_fair(held(tr.mc_cv(df, 0.75, 1500, seed=1, **options)), 23, 6 / 23)
        folds = held(tr.vfold_cv(df, 3, 700, seed=1, **options))
    assert_fair(folds[0::3], 23, 8 / 23)
    assert_fair(folds[2::3], 23, 7 / 23)


@pytest.mark.slow
@pytest.mark.parametrize("widths", [[], [6], [4, 3]])
def test_every_row_has_the_same_chance_of_validation(widths):
    strata = skewed(23, widths, 3)
    df, options = numbered(pd.DataFrame, 23, **strata), {"strata": list(strata) or None}
    with quiet():
        three_way = [
            tr.initial_validation_split(df, (0.5, 0.3), seed=seed, **options) for seed in range(400)
        ]
    assert_fair([split.validation_rows for split in three_way], 23, 7 / 23)


@on_one_library
def test_position_does_not_matter_in_a_large_cell(make):
    rows = np.concatenate(held(tr.mc_cv(numbered(make, 20_000), 0.75, 200, seed=1)))
    counts = np.bincount(rows, minlength=20_000)
    assert counts.var() == pytest.approx(200 * 0.25 * 0.75, rel=0.05)
    np.testing.assert_allclose(counts.reshape(10, -1).mean(axis=1), 50, atol=0.6)


def test_repeats_differ_when_every_cell_is_one_row(make):
    df = make({"a": np.arange(36) // 6, "b": np.arange(36) % 6})
    folds = held(tr.vfold_cv(df, 3, 5, strata=["a", "b"], seed=1))
    assert len({tuple(rows) for rows in folds}) == 15


def counts_by_fold(make, values, v, **options):
    rs = tr.vfold_cv(make({"y": values}), v, strata="y", seed=1, **options)
    return [Counter(col(split.assessment(), "y")) for split in rs]


def test_a_rare_class_reaches_every_fold(make):
    assert counts_by_fold(make, ["ok"] * 190 + ["fraud"] * 10, 5) == [{"ok": 38, "fraud": 2}] * 5


def test_missing_values_are_balanced(make):
    assert counts_by_fold(make, ["a"] * 160 + [None] * 40, 10) == [{"a": 16, None: 4}] * 10


def test_small_classes_neither_skew_nor_lose_folds(make):
    assert [fold.total() for fold in counts_by_fold(make, list("abc") * 4, 3)] == [4, 4, 4]
    with pytest.warns(tr.ResampleWarning, match="too rare"):
        assert [fold.total() for fold in counts_by_fold(make, list("abc") * 6, 10)] == [2] * 8 + [
            1
        ] * 2


@pytest.mark.parametrize(
    "rest", [[1, 2, 3, 4], [0.5, 1.5, 2.5, 3.5] + [0.0] * 16 + [4.5, 5.5, 6.5, 7.5]]
)
def test_zeros_and_the_rest_are_both_spread(make, rest):
    values = np.array([0] * 16 + rest)
    with quiet():
        folds = counts_by_fold(make, values, 4)
    assert [fold[0] for fold in folds] == [(values == 0).sum() // 4] * 4
    assert [fold.total() for fold in folds] == [len(values) // 4] * 4


def test_keys_are_not_glued_together(make):
    assert len(set(tr.make_strata(make({"a": ["1", "11"], "b": ["11", "1"]})))) == 2
    assert len(set(tr.make_strata(make({"a": ["x / y", "x"], "b": ["z", "y / z"]})))) == 2


def test_rare_classes_are_named_once_at_the_callers_line(make):
    df = make({"y": ["A"] * 27 + ["B"] * 2 + ["C"]})
    with pytest.warns(tr.ResampleWarning, match="'B', 'C'") as caught:
        train, test = df.pipe(tr.initial_split, 0.8, strata="y", seed=1)
    assert (len(train), len(test)) == (24, 6)
    assert [warning.filename for warning in caught] == [__file__]


def test_ids_and_tiny_bootstrap_strata_get_a_warning(make):
    df = make({"y": [f"id{i}" for i in range(40)], "pair": [f"p{i // 2}" for i in range(40)]})
    with pytest.warns(tr.ResampleWarning, match="looks like an id"):
        tr.vfold_cv(df, 2, strata="y")
    with pytest.warns(tr.ResampleWarning, match="understates the variance by about 50%"):
        tr.bootstraps(df, strata="pair")


def test_three_parts_are_all_stratified(make):
    split = tr.initial_validation_split(make({"y": [1] * 10 + [0] * 10}), strata="y", seed=1)
    assert [Counter(col(frame, "y")) for frame in split] == [{0: k, 1: k} for k in (6, 2, 2)]


def test_breaks_hold_in_every_repeat(make):
    rs = tr.vfold_cv(make({"y": np.arange(100.0) + 0.5}), 10, 3, strata="y", breaks=10, seed=1)
    assert all([row // 10 for row in rows] == list(range(10)) for rows in held(rs))


DAYS = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(40)]


@pytest.mark.parametrize(
    ("values", "options", "sizes"),
    [
        (list(range(10)) * 5, {}, [5] * 10),
        ([float(digit) for digit in range(10)] * 5, {}, [5] * 10),
        ([digit + 0.5 for digit in range(8)] * 5, {}, [10] * 4),
        (list(range(8)) * 4, {}, [8] * 4),
        (list(range(100)) * 5, {}, [5] * 100),
        (list(range(99)) * 5 + [99] * 4, {}, [124, 125, 125, 125]),
        (list(range(10)) * 5, {"breaks": 2}, [25, 25]),
        (list(range(1, 332)), {"breaks": 10}, [33] * 9 + [34]),
        ([-1.5, -2.5, -3.5, -4.5] + [0.0] * 20 + [1.5, 2.5], {}, [2, 4, 20]),
        ([np.inf, -np.inf, *np.arange(6.0)], {}, [2] * 4),
        (DAYS, {}, [10] * 4),
        (["a"] * 90 + ["b"] * 6 + ["c"] * 4, {"pool": 0.1}, [10, 90]),
        (["a"] * 86 + ["b"] * 10 + ["c"] * 4, {"pool": 0.1}, [4, 10, 86]),
    ],
)
def test_how_a_column_is_read(make, values, options, sizes):
    assert sorted(Counter(tr.make_strata(make({"y": values})["y"], **options)).values()) == sizes


def test_amounts_with_common_round_values_are_binned(make):
    income = np.random.default_rng(1).lognormal(4.8, 0.5, 4000).round()
    rs = tr.vfold_cv(make({"income": income}), strata="income")
    assert "income (4 quantile bins)" in repr(rs)


def test_each_segment_reads_its_own_strata(make):
    df = make({"shop": ["a"] * 8 + ["b"] * 8, "y": [*np.arange(8.0), *(np.arange(8.0) + 100)]})
    balance = tr.vfold_cv(df, 2, strata="y", by="shop", seed=1)[2:3].balance()
    assert lines(balance, "shop", "part", "column", "level", "count", "share")[4:] == [
        ("b", "assessment", "y", f"[{low}, {low + 1}]", 1, 0.25) for low in range(100, 108, 2)
    ]


@on_one_library
def test_no_fold_is_favoured_by_a_small_class(make):
    with quiet():
        folds = held(tr.vfold_cv(make({"y": list("aaabbbbbbb")}), 5, 600, strata="y", seed=1))
    for fold in range(5):
        assert_fair(folds[fold::5], 10, 0.2)
