"""How many rows each cell gives to each part.

Every cell gives the floor or the ceiling of its share, and the parts' sizes are exact. That is
controlled rounding of a (cell, part) table. It takes two steps:

1. `_divide` shares each cell's rows between the tiers. A tier is all the parts of one size, so 10
   folds of 103 rows have two: seven folds of 10 rows, and three of 11.
2. `_deal` deals a tier's rows to its parts like cards. Dealing is symmetric, so the swaps that
   balance each column cannot favour a part.

A share is a fraction whose denominator is the segment's rows. Only its whole numerator is stored.

A cell is the rows of a segment that have the same level in every strata column. A part is a fold,
or one side of a holdout. `bits` are random generators, one for each segment.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tidyresample.arrays.codes import stable_order, sum_by
from tidyresample.arrays.rows import (
    Array,
    Mask,
    ceil_div,
    offsets_of,
    places_within,
    ranges,
    segment_of,
    unique,
)
from tidyresample.plans.balancing.cube import round_keeping_sums
from tidyresample.plans.balancing.flows import round_flow
from tidyresample.plans.balancing.swaps import Remainders
from tidyresample.plans.streams import Bits, permutations

# Past these sizes the cube method is slow, and rounding error builds up in it.
_MOST_CUBE_CELLS = 1000
_LARGEST_TABLEAU = 2**15
# The (level, part) table that swaps need may have so many entries, and so many more for each row.
_SMALL_TABLE = 2**22
_ENTRIES_A_ROW = 32


class Quotas(NamedTuple):
    """So many `rows` of `cell` go to `part`. A pair may be listed twice."""

    cell: Array
    part: Array
    rows: Array

    @classmethod
    def chained(cls, lists: Sequence["Quotas"]) -> "Quotas":
        return cls(*(np.concatenate(field) for field in zip(*lists, strict=True)))

    def take(self, chosen: Array) -> "Quotas":
        return Quotas(self.cell[chosen], self.part[chosen], self.rows[chosen])


class _Strata(NamedTuple):
    """The cells of several segments, each segment's in a random order of its levels."""

    sizes: Array  # the rows in each cell
    levels: Array  # (column, cell)
    segment: Array  # of each cell
    first_cell: Array  # of each segment, then the total
    n_columns: Array  # that vary in each segment
    bits: Sequence[Bits]  # for each segment

    def of_segment(self, segment: int) -> tuple[slice, Array, Bits]:
        """One segment's cells, their levels in the columns that vary, and its generator."""
        cells = slice(self.first_cell[segment], self.first_cell[segment + 1])
        return cells, self.levels[: self.n_columns[segment], cells], self.bits[segment]


def allot(
    sizes: Array,
    levels: Array,
    n_cells: Array,
    n_columns: Array,
    part_sizes: Array,
    bits: Sequence[Bits],
) -> Quotas:
    """The quotas of one segment after another.

    `sizes`, `levels` and `n_columns` describe the cells, as in `Cells`. Each segment has `n_cells`
    of them, a row of the (segment, part) table `part_sizes`, and a generator in `bits`.
    """
    n_parts = part_sizes.shape[1]
    first_cell = offsets_of(n_cells)

    # A segment's only cell gives each part all that it needs.
    has_one_cell = n_cells == 1
    lone_cells = first_cell[:-1][has_one_cell].repeat(n_parts)
    parts = np.arange(len(lone_cells)) % n_parts
    lists = [Quotas(lone_cells, parts, part_sizes[has_one_cell].ravel())]
    if has_one_cell.all():
        return lists[0]

    # Sort the cells by their levels, in a random order of each column's levels. Rounding and
    # dealing balance neighbouring cells, and so they balance the first column.
    segment = segment_of(n_cells)
    keys = [
        _shuffled_levels(levels[column], segment, first_cell, n_columns > column, bits)
        for column in reversed(range(n_columns.max()))
    ]
    order = np.lexsort([*keys, segment])
    strata = _Strata(sizes[order], levels[:, order], segment, first_cell, n_columns, bits)

    tiers = _tiers(np.where(has_one_cell[:, None], 0, part_sizes))
    tier_sizes = (tiers * part_sizes).sum(axis=2).T
    for cell_rows, in_tier in zip(_divide(strata, tier_sizes).T, tiers, strict=True):
        dealt = _deal(strata, cell_rows, in_tier)
        lists.append(Quotas(order[dealt.cell], dealt.part, dealt.rows))
    quotas = Quotas.chained(lists)
    return quotas.take(stable_order(segment[quotas.cell], len(n_cells)))


def _shuffled_levels(
    column: Array, segment: Array, first_cell: Array, varies: Mask, bits: Sequence[Bits]
) -> Array:
    """Each cell's level in one column, renumbered at random within each segment where it varies."""
    n_levels = np.where(varies, np.maximum.reduceat(column, first_cell[:-1]) + 1, 0)
    new_numbers = permutations(bits, n_levels).astype(np.min_scalar_type(n_levels.max()))
    places = offsets_of(n_levels)[segment] + column
    is_renumbered = varies[segment]
    shuffled = np.zeros(len(column), dtype=new_numbers.dtype)
    shuffled[is_renumbered] = new_numbers[places[is_renumbered]]
    return shuffled


