"""The step of the grid on which a series' times lie."""

import numpy as np
import pytest

from tidyresample.plans.calendar import Clock, Duration
from tidyresample.plans.timeline import Timeline


def numbers(*series):
    return Timeline(np.concatenate(series), np.cumsum([0, *map(len, series)]))


def dates(*texts):
    microseconds = np.array(texts, dtype="M8[us]").astype(np.int64)
    return Timeline(microseconds, np.array([0, len(texts)]), Clock(10**6, None))


@pytest.mark.parametrize(
    ("line", "step", "has_holes"),
    [
        (numbers([3, 5, 7]), 2, False),
        (numbers([3, 5, 11], [4, 6]), 2, True),
        (numbers([0.25, 0.5, 1.25]), 0.25, True),
        (dates("2024-01-01", "2024-01-08", "2024-01-15"), Duration(days=7), False),
        (dates("2024-01-31", "2024-02-29", "2024-03-31"), Duration(months=1), False),
        (dates("2024-01-01", "2024-02-01", "2024-05-01"), Duration(months=1), True),
        (numbers([0, 2, 5]), None, False),
        (numbers([1], [4]), None, False),
    ],
)
def test_the_step_of_a_grid_is_found_with_or_without_holes(line, step, has_holes):
    assert line.grid_step() == step
    assert line.step() == (step if has_holes else None)
