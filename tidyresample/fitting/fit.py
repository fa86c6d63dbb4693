"""The functions that fit models on a table: `fit_resamples` and `tune_grid`."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Mask, count_within, offsets_of, ranges
from tidyresample.core.narrowing import narrowed
from tidyresample.core.selection import Selection
from tidyresample.fitting.checkpoints import Checkpoint
from tidyresample.fitting.grid import Entry, entries_of
from tidyresample.fitting.learners.base import Learner, with_truth
from tidyresample.fitting.learners.fit_params import FitParams, Params
from tidyresample.fitting.learners.sharing import with_shared_work
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.reading import read_metrics
from tidyresample.fitting.racing import race
from tidyresample.fitting.results import FIT, Candidate, Results
from tidyresample.fitting.run import run
from tidyresample.fitting.summaries.ranking import verdict
from tidyresample.fitting.task import Task
from tidyresample.fitting.workflows import read_learners
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.running.notes import Note
from tidyresample.running.runner import OnError, Runner, report
from tidyresample.splitters.manual import manual_rset
from tidyresample.table.initial import InitialSplit, ThreeWaySplit
from tidyresample.table.resamples import FrameT, Resamples, Split, notes_of, splits_of


@explains_keywords
def fit_resamples(
    rs: Resamples[FrameT] | Split[FrameT],
    estimator: Any,
    target: Names = None,
    features: Names = None,
    *,
    metrics: Any = None,
    pos_label: Any = None,
    weights: Names = None,
    fit_params: Params | None = None,
    validation: float = 0.1,
    keep_models: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> Resamples[FrameT]:
    """Fit a model afresh on each split, and keep its scores and predictions.

    Parameters
    ----------
    rs : table, or one split
    estimator : scikit-learn estimator, formula, function or `workflow`, or a dict of them
        A dict compares the named models on the same splits. A `cv` inside an estimator that is
        None or a number gets splits that keep to the table's groups, time order or copies of a
        row, and is refused if it is out of reach. On a nested table, it gets each inner table.

        A formula, such as "np.log(y) ~ x + C(kind)", is fitted by least squares, and is scored on
        its own left-hand side. A row that it cannot predict, for a missing value, an unseen level
        or a value beyond a spline's bounds, has no prediction and no part in the scores, and
        `notes()` counts them. Transforms such as splines learn from the analysis rows alone, so
        they are fitted one split at a time. Any other formula is fitted to all splits at once,
        on up to four threads unless you give `n_jobs`. A term that depends on other rows and
        learns nothing, such as `x - x.mean()` or `lag(x)`, is refused.

        A function `(train, new)` gets two frames, and `new` lacks the target. It returns a value
        for each row of `new`, or a frame. Columns that identify rows of `new`, such as a series and
        a date, are joined on, and other rows are dropped. The one other column is the prediction,
        or else `prediction` and any `probability_<class>` are, and further columns are kept. NaN is
        left out as a formula's is. On time splits, values with no dates are taken as the series'
        next steps, so after a gap the function is called again with the gap's rows in `new` too.
    target : name or list of names
        A formula needs neither this nor `features`. With several, built-in metrics average over
        them as scikit-learn's do, and a metric of your own gets them all as a matrix.
    features : name or list of names, optional
        By default every column but the target, the weights, `by`, `group` and `index`.
    metrics : list or dict, optional
        "rmse", "mae" and "rsq"; scikit-learn's scorer names, scorers and metric functions; and
        your own functions of `(truth, prediction)`, which for a classifier go through `metric`.
        A function that requires three arguments is a scorer of `(model, X, y)`.
        By default "rmse" and "rsq", or "accuracy" and, for two classes, "roc_auc". "rsq" is 1
        less the split's mean squared error over the variance of all that its segment assesses.
    pos_label : optional
        Which of two classes is the event. By default it is 1 or True, or else the last in sorted
        order, but a metric such as recall then asks you to name it. Your own metrics always ask,
        unless the other class is 0, -1 or False.
    weights : column name, optional
        Each row's `sample_weight`, for the fit and for every metric. It must reach each part that
        predicts and each inner score, or the call is refused. A pipeline's earlier steps get it
        if their `fit` takes it. If you turn on metadata routing, your requests decide.
    fit_params : dict or function, optional
        Further arguments for `fit`. A function `(X_valid, y_valid) -> dict` is for early stopping.
        With `weights`, it gets those of the validation rows as a third argument. A pipeline's last
        step gets the arguments, with `X_valid` as the earlier steps transform it.
    validation : float
        The share of the analysis rows that such a function gets. They are not fitted on, and
        are chosen as `internal_calibration_split` does, with a classifier's target as the strata.
    keep_models : bool
        Keep each fitted model, or dict of them, in a `model` column. `collect("model")`
        then gives their coefficients or importances. A function's model is its training rows.
    checkpoint : path, optional
        A folder in which to keep each finished fit, so that an interrupted run carries on. A fit
        is used again only for the same data, rows, model, code and settings. One stored fit of
        each model is made again, and if it comes out differently, all of that model's are.
    n_jobs : int, optional
        Workers, through joblib; -1 for all cores.
    progress : bool, optional
        Show a progress bar. By default, only for slow work in a terminal or notebook.
    on_error : {"raise", "record"}
        Raise a model's exception with the split's id attached, or go on and keep it for `notes()`.

    Returns
    -------
    Resamples
        The table with a `fit` column, which `collect_metrics`, `collect_predictions`,
        `select_best`, `compare_models` and `refit` read.

    See Also
    --------
    collect_metrics : The scores, as a frame.
    tune_grid : Try several settings of one model.
    workflow : Give one model settings of its own, such as a fit for each segment.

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
    if isinstance(estimator, Mapping) and estimator:
        entries = [Entry(str(name), model) for name, model in estimator.items()]
    else:
        entries = [Entry(None, estimator)]
    params = FitParams.read(fit_params, validation)
    options = _Options(
        target, features, metrics, pos_label, weights, params, keep_models, checkpoint
    )
    return _fit(rs, entries, options, Runner(n_jobs, progress, on_error))


