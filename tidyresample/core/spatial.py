"""Rows that depend on their neighbours: blocks stay whole, and a buffer parts the two sides.

See Roberts and others (2017), Cross-validation strategies for data with temporal, spatial,
hierarchical, or phylogenetic structure.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes, cross, factorize, factorize_within
from tidyresample.arrays.rows import Array, Rows, count_within
from tidyresample.core.dependence import CannotSplit, Dependence
from tidyresample.core.design import Design
from tidyresample.core.segment_data import KeyColumns, SegmentData
from tidyresample.plans.base import Plan
from tidyresample.plans.buffered import Buffered, are_near

_EARTH_KM = 6371.0088  # the mean radius
_ROUNDING = 2.0**-48  # the share of its size by which a computed coordinate may be off


@dataclass(frozen=True)
class Spatial(Dependence):
    """The coordinates are the `clusters` key. With `lonlat`, lengths are in kilometres."""

    size: float = 0  # of a block's side, or 0 if the folds are clusters
    buffer: float = 0
    lonlat: bool = False

    kind = "spatial"
    strictness = 1

    def groups(self, data: SegmentData) -> Codes | None:
        """Each row's block. The grid starts at 0, so that does not depend on the other rows."""
        if not self.size:
            return None
        x, y = self.coordinates(data).T
        if self.lonlat:
            cells = _cells_on_globe(x, y, self.size)
        else:
            cells = _cells_along(x, self.size), _cells_along(y, self.size)
        if max(abs(numbers).max() for numbers in cells) > 2**53:
            raise ValueError(
                f"A `size` of {self.size:g} is too small for these coordinates. Raise it."
            )
        blocks = cross([factorize(numbers.astype(np.int64)) for numbers in cells])
        return factorize_within(blocks, data.offsets)

    def folds(self, data: SegmentData, v: int, partition: bool) -> tuple[Design, Plan]:
        return self._inner(data, *super().folds(data, v, partition))

    def holdout(self, data: SegmentData, share: Fraction) -> tuple[Design, Plan]:
        return self._inner(data, *super().holdout(data, share))

    def leak(self, data: SegmentData, fitted: Rows, held: Rows) -> str:
        """A warning if fitted and held rows share a block, or lie within the buffer."""
        blocks = self.groups(data)
        points = self.points(data)
        leaks = blocks is not None and np.isin(blocks.of_row[held], blocks.of_row[fitted]).any()
        if self.buffer and not leaks:
            leaks = are_near(points[fitted], points[held], self._reach(points)).any()
        if not leaks:
            return ""
        return (
            "The inner splits fit on neighbours of the rows that they assess, and the outer splits "
            "do not, so tuning will leak. Use the same splitter, `size` and `buffer` for `inside`, "
            "or leave `cv` at its default."
        )

    def describe(self, keys: KeyColumns) -> list[str]:
        unit = " km" if self.lonlat else ""
        lengths = {"blocks": self.size, "a buffer": self.buffer}
        parts = [f"{name} of {length:g}{unit}" for name, length in lengths.items() if length]
        return [f"coordinates: {', '.join(map(str, keys.clusters))}, with {' and '.join(parts)}"]

    def buffered(self, data: SegmentData, plan: Plan) -> Plan:
        """The plan, less each analysis row that is within the buffer of an assessed one."""
        if not self.buffer:
            return plan
        points = self.points(data)
        plan = Buffered(plan, points, self._reach(points))
        is_empty = plan.sizes(np.arange(plan.count), "analysis") == 0
        data.refuse_small(
            count_within(is_empty, plan.starts) > 0,
            lambda _: (
                f"A `buffer` of {self.buffer:g} leaves a fold with nothing to analyse. Use a "
                "smaller buffer, larger blocks or more folds."
            ),
        )
        return plan

    def coordinates(self, data: SegmentData) -> Array:
        """The (row, coordinate) matrix, checked to hold degrees if `lonlat` says that it does."""
        matrix = coordinates(data, "coords" if self.size else "vars")
        if not self.lonlat:
            return matrix
        initials = [str(name).lower()[:3] for name in data.keys.clusters]
        if initials in (["lat", "lon"], ["lat", "lng"]):
            raise ValueError(
                "With `lonlat`, `coords` must be the longitude and then the latitude, not "
                f"{checks.listing(data.keys.clusters)}. Swap them."
            )
        if (abs(matrix) > [360, 90]).any():
            raise ValueError(
                f"With `lonlat`, `coords` must be the longitude and then the latitude, in degrees, "
                f"but {checks.listing(data.keys.clusters)} reach "
                f"{checks.listing(abs(matrix).max(axis=0).tolist())}. Swap them, or leave `lonlat` "
                "out for projected coordinates."
            )
        return matrix

    def points(self, data: SegmentData) -> Array:
        """Each row as a point, in three dimensions on the globe, so that no seam parts any two."""
        if not self.lonlat:
            return self.coordinates(data)
        east, north = np.radians(self.coordinates(data)).T
        directions = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        return np.asarray(np.column_stack(directions) * _EARTH_KM)

    def _reach(self, points: Array) -> float:
        """The buffer as a straight line between `points`."""
        if not self.lonlat:  # 1000.2 - 1000.1 is a little over 0.1
            return self.buffer + _ROUNDING * float(abs(points).max())
        # The chord under an arc of that length.
        return 2 * _EARTH_KM * math.sin(min(self.buffer / _EARTH_KM, math.pi) / 2)

    def _inner(self, data: SegmentData, design: Design, plan: Plan) -> tuple[Design, Plan]:
        """Apply the buffer to inner splits, and reword the error if that empties one."""
        try:
            return design, self.buffered(data, plan)
        except ValueError:
            raise CannotSplit(
                f"A `buffer` of {self.buffer:g} leaves an inner split with nothing to analyse. Use "
                "a smaller buffer or more inner folds"
            ) from None


