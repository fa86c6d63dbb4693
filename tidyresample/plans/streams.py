"""Random numbers that are the same on every NumPy version.

NumPy promises only the raw words of a bit generator, so everything is built on those with
integer arithmetic. Any change here changes the rows that users' seeds give.
"""

import secrets
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, TypeAlias

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from tidyresample import checks
from tidyresample.plans.base import Array

Seed: TypeAlias = int | np.integer[Any] | np.random.Generator | None


def resolve_seed(seed: Seed) -> int:
    """The whole number that the table records, and that rebuilds it."""
    if seed is None:
        return secrets.randbits(32)
    if isinstance(seed, np.random.Generator):
        return int(seed.bit_generator.random_raw()) % 2**32
    if not checks.is_number(seed):
        raise TypeError(
            f"`seed` must be a whole number, a numpy.random.Generator or None, not {seed!r}."
        )
    return checks.whole("seed", seed, least=0)


@dataclass(frozen=True)
class Stream(ISeedSequence):
    """A name for a sequence of random words. Children with different labels are independent."""

    key: bytes = b""

    def child(self, *labels: int | str) -> "Stream":
        text = ascii([label if isinstance(label, str) else int(label) for label in labels])
        return Stream(blake2b(self.key + text.encode(), digest_size=32).digest())

    def open(self, skip: int = 0) -> "Bits":
        generator = np.random.PCG64(self)  # type: ignore[arg-type]
        return Bits(generator.advance(skip) if skip else generator)

    def seed(self) -> int:
        """A number that any library's `random_state` accepts."""
        return int.from_bytes(self.key[:4], "little") >> 1

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        # The key is a hash already. NumPy's own hashing would cost more than a small split.
        little_endian = np.dtype(dtype).newbyteorder("<")
        return np.frombuffer(self.key, little_endian, n_words).astype(dtype)


@dataclass(frozen=True)
class Bits:
    """A place in a stream, which moves on with each draw."""

    generator: np.random.BitGenerator

    def words(self, n: int) -> Array:
        return self.generator.random_raw(n)

    def pieces(self, n: int, width: int) -> Array:
        """`n` unsigned integers of `width` bytes."""
        words = self.words(-(-n * width // 8))
        return words.astype("<u8", copy=False).view(f"<u{width}")[:n]

    def one_below(self, bound: int) -> int:
        return int(self.generator.random_raw()) % int(bound)

    def below(self, bound: int, n: int) -> Array:
        draws: Array = self.words(n) % np.uint64(bound)
        return draws.view(np.int64)

    def permutation(self, n: int) -> Array:
        return self.shuffled(np.arange(n), n)

    def shuffled(self, values: Array, bound: int, blocks: Array | None = None) -> Array:
        return shuffle(self.words(len(values)), values, bound, blocks)


def shuffle(words: Array, values: Array, bound: int, blocks: Array | None = None) -> Array:
    """Order `values` (all below `bound`) by block, and at random within each block.

    Block, random bits and value are packed into one word, as sorting words is several times
    faster than an argsort. `words` is overwritten; each row of it gives one shuffle.
    """
    low = np.uint64((1 << int(bound - 1).bit_length()) - 1)
    if blocks is not None:
        width = max(int(blocks.max(initial=0)).bit_length(), 1)
        words >>= np.uint64(width)
        words |= blocks.astype(np.uint64) << np.uint64(64 - width)
    words &= ~low
    words |= values.astype(np.uint64)
    words.sort()
    words &= low
    return words.view(np.int64)