def _tiers(part_sizes: Array) -> Mask:
    """A (tier, segment, part) mask: of each segment's smallest parts, its next smallest, and so on.

    Empty parts are in no tier.
    """
    tiers = []
    is_left = part_sizes > 0
    while is_left.any():
        smallest = np.where(is_left, part_sizes, part_sizes.max()).min(axis=1, keepdims=True)
        in_tier = is_left & (part_sizes == smallest)
        tiers.append(in_tier)
        is_left &= ~in_tier
    return np.array(tiers)


def _deal(strata: _Strata, cell_rows: Array, in_tier: Mask) -> Quotas:
    """Deal so many rows of each cell to the parts of one tier, a (segment, part) mask.

    The rows go to numbered hands, and the hands go to the tier's parts at random.
    """
    n_hands = in_tier.sum(axis=1)
    hands_of_cell = n_hands[strata.segment]
    full_rounds, n_remainders = np.divmod(cell_rows, np.maximum(hands_of_cell, 1))

    # A segment's remainders go round its hands in turn, each cell going on from the one before.
    cell = segment_of(n_remainders)
    n_in_segment = np.add.reduceat(n_remainders, strata.first_cell[:-1])
    hand = places_within(n_in_segment) % hands_of_cell[cell]

    # That balances the first column. Swaps between hands then balance the others.
    offsets = offsets_of(n_in_segment)
    for segment in np.flatnonzero((strata.n_columns > 1) & (n_in_segment > 0)).tolist():
        cells, levels, bits = strata.of_segment(segment)
        table_size = _count_levels(levels) * int(n_hands[segment])
        if table_size <= _SMALL_TABLE + _ENTRIES_A_ROW * cell_rows[cells].sum():
            span = slice(offsets[segment], offsets[segment + 1])
            remainders = Remainders(cell[span] - cells.start, hand[span], levels)
            _even_out(remainders, n_remainders[cells], int(n_hands[segment]), bits)

    # Give the hands to the parts at random. Each part also gets a row from every full round.
    parts = in_tier.nonzero()[1]  # each segment's, end to end
    first_part = offsets_of(n_hands)[strata.segment]  # for each cell
    shuffled_hand = permutations(strata.bits, n_hands)[first_part[cell] + hand]
    of_remainders = Quotas(cell, parts[first_part[cell] + shuffled_hand], np.ones_like(cell))

    n_served = np.where(full_rounds > 0, hands_of_cell, 0)
    served_parts = parts[ranges(first_part, n_served)]
    of_full_rounds = Quotas(segment_of(n_served), served_parts, full_rounds.repeat(n_served))
    return Quotas.chained([of_full_rounds, of_remainders])


def _even_out(remainders: Remainders, n_by_cell: Array, n_hands: int, bits: Bits) -> None:
    """Swap remainders in place, so that every hand has an equal share of each level's."""
    # An aim is the floor plus the ceiling of a hand's share: twice their midpoint.
    aim = _doubled_middle(remainders.by_level(n_by_cell[:, None]), n_hands)
    remainders.rebalance(np.broadcast_to(aim, (len(aim), n_hands)), bits)


def _divide(strata: _Strata, tier_sizes: Array) -> Array:
    """How many rows each cell gives to each tier, as (cell, tier).

    `tier_sizes` is (segment, tier), for up to three tiers. A segment with fewer has zeros last.
    """
    n_rows = tier_sizes.sum(axis=1)
    n_tiers = (tier_sizes > 0).sum(axis=1)
    shares = strata.sizes[:, None] * tier_sizes[strata.segment]
    counts: Array = shares // np.maximum(n_rows, 1)[strata.segment, None]  # exact for one tier
    has_crossed_columns = (n_tiers > 1) & (strata.n_columns > 1)

    # Several columns or three tiers are rounded segment by segment.
    is_systematic = n_tiers == 2
    for segment in np.flatnonzero(has_crossed_columns | (n_tiers == 3)).tolist():
        cells, levels, bits = strata.of_segment(segment)
        table = np.s_[cells, : n_tiers[segment]]
        rounded = _round_shares(shares[table], levels, int(n_rows[segment]), bits)
        if rounded is not None:
            counts[table] = rounded
            is_systematic[segment] = False

    # The segments that are left have two tiers, and are rounded all at once.
    if is_systematic.any():
        chosen = is_systematic[strata.segment]
        in_first_tier = _round_systematically(strata, shares[:, 0], n_rows, is_systematic)[chosen]
        counts[chosen, 0] = in_first_tier
        counts[chosen, 1] = strata.sizes[chosen] - in_first_tier

    for segment in np.flatnonzero(has_crossed_columns).tolist():
        cells, levels, bits = strata.of_segment(segment)
        table = np.s_[cells, : n_tiers[segment]]
        counts[table] = _swapped(counts[table], shares[table], levels, int(n_rows[segment]), bits)
    return counts


