"""Scores for each value of a column, or for each forecast horizon."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from tidyresample.fitting.catalogue import variances
from tidyresample.fitting.estimates import ScoreColumn, labels_of, score_columns
from tidyresample.fitting.predictions import forecast_columns
from tidyresample.fitting.scoring import Lines, score_sets
from tidyresample.fitting.std_errors import moments
from tidyresample.fitting.study import Fits
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.plans.arrays import Array, Positions, ranges
from tidyresample.plans.base import RowSets
from tidyresample.plans.codes import Codes, cross, factorize
from tidyresample.plans.offsets import segment_of
from tidyresample.reports.output import Columns, Ours, id_columns, key_columns, stem, tiled
from tidyresample.table.segments import codes_of
from tidyresample.table.selection import Selection


def scores_within(splits: Selection, fits: Fits, within: Names, summarize: bool) -> list[Columns]:
    held, columns = splits.bulk("assessment"), score_columns(fits.study)
    places = segment_of(held.sizes)
    values = _values(splits, within, places, held.rows)
    keys = [values.column(name) for name in values.columns]
    cells = cross([factorize(splits.segment_places()[places]), codes_of(keys)])
    pieces = cross([factorize(places), cells])  # each split's share of a cell
    sets = cells if summarize else pieces
    estimates, n = np.empty((2, len(sets.sizes), len(columns)))
    for i, column in enumerate(columns):
        estimates[:, i], n[:, i] = _scores(fits, column, held, cells, pieces, summarize)
    examples = sets.examples().repeat(len(columns))
    own = {name: values.series(name, examples) for name in values.columns}
    labels = tiled(splits.source, labels_of(fits.study, columns), len(sets.sizes))
    if not summarize:
        by, ids = id_columns(splits, places[examples], without=own)
        return [by, ids, own, labels, Ours(estimate=estimates.ravel())]
    by = key_columns(splits, splits.segment_places()[places[examples]])
    counts = n.astype(np.int64)
    numbers = Ours(estimate=estimates, n=counts, n_failed=sets.sizes[:, None] - counts)
    return [{**by, **own}, labels, Ours((name, each.ravel()) for name, each in numbers.items())]


def _values(splits: Selection, within: Names, places: Positions, rows: Positions) -> FrameAdapter:
    """The `within` columns, with a line for each prediction."""
    source, columns = splits.source, dict[Hashable, Any]()
    names: list[Any] = within if isinstance(within, list) and within else [within]
    wanted = any(stem(name) in ("origin", "horizon") for name in names)
    ours = forecast_columns(splits, places, rows) if wanted else {}
    for name in names:
        if isinstance(name, str) and name in ours:
            columns[name] = ours[name]
        elif isinstance(name, str) and (twin := [own for own in ours if stem(own) == name]):
            raise ValueError(
                f"`within` could mean your column {name!r}, or the {name} of each forecast. For "
                f"the forecast's, pass {twin[0]!r}. For yours, rename it."
            )
        elif name in ("origin", "horizon") and not source.has_key(name):
            raise ValueError(
                f"Only time splits that forecast have {name!r}, and these are: "
                f"{splits.layout.scheme.title}. Name a column of the data in `within`."
            )
        else:
            columns[name] = source.series(source.name("within", name), rows)
    return wrap(source.build(columns))


def _scores(
    fits: Fits, column: ScoreColumn, held: RowSets, cells: Codes, pieces: Codes, summarize: bool
) -> tuple[Array, Array]:
    """Each cell's score, or else each piece's, and how many predictions it is of."""
    metric, fitted = column.metric, fits.fitted[column.name]
    if metric.takes_model:
        raise ValueError(
            f"`within` scores the predictions that were kept, and {metric.name!r} needs the model. "
            "Fit with a metric of (truth, response)."
        )
    lines = Lines.of(fits.study.problem, fits.study.candidates[column.name], fitted)
    lines = lines.without(fitted.raised[:, column.place])
    at = ranges(held.offsets[:-1], fitted.held.sizes)[lines.kept]
    of_line, count = cells.of_row[at], len(cells.sizes)
    if summarize and not metric.ranks:
        return score_sets(metric, lines.held, of_line, count), np.bincount(of_line, None, count)
    of_piece = cells.of_row[pieces.examples()]

    def spread() -> Array:
        return np.asarray(variances(lines.held.truth, lines.held.weights, of_line, count)[of_piece])

    scores = score_sets(metric, lines.held, pieces.of_row[at], len(of_piece), spread)
    n = np.bincount(pieces.of_row[at], None, len(of_piece)) * ~np.isnan(scores)
    if not summarize:
        return scores, n
    # Ranking rows across different fits is biased, so each split ranks its own.
    means = moments(Codes(of_piece, np.bincount(of_piece)), scores[:, None])[1]
    return means[:, 0], np.bincount(of_piece, n)
