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
from tidyresample.fitting.std_errors import moments, std_errors
from tidyresample.interface.resamples import Resamples, splits_of
from tidyresample.plans.arrays import Array, Mask
from tidyresample.plans.base import Part
from tidyresample.plans.codes import factorize, sum_by
from tidyresample.reports.output import Columns, Ours, build_frame, id_columns, key_columns, tiled
from tidyresample.running.runner import OnError, Runner
from tidyresample.running.terms import read_terms
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT, Split


@runtime_checkable
class _Statistic(Protocol):
    """One of `tr.stats`, which by itself reads the analysis rows."""

    def on(self, split: Split[Any], part: Part) -> Any: ...


class _Scores(NamedTuple):
    """A row for each split and a column for each label. NaN is a failure, or else undefined."""

    labels: dict[str, list[Any]]
    values: Array
    failed: Array
    pooled: Mask | None = None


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
        columns = _summary(splits, scores)
    elif scores.pooled is not None and scores.pooled[splits.segment_places()].any():
        raise ValueError(
            "Some splits are too small to score singly. Use `collect_predictions` instead."
        )
    else:
        ids = id_columns(splits, np.arange(len(splits)).repeat(scores.values.shape[1]))
        labels = tiled(splits.source, scores.labels, len(splits))
        columns = [*ids, labels, Ours(estimate=scores.values.ravel())]
    frame: FrameT = build_frame(splits.source, *columns)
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


def _summary(splits: Selection, scores: _Scores) -> list[Columns]:
    segments = factorize(splits.segment_places())
    places = splits.segment_places()[segments.examples()]
    n, estimates, _ = moments(segments, scores.values)
    errors = std_errors(splits, segments, scores.values)
    if scores.pooled is not None and scores.pooled.any():
        members = segments.members()
        for i in np.flatnonzero(scores.pooled[places]):
            estimates[i], errors[i] = _pooled_scores(splits[members[i]]), np.nan
            n[i, np.isnan(estimates[i])] = 0
    # The few splits that have a score are not a fair sample of them all.
    undefined = sum_by(segments.of_row, (~scores.failed).astype(np.int64)) - n
    if len(withheld := np.argwhere(undefined > n)):
        estimates[undefined > n] = errors[undefined > n] = np.nan
        i, column = withheld[0]
        label = splits.layout.segments.labels[places[i]]
        others = f" The same is true of {len(withheld) - 1:,} more." * (len(withheld) > 1)
        checks.warn(
            f"{scores.labels['metric'][column]!r} is undefined in {undefined[i, column]:,} of "
            f"{segments.sizes[i]:,} splits{label and f' of {label}*'}, so it has no estimate."
            f"{others} Give each assessment set more to score, with fewer folds (`v`) or with "
            "`strata`, or score the rows of `collect_predictions` together."
        )
    numbers = Ours(estimate=estimates, std_error=errors, n=n, n_failed=segments.sizes[:, None] - n)
    return [
        key_columns(splits, places.repeat(n.shape[1])),
        tiled(splits.source, scores.labels, len(places)),
        Ours((name, values.ravel()) for name, values in numbers.items()),
    ]


def _pooled_scores(splits: Selection) -> Array:
    fits, scores = fits_of(splits, "collect_metrics"), list[float]()
    study, held = fits[0].study, splits.bulk("assessment")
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
