import gc

import pandas as pd
import polars as pl
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def make(request):
    """Each library's frame constructor in turn."""
    return request.param


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A numerical test runs on polars, and its run on pandas is left to the slow ones."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if item.get_closest_marker("numerical") and parameters.get("make") is pd.DataFrame:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """Collect garbage less often, since each full sweep visits every module and test."""
    gc.set_threshold(100_000)
