"""From each split's scores to each segment's estimate."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.fitting.metric import Metric
from tidyresample.fitting.scoring import Lines, score_sets
from tidyresample.fitting.std_errors import moments, std_errors
from tidyresample.fitting.study import Fits, Label, Study
from tidyresample.plans.arrays import Array, Mask, Positions
from tidyresample.plans.codes import Codes, factorize, sum_by
from tidyresample.table.selection import Selection


class ScoreColumn(NamedTuple):
    """One metric of one candidate, with the place of each."""

    candidate: int
    name: Label
    place: int
    metric: Metric


class Scores(NamedTuple):
    """A row for each split and a column for each label. NaN is a failure, or else undefined."""

    labels: dict[str, list[Any]]
    values: Array
    failed: Mask
    pooled: Mask | None = None  # for each segment. Its splits' `values` are 0 if they were fitted
    pooled_values: Array | None = None  # a row for each segment


class Estimates(NamedTuple):
    """A row for each segment that occurs, and a column for each label."""

    segments: Codes  # of the splits
    places: Positions  # of the segments in the layout
    values: Array
    std_errors: Array
    n: Array


def score_columns(study: Study, metric: str | None = None) -> list[ScoreColumn]:
    """All of them, or those of one metric."""
    return [
        ScoreColumn(candidate, name, place, each)
        for candidate, (name, model) in enumerate(study.candidates.items())
        for place, each in enumerate(model.metrics)
        if metric in (None, each.name)
    ]


def chosen_columns(study: Study, metric: str | None) -> list[ScoreColumn]:
    """Those of the metric that the user named, or else of the first."""
    names = list(dict.fromkeys(column.metric.name for column in score_columns(study)))
    if not names:
        raise ValueError("Nothing was scored. Give `fit_resamples` or `tune_grid` some `metrics`.")
    if metric is not None and metric not in names:
        raise ValueError(
            f"`metric` must name one that was scored, not {metric!r}. "
            f"{checks.suggestion(metric, names)}"
        )
    return score_columns(study, metric or names[0])


def labels_of(study: Study, columns: Sequence[ScoreColumn]) -> dict[str, list[Any]]:
    models = {} if None in study.candidates else study.describe([c.candidate for c in columns])
    return models | {"metric": [column.metric.name for column in columns]}


def fitted_scores(splits: Selection, fits: Fits, columns: Sequence[ScoreColumn]) -> Scores:
    study, segments = fits.study, splits.segment_places()
    values = np.empty((len(splits), len(columns)))
    failed, pooled = np.empty(values.shape, dtype=bool), study.pooled[segments]
    together = np.full((len(study.pooled), len(columns)), np.nan)
    for i, (_, name, place, metric) in enumerate(columns):
        fitted = fits.fitted[name]
        values[:, i], failed[:, i] = fitted.scores[:, place], ~fitted.done | fitted.raised[:, place]
        if pooled.any():
            lines = Lines.of(study.problem, study.candidates[name], fitted)
            lines = lines.without(~pooled | failed[:, i])
            values[lines.places, i] = 0
            together[:, i] = score_sets(metric, lines.held, segments[lines.places], len(together))
    return Scores(labels_of(study, columns), values, failed, study.pooled, together)


def coverage(fits: Fits, columns: Sequence[ScoreColumn], scores: Scores) -> tuple[Array, Array]:
    """How many rows each score is of, and a checksum that tells which they are."""
    counts, checksums = np.zeros((2, *scores.values.shape))
    for i, column in enumerate(columns):
        candidate = fits.study.candidates[column.name]
        lines = Lines.of(fits.study.problem, candidate, fits.fitted[column.name])
        counts[:, i] = np.bincount(lines.places, None, len(counts))
        checksums[:, i] = np.bincount(lines.places, np.sqrt(lines.rows + np.pi), len(counts))
    scored = ~np.isnan(scores.values)
    return counts * scored, checksums * scored


def summarise(splits: Selection, scores: Scores) -> Estimates:
    segments = factorize(splits.segment_places())
    places = splits.segment_places()[segments.examples()]
    n, values, _ = moments(segments, scores.values)
    pooled = np.zeros(len(places), dtype=bool) if scores.pooled is None else scores.pooled[places]
    errors = values.copy() if pooled.all() else std_errors(splits, segments, scores.values)
    if scores.pooled_values is not None:
        values[pooled], errors[pooled] = scores.pooled_values[places[pooled]], np.nan
        n[pooled[:, None] & np.isnan(values)] = 0
    # The few splits that have a score are not a fair sample of them all.
    undefined = sum_by(segments.of_row, (~scores.failed).astype(np.int64)) - n
    if len(withheld := np.argwhere(undefined > n)):
        values[undefined > n] = errors[undefined > n] = np.nan
        i, column = withheld[0]
        label = splits.layout.segments.labels[places[i]]
        others = f" The same is true of {len(withheld) - 1:,} more." * (len(withheld) > 1)
        checks.warn(
            f"{scores.labels['metric'][column]!r} is undefined in {undefined[i, column]:,} of "
            f"{segments.sizes[i]:,} splits{label and f' of {label}*'}, so it has no estimate."
            f"{others} Give each assessment set more to score, with fewer folds (`v`) or with "
            "`strata`, or score the rows of `collect_predictions` together."
        )
    return Estimates(segments, places, values, errors, n)


def assessing(splits: Selection) -> Selection:
    """The splits that hold rows out."""
    splits = splits.without_apparent()
    if not len(splits):
        raise ValueError(
            "There is no split to summarise. To see the apparent split, pass `summarize=False` to "
            "`collect_metrics`."
        )
    return splits
