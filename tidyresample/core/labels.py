"""The ids and fold numbers of a plan's splits."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from tidyresample.arrays.codes import factorize
from tidyresample.arrays.rows import Array, Positions, segment_at
from tidyresample.core.segments import Segments

APPARENT = "Apparent"


@dataclass(frozen=True, eq=False)
class Numbered:
    """`Fold01`, or `north/Repeat1_Fold01`. Worked out on demand, as there may be millions."""

    prefix: str
    segments: Segments
    starts: Positions  # the number of each segment's first split, then the total
    repeats: int = 1
    padded: bool = True
    numbering: Positions | None = None  # as in `Plan`
    apparent: bool = False  # whether each segment's last split is an apparent one

    def ids(self, split_numbers: Positions) -> list[str]:
        """Each split's id: its segment's label, and then an ending such as `Fold01`."""
        segments = segment_at(self.starts, split_numbers)
        counts = self._counts[segments]
        own_numbers = self.own_numbers(split_numbers)
        # An id's ending follows from those two numbers, so each distinct pair is worded once.
        n_possible = counts.max(initial=0) + 2  # more than the own numbers, which start from -1
        pairs = factorize(counts * n_possible + own_numbers)
        examples = pairs.examples()
        endings = list(map(self._ending, own_numbers[examples].tolist(), counts[examples].tolist()))
        ids: list[str] = (self._labels[segments] + np.array(endings, object)[pairs.of_row]).tolist()
        return ids

    def find(self, split_id: str) -> int | None:
        """The number of the split that has this id, or None if none has."""
        label, slash, ending = split_id.rpartition("/")
        segment = self.segments.places.get(label + slash)
        if segment is None:
            return None
        first, stop = self.starts[segment : segment + 2].tolist()
        if self.apparent and ending == APPARENT:
            return int(stop) - 1
        match = re.fullmatch(rf"(?:Repeat(\d+)_)?{self.prefix}(\d+)", ending)
        if match is None:
            return None
        splits_a_repeat = (stop - first) // self.repeats
        earlier_repeats = int(match[1] or 1) - 1
        own_number = earlier_repeats * splits_a_repeat + int(match[2]) - 1
        number: int = first + own_number
        if self.numbering is not None:  # some numbers are missing, so search for this one
            number = bisect_left(self.numbering, own_number, first, stop)
        # Wording the id again rules out near misses, such as `Fold1` for `Fold01`.
        if first <= number < stop and self.ids(np.array([number])) == [split_id]:
            return number
        return None

    def own_numbers(self, split_numbers: Positions) -> Positions:
        """Each split's number in its segment, from which its seed is made, or -1 if apparent."""
        if self.numbering is not None:
            return self.numbering[split_numbers]
        segments = segment_at(self.starts, split_numbers)
        numbers: Positions = split_numbers - self.starts[segments]
        if self.apparent:
            return np.where(numbers == self._counts[segments], -1, numbers)
        return numbers

    def repeat_and_fold(self, split_numbers: Positions) -> Positions:
        """A row of the splits' repeat numbers and a row of their fold numbers, both from 1."""
        n_folds = np.diff(self.starts)[segment_at(self.starts, split_numbers)] // self.repeats
        return np.array(np.divmod(self.own_numbers(split_numbers), n_folds), dtype=np.int64) + 1

    @cached_property
    def _counts(self) -> Positions:
        """How far each segment's numbers run."""
        counts = np.diff(self.starts) - self.apparent
        return counts if self.numbering is None else np.full_like(counts, self.numbering.max() + 1)

    @cached_property
    def _labels(self) -> Array:
        return np.array(self.segments.labels, dtype=object)

    def _ending(self, own_number: int, count: int) -> str:
        """The part of an id after the segment's label, in a segment of `count` splits."""
        if own_number < 0:
            return APPARENT
        splits_a_repeat = count // self.repeats
        repeat, number = divmod(own_number, splits_a_repeat)
        digits = _padded(number + 1, splits_a_repeat) if self.padded else str(number + 1)
        if self.repeats == 1:
            return self.prefix + digits
        return f"Repeat{_padded(repeat + 1, self.repeats)}_{self.prefix}{digits}"


def _padded(number: int, largest: int) -> str:
    return str(number).zfill(len(str(largest)))


@dataclass(frozen=True, eq=False)
class Named:
    """Ids and numbers that were given. It answers what `Numbered` does."""

    names: Sequence[str]
    numbers: Positions
    folds: Positions | None = None  # a row of repeat numbers and a row of fold numbers

    def ids(self, split_numbers: Positions) -> list[str]:
        return [self.names[number] for number in split_numbers.tolist()]

    def find(self, split_id: str) -> int | None:
        return self._places.get(split_id)

    def own_numbers(self, split_numbers: Positions) -> Positions:
        return self.numbers[split_numbers]

    def repeat_and_fold(self, split_numbers: Positions) -> Positions:
        assert self.folds is not None
        return self.folds[:, split_numbers]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: k for k, name in enumerate(self.names)}


Labels: TypeAlias = Numbered | Named
