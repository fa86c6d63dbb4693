"""Improving an assignment of groups by moving and swapping them between pairs of parts.

This is a greedy local search. In a meeting, two parts each offer a random sample of their groups,
and make the best swap among them for as long as one lowers their squared excess. In a sweep, every
part has a meeting.

A part is a fold, or one side of a holdout. The totals are its size and its rows in each stratum,
and its excess is how far each is over its aim. Many searches run side by side, and `live` is always
those that take part in a step. A word is a random 64-bit integer. Each search reads its words in a
fixed order from `searches.cursors`, so its result does not depend on the other searches.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tidyresample.arrays.codes import stable_order
from tidyresample.arrays.rows import Array, Mask, offsets_of, segment_of
from tidyresample.plans.balancing.lockstep import PADDING, Searches, leading, shuffle_padded

_CANDIDATES = 48  # the most groups that a part offers in one meeting
_MOST_SWEEPS = 60
_MOST_IDLE_SWEEPS = 5
_FEW_PARTS = 10
_GAINS_AT_ONCE = 2**17
_BARRED = 2**61  # a cost above any gain, of which three still fit in 64 bits
_BOTH_SIDES = np.arange(2)  # picks the first and the second part of a pair


class _Swaps(NamedTuple):
    """The swaps on offer between some pairs of parts.

    A swap takes one candidate from each side. A move is a swap with the empty group, which
    follows a side's candidates.

    If the first part loses a and b by the two candidates, the squared excess falls by twice the
    gain `(a + b) . gap - |a + b|^2`. So each candidate has a gain `a . gap - |a|^2` of its own, and
    each two add the overlap `-2 a . b`. Only the gap changes from one swap to the next.
    """

    parts: Array  # (pair, side)
    places: Array  # (pair, side, candidate): its place among the part's members, or padding
    amounts: Array  # (pair, side, candidate, total): what the first part loses if it changes sides
    gaps: Array  # (pair, total): the first part's excess less the second's
    costs: Array  # (pair, side, candidate): `|a|^2`, or `_BARRED`
    overlaps: Array  # (pair, first side's candidate, second side's candidate)

    def best(self) -> tuple[Array, Mask]:
        """Each pair's best swap, as a flat index of its two candidates, and whether it gains."""
        gains_alone = np.einsum("psgt,pt->psg", self.amounts, self.gaps) - self.costs
        gains = self.overlaps + gains_alone[:, 0, :, None]
        gains += gains_alone[:, 1, None, :]
        gains = gains.reshape(len(gains), -1)
        best = gains.argmax(axis=1)
        return best, gains[np.arange(len(best)), best] > 0

    def take(self, pairs: Mask) -> "_Swaps":
        return _Swaps(*(field[pairs] for field in self))


