"""Splits in which a row's side follows from a hash of its key. docs/hashing.md pins the hash.

It uses only `+`, `*`, `%` and comparisons, so the same lines run on NumPy arrays and on the
columns of any engine.

A draw is one hashing of all the keys, with salts of its own. Where a function takes `keep`, that
stores a value which is used twice, so that a lazy engine does not work it out twice.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from hashlib import md5
from itertools import accumulate
from math import factorial
from typing import Any, NoReturn, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes, factorize
from tidyresample.arrays.rows import Array, Positions, Rows, chunks
from tidyresample.plans.base import BySegment, Part, Plan
from tidyresample.plans.bootstraps import Bootstraps
from tidyresample.plans.strata import Cells

# 5 does not divide PRIME - 1, so a fifth power permutes the remainders. (2 * PRIME) ** 2 fits in
# 63 bits, so nothing overflows.
PRIME = 1_401_317_209
BUCKETS = 2**15

Values: TypeAlias = Any  # a NumPy array, or a column of an engine
Keep: TypeAlias = Callable[[Values], Values]  # stores a step that is used more than once

_CACHED_CELLS = 2**15
_INVERSE_OF_E = sum(Fraction((-1) ** j, factorial(j)) for j in range(30))
# A Poisson count of mean 1 is the number of these that a hash reaches.
POISSON_STEPS = [
    int(PRIME * chance) for chance in accumulate(_INVERSE_OF_E / factorial(j) for j in range(11))
]


def salt(label: str, place: int) -> int:
    """The number that one round of `mix` adds, from the MD5 digest of a label and the round."""
    text = f"{label}/{place}".encode()
    return int(md5(text, usedforsecurity=False).hexdigest()[:15], 16) % PRIME


def mix(keys: Sequence[Values], salts: Sequence[Values], keep: Keep = np.asarray) -> Values:
    """Hash each row's key columns to a number from 0 to PRIME - 1.

    There is a round for each column and then one more. A round adds its column and its salt, and
    takes the fifth power modulo PRIME.
    """
    # PRIME is added because in SQL a negative number has a negative remainder.
    state = (keys[0] % PRIME + PRIME) % PRIME
    for place, round_salt in enumerate(salts):
        if 0 < place < len(keys):
            state = (state + keys[place] % PRIME + PRIME) % PRIME
        state = keep(state + round_salt)
        square = keep(state * state % PRIME)
        state = square * square % PRIME * state % PRIME
    return keep(state)


@dataclass(eq=False)
class HashedKeys:
    """The key columns of a hashed scheme, which are not read until rows are asked for."""

    read: Callable[[], list[Array]]  # gives each column as whole numbers
    width: int  # the number of columns
    seed: int

    @cached_property
    def numbers(self) -> list[Array]:
        return self.read()

    def of_rows(self, offsets: Positions, i: int) -> "HashedKeys":
        """The keys of segment i's rows, still unread."""
        start, stop = offsets[i : i + 2].tolist()
        return replace(self, read=partial(self._between, start, stop))

    def _between(self, start: int, stop: int) -> list[Array]:
        return [column[start:stop] for column in self.numbers]

    def salts(self, scheme: str, draw: int, width: int | None = None) -> list[int]:
        """A salt for each round of `mix` in one draw, for these columns or for `width` others."""
        label = f"{scheme}/{self.seed}/{draw + 1}"
        n_rounds = (width or self.width) + 1
        return [salt(label, place + 1) for place in range(n_rounds)]

    def hashes(self, salts: Sequence[int]) -> Array:
        """Each row's hash, worked out in chunks that fit the processor's cache."""
        hashes = np.empty(len(self.numbers[0]), dtype=np.int64)
        for chunk in chunks(range(len(hashes)), _CACHED_CELLS):
            rows = slice(chunk.start, chunk.stop)
            hashes[rows] = mix([column[rows] for column in self.numbers], salts)
        return hashes


class Hashed(Plan):
    """A plan that can state its splits as conditions on the key columns, for a lazy table."""

    @abstractmethod
    def conditions(self, k: int, part: Part, keys: Sequence[Values], keep: Keep) -> list[Values]:
        """Boolean columns. A row is in that part of split k once for each that is true of it."""


