"""Joining the results of several runs on the same splits."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tidyresample.core.selection import Selection
from tidyresample.fitting.digests import Unknowable, digest
from tidyresample.fitting.fit import with_results
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.log import FIT, Label
from tidyresample.fitting.outcomes import Outcomes
from tidyresample.fitting.results import Candidate, Results, results_of
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.keywords import explains_keywords
from tidyresample.reports.membership import fingerprint
from tidyresample.running.notes import Note
from tidyresample.table.resamples import FrameT, Resamples, notes_of, splits_of


class _Run(NamedTuple):
    name: str | None  # its key, if it came in a dict
    table: Resamples[Any]
    splits: Selection
    results: Results


@explains_keywords
def bind_fits(*fits: Resamples[FrameT] | Mapping[str, Resamples[FrameT]]) -> Resamples[FrameT]:
    """Join results from the same splits and target, to compare their models or choose among them.

    Parameters
    ----------
    fits : tables from `fit_resamples` or `tune_grid`, or dicts of them
        A dict's key is the label of a lone model, and goes before the labels of several. The data
        may have gained columns between runs, but the columns that they share must be the same.

    Returns
    -------
    Resamples
        The table, with every model in its `fit` column.

    See Also
    --------
    compare_models : Test whether the models differ.
    select_best : Choose among them.

    Examples
    --------
    >>> folds = tr.vfold_cv(cars, v=4, seed=1)
    >>> flat, line = tr.fit_resamples(folds, "mpg ~ 1"), tr.fit_resamples(folds, "mpg ~ weight")
    >>> tr.select_best(tr.bind_fits({"flat": flat, "line": line}))["model"].tolist()
    ['line']
    """
    runs = _read_runs(fits)
    first = runs[0]
    source = first.splits.source
    for run in runs[1:]:
        source = _with_columns_of(source, run.splits.source)
        _require_alike(first, run)

    candidates: dict[Label, Candidate] = {}
    outcomes: dict[Label, Outcomes] = {}
    notes: list[Note] = []
    for run in runs:
        numbers = dict(zip(run.splits.numbers, map(int, first.splits.numbers), strict=True))
        later_columns = tuple(
            name for name in source.places if name not in run.splits.source.places
        )
        for old_label, candidate in run.results.candidates.items():
            label = _label_in(run, old_label, taken=candidates)
            learner = _blind_to(candidate.learner, later_columns)
            candidates[label] = candidate._replace(learner=learner)
            outcomes[label] = run.results.outcomes[old_label]
            for note in notes_of(run.table):
                if note.step == (old_label or FIT):
                    notes.append(note._replace(number=numbers[note.number], step=label))
    _require_one_meaning(candidates.values())

    splits = first.splits
    if source is not splits.source:
        splits = replace(splits, reader=Selection.of(source, splits.layout).reader)
    results = replace(
        first.results,
        task=replace(first.results.task, source=source),
        splits=replace(splits, results={}),
        candidates=candidates,
        outcomes=outcomes,
        keep_models=all(run.results.keep_models for run in runs),
        assesses_test_set=any(run.results.assesses_test_set for run in runs),
        has_default_metrics=all(run.results.has_default_metrics for run in runs),
    )
    return with_results(first.table, splits, results, notes)


def _read_runs(fits: Sequence[Any]) -> list[_Run]:
    runs = []
    for argument in fits:
        tables = argument if isinstance(argument, Mapping) else {None: argument}
        for name, table in tables.items():
            splits = splits_of(table, "fits")
            runs.append(_Run(name, table, splits, results_of(splits, "bind_fits")))
    if not runs:
        raise ValueError(
            "`bind_fits` needs tables from `fit_resamples` or `tune_grid`, and got none."
        )
    return runs


def _label_in(run: _Run, old_label: Label, taken: Mapping[Label, Any]) -> str:
    label = old_label or run.results.candidates[old_label].learner.name
    if run.name is not None:
        label = f"{run.name}: {label}" if len(run.results.candidates) > 1 else str(run.name)
    if label in taken:
        raise ValueError(
            f"Two models have the label {label!r}. Name the tables in a dict, as in "
            '`bind_fits({"old": fits, "new": others})`.'
        )
    return label


def _blind_to(learner: Learner, columns: tuple[Hashable, ...]) -> Learner:
    """The learner, kept from columns that it was not scored with, which a formula's `.` takes."""
    return learner.with_leaf(replace(learner.leaf, reserved=learner.leaf.reserved + columns))


def _with_columns_of(source: FrameAdapter, other: FrameAdapter) -> FrameAdapter:
    """The data, with any columns that only the other has. All that they share must agree."""
    if source.holds_the_same(other):
        return source
    if source.lazy or type(other) is not type(source) or other.n != source.n:
        _refuse("data")
    rows = np.arange(source.n)
    shared = [name for name in source.places if name in other.places]
    if not wrap(source.take(rows, shared)).holds_the_same(wrap(other.take(rows, shared))):
        _refuse("data")
    frame = source.snapshot()
    for name in other.places:
        if name not in source.places:
            frame = source.with_column(frame, name, other.series(name))
    return wrap(frame)


def _require_alike(first: _Run, run: _Run) -> None:
    task = first.results.task
    other_task = run.results.task
    if (task.targets, task.weighted_by) != (other_task.targets, other_task.weighted_by):
        _refuse("targets or `weights`")
    has_same_keys = first.splits.layout.keys == run.splits.layout.keys
    if not has_same_keys or fingerprint(first.splits) != fingerprint(run.splits):
        _refuse("splits")


def _refuse(difference: str) -> NoReturn:
    raise ValueError(
        f"These results are from different {difference}, so their scores cannot be compared. Fit "
        "every model on one table, with the same `target` and `weights`."
    )


def _require_one_meaning(candidates: Iterable[Candidate]) -> None:
    """Refuse two metrics that have the same name, and are not the same."""
    meanings: dict[str, Any] = {}
    for learner, metrics, _ in candidates:
        for metric in metrics:
            event = learner.classes.event if metric.needs_event else metric.pos_label
            settings = metric.options, metric.sign, metric.naive, metric.takes_weights
            meaning: Any = metric.function, metric.methods, settings, event
            with suppress(Unknowable):
                meaning = digest(meaning)
            if meanings.setdefault(metric.name, meaning) != meaning:
                raise ValueError(
                    f"These results mean different things by {metric.name!r}: its function, its "
                    "settings or `pos_label` differ. Score them alike, or give each its own name."
                )