def _cells_along(values: Array, size: float) -> Array:
    """The number of the stretch of `size` that holds each value, which includes its lower edge.

    A value that misses an edge only by rounding is on it: 0.6 / 0.2 is 2.9999999999999996.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        quotients = values / size
        cells: Array = np.floor(quotients)
        close = np.flatnonzero(quotients - cells > 0.99)  # to the next edge
        next_cells = cells[close] + 1
        shortfalls = next_cells - quotients[close]
        on_edge = shortfalls <= 1e-9 + _ROUNDING * abs(next_cells)
        # A fraction that was held in single precision is off by far more.
        is_fraction = values[close] % 1 != 0
        on_edge |= is_fraction & ((next_cells * size).astype(np.float32) == values[close])
    cells[close[on_edge]] += 1
    return cells


def _cells_on_globe(longitudes: Array, latitudes: Array, size: float) -> tuple[Array, Array]:
    """Bands of latitude, each cut into as many blocks as go round it: (block in band, band)."""
    bands = np.floor(np.radians(latitudes) * _EARTH_KM / size)
    circumferences = 2 * np.pi * _EARTH_KM * np.cos((bands + 0.5) * size / _EARTH_KM)
    blocks_in_band = np.maximum(np.round(circumferences / size), 1)
    return np.floor(longitudes % 360 / 360 * blocks_in_band), bands


def coordinates(data: SegmentData, argument: str) -> Array:
    """The `clusters` columns as a matrix of finite numbers. Errors call them `argument`."""
    if not data.keys.clusters:
        raise TypeError(f"`{argument}` must name the columns that place each row, not None.")
    columns = []
    for name in data.keys.clusters:
        column = data.source.floats(name)[data.segments.order]
        n_unplaced = np.count_nonzero(~np.isfinite(column))
        if n_unplaced:
            raise ValueError(
                f"`{argument}` column {name!r} is missing or infinite in "
                f"{checks.counted(n_unplaced, 'row')}. Drop those rows, or fill the column in."
            )
        columns.append(column)
    return np.column_stack(columns)


def read_distance(name: str, value: Any) -> float:
    """Check the user's argument `name`. A buffer needs SciPy, to search for neighbours."""
    if not (checks.is_number(value) and 0 <= value < math.inf):
        raise ValueError(
            f"`{name}` must be a distance of 0 or more, as a number, not {checks.shown(value)}."
        )
    if value and name == "buffer":
        checks.require_extra("scipy", "models")
    return float(value)
