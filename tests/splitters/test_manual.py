"""Hand-made splits, and tables made from other tables."""

import numpy as np
import pandas as pd
import pytest

import tidyresample as tr
from tests.catalogue import REARRANGED, WITH_BY, columns
from tests.splitters.marks import on_one_library, pandas_when_slow
from tests.support import col, lines, numbered, quiet, sides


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


def test_pandas_labels_are_not_taken_for_positions():
    df = pd.DataFrame(columns()).sort_values("x")
    for rows in (df.sort_index()["g"] < 5, df.index[:5]):
        with pytest.raises(ValueError, match="read by position"):
            tr.make_splits(df, rows)


def held_mean(split):
    return split.assessment()["x"].mean()


@pandas_when_slow
@pytest.mark.parametrize("name", [n for n in WITH_BY if n not in (*REARRANGED, "apparent")])
def test_picked_splits_keep_their_design(make, name):
    with quiet():
        rs = WITH_BY[name](make(columns()), by="shop").filter(lambda s: "Apparent" not in s.id)
    picked = tr.manual_rset(rs[::-1])
    assert sides(picked) == sides(rs)[::-1]
    assert picked[0].id == picked[picked[0].id].id
    assert [line for line in repr(rs).splitlines() if line.startswith("# ") and "seed" not in line][
        1:
    ] == [line for line in repr(picked).splitlines() if line.startswith("# ")][1:]
    ours, theirs = (tr.collect_metrics(each, held_mean) for each in (picked, rs))
    for name in ("estimate", "std_error"):
        assert col(ours, name) == pytest.approx(col(theirs, name))


@on_one_library
def test_picked_replicates_keep_their_groups_and_strata(make):
    df, mean = make(columns()), tr.stats.mean("x")
    for boots in (
        tr.group_bootstraps(df, "g", 300, seed=1),
        tr.bootstraps(df, 300, strata="y", seed=1),
    ):
        picked = tr.manual_rset(boots)
        assert lines(tr.int_bca(picked, mean, 0.2))[0] == pytest.approx(
            lines(tr.int_bca(boots, mean, 0.2))[0]
        )
        ours, theirs = (
            lines(tr.int_t(each, mean, 0.2, inner_times=60), "lower", "upper")[0]
            for each in (picked, boots)
        )
        assert ours == pytest.approx(theirs, abs=0.03)
    with pytest.raises(ValueError, match="stratified on bins"):
        tr.int_pctl(tr.manual_rset(tr.bootstraps(df, 99, strata="x")), mean)
    mixed = tr.manual_rset([*tr.bootstraps(df, 50), *tr.group_bootstraps(df, "g", 50)])
    with pytest.raises(ValueError, match="must hold bootstrap replicates"):
        tr.int_pctl(mixed, mean)


def test_picked_hashed_replicates_still_give_intervals(make):
    df = make({"g": np.arange(60) // 2, "x": np.arange(60.0) ** 2})
    splits = [split for seed in (1, 2) for split in tr.hash_bootstraps(df, "g", 100, seed=seed)]
    means = [split.analysis()["x"].mean() for split in splits]
    interval = tr.int_pctl(tr.manual_rset(splits), tr.stats.mean("x"), expand=False)
    assert [interval["lower"][0], interval["upper"][0]] == pytest.approx(
        np.quantile(means, [0.025, 0.975])
    )


def test_reversed_draws_of_groups_in_segments(make):
    df = make({"s": [0, 1] * 20, "g": np.arange(40) // 4, "row": range(40)})
    rs = tr.group_bootstraps(df, "g", 2, draw_id="draw", by="s", seed=1)
    for split, reversed_split in zip(rs, tr.reverse_splits(rs), strict=True):
        held = reversed_split.assessment()
        assert held["row"].to_list() == split.analysis_rows.tolist()
        assert len(set(held["draw"])) == 10
        assert not set(held["draw"]) & set(reversed_split.analysis()["draw"])


def test_a_reversed_initial_split_can_be_saved(make):
    df = make({"x": range(8)})
    split = tr.reverse_splits(tr.initial_split(df, seed=1))
    assert sides([tr.from_tidy(df, split.tidy())]) == sides([split])


def test_a_hashed_split_with_an_empty_side_is_reversed_with_a_warning(make):
    with pytest.warns(tr.ResampleWarning, match="no assessment rows"):
        folds = tr.hash_vfold_cv(make({"id": [1, 2]}), "id", v=5)
    with pytest.warns(tr.ResampleWarning, match="nothing to analyse"):
        assert sides(tr.reverse_splits(folds)) == [(held, fitted) for fitted, held in sides(folds)]
