"""Random numbers that are the same on every NumPy version.

NumPy promises only the raw words of a bit generator, so everything is built on those with
integer arithmetic. Any change here changes the rows that users' seeds give.

A word is a random unsigned integer of 64 bits.
"""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, TypeAlias

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from tidyresample import checks
from tidyresample.arrays.rows import (
    Array,
    ceil_div,
    joined,
    offsets_of,
    places_within,
    sort_within,
    spread,
)

Seed: TypeAlias = int | np.integer[Any] | np.random.Generator | None

_LITTLE_ENDIAN: dict[type, np.dtype[Any]] = {np.uint32: np.dtype("<u4"), np.uint64: np.dtype("<u8")}
_POWERS_OF_TWO = 1 << np.arange(63, dtype=np.int64)
_MASKS = (_POWERS_OF_TWO - 1).astype(np.uint64)


def resolve_seed(seed: Seed) -> int:
    """The whole number that the table records, and that rebuilds it."""
    if seed is None:
        return secrets.randbits(32)
    if isinstance(seed, np.random.Generator):
        return int(seed.bit_generator.random_raw()) % 2**32
    if not checks.is_number(seed):
        raise TypeError(
            "`seed` must be a whole number, a numpy.random.Generator or None, not "
            f"{checks.shown(seed)}."
        )
    return checks.integer("seed", seed, least=0)


@dataclass(frozen=True)
class Stream(ISeedSequence):
    """A name for a sequence of random words. Children with different labels are independent."""

    key: bytes = b""

    def child(self, *labels: int | str) -> "Stream":
        return Stream(_child_key(self.key, _encoded(labels)))

    def children(self, labels: Iterable[tuple[str, ...]]) -> "Streams":
        """`self.child(*each)` for each tuple of labels."""
        return Streams([_child_key(self.key, _encoded(each)) for each in labels])

    def open(self, skip: int = 0) -> "Bits":
        """A generator of this stream's words, which starts after the first `skip` of them."""
        generator = np.random.PCG64(self)  # type: ignore[arg-type]
        return Bits(generator.advance(skip) if skip else generator)

    def words_by_split(self, split_numbers: range, width: int) -> Array:
        """A (split, word) table, in which split k always gets the k-th `width` words."""
        n_splits = len(split_numbers)
        bits = self.open(skip=split_numbers.start * width)
        return bits.words(n_splits * width).reshape(n_splits, width)

    def seed(self) -> int:
        """A number of 31 bits, which any library's `random_state` accepts."""
        return int.from_bytes(self.key[:4], "little") >> 1

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        """The state with which NumPy seeds a bit generator.

        The key is a hash already. NumPy's own hashing would cost more than a small split.
        """
        return np.frombuffer(self.key, _LITTLE_ENDIAN[dtype], n_words).astype(dtype, copy=False)


@dataclass(frozen=True)
class Streams:
    """A stream for each segment."""

    keys: Sequence[bytes]

    @classmethod
    def of(cls, stream: Stream) -> "Streams":
        return cls([stream.key])

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, segment: int) -> Stream:
        return Stream(self.keys[segment])

    def open(self, segments: Array, draws: Array) -> list["Bits"]:
        """`self[segment].child(draw).open()` for each pair."""
        label_of = {draw: _encoded([draw]) for draw in set(draws.tolist())}
        pairs = zip(segments.tolist(), draws.tolist(), strict=True)
        return [Stream(_child_key(self.keys[i], label_of[draw])).open() for i, draw in pairs]


def _encoded(labels: Iterable[int | str]) -> bytes:
    """The labels as bytes to hash. A NumPy integer gives the same bytes as Python's."""
    return ascii([label if isinstance(label, str) else int(label) for label in labels]).encode()


def _child_key(key: bytes, labels: bytes) -> bytes:
    """The key of the stream that has these encoded labels under the parent's `key`."""
    return blake2b(key + labels, digest_size=32).digest()


