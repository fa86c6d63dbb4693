"""A user's function of a split, or a result column, as replicates.

A fitted statsmodels model also says which coefficients its rows determine, and which of its columns
a shuffle changes. Bare coefficients say neither.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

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
    def of(cls, fit: Any, permuting: bool) -> "RegressionInfo | None":
        model: Any = fit.model if is_fitted_model(fit) else None
        if np.ndim(getattr(model, "exog", ())) != 2 or np.ndim(fit.params) * model.endog.ndim != 1:
            return None
        design = np.asarray(model.exog, dtype=float)
        width = design.shape[1]
        names = parameter_names(fit)[:width]
        if names != list(model.exog_names)[:width] or not np.isfinite(design).all():
            return None
        if not permuting:
            return cls(names, Basis(design).estimable, None, None)
        labels = np.asarray(
            range(len(design)) if model.data.row_labels is None else model.data.row_labels
        )
        return cls(names, Basis(design).estimable, np.column_stack([model.endog, design]), labels)


Result: TypeAlias = tuple[Any, RegressionInfo | None]


def framed_values(
    splits: Selection,
    jobs: Sequence[Job],
    runner: Runner,
    notes: list[Note],
    statistic: NamedStatistic,
) -> Iterator[Replicates]:
    """For jobs of one segment each, in the segments' order. What is recorded joins `notes`."""
    drawn, wholes, own_notes = splits.without_apparent(), _own_wholes(splits), list[Note]()
    if statistic.column is not None:
        _require_stored(statistic.column, wholes, jobs[0])
        runner = Runner(1, progress=False)
    observe = partial(_observed, statistic.of_split, splits.layout.design.permutes)

    def run(some: Selection) -> list[Result]:
        results, noted = runner.run(some, observe)
        own_notes.extend(noted)
        return [result or (None, None) for result in results]

    of_wholes = run(drawn.apparent() if wholes is None else wholes)
    for value, regression in of_wholes if splits.layout.design.permutes else ():
        _require_known_test(value, regression)
    if jobs[0].std_errors and splits.layout.design.replicates:
        _require_our_spelling(of_wholes[0][0])
    of_extras = iter(run(_extras(splits, jobs)) if jobs[0].extra else [])
    of_drawn = run(drawn)
    notes += own_notes
    errors = (
        f"the statistic raised {n.category}: {n.message}" for n in own_notes if n.kind == "error"
    )
    cause = next(errors, statistic.cause)
    for job, whole, (_, places) in zip(jobs, of_wholes, drawn.by_segment(), strict=True):
        extra = islice(of_extras, job.extra.count if job.extra else 0)
        results = [whole, *(of_drawn[place] for place in places), *extra]
        yield _replicates(job, results, statistic.column or "value", cause)


def _observed(function: Callable[[OneSplit], Any], permuting: bool, split: OneSplit) -> Result:
    value = function(split)
    if is_fitted_model(value) and not _converged(value):
        return {
            "term": parameter_names(value),
            "estimate": np.full(len(value.params), np.nan),
        }, None
    return value, RegressionInfo.of(value, permuting)


def _converged(fit: Any) -> bool:
    """As statsmodels reports it, which differs between its models."""
    search = getattr(fit, "mle_retvals", None) or {}
    return bool(getattr(fit, "converged", search.get("converged", True)))


def _require_stored(column: str, wholes: Selection | None, job: Job) -> None:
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


def _require_known_test(value: Any, regression: RegressionInfo | None) -> None:
    if regression is None and not isinstance(value, Estimates):
        for name in _INTERCEPTS.intersection(read_terms([value]).names):
            raise ValueError(
                f"The statistic has a term {name!r}, so it looks like a regression's coefficients, "
                "which do not show what a shuffle tests. Return the fitted model, and not its "
                "`params`. Or return only the terms of the permuted predictor."
            )


