"""Scoring the held-out predictions apart: for each value of some columns, or for each target.

A *cell* gets one estimate, and a *piece* is one split's share of a cell. A *line* is one row in one
assessment set, numbered through all the splits.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import cross, factorize
from tidyresample.arrays.rows import Array, Mask, Positions, segment_of
from tidyresample.core.segments import codes_of
from tidyresample.core.selection import Selection
from tidyresample.fitting.metrics.catalogue import for_one_target
from tidyresample.fitting.metrics.responses import target_responses
from tidyresample.fitting.results import Results
from tidyresample.fitting.run import rescored
from tidyresample.fitting.summaries.estimates import ScoreColumn, cell_scores
from tidyresample.fitting.summaries.pieces import Pieces
from tidyresample.fitting.summaries.predictions import forecast_columns
from tidyresample.fitting.summaries.std_errors import moments
from tidyresample.frames import is_series, wrap
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.frames.expressions import is_expression
from tidyresample.reports.output import Columns, stem

_OF_FORECASTS = ("origin", "horizon")


class Breakdown(Pieces):
    """The division in which a cell is one value of the `within` columns in one segment."""

    def __init__(self, splits: Selection, within: Sequence[Any]) -> None:
        super().__init__(splits)
        split_of_line = segment_of(self.held.sizes)
        self._values = _values_by_line(splits, within, split_of_line, self.held.rows)
        values = codes_of([self._values.column(name) for name in self._values.columns])
        # These two give each line a code. `examples` then picks one line to stand for each code.
        cells = cross([factorize(self.segments.of_row[split_of_line]), values])
        pieces = cross([factorize(split_of_line), cells])
        self._line_of_piece = pieces.examples()
        self._line_of_cell = cells.examples()
        self.piece_of_line = pieces.of_row
        self.split_of_piece = split_of_line[self._line_of_piece]
        self.cells = factorize(cells.of_row[self._line_of_piece])

    def units(self) -> Array:
        """How many distinct groups, or else rows, each cell has."""
        rows = self.held.rows
        groups = [self.splits.source.column(name)[rows] for name in self.splits.layout.keys.group]
        units = codes_of(groups) if groups else factorize(rows)
        distinct = cross([factorize(self.cell_of_line), units])
        return np.bincount(self.cell_of_line[distinct.examples()])

    def cell_keys(self, times: int = 1) -> Columns:
        return {**super().cell_keys(times), **self._values_on(self._line_of_cell.repeat(times))}

    def piece_values(self, times: int) -> Columns:
        """The `within` columns, with each piece so many times over."""
        return self._values_on(self._line_of_piece.repeat(times))

    def where(self, cells: Mask) -> str:
        """A phrase that names these cells' values in a message."""
        names = self._values.columns
        lines = self._line_of_cell[cells]
        columns = [self._values.values(name, lines) for name in names]
        values = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
        listed = checks.listing(dict.fromkeys(values))
        segments = " in some segments" if self.splits.layout.keys.by else ""
        return f" for {checks.listing(names)} of {listed}{segments}"

    def estimates(self, column: ScoreColumn) -> tuple[Array, Array]:
        """Each cell's estimate, and the number of predictions that it rests on."""
        held = column.predictions_by_piece(self)
        sizes = np.bincount(held.sets, minlength=len(self))
        if column.metric.ranks:
            # Ranking rows across different fits is biased, so each split ranks its own.
            scores = column.piece_scores(self)
            estimates = moments(self.cells, scores[:, None]).means[:, 0]
            sizes[np.isnan(scores)] = 0
        else:
            estimates = cell_scores(self, column.metric, held)
        return estimates, np.bincount(self.cells.of_row, sizes).astype(np.int64)

    def _values_on(self, lines: Positions) -> Columns:
        return {name: self._values.series(name, lines) for name in self._values.columns}


def read_within(
    splits: Selection, results: Results, within: Names
) -> tuple[list[Results], list[Any]]:
    """The results, or those of each target if `within` has "target", and its other names."""
    names = _names_in(splits, within)
    n_targets = len(results.task.targets)
    if "target" not in names or n_targets == 1:
        return [results], names
    if splits.source.has_key("target"):
        raise ValueError("`within` could mean your column 'target', or each target. Rename yours.")
    by_target = [_of_target(splits, results, j) for j in range(n_targets)]
    return by_target, [name for name in names if name != "target"]


def divided(splits: Selection, names: Sequence[Any], columns: Sequence[ScoreColumn]) -> Pieces:
    """The pieces in which to score these columns, given the names from `read_within`."""
    if not names:
        return Pieces(splits)
    for column in columns:
        column.metric.require_no_model("`within`")
    return Breakdown(splits, names)


def _names_in(splits: Selection, within: Names) -> list[Any]:
    """`within` as a list of names, with any selector resolved.

    Plain names are not looked up yet, since "horizon" and "target" need not be columns.
    """
    if within is None:
        return []
    names: list[Any] = within if isinstance(within, list) and within else [within]
    are_plain = all(
        isinstance(each, Hashable) and not is_series(each) and not is_expression(each)
        for each in names
    )
    return names if are_plain else list(splits.source.names("within", within))


def _of_target(splits: Selection, results: Results, j: int) -> Results:
    """The results as if target `j` had been the only one."""
    task = results.task
    task = replace(task, targets=task.targets[j : j + 1], truth=task.truth[:, j])
    outcomes = {
        label: replace(outcome, responses=target_responses(outcome.responses, j))
        for label, outcome in results.outcomes.items()
    }
    metrics = {
        label: [for_one_target(metric) for metric in candidate.metrics]
        for label, candidate in results.candidates.items()
    }
    return rescored(replace(results, task=task, outcomes=outcomes), splits, metrics, "`within`")


def _values_by_line(
    splits: Selection, names: Sequence[Any], split_of_line: Positions, rows: Positions
) -> FrameAdapter:
    """A frame of the `within` columns, with a row for each line."""
    source = splits.source
    needs_forecasts = any(stem(name) in _OF_FORECASTS for name in names)
    forecasts = forecast_columns(splits, split_of_line, rows) if needs_forecasts else {}
    # A forecast's column has an underscore if the data has a column of its name.
    renamed = {stem(heading): heading for heading in forecasts}
    columns: dict[Hashable, Any] = {}
    for name in names:
        if name in forecasts:
            columns[name] = forecasts[name]
        elif name in renamed:
            raise ValueError(
                f"`within` could mean your column {name!r}, or the {name} of each forecast. For "
                f"the forecast's, pass {renamed[name]!r}. For yours, rename it."
            )
        elif name in _OF_FORECASTS and not source.has_key(name):
            raise ValueError(
                f"Only time splits that forecast have {name!r}, and these are: "
                f"{splits.layout.scheme.title}. Name a column of the data in `within`."
            )
        else:
            columns[name] = source.series(source.name("within", name), rows)
    return wrap(source.build(columns))
