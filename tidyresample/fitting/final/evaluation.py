"""Scoring a final model on new rows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Positions, RowSets, positions
from tidyresample.core.segments import Segments
from tidyresample.fitting.final.winners import Winner
from tidyresample.fitting.learners.routing import Fitted, Router
from tidyresample.fitting.learners.training import Sample
from tidyresample.fitting.metrics.batched import with_kernel
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.reading import checked_metrics, read_metrics
from tidyresample.fitting.metrics.responses import Classes, Predictions, Responses, take_responses
from tidyresample.fitting.metrics.scaled import with_scales
from tidyresample.fitting.task import Task


def metrics_for(
    winners: Sequence[Winner],
    asked: Any,
    classes: Classes,
    targets: tuple[Hashable, ...],
    weighted_by: tuple[Hashable, ...],
) -> list[Metric]:
    """The metrics that the user asked for, or else those that every winner was scored by."""
    if asked is not None:
        metrics = [_with_stored_scales(metric, winners) for metric in read_metrics(asked)]
        metrics = checked_metrics(metrics, classes, len(targets), bool(weighted_by), False)
    else:
        first, *others = (winner.metrics for winner in winners)
        names = [{metric.name for metric in each} for each in others]
        shared = (metric for metric in first if all(metric.name in each for each in names))
        metrics = [with_kernel(metric, classes, len(targets)) for metric in shared]
    if not metrics:
        raise ValueError("There is no metric to score by. Name some in `metrics`.")
    return metrics


def scores_by_segment(
    task: Task,
    responses: Responses,
    classes: Classes,
    metrics: Sequence[Metric],
    by: tuple[Hashable, ...],
    router: Router,
) -> Array:
    """A row of scores for each segment of the new rows, and a column for each metric."""
    segments, _ = task.segments(by)
    sets = RowSets(positions(segments.order), segments.offsets)
    held = task.predictions(sets, take_responses(responses, sets.rows), classes)
    if "predict" in responses:
        held = held.predicted()
    held = held.weighted()
    scores = np.empty((len(segments), len(metrics)))
    for column, metric in enumerate(metrics):
        if metric.takes_model:
            scores[:, column] = _by_scorer(task, metric, classes, by, segments, router)
        elif metric.naive:
            scaled = _scaled(task, held, metric, sets.rows[held.places], router.by)
            scores[:, column] = metric.scores(scaled, len(segments))
        else:
            scores[:, column] = metric.scores(held, len(segments))
            if np.isnan(scores[:, column]).any():
                _warn_of_missing_outputs(held, metric)
    return scores


def _warn_of_missing_outputs(held: Predictions, metric: Metric) -> None:
    if len(held.sets) and not held.complete().responses.keys() & set(metric.methods):
        checks.warn(
            f"{metric.name!r} needs `{'` or `'.join(metric.methods)}` from every model that it "
            "scores together, so some scores are missing. Choose another metric, or score "
            "`within` the columns that choose the model."
        )


def _with_stored_scales(metric: Metric, winners: Sequence[Winner]) -> Metric:
    """A scaled error needs the scales of the fitted rows, which only those in the splits have."""
    if metric.naive is None:
        return metric
    for stored in winners[0].metrics:
        settings = {name: (stored.naive or {}).get(name) for name in metric.naive}
        if stored.builtin == metric.builtin and settings == metric.naive:
            return replace(metric, naive=stored.naive)
    raise ValueError(
        f"{metric.name!r} is scaled by the rows that were fitted, which a final model does not "
        "keep. Give it to `fit_resamples` in `metrics`, and refit."
    )


def _scaled(
    task: Task, held: Predictions, metric: Metric, rows: Positions, by: tuple[Hashable, ...]
) -> Predictions:
    """The predictions of these rows, each with the scale that its series had in the fitted rows."""
    assert metric.naive is not None
    series, series_of_row = task.series(metric, by)
    stored = metric.naive["scales"]
    scales = {i: stored[key] for i, key in enumerate(series.texts or [()]) if key in stored}
    numbers = np.array(list(scales))
    return with_scales(held, series_of_row[rows], numbers, np.array(list(scales.values())))


def _by_scorer(
    task: Task,
    metric: Metric,
    classes: Classes,
    by: tuple[Hashable, ...],
    segments: Segments,
    router: Router,
) -> list[float]:
    """The scores of a function of (model, X, y), which needs one model for all a segment's rows."""
    scores = []
    for i in range(len(segments)):
        keys = dict(zip(by, segments.key(i), strict=True))
        route = None
        if set(router.by) <= set(by):  # so all these rows have the same route
            route = router.route_for(tuple(keys[name] for name in router.by))
            route = router.default if route is None else route
            if route is None:
                scores.append(np.nan)
                continue
        if not isinstance(route, Fitted):
            raise ValueError(
                f"{metric.name!r} is a scorer of (model, X, y), and no one model predicts these "
                "rows. Name a metric of (truth, prediction) in `metrics`."
            )
        rows = positions(segments.rows(i))
        features = route.learner.features(Sample(task, rows))
        held = task.predictions(RowSets.of([rows]), {}, classes)
        scores.append(metric.score_model(route.model, features, held))
    return scores
