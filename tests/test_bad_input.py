"""Each mistake gets an error at the call, which names the cause and the remedy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import tidyresample as tr
from tests.support import assert_refused

MISTAKES = [
    (lambda df: tr.bootstraps(df, times=0), "`times` must be a whole number of at least 1, not 0"),
    (lambda df: tr.mc_cv(df, times=2.7), "`times` must be a whole number of at least 1, not 2.7"),
    (lambda df: tr.vfold_cv(df, v=True), "`v` must be a whole number of at least 2, not True"),
    (lambda df: tr.vfold_cv(df, v=np.nan), "`v` must be a whole number"),
    (lambda df: tr.vfold_cv(df, v=61), "at most the number of rows, 60, not 61. Use fewer folds"),
    (lambda df: tr.vfold_cv(df, v=31, by="shop"), "In the segment where 'shop' is north: `v`"),
    (lambda df: tr.initial_split(df, prop=75), "`prop` must be .* not 75. For 75%, write 0.75"),
    (
        lambda df: tr.initial_split(df, prop=0.001),
        r"`prop` \(0.001\) must leave a row in every part",
    ),
    (lambda df: tr.initial_validation_split(df, prop=0.6), "`prop` must be two shares"),
    (
        lambda df: tr.vfold_cv(df, strata="Shop"),
        "names 'Shop', which is not a column. Did you mean 'shop'",
    ),
    (lambda df: tr.vfold_cv(df, strata=df["y"]), "add them as a column first"),
    (lambda df: tr.vfold_cv(df, strata=[]), "`strata` must be a column name or a list"),
    (lambda df: tr.vfold_cv(df, strata=["y", "y"]), "names a column twice"),
    (lambda df: tr.vfold_cv(df, breaks=3), "`breaks` has no effect without `strata`"),
    (lambda df: tr.vfold_cv(df, pool=0.1), "`pool` has no effect without `strata`"),
    (lambda df: tr.vfold_cv(df, seed="1"), "`seed` must be a whole number, a numpy"),
    (lambda df: tr.vfold_cv(df, seed=-1), "`seed` must be a whole number of at least 0"),
    (lambda df: tr.vfold_cv(df["x"]), r"Call `\.to_frame\(\)`"),
    (lambda df: tr.bootstraps(df, 5, "y"), "`apparent` must be True or False"),
    (lambda df: tr.permutations(df, "y", strata="y"), "nothing would move"),
    (
        lambda df: tr.group_vfold_cv(df, "shop", 3),
        "`v` = 3 needs at least 3 groups.* gives 2. Use fewer",
    ),
    (lambda df: tr.group_vfold_cv(df, "g", repeats=2), "every repeat would be the same"),
    (
        lambda df: tr.group_vfold_cv(df, "g", strata="y"),
        "`strata` has no effect when each group is a fold",
    ),
    (lambda df: tr.group_mc_cv(df, None), "`group` must name"),
    (
        lambda df: tr.group_bootstraps(df, "g", draw_id="x"),
        "`draw_id` must be the name of a new column",
    ),
    (lambda df: tr.clustering_cv(df, "y"), "'y' must hold numbers"),
    (lambda df: tr.block_bootstraps(df, 60, index=False), "`block_length` must be shorter"),
    (lambda df: tr.make_splits(df, [0, 60]), "positions from 0 to 59, not 60"),
    (lambda df: tr.make_splits(df, [-1]), "positions from 0 to 59, not -1"),
    (lambda df: tr.make_splits(df, [True, False]), "one value for each of 60 rows"),
    (lambda df: tr.make_splits(df, [0.5]), "whole positions or a boolean mask"),
    (lambda df: tr.make_splits(df, [0, 1], [1, 2]), "must not overlap.*rows 1"),
    (lambda df: tr.make_splits(df, []), "at least one row"),
    (
        lambda df: tr.manual_rset([tr.initial_split(df), tr.initial_split(df[::-1])]),
        "of the same frame",
    ),
    (lambda df: tr.manual_rset(tr.vfold_cv(df, 2), ["a", "a"]), "2 distinct names"),
    (
        lambda df: tr.reshuffle_rset(tr.rolling_origin(df, index=False)),
        "must come from a random splitter",
    ),
    (lambda df: tr.nested_cv(df, tr.vfold_cv, tr.vfold_cv(df)), "`inside` must be a function"),
    (lambda df: tr.nested_cv(df[::-1], tr.vfold_cv(df), tr.vfold_cv), "must be splits of `data`"),
    (lambda df: tr.nested_cv(df, tr.vfold_cv, lambda d: tr.vfold_cv(d[::-1])), "without sorting"),
    (lambda df: tr.analysis(tr.vfold_cv(df)), r"one of the table's splits, as in `rs\[0\]`"),
    (lambda df: tr.vfold_cv(df)[0].analysis("z"), "`columns` names 'z'"),
    (lambda df: tr.vfold_cv(df).tidy(row_id="g"), "must identify each row"),
    (lambda df: tr.vfold_cv(df).filter(fould=1), "Did you mean 'fold'"),
    (lambda df: tr.vfold_cv(df)[1:].fold_column(), "before filtering"),
    (lambda df: tr.mc_cv(df).fold_column(), "needs v-fold splits"),
    (lambda df: tr.vfold_cv(df).map(len, on_error="skip"), "`on_error` must be one of"),
    (lambda df: tr.vfold_cv(df).map(len, n_jobs=0), "`n_jobs` must be"),
    (lambda df: tr.vfold_cv(df).collect(lambda split: Ridge()), "cannot go into a tidy frame"),
    (lambda df: tr.vfold_cv(df).collect(lambda split: {"a": [1], "b": [1, 2]}), "one length"),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes(make, call, message):
    assert_refused(make, call, message)


PAST_A_LIMIT = """
import resource, numpy as np, pandas as pd, pytest, tidyresample as tr
df = pd.DataFrame({"x": np.arange(1_000_000), "y": np.arange(1_000_000) % 500})
df["t"] = pd.to_datetime(df["x"].clip(1) * 3_600_000_000 + df["x"], unit="us")
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for call in [
    lambda: tr.lpo_cv(df, 500_000),
    lambda: tr.bootstraps(df, 10**8 + 1),
    lambda: tr.vfold_cv(df, 10, 10**7, by="y"),
    lambda: tr.sliding_index(df, "t", assess_stop="1h", step="1ms"),
    lambda: tr.loo_cv(df).tidy(),
    lambda: tr.bootstraps(df, 10**8).stack(),
    lambda: tr.rolling_origin(df, index=False).stack(),
    lambda: tr.group_vfold_cv(df, "x", 5, strata="y"),
    lambda: tr.clustering_cv(df, "x", cluster_function="hclust"),
]:
    with pytest.raises(ValueError, match="at most"):
        call()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps memory and time as Linux does")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time():
    one_thread = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", PAST_A_LIMIT], check=True, env=one_thread)
