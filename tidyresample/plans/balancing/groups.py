"""Sharing out whole groups so that the parts get their share of the rows and of each stratum.

That is a problem of number partitioning, so it is left to a local search with restarts. A part's
excess is its amount of each total less its aim, and the search lowers the sum of their squares.
It runs in whole numbers, so that a seed gives the same groups on every machine.

A part is a fold, or one side of a holdout. Its totals are its size and its rows in each stratum.
There is one search for each random draw of each segment, and they run side by side.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tidyresample.arrays.codes import Codes, cross
from tidyresample.arrays.rows import Array, elements_of, lengths_of, offsets_of, ranges, spread
from tidyresample.plans.balancing.exchanges import GroupAssignment
from tidyresample.plans.balancing.lockstep import WORDS_AHEAD, Cursors, Searches, leading
from tidyresample.plans.balancing.placement import place_groups
from tidyresample.plans.streams import Streams

MAX_GROUP_LEVELS = 100_000_000

_FEW_CELLS = 32  # up to here, the combinations of several strata columns are balanced too
_FEW_GROUPS = 20
_WHOLE_TOTAL = 2**28  # the weighted amount of a whole total, whose square is well within 64 bits
_ROWS_WEIGHT = 2  # a part's size counts for so much more than its strata
_BATCH_ENTRIES = 2**22
_MOST_PADDING = 4
_GROUPS_FOR_RESTARTS = 400  # all the restarts of a search place at most so many groups
_MOST_HOLDOUT_RESTARTS = 12
_MOST_FOLD_RESTARTS = 7


@dataclass(frozen=True, eq=False)
class GroupTotals:
    """What each group brings to a part: its size, then its rows in each stratum."""

    groups: Codes
    offsets: Array  # the first row of each segment, then the total
    n_totals: Array  # for each segment
    amounts: Array  # each segment's (group, total) table, flattened, end to end
    first_amount: Array  # of each segment, then the total
    by_count: bool

    @classmethod
    def of(
        cls, groups: Codes, strata: Sequence[Codes], offsets: Array, *, by_count: bool = False
    ) -> "GroupTotals":
        """Count each group's rows in each stratum. With `by_count`, every group's size is 1."""
        n_groups = lengths_of(groups.starts)
        columns = _columns_to_balance(strata)
        all_levels = sum((n_levels for _, n_levels in columns), np.zeros_like(n_groups))
        _refuse_large_tables(n_groups, all_levels)
        n_totals = 1 + all_levels

        group_offsets = offsets_of(n_totals.repeat(n_groups))  # of each group's totals in `amounts`
        amounts = np.zeros(group_offsets[-1], dtype=np.int64)
        amounts[group_offsets[:-1]] = 1 if by_count else groups.sizes
        totals_before = np.ones_like(n_groups)  # in each segment, ahead of the column's levels
        for column, n_levels in columns:
            # A row is counted at its group's place for the column, plus its code in its segment.
            place_of_group = group_offsets[:-1] + spread(
                totals_before - column.starts[:-1], n_groups
            )
            places = place_of_group[groups.of_row]
            places += column.of_row
            if not n_levels.all():
                places = places[(n_levels > 0).repeat(lengths_of(offsets))]
            np.add.at(amounts, places, 1)
            totals_before += n_levels
        return cls(groups, offsets, n_totals, amounts, group_offsets[groups.starts], by_count)


def _columns_to_balance(strata: Sequence[Codes]) -> list[tuple[Codes, Array]]:
    """Each column, with its number of levels in each segment, or 0 where it is not balanced.

    Several columns are followed by their combinations, which count only where they are few.
    """
    columns = [(column, lengths_of(column.starts)) for column in strata]
    if len(strata) > 1:
        cells = cross(strata)
        n_cells = lengths_of(cells.starts)
        columns.append((cells, np.where(n_cells <= _FEW_CELLS, n_cells, 0)))
    return columns


def _refuse_large_tables(n_groups: Array, n_levels: Array) -> None:
    too_many = n_groups * n_levels > MAX_GROUP_LEVELS
    if too_many.any():
        raise ValueError(
            f"Groups times strata levels can be at most {MAX_GROUP_LEVELS:,}, not "
            f"{n_groups[too_many][0]:,} x {n_levels[too_many][0]:,}. Use fewer `strata`, or "
            "`pool` the rare levels."
        )


def label_groups(
    totals: GroupTotals, shares: Array, streams: Streams, segments: Array, draws: Array
) -> Array:
    """The part of each row of each (segment, draw) pair, end to end. No part is empty.

    `shares` are whole numbers in the parts' proportions, the same for every segment.
    """
    first_code = totals.groups.starts
    n_groups = first_code[segments + 1] - first_code[segments]
    first_group = offsets_of(n_groups)  # of each pair, in `group_labels`
    group_labels = np.empty(first_group[-1], dtype=np.min_scalar_type(len(shares) - 1))
    if not len(segments):
        return group_labels
    for batch in _batches(n_groups, totals.n_totals[segments]):
        cursors = Cursors(streams.open(segments[batch], draws[batch]))
        searches = _searches(totals, segments[batch], n_groups[batch], shares, cursors)
        part = _best_parts(searches)
        is_real = leading(searches.n_groups, part.shape[1])
        group_labels[ranges(first_group[batch], searches.n_groups)] = part[is_real]

    # Each row gets its group's label, which is that far from its group's code.
    shifts = first_group[:-1] - first_code[segments]
    group_of_row = totals.groups.of_row[elements_of(totals.offsets, segments)]
    if shifts.any():
        n_rows = totals.offsets[segments + 1] - totals.offsets[segments]
        group_of_row = group_of_row + spread(shifts, n_rows)
    return group_labels.take(group_of_row)


def _batches(n_groups: Array, n_totals: Array) -> Iterator[Array]:
    """The places of the searches in each batch, those with most groups first.

    A batch is padded to one shape. It ends before that would make it too large, or mostly padding.
    """
    waiting = np.argsort(-n_groups, kind="stable")
    while len(waiting):
        # The entries of a batch that ended at each waiting search, without padding and with it.
        # Beside its (group, total) table, a search holds `WORDS_AHEAD` random numbers.
        real_entries = (n_groups[waiting] * n_totals[waiting] + WORDS_AHEAD).cumsum()
        padded_table = n_groups[waiting[0]] * np.maximum.accumulate(n_totals[waiting])
        padded_entries = (padded_table + WORDS_AHEAD) * np.arange(1, len(waiting) + 1)
        fits = padded_entries <= np.minimum(_MOST_PADDING * real_entries, _BATCH_ENTRIES)
        length = len(waiting) if fits.all() else max(int(fits.argmin()), 1)
        yield waiting[:length]
        waiting = waiting[length:]


def _searches(
    totals: GroupTotals, segments: Array, n_groups: Array, shares: Array, cursors: Cursors
) -> Searches:
    """Pad these segments' totals to (search, group, total), and weight them."""
    n_totals = totals.n_totals[segments]
    is_group = leading(n_groups, n_groups[0] + 1)  # the most groups, and one empty group
    is_total = leading(n_totals, n_totals.max())
    is_real = is_group[:, :, None] & is_total[:, None, :]
    amounts = np.zeros(is_real.shape, dtype=np.int64)
    amounts[is_real] = totals.amounts[elements_of(totals.first_amount, segments)]
    sizes = amounts[..., 0].copy()

    # Each total is scaled to add up to a fixed amount. For strata that is divided by the root of
    # their number, so that all their squares together count for about one total.
    sums = _sum_over_groups(amounts)
    stratum_scale = _WHOLE_TOTAL // np.sqrt(n_totals).astype(np.int64)
    scales = stratum_scale[:, None].repeat(sums.shape[1], axis=1)
    scales[:, 0] = _ROWS_WEIGHT * _WHOLE_TOTAL
    weights = np.maximum(scales // np.maximum(sums, 1), 1)
    amounts *= weights[:, None]
    ids = np.arange(len(segments))
    return Searches(shares, totals.by_count, cursors, ids, n_groups, sizes, amounts, weights)


def _best_parts(searches: Searches) -> Array:
    """Each group's part, as (search, group). A search of few groups restarts until it is even."""
    sums = _sum_over_groups(searches.amounts)
    aims = _aims(searches, sums)
    n_restarts = _most_restarts(searches)

    # Even means within one row, which adds `searches.weights` to a total. Few groups may be 1% off,
    # or every seed would find the same split.
    one_percent = sums // (100 * searches.n_parts)
    has_few_groups = searches.n_groups <= _FEW_GROUPS
    leeway = np.maximum(searches.weights, np.where(has_few_groups[:, None], one_percent, 0))

    best_part, best_excess = GroupAssignment(searches, place_groups(searches), aims).improve()
    for restart in range(n_restarts.max()):
        is_uneven = (np.abs(best_excess) >= leeway[:, None]).any(axis=(1, 2))
        live = np.flatnonzero(is_uneven & (restart < n_restarts))
        if not len(live):
            break
        restarted = searches[live]
        part, excess = GroupAssignment(restarted, place_groups(restarted), aims[live]).improve()
        is_better = (excess**2).sum(axis=(1, 2)) < (best_excess[live] ** 2).sum(axis=(1, 2))
        best_part[live[is_better]] = part[is_better]
        best_excess[live[is_better]] = excess[is_better]
    return best_part


def _most_restarts(searches: Searches) -> Array:
    """How often each search may start again. One of many groups is even enough without."""
    affordable = _GROUPS_FOR_RESTARTS // searches.n_groups
    if searches.is_holdout:
        return np.asarray(np.minimum(affordable, _MOST_HOLDOUT_RESTARTS))
    useful = np.minimum(searches.n_groups // 2, _MOST_FOLD_RESTARTS)
    return np.asarray(np.minimum(affordable, useful))


def _aims(searches: Searches, sums: Array) -> Array:
    """Each part's share of the (search, total) `sums`, as (search, part, total)."""
    shares = searches.shares
    aims: Array = shares[:, None] * sums[:, None] // shares.sum()
    has_strata = sums.shape[1] > 1  # total 0 is the size, and the others are strata
    if searches.is_holdout and has_strata:
        changes = _rounding_of_rare_levels(searches, aims[:, 1:, 1:])
        aims[:, 1:, 1:] += changes
        aims[:, 0, 1:] -= changes.sum(axis=1)  # the training part makes up the difference
    return aims


def _rounding_of_rare_levels(searches: Searches, aims: Array) -> Array:
    """Changes to the (search, held-out part, level) `aims` that are under one group's worth.

    The search would always round such an aim to nothing, and never hold that level out. So it is
    rounded at random, to one group's worth or to 0, with no change to its expectation.
    """
    weights = searches.weights[:, None, 1:]
    rows = searches.amounts[..., 1:] // weights  # (search, group, level)
    # A level's typical group is the one that a random row of that level is in.
    level_rows = rows.sum(axis=1, keepdims=True)
    typical_rows = (rows**2).sum(axis=1, keepdims=True) // level_rows.clip(1)
    one_group = np.broadcast_to(typical_rows * weights, aims.shape)

    is_rare = aims < one_group
    n_rare = is_rare.sum(axis=(1, 2))
    # Draw a uniform number below one group's worth for each rare aim, from 64 random bits.
    words = searches.words(n_rare, n_rare.max())[leading(n_rare, n_rare.max())]
    uniform = (words % one_group[is_rare].view(np.uint64)).view(np.int64)
    rounded = np.where(uniform < aims[is_rare], one_group[is_rare], 0)
    changes = np.zeros_like(aims)
    changes[is_rare] = rounded - aims[is_rare]
    return changes


def _sum_over_groups(amounts: Array) -> Array:
    """Add up (search, group, total) to (search, total). `einsum` is faster at this than `sum`."""
    return np.asarray(np.einsum("sgt->st", amounts))
