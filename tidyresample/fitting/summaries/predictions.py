"""Held-out predictions, joined back to their rows by position."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes, cross, factorize
from tidyresample.arrays.rows import Array, joined, segment_of
from tidyresample.core.selection import OneSplit, Selection
from tidyresample.fitting.alignment import IN_DOUBT, Matcher
from tidyresample.fitting.metrics.responses import prediction_columns, probability_names
from tidyresample.fitting.results import OWN_RESULTS, Label, Results, results_of
from tidyresample.frames.adapter import Names
from tidyresample.frames.columns import from_objects
from tidyresample.keywords import explains_keywords
from tidyresample.reports.horizons import horizon_columns
from tidyresample.reports.output import Ours, build_frame, headings, id_columns, repeated
from tidyresample.running.runner import OnError, Runner
from tidyresample.splitters.inner import AnalysisSet
from tidyresample.table.resamples import FrameT, Resamples, Split, splits_of


@dataclass(frozen=True)
class _Predicted:
    """One model's predictions. Every array has a value for each row that each split assesses."""

    split_places: Array
    rows: Array
    columns: dict[Hashable, Array]
    classes: tuple[Any, ...] = ()
    targets: tuple[Hashable, ...] = ()
    thresholds: Array | None = None  # of each split's model, if all declare one


