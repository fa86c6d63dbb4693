"""Inner splits follow the design of the table that they are made in."""

from functools import partial

import numpy as np
import pytest

import tidyresample as tr
from tests.catalogue import REARRANGED, TABLES, columns
from tests.support import col, quiet
from tidyresample.splitters.inner import inner_folds, inner_holdout, leak, rows_are_independent

OUTER = {name: call for name, call in TABLES.items() if name not in (*REARRANGED, "manual_rset")}
OUTER["inner of a bootstrap"] = lambda df: (
    tr.nested_cv(df, tr.bootstraps, tr.mc_cv, seed=1)[0].inner
)
OUTER["validation of groups"] = lambda df: tr.validation_set(
    tr.group_initial_validation_split(df, "g", seed=1)
)


@pytest.mark.parametrize("name", OUTER)
def test_rows_groups_and_times_stay_apart(make, name):
    with quiet():
        outer = OUTER[name](make(columns()))[0]
    for split in [*inner_folds(outer, 3), inner_holdout(outer, 0.7)]:
        train, test = split
        assert len(train) > 0 < len(test)
        assert set(col(train, "id") + col(test, "id")) <= set(col(outer.analysis(), "id"))
        for key in ["id", "g"] if "group" in name else ["id"]:
            assert not set(col(train, key)) & set(col(test, key))
        if name.startswith(("sliding", "rolling", "block")):
            assert max(col(train, "t")) < min(col(test, "t"))
        assert not leak(outer, [(split.analysis_rows, split.assessment_rows)])


def test_the_outer_gap_is_kept(make):
    outer = tr.rolling_origin(make(columns()), 20, gap=3, index="t")[0]
    for train, test in [*inner_folds(outer, 3), inner_holdout(outer, 0.7)]:
        assert (min(col(test, "t")) - max(col(train, "t"))).days == 4


def test_clusters_stay_whole_and_strata_are_kept(make):
    place = np.arange(120) // 10
    df = make({"east": 100.0 * place + np.arange(120) % 10, "place": place, "y": place % 2})
    for train, test in inner_folds(tr.clustering_cv(df, "east", 6, seed=1)[0], 3):
        assert not set(col(train, "place")) & set(col(test, "place"))
    outer = tr.vfold_cv(df, 2, strata="y", seed=1)[0]
    assert rows_are_independent(outer)
    assert [sum(col(test, "y")) for _, test in inner_folds(outer, 3)] == [10] * 3


def test_too_little_to_split_again_is_refused(make):
    df = make(columns())
    for outer, message in [
        (tr.group_vfold_cv(df, "shop"), "one group cannot be split"),
        (tr.sliding_window(df, index="t"), "1 time is too short"),
    ]:
        for inner in (partial(inner_folds, v=3), partial(inner_holdout, prop=0.5)):
            with pytest.raises(ValueError, match=message):
                inner(outer[0])
