"""Marks that several of the splitters' test files use."""

import polars as pl
import pytest

# Plans see only arrays, and the contract test holds both libraries to the same rows.
on_one_library = pytest.mark.parametrize("make", [pl.DataFrame], ids=["polars"])
