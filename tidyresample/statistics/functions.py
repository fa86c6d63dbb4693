"""A user's function of a split, or a result column, as replicates.

A fitted statsmodels model also says which coefficients its rows determine, and which of its columns
a shuffle changes. Bare coefficients say neither.

A *job* is one segment's splits, with any *extra* ones for a jackknife or inner bootstraps. The
*whole* is the result on all of its rows, which its *apparent* split analyses.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from tidyresample.arrays.basis import Basis
from tidyresample.arrays.rows import Array, Mask, unique
from tidyresample.core.labels import Numbered
from tidyresample.core.selection import OneSplit, Selection
from tidyresample.plans.base import BySegment
from tidyresample.running.notes import Note
from tidyresample.running.results import (
    as_lists,
    has_model_terms,
    is_fitted_model,
    parameter_names,
    read,
    read_terms,
)
from tidyresample.running.runner import Runner
from tidyresample.statistics.base import Estimates, flips
from tidyresample.statistics.jobs import Job
from tidyresample.statistics.named import NamedStatistic
from tidyresample.statistics.replicates import Replicates, described

_INTERCEPTS = {"Intercept", "const"}


class RegressionInfo(NamedTuple):
    """A fitted model with one outcome, and a coefficient for each column of a design matrix."""

    names: list[str]
    estimable: Mask
    columns: Array | None  # the outcome and the design matrix, which only tests need
    row_labels: Array | None

    @classmethod
    def of(cls, fit: Any, permuting: bool) -> Self | None:
        """What a fitted statsmodels model says of itself, or None if `fit` is not such a model."""
        model: Any = fit.model if is_fitted_model(fit) else None
        has_design = np.ndim(getattr(model, "exog", ())) == 2
        if not (has_design and np.ndim(fit.params) == model.endog.ndim == 1):
            return None
        design = np.asarray(model.exog, dtype=float)
        width = design.shape[1]
        names = parameter_names(fit)[:width]
        # The first parameters must be the design's columns. Others, such as a scale, may follow.
        if names != list(model.exog_names)[:width] or not np.isfinite(design).all():
            return None
        estimable = Basis(design).estimable
        if not permuting:
            return cls(names, estimable, None, None)
        labels = range(len(design)) if model.data.row_labels is None else model.data.row_labels
        return cls(names, estimable, np.column_stack([model.endog, design]), np.asarray(labels))


class Result(NamedTuple):
    """What the function gave for one split. The value is None if it raised."""

    value: Any = None
    regression: RegressionInfo | None = None


def framed_values(
    splits: Selection,
    jobs: Sequence[Job],
    runner: Runner,
    notes: list[Note],
    statistic: NamedStatistic,
) -> Iterator[Replicates]:
    """The replicates of each job, from a call for each split. What is recorded joins `notes`.

    The jobs have one segment each, and are in the segments' order.
    """
    design = splits.layout.design
    drawn = splits.without_apparent()
    wholes = _apparent_splits(splits)
    if statistic.column is not None:
        _require_stored(statistic.column, wholes, jobs[0])
        runner = Runner(1, progress=False)
    observe = partial(_observed, statistic.of_split, design.permutes)
    first_note = len(notes)

    def run(selection: Selection) -> list[Result]:
        results, noted = runner.run(selection, observe)
        notes.extend(noted)
        return [result or Result() for result in results]

    # The whole data goes first, so that a result of the wrong kind is refused at once.
    of_wholes = run(drawn.apparent() if wholes is None else wholes)
    if design.permutes:
        for whole in of_wholes:
            _require_known_test(whole)
    elif jobs[0].std_errors:
        _require_our_spelling(of_wholes[0].value)
    of_extras = iter(run(_extra_splits(splits, jobs)) if jobs[0].extra else [])
    of_drawn = run(drawn)

    cause = statistic.cause
    if errors := [note for note in notes[first_note:] if note.kind == "error"]:
        cause = f"the statistic raised {errors[0].category}: {errors[0].message}"
    for job, whole, (_, places) in zip(jobs, of_wholes, drawn.by_segment(), strict=True):
        extras = islice(of_extras, job.extra.count if job.extra else 0)
        results = [whole, *(of_drawn[place] for place in places), *extras]
        yield _replicates(job, results, statistic.column or "value", cause)


def _observed(function: Callable[[OneSplit], Any], permuting: bool, split: OneSplit) -> Result:
    """The function's result. A model that did not converge has NaN for each term."""
    value = function(split)
    if is_fitted_model(value) and not _converged(value):
        estimates = np.full(len(value.params), np.nan)
        return Result({"term": parameter_names(value), "estimate": estimates})
    return Result(value, RegressionInfo.of(value, permuting))


def _converged(fit: Any) -> bool:
    """Whether statsmodels says that the fit converged, in either of the places that it uses."""
    search = getattr(fit, "mle_retvals", None) or {}
    return bool(getattr(fit, "converged", search.get("converged", True)))


def _require_stored(column: str, wholes: Selection | None, job: Job) -> None:
    """Refuse a result column that lacks a value for some rows that the method needs."""
    if wholes is None:
        need, otherwise = "The estimate on the whole data", "make the table with `apparent=True`"
    elif job.extra:
        need, otherwise = "This method", "use `int_pctl`"
    else:
        return
    raise ValueError(
        f"{need} needs the statistic on rows that the column {column!r} has no value for. Pass the "
        f"function itself, or {otherwise}."
    )


