import pandas as pd
import polars as pl
import pytest


@pytest.fixture(scope="session")
def make():
    """Most tests here are of numbers, which do not depend on the frame library."""
    return pl.DataFrame


@pytest.fixture(scope="session", params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def make_either(request):
    """For the tests of reading columns, building frames and refusing bad input."""
    return request.param
