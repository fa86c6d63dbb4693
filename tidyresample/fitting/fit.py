"""Fitting scikit-learn estimators on every split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tidyresample import checks
from tidyresample.fitting.metrics import read_metrics
from tidyresample.fitting.task import Fit, Problem, Scoring, Task, cv_parameter
from tidyresample.frames.source import Names
from tidyresample.plans.base import chunks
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
        Which of two classes is the event. Scorer objects keep their own.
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
    problem, pooled = Problem.read(splits, target, features), _needs_pooling(splits)
    nested, keep = splits.layout.scheme.inner is not None, checks.flag("keep_models", keep_models)
    tasks = {}
    for name, model in named_estimators(estimator).items():
        scoring = _scoring(model, problem, metrics, pos_label, pooled)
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
    results = {**splits.results, FIT: [Fits(tasks, fits) for fits in by_split]}
    if keep:
        models = [{name: fit and fit.model for name, fit in fits.items()} for fits in by_split]
        results["model"] = [each.get(None, each) for each in models]
    return rs._updated(replace(splits, results=results), {name or FIT for name in tasks}, notes)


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


def _needs_pooling(splits: Selection) -> bool:
    """A score of one or two rows means little, so those splits are scored together."""
    if splits.layout.scheme.kind == "leave_out":
        return True
    held = splits.without_apparent()
    if splits.layout.scheme.kind in ("bootstrap", "blocks") or not len(held):
        return False
    stretches = (held[part.start : part.stop] for part in chunks(range(len(held)), 16))
    return all((stretch.sizes("assessment") == 1).all() for stretch in stretches)


def _scoring(estimator: Any, problem: Problem, metrics: Any, event: Any, pooled: bool) -> Scoring:
    from sklearn.base import clone, is_classifier

    classifies = is_classifier(estimator)
    classes = (
        set(problem.truth.tolist())
        if classifies and (metrics is None or event is not None)
        else set()
    )
    if event is not None and (len(classes) != 2 or event not in classes):
        found = (
            f"the target's classes are {checks.listing(sorted(classes))}"
            if classes
            else "this is no classifier"
        )
        raise ValueError(
            f"`pos_label` must be one of a target's two classes, not {event!r}: {found}."
        )
    if metrics is None:
        scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        ranked = len(classes) == 2 and scores and not pooled
        metrics = ["accuracy", *["roc_auc"] * ranked] if classifies else ["rmse", "rsq"]
    read = read_metrics(metrics)
    if pooled and (ranking := [metric.name for metric in read if metric.ranks]):
        raise ValueError(
            f"{checks.listing(ranking)} cannot be used when splits assess so few rows that "
            "predictions are pooled: ranking rows across different fits is biased. Use "
            '`vfold_cv`, or a metric such as "accuracy" or "neg_brier_score".'
        )
    return Scoring(clone(estimator), read, event)