def _require_known_test(result: Result) -> None:
    """Refuse bare regression coefficients, which do not show which of them a shuffle tests."""
    if result.regression is not None or isinstance(result.value, Estimates):
        return
    if intercepts := _INTERCEPTS.intersection(read_terms([result.value]).names):
        raise ValueError(
            f"The statistic has a term {min(intercepts)!r}, so it looks like a regression's "
            "coefficients, which do not show what a shuffle tests. Return the fitted model, and "
            "not its `params`. Or return only the terms of the permuted predictor."
        )


def _require_our_spelling(value: Any) -> None:
    columns = as_lists(read(value))
    if "std.error" in columns and "std_error" not in columns:
        raise ValueError(
            "The statistic returns a column 'std.error', but `int_t` needs it to be named "
            "'std_error'. Rename it."
        )


def _apparent_splits(splits: Selection) -> Selection | None:
    """The table's apparent split for each segment that has replicates, if it has them all."""
    is_apparent = splits.own_numbers() < 0
    segments = splits.segment_places()
    wanted = unique(segments[~is_apparent])
    places = np.flatnonzero(is_apparent & np.isin(segments, wanted))
    return splits[places[segments[places].argsort()]] if len(places) == len(wanted) else None


def _extra_splits(splits: Selection, jobs: Sequence[Job]) -> Selection:
    """The jobs' jackknives or inner bootstraps, as a table that a function can be run on."""
    layout = splits.layout
    plan_of_segment = {int(job.segments[0]): job.extra.plans[0] for job in jobs if job.extra}
    counts = np.zeros(len(layout.segments), dtype=np.intp)
    counts[list(plan_of_segment)] = [plan.count for plan in plan_of_segment.values()]
    plan = BySegment(plan_of_segment.__getitem__, counts, layout.segments.offsets)
    labels = Numbered("Jackknife" if jobs[0].jackknife else "Inner", layout.segments, plan.starts)
    # Without a planner, a lazy table takes these splits by their rows, and not by a hash.
    scheme = replace(layout.scheme, apparent=False, planner=None)
    return Selection.of(splits.source, replace(layout, scheme=scheme, plan=plan, labels=labels))


def _replicates(job: Job, results: list[Result], name: str, cause: str) -> Replicates:
    """Line up by term the results for the whole data, the job's splits and its extra splits.

    `name` is for a number that has none, and `cause` says why a value may be unusable.
    """
    whole = results[0]
    terms = read_terms([result.value for result in results], name)
    values = terms.values  # as (estimate or standard error, split, term)
    built_in = whole.value if isinstance(whole.value, Estimates) else Estimates()
    tested = built_in.tested

    # When a factor's baseline is not drawn, the next level takes its place, and the other
    # coefficients keep their names but change their meaning. So such a replicate is unusable.
    if has_model_terms(whole.value):
        has_other_terms = (terms.present != terms.present[0]).any(axis=1)
        values[:, has_other_terms] = np.nan

    if whole.regression is not None:
        places = np.array([terms.names.index(each) for each in whole.regression.names], np.intp)
        comparable = []
        for i, (_, regression) in enumerate(results):
            if regression and regression.names == whole.regression.names:
                comparable.append(regression)
                # statsmodels fits a rank-deficient model silently, and gives one of its solutions.
                values[:, i, places[~regression.estimable]] = np.nan
        if job.layout.design.permutes:
            tested = np.zeros(len(terms.names), dtype=bool)
            tested[places] = _tested_columns(whole.regression, comparable, flips(job.layout))

    first, drawn, extra = np.split(values[:, :, None], [1, 1 + len(job.split_numbers)], axis=1)
    details = described(terms.names, cause, tested, built_in.estimand)
    return Replicates.of(details, first, drawn, extra[0], np.array([built_in.sample_size]))


def _tested_columns(whole: RegressionInfo, others: Sequence[RegressionInfo], flips: bool) -> Mask:
    """The columns of the design matrix that change while the outcome does not, or the reverse.

    A constant column, which is an intercept's, is tested only by sign flips.
    """
    assert whole.columns is not None
    spans = np.ptp(whole.columns, axis=0)
    changes = np.zeros(len(spans), dtype=bool)  # the outcome is first
    for fit in others:
        assert fit.columns is not None
        in_whole, in_fit = _shared_rows(whole.row_labels, fit.row_labels)
        distances = np.abs(fit.columns[in_fit] - whole.columns[in_whole])
        changes |= (distances > 1e-9 * spans).any(axis=0)
    return np.asarray((changes[1:] != changes[0]) & ((spans[1:] > 0) | flips))


def _shared_rows(first: Any, second: Any) -> tuple[Array, Array]:
    """The places in each of two models' row labels of the rows that both kept.

    Permuting a column with gaps changes which rows are dropped.
    """
    if np.array_equal(first, second):
        return np.arange(len(first)), np.arange(len(second))
    _, in_first, in_second = np.intersect1d(first, second, return_indices=True)
    return in_first, in_second