def _require_our_spelling(value: Any) -> None:
    columns = as_lists(read(value))
    if "std.error" in columns and "std_error" not in columns:
        raise ValueError(
            "The statistic returns a column 'std.error', but `int_t` needs it to be named "
            "'std_error'. Rename it."
        )


def _own_wholes(splits: Selection) -> Selection | None:
    """The table's apparent split for each segment that has replicates, if it has them all."""
    is_apparent, segments = splits.own_numbers() < 0, splits.segment_places()
    wanted = unique(segments[~is_apparent])
    places = np.flatnonzero(is_apparent & np.isin(segments, wanted))
    return splits[places[segments[places].argsort()]] if len(places) == len(wanted) else None


def _extras(splits: Selection, jobs: Sequence[Job]) -> Selection:
    layout = splits.layout
    own = {int(job.segments[0]): job.extra.plans[0] for job in jobs if job.extra}
    counts = np.zeros(len(layout.segments), dtype=np.intp)
    counts[list(own)] = [plan.count for plan in own.values()]
    plan = BySegment(own.__getitem__, counts, layout.segments.offsets)
    labels = Numbered("Jackknife" if jobs[0].jackknife else "Inner", layout.segments, plan.starts)
    scheme = replace(layout.scheme, apparent=False, planner=None)  # its rows are only listed
    return Selection.of(splits.source, replace(layout, scheme=scheme, plan=plan, labels=labels))


def _replicates(job: Job, results: list[Result], name: str, cause: str) -> Replicates:
    """The first result is that of the whole data."""
    terms, (whole, regression) = read_terms([value for value, _ in results], name), results[0]
    values, tested = terms.values, whole.tested if isinstance(whole, Estimates) else None
    # When a factor's baseline is not drawn, the next level takes its place, and the other
    # coefficients keep their names.
    if has_model_terms(whole):
        values[:, (terms.present != terms.present[0]).any(axis=1)] = np.nan
    if regression is not None:
        own = np.array([terms.names.index(each) for each in regression.names], dtype=np.intp)
        alike = {
            i: each
            for i, (_, each) in enumerate(results)
            if each and each.names == regression.names
        }
        for i, each in alike.items():
            # statsmodels fits a rank-deficient model silently, and gives one of its many solutions.
            values[:, i, own[~each.estimable]] = np.nan
        if job.layout.design.permutes:
            tested = np.zeros(len(terms.names), dtype=bool)
            tested[own] = _tested_columns(regression, list(alike.values()), flips(job.layout))
    first, drawn, extra = np.split(values[:, :, None], [1, 1 + len(job.ks)], axis=1)
    known = whole if isinstance(whole, Estimates) else Estimates()
    details = described(terms.names, cause, tested, known.estimand)
    return Replicates.of(details, first, drawn, extra[0], np.array([known.sample_size]))


def _tested_columns(whole: RegressionInfo, others: Sequence[RegressionInfo], flips: bool) -> Mask:
    """The columns of the design matrix that change while the outcome does not, or the reverse."""
    assert whole.columns is not None
    changes = np.zeros(whole.columns.shape[1], dtype=bool)
    for fit in others:
        assert fit.columns is not None
        ours, theirs = _shared_rows(whole.row_labels, fit.row_labels)
        before, after = whole.columns[ours], fit.columns[theirs]
        changes |= (np.abs(after - before) > 1e-9 * np.ptp(whole.columns, axis=0)).any(axis=0)
    varies = np.ptp(whole.columns[:, 1:], axis=0) > 0
    return np.asarray((changes[1:] != changes[0]) & (varies | flips))


def _shared_rows(first: Any, second: Any) -> tuple[Array, Array]:
    """The rows that both models kept. Permuting a column with gaps changes which are dropped."""
    if np.array_equal(first, second):
        return np.arange(len(first)), np.arange(len(second))
    _, ours, theirs = np.intersect1d(first, second, return_indices=True)
    return ours, theirs
