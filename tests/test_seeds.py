"""A seed's rows are a promise. If a pinned value changes, users' splits have changed too."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tidyresample as tr
from tests.support import quiet

PINNED = Path(__file__).with_name("pinned_seeds.json")


def frame(n):
    """Made by arithmetic, since NumPy's distributions may change between versions."""
    row = np.arange(n, dtype=np.int64)
    mixed = (row * row * 7919 + row * 104_729) % 1_000_003
    keys = {f"s{k}": (mixed // k**2 % k).astype(str).tolist() for k in (2, 3, 5, 7, 11, 13)}
    return pd.DataFrame({"x": mixed / 7, "g": mixed % (n // 4), "few": mixed % 97 % 23, **keys})


def fingerprints():
    """Each size and set of strata takes another path through the plans."""
    found = {}
    for n in (103, 2003, 40_003):
        df, sparse = frame(n), ["s5", "s7", "s11", "s13"]
        with quiet():
            tables = {
                "blocks": tr.block_bootstraps(df, 5, 3, seed=1),
                "circular blocks": tr.block_bootstraps(df, 5, 3, "circular", seed=1),
                "many folds": tr.vfold_cv(df, 30, seed=1)[:3],
                "segments": tr.bootstraps(df, 2, by=["s2", "s3"], seed=1),
                "few groups": tr.group_vfold_cv(df, "few", 4, 2, strata="s3", seed=1),
                "many groups": tr.group_vfold_cv(df, "g", 5, strata=["s2", "s3"], seed=1),
                "equal counts of groups": tr.group_vfold_cv(df, "g", 5, balance="groups", seed=1),
                "group holdouts": tr.group_mc_cv(df, "g", times=2, seed=1),
                "group bootstraps": tr.group_bootstraps(df, "g", 3, seed=1),
                "inner": tr.nested_cv(df, tr.bootstraps, tr.vfold_cv, seed=1)[1].inner,
            }
            for strata in (None, "s2", "x", ["s2", "s3", "s5"], sparse):
                options = {"strata": strata, "seed": 1}
                tables[f"folds {strata}"] = tr.vfold_cv(df, 4, **options)
                tables[f"holdouts {strata}"] = tr.mc_cv(df, times=2, **options)
                tables[f"bootstraps {strata}"] = tr.bootstraps(df, 60, **options)
                tables[f"permutations {strata}"] = tr.permutations(
                    df, "g", 2, **options, breaks=4 if strata == "x" else None
                )
                split = tr.initial_validation_split(df, (0.5, 0.3), **options)
                tables[f"three-way {strata}"] = tr.manual_rset(
                    [tr.make_splits(df, split.training_rows, split.testing_rows)]
                )
        found[f"{n} rows, a split's own seed"] = tables["segments"][-1].seed
        found |= {f"{n} rows, {name}": rs.fingerprint[:12] for name, rs in tables.items()}
    return found


def test_pinned_seeds():
    assert fingerprints() == json.loads(PINNED.read_text())


@pytest.mark.slow
@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_pinned_seeds_in_another_process(hash_seed):
    subprocess.run(
        [sys.executable, "-c", "from tests import test_seeds; test_seeds.test_pinned_seeds()"],
        cwd=PINNED.parent.parent,
        env={**os.environ, "PYTHONHASHSEED": hash_seed},
        check=True,
    )