class GroupAssignment:
    """The groups in each part. Parts and groups are numbered through all the searches.

    It starts from `part`, which is (search, group), and `aims`, which is (search, part, total).

    Attributes
    ----------
    amounts : (group, total)
    members : (part, place)
        Each part's groups, and then padding.
    counts : (part,)
        The number of groups in each part.
    excess : (part, total)
        What each part holds, less its aim.
    idle : (search,)
        The sweeps since each search last gained, with the present one.
    """

    def __init__(self, searches: Searches, part: Array, aims: Array) -> None:
        self.searches = searches
        self.n_parts = searches.n_parts
        self.amounts = searches.amounts.reshape(part.size, -1)
        self.idle = np.zeros(len(part), dtype=np.intp)

        groups = np.flatnonzero(leading(searches.n_groups, part.shape[1]))
        parts = part.take(groups) + self.n_parts * segment_of(searches.n_groups)
        self.counts = np.bincount(parts)
        groups_by_part = groups[stable_order(parts, len(self.counts))]
        self.members = _padded_rows(groups_by_part, self.counts, self.counts.max())

        amounts_by_part = self.amounts.take(groups_by_part, axis=0)
        held = np.add.reduceat(amounts_by_part, offsets_of(self.counts)[:-1])
        self.excess = held - aims.reshape(held.shape)

    def improve(self) -> tuple[Array, Array]:
        """Sweep until each search is within a row of its aims, or has stopped gaining.

        Returns the parts as (search, group), and the excess as (search, part, total).
        """
        live = np.arange(len(self.idle))
        excess = self.excess.reshape(len(live), self.n_parts, -1)  # a view, so it stays current
        patience = min(self.n_parts // 2, _MOST_IDLE_SWEEPS)
        for _ in range(_MOST_SWEEPS):
            one_row = self.searches.weights[live, None]
            is_uneven = (np.abs(excess[live]) >= one_row).any(axis=(1, 2))
            live = live[is_uneven & (self.idle[live] <= patience)]
            if not len(live):
                break
            self.idle[live] += 1
            self._sweep(live, excess)
        part = np.zeros(self.searches.sizes.shape, dtype=np.intp)
        part.put(self.members[self.members != PADDING], segment_of(self.counts) % self.n_parts)
        return part, excess

    def _sweep(self, live: Array, excess: Array) -> None:
        """Heavy parts meet light ones while that helps, and then every part meets others."""
        has_stalled = self.idle[live] > 1  # the last sweep gained nothing
        gaining = live[~has_stalled]
        stalled = live[has_stalled]
        if len(gaining):
            worst_total = np.abs(excess[gaining]).sum(axis=1).argmax(axis=1)
            lightest_first = excess[gaining, :, worst_total].argsort(kind="stable")
            self._meet_from_ends(gaining, lightest_first)
        if not len(stalled):
            return
        if self.n_parts > _FEW_PARTS:
            at_random = self.searches.cursors.permutations(self.searches.ids[stalled], self.n_parts)
            self._meet_from_ends(stalled, at_random)
        else:
            self._meet_in_a_ring(stalled)

    def _meet_from_ends(self, live: Array, order: Array) -> None:
        """In each search's row of `order`, the first part meets the last, and so on inwards."""
        # Parts are numbered through all the searches. `pairs` is (search, meeting, side).
        parts = (order + self.n_parts * live[:, None])[..., None]
        pairs = np.concatenate([parts, parts[:, ::-1]], axis=2)
        self._meet(live, pairs[:, : self.n_parts // 2])

    def _meet_in_a_ring(self, live: Array) -> None:
        """Each part in turn meets the one so many places after it: one more for each idle sweep.

        Few meetings gain, so all are tried at once. The first that gains is then held, and those
        after it are tried again. The result is as if they had been held one by one.
        """
        distances = self.idle[live, None] - 1
        hosts = np.tile(np.arange(self.n_parts), (len(live), 1))  # (search, turn)
        guests = (hosts + distances) % self.n_parts
        in_ring = np.stack([hosts, guests], axis=2)
        pairs = in_ring + self.n_parts * live[:, None, None]  # (search, turn, side)
        waiting = np.ones(pairs.shape[:2], dtype=bool)
        while True:
            would_gain, n_words = self._try_meetings(live, pairs, waiting)
            goes_on = np.flatnonzero(would_gain.any(axis=1))
            if not len(goes_on):
                return
            live = live[goes_on]
            pairs = pairs[goes_on]

            # The trials from the first gain on are void, as that meeting will change the parts.
            # Rewind each search's random words to where that trial began, to draw them again.
            waiting = np.logical_or.accumulate(would_gain[goes_on], axis=1)
            n_unused = np.where(waiting, n_words[goes_on], 0).sum(axis=1)
            self.searches.cursors.give_back(self.searches.ids[live], n_unused)

            # Hold each search's first gaining meeting for real.
            search = np.arange(len(live))
            first_turn = waiting.argmax(axis=1)
            self._meet(live, pairs[search, first_turn][:, None])
            waiting[search, first_turn] = False

    def _try_meetings(self, live: Array, pairs: Array, waiting: Mask) -> tuple[Mask, Array]:
        """Whether each waiting (search, pair) would gain, and the random words that it used up.

        No group is moved.
        """
        first_words, n_words = self._reserve(live, pairs, waiting)
        meets = n_words[..., 0] > 0  # a pair that is even already gets no words
        would_gain = np.zeros_like(meets)
        if meets.any():
            offers = self._offers(pairs[meets], first_words[meets])
            would_gain[meets] = np.concatenate([swaps.best()[1] for swaps in offers])
        return would_gain, n_words.sum(axis=2)

    def _meet(self, live: Array, pairs: Array) -> None:
        """Hold the meetings of these (search, pair, side) parts. No part is in two of them."""
        first_words, n_words = self._reserve(live, pairs)
        meets = n_words[..., 0] > 0  # a pair that is even already gets no words
        for swaps in self._offers(pairs[meets], first_words[meets]):
            self._exchange(swaps)

    def _reserve(self, live: Array, pairs: Array, due: Mask | bool = True) -> tuple[Array, Array]:
        """Reserve a random word for each candidate of these (search, pair, side) parts.

        Returns where each part's words start, and their number. A pair gets none, and does not
        meet, if it is not `due` or its parts are within a row of each other.
        """
        searches = self.searches
        gaps = self._gaps(pairs)
        are_apart = (np.abs(gaps) > searches.weights[live, None]).any(axis=2)
        meets = np.asarray(are_apart & due)
        n_words = np.where(meets[..., None], np.minimum(self.counts[pairs], _CANDIDATES), 0)
        # A search's parts take consecutive stretches of its one reservation.
        stops = n_words.reshape(len(live), -1).cumsum(axis=1)
        stops += searches.cursors.reserve(searches.ids[live], stops[:, -1])[:, None]
        return stops.reshape(n_words.shape) - n_words, n_words

    def _gaps(self, pairs: Array) -> Array:
        """For each pair of parts and each total, the first's excess less the second's."""
        gaps: Array = self.excess[pairs[..., 0]] - self.excess[pairs[..., 1]]
        return gaps

    def _offers(self, pairs: Array, first_words: Array) -> Iterator[_Swaps]:
        """The swaps between these (pair, side) parts, a few pairs at a time to bound the memory."""
        n_totals = self.amounts.shape[1]
        # A batch is padded to its largest part, which is at most the largest that is to come.
        most_from_here = np.maximum.accumulate(self.counts[pairs].ravel()[::-1])[::-1]
        start = 0
        while start < len(pairs):
            width = min(int(most_from_here[2 * start]), _CANDIDATES) + 1
            stop = start + _GAINS_AT_ONCE // (width * (width + n_totals)) + 1
            yield self._swaps(pairs[start:stop], first_words[start:stop])
            start = stop

    def _swaps(self, pairs: Array, first_words: Array) -> _Swaps:
        """Draw the candidates of these (pair, side) parts, and price every swap between them."""
        places = self._candidates(pairs, first_words)
        is_padding = places == PADDING
        groups = self.members.take(pairs[..., None] * self.members.shape[1] + places)
        groups[is_padding] = PADDING
        amounts = self.amounts.take(groups, axis=0)
        amounts[:, 1] *= -1  # the first part gains the second's groups

        costs = np.einsum("psgt,psgt->psg", amounts, amounts)
        if self.searches.by_count:  # a move would change the parts' numbers of groups
            costs[is_padding] = _BARRED
        else:  # the first entry of padding stays on offer, as the empty group
            follows_padding = is_padding[..., :-1]
            costs[..., 1:][follows_padding] = _BARRED
        overlaps = (-2 * amounts[:, 0]) @ amounts[:, 1].swapaxes(1, 2)
        return _Swaps(pairs, places, amounts, self._gaps(pairs), costs, overlaps)

    def _candidates(self, pairs: Array, first_words: Array) -> Array:
        """Places in `members`, as (pair, side, candidate). Padding ends every row.

        A small part offers all its groups, in random order. A large one offers a sample.
        """
        counts = self.counts[pairs]
        most = int(counts.max())
        width = min(most, _CANDIDATES) + 1
        words = self.searches.cursors.read(first_words, width)
        if most <= _CANDIDATES:
            return shuffle_padded(words, counts, np.arange(width), counts)
        is_large = counts > _CANDIDATES
        sampled = _distinct_draws(words[is_large], counts[is_large])
        places = shuffle_padded(words, np.where(is_large, 0, counts), np.arange(width), counts)
        places[is_large] = sampled
        return places

    def _exchange(self, swaps: _Swaps) -> None:
        """Make each pair's best swap, again and again, while it gains."""
        width = swaps.places.shape[2]
        best, gains = swaps.best()
        changed_parts = swaps.parts[gains].ravel()
        if not len(changed_parts):
            return
        # A group that leaves makes a hole in `members`, and one that comes is put at the end. So
        # the candidates keep their places until the meeting is over.
        next_places = self.counts[swaps.parts]
        self._widen(int(next_places[gains].max()) + width)
        while n_gaining := np.count_nonzero(gains):
            if n_gaining < len(gains):
                swaps = swaps.take(gains)
                best = best[gains]
                next_places = next_places[gains]
            chosen = np.array(np.divmod(best, width)).T  # (pair, side): the two candidates
            self._swap(swaps, chosen, next_places)
            best, gains = swaps.best()
        self._close_holes(changed_parts)

    def _swap(self, swaps: _Swaps, chosen: Array, next_places: Array) -> None:
        """Swap the `chosen` (pair, side) candidates, unless that would empty a part.

        Either way that swap is taken off offer. `swaps` and `next_places` are brought up to date.
        """
        parts = swaps.parts
        all_pairs = np.arange(len(parts))
        swaps.overlaps[all_pairs, chosen[:, 0], chosen[:, 1]] = -_BARRED
        places = swaps.places[all_pairs[:, None], _BOTH_SIDES, chosen]
        gives = places != PADDING  # a side that offers the empty group gives nothing
        receives = gives[:, ::-1]
        stays_filled = (self.counts[parts] - gives + receives).all(axis=1)

        # From here there is an entry for each group that changes sides.
        pair, side = (gives & stays_filled[:, None]).nonzero()
        other_side = 1 - side
        source = parts[pair, side]
        target = parts[pair, other_side]
        place = places[pair, side]
        groups = self.members[source, place]
        self.members[source, place] = PADDING
        self.members[target, next_places[pair, other_side]] = groups
        next_places[pair, other_side] += 1

        self.counts[source] -= 1
        self.counts[target] += 1
        amounts = self.amounts[groups]
        self.excess[source] -= amounts
        self.excess[target] += amounts
        self.idle[source // self.n_parts] = 0
        swaps.costs[pair, side, chosen[pair, side]] = _BARRED  # a group moves once in a meeting
        swaps.gaps[...] = self._gaps(parts)

    def _widen(self, width: int) -> None:
        """Pad `members` to at least this many places."""
        n_lacking = width - self.members.shape[1]
        if n_lacking > 0:
            padding = np.full((len(self.members), n_lacking), PADDING)
            self.members = np.hstack([self.members, padding])

    def _close_holes(self, parts: Array) -> None:
        """Move these parts' groups to the front of their rows of `members`."""
        members = self.members[parts]
        groups = members[members != PADDING]
        self.members[parts] = _padded_rows(groups, self.counts[parts], members.shape[1])


def _padded_rows(groups: Array, counts: Array, width: int) -> Array:
    """A table whose rows hold so many of `groups` each, in order, and then padding."""
    table = np.full((len(counts), width), PADDING)
    table[leading(counts, width)] = groups
    return table


def _distinct_draws(words: Array, bounds: Array) -> Array:
    """For each row of words, the distinct numbers that they draw below its bound, then padding.

    A row's last word is not used, so that there is always some padding.
    """
    drawn = (words % bounds[:, None].astype(np.uint64)).view(np.int64)
    sorts_last = bounds.max()  # above every draw, so it marks an entry as padding
    drawn[:, -1] = sorts_last
    drawn.sort()
    is_repeat = drawn[:, 1:] == drawn[:, :-1]
    drawn[:, 1:][is_repeat] = sorts_last
    drawn.sort()
    return np.where(drawn < sorts_last, drawn, PADDING)
