"""Stacking the results of all splits into one frame."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tidyresample.arrays.rows import Array, Positions, joined, positions, segment_of, unique
from tidyresample.core.selection import OneSplit, Selection
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.reports.output import Ours, build_frame, id_columns, repeated
from tidyresample.running.results import Lists, as_lists, concatenated, length, read, read_terms
from tidyresample.running.runner import Runner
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
    source, (first, *_) = splits.source, statistics
    if first.column == "model" and not several:
        fit = next(iter(splits.results.get("fit", ())), None)
        terms = fit.model_terms(splits) if isinstance(fit, HasModelTerms) else None
        if terms is not None:
            return with_ids(splits, *terms)
    function = first.of_split
    if several or first.built:
        if (frame := _in_batches(splits, runner, statistics)) is not None:
            return frame
        function = partial(_terms_of, statistics)
    if first.column is not None and not several:
        results = [read(value, first.column) for value in splits.results[first.column]]
    else:  # read where it is made, so that a malformed result is that split's failure
        made = runner.values(splits, lambda split: read(function(split)))
        results = [result or {} for result in made]
    lines = np.array([length(result) for result in results], dtype=np.intp)
    filled = [result for result, n in zip(results, lines, strict=True) if n] or results[:1]
    if any(isinstance(result, FrameAdapter) for result in filled):
        body = source.stacked([_own_frame(source, result) for result in filled])
    else:
        body = source.build(concatenated([as_lists(result) for result in filled]))
    return with_ids(splits, lines, wrap(body))


def _in_batches(splits: Selection, runner: Runner, statistics: Sequence[NamedStatistic]) -> Any:
    """None if the table or one of the statistics needs a frame for each split."""
    evaluation, layout = Evaluation(splits, statistics, runner), splits.layout
    drawn = sum(len(segments) for segments, _ in evaluation.stacks)
    # A segment may have only its apparent split.
    if not evaluation.is_batched or drawn < len(unique(splits.segment_places())):
        return None
    names: dict[Any, int] = {}
    numbers, terms, tables = [], [], []
    for job, values in evaluation.values(with_std_errors):
        own, table = job.numbers.T, values.drawn
        if layout.scheme.apparent:
            own = np.column_stack([own, layout.plan.starts[job.segments + 1] - 1])
            table = np.dstack([table, values.whole])
        numbers.append(own.repeat(values.n_terms, axis=0).ravel())
        codes = [names.setdefault(term, len(names)) for term in values.terms]
        terms.append(np.tile(codes, len(own)).repeat(own.shape[1]))
        tables.append(table.reshape(2, -1))
    places = _places(positions(splits.numbers), joined(numbers))
    order = places.argsort(kind="stable")[np.count_nonzero(places < 0) :]
    labels = repeated(splits.source, list(names), joined(terms)[order])
    body = splits.source.build(_as_columns(labels, np.hstack(tables)[:, order]))
    return with_ids(splits, np.bincount(places[order], minlength=len(splits)), wrap(body))


def _terms_of(statistics: Sequence[NamedStatistic], split: OneSplit) -> dict[Hashable, Any]:
    names, tables = [], []
    for each in statistics:
        terms = read_terms([each.of_split(split)], each.column or "value")
        names += each.named(terms.names)
        tables.append(terms.values[:, 0])
    require_distinct(names)
    return _as_columns(names, np.hstack(tables))


def _as_columns(terms: Any, values: Array) -> dict[Hashable, Any]:
    columns: dict[Hashable, Any] = {"term": terms, "estimate": values[0]}
    return columns if np.isnan(values[1]).all() else columns | {"std_error": values[1]}


def _places(numbers: Positions, wanted: Positions) -> Positions:
    """Where each wanted number is among `numbers`, or -1."""
    order = numbers.argsort(kind="stable")
    found = order[numbers[order].searchsorted(wanted).clip(max=len(order) - 1)]
    return np.where(numbers[found] == wanted, found, -1)


def with_ids(splits: Selection, counts: Positions, body: FrameAdapter) -> Any:
    """Put the id columns before `body`, which has so many rows for each split."""
    keys, ids = id_columns(splits, segment_of(counts))
    ours = wrap(splits.source.build(keys))
    new = Ours((name, keys[name]) for name in keys if not _repeats(ours, body, name))
    return build_frame(splits.source, new, ids, body=body)


def _repeats(keys: FrameAdapter, body: FrameAdapter, name: Hashable) -> bool:
    if name not in body.places:
        return False
    rows = np.arange(body.n)
    same = keys.series(name).equals(body.series(name))
    return bool(same or keys.values(name, rows) == body.values(name, rows))


def _own_frame(source: FrameAdapter, result: Lists | FrameAdapter) -> Any:
    if isinstance(result, FrameAdapter) and isinstance(source, type(result)):
        return result.frame
    return source.build(as_lists(result))
