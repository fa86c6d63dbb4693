"""Swapping leftover rows between parts until each strata column, taken alone, is balanced.

This is a local search. Levels are numbered through all the columns, and these terms recur:

- A cell is the rows that share a level in every column. Its remainders are the rows that are left
  when each part, such as a fold, has had the floor of its share.
- A level's excess in a part is its count there less its aim. It is doubled, since an aim lies
  halfway between the floor and the ceiling of a share. So an excess of -1, 0 or 1 is balanced.
- A part's faults are the number of rows by which its levels miss that.
- A level's gap between two parts is its excess in the first less its excess in the second.
"""

import numpy as np

from tidyresample.arrays.codes import sum_by
from tidyresample.arrays.rows import Array, offsets_of
from tidyresample.plans.streams import Bits

_PAIRS_A_ROUND = 6000
_SHORTLIST = 400
_PATIENCE = 6  # rounds without a gain, for each part up to ten
# The search visits at most this many remainders for each one there is, so its cost is linear.
_VISITS_A_REMAINDER = 40
_VISITS_A_ROUND = 1000
_FREE_ROUNDS = 2000
_GAP_A_ROW = 4  # a row that moves changes two doubled excesses
_TRIES_A_FAULT = 8
_NEUTRAL_TRIES = 3


class Remainders:
    """The rows that are left when each cell has given each part the floor of its share.

    A cell has at most one in each part. Swapping two between their parts keeps every cell at its
    floor or ceiling, and every part at its size.
    """

    def __init__(self, cell: Array, part: Array, levels: Array, barred: Array | None = None):
        self.cell = cell  # of each remainder
        self.part = part  # of each remainder
        self.levels = levels  # (column, cell), from 0 in each column
        self.barred = barred  # (cell, part): its share there is whole, so it takes no remainder

    def by_level(self, by_cell: Array) -> Array:
        """Add up a (cell, part) table to (level, part), with every column's levels in turn."""
        return np.concatenate([sum_by(column, by_cell) for column in self.levels])

    def rebalance(self, doubled_aim: Array, bits: Bits) -> None:
        """Bring each level's count in each part to within half a row of its aim, if possible.

        `doubled_aim` is (level, part). Each round makes swaps between two parts, and changes `part`
        in place. The search ends when it is balanced, has stopped gaining, or has used its budget.
        """
        n_levels, n_parts = doubled_aim.shape
        first_levels = offsets_of(self.levels.max(axis=1) + 1)[:-1]
        levels = (self.levels + first_levels[:, None])[:, self.cell]  # (column, remainder)
        counts = np.bincount((self.part * n_levels + levels).ravel(), minlength=n_parts * n_levels)
        excess = 2 * counts.reshape(n_parts, n_levels) - doubled_aim.T
        faults = _faults(excess)

        idle_rounds = 0
        patience = _PATIENCE * min(n_parts, 10)
        budget = _VISITS_A_REMAINDER * len(self.cell) + _FREE_ROUNDS * _VISITS_A_ROUND
        while faults.any() and idle_rounds < patience and budget > 0:
            p, q = _unbalanced_pair(excess, faults, bits)
            pair_faults = int(faults[p] + faults[q])
            gap = excess[p] - excess[q]

            # The lists of candidates grow while the search stalls, and when much is wrong.
            length = max(_SHORTLIST * (1 + idle_rounds), 20 * pair_faults, 4 * n_levels)
            leaving, coming = self._movable(p, q)
            leaving = _shortlist(leaving, levels, gap, length, bits)
            coming = _shortlist(coming, levels, -gap, length, bits)
            if len(leaving) and len(coming):
                out, back = _good_swaps(
                    levels[:, leaving], levels[:, coming], gap, pair_faults, bits
                )
                self._move(leaving[out], p, q, levels, excess)
                self._move(coming[back], q, p, levels, excess)
                faults[[p, q]] = _faults(excess[[p, q]])

            gained = faults[p] + faults[q] < pair_faults
            idle_rounds = 0 if gained else idle_rounds + 1
            budget -= _VISITS_A_ROUND + len(leaving) + len(coming) + len(self.cell) // 50

    def _move(self, moved: Array, source: int, target: int, levels: Array, excess: Array) -> None:
        """Put these remainders in another part, and bring the (part, level) `excess` up to date."""
        self.part[moved] = target
        change = 2 * np.bincount(levels[:, moved].ravel(), minlength=excess.shape[1])
        excess[source] -= change
        excess[target] += change

    def _movable(self, p: int, q: int) -> tuple[Array, Array]:
        """The remainders in p whose cell can take one in q, and those in q that can go to p."""
        in_p = np.flatnonzero(self.part == p)
        in_q = np.flatnonzero(self.part == q)

        def free_to_join(target: int, in_target: Array, remainders: Array) -> Array:
            is_full = np.zeros(self.levels.shape[1], dtype=bool)  # for each cell
            is_full[self.cell[in_target]] = True
            if self.barred is not None:
                is_full |= self.barred[:, target]
            return remainders[~is_full[self.cell[remainders]]]

        return free_to_join(q, in_q, in_p), free_to_join(p, in_p, in_q)


