"""Many searches that take each step together, on arrays with a padded row for each search.

A search shares out the groups of one segment between parts, such as folds. A word is a random
64-bit integer, and `bits` are the generators that give them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tidyresample.arrays.rows import Array
from tidyresample.plans.streams import Bits, bit_length, pack, unpack, value_mask

WORDS_AHEAD = 512
PADDING = -1  # as a group's number, it picks the empty group that ends every row
_LAST_KEY = np.uint64(2**64 - 1)


def leading(lengths: Array, width: int) -> Array:
    """A mask with a row of this width for each length, which marks its first so many entries."""
    mask: Array = np.arange(width) < lengths[..., None]
    return mask


class Cursors:
    """Random words drawn ahead for each search, which reads them at its own pace.

    A search then gets the words that it would get alone, whatever the others use. `ahead` is a
    (search, word) table, and each search has read the first `used` of its row.
    """

    def __init__(self, bits: Sequence[Bits]) -> None:
        self.bits = bits
        self.ahead = np.array([generator.words(WORDS_AHEAD) for generator in bits])
        self.used = np.zeros(len(bits), dtype=np.intp)

    def reserve(self, ids: Array, counts: Array) -> Array:
        """Use up `counts` words of these searches. Returns where they start in the flat table."""
        runs_out = self.used[ids] + counts > self.ahead.shape[1]
        if runs_out.any():
            self._refill(ids[runs_out], int(counts.max()))
        used = self.used[ids]
        self.used[ids] = used + counts
        starts: Array = ids * self.ahead.shape[1] + used
        return starts

    def give_back(self, ids: Array, counts: Array) -> None:
        """Rewind these searches by `counts` words of their latest reservation, to be read again."""
        self.used[ids] -= counts

    def read(self, starts: Array, width: int) -> Array:
        """A row of words from each start. Those beyond what was reserved are only padding."""
        return self.ahead.take(starts[..., None] + np.arange(width), mode="clip")

    def permutations(self, ids: Array, n: int) -> Array:
        """A row for each of these searches, with the numbers below n in random order."""
        lengths = np.full(len(ids), n)
        words = self.read(self.reserve(ids, lengths), n)
        return shuffle_padded(words, lengths, np.arange(n), lengths)

    def _refill(self, ids: Array, needed: int) -> None:
        """Give these searches a whole row of unused words, in a table at least `needed` wide."""
        n_lacking = needed - self.ahead.shape[1]
        if n_lacking > 0:
            more_words = np.array([generator.words(n_lacking) for generator in self.bits])
            self.ahead = np.hstack([self.ahead, more_words])
        for i, used in zip(ids.tolist(), self.used[ids].tolist(), strict=True):
            np.concatenate([self.ahead[i, used:], self.bits[i].words(used)], out=self.ahead[i])
        self.used[ids] = 0


@dataclass(eq=False)
class Searches:
    """One search for each (segment, draw) pair, those with most groups first.

    The totals to balance are the size, then the rows in each stratum. They are weighted so that
    the same share of any total counts for the same. Every search is padded with empty groups, and
    has at least one.
    """

    shares: Array  # whole numbers in the parts' proportions
    by_count: bool  # the parts get equal numbers of groups, and every group's size is 1
    cursors: Cursors
    ids: Array  # each search's place in `cursors`
    n_groups: Array  # of each search
    sizes: Array  # (search, group)
    amounts: Array  # (search, group, total), weighted
    weights: Array  # (search, total): the amount that one row adds

    @property
    def n_parts(self) -> int:
        return len(self.shares)

    @property
    def is_holdout(self) -> bool:
        """Whether the parts differ in size, which folds do not."""
        return bool(np.ptp(self.shares))

    def __getitem__(self, chosen: Array) -> "Searches":
        """The chosen searches, which go on reading the same random words."""
        by_search = ("ids", "n_groups", "sizes", "amounts", "weights")
        return replace(self, **{name: getattr(self, name)[chosen] for name in by_search})

    def words(self, counts: Array, width: int) -> Array:
        """A row for each search, of its next `counts` words and then padding."""
        return self.cursors.read(self.cursors.reserve(self.ids, counts), width)

    def shuffled(self, groups: Array, lengths: Array, blocks: Array) -> Array:
        """Order each search's first `lengths` groups by block, and at random within a block."""
        words = self.words(lengths, groups.shape[-1])
        return shuffle_padded(words, lengths, groups, self.n_groups, blocks)


def shuffle_padded(
    words: Array, lengths: Array, values: Array, bounds: Array, blocks: Array | None = None
) -> Array:
    """`shuffle` the first `lengths` values of each row, and end the row with `PADDING`.

    A row's values are below its entry of `bounds`. `words` is overwritten.
    """
    is_real = leading(lengths, words.shape[-1])
    mask = value_mask(bounds)[..., None]
    block_bits = None
    if blocks is not None:
        last_blocks = np.where(is_real, blocks, 0).max(axis=-1, initial=1, keepdims=True)
        block_bits = bit_length(last_blocks)
    # Sort keys hold the block, then random bits, then the value. Padding sorts last.
    pack(words, values, mask, blocks, block_bits)
    keys = np.where(is_real, words, _LAST_KEY)
    keys.sort()
    return np.where(is_real, unpack(keys, mask), PADDING)
