"""Scores, split by split or summarised."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from tidyresample import checks
from tidyresample.fitting.catalogue import variance_of
from tidyresample.fitting.fit import Fits, fits_of
from tidyresample.fitting.metric import HeldOut
from tidyresample.fitting.responses import joined
from tidyresample.fitting.std_errors import Overlap
from tidyresample.plans.base import Array, Part, positions
from tidyresample.table.resamples import Resamples, splits_of
from tidyresample.table.run import OnError, Runner
from tidyresample.table.selection import Selection, named_apart
from tidyresample.table.split import FrameT, Split
from tidyresample.table.terms import read_terms


@runtime_checkable
class _Statistic(Protocol):
    """One of `tr.stats`, which by itself reads the analysis rows."""

    def on(self, split: Split[Any], part: Part) -> Any: ...


class _Scores(NamedTuple):
    """A row for each split and a column for each label. NaN is a failure, or else undefined."""

    labels: dict[str, list[Any]]
    values: Array
    failed: Array
    pooled: frozenset[str] = frozenset()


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
    A metric that is undefined in most of a segment's splits has no estimate there.

    The standard error is for scores on held-out rows. For an estimate from the analysis rows,
    such as a slope, use `bootstraps` and `int_pctl`.

    Parameters
    ----------
    fn_or_name : function or result column, optional
        Your own scores: a number, a dict of numbers, or a frame of `metric` and `estimate`.
        A statistic from `tr.stats` is computed on the assessment rows. By default, the scores
        from `fit_resamples`.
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
    scores = _fitted(splits) if fn_or_name is None else _own(splits, runner, fn_or_name)
    if summarize:
        keys, body = _summary(splits, scores)
    elif any(segment.label in scores.pooled for segment, _ in splits.layout.runs(splits.numbers)):
        raise ValueError(
            "Some splits are too small to score singly. Use `collect_predictions` instead."
        )
    else:
        keys, ids = splits.id_columns(np.full(len(splits), scores.values.shape[1]))
        labels = _tiled(splits, scores.labels, len(splits))
        body = {**ids, **labels, "estimate": scores.values.ravel()}
    frame: FrameT = splits.source.build(keys | named_apart(body, keys))
    return frame


def _fitted(splits: Selection) -> _Scores:
    fits = fits_of(splits, "collect_metrics")
    study = fits[0].study
    columns = [
        (name, place, metric.name)
        for name, candidate in study.candidates.items()
        for place, metric in enumerate(candidate.metrics)
    ]
    labels = {} if None in study.candidates else {"model": [name for name, _, _ in columns]}
    failed = np.array([[not each.fits[name] for name, _, _ in columns] for each in fits], bool)
    values = np.array([[_score(each, *column[:2]) for column in columns] for each in fits])
    return _Scores(labels | {"metric": [each[2] for each in columns]}, values, failed, study.pooled)


def _score(fits: Fits, name: str | None, place: int) -> float:
    """A pooled fit has no score of its own, and stands as 0."""
    fit = fits.fits[name]
    return np.nan if fit is None else 0.0 if fit.scores is None else fit.scores[place]


def _own(splits: Selection, runner: Runner, fn_or_name: Any) -> _Scores:
    # Splits that assess nothing are counted as failed, without asking for a score.
    may_be_empty = not splits.layout.design.always_assesses
    places = np.flatnonzero(splits.sizes("assessment")) if may_be_empty else np.arange(len(splits))
    name = fn_or_name if isinstance(fn_or_name, str) else "value"
    if isinstance(fn_or_name, _Statistic):
        fn_or_name = partial(fn_or_name.on, part="assessment")
    results = runner.values(splits[places], "fn_or_name", fn_or_name)
    terms = read_terms(results, name)
    values = np.full((len(splits), len(terms.names) or 1), np.nan)
    values[places, : len(terms.names)] = terms.values[0]
    failed = np.ones(values.shape, dtype=bool)
    failed[places[[result is not None for result in results]]] = False
    return _Scores({"metric": terms.names or [name]}, values, failed)


def _summary(splits: Selection, scores: _Scores) -> tuple[dict[Any, Any], dict[str, Any]]:
    segments, lines, withheld = [], [], []
    for segment, places, _ in splits.layout.by_segment(splits.numbers):
        own, values = splits[places], scores.values[places]
        n = np.count_nonzero(~np.isnan(values), axis=0)
        if segment.label in scores.pooled:
            estimates, errors = _pooled_scores(own), np.full(len(n), np.nan)
            n = np.where(np.isnan(estimates), 0, n)
        else:
            estimates = np.nansum(values, axis=0) / np.where(n, n, np.nan)
            errors = np.array(list(map(Overlap(own).std_error, values.T)))
        # The few splits that have a score are not a fair sample of them all.
        undefined = np.count_nonzero(~scores.failed[places], axis=0) - n
        for place in np.flatnonzero(undefined > n):
            estimates[place] = errors[place] = np.nan
            where = f" of {segment.label}*" if segment.label else ""
            withheld.append(
                f"{scores.labels['metric'][place]!r} is undefined in {undefined[place]:,} of "
                f"{len(places):,} splits{where}"
            )
        segments += [segment] * len(n)
        lines.append((estimates, errors, n, len(places) - n))
    if withheld:
        others = f" The same is true of {len(withheld) - 1:,} more." * (len(withheld) > 1)
        checks.warn(
            f"{withheld[0]}, so it has no estimate.{others} Give each assessment set more to "
            "score, with fewer folds (`v`) or with `strata`, or score the rows of "
            "`collect_predictions` together."
        )
    columns = map(np.concatenate, zip(*lines, strict=True))
    numbers = dict(zip(("estimate", "std_error", "n", "n_failed"), columns, strict=True))
    return splits.keys(segments), _tiled(splits, scores.labels, len(lines)) | numbers


def _pooled_scores(splits: Selection) -> Array:
    fits, scores = fits_of(splits, "collect_metrics"), list[float]()
    study, held = fits[0].study, [positions(rows) for rows in splits.rows("assessment")]
    for name, candidate in study.candidates.items():
        done = {place: fit.responses for place, each in enumerate(fits) if (fit := each.fits[name])}
        if not done:
            scores += [np.nan] * len(candidate.metrics)
            continue
        truth = study.problem.truth[np.concatenate([held[place] for place in done])]
        needed = any(metric.takes_variance for metric in candidate.metrics)
        variance = variance_of(truth) if needed else np.nan
        rows = HeldOut(truth, joined(list(done.values())), candidate.classes, variance)
        scores += [metric.score(rows) for metric in candidate.metrics]
    return np.array(scores)


def _tiled(splits: Selection, labels: dict[str, list[Any]], times: int) -> dict[str, Any]:
    return {
        name: splits.spread(values, np.tile(np.arange(len(values)), times))
        for name, values in labels.items()
    }