def _faults(excess: Array) -> Array:
    """The rows by which each part misses its aims, from its (part, level) doubled excess."""
    faults: Array = (np.abs(excess) // 2).sum(axis=1)
    return faults


def _unbalanced_pair(excess: Array, faults: Array, bits: Bits) -> tuple[int, int]:
    """A part with a level that is off, and a part where that level leans the other way.

    Each choice is random among those that are about half as bad as the worst, or worse.
    """

    def pick(mask: Array) -> int:
        options = np.flatnonzero(mask)
        return int(options[bits.one_below(len(options))])

    part = pick(2 * faults > faults.max())
    distances = np.abs(excess[part])
    level = pick(2 * distances > distances.max())
    lean = excess[:, level] * np.sign(excess[part, level])  # below 0 where it leans the other way
    least = lean.min()
    other_part = pick(lean <= least // 2) if least < 0 else pick(lean == least)
    return part, other_part


def _shortlist(remainders: Array, levels: Array, gap: Array, length: int, bits: Bits) -> Array:
    """A systematic sample of about `length` remainders, with some from the level of widest gap."""
    if len(remainders) <= 2 * length:
        return remainders
    stride = len(remainders) // length
    sample = remainders[bits.one_below(stride) :: stride]
    is_widest = gap == gap.max()
    if is_widest[levels[:, sample]].any():
        return sample
    in_widest = remainders[is_widest[levels[:, remainders]].any(axis=0)]
    return np.union1d(sample, in_widest[:length])


def _good_swaps(
    leaving: Array, coming: Array, gap: Array, faults: int, bits: Bits
) -> tuple[list[int], list[int]]:
    """Swaps that lower two parts' squared excess, or else a few that do not raise it.

    `leaving` and `coming` are the (column, remainder) levels of each part's candidates. Returns
    the places in each of the remainders to swap.
    """
    partners = _similar_partners(leaving, coming, bits)
    gains = _gains(leaving, coming, partners, gap).ravel()
    best_gain = int(gains.max())
    least_gain = min(best_gain, 1)  # if any swap gains, those that only break even are left out
    hopeful = np.flatnonzero(gains >= max(least_gain, 0))
    # The best come first. Equal gains are shuffled, so that no cell is always the one to move.
    hopeful = bits.shuffled(hopeful, len(gains), blocks=best_gain - gains[hopeful])
    hopeful = hopeful[: _TRIES_A_FAULT * faults if best_gain > 0 else _NEUTRAL_TRIES]
    firsts = hopeful // partners.shape[1]
    seconds = partners.ravel()[hopeful]
    return _accept_in_turn(firsts, seconds, leaving, coming, gap, least_gain)


def _gains(leaving: Array, coming: Array, partners: Array, gap: Array) -> Array:
    """A quarter of the fall in squared excess from each swap, as (leaving remainder, partner).

    Each column in which the two rows differ adds the gap of the level that leaves, less the gap of
    the level that comes, less `_GAP_A_ROW`.
    """
    n_differing = np.zeros(partners.shape, dtype=np.int16)
    for leaving_levels, coming_levels in zip(leaving, coming, strict=True):
        n_differing += leaving_levels[:, None] != coming_levels[partners]
    leaving_gaps = gap[leaving].sum(axis=0)
    coming_gaps = gap[coming].sum(axis=0)
    gains: Array = leaving_gaps[:, None] - coming_gaps[partners] - _GAP_A_ROW * n_differing
    return gains


def _accept_in_turn(
    firsts: Array, seconds: Array, leaving: Array, coming: Array, gap: Array, least_gain: int
) -> tuple[list[int], list[int]]:
    """Keep each swap of `firsts[i]` for `seconds[i]` that still gains after those before it.

    A remainder is swapped at most once. Returns the firsts and the seconds that were kept.
    """
    gaps = gap.tolist()
    out: set[int] = set()
    back: set[int] = set()
    first_levels = leaving.T[firsts].tolist()
    second_levels = coming.T[seconds].tolist()
    for i, (first, second) in enumerate(zip(firsts.tolist(), seconds.tolist(), strict=True)):
        if first in out or second in back:
            continue
        level_pairs = zip(first_levels[i], second_levels[i], strict=True)
        differing = [(lost, won) for lost, won in level_pairs if lost != won]
        gain = sum(gaps[lost] - gaps[won] - _GAP_A_ROW for lost, won in differing)
        if gain >= least_gain:
            out.add(first)
            back.add(second)
            for lost, won in differing:
                gaps[lost] -= _GAP_A_ROW
                gaps[won] += _GAP_A_ROW
    return list(out), list(back)


def _similar_partners(leaving: Array, coming: Array, bits: Bits) -> Array:
    """For each leaving remainder, a row of coming ones: all if they are few, else ones like it.

    Two rows that differ in only one column can mend that column and harm no other. So both sides
    are sorted together by the other columns, and a remainder's partners are its neighbours.
    """
    n_leaving = leaving.shape[1]
    n_coming = coming.shape[1]
    n_partners = max(_PAIRS_A_ROUND // n_leaving, 2)
    if n_partners >= n_coming:
        return np.broadcast_to(np.arange(n_coming), (n_leaving, n_coming))

    keys = _keys_without_one_column(np.concatenate([leaving, coming], axis=1), bits)
    order = bits.shuffled(np.arange(len(keys)), len(keys), blocks=keys)
    # In that order, find where each leaving remainder stands among the coming ones.
    is_coming = order >= n_leaving
    coming_in_order = order[is_coming] - n_leaving
    n_coming_before = np.empty(n_leaving, dtype=np.intp)
    n_coming_before[order[~is_coming]] = is_coming.cumsum()[~is_coming]
    nearby = n_coming_before[:, None] + np.arange(n_partners) - n_partners // 2
    partners: Array = coming_in_order[nearby % n_coming]
    return partners


def _keys_without_one_column(levels: Array, bits: Bits) -> Array:
    """Pack (column, remainder) levels into sort keys, with the columns in a random order.

    The last column in that order is left out, and so is any for which the key has no room.
    """
    n_columns, n_remainders = levels.shape
    keys = np.zeros(n_remainders, dtype=np.int64)
    free_bits = 60 - n_remainders.bit_length()  # a shuffle needs the others
    for column in levels[bits.permutation(n_columns)[:-1]]:
        from_zero = column - column.min()
        needed_bits = int(from_zero.max()).bit_length()
        if needed_bits <= free_bits:
            keys = (keys << needed_bits) | from_zero
            free_bits -= needed_bits
    return keys
