"""Stacking the results of all splits into one frame.

A result is what a function gives for one split. A term is the name of one estimate in it. Built-in
statistics can be worked out for a batch of splits at once, and a job is one such piece of work:
some splits of some segments.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tidyresample.arrays.rows import Array, Positions, joined, positions, segment_of, unique
from tidyresample.core.layout import Layout
from tidyresample.core.selection import OneSplit, Selection
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.reports.output import Ours, build_frame, id_columns, repeated
from tidyresample.running.results import Lists, as_lists, concatenated, length, read, read_terms
from tidyresample.running.runner import Function, Runner
from tidyresample.statistics.evaluation import Evaluation, with_std_errors
from tidyresample.statistics.named import NamedStatistic, require_distinct


class HasModelTerms(ABC):
    """The value of a table's `fit` column, which can lay out the models in its `model` column."""

    @abstractmethod
    def model_terms(self, splits: Selection) -> tuple[Positions, FrameAdapter] | None:
        """How many rows each split has, and those rows. None if the column is not its own."""


def collect(
    splits: Selection, runner: Runner, statistics: Sequence[NamedStatistic], several: bool
) -> Any:
    """The frame of `Resamples.collect`. `several` means that a list or a dict was passed."""
    first = statistics[0]
    if several or first.built:  # a built-in statistic
        frame = _in_batches(splits, runner, statistics)
        if frame is not None:
            return frame
        return _of_function(splits, runner, partial(_terms_of, statistics))
    if first.column is not None:
        return _of_column(splits, first.column)
    return _of_function(splits, runner, first.of_split)


def _of_function(splits: Selection, runner: Runner, function: Function) -> Any:
    """Call the function on each split, and stack its results. A failed split has no rows."""
    # A result is read where it is made, so that a malformed one is that split's failure.
    results = runner.values(splits, lambda split: read(function(split)))
    return _stacked(splits, [result or {} for result in results])


def _of_column(splits: Selection, name: str) -> Any:
    """Stack a result column. The models of `fit_resamples` are laid out as their terms."""
    fit = next(iter(splits.results.get("fit", ())), None)
    if isinstance(fit, HasModelTerms):
        if name == "fit":
            raise TypeError(
                "Read the column 'fit' with `collect_metrics` or `collect_predictions`."
            )
        terms = fit.model_terms(splits) if name == "model" else None
        if terms is not None:
            return with_ids(splits, *terms)
    return _stacked(splits, [read(value, name) for value in splits.results[name]])


def _stacked(splits: Selection, results: Sequence[Lists | FrameAdapter]) -> Any:
    """Each split's result under the last, after the id columns."""
    source = splits.source
    n_rows = np.array([length(result) for result in results], dtype=np.intp)
    filled = [result for result, n in zip(results, n_rows, strict=True) if n]
    if not filled:
        filled = list(results[:1])  # for its columns
    if any(isinstance(result, FrameAdapter) for result in filled):
        body = source.stacked([_in_library_of(source, result) for result in filled])
    else:
        body = source.build(concatenated([as_lists(result) for result in filled]))
    return with_ids(splits, n_rows, wrap(body))


def _in_library_of(source: FrameAdapter, result: Lists | FrameAdapter) -> Any:
    """A result as the same kind of frame as `source`."""
    if isinstance(result, FrameAdapter) and isinstance(source, type(result)):
        return result.frame
    return source.build(as_lists(result))


def _in_batches(splits: Selection, runner: Runner, statistics: Sequence[NamedStatistic]) -> Any:
    """The frame, worked out for many splits at once, or None if each split must be read alone."""
    evaluation = Evaluation(splits, statistics, runner)
    # A stack is the segments of one job. A segment with only its apparent split is in none.
    n_stacked = sum(len(segments) for segments, _ in evaluation.stacks)
    if not evaluation.is_batched or n_stacked < len(unique(splits.segment_places())):
        return None
    terms, split_numbers, term_codes, values = _flattened(evaluation, splits.layout)
    # Put the estimates in the order of the table's splits.
    places = _places(positions(splits.numbers), split_numbers)
    n_unwanted = np.count_nonzero(places < 0)  # of apparent splits that the table has dropped
    order = places.argsort(kind="stable")[n_unwanted:]
    labels = repeated(splits.source, terms, term_codes[order])
    body = splits.source.build(_as_columns(labels, values[:, order]))
    return with_ids(splits, np.bincount(places[order], minlength=len(splits)), wrap(body))


def _flattened(
    evaluation: Evaluation, layout: Layout
) -> tuple[list[Any], Positions, Positions, Array]:
    """The distinct terms, and then for each estimate its split's number, its term and its values.

    The values are two rows: estimates and standard errors.
    """
    code_of: dict[Any, int] = {}
    split_numbers = []
    term_codes = []
    tables = []
    for job, values in evaluation.values(with_std_errors):
        numbers = job.numbers.T  # (segment, split)
        table = values.drawn  # (estimate or standard error, segment and term, split)
        if layout.scheme.apparent:  # each segment's last split, whose values are the whole data's
            apparent_numbers = layout.plan.starts[job.segments + 1] - 1
            numbers = np.column_stack([numbers, apparent_numbers])
            table = np.dstack([table, values.whole])
        n_segments, n_splits = numbers.shape
        codes = [code_of.setdefault(term, len(code_of)) for term in values.terms]
        split_numbers.append(numbers.repeat(values.n_terms, axis=0).ravel())
        term_codes.append(np.tile(codes, n_segments).repeat(n_splits))
        tables.append(table.reshape(2, -1))
    return list(code_of), joined(split_numbers), joined(term_codes), np.hstack(tables)


def _terms_of(statistics: Sequence[NamedStatistic], split: OneSplit) -> dict[Hashable, Any]:
    """The terms and estimates of all the statistics on one split."""
    names = []
    tables = []
    for statistic in statistics:
        terms = read_terms([statistic.of_split(split)], statistic.column or "value")
        names += statistic.named(terms.names)
        tables.append(terms.values[:, 0])
    require_distinct(names)
    return _as_columns(names, np.hstack(tables))


def _as_columns(terms: Any, values: Array) -> dict[Hashable, Any]:
    """`term`, `estimate`, and `std_error` if any term has one."""
    estimates, std_errors = values
    columns: dict[Hashable, Any] = {"term": terms, "estimate": estimates}
    if not np.isnan(std_errors).all():
        columns["std_error"] = std_errors
    return columns


def _places(numbers: Positions, wanted: Positions) -> Positions:
    """Where each wanted number is among `numbers`, or -1."""
    order = numbers.argsort(kind="stable")
    ranks = numbers[order].searchsorted(wanted).clip(max=len(order) - 1)
    nearest = order[ranks]
    return np.where(numbers[nearest] == wanted, nearest, -1)


def with_ids(splits: Selection, counts: Positions, body: FrameAdapter) -> Any:
    """Put the id columns before `body`, which has so many rows for each split.

    A `by` column that `body` already has, with the same values, is not added again.
    """
    keys, ids = id_columns(splits, segment_of(counts))
    key_frame = wrap(splits.source.build(keys))
    new_keys = Ours((name, keys[name]) for name in keys if not _in_both(name, key_frame, body))
    return build_frame(splits.source, new_keys, ids, body=body)


def _in_both(name: Hashable, keys: FrameAdapter, body: FrameAdapter) -> bool:
    """Whether `body` has this column of `keys`, with equal values in any dtype."""
    if name not in body.places:
        return False
    if keys.series(name).equals(body.series(name)):
        return True
    rows = np.arange(body.n)
    return bool(keys.values(name, rows) == body.values(name, rows))
