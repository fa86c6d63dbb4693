"""Fitting scikit-learn estimators on every split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.fitting.candidates import FIT, Candidate, Fit, Study, run
from tidyresample.fitting.estimators import gives_scores, named_estimators
from tidyresample.fitting.problem import Problem
from tidyresample.fitting.read_metrics import check_metrics, read_metrics
from tidyresample.frames.adapter import Names
from tidyresample.interface.resamples import Resamples, splits_of
from tidyresample.plans.arrays import Mask, ranges
from tidyresample.plans.offsets import count_within, lengths_of, offsets_of
from tidyresample.running.notes import Note
from tidyresample.running.runner import OnError, Runner, report
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT

_NOTHING_TO_ASSESS = "Nothing to assess, so it was skipped."


@dataclass(frozen=True, eq=False)
class Fits:
    """A split's entry in the `fit` column. The keys are model names, or None for a lone model."""

    study: Study
    fits: Mapping[str | None, Fit | None]

    def __repr__(self) -> str:
        return f"<Fits: {sum(map(bool, self.fits.values()))} of {len(self.fits)} fitted>"


def fit_resamples(
    rs: Resamples[FrameT],
    estimator: Any,
    target: Names,
    features: Names = None,
    *,
    metrics: Any = None,
    pos_label: Any = None,
    keep_models: bool = False,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> Resamples[FrameT]:
    """Fit a fresh clone of an estimator on each split, and keep its scores and predictions.

    The result is the table with a `fit` column, which `collect_metrics` and
    `collect_predictions` read.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline, or a dict of them
        A dict compares the named models on the same splits. A `cv` inside an estimator that is
        None or a number gets splits that keep to the table's groups, time order or copies of a
        row. On a nested table, it gets each split's inner table.
    target : column name
    features : name or list of names, optional
        By default every column but the target and the `by`, `group` and `index` columns.
    metrics : list or dict, optional
        "rmse", "mae" and "rsq"; scikit-learn's scorer names, scorers and metric functions; and
        your own functions of `(truth, prediction)`, which for a classifier go through `metric`.
        By default "rmse" and "rsq", or "accuracy" and, for two classes, "roc_auc". "rsq" is 1
        less the split's mean squared error over the variance of all that its segment assesses.
    pos_label : optional
        Which of two classes is the event. By default it is 1 or True, or else the last in sorted
        order, but a metric such as recall then asks you to name it.
    keep_models : bool
        Keep each fitted model, or dict of them, in a `model` column.
    n_jobs, progress, on_error
        As for the methods of `Resamples`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> fits = tr.fit_resamples(tr.loo_cv(cars), LinearRegression(), "mpg", ["weight"])
    >>> tr.collect_metrics(fits).round(2)
      metric  estimate  std_error  n  n_failed
    0   rmse      1.85        NaN  8         0
    1    rsq      0.92        NaN  8         0
    """
    checks.require_extra("sklearn", "models")
    splits, runner = splits_of(rs), Runner(n_jobs, progress, on_error)
    problem, pooled = Problem.read(splits, target, features), _pooled_segments(splits)
    candidates = {
        name: _candidate(model, problem, metrics, pos_label, bool(pooled.any()))
        for name, model in named_estimators(estimator).items()
    }
    study = Study(problem, candidates, pooled, checks.flag("keep_models", keep_models))
    by_split, notes = run(study, splits, runner)
    failed = {note.number for note in notes if note.kind == "error"}
    for number, fits in zip(map(int, splits.numbers), by_split, strict=True):
        if number not in failed and not any(fits.values()):
            notes.append(Note(number, FIT, "warning", "ResampleWarning", _NOTHING_TO_ASSESS))
    report(splits, notes)
    earlier = next(iter(splits.results.get(FIT, ())), None)
    results, steps = {**splits.results, FIT: [Fits(study, fits) for fits in by_split]}, {FIT}
    if isinstance(earlier, Fits):
        steps.update(map(str, earlier.study.candidates))
        if earlier.study.keep_models:
            del results["model"]
    if study.keep_models:
        models = [{name: fit and fit.model for name, fit in fits.items()} for fits in by_split]
        results["model"] = [each.get(None, each) for each in models]
    return rs._updated(replace(splits, results=results), steps, notes)


def fits_of(splits: Selection, caller: str) -> list[Fits]:
    fits = splits.results.get(FIT, [])
    if not fits or not isinstance(fits[0], Fits):
        known = (
            f" The result columns are {checks.listing(splits.results)}." if splits.results else ""
        )
        raise ValueError(
            f"`{caller}` needs a table from `fit_resamples`, or else a function or the name of a "
            f"result column as its second argument.{known}"
        )
    return fits


def _candidate(
    estimator: Any, problem: Problem, metrics: Any, pos_label: Any, pooled: bool
) -> Candidate:
    from sklearn.base import clone

    classes = problem.classes_for(estimator, pos_label)
    if metrics is None:
        ranked = len(classes.labels) == 2 and not pooled and gives_scores(estimator)
        metrics = ["accuracy", *["roc_auc"] * ranked] if classes.labels else ["rmse", "rsq"]
    read = read_metrics(metrics)
    check_metrics(read, classes, pos_label is not None, pooled)
    return Candidate(clone(estimator), classes, read)


def _pooled_segments(splits: Selection) -> Mask:
    """A score of one or two rows means little, so such a segment's splits are scored together."""
    layout = splits.layout
    counts = lengths_of(layout.plan.starts)
    pooled = counts > 0
    if layout.design.exhaustive or layout.design.replicates:
        return pooled & layout.design.exhaustive
    # The first split nearly always settles it, and sizes may cost a draw each.
    for most in (1, layout.count):
        lengths = np.minimum(counts, most) * pooled
        sizes = layout.plan.sizes(ranges(layout.plan.starts[:-1], lengths), "assessment")
        pooled &= count_within(sizes != 1, offsets_of(lengths)) == 0
    return pooled
