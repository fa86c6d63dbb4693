"""One call of every splitter, for the tests that must hold for them all."""

import warnings
from functools import partial, wraps

import numpy as np

import tidyresample as tr

N = 60


def columns():
    rng = np.random.default_rng(0)
    return {
        "id": np.arange(N),
        "x": rng.normal(size=N),
        "y": rng.permutation(["a", "b"] * (N // 2)).tolist(),
        "g": rng.permutation(N) // 3,
        "t": np.datetime64("2024-01-01", "us") + rng.permutation(N) // 2 * np.timedelta64(1, "D"),
        "shop": ["north", "south"] * (N // 2),
    }


def _by_hand(df):
    return [tr.make_splits(df, [5, 1, 1], [0, 9]), tr.make_splits(df, range(20))]


@wraps(tr.sliding_period)
def _sliding_period(*args, **options):
    with warnings.catch_warnings():  # the 30 days end part of the way through a week
        warnings.filterwarnings("ignore", ".*The last period is partial")
        return tr.sliding_period(*args, **options)


RANDOM = {
    "vfold_cv": partial(tr.vfold_cv, v=3, repeats=2, strata="y"),
    "mc_cv": partial(tr.mc_cv, times=4, strata=["y", "x"], breaks=2),
    "bootstraps": partial(tr.bootstraps, times=4, apparent=True, strata="y"),
    "block_bootstraps": partial(tr.block_bootstraps, block_length=3, times=4, index="t"),
    "permutations": partial(tr.permutations, permute="x", times=4, strata="y"),
    "sign_flips": partial(tr.sign_flips, columns="x", times=4, group="g"),
    "group_vfold_cv": partial(tr.group_vfold_cv, group="g", v=3, repeats=2, strata="y"),
    "group_mc_cv": partial(tr.group_mc_cv, group="g", times=4),
    "group_bootstraps": partial(tr.group_bootstraps, group="g", times=4),
    "clustering_cv": partial(tr.clustering_cv, vars=["x", "g"], v=6, repeats=3),
    "spatial_block_cv": partial(tr.spatial_block_cv, coords=["id", "g"], v=3, size=8, buffer=1),
    "nested_cv": partial(
        tr.nested_cv, outside=partial(tr.vfold_cv, v=3), inside=partial(tr.vfold_cv, v=2)
    ),
}
REARRANGED = ("permutations", "sign_flips")  # they change columns, and assess nothing
FIXED = {
    "loo_cv": tr.loo_cv,
    "lpo_cv": partial(tr.lpo_cv, p=1),
    "apparent": tr.apparent,
    "rolling_origin": partial(tr.rolling_origin, initial=8, assess=2, skip=2, index="t"),
    "sliding_window": partial(tr.sliding_window, lookback=4, step=3, index="t"),
    "sliding_index": partial(tr.sliding_index, index="t", lookback="5d", assess_stop="6d", step=3),
    "sliding_period": partial(_sliding_period, index="t", period="week"),
    "purged_cv": partial(tr.purged_cv, index="t", v=3, embargo="1d"),
}
WITH_BY = {name: partial(call, seed=1) for name, call in RANDOM.items()} | FIXED
TABLES = WITH_BY | {
    "hash_vfold_cv": partial(tr.hash_vfold_cv, key="g", v=3, repeats=2),
    "hash_mc_cv": partial(tr.hash_mc_cv, key="g", times=4),
    "hash_bootstraps": partial(tr.hash_bootstraps, key="g", times=4),
    "validation_set": lambda df: tr.validation_set(tr.initial_validation_split(df, seed=1)),
    "manual_rset": lambda df: tr.manual_rset(_by_hand(df)),
    "reverse_splits": lambda df: tr.reverse_splits(tr.vfold_cv(df, 3, seed=1)),
    "reshuffle_rset": lambda df: tr.reshuffle_rset(tr.mc_cv(df, times=3, seed=1), seed=2),
    "from_tidy": lambda df: tr.from_tidy(df, tr.bootstraps(df, 3, seed=1).tidy()),
}
SINGLE = {
    "hash_initial_validation_split": partial(tr.hash_initial_validation_split, key="g"),
    "hash_initial_split": partial(tr.hash_initial_split, key="g"),
    "initial_split": partial(tr.initial_split, strata="y", seed=1),
    "initial_validation_split": partial(tr.initial_validation_split, strata="y", seed=1),
    "group_initial_split": partial(tr.group_initial_split, group="g", seed=1),
    "group_initial_validation_split": partial(tr.group_initial_validation_split, group="g", seed=1),
    "initial_time_split": partial(tr.initial_time_split, index="t"),
    "initial_validation_time_split": partial(tr.initial_validation_time_split, index="t"),
    "make_splits": lambda df: _by_hand(df)[0],
}


def part_rows(split):
    if isinstance(split, tr.ThreeWaySplit):
        return [split.training_rows, split.validation_rows, split.testing_rows]
    return [split.analysis_rows, split.assessment_rows]


def membership(name, df):
    """Something to compare that says which rows went where."""
    if name in TABLES:
        return TABLES[name](df).fingerprint
    return [rows.tolist() for rows in part_rows(SINGLE[name](df))]
