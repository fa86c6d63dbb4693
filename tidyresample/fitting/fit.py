"""Fitting scikit-learn estimators on every split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tidyresample import checks
from tidyresample.fitting.scoring import Scoring
from tidyresample.fitting.task import Fit, Problem, Task, cv_parameter
from tidyresample.frames.source import Names
from tidyresample.table.layout import Segment
from tidyresample.table.notes import Note
from tidyresample.table.resamples import Resamples, splits_of
from tidyresample.table.run import OnError, Runner, report
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT

FIT = "fit"
_NOTHING_TO_ASSESS = "Nothing to assess, so it was skipped."


@dataclass(frozen=True, eq=False)
class Fits:
    """A split's entry in the `fit` column. The keys are model names, or None for a lone model."""

    tasks: Mapping[str | None, Task]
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
        A dict compares the named models on the same splits. On a nested table, each split's
        inner table goes to the estimator's `cv`.
    target : column name
    features : name or list of names, optional
        By default every column but the target and the `by`, `group` and `index` columns.
    metrics : list or dict, optional
        scikit-learn scorer names or objects, "rmse", "mae" and "rsq" (R², all three not
        negated), or functions of `(y_true, y_pred)`. A function whose second parameter is called
        `y_score` or `y_proba` gets probabilities. By default "rmse" and "rsq", or "accuracy" and,
        for two classes, "roc_auc".
    pos_label : optional
        Which of two classes is the event, for scikit-learn's metrics. Your own functions see
        the target's labels as they are, and the probability of its last class.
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
    checks.extra("sklearn", "models")
    splits, runner = splits_of(rs), Runner(n_jobs, progress, on_error)
    problem, pooled = Problem.read(splits, target, features), _pooled_segments(splits)
    nested, keep = splits.layout.scheme.inner is not None, checks.flag("keep_models", keep_models)
    tasks = {}
    for name, model in named_estimators(estimator).items():
        scoring = Scoring.read(model, problem.truth, metrics, pos_label, bool(pooled))
        tasks[name] = Task(problem, scoring, pooled, keep, cv_parameter(model) if nested else None)
    outcomes = [runner.run(splits, task, name or FIT) for name, task in tasks.items()]
    each_split = zip(*(outcome.values for outcome in outcomes), strict=True)
    by_split = [dict(zip(tasks, fits, strict=True)) for fits in each_split]
    notes = [note for outcome in outcomes for note in outcome.notes]
    failed = {note.number for note in notes if note.kind == "error"}
    for number, fits in zip(map(int, splits.numbers), by_split, strict=True):
        if number not in failed and not any(fits.values()):
            notes.append(Note(number, FIT, "warning", "ResampleWarning", _NOTHING_TO_ASSESS))
    report(splits, notes)
    earlier = next(iter(splits.results.get(FIT, ())), None)
    replaced = earlier.tasks if isinstance(earlier, Fits) else {}
    results = {**splits.results, FIT: [Fits(tasks, fits) for fits in by_split]}
    if keep:
        models = [{name: fit and fit.model for name, fit in fits.items()} for fits in by_split]
        results["model"] = [each.get(None, each) for each in models]
    elif any(task.keep_model for task in replaced.values()):
        del results["model"]
    return rs._updated(replace(splits, results=results), {FIT, *map(str, replaced)}, notes)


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


def named_estimators(estimator: Any) -> dict[str | None, Any]:
    named: dict[str | None, Any] = (
        {str(name): model for name, model in estimator.items()}
        if isinstance(estimator, Mapping)
        else {None: estimator}
    )
    for model in named.values() or [estimator]:
        if isinstance(model, type) or not all(
            hasattr(model, method) for method in ("fit", "predict", "get_params")
        ):
            raise TypeError(
                "`estimator` must be a scikit-learn estimator such as Ridge(), or a dict of "
                f"them, not {model!r}. To run a function of your own, pass it to `rs.assign` or "
                "`collect_metrics`."
            )
    return named


def _pooled_segments(splits: Selection) -> frozenset[str]:
    """A score of one or two rows means little, so such a segment's splits are scored together."""
    design, segments = splits.layout.design, splits.layout.segments

    def single_rows(segment: Segment) -> bool:
        # The first split nearly always settles it, and sizes may cost a draw each.
        stretches = (range(min(segment.plan.count, 1)), range(segment.plan.count))
        return all(len(ks) and (segment.sizes(ks, "assessment") == 1).all() for ks in stretches)

    if design.replicates:
        return frozenset()
    return frozenset(each.label for each in segments if design.exhaustive or single_rows(each))
