"""Testing whether one model is really better than another.

A *cell* gets one test of each pair: it is a segment, or one value of `within` there. A *piece* is
one split's share of a cell. A *column* is one model's scores by one metric.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Mask, Positions
from tidyresample.fitting.results import Label, results_of
from tidyresample.fitting.summaries.estimates import (
    ScoreColumn,
    are_scored_together,
    assessing,
    chosen_columns,
    split_scores,
    summarise,
    target_labels,
)
from tidyresample.fitting.summaries.like_for_like import Coverage, never_failed
from tidyresample.fitting.summaries.losses import Losses, forecasts_single_rows
from tidyresample.fitting.summaries.pieces import Pieces
from tidyresample.fitting.summaries.std_errors import moments, uncertainties
from tidyresample.fitting.summaries.within import Breakdown, divided, read_within
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.reports.output import Ours, build_frame, tiled
from tidyresample.table.resamples import FrameT, Resamples, splits_of

_ROUNDING = 1e-9  # one model that is computed in two ways differs by less than this
_MOST_DIFFERENCES = 20_000_000


@explains_keywords
def compare_models(
    fits: Resamples[FrameT],
    metric: str | None = None,
    reference: str | None = None,
    alpha: float = 0.05,
    *,
    within: Names = None,
) -> FrameT:
    """Test whether models differ, by the differences between their scores on the same splits.

    The models are scored on the rows that all of them predicted. One that predicts under half of
    the rows is not compared.

    Splits share rows, so a paired t test would find anything significant after enough repeats. This
    is the corrected test of Nadeau and Bengio (2003), whose variance has a floor. That has to hold
    for unstable models, such as deep trees. So on one set of folds it is cautious for stable ones,
    and misses many real differences. Repeats give it more power.

    On time splits, neighbouring windows are correlated, so the variance is by equal-weighted
    cosines (Lazarus, Lewis, Stock and Watson, 2018). The interval is never narrower than a paired t
    test's. With under 12 windows, only a large difference is found. Windows of one row are compared
    by their losses (Diebold and Mariano, 1995), which for RMSE are squared errors.

    Parameters
    ----------
    fits : table from `tune_grid`, or from `fit_resamples` with a dict of models
    metric : str, optional
        By default the one that `select_best` uses.
    reference : str, optional
        The `model` label to compare each of the others with. By default all pairs are compared.
    alpha : float
        The intervals cover `1 - alpha`.
    within : name or list of names, optional
        Test each value of a column, "horizon", "origin" or "target" apart, as in `collect_metrics`.
        Each split scores its own rows of the value, so `difference` is a mean over splits, where
        `collect_metrics` scores them together. A value of one row or group has no p-value.

    Returns
    -------
    frame
        The `by` keys, the `within` columns, `model`, `reference`, `metric`, `difference` (the
        model's score less the reference's), its interval from `lower` to `upper`, `p_value`, and
        `n`, the splits in which both have a score. A segment's p-values are adjusted together by
        Holm's method. Each interval is for its own pair, and is not adjusted.

    See Also
    --------
    select_best : choose a model
    bind_fits : join separate results, to compare them

    Examples
    --------
    >>> models = {"flat": "mpg ~ 1", "line": "mpg ~ weight"}
    >>> fits = tr.fit_resamples(tr.vfold_cv(cars, v=4, seed=1), models)
    >>> tr.compare_models(fits).round(2)
      model reference metric  difference  lower  upper  p_value  n
    0  line      flat   rmse       -4.86 -10.78   1.06     0.08  4
    """
    splits = assessing(splits_of(fits, "fits"))
    level = checks.alpha(alpha)
    results = results_of(splits, "compare_models")
    parts, names = read_within(splits, results, within)
    by_target = [chosen_columns(part, metric) for part in parts]
    pieces = divided(splits, names, by_target[0])
    pairs = _pairs([column.name for column in by_target[0]], reference, len(pieces))
    differences = np.hstack([_differences(pieces, columns, pairs) for columns in by_target])
    numbers = _tested(pieces, differences, level)
    models = [columns[place] for columns in by_target for place in pairs.models]
    references = [columns[place] for columns in by_target for place in pairs.references]
    labels: dict[str, list[Any]] = target_labels(results, models) | {
        "model": [column.name for column in models],
        "reference": [column.name for column in references],
        "metric": [column.metric.name for column in models],
    }
    frame: FrameT = build_frame(
        splits.source,
        pieces.cell_keys(len(models)),
        tiled(splits.source, labels, pieces.n_cells),
        Ours((name, values.ravel()) for name, values in numbers.items()),
    )
    return frame


class _Pairs(NamedTuple):
    """The two columns of each comparison."""

    models: Positions
    references: Positions


def _pairs(names: Sequence[Label], reference: str | None, n_pieces: int) -> _Pairs:
    """Each model paired with the `reference`, or without one, with each model before it."""
    if len(names) < 2:
        raise ValueError(
            "`compare_models` needs two or more models with the same metric. Pass a dict of them "
            "to `fit_resamples`, or use `tune_grid`."
        )
    if reference is None:
        count = len(names) * (len(names) - 1) // 2
        if count * n_pieces > _MOST_DIFFERENCES:
            raise ValueError(
                f"{count:,} pairs of models in {n_pieces:,} splits are too many to compare. Name a "
                "`reference`, or pick some segments with `filter`."
            )
        earlier, later = np.triu_indices(len(names), 1)
        return _Pairs(later, earlier)
    if not (isinstance(reference, str) and reference in names):
        raise ValueError(
            f"`reference` must be a `model` label, not {checks.shown(reference)}. "
            f"{checks.suggestion(reference, names)}"
        )
    place = names.index(reference)
    others = np.delete(np.arange(len(names)), place)
    return _Pairs(others, np.full(len(others), place))


def _differences(pieces: Pieces, columns: Sequence[ScoreColumn], pairs: _Pairs) -> Array:
    """A (piece, pair) table of the differences between scores, on the rows that all predicted.

    Splits that are too small to score singly have no scores to pair, and get NaN. Forecasts of one
    row are the exception, as their losses can be paired.
    """
    together = are_scored_together(pieces, columns[0].results)
    if not pieces.splits.layout.design.forecasts and together.all():
        _report_untestable(pieces, together, columns[0])
    coverage = Coverage(pieces, columns)
    compared = coverage.predicts_enough()
    # As in a ranking, the gaps of a candidate that failed on a split take no rows from the others.
    # So it can be compared only if it predicts all the rows that they share.
    compared &= coverage.covers_rows_of(compared & never_failed(pieces, columns))
    if not compared.all():
        _warn_of_too_few_rows(pieces, columns, compared)
    columns = coverage.on_common_rows(compared)
    scores = np.where(compared[pieces.cells.of_row], _scores(pieces, columns, together), np.nan)
    of_models = scores[:, pairs.models]
    of_references = scores[:, pairs.references]
    with np.errstate(invalid="ignore", divide="ignore"):
        is_rounding = abs(of_models - of_references) < _ROUNDING * abs(of_references)
        losses = Losses(pieces, columns, scores)
        differences = np.where(is_rounding, 0, losses.differences(of_models, of_references))
    untestable = together & ~losses.applies
    if untestable.any():
        _report_untestable(pieces, untestable, columns[0])
        differences[untestable[pieces.cells.of_row]] = np.nan
    return differences


def _scores(pieces: Pieces, columns: Sequence[ScoreColumn], together: Mask) -> Array:
    """A (piece, column) table. A column that is mostly undefined in a segment has none there."""
    # Only whole splits that are scored singly have stored scores.
    if isinstance(pieces, Breakdown) or (together & forecasts_single_rows(pieces)).any():
        return np.column_stack([column.piece_scores(pieces) for column in columns])
    scores = split_scores(pieces, columns[0].results, columns)
    estimates = summarise(pieces, scores, [column.metric.name for column in columns]).values
    return np.where(np.isnan(estimates)[pieces.cells.of_row], np.nan, scores.values)


def _warn_of_too_few_rows(pieces: Pieces, columns: Sequence[ScoreColumn], compared: Mask) -> None:
    names = [column.name for i, column in enumerate(columns) if not compared[:, i].all()]
    cells = np.asarray(~compared.all(axis=1))
    checks.warn(
        f"Under half of the rows are predicted by {checks.listing(names)}{pieces.where(cells)}, or "
        "some splits failed and other rows were skipped. So those comparisons are missing. See "
        "`notes()`."
    )


def _report_untestable(pieces: Pieces, cells: Mask, column: ScoreColumn) -> None:
    """Warn of these cells, whose splits are scored together. If that is all of them, refuse."""
    if pieces.splits.layout.design.forecasts:
        reason = (
            f"windows assess one row each, and {column.metric.name!r} is not a mean of the rows' "
            'losses. Use a metric that is, such as "mae", or longer windows.'
        )
    else:
        reason = (
            "splits assess so few rows that they are scored together, which leaves no scores to "
            "pair. Give each assessment set more rows, as with fewer folds in `vfold_cv`."
        )
    if cells.all():
        raise ValueError(f"These models cannot be compared, because the {reason}")
    n_segments = len(np.unique(pieces.segment_of_cell[cells]))
    checks.warn(f"{checks.counted(n_segments, 'segment')} cannot be tested: the {reason}")


def _tested(pieces: Pieces, differences: Array, level: float) -> dict[str, Array]:
    """The numbers of the result, as (cell, pair) tables."""
    from scipy import special  # type: ignore[import-untyped]

    n, means, _ = moments(pieces.cells, differences)
    margins, p_values = np.zeros((2, *means.shape))
    # Time splits have two estimates of the variance, and the more cautious answer stands.
    for variances, freedom in uncertainties(pieces, differences):
        errors = np.sqrt(variances)
        with np.errstate(invalid="ignore", divide="ignore"):
            t_values = np.where((means == 0) & (errors == 0), 0, abs(means) / errors)
        margins = np.maximum(margins, -special.stdtrit(freedom, level / 2) * errors)
        p_values = np.maximum(p_values, 2 * special.stdtr(freedom, -t_values))
    return {
        "difference": means,
        "lower": means - margins,
        "upper": means + margins,
        "p_value": _holm(p_values, pieces.segment_of_cell),
        "n": n,
    }


def _holm(p_values: Array, families: Positions) -> Array:
    """Holm's adjustment, over all the p-values of each family. NaN does not count as a test.

    `families` has a number for each row of `p_values`, and ascends.
    """
    sizes = np.bincount(families) * p_values.shape[1]
    is_filled = np.arange(sizes.max()) < sizes[:, None]
    table = np.full(is_filled.shape, np.nan)  # a row for each family, padded at the end
    table[is_filled] = p_values.ravel()
    order = table.argsort(axis=1)
    n_tests = (~np.isnan(table)).sum(axis=1, keepdims=True)
    scaled = np.take_along_axis(table, order, axis=1) * (n_tests - np.arange(table.shape[1]))
    adjusted = np.maximum.accumulate(scaled, axis=1).clip(max=1)
    np.put_along_axis(table, order, adjusted, axis=1)
    return np.asarray(table[is_filled]).reshape(p_values.shape)
