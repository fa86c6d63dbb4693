"""The names that docstring examples use, and one thread for each test process."""

import os

import matplotlib
import pandas as pd
import pytest
from matplotlib import pyplot

import tidyresample as tr

# On tiny data, a booster's threads only wait for the cores that other test processes hold.
os.environ.setdefault("OMP_NUM_THREADS", "1")

matplotlib.use("agg")

# The frames, which the manual shows with the examples.
cars = pd.DataFrame(
    {
        "maker": ["Ash", "Ash", "Elm", "Elm", "Fir", "Fir", "Oak", "Oak"],
        "gearbox": ["manual", "auto"] * 4,
        "weight": [1.0, 1.1, 1.2, 1.3, 1.8, 1.9, 2.0, 2.1],
        "mpg": [41, 38, 37, 33, 29, 25, 26, 21],
    }
)
sales = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=12), "units": range(12)})


@pytest.fixture(autouse=True)
def _examples(doctest_namespace):
    doctest_namespace.update(tr=tr, cars=cars.copy(), sales=sales.copy())
    yield
    pyplot.close("all")
