"""Fitting one formula to many splits at once, from a design that is made once for each batch.

A *segment* is the rows that share their `by` keys. Segments lie end to end, and `offsets` has where
each starts, then where the last stops. Most fits are solved from *sums* of products of columns.
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from tidyresample.arrays.rows import (
    Mask,
    Positions,
    RowSets,
    chunks,
    lengths_of,
    positions,
    runs_within,
    segment_of,
    take_rows,
)
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.least_squares.cross_products import CrossProducts
from tidyresample.fitting.learners.least_squares.model import (
    GetEncoder,
    LeastSquaresFit,
    has_own_levels,
    lack_a_baseline,
    observe,
)
from tidyresample.fitting.learners.least_squares.orthogonal import leave_one_out, solve
from tidyresample.fitting.learners.least_squares.solutions import Observations, Solutions, rows_at
from tidyresample.fitting.outcomes import Outcomes, Status
from tidyresample.fitting.task import Task
from tidyresample.frames.formulas import Formula
from tidyresample.plans.base import Part
from tidyresample.running.runner import Runner
from tidyresample.threads import in_threads, thread_count

_BATCH_ROWS = 2**15
_MOST_SUMS = 2**21


def fit_in_batches(
    formula: Formula, task: Task, splits: Selection, runner: Runner, keep_models: bool
) -> Outcomes:
    """Each split's fit and predictions, not yet scored.

    Threads share the work, unless the user has asked for workers.
    """
    order = np.argsort(positions(splits.numbers), kind="stable")
    batches = _batches(formula, splits[order])
    fit = partial(_fit_batch, formula, task, keep_models)
    if len(batches) > 1 and runner.n_jobs is None and runner.workers == 1:
        fitted = in_threads((partial(fit, batch) for batch in batches), thread_count(None))
        outcomes = list(runner.with_progress(fitted, len(batches), "fit", "batch"))
    else:
        outcomes = runner.batches(fit, batches, "fit")
    return Outcomes.chained(outcomes).take(order.argsort())


def _batches(formula: Formula, splits: Selection) -> list[Selection]:
    """Cut the splits into consecutive batches, by roughly how many rows each split must sum.

    A batch reads all the rows of its segments anyway, so a long segment has room for more splits.
    """
    segments = splits.layout.segments
    places = splits.segment_places()
    is_window = splits.layout.plan.contiguous
    # Windows and complements come from shared totals, so only their held-out rows are gathered.
    summed: Part = "assessment" if is_window or _may_be_complements(splits) else "analysis"
    sizes = splits.rough_sizes(summed)  # not whole numbers, hence the 1.5 below
    # A split's sums take as much room as a row for each term. One that leaves out a row has none.
    costs = np.where(sizes > 1.5, sizes + len(formula.predictors), sizes)
    if is_window:
        costs = costs + 1
    room = np.maximum(4 * segments.sizes[places], _BATCH_ROWS)
    batch_of_split = (costs / room).cumsum().astype(np.intp)
    if has_own_levels(formula, segments.order, segments.offsets):
        batch_of_split += places * len(splits)  # so that each segment has a design of its own
    bounds = runs_within(batch_of_split, np.array([0, len(splits)])).tolist()
    return [splits[start:stop] for start, stop in pairwise(bounds)]


def _fit_batch(formula: Formula, task: Task, keep_models: bool, splits: Selection) -> Outcomes:
    """Make the design of a batch's segments, and fit as many splits at a time as memory allows."""
    offsets = _offsets(splits)
    rows = take_rows(splits.layout.segments.order, slice(offsets[0], offsets[-1]))
    try:
        data, encoder = observe(formula, task, rows)
    except ValueError:  # each split then meets the error on its own, if its rows cause it
        return Outcomes.blank(len(splits), 0)  # which leaves them all waiting to be fitted singly
    width = data.table.shape[1]
    # A split has a sum for each pair of terms, unless it leaves out one row and so needs none.
    leaves_out_one = splits.layout.design.exhaustive and splits[:1].sizes("assessment")[0] == 1
    cells_a_split = width if leaves_out_one else width**2
    splits_at_once = max(_MOST_SUMS, 2 * data.table.size) // cells_a_split
    outcomes = []
    for places in chunks(range(len(splits)), splits_at_once):
        chunk = splits[places.start : places.stop]
        start, stop = _offsets(chunk)[[0, -1]] - offsets[0]
        outcomes.append(_fit_splits(data.between(start, stop), encoder, keep_models, chunk))
    return Outcomes.chained(outcomes)


