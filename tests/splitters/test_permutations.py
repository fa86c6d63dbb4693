"""Which rows a permutation may move values between."""

import numpy as np
import pytest

import tidyresample as tr
from tests.support import col, only


def test_numeric_ids_are_never_binned(make):
    subject, after = np.arange(24) // 2, np.arange(24) % 2
    df = make({"id": subject, "after": after, "x": 10.0 * subject + after * (1 + subject / 9)})
    perms = tr.permutations(df, "after", 9999, strata="id", seed=1)
    assert (np.reshape(col(perms[0].analysis(), "after"), (12, 2)).sum(axis=1) == 1).all()
    gap = tr.stats.difference(tr.stats.mean("x"), "after")
    assert only(tr.p_value(perms, gap))["p_value"] == pytest.approx(2 / 2**12, abs=6e-4)


def test_measurements_need_breaks(make):
    df = make({"age": np.arange(40) / 3, "y": np.arange(40)})
    with pytest.raises(ValueError, match="40 of 40 rows are alone.*`breaks`"):
        tr.permutations(df, "y", strata="age")
    moved = col(tr.permutations(df, "y", strata="age", breaks=4, seed=1)[0].analysis(), "y")
    assert moved != sorted(moved)
    assert np.array_equal(np.array(moved) // 10, np.arange(40) // 10)
