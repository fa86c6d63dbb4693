"""A statistic's value on each split of a table, as `collect` reports it."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tidyresample.plans.arrays import Array, Positions, joined, positions, unique
from tidyresample.running.batched.batches import batched_values, reader_of
from tidyresample.running.batched.jobs import Job, Values, stacks_of
from tidyresample.running.batched.members import Member, require_distinct
from tidyresample.running.batched.statistic import Statistic
from tidyresample.running.batched.summed import summed
from tidyresample.running.runner import Runner
from tidyresample.running.terms import read_terms
from tidyresample.table.selection import Selection
from tidyresample.table.split import Split


class Collected(NamedTuple):
    """A line for each split and term, in the order of the splits."""

    counts: Positions  # of each split's lines
    terms: list[Any]  # the distinct ones
    term_of_line: Positions
    values: Array  # estimates and standard errors


def in_batches(splits: Selection, statistics: Sequence[Member], runner: Runner) -> Collected | None:
    """None if the table or one of the statistics needs a frame for each split."""
    splits, statistics = summed(splits, statistics)
    layout, built = splits.layout, [each for _, each in statistics if isinstance(each, Statistic)]
    if len(built) < len(statistics) or not (layout.design.replicates or layout.design.permutes):
        return None
    stacks = list(stacks_of(splits, all(each.stacks for each in built)))
    readers = [reader for each in built if stacks and (reader := reader_of(each, splits))]
    if len(readers) < len(built):
        return None
    if sum(len(segments) for segments, _ in stacks) < len(unique(splits.segment_places())):
        return None  # a segment has only its apparent split
    jobs = (Job.of(layout, *stack, std_errors=True) for stack in stacks)
    names: dict[Any, int] = {}
    numbers, terms, tables = [], [], []
    for job, parts in batched_values(readers, built, jobs, len(stacks), runner):
        values = combined(statistics, parts)
        own, table = job.numbers, values.replicates
        if layout.scheme.apparent:
            own = np.vstack([own, layout.starts[job.segments + 1] - 1])
            table = np.concatenate([table, values.whole[:, None]], axis=1)
        numbers.append(own.repeat(len(values.terms)))
        terms.append(np.tile([names.setdefault(t, len(names)) for t in values.terms], own.size))
        tables.append(table.reshape(2, -1))
    places = _places(positions(splits.numbers), joined(numbers))
    order = places.argsort(kind="stable")[np.count_nonzero(places < 0) :]
    counts = np.bincount(places[order], minlength=len(splits))
    return Collected(counts, list(names), joined(terms)[order], np.hstack(tables)[:, order])


def combined(statistics: Sequence[Member], parts: Sequence[Values]) -> Values:
    """Each statistic's values under its label, side by side."""
    pairs = zip(statistics, parts, strict=True)
    values = Values.joined([replace(part, terms=each.named(part.terms)) for each, part in pairs])
    require_distinct(values.terms)
    return values


def of_split(statistics: Sequence[Member], split: Split[Any]) -> dict[Hashable, list[Any]]:
    """The terms of several statistics on one split."""
    names, tables = [], []
    for member in statistics:
        own = member.statistic
        terms = read_terms([split[own]], own) if isinstance(own, str) else read_terms([own(split)])
        names += member.named(terms.names)
        tables.append(terms.values[:, 0])
    require_distinct(names)
    return as_columns(names, np.hstack(tables))


def as_columns(terms: Any, values: Array) -> dict[Hashable, Any]:
    columns: dict[Hashable, Any] = {"term": terms, "estimate": values[0]}
    return columns if np.isnan(values[1]).all() else columns | {"std_error": values[1]}


def _places(numbers: Positions, wanted: Positions) -> Positions:
    """Where each wanted number is among `numbers`, or -1."""
    order = numbers.argsort(kind="stable")
    found = order[numbers[order].searchsorted(wanted).clip(max=len(order) - 1)]
    return np.where(numbers[found] == wanted, found, -1)
