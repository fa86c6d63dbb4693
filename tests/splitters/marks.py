"""Marks that several of the splitters' test files use."""

import pandas as pd
import polars as pl
import pytest

# Plans see only arrays, and the contract test holds both libraries to the same rows.
on_one_library = pytest.mark.parametrize("make", [pl.DataFrame], ids=["polars"])

# For a sweep over every splitter, of behaviour that a quicker test checks on both libraries.
pandas_when_slow = pytest.mark.parametrize(
    "make",
    [pl.DataFrame, pytest.param(pd.DataFrame, marks=pytest.mark.slow)],
    ids=["polars", "pandas"],
)