def _fit_splits(
    data: Observations, encoder: GetEncoder, keep_models: bool, splits: Selection
) -> Outcomes:
    """Fit and predict some splits, whose segments' rows are those of `data`."""
    offsets = _offsets(splits)
    held = _sets(splits, "assessment", offsets[0])
    solutions, is_accurate = _solve_quickly(data, splits, offsets, held)
    _solve_afresh(data, splits, offsets[0], solutions, np.flatnonzero(~is_accurate))
    predicted = solutions.predict(rows_at(data.table, held.rows)[:, :-1], segment_of(held.sizes))

    outcomes = Outcomes.blank(len(splits), 0, Status.DONE)
    if keep_models:
        outcomes.models[:] = [LeastSquaresFit(encoder(), solutions, i) for i in range(len(splits))]
        # These are fitted again singly, as their rows lack a level that the shared design needs.
        outcomes.status[lack_a_baseline(solutions, encoder)] = Status.WAITING
    outcomes.status[held.sizes == 0] = Status.EMPTY
    # From positions in the batch back to rows of the data.
    rows = take_rows(splits.layout.segments.order, slice(offsets[0], offsets[-1]))
    assessed = RowSets(positions(take_rows(rows, held.rows)), held.offsets)
    return replace(outcomes, held=assessed, responses={"predict": predicted})


def _solve_quickly(
    data: Observations, splits: Selection, offsets: Positions, held: RowSets
) -> tuple[Solutions, Mask]:
    """The fits by the shortest way that the splits allow, and whether each is accurate."""
    plan = splits.layout.plan
    first_row = offsets[0]
    offsets = offsets - first_row
    places = splits.segment_places()
    places = places - places[0]
    has_apparent = (splits.own_numbers() < 0).any()  # a split with all the rows on both sides
    if plan.contiguous and not has_apparent:  # each analysis set is a stretch of rows
        starts, lasts = plan.ends(positions(splits.numbers))[:2] - first_row
        return CrossProducts(data, offsets).of_windows(places, starts, lasts + 1)
    if has_apparent or not _are_complements(splits, held, lengths_of(offsets)[places]):
        return CrossProducts(data, offsets).of_sets(places, _sets(splits, "analysis", first_row))
    if (held.sizes == 1).all():
        segments = RowSets(np.arange(offsets[-1]), offsets)
        return leave_one_out(data, segments, places, held.rows)
    return CrossProducts(data, offsets).of_complements(places, held)


def _solve_afresh(
    data: Observations, splits: Selection, first_row: int, solutions: Solutions, places: Positions
) -> None:
    """Replace the solutions at these places with fits to their own rows."""
    if not len(places):
        return
    for batch in splits[places].batches("analysis"):
        solutions[places[: len(batch)]] = solve(data, _sets(batch, "analysis", first_row))
        places = places[len(batch) :]


def _may_be_complements(splits: Selection) -> bool:
    """Whether the scheme ensures that no split has a row twice, in one part or across both.

    Only then do a split's sizes show whether it analyses just the rows that it does not assess.
    """
    design = splits.layout.design
    is_holdout = design.independent and not design.replicates and splits.layout.originals is None
    return design.partitions or design.exhaustive or is_holdout


def _are_complements(splits: Selection, held: RowSets, segment_sizes: Positions) -> bool:
    """Whether each split analyses all the rows of its segment that it does not assess."""
    if not _may_be_complements(splits):
        return False
    return bool((splits.sizes("analysis") + held.sizes == segment_sizes).all())


def _offsets(splits: Selection) -> Positions:
    """The offsets of the segments, from the first split's to the last one's."""
    places = splits.segment_places()
    return splits.layout.segments.offsets[places[0] : places[-1] + 2]


def _sets(splits: Selection, part: Part, first_row: int) -> RowSets:
    """Each split's `part`, as positions counted from the batch's `first_row`."""
    sets = splits.layout.plan.bulk(positions(splits.numbers), part)
    return RowSets(sets.rows - first_row, sets.offsets)
