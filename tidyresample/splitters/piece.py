"""One segment's columns, as a planner sees them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tidyresample import checks
from tidyresample.frames.columns import Column, Times
from tidyresample.frames.source import Source
from tidyresample.plans.base import Array, Rows
from tidyresample.plans.codes import Codes
from tidyresample.plans.strata import Cells, Levels
from tidyresample.plans.streams import Stream
from tidyresample.plans.windows import run_bounds
from tidyresample.table.layout import Roles
from tidyresample.table.strata import level_names

# Within s strata, n rows vary as n - s would, so a bootstrap's variance falls short by s / n.
_FEW_STRATA = 4
_ROWS_A_STRATUM = 10


@dataclass(eq=False)
class Piece:
    """`rows` are in time order if there is an index. Everything else is in their order."""

    source: Source
    roles: Roles
    rows: Rows
    n: int
    stream: Stream
    columns: list[Column]
    strata: tuple[Levels, ...]
    groups: Codes | None
    times: Times | None
    # Worded on demand: of thousands of segments, only the first is quoted.
    cautions: list[Callable[[], str]] = field(default_factory=list)

    def cells(self) -> Cells:
        return Cells.crossing(self.n, [levels.codes for levels in self.strata])

    def time_bounds(self) -> Array:
        """Where each distinct time starts, and the last one stops. Without an index, each row."""
        return np.arange(self.n + 1) if self.times is None else run_bounds(self.times.keys)

    def count_times(self, bounds: Array) -> str:
        return checks.counted(len(bounds) - 1, "row" if self.times is None else "distinct time")

    def check_strata(self, least: int, unit: str = "row") -> None:
        """Caution against ids, and against levels with too few units to reach every part."""
        for place, (name, levels) in enumerate(zip(self.roles.strata, self.strata, strict=True)):
            n_levels = len(levels.codes.sizes)
            if not levels.binned and n_levels > max(self.n / 2, 10):
                self.caution(
                    f"`strata` column {name!r} looks like an id, with {n_levels:,} values in "
                    f"{self.n:,} rows, so it cannot be balanced. To keep rows with the same id "
                    "together, use a grouped splitter such as `group_vfold_cv`."
                )
            elif (rare := self._units(levels) < least).any():
                self._caution_rare(place, rare, f"{least:,} {unit}s")

    def check_variance(self, cells: Cells, unit: str = "row") -> None:
        n_cells = len(cells.sizes)
        if n_cells > max(_FEW_STRATA, cells.n / _ROWS_A_STRATUM):
            self.caution(
                f"`strata` cuts {cells.n:,} {unit}s into {n_cells:,} strata, so the bootstrap "
                f"understates the variance by about {n_cells / cells.n:.0%}. Use fewer strata."
            )

    def caution(self, message: str) -> None:
        self.cautions.append(lambda: message)

    def _units(self, levels: Levels) -> Array:
        of_row, sizes = levels.codes
        if self.groups is None:
            return sizes
        present = np.zeros((len(self.groups.sizes), len(sizes)), dtype=bool)
        present[self.groups.of_row, of_row] = True
        n_groups: Array = present.sum(axis=0)
        return n_groups

    def _caution_rare(self, place: int, rare: Array, least: str) -> None:
        def message() -> str:
            name, levels = self.roles.strata[place], self.strata[place]
            names = level_names(self.source, name, self.columns[place], self.rows, levels)
            return (
                f"`strata` column {name!r} has levels too rare to reach every assessment set, with "
                f"fewer than {least}: {checks.listing(names[i] for i in np.flatnonzero(rare))}. "
                "They are still spread as evenly as possible; `pool=` merges rare classes."
            )

        self.cautions.append(message)