@explains_keywords
def collect_predictions(
    rs: Resamples[FrameT],
    fn_or_name: Callable[[Split[FrameT]], Any] | str | None = None,
    columns: Names = None,
    summarize: bool = False,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """Each split's predictions for its assessment rows.

    The apparent split and failed splits have no rows.

    Parameters
    ----------
    fn_or_name : function or result column, optional
        Your own predictions: an array or Series, or a dict or frame of several. If they carry
        columns or labels that identify the assessment rows, such as a series and a date, they are
        joined on those, and any others are dropped. Otherwise they must be in the order of
        `split.assessment()`, or with a `gap` hold every step from the origin. By default, the
        predictions from `fit_resamples`.
    columns : name or list of names, optional
        Columns of the data to bring along.
    summarize : bool
        Give one row for each assessed row, under its pandas index. Numbers are averaged. Where fits
        disagree on the class, the model's own rule is applied to the mean probabilities: the
        highest, or a threshold. If that rule is not known, the commonest class is taken.
    n_jobs, progress, on_error
        The number of workers, whether to show progress, and whether a function that fails should
        "raise" or "record" its error.

    Returns
    -------
    frame
        The id columns, `model` if several were compared, `row` (the position in the data), the
        target, `prediction`, a `probability_<class>` for each class, and any further columns that a
        function returned. Several targets have `prediction_<target>` and any
        `probability_<target>`. A lazy table with no `row_id` gives its keys in place of `row`.

        Time splits add `origin`, which is the last time analysed unless the splitter placed it, and
        `horizon`, which counts the segment's times since then from 1. In `sliding_index` and
        `sliding_period`, a time that is missing from a regular series counts too. If the data has a
        column of either name, ours takes an underscore.

    See Also
    --------
    collect_metrics : the scores of these predictions
    fit_resamples : fit models and keep their predictions

    Examples
    --------
    >>> def mean_mpg(split):
    ...     return [split.analysis()["mpg"].mean()] * len(split.assessment_rows)
    >>> tr.collect_predictions(tr.loo_cv(cars), mean_mpg, columns="mpg").head(2).round(1)
        split_id  row  mpg  prediction
    0  Resample1    0   41        29.9
    1  Resample2    1   38        30.3
    """
    splits = splits_of(rs).without_apparent()
    runner = Runner(n_jobs, progress, on_error)
    splits.layout.design.require_assessment()
    source = splits.source
    names = source.names("columns", columns)
    checks.flag("summarize", summarize)
    if not len(splits):
        raise ValueError("There is no held-out row to collect: the apparent split is left out.")
    computed = {}  # a formula's outcome, if it is not a column
    if fn_or_name is None:
        fits = results_of(splits, "collect_predictions", OWN_RESULTS)
        by_model = {label: _from_fits(fits, label) for label in fits.candidates}
        if all(map(source.has_key, fits.task.targets)):
            names = (*fits.task.targets, *names)
        else:
            computed[fits.task.targets[0]] = fits.task.truth
    else:
        by_model = {None: _from_user(splits, runner, fn_or_name)}
    by_model = {label: each for label, each in by_model.items() if len(each.rows)}
    if not by_model:
        raise ValueError("Every split failed, so there are no predictions. See `notes()` for why.")
    if summarize:
        by_model = {label: _by_row(each) for label, each in by_model.items()}
    if not source.has_row_order:  # a lazy table's rows have no positions
        names = (*splits.layout.keys.identifying, *names)
    source.load(names)
    frame: FrameT = source.stacked(
        [
            _frame(splits, label, each, names, computed, summarize)
            for label, each in by_model.items()
        ]
    )
    if summarize:  # so that a column of it can be assigned to the data
        frame = source.labelled(frame, np.concatenate([each.rows for each in by_model.values()]))
    return frame


def _frame(
    splits: Selection,
    label: Label,
    predicted: _Predicted,
    names: Sequence[Hashable],
    computed: Mapping[Hashable, Array],
    summarize: bool,
) -> Any:
    """One model's part of the result, with the data's columns of these `names`.

    `computed` holds an outcome that a formula made. Columns in `Ours` are those that we name.
    """
    source = splits.source
    rows = predicted.rows
    keys, ids = id_columns(splits, predicted.split_places)
    ours = Ours() if summarize else ids
    if label is not None:
        ours["model"] = repeated(source, [label], np.zeros_like(rows))
    if source.has_row_order:
        ours["row"] = rows
    if not summarize:
        ours.update(forecast_columns(splits, predicted.split_places, rows))
    data = {name: values[rows] for name, values in computed.items()}
    data |= {name: source.series(name, rows) for name in names if name not in keys}
    predictions = Ours((name, _listed(values)) for name, values in predicted.columns.items())
    return build_frame(source, keys, ours, data, predictions)


def _listed(values: Array) -> Any:
    """Text comes as an array of objects, which `build` would keep as objects."""
    return values.tolist() if values.dtype == object else values


def forecast_columns(splits: Selection, split_places: Array, rows: Array) -> Ours:
    """The `origin` and `horizon` columns, with an underscore if the data has a column so named."""
    ours = horizon_columns(splits, split_places, rows)
    taken = dict.fromkeys([*splits.source.columns, *splits.source.index_levels()])
    _, free_names = headings(taken, ours)
    return Ours(zip(free_names, ours.values(), strict=True))


def _from_fits(fits: Results, label: Label) -> _Predicted:
    """The predictions that `fit_resamples` kept for one model."""
    outcomes = fits.outcomes[label]
    targets = fits.task.targets
    if not outcomes.done.any():
        return _Predicted(joined([]), joined([]), {})
    classes = fits.candidates[label].learner.classes.labels
    split_places = segment_of(outcomes.held.sizes)
    columns = prediction_columns(outcomes.responses, classes, targets)
    thresholds = outcomes.thresholds[split_places]  # a classifier's cut-offs, NaN if it has none
    declared = None if np.isnan(thresholds).any() else thresholds
    return _Predicted(split_places, outcomes.held.rows, columns, classes, targets, declared)


def _from_user(splits: Selection, runner: Runner, fn_or_name: Any) -> _Predicted:
    """The predictions from a function or a result column."""
    splits.reader.require_known_order("`collect_predictions` with your own predictions")
    if isinstance(fn_or_name, str):
        splits.column("fn_or_name", fn_or_name)
    else:
        checks.function("fn_or_name", fn_or_name, "lambda split: model.predict(split.assessment())")
    answers = runner.values(splits, partial(_aligned, fn_or_name))
    places = np.flatnonzero([answer is not None for answer in answers])
    if any(answers[place].in_doubt for place in places):
        checks.warn(IN_DOUBT)
    by_split = [answers[place].columns for place in places]
    names = {tuple(columns) for columns in by_split}
    if len(names) > 1:
        raise ValueError(f"Every split must predict the same columns, not {checks.listing(names)}.")
    columns = {
        name: np.concatenate([each[name] for each in by_split]) for name in next(iter(names), ())
    }
    held = splits.bulk("assessment").take(places)
    return _Predicted(places.repeat(held.sizes), held.rows, columns)


class _Aligned(NamedTuple):
    columns: dict[Hashable, Array]
    in_doubt: bool  # whether they might be for the times in a gap, and not for the rows


def _aligned(fn_or_name: Any, split: OneSplit) -> _Aligned | None:
    """The user's predictions for a split, in the order of its assessment rows, if it has any."""
    if not len(split.rows("assessment")):
        return None
    value = split.results[fn_or_name] if isinstance(fn_or_name, str) else fn_or_name(Split(split))
    keys = split.layout.keys
    # Time splits may skip some times between analysis and assessment. A forecast that starts at the
    # origin covers those too, so the matcher must know how many of its first steps to drop.
    gap = AnalysisSet(split).skipped_times
    matcher = Matcher(split.source, split.rows("assessment"), keys.identifying, keys.index, gap)
    if value is None:
        return None
    columns = matcher.align(value)
    return _Aligned(columns, matcher.in_doubt)


# One prediction for each row, from all the fits that assessed it


def _by_row(predicted: _Predicted) -> _Predicted:
    """One prediction for each row of the data: the mean of numbers, or a vote among labels."""
    rows = factorize(predicted.rows)
    class_names = ["prediction", *(f"prediction_{target}" for target in predicted.targets)]
    columns = {}
    for name, values in predicted.columns.items():
        if values.dtype.kind not in "fiu" or (predicted.classes and name in class_names):
            columns[name] = _commonest(rows, values)
        else:
            columns[name] = np.bincount(rows.of_row, values) / rows.sizes
    if predicted.classes and "prediction" in columns:
        columns["prediction"] = _settled(predicted, rows, columns)
    examples = rows.examples()
    return _Predicted(predicted.split_places[examples], predicted.rows[examples], columns)


def _commonest(rows: Codes, labels: Array) -> Array:
    """Each row's most frequent label. Of any that tie, it is the first in sorted order."""
    column = from_objects("prediction", labels.tolist())
    pairs = cross([rows, factorize(column.values, column.missing)])  # of a row and a label
    examples = pairs.examples()  # one prediction of each pair
    row_of_pair = rows.of_row[examples]
    order = np.lexsort((-pairs.sizes, row_of_pair))  # by row, with its commonest label first
    firsts = np.flatnonzero(np.diff(row_of_pair[order], prepend=-1))
    commonest: Array = labels[examples[order[firsts]]]
    return commonest


def _settled(predicted: _Predicted, rows: Codes, by_row: Mapping[Hashable, Array]) -> Array:
    """Where the fits disagree on a row's class, apply their own rule to its mean probabilities."""
    commonest = by_row["prediction"]
    labels = predicted.columns["prediction"]
    names = probability_names(predicted.classes, predicted.targets)
    if not all(name in by_row for name in names):
        return commonest
    means = np.column_stack([by_row[name] for name in names])
    if predicted.thresholds is not None:
        threshold = np.bincount(rows.of_row, predicted.thresholds) / rows.sizes
        chosen = (means[:, 1] >= threshold).astype(int)
    elif _takes_likeliest(predicted, names):
        chosen = means.argmax(axis=1)
    else:
        return commonest
    classes = np.array(predicted.classes, dtype=object if commonest.dtype.kind == "O" else None)
    is_disputed = np.bincount(rows.of_row, labels != commonest[rows.of_row]) > 0
    return np.where(is_disputed & ~np.isnan(means).any(axis=1), classes[chosen], commonest)


def _takes_likeliest(predicted: _Predicted, probability_columns: Sequence[str]) -> bool:
    """Whether every prediction that has probabilities is a class with the highest."""
    chances = np.column_stack([predicted.columns[name] for name in probability_columns])
    labels = predicted.columns["prediction"]
    is_called = np.column_stack([labels == label for label in predicted.classes])
    is_highest = chances == chances.max(axis=1, keepdims=True)
    return bool(((is_called & is_highest).any(axis=1) | np.isnan(chances).any(axis=1)).all())