@explains_keywords
def tune_grid(
    rs: Resamples[FrameT] | Split[FrameT],
    estimator: Any,
    grid: Any,
    target: Names = None,
    features: Names = None,
    *,
    race: bool = False,
    metrics: Any = None,
    pos_label: Any = None,
    weights: Names = None,
    fit_params: Params | None = None,
    validation: float = 0.1,
    keep_models: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> Resamples[FrameT]:
    """Fit and score a model with each setting of some parameters, on the same splits.

    Leading steps that candidates share are fitted once for each split. So is a model whose
    candidates differ only in the number of trees, for LightGBM, XGBoost and scikit-learn's gradient
    boosting, or in the threshold of a `FixedThresholdClassifier`. The scores are those of separate
    fits. With DART, early stopping, `fit_params` or `keep_models`, the fits are separate.

    Parameters
    ----------
    grid : dict of lists, list of dicts, `ParameterSampler` or frame
        A dict of lists gives every combination, as does each in a list of them. A sampler, a frame
        or a list of dicts with single values gives one candidate for each setting. The names are
        an estimator's parameters (`step__parameter` in a pipeline), a function's keywords, or a
        workflow's `min_rows`.
    race : bool
        Score every candidate on three splits. From then on, after each split, drop those that a
        one-sided paired t test at 5% puts behind their segment's leader. A dropped candidate cannot
        win, and its `n` says how far it ran. The metric is the one that `select_best` would use.
    rs, estimator, target, features, and the rest
        As in `fit_resamples`, for one model.

    Returns
    -------
    Resamples
        The table with a `fit` column, as from `fit_resamples`. Each candidate has a `model` label,
        such as "alpha=0.1", and `collect_metrics` and `select_best` give each parameter a column.
        That column is text unless the values are all text, all booleans or all numbers. It takes a
        trailing underscore if its name is one of ours, such as `metric`.

    See Also
    --------
    select_best : The best candidate and its score.
    refit : Fit it on all the rows.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> folds = tr.vfold_cv(cars, v=4, seed=1)
    >>> fits = tr.tune_grid(folds, Ridge(), {"alpha": [0.01, 10]}, "mpg", "weight", metrics="mae")
    >>> tr.collect_metrics(fits)[["model", "alpha", "estimate"]].round(2)
            model  alpha  estimate
    0  alpha=0.01   0.01      1.60
    1    alpha=10  10.00      5.43
    """
    checks.require_extra("sklearn", "models")
    if not isinstance(rs, Split | ThreeWaySplit):
        splits_of(rs)
    if isinstance(estimator, Mapping):
        raise TypeError(
            "`estimator` must be one model, not a dict. Tune each, and join the results with "
            "`bind_fits`."
        )
    params = FitParams.read(fit_params, validation)
    options = _Options(
        target, features, metrics, pos_label, weights, params, keep_models, checkpoint, race
    )
    return _fit(rs, entries_of(estimator, grid), options, Runner(n_jobs, progress, on_error))


class _Options(NamedTuple):
    target: Names
    features: Names
    metrics: Any
    pos_label: Any
    weights: Names
    params: FitParams
    keep_models: bool
    checkpoint: Any
    race: bool = False


def read_task(
    splits: Selection, learners: Sequence[Learner], target: Names, weights: Names
) -> Task:
    """The one outcome that all the learners predict, with its weights."""
    source = splits.source
    splits.layout.design.require_assessment()
    if isinstance(target, str) and "~" in target and not source.has_key(target):
        raise ValueError(
            "`target` names a column. To give an estimator a formula, use "
            "`tr.workflow(estimator, formula=...)`."
        )
    task = Task(source, weighted_by=() if weights is None else (source.name("weights", weights),))
    outcome_of = {learner: learner.target(task) for learner in learners}  # None unless a formula
    of_formulas = [(outcome,) for outcome in outcome_of.values() if outcome is not None]
    task.targets = _only_outcome([source.names("target", target), *of_formulas])
    if None in outcome_of.values() and not all(map(source.has_key, task.targets)):
        raise ValueError(
            f"Only a formula can compute the outcome {task.targets[0]!r}. Add it to the data as a "
            "column, and have every model predict that."
        )
    formulas_last = sorted(learners, key=lambda learner: outcome_of[learner] is not None)
    return with_truth(task, formulas_last)


def _only_outcome(named: Sequence[tuple[Hashable, ...]]) -> tuple[Hashable, ...]:
    outcomes = [names for names in dict.fromkeys(named) if names]
    if not outcomes:
        raise TypeError("`target` must name the column to predict. Only a formula needs none.")
    if len(outcomes) > 1:
        listed = checks.listing(names[0] if len(names) == 1 else list(names) for names in outcomes)
        raise ValueError(
            f"The models must predict one outcome, not {listed}, or their scores could not be "
            "compared. A formula needs no `target`: its outcome is before the `~`."
        )
    return outcomes[0]


def _fit(
    rs: Resamples[FrameT] | Split[FrameT],
    entries: Sequence[Entry],
    options: _Options,
    runner: Runner,
) -> Resamples[FrameT]:
    if isinstance(rs, ThreeWaySplit):
        raise TypeError("Pass `validation_set(split)`, which keeps the testing rows out of it.")
    is_race = checks.flag("race", options.race)
    table = manual_rset([rs], [rs.id]) if isinstance(rs, Split) else rs
    splits = narrowed(splits_of(table))
    results = _planned(splits, entries, options)
    results = replace(results, assesses_test_set=isinstance(rs, InitialSplit))
    checkpoint = None
    if options.checkpoint is not None:
        checkpoint = Checkpoint.open(options.checkpoint, results, splits, runner.on_error)
    fit_all = race if is_race and len(splits) else run
    results, notes = fit_all(results, splits, runner, checkpoint)
    report(splits, notes, named=len(entries) > 1)
    return with_results(table, splits, results, notes)


def _planned(splits: Selection, entries: Sequence[Entry], options: _Options) -> Results:
    """The results with no outcomes yet, after every check that needs no fit."""
    models = [entry.model for entry in entries]
    learners = read_learners(models, splits, options.features, options.weights, options.params)
    task = read_task(splits, learners, options.target, options.weights)
    scored_together = _are_scored_together(splits)
    keep_models = checks.flag("keep_models", options.keep_models)
    asked = None if options.metrics is None else read_metrics(options.metrics)

    prepared = []
    metrics_of_each = []
    for learner in learners:
        learner = learner.with_classes(task, options.pos_label)
        metrics = _default_metrics(learner, scored_together) if asked is None else asked
        checked = task.checked(metrics, learner.classes, scored_together, splits.layout)
        metrics_of_each.append(checked)
        prepared.append(learner.prepared(task, splits, metrics, keep_models))
    lines = zip(entries, with_shared_work(prepared), metrics_of_each, strict=True)
    candidates = {
        entry.label: Candidate(learner, metrics, entry.parameters)
        for entry, learner, metrics in lines
    }
    return Results(
        task,
        candidates,
        scored_together,
        keep_models,
        has_default_metrics=asked is None,
        verdict=verdict,
    )


def with_results(
    table: Resamples[FrameT], splits: Selection, results: Results, notes: list[Note]
) -> Resamples[FrameT]:
    """The table, with these fits, models and notes in place of any earlier ones."""
    columns = {**splits.results, FIT: [results] * len(splits)}
    replaced_steps = {FIT}
    earlier = next(iter(splits.results.get(FIT, ())), None)
    if isinstance(earlier, Results):
        replaced_steps.update(map(str, earlier.candidates))
        if earlier.keep_models:
            del columns["model"]
    if results.keep_models:
        columns["model"] = _kept_models(results)
    other_notes = [note for note in notes_of(table) if note.step not in replaced_steps]
    if other_notes:  # a narrowed table numbers its splits anew
        numbers = dict(zip(splits_of(table).numbers, map(int, splits.numbers), strict=True))
        other_notes = [note._replace(number=numbers[note.number]) for note in other_notes]
    return Resamples(replace(splits, results=columns), [*other_notes, *notes])


def _kept_models(results: Results) -> list[Any]:
    """For each split, its lone model, or a dict of its models by label."""
    if None in results.outcomes:
        return list(results.outcomes[None].models)
    by_split = zip(*(outcomes.models for outcomes in results.outcomes.values()), strict=True)
    return [dict(zip(results.outcomes, models, strict=True)) for models in by_split]


def _default_metrics(learner: Learner, scored_together: Mask) -> list[Metric]:
    n_classes = len(learner.classes.labels)
    if not n_classes:
        return read_metrics(["rmse", "rsq"])
    can_rank = n_classes == 2 and learner.ranks_rows and not scored_together.any()
    return read_metrics(["accuracy", "roc_auc"] if can_rank else ["accuracy"])


def _are_scored_together(splits: Selection) -> Mask:
    """A score of one or two rows means little, so such a segment's splits are scored together."""
    layout = splits.layout
    together = np.asarray(layout.counts > 0)
    if layout.design.exhaustive or layout.design.replicates:
        return together & layout.design.exhaustive
    # The first split nearly always settles it, and sizes may cost a draw each.
    for most_splits in (1, layout.plan.count):
        n_inspected = np.where(together, np.minimum(layout.counts, most_splits), 0)
        sizes = layout.plan.sizes(ranges(layout.plan.starts[:-1], n_inspected), "assessment")
        together &= count_within(sizes != 1, offsets_of(n_inspected)) == 0
    return together
