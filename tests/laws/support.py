"""Comparing frames by their values, whatever their libraries and dtypes."""

import pytest

from tests.support import col


def rows_of(columns, rows):
    return {
        name: [values[row] for row in rows] if isinstance(values, list) else values[rows]
        for name, values in columns.items()
    }


def assert_same(found, expected, note=""):
    assert list(found.columns) == list(expected.columns), note
    for name in expected.columns:
        wanted = [
            pytest.approx(value, rel=1e-6, abs=1e-9) if isinstance(value, float) else value
            for value in col(expected, name)
        ]
        assert col(found, name) == wanted, f"{name} {note}"
