"""Scores, split by split or summarised."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.fitting.fit import Fits, fits_of
from tidyresample.fitting.responses import Responses
from tidyresample.fitting.std_errors import Overlap
from tidyresample.plans.base import Array, positions
from tidyresample.table.resamples import Resamples, splits_of
from tidyresample.table.run import OnError, Runner
from tidyresample.table.selection import Selection, named_apart
from tidyresample.table.split import FrameT, Split
from tidyresample.table.terms import read_terms


def collect_metrics(
    rs: Resamples[FrameT],
    fn_or_name: Callable[[Split[FrameT]], Any] | str | None = None,
    summarize: bool = True,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """The mean of each metric over the splits, with a standard error that repeats cannot shrink.

    The frame has the `by` keys, `model` if several were compared, `metric`, `estimate`,
    `std_error`, `n` (splits with a score) and `n_failed` (splits without one). The apparent split
    is never counted. Where `fit_resamples` pools predictions, there is no standard error.

    Parameters
    ----------
    fn_or_name : function or result column, optional
        Your own scores: a number, a dict of numbers, or a frame of `metric` and `estimate`.
        By default, those from `fit_resamples`.
    summarize : bool
        If False, give the id columns, `metric` and `estimate` for each split.
    n_jobs, progress, on_error
        As for the methods of `Resamples`.

    Examples
    --------
    >>> folds = tr.vfold_cv(cars, v=4, seed=1)
    >>> tr.collect_metrics(folds, lambda split: {"rows": len(split.assessment())})
      metric  estimate  std_error  n  n_failed
    0   rows       2.0        0.0  4         0
    """
    splits, runner = splits_of(rs), Runner(n_jobs, progress, on_error)
    if checks.flag("summarize", summarize):
        splits = splits.without_apparent()
    if not len(splits):
        raise ValueError(
            "There is no split to summarise. To see the apparent split, pass `summarize=False`."
        )
    pooled: frozenset[str] = frozenset()
    if fn_or_name is None:
        fits = fits_of(splits, "collect_metrics")
        labels, pooled = _labels(fits[0]), next(iter(fits[0].tasks.values())).pooled
        if not summarize and any(
            seg.label in pooled for seg, _ in splits.layout.runs(splits.numbers)
        ):
            raise ValueError(
                "Some splits are too small to score singly. Use `collect_predictions` instead."
            )
        scores = np.array([_scores(each) for each in fits])
    else:
        labels, scores = _own_scores(splits, runner, fn_or_name)
    if not summarize:
        keys, ids = splits.id_columns(np.full(len(splits), scores.shape[1]))
        body = {**ids, **_tiled(splits, labels, len(splits)), "estimate": scores.ravel()}
    else:
        keys, body = _summary(splits, labels, scores, pooled)
    frame: FrameT = splits.source.build(keys | named_apart(body, keys))
    return frame


def _labels(fits: Fits) -> dict[str, list[Any]]:
    pairs = [
        (name, metric.name) for name, task in fits.tasks.items() for metric in task.scoring.metrics
    ]
    metrics = {"metric": [metric for _, metric in pairs]}
    return metrics if None in fits.tasks else {"model": [name for name, _ in pairs], **metrics}


def _scores(fits: Fits) -> list[float]:
    """NaN marks a failed fit. A pooled one has no score of its own, and stands as 0."""
    return [
        np.nan if fit is None else 0.0 if fit.scores is None else fit.scores[metric.name]
        for task, fit in zip(fits.tasks.values(), fits.fits.values(), strict=True)
        for metric in task.scoring.metrics
    ]


def _own_scores(
    splits: Selection, runner: Runner, fn_or_name: Any
) -> tuple[dict[str, list[Any]], Array]:
    # Splits that assess nothing are counted as failed, without asking for a score.
    may_be_empty = not splits.layout.design.always_assesses
    places = np.flatnonzero(splits.sizes("assessment")) if may_be_empty else np.arange(len(splits))
    name = fn_or_name if isinstance(fn_or_name, str) else "value"
    terms = read_terms(runner.values(splits[places], "fn_or_name", fn_or_name), name)
    scores = np.full((len(splits), len(terms.names) or 1), np.nan)
    scores[places, : len(terms.names)] = terms.values[0]
    return {"metric": terms.names or [name]}, scores


def _summary(
    splits: Selection, labels: dict[str, list[Any]], scores: Array, pooled: frozenset[str]
) -> Any:
    segments, lines = [], []
    for segment, places, _ in splits.layout.by_segment(splits.numbers):
        own = splits[places]
        n = np.count_nonzero(~np.isnan(scores[places]), axis=0)
        if segment.label in pooled:
            estimates, errors = _pooled_scores(own), [np.nan] * len(n)
        else:
            estimates = np.nansum(scores[places], axis=0) / np.where(n, n, np.nan)
            errors = list(map(Overlap(own).std_error, scores[places].T))
        segments += [segment] * len(n)
        lines.append((estimates, errors, n, len(places) - n))
    columns = map(np.concatenate, zip(*lines, strict=True))
    numbers = dict(zip(("estimate", "std_error", "n", "n_failed"), columns, strict=True))
    return splits.keys(segments), _tiled(splits, labels, len(lines)) | numbers


def _pooled_scores(splits: Selection) -> Any:
    fits, scores = fits_of(splits, "collect_metrics"), list[float]()
    held = [positions(rows) for rows in splits.rows("assessment")]
    for name, task in fits[0].tasks.items():
        done = [
            (rows, fit.responses)
            for rows, each in zip(held, fits, strict=True)
            if (fit := each.fits[name])
        ]
        if not done:
            scores += [np.nan] * len(task.scoring.metrics)
            continue
        truth = task.problem.truth[np.concatenate([rows for rows, _ in done])]
        responses = Responses.joined([each for _, each in done], truth)
        scores += task.scoring.scores(task.scoring.estimator, None, truth, responses).values()
    return scores


def _tiled(splits: Selection, labels: dict[str, list[Any]], times: int) -> dict[str, Any]:
    return {
        name: splits.spread(values, np.tile(np.arange(len(values)), times))
        for name, values in labels.items()
    }
