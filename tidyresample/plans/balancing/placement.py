"""A random first assignment of groups to parts, in which no part is empty.

A part is a fold, or one side of a holdout, and its room is the rows that it still lacks. Arrays
have a row for each of many searches that run side by side. A word is a random 64-bit integer, which
each search reads in order from its own row of `searches.cursors`.
"""

import numpy as np

from tidyresample.arrays.rows import Array, ceil_div, places_within, segment_of
from tidyresample.plans.balancing.lockstep import PADDING, Searches, leading

_PLACED_SINGLY = 200
_ROUNDS_MIXED = 4
# The fixed-point fractions with which turns in a deal are spaced.
_PHASES = 2**20
_TIMES = 2**30


def place_groups(searches: Searches) -> Array:
    """Each group's part, as (search, group).

    The largest groups go one by one where there is room, and the rest are dealt. To balance the
    number of groups, they are all dealt in turn.
    """
    sizes = searches.sizes
    n_parts = searches.n_parts
    most_groups = int(searches.n_groups[0])
    search = np.arange(len(sizes))[:, None]

    # Each search's groups from largest to smallest, with ties in random order, and then padding.
    below_largest = sizes.max(axis=1, keepdims=True) - sizes[:, :most_groups]
    order = searches.shuffled(np.arange(most_groups), searches.n_groups, blocks=below_largest)

    part = np.zeros(sizes.shape, dtype=np.intp)
    if searches.by_count:
        one_round = searches.cursors.permutations(searches.ids, n_parts)
        turns = one_round[:, np.arange(most_groups) % n_parts]
        part[search, _by_main_stratum(searches, order)] = turns
    else:
        largest, rest = np.hsplit(order, [max(_PLACED_SINGLY, n_parts)])
        part[search, largest], room = _place_singly(searches, sizes[search, largest])
        _deal(searches, rest, room, part)
    _fill_empty_parts(part, order, searches.n_groups, n_parts)
    return part


def _place_singly(searches: Searches, sizes: Array) -> tuple[Array, Array]:
    """Place groups of these (search, turn) sizes, one turn after another.

    A group's part is drawn from those that it fits in, in proportion to their room. Returns the
    parts as (search, turn), and the room that is left as (search, part).
    """
    shares = searches.shares
    cursors = searches.cursors
    room = shares[:, None] * searches.sizes.sum(axis=1) // shares.sum()  # (part, search)
    # A holdout may be best off a little overfull, so half of the group is enough to fit.
    needs = ceil_div(sizes, 2) if searches.is_holdout else sizes

    is_group = sizes > 0
    n_words = is_group.sum(axis=1)
    first_word = cursors.reserve(searches.ids, n_words)
    next_word = first_word.copy()

    parts = np.arange(len(shares))[:, None]
    part_by_turn = np.zeros(sizes.T.shape, dtype=np.intp)
    # Searches with most groups come first, so only the first `n_placing` have a group in a turn.
    for turn, n_placing in enumerate(is_group.sum(axis=0).tolist()):
        free = room[:, :n_placing]  # a view, as is `cursor`, so it updates `room`
        fits = free >= needs[:n_placing, turn]
        running_room = np.add.accumulate(free * fits).view(np.uint64)  # over the parts that fit
        total_room = running_room[-1]
        cursor = next_word[:n_placing]
        words = cursors.ahead.take(cursor)
        if np.count_nonzero(total_room) == n_placing:
            chosen = (running_room > words % total_room).argmax(axis=0)
            cursor += 1
        else:  # a group that fits nowhere goes where there is most room, and takes no word
            is_past_draw = running_room > words % np.maximum(total_room, 1)
            chosen = np.where(total_room > 0, is_past_draw, free).argmax(axis=0)
            cursor += total_room > 0
        part_by_turn[turn, :n_placing] = chosen
        free -= (parts == chosen) * sizes[:n_placing, turn]
    # Words that were reserved and not used are left for the search's next step.
    cursors.give_back(searches.ids, first_word + n_words - next_word)
    return part_by_turn.T, room.T


def _deal(searches: Searches, groups: Array, room: Array, part: Array) -> None:
    """Deal each search's row of `groups` in proportion to its parts' `room`, into `part`."""
    is_group = groups != PADDING
    n_groups = is_group.sum(axis=1)
    n_searches, n_parts = room.shape
    if groups.size:
        # Dealt in strict order of size, the same groups would meet under every seed.
        blocks = np.arange(groups.shape[1]) // (_ROUNDS_MIXED * n_parts)
        groups = searches.shuffled(_by_main_stratum(searches, groups), n_groups, blocks)
    # These are drawn even with nothing to deal, so that no search depends on the others.
    words = searches.words(np.full(n_searches, n_parts), n_parts)
    if not groups.size:
        return
    phases = (words % np.uint64(_PHASES)).view(np.int64)

    # The roomiest parts get one more, in case no part has any room.
    claims = room.clip(0) + (room == room.max(axis=1, keepdims=True))
    # Share out the turns in proportion to the claims. Rounding running totals keeps their sum.
    running_claims = claims.cumsum(axis=1)
    running_turns = running_claims * n_groups[:, None] // running_claims[:, -1:]
    n_turns = np.diff(running_turns, prepend=0)
    part[segment_of(n_groups), groups[is_group]] = _spaced_turns(n_turns, phases)


def _spaced_turns(n_turns: Array, phases: Array) -> Array:
    """The part that has each turn, for one search after another. Both inputs are (search, part).

    A part's turns are evenly spaced: its i-th of n is at the time `(i + phase) / n`, for a random
    phase between 0 and 1.
    """
    counts = n_turns.ravel()
    owner = segment_of(counts)
    search, part = np.divmod(owner, n_turns.shape[1])
    phased_turns = places_within(counts) * _PHASES + phases.ravel()[owner]
    times = phased_turns * (_TIMES // _PHASES) // counts[owner]
    in_order: Array = part[np.argsort(search * _TIMES + times, kind="stable")]
    return in_order


def _by_main_stratum(searches: Searches, groups: Array) -> Array:
    """Sort each search's row of groups by the stratum of which a group holds the largest share."""
    n_totals = searches.amounts.shape[2]
    if n_totals == 1:
        return groups
    main_stratum = searches.amounts[..., 1:].argmax(axis=2).astype(np.min_scalar_type(n_totals))
    main_stratum[:, PADDING] = n_totals  # the padding stays last
    search = np.arange(len(groups))[:, None]
    order = np.argsort(main_stratum[search, groups], axis=1, kind="stable")
    ordered: Array = groups[search, order]
    return ordered


def _fill_empty_parts(part: Array, largest_first: Array, n_groups: Array, n_parts: int) -> None:
    """Give each empty part the smallest group that is not alone in its own, by changing `part`."""
    n_searches = len(part)
    numbered_through = part + n_parts * np.arange(n_searches)[:, None]
    is_group = leading(n_groups, part.shape[1])
    counts = np.bincount(numbered_through[is_group], minlength=n_searches * n_parts)
    counts = counts.reshape(n_searches, n_parts)
    for search in np.flatnonzero((counts == 0).any(axis=1)).tolist():
        part_of_group = part[search]
        n_members = counts[search].tolist()
        untried = reversed(largest_first[search, : n_groups[search]].tolist())
        for empty_part in np.flatnonzero(counts[search] == 0).tolist():
            group = next(group for group in untried if n_members[part_of_group[group]] > 1)
            n_members[part_of_group[group]] -= 1
            part_of_group[group] = empty_part
