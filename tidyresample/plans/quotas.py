"""How many rows each cell gives to each part.

Every cell gives the floor or the ceiling of its share, and the parts' sizes are exact. Parts of
one size are first treated as one, then dealt apart: that step is symmetric, so the swaps that
balance each column cannot favour a part.
"""

from typing import NamedTuple

import numpy as np

from tidyresample.plans.base import Array
from tidyresample.plans.codes import sum_by
from tidyresample.plans.cube import round_keeping_sums
from tidyresample.plans.flows import round_flow
from tidyresample.plans.streams import Bits
from tidyresample.plans.swaps import Spares

# Past these sizes the cube method is slow, and rounding error builds up in it.
_MOST_CUBE_CELLS = 1000
_LARGEST_TABLEAU = 2**15
# The level-by-part table that swaps need may have this many entries, and 32 for each row.
_SMALL_TABLE = 2**22


class Quotas(NamedTuple):
    """So many `rows` of `cell` go to `part`. A pair may be listed twice."""

    cell: Array
    part: Array
    rows: Array


def allot(sizes: Array, levels: Array, part_sizes: Array, bits: Bits) -> Quotas:
    """`sizes` and `levels` describe the cells, as in `Cells`."""
    order = np.lexsort([_renamed(column, bits) for column in levels[::-1]])
    sizes, levels = sizes[order], levels[:, order]
    teams = [np.flatnonzero(part_sizes == size) for size in np.unique(part_sizes)]
    shares = _divide(sizes, levels, np.array([part_sizes[team].sum() for team in teams]), bits)
    dealt = [_deal(rows, levels, team, bits) for rows, team in zip(shares.T, teams, strict=True)]
    cell, part, count = map(np.concatenate, zip(*dealt, strict=True))
    return Quotas(order[cell], part, count)


def _renamed(column: Array, bits: Bits) -> Array:
    n_levels = int(column.max()) + 1
    renamed: Array = bits.permutation(n_levels).astype(np.min_scalar_type(n_levels))[column]
    return renamed


def _deal(sizes: Array, levels: Array, parts: Array, bits: Bits) -> Quotas:
    """Divide the cells among parts of one size."""
    v = len(parts)
    each, spare = np.divmod(sizes, v)
    cell = np.repeat(np.arange(len(sizes)), spare)
    spares = Spares(cell, np.arange(len(cell)) % v, levels)
    table = int((levels.max(axis=1) + 1).sum()) * v
    if len(levels) > 1 and len(cell) and table <= _SMALL_TABLE + 32 * sizes.sum():
        totals = spares.by_level(spare[:, None])
        spares.rebalance(np.broadcast_to(_doubled_middle(totals, v), (len(totals), v)), bits)
    filled = np.flatnonzero(each)
    return Quotas(
        np.concatenate([np.repeat(filled, v), cell]),
        np.concatenate([np.tile(parts, len(filled)), parts[bits.permutation(v)][spares.part]]),
        np.concatenate([np.repeat(each[filled], v), np.ones_like(cell)]),
    )


def _divide(sizes: Array, levels: Array, part_sizes: Array, bits: Bits) -> Array:
    """A cell-by-part table for up to three parts of different sizes."""
    if len(part_sizes) == 1:
        return sizes[:, None]
    n, shares = int(sizes.sum()), np.outer(sizes, part_sizes)
    counts = _round_shares(shares, levels, n, bits)
    if len(levels) == 1:
        return counts
    floors, fractions = np.divmod(shares, n)
    cell, part = np.nonzero(counts - floors)
    spares = Spares(cell, part, levels, barred=fractions == 0)
    spares.rebalance(_doubled_middle(spares.by_level(fractions), n), bits)
    floors[cell, spares.part] += 1
    return floors


def _round_shares(shares: Array, levels: Array, n: int, bits: Bits) -> Array:
    """Round `shares / n` without bias, balancing as many columns as is affordable.

    Swaps can balance the rest, but between unequal parts they shift a row's chances a little.
    """
    n_cells, n_parts = shares.shape
    n_levels = int((levels.max(axis=1) + 1).sum())
    tableau = n_cells * n_levels if n_parts == 2 else 3 * n_cells * (n_cells + 3 * n_levels)
    affordable = len(levels) > 1 and tableau <= _LARGEST_TABLEAU and n_cells <= _MOST_CUBE_CELLS
    if affordable and (counts := _round_every_column(shares, levels, n, bits)) is not None:
        return counts
    if n_parts == 3:
        return _round_three_parts(shares, levels[0], n, bits)
    # Systematic sampling balances every run of neighbouring cells, and so the first column.
    first = np.diff((shares[:, 0].cumsum() + bits.one_below(n)) // n, prepend=0)
    return np.column_stack([first, shares.sum(axis=1) // n - first])


def _round_every_column(shares: Array, levels: Array, n: int, bits: Bits) -> Array | None:
    counts, fractions = np.divmod(shares, n)
    n_parts = shares.shape[1]
    # Of two parts, the first decides the second.
    cell, part = np.nonzero(fractions[:, :1] if n_parts == 2 else fractions)
    if not len(cell):
        return counts
    firm = [_members(part)] if n_parts == 2 else [_members(part), _members(cell)]
    by_level = np.concatenate([_members(column[cell] * n_parts + part) for column in levels])
    # The levels with most cells are given up first: mending them moves each cell least.
    by_level = by_level[np.argsort(by_level.sum(axis=1), kind="stable")]
    sums, n_firm = np.concatenate([*firm, by_level]), sum(map(len, firm))
    rounded = round_keeping_sums(fractions[cell, part] / n, sums, n_firm, bits)
    if rounded is None:
        return None
    counts[cell, part] += rounded
    counts[:, -1] += shares.sum(axis=1) // n - counts.sum(axis=1)
    return counts


def _members(codes: Array) -> Array:
    marks: Array = np.unique(codes)[:, None] == codes
    return marks


def _round_three_parts(shares: Array, column: Array, n: int, bits: Bits) -> Array:
    """Flow runs from each cell, through its level's share of a part, to that part."""
    totals, n_cells = sum_by(column, shares), len(shares)
    middles = n_cells + np.arange(totals.size).reshape(totals.shape)
    tails = np.concatenate([np.repeat(np.arange(n_cells), 3), middles.ravel()])
    heads = np.concatenate([middles[column].ravel(), np.tile([-1, -2, -3], len(totals))])
    amounts = np.concatenate([shares.ravel(), totals.ravel()])
    return round_flow(tails, heads, amounts, n, bits)[: shares.size].reshape(shares.shape)


def _doubled_middle(numerators: Array, denominator: int) -> Array:
    """Floor plus ceiling: an aim that the two allowed counts are equally near to."""
    doubled: Array = numerators // denominator - (-numerators // denominator)
    return doubled
