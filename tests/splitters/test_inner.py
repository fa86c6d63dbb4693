"""Inner splits follow the design of the table that they are made in."""

from functools import partial

import numpy as np
import pytest

import tidyresample as tr
from tests.catalogue import REARRANGED, TABLES, columns
from tests.splitters.marks import on_one_library
from tests.support import col, inner_folds, quiet
from tidyresample.core.selection import inside_of
from tidyresample.splitters.inner import AnalysisSet

OUTER = {name: call for name, call in TABLES.items() if name not in (*REARRANGED, "manual_rset")}
OUTER["inner of a bootstrap"] = lambda df: (
    tr.nested_cv(df, tr.bootstraps, tr.mc_cv, seed=1)[0].inner
)
OUTER["validation of groups"] = lambda df: tr.validation_set(
    tr.group_initial_validation_split(df, "g", seed=1)
)


@on_one_library
@pytest.mark.parametrize("name", OUTER)
def test_rows_groups_and_times_stay_apart(make, name):
    with quiet():
        outer = OUTER[name](make(columns()))[0]
    for split in [*inner_folds(outer, 3), tr.internal_calibration_split(outer, 0.7)]:
        train, test = split
        assert len(train) > 0 < len(test)
        assert set(col(train, "id") + col(test, "id")) <= set(col(outer.analysis(), "id"))
        for key in ["id", "g"] if "group" in name else ["id"]:
            assert not set(col(train, key)) & set(col(test, key))
        if name.startswith(("sliding", "rolling", "block")):
            assert max(col(train, "t")) < min(col(test, "t"))
        assert not AnalysisSet(inside_of(outer)).leak(
            [(split.analysis_rows, split.assessment_rows)]
        )


def test_the_outer_gap_is_kept(make):
    outer = tr.rolling_origin(make(columns()), 20, gap=3, index="t")[0]
    for train, test in [*inner_folds(outer, 3), tr.internal_calibration_split(outer, 0.7)]:
        assert (min(col(test, "t")) - max(col(train, "t"))).days == 4


def test_clusters_stay_whole_and_strata_are_kept(make):
    place = np.arange(120) // 10
    df = make({"east": 100.0 * place + np.arange(120) % 10, "place": place, "y": place % 2})
    for train, test in inner_folds(tr.clustering_cv(df, "east", 6, seed=1)[0], 3):
        assert not set(col(train, "place")) & set(col(test, "place"))
    outer = tr.vfold_cv(df, 2, strata="y", seed=1)[0]
    assert AnalysisSet(inside_of(outer)).is_independent
    assert [sum(col(test, "y")) for _, test in inner_folds(outer, 3)] == [10] * 3


def test_too_little_to_split_again_is_refused(make):
    df = make(columns())
    for outer, message in [
        (tr.group_vfold_cv(df, "shop"), "one group cannot be split"),
        (tr.sliding_window(df, index="t"), "1 time is too short"),
    ]:
        for inner in (partial(inner_folds, v=3), partial(tr.internal_calibration_split, prop=0.5)):
            with pytest.raises(ValueError, match=message):
                inner(outer[0])


def test_inner_splits_have_the_rows_that_they_were_released_with(make):
    df = make({"x": range(20)})
    splits = map(
        tr.internal_calibration_split, (tr.initial_split(df, seed=1), tr.vfold_cv(df, 4, seed=1)[1])
    )
    assert [split.assessment_rows.tolist() for split in splits] == [[6, 8, 9, 12], [3, 4, 5, 6]]