@dataclass(slots=True)
class Bits:
    """A PCG64 generator that exposes only draws built from its raw output."""

    generator: np.random.BitGenerator

    def words(self, n: int) -> Array:
        """`n` unsigned integers of 64 bits."""
        return self.generator.random_raw(n)

    def pieces(self, n: int, width: int) -> Array:
        """`n` unsigned integers of `width` bytes, cut from words alike on every machine."""
        words = self.words(ceil_div(n * width, 8))
        return words.astype("<u8", copy=False).view(f"<u{width}")[:n]

    def one_below(self, bound: int) -> int:
        """A whole number from 0 to `bound - 1`. Its bias is at most `bound / 2**64`."""
        return int(self.generator.random_raw()) % int(bound)

    def below(self, bound: int, n: int) -> Array:
        """`n` whole numbers from 0 to `bound - 1`."""
        return modulo(self.words(n), bound)

    def permutation(self, n: int) -> Array:
        return self.shuffled(np.arange(n), n)

    def shuffled(self, values: Array, bound: int, blocks: Array | None = None) -> Array:
        """Order `values` (all below `bound`) by block, and at random within each block."""
        return shuffle(self.words(len(values)), values, bound, blocks)


def modulo(words: Array, bound: int) -> Array:
    """`words % bound`, in place. NumPy divides four times as fast as it takes a remainder."""
    divisor = np.uint64(bound)
    words -= words // divisor * divisor
    return words.view(np.int64)


def shuffle(words: Array, values: Array, bound: int, blocks: Array | None = None) -> Array:
    """Order `values` (all below `bound`) by block, and at random within each block.

    Each row of the random `words` gives one shuffle, and is overwritten with it.
    """
    mask = value_mask(bound)
    block_bits = None if blocks is None else bit_length(blocks.max(initial=1))
    pack(words, values, mask, blocks, block_bits)
    words.sort()
    return unpack(words, mask)


def shuffle_each(
    bits: Sequence[Bits],
    lengths: Array,
    values: Array,
    mask: Array,
    blocks: Array | None = None,
    block_bits: Array | None = None,
) -> Array:
    """Shuffle each segment of `values` with its own generator. See `pack` for the rest."""
    pairs = zip(bits, lengths.tolist(), strict=True)
    words = joined([generator.words(length) for generator, length in pairs])
    pack(words, values, mask, blocks, block_bits)
    sort_within(words, offsets_of(lengths))
    return unpack(words, mask)


def permutations(bits: Sequence[Bits], lengths: Array) -> Array:
    """Each generator's `permutation` of its length, end to end."""
    mask = spread(value_mask(lengths), lengths)
    return shuffle_each(bits, lengths, places_within(lengths), mask)


def pack(
    words: Array,
    values: Array,
    mask: Array,
    blocks: Array | None = None,
    block_bits: Array | None = None,
) -> None:
    """Turn random words into sort keys, in place, as a sort is much faster than an argsort.

    A key has its block in the top `block_bits` bits, its value in the low bits that `mask` marks,
    and random bits between them. Sorting the keys then shuffles the values within each block.
    """
    if blocks is not None and block_bits is not None:
        words >>= block_bits
        words |= blocks.astype(np.uint64) << (np.uint64(64) - block_bits)
    words &= ~mask
    words |= values.astype(np.uint64)


def unpack(keys: Array, mask: Array) -> Array:
    """The values that `pack` put in these keys, which are overwritten."""
    keys &= mask
    return keys.view(np.int64)


def bit_length(numbers: Array | int) -> Array:
    """`int.bit_length` of each number."""
    lengths: Array = _POWERS_OF_TWO.searchsorted(numbers, side="right").astype(np.uint64)
    return lengths


def value_mask(bound: Array | int) -> Array:
    """A mask of the fewest low bits that can hold every value below `bound`."""
    mask: Array = _MASKS[_POWERS_OF_TWO.searchsorted(bound)]
    return mask
