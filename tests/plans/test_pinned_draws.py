"""The branches that draw only now and then, each pinned to the rows of its first release."""

import datetime as dt
import hashlib
import json
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tidyresample as tr
from tests.support import quiet

PINNED = Path(__file__).with_name("pinned_draws.json")


def frame(make, n, **moduli):
    """Each column takes so many values. Made by arithmetic, which no NumPy release can change."""
    row = np.arange(n, dtype=np.int64)
    mixed = (row * row * 7919 + row * 104_729) % 1_000_003
    keys = {name: mixed // (1 + 6 * i) % m for i, (name, m) in enumerate(moduli.items())}
    texts = {f"{name}_text": values.astype(str).tolist() for name, values in keys.items()}
    return make({"x": mixed / 7, "skewed": np.sqrt(mixed % 900).astype(int), **keys, **texts})


def rows_seen(interval, boots):
    """A hash of every set of rows that an interval method shows to its statistic."""
    seen = []

    def statistic(split):
        seen.append(hashlib.sha256(split.analysis_rows.astype("<i8").tobytes()).hexdigest())
        return float(np.sin(split.analysis_rows).sum())

    with suppress(ValueError):  # only the rows matter here, not whether they make an interval
        interval(boots, statistic, 0.5)
    assert len(seen) > len(boots) + 1
    return hashlib.sha256("".join(sorted(seen)).encode()).hexdigest()


def three_way(df, splitter, **options):
    splits = (splitter(df, seed=seed, **options) for seed in range(3))
    return tr.manual_rset([tr.make_splits(df, s.training_rows, s.testing_rows) for s in splits])


def keyed(make):
    keys = {
        "day": [dt.date(2024, 1, 1), dt.date(2024, 1, 2), None] * 20,
        "size": [0.5, 2.0] * 30,
        "flag": [True] * 30 + [False] * 30,
    }
    return tr.vfold_cv(make(keys), 2, by=list(keys), seed=1)


def own_draws(df):
    draws = (split.analysis_rows for split in tr.bootstraps(df, 8, seed=1))
    return tr.manual_rset([tr.make_splits(df, rows) for rows in draws])


inner_t = partial(tr.int_t, inner_times=3)

CASES = {
    "a biased draw is redrawn, one cell": lambda f: tr.bootstraps(f(899), 10**5, seed=1)[
        16066:16067
    ],
    "a biased draw is redrawn, many cells": lambda f: tr.bootstraps(
        f(300_000, a=17), 3, strata="a", seed=1
    ),
    "Poisson counts overshoot, 900 rows": lambda f: tr.bootstraps(f(900), 2000, seed=1),
    "Poisson counts overshoot, 4,000 rows": lambda f: tr.bootstraps(f(4000), 600, seed=1),
    "Poisson counts overshoot, 17,000 rows": lambda f: tr.bootstraps(f(17_000), 300, seed=1),
    "labels from bytes start again": lambda f: tr.mc_cv(f(8192), 0.25, 10**5, seed=1)[83759:83760],
    "segments of every size": lambda f: tr.bootstraps(f(20_000), 3, by="skewed", seed=1),
    "folds in segments": lambda f: tr.vfold_cv(f(9000, a=90), 5, 2, by="a", seed=1),
    "holdouts in segments": lambda f: tr.mc_cv(f(9000, a=90), 0.7, 3, by="a", seed=1),
    "stratified folds in segments": lambda f: tr.vfold_cv(
        f(9000, a=90, b=3), 5, 2, strata="b", by="a", seed=1
    ),
    "stratified holdouts in segments": lambda f: tr.mc_cv(
        f(9000, a=90), 0.7, 2, strata="x", by="a", seed=1
    ),
    "grouped folds in segments": lambda f: tr.group_vfold_cv(
        f(9000, a=90, g=23), "g", 5, 2, by="a", seed=1
    ),
    "segments keyed by dates, floats and flags": lambda f: keyed(f.args[0]),
    "more cells than 16 bits": lambda f: tr.vfold_cv(
        f(140_000, a=70_001), 2, strata="a_text", seed=1
    ),
    "whole numbers as classes, pooled": lambda f: tr.vfold_cv(
        f(2000), 3, strata="skewed", pool=0.02, seed=1
    ),
    "whole numbers in bins": lambda f: tr.vfold_cv(f(500), 3, strata="skewed", breaks=5, seed=1),
    "many cells in two parts": lambda f: tr.mc_cv(
        f(9000, a=41, b=37), times=2, strata=["a_text", "b_text"], seed=1
    ),
    "shares that are whole": lambda f: tr.mc_cv(
        f.args[0]({"a": list("aabb") * 8, "b": list("cd") * 16}), times=2, strata=["a", "b"], seed=1
    ),
    "sparse cells": lambda f: tr.vfold_cv(
        f(30_000, a=97, b=89, c=83), 3, strata=["a", "b", "c"], seed=1
    ),
    "a rare level in group holdouts": lambda f: tr.group_mc_cv(
        f(200, g=12, a=31), "g", times=6, strata="a_text", seed=1
    ),
    "a level that is one group": lambda f: tr.group_mc_cv(
        f(200, g=12), "g", times=6, strata="g_text", seed=1
    ),
    "nearly as many folds as groups": lambda f: tr.group_vfold_cv(f(600), "skewed", 25, 4, seed=1),
    "many folds of groups": lambda f: tr.group_vfold_cv(
        f(3000, g=331, a=3), "g", 14, 2, strata="a", seed=1
    ),
    "equal counts of stratified groups": lambda f: tr.group_vfold_cv(
        f(900, g=67, a=3), "g", 4, 2, "groups", strata="a", seed=1
    ),
    "a tiny group holdout": lambda f: tr.group_mc_cv(f(90, g=5), "g", 0.97, 6, seed=1),
    "three parts of groups": lambda f: three_way(
        f(900, g=67, a=3), tr.group_initial_validation_split, group="g", strata="a"
    ),
    "groups drawn within strata": lambda f: tr.group_bootstraps(
        f(900, g=12), ["g", "skewed"], 3, strata="g", seed=1
    ),
    "moving blocks of tied times": lambda f: tr.block_bootstraps(
        f(200, t=31), 4, 3, "moving", "t", seed=1
    ),
    "shuffles of groups": lambda f: tr.permutations(f(900, g=67), "g_text", 3, group="g", seed=1),
    "shuffles of groups within strata and segments": lambda f: tr.permutations(
        f(900, g=17, a=3, b=2), "g_text", 3, group=["g", "a"], strata="a", by="b", seed=1
    ),
    "signs dealt from every pattern": lambda f: tr.sign_flips(f(12), "x", 4100, seed=1)[::41],
    "signs from one word": lambda f: tr.sign_flips(f(13), "x", 5, seed=1),
    "signs from several words": lambda f: tr.sign_flips(f(200), "x", 5, seed=1),
    "signs of groups in segments": lambda f: tr.sign_flips(
        f(900, g=67, a=3), "x", 5, "g", by="a", seed=1
    ),
    "a seed from a generator": lambda f: tr.vfold_cv(f(50), seed=np.random.default_rng(1)),
    "jackknife blocks": lambda f: rows_seen(tr.int_bca, tr.bootstraps(f(4100), 8, seed=1)),
    "jackknife blocks in small cells": lambda f: rows_seen(
        tr.int_bca, tr.bootstraps(f(4100, a=400), 8, strata="a_text", seed=1)
    ),
    "jackknife blocks of groups": lambda f: rows_seen(
        tr.int_bca, tr.group_bootstraps(f(5000, g=3001), "g", 8, seed=1)
    ),
    "inner bootstraps": lambda f: rows_seen(
        inner_t, tr.bootstraps(f(50, a=2), 8, strata="a", seed=1)
    ),
    "inner bootstraps of blocks": lambda f: rows_seen(
        inner_t, tr.block_bootstraps(f(50), 4, 8, seed=1)
    ),
    "inner bootstraps of one's own draws": lambda f: rows_seen(inner_t, own_draws(f(50))),
}


def outcome(make, name):
    with quiet():
        made = CASES[name](partial(frame, make))
    return (made if isinstance(made, str) else made.fingerprint)[:12]


@pytest.mark.parametrize("name", CASES)
def test_the_rows_are_those_of_the_release(name):
    assert outcome(pl.DataFrame, name) == json.loads(PINNED.read_text())[name]


# The other cases differ from these only in what happens after the columns are read.
READ_KEYS = {
    "segments keyed by dates, floats and flags",
    "whole numbers as classes, pooled",
    "stratified holdouts in segments",
    "shuffles of groups within strata and segments",
    "a level that is one group",
}


@pytest.mark.parametrize(
    "name",
    [name if name in READ_KEYS else pytest.param(name, marks=pytest.mark.slow) for name in CASES],
)
def test_pandas_gets_the_same_rows(name):
    assert outcome(pd.DataFrame, name) == json.loads(PINNED.read_text())[name]