def _round_systematically(strata: _Strata, shares: Array, n_rows: Array, chosen: Mask) -> Array:
    """Round each cell's share in the `chosen` segments, by systematic sampling (Madow, 1949).

    The shares are laid end to end from a random start, and a cell gets a row for each whole number
    that its stretch passes. That balances every run of neighbouring cells.
    """
    edges = offsets_of(shares)
    starts = -edges[strata.first_cell[:-1]]
    starts[chosen] += [strata.bits[i].one_below(n_rows[i]) for i in np.flatnonzero(chosen).tolist()]
    start = starts[strata.segment]
    denominator = np.maximum(n_rows, 1)[strata.segment]
    counts: Array = (edges[1:] + start) // denominator - (edges[:-1] + start) // denominator
    return counts


def _swapped(counts: Array, shares: Array, levels: Array, n_rows: int, bits: Bits) -> Array:
    """One segment's (cell, tier) counts, after swaps that balance the columns that rounding missed.

    This shifts a row's chances a little.
    """
    floors, fractions = np.divmod(shares, n_rows)
    # Each count that was rounded up is a row that may move, but not to where a share is whole.
    cell, tier = np.nonzero(counts - floors)
    remainders = Remainders(cell, tier, levels, barred=fractions == 0)
    remainders.rebalance(_doubled_middle(remainders.by_level(fractions), n_rows), bits)
    floors[cell, remainders.part] += 1
    return floors


def _round_shares(shares: Array, levels: Array, n_rows: int, bits: Bits) -> Array | None:
    """Round one segment's (cell, tier) shares without bias, by the best method that is affordable.

    None leaves two tiers to systematic sampling.
    """
    n_cells, n_tiers = shares.shape
    n_levels = _count_levels(levels)
    # The cube method's table has an entry for each share to round and each sum to keep.
    tableau_size = n_cells * n_levels if n_tiers == 2 else 3 * n_cells * (n_cells + 3 * n_levels)
    if len(levels) > 1 and tableau_size <= _LARGEST_TABLEAU and n_cells <= _MOST_CUBE_CELLS:
        counts = _round_by_cube(shares, levels, n_rows, bits)
        if counts is not None:
            return counts
    return _round_by_flow(shares, levels[0], n_rows, bits) if n_tiers == 3 else None


def _round_by_cube(shares: Array, levels: Array, n_rows: int, bits: Bits) -> Array | None:
    """Round (cell, tier) shares so that the levels of every column are balanced, where they can be.

    The totals of the tiers and of the cells are always kept. None means that the method failed.
    """
    counts, fractions = np.divmod(shares, n_rows)
    n_tiers = shares.shape[1]
    # Of two tiers, the first decides the second.
    cell, tier = np.nonzero(fractions[:, :1] if n_tiers == 2 else fractions)
    if not len(cell):
        return counts

    firm_sums = _indicators(tier)
    if n_tiers > 2:
        firm_sums = np.concatenate([firm_sums, _indicators(cell)])
    level_sums = np.concatenate([_indicators(column[cell] * n_tiers + tier) for column in levels])
    # The levels with most cells are given up first: mending them moves each cell least.
    level_sums = level_sums[np.argsort(level_sums.sum(axis=1), kind="stable")]
    sums = np.concatenate([firm_sums, level_sums])

    rounded = round_keeping_sums(fractions[cell, tier] / n_rows, sums, len(firm_sums), bits)
    if rounded is None:
        return None
    counts[cell, tier] += rounded
    # Of two tiers only the first was rounded, so the last takes the rest of each cell.
    cell_sizes = shares.sum(axis=1) // n_rows
    counts[:, -1] += cell_sizes - counts.sum(axis=1)
    return counts


def _indicators(codes: Array) -> Mask:
    """A row for each distinct code, which marks where it occurs."""
    marks: Mask = unique(codes)[:, None] == codes
    return marks


def _round_by_flow(shares: Array, column: Array, n_rows: int, bits: Bits) -> Array:
    """Round (cell, tier) shares for three tiers, so that one column's levels are balanced.

    Flow runs from a node for each cell, through one for its (level, tier), to one for that tier.
    """
    n_cells = len(shares)
    level_shares = sum_by(column, shares)
    cell_nodes = np.arange(n_cells)
    level_nodes = n_cells + np.arange(level_shares.size).reshape(level_shares.shape)
    tier_nodes = [-1, -2, -3]
    tails = np.concatenate([cell_nodes.repeat(3), level_nodes.ravel()])
    heads = np.concatenate([level_nodes[column].ravel(), np.tile(tier_nodes, len(level_shares))])
    amounts = np.concatenate([shares.ravel(), level_shares.ravel()])
    rounded = round_flow(tails, heads, amounts, n_rows, bits)
    return rounded[: shares.size].reshape(shares.shape)


def _count_levels(levels: Array) -> int:
    """The number of levels in all the columns of a (column, cell) table."""
    return int((levels.max(axis=1) + 1).sum())


def _doubled_middle(numerators: Array, denominator: int) -> Array:
    """Each fraction's floor plus its ceiling: twice an aim that both are equally near to."""
    doubled: Array = numerators // denominator + ceil_div(numerators, denominator)
    return doubled
