"""A user's function on the hashed bootstraps of a lazy table."""

import numpy as np
import polars as pl
import pytest

import tidyresample as tr
from tests.support import lines


def test_bca_of_a_function_equals_the_eager_interval():
    df = pl.DataFrame(
        {"user": np.arange(60) // 3, "x": np.random.default_rng(1).lognormal(size=60)}
    )

    def mean(split):
        return split.analysis().lazy().select(pl.col("x").mean()).collect().item()

    lazy, eager = (
        lines(tr.int_bca(tr.hash_bootstraps(each, "user", 60), mean, 0.5), "lower", "upper")[0]
        for each in (df.lazy(), df)
    )
    assert lazy == pytest.approx(eager)