@dataclass(eq=False)
class HashedPartitions(Hashed):
    """Each draw makes `folds` splits, or else one that analyses the hashes below `cut`."""

    keys: HashedKeys
    scheme: str
    draws: int
    folds: int = 1
    cut: int = 0

    def __post_init__(self) -> None:
        self.count = self.draws * self.folds
        self.repeats = 1 if self.folds == 1 else self.draws
        self._recent: tuple[int, Array] | None = None

    def conditions(self, k: int, part: Part, keys: Sequence[Values], keep: Keep) -> list[Values]:
        return [self._holds(k, part, self.labels(k // self.folds, keys, keep))]

    def labels(self, draw: int, keys: Sequence[Values], keep: Keep) -> Values:
        """Each row's fold, from 0, or else its hash."""
        return self._labels(mix(keys, self.keys.salts(self.scheme, draw), keep))

    def rows(self, k: int, part: Part) -> Rows:
        """Hash the keys and pick the rows. A draw's labels are kept for its other folds."""
        draw = k // self.folds
        recent = self._recent  # read once, since another thread may replace it
        if recent is not None and recent[0] == draw:
            labels = recent[1]
        else:
            hashes = self.keys.hashes(self.keys.salts(self.scheme, draw))
            labels = self._labels(hashes).astype(np.int32)
            self._recent = draw, labels
        return np.flatnonzero(self._holds(k, part, labels))

    def _labels(self, hashes: Values) -> Values:
        """Each row's fold. A holdout keeps the hash itself, to compare with `cut`."""
        return hashes if self.folds == 1 else hashes % self.folds

    def _holds(self, k: int, part: Part, labels: Values) -> Values:
        """Whether that part of split k holds the rows with these labels."""
        if self.folds == 1:
            return labels < self.cut if part == "analysis" else labels >= self.cut
        fold = k % self.folds
        return labels != fold if part == "analysis" else labels == fold


@dataclass(eq=False)
class HashedThreeWay(HashedPartitions):
    """Two splits of one draw, which both analyse the hashes below `cut`.

    The first assesses those from `cut` to below `top`, and the second assesses the rest.
    """

    top: int = 0
    folds: int = 2

    def _labels(self, hashes: Values) -> Values:
        return hashes

    def _holds(self, k: int, part: Part, labels: Values) -> Values:
        if part == "analysis":
            return labels < self.cut
        if k == 0:
            return (labels >= self.cut) & (labels < self.top)
        return labels >= self.top


class PoissonBootstrap(Bootstraps, Hashed):
    """Keys fall into buckets, and each replicate gives each bucket a Poisson count of mean 1.

    The units are the buckets that hold a row. `buckets` gives each row's, if they are known.
    """

    fixed_size = False

    def __init__(self, keys: HashedKeys, count: int, buckets: Array | None = None) -> None:
        self.keys = keys
        self.count = count
        self._known_buckets = buckets

    def bucket(self, keys: Sequence[Values], keep: Keep) -> Values:
        """Each row's bucket, which is the same in every replicate."""
        return mix(keys, self.keys.salts("bucket", 0), keep) % BUCKETS

    def conditions(self, k: int, part: Part, keys: Sequence[Values], keep: Keep) -> list[Values]:
        """A row is analysed once for each Poisson step that its bucket's hash reaches."""
        hashes = mix([self.bucket(keys, keep)], self._salts(k), keep)
        if part == "assessment":
            return [hashes < POISSON_STEPS[0]]
        return [hashes >= step for step in POISSON_STEPS]

    def counts(self, split_numbers: range) -> Array:
        """Each bucket's Poisson count, as (split, bucket): the steps that its hash reaches."""
        counts = np.zeros((len(split_numbers), self.n_units), dtype=np.uint8)
        for chunk in chunks(range(len(split_numbers)), _CACHED_CELLS // self.n_units):
            places = slice(chunk.start, chunk.stop)
            salts = np.array([self._salts(k) for k in split_numbers[places]])  # (split, round)
            # A round's salts form a column, so that the hashes broadcast to (split, bucket).
            salts_by_round = list(salts.T[:, :, None])
            hashes = mix([self._occupied], salts_by_round).astype(np.int32)
            for step in POISSON_STEPS:
                counts[places] += (hashes >= step).view(np.uint8)
        return counts

    @cached_property
    def unit_of_row(self) -> Array:  # type: ignore[override]
        return self._codes.of_row

    @cached_property
    def n_units(self) -> int:  # type: ignore[override]
        return len(self._codes.sizes)

    @cached_property
    def cells(self) -> Cells:  # type: ignore[override]
        return Cells.crossing(self.n_units)

    def units(self, split_numbers: range) -> NoReturn:
        raise ValueError(
            "Replicates of `hash_bootstraps` vary in size, so they cannot be drawn from again. "
            "Leave out `inner_times`, or use `int_bca`."
        )

    def inner_plan(self, k: int) -> NoReturn:
        """Refuse, with the error that `units` raises."""
        self.units(range(k, k + 1))

    def _salts(self, k: int) -> list[int]:
        """The salts with which replicate k hashes the buckets' numbers."""
        return self.keys.salts("bootstrap", k, width=1)

    @cached_property
    def _buckets(self) -> Array:
        if self._known_buckets is not None:
            return self._known_buckets
        return self.keys.hashes(self.keys.salts("bucket", 0)) % BUCKETS

    @cached_property
    def _codes(self) -> Codes:
        return factorize(self._buckets)

    @cached_property
    def _occupied(self) -> Array:
        """The buckets that hold a row, in ascending order."""
        return self._buckets[self._codes.examples()]


def in_segments(
    make: Callable[..., Plan], keys: HashedKeys, offsets: Positions, buckets: Array | None = None
) -> BySegment:
    """Call `make` with each segment's own keys, and with its own `buckets` if they are given."""
    plan_of = partial(_segment_plan, make, keys, offsets, buckets)
    first_plan = plan_of(0)  # every segment has as many splits as this one
    n_segments = len(offsets) - 1
    checks.split_count(first_plan.count * n_segments)
    plan = BySegment(plan_of, np.full(n_segments, first_plan.count), offsets)
    plan.repeats = first_plan.repeats
    return plan


def _segment_plan(
    make: Callable[..., Plan], keys: HashedKeys, offsets: Positions, buckets: Array | None, i: int
) -> Plan:
    """Segment i's plan, from only its own keys and buckets."""
    segment_keys = keys.of_rows(offsets, i)
    if buckets is None:
        return make(segment_keys)
    return make(segment_keys, buckets=buckets[offsets[i] : offsets[i + 1]])
